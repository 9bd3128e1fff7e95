"""The hours of the week at which a series habitually has no rows, such as an office's nights and weekends."""

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.durations import DAY, HOUR, MINUTE, WEEK
from offbeat.preprocess.holidays import holiday_flags

_MONDAY = 4 * DAY
"""The first Monday after the epoch."""
_FINEST_SLOT = 15 * MINUTE
_LONGEST_LEEWAY = 2 * HOUR
_LEEWAY_SHARE = 0.25
"""Of a pause, by which it may start early and end late."""
_BUSY_SLOT = 0.9
"""A slot is closed if it has rows less than half as often as the slot at this quantile."""
_NEARBY_DAYS = (-3, -2, -1, 1, 2, 3)


def habitual_time(local: Ints, stopped: Ints, resumed: Ints, step: float, holidays: tuple[str, ...] | None) -> Floats:
    """How much of each absence is habit, for rows at the `local` times. A series that closes, closes on holidays."""
    closed = closed_slots(local, step)
    habit = excused_time(closed, stopped, resumed)
    if holidays and closed.any():
        days = np.arange(stopped[0] // DAY, resumed[-1] // DAY + 1) * DAY
        for day in days[holiday_flags(days, holidays)]:
            first, last = np.clip(stopped, day, day + DAY), np.clip(resumed, day, day + DAY)
            habit += last - first - closed_time(closed, first, last)
    if len(stopped) <= len(_NEARBY_DAYS) / 2:
        return habit
    nightly = _is_like_nearby_days(stopped, resumed)
    return np.where(nightly, np.inf, habit) if 2 * nightly.sum() * DAY > local[-1] - local[0] else habit


def _is_like_nearby_days(stopped: Ints, resumed: Ints) -> Flags:
    """Whether the days around each absence have a similar one, as nights do while they lengthen with the season."""
    alike = np.zeros(len(stopped))
    leeway = _LEEWAY_SHARE * (resumed - stopped)
    for days in _NEARBY_DAYS:
        shift = days * DAY
        other = np.maximum(np.searchsorted(stopped, (stopped + resumed) // 2 + shift) - 1, 0)
        distance = np.abs(stopped[other] - stopped - shift) + np.abs(resumed[other] - resumed - shift)
        alike += (distance <= leeway) & (stopped[other] != stopped)  # An absence of weeks is near enough to itself.
    return alike >= len(_NEARBY_DAYS) / 2


def closed_slots(local: Ints, step: float) -> Flags:
    """For equal slots of the week from Monday, whether rows at these rising wall-clock times habitually skip them.

    A habit shows on two days or in two weeks. One weekend without any row counts as well.
    """
    per_day = max(int(DAY // max(step, _FINEST_SLOT)), 1)
    slots = np.floor((local - _MONDAY) / (DAY / per_day)).astype(np.int64)
    slots = slots[np.diff(slots, prepend=slots[0] - 1) > 0]
    closed = np.tile(_skipped(slots, per_day), 7) | _skipped(slots, 7 * per_day)
    if (slots % (7 * per_day) < 5 * per_day).all():
        closed[5 * per_day :] = True
    return closed


def _skipped(slots: Ints, cycle: int) -> Flags:
    if slots[-1] - slots[0] <= cycle:  # No slot has had two chances.
        return np.zeros(cycle, dtype=np.bool_)
    seen = np.bincount(slots % cycle, minlength=cycle)
    phases = np.arange(cycle)
    # Whole days or weeks without a row say nothing about which of their hours are closed.
    silent_cycles = np.maximum(np.diff(slots) // cycle - 1, 0).sum()
    chances = (slots[-1] - phases) // cycle - (slots[0] - 1 - phases) // cycle - silent_cycles
    skipped: Flags = (2 * seen < np.quantile(seen[seen > 0], _BUSY_SLOT)) & (chances - seen >= 2)
    return skipped


def closed_time(closed: Flags, stopped: Ints, resumed: Ints) -> Floats:
    """How much of the time between each pair of wall-clock times lies in closed slots."""
    edges = np.linspace(0, WEEK, len(closed) + 1)
    closed_so_far = np.concatenate([[0], np.cumsum(closed)]) * edges[1]
    weeks, within = np.divmod(np.stack([stopped, resumed]) - _MONDAY, WEEK)
    before, after = np.interp(within, edges, closed_so_far)
    total: Floats = (weeks[1] - weeks[0]) * closed_so_far[-1] + after - before
    return total


def excused_time(closed: Flags, stopped: Ints, resumed: Ints) -> Floats:
    """The closed time in each absence, with leeway for closing early and opening late."""
    habit = closed_time(closed, stopped, resumed)
    two_slots = 2 * WEEK / len(closed)
    return habit + np.minimum(_LEEWAY_SHARE * habit, _LONGEST_LEEWAY) + np.where(habit > 0, two_slots, 0)
