"""The weights of the two trained scorers. `make train` rebuilds them from generated series."""

from pathlib import Path

import numpy as np

from offbeat._core.records import Records

FOLDER = Path(__file__).with_name("trained")


def load(name: str, dtype: np.dtype[np.void]) -> Records:
    """One record, with a field for each array of the file. Any other field is room to work in."""
    weights = np.zeros(1, dtype)
    with np.load(FOLDER / f"{name}.npz") as arrays:
        for field, array in arrays.items():
            weights[field] = array
    return weights
