"""Any regressor as a forecaster."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat._core.errors import OffbeatError
from offbeat._core.smoothing import bridged
from offbeat.expected.forecaster import Forecaster
from offbeat.expected.guard import OFFSET, admit
from offbeat.scale import mad, median, sigma

BATCH = 512
TAUGHT_SHARE = 0.75


class Regressor(Protocol):
    """The part of scikit-learn's interface that is needed."""

    def fit(self, features: Floats, targets: Floats, /) -> Any: ...
    def predict(self, features: Floats, /) -> Any: ...


class Lagged(Forecaster):
    """A scikit-learn regressor on earlier values.

    The regressor sees robustly standardised values. Rows are predicted in batches, and a batch starts again after each
    missing or anomalous row, which its forecast replaces. `sigma` is checked on the last quarter of the history, held
    out, so a regressor that overfits does not pass for an exact one.

    Parameters
    ----------
    regressor
        Anything with scikit-learn's `fit` and `predict`.
    lags
        The number of preceding rows that it sees, or a list of how far back each one lies.
    limit
        A value more than this many sigmas from its forecast is scored, and then treated as missing.
    patience
        After this many such values in a row, the model moves to the new level. By default a period, and at least 30.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> x = np.tile([1.0, 5, 9], 50) + np.random.default_rng(0).normal(0, 0.1, 150)
    >>> Lagged(Ridge(), lags=3).warm(x).update([1, 5, 9]).expected.round()
    array([1., 5., 9.])
    """

    def __init__(
        self, regressor: Regressor, lags: int | Sequence[int], *, limit: float = 4.0, patience: int | None = None
    ) -> None:
        super().__init__(1, limit, patience)
        self.regressor = regressor
        steps = [whole(lag, "Each lag") for lag in np.atleast_1d(lags).tolist()]
        if not steps:
            raise OffbeatError("lags must name at least one row.")
        self.lags = np.array(steps) if np.ndim(lags) else np.arange(1, steps[0] + 1)
        self._centre, self._unit = 0.0, 1.0

    @property
    def warm_up(self) -> int:
        return int(self.lags.max())

    def _estimate(self, values: Floats) -> None:
        self._centre, self._unit = median(values), sigma(values)
        scaled = (values - self._centre) / self._unit
        rows = self.warm_up + np.flatnonzero(~np.isnan(scaled[self.warm_up :]))
        # Dropping every row with a missing lag could leave none, so gaps are bridged in the features only.
        features, targets = bridged(scaled)[rows[:, None] - self.lags], scaled[rows]
        taught = int(TAUGHT_SHARE * rows.size)
        self.regressor.fit(features[:taught], targets[:taught])
        self.held_out_noise = self._unit * mad(targets[taught:] - np.ravel(self.regressor.predict(features[taught:])))
        self.regressor.fit(features, targets)

    def _reset(self) -> None:
        self._guard[OFFSET] = self._centre
        self._recent = np.empty(0)

    def _forecast(self, values: Floats, expected: Floats, spread: Floats) -> None:
        known = self._recent.size
        series = np.append(self._recent, np.zeros(values.size))
        row = min(max(self.warm_up - known, 0), values.size)
        series[known : known + row] = np.nan_to_num(values[:row] - self._guard[OFFSET])
        spread[row:] = 1.0
        while row < values.size:
            batch = values[row : row + BATCH]
            batch = batch[: np.argmax(np.append(np.isnan(batch), True)) + 1]
            recent = series[known + row : known + row + batch.size]
            recent[:] = batch - self._guard[OFFSET]
            features = series[np.arange(batch.size)[:, None] + (known + row) - self.lags] / self._unit
            predicted = np.ravel(self.regressor.predict(features)).astype(np.float64) * self._unit
            row += _accept(batch, predicted, self._guard, recent, expected[row:])
        self._recent = series[-self.warm_up :].copy()


@kernel
def _accept(values: Floats, predicted: Floats, guard: Floats, recent: Floats, expected: Floats) -> int:
    """The number of predictions that stand: those up to the first row that has to be replaced."""
    for row in range(values.size):
        expected[row] = guard[OFFSET] + predicted[row]
        if np.isnan(admit(guard, values[row] - expected[row], 1.0)):
            recent[row] = predicted[row]
            return row + 1
    return values.size
