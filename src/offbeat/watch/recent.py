"""The last rows of each series with their verdicts, for charts, metrics and expiry."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.arrays import Floats, Ints
from offbeat.series.extract import row_numbers

KEPT_ROWS = 180
NUMBERS = ("value", "expected", "lower", "upper", "score")
DRAWN = NUMBERS[:4]

Rows = NDArray[np.void]
VERDICT = np.dtype([("tick", "i8"), *((name, "f8") for name in NUMBERS)])
_DRAWN_ROW = np.dtype([("tick", "i8"), *((name, "f4") for name in DRAWN)])
_SERIES = np.dtype(
    [("count", "i8"), ("heard", "i8"), ("threshold", "f8"), ("latest", VERDICT), ("ring", _DRAWN_ROW, KEPT_ROWS)]
)


class Recent:
    """Series `names[i]` has `table[i]`. Its `heard` is the tick of its last value, or else of its first row."""

    def __init__(self, names: Sequence[str] = (), table: NDArray[Any] | None = None) -> None:
        self.slots = {name: slot for slot, name in enumerate(names)}
        self.table = np.zeros(0, _SERIES) if table is None else table

    @property
    def names(self) -> list[str]:
        return list(self.slots)

    def add(self, names: Sequence[str], thresholds: Floats, codes: NDArray[np.int32], rows: Rows) -> None:
        """`codes` give each row's series, as an index into `names`."""
        slots = np.array([self.slots.setdefault(name, len(self.slots)) for name in names], dtype=np.int64)
        if len(self.slots) > len(self.table):
            self.table = np.concatenate([self.table, np.zeros(len(self.slots) - len(self.table), _SERIES)])
        self.table["threshold"][slots] = thresholds
        added, rank = np.bincount(codes, minlength=len(names)), row_numbers(codes, len(names))
        owner, later = slots[codes], added[codes] - rank - 1
        number = self.table["count"][owner] + rank
        kept = later < KEPT_ROWS
        self.table["ring"][owner[kept], number[kept] % KEPT_ROWS] = _drawn(rows[kept])
        self.table["latest"][owner[later == 0]] = rows[later == 0]
        heard = _last_of_each(owner, ~np.isnan(rows["value"]) | (number == 0))
        self.table["heard"][owner[heard]] = rows["tick"][heard]
        self.table["count"][slots] += added

    def remove(self, names: Collection[str]) -> None:
        gone = set(names)
        self.table = self.table[[name not in gone for name in self.slots]]
        self.slots = {name: slot for slot, name in enumerate(name for name in self.slots if name not in gone)}

    def rows(self, name: str, then: Rows | None = None) -> Rows:
        """The kept rows of a series, oldest first, and after them any that have yet to be added."""
        rows = np.zeros(0, _DRAWN_ROW)
        if name in self.slots:
            series = self.table[self.slots[name]]
            rows = series["ring"][np.arange(max(series["count"] - KEPT_ROWS, 0), series["count"]) % KEPT_ROWS]
        return rows if then is None else np.concatenate([rows, _drawn(then)])

    def idle(self, since: int) -> list[str]:
        """The series with no value after a tick."""
        names = self.names
        return [names[slot] for slot in np.flatnonzero(self.table["heard"] <= since)]


def _drawn(rows: Rows) -> Rows:
    with np.errstate(over="ignore"):
        return rows[["tick", *DRAWN]].astype(_DRAWN_ROW)


def _last_of_each(owner: Ints, chosen: NDArray[np.bool_]) -> Ints:
    backwards = np.flatnonzero(chosen)[::-1]
    return backwards[np.unique(owner[backwards], return_index=True)[1]]
