"""Looking back under `step`: every step has a row, and a sum is judged only where its rows cover the step."""

from dataclasses import replace

import numpy as np

from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat.detection.context.resampling import floored
from offbeat.detection.context.staging import Staged
from offbeat.io import Clock
from offbeat.preprocess.layout import MOST_ADDED_ROWS
from offbeat.preprocess.notes import named_times
from offbeat.preprocess.strays import credible_range

_SURE_STRIDE = 0.45  # of a step: no step is jumped over, although months and days differ


def partial_steps(ticks: Ints, step: int, clock: Clock, until: int | None) -> Ints:
    """The first step and the last, if the rows leave more of them empty than they leave of the next."""
    times = np.unique(ticks)
    starts = floored(times, step, clock)
    if len(steps := np.unique(starts)) < 3:
        return np.empty(0, np.int64)
    ends = floored(steps[-1:] + round(1.5 * step), step, clock)
    last = times[-1] if until is None else max(until, times[-1])
    edges = (times[0] - steps[0], starts <= steps[1]), (ends[0] - last, starts >= steps[-2])
    is_partial = [empty > np.diff(times[near]).max() for empty, near in edges]
    partial: Ints = steps[[0, -1]][is_partial]
    return partial


def filled(staged: Staged, step: int, partial: Ints, *, zeros: bool) -> Staged:
    """Each series in turn, from its first step to its last; with `zeros`, to the last of any."""
    clock, notes, times = staged.clock, list(staged.notes), np.unique(staged.ticks)
    if len(partial):
        notes.append(f"Left out the step from {named_times(partial, clock)}, which the rows cover only in part.")
    times = times[~np.isin(times, partial)]
    if not len(times):
        return staged
    first, stop = credible_range(times, is_time=clock.kind == "time") if len(times) > 1 else (0, 1)
    if len(strays := np.concatenate([times[:first], times[stop:]])):
        notes.append(f"Left out rows with a time far from all the others: {named_times(strays, clock)}.")
    first, last = times[first], times[stop - 1]
    _check((last - first) // step, len(staged.ticks))
    grid = np.unique(floored(np.append(np.arange(first, last, max(int(_SURE_STRIDE * step), 1)), last), step, clock))
    kept = np.flatnonzero((first <= staged.ticks) & (staged.ticks <= last))
    present, codes = np.unique(staged.codes[kept], return_inverse=True)
    places = grid.searchsorted(staged.ticks[kept])
    starts, ends = np.full(len(present), len(grid)), np.full(len(present), len(grid) - 1 if zeros else 0)
    np.minimum.at(starts, codes, places)
    np.maximum.at(ends, codes, places)
    _check((sizes := ends - starts + 1).sum(), len(kept))
    offsets = np.cumsum(sizes) - sizes - starts
    rows, size = offsets[codes] + places, int(sizes.sum())
    values = np.full((size, *staged.values.shape[1:]), 0.0 if zeros else np.nan)
    values[rows], cells = staged.values[kept], None
    if staged.cells is not None:
        cells = np.full((size, staged.cells.shape[1]), np.nan)
        cells[rows] = staged.cells[kept]
    return replace(
        staged,
        names=[staged.names[code] for code in present.tolist()],
        codes=np.repeat(np.arange(len(present), dtype=np.int32), sizes),
        ticks=grid[np.arange(size) - np.repeat(offsets, sizes)],
        values=values,
        cells=cells,
        notes=notes,
    )


def _check(size: int, rows: int) -> None:
    if size > rows + MOST_ADDED_ROWS:
        raise OffbeatError(f"That step would need {size:,} rows, and at most {MOST_ADDED_ROWS:,} may be added.")
