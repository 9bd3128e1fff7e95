"""Lasting steps and bends in a series, told apart from a level that merely wanders or curves."""

from itertools import pairwise

import numpy as np

from offbeat.arrays import Floats
from offbeat.change import pelt
from offbeat.hindsight.lines import Break, tested
from offbeat.scale import rolling_median
from offbeat.smoothing import cell_levels, median, running_sums, sigma_of

CELLS_PER_STAY = 8
"""Breaks are sought among the robust means of cells, so many to the shortest stay of a regime."""
SPIKE_SIGMAS = 3.2
LEAST_GAIN = 20.0
"""Twice the log likelihood that a break must add. Noise and random walks reach it in about one series in a hundred."""


def find_breaks(values: Floats, stay: int, least_noise: float) -> list[Break]:
    """The breaks that have at least `stay` rows on either side.

    Exact segmentation proposes too many. Each is then tested against its two segments alone, with their own
    autocorrelation, and the weakest are dropped until all that remain are significant.
    """
    width = max(stay // CELLS_PER_STAY, 1)
    levels = _despiked(cell_levels(values, width), stay // width)
    least_noise = max(least_noise, 1e-9)
    noise = max(sigma_of(np.diff(levels), 0.8) / 2**0.5, least_noise)
    bounds = [0, *pelt(levels / noise, LEAST_GAIN / 2, "linear", stay // width), len(levels)]
    tests: dict[tuple[int, ...], Break] = {}
    while True:
        spans = [tuple(bounds[index : index + 3]) for index in range(len(bounds) - 2)]
        tests = {span: tests.get(span) or tested(levels, *span, least_noise=least_noise) for span in spans}
        gains = np.array([np.inf, *(test.gain for test in tests.values()), np.inf])
        weakest = (gains[1:-1] < LEAST_GAIN) & (gains[1:-1] < gains[:-2]) & (gains[1:-1] <= gains[2:])
        if not weakest.any():
            breaks = _sharpened(list(tests.values()), levels, stay // width, least_noise)
            placed = {found.row: found for found in (_placed(test, values, width, stay) for test in breaks)}
            return [placed[row] for row in sorted(placed)]
        bounds = [0, *(span[1] for span, weak in zip(spans, weakest, strict=True) if not weak), len(levels)]


def _sharpened(breaks: list[Break], levels: Floats, stay: int, least_noise: float) -> list[Break]:
    """Lines can pass a step by a short ramp between two bends. One step replaces them where it tests better."""
    rows = [0, *(found.row for found in breaks), len(levels)]
    kept: list[Break] = []
    for index, found in enumerate(breaks):
        if kept and kept[-1] is breaks[index - 1] and not (found.stepped and kept[-1].stepped):
            first, start, end, stop = rows[index - 1 : index + 3]
            if end - start < 2 * stay:
                sides = (
                    np.full(end - start, median(side)) for side in (levels[first:start][-stay:], levels[end:][:stay])
                )
                step = tested(
                    levels, first, start + switch_row(levels[start:end], *sides), stop, least_noise=least_noise
                )
                if step.stepped and step.gain > max(found.gain, kept[-1].gain):
                    kept[-1] = step
                    continue
        kept.append(found)
    return kept


def _despiked(levels: Floats, stay: int) -> Floats:
    """Cells far from their neighbours' median belong to a passing event, and take that median."""
    usual = rolling_median(levels, 2 * stay - 1, centred=True)
    # Near the ends the median lags behind a trend by up to this much.
    lag = abs(median(np.diff(levels))) * stay
    distance = np.abs(levels - usual)
    return np.where(distance > SPIKE_SIGMAS * sigma_of(distance, 0.8) + lag, usual, levels)


def _placed(found: Break, values: Floats, width: int, stay: int) -> Break:
    """The break in rows instead of cells. A step goes to the row where the later line starts to fit better."""
    row = found.row * width
    before, after = ((value, slope / width) for value, slope in (found.before, found.after))
    if found.stepped:
        near = np.arange(max(row - stay // 2, 1), min(row + stay // 2, len(values) - 1))
        row = int(near[0]) + switch_row(
            values[near], *(value + slope * (near - row) for value, slope in (before, after))
        )
    return Break(row, found.gain, found.stepped, before, after)


def switch_row(values: Floats, before: Floats, after: Floats) -> int:
    """The first row to follow `after` instead of `before`. No one row can outweigh a few of its neighbours."""
    support = (values - before) ** 2 - (values - after) ** 2
    return onset(support, 3 * median(np.abs(support)))


def onset(support: Floats, limit: float) -> int:
    """The row from which on the rows' `support` for a new regime adds up to the most, each counting up to `limit`."""
    return int(running_sums(np.where(np.isnan(support), 0.0, support.clip(-limit, limit))).argmin())


def segments(rows: int, cuts: list[int]) -> list[slice]:
    """The stretches between cuts."""
    return [slice(first, stop) for first, stop in pairwise(sorted({0, rows, *cuts}))]
