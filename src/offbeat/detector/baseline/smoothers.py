"""The fast forecast: exponential smoothers of many speeds side by side, weighed by their likelihood.

They follow what the seasons leave. Each has a level, a damped slope, and a share of its last error that lingers.
"""

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import memory

LEVEL_GAINS, LINGERING, SLOPE_GAINS = np.array(
    [
        *((gain, 0, 0) for gain in (0.002, 0.02, 0.08, 0.25, 0.55, 1)),
        *((0.002, share, 0) for share in (0.4, 0.75, 0.93)),
        *((0.05, share, 0) for share in (0.4, 0.75)),
        (0.25, 0.4, 0),
        *((gain, 0, slope) for gain, slope in ((0.3, 0.03), (0.7, 0.1), (1, 0.35), (1, 0.9))),
    ]
).T.copy()
DAMPING = 0.9
SMOOTHERS = len(LEVEL_GAINS)
MEMORY = 500.0  # rows, of the losses
SHARPEST = 6  # a weight is the ratio of the losses squared up to this many times: a likelihood of 128 rows
WORST = 3.0  # sigmas: no error costs more

BANK = record(
    levels=(float, SMOOTHERS),
    slopes=(float, SMOOTHERS),
    residuals=(float, SMOOTHERS),
    losses=(float, SMOOTHERS),
    weights=(float, SMOOTHERS),
    rows=int,
    forecast=float,
    persistence=float,  # the share of an error that the next forecast takes up, and the share that its slope does
    bending=float,
)


@helper(counted=False, fastmath={"reassoc"})
def smooth(bank: Record, error: float, sigma: float, learns: bool) -> None:
    """Move on by one row, which was `error` above the forecast; or coast past one that teaches nothing."""
    levels, slopes, residuals, losses, weights = bank.levels, bank.slopes, bank.residuals, bank.losses, bank.weights
    bank.rows += learns
    value, worst, share = bank.forecast + error, (WORST * sigma) ** 2, 1.0 * learns
    reach = WORST * sigma
    gain, forecast = share / memory(1 + bank.rows / 2, MEMORY), 0.0
    for each in range(SMOOTHERS):
        trend, lingering = levels[each] + slopes[each], LINGERING[each] * residuals[each]
        miss = share * (value - trend - lingering)
        losses[each] += gain * (min(miss * miss, worst) / worst - losses[each])
        levels[each] = trend + LEVEL_GAINS[each] * miss
        slopes[each] = DAMPING * slopes[each] + SLOPE_GAINS[each] * min(max(miss, -reach), reach)
        residuals[each] = lingering + (1 - LEVEL_GAINS[each]) * miss
        forecast += weights[each] * (levels[each] + slopes[each] + LINGERING[each] * residuals[each])
    bank.forecast = forecast
    if learns and (bank.rows < 2**SHARPEST or bank.rows % 16 == 0):
        reweigh(bank)


@helper(counted=False)
def reweigh(bank: Record) -> None:
    losses, weights = bank.losses, bank.weights
    least = 1.0
    for each in range(SMOOTHERS):
        least = min(least, losses[each])
    for each in range(SMOOTHERS):
        weights[each] = (least + 1e-9) / (losses[each] + 1e-9)
    for squaring in range(SHARPEST):
        if bank.rows > 4 << squaring:
            for each in range(SMOOTHERS):
                weights[each] = weights[each] * weights[each] if weights[each] > 1e-9 else 0.0
    total = bank.forecast = bank.persistence = bank.bending = 0.0
    for each in range(SMOOTHERS):
        total += weights[each]
    for each in range(SMOOTHERS):
        weights[each] /= total
        lingering = LINGERING[each]
        bank.forecast += weights[each] * (bank.levels[each] + bank.slopes[each] + lingering * bank.residuals[each])
        bank.persistence += weights[each] * (LEVEL_GAINS[each] + lingering * (1 - LEVEL_GAINS[each]))
        bank.bending += weights[each] * SLOPE_GAINS[each]


@helper(counted=False)
def reposition(bank: Record, factor: float, shift: float) -> None:
    """Multiply every forecast, and add to it."""
    for each in range(SMOOTHERS):
        bank.levels[each] = factor * bank.levels[each] + shift
        bank.slopes[each] *= factor
        bank.residuals[each] *= factor
    bank.forecast = factor * bank.forecast + shift
