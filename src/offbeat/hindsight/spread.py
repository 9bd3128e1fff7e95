"""The size of the noise at each row: it follows the regime, the expected value and the phase."""

import numpy as np

from offbeat.arrays import Floats, Ints
from offbeat.compiled import kernel
from offbeat.smoothing import quantiles, sampled

LEVEL_BINS = 24
PHASE_BINS = 48
ROWS_PER_BIN = 30
LARGEST_RATIO = 3.0
"""No residual counts for more than this many sigmas, so that incidents do not widen the band."""
LEAST_FACTOR = 0.3


def regime_scale(residual: Floats, regimes: list[slice], least_noise: float) -> Floats:
    """Sigma within each regime, from the median size of its residuals, or from larger ones where most are zero."""
    scale = np.empty(len(residual))
    for regime in regimes:
        middle, high = quantiles(np.abs(sampled(residual[regime])), (0.5, 0.9))
        scale[regime] = max(middle / 0.6745, high / 4, least_noise)
    return scale


def noise_factor(residual: Floats, guide: Floats, clock: Ints, periods: tuple[float, ...]) -> Floats:
    """How much wider than its regime's each row's noise is, given its `guide` value and its phase in each season."""
    size = np.abs(residual) / regime_scale(residual, [slice(None)], 1e-12)
    most = max(len(size) // ROWS_PER_BIN, 1)
    bins = min(LEVEL_BINS, most)
    keys = [np.searchsorted(quantiles(sampled(guide), tuple(np.arange(1, bins) / bins)), guide)]
    for period in periods:
        bins = min(PHASE_BINS, int(period), most)
        keys.append((clock * (bins / period)).astype(np.int64) % bins)
    factor = np.ones(len(size))
    for key in keys:
        _refine(factor, size, key, int(key.max()) + 1)
    return factor.clip(min=LEAST_FACTOR, out=factor)


def _refine(factor: Floats, size: Floats, key: Ints, bins: int) -> None:
    """Multiply by each bin's mean over the mean of all, shrunk by what chance explains (James and Stein)."""
    counts, sums, squares = moments = np.zeros((3, bins))
    _tally(size, factor, key, moments)
    if not sums.sum() > 1e-12:
        return
    mean = sums.sum() / counts.sum()
    variance, counts = squares.sum() / counts.sum() - mean**2, counts + 1
    excess = (sums + mean) / counts / mean - 1
    # Twice the variance of independent rows, as neighbours' noise is seldom that.
    chance = 2 * max(variance, 0.0) / mean**2 / counts
    real = max((excess**2 - chance) @ counts / counts.sum(), 0.0)
    factor *= (1 + excess * real / (real + chance + 1e-12))[key]


@kernel
def _tally(size: Floats, factor: Floats, key: Ints, moments: Floats) -> None:
    """For each bin, the count, the sum and the sum of squares of the sizes that the factor leaves."""
    for row in range(len(size)):
        if not np.isnan(size[row]):
            left = min(size[row] / factor[row], LARGEST_RATIO)
            moments[0, key[row]] += 1
            moments[1, key[row]] += left
            moments[2, key[row]] += left * left
