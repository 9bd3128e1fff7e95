"""Exponential smoothing of a level, a trend and a season."""

from itertools import product

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.checks import within
from offbeat._core.compiled import kernel
from offbeat.expected.forecaster import Forecaster
from offbeat.expected.guard import OFFSET, PHASE, REACH, admit
from offbeat.expected.profile import seasonal_profile
from offbeat.scale import median

LEVEL, SLOPE, CYCLES, SKIPPED, DOUBT = range(5)

START_CYCLES, START_ROWS = 3, 10
"""Three cycles are the fewest whose median outvotes an anomaly."""
LOG_GAINS = (-14.0, 0.0)


class HoltWinters(Forecaster):
    """Additive Holt-Winters (Holt, 1957; Winters, 1960), in O(1) a row.

    The model starts from medians of its first three cycles, and learns the season faster than `gamma` while it has seen
    few.

    Parameters
    ----------
    period
        The rows in one season. With 1 there is no season.
    trend
        Whether the level has a slope.
    alpha, beta, gamma
        The gains of the level, the trend and the season, as statsmodels defines them. Those left out are fitted by
        maximum likelihood.
    limit
        A value more than this many sigmas from its forecast is scored, and then treated as missing.
    patience
        After this many such values in a row, the model moves to the new level. By default a period, and at least 30.

    Examples
    --------
    >>> x = np.tile([0.0, 6, 3], 40) + np.arange(120) + np.random.default_rng(0).normal(0, 0.1, 120)
    >>> HoltWinters(period=3).warm(x).update([120, 127, 125]).expected.round()
    array([120., 127., 125.])
    """

    def __init__(
        self,
        period: int = 1,
        *,
        trend: bool = True,
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float | None = None,
        limit: float = 4.0,
        patience: int | None = None,
    ) -> None:
        super().__init__(period, limit, patience)
        self.trend = trend
        gains = {"alpha": alpha, "beta": beta if trend else 0, "gamma": gamma if self.period > 1 else 0}
        self._given = np.array([np.nan if gain is None else within(gain, name, 0, 1) for name, gain in gains.items()])
        self.gains = self._given.copy()

    @property
    def warm_up(self) -> int:
        return self.period * max(START_CYCLES, -(-START_ROWS // self.period))

    def _estimate(self, values: Floats) -> None:
        free = np.isnan(self._given)

        def adopt(log_gains: Floats) -> None:
            self.gains[free] = np.exp(log_gains)
            if free[2]:  # Together, the level and the season must not take more than the whole error.
                self.gains[2] *= 1 - self.gains[0]

        self._maximise_likelihood(values, adopt, list(product([-5, -1], repeat=int(free.sum()))), LOG_GAINS)

    def _reset(self) -> None:
        self._first_rows = np.empty(0)
        self._state, self._season = np.zeros(DOUBT + 1), np.zeros(self.period)

    def _forecast(self, values: Floats, expected: Floats, spread: Floats) -> None:
        used = 0
        if self._first_rows.size < self.warm_up:
            used = self.warm_up - self._first_rows.size
            self._first_rows = np.append(self._first_rows, values[:used] - self._guard[OFFSET])
            if self._first_rows.size < self.warm_up:
                return
            self._start(self._first_rows)
        _smooth(values[used:], self._guard, self.gains, self._state, self._season, expected[used:], spread[used:])

    def _start(self, values: Floats) -> None:
        lag = self.period * (values.size // self.period // 2)
        slope = np.nan_to_num(median(values[lag:] - values[:-lag]) / lag) if self.trend else 0.0
        self._season = seasonal_profile(values - slope * np.arange(1 - values.size, 1), self.period)[: self.period]
        self._state[[SLOPE, CYCLES]] = slope, START_CYCLES


@kernel
def _smooth(
    values: Floats, guard: Floats, gains: Floats, state: Floats, season: Floats, expected: Floats, spread: Floats
) -> None:
    alpha, beta, gamma = gains[0], gains[0] * gains[1], gains[2]
    level, slope = state[LEVEL], state[SLOPE]
    for row in range(values.size):
        phase = int(guard[PHASE])
        state[CYCLES] += phase == 0
        level += slope
        expected[row] = guard[OFFSET] + level + season[phase]
        spread[row] = np.nan if np.isnan(expected[row]) else np.sqrt(1 + state[DOUBT])
        error = admit(guard, values[row] - expected[row], spread[row])
        if np.isnan(season[phase]) or (season.size > 1 and abs(error) > guard[REACH] * spread[row]):
            season[phase] = values[row] - guard[OFFSET] - level  # A phase not seen before, or one with a new habit.
        elif np.isnan(error):
            drift = alpha + beta * (state[SKIPPED] + 1)  # What the error of the row not seen would have moved.
            state[SKIPPED], state[DOUBT] = state[SKIPPED] + 1, state[DOUBT] + drift * drift
        else:
            catching_up = state[DOUBT] / (1 + state[DOUBT])
            level += max(alpha, catching_up) * error
            slope += beta * error / (1 + state[SKIPPED])
            if season.size > 1:
                season[phase] += max(gamma, (1 - alpha) / state[CYCLES]) * (1 - catching_up) * error
            state[SKIPPED] = state[DOUBT] = 0
    state[LEVEL], state[SLOPE] = level, slope
