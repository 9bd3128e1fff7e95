"""Taking the seasons off a series, and telling whether they were real."""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.smoothing import quantile
from offbeat.change.outliers import running_median, without_outliers
from offbeat.change.penalty import ROUNDING, SEASON_ERROR, Fit, best_fit, fitted
from offbeat.change.pieces import correlation_time
from offbeat.seasons import detrended, find_periods, seasonal_part

_REFITS = 2
_FEW_CYCLES, _MUCH_WORSE, _WHITE = 6, 4.0, 2.0
"""A few bends can pass for so many cycles. That season leaves this many times the variance that they do, while they
leave noise with a correlation time under this."""
_STEEP = 0.9
"""A quantile of a season's steps."""
_MISFIT_ECHO = 0.3
"""A correlation with the cycle before. That of noise is below 0, since the season was fitted to both."""


def without_seasons(raw: Floats, cleaned: Floats) -> tuple[Floats, list[float]]:
    """One channel, given with its outliers and without: what its seasons and outliers leave, and their lengths."""
    periods = []
    for period in find_periods(cleaned):
        cyclic = detrended(cleaned, period)
        season = seasonal_part(cyclic, (period,))
        # A wandering series can seem to repeat in the sample that is searched, but not over its whole length.
        if np.nanmean(np.abs(cyclic - season)) < np.nanmean(np.abs(cyclic)):
            # A mean smears each step into the season, and a season's own peaks can pass for outliers. So try again.
            for _ in range(_REFITS):
                rest = without_outliers(raw - season)
                level = running_median(rest, 2 * round(period) + 1, round(period))
                season = seasonal_part(rest + season - level, (period,))
            raw = raw - season
            cleaned = without_outliers(raw)
            periods.append(period)
    return cleaned, periods


def seasonal_fit(adjusted: Floats, picture: Floats, cycle: float, plain: Fit) -> Fit | None:
    """The best fit to what the seasons leave, or None if the `plain` fit to the whole picture is the truer one."""
    plain_misfit = np.maximum(plain.unexplained, ROUNDING**2)
    # A level that switches back and forth at even intervals repeats too, but then its steps alone fit as well.
    if not plain.sloped and np.mean(fitted(adjusted, plain.changes, sloped=False).unexplained / plain_misfit) >= 1:
        return None
    fit = best_fit(adjusted, picture, cycle)
    is_doubtful = len(picture) < _FEW_CYCLES * cycle and np.mean(fit.unexplained / plain_misfit) > _MUCH_WORSE
    return None if is_doubtful and all(correlation_time(part.residuals) < _WHITE for part in plain.channels) else fit


def noise_of(residuals: Floats, season: Floats, periods: tuple[float, ...]) -> Floats:
    """One channel's residuals in whole units of the least that can be noise, or NaN if they are the season's misfit."""
    grain = SEASON_ERROR if periods else ROUNDING
    if any(period % 1 for period in periods):
        # Cycles are then lined up to the nearest row, so errors of up to half a step of the season are no noise.
        grain += quantile(np.abs(np.diff(season)), _STEEP)
    noise = np.round(residuals / grain)
    echoes = [np.nansum(noise[round(period) :] * noise[: -round(period)]) for period in periods]
    return np.full(len(noise), np.nan) if max(echoes, default=0) > _MISFIT_ECHO * np.nansum(noise**2) else noise
