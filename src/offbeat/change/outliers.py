"""Telling brief excursions from regimes."""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.scale import rolling_median

_WINDOW = 7
"""An excursion of up to three rows is an outlier, not a regime."""
_SLOPE_WINDOW, _PLAIN_SLOPE = 21, 2.0
"""A slope is plain if the median of so many steps is this many times their median distance from it."""
_SLOPES_PER_LAG = 32
"""Slopes over a long lag change slowly, so a sample of them serves."""
_USUAL_STEP = 0.9
"""A quantile. The larger steps may be changes or outliers."""
_OUTLYING_STEPS = 1.75
"""In usual steps: four standard deviations of Gaussian noise."""
_FEWEST_STEPS = 20
"""A series that moves less often than this has no noise: every excursion is an outlier."""


def without_outliers(channel: Floats) -> Floats:
    """Hampel's filter, whose running median keeps the edge of a step."""
    present = ~np.isnan(channel)
    values = channel[present]
    # Only the rows that move count, or else every event of a sparse count would be an outlier.
    steps = np.abs(np.diff(values))
    steps = steps[steps > 0]
    has_noise = len(steps) >= min(_FEWEST_STEPS, len(values) / 2)
    limit = _OUTLYING_STEPS * np.quantile(steps, _USUAL_STEP, method="lower") if has_noise else 0.0
    medians = running_median(values)
    cleaned = channel.copy()
    cleaned[present] = np.where(np.abs(values - medians) > limit, medians, values)
    return cleaned


def largest_excursion(channel: Floats) -> float:
    values = channel[~np.isnan(channel)]
    return float(np.abs(values - running_median(values)).max())


def running_median(values: Floats, window: int = _WINDOW, lag: int = 1) -> Floats:
    """Along the local slope, where that is plain. Beside a spike or a step, a median of the values lags a trend.

    Slopes are measured over `lag` rows, so a season of that length has no part in them.
    """
    steps = np.full(len(values), np.nan)
    steps[(lag + 1) // 2 :][: len(values) - lag] = (values[lag:] - values[:-lag]) / lag
    stride = max(lag // _SLOPES_PER_LAG, 1)
    steps, reach = steps[::stride], max(_SLOPE_WINDOW, 2 * (window // stride) - 1)
    slope = rolling_median(steps, reach, centred=True)
    doubt = rolling_median(np.abs(steps - slope), reach, centred=True)
    trend: Floats = np.where(np.abs(slope) > _PLAIN_SLOPE * doubt, slope, 0.0).repeat(stride)[: len(values)].cumsum()
    return trend + rolling_median(values - trend, min(window, len(values) // 4 | 1), centred=True)
