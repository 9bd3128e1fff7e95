"""What is measured on each row. Every signal is about as large as a standard Gaussian while all is well."""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import AGEING, MEAN_DEVIATION, carried, clip, memory, straightness
from offbeat.detector.baseline.model import cycle_rows, from_even, spread
from offbeat.detector.baseline.noise import stickiness
from offbeat.detector.baseline.transform import steepness
from offbeat.detector.scores.states import FRESH, STATE_MEMORY, distance

FAST = 0  # the error of the fast forecast, in sigmas
SLOW = 1  # that of the slow forecast
RAW = 2  # the same in the series' own unit, whatever the phase and the transform
NOISE = 3  # the size of the fast error, less its usual size
REPEATS = 4  # how unlikely the present run of equal values is
FALL = 5  # the logarithm of the value's share of the least that was expected, where values are never negative
NOVELTY = 6  # the distance from every state seen before, less the usual distance
UNSEEN = 7  # the same of the value alone
RELATION = 8  # in a system, the departure from what the other channels imply
STRAIN = 9  # the size of that, less its usual size
SOURCES = 10

TRIM = 3.5  # usual sizes: no row counts for more in a mean, or towards a size
MEMORY = 4_000.0  # rows, of the usual sizes
RAW_LEEWAY = 1.5  # a raw error counts up to this times the square of its slow sigmas, so a noisy phase has none
NOTHING = 0.01  # of the expected value: a fall to less is no deeper
FALL_UNIT = 0.25  # as a logarithm, so that a small fall never counts as a collapse
RAW_ROWS = 40  # until the raw error and the states are known well enough
STATE_ROWS = 200
SWING_LEEWAY = 0.1  # of a season's swing, by which its peaks differ without being new states
WALK = 1.5 * math.sqrt(FRESH)  # sigmas that a random walk strays from the states that may vouch for it
CURVATURE = 0.05  # of the way that a trend is carried on
FORESEEN = 3.0  # sigmas
STILL = 0.02  # a series that moves on fewer of its rows has no states to tell apart
DWARFING = 100.0  # no departure is remembered as more times the largest before it
LARGEST_ROWS = 8_000.0  # the memory of the largest departures

SIGNALS = record(
    values=(float, SOURCES),  # NaN where there is none
    sizes=(float, SOURCES),  # before they were standardised, or NaN; and the means of those
    usual=(float, SOURCES),
    trimmed=float,  # what trimming takes from the slow signal on average, where the noise is skewed
    error=float,  # of the fast forecast, on the even scale, and its sigma
    sigma=float,
    slow=float,  # the slow forecast, in units
    grain=float,  # a quantum of the value, in sigmas
    slack=float,  # the part of a slow error that a trend, carried on, may owe to its own curve; in the same sigmas
    is_returning=bool,  # the value is nearer to the slow forecast than the fast forecast is
    leeway=float,  # how uncertain the value has lately been, in units
    largest=(float, 2),  # the largest recent fall and rise, in units
    exact=float,  # the rarity of a sparse count, or 0
    excess=float,  # this row's departure as a multiple of that
)


