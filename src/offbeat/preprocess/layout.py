"""One series' rows, in any order and at any times, laid on an even grid."""

from dataclasses import dataclass, field

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import counted
from offbeat.io.times.clock import Clock
from offbeat.preprocess import calendar, steps
from offbeat.preprocess.merging import merge
from offbeat.preprocess.notes import Note, named_times
from offbeat.preprocess.strays import credible_range

STRAY = -1
MOST_ADDED_ROWS = 20_000_000
"""How many more rows a grid may have than its series."""
_ROOMY_ROWS, _ROOMY_FACTOR = 100_000, 8
"""A grid that is larger than both this many rows and this many times its series has its long absences cut."""
_KEPT_ABSENCE = 16
"""The rows that remain of an absence that is cut short, which are enough for it to stay a gap."""
_DAILY_STEPS = 0.9 * durations.DAY, 4 * durations.DAY
"""Rows on two to six days of each week have a mean step between these."""


@dataclass(frozen=True)
class Grid:
    clock: Clock
    step: float
    """The mean number of ticks from one row to the next."""
    ticks: Ints
    """Each row's time: the user's own where there is one."""
    values: Floats
    rows: Ints | None = None
    """The row of the grid on which each of the user's rows lies, or STRAY. None if they are the same rows."""
    places: Ints | None = None
    """Each row's distance from the first in steps, if long absences were cut short."""
    longest_cycle: float = np.inf
    """Cutting absences short keeps the phase of the calendar's cycles up to this length."""
    week: Flags | None = None
    """The days of the week that have rows, if daily rows skip the others."""
    notes: list[Note] = field(default_factory=list)

    @property
    def duration(self) -> float | None:
        """The step in microseconds, if the rows have dates."""
        return self.step if self.clock.kind == "time" else None


def has_value(values: Floats) -> Flags:
    """Whether each row has a value, in any of its channels."""
    missing = np.isnan(values)
    return ~missing if values.ndim == 1 else ~np.asarray(missing.all(axis=1))


def lay_out(ticks: Ints, values: Floats, clock: Clock, *, absent_is_zero: bool = False) -> Grid:
    """Sort the rows, set stray times aside, find the step, and merge the rows that share a place."""
    is_time = clock.kind == "time"
    if clock.kind == "rows" or len(ticks) < 2:
        return Grid(clock, durations.DAY if is_time else 1, ticks, values)
    valued = has_value(values)
    # A slow column in a table of fast ones has a step of its own.
    is_slower = 2 <= np.count_nonzero(valued) <= len(ticks) // 2
    spacings = ticks[1:] - ticks[:-1]
    if spacings[0] > 0 and not is_slower and not np.count_nonzero(spacings != spacings[0]):
        return Grid(clock, steps.settled_step(int(spacings[0]), is_time=is_time), ticks, values)

    times, time_of_row, notes = _distinct(ticks, spacings)
    first, stop = credible_range(times, is_time=is_time)
    credible = (first <= time_of_row) & (time_of_row < stop)
    if not credible.all():
        strays = ticks[~credible]
        named = named_times(np.unique(strays), clock)
        text = f"Left out {counted(len(strays))} with a time far from all the others: {named}."
        notes.append(Note("strays", text, len(strays)))
        times, time_of_row = times[first:stop], time_of_row[credible] - first
        values, valued = values[credible], valued[credible]

    anchors = np.flatnonzero(np.bincount(time_of_row[valued])) if is_slower else None
    step, week, places = _places(times, anchors, clock, sparse=absent_is_zero)
    row_of_time, longest_cycle = (places, np.inf) if absent_is_zero else _shortened(places, step, is_time=is_time)
    size = int(row_of_time[-1]) + 1
    if size > len(ticks) + MOST_ADDED_ROWS:
        raise OffbeatError(
            f"These {len(ticks):,} rows would need a grid of {size:,}, and at most {MOST_ADDED_ROWS:,} may be added: "
            "aggregate them to a coarser step, or split them where they pause."
        )
    row_of_row = row_of_time[time_of_row]
    grid_ticks, grid_places = _fill_times(times, places, row_of_time, step, week, clock)
    if is_slower:
        grid_ticks[row_of_row[valued]] = times[time_of_row[valued]]
    order = np.argsort(time_of_row, kind="stable")
    grid_values = merge(values[order], row_of_row[order], size)
    absent = np.bincount(row_of_row, minlength=size) == 0
    if absent_is_zero:
        grid_values[absent] = 0.0
    notes += _repairs(row_of_row[valued], int(places[-1]) + 1 - size + int(absent.sum()), absent_is_zero)
    if longest_cycle < np.inf:
        notes.append(Note("cut", f"Long absences were cut short, from a grid of {places[-1] + 1:,} rows to {size:,}."))
    rows = np.full(len(ticks), STRAY)
    rows[credible] = row_of_row
    return Grid(clock, step, grid_ticks, grid_values, rows, grid_places, longest_cycle, week, notes)


