"""The views that score a row in every mode: each is a running mean of one signal, with a tail on either side."""

import math

import numpy as np

from offbeat.compiled import helper
from offbeat.detector.calibration.routine import HABIT, NOTABLE, ROUTINE, routine_rarity
from offbeat.detector.calibration.tail import TAIL, rarity
from offbeat.detector.calibration.tally import TALLY, corrected
from offbeat.detector.scores.signals import (
    FALL,
    FAST,
    NOISE,
    NOVELTY,
    RAW,
    RELATION,
    REPEATS,
    SLOW,
    STRAIN,
    TRIM,
    UNSEEN,
)
from offbeat.records import Record, record
from offbeat.running import clip

# A signal; the rows that it is averaged over; the shares of the budget for its falls and its rises; how its tail bends
# (see `refit`); and the most degrees of freedom, which is few where the size of the signal is never settled.
_VIEWS = (
    (FAST, 1, 0.04, 0.04, 2.5, math.inf),
    (FAST, 4, 0.02, 0.02, 2.5, math.inf),
    (SLOW, 8, 0.03, 0.03, 2.5, math.inf),
    (SLOW, 32, 0.04, 0.04, 0.75, math.inf),
    (SLOW, 128, 0.05, 0.05, 0.75, math.inf),
    (RAW, 1, 0.04, 0.04, 2.5, 15),
    (RAW, 6, 0.08, 0.08, 1.5, 15),
    (RAW, 32, 0.12, 0.12, 1.5, 15),
    (NOISE, 12, 0, 0.05, 2.5, math.inf),
    (NOISE, 48, 0.02, 0.03, 0.75, math.inf),
    (REPEATS, 1, 0, 0.01, 2.5, math.inf),
    (FALL, 1, 0.04, 0, 2.5, 15),
    (NOVELTY, 1, 0, 0.06, 1.2, 12),
    (UNSEEN, 1, 0, 0.04, 2.0, 12),
    (RELATION, 1, 0.1, 0.1, 2.5, math.inf),
    (RELATION, 16, 0.1, 0.1, 0.75, math.inf),
    (STRAIN, 16, 0, 0.1, 0.75, math.inf),
)
VIEWS = len(_VIEWS)
SOURCE_OF = np.array([view[0] for view in _VIEWS])
LENGTHS, _, _, BENDS, FREEDOMS = np.array([view[1:] for view in _VIEWS], dtype=np.float64).T.copy()
COSTS = np.array([[-math.log(share) if share else math.inf for share in view[2:4]] for view in _VIEWS])
OWN_VIEWS = int(np.count_nonzero(SOURCE_OF < RELATION))
GAINS = 1 / LENGTHS
WHITE = 1 / np.sqrt(2 * LENGTHS - 1)
"""The sigma of a running mean of white noise."""
LEAST_SIZES = 0.4 * WHITE
BRIEF = 6  # rows: a view no longer than this is of one departure, whose size can be compared with others'
LEAST_FREEDOM = 2.0
UNDERRATED = 12.0  # sigmas: a phase that is yet to be seen may be noisier, but hardly explains a larger error
ECHO_ROWS = 24  # beyond three of its lengths, for which a view still shows a routine incident

VIEW = record(
    mean=float,
    size=float,  # its sigma, and the mean in sigmas
    height=float,
    peak=float,  # the top of the excursion that is going on, with its sign; and its `extent` there
    extent=float,
    inherits=bool,  # that excursion follows on another view's routine incident
    routines=(ROUTINE, 2),  # of its falls and of its rises, as the next
    tails=(TAIL, 2),
)

EVIDENCE = record(
    row=int,  # counts every scored row, and `rows` those that have taught
    rows=int,
    age=int,  # of those, the ones since the last change; and the same within this pass over a series
    recent_age=int,
    pace=float,  # the rows that are worth one degree of freedom
    dilution=float,  # what every rarity loses because other channels share the budget
    bonus=float,  # what the first view gains of the shares of those that a short series cannot feed
    fitted_until=int,  # up to these rows no tail is refitted, and none is taught, since a rehearsal has done so
    taught_until=int,
    edges=(float, 2),  # of the band, in sigmas
    habit=HABIT,
    routine_row=int,  # the last on which the first view saw a routine incident, and its rarity as such
    routine=float,
    tally=TALLY,
    # The current row's rarities: the highest, as claimed and as corrected, and its view; the highest in a wanted
    # direction; the highest of the slow forecast's errors; and the highest that a routine has lowered.
    claimed=float,
    highest=float,
    strongest=int,
    wanted=float,
    displaced=float,
    excused=float,
    views=(VIEW, VIEWS),
)


@helper(counted=False)
def freedom(evidence: Record, index: int, height: float) -> float:
    """How well a view's size is known. One of a slow forecast's errors may have hardly crossed zero yet."""
    found = min(LEAST_FREEDOM + evidence.age / max(evidence.pace, 2 * LENGTHS[index]), FREEDOMS[index])
    if index == 0 and height > UNDERRATED:
        found = max(found, min(found * (height / UNDERRATED) ** 2, LEAST_FREEDOM + evidence.rows / 4))
    if SOURCE_OF[index] in (SLOW, RAW, RELATION):
        tails = evidence.views[index].tails
        found = min(found, 1 + (tails[0].excursions + tails[1].excursions) / 2)
    return float(found)


