"""Robust moments from stretches of consecutive rows.

An incident spoils a few stretches and is outvoted. Spikes that a channel throws all the time are in most of them,
so they count towards its scale, as they would not towards a MAD.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import kernel
from offbeat._core.smoothing import middles

Matrix = NDArray[np.floating]
"""One entry per row on the first axis, and one per channel on the last."""

BLOCKS = 16
FEWEST_BLOCK_ROWS = 8
LOUDEST_BLOCK = 2.5
"""No stretch counts as more than this many times as noisy as the median one."""


def stretches(rows: int, count: int = BLOCKS) -> list[slice]:
    """Up to `count` nearly equal stretches that cover the rows."""
    count = min(count, max(rows // FEWEST_BLOCK_ROWS, 1))
    return [slice(first, stop) for first, stop in pairwise(rows * edge // count for edge in range(count + 1))]


def blank_rows(values: Floats) -> Flags:
    """Whether each row lacks a value in every channel."""
    return np.asarray(np.isnan(values).all(axis=1))


def block_means(table: Matrix, present: Flags, *, squared: bool = False) -> Floats:
    """The mean of the values that are present in each stretch, or of their squares. NaN where there is none."""
    stops = np.array([rows.stop for rows in stretches(len(table))])
    flat = np.ascontiguousarray(table).reshape(len(table), -1)
    flags = np.ascontiguousarray(present).reshape(flat.shape)
    totals, counts = np.zeros((2, len(stops), flat.shape[1]))
    _add_up(flat, flags, stops, squared, totals, counts)
    return (totals / np.where(counts, counts, np.nan)).reshape(-1, *table.shape[1:])


@kernel
def _add_up(table: Matrix, present: Flags, stops: Ints, squared: bool, totals: Floats, counts: Floats) -> None:
    block = 0
    for row in range(len(table)):
        block += row == stops[block]
        for column in range(table.shape[1]):
            value = np.float64(table[row, column]) if present[row, column] else 0.0
            totals[block, column] += value * value if squared else value
            counts[block, column] += present[row, column]


def typical(table: Floats) -> Floats:
    """The median over the first axis, or 0 where all are missing."""
    medians = middles(table.reshape(len(table), -1).T).reshape(table.shape[1:])
    return np.where(np.isnan(medians), 0.0, medians)


def block_scale(table: Matrix, present: Flags) -> Floats:
    """Each column's root mean square, with the loudest stretches reined in.

    >>> noise = np.tile([1.0, -1.0], 80)[:, None]
    >>> noise[5] = 1e6
    >>> block_scale(noise, np.isfinite(noise)).round(2)
    array([1.15])
    """
    energy = block_means(table, present, squared=True)
    capped = np.minimum(energy, LOUDEST_BLOCK**2 * typical(energy))
    scale: Floats = np.sqrt(np.nansum(capped, axis=0) / np.maximum(np.isfinite(capped).sum(axis=0), 1))
    return scale


def centred_median(values: Matrix, rows: int) -> Floats:
    """The median of the `rows` around each row."""
    from scipy.ndimage import median_filter

    return np.asarray(median_filter(values, min(rows, len(values))))
