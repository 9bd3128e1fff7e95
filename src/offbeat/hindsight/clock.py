"""The clock that seasons keep: the local one for people, or the rows' own for machines."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.arrays import Floats, Ints


@dataclass(frozen=True)
class Clock:
    ticks: Ints
    """Each row's number on this clock."""
    jumps: Ints
    """The rows whose number does not follow that of the row before."""

    @classmethod
    def of(cls, ticks: Ints) -> Self:
        return cls(ticks, np.flatnonzero(ticks[1:] - ticks[:-1] != 1) + 1)

    def within(self, rows: slice) -> Self:
        return type(self)(
            self.ticks[rows], self.jumps[(rows.start < self.jumps) & (self.jumps < rows.stop)] - rows.start
        )

    def arranged(self, values: Floats) -> Floats:
        """One value for each tick from the earliest on: NaN for a skipped tick, and the last of a repeated one."""
        if not len(self.jumps):
            return values
        arranged = np.full(np.ptp(self.ticks) + 1, np.nan)
        arranged[self.ticks - self.ticks.min()] = values
        return arranged

    def by_row(self, arranged: Floats) -> Floats:
        """Undo `arranged`."""
        return arranged[self.ticks - self.ticks.min()] if len(self.jumps) else arranged

    def rows_at(self, places: list[int]) -> list[int]:
        """The first row at or after each place in what was `arranged`."""
        rows: list[int] = np.maximum.accumulate(self.ticks - self.ticks.min()).searchsorted(places).tolist()
        return rows
