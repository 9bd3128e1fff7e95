"""The flat or sloping pieces that a list of changes fits to one channel, and what they leave unexplained."""

from collections.abc import Sequence

import numpy as np

from offbeat._core.arrays import Floats

# A transform of more rows than this costs more than a few lags taken one by one. If the correlation outlasts those,
# the means of several rows have the same long-run variance.
_LONG, _NEAR_LAGS, _POOLED = 16_384, 32, 16


class Pieces:
    """Least squares within each segment. Missing rows are left out, so `residuals` has one entry for each value."""

    def __init__(self, values: Floats, changes: Sequence[int], *, sloped: bool) -> None:
        self.rows = np.flatnonzero(~np.isnan(values))
        self.counts = np.diff(np.searchsorted(self.rows, [0, *changes, len(values)]))
        present = values[self.rows]
        self.means = self._average(present)
        self.residuals = present - self._spread(self.means)
        self.centres = self._average(self.rows)
        self.slopes = np.zeros(len(self.counts))
        if sloped:
            times = self.rows - self._spread(self.centres)
            np.divide(
                self._average(times * self.residuals), self._average(times**2), self.slopes, where=self.counts > 1
            )
            self.residuals -= times * self._spread(self.slopes)
        self.variances = self._average(self.residuals**2)

    def standardised(self) -> Floats:
        """The residuals in units of their own segment's spread."""
        return self.residuals / self._spread(np.sqrt(np.where(self.variances > 0, self.variances, 1.0)))

    def _spread(self, per_segment: Floats) -> Floats:
        return np.repeat(per_segment, self.counts)

    def _average(self, per_value: np.ndarray) -> Floats:
        filled = self.counts > 0
        firsts = np.cumsum(self.counts) - self.counts
        averages = np.full(len(self.counts), np.nan)
        averages[filled] = np.add.reduceat(per_value, firsts[filled]) / self.counts[filled]
        return averages


def correlation_time(residuals: Floats) -> float:
    """How many rows hold the information of one: 1 for white noise, (1 + r) / (1 - r) for an AR(1).

    Geyer's (1992) initial monotone sequence. It stops at the first fall to 0, which fitting a segment forces.

    >>> round(correlation_time(np.repeat(np.random.default_rng(0).normal(size=2000), 10)))
    10
    """
    size = len(residuals)
    if size < 2 or (variance := residuals.var()) == 0:
        return 1.0
    centred = residuals - residuals.mean()
    if size <= _LONG:
        spectrum = np.fft.rfft(centred, 1 << (size + size // 2).bit_length())
        covariance = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[: size // 4 * 2]
        pairs = covariance[::2] + covariance[1::2]
    else:
        pairs = np.zeros(_NEAR_LAGS // 2)
        for index, lag in enumerate(range(0, _NEAR_LAGS, 2)):
            pairs[index] = centred[lag:] @ centred[: size - lag] + centred[lag + 1 :] @ centred[: -lag - 1]
            if pairs[index] <= 0:
                break
        else:
            means = centred[: size // _POOLED * _POOLED].reshape(-1, _POOLED).mean(axis=1)
            return max(float(_POOLED * means.var() / variance) * correlation_time(means), 1.0)
    return max(float(2 * np.minimum.accumulate(pairs).clip(0).sum() / (size * variance) - 1), 1.0)
