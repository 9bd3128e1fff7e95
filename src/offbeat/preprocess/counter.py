"""Counters: totals that only grow until they are reset, and are judged by their rise per step.

`_read` takes one reading. A Monitor decides after each, in `value_to_judge`; looking back decides after the last, in
`whole_rates`, and then reads them all again.
"""

import math
import sys

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.durations import DAY
from offbeat._core.records import IGNORED, NORMAL, Record, Records, record
from offbeat.preprocess.climb import CLIMB, add_rate, is_total, recent_rate

LARGEST = sys.float_info.max
_EPSILON = sys.float_info.epsilon
_FEWEST_RISES = 10  # in all, and for each fall or reset
_FEWEST_CLIMBED = 30  # the same where only the way that it climbs shows a counter
_RISES_PER_FALL = 50  # for each fall that is no reset, unless the name marks a counter
_HABIT = 2  # this many falls to near zero are resets, whatever the name
_NEAR_ZERO = 0.05  # a reset leaves this share of the total at most,
_LARGE_RISE = 4.0  # or this many usual rises
_USUAL_RISES = 100  # the memory of the usual rise
_FALLS_KEPT = 0.95  # from row to row, so that recent falls are those of about twenty rows
_GAUGE_FALLS = 7.0  # this many show that it was no counter after all
_LONGEST_RATE = 3.0  # in usual spacings; a rise over longer is an average, unlike the others
_ROUNDING = 1e-14  # rises are equal if they differ by less than this share of the total,
_STEADY = 1e-6  # and this share of themselves

COUNTER = record(
    named=bool,  # its name marks a counter; set by the caller
    active=bool,  # it is judged by its rate
    switched=bool,  # `active` changed on the last reading
    rows=int,
    total=float,  # the last reading
    tick=int,
    before=float,  # the reading from which the last rate was measured, and the steps since
    elapsed=float,
    rise=float,  # the last, per step
    usual_rise=float,
    rises=int,
    falls=int,
    resets=int,  # the falls to near zero, which `falls` leaves out
    recent_falls=float,
    fallen=bool,  # it has stood still since it fell from `former`
    former=float,
    former_tick=int,
    fell_to_zero=bool,
    fell_unjudged=bool,
    came_back=bool,  # the last reading went on from `former`
    climb=CLIMB,
)


@kernel
def is_coarse(step: float, dated: bool, numbered: bool) -> bool:
    """Whether rows may be days or years apart. Such totals, like a population, rise for reasons of their own."""
    return step >= DAY if dated else numbered


@kernel(counted=False)
def as_rates(counters: Records, options: Records, rows: Records) -> None:
    """Replace the values of counters by their rises per step. `counters` and `rows` have a column for each channel."""
    for index in range(len(rows)):
        for channel in range(rows.shape[1]):
            row = rows[index, channel]
            if row.status != NORMAL or row.probe:
                continue
            counter = counters[row.series, channel]
            judged = value_to_judge(counter, options[0], row, row.value)
            row.restart |= counter.switched
            if math.isnan(judged):
                row.status = IGNORED
            if counter.active:
                row.total, row.before, row.elapsed, row.value = row.value, counter.before, counter.elapsed, judged


@helper(counted=False)
def value_to_judge(counter: Record, settings: Record, row: Record, value: float) -> float:
    """A live value as it is, or its rise per step once `counter.active`, which is NaN on a row that has none."""
    counter.switched = False
    if math.isnan(value) or row.unpaced:
        return value
    low = counter.total
    rate = _read(counter, value, row.tick, row.step, row.spacing)
    if counter.came_back and counter.fell_unjudged:
        # What passed for a reset was none, and this row is the first that can say so.
        rate, counter.elapsed = _per_step(counter.former, low, 1.0), 1.0
    if counter.active:
        counter.switched = counter.recent_falls > _GAUGE_FALLS
        counter.falls += counter.rises if counter.switched else 0  # so that it does not soon pass for one again
    elif not rate < 0 and counter.recent_falls <= _GAUGE_FALLS:  # starting afresh on a fall would hide it
        counter.switched = _is_shown(counter, is_coarse(row.step, settings.dated, settings.numbered))
    counter.active ^= counter.switched
    return rate if counter.active else value


@kernel(counted=False)
def whole_rates(
    counters: Records, values: Floats, ticks: Ints, step: float, spacing: float, coarse: bool, out: Floats
) -> bool:
    """Whether a series is a counter. If so, the rows of `out` hold its rates, with `before` and `elapsed` for each.

    `counters` is one new record, which ends up with the tallies. `spacing` is the usual steps between values.
    """
    counter = counters[0]
    for row in range(len(values)):
        if not math.isnan(values[row]):
            _read(counter, values[row], ticks[row], step, spacing)
            if (counter.falls + counter.resets) * _FEWEST_RISES > len(values):
                return False
    if not _is_shown(counter, coarse):
        return False
    counter.named = _may_reset(counter)
    counter.rows = counter.rises = counter.falls = counter.resets = 0
    counter.fallen, fell = False, 0
    for row in range(len(values)):
        out[0, row] = out[1, row] = out[2, row] = math.nan
        if math.isnan(values[row]):
            continue
        fell = fell if counter.fallen and values[row] >= counter.total else row
        out[0, row] = _read(counter, values[row], ticks[row], step, spacing)
        out[1, row], out[2, row] = counter.before, counter.elapsed
        for misread in range(fell, row if counter.came_back else fell):
            out[0, misread] = _per_step(counter.former, values[misread], 1.0)
            out[1, misread], out[2, misread] = counter.former, 1.0
    return True


