"""How much a figure depends on which series happened to be in the benchmark."""

from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.evaluate.measures.incidents import ratio

RESAMPLES = 1000
AT_ONCE = 50
COVERAGE = 0.95


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(parts: Floats, wholes: Floats) -> Estimate:
    """The sum of the parts over the sum of the wholes, with a percentile bootstrap over series (Efron, 1979).

    The interval is NaN unless at least two series count. With fewer than about ten, it is too narrow.

    >>> estimate(np.array([1.0, 3]), np.array([4.0, 4]))
    Estimate(value=0.5, low=0.25, high=0.75)
    """
    value = ratio(float(parts.sum()), float(wholes.sum()))
    if np.count_nonzero(wholes) < 2:
        return Estimate(value, np.nan, np.nan)
    rng = np.random.default_rng(0)
    resampled = []
    for _ in range(RESAMPLES // AT_ONCE):
        chosen = rng.integers(len(parts), size=(AT_ONCE, len(parts)))
        totals = wholes[chosen].sum(axis=1)
        resampled.append(parts[chosen].sum(axis=1) / np.where(totals, totals, np.nan))
    low, high = np.nanquantile(resampled, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]).tolist()
    return Estimate(value, low, high)
