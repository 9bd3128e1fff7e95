"""Finding the lengths of a series' seasons."""

import math

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.smoothing import bridged, cells, moving_mean, quantile, quantiles, whiteness
from offbeat.seasons.cycles import foretold, seasonal_part

FEWEST_FOR_A_SEASON = 24
SAMPLE_ROWS = 1 << 15
"""A season shows in a sample this long, or in `SAMPLE_CYCLES` of its cycles, so the search costs little."""
SAMPLE_CYCLES = 16
LEAST_GAIN = 0.05
"""The share of a typical cycle's variance that the other cycles must foretell."""
SAME_SEASON, LARGEST_TILT = 0.05, 0.15
"""As shares of a lag: lags this close are one season, and drift may have moved one this far."""
MOST_SEASONS = 3
MOST_PARTS = 12
FEWEST_CYCLES = 3.8
"""A season that no calendar suggests must come round this often: chance, or a recurring fault, manages three."""


def find_periods(values: Floats, calendar_periods: tuple[float, ...] = ()) -> tuple[float, ...]:
    """The seasons that help to predict one cycle from the others, shortest first.

    The calendar's own are tried first, then the lags at which whatever is left repeats itself.
    """
    if np.count_nonzero(~np.isnan(values)) < FEWEST_FOR_A_SEASON:
        return ()
    found: list[float] = []
    left = values
    for period in sorted(calendar_periods):
        if len(values) >= 2 * period and _repeats(left, period):
            found.append(period)
            left = _without(left, period)
    while len(found) < MOST_SEASONS and (lag := _next_season(left, found)):
        found.append(lag)
        left = _without(left, lag)
    longest = max(found, default=0)
    return tuple(sorted(period if period in calendar_periods else _dividing(period, longest) for period in found))


def _next_season(values: Floats, known: list[float]) -> float | None:
    def is_new(lag: float) -> bool:
        return all(abs(lag / period - 1) > SAME_SEASON for period in known)

    repeating = (lag for lag in filter(is_new, _likely_lags(values)) if _repeats(values, lag, searched=True))
    return next(filter(is_new, (_sharpened(values, lag) for lag in repeating)), None)


def _sharpened(values: Floats, lag: float) -> float:
    """Steps and drift tilt the autocorrelation, and so move its peaks. Without them the lag is measured again."""
    if FEWEST_CYCLES * lag > SAMPLE_ROWS:
        return lag
    again = _strongest_lag(detrended(values[-SAMPLE_ROWS:], lag))
    return again if abs(again / lag - 1) < LARGEST_TILT else lag


def _dividing(period: float, longest: float) -> float:
    """A season that nearly divides the longest most likely does, and that one's length is known better."""
    parts = round(longest / period)
    return longest / parts if parts <= MOST_PARTS and abs(longest / period / parts - 1) < 0.025 else period


def detrended(values: Floats, period: float) -> Floats:
    """The values less their `cycle_mean`."""
    return values - cycle_mean(values, period)


def cycle_mean(values: Floats, period: float) -> Floats:
    """The mean over the cycle around each row, which near the ends is the first or last whole cycle."""
    reach = min(max(int(period / 2), 1), (len(values) - 1) // 2)
    level = moving_mean(values, reach)
    level[:reach], level[len(values) - reach :] = level[reach], level[-reach - 1]
    return level


def _without(values: Floats, period: float) -> Floats:
    return values - seasonal_part(detrended(values, period), (period,))


def _repeats(values: Floats, period: float, *, searched: bool = False) -> bool:
    size = max(SAMPLE_ROWS, int(SAMPLE_CYCLES * period))
    return any(_gains(values[start : start + size], period, searched) for start in _sample_starts(len(values), size))


def _sample_starts(rows: int, size: int) -> list[int]:
    """Both ends are tried, as a season may begin or cease."""
    return [0] if rows <= size else [rows - size, 0]


def _gains(values: Floats, period: float, searched: bool) -> bool:
    cyclic = detrended(values, period)
    error = cyclic - foretold(cyclic, period, outvote=False)
    width = round(period * math.ceil(min(FEWEST_FOR_A_SEASON, len(values) / 3) / period))
    before, after = (np.fmax(cells(part**2, width), 0.0).sum(axis=1) for part in (cyclic, error))
    lively = before > 1e-12 * before.max()
    if np.count_nonzero(lively) < max(2, len(before) / 4):
        return False
    # Judged cycle by cycle, so that an incident can neither hide a season nor fake one.
    gains = 1 - after[lively] / before[lively]
    # The best of many lags fits a wandering series well by luck, as its cycles hold few independent values.
    independent = len(values) * (max(whiteness(cyclic), 2 / period) if searched else 1)
    return quantile(gains, 0.5) > min(LEAST_GAIN + 2 / np.sqrt(independent), 0.8)


def _likely_lags(values: Floats) -> list[float]:
    """Candidates from the latest rows, from their differences (for a wandering level), and from the whole, pooled."""
    latest = values[-SAMPLE_ROWS:]
    lags = [_strongest_lag(latest), _strongest_lag(latest[1:] - latest[:-1])]
    if len(values) > SAMPLE_ROWS:
        width = -(-len(values) // SAMPLE_ROWS)
        pooled = _strongest_lag(moving_mean(values, width // 2)[::width])
        lags.append(pooled * width if pooled * width > SAMPLE_ROWS / 8 else 0.0)
    return list(dict.fromkeys(lag for lag in lags if lag))


def _strongest_lag(values: Floats) -> float:
    """The first lag at which the autocorrelation climbs half as far out of its trough as it ever does, or 0."""
    rows = len(values)
    wave = bridged(values - moving_mean(values, rows // 6))
    low, high = quantiles(wave, (0.002, 0.998))
    wave = wave.clip(low, high)
    padded = 1 << int(1.5 * rows).bit_length()
    spectrum = np.fft.rfft(wave - wave.mean(), padded)
    correlation = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[: rows // 2]
    if not correlation[0] > 0:
        return 0.0
    correlation /= correlation[0]
    rise = np.minimum(correlation - np.minimum.accumulate(correlation), 2 * correlation)[
        : int(rows / FEWEST_CYCLES) + 2
    ]
    if (highest := rise.max()) < 2 * LEAST_GAIN:
        return 0.0
    first = int((rise >= 0.5 * highest).argmax())
    return _refined(correlation, first + int(rise[first : first + first // 2 + 1].argmax()))


def _refined(correlation: Floats, lag: int) -> float:
    """A season need not be a whole number of rows: the peaks at its multiples give the fraction."""
    period = float(lag)
    for multiple in (2, 4, 8, 16):
        guess, slack = round(multiple * period), max(int(period / 8), 1)
        if guess + slack >= len(correlation):
            break
        peak = guess - slack + int(correlation[guess - slack : guess + slack + 1].argmax())
        if correlation[peak] < correlation[lag] / 2:
            break
        period = peak / multiple
    return float(round(period)) if abs(period - round(period)) < 0.002 * period else period
