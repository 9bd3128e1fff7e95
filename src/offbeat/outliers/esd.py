"""The generalised extreme Studentised deviate test."""

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, Ints, as_floats
from offbeat._core.checks import fraction, signs, whole
from offbeat._core.compiled import kernel
from offbeat.scale import floor
from offbeat.scale.sorted_window import window_mad, window_median
from offbeat.threshold.normal import LARGEST_Z


def generalised_esd(
    x: ArrayLike, max_outliers: int, alpha: float = 0.05, direction: str = "both", *, robust: bool = False
) -> Ints:
    """Test a sample for outliers, by Rosner's (1983) generalised ESD test.

    It removes the most extreme value again and again, and keeps every removal up to the last significant one, so
    outliers cannot mask each other. Removals come off the ends of one sorted copy, so the cost is O(n log n) where the
    paper's is O(n * max_outliers).

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    max_outliers
        The most outliers to look for.
    alpha
        The significance level: the chance that a clean Gaussian sample gives any outlier.
    direction
        The side to watch: "up", "down" or "both".
    robust
        Use the median and MAD in place of the mean and standard deviation.

    Returns
    -------
    Ints
        The rows of the outliers, in order.

    Examples
    --------
    >>> generalised_esd([9, 10, 11, 10, 30, 9, 11, 10, 31, 10], max_outliers=3)
    array([4, 8])
    """
    values, sides, alpha = as_floats(x), signs(direction), fraction(alpha, "alpha")
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    # Outliers are a minority by definition, and the last test needs three values.
    removals = min(whole(max_outliers, "max_outliers", 0), (order.size - 1) // 2, order.size - 2)
    if removals < 1:
        return np.empty(0, np.int64)
    middle = order.size // 2
    ordered = np.clip((values[order] - values[order[middle]]) / floor(values), -LARGEST_Z, LARGEST_Z)
    # Sums that grow outwards from the middle never have a huge outlier subtracted from them.
    powers = np.stack([ordered, ordered * ordered])
    sums = np.hstack([powers[:, :middle][:, ::-1].cumsum(axis=1)[:, ::-1], powers[:, middle:].cumsum(axis=1)])
    statistics, removed = np.empty(removals), np.empty(removals, np.int64)
    _peel(ordered, sums, robust, 1.0 in sides, -1.0 in sides, statistics, removed)
    significant = np.flatnonzero(statistics > critical_values(order.size - np.arange(removals), alpha / len(sides)))
    return np.sort(order[removed[: significant.max(initial=-1) + 1]])


def critical_values(counts: Ints, alpha: float) -> Floats:
    """What the largest of so many Gaussian deviates exceeds with probability `alpha`."""
    from scipy.special import stdtrit

    t = -stdtrit(counts - 2, alpha / counts)
    return np.asarray((counts - 1) * t / np.sqrt((counts - 2 + t * t) * counts))


@kernel
def _peel(ordered: Floats, sums: Floats, robust: bool, up: bool, down: bool, statistics: Floats, removed: Ints) -> None:
    low, high = 0, ordered.size - 1
    for removal in range(statistics.size):
        count = high - low + 1
        if robust:
            centre, spread = window_median(ordered[low:], count), window_mad(ordered[low:], count)
        else:
            centre = (sums[0, low] + sums[0, high]) / count
            spread = np.sqrt(max(sums[1, low] + sums[1, high] - count * centre * centre, 0.0) / (count - 1))
        above, below = ordered[high] - centre, centre - ordered[low]
        take_high = up and (above >= below or not down)
        spread = spread if spread else 1.0  # The values are in units of their floor.
        statistics[removal] = (above if take_high else below) / spread
        removed[removal] = high if take_high else low
        low, high = low + (not take_high), high - take_high
