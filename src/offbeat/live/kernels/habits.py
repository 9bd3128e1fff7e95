"""Flares that come at about the same time on most days, such as a nightly job whose start or size varies.

No profile can foretell them. So after a few have raised alarms, those that are no larger and no longer are excused.
"""

import math

from offbeat.compiled import helper
from offbeat.durations import DAY
from offbeat.live.kernels.season import WIDEST
from offbeat.records import Record, record

SLOTS = 96  # in a day; a flare may move by one
DAYS = 8  # today, and the week that is consulted
FEWEST_DAYS = 3
FLARE_SIGMAS = 3.0
LEEWAY = 2.5  # times the second largest, and the second longest: the first may have been an incident
LONGEST_EVENT = DAY // 12  # from then on its rows are no flares
LONGEST_STEP = DAY // 12

FLARE = record(
    size="f4",  # the largest error in the slot, with the sign of the side of the level on which it lay
    rows="i4",
)

HABITS = record(
    slot=int,  # the current one, counted from the epoch
    rows=int,  # for which the present flare has lasted
    size=float,  # of the current row, as in `FLARE`
    flares=(FLARE, SLOTS * DAYS),
)


@helper(counted=False)
def notice(habits: Record, baseline: Record, value: float, learns: bool) -> None:
    """Measure a row, and forget the oldest day of each slot that it enters."""
    slot, error = baseline.time // (DAY // SLOTS), abs(value - baseline.expected)
    if slot != habits.slot and learns:
        flare = habits.flares[slot % (SLOTS * DAYS)]
        flare.size, flare.rows = 0.0, 0
    habits.slot = slot
    # Around a job, sigma grows wide, but some views still measure errors by the overall noise.
    sigma = min(max(baseline.noise, baseline.sigma / WIDEST), baseline.sigma)
    habits.rows = habits.rows + 1 if error > FLARE_SIGMAS * sigma else 0
    # A job that comes late leaves errors of both signs, but all on its own side of the level.
    habits.size = math.copysign(error, value + baseline.expected - 2 * baseline.level)


@helper(counted=False)
def is_habitual(habits: Record) -> bool:
    """Whether the current row is a flare like those of earlier days."""
    if habits.rows == 0:
        return False
    days, largest, large, longest, long = 0, 0.0, 0.0, 0, 0
    for day in range(1, DAYS):
        size, rows = 0.0, 0
        for slot in range(habits.slot - 1, habits.slot + 2):
            flare = habits.flares[(slot - day * SLOTS) % (SLOTS * DAYS)]
            if flare.size * habits.size > 0:
                size, rows = max(size, abs(flare.size)), max(rows, flare.rows)
        days += rows > 0
        largest, large = max(largest, size), max(large, min(largest, size))
        longest, long = max(longest, rows), max(long, min(longest, rows))
    return bool(days >= FEWEST_DAYS and abs(habits.size) <= LEEWAY * large and habits.rows <= LEEWAY * long + 1)


@helper(counted=False)
def remember(habits: Record, baseline: Record, step: int) -> None:
    """Keep the current row, which raised an alarm or nearly would have."""
    if habits.rows > 0 and baseline.event_rows * step <= LONGEST_EVENT and step <= LONGEST_STEP:
        flare = habits.flares[habits.slot % (SLOTS * DAYS)]
        flare.size = habits.size if abs(habits.size) > abs(flare.size) else flare.size
        flare.rows = max(flare.rows, habits.rows)
