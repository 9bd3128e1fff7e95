"""Two weeks of each series with its verdicts, in 17 KB: for charts, metrics, health and expiry.

The last rows are all kept. Before them, one row stands for each five minutes of a day, and before that for each hour:
the one that lay furthest from what was expected.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat._core import records
from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.durations import SECOND
from offbeat._core.records import LATE, Record, Records, record
from offbeat._core.state import State
from offbeat.report.thinning import HOLE_STEPS

KEPT_ROWS = 180
FINE_SECONDS, FINE_CELLS = 300, 288
COARSE_SECONDS, COARSE_CELLS = 3600, 336
NUMBERS = ("value", "expected", "lower", "upper", "score")
DRAWN = NUMBERS[:4]

VERDICT = record(tick=int, **dict.fromkeys(NUMBERS, float))
DRAWN_ROW = record(tick=int, **dict.fromkeys(DRAWN, "f4"))
_CELL = record(second="u4", **dict.fromkeys(DRAWN, "f4"))
"""Its time wraps around, and is read back from that of the latest row."""
_WRAP, _UNUSED = 2**32, 2**31
_SERIES = record(
    count=int,
    heard=int,  # the tick of the last value, or else of the first row
    behind=int,  # the rows in a row that have come from before the latest
    threshold=float,
    latest=VERDICT,
    ring=(DRAWN_ROW, KEPT_ROWS),
    fine=(_CELL, FINE_CELLS),
    coarse=(_CELL, COARSE_CELLS),
)


class Recent:
    """Series `names[i]` has `table[i]`."""

    def __init__(self, names: Sequence[str] = (), table: NDArray[Any] | None = None) -> None:
        self.slots = {name: slot for slot, name in enumerate(names)}
        self.table = np.zeros(0, _SERIES) if table is None else table

    @property
    def names(self) -> list[str]:
        return list(self.slots)

    def state(self) -> State:
        facts = {"recent": self.names, "recent_record": records.described(_SERIES)}
        return State(facts, {"recent": records.as_bytes(self.table)})

    @classmethod
    def restored(cls, state: State) -> "Recent":
        saved = state.arrays["recent"]
        description = state.facts.get("recent_record") or records.described(saved.dtype)  # Format 1 has records.
        return cls(state.facts["recent"], records.from_bytes(records.as_bytes(saved), description, _SERIES))

    def add(
        self, names: Sequence[str], thresholds: Floats, codes: Ints, rows: Records, status: NDArray[np.int8]
    ) -> None:
        """`codes` give each row's series, as an index into `names`."""
        slots = np.array([self.slots.setdefault(name, len(self.slots)) for name in names], dtype=np.int64)
        if len(self.slots) > len(self.table):
            earlier, self.table = self.table, np.zeros(len(self.slots), _SERIES)
            records.as_bytes(self.table)[: len(earlier)] = records.as_bytes(earlier)
        self.table["threshold"][slots] = thresholds
        _add(self.table, slots[codes], rows, status)

    def remember(self, name: str, rows: Records) -> None:
        """Give the thinned history rows from before the kept ones."""
        _thin_all(self.table, self.slots[name], rows)

    def remove(self, names: Collection[str]) -> None:
        gone = set(names)
        kept = np.array([name not in gone for name in self.slots], dtype=np.bool_)
        self.table = records.as_bytes(self.table)[kept].view(_SERIES).reshape(-1)
        self.slots = {name: slot for slot, name in enumerate(name for name in self.slots if name not in gone)}

    def rows(self, name: str, step: int, *, dated: bool) -> Records:
        """All that is kept of a series in order of time, with a row of NaN wherever rows are absent."""
        series = self.table[self.slots[name]]
        latest, ring = int(series["latest"]["tick"]), series["ring"][: series["count"]]
        rows = ring[ring["tick"] <= latest]
        rows, widths = rows[np.unique(rows["tick"], return_index=True)[1]], [1] * len(np.unique(rows["tick"]))
        for cells, seconds in ((series["fine"], FINE_SECONDS), (series["coarse"], COARSE_SECONDS)) if dated else ():
            ages = (latest // SECOND + _UNUSED - cells["second"].astype(np.int64)) % _WRAP
            earlier = np.zeros(len(cells), DRAWN_ROW)
            records.copy_fields(cells, earlier)
            earlier["tick"] = (latest // SECOND - ages) * SECOND
            earlier = earlier[(ages < seconds * len(cells)) & (earlier["tick"] <= rows["tick"][:1].sum() - SECOND)]
            rows = np.concatenate([earlier[np.argsort(earlier["tick"])], rows])
            widths = [seconds * SECOND] * len(earlier) + widths
        ticks, width = rows["tick"], np.array(widths[:-1], dtype=np.int64)
        is_hole = (np.diff(ticks) > HOLE_STEPS * step) & (ticks[1:] // width - ticks[:-1] // width > 1)
        holes = np.full(np.count_nonzero(is_hole), np.array((0, *[np.nan] * len(DRAWN)), DRAWN_ROW))
        holes["tick"] = ticks[:-1][is_hole] + step
        return np.insert(rows, np.flatnonzero(is_hole) + 1, holes)

    def idle(self, since: int) -> list[str]:
        """The series with no value after a tick."""
        names = self.names
        return [names[slot] for slot in np.flatnonzero(self.table["heard"] <= since)]


@kernel(counted=False)
def _add(table: Records, owners: Ints, rows: Records, status: NDArray[np.int8]) -> None:
    for index in range(len(rows)):
        series, row = table[owners[index]], rows[index]
        if status[index] == LATE:
            # A replay that has come as far as the latest row is no longer behind.
            series.behind = series.behind + 1 if row.tick < series.latest.tick else 0
            continue
        if series.count == 0 or not math.isnan(row.value):
            series.heard = row.tick
        kept = series.ring[series.count % KEPT_ROWS]
        kept.tick, series.latest = row.tick, row
        series.count, series.behind = series.count + 1, 0
        _copy(row, kept)
        _thin(series, row)


@kernel(counted=False)
def _thin_all(table: Records, slot: int, rows: Records) -> None:
    for index in range(len(rows)):
        _thin(table[slot], rows[index])


@helper(counted=False)
def _thin(series: Record, row: Record) -> None:
    second = row.tick // SECOND
    _offer(series.fine[second // FINE_SECONDS % FINE_CELLS], row, second, FINE_SECONDS)
    _offer(series.coarse[second // COARSE_SECONDS % COARSE_CELLS], row, second, COARSE_SECONDS)


@helper(counted=False)
def _offer(cell: Record, row: Record, second: int, width: int) -> None:
    """The row takes a cell that holds an earlier time, or a row of this one that departs less."""
    is_current = (np.int64(cell.second) - _UNUSED - (second - second % width)) % _WRAP < width
    if not is_current or _departure(row.value, row.expected) > _departure(cell.value, cell.expected):
        cell.second = (second + _UNUSED) % _WRAP
        _copy(row, cell)


@helper(counted=False)
def _departure(value: float, expected: float) -> float:
    return -1.0 if math.isnan(value) else 0.0 if math.isnan(expected) else abs(value - expected)


@helper(counted=False)
def _copy(row: Record, kept: Record) -> None:
    kept.value, kept.expected, kept.lower, kept.upper = row.value, row.expected, row.lower, row.upper
