"""What every one-step forecaster shares: a fit that anomalies cannot bend, and a stream that they cannot echo in."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat.expected.guard import OFFSET, new_guard
from offbeat.scale import median
from offbeat.scale.zero import residual_sigma, resolution, tied_sigma

MIN_PATIENCE = 30
MIN_ERRORS = 5
MAX_FITS = 3
AMPLE_VALUES, AMPLE_CYCLES = 100_000, 8
"""A likelihood over more values than this, and more seasons, would take longer to give much the same parameters."""


class Forecast(NamedTuple):
    """Each row's forecast from the rows before it, the error to expect, and the error made in those units.

    All are NaN while a model warms up, and `z` is also NaN where the value is missing.
    """

    expected: Floats
    sigma: Floats
    z: Floats


def root_mean_square(errors: Floats) -> float:
    """BLAS scales as it sums, so no square overflows."""
    from scipy.linalg import norm

    return float(norm(errors, check_finite=False)) / math.sqrt(max(errors.size, 1))


class Forecaster(ABC):
    """The base of the models that forecast one step ahead.

    `fit` learns the parameters and rewinds. `update` then takes the series from its first row, in any chunks.

    Parameters
    ----------
    period
        The rows in one season.
    limit
        A value more than this many sigmas from its forecast is scored, and then treated as missing.
    patience
        After this many such values in a row, the model moves to the new level. By default a period, and at least 30.

    Examples
    --------
    >>> from offbeat.expected import SeasonalNaive
    >>> isinstance(SeasonalNaive(24), Forecaster)
    True
    """

    held_out_noise = 0.0
    """For a model that can overfit, the size of its errors on rows that it was not fitted to."""

    def __init__(self, period: int, limit: float, patience: int | None) -> None:
        if not (isinstance(limit, float | Real) and float(limit) > 0):
            raise OffbeatError(f"limit must be a positive number of sigmas, not {limit!r}.")
        self.period, self.limit = whole(period, "period"), float(limit)
        self.patience = max(self.period, MIN_PATIENCE) if patience is None else whole(patience, "patience")
        self.noise = math.nan
        """The unit of the model's errors, in the units of the series."""

    @property
    @abstractmethod
    def warm_up(self) -> int:
        """The number of rows before the first forecast."""

    def fit(self, x: ArrayLike) -> Self:
        """Estimate the parameters, set aside the rows that are then anomalous, and repeat.

        Parameters
        ----------
        x
            The history to learn from.

        Returns
        -------
        Self
            This model, rewound to the first row.

        Examples
        --------
        >>> from offbeat.expected import SeasonalNaive
        >>> x = [1, 5, 2, 6, 1, 5, 2, 6]
        >>> SeasonalNaive(2).fit(x).update(x).expected
        array([nan, nan,  1.,  5.,  2.,  6.,  1.,  5.])
        """
        values = as_floats(x)
        self._require_errors(values[self.warm_up :], values)
        rounding, centre = resolution(values), median(values)
        values = clean = values - centre  # Under a huge offset, rounding would swamp the likelihood's slopes.
        for _ in range(MAX_FITS):
            self._estimate(clean)
            fitted, noise = clean, math.inf
            for _ in range(2):  # The first run has echoes, but tells the second what is anomalous.
                errors = self._replay(values, self.limit * noise).z
                self._require_errors(errors, values)
                least_noise = max(rounding, tied_sigma(values, errors))
                noise = max(
                    math.hypot(median(errors), residual_sigma(errors, rounding)), least_noise, self.held_out_noise
                )
            clean = np.where(np.abs(errors) > self.limit * noise, np.nan, values)
            if np.array_equal(clean, fitted, equal_nan=True):
                break
        self.noise = max(self._final_noise(fitted, noise), least_noise)
        self._rewind(self.limit * self.noise)
        self._guard[OFFSET] += centre
        return self

    def update(self, x: ArrayLike) -> Forecast:
        """Forecast each row, then learn from it.

        Parameters
        ----------
        x
            The next rows, any number of them.

        Returns
        -------
        Forecast
            For each row: the `expected` value, its `sigma`, and the standardised error `z`.

        Examples
        --------
        >>> from offbeat.expected import SeasonalNaive
        >>> SeasonalNaive(2).warm([1, 5, 2, 6, 1, 5, 2, 6]).update([1, 5]).expected
        array([2., 6.])
        """
        if math.isnan(self.noise):
            raise OffbeatError(f"Call fit with some history before {type(self).__name__}.update.")
        return self._run(as_floats(x), self.noise)

    def warm(self, history: ArrayLike) -> Self:
        """Fit on the history and run through it, so that `update` carries on from its end.

        Parameters
        ----------
        history
            The rows so far.

        Returns
        -------
        Self
            This model.

        Examples
        --------
        >>> from offbeat.expected import SeasonalNaive
        >>> SeasonalNaive(2).warm([1, 5, 2, 6, 1, 5, 2, 6]).update(1).expected
        array([2.])
        """
        self.fit(history).update(history)
        return self

    def _estimate(self, values: Floats) -> None:  # noqa: B027
        """Set the model's parameters, if it has any."""

    @abstractmethod
    def _reset(self) -> None:
        """Forget every row seen."""

    @abstractmethod
    def _forecast(self, values: Floats, expected: Floats, spread: Floats) -> None:
        """Fill in each row's forecast, and the size of its error in units of `noise`."""

    def _final_noise(self, clean: Floats, robust_noise: float) -> float:
        return robust_noise

    def _rewind(self, reach: float) -> None:
        self._guard = new_guard(reach, self.patience, self.period)
        self._reset()

    def _run(self, values: Floats, noise: float) -> Forecast:
        first = 0
        if math.isnan(self._guard[OFFSET]):  # A model with no mean of its own starts at the first value.
            first = int(np.append(np.isnan(values), False).argmin())
            self._guard[OFFSET] = values[first] if first < values.size else math.nan
        expected, spread = np.full((2, values.size), np.nan)
        self._forecast(values[first:], expected[first:], spread[first:])
        spread *= noise
        return Forecast(expected, spread, (values - expected) / spread)

    def _replay(self, values: Floats, reach: float = math.inf) -> Forecast:
        self._rewind(reach)
        return self._run(values, 1.0)

    def _require_errors(self, errors: Floats, values: Floats) -> None:
        if np.count_nonzero(~np.isnan(errors)) < MIN_ERRORS:
            seen = np.count_nonzero(~np.isnan(values))
            needed = f"{self.warm_up:,} rows to warm up and {MIN_ERRORS} more to measure its errors"
            raise OffbeatError(f"{type(self).__name__} needs {needed}, but has {seen:,} values.")

    def _maximise_likelihood(
        self,
        values: Floats,
        adopt: Callable[[Floats], None],
        starts: Sequence[Sequence[float]],
        bounds: tuple[float, float],
    ) -> None:
        """Adopt the parameters of the highest Gaussian likelihood, climbing from the best of the starts."""
        from scipy.optimize import minimize

        seen = np.flatnonzero(~np.isnan(values))[: max(AMPLE_VALUES, AMPLE_CYCLES * self.period)]
        values = values[: seen[-1] + 1]

        def misfit(parameters: Floats) -> float:
            adopt(parameters)
            _, spread, errors = self._replay(values)
            scored = ~np.isnan(errors)
            size = max(root_mean_square(errors[scored]), sys.float_info.min)
            return math.log(size) + float(np.log(spread[scored]).mean())

        best = min(np.array(starts, dtype=np.float64), key=misfit)
        if best.size:
            options = {"ftol": 1e-12, "gtol": 1e-7, "eps": 1e-6}
            best = minimize(misfit, best, method="L-BFGS-B", bounds=[bounds] * best.size, options=options).x
        adopt(best)
