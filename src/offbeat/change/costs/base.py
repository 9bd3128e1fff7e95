"""What the searches need of a cost."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from offbeat._core.arrays import Floats, Ints


class Cost(ABC):
    """How badly one model fits each segment of one channel. Splitting a segment must never raise its cost.

    Boundary `b` lies just before row `b`, so boundaries run from 0 to the number of rows.

    Parameters
    ----------
    values
        The channel, which may hold NaN.
    times
        The row number at which each value was observed.

    Examples
    --------
    A cost under which every segment fits perfectly gives no change:

    >>> from offbeat.change import pelt
    >>> class Free(Cost):
    ...     def __init__(self, values, times): ...
    ...     def add(self, anchors, first, table): ...
    >>> pelt([0, 0, 5, 5], penalty=1, cost=Free)
    []
    """

    min_size: ClassVar[int] = 1
    """The fewest rows that the model can be fitted to."""
    rounding = 0.0
    """About the most that rounding can add to a cost. A smaller penalty could not tell it from a change."""

    @abstractmethod
    def __init__(self, values: Floats, times: Ints) -> None:
        """Prepare for `values`, which may hold NaN, observed at the row numbers `times`."""

    @abstractmethod
    def add(self, anchors: Ints, first: int, table: Floats) -> None:
        """Add to `table[i, j]` the cost between boundaries `anchors[i]` and `first + j` (either order).

        Parameters
        ----------
        anchors
            The boundary at one end of each row of `table`.
        first
            The boundary at the other end of its first column.
        table
            The costs so far, changed in place.
        """


def typical(values: Floats) -> float:
    """A central value, to take off so that an offset costs no precision. The median of about a thousand serves."""
    return float(np.median(values[:: len(values) // 1000 + 1])) if len(values) else 0.0


def centred(values: Floats) -> tuple[Floats, Floats]:
    """The values less a typical one, and a weight of 1 for each. Both are 0 where a value is missing."""
    seen = ~np.isnan(values)
    deviations = values - typical(values if seen.all() else values[seen])
    deviations[~seen] = 0.0
    return deviations, seen.astype(np.float64)
