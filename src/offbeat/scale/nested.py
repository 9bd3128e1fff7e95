"""Sn: the median of each value's median distance to the others."""

import math

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat.scale.quantiles import present

SN_TO_SIGMA = 1.1926
# The factors that remove the bias in small samples, from Croux and Rousseeuw (1992).
SMALL_SAMPLES = {2: 0.743, 3: 1.851, 4: 0.954, 5: 1.351, 6: 0.993, 7: 1.198, 8: 1.005, 9: 1.131}


def sn(x: ArrayLike, *, corrected: bool = True) -> float:
    """Sn (Rousseeuw and Croux, 1993): as robust as the MAD, more efficient, and fair to skewed data.

    It costs one sort and one pass, where the paper searches once per value.

    Parameters
    ----------
    x
        The values. Missing ones are skipped.
    corrected
        Apply the finite-sample factor.

    Returns
    -------
    float
        An estimate of the Gaussian sigma.

    Examples
    --------
    >>> round(sn([1, 2, 2, 3, 100]), 3)
    1.611
    """
    values = present(x)
    count = values.size
    if count < 2:
        return 0.0 if count else math.nan
    values.sort()
    distances = np.empty(count)
    _median_distances(values, distances)
    low_median = (count - 1) // 2
    distances.partition(low_median)
    factor = SMALL_SAMPLES.get(count, count / (count - 0.9) if count % 2 else 1.0) if corrected else 1.0
    return SN_TO_SIGMA * factor * float(distances[low_median])


@kernel
def _median_distances(ordered: Floats, distances: Floats) -> None:
    """The nearest half of the values to any one of them is a run, which only moves right as that value does."""
    half = ordered.size // 2
    first = 0
    for row in range(ordered.size):
        value = ordered[row]
        while first + half + 1 < ordered.size and ordered[first + half + 1] - value < value - ordered[first]:
            first += 1
        distances[row] = max(value - ordered[first], ordered[first + half] - value)
