"""`detect` in `offline`, `Monitor` in `live`, and what they share: `context`, `events` and `result`."""