def _distinct(ticks: Ints, spacings: Ints) -> tuple[Ints, Ints, list[Note]]:
    """The distinct times in rising order, the index among them of each row's time, and a note on disorder."""
    backward = int(np.count_nonzero(spacings < 0))
    if not backward:
        is_new = np.concatenate([[True], spacings > 0])
        return ticks[is_new], np.cumsum(is_new) - 1, []
    times, time_of_row = np.unique(ticks, return_inverse=True)
    if not (spacings > 0).any():
        return times, time_of_row, [Note("reversed", "The newest row came first; rows were judged oldest first.")]
    return times, time_of_row, [Note("disorder", f"Sorted {counted(backward)} that came out of order.", backward)]


def _places(times: Ints, anchors: Ints | None, clock: Clock, *, sparse: bool) -> tuple[float, Flags | None, Ints]:
    """The step, the working week and each time's place. Only the `anchors` among the times have a say, if given."""
    is_time = clock.kind == "time"
    if len(times) < 2:
        raise OffbeatError(
            "All rows have the same time: name another time column, or the columns that tell series apart."
        )
    if anchors is not None and len(anchors) < 2:
        anchors = None
    fitted = times if anchors is None else times[anchors]
    step, places = steps.fit(fitted, is_time=is_time, sparse=sparse)
    if is_time and _DAILY_STEPS[0] < step < _DAILY_STEPS[1] and not sparse:
        week = calendar.working_week(clock.local(fitted))
        if week is not None:
            return durations.WEEK / week.sum(), week, calendar.working_days(clock.local(times), week)
    if anchors is not None:
        before = np.maximum(np.searchsorted(fitted, times, side="right") - 1, 0)
        following = np.append(places[1:], np.iinfo(np.int64).max)[before]
        places = np.minimum(places[before] + np.floor((times - fitted[before]) / step).astype(np.int64), following)
    return step, None, places - places[0]


def _shortened(places: Ints, step: float, *, is_time: bool) -> tuple[Ints, float]:
    """Each place's row after cutting whole weeks out of long absences, or else days, hours or any length."""
    room = max(_ROOMY_ROWS, _ROOMY_FACTOR * len(places))
    if places[-1] < room:
        return places, np.inf
    advances = np.diff(places, prepend=0)
    for cycle in (durations.WEEK, durations.DAY, durations.HOUR, 0) if is_time else (0,):
        rows_per_cycle = max(round(cycle / step), 1)
        rows = np.cumsum(advances - np.maximum(advances - _KEPT_ABSENCE, 0) // rows_per_cycle * rows_per_cycle)
        if rows[-1] < room:
            break
    return rows, cycle


def _fill_times(
    times: Ints, places: Ints, rows: Ints, step: float, week: Flags | None, clock: Clock
) -> tuple[Ints, Ints | None]:
    """The time of every row of the grid, and its place if absences were cut."""
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    lengths = np.diff(rows[firsts], append=rows[-1] + 1)
    ticks = np.repeat(times[firsts], lengths)
    ahead = np.arange(len(ticks)) - np.repeat(rows[firsts], lengths)
    is_cut = places[-1] != rows[-1]
    if is_cut:
        # The cut comes after an absence's first row, so that both of its ends keep their true times.
        cut = np.diff(places[firsts], append=places[-1] + 1) - lengths
        ahead += np.where(ahead > 1, np.repeat(cut, lengths), 0)
    absent = np.flatnonzero(ahead)
    ticks[absent] = calendar.advance(ticks[absent], ahead[absent], step, week, clock)
    return ticks, np.repeat(places[firsts], lengths) + ahead if is_cut else None


def _repairs(rows: Ints, absent: int, absent_is_zero: bool) -> list[Note]:
    notes = []
    counts = np.bincount(rows)
    if merged := int(counts.sum() - np.count_nonzero(counts)):
        text = f"Merged {counted(merged, 'duplicate row')} with others at the same time or step."
        notes.append(Note("duplicates", text, merged))
    if absent:
        text = f"Read {counted(absent, 'absent row')} as {'zero' if absent_is_zero else 'missing'}."
        notes.append(Note("absent", text, absent))
    return notes