@helper(counted=False)
def measure_signals(
    signals: Record, baseline: Record, states: Record, row: int, age: int, lasting: float, is_holiday: bool
) -> None:
    """Of the baseline's current value.

    `age` counts the rows learned since the last change. `lasting` is the share of a slow error that a long mean keeps.
    """
    values, sizes, even = signals.values, signals.sizes, baseline.even
    signals.error = error = even - min(max(even, baseline.low), baseline.high)
    signals.sigma = math.sqrt(spread(baseline, error) ** 2 + baseline.doubt)
    most = _poisson_sigmas(baseline)
    signals.exact = most * most / 2 if most < math.inf and not is_holiday else 0.0
    signals.sigma = max(signals.sigma, error / most)
    for source in range(SOURCES):
        values[source] = sizes[source] = math.nan
    values[FAST], signals.grain = error / signals.sigma, baseline.quantum / signals.sigma
    signals.slow = from_even(baseline, baseline.slow)
    if is_holiday:
        return
    signals.is_returning = abs(even - baseline.slow) < abs(baseline.fast - baseline.slow)
    set_error(signals, SLOW, min((even - baseline.slow) / spread(baseline, even - baseline.slow), most))
    signals.slack = (
        CURVATURE * abs(carried(baseline.line, baseline.time)) / baseline.sigma / max(signals.usual[SLOW], 0.5)
    )
    raw = baseline.value - signals.slow
    least = from_even(baseline, baseline.low - baseline.below - FORESEEN * baseline.vagueness)
    if not baseline.is_signed and least > 0:
        # Where the noise itself reaches zero, a fall to there is no collapse.
        noise = baseline.sigma / steepness(baseline.transform, least)
        nothing = NOTHING * least + baseline.noise.quantum + noise * min(noise / least, 1.0) ** 4
        set_error(signals, FALL, math.log((max(baseline.value, 0.0) + nothing) / (least + nothing)) / FALL_UNIT)
    if age < RAW_ROWS:
        values[FALL] = math.nan
    else:
        vague = baseline.vagueness / steepness(baseline.transform, baseline.expected) if baseline.vagueness > 0 else 0.0
        unit = max(math.sqrt(baseline.raw_error**2 + vague * vague), max(baseline.noise.quantum / 3, 1e-9))
        values[RAW] = clip(min(raw / unit, most), RAW_LEEWAY * values[SLOW] ** 2)
    _compare(signals, raw, max(abs(raw), abs(baseline.value - baseline.expected)), baseline.raw_error)
    if abs(values[FAST]) > 1 or spread(baseline, error) < 2 * baseline.sigma:  # or it is small for other reasons
        set_size(signals, NOISE, min(abs(values[FAST]), TRIM), 0.0)
    values[REPEATS] = stickiness(baseline.noise)
    seasonal = baseline.above + baseline.below + SWING_LEEWAY * abs(baseline.slow - baseline.line.y)
    # A random walk keeps finding new states. Its steps persist, are never jumps, and do not soon come back.
    walking = (baseline.bank.persistence**2 * min(lasting, 1.0) / max(baseline.noise.square, 1.0)) ** 2
    doubt = baseline.sigma * (0.5 + WALK * walking) + seasonal * baseline.seasons[0].trust ** 2
    signals.leeway = max(0.9 * signals.leeway, doubt / steepness(baseline.transform, baseline.value))
    novelty = distance(states, baseline.value - baseline.transform.origin, row)
    if novelty >= 0:
        set_size(signals, NOVELTY, novelty, baseline.noise.quantum + signals.leeway)
        set_size(signals, UNSEEN, states.unseen, baseline.noise.quantum + signals.leeway)
        if abs(values[SLOW]) < FORESEEN:  # what a sure season or trend foretold is no stranger
            strangeness = 1 - max(baseline.seasons[0].trust, straightness(baseline.line)) ** 4
            values[NOVELTY], values[UNSEEN] = strangeness * values[NOVELTY], strangeness * values[UNSEEN]
    is_young = min(age, row) < max(STATE_ROWS, 1.5 * cycle_rows(baseline))
    if is_young or baseline.noise.moves < STILL or baseline.is_implied:
        values[NOVELTY] = values[UNSEEN] = math.nan
    # After rows unseen, the recent means are not those of any state that the series is in.
    states.stale = max(states.stale - 1, min(STATE_MEMORY * baseline.unseen / 3, STATE_MEMORY))
    if states.stale > 0 and not baseline.is_frozen:
        values[NOVELTY] = sizes[NOVELTY] = math.nan


@helper(counted=False)
def _poisson_sigmas(baseline: Record) -> float:
    """The most sigmas that a count can be worth where less than one is expected: its Poisson deviance."""
    unit, noise = baseline.transform.unit, baseline.noise
    count, mean = baseline.value * unit, max(max(baseline.expected * unit, noise.moves / 2), 1 / (noise.seen + 1))
    mean = max(mean, 2 * noise.multiples / (noise.singles + 2))  # counts that come in clumps
    if baseline.is_signed or abs(noise.quantum * unit - 1) > 1e-9 or not mean < 1 <= count < 1e12:
        return math.inf
    return math.sqrt(2 * (count * math.log(count / mean) - count + mean)) + 1e-9


@helper(counted=False)
def set_error(signals: Record, source: int, error: float) -> None:
    signals.values[source] = error / max(signals.usual[source], 0.5)
    signals.sizes[source] = abs(error) / MEAN_DEVIATION


@helper(counted=False)
def set_size(signals: Record, source: int, size: float, leeway: float) -> None:
    usual, signals.sizes[source] = signals.usual[source], size
    signals.values[source] = (size - usual) / (usual + leeway) if usual > 0 else 0.0


@helper(counted=False)
def _compare(signals: Record, error: float, size: float, usual: float) -> None:
    """Incidents teach no tail, but they do show what the series is capable of. Smaller departures are less telling."""
    side = int(error > 0)
    largest = signals.largest[side]
    signals.excess = size / (largest + usual + 1e-9)
    signals.largest[side] = max(largest * (1 - 2 / LARGEST_ROWS), min(size, DWARFING * (largest + usual)))


@helper(counted=False)
def learn_usual(signals: Record, age: int, slow_pace: float) -> None:
    pace = 1 / memory(1 + age / AGEING, MEMORY)
    slow = signals.values[SLOW]
    if not math.isnan(slow):
        signals.trimmed += pace * (clip(slow - clip(slow, TRIM), TRIM) - signals.trimmed)
    for source in range(SOURCES):
        gain = pace * slow_pace if source == SLOW else pace
        usual, size = signals.usual[source], signals.sizes[source]
        if not math.isnan(size):
            signals.usual[source] += gain * (
                (min(size, (TRIM if source == SLOW else 2 * TRIM) * usual) if usual > 0 else size) - usual
            )