@helper(counted=False)
def _may_reset(counter: Record) -> bool:
    return bool(counter.named or counter.resets >= _HABIT)


@helper(counted=False)
def _hardly_falls(counter: Record) -> bool:
    return bool((counter.falls - 1) * (_FEWEST_RISES if counter.named else _RISES_PER_FALL) <= counter.rises)


@helper(counted=False)
def _is_shown(counter: Record, coarse: bool) -> bool:
    if not _hardly_falls(counter) or counter.rises < _FEWEST_RISES * max(counter.resets + counter.falls, 1):
        return False
    return _may_reset(counter) or (not coarse and counter.rises >= _FEWEST_CLIMBED and is_total(counter.climb))


@helper(counted=False)
def _read(counter: Record, value: float, tick: int, step: float, spacing: float) -> float:
    """The rise per step up to this reading. NaN for the first, for a reset, and after an absence."""
    before, elapsed = counter.total, (tick - counter.tick) / step
    counter.rows += 1
    counter.came_back = counter.fallen and _is_back(counter, value, elapsed)
    if counter.came_back:
        before, elapsed = counter.former, (tick - counter.former_tick) / step
        counter.resets -= counter.fell_to_zero
        counter.falls += counter.fell_to_zero
    counter.fallen &= value == counter.total
    counter.before, counter.elapsed = before, elapsed
    rate = math.nan
    if counter.rows > 1 and elapsed > 0:
        rate = _per_step(before, value, elapsed)
        is_comparable = elapsed <= _LONGEST_RATE * spacing
        counter.recent_falls = _FALLS_KEPT * counter.recent_falls + (rate < 0)
        if rate < 0:
            _fall(counter, value)
            counter.fell_unjudged = not is_comparable or (counter.fell_to_zero and _may_reset(counter))
            is_comparable = not counter.fell_unjudged
        elif value < 0:  # no total is, so a climb from below zero counts against it
            counter.falls += rate > 0
        else:
            rate = _rise(counter, value, rate)
        rate = rate if is_comparable else math.nan
    counter.total, counter.tick = value, tick
    return rate


@helper(counted=False)
def _per_step(before: float, after: float, elapsed: float) -> float:
    rate = (after - before) / elapsed
    return math.copysign(LARGEST, rate) if math.isinf(rate) else rate


@helper(counted=False)
def _is_back(counter: Record, value: float, elapsed: float) -> bool:
    """Whether a reading leaps to just past the total before the fall, as no counter that began again would."""
    depth = counter.former - counter.total
    return bool(0 <= value - counter.former < depth and depth > _LARGE_RISE * counter.usual_rise * elapsed)


@helper(counted=False)
def _fall(counter: Record, value: float) -> None:
    near_zero = max(_NEAR_ZERO * counter.before, _LARGE_RISE * counter.usual_rise * counter.elapsed)
    counter.fell_to_zero = 0 <= value <= min(near_zero, counter.before / 2)
    counter.resets += counter.fell_to_zero
    counter.falls += not counter.fell_to_zero
    counter.fallen, counter.former, counter.former_tick = True, counter.total, counter.tick


@helper(counted=False)
def _rise(counter: Record, value: float, rate: float) -> float:
    """Learn from a rate, and return it without what the rounding of its totals added."""
    counter.rises += rate > 0
    if not (counter.active or counter.named or _hardly_falls(counter)):  # most series, which need pay for no more
        return rate
    if rate > 0:
        # A geometric mean, which soon forgets even the wildest rise.
        gain = 1.0 / min(counter.rises, _USUAL_RISES) if counter.usual_rise > 0 else 1.0
        counter.usual_rise = min(counter.usual_rise ** (1.0 - gain) * rate**gain, LARGEST)
    recent, grain = recent_rate(counter.climb), _EPSILON * value / counter.elapsed
    # A total near 2 ** 64 moves in steps of thousands, so only several rows together show its rate.
    smooth = recent if abs(rate - recent) < grain else rate
    is_steady = abs(smooth - counter.rise) <= min(_ROUNDING * value / counter.elapsed, _STEADY * smooth)
    counter.rise = counter.rise if is_steady else smooth
    kept = counter.rise if grain < _STEADY * rate else rate
    if grain * _LARGE_RISE > counter.usual_rise and rate > recent + grain:  # a surge must not echo in `recent`
        kept = recent + grain
    add_rate(counter.climb, kept)
    return float(counter.rise)
