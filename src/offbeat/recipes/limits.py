"""A recipe's threshold: from standardised residuals to scores, and from the budget to a limit."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real

import numpy as np

from offbeat._core.arrays import Floats, runs
from offbeat._core.checks import signs
from offbeat._core.errors import OffbeatError
from offbeat.scale import median
from offbeat.threshold import Spot, conformal, gaussian, gaussian_score, peaks_over_threshold, prediction_interval
from offbeat.threshold.pareto import MIN_PEAKS, tail_base
from offbeat.verdict import Task

Rule = Callable[..., float] | type[Spot] | float
"""`gaussian`, a function of (scores, p), `Spot`, or a fixed number of sigmas."""

AMPLE_PEAKS, LEVELS = 250, (0.8, 0.98)
DISTRUST = 0.05
"""Without reference rows, this share of a tail's peaks may be anomalies."""
KNOTS = 16
RAREST = 1e-300
LIKELIEST = 0.4
"""A looser probability than this would put a one-sided limit at or below the centre."""


def chance(threshold: float, most: float = 0.5) -> float:
    """The probability of a false alarm on each row that a score stands for."""
    return float(np.clip(10.0**-threshold, RAREST, most))


class Limits:
    """A rule's limit at each probability up to the budget's, read backwards, gives every residual its score."""

    def __init__(self, rule: Rule, z: Floats, task: Task) -> None:
        self._direction, self._gaussian = task.direction, rule in (gaussian, prediction_interval)
        self._spot: Spot | None = None
        self._lowest = 0.0
        p = chance(task.threshold, LIKELIEST)
        self._scores = np.linspace(0, -np.log10(p), KNOTS + 1)
        if self._gaussian or isinstance(rule, Real):
            self.limit = float(rule) if isinstance(rule, Real) else gaussian(p, task.direction)
            self._knots = np.linspace(0, self.limit, KNOTS + 1)
            return
        assert callable(rule)
        extents = self.extent(z[~np.isnan(z)])
        if rule is conformal and not task.reference:
            raise OffbeatError("A conformal threshold needs normal rows to learn from; give them as reference.")
        limit_at: Callable[..., float] = rule  # type: ignore[assignment]
        level = float(np.clip(1 - AMPLE_PEAKS / extents.size, *LEVELS))
        peaks = extents
        if rule is Spot or rule is peaks_over_threshold:
            peaks = extents if task.reference else _one_peak_per_run(extents, level)
            limit_at = partial(self._tail_limit, level=level, distrust=0 if task.reference else DISTRUST)
        limits = [limit_at(peaks, 10.0**-score) for score in self._scores[1:]]
        if not isinstance(limits[0], Real):
            raise OffbeatError("threshold must give one number for (scores, p), as threshold.conformal does.")
        if not np.isfinite(limits).all():
            raise OffbeatError(f"This threshold needs {1 / p:,.0f} normal rows for this budget, not {extents.size:,}.")
        self._knots = np.maximum.accumulate([0.0, *np.maximum(limits, np.finfo(np.float64).eps)])
        self.limit = float(self._knots[-1])
        if rule is Spot:
            normal = extents if task.reference else np.minimum(extents, limit_at(peaks, p / 10))
            self._lowest = self._lowest_limit(extents, p, level)
            self._spot = Spot(p, level=min(level, 1 - 2 * p)).fit(normal)

    def _tail_limit(self, extents: Floats, p: float, *, level: float, distrust: float) -> float:
        lowest = self._lowest_limit(extents, p, level)
        if np.count_nonzero(extents > tail_base(extents, level)) < MIN_PEAKS:
            return lowest
        return max(peaks_over_threshold(extents, p, level=level, distrust=distrust), lowest)

    def _lowest_limit(self, extents: Floats, p: float, level: float) -> float:
        """A fitted tail often looks shorter than it is. It must reach as far as a Gaussian or an exponential one."""
        base, normal = tail_base(extents, level), gaussian(p, self._direction)
        excesses = extents[extents > base] - base
        if excesses.size < MIN_PEAKS:
            return normal
        halvings = math.log2(excesses.size / (p * extents.size))
        return min(base + median(excesses) * halvings, normal)

    def extent(self, z: Floats) -> Floats:
        """How far each residual goes in the direction watched."""
        return np.abs(z) if self._direction == "both" else signs(self._direction)[0] * z

    def update(self, z: Floats) -> tuple[Floats, Floats | float]:
        """Each residual's score, and the limit that it is held to."""
        if self._gaussian:
            return gaussian_score(z, self._direction), self.limit
        extents = self.extent(z)
        limit = np.maximum(self._spot.update(extents).threshold, self._lowest) if self._spot else self.limit
        shares = extents / limit
        # No rule is trusted past the budget's own limit. There, scores grow in proportion, and never saturate.
        within = np.interp(shares * self.limit, self._knots, self._scores)
        return np.where(shares > 1, shares * self._scores[-1], within), limit


def _one_peak_per_run(extents: Floats, level: float) -> Floats:
    """Each run of rows in the tail counts once, so that a long incident cannot fatten the tail and hide itself."""
    base = np.quantile(extents, level, method="lower")
    firsts, _ = runs(extents > base)
    peaks = np.minimum(extents, base)
    peaks[firsts] = np.maximum.reduceat(extents, firsts)
    return peaks
