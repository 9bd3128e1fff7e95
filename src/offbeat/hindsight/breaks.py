"""Lasting steps and bends in a series, told apart from a level that merely wanders or curves."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from offbeat.arrays import Floats
from offbeat.change import pelt
from offbeat.hindsight.cells import despiked, long_holes, square_off, steep_moves
from offbeat.hindsight.lines import Break, tested
from offbeat.smoothing import cell_levels, median, running_sums, sigma_of

CELLS_PER_STAY = 8
"""Breaks are sought among the robust means of cells, so many to the shortest stay of a regime."""
FARTHEST = 1e6
"""Levels are cut off here. Beside larger ones, the costs of ordinary segments would be lost in rounding."""
LEAST_GAIN = 20.0
"""Twice the log likelihood that a break must add. Noise and random walks reach it in about one series in a hundred."""


def find_breaks(values: Floats, stay: int, least_noise: float) -> list[Break]:
    """The breaks that have at least `stay` rows on either side.

    Exact segmentation proposes too many. Each is then tested against its two segments alone, with their own
    autocorrelation, and the weakest are dropped until all that remain are significant.
    """
    width = max(stay // CELLS_PER_STAY, 1)
    levels, cells = cell_levels(values, width).clip(-FARTHEST, FARTHEST), stay // width
    holes, levels = long_holes(levels, cells), despiked(levels, cells)
    least_noise = max(least_noise, 1e-9)
    noise = max(sigma_of(np.diff(levels[~holes]), 0.8) / 2**0.5, least_noise)
    steep = steep_moves(levels, noise, cells)
    square_off(levels, steep, cells)
    cuts = pelt(levels / noise, LEAST_GAIN / 2, "linear", cells)
    bounds = [0, *_at_steps(cuts, levels, steep, cells), len(levels)]
    test = partial(tested, levels, holes=holes, least_noise=least_noise)
    tests: dict[tuple[int, ...], Break] = {}
    while True:
        spans = [tuple(bounds[index : index + 3]) for index in range(len(bounds) - 2)]
        tests = {span: tests.get(span) or test(*span) for span in spans}
        gains = np.array([np.inf, *(found.gain for found in tests.values()), np.inf])
        weakest = (gains[1:-1] < LEAST_GAIN) & (gains[1:-1] < gains[:-2]) & (gains[1:-1] <= gains[2:])
        if not weakest.any():
            breaks = _sharpened(list(tests.values()), levels, cells, test)
            placed = {found.row: found for found in (_placed(rough, values, width, stay) for rough in breaks)}
            return [placed[row] for row in sorted(placed)]
        bounds = [0, *(span[1] for span, weak in zip(spans, weakest, strict=True) if not weak), len(levels)]


def _sharpened(breaks: list[Break], levels: Floats, stay: int, test: Callable[..., Break]) -> list[Break]:
    """Lines can pass a step by a short ramp between two bends. One step replaces them where it tests better."""
    rows = [0, *(found.row for found in breaks), len(levels)]
    kept: list[Break] = []
    for index, found in enumerate(breaks):
        if kept and kept[-1] is breaks[index - 1] and not (found.stepped and kept[-1].stepped):
            first, start, end, stop = rows[index - 1 : index + 3]
            if end - start < 2 * stay:
                before, after = median(levels[first:start][-stay:]), median(levels[end:][:stay])
                step = test(first, start + switch_row(levels[start:end], before, after), stop)
                if step.stepped and step.gain > max(found.gain, kept[-1].gain):
                    kept[-1] = step
                    continue
        kept.append(found)
    return kept


def _at_steps(cuts: list[int], levels: Floats, steep: Floats, stay: int) -> list[int]:
    """The cuts, of which the outer two may have been kept from a steep step that is less than a stay from an end."""
    half = -(-stay // 2)
    for index, first, last in ((0, half, stay), (-1, len(levels) - stay, len(levels) - half)):
        if cuts and first - half <= cuts[index] <= last + half and steep[first - 1 : last].any():
            near = sorted({cuts[index], *range(first, last + 1)})
            cuts[index] = max(near, key=lambda cut: abs(levels[cut] - levels[cut - 1]))
    return sorted(set(cuts))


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


def switch_row(values: Floats, before: Floats | float, after: Floats | float) -> int:
    """The first row to follow `after` instead of `before`. No one row can outweigh a few of its neighbours."""
    support = (values - before) ** 2 - (values - after) ** 2
    return onset(support, 3 * median(np.abs(support)))


def onset(support: Floats, limit: float) -> int:
    """The row from which on the rows' `support` for a new regime adds up to the most, each counting up to `limit`."""
    return int(running_sums(np.where(np.isnan(support), 0.0, support.clip(-limit, limit))).argmin())


def segments(rows: int, cuts: list[int]) -> list[slice]:
    """The stretches between cuts."""
    return [slice(first, stop) for first, stop in pairwise(sorted({0, rows, *cuts}))]
