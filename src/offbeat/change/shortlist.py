"""Nearly exact segmentation of a long series, at one penalty after another, each in about O(n).

The exact search runs on a shortlist of boundaries: an even grid, and wherever halving a stretch again and again saves
a fair share of the penalty (Donoho, 1997). Each change that it finds is then moved to its best row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat.change.costs.linear import Linear
from offbeat.change.costs.mean import Mean
from offbeat.change.exact import best_changes, pelt
from offbeat.change.functional import mean_changes
from offbeat.change.problem import Problem
from offbeat.change.stretches import halving_savings, move_to_best

EXACT_UP_TO = 4096
_GRID = 1024
"""Boundaries that are always listed, so that a few faint changes have enough to choose from."""
_FAIR_SHARE = 0.25
"""A change that falls between the halves shares its saving among a few of them."""


class Shortlisting:
    """Flat or sloping segments in the columns of `values`. Up to EXACT_UP_TO rows, they are those of `pelt`."""

    def __init__(self, values: Floats, *, sloped: bool) -> None:
        self._values, self._sloped = values, sloped
        self._cost: type[Linear | Mean] = Linear if sloped else Mean
        self._problem = Problem(values, 0.0, self._cost, 1)

    def changes(self, units: Floats, penalty: float) -> list[int]:
        """The rows of the changes, with each channel's cost counted in a unit of its own."""
        problem = self._problem
        if problem.size <= EXACT_UP_TO:
            return pelt(self._values / np.sqrt(units), penalty, self._cost)
        if problem.is_one_mean and (exact := mean_changes(problem.values[:, 0], penalty * units[0])) is not None:
            return problem.rows(exact)
        channels, times, costs, savings = self._prepared
        listed = np.dot(1 / units, savings) > _FAIR_SHARE * penalty
        listed[:: problem.size // _GRID] = listed[-1] = True

        def best_among(boundaries: Ints) -> Ints:
            among = _Listed([cost.only_at(boundaries) for cost in costs], units, penalty, len(boundaries) - 1)
            edges = boundaries[[0, *best_changes(among), -1]]
            move_to_best(channels, times, self._sloped, units, edges, np.empty(problem.size + 1))
            return edges

        edges = best_among(np.flatnonzero(listed))
        # Some changes only made up for a misplaced one. A line through two rows can even straddle a step.
        edges = best_among(np.union1d(edges, edges[:-1] + 1))
        return problem.rows(edges[1:-1].tolist())

    @cached_property
    def _prepared(self) -> tuple[Floats, Ints, list[Linear | Mean], Floats]:
        channels, times = np.ascontiguousarray(self._problem.values.T), self._problem.times
        savings = np.zeros((len(channels), len(times) + 1))
        for channel, out in zip(channels, savings, strict=True):
            halving_savings(channel, times, self._sloped, out)
        return channels, times, [self._cost(channel, times) for channel in channels], savings


@dataclass
class _Listed:
    """A problem whose channels know only the listed boundaries, numbered from 0."""

    channels: list[Linear | Mean]
    units: Floats
    penalty: float
    size: int
    min_size: int = 1

    def costs(self, anchors: Ints | list[int], first: int, stop: int) -> Floats:
        total = np.zeros((len(anchors), stop - first))
        for channel, unit in zip(self.channels, self.units, strict=True):
            table = np.zeros_like(total)
            channel.add(np.asarray(anchors), first, table)
            total += table / unit
        return total
