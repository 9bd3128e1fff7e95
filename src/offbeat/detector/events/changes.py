"""A lasting event becomes the new normal, and a return to the former normal is no news."""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, Records, record
from offbeat._core.running import MEAN_DEVIATION, slope_of, straightness
from offbeat.detector.baseline.adapting import rejuvenate, rescale_noise, take_back
from offbeat.detector.baseline.model import cycle_rows, from_even
from offbeat.detector.baseline.periods import CYCLES
from offbeat.detector.baseline.seasons import EARLY_CYCLES, IN_USE
from offbeat.detector.baseline.swing import SWING, add_gain, swung
from offbeat.detector.baseline.transform import steepness
from offbeat.detector.events.extent import is_displaced, is_stuck
from offbeat.detector.scores.signals import RAW, SLOW

SURE, PLAUSIBLE = 6.0, 2.5  # standard errors of a slope
FEWEST_FITTED = 24  # rows
INDEPENDENT_ROWS = 24
NOISE_RATIO = 1.4  # a smaller change of the noise is left to be learned
BUILT_UP = 0.15  # the sigma of a line about its mean, as a share of that mean: about half of that of a ramp from zero
ALMOST_NOTHING = 0.1  # of the expected value

FORMER = record(
    number=int,  # of the last change, and its first slot
    slot=int,
    shift=float,  # what it did to the level and the noise, and the slow level after it
    noise=float,
    level=float,
    is_kept=bool,  # it moved the line, and not the scale
    swing=SWING,  # these three as they were before it
    drift=float,
    time=float,
)


@helper(counted=False)
def significance(line: Record, course: Record, rows: int) -> float:
    """Of a line through the event's errors, in standard errors. Errors that move together count as fewer."""
    explained = min(straightness(line), 1 - 1e-9)
    if explained == 0:
        return 0.0
    whiteness = min((course.roughness / MEAN_DEVIATION) ** 2 / (2 * line.yy * (1 - explained)), 1.0)
    return math.sqrt(max(rows - 2, 0) * whiteness / (2 - whiteness) * explained / (1 - explained))


@helper(counted=False)
def may_be_ramp(event: Record, course: Record) -> bool:
    """Whether it is worth waiting for its slope."""
    return bool(_builds_up(course.in_time) and PLAUSIBLE < significance(course.in_time, course, event.rows) < SURE)


@helper(counted=False)
def _builds_up(errors: Record) -> bool:
    """Whether their slope accounts for a good part of the errors. After a step it only shows how the forecast erred."""
    return bool(errors.xy * errors.y > 0 and abs(errors.xy) > BUILT_UP * abs(errors.y) * math.sqrt(errors.xx))


@helper(counted=False)
def may_be_swing(event: Record, course: Record, baseline: Record) -> bool:
    """Whether it has faded as the season did, and so may come back with it."""
    has_faded = event.rows >= FEWEST_FITTED and abs(course.error) < math.sqrt(course.in_season.yy) + 2 * baseline.sigma
    return bool(
        has_faded and event.source in (SLOW, RAW) and significance(course.in_season, course, event.rows) >= SURE
    )


@helper(counted=False)
def has_collapsed(event: Record, baseline: Record) -> bool:
    """Whether the series has all but stopped, or stands still where it used to move."""
    usual = min(event.mean_expected, 3 * from_even(baseline, baseline.line.y))
    is_nothing = not baseline.is_signed and event.mean_value < ALMOST_NOTHING * usual
    is_nothing &= event.mean_value <= baseline.lowest or baseline.rows > 200
    return bool((is_nothing and (event.moves or baseline.lowest > 0)) or (event.moves and is_stuck(event)))


