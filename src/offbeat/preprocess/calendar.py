"""Steps that follow the calendar and the wall clock rather than a fixed length of time."""

import numpy as np

from offbeat._core.arrays import Flags, Ints
from offbeat._core.durations import DAY, HOUR, MONTH, WEEK
from offbeat.io.times.clock import Clock

_EPOCH_WEEKDAY = 3
"""1 January 1970 was a Thursday, and Monday is 0."""
_SUNDAY = 6
_HOURS_AFTER_CHANGE = (1, 2, 3, 4)
_SPRING_MONTHS = (3, 4, 9, 10)
"""In either hemisphere."""
_FEWEST_WEEKS = 2
_EXCEPTIONAL = 0.02
"""A weekday that has rows less often than this, against the fullest one, is a day off."""


def weekdays(local: Ints) -> Ints:
    """Each wall-clock time's day of the week, with Monday as 0."""
    return (local // DAY + _EPOCH_WEEKDAY) % 7


def working_week(local: Ints) -> Flags | None:
    """The days of the week on which daily rows come, if they always skip some."""
    counts = np.bincount(weekdays(local), minlength=7)
    working = counts > _EXCEPTIONAL * counts.max()
    is_habit = local[-1] - local[0] >= _FEWEST_WEEKS * WEEK or working.tolist() == [True] * 5 + [False] * 2
    one_a_day = np.diff(local // DAY).all()
    return working if is_habit and one_a_day and 2 <= working.sum() < 7 else None


def working_days(local: Ints, week: Flags) -> Ints:
    """The number of working days from the first time to each."""
    days = (local // DAY).astype("datetime64[D]")
    counts: Ints = np.busday_count(days[0], days, weekmask=week)
    return counts


def advance(ticks: Ints, steps: Ints, step: float, week: Flags | None, clock: Clock) -> Ints:
    """The times that lie some steps after `ticks`. Days and months keep their time on the wall clock."""
    if clock.kind != "time" or (week is None and step % DAY and step % MONTH):
        return np.asarray(ticks + np.rint(steps * float(step)).astype(np.int64))
    local = clock.local(ticks)
    days = (local // DAY).astype("datetime64[D]")
    if week is not None:
        later = np.busday_offset(days, steps, roll="forward", weekmask=week)
    elif step % DAY == 0:
        later = days + steps * int(step // DAY)
    else:
        month = days.astype("datetime64[M]")
        target = month + steps * int(step // MONTH)
        last_day = (target + 1).astype(days.dtype) - 1
        is_last = (days + 1).astype(month.dtype) != month
        later = np.where(is_last, last_day, np.minimum(target + (days - month), last_day))
    shift = (later - days).astype(np.int64) * DAY
    moved: Ints = ticks + shift
    moved -= clock.local(moved) - (local + shift)
    return moved


def local_rows(ticks: Ints, step: float, clock: Clock) -> Ints | None:
    """Each row's number by the wall clock, if a clock change makes that differ from its own."""
    if clock.kind != "time" or clock.zone in (None, "UTC") or step > HOUR:
        return None
    offsets = clock.local(ticks) - ticks
    if (offsets == offsets[0]).all():
        return None
    rows: Ints = np.arange(len(ticks)) + np.rint((offsets - offsets[0]) / step).astype(np.int64)
    return rows


def is_skipped_hour(stopped: Ints, resumed: Ints, step: float) -> Flags:
    """Whether times without a zone jump as wall clocks do in spring: by one hour, early on a Sunday."""
    skipped: Flags = (np.abs(resumed - stopped - step - HOUR) <= step) & (weekdays(resumed) == _SUNDAY)
    if skipped.any():
        months = stopped.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64) % 12 + 1
        hours = (resumed + int(step / 2)) % DAY // HOUR
        skipped &= np.isin(hours, _HOURS_AFTER_CHANGE) & np.isin(months, _SPRING_MONTHS)
    return skipped
