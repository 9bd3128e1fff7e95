"""Input that may not fit in memory, as batches of whole series."""
