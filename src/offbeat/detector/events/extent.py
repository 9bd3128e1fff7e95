"""Which rows belong to an event, and the sums that describe them.

It starts where its view's signal most likely changed, and goes on while its rows are likelier under its own mean and
spread than as normal noise. That is a CUSUM test for the return (Page, 1954), which ends a spike at once and follows
a faint shift for as long as it lasts.
"""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import LINE, MEAN_DEVIATION, add_point, clip, memory
from offbeat.detector.baseline.model import from_even, to_even
from offbeat.detector.baseline.transform import in_units
from offbeat.detector.scores.signals import FAST, NOISE, NOVELTY, RAW, REPEATS, SLOW, SOURCES

RECENT_ROWS = 160
TRIM = 7.0  # sigmas: no row counts for more
BODY_ROWS = 48.0  # a row is compared with this much of the event's past
DRIFT = 0.05  # what each row says for a return anyway, so that an event too faint to follow does end
LEAST_VARIANCE = 0.1  # of an event of too little noise
UNKNOWN = 0.4  # of its mean square: the variance that an event of one row may yet show
GAP_STEPS = 12  # no event is dated back over a longer gap
EARLIER_ODDS = 4.0  # squared sigmas by which an earlier start must fit better than the row that raised the event
WANDERING = 8.0  # rows: the memory of an event's own level

MOMENT = record(
    tick=int,
    value=float,  # as it was given
    fast="f4",  # the forecasts, on the even scale
    slow="f4",
    lift=float,  # of the even scale on that row, with its shift
    z="f4",  # the signals of their errors
    slow_z="f4",
    others=("f4", SOURCES - NOVELTY),  # and the signals from `NOVELTY` on
    is_repeat=bool,
)

EVENT = record(
    series=int,
    number=int,  # 0 while it is unwanted: followed, but not reported
    channel=int,
    open=bool,
    active=bool,  # open, and not resting between two bursts
    bursts=int,  # of a flapping event; its means are those of the last
    touched=bool,  # since the last report
    gap=bool,
    moves=bool,  # the series usually does
    lasting=bool,  # long enough to be called a change
    adapted=bool,  # closed because it became the new normal
    usual_value=bool,  # its peak would be normal at another time
    source=int,  # the signal that raised it
    state=int,  # of the row that raised it
    undoes=int,  # the number of the change that it takes back, if any
    start=int,
    raised=int,
    end=int,
    step=int,
    score=float,
    # Its peak, and means over its rows, in units of `unit`.
    unit=float,
    before=float,  # for a counter, whose numbers are rises per step: as on the row of its peak
    elapsed=float,
    total=float,
    peak=int,
    height=float,
    given=float,  # the peak's value in the user's unit, untouched by rounding
    value=float,
    expected=float,
    rows=int,
    repeats=int,
    last_value=float,
    mean_value=float,
    mean_expected=float,
    mean_error=float,  # whatever its sign
    usual_error=float,
    z=float,  # trimmed, as is its `square`
    square=float,
    strength=float,  # the mean square of the signal that it is followed by
    # What an accepted change did, if more than to move the level.
    slope=float,
    new_slope=float,
    swing=float,
    new_swing=float,
)

COURSE = record(
    mean=float,  # of the trimmed signal that the event is followed by, and its square
    square=float,
    doubt=float,  # the evidence that it is over
    pending=int,  # the rows since its last
    level=float,  # its recent error, the mean distance from that, and the mean step; on the even scale
    jitter=float,
    roughness=float,
    error=float,
    in_time=LINE,  # its errors against the time, and against the forecast
    in_season=LINE,
)


@helper(counted=False)
def begin(event: Record, row: Record, source: int, unit: float) -> None:
    """Open an event on this row, as yet with no rows and no number."""
    event.series, event.step, event.unit, event.state = row.series, row.step, unit, row.state
    event.before, event.elapsed, event.total = row.before, row.elapsed, row.total
    event.open = event.active = event.touched = True
    event.bursts = 1
    event.lasting = event.adapted = False
    event.source, event.number, event.undoes, event.rows, event.repeats = source, 0, 0, 0, 0
    event.start = event.raised = event.end = row.tick
    event.score, event.height = 0.0, -1.0
    event.slope = event.new_slope = event.swing = event.new_swing = 0.0


@helper(counted=False)
def signal_of(moment: Record, source: int) -> float:
    if source >= NOVELTY:
        return float(moment.others[source - NOVELTY])
    return float(
        moment.slow_z if source in (SLOW, RAW) else abs(moment.z) - MEAN_DEVIATION if source == NOISE else moment.z
    )


@helper(counted=False)
def onset(recent: Record, newest: int, available: int, source: int, side: float, step: int) -> int:
    """How many of the latest rows belong to a departure to this side: the likeliest step, or ramp."""
    best, rows, total, ramp = 0.0, 1, 0.0, 0.0
    for count in range(1, min(available, RECENT_ROWS) + 1):
        moment = recent[(newest + 1 - count) % RECENT_ROWS]
        if count > 1 and recent[(newest + 2 - count) % RECENT_ROWS].tick - moment.tick > GAP_STEPS * step:
            break
        if source == REPEATS:
            rows = count
            if not moment.is_repeat:
                break
            continue
        total += math.copysign(1.0, side) * signal_of(moment, source)
        ramp += total
        fit = max(total, 0.0) ** 2 / count
        if source == SLOW and count > 2 * WANDERING:
            fit = max(fit, 6 * max(ramp, 0.0) ** 2 / (count * (count + 1) * (2 * count + 1)))
        if fit > best:
            best, rows = fit + (EARLIER_ODDS if count == 1 else 0.0), count
    return rows


