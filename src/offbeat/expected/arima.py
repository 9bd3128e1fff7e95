"""ARIMA: a forecast from the last few values and the last few errors."""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat.expected.guard import OFFSET
from offbeat.expected.statespace import DIFFUSE, StateSpace, System

PARTIAL_CORRELATIONS = (-0.999, 0.999)
MAX_ORDER = 30


class Arima(StateSpace):
    """ARIMA(p, d, q) (Box and Jenkins, 1970), fitted by maximum likelihood, in O(max(p + d, q)²) a row.

    `ar` and `ma` hold the coefficients, always stationary and invertible. With d = 0 the likelihood is exact, about the
    sample mean. With d > 0 there is no drift, and the first max(p + d, q + 1) rows are taken as given.

    Parameters
    ----------
    order
        (p, d, q): the autoregressive terms, the differences and the moving-average terms.
    limit
        A value more than this many sigmas from its forecast is scored, and then treated as missing.
    patience
        After this many such values in a row, the model moves to the new level. By default a period, and at least 30.

    Examples
    --------
    >>> shocks = np.random.default_rng(0).normal(size=3000)
    >>> Arima((0, 0, 1)).fit(shocks[1:] + 0.5 * shocks[:-1]).ma.round(1)
    array([0.5])
    """

    def __init__(
        self, order: tuple[int, int, int] = (1, 1, 1), *, limit: float = 5.0, patience: int | None = None
    ) -> None:
        super().__init__(1, limit, patience)
        if np.shape(order) != (3,) or max(whole(part, "Each part of order", 0) for part in order) > MAX_ORDER:
            raise OffbeatError(f"order must be (p, d, q), each at most {MAX_ORDER}, not {order!r}.")
        self.ar, self.differences, self.ma = np.zeros(int(order[0])), int(order[1]), np.zeros(int(order[2]))
        self._mean = 0.0

    @property
    def warm_up(self) -> int:
        return self._size if self.differences else 0

    @property
    def _size(self) -> int:
        return max(self.ar.size + self.differences, self.ma.size + 1)

    def _estimate(self, values: Floats) -> None:
        def adopt(partials: Floats) -> None:
            self.ar, self.ma = _stable(partials[: self.ar.size]), -_stable(partials[self.ar.size :])

        self._mean = float(np.nanmean(values))
        starts = np.zeros((4, self.ar.size + self.ma.size))
        starts[:, : min(self.ar.size, 1)] = [[0.0], [0.7], [0.0], [0.7]]
        starts[:, self.ar.size : self.ar.size + 1] = [[0.0], [0.0], [0.7], [0.7]]
        self._maximise_likelihood(values, adopt, starts.tolist(), PARTIAL_CORRELATIONS)

    def _reset(self) -> None:
        super()._reset()
        if not self.differences:
            self._guard[OFFSET] = self._mean

    def _system(self) -> System:
        from scipy.linalg import solve_discrete_lyapunov

        polynomial = np.append(1.0, -self.ar)
        for _ in range(self.differences):
            polynomial = np.convolve(polynomial, [1, -1])
        transition, response = np.eye(self._size, k=1), np.zeros(self._size)
        transition[: polynomial.size - 1, 0] = -polynomial[1:]
        response[: self.ma.size + 1] = 1, *self.ma
        shocks = np.outer(response, response)
        start = DIFFUSE * np.eye(self._size) if self.differences else solve_discrete_lyapunov(transition, shocks)
        return System(transition, shocks, np.eye(self._size)[0], 0.0, np.ascontiguousarray(start))


def _stable(partials: Floats) -> Floats:
    """The coefficients with these partial autocorrelations: any within (-1, 1) are stationary (Monahan, 1984)."""
    coefficients = np.empty(0)
    for partial in partials:
        coefficients = np.append(coefficients - partial * coefficients[::-1], partial)
    return coefficients
