"""The noise of a series: its regimes, or its dependence on the level, whichever explains the residuals' sizes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.arrays import Floats
from offbeat.hindsight.changes import LEAST_NOISE_RATIO, Change, noise_changes, regimes_of, without_excursions
from offbeat.hindsight.horizons import Horizons
from offbeat.hindsight.seasonal import Seasons
from offbeat.hindsight.spread import LEVEL_BINS, noise_factor, regime_scale
from offbeat.hindsight.units import LEAST_NOISE
from offbeat.smoothing import sampled

LARGEST_SIGMAS = 4


@dataclass(frozen=True)
class Noise:
    sigma: Floats
    """That of each row's regime."""
    factor: Floats
    """What the row's expected value and phase make of it."""
    changes: list[Change]

    @classmethod
    def fit(cls, residual: Floats, guide: Floats | None, seasons: Seasons, horizons: Horizons) -> Self:
        rows, longest = len(residual), int(max(seasons.periods, default=0))
        factor = np.ones(rows) if guide is None else noise_factor(residual, guide, seasons.clock.ticks, seasons.periods)
        even = residual / factor
        # With few cycles each row has a vote in its own season, and the residuals' sizes say little.
        found = noise_changes(even, max(horizons.stay, longest), LEAST_NOISE) if rows >= 4 * longest else []
        changes = without_excursions(found, horizons.excursion)[0]
        return cls(regime_scale(even, regimes_of(rows, changes), LEAST_NOISE), factor, changes)

    @property
    def scale(self) -> Floats:
        return self.sigma * self.factor

    def loss(self, residual: Floats) -> float:
        """Minus the Gaussian log likelihood, in which no row counts for more than `LARGEST_SIGMAS`."""
        scale = self.scale
        return float(np.nansum(np.log(scale) + np.minimum(np.abs(residual) / scale, LARGEST_SIGMAS) ** 2 / 2))


def fit_noise(residual: Floats, level: Floats | None, season: Floats, seasons: Seasons, horizons: Horizons) -> Noise:
    """`level` is None where it barely moves."""
    by_season = season if seasons.periods else None
    if level is None:
        return Noise.fit(residual, by_season, seasons, horizons)
    noise = Noise.fit(residual, level + season, seasons, horizons)
    if np.ptp(np.log(sampled(noise.factor))) < np.log(LEAST_NOISE_RATIO):
        return noise
    # A trend sorts the rows by time, and so explains away a change of the noise, though at a cost for each bin.
    rival = Noise.fit(residual, by_season, seasons, horizons)
    is_better = (rival.changes or noise.changes) and rival.loss(residual) < noise.loss(residual) + LEVEL_BINS
    return rival if is_better else noise
