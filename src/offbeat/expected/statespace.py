"""The Kalman filter that the structural models and ARIMA run on."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel
from offbeat.expected.forecaster import Forecaster, root_mean_square
from offbeat.expected.guard import OFFSET, admit
from offbeat.scale.quantiles import present

DIFFUSE = 1e8
"""The variance of a state that nothing is known about, in units of the noise. Much more would cost precision."""


class System(NamedTuple):
    """state = transition @ state + shock, and value = loading @ state + noise. Variances are in units of `noise`."""

    transition: Floats
    """At most two entries of each row may be other than zero, which makes a step O(size²)."""
    shocks: Floats
    loading: Floats
    noise: float
    start: Floats
    """The covariance of the first state."""


class StateSpace(Forecaster):
    """A forecaster whose errors are the innovations of a Kalman filter (Kalman, 1960). It skips what is missing."""

    @abstractmethod
    def _system(self) -> System: ...

    def _reset(self) -> None:
        transition, self._shocks, self._loading, self._noise_share, self._covariance = self._system()
        # A model of one state has no second column, so it gets a second term of zero.
        self._sources = np.argsort(transition == 0, kind="stable")[:, [0, min(1, len(transition) - 1)]].copy()
        self._factors = np.take_along_axis(transition, self._sources, axis=1) * [1, len(transition) > 1]
        self._state = np.zeros(len(transition))
        self._unknowns = np.array([self.warm_up])

    def _forecast(self, values: Floats, expected: Floats, spread: Floats) -> None:
        model = self._sources, self._factors, self._shocks, self._loading, self._noise_share
        scratch = np.empty((self._state.size + 1, self._state.size))
        _filter(values, self._guard, *model, self._state, self._covariance, self._unknowns, scratch, expected, spread)

    def _final_noise(self, clean: Floats, robust_noise: float) -> float:
        return root_mean_square(present(self._replay(clean).z))


@kernel
def _filter(
    values: Floats,
    guard: Floats,
    sources: Ints,
    factors: Floats,
    shocks: Floats,
    loading: Floats,
    noise: float,
    state: Floats,
    covariance: Floats,
    unknowns: Ints,
    scratch: Floats,
    expected: Floats,
    spread: Floats,
) -> None:
    size = state.size
    vector = scratch[size]
    for row in range(values.size):
        predicted, variance = guard[OFFSET], noise
        for i in range(size):
            vector[i] = 0.0
        for i in range(size):
            predicted += loading[i] * state[i]
            for j in range(size if loading[i] else 0):
                vector[j] += loading[i] * covariance[i, j]
        for i in range(size):
            variance += loading[i] * vector[i]

        error = values[row] - predicted
        if unknowns[0] == 0:
            expected[row], spread[row] = predicted, np.sqrt(variance)
            error = admit(guard, error, spread[row])
        elif not np.isnan(error):
            unknowns[0] -= 1
        if not np.isnan(error):
            precision = 1 / variance
            for i in range(size):
                state[i] += vector[i] * precision * error
                for j in range(size):
                    covariance[i, j] -= vector[i] * vector[j] * precision

        for i in range(size):
            first, second = np.uint64(sources[i, 0]), np.uint64(sources[i, 1])
            vector[i] = factors[i, 0] * state[first] + factors[i, 1] * state[second]
            for j in range(size):
                scratch[i, j] = factors[i, 0] * covariance[first, j] + factors[i, 1] * covariance[second, j]
        for i in range(size):
            first, second = np.uint64(sources[i, 0]), np.uint64(sources[i, 1])
            state[i] = vector[i]
            for j in range(i + 1):  # One half, mirrored, keeps the covariance exactly symmetric.
                moved = factors[i, 0] * scratch[j, first] + factors[i, 1] * scratch[j, second] + shocks[i, j]
                covariance[i, j] = covariance[j, i] = moved
