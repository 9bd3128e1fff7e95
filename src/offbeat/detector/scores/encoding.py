"""How a number of any size is shown to a network."""

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper, kernel

Codes = NDArray[np.int16]

LARGEST_INPUT = 1e12
CODE_UNIT = 2_048  # the code of a squashed 1
LARGEST_CODED = 2_000.0


@helper(counted=False)
def squashed(value: float | np.float32) -> np.float32:
    """Straight near zero, and a fourth root far out; 0 for NaN. Unlike a logarithm, it runs in vector registers."""
    size = np.minimum(np.abs(np.float32(value)), np.float32(LARGEST_INPUT))
    root = np.sqrt(np.sqrt(np.float32(1) + np.float32(4) * size)) - np.float32(1)
    return np.float32(root if value > 0 else -root if value < 0 else np.float32(0))


@kernel
def encode(values: Floats, factor: float, codes: Codes) -> None:
    """Multiples of the values, squashed, in two bytes each, as far as both arrays reach."""
    for row in range(min(len(values), len(codes))):
        value = factor * values[row]
        bounded = LARGEST_CODED if value > LARGEST_CODED else -LARGEST_CODED if value < -LARGEST_CODED else value
        codes[row] = np.int16(np.float32(CODE_UNIT) * squashed(np.float32(bounded)))
