"""A segmentation problem, checked once for every search."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, Ints, as_floats
from offbeat._core.checks import above, whole
from offbeat._core.errors import OffbeatError
from offbeat.change.costs import COSTS, Cost
from offbeat.change.costs.mean import Mean


class Problem:
    """The rows that hold a value, with the cost, the penalty and the shortest segment allowed."""

    def __init__(self, x: ArrayLike, penalty: float, cost: str | type[Cost], min_size: int) -> None:
        values = as_floats(x, dimensions=2)
        min_size = whole(min_size, "min_size")
        if min_size > max(len(values), 1):
            raise OffbeatError(f"min_size is {min_size} rows, but the series has only {len(values)}.")
        self.cost: type[Cost] = _cost_class(cost)
        self.penalty: float = above(penalty, "penalty", or_equal=True)
        self.min_size: int = max(min_size, self.cost.min_size)
        missing = np.isnan(values)
        self._kept = np.flatnonzero(~missing.all(axis=1)) if missing.any() else None
        self.values = values if self._kept is None else values[self._kept]
        self.size = len(self.values)
        self.is_one_mean = self.cost is Mean and values.shape[1] == 1
        """The commonest problem, for which each search has a quicker way."""

    @property
    def times(self) -> Ints:
        """The input's number for each row kept."""
        return np.arange(self.size) if self._kept is None else self._kept

    @cached_property
    def _channels(self) -> list[Cost]:
        channels = [self.cost(np.ascontiguousarray(channel), self.times) for channel in self.values.T]
        if self.penalty and not sum(channel.rounding for channel in channels) <= self.penalty:
            raise OffbeatError(
                f"Values from {np.nanmin(self.values):g} to {np.nanmax(self.values):g} span too wide a range for "
                f"a penalty of {self.penalty:g}: raise it, or mark the extreme values as missing."
            )
        return channels

    def costs(self, anchors: Ints | list[int], first: int, stop: int) -> Floats:
        """The cost between each anchor (down) and each boundary from `first` up to `stop` (across)."""
        table = np.zeros((len(anchors), stop - first))
        for channel in self._channels:
            channel.add(np.asarray(anchors), int(first), table)
        return table

    def rows(self, boundaries: list[int]) -> list[int]:
        """Boundaries as row numbers of the input, in order."""
        return sorted(boundaries if self._kept is None else self._kept[boundaries].tolist())


def _cost_class(cost: str | type[Cost]) -> type[Cost]:
    if isinstance(cost, type) and issubclass(cost, Cost):
        return cost
    if isinstance(cost, str) and cost in COSTS:
        return COSTS[cost]
    raise OffbeatError(f"cost must be one of {', '.join(COSTS)} or a subclass of Cost, not {cost!r}.")
