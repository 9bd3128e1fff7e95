"""Kalman filters for a level, a trend and a season that each wander."""

import math
from itertools import product

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.checks import above, whole
from offbeat._core.errors import OffbeatError
from offbeat.expected.statespace import DIFFUSE, StateSpace, System

LOG_RATIOS = (-30.0, 15.0)
STARTS = {"level": (-8, -4, -1, 3), "trend": (-16, -7), "season": (-12, -5)}
"""Where to try each log ratio of a variance to that of the noise, since the likelihood is flat at both extremes."""


class Kalman(StateSpace):
    """The basic structural model (Harvey, 1989): a level, and optionally a `trend` and a season, under noise.

    The season is a sum of `harmonics` waves, so `period` may be long or fractional, and a row costs O(harmonics²). A
    filter passes on only part of an anomaly, so its `limit` is wider than other forecasters'.

    Parameters
    ----------
    period
        The rows in one season. With 1 there is no season.
    trend
        Whether the level has a slope.
    harmonics
        The most waves in the season.
    variances
        Those of "noise", "level", "trend" and "season". Unless given, `fit` finds them by maximum likelihood.
    limit
        A value more than this many sigmas from its forecast is scored, and then treated as missing.
    patience
        After this many such values in a row, the model moves to the new level. By default a period, and at least 30.

    Examples
    --------
    >>> x = 5 * np.sin(np.arange(200) * np.pi / 2) + np.random.default_rng(0).normal(0, 0.1, 200) + 20
    >>> Kalman(period=4).warm(x).update([20, 25, 20, 15]).expected.round()
    array([20., 25., 20., 15.])
    """

    def __init__(
        self,
        period: float = 1,
        *,
        trend: bool = False,
        harmonics: int = 6,
        variances: dict[str, float] | None = None,
        limit: float = 5.0,
        patience: int | None = None,
    ) -> None:
        period = above(period, "period", 1, or_equal=True)
        super().__init__(round(period), limit, patience)
        self.cycle, self.trend = period, bool(trend)
        self.harmonics = min(whole(harmonics, "harmonics"), int(period // 2))
        self._given = variances is not None
        self._shares = np.ones(len(self._parts))
        if variances is not None:
            given = np.array([variances.get(part, math.nan) for part in self._parts], np.float64)
            if len(variances) != given.size or not ((given >= 0).all() and 0 < given.sum() < math.inf):
                raise OffbeatError(f"variances must give {' and '.join(self._parts)}: none negative, not all zero.")
            self._shares, self.noise = given / given.sum(), math.sqrt(given.sum())
            self._rewind(self.limit * self.noise)

    @property
    def variances(self) -> dict[str, float]:
        return dict(zip(self._parts, (self._shares * self.noise**2).tolist(), strict=True))

    @property
    def warm_up(self) -> int:
        # A wave two rows long has no second state to learn.
        return 1 + self.trend + 2 * self.harmonics - (2 * self.harmonics == self.cycle)

    @property
    def _parts(self) -> list[str]:
        return ["noise", "level"] + ["trend"] * self.trend + ["season"] * bool(self.harmonics)

    def _estimate(self, values: Floats) -> None:
        def adopt(log_ratios: Floats) -> None:
            ratios = np.exp([0.0, *log_ratios])
            self._shares = ratios / ratios.sum()

        if not self._given:
            starts = list(product(*(STARTS[part] for part in self._parts[1:])))
            self._maximise_likelihood(values, adopt, starts, LOG_RATIOS)

    def _final_noise(self, clean: Floats, robust_noise: float) -> float:
        return self.noise if self._given else super()._final_noise(clean, robust_noise)

    def _system(self) -> System:
        first_wave = 1 + self.trend
        size = first_wave + 2 * self.harmonics
        transition, loading = np.eye(size), np.zeros(size)
        transition[0, :first_wave] = loading[0] = loading[first_wave::2] = 1
        for harmonic, at in enumerate(range(first_wave, size, 2), start=1):
            angle = 2 * math.pi * harmonic / self.cycle
            transition[at : at + 2, at : at + 2] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
        shocks = np.full(size, self._shares[-1])
        shocks[:first_wave] = self._shares[1 : 1 + first_wave]
        known = self.warm_up
        loading, transition = loading[:known], transition[:known, :known]
        return System(transition, np.diag(shocks[:known]), loading, float(self._shares[0]), DIFFUSE * np.eye(known))


class LocalLevel(Kalman):
    """A level that wanders, under noise (Durbin and Koopman, 2012), in O(1) a row. `z` holds the innovations.

    Parameters
    ----------
    variances
        Those of "noise" and "level". Unless given, `fit` finds them by maximum likelihood.
    limit
        A value more than this many sigmas from its forecast is scored, and then treated as missing.
    patience
        After this many such values in a row, the model moves to the new level. By default a period, and at least 30.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=300).cumsum()
    >>> x[200] += 20
    >>> np.flatnonzero(abs(LocalLevel().fit(x).update(x).z) > 4)
    array([200])
    """

    def __init__(
        self, *, variances: dict[str, float] | None = None, limit: float = 5.0, patience: int | None = None
    ) -> None:
        super().__init__(variances=variances, limit=limit, patience=patience)
