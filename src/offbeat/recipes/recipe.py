"""The residual recipe: an expected value, a scale and a threshold."""

import math
from collections.abc import Callable, Sized
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from offbeat._core.arrays import Floats, Ints, as_floats
from offbeat._core.errors import OffbeatError
from offbeat.expected import Forecaster, global_median
from offbeat.recipes import baselines
from offbeat.recipes.limits import Limits, Rule
from offbeat.recipes.stream import Causal, FittedMethod
from offbeat.recipes.tracker import QUIET_ROWS, Tracker
from offbeat.scale import RollingZ, mad, median, rolling_mad
from offbeat.scale.zero import residual_sigma, resolution, tied_sigma
from offbeat.threshold import Dspot, Spot, gaussian
from offbeat.verdict import Task, Verdict

MIN_RESIDUALS = 5
QUIET_SHARE = 1 / 48
"""A lull of half an hour in a daily cycle does not end an event."""


@dataclass(frozen=True, eq=False)
class Recipe(Causal):
    """A method for `detect`, and for a `Monitor` too if `expected` is a forecaster.

    Parameters
    ----------
    expected
        A function or a forecaster from `offbeat.expected`, a function of your own, or an array with a forecast for each
        of your rows. A function or class that takes `period` or `periods` is given the series' own.
    scale
        An estimator such as `scale.qn`, a `scale.RollingZ`, or a known sigma.
    threshold
        `gaussian`, `conformal`, `peaks_over_threshold` or `Spot` from `offbeat.threshold`, your own function of
        (scores, p), or a fixed number of sigmas. The budget supplies p.

    Examples
    --------
    >>> import offbeat
    >>> x = np.tile([0.0, 5, 10, 5], 100) + np.random.default_rng(1).normal(0, 0.5, 400)
    >>> x[200] = 10
    >>> recipe = Recipe(offbeat.expected.SeasonalProfile(4), offbeat.scale.qn, offbeat.threshold.gaussian)
    >>> offbeat.detect(x, method=recipe, budget="1/100000 points").events.select("kind", "start").rows()
    [('contextual', 200)]
    """

    expected: baselines.Expected = global_median
    scale: Callable[[Floats], float] | RollingZ | float = mad
    threshold: Rule = gaussian

    def __post_init__(self) -> None:
        if isinstance(self.expected, str) or not (
            callable(self.expected) or isinstance(self.expected, Forecaster | Sized)
        ):
            raise OffbeatError("expected must be a function or a forecaster, such as expected.stl, or an array.")
        if getattr(self.scale, "func", self.scale) in (rolling_mad, RollingZ):
            raise OffbeatError("For a rolling scale, give scale.RollingZ(window).")
        if not (isinstance(self.scale, RollingZ) or _function_or_positive(self.scale)):
            raise OffbeatError("scale must be a function such as scale.mad, a scale.RollingZ or a positive number.")
        if isinstance(self.threshold, Spot) or self.threshold is Dspot:
            raise OffbeatError("Give the class Spot as threshold: the budget sets its q, and expected takes out drift.")
        if not _function_or_positive(self.threshold):
            raise OffbeatError("threshold must be a function such as threshold.gaussian, or a positive number.")

    @property
    def looks_ahead(self) -> bool:
        return not baselines.is_causal(self.expected)

    def on_grid(self, rows: Ints, size: int) -> "Recipe":
        """The recipe for a grid of `size` steps, on which the user's rows lie at `rows`, or nowhere if negative."""
        if not isinstance(self.expected, Sized) or len(self.expected) != len(rows):
            return self
        forecasts = as_floats(self.expected, "expected")
        placed = (rows >= 0) & ~np.isnan(forecasts)
        totals, counts = (np.bincount(rows[placed], weights, size) for weights in (forecasts[placed], None))
        return replace(self, expected=totals / np.where(counts, counts, np.nan))

    def fit(self, task: Task) -> FittedMethod:
        """Fit the three parts to a series, or to its reference rows if it has some. `detect` and a `Monitor` call this.

        Parameters
        ----------
        task
            One series on its grid, with the options, as `detect` passes it.

        Returns
        -------
        Watch
            The fitted method, whose `update` takes the series from its first row.

        Examples
        --------
        >>> x = np.random.default_rng(0).normal(size=100)
        >>> len(Recipe().fit(Task(x, threshold=4)).update(x).score)
        100
        """
        return _Residuals(self, task)


def _function_or_positive(choice: Any) -> bool:
    return callable(choice) or (isinstance(choice, Real) and 0 < float(choice) < math.inf)


class _Residuals(FittedMethod):
    """A recipe fitted to one series."""

    def __init__(self, recipe: Recipe, task: Task) -> None:
        self._task = task
        history = task.values[: task.reference or None]
        self._model: Forecaster | None = None
        if recipe.looks_ahead:
            self._expected, self._periods = baselines.hindsight(recipe.expected, task)
            residuals = history - self._expected[: history.size]
        else:
            self._model, self._periods = baselines.forecaster(recipe.expected, task, history)
            residuals = deepcopy(self._model).update(history).z * self._model.noise
        if (count := np.count_nonzero(~np.isnan(residuals))) < MIN_RESIDUALS:
            raise OffbeatError(f"A scale needs at least {MIN_RESIDUALS} rows with an expected value, not {count}.")

        self._centre, self._rolling = median(residuals), None
        estimator = recipe.scale if callable(recipe.scale) else mad
        if np.ndim(estimator(residuals)):
            raise OffbeatError("scale must give one number for the residuals, as scale.mad does.")
        self._sigma = residual_sigma(residuals, resolution(history), estimator)
        held_out = self._model.held_out_noise if self._model else 0.0
        self._sigma = max(self._sigma, tied_sigma(history, residuals), held_out)
        if isinstance(recipe.scale, RollingZ):
            self._rolling = RollingZ(recipe.scale.window)
            self._rolling.fallback = self._sigma
        elif not callable(recipe.scale):
            self._centre, self._sigma = 0.0, float(recipe.scale)
        z = deepcopy(self._rolling).update(residuals).z if self._rolling else (residuals - self._centre) / self._sigma
        self._limits = Limits(recipe.threshold, z, task)
        quiet = max(round(QUIET_SHARE * min(self._periods, default=0)), QUIET_ROWS)
        self.tracker = Tracker(task, history, quiet=quiet, lasting=self._model.patience if self._model else math.inf)

    def update(self, values: Floats) -> Verdict:
        widening: Floats | float = 1.0
        if self._model:
            expected, spread, _ = self._model.update(values)
            widening = spread / self._model.noise  # A forecast is less sure early on, and after a gap.
        else:
            expected = self._expected
        residuals = (values - expected) / widening
        centre, sigma = self._rolling.update(residuals)[:2] if self._rolling else (self._centre, self._sigma)
        z = (residuals - centre) / sigma
        score, limit = self._limits.update(z)
        expected, reach = expected + centre * widening, limit * sigma * widening
        score, findings = self.tracker.update(values, expected, score, self._limits.extent(z) > limit)
        return Verdict(expected, expected - reach, expected + reach, score, findings, self._periods)
