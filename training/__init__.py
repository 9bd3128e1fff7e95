"""Trains the detector's two scorers, on generated series alone. `make train` runs it."""
