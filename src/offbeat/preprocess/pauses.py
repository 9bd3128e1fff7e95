"""The long silences that a live series has had, and whether another is usual for it."""

from typing import Any

from offbeat._core.compiled import helper
from offbeat._core.durations import DAY, MINUTE, WEEK
from offbeat._core.records import Record

PAUSES = 32  # a week of nights with ragged edges, and its weekend
SAME_TIME = 1.5  # steps within which two pauses begin at the same time of day
SAME_TIME_OF_WEEK = 180 * MINUTE  # the same, for pauses of a day or more
SCHEDULE_MEMORY, HABIT_MEMORY = 5 * WEEK, 2 * WEEK
FEWEST_PAUSES, LEAST_SHARE = 3, 0.05  # that make a habit, and their share of the time since the first
LEEWAY = 2.0  # times the second longest of those. The longest may have been an outage
NEARBY = 90 * MINUTE  # a time of day further than this from every pause is one at which data is due

PAUSE_FIELDS: dict[str, Any] = {"pause_starts": (int, PAUSES), "pause_lengths": (int, PAUSES), "pauses": int}
"""Part of a clock's record. Each pause starts at the last value before it."""


@helper(counted=False)
def remember_pause(clock: Record, length: int) -> None:
    clock.pause_starts[clock.pauses % PAUSES], clock.pause_lengths[clock.pauses % PAUSES] = clock.heard, length
    clock.pauses += 1


@helper(counted=False)
def forget_pauses(clock: Record, after: int) -> None:
    for index in range(PAUSES):
        if clock.pause_starts[index] + clock.pause_lengths[index] > after:
            clock.pause_lengths[index] = 0


@helper(counted=False)
def is_usual_pause(clock: Record, silence: int, limit: float, dated: bool) -> bool:
    """Of a silence since `clock.heard`. `limit` is the length that would make a gap in any case but these."""
    has_hours = dated and clock.step < DAY
    return bool((has_hours and _is_scheduled(clock, silence, limit)) or _is_habitual(clock, silence, limit, has_hours))


@helper(counted=False)
def _is_scheduled(clock: Record, silence: int, limit: float) -> bool:
    """Whether one as long began at this time before, as nights and weekends do."""
    for index in range(min(clock.pauses, PAUSES)):
        age, length = clock.heard - clock.pause_starts[index], clock.pause_lengths[index]
        period, slack = (DAY, 0) if length < DAY else (WEEK, SAME_TIME_OF_WEEK)
        is_aligned = abs((age + period // 2) % period - period // 2) <= SAME_TIME * clock.step + slack
        if is_aligned and 0 < age <= SCHEDULE_MEMORY and silence <= length + limit + 2 * slack:
            return True
    return False


@helper(counted=False)
def _is_habitual(clock: Record, silence: int, limit: float, has_hours: bool) -> bool:
    """Whether the series often pauses about as long, and at the hours at which this silence began and now stands."""
    count = longest = second = total = oldest = 0
    began_near = stands_near = False
    for index in range(min(clock.pauses, PAUSES)):
        age, length = clock.heard - clock.pause_starts[index], clock.pause_lengths[index]
        if length > 0 and (age <= HABIT_MEMORY or not has_hours):
            count, total, oldest = count + 1, total + length, max(oldest, age)
            longest, second = max(longest, length), max(second, min(longest, length))
            period = DAY if length < DAY else WEEK
            began_near |= (age + NEARBY) % period <= length + 2 * NEARBY
            stands_near |= (age + silence + NEARBY) % period <= length + 2 * NEARBY
    is_habit = count >= FEWEST_PAUSES and total - longest + second >= LEAST_SHARE * oldest
    is_due = has_hours and oldest + silence >= DAY and not (began_near and stands_near)
    return bool(is_habit and not is_due and silence <= LEEWAY * second + limit)
