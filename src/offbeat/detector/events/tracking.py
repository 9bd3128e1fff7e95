"""A series' open events, row by row: the main one, one that stands out from it, and a gap."""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import ANOMALOUS, Record, Records, record
from offbeat._core.running import MEAN_DEVIATION
from offbeat.detector.baseline.noise import CHANCE_REPEATS
from offbeat.detector.baseline.smoothers import reposition
from offbeat.detector.calibration.routine import NOTABLE
from offbeat.detector.events.changes import FORMER, adopt, has_collapsed, is_return, may_be_ramp, may_be_swing, restore
from offbeat.detector.events.extent import (
    COURSE,
    DRIFT,
    EVENT,
    MOMENT,
    RECENT_ROWS,
    TRIM,
    begin,
    commit,
    extend,
    is_displaced,
    is_stuck,
    onset,
    support,
)
from offbeat.detector.scores.learning import unsettle
from offbeat.detector.scores.signals import FALL, FAST, NOVELTY, RAW, RELATION, REPEATS, SLOW
from offbeat.detector.scores.states import STATE_MEMORY, disown
from offbeat.detector.scores.views import LENGTHS, NOISE_VIEW, SOURCE_OF, clear, rarity_alone

LN10 = math.log(10.0)
OVER = 5.0  # the log-likelihood ratio for a return that closes an event of one row; a longer one needs more
FAINT_LENGTH, FAINT_PATIENCE = 32, 3.0  # an event raised by a view so long needs this many times as much
NOISY = 3.0  # sigmas of the short view of the noise, of which one spike makes two
RETURN_ROWS = 2.5  # no row says more for a return than this part of what is needed
BLIP = 0.2  # of an event's size
SHORT_ROWS = 5  # an event no longer than this is a point
LASTING_ROWS = 24  # from which an event that goes on is called a change
RAMP_PATIENCE = 5  # a ramp or a broken relation stays open up to this many times as long as other changes
ESCALATION = 3.0  # a departure this many times an open event's largest is an event of its own
CHANGED_AGE = 60  # rows: after a change, the views know their sizes no better than at this age

TRACKER = record(
    events=int,  # the numbers given out
    main=EVENT,
    side=EVENT,
    gap=EVENT,
    course=COURSE,  # of the main event
    side_level=float,  # the side event's mean distance from that
    is_faint=bool,
    is_due=bool,  # the main event is wanted, and will be reported once it has lasted
    paused=int,  # the rows of another state since it was last active
    flaps=bool,  # the main event came soon after another, and so waits for more
    former=FORMER,
    moments=int,  # the rows so far, and those since the last event
    free=int,
    recent=(MOMENT, RECENT_ROWS),
)


@helper(counted=False)
def follow_gap(tracker: Record, row: Record) -> None:
    """Open, extend or close the gap that the clock has marked on a row."""
    gap = tracker.gap
    if not gap.open:
        begin(gap, row, FAST, 1.0)
        _number(tracker, gap, row)
        gap.gap, gap.start, gap.end = True, row.gap_start, row.gap_end
    gap.touched |= row.gap_over or row.gap_end != gap.end
    gap.end, gap.open = row.gap_end, not row.gap_over


@helper(counted=False)
def _number(tracker: Record, event: Record, row: Record) -> None:
    tracker.events += 1
    event.number, event.raised, event.undoes, event.touched = tracker.events, row.tick, 0, True


@helper(counted=False)
def _has_lasted(event: Record, settings: Record, row: Record) -> bool:
    return bool(row.tick - event.start + row.step >= max(settings.min_ticks, settings.min_rows * row.step))


@helper(counted=False)
def _needed(tracker: Record) -> float:
    return float((OVER + 2 * math.log(tracker.main.rows)) * (FAINT_PATIENCE if tracker.is_faint else 1.0))


@helper(counted=False)
def goes_on(model: Record, tracker: Record) -> bool:
    """Weigh the newest row for the end of the open event, and say whether it still lies within."""
    event, course, needed = tracker.main, tracker.course, _needed(tracker)
    found = support(event, course, tracker.recent[tracker.moments % RECENT_ROWS], model.signals.sigma)
    # The fast forecast may itself have been astray when it was frozen.
    is_home = 3 * abs(model.baseline.even - model.baseline.slow) < abs(model.signals.error)
    if event.source == FAST and found < math.inf and is_home:
        found = -math.inf
    # Signals are trimmed, so a blip soon after a huge spike would otherwise look like more of it.
    is_blip = abs(model.signals.error) < BLIP * abs(course.level)
    if event.source == FAST and (course.doubt > 0 or event.rows == 1) and is_blip:
        found = min(found, -DRIFT)
    course.doubt = max(course.doubt + min(-found, needed / RETURN_ROWS), 0.0)
    return bool(course.doubt == 0 or (course.doubt < needed / 3 and event.rows > 2 * SHORT_ROWS))