@helper(counted=False)
def weigh(evidence: Record, signals: Record, views: int, rises: bool, falls: bool, singly: bool) -> None:
    """Add the row's signals to the first `views`, and find the rarest. `singly` leaves out those of several rows."""
    highest = wanted = displaced = excused = -math.inf
    for index in range(views):
        view, source = evidence.views[index], SOURCE_OF[index]
        signal = signals.values[source]
        if math.isnan(signal):
            view.height = 0.0
            continue
        if LENGTHS[index] > 1:
            trimmed = signal if source == RAW else clip(signal, TRIM) + signals.trimmed * (source == SLOW)
            view.mean += GAINS[index] * (trimmed - view.mean)
        else:
            # Rounded values tie, so they are scored at the harmless end of their quantum.
            view.mean = signal - clip(signal, signals.grain / 2 * (source <= RAW))
        view.height = view.mean / max(view.size, LEAST_SIZES[index])
        is_up, height = view.height > 0, abs(view.height)
        cost = _cost(evidence, signals, index, is_up)
        # A view speaks only on a row that bears it out, so a larger departure never scores lower.
        if signal * view.height <= 0 or (singly and LENGTHS[index] > 1) or cost == math.inf:
            continue
        if height <= NOTABLE and height * height / 2 + 1.5 - cost <= max(wanted, 0.0):
            continue  # not even Gaussian noise would make it matter
        found = rarity(view.tails[int(is_up)], height, freedom(evidence, index, height)) - cost
        if height > NOTABLE and evidence.habit.since > 0:
            routine = _routine(evidence, signals, index) - cost
            excused, found = max(excused, found) if routine < found else excused, min(found, routine)
        if found > highest:
            highest, evidence.strongest = found, index
        displaced = max(displaced, found) if source in (SLOW, RAW) else displaced
        if rises and falls:
            wanted = highest
        elif source not in (NOISE, REPEATS, STRAIN):
            is_rise = signals.values[SLOW] > 0 if source in (NOVELTY, UNSEEN) else is_up
            wanted = max(wanted, found + math.log(2.0)) if is_rise == rises else wanted
    tally, evidence.claimed, evidence.excused = evidence.tally, highest, excused
    evidence.highest, evidence.wanted = corrected(tally, highest), corrected(tally, wanted)
    evidence.displaced = corrected(tally, displaced)


@helper(counted=False)
def _cost(evidence: Record, signals: Record, index: int, is_up: bool) -> float:
    """What a view's rarity loses because it has only a share of the budget."""
    is_brief = LENGTHS[index] <= BRIEF and SOURCE_OF[index] <= RAW
    cost = COSTS[index, int(is_up)] + evidence.dilution - evidence.bonus * (index == 0)
    return float(cost + signals.modesty * is_brief)


@helper(counted=False)
def extent(view: Record, signals: Record, index: int) -> float:
    """A view's size on this row. A lone error is measured on the even scale, where it is alike at every phase."""
    return float(abs(view.mean) * (signals.sigma if index == 0 else 1.0))


@helper(counted=False)
def _routine(evidence: Record, signals: Record, index: int) -> float:
    """A view's rarity among routine incidents. The first view knows a routine first, and the others learn from it."""
    view, habit, row = evidence.views[index], evidence.habit, evidence.row
    size, side, since = extent(view, signals, index), int(view.height > 0), row - evidence.routine_row
    found = routine_rarity(view.routines[side], habit, size, row)
    if found == math.inf and row <= habit.until:
        if index == 0 and signals.is_returning:
            found = routine_rarity(view.routines[1 - side], habit, size, row)
        elif index > 0 and since <= 3 * LENGTHS[index] + ECHO_ROWS:
            found = 0.0
        view.inherits |= found < math.inf
    if index == 0 and found < math.inf:
        evidence.routine_row, evidence.routine = row, found
    return float(min(found, evidence.routine) if since == 0 and math.inf in (found, habit.spacing) else found)


@helper(counted=False)
def rarity_alone(evidence: Record, signals: Record, z: float) -> float:
    """That of this row if its fast error were `z`. Nothing is learned."""
    view, side = evidence.views[0], int(z > 0)
    height = max(abs(z) - signals.grain / 2, 1e-9) / max(view.size, LEAST_SIZES[0])
    found = rarity(view.tails[side], height, freedom(evidence, 0, height))
    found = min(found, evidence.routine) if evidence.routine_row == evidence.row else found
    return corrected(evidence.tally, found - _cost(evidence, signals, 0, z > 0))


@helper(counted=False)
def clear(evidence: Record) -> None:
    """Drop what an event has left in the running means."""
    for index in range(VIEWS):
        evidence.views[index].mean = 0.0
