"""The average run length (ARL) of a CUSUM, by the Markov chain of Brook and Evans (1972)."""

from collections.abc import Callable
from functools import cache

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.errors import OffbeatError

Tail = Callable[[Floats], Floats]
"""The probability that one row adds more than each amount to the sum."""

_STATES = 200
_LEAST_H, _GREATEST_H = 1e-6, 1024.0


def alarm_rate(tail: Tail, h: float) -> float:
    """One over the ARL of a one-sided sum that starts at 0."""
    coarse, fine = _chain_rate(tail, h, _STATES), _chain_rate(tail, h, 2 * _STATES)
    # The error falls with the square of the states' width, so two chains extrapolate to none.
    return fine * (fine / coarse) ** (1 / 3) if coarse > 0 else fine


def _chain_rate(tail: Tail, h: float, states: int) -> float:
    width = h / (states - 0.5)
    # The chance of rising by more than each whole number of states and a half, from -states up.
    beyond = tail((np.arange(-states, states) + 0.5) * width)
    rise = np.arange(states) - np.arange(states)[:, None] + states
    moves = beyond[rise - 1] - beyond[rise]
    # A return to 0 ends a cycle. Solving for one cycle stays well conditioned however rare an alarm is (Page, 1954).
    moves[:, 0] = 0.0
    outcomes = np.column_stack([np.ones(states), beyond[rise[:, -1]]])
    rows, alarms = np.linalg.solve(np.eye(states) - moves, outcomes)[0]
    return max(float(alarms / rows), 0.0)


def threshold_for(rate: Callable[[float], float], arl0: float) -> float:
    """The h at which alarms come once in `arl0` rows, given their rate at any h."""
    from scipy.optimize import brentq

    @cache
    def surplus(h: float) -> float:
        return float(np.log(max(rate(h) * arl0, np.finfo(float).tiny)))

    if surplus(_LEAST_H) <= 0:
        raise OffbeatError(f"Even h = 0 gives fewer false alarms than one in {arl0:g} rows: ask for a larger arl0.")
    low, high = _LEAST_H, 1.0
    while surplus(high) > 0:
        low, high = high, 2 * high
        if high > _GREATEST_H:
            raise OffbeatError(f"An arl0 of {arl0:g} needs h above {_GREATEST_H:g}: watch for a larger change.")
    return float(brentq(surplus, low, high, rtol=1e-6))
