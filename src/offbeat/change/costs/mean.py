"""The cost of a constant mean."""

from copy import copy
from typing import Self

import numpy as np
from numba import uint64

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel
from offbeat.change.costs.base import Cost, centred
from offbeat.change.costs.wide import PRECISION, between, cross, running_products


class Mean(Cost):
    """The sum of squared deviations from the segment's mean."""

    def __init__(self, values: Floats, times: Ints) -> None:
        deviations, weights = centred(values)
        self.counts = np.arange(len(values) + 1.0) if weights.all() else np.append(0.0, np.cumsum(weights))
        self.sums = running_products(deviations, weights)
        self.squares = running_products(deviations, deviations)
        self.rounding = PRECISION * self.squares[0, -1]

    def add(self, anchors: Ints, first: int, table: Floats) -> None:
        _add_squared_deviations(self.counts, self.sums, self.squares, anchors, first, table)

    def only_at(self, boundaries: Ints) -> Self:
        """The same cost between these boundaries alone, numbered from 0."""
        listed = copy(self)
        listed.counts, listed.sums, listed.squares = (
            sums.take(boundaries, axis=-1) for sums in (self.counts, self.sums, self.squares)
        )
        return listed


@kernel
def _add_squared_deviations(
    counts: Floats, sums: Floats, squares: Floats, anchors: Ints, first: int, table: Floats
) -> None:
    for index in range(len(anchors)):
        anchor = anchors[index]
        for column in range(table.shape[1]):
            other = first + column
            count = counts[uint64(other)] - counts[uint64(anchor)]
            total = between(sums, anchor, other)
            spread = cross((count, 0.0), between(squares, anchor, other), total, total)[0]
            table[index, column] += spread / abs(count) if abs(count) > 1 and spread > 0 else 0.0
