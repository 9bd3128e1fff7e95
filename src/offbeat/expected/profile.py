"""Medians as expected values: of the whole series, or of each phase of its season. Neither needs compiling."""

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, Ints, as_floats
from offbeat._core.checks import above
from offbeat._core.errors import OffbeatError
from offbeat.scale import median


def global_median(x: ArrayLike) -> Floats:
    """The median of the whole series, on every row.

    Parameters
    ----------
    x
        One series. NaN and None are missing.

    Returns
    -------
    Floats
        An array as long as `x`.

    Examples
    --------
    >>> global_median([1, 2, 100])
    array([2., 2., 2.])
    """
    values = as_floats(x)
    return np.full(values.size, median(values))


def seasonal_profile(x: ArrayLike, period: float, *, leave_out: bool = False, rows: Ints | None = None) -> Floats:
    """The median of all the rows at the same phase of the season, in O(n log cycles).

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    period
        The rows in one season. It may be fractional.
    leave_out
        Keep each row out of its own median, so that residuals keep their true size even with few cycles.
    rows
        Each row's number by another clock, such as local time.

    Returns
    -------
    Floats
        The expected value of each row. NaN for a phase that was never seen.

    Examples
    --------
    >>> seasonal_profile([1, 10, 2, 20, 3, 90], 2)
    array([ 2., 20.,  2., 20.,  2., 20.])
    >>> seasonal_profile([1, 10, 2, 20, 3, 90], 2, leave_out=True)
    array([ 2.5, 55. ,  2. , 50. ,  1.5, 15. ])
    """
    values = as_floats(x)
    period = above(period, "period", 1, or_equal=True)
    if rows is not None and len(rows) != values.size:
        raise OffbeatError(f"rows must number each of the {values.size:,} values, but has {len(rows):,} entries.")
    if not values.size:
        return np.empty(0)
    clock = np.arange(values.size) if rows is None else np.asarray(rows) - np.min(rows)
    cycle = (clock / period).astype(np.int64)
    phase = (clock - cycle * period).astype(np.int64)
    table = np.full((phase.max() + 1, cycle.max() + 2), np.nan)  # The spare column stands for "no value left".
    table[phase, cycle] = values
    table.sort(axis=1)
    counts = np.count_nonzero(~np.isnan(table), axis=1)
    phases = np.arange(counts.size)

    def ranked(ranks: Ints) -> Floats:
        return np.asarray(table[phases, ranks])[phase]

    def ranked_among_others(ranks: Ints) -> Floats:
        among_all = ranked(ranks)
        return np.where(values <= among_all, ranked(ranks + 1), among_all)

    profile = ranked((counts - 1) // 2) / 2 + ranked(counts // 2) / 2
    if not leave_out:
        return profile
    others = ranked_among_others((counts - 2) // 2) / 2 + ranked_among_others((counts - 1) // 2) / 2
    return np.where(np.isnan(values), profile, others)
