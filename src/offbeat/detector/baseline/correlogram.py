"""Finds a season that the calendar does not suggest, from a running autocorrelation."""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import clip

LAGS = 384  # a day of five-minute rows, with room to see its peak
MEMORY = 4_096.0  # samples
SEARCH_EVERY = 32  # samples
CLIP = 4.0  # mean deviations
SEARCHED = 0.6  # the longest lag that is searched, as a share of the samples
NEAR_BEST = 0.9  # a peak this close to the highest is the period, and the highest a multiple of it
SAME_HILL = 1.25  # unless their lags are within this ratio
LEAST_PEAK = 0.3  # the correlation that shows a season
CHANCE = 4.0  # standard errors of a correlation
SUMMIT_PARTS = 8  # the top of a peak is fitted over this part of the period, to either side

CORRELOGRAM = record(
    recent=("f4", LAGS),  # the newest first
    products=("f4", LAGS),  # the fading sum of each sample times the one that many before
    samples=int,
    pooled=float,  # the sum of the rows that make the next sample
    pooled_rows=int,
    mean=float,
    spread=float,
)


@helper(counted=False)
def observe(gram: Record, value: float, pooling: int) -> bool:
    """Add a row, of which `pooling` make one sample, and say whether it is time to search."""
    gram.pooled += value
    gram.pooled_rows += 1
    if gram.pooled_rows < pooling:
        return False
    gram.samples += 1
    centred = gram.pooled - gram.mean
    if gram.spread > 0:
        centred = clip(centred, CLIP * gram.spread)
    gain = 1.0 / min(gram.samples, LAGS)
    gram.mean += gain * centred
    gram.pooled, gram.pooled_rows = 0.0, 0
    if gram.samples == 1:
        return False
    gram.spread += gain * (abs(centred) - gram.spread)
    recent, products = gram.recent, gram.products
    sample, keep = np.float32(centred), np.float32(1.0 - 1.0 / MEMORY)
    for lag in range(LAGS - 1, 0, -1):
        recent[lag] = recent[lag - 1]
    recent[0] = sample
    for lag in range(LAGS):
        products[lag] = keep * products[lag] + sample * recent[lag]
    return bool(gram.samples % (SEARCH_EVERY if gram.samples < MEMORY else 8 * SEARCH_EVERY) == 0)


@helper(counted=False)
def strongest_period(gram: Record) -> float:
    """The period in samples, or 0 if no lag stands out."""
    lags = min(LAGS - 1, int(gram.samples * SEARCHED))
    if gram.products[0] <= 0:
        return 0.0
    samples = float(gram.samples)
    least = max(LEAST_PEAK, CHANCE / math.sqrt(samples)) * gram.products[0]
    best, best_lag = 0.0, 0
    trough = float(gram.products[0])
    for lag in range(1, lags):
        height = gram.products[lag] * samples / (samples - lag)  # a longer lag has had fewer pairs
        trough = min(trough, height)
        is_peak = gram.products[lag - 1] < gram.products[lag] >= gram.products[lag + 1]
        if is_peak and min(height, height - trough) > least:
            on_same_hill = lag < SAME_HILL * best_lag
            if height > (best if on_same_hill else best / NEAR_BEST):
                best, best_lag = height, lag
    if best_lag == 0:
        return 0.0
    # Each multiple of the period measures it more finely than the one before.
    period, multiple = float(best_lag), 1
    while (multiple + 2 / SUMMIT_PARTS) * period + 2 < lags or multiple == 1:
        period = _summit(gram, multiple * period, period, lags) / multiple
        multiple *= 2
    return period


@helper(counted=False)
def _summit(gram: Record, near: float, period: float, lags: int) -> float:
    """The top of a parabola through the lags around `near`, fitted by least squares."""
    centre = int(near + 0.5)
    reach = max(min(int(period / SUMMIT_PARTS), lags - centre), 1)
    samples = float(gram.samples)
    mean_square = reach * (reach + 1) / 3.0
    slope = curve = curve_norm = 0.0
    for away in range(-reach, reach + 1):
        height = gram.products[centre + away] / (samples - centre - away)
        slope += away * height / (mean_square * (2 * reach + 1))
        curve += (away * away - mean_square) * height
        curve_norm += (away * away - mean_square) * (away * away - mean_square)
    if curve >= 0:
        return near
    return float(centre + clip(-0.5 * slope * curve_norm / curve, reach / 2))
