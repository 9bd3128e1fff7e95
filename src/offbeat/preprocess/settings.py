"""The options that speak of times, turned into ticks and rows."""

import re
from functools import lru_cache

import numpy as np

from offbeat import durations
from offbeat.errors import OffbeatError
from offbeat.options import Moment, Options
from offbeat.preprocess import calendar
from offbeat.preprocess.layout import STRAY, Grid
from offbeat.series.clock import FIRST_EPOCH, Clock

CYCLES = (durations.HOUR, durations.DAY, durations.WEEK, durations.YEAR)
_HOURS = re.compile(r":|[0-9]T[0-9]")


def ignored_ranges(options: Options, clock: Clock) -> list[tuple[int, int]]:
    """The first and last tick of each range to ignore, in order and without overlap. A date ends at its midnight."""
    ranges = []
    for first, last in options.ignore or ():
        start, end = clock.tick(first), clock.tick(last)
        if clock.kind == "time" and isinstance(last, str) and not _HOURS.search(last):
            end = int(calendar.advance(np.array([end]), np.array([1]), durations.DAY, None, clock)[0]) - 1
        if end < start:
            raise OffbeatError(f"The range to ignore from {first} to {last} ends before it starts.")
        ranges.append((start, end))
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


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
