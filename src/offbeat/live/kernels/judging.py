"""The loop over the rows: expect, score, follow the events, and only then learn."""

import math

from offbeat.compiled import helper, kernel
from offbeat.durations import YEAR
from offbeat.live.kernels.baseline import BASELINE, SEED_ROWS, advance, expect, normalised, seed
from offbeat.live.kernels.calibration import CALIBRATION, calibrate, score
from offbeat.live.kernels.following import accept, aside, conclude, follow_gap, follow_main, follow_side
from offbeat.live.kernels.habits import HABITS, is_habitual, notice, remember
from offbeat.live.kernels.learning import STRAIGHT, join_trend, learn, learn_trend, trend_rows
from offbeat.live.kernels.periods import lay_out, restart_young, search
from offbeat.live.kernels.recovery import compare, recover
from offbeat.live.kernels.tracking import follow_onsets, goes_on
from offbeat.live.kernels.views import EVIDENCE, absorb, adjust, clear, forget_errors, measure, rarity_alone, weigh
from offbeat.records import LATE, MISSING, NORMAL, WARMING_UP, Record, Records, record
from offbeat.running import straightness

WARM_UP_ROWS = 144  # by then each tail has enough peaks for a fit
FIRST_CYCLE = 1.1  # periods, with a margin for the season to earn trust
DRIFTING = 2.0  # the noise over the mean jump, from which a series is drifting
LONGEST_FIRST_CYCLE = 1_600.0  # rows
TEACHING_ROWS = 1_000  # after this many rows, an event teaches the tails no more
HELD_TEACHING_ROWS = 32  # sooner if it is held, since it must keep its score
FIXED_ROWS, FIXED_CYCLES = 500, 3  # however short the reference, the noise and the seasons are learned from this much
BAND = 3.0  # sigmas
NEARLY = 1.0  # an excused row keeps its habit alive if it would score within this of the threshold; noise does not

MODEL = record(
    moved_tick=int,  # of the last value that differed from the one before
    calibration=CALIBRATION,
    evidence=EVIDENCE,
    baseline=BASELINE,
    habits=HABITS,
)


@kernel(_nrt=False)
def judge(
    models: Records, trackers: Records, latest: Records, blank: Records, options: Records, rows: Records, out: Records
) -> int:
    """Fill in the verdict on each row, write the events that the rows touched to `out`, and return their number.

    `latest` keeps each series' newest verdict, and `blank` is one model that has seen nothing.
    """
    settings, count = options[0], 0
    for index in range(len(rows)):
        row = rows[index]
        tracker = trackers[row.series]
        if row.in_gap:
            follow_gap(tracker, row)
        if row.restart:
            models[row.series] = blank[0]
            tracker.main.touched |= tracker.main.open
            tracker.main.open = False
        if row.status != LATE and not row.probe:
            _judge_row(models[row.series], tracker, settings, row)
            if row.elapsed > 0:
                _as_total(row)
            if row.status != MISSING and not row.stray:
                latest[row.series] = row
        for event in (tracker.gap, tracker.main, tracker.side):
            if event.touched and not event.open:
                count = _report(event, out, count)
    # An event that is still open is reported once, as it stands after the last row.
    for index in range(len(rows)):
        tracker = trackers[rows[index].series]
        for event in (tracker.gap, tracker.main, tracker.side):
            if event.touched:
                count = _report(event, out, count)
    return count


@kernel(_nrt=False)
def accept_change(models: Records, trackers: Records, series: int) -> None:
    """Take a series' open event as its new normal."""
    accept(models[series], trackers[series])


@helper(counted=False)
def _report(event: Record, out: Records, count: int) -> int:
    """An unwanted event is written but not counted, so the next one takes its place."""
    event.touched = False
    out[count] = event
    return count + int(event.number > 0)


@helper(counted=False)
def _as_total(row: Record) -> None:
    """Turn a counter's rises per step back into what it reads."""
    row.value = row.total
    row.expected = row.before + row.expected * row.elapsed
    row.lower = row.before + row.lower * row.elapsed
    row.upper = row.before + row.upper * row.elapsed


@helper(counted=False)
def _judge_row(model: Record, tracker: Record, settings: Record, row: Record) -> None:
    baseline, is_usable = model.baseline, row.status == NORMAL
    if is_usable and baseline.rows < WARM_UP_ROWS:
        row.status = WARMING_UP
    if baseline.rows < SEED_ROWS:
        if is_usable:
            seed(baseline, row.value)
            if baseline.rows == SEED_ROWS:
                lay_out(baseline, settings, row)
        return
    value = normalised(baseline, row.value) if is_usable else math.nan
    if not row.stray:
        advance(baseline, row)
    baseline.event_rows = tracker.main.body.rows * tracker.main.open
    expect(baseline, row.tick, value)
    sigma = baseline.sigma * baseline.unit
    row.expected = baseline.origin + baseline.expected * baseline.unit
    row.lower, row.upper = row.expected - BAND * sigma, row.expected + BAND * sigma
    if not is_usable:
        return
    z = (value - baseline.expected) / baseline.sigma
    least = max(settings.min_change, settings.min_share * abs(row.expected)) / sigma if sigma > 0 else 0.0
    if row.holiday:
        _judge_holiday(model, tracker, settings, row, z if abs(z) >= least else 0.0)
    else:
        _judge_ordinary(model, tracker, settings, row, value, z, least)


