"""Qn: the first quartile of the distances between all pairs of values."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat.scale.quantiles import present

QN_TO_SIGMA = 1 / (math.sqrt(2) * NormalDist().inv_cdf(5 / 8))
# The factors that remove the bias in small samples, from Croux and Rousseeuw (1992).
SMALL_SAMPLES = {2: 0.399, 3: 0.994, 4: 0.512, 5: 0.844, 6: 0.611, 7: 0.857, 8: 0.669, 9: 0.872}

SECANT_ROUNDS = 8
"""Smooth data needs about five. After these, bisection bounds the rest at 64."""


def qn(x: ArrayLike, *, corrected: bool = True) -> float:
    """Qn (Rousseeuw and Croux, 1993): as robust as the MAD, and 82% efficient on Gaussian data against its 37%.

    It is exact, and costs one sort and a bounded number of passes. The paper selects by weighted medians; here a root
    search on the count of close pairs does.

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
    >>> round(qn([1, 2, 2, 3, 100]), 3)
    1.873
    """
    values = present(x)
    count = values.size
    if count < 2:
        return 0.0 if count else math.nan
    values.sort()
    factor = SMALL_SAMPLES.get(count, count / (count + (1.4 if count % 2 else 3.8))) if corrected else 1.0
    return QN_TO_SIGMA * factor * _ranked_distance(values, math.comb(count // 2 + 1, 2))


def _ranked_distance(ordered: Floats, rank: int) -> float:
    """Narrow [low, high] around the `rank`-th smallest distance, until the pairs in it are few enough to list."""
    count = ordered.size
    low, high = 0.0, float(ordered[-1] - ordered[0])
    under_low, up_to_high = 0, math.comb(count, 2)
    trial = float(ordered[5 * count // 8] - ordered[3 * count // 8]) * math.sqrt(0.5)  # Right for Gaussian data.
    last_trial, last_pairs, rounds = 0.0, 0, 0
    while low < high and up_to_high - under_low > count:
        if rounds >= SECANT_ROUNDS or not low <= trial < high:
            trial = _halfway(low, high)
        pairs, widest_inside, narrowest_outside = _count_pairs(ordered, trial)
        if pairs < rank:
            low, under_low, aim = narrowest_outside, pairs, rank + count // 4
        else:
            high, up_to_high, aim = widest_inside, pairs, rank - count // 4
        # Aiming a little past the rank closes the bracket from its other side.
        step = (aim - pairs) * (trial - last_trial) / (pairs - last_pairs) if pairs != last_pairs else math.inf
        last_trial, last_pairs, trial, rounds = trial, pairs, trial + step, rounds + 1
    if low == high:
        return low
    distances = np.empty(up_to_high - under_low)
    _list_distances(ordered, low, high, distances)
    distances.partition(rank - under_low - 1)
    return float(distances[rank - under_low - 1])


def _halfway(low: float, high: float) -> float:
    """The middle one of the floats between two, which halves the search whatever their magnitudes."""
    low_bits, high_bits = np.abs([low, high]).view(np.int64).tolist()
    return float(np.int64((low_bits + high_bits) // 2).view(np.float64))


@kernel
def _count_pairs(ordered: Floats, limit: float) -> tuple[int, float, float]:
    """The number of pairs at most `limit` apart, and the distances next to that limit on either side."""
    pairs, first = 0, 0
    widest_inside, narrowest_outside = 0.0, np.inf
    for row in range(ordered.size):
        value = ordered[row]
        while value - ordered[first] > limit:
            first += 1
        pairs += row - first
        widest_inside = max(widest_inside, value - ordered[first])
        if first:
            narrowest_outside = min(narrowest_outside, value - ordered[first - 1])
    return pairs, widest_inside, narrowest_outside


@kernel
def _list_distances(ordered: Floats, low: float, high: float, distances: Floats) -> None:
    found, first = 0, 0
    for row in range(ordered.size):
        value = ordered[row]
        while value - ordered[first] > high:
            first += 1
        for other in range(first, row):
            if value - ordered[other] < low:
                break
            distances[found] = value - ordered[other]
            found += 1
