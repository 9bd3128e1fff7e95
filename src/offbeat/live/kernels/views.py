"""A few views of each row. Each is a running mean of one signal, and its own peaks say how rare its value is."""

import math

import numpy as np

from offbeat.compiled import helper
from offbeat.live.kernels.baseline import LEAST_SIGMA
from offbeat.live.kernels.tail import MEMORY, TAIL, offer, prune, rarity, refit, widen
from offbeat.records import Record, record
from offbeat.running import AGEING, MEAN_DEVIATION, clip, memory

RESIDUAL = 0  # the value less the expected value, in the series' unit
JUMP = 1  # the residual less its own recent mean: what a wandering series cannot hide
STANDARD = 2  # the residual in sigmas, which follow the season and the level
TRIMMED = 3  # that, clipped: a faint shift shows in its mean however heavy the tails
NOISE = 4  # the size of that, less its usual size
REPEATS = 5  # how unlikely the present run of equal values is
SIGNALS = 6

_WINDOWS_OF = {
    STANDARD: (1,),
    RESIDUAL: (1, 4, 32),
    JUMP: (1,),
    TRIMMED: (4, 24),
    NOISE: (8, 32),
    REPEATS: (1,),
}
SOURCES = np.array([source for source, windows in _WINDOWS_OF.items() for _ in windows])
WINDOWS = np.array([window for windows in _WINDOWS_OF.values() for window in windows], dtype=np.float64)
VIEWS = len(SOURCES)

TRIM = 4.0  # sigmas
RECENT_ROWS, LONG_ROWS = 8.0, 4_000.0  # the memories of what is recent and of what is usual
YOUTH = 0.3  # the views in sigmas drop this share of their history, as the model was worse then
CHANCE_REPEATS = 2  # so many equal values are no evidence
SUREST_MOVE = 0.99  # no series is taken to move more surely than this
STUCK_SCALE = 6.0  # the least scale of the tail of repeats
LONE_SCALE, LONE_SLOPE = 0.25, 1.5  # for a row judged alone: the least scale, and the most rarity for each sigma
NOISE_SIGMA = 0.6  # that of the size of a standard Gaussian
VOID_ROWS = 32  # about a row that turned out to be part of a season, for which the peaks are dropped
FEWEST_MOVES, MOST_MOVES = 0.05, 0.33  # the share of rows that move, among counts that are 0 about nine times in ten
SMALL_COUNT = 2.5  # quanta
LARGE_COUNT = 3.5  # from here on sparse counts seldom tie, and are scored as they stand
SMALL_HEARD = 0.5  # the share of its rarity that a small count keeps, so that only a clear change of rate is an event
GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, like random numbers that need no state

VIEW = record(
    mean=float,
    fresh=float,  # the mean as if the open event had not happened
    tails=(TAIL, 2),  # in the wanted directions, and in the other
)

EVIDENCE = record(
    rows=int,
    usual_size=float,  # of the trimmed residual
    usual_jump=float,
    calm_rows=int,
    recent_residual=float,
    recent_size=float,  # in sigmas
    repeats=int,
    moves=float,  # the share of rows that differ from the one before
    first_void=int,  # the rows whose errors turned out to be part of a season
    last_void=int,
    # The current row.
    signals=(float, SIGNALS),
    grains=(float, SIGNALS),  # what one quantum of the value is worth in each signal
    improving=bool,
    is_small_count=bool,  # in a series of sparse counts
    is_large_count=bool,
    highest=float,  # the highest rarity, with its view and sign
    strongest=int,
    sign=float,
    directed=float,  # the highest in a wanted direction
    wanted=float,  # of those, the highest that is large enough to matter
    abrupt=float,  # of those, the highest in a view of this row alone
    stuck=float,  # that of the repeats
    views=(VIEW, VIEWS),
)


@helper(counted=False)
def measure(evidence: Record, baseline: Record, value: float) -> None:
    """Work out the row's signals."""
    signals, grains, sigma = evidence.signals, evidence.grains, baseline.sigma
    residual = value - baseline.expected
    jump = residual - evidence.recent_residual
    evidence.rows += 1
    evidence.improving = baseline.improving
    is_sparse = FEWEST_MOVES < evidence.moves < MOST_MOVES and abs(baseline.level) < MOST_MOVES * baseline.quantum
    evidence.is_small_count = is_sparse and max(abs(value), abs(baseline.expected)) < SMALL_COUNT * baseline.quantum
    evidence.is_large_count = is_sparse and abs(value) > LARGE_COUNT * baseline.quantum
    evidence.recent_residual += jump / RECENT_ROWS
    evidence.recent_size += (abs(residual) / sigma - evidence.recent_size) / RECENT_ROWS
    evidence.repeats = evidence.repeats + 1 if value == baseline.previous else 0
    signals[RESIDUAL] = residual
    # A jump back to the expected value is no news, least of all when it is a new season that closes the distance.
    back = 0.0 if baseline.improving else TRIM * sigma
    signals[JUMP] = min(max(jump, min(residual, 0.0) - back), max(residual, 0.0) + back)
    signals[STANDARD] = residual / sigma
    signals[TRIMMED] = clip(residual / sigma, TRIM)
    signals[NOISE] = abs(signals[TRIMMED]) - evidence.usual_size
    signals[REPEATS] = 0.0
    if evidence.repeats > CHANCE_REPEATS:
        signals[REPEATS] = (CHANCE_REPEATS - evidence.repeats) * math.log(1.0 - SUREST_MOVE * evidence.moves)
    for source in range(REPEATS):
        grains[source] = baseline.quantum / (1.0 if source < STANDARD else sigma)
    if baseline.repeated_period > 0:
        then = evidence.rows - baseline.repeated_period
        if not evidence.first_void <= then <= evidence.last_void + VOID_ROWS:
            evidence.first_void = then - VOID_ROWS
        evidence.last_void = then + VOID_ROWS


