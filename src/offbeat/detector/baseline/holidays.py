"""What holidays do to a series: a factor on the expected value, and how much it varies among them."""

import math

from offbeat._core.compiled import helper
from offbeat._core.durations import DAY
from offbeat._core.records import Record, record
from offbeat._core.running import clip

FIRST_LEEWAY = 1.3  # as a logarithm: before any has been seen, a holiday may have a quarter of the usual, or four times
DEVIATIONS = 3.0
MEMORY = 20.0  # holidays

HOLIDAYS = record(days=float, effect=float, deviation=float)


@helper(counted=False)
def holiday_range(holidays: Record, expected: float, swing: float) -> tuple[float, float, float]:
    """The lowest, likeliest and highest level. Where zero means nothing, a `swing` stands in for the factor."""
    leeway = (FIRST_LEEWAY + holidays.days * DEVIATIONS * holidays.deviation) / (1 + holidays.days)
    if swing > 0:
        return expected - FIRST_LEEWAY * swing, expected, expected + FIRST_LEEWAY * swing
    effect = holidays.effect * min(holidays.days, 1.0)
    # Some holidays are worked like any other day.
    low, high = min(effect - leeway, 0.0), max(effect + leeway, 0.0)
    return expected * math.exp(low), expected * math.exp(effect), expected * math.exp(high)


@helper(counted=False)
def learn_holiday(holidays: Record, value: float, expected: float, step: int) -> None:
    if value > 0 and expected > 0:
        share = min(step / DAY, 1.0)
        holidays.days = min(holidays.days + share, MEMORY)
        error = clip(math.log(value / expected), 2 * FIRST_LEEWAY) - holidays.effect
        holidays.effect += error * share / holidays.days
        deviation = abs(error) if holidays.days > share else FIRST_LEEWAY / DEVIATIONS
        holidays.deviation += (deviation - holidays.deviation) * share / holidays.days
