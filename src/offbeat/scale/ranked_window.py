"""Rolling medians and MADs for windows too wide to shift: O(log window) a row, in place of O(window).

The rows that a batch of windows covers are sorted once. A Fenwick tree then counts which of them are in the window.
"""

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat.scale.quantiles import MAD_TO_SIGMA


def slide_wide(values: Floats, window: int, lead: int, min_rows: int, spread: bool, out: Floats) -> None:
    padded = np.concatenate([np.full(window - 1 - lead, np.nan), values, np.full(lead, np.nan)])
    for start in range(0, values.size, window):
        covered = padded[start : start + 2 * window - 1]
        present = np.flatnonzero(~np.isnan(covered))
        order = present[np.argsort(covered[present])]
        ranks = np.zeros(covered.size, np.int64)
        ranks[order] = np.arange(1, order.size + 1)
        tree = np.zeros(1 << order.size.bit_length(), np.int64)
        _slide(covered[order], ranks, tree, window, min_rows, spread, out[start : start + window])


@kernel
def _slide(ordered: Floats, ranks: Ints, tree: Ints, window: int, min_rows: int, spread: bool, out: Floats) -> None:
    count, first = 0, 0
    for newest in range(ranks.size):
        count += _mark(tree, ranks[newest], 1)
        oldest = newest - window + 1
        if oldest < 0:
            continue
        out[oldest] = np.nan
        if count >= min_rows:
            out[oldest] = _value(ordered, tree, (count - 1) >> 1) / 2 + _value(ordered, tree, count >> 1) / 2
            if spread:
                out[oldest], first = _mad(ordered, tree, count, out[oldest], first)
        count += _mark(tree, ranks[oldest], -1)


@helper(counted=False)
def _mark(tree: Ints, rank: int, change: int) -> int:
    """Rank 0 is a missing row."""
    if not rank:
        return 0
    while rank < tree.size:
        tree[rank] += change
        rank += rank & -rank
    return change


@helper(counted=False)
def _value(ordered: Floats, tree: Ints, below: int) -> float:
    """The value in the window that has this many below it."""
    rank, step = 0, tree.size >> 1
    while step:
        passed = tree[np.uint64(rank + step)]
        rank, below = (rank + step, below - passed) if passed <= below else (rank, below)
        step >>= 1
    return float(ordered[rank])


@helper(counted=False)
def _mad(ordered: Floats, tree: Ints, count: int, centre: float, guess: int) -> tuple[float, int]:
    """As `window_mad`, but the search for the nearest half gallops out from where that half last began."""
    size = (count + 1) >> 1
    low, high, stride = 0, count - size, 1
    while low < high:
        start = guess if low <= guess < high else (low + high) >> 1
        if centre - _value(ordered, tree, start) > _value(ordered, tree, start + size) - centre:
            low, guess = start + 1, guess + stride
        else:
            high, guess = start, guess - stride
        stride *= 2
    distance = max(centre - _value(ordered, tree, low), _value(ordered, tree, low + size - 1) - centre)
    if count % 2 == 0:
        next_below = centre - _value(ordered, tree, low - 1) if low else np.inf
        next_above = _value(ordered, tree, low + size) - centre if low + size < count else np.inf
        distance = distance / 2 + min(next_below, next_above) / 2
    return MAD_TO_SIGMA * distance, low
