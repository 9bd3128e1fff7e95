"""When missing rows are an event: a long run is one gap, while a few rows, or the usual nights, are none."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.reasons import counted
from offbeat.preprocess import calendar, hours
from offbeat.preprocess.layout import Grid
from offbeat.preprocess.notes import Note, named_times
from offbeat.preprocess.pauses import LEAST_SHARE, LEEWAY

SHORTEST_GAP = 10
"""The rows that must be missing in a row from a series that otherwise has them all."""
_SPACINGS_PER_GAP = 15
"""Rows that come at random leave a spacing this many times their mean once in three million."""
_JITTER = 0.25
"""The share of a step by which the last row of a fleet may be early. Months differ by less."""
_NEIGHBOURS = 20
"""The spacings on each side of a run that show how sparse the series is there."""
_FEWEST_BURSTS, _FEWEST_RANDOM_BURSTS = 8, 20
_BURST_LEEWAY = 1.5
"""A pause between bursts is ordinary up to this many times the median one."""
_FEWEST_SPACINGS = 100
_HEAVY_TAIL = 3
"""Spacings are heavy-tailed if the top twentieth exceeds the top quarter by this factor. At random it is 2.2."""


class Gap(NamedTuple):
    start: int
    """The tick of the first row that is missing."""
    end: int
    open: bool
    reason: str


def shortest_gap(usual_spacing: float | Floats) -> float | Floats:
    """The missing rows that make a gap, in a series that has one value in `usual_spacing` steps on average."""
    return SHORTEST_GAP + _SPACINGS_PER_GAP * (usual_spacing - 1)


def gap_reason(rows: int, step: float | None, *, ongoing: bool = False) -> str:
    """`step` is in microseconds, or None without times.

    >>> gap_reason(72, 5 * durations.MINUTE)
    'no data for 6 hours (72 rows)'
    """
    length = counted(rows) if step is None else f"{durations.describe(rows * step)} ({counted(rows)})"
    return f"no data for {'the last ' if ongoing else ''}{length}"


def overdue_rows(grid: Grid, until: int | None) -> int:
    """The rows that should have followed the grid's last, up to a tick. A lone row has no step to count them by."""
    if until is None or until <= grid.ticks[-1] or len(grid.ticks) < 2:
        return 0
    if grid.week is not None:
        return int(calendar.working_days(grid.clock.local([grid.ticks[-1], until]), grid.week)[-1])
    return int((until - int(grid.ticks[-1])) / grid.step + _JITTER)


def find_gaps(
    grid: Grid, present: Flags, overdue: int, ignored: Sequence[tuple[int, int]], holidays: tuple[str, ...] | None
) -> tuple[list[Gap], int, list[Note]]:
    """The gaps between and after the `present` rows, the number of the grid's steps that they take up, and notes."""
    if overdue < SHORTEST_GAP and present.all():
        return [], 0, []
    rows = np.flatnonzero(present)
    places = rows if grid.places is None else grid.places[rows]
    final = len(present) - 1 if grid.places is None else grid.places[-1]
    missing = np.diff(places, append=final + overdue + 1) - 1
    long = np.flatnonzero(missing >= SHORTEST_GAP)
    if len(long) == 0:
        return [], 0, []

    lengths, ticks = missing[long], grid.ticks
    if overdue:
        first_and_last = calendar.advance(ticks[[-1, -1]], np.array([1, overdue]), grid.step, grid.week, grid.clock)
        ticks = np.append(ticks, first_and_last)
    starts = ticks[rows[long] + 1]
    ends = ticks[np.append(rows, len(ticks))[long + 1] - 1]
    spare = lengths - np.maximum(shortest_gap(_usual_spacing(missing, long)), _longest_by_chance(missing))
    for first, last in ignored:
        spare -= np.maximum(np.minimum(ends, last) - np.maximum(starts, first) + grid.step, 0) / grid.step
    is_gap, notes = spare >= 0, []

    def excuse(excused: Flags, topic: str, text: str) -> None:
        if (is_gap & excused).any():
            is_gap[excused] = False
            notes.append(Note(topic, text))

    step, clock = grid.duration, grid.clock
    if step is not None and step < durations.DAY:
        stopped, resumed = clock.local(starts), clock.local(ends) + int(step)
        habit = hours.habitual_time(clock.local(grid.ticks[rows]), stopped, resumed, step, holidays)
        excuse(spare < habit / step, "hours", "Rows come only at certain hours, so the usual pauses are not gaps.")
        if clock.zone is None and (skipped := calendar.is_skipped_hour(stopped - int(step), resumed, step)).any():
            hour = named_times(starts[skipped], clock)
            excuse(skipped, "spring", f"The hour missing from {hour} looks like a clock change; give tz to be sure.")
    pause = _pause_between_bursts(lengths[is_gap], len(rows))
    excuse(lengths <= pause, "bursts", "Rows come in bursts, so the usual pauses between them are not gaps.")

    gaps = []
    for run in np.flatnonzero(is_gap):
        is_open = bool(long[run] == len(rows) - 1)
        reason = gap_reason(int(lengths[run]), step, ongoing=is_open)
        gaps.append(Gap(int(starts[run]), int(ends[run]), is_open, reason))
    return gaps, int(lengths[is_gap].sum()) - (overdue if gaps and gaps[-1].open else 0), notes


def _usual_spacing(missing: Ints, long: Ints) -> Floats:
    """The mean spacing on the sparser side of each long run. The longest two are left out, as other outages."""
    offsets = np.arange(1, _NEIGHBOURS + 1)
    padded = np.pad(missing, _NEIGHBOURS, mode="reflect" if len(missing) > 2 * _NEIGHBOURS else "median")
    sides = [np.sort(padded[long[:, None] + _NEIGHBOURS + side * offsets])[:, :-2].mean(axis=1) for side in (-1, 1)]
    short = missing[missing < SHORTEST_GAP]
    spacing: Floats = 1 + np.maximum(np.maximum(sides[0], sides[1]), short.sum() / len(missing))
    return spacing


def _longest_by_chance(missing: Ints) -> float:
    """Where rows come in flurries, as in a log, the run that a power law gives to one series in five. Else 0."""
    if len(missing) < _FEWEST_SPACINGS or np.count_nonzero(missing) < len(missing) / 4:
        return 0.0
    quarter, twentieth = 1 + np.quantile(missing, [0.75, 0.95])
    # Each fifth as likely is longer by the same factor.
    factor = twentieth / quarter
    return float(twentieth * factor ** math.log(len(missing) / 4, 5)) if factor >= _HEAVY_TAIL else 0.0


def _pause_between_bursts(lengths: Ints, present: int) -> float:
    """The longest ordinary pause of a series that mostly pauses for one length, or very often for any. Else 0."""
    if len(lengths) < _FEWEST_BURSTS:
        return 0.0
    longest = _BURST_LEEWAY * float(np.median(lengths))
    if lengths.sum() > present and np.quantile(lengths, 0.75) <= longest:
        return longest
    is_habit = len(lengths) >= _FEWEST_RANDOM_BURSTS and lengths.sum() >= LEAST_SHARE * present
    return LEEWAY * float(np.quantile(lengths, 0.95, method="lower")) if is_habit else 0.0
