"""Recognises a counter as its rows arrive, and from then on hands on its rise per step."""

from offbeat.compiled import helper
from offbeat.preprocess.counters import ROUNDING, falls_by_habit
from offbeat.records import IGNORED, Record, record

RISES_WITH_RESET = 20  # the rises that show a counter, with a reset among them and without
RISES_WITHOUT = 100
RISES_PER_FALL = 50  # a rare fall is a misreading
NEAR_ZERO = 0.05  # a reset leaves this share of the total at most,
RISES_SINCE_RESET = 3  # or this many usual rises
LEAST_ROUGHNESS = 0.02  # a smooth climb is a trend or part of a season
FALLS_KEPT = 0.95  # from row to row, so that recent falls are those of about twenty rows
GAUGE_FALLS = 2.5  # this many show that it was no counter after all
COUNTER_FALLS = 1.5  # and it takes fewer than this to become one
LONGEST_RATE = 3.0  # in mean spacings; a rise over longer is an average, unlike the others

COUNTER = record(
    active=bool,
    rows=int,
    total=float,
    tick=int,
    rise=float,  # the last
    usual_rise=float,
    roughness=float,  # the mean difference from one rise to the next
    rises=int,
    falls=int,
    resets=int,
    recent_falls=float,
)


@helper(counted=False)
def as_rate(counter: Record, row: Record, spacing: float) -> None:
    """Replace the row's value by its rise per step, if the series is a counter. `spacing` is in steps."""
    before, elapsed = counter.total, (row.tick - counter.tick) / row.step
    counter.total, counter.tick = row.value, row.tick
    counter.rows += 1
    if counter.rows == 1 or elapsed <= 0:
        return
    rise = row.value - before
    rise = counter.rise if abs(rise - counter.rise) < ROUNDING * row.value else rise
    near_zero = max(NEAR_ZERO * before, RISES_SINCE_RESET * counter.usual_rise * elapsed)
    is_reset = rise < 0 and 0 <= row.value <= min(near_zero, before / 2)
    _tally(counter, rise, is_reset)
    if counter.active:
        row.restart = counter.recent_falls > GAUGE_FALLS
        counter.falls += counter.rises if row.restart else 0  # so that it does not soon pass for one again
    else:
        row.restart = row.value >= 0 and _is_shown(counter)
    counter.active ^= row.restart
    if counter.active:
        row.before, row.elapsed, row.value = before, elapsed, rise / elapsed
        row.rare_fall = rise < 0 and not falls_by_habit(counter.falls, counter.rises)
        if is_reset or elapsed > LONGEST_RATE * spacing:
            row.status = IGNORED


@helper(counted=False)
def _tally(counter: Record, rise: float, is_reset: bool) -> None:
    counter.resets += is_reset
    counter.falls += rise < 0 and not is_reset
    counter.recent_falls = FALLS_KEPT * counter.recent_falls + (rise < 0)
    if rise > 0:
        counter.rises += 1
        gain = 1.0 / min(counter.rises, RISES_WITHOUT)
        counter.usual_rise += gain * (rise - counter.usual_rise)
        counter.roughness += gain * ((abs(rise - counter.rise) if counter.rises > 1 else 0.0) - counter.roughness)
    counter.rise = counter.rise if is_reset else rise


@helper(counted=False)
def _is_shown(counter: Record) -> bool:
    """Whether the series hardly ever falls, and has either been reset or climbed unevenly for long."""
    if counter.falls * RISES_PER_FALL > counter.rises or counter.resets * RISES_WITH_RESET > counter.rises:
        return False
    has_climbed = counter.rises >= RISES_WITHOUT and counter.roughness > LEAST_ROUGHNESS * counter.usual_rise
    return bool((counter.resets > 0 or has_climbed) and counter.recent_falls < COUNTER_FALLS)
