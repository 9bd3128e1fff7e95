"""Running sums in twice the precision of a float (Dekker, 1971).

A segment's cost is a small difference of large sums. In plain floats, a level of 1e9 anywhere in a series
would drown noise of 1 everywhere after it. A wide number is a pair of floats that stands for their sum.
"""

from typing import Any

import numpy as np
from numba import float64, uint64
from numba.extending import intrinsic

from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper, kernel

Wide = tuple[float, float]

PRECISION = 1e-31
"""About the relative error of a wide sum."""


@intrinsic  # type: ignore[untyped-decorator]
def _fused(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return float64(float64, float64, float64), lambda context, builder, signature, operands: builder.fma(*operands)


@helper
def add(a: float, b: float) -> Wide:
    """a + b, exactly."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@helper
def cross(a: Wide, b: Wide, c: Wide, d: Wide) -> Wide:
    """a * b - c * d."""
    left, right = a[0] * b[0], c[0] * d[0]
    left_rest = _fused(a[0], b[0], -left) + (a[0] * b[1] + a[1] * b[0])
    right_rest = _fused(c[0], d[0], -right) + (c[0] * d[1] + c[1] * d[0])
    high, low = add(left, -right)
    return add(high, low + (left_rest - right_rest))


@helper
def between(sums: Floats, start: int, stop: int) -> Wide:
    """The sum over the rows from `start` up to `stop`, negated if `stop` comes first."""
    # Unsigned indexes spare Numba's check for negative ones, which keeps a loop from vectorising.
    high, low = add(sums[0, uint64(stop)], -sums[0, uint64(start)])
    return add(high, low + (sums[1, uint64(stop)] - sums[1, uint64(start)]))


def running_products(a: Floats, b: Floats) -> Floats:
    """The sums of a * b before each row, and after the last: high parts above low parts."""
    sums = np.empty((2, len(a) + 1))
    _accumulate(a, b, sums)
    return sums


@kernel
def _accumulate(a: Floats, b: Floats, sums: Floats) -> None:
    high = low = sums[0, 0] = sums[1, 0] = 0.0
    for row in range(len(a)):
        product = a[row] * b[row]
        high, lost = add(high, product)
        low += lost + _fused(a[row], b[row], -product)
        sums[0, row + 1], sums[1, row + 1] = add(high, low)
