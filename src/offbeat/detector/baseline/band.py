"""What counts as no departure at all, and the band about that."""

import math
import sys

from offbeat._core.compiled import helper
from offbeat._core.records import Record
from offbeat.detector.baseline.holidays import holiday_range
from offbeat.detector.baseline.model import from_even, to_even
from offbeat.detector.baseline.transform import steepness

STRAYED = 2.0  # slow sigmas: a fast forecast further from the slow one may have been led astray
LARGEST = sys.float_info.max


@helper(counted=False)
def set_range(baseline: Record, is_holiday: bool) -> float:
    """Set the range of even values that are all as good as expected, and return the likeliest in units."""
    reach = STRAYED * math.sqrt(baseline.slow_square + baseline.sigma**2)
    baseline.low = min(baseline.fast - max(baseline.echo, 0.0), baseline.slow + reach)
    baseline.high = max(baseline.fast - min(baseline.echo, 0.0), baseline.slow - reach)
    if not is_holiday:
        return float(baseline.expected)
    swing = math.sqrt(baseline.line.yy) + STRAYED * baseline.sigma if baseline.is_signed else 0.0
    low, expected, high = holiday_range(baseline.holidays, baseline.expected, swing)
    baseline.low, baseline.high = to_even(baseline, low), to_even(baseline, high)
    return expected


@helper(counted=False)
def set_band(baseline: Record, row: Record, expected: float, down: float, up: float) -> None:
    """The band reaches so many sigmas `down` and `up`, and stays within what the values can be.

    It widens over missing rows, but not during an event.
    """
    sigma = math.sqrt(baseline.sigma**2 + baseline.vagueness**2 + baseline.doubt * (not baseline.is_frozen))
    unit = baseline.transform.unit
    lower = from_even(baseline, baseline.low - down * sigma - baseline.below - baseline.quantum / 2)
    upper = from_even(baseline, baseline.high + up * sigma + baseline.above + baseline.quantum / 2)
    # A heavy tail of logarithms would otherwise reach far beyond anything that the series has done.
    span = (
        max(baseline.highest, expected)
        - min(baseline.lowest, expected)
        + 3 * (baseline.raw_error + baseline.vagueness / steepness(baseline.transform, expected))
        + baseline.noise.quantum
    )
    upper = (
        min(upper, max(baseline.highest, expected) + span) if baseline.transform.chosen and not row.holiday else upper
    )
    floor, ceiling = -LARGEST if baseline.is_signed else 0.0, _ceiling(baseline)
    row.expected = min(max(expected * unit, floor), ceiling)
    row.lower, row.upper = min(max(lower * unit, floor), ceiling), min(max(upper * unit, floor), ceiling)


@helper(counted=False)
def _ceiling(baseline: Record) -> float:
    """Values that have come over half way to 1 or to 100, and have never passed it, are shares or percentages."""
    highest = baseline.record * baseline.transform.unit * (1 - 1e-12)
    return LARGEST if baseline.is_signed else 1.0 if 0.5 < highest <= 1 else 100.0 if 50 < highest <= 100 else LARGEST
