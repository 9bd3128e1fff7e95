"""What a row teaches the baseline once it has been scored."""

import math

from offbeat.compiled import helper
from offbeat.live.kernels.baseline import SEED_ROWS
from offbeat.live.kernels.season import appraise, visit
from offbeat.records import MAX_PERIODS, Record
from offbeat.running import AGEING, MEAN_DEVIATION, add_point, clip, memory, straightness

LEVEL_ROWS = 256.0  # the memory of the level, and that of the noise
NOISE_ROWS = 2_000.0
LEVEL_PRIOR, NOISE_PRIOR = 8.0, 4  # the rows that a season's starting level and the starting noise are worth
CLIP = 4.0  # sigmas: the most that a row can teach
LOSS_CLIP = 10.0  # the same for comparing seasons, which must get credit for explaining a large swing
TILT_GAIN = 0.003
USUAL = 2  # sigmas about the expected value that belong to the usual range
RANGE_ROWS = 4 * NOISE_ROWS  # the memory of that range
ROUNDING_ERROR = 1e-9  # units
STRAIGHT = 0.8  # the share of the variance that a line must explain to be followed
SURELY_STRAIGHT = 0.98
TREND_ROWS, TREND_CYCLES = 48.0, 1.5  # it is followed after both, since part of a cycle can look like a line too
SLOPE_GAIN = 0.5 / LEVEL_ROWS**2  # with the level's own gain, this settles without swinging


@helper(counted=False)
def learn(baseline: Record, value: float, calm: bool, follows: bool) -> None:
    """A row of an event is not `calm`, and teaches only the surprises that may recur. The level moves if `follows`."""
    sigma = baseline.sigma
    # The share by which this error is larger than usual.
    excess = min(abs(value - baseline.expected) / sigma, CLIP) / MEAN_DEVIATION - 1.0
    for index in range(MAX_PERIODS):
        season = baseline.seasons[index]
        if season.period == 0:
            continue
        # An event must not become a season by coming round to the cell in which it began.
        if baseline.event_rows + max(season.period_rows / season.cells - 1.0, 0.0) < season.period_rows:
            visit(season, baseline.cells, value, sigma, calm)
        error, reach = value - season.expected - season.repeat, LOSS_CLIP * sigma
        explains = abs(error) < CLIP * sigma < abs(value - season.rival)
        if season.known and (calm or explains):
            appraise(season, min(abs(error), reach), min(abs(value - season.rival), reach), excess * calm)
            if follows:
                season.level_rows += 1
                trimmed = clip(error, CLIP * max(sigma, season.loss))
                season.level += trimmed / memory(season.level_rows + LEVEL_PRIOR, LEVEL_ROWS)
    if calm:
        _learn_noise(baseline, value, excess)
    if follows:
        baseline.level_rows += 1
        trimmed = baseline.expected + clip(value - baseline.expected, CLIP * sigma)
        baseline.level += (trimmed - baseline.level) / memory(baseline.level_rows, LEVEL_ROWS)
    move = abs(value - baseline.previous)
    if move > ROUNDING_ERROR and (move < baseline.quantum or baseline.quantum == 0) and baseline.rows > SEED_ROWS:
        baseline.quantum = move
    baseline.previous = value
    baseline.rows += 1


@helper(counted=False)
def _learn_noise(baseline: Record, value: float, excess: float) -> None:
    expected, sigma = baseline.expected, baseline.sigma
    baseline.noise_rows += 1
    gain = 1.0 / memory(NOISE_PRIOR + baseline.noise_rows / AGEING, NOISE_ROWS)
    if baseline.noise > sigma / 2:
        baseline.noise *= 1.0 + gain * excess
    else:  # sigma is a floor or a wide phase, and says little about the overall noise
        baseline.noise += gain * (min(abs(value - expected) / MEAN_DEVIATION, CLIP * sigma) - baseline.noise)
    baseline.tilt = clip(baseline.tilt + TILT_GAIN * excess * baseline.height, 1.0)
    baseline.swing += (abs(expected - baseline.level) - baseline.swing) / memory(baseline.noise_rows, NOISE_ROWS)
    shrink = (baseline.highest - baseline.lowest) / RANGE_ROWS
    baseline.lowest = min(baseline.lowest + shrink, expected - USUAL * sigma)
    baseline.highest = max(baseline.highest - shrink, expected + USUAL * sigma)


@helper(counted=False)
def learn_trend(baseline: Record, value: float) -> bool:
    """Follow a straight line through the values if they lie close to one, and say whether that has just begun."""
    trend = baseline.trend
    add_point(trend, baseline.steps, value, 1.0 / memory(baseline.rows - SEED_ROWS, NOISE_ROWS))
    if baseline.is_bent:  # the slope follows the errors instead, until it has come back to zero
        slope = baseline.slope + SLOPE_GAIN * clip(value - baseline.expected, CLIP * baseline.sigma)
        baseline.is_bent, baseline.slope = slope * baseline.slope > 0, slope
        return False
    # The slope fades in, and is whole half way from STRAIGHT to a perfect line.
    share = min(2 * (straightness(trend) - STRAIGHT) / (1 - STRAIGHT), 1.0)
    if share <= 0 or baseline.rows < trend_rows(baseline):
        baseline.slope = 0.0
        return False
    is_new = not baseline.has_sloped
    baseline.slope, baseline.has_sloped = share * trend.xy / trend.xx, True
    return is_new


@helper(counted=False)
def trend_rows(baseline: Record) -> float:
    """The rows from which a straight line is followed. One that leaves no doubt is, before it can pass for a season."""
    cycle = baseline.seasons[0].period_rows
    if straightness(baseline.trend) > SURELY_STRAIGHT:
        return float(min(max(cycle + SEED_ROWS, TREND_ROWS), NOISE_ROWS))
    return float(TREND_ROWS + min(TREND_CYCLES * cycle, NOISE_ROWS))


@helper(counted=False)
def join_trend(baseline: Record) -> bool:
    """If the level has fallen far behind a line that has just been taken up, start it and the noise from the line."""
    trend = baseline.trend
    level = trend.y + trend.xy / trend.xx * (baseline.steps - trend.x)
    scatter = math.sqrt(max(trend.yy * (1.0 - straightness(trend)), 0.0))
    if (
        baseline.rows > TREND_ROWS + TREND_CYCLES * baseline.seasons[0].period_rows + 1
        or abs(level - baseline.level) < CLIP * scatter
    ):
        return False
    baseline.level, baseline.noise, baseline.swing, baseline.tilt = level, scatter, 0.0, 0.0
    baseline.lowest, baseline.highest = level - USUAL * scatter, level + USUAL * scatter
    return True