@helper(counted=False)
def extend(event: Record, baseline: Record, moment: Record, forecast: float, z: float) -> None:
    """Add a row, which lay `z` sigmas from the `forecast`."""
    value, expected = in_units(baseline.transform, moment.value), from_even(baseline, forecast)
    expected = expected if baseline.is_signed else max(expected, 0.0)
    event.start = moment.tick if event.rows == 0 and event.number == 0 else event.start
    event.rows += 1
    event.repeats += moment.is_repeat
    event.end, event.last_value, event.touched, gain = moment.tick, value, True, 1 / event.rows
    usual = from_even(baseline, forecast + MEAN_DEVIATION * baseline.sigma) - from_even(baseline, forecast)
    event.mean_value = (1 - gain) * event.mean_value + gain * value
    event.mean_expected = (1 - gain) * event.mean_expected + gain * expected
    event.mean_error = (1 - gain) * event.mean_error + gain * abs(value - expected)
    event.usual_error = (1 - gain) * event.usual_error + gain * usual
    event.z += gain * (clip(z, TRIM) - event.z)
    event.square += gain * (clip(z, TRIM) ** 2 - event.square)
    if abs(z) > event.height and (event.bursts == 1 or abs(value - expected) > abs(event.value - event.expected)):
        event.peak, event.height, event.value, event.expected = moment.tick, abs(z), value, expected
        event.given, event.usual_value = moment.value, baseline.lowest <= value <= baseline.highest


@helper(counted=False)
def commit(event: Record, course: Record, baseline: Record, recent: Record, newest: int, backdated: bool) -> None:
    """Make the pending rows part of the event. `backdated` ones came before it was raised."""
    is_slow = backdated and event.source in (SLOW, RAW)
    for back in range(min(course.pending, RECENT_ROWS) - 1, -1, -1):
        moment = recent[(newest - back) % RECENT_ROWS]
        forecast, z = (moment.slow, moment.slow_z) if is_slow else (moment.fast, moment.z)
        forecast += moment.lift - baseline.shift - baseline.lift
        extend(event, baseline, moment, float(forecast), float(z))
        followed, gain = (
            clip(signal_of(moment, event.source) if event.source >= NOVELTY else z, TRIM),
            1 / memory(event.rows, BODY_ROWS),
        )
        course.mean += gain * (followed - course.mean)
        course.square += gain * (followed * followed - course.square)
        event.strength += (followed * followed - event.strength) / event.rows
        _chart(course, baseline, moment, float(forecast), event.rows)
    course.pending, course.doubt = 0, 0.0


@helper(counted=False)
def _chart(course: Record, baseline: Record, moment: Record, forecast: float, rows: int) -> None:
    """Learn where the event lies and how it moves: a row may stand out from it, and it may become the new normal."""
    error = to_even(baseline, in_units(baseline.transform, moment.value)) - forecast
    if rows == 1:
        course.level, course.jitter, course.roughness = error, abs(error) / 2, 0.0
    else:
        course.roughness += (abs(error - course.error) - course.roughness) / (rows - 1)
        course.jitter += (abs(error - course.level) - course.jitter) / memory(1 + rows / 3, BODY_ROWS)
        course.level += (error - course.level) / memory(1 + rows / 3, WANDERING)
    course.error = error
    add_point(course.in_time, baseline.time + (moment.tick - baseline.tick) / baseline.step, error, 1 / rows)
    add_point(course.in_season, forecast, error, 1 / rows)


@helper(counted=False)
def support(event: Record, course: Record, moment: Record, sigma: float) -> float:
    """The log-likelihood ratio of a row's being part of the event, against its being normal noise of this `sigma`."""
    if event.source == REPEATS or (moment.is_repeat and is_stuck(event)):
        return math.inf if moment.is_repeat else -math.inf
    signal, mean = clip(signal_of(moment, event.source) if event.source >= NOVELTY else moment.z, TRIM), course.mean
    variance = max(
        course.square - mean * mean, LEAST_VARIANCE if is_quiet(event) else 1.0 + UNKNOWN * mean * mean / event.rows
    )
    if event.source == FAST and abs(mean) > 2:  # the forecast grows doubtful as it stands still, and the event may fade
        mean = clip(mean, max(abs(course.level) / sigma, 2.0))
    return float(0.5 * (signal * signal - (signal - mean) ** 2 / variance - math.log(variance)) - DRIFT)


@helper(counted=False)
def is_stuck(event: Record) -> bool:
    return bool(event.source == REPEATS or (event.moves and event.rows >= 6 and event.repeats >= 0.8 * event.rows))


@helper(counted=False)
def is_quiet(event: Record) -> bool:
    return bool(event.source == NOISE and event.square < 1)


@helper(counted=False)
def is_displaced(event: Record) -> bool:
    """Whether the series has left its forecast, which must then stand still."""
    return bool(event.active and event.source < NOVELTY and not is_quiet(event))
