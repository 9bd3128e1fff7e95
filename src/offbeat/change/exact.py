"""Exact penalised segmentation."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel
from offbeat.change.costs import Cost
from offbeat.change.costs.wide import add
from offbeat.change.functional import mean_changes, traced
from offbeat.change.problem import Problem

# Rows settled by one table of costs, and the parts into which a longer stretch is cut. They affect speed alone.
_BLOCK = 64
_PARTS = 8
# At a change, every start since the last one contends. Taking them in turns bounds the table.
_STARTS_AT_ONCE = 512
# A very short segment fits too well to give a useful bound, so bounds start this far before their stretch.
_LEAD = 8
# Costs are given the benefit of this much rounding before a start is dropped.
_MARGIN = 1e-14


def pelt(x: ArrayLike, penalty: float, cost: str | type[Cost] = "mean", min_size: int = 1) -> list[int]:
    """Find the changes that minimise the segments' total cost plus `penalty` for each change.

    Killick, Fearnhead and Eckley (2012). Their pruning leaves quadratic time when changes are few, so starts that
    provably cannot win within a stretch of rows also sit that stretch out, which takes about O(n log n), or O(n
    sqrt(n)) if long segments are fitted to a smooth curve. The mean of one channel goes by functional pruning, which is
    many times as fast, unless `min_size` rules out its answer.

    Parameters
    ----------
    x
        One series, or one column per channel. The channels' costs add up, and missing rows cost nothing.
    penalty
        What a change must save in cost.
    cost
        "mean", "variance", "linear", "median", or a subclass of `Cost`.
    min_size
        The fewest values in a segment. Missing rows do not count.

    Returns
    -------
    list[int]
        The first row of each new segment, in order.

    Examples
    --------
    >>> pelt([0, 0, 0, 5, 5, 5, 5, 1, 1], penalty=2)
    [3, 7]
    >>> pelt([0, 1, 2, 3, 9, 7, 5, 3], penalty=2, cost="linear")
    [4]
    """
    problem = Problem(x, penalty, cost, min_size)
    if problem.size < 2 * problem.min_size:
        return []
    changes = mean_changes(problem.values[:, 0], problem.penalty) if problem.is_one_mean else None
    # What is best among all segmentations is best among those with long enough segments, if it is one of them.
    if changes is None or (problem.min_size > 1 and np.diff([0, *changes, problem.size]).min() < problem.min_size):
        changes = best_changes(problem)
    return problem.rows(changes)


class Searchable(Protocol):
    """What the search needs of a `Problem`."""

    size: int
    min_size: int
    penalty: float

    def costs(self, anchors: Ints | list[int], first: int, stop: int) -> Floats: ...


def best_changes(problem: Searchable) -> list[int]:
    """The boundaries of the best segmentation."""
    return traced(_Search(problem).run())


class _Search:
    """Dynamic programming over the start of the last segment."""

    def __init__(self, problem: Searchable) -> None:
        self.problem = problem
        # The least total for the rows before each boundary, with one penalty for each segment. It is a wide number,
        # or else one segment forced to hold a huge outlier would drown every later choice.
        self.best = np.zeros((2, problem.size + 1))
        self.best[0, 1:] = np.inf
        self.last_start = np.zeros(problem.size + 1, dtype=np.int64)

    def run(self) -> Ints:
        """For each boundary, where the last segment starts in the best segmentation of the rows before it."""
        self._settle(np.zeros(1, dtype=np.int64), self.problem.min_size, self.problem.size + 1)
        return self.last_start

    def _settle(self, starts: Ints, first: int, stop: int) -> None:
        """Fill in the boundaries from `first` up to `stop`, given the earlier starts that may win there."""
        problem = self.problem
        if stop - first <= _BLOCK:
            starts = np.concatenate([starts, np.arange(first, stop)])
            starts = starts[: starts.searchsorted(stop - problem.min_size)]
            for done in range(0, len(starts), _STARTS_AT_ONCE):
                some = starts[done : done + _STARTS_AT_ONCE]
                table = problem.costs(some, first, stop)
                _choose(table, some, first, problem.penalty, problem.min_size, self.best, self.last_start)
            return
        step = _BLOCK
        while step * _PARTS < stop - first:
            step *= _PARTS
        for begin in range(first, stop, step):
            end = min(begin + step, stop)
            starts, contenders = self._prune(starts, begin, end)
            self._settle(contenders, begin, end)
            starts = np.concatenate([starts, np.arange(begin, end)])

    def _prune(self, starts: Ints, first: int, stop: int) -> tuple[Ints, Ints]:
        """The starts that may win at `first` or later, and those of them that may win before `stop`.

        Both tests rest on one fact: cutting a segment at a pivot, free of charge, cannot raise its cost.
        """
        pivot = first - max(self.problem.min_size, _LEAD)
        older, newer = starts[starts < pivot], starts[starts >= pivot]
        if pivot < self.problem.min_size:
            return starts, starts
        high, low = self.best
        totals = (high[older] - high[pivot]) + (low[older] - low[pivot])
        until_pivot = self.problem.costs(older, pivot, pivot + 1)[:, 0]
        leader = (totals + until_pivot).argmin()
        at_pivot = totals + until_pivot * (1 - _MARGIN)
        whole, tail = self.problem.costs([older[leader], pivot], first, stop)
        alive = at_pivot < 0
        contends = at_pivot < totals[leader] + (whole * (1 + _MARGIN) - tail).max()
        alive[leader] = contends[leader] = True
        return np.concatenate([older[alive], newer]), np.concatenate([older[alive & contends], newer])


@kernel
def _choose(
    table: Floats, starts: Ints, first: int, penalty: float, min_size: int, best: Floats, last_start: Ints
) -> None:
    # Starts ascend, so the total at each is final before it is used.
    for index in range(len(starts)):
        start = starts[index]
        before, rest = best[0, start], best[1, start] + penalty
        for stop in range(max(first, start + min_size), first + table.shape[1]):
            high, low = add(before, table[index, stop - first])
            if high - best[0, stop] < best[1, stop] - (low + rest):
                best[0, stop], best[1, stop], last_start[stop] = high, low + rest, start
