"""How the baseline follows a lasting change: in its level, its noise, the size of its seasons or its slope."""

import math

from offbeat.compiled import helper
from offbeat.live.kernels.learning import CLIP
from offbeat.live.kernels.recovery import SHRUNK, remember
from offbeat.records import MAX_PERIODS, Record
from offbeat.running import MEAN_DEVIATION, add_point, clip, memory, straightness

DEPARTURE_ROWS = 64.0  # the longest memory of an event's mean error
UNFOLDING = 4  # an event is measured on its last rows, one in this many, since its first may not be typical
RESCALED = 0.6  # the share of an event's errors that must be in proportion to the season, for that to be rescaled
SWING_SEEN = 0.5  # and the share of the season's squared swing that the event must have covered
OTHER_NOISE = 1.35  # the ratio from which the noise counts as changed
LEAST_NOISE_RATIO = 0.1
FLOORED = 0.25  # where the noise is below this share of sigma, the errors were measured against sigma's floor
SLOPING = 0.2  # the share of an event's errors that a line in time must explain, for it to be a new trend
REBASED_ROWS = 16  # what the level's past is worth after a change
REBASED_NOISE_ROWS = 256  # and that of the noise


@helper(counted=False)
def track_departure(baseline: Record, value: float, rows: int) -> None:
    """Measure how the open event lies against the model, over the `rows` since it was raised, in case it lasts."""
    error, gain = value - baseline.expected, 1.0 / memory(1 + (rows - 1) / UNFOLDING, DEPARTURE_ROWS)
    reach = CLIP * max(baseline.wobble, 1.0) * baseline.sigma if rows > REBASED_ROWS else math.inf
    away = clip(error - baseline.departure, reach)
    baseline.departure += gain * away
    baseline.wobble += gain * ((1.0 - gain) * abs(away) / baseline.sigma - baseline.wobble)
    add_point(baseline.errors, baseline.expected - baseline.level, error, 1.0 / rows)
    add_point(baseline.course, baseline.steps, error, 1.0 / rows)
    for index in range(MAX_PERIODS):
        season = baseline.seasons[index]
        if season.period > 0:
            season.departure += gain * clip((value - season.expected) * season.known - season.departure, reach)


@helper(counted=False)
def is_hidden(baseline: Record, quiet_rows: int) -> bool:
    """Whether the open event is in proportion to the season, and so would not show at this phase if it went on."""
    errors = baseline.errors
    if not _is_proportional(baseline) or quiet_rows > baseline.event_rows:
        return False
    error_here = errors.y + errors.xy / errors.xx * (baseline.expected - baseline.level - errors.x)
    return bool(abs(error_here) < 2 * CLIP * baseline.sigma)


@helper(counted=False)
def _is_proportional(baseline: Record) -> bool:
    errors = baseline.errors
    return bool(straightness(errors) > RESCALED and errors.xx > baseline.noise * baseline.noise)


@helper(counted=False)
def is_ramp(baseline: Record) -> bool:
    """Whether the open event is a straight line in time, with no more than the usual noise about it."""
    course = baseline.course
    scatter = math.sqrt(max(course.yy * (1.0 - straightness(course)), 0.0))
    is_sloping = straightness(course) > max(SLOPING, straightness(baseline.errors))
    return bool(is_sloping and scatter < OTHER_NOISE * baseline.sigma)


@helper(counted=False)
def bend(baseline: Record) -> None:
    """Take up the slope of a ramp, and bring its departure up to date for `rebase`."""
    course = baseline.course
    gained = course.xy / course.xx
    lag = course.y + gained * (baseline.steps - course.x) - baseline.departure
    baseline.departure += lag
    for index in range(MAX_PERIODS):
        baseline.seasons[index].departure += lag
    baseline.wobble, baseline.errors.xy = MEAN_DEVIATION, 0.0  # neither the noise nor the seasons have changed
    baseline.slope += gained
    baseline.is_bent = True


@helper(counted=False)
def rebase(baseline: Record) -> float:
    """Take the open event as the new normal. Returns the factor by which the seasons have grown."""
    errors, factor, shift = baseline.errors, 1.0, baseline.departure
    noise = baseline.noise if baseline.noise > FLOORED * baseline.sigma else baseline.sigma
    ratio = baseline.wobble / MEAN_DEVIATION  # of the new noise to the old
    is_rescaled = _is_proportional(baseline) and errors.xx > SWING_SEEN * baseline.swing * baseline.swing
    if is_rescaled:
        factor = max(1.0 + errors.xy / errors.xx, 0.0)
        if factor < SHRUNK:
            remember(baseline)
        shift = errors.y - (factor - 1.0) * errors.x
        ratio = math.sqrt(max(errors.yy * (1.0 - straightness(errors)), 0.0)) / noise
        baseline.swing *= factor
    for index in range(MAX_PERIODS):
        season = baseline.seasons[index]
        if is_rescaled and season.trust > 0:
            season.level += shift + (factor - 1.0) * (season.level - baseline.level)
            season.total *= factor
            for place in range(season.first_cell, season.first_cell + season.cells):
                baseline.cells[place].mean *= factor
                baseline.cells[place].surprise = 0.0
        else:
            season.level += season.departure
        season.level_rows = min(season.level_rows, REBASED_ROWS)
    if not 1 / OTHER_NOISE < ratio < OTHER_NOISE:
        baseline.noise = noise * max(ratio, LEAST_NOISE_RATIO)
    baseline.lowest = baseline.level + shift + factor * (baseline.lowest - baseline.level)
    baseline.highest = baseline.level + shift + factor * (baseline.highest - baseline.level)
    baseline.level += shift
    baseline.trend.y += shift
    baseline.former.compared = 0
    baseline.level_rows = min(baseline.level_rows, REBASED_ROWS)
    baseline.noise_rows = min(baseline.noise_rows, REBASED_NOISE_ROWS)
    return factor
