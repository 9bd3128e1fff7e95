"""The cost of a straight line."""

from copy import copy
from typing import Self

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel
from offbeat.change.costs.base import Cost, centred
from offbeat.change.costs.wide import PRECISION, between, cross, running_products


class Linear(Cost):
    """The sum of squared residuals from the segment's least-squares line. Neighbouring lines need not meet."""

    min_size = 2

    def __init__(self, values: Floats, times: Ints) -> None:
        value, one = centred(values)
        time = times * one
        factors = [(one, one), (time, one), (value, one), (time, time), (time, value), (value, value)]
        self.sums = tuple(running_products(a, b) for a, b in factors)
        self.rounding = PRECISION * self.sums[-1][0, -1]

    def add(self, anchors: Ints, first: int, table: Floats) -> None:
        _add_squared_residuals(self.sums, anchors, first, table)

    def only_at(self, boundaries: Ints) -> Self:
        """The same cost between these boundaries alone, numbered from 0."""
        listed = copy(self)
        listed.sums = tuple(sums.take(boundaries, axis=1) for sums in self.sums)
        return listed


@kernel
def _add_squared_residuals(sums: tuple[Floats, ...], anchors: Ints, first: int, table: Floats) -> None:
    counts, times, values, squared_times, products, squared_values = sums
    for index in range(len(anchors)):
        anchor = anchors[index]
        for column in range(table.shape[1]):
            other = first + column
            count = between(counts, anchor, other)
            time, value = between(times, anchor, other), between(values, anchor, other)
            time_spread = cross(count, between(squared_times, anchor, other), time, time)
            value_spread = cross(count, between(squared_values, anchor, other), value, value)
            covariance = cross(count, between(products, anchor, other), time, value)
            unexplained = cross(value_spread, time_spread, covariance, covariance)[0]
            residual = unexplained / (abs(count[0]) * time_spread[0])
            table[index, column] += residual if abs(count[0]) > 2 and residual > 0 else 0.0
