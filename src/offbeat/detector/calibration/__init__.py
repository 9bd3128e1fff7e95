"""From a view's value to its rarity: the `tail` of its peaks, its `routine` incidents, and a `tally` over all views."""
