"""Incidents that keep coming are routine, but only if they were there from the start or have lasted two weeks.

They then have a small tail of their own: their usual size, and their time of day if they keep to one. So a larger
incident is still an event, and so is a nightly job's size at noon.
"""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import clip, memory

NOTABLE = 5.0  # sigmas, from which a peak is an incident
FEWEST, FEWEST_LOOKING_BACK = 6, 15
BURST_ROWS = 16  # incidents closer together count once
SPARSEST = 400.0  # rows between incidents, unless they keep to a time of day
SPARSEST_DAYS = 3.5  # and if they do. A season that has learned a job in part leaves only some of its runs
LAPSE = 12.0  # usual spacings without an incident, after which they are forgotten
EARLY = 3.5  # usual spacings from the start
LEAST_SPREAD = 0.08  # of their sizes, in logarithms
WIDEST_SPREAD = 0.3
UNLIKE = 1.2  # the logarithm of the factor by which an incident is of another kind than the rest
MEMORY = 64.0  # incidents
USUAL_RARITY = 3.0  # that of an incident of the usual size
PUNCTUAL = 0.95  # the mean cosine about their mean time of day, from which they keep to it

HABIT = record(
    fewest=int,  # what makes a routine in this series: so many, this close together, for so many rows
    spacing=float,
    lasting=float,
    day=float,  # the rows in a day, or 0, and the current row's share of its own
    time=float,
    since=int,  # of the latest routine, and the row up to which other views may inherit it
    until=int,
)
ROUTINE = record(count=int, first=int, last=int, since=int, level=float, spread=float, cosine=float, sine=float)
"""The incidents since the last lapse: their rows, from which row on they are routine, their size and their time."""


@helper(counted=False)
def _spacing(routine: Record) -> float:
    return float(max((routine.last - routine.first) / max(routine.count - 1, 1), BURST_ROWS))


@helper(counted=False)
def _is_punctual(routine: Record, habit: Record) -> bool:
    return bool(
        habit.day > 0
        and habit.spacing < math.inf
        and routine.count > 2
        and math.hypot(routine.cosine, routine.sine) > PUNCTUAL
    )


@helper(counted=False)
def _is_untimely(routine: Record, habit: Record) -> bool:
    """Whether it keeps to a time of day, and this is another."""
    angle = 2 * math.pi * habit.time
    nearness = routine.cosine * math.cos(angle) + routine.sine * math.sin(angle)
    return bool(_is_punctual(routine, habit) and nearness < PUNCTUAL**2)


@helper(counted=False)
def is_established(routine: Record, habit: Record) -> bool:
    """Whether it is routine looking back, where that hides even its first incidents and so takes more of them."""
    is_plain = routine.count >= FEWEST_LOOKING_BACK or _is_punctual(routine, habit) or habit.spacing == math.inf
    return bool(routine.since > 0 and is_plain)


@helper(counted=False)
def routine_rarity(routine: Record, habit: Record, size: float, row: int) -> float:
    """The rarity of a peak among the routine incidents, or infinity if none is due on this row."""
    usual = _spacing(routine) if routine.count >= FEWEST else SPARSEST
    if routine.since == 0 or row < routine.since or row - routine.last > LAPSE * max(usual, SPARSEST / 4):
        return math.inf
    if _is_untimely(routine, habit):
        return math.inf
    spread = min(max(routine.spread, LEAST_SPREAD), WIDEST_SPREAD if habit.spacing < math.inf else 1.0)
    excess = max(math.log(size) - routine.level, 0.0) / spread
    return float(USUAL_RARITY + excess + (excess / 4) ** 2)


@helper(counted=False)
def note_incident(routine: Record, habit: Record, size: float, row: int, inherits: bool) -> None:
    """One that `inherits` follows on another view's routine, and is routine at once."""
    height, usual = math.log(size), max(_spacing(routine), habit.day, min(habit.spacing, SPARSEST))
    unlike = UNLIKE if habit.spacing < math.inf else math.inf
    if row < routine.last and routine.count > 0:  # a rehearsal has counted it
        return
    has_lapsed = row - routine.last > LAPSE * usual and habit.spacing < math.inf
    if routine.count == 0 or has_lapsed or (routine.count < 3 and height > routine.level + unlike):
        routine.count, routine.first, routine.since, routine.level, routine.spread = 0, row, 0, height, 0.0
    elif height < routine.level - (unlike if row - routine.last >= BURST_ROWS else 0.0) or (
        routine.count >= FEWEST and _is_untimely(routine, habit)
    ):
        return
    if routine.count == 0 or row - routine.last >= BURST_ROWS:
        routine.count, routine.last = routine.count + 1, row
    error, gain = height - routine.level, 1 / memory(routine.count, MEMORY)
    error = clip(error, 3 * max(routine.spread, WIDEST_SPREAD)) if routine.count > 2 else error
    routine.level += gain * error
    routine.spread += gain * (abs(error) - routine.spread)
    routine.cosine += gain * (math.cos(2 * math.pi * habit.time) - routine.cosine)
    routine.sine += gain * (math.sin(2 * math.pi * habit.time) - routine.sine)
    spacing, is_punctual = _spacing(routine), _is_punctual(routine, habit)
    sparsest = max(habit.spacing, SPARSEST_DAYS * habit.day * is_punctual)
    if routine.since > 0:
        routine.since *= spacing <= 3 * sparsest
    elif inherits:
        routine.since = habit.since
    elif routine.count >= (FEWEST if is_punctual else habit.fewest) and spacing <= sparsest:
        routine.since = 1 if routine.first <= EARLY * spacing else row if row - routine.first >= habit.lasting else 0
        if routine.since > 0:
            habit.since, habit.until = routine.since, row + int(FEWEST * min(spacing, SPARSEST))


@helper(counted=False)
def accept_routine(routine: Record, habit: Record, size: float, row: int) -> None:
    """Take incidents of about this size for routine at any time of day, until they have stayed away for long."""
    routine.count, routine.level, routine.spread = FEWEST, math.log(size), WIDEST_SPREAD / 2
    routine.first, routine.last, routine.cosine, routine.sine = row - int((FEWEST - 1) * SPARSEST), row, 0.0, 0.0
    routine.since = habit.since = row
