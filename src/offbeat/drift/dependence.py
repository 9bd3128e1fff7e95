"""How many rows carry the information of one. Two-sample tests that ignore this find drift in any slow signal."""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.drift.cells import Cells, counts_by_block

MOST_BLOCKS = 128
"""Longer columns are averaged in blocks: that is quick, and it shows faint dependence that lasts long."""
FEWEST_TO_CORRELATE = 8
CHANCE = 1.5
"""A first autocorrelation below this many standard errors is taken for none."""
PARTS = 5
"""A change that begins and ends touches two parts at most, so it cannot move their median."""
ROUNDING = 1e-20
"""Scores are about 1 in size, so a smaller variance is left by arithmetic."""


def inflation(cells: Cells, scorings: Floats) -> Floats:
    """The integrated autocorrelation time of `scores[cells]`, for each row of `scorings`. At least 1.

    By Geyer's (1992) initial positive sequence. O(n).

    >>> cells = np.random.default_rng(0).integers(2, size=2000, dtype=np.uint8)
    >>> [round(inflation(np.repeat(cells, times), np.array([[0.0, 1.0]]))[0]) for times in (1, 10)]
    [1, 11]
    """
    times: Floats = _inflations(cells[None], scorings)[0]
    return times


def local_inflation(cells: Cells, scorings: Floats) -> Floats:
    """`inflation` for rows that may hold a change, which would pass for dependence and so hide itself."""
    parts = cells[: len(cells) // PARTS * PARTS].reshape(PARTS, -1)
    times: Floats = np.sort(_inflations(parts, scorings), axis=0)[PARTS // 2]
    return times


def _inflations(parts: Cells, scorings: Floats) -> Floats:
    """An array of parts by scorings."""
    count, rows = parts.shape
    if rows < FEWEST_TO_CORRELATE:
        return np.ones((count, len(scorings)))
    width = -(-rows // MOST_BLOCKS)
    blocks = rows // width
    counts = counts_by_block(parts[:, : blocks * width].reshape(-1, width), scorings.shape[1])
    counts = counts.reshape(count, blocks, -1)
    shares = counts.sum(axis=1)[:, :, None] / (blocks * width)
    deviations = scorings - scorings @ shares
    variances = (np.square(deviations) @ shares)[:, :, 0]

    means = deviations @ counts.transpose(0, 2, 1) / width
    totals = np.square(means).sum(axis=2)
    linked = (means[:, :, 1:] * means[:, :, :-1]).sum(axis=2) > CHANCE * totals / np.sqrt(blocks)
    totals[linked] = [_summed_covariances(each) for each in means[linked]]
    times: Floats = np.maximum(width * totals / blocks / np.maximum(variances, ROUNDING), 1.0)
    return times


def _summed_covariances(centred: Floats) -> float:
    """Over lags on both sides, for as long as their pairs stay positive."""
    lagged = np.correlate(centred, centred, "full")[len(centred) - 1 :]
    pairs = lagged[:-1:2] + lagged[1::2]
    summed = pairs[np.logical_and.accumulate(pairs > 0)]
    # Too low an estimate costs false discoveries, so about half its standard error is added.
    return float((2 * summed.sum() - lagged[0]) * (1 + np.sqrt(2 * len(summed) / len(centred))))
