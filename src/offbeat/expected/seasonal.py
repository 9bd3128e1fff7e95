"""Forecasts from the same phase of earlier cycles."""

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat.expected.forecaster import Forecaster
from offbeat.expected.guard import OFFSET, PHASE, admit
from offbeat.scale.sorted_window import exchange, window_median


class SeasonalProfile(Forecaster):
    """The median of the last `cycles` values at the same phase, in O(cycles) a row.

    Parameters
    ----------
    period
        The rows in one season.
    cycles
        The number of earlier seasons in the median.
    limit
        A value more than this many sigmas from its forecast is scored, and then treated as missing.
    patience
        After this many such values in a row, the model moves to the new level. By default a period, and at least 30.

    Examples
    --------
    >>> x = np.tile([1.0, 5, 9], 10) + np.random.default_rng(0).normal(0, 0.1, 30)
    >>> SeasonalProfile(period=3).warm(x).update([1, 5, 9]).expected.round()
    array([1., 5., 9.])
    """

    def __init__(self, period: int, *, cycles: int = 5, limit: float = 4.0, patience: int | None = None) -> None:
        super().__init__(period, limit, patience)
        self.cycles = whole(cycles, "cycles")

    @property
    def warm_up(self) -> int:
        return self.period

    def _reset(self) -> None:
        self._arrivals = np.full((self.period, self.cycles), np.nan)
        self._ordered = np.zeros((self.period, self.cycles + 1))
        self._learnt = np.zeros(self.period, np.int64)

    def _forecast(self, values: Floats, expected: Floats, spread: Floats) -> None:
        _follow_phases(values, self._guard, self._arrivals, self._ordered, self._learnt, expected, spread)


class SeasonalNaive(SeasonalProfile):
    """The last normal value at the same phase, in O(1) a row. With `limit=np.inf`, each anomaly echoes a period later.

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
    >>> x = np.tile([1.0, 5, 9], 10) + np.random.default_rng(0).normal(0, 0.1, 30)
    >>> x[10] += 3
    >>> np.flatnonzero(abs(SeasonalNaive(period=3).fit(x).update(x).z) > 4)
    array([10])
    """

    def __init__(self, period: int, *, limit: float = 4.0, patience: int | None = None) -> None:
        super().__init__(period, cycles=1, limit=limit, patience=patience)


@kernel
def _follow_phases(
    values: Floats, guard: Floats, arrivals: Floats, ordered: Floats, learnt: Ints, expected: Floats, spread: Floats
) -> None:
    cycles = arrivals.shape[1]
    for row in range(values.size):
        phase = int(guard[PHASE])
        count = min(learnt[phase], cycles)
        if count:
            expected[row] = guard[OFFSET] + window_median(ordered[phase], count)
            spread[row] = np.sqrt(1 + 1 / count)  # The row's own noise, and that of the few rows behind its forecast.
        error = admit(guard, values[row] - expected[row], spread[row])
        if not np.isnan(error if count else values[row]):
            value, slot = values[row] - guard[OFFSET], learnt[phase] % cycles
            exchange(ordered[phase], count, arrivals[phase, slot], value)
            arrivals[phase, slot] = value
            learnt[phase] += 1