@helper(counted=False)
def adopt(baseline: Record, former: Record, event: Record, course: Record) -> None:
    """Move the baseline to the event's level and noise. Whatever else has changed, it learns as it did when young."""
    noise, in_time, shift, slope = baseline.noise, course.in_time, 0.0, slope_of(baseline.line)
    former.swing, former.drift, former.time = baseline.swing, baseline.drift, baseline.time
    # Until a season is known, a change may be part of one. It then moves only the line, and the history keeps it.
    former.is_kept = noise.seen < EARLY_CYCLES * cycle_rows(baseline) and baseline.seasons[0].trust < IN_USE
    if is_displaced(event):
        shift = in_time.y + baseline.bank.persistence * (course.level - in_time.y)
        line = course.in_season if straightness(course.in_season) > straightness(in_time) else in_time
        if event.rows >= FEWEST_FITTED and significance(line, course, event.rows) >= SURE:
            if straightness(line) > straightness(in_time):
                event.swing = 2 * (from_even(baseline, line.x + math.sqrt(line.xx)) - from_even(baseline, line.x))
                event.new_swing = max(1 + line.xy / line.xx, 0.0) * event.swing
            elif _builds_up(line):
                shift = line.y + line.xy / line.xx * (baseline.time - line.x)
                _describe_ramp(baseline, event, slope + baseline.drift, line.xy / line.xx, shift)
                baseline.drift += 0.0 if former.is_kept else line.xy / line.xx
        shift += 0.0 if former.is_kept else _rescale_seasons(baseline, event, course, shift)
    ratio = course.roughness / max(noise.roughness, 1e-9) if event.rows > 6 else 1.0
    if noise.sigma < 1e-6 * course.roughness:
        noise.sigma, noise.roughness, ratio = course.roughness, course.roughness, 1.0
    ratio = 1.0 if 1 / NOISE_RATIO < ratio < NOISE_RATIO else min(max(ratio, 1e-3), 1e6)
    if is_stuck(event):
        noise.moves = noise.unsticks = 0.0
    if former.is_kept:
        baseline.line.y += shift
    else:
        baseline.shift, former.slot = baseline.shift + shift, baseline.rings[CYCLES].slot + 1
    rescale_noise(baseline, ratio)
    rejuvenate(baseline)
    former.number, former.shift, former.noise, former.level = event.number, shift, ratio, baseline.line.y


@helper(counted=False)
def _rescale_seasons(baseline: Record, event: Record, course: Record, shift: float) -> float:
    """The seasons may have changed as much as the level, and the event's rows show how far. Returns a further shift."""
    swing, line, transform = baseline.swing, course.in_season, baseline.transform
    if event.slope != event.new_slope:
        return 0.0
    level = from_even(baseline, line.x)
    doubt = min((shift / steepness(transform, level) / (abs(level) + baseline.raw_error + 1e-9)) ** 2, 1.0) + 1.0 * (
        event.swing > 0
    )
    # The smoothers stood still, so errors that move together count as few.
    left = line.yy * (1 - straightness(line)) + baseline.slow_square + baseline.sigma**2
    precision = min(event.rows, INDEPENDENT_ROWS) * line.xx / left
    swing.doubt = doubt / (1 + doubt * precision)
    moved = swing.height + line.x - baseline.fast
    further, swing.pivot = swing.gain * moved, swing.pivot + moved
    add_gain(swing, swing.doubt * precision * line.xy / line.xx if line.xx > 0 else 0.0)
    return float(further)


@helper(counted=False)
def _describe_ramp(baseline: Record, event: Record, slope: float, bend: float, shift: float) -> None:
    per_even = from_even(baseline, baseline.fast + shift + 0.5) - from_even(baseline, baseline.fast + shift - 0.5)
    event.slope, event.new_slope = slope * per_even, (slope + bend) * per_even
    # A ramp is noticed late. It began where its line leaves the forecast.
    lead = min(shift / bend - (event.end - event.start) / event.step, event.rows / 2)
    event.start -= int(max(lead, 0.0)) * event.step


@helper(counted=False)
def _shift_since(baseline: Record, former: Record) -> float:
    drifted = (baseline.drift - former.drift) * (baseline.time - former.time)
    return float(former.shift + drifted * (former.shift != 0))


@helper(counted=False)
def is_return(baseline: Record, former: Record, event: Record, course: Record) -> bool:
    """Whether the event takes the last change back, and nothing else has since."""
    seasonal = baseline.swing.height + baseline.swing.pivot
    shift = _shift_since(baseline, former) + swung(baseline.swing, seasonal) - swung(former.swing, seasonal)
    size = abs(shift) * (former.shift != 0)
    leeway = min(size / 4 + 2 * math.sqrt(baseline.slow_square / event.rows), 0.8 * size)
    return bool(abs(course.in_time.y + shift) < leeway and abs(baseline.line.y - former.level) < size / 3)


@helper(counted=False)
def restore(baseline: Record, cells: Records, former: Record) -> None:
    if former.is_kept:
        baseline.line.y -= former.shift
    else:
        take_back(baseline, cells, _shift_since(baseline, former), former.swing, former.slot)
    baseline.drift = former.drift
    rescale_noise(baseline, 1 / former.noise)
    rejuvenate(baseline)
    former.shift = 0.0
