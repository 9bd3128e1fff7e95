"""The options that speak of times, turned into ticks and rows."""

import re
from functools import lru_cache

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Moment, Options
from offbeat.io.times.clock import FIRST_EPOCH, Clock
from offbeat.preprocess import calendar
from offbeat.preprocess.layout import STRAY, Grid

CYCLES = (durations.HOUR, durations.DAY, durations.WEEK, durations.YEAR)
_RECURRING_YEARS = "1900", "2101"
_HOURS = re.compile(r":|[0-9]T[0-9]")


def ignored_ranges(options: Options, clock: Clock) -> Ints:
    """The first and last tick of each range to ignore, in order and without overlap. A date ends at its midnight."""
    parts = [np.empty((0, 2), np.int64)]
    for first, last in options.ignore or ():
        if rule := durations.recurrence(str(first), str(last)):
            parts.append(_occurrences(rule, clock))
            continue
        start, end = clock.tick(first), clock.tick(last)
        if clock.kind == "time" and isinstance(last, str) and not _HOURS.search(last):
            end = int(calendar.advance(np.array([end]), np.array([1]), durations.DAY, None, clock)[0]) - 1
        if end < start:
            raise OffbeatError(f"The range to ignore from {first} to {last} ends before it starts.")
        parts.append(np.array([[start, end]]))
    ranges = np.concatenate(parts)
    if len(parts) < 3:
        return ranges
    starts, ends = ranges[ranges[:, 0].argsort()].T
    ends = np.maximum.accumulate(ends)
    breaks = np.flatnonzero(starts[1:] > ends[:-1])
    return np.column_stack([starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)]])


@lru_cache(maxsize=16)
def _occurrences(rule: durations.Recurrence, clock: Clock) -> Ints:
    """A recurring range follows the wall clock."""
    if clock.kind != "time":
        raise OffbeatError("A recurring range to ignore needs dates or timestamps, and these rows have none.")
    days = np.arange(*_RECURRING_YEARS, dtype="datetime64[D]")
    days = days[np.isin(calendar.weekdays(days.astype(np.int64) * durations.DAY), list(rule.weekdays))]
    if rule.nth:
        months = days.astype("datetime64[M]")
        days = days[
            np.arange(len(days)) - months.searchsorted(months, "left" if rule.nth > 0 else "right")
            == rule.nth - (rule.nth > 0)
        ]
    walls = (days.astype(np.int64)[:, None] * durations.DAY + np.array([rule.start, rule.stop], np.int64)).ravel()
    ranges: Ints = instants(walls, clock).reshape(-1, 2) - np.arange(2)
    return ranges[ranges[:, 1] >= ranges[:, 0]]


def instants(walls: Ints, clock: Clock) -> Ints:
    """The ticks at which the wall clock shows these times."""
    near = 2 * walls - clock.local(walls)  # wrong only in the hours around a clock change
    return walls - (clock.local(near) - near)


def length_ticks(options: Options, name: str, clock: Clock, step: float) -> float:
    """An option that is a duration or a number of rows, in ticks. It is 0 if it was not given."""
    length = getattr(options, name)
    if not isinstance(length, str):
        return float((length or 0) * step)
    if clock.kind != "time":
        raise OffbeatError(f"{name}={length!r} needs dates or timestamps, and these rows have none: give a number.")
    return durations.parse(length)


def since_tick(options: Options, clock: Clock, end: int) -> int:
    """The first tick that is reported, in data that ends at `end`."""
    if options.since is None:
        return int(np.iinfo(np.int64).min)
    if durations.is_duration(options.since):
        return end - round(length_ticks(options, "since", clock, 0)) + 1
    return clock.tick(options.since)


def period_rows(options: Options, step: float | None) -> tuple[float, ...] | None:
    """The user's seasons in rows, for a step in microseconds, or None without dates."""
    if options.period is None:
        return None
    periods = set()
    for period in options.period:
        if not isinstance(period, str):
            periods.add(period)
        elif step is None:
            raise OffbeatError(
                f"The period {period!r} needs dates or timestamps, and these rows have none: give it in rows."
            )
        elif (rows := durations.parse(period) / step) < 2:
            raise OffbeatError(f"The period {period!r} is shorter than two steps of {durations.describe(step)}.")
        else:
            periods.add(rows)
    return tuple(sorted(periods))


@lru_cache(maxsize=256)
def calendar_periods(step: float | None, longest: float = np.inf) -> tuple[float, ...]:
    """The rows in an hour, a day, a week and a year, where those span at least two.

    >>> calendar_periods(durations.MONTH)
    (12.0,)
    """
    return () if step is None else tuple(round(cycle / step, 9) for cycle in CYCLES if 2 * step <= cycle <= longest)


def reference_rows(reference: Moment | None, grid: Grid) -> int:
    """The leading rows of the grid that are mostly normal.

    A whole number counts the user's rows, unless there are fewer than that and it is a year or an epoch time.
    """
    if reference is None:
        return 0
    size = len(grid.ticks)
    own = None if grid.rows is None else np.sort(grid.rows[grid.rows != STRAY])
    count = size if own is None else len(own)
    if not isinstance(reference, str) and grid.clock.kind != "number" and reference < FIRST_EPOCH:
        is_count = True
    else:
        is_count = isinstance(reference, int) and 0 <= reference <= count
    if not is_count:
        return int(np.searchsorted(grid.ticks, grid.clock.tick(reference), side="right"))
    rows = float(reference)
    if rows < 0 or not rows.is_integer():
        raise OffbeatError(f"reference must be a whole number of leading rows, or a time, not {reference}.")
    return size if rows >= count else int(rows if own is None else own[int(rows)])
