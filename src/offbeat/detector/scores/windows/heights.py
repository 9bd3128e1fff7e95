"""A view's curve in units of its own bulk and its routine peaks, so that all views can be added up.

A view then counts for most where it is sharp: where a few places stand far above all that is routine.
"""

import math

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat._core.smoothing import median, quantiles, sampled, variance
from offbeat.detector.scores.windows.comparisons import Curve
from offbeat.detector.scores.windows.descriptions import STEPS, stride_of

PARTS = 8
ROUTINE_RANK = 2
"""Of the parts' peaks, from the lowest. One so low is still routine when most parts hold an incident."""
PEAK_WEIGHT, SPREAD_WEIGHT = 0.25, 0.6
"""A curve's unit is this much of its routine peak, and this much of its spread below that peak."""
QUARTILE_WEIGHT, BULK_SPREAD_WEIGHT = 1.5, 0.2
BULK_SHARE = 1 / 3
"""For windows the unit also leans on the bulk of the curve, by this share in logarithms."""
LEAST_UNIT, LEAST_ROW_UNIT = 1e-3, 0.3
"""Floors that keep a view of noiseless data from magnifying nothing into something."""


def add_squares(total: Floats, curve: Curve, weight: float, reference: int) -> tuple[Floats, list[float]]:
    """Add the curve's squared height above its median, in its own unit, to `total`.

    Returns that height, and what it may be measured by: the unit, its top and the median itself.
    """
    height, peaks, centre = np.empty(len(total)), np.empty(PARTS), median(sampled(curve.values))
    _heights(curve.values, centre, height, peaks)
    unit = _unit(height, sorted(peaks.tolist())[ROUTINE_RANK], curve, reference)
    _add_squares(total, height, weight / unit**2)
    return height, [2 * unit, max(peaks.max(), LEAST_UNIT) / 4, abs(centre) + 0.02]


def height_count(curve: Curve) -> int:
    """One for each row, or for each stretch between the starts of two windows."""
    return len(curve.values) + (0 if curve.length == 1 else STEPS - 1)


def _unit(height: Floats, routine: float, curve: Curve, reference: int) -> float:
    quartile, high = quantiles(sampled(height), (0.75, 0.99))
    # Among single rows even the routine peaks may be incidents, and frequent ones.
    routine = min(max(routine, 0.0), 2 * high if curve.length == 1 else math.inf)
    spread = math.sqrt(variance(height, routine))
    normal = height[: max(reference // stride_of(curve.length) - STEPS, 0)]
    unit = PEAK_WEIGHT * (max(normal.max(), 0.0) if len(normal) else routine) + SPREAD_WEIGHT * spread
    if curve.length == 1:
        return max(unit, LEAST_ROW_UNIT)
    bulk = QUARTILE_WEIGHT * max(quartile, 0.0) + BULK_SPREAD_WEIGHT * spread
    return max(math.pow(unit, 1 - BULK_SHARE) * math.pow(bulk, BULK_SHARE), LEAST_UNIT)


@kernel
def _heights(values: Floats, centre: float, height: Floats, peaks: Floats) -> None:
    """Each stretch's mean height among the windows that cover it, and the peak of each of `PARTS` equal parts."""
    covering = len(height) - len(values) + 1
    for part in range(PARTS):
        peaks[part] = -np.inf
        for stretch in range(part * len(height) // PARTS, (part + 1) * len(height) // PARTS):
            total = 0.0
            for window in range(stretch - covering + 1, stretch + 1):
                value = values[np.uint64(min(max(window, 0), len(values) - 1))]
                total += 0.0 if np.isnan(value) else value - centre
            height[stretch] = total / covering
            peaks[part] = max(peaks[part], height[stretch])


@kernel
def _add_squares(total: Floats, height: Floats, weight: float) -> None:
    for stretch in range(len(height)):
        total[stretch] += weight * max(height[stretch], 0.0) ** 2
