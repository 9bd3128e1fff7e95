"""The inner loop of the matrix profile: a band of rows of the table of correlations, a block of columns at a time."""

import math
from functools import reduce

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat._core.lanes import (
    FOLDED,
    WIDTH,
    aligned,
    collect,
    deal,
    fold_into,
    larger,
    last,
    load,
    shift,
    store,
    tag,
    tag_alike,
    tags_from,
    times,
    times_plus,
)
from offbeat.shape.windows import UNMATCHED, Windows, covariances


def sweep(
    rows: Windows, top: int, bottom: int, columns: Windows, window: int, least_lag: int, mask: int
) -> tuple[Floats, Floats]:
    """The best similarity of each row from `top` up to `bottom`, and of each column among those rows.

    Only pairs whose column exceeds their row by `least_lag` or more count. A similarity's bits under `mask` hold the
    number of the matching window. Both sets of windows must end in WIDTH blank ones, and no row but `top` be fresh.
    """
    row_best = aligned((bottom - top) * FOLDED, np.float64)
    row_best[:] = UNMATCHED
    column_best = np.full(len(columns.scale), UNMATCHED)
    entering, head, scale = np.full(bottom - top + 1, np.nan), np.empty(WIDTH), np.empty(WIDTH)
    _sweep(rows, top, bottom, columns, window, least_lag, mask, entering, head, scale, row_best, column_best)
    return reduce(np.maximum, row_best.reshape(-1, FOLDED).T), column_best[:-WIDTH]


@kernel
def _sweep(
    rows: Windows,
    top: int,
    bottom: int,
    columns: Windows,
    window: int,
    least_lag: int,
    mask: int,
    entering: Floats,
    head: Floats,
    block_scale: Floats,
    row_best: Floats,
    column_best: Floats,
) -> None:
    # A pair that is too close gets a covariance of NaN, which passes down its diagonal and never wins.
    count = len(column_best) - WIDTH
    left = max(top + least_lag, 0)
    while left < count:
        width = 1
        while width < WIDTH and left + width < count and not columns.fresh[left + width]:
            width += 1
        for lane in range(WIDTH):
            block_scale[lane] = columns.scale[left + lane] if lane < width else math.nan
        covariances(rows, top, columns, left, window, head[:width])
        if columns.fresh[left]:
            covariances(columns, left, rows, top, window, entering[: min(bottom, left - least_lag + 1) - top])

        swing, drift, scale = (
            deal(load(columns.swing, left)),
            deal(load(columns.drift, left)),
            deal(load(block_scale, 0)),
        )
        covariance, best = deal(load(head, 0)), deal(load(column_best, left))
        tags = deal(tags_from(left))
        row_swing, row_drift, row_scale = rows.swing[top + 1 :], rows.drift[top + 1 :], rows.scale[top:]
        following = entering[1:]
        for row in range(min(bottom, left + width - least_lag) - top):
            similarity = times_plus(times(covariance, scale), row_scale[row], -1.0)
            best = larger(best, tag_alike(similarity, mask, top + row))
            fold_into(row_best, row * FOLDED, tag(similarity, mask, tags))
            # What leaves this block on the right enters the next one, a row down.
            following[row], covariance = last(covariance), shift(covariance, following[row])
            covariance = times_plus(swing, row_drift[row], times_plus(drift, row_swing[row], covariance))
        store(column_best, left, collect(best))
        left += width
