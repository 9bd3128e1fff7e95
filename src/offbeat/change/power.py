"""A power function that vectorises. The C library's is called one value at a time, which costs ten times as much."""

import math

import numpy as np

from offbeat._core.compiled import helper

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Taylor series, highest order first, each long enough for about 14 digits over its range.
_LOG2_SERIES = tuple(2 / (order * math.log(2)) for order in range(17, 0, -2))
_EXP2_SERIES = tuple(math.log(2) ** order / math.factorial(order) for order in range(11, -1, -1))
_LEAST_EXPONENT = -500.0


@helper
def power(base: float, exponent: float) -> float:
    """base ** exponent for a positive base and a result of at most 1. It stops falling at about 1e-150."""
    bits = np.float64(base).view(np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    near_one = np.int64(bits - (twos << _MANTISSA_BITS)).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    series = 0.0
    for term in _LOG2_SERIES:
        series = series * (ratio * ratio) + term
    log2 = max(exponent * (twos + series * ratio), _LEAST_EXPONENT)

    whole = np.floor(log2 + 0.5)
    series = 0.0
    for term in _EXP2_SERIES:
        series = series * (log2 - whole) + term
    return float(series * np.int64((int(whole) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64))
