"""The matrix profile: each window's distance to the one most like it."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Lock

import numpy as np
from numba import config
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, Ints, as_floats
from offbeat._core.checks import whole
from offbeat._core.lanes import WIDTH
from offbeat.scale.quantiles import at_unit_scale
from offbeat.shape.matches import Profile, measure, tag_mask, untag
from offbeat.shape.sweep import sweep
from offbeat.shape.windows import UNMATCHED, Windows, blank_windows, check_window, check_work, describe, new_memory

# Starting a thread costs about as much as comparing this many pairs of windows.
_PAIRS_PER_THREAD = 4_000_000
# The top rows of a self-join are the longest, so it takes a few bands each to share the work evenly.
_BANDS_PER_THREAD = 2


def matrix_profile(
    x: ArrayLike, window: int, reference: ArrayLike | None = None, *, threads: int | None = None
) -> Profile:
    """For the window that starts on each row, the z-normalised distance to its nearest neighbour, and where that is.

    A flat window lies at 0 from another, and at sqrt(window) from any shape.

    Yeh et al. (2016), who allow a partial overlap, with the recurrence of Zimmerman et al. (2019). O(n²) time and O(n)
    memory. Each distance is recomputed from the two windows, so identical ones give exactly 0. More pairs than a
    self-join of four million rows has are refused.

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    window
        The rows in a window.
    reference
        A normal series in which to look for neighbours. By default they are the windows of `x` that do not overlap.
    threads
        By default one for each core.

    Returns
    -------
    Profile
        The `distance` and the `neighbour` of each window.

    Examples
    --------
    >>> profile = matrix_profile([0, 1, 3, 2, 9, 10, 12, 5], window=3)
    >>> profile.distance.round(2)
    array([0.  , 2.01, 3.45, 1.02, 0.  , 2.08])
    >>> profile.neighbour
    array([4, 4, 5, 0, 0, 1])
    """
    series = {"x": as_floats(x)}
    if reference is not None:
        series["reference"] = as_floats(reference, "reference")
    window = check_window(window, **series)
    threads = config.NUMBA_NUM_THREADS if threads is None else whole(threads, "threads")
    count, *rivals = (len(values) - window + 1 for values in series.values())
    check_work(
        count * rivals[0] if rivals else count * count // 2,
        "average neighbouring rows, give a shorter reference, or use the default method of detect, which is linear",
    )
    own = _describe(series["x"], window)
    others = own if reference is None else _describe(series["reference"], window)
    starts = np.arange(_count(own))

    def eligible(flags: Flags) -> Ints:
        found = np.flatnonzero(flags)
        if not len(found) or reference is not None:
            return np.full(len(starts), found[0] if len(found) else -1)
        later = np.where(found[-1] >= starts + window, found[-1], -1)
        return np.where(found[0] <= starts - window, found[0], later)

    return measure(own, 0, others, _nearest(own, others, window, threads), window, eligible)


def _describe(values: Floats, window: int) -> Windows:
    windows = blank_windows(at_unit_scale(values), len(values) - window + 1 + WIDTH)
    describe(windows, window, 0, new_memory())
    return windows


def _count(windows: Windows) -> int:
    return len(windows.scale) - WIDTH


def _nearest(own: Windows, others: Windows, window: int, threads: int) -> Ints:
    count = _count(own)
    mask = tag_mask(max(len(own.scale), len(others.scale)))
    best = np.full(count, UNMATCHED)
    lock = Lock()

    def compare(band: tuple[int, int]) -> None:
        top, bottom = band
        rows, columns = sweep(own, top, bottom, others, window, window if others is own else -count, mask)
        with lock:
            np.maximum(best[top:bottom], rows, out=best[top:bottom])
            if others is own:
                np.maximum(best, columns, out=best)

    threads = min(threads, count * _count(others) // _PAIRS_PER_THREAD + 1)
    bands = _bands(own, 1 if threads == 1 else threads * _BANDS_PER_THREAD)
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(compare, bands))
    return untag(best, mask)


def _bands(windows: Windows, least: int) -> list[tuple[int, int]]:
    """Ranges of rows that each begin with fresh covariances."""
    edges = np.append(np.flatnonzero(windows.fresh), _count(windows))
    if len(edges) <= least:
        edges = np.union1d(edges, np.linspace(0, edges[-1], least + 1).astype(np.int64))
    return list(pairwise(edges.tolist()))
