"""The size of the fast forecast's errors: overall, by the phase of the shortest season, and at least."""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import AGEING, MEAN_DEVIATION, memory

MEMORY = 500.0  # rows
WORST = 4.5  # sigmas: no error counts for more
PHASES = 24
PHASE_PRIOR, PHASE_MEMORY = 10.0, 150.0  # rows of each phase
QUIETEST_PHASE = 0.2
ROUNDING = 0.35  # the variance that a move of one quantum leaves, in squared quanta
CHANCE_REPEATS = 2  # so many equal values are no evidence
RUN_PRIOR = 12.0  # repeats: until there have been about so many, a run ends as often as the series moves
SUREST_MOVE = 0.95  # no series is taken to move more surely than this
FAINTEST = 1e-6  # of the value: what is smaller is arithmetic

NOISE = record(
    rows=int,
    sigma=float,
    square=float,  # the mean squared error in sigmas, which usual jumps raise well above 1
    phase=int,
    excesses=("f4", PHASES),  # by what share the noise at each phase exceeds the overall noise
    looks=("i4", PHASES),
    quantum=float,  # the smallest move seen, in units
    moves=float,  # the share of rows that differ from the one before
    unsticks=float,  # the share of the rows after a repeat that do, and how many of those there have been
    repeats=float,
    singles=float,  # the recent rows that were one quantum, and more
    multiples=float,
    run=int,  # of repeats, up to this row
    roughness=float,  # the mean step of what the seasons leave
    residual=float,
    previous=float,
    seen=int,
)


@helper(counted=False)
def notice(noise: Record, value: float, is_new: bool) -> None:
    """Learn how the values are rounded, and how they repeat."""
    move = abs(value - noise.previous) if noise.seen > 0 else 0.0
    is_repeat = move <= 1e-14 * abs(value)
    if not is_repeat and not 0 < noise.quantum <= move:
        noise.quantum = move
    if noise.run > 0 and not is_repeat and is_new:
        # A run is learned once it is over, so that it cannot excuse itself. Even so it counts for little if it is long.
        rows = min(noise.run, 3 + 3 / max(noise.unsticks if noise.repeats > 0 else noise.moves, 1e-4))
        noise.repeats = min(noise.repeats + rows, 8 * MEMORY)
        noise.unsticks += (1 - rows * noise.unsticks) / max(noise.repeats, rows)
    noise.previous, noise.run = value, noise.run + 1 if is_repeat and noise.seen > 0 else 0
    noise.seen += 1


@helper(counted=False)
def stickiness(noise: Record) -> float:
    """How unlikely the present run of equal values is, as the Gaussian sigmas that are as unlikely."""
    if noise.run <= CHANCE_REPEATS:
        return 0.0
    ending = min((noise.repeats * noise.unsticks + RUN_PRIOR * noise.moves) / (noise.repeats + RUN_PRIOR), noise.moves)
    return math.sqrt(2 * (CHANCE_REPEATS - noise.run) * math.log1p(-SUREST_MOVE * ending))


@helper(counted=False)
def sigma_now(noise: Record, quantum: float, level: float) -> float:
    """`quantum` and `level` are on the even scale."""
    rounding = quantum * math.sqrt(ROUNDING * max(noise.moves, 1 / (noise.rows + 2)))
    factor = max(1 + noise.excesses[noise.phase], QUIETEST_PHASE)
    return float(max(max(noise.sigma * factor, rounding), FAINTEST * (1 + abs(level))))


@helper(counted=False)
def learn_noise(noise: Record, error: float, residual: float, sigma: float) -> None:
    noise.rows += 1
    gain, size = 1 / memory(2 + noise.rows / AGEING, MEMORY), min(abs(error), WORST * sigma) / MEAN_DEVIATION
    noise.moves += ((noise.run == 0) - noise.moves) / memory(noise.rows, 8 * MEMORY)
    keep, quanta = 1 - 1 / (8 * MEMORY), noise.previous / noise.quantum
    noise.singles, noise.multiples = (
        keep * noise.singles + (0.5 < quanta < 1.5),
        keep * noise.multiples + (quanta >= 1.5),
    )
    noise.square += gain * (min(error * error / (sigma * sigma), 400.0) - noise.square)
    noise.roughness += gain * (min(abs(residual - noise.residual), 3 * WORST * sigma) - noise.roughness)
    noise.residual = residual
    if noise.sigma > 0:
        telling = min(1.5 * noise.moves + 0.01, 1.0)  # a row of sparse counts says little
        noise.looks[noise.phase] += noise.looks[noise.phase] < PHASE_MEMORY
        excess = min(size / noise.sigma, PHASES) - 1
        noise.excesses[noise.phase] += (
            (excess - noise.excesses[noise.phase]) * telling / (noise.looks[noise.phase] + PHASE_PRIOR)
        )
    noise.sigma += gain * (size - noise.sigma)