@helper(counted=False)
def _judge_holiday(model: Record, tracker: Record, settings: Record, row: Record, z: float) -> None:
    """People behave otherwise on a holiday. It teaches nothing, and anything from nil to double is no event."""
    baseline = model.baseline
    leeway = max(abs(row.expected), (baseline.highest - baseline.lowest) * baseline.unit)
    row.lower, row.upper = row.lower - leeway, row.upper + leeway
    if row.status == NORMAL:
        beyond = abs(z) - leeway / (baseline.sigma * baseline.unit)
        row.score = 0.0
        follow_side(model, tracker, settings, row, math.copysign(beyond, z) if beyond > 0 else 0.0)


@helper(counted=False)
def _may_be_first_cycle(model: Record) -> bool:
    """Until a season has come round or a trend is followed, a drift may belong to it, so only jumps can be judged."""
    baseline = model.baseline
    first, second = baseline.seasons[0], baseline.seasons[1]
    if baseline.rows <= trend_rows(baseline) and straightness(baseline.trend) > STRAIGHT:
        return True
    if baseline.rows >= LONGEST_FIRST_CYCLE:
        return False
    if baseline.rows < FIRST_CYCLE * first.period_rows:
        return True
    # A year, or a season that is yet to be found, is awaited only by a series that does drift.
    awaits = first.period == 0 or (second.period == YEAR and baseline.rows < FIRST_CYCLE * second.period_rows)
    return bool(awaits and baseline.noise > DRIFTING * model.evidence.usual_jump > 0)


@helper(counted=False)
def _judge_ordinary(
    model: Record, tracker: Record, settings: Record, row: Record, value: float, z: float, least: float
) -> None:
    """`z` is the row's error, and `least` the smallest that matters to the user, both in sigmas."""
    baseline, evidence, event, is_warm = model.baseline, model.evidence, tracker.main, row.status == NORMAL
    past_reference = is_warm and (baseline.rows >= settings.reference_rows or row.tick > settings.reference_tick)
    holds = settings.holds or past_reference
    if value != baseline.previous:
        model.moved_tick = row.tick
    inside = event.open and goes_on(tracker, z, value == baseline.previous)
    # What is learned after the reference could hide a slow drift from it.
    is_fixed = past_reference and baseline.rows > FIXED_ROWS + FIXED_CYCLES * baseline.seasons[0].period_rows
    teaches = not is_fixed and (not inside or event.body.rows < (HELD_TEACHING_ROWS if holds else TEACHING_ROWS))

    notice(model.habits, baseline, value, not is_fixed)
    if not event.open and is_habitual(model.habits):
        _excuse(model, settings, row, value, z, is_fixed)
        return

    measure(evidence, baseline, value)
    weigh(evidence, settings, least, inside, _may_be_first_cycle(model), teaches)
    if is_warm:
        calibrate(model.calibration, evidence.directed)
        row.score = score(model.calibration, evidence.wanted)
        follow_onsets(tracker, row, z, baseline.sigma * baseline.unit)
        if event.open or tracker.side.open:
            follow_side(model, tracker, settings, row, aside(tracker, row, z, least, evidence.repeats > 0))
        follow_main(model, tracker, row, value, z, inside)
        if settings.dated and not is_fixed and row.score >= row.threshold:
            remember(model.habits, baseline, row.step)

    compare(baseline, value)

    is_in_event = event.open and (inside or tracker.doubt == 0 or event.lasting)
    calm = not (is_fixed or is_in_event)
    follows = calm and not past_reference
    if not is_fixed:
        absorb(evidence, calm)
    learn(baseline, value, calm, follows)
    if follows and learn_trend(baseline, value):
        if join_trend(baseline):
            adjust(evidence, baseline.noise)
            forget_errors(evidence)
        restart_young(baseline)
    if settings.finds_periods and not is_fixed:
        search(baseline, value, row.step)
    if event.open:
        conclude(model, tracker, row, settings.dated, holds)
    elif recover(baseline):
        clear(evidence)


@helper(counted=False)
def _excuse(model: Record, settings: Record, row: Record, value: float, z: float, is_fixed: bool) -> None:
    """A habitual flare is normal. It teaches no tail, which would go deaf at all other times of day."""
    baseline = model.baseline
    row.score, row.lower, row.upper = 0.0, min(row.lower, row.value), max(row.upper, row.value)
    learn(baseline, value, False, False)
    if is_fixed:
        return
    if score(model.calibration, rarity_alone(model.evidence, z)) >= row.threshold - NEARLY:
        remember(model.habits, baseline, row.step)
    if settings.finds_periods:
        search(baseline, baseline.expected, row.step)
