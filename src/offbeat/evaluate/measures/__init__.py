"""The measures on plain arrays. They need only NumPy."""
