"""Guesses at missing rows, for a smoother that needs a value on every one."""

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints


class Gaps:
    """Each missing row lies between two seen ones: at its own phase, or beside it if that phase is never seen."""

    def __init__(self, missing: Flags, period: int) -> None:
        self.rows = np.flatnonzero(missing)
        before, after = _neighbours(missing, period) if self.rows.size else (self.rows, self.rows)
        if (unseen := before < 0).any():
            before, after = np.where(unseen, _neighbours(missing, 1), (before, after))
        self._before, self._after = before, after
        self._share = np.clip((self.rows - before) / np.maximum(after - before, 1), 0, 1)

    def fill(self, values: Floats) -> None:
        start = values[self._before]
        values[self.rows] = start + self._share * (values[self._after] - start)


def _neighbours(missing: Flags, period: int) -> tuple[Ints, Ints]:
    """The seen rows a whole number of periods before and after each missing one. Either stands in for the other."""
    rows = missing.size
    seen = np.append(np.where(missing, -1, np.arange(rows)), np.full(-rows % period, -1)).reshape(-1, period)
    before = np.maximum.accumulate(seen).ravel()[:rows][missing]
    after = np.minimum.accumulate(np.where(seen < 0, rows, seen)[::-1])[::-1].ravel()[:rows][missing]
    after = np.where(after == rows, before, after)
    return np.where(before < 0, after, before), after
