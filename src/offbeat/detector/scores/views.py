"""The views that score a row in every mode: each is a running mean of one signal, with a tail on either side."""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import clip
from offbeat.detector.calibration.ranks import RANKS
from offbeat.detector.calibration.routine import HABIT, NOTABLE, ROUTINE, routine_rarity
from offbeat.detector.calibration.tail import TAIL, rarity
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

FALLS, BOTH, RISES = -1, 0, 1

# A signal; the rows that it is averaged over; the side that matters; how its tail bends (see `refit`); and the most
# degrees of freedom, which is few where the size of the signal is never settled.
_VIEWS = (
    (FAST, 1, BOTH, 2.5, math.inf),
    (FAST, 4, BOTH, 2.5, math.inf),
    (SLOW, 8, BOTH, 2.5, math.inf),
    (SLOW, 32, BOTH, 0.75, math.inf),
    (SLOW, 128, BOTH, 0.75, math.inf),
    (RAW, 1, BOTH, 2.5, 15),
    (RAW, 6, BOTH, 1.5, 15),
    (RAW, 32, BOTH, 1.5, 15),
    (NOISE, 12, RISES, 2.5, math.inf),
    (NOISE, 48, BOTH, 0.75, math.inf),
    (REPEATS, 1, RISES, 2.5, math.inf),
    (FALL, 1, FALLS, 2.5, 15),
    (NOVELTY, 1, RISES, 1.2, 12),
    (UNSEEN, 1, RISES, 2.0, 12),
    (RELATION, 1, BOTH, 2.5, math.inf),
    (RELATION, 16, BOTH, 0.75, math.inf),
    (STRAIN, 16, RISES, 0.75, math.inf),
)
VIEWS = len(_VIEWS)
SOURCE_OF = np.array([view[0] for view in _VIEWS])
LENGTHS, SIDES, BENDS, FREEDOMS = np.array([view[1:] for view in _VIEWS], dtype=np.float64).T.copy()
OWN_VIEWS = int(np.count_nonzero(SOURCE_OF < RELATION))
RAW_VIEW, NOISE_VIEW = (int(np.argmax(source == SOURCE_OF)) for source in (RAW, NOISE))
SLOWEST_VIEW = int(np.argmax(LENGTHS))
GAINS = 1 / LENGTHS
WHITE = 1 / np.sqrt(2 * LENGTHS - 1)
"""The sigma of a running mean of white noise."""
LEAST_SIZES = 0.4 * WHITE
QUIET = 2.5  # sigmas: a row on which no view is higher is not weighed
VIEW_COST = 3.2  # what one view's rarity loses, as it is the rarest of many
TOPS = 6
LEAST_FREEDOM = 2.0
UNDERRATED = 12.0  # sigmas: a phase that is yet to be seen may be noisier, but hardly explains a larger error
BRIEF_ROWS = 8  # a view no longer than this may learn from the first at any time
ECHO_ROWS = 24  # beyond three of its lengths, for which a view still shows a routine incident

VIEW = record(
    mean=float,
    size=float,  # its sigma, and the mean in sigmas
    height=float,
    says=float,  # the height, if this row bears it out, and its `rarity`
    rarity=float,
    is_quiet=bool,  # it says that there is too little noise
    largest=("f4", (2, TOPS)),  # the tops of its highest recent falls and rises, incidents included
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
    incidents=float,  # the events so far, which fade
    fitted_until=int,  # up to these rows no tail is refitted, and none is taught, since a rehearsal has done so
    taught_until=int,
    edges=(float, 2),  # of the band, in sigmas
    habit=HABIT,
    routine_row=int,  # the last on which the first view saw a routine incident, and its rarity as such
    routine=float,
    ranks=RANKS,
    # The current row's rarities: the highest of its own views; of its relations; of the slow forecast's errors; and the
    # highest that a routine has lowered. Then the view of the highest of all, and the scorer's verdict or 0.
    claimed=float,
    related=float,
    displaced=float,
    excused=float,
    strongest=int,
    verdict=float,
    believed=float,
    highest=float,  # what the row's score is made of
    views=(VIEW, VIEWS),
)


