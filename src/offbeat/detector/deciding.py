"""The second half of a row's way: it is scored, the events follow it, and only then is it learned."""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.records import Record, Records
from offbeat._core.running import clip
from offbeat.detector.baseline.band import LARGEST
from offbeat.detector.baseline.holidays import learn_holiday
from offbeat.detector.baseline.model import coast, cycle_rows, fill_in, follow, learn, remember
from offbeat.detector.baseline.periods import CYCLES
from offbeat.detector.baseline.seasons import EARLY_CYCLES
from offbeat.detector.calibration.ranks import ranked_rarity
from offbeat.detector.calibration.routine import FEWEST, FEWEST_LOOKING_BACK
from offbeat.detector.events.extent import RECENT_ROWS, is_displaced
from offbeat.detector.events.tracking import LN10, SHORT_ROWS, conclude, goes_on, track
from offbeat.detector.scores.learning import teach, unsettle
from offbeat.detector.scores.scorer import believed, describe, verdict
from offbeat.detector.scores.signals import FAST, NOVELTY, RELATION, SLOW, STILL, STRAIN
from offbeat.detector.scores.states import pass_through
from offbeat.detector.scores.views import QUIET, observe, side_of, weigh

SEASON_ROWS = 48  # of its second cycle, by when the shortest season has shrunk the errors
SEASON_AGE = 24  # rows: the views then know their sizes no better than at this age
HELD_CYCLES = 4  # half of those that vote
ABSURD = 1e9  # units: a code for no reading, and no job
FEWEST_BLIPS = 3  # incidents that make a routine, where they are all that a series of zeros ever does


