"""Greedy segmentation."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat.change.costs import Cost
from offbeat.change.exact import pelt
from offbeat.change.problem import Problem

# The rows that may be searched before the greedy way is given up: so many times the series, plus a number that no
# series of up to 6,000 rows can reach.
_PASSES, _FREE_ROWS = 64, 20_000_000
_SQUARABLE = 1e130
"""Sums of larger values may overflow when squared, which the general way refuses."""


def binary_segmentation(x: ArrayLike, penalty: float, cost: str | type[Cost] = "mean", min_size: int = 1) -> list[int]:
    """Split at the best row, then split the parts, for as long as a split saves more than `penalty`.

    It is approximate: a short excursion inside a long segment can be missed, because no single split isolates it.

    Scott and Knott (1974). O(n log k) for k evenly spread changes. Where each split only peels off an end, as in a
    season, theirs takes O(n k). Here a long series that is still unfinished after 64 passes gets `pelt`'s answer.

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
    >>> binary_segmentation([0, 0, 0, 5, 5, 5, 5, 1, 1], penalty=2)
    [3, 7]
    """
    problem = Problem(x, penalty, cost, min_size)
    shortest = problem.min_size
    if problem.size < 2 * shortest:
        return []
    values = problem.values.ravel()
    is_plain = problem.is_one_mean and max(values.max(), -values.min()) < _SQUARABLE
    best_split = partial(_best_mean_split, values, np.empty(problem.size)) if is_plain else _Splitter(problem)
    changes, pending = [], [(0, problem.size)]
    allowance = _PASSES * problem.size + _FREE_ROWS
    while pending:
        start, stop = pending.pop()
        allowance -= stop - start
        if allowance < 0:
            return pelt(x, penalty, cost, min_size)
        split, saving = best_split(start, stop, shortest)
        if saving > problem.penalty:
            changes.append(split)
            pending += [part for part in [(start, split), (split, stop)] if part[1] - part[0] >= 2 * shortest]
    return problem.rows(changes)


class _Splitter:
    """Finds a segment's best split under any cost, and what it saves."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # For each boundary, the cost from its segment's start and to its stop. A split leaves half of these standing.
        self.before, self.after = problem.costs([0, problem.size], 0, problem.size + 1)

    def __call__(self, start: int, stop: int, shortest: int) -> tuple[int, float]:
        before, after = self.before, self.after
        allowed = slice(start + shortest, stop - shortest + 1)
        split = allowed.start + int((before[allowed] + after[allowed]).argmin())
        saving = after[start] - (before[split] + after[split])
        if saving > self.problem.penalty:
            (from_split,) = self.problem.costs([split], start, stop)
            after[start:split], before[split:stop] = from_split[: split - start], from_split[split - start :]
        return split, saving


def _best_mean_split(values: Floats, savings: Floats, start: int, stop: int, shortest: int) -> tuple[int, float]:
    """The same for the mean of one channel. `savings` is room to work in."""
    _mean_savings(values[start:stop], savings)
    best = shortest + int(savings[shortest : stop - start - shortest + 1].argmax())
    return start + best, savings.item(best)


@kernel
def _mean_savings(rows: Floats, savings: Floats) -> None:
    """What a split at each boundary saves, which follows from the running sum of deviations alone."""
    size, origin = len(rows), rows[len(rows) // 2]  # An offset then costs no precision, and equal values sum to 0.
    mean, running = _total_above(rows, origin) / size, 0.0
    for row in range(size):
        savings[row] = running
        running += (rows[row] - origin) - mean
    for row in range(size):
        savings[row] *= savings[row] * size / (float(row) * (size - row))


@kernel(fastmath={"reassoc"})
def _total_above(rows: Floats, origin: float) -> float:
    """Apart from its caller, whose subtractions must not be reordered."""
    total = 0.0
    for row in range(len(rows)):
        total += rows[row] - origin
    return total