@helper(counted=False)
def track(model: Record, tracker: Record, settings: Record, row: Record, inside: bool, matters: bool) -> bool:
    """Raise an event on a scored row, or add the row to an open one. Say whether it lies in any.

    An unwanted event is followed too, in silence, so that the model does not learn it.
    """
    baseline, evidence, event, course = model.baseline, model.evidence, tracker.main, tracker.course
    is_wanted = row.score >= row.threshold
    is_alarm = is_wanted or evidence.highest >= LN10 * row.threshold
    if not (is_alarm or event.active):
        return False
    if event.open and _stands_out(model, tracker, settings, row, matters):
        return True
    if not event.active:
        _raise(model, tracker, row)
    else:
        course.pending += 1
        if event.source >= NOVELTY and evidence.displaced >= LN10 * row.threshold:
            # What was only unfamiliar has left its slow forecast too, and is measured from that from here on.
            _take_up(model, tracker, SLOW, 1, 0)
        elif course.doubt == 0 or (is_alarm and not inside and not is_stuck(event)):
            commit(event, course, baseline, tracker.recent, tracker.moments, False)
        elif not inside:
            row.score = min(row.score, 0.99 * row.threshold)
            return False
    if event.number == 0:
        is_back = is_displaced(event) and is_return(baseline, tracker.former, event, course)
        # What is too short so far has had its alarm, which the rows after it need not repeat.
        tracker.is_due |= is_wanted
        if tracker.is_due and not is_back and _has_lasted(event, settings, row):
            _number(tracker, event, row)
        event.undoes = tracker.former.number * is_back
    _mark(event, row, row.score)
    return True


@helper(counted=False)
def _mark(event: Record, row: Record, score: float) -> None:
    """A row of an event reaches the threshold, and one of a silent event does not."""
    event.score = max(event.score, max(score, row.threshold * (event.number > 0)))
    if event.peak == row.tick:
        event.before, event.elapsed, event.total = row.before, row.elapsed, row.total
    if event.number > 0:
        row.status, row.score = ANOMALOUS, max(score, row.threshold)
    else:
        row.score = min(score, 0.99 * row.threshold)


@helper(counted=False)
def _raise(model: Record, tracker: Record, row: Record) -> None:
    """Open an event, or take up one that flaps. It is told by the plainest signal that is rare enough."""
    evidence, signals, event, threshold = model.evidence, model.signals, tracker.main, LN10 * row.threshold
    source, side = SOURCE_OF[evidence.strongest], evidence.views[evidence.strongest].height
    if source == FALL or (source >= NOVELTY and evidence.displaced >= threshold):
        source, side = SLOW, signals.values[SLOW]
    is_sudden = source != REPEATS and abs(evidence.views[0].height) > NOTABLE
    if source < RELATION and (is_sudden or rarity_alone(evidence, signals, signals.values[FAST]) >= threshold):
        source, side = FAST, signals.values[FAST]
    if model.baseline.noise.run > CHANCE_REPEATS and model.baseline.noise.moves > 0.5:
        source = REPEATS
    resumes = event.open and may_be_swing(event, tracker.course, model.baseline)
    if event.open:
        event.bursts += not resumes
    else:
        tracker.flaps, tracker.is_due = event.number > 0 and tracker.free <= model.horizons.linger, False
        begin(event, row, source, model.baseline.transform.unit)
    evidence.incidents += evidence.row > evidence.taught_until
    event.moves = model.baseline.noise.moves > 0.5
    # A modest spike among noisy rows may be the first sign of more noise, in which a few calm rows mean little.
    is_noisy = abs(signals.values[FAST]) < TRIM and evidence.views[NOISE_VIEW].height > NOISY
    tracker.is_faint = is_noisy if source == FAST else LENGTHS[evidence.strongest] >= FAINT_LENGTH
    reach = (
        tracker.free
        if source == REPEATS
        else int(3 * LENGTHS[evidence.strongest]) + (STATE_MEMORY if source >= NOVELTY else SHORT_ROWS)
    )
    rows = onset(tracker.recent, tracker.moments, min(tracker.free, reach), source, side, row.step)
    disown(model.states, evidence.row - rows, evidence.row)
    _take_up(model, tracker, source, rows, event.rows * resumes)


@helper(counted=False)
def _take_up(model: Record, tracker: Record, source: int, rows: int, earlier: int) -> None:
    """Follow the main event by this signal, from so many rows ago. It keeps its `earlier` rows."""
    baseline, event, course = model.baseline, tracker.main, tracker.course
    event.source, event.active, event.rows, event.repeats, event.height, course.pending = (
        source,
        True,
        earlier,
        0,
        -1.0,
        rows,
    )
    commit(event, course, baseline, tracker.recent, tracker.moments, True)
    if source in (SLOW, RAW):
        # The smoothers have followed the departure so far. From here on it is measured from the slow forecast.
        reposition(baseline.bank, 0.0, 0.0)
        baseline.doubt, baseline.echo = max(baseline.slow_square - baseline.fast_square, 0.0), 0.0