@helper(counted=False)
def decide(
    model: Record,
    cells: Records,
    tracker: Record,
    settings: Record,
    row: Record,
    views: int,
    scorer: Record,
    inputs: np.ndarray,
) -> None:
    """Judge a measured row by the first `views`. The scorer's `inputs` are left behind if it was asked."""
    evidence, event = model.evidence, tracker.main
    evidence.row += 1
    _note(model, tracker, row)
    inside = event.active and goes_on(model, tracker)
    _score(model, settings, views, event.active and not inside, scorer, inputs)
    matters = abs(row.value - row.expected) >= max(settings.min_change, settings.min_share * abs(row.expected))
    side, is_any = side_of(evidence, model.signals), settings.rises and settings.falls
    is_wanted = matters and (is_any or (side > 0 if settings.rises else side < 0))
    row.score = (evidence.highest + (0.0 if is_any else math.log(2.0))) / LN10 if is_wanted else 0.0
    row.verdict, row.surprise = evidence.believed, clip(model.signals.values[FAST], 1e12)
    row.is_routine = evidence.routine_row == evidence.row or model.baseline.jobs[CYCLES].left > 0
    model.excused += evidence.excused >= LN10 * row.threshold > evidence.highest
    in_event = track(model, tracker, settings, row, inside, matters)
    # A change cannot outlast a good part of the history, or a young model that is wrong would stay so.
    ripe_rows = min(settings.ripe_rows or model.horizons.ripe, max(evidence.rows // 4, SHORT_ROWS + 2))
    _learn(model, cells, tracker, settings, row, views, in_event, ripe_rows)
    if event.open:
        past_reference = evidence.row >= settings.reference_rows or row.tick > settings.reference_tick
        conclude(model, cells, tracker, row, ripe_rows, settings.holds or past_reference)


@helper(counted=False)
def _score(model: Record, settings: Record, views: int, singly: bool, scorer: Record, inputs: np.ndarray) -> None:
    """Set the row's rarity: the scorer's verdict, or its rank in this series if that is rarer."""
    evidence, ranks = model.evidence, model.evidence.ranks
    most, before = observe(evidence, model.signals, views, singly), evidence.believed
    evidence.verdict = evidence.believed = evidence.excused = evidence.displaced = 0.0
    evidence.highest = min(most / QUIET, 1.0) ** 2
    if most > QUIET:
        weigh(evidence, model.signals, views)
        describe(model, settings, inputs)
        evidence.verdict = verdict(scorer, inputs)
        evidence.believed = believed(model, evidence.verdict, inputs, before)
        found = max(evidence.believed, ranked_rarity(ranks.peaks, ranks.kept, ranks.span, evidence.verdict))
        evidence.highest = max(max(found - evidence.dilution, evidence.related), evidence.highest)


@helper(counted=False)
def _note(model: Record, tracker: Record, row: Record) -> None:
    """Keep what an event needs to know of the row, should it turn out to lie in one."""
    baseline, values = model.baseline, model.signals.values
    tracker.moments, tracker.free = tracker.moments + 1, tracker.free + 1
    moment = tracker.recent[tracker.moments % RECENT_ROWS]
    moment.tick, moment.value, moment.is_repeat = row.tick, row.value, baseline.noise.run > 0
    moment.fast = baseline.even - model.signals.error if row.holiday else baseline.fast
    moment.slow, moment.lift, moment.z = baseline.slow, baseline.shift + baseline.lift, values[FAST]
    moment.slow_z = values[FAST if row.holiday else SLOW]
    slow = model.signals.slow if baseline.is_signed else max(model.signals.slow, 0.0)
    row.slow = row.expected if row.holiday else clip(slow * baseline.transform.unit, LARGEST)
    row.departure = clip(values[FAST if row.holiday else SLOW], 1e12)
    for source in range(NOVELTY, STRAIN + 1):
        # A channel too far off to be related departs from the others by all of its own error.
        absent = row.departure if source == RELATION else 0.0
        moment.others[source - NOVELTY] = absent if math.isnan(values[source]) else values[source]


@helper(counted=False)
def _learn(
    model: Record, cells: Records, tracker: Record, settings: Record, row: Record, views: int, in_event: bool, ripe: int
) -> None:
    """Learn as much of the row as its verdict allows."""
    baseline, evidence, event, origin = model.baseline, model.evidence, tracker.main, model.baseline.transform.origin
    is_calm = not in_event and not (event.active and event.rows > SHORT_ROWS)
    baseline.is_frozen = not is_calm and is_displaced(event)
    if row.holiday:
        if not in_event and baseline.noise.seen <= model.horizons.day:  # a first day is all that is known of any day
            learn(baseline, cells, settings, baseline.even)
            return
        if not in_event:
            learn_holiday(baseline.holidays, baseline.value, baseline.expected, row.step)
        coast(baseline)
        return
    _set_habit(model)
    teach(evidence, model.signals, views, not is_calm, settings.foresees)
    if is_calm:
        pass_through(model.states, baseline.value - origin, evidence.row, evidence.row)
        learn(baseline, cells, settings, baseline.even)
        if baseline.seasons[0].rows == SEASON_ROWS and evidence.fitted_until == 0:
            unsettle(evidence, SEASON_AGE)
            baseline.rows = min(baseline.rows, 4 * SEASON_AGE)
    elif baseline.is_frozen or tracker.side.open:
        # An event that is held for longer than a change takes must not crowd the normal cycles out.
        cycle = cycle_rows(baseline)
        is_held = in_event and (event.rows > 2 * ripe or (cycle > 0 and event.rows > HELD_CYCLES * cycle))
        # And what is brief in the first cycles may well be a job that comes in every one.
        is_early = evidence.row < EARLY_CYCLES * model.horizons.day and event.rows <= 2 * SHORT_ROWS
        if is_held or abs(baseline.value - origin) > ABSURD:
            fill_in(baseline)
        else:
            remember(baseline, baseline.even, in_event and not is_early)
        pass_through(model.states, baseline.expected - origin, evidence.row, 0)
        coast(baseline)
    else:
        # An unfamiliar state becomes familiar as an incident becomes routine: after two weeks, or sooner while young.
        wait = 0 if event.lasting else int(min(model.horizons.routine, evidence.row / 2))
        pass_through(model.states, baseline.value - origin, evidence.row, evidence.row + wait)
        remember(baseline, baseline.even, in_event and not event.lasting)
        follow(baseline, baseline.even)


@helper(counted=False)
def _set_habit(model: Record) -> None:
    habit, horizons, noise = model.evidence.habit, model.horizons, model.baseline.noise
    habit.fewest = FEWEST_LOOKING_BACK if model.evidence.fitted_until > 0 else FEWEST
    habit.day, habit.spacing, habit.lasting = horizons.day, horizons.routine_spacing, horizons.routine
    if noise.moves < STILL and noise.previous == 0:
        habit.fewest, habit.spacing, habit.lasting = FEWEST_BLIPS, math.inf, math.inf
