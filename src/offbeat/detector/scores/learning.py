"""What the views learn from the rows that they have scored: their sizes, their peaks and their routines."""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record
from offbeat._core.running import MEAN_DEVIATION, memory
from offbeat.detector.calibration.ranks import rank
from offbeat.detector.calibration.routine import NOTABLE, accept_routine, note_incident
from offbeat.detector.calibration.tail import band_edge, offer, prune, purge, refit
from offbeat.detector.scores.signals import DWARFING, NOVELTY, RAW, REPEATS, SLOW, UNSEEN, learn_usual
from offbeat.detector.scores.views import BENDS, LEAST_SIZES, LENGTHS, SOURCE_OF, TOPS, VIEWS, WHITE, extent, freedom

SIZE_ROWS = 4_000.0  # the memory of a view's size
SIZE_TRIM = 2.5  # sizes: no row counts for more towards it
CREEP_PACE = 0.15  # while a long view is that far out, slow errors teach so much less, or creep would hide itself
CREEPING = 2.5
FADING = 1 - 1 / 4_000  # per row, of the largest peaks and of the count of incidents
ASIDE = 4.0  # a peak this many times its tail's base may belong to a routine
MEMORY = 32_768  # rows, of the peaks
YOUTH = 0.2  # this share of the peaks is dropped as well, since the model was worse then
GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, like random numbers that need no state


@helper(counted=False)
def teach(evidence: Record, signals: Record, views: int, in_event: bool, keeps_all: bool) -> None:
    """Teach the first `views` the row. A whole event is one excursion, and teaches no size."""
    if evidence.row > evidence.taught_until:
        rank(evidence.ranks, evidence.verdict, evidence.row, in_event, keeps_all)
    for index in range(views):
        view = evidence.views[index]
        if view.peak != 0 and view.height * view.peak <= 0 and (not in_event or abs(view.height) > 2 * abs(view.peak)):
            _end_excursion(evidence, signals, index)
        if view.height * view.peak >= 0 and abs(view.height) > abs(view.peak):
            view.peak, view.extent = view.height, extent(view, signals, index)
    if in_event:
        return
    evidence.age, evidence.recent_age = evidence.age + 1, evidence.recent_age + 1
    # Looking back, the start of the series stays the standard of how far it wanders.
    pace = CREEP_PACE if evidence.fitted_until > 0 and evidence.recent_age > evidence.rows / 3 else 1.0
    for index in range(views):
        if SOURCE_OF[index] == SLOW and abs(evidence.views[index].height) > CREEPING * (1 + 2 / LENGTHS[index]):
            pace = CREEP_PACE
    learn_usual(signals, evidence.recent_age, pace)
    gains = 1 / memory(2 + evidence.age / 2, SIZE_ROWS), 1 / memory(2 + evidence.recent_age / 2, SIZE_ROWS)
    for index in range(views):
        view, source = evidence.views[index], SOURCE_OF[index]
        view.size = view.size if view.size > 0 else WHITE[index]
        if source != REPEATS and not math.isnan(signals.values[source]):
            size = abs(signals.values[source] if LENGTHS[index] == 1 else view.mean)
            most, gain = (
                SIZE_TRIM * max(view.size, LEAST_SIZES[index]),
                gains[int(source in (SLOW, RAW, NOVELTY, UNSEEN))],
            )
            gain *= pace if source in (SLOW, RAW) else 1.0
            view.size += gain * (min(size, most) / MEAN_DEVIATION - view.size)
    if evidence.row > evidence.fitted_until:
        evidence.rows += 1
        # Each view is refitted in its turn, so that every row costs about the same.
        turn = 1 if evidence.rows < 1_000 else 8
        if evidence.rows % turn == 0:
            index = evidence.rows // turn % views
            refit_view(evidence, index, keeps_all)
            fading, largest = 1.0 if keeps_all else FADING ** (turn * views), evidence.views[index].largest
            for place in range(TOPS):
                largest[0, place], largest[1, place] = fading * largest[0, place], fading * largest[1, place]
            evidence.incidents *= fading if index == 0 else 1.0


@helper(counted=False)
def _end_excursion(evidence: Record, signals: Record, index: int) -> None:
    view = evidence.views[index]
    peak, side = abs(view.peak), int(view.peak > 0)
    if evidence.row > evidence.taught_until:
        if peak > view.largest[side, TOPS - 1]:
            _note_largest(view, side, peak)
        if peak > NOTABLE and peak > ASIDE * view.tails[side].base:
            note_incident(view.routines[side], evidence.habit, view.extent, evidence.row, view.inherits)
        if LENGTHS[index] == 1 and SOURCE_OF[index] <= RAW:
            # Rounded values are learned spread across their quantum, or their tail would be a staircase.
            peak += evidence.row * GOLDEN % 1.0 * signals.grain / max(view.size, LEAST_SIZES[index])
        tail = view.tails[side]
        if peak < tail.base / 2:
            tail.excursions += 1
        else:
            offer(tail, peak, evidence.row, evidence.rows + 1.0, freedom(evidence, index, peak))
    view.peak, view.inherits = 0.0, False


@helper(counted=False)
def _note_largest(view: Record, side: int, peak: float) -> None:
    """No code for a missing reading may dwarf all that comes after it."""
    peak = min(peak, DWARFING * (view.largest[side, 0] + 1))
    for place in range(TOPS):
        view.largest[side, place], peak = max(view.largest[side, place], peak), min(view.largest[side, place], peak)


@helper(counted=False)
def refit_view(evidence: Record, index: int, keeps_all: bool) -> None:
    span = evidence.row if keeps_all else min(int((1 - YOUTH) * evidence.row), MEMORY)
    view, share = evidence.views[index], span / max(evidence.row, 1)
    for side in range(2):
        tail = view.tails[side]
        tail.own = keeps_all
        prune(tail, evidence.row - span)
        if not keeps_all:
            purge(tail)
        refit(tail, share * evidence.rows, share * tail.excursions, LENGTHS[index], BENDS[index])
        if index == 0:
            evidence.edges[side] = view.size * band_edge(tail, freedom(evidence, 0, 0.0), evidence.dilution)


@helper(counted=False)
def make_routine(evidence: Record) -> None:
    """Take the peaks of the event that is going on for routine."""
    for index in range(VIEWS):
        view = evidence.views[index]
        if abs(view.peak) > NOTABLE:
            accept_routine(view.routines[int(view.peak > 0)], evidence.habit, view.extent, evidence.row)


@helper(counted=False)
def unsettle(evidence: Record, age: int) -> None:
    """Know the sizes no better than at this age."""
    evidence.age, evidence.recent_age = min(evidence.age, age), min(evidence.recent_age, age)