@helper(counted=False)
def freedom(evidence: Record, index: int, height: float) -> float:
    """How well a view's size is known. One of a slow forecast's errors may have hardly crossed zero yet."""
    found = min(LEAST_FREEDOM + evidence.age / max(evidence.pace, 2 * LENGTHS[index]), FREEDOMS[index])
    if LENGTHS[index] == 1 and SOURCE_OF[index] <= RAW and height > UNDERRATED:
        most = min(LEAST_FREEDOM + evidence.rows / 4, FREEDOMS[index])
        found = max(found, min(found * (height / UNDERRATED) ** 2, most))
    if SOURCE_OF[index] in (SLOW, RAW, RELATION):
        tails = evidence.views[index].tails
        found = min(found, 1 + (tails[0].excursions + tails[1].excursions) / 2)
    return float(found)


@helper(counted=False)
def observe(evidence: Record, signals: Record, views: int, singly: bool) -> float:
    """Add the row's signals to the first `views`, and return the most that any says. `singly` mutes the longer ones."""
    most = 0.0
    for index in range(views):
        view, source = evidence.views[index], SOURCE_OF[index]
        signal = signals.values[source]
        if math.isnan(signal):
            view.height = view.says = 0.0
            continue
        if LENGTHS[index] > 1:
            trimmed = signal if source == RAW else clip(signal, TRIM) + signals.trimmed * (source == SLOW)
            view.mean += GAINS[index] * (trimmed - view.mean)
        else:
            # Rounded values tie, so they are scored at the harmless end of their quantum.
            view.mean = signal - clip(signal, signals.grain / 2 * (source <= RAW))
        slack = clip(view.mean, signals.slack) if source in (SLOW, RAW) else 0.0
        view.height = height = (view.mean - slack) / max(view.size, LEAST_SIZES[index])
        # A view speaks only on a row that bears it out, so a larger departure never scores lower.
        speaks = (signal * height > 0) & (SIDES[index] * height >= 0) & (not singly or LENGTHS[index] == 1)
        view.says = abs(height) if speaks else 0.0
        most = max(most, view.says)
    return most


@helper(counted=False)
def weigh(evidence: Record, signals: Record, views: int) -> None:
    """Find how rare it is, what each view says."""
    claimed = related = displaced = excused = 0.0
    for index in range(views):
        view, source = evidence.views[index], SOURCE_OF[index]
        if view.says == 0:
            continue
        found = rarity(view.tails[int(view.height > 0)], view.says, freedom(evidence, index, view.says))
        if view.says > NOTABLE and evidence.habit.since > 0:
            routine = _routine(evidence, signals, index)
            excused, found = max(excused, found) if routine < found else excused, min(found, routine)
        if found > max(claimed, related):
            evidence.strongest = index
        view.rarity, view.is_quiet = found, source == NOISE and view.height < 0
        claimed, related = (max(claimed, found), related) if index < OWN_VIEWS else (claimed, max(related, found))
        displaced = max(displaced, found) if source in (SLOW, RAW) else displaced
    cost = VIEW_COST + evidence.dilution
    evidence.claimed, evidence.related, evidence.excused = claimed, related - cost, excused - cost
    evidence.displaced = displaced - cost


@helper(counted=False)
def side_of(evidence: Record, signals: Record) -> float:
    """Positive if the strongest view tells of a rise, negative for a fall, and 0 if it has no side."""
    source = SOURCE_OF[evidence.strongest]
    if source in (NOISE, REPEATS, STRAIN):
        return 0.0
    return float(signals.values[SLOW] if source in (NOVELTY, UNSEEN) else evidence.views[evidence.strongest].height)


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
    # The views of states are there to tell one of a machine's routine switches from another.
    if found == math.inf and SOURCE_OF[index] < NOVELTY and (row <= habit.until or LENGTHS[index] <= BRIEF_ROWS):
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
    return float(found - VIEW_COST - evidence.dilution)


@helper(counted=False)
def clear(evidence: Record) -> None:
    """Drop what an event has left in the running means."""
    for index in range(VIEWS):
        evidence.views[index].mean = 0.0
