"""From a view's value to its rarity, by its `tail` and its `routine` incidents; and from a verdict's, by `ranks`."""