@helper(counted=False)
def _stands_out(model: Record, tracker: Record, settings: Record, row: Record, matters: bool) -> bool:
    """Raise, extend or close the side event: rows that dwarf the main one, or jump from its course away from normal."""
    baseline, signals, event, side = model.baseline, model.signals, tracker.main, tracker.side
    moment, course = tracker.recent[tracker.moments % RECENT_ROWS], tracker.course
    is_dwarfing = abs(baseline.value - baseline.expected) > ESCALATION * abs(event.value - event.expected)
    level, found = course.level * event.active, row.score * is_dwarfing
    away = signals.error - level
    z = away / max(course.jitter * event.active / MEAN_DEVIATION, baseline.sigma + baseline.above + baseline.below)
    if event.active:
        is_away = away * level > 0 or signals.error * level < 0
        is_news = event.rows > SHORT_ROWS and abs(z) > 2 and is_away and not (moment.is_repeat and is_stuck(event))
        found = 0.0
        if is_news and matters and (settings.rises if z > 0 else settings.falls):
            found = min(rarity_alone(model.evidence, signals, signals.values[FAST]), model.evidence.highest) / LN10
            found = found if is_dwarfing else min(found, rarity_alone(model.evidence, signals, z) / LN10)
    if found < row.threshold and not (side.open and away * tracker.side_level > tracker.side_level**2 / 2):
        side.touched |= side.open
        side.open = False
        return False
    if not side.open:
        begin(side, row, FAST, baseline.transform.unit)
    if side.number == 0 and _has_lasted(side, settings, row):
        _number(tracker, side, row)
    extend(side, baseline, moment, baseline.fast + level, z)
    tracker.side_level += (away - tracker.side_level) / side.rows
    _mark(side, row, max(found, row.score))
    if not event.active:
        close(model, tracker)
    return True


@helper(counted=False)
def conclude(model: Record, cells: Records, tracker: Record, row: Record, ripe_rows: int, holds: bool) -> None:
    """Close the open event if the series has returned, or adopt it if it has lasted and is not held."""
    baseline, event, course, side = model.baseline, tracker.main, tracker.course, tracker.side
    lasting_rows = max(min(LASTING_ROWS, ripe_rows // 2), SHORT_ROWS + 1)
    event.lasting = event.active and event.rows >= lasting_rows
    if not event.active:
        tracker.paused += row.state != event.state
        patience = max(model.horizons.linger, SHORT_ROWS * (tracker.paused > 0))
        event.open = tracker.free - tracker.paused <= patience and tracker.paused < model.horizons.routine / 2
        event.touched |= not event.open
    elif course.doubt > _needed(tracker) or course.pending >= RECENT_ROWS:
        if event.undoes and event.score >= row.threshold:  # a visit to the former level, and no return to it
            _number(tracker, event, row)
        event.lasting, event.undoes = False, 0
        close(model, tracker)
        is_paused = (row.state != event.state and event.rows > SHORT_ROWS) or may_be_swing(event, course, baseline)
        event.open = event.number > 0 and (tracker.flaps or is_paused)
    elif side.open and side.rows >= lasting_rows:  # a second change on top of the first takes its place
        close(model, tracker)
    elif event.undoes and event.rows > SHORT_ROWS and course.doubt == 0:
        restore(baseline, cells, tracker.former)
        unsettle(model.evidence, CHANGED_AGE)
        model.returns += 1
        close(model, tracker)
    elif event.rows >= ripe_rows and course.doubt == 0 and not side.open:
        is_awaited = event.rows < RAMP_PATIENCE * ripe_rows and (event.source >= RELATION or may_be_ramp(event, course))
        if not (is_awaited or (event.number > 0 and (holds or has_collapsed(event, baseline)))):
            accept(model, tracker)


@helper(counted=False)
def accept(model: Record, tracker: Record) -> None:
    """Close the event as a change, and make it the new normal."""
    adopt(model.baseline, tracker.former, tracker.main, tracker.course)
    unsettle(model.evidence, CHANGED_AGE)
    tracker.main.lasting = tracker.main.adapted = True
    close(model, tracker)


@helper(counted=False)
def close(model: Record, tracker: Record) -> None:
    event = tracker.main
    tracker.course.level *= event.active
    event.touched, event.open, event.active, tracker.free = event.touched or event.open, False, False, 0
    tracker.paused = 0
    clear(model.evidence)


@helper(counted=False)
def succeed(model: Record, tracker: Record) -> None:
    """Let a side event that has outlived the main one take its place."""
    event, course = tracker.main, tracker.course
    tracker.main, tracker.is_due = tracker.side, True
    tracker.side.open = tracker.side.touched = tracker.is_faint = False
    course.mean, course.square, course.doubt, course.pending = event.z, event.square, 0.0, 0
    course.level = course.error = course.in_time.y = course.in_season.y = course.level + tracker.side_level
    course.in_time.x, course.in_season.x, course.jitter = (
        model.baseline.time,
        model.baseline.fast,
        abs(course.level) / 2,
    )
    for line in (course.in_time, course.in_season):
        line.xx = line.xy = line.yy = 0.0