@helper(counted=False)
def weigh(evidence: Record, settings: Record, least: float, inside: bool, only_jumps: bool, teaches: bool) -> None:
    """Find the rarest view, and then let each learn the row if it `teaches`.

    A departure under `least` sigmas does not matter. A row that is not `inside` the open event is weighed without it.
    """
    dither = evidence.rows * GOLDEN % 1.0 - 0.5
    evidence.highest = evidence.directed = evidence.wanted = evidence.abrupt = evidence.stuck = -math.inf
    wants_both = settings.rises and settings.falls
    is_large = abs(evidence.signals[STANDARD]) >= least
    for index in range(VIEWS):
        view, source, gain = evidence.views[index], SOURCES[index], 1.0 / WINDOWS[index]
        view.mean += gain * (evidence.signals[source] - view.mean)
        view.fresh += gain * (evidence.signals[source] - view.fresh)
        mean, grain = view.mean if inside else view.fresh, gain * evidence.grains[source]
        is_directed = wants_both or (source < NOISE and (settings.rises if mean > 0 else settings.falls))
        tail = view.tails[1 - is_directed]
        # Rounded values tie. They are scored at the harmless end of their quantum, and learned spread across it.
        size = abs(mean) - (0.0 if evidence.is_large_count else 0.5 * grain)
        found = rarity(tail, size, STUCK_SCALE if source == REPEATS else LEAST_SIGMA)
        found *= SMALL_HEARD if evidence.is_small_count else 1.0
        if teaches:
            offer(tail, max(abs(mean) + dither * grain, 0.0), evidence.rows)
        is_learning_season = evidence.improving and source == NOISE and mean < 0
        if is_learning_season or (only_jumps and source != JUMP and source != REPEATS):
            continue
        if found > evidence.highest:
            evidence.highest, evidence.strongest, evidence.sign = found, index, mean
        if not is_directed:
            continue
        evidence.directed = max(evidence.directed, found)
        if source == REPEATS:
            evidence.stuck = found
        elif is_large and gain == 1:
            evidence.abrupt = max(evidence.abrupt, found)
        elif is_large and evidence.recent_size >= least:
            evidence.wanted = max(evidence.wanted, found)
    evidence.wanted = max(max(evidence.wanted, evidence.abrupt), evidence.stuck)


@helper(counted=False)
def rarity_alone(evidence: Record, z: float) -> float:
    """How rare a lone residual is, taking the tail to be at least exponential. Nothing is learned."""
    return min(rarity(evidence.views[0].tails[0], abs(z), LONE_SCALE), LONE_SLOPE * abs(z))


@helper(counted=False)
def absorb(evidence: Record, calm: bool) -> None:
    """Learn what is usual, and refit one tail: each in its turn, so that every row costs the same."""
    rows = evidence.rows
    index = rows // 2 % VIEWS
    tail, source = evidence.views[index].tails[rows % 2], SOURCES[index]
    if tail.kept > 0:
        oldest = max(int(rows * (YOUTH if STANDARD <= source <= NOISE else 0.0)), rows - MEMORY)
        prune(tail, rows, oldest, evidence.first_void, evidence.last_void)
        refit(tail, rows - oldest, source != REPEATS, evidence.grains[source] / WINDOWS[index])
    evidence.moves += ((evidence.repeats == 0) - evidence.moves) / memory(rows, LONG_ROWS)
    if calm:
        evidence.calm_rows += 1
        jump = abs(evidence.signals[JUMP])
        evidence.usual_jump += (jump - evidence.usual_jump) / memory(evidence.calm_rows, LONG_ROWS)
        evidence.usual_size += evidence.signals[NOISE] / memory(1 + evidence.calm_rows / AGEING, LONG_ROWS)


@helper(counted=False)
def discount(evidence: Record) -> None:
    """Count the rows so far as part of the open event, so that they cannot raise another."""
    for index in range(VIEWS):
        evidence.views[index].fresh = 0.0


@helper(counted=False)
def clear(evidence: Record) -> None:
    """Drop what the event that has just closed left in the views."""
    evidence.recent_residual = 0.0
    for index in range(VIEWS):
        evidence.views[index].mean = evidence.views[index].fresh


@helper(counted=False)
def forget_errors(evidence: Record) -> None:
    """Start the views afresh, since the errors so far were the model's and not the series'."""
    evidence.recent_residual, evidence.usual_size = 0.0, MEAN_DEVIATION
    for index in range(VIEWS):
        evidence.views[index].mean = evidence.views[index].fresh = 0.0


@helper(counted=False)
def adjust(evidence: Record, noise: float) -> None:
    """After an accepted change, make room for the noise that there is now."""
    for index in range(VIEWS):
        source = SOURCES[index]
        sigma = noise if source < STANDARD else 1.0 if source < NOISE else NOISE_SIGMA if source == NOISE else 0.0
        for side in range(2):
            widen(evidence.views[index].tails[side], sigma / math.sqrt(2 * WINDOWS[index] - 1))
