"""The latest rows of a stream, and the model that is fitted to them from time to time."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from offbeat.arrays import Floats, Ints
from offbeat.joint import baseline
from offbeat.joint.blocks import blank_rows
from offbeat.joint.evidence import Calibration
from offbeat.joint.folds import cross_fitted_curves
from offbeat.joint.seasons import Seasons
from offbeat.joint.views import Views
from offbeat.verdict import Task

LONGEST_SPAN = 4
"""Seasons are sought on a grid of at most this many places per row, however long the stream was silent."""


class Rows(NamedTuple):
    """Rows by channels, with each row's time by an even clock and by the wall clock."""

    values: Floats
    ticks: Ints
    wall_ticks: Ints

    def part(self, rows: slice) -> "Rows":
        return Rows(self.values[rows], self.ticks[rows], self.wall_ticks[rows])


class History:
    """A buffer that takes a row at a cost that does not depend on its length."""

    def __init__(self, rows: Rows) -> None:
        self._buffer, self._count = rows, len(rows.ticks)

    @property
    def rows(self) -> Rows:
        return self._buffer.part(slice(self._count))

    def append(self, rows: Rows, keep: int) -> None:
        """Add rows. Those before the latest `keep` may be dropped."""
        if self._count + len(rows.ticks) > len(self._buffer.ticks):
            kept = self.rows.part(slice(-keep, None))
            self._count = len(kept.ticks)
            room = len(rows.ticks) + self._count // 4
            self._buffer = Rows._make(np.pad(part, [(0, room)] + [(0, 0)] * (part.ndim - 1)) for part in kept)
        for part, new in zip(self._buffer, rows, strict=True):
            part[self._count : self._count + len(new)] = new
        self._count += len(rows.ticks)


@dataclass(frozen=True)
class Model:
    """What the default method would learn with the history as its reference, but with windows that trail."""

    grid: Ints
    """The tick of the grid's first place, and the ticks per place."""
    seasons: Seasons
    views: Views
    calibration: Calibration

    @classmethod
    def fit(cls, history: Rows, current: int, step: int, task: Task) -> tuple[Self, Floats]:
        """The model, and what it expects of the last `current` rows. Older ones teach only the seasons.

        `task` gives the seasons that the user or the calendar suggest.
        """
        near = history.ticks >= history.ticks[-1] - LONGEST_SPAN * len(history.ticks) * step
        grid = np.array([history.ticks[near][0], step])
        places, wall_places = (_places(ticks[near], grid) for ticks in history[1:])
        values = np.full((places[-1] + 1, history.values.shape[1]), np.nan)
        values[places] = history.values[near]
        shifts = wall_places - places
        local = np.arange(len(values)) + shifts[np.searchsorted(places, np.arange(len(values)))]
        seasons = Seasons.fit(replace(task, values=values, local_rows=local if np.ptp(shifts) else None))

        rows = history.part(slice(-current, None))
        clocks = _places(rows.ticks, grid), _places(rows.wall_ticks, grid)
        expected = baseline.with_level(Task(rows.values, task.threshold), seasons.at(*clocks))
        residuals = baseline.residuals(rows.values, expected, seasons.loudness(*clocks))
        present = np.flatnonzero(~blank_rows(residuals))
        curves, judges = cross_fitted_curves(residuals, present, Views.curves)
        # The first rows had a say in their own level, so they look calmer than new rows will.
        calibration = Calibration.fit(curves.take(present[min(baseline.MEMORY, len(present) // 2) :], axis=2))
        return cls(grid, seasons, judges[0][1], calibration), expected

    def clocks(self, rows: Rows) -> tuple[Ints, Ints]:
        """The places of these rows on the grid of the seasons, by each clock."""
        return _places(rows.ticks, self.grid), _places(rows.wall_ticks, self.grid)


def _places(ticks: Ints, grid: Ints) -> Ints:
    places: Ints = (ticks - grid[0] + grid[1] // 2) // grid[1]
    return places
