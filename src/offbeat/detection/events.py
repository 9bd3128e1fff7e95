"""The two tables that every job returns: events, and a verdict on each row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat._core.arrays import Floats, Ints
from offbeat._core.records import Status
from offbeat.verdict import Direction, Kind


class TimeScale(Protocol):
    """The part of a `Clock` that the tables need."""

    def times(self, ticks: Ints, /) -> pl.Series:
        """A column named "time"."""


BANDS = ("expected", "lower", "upper")
_STATUS_NAMES = pl.Series("status", [status.name.lower() for status in Status])


@dataclass(frozen=True)
class Event:
    """One row of the events table, with its times as ticks. A gap has no direction, and NaN for its numbers."""

    id: str
    series: str
    kind: Kind
    start: int
    end: int
    raised: int
    open: bool
    score: float
    direction: Direction | None
    value: float
    expected: float
    channels: tuple[str, ...]
    reason: str
    due: int | None = None
    incident: int | None = None


def event_id(series: str, number: int) -> str:
    """The id of a series' event, counting from 1."""
    return f"{series}#{number}"


def lasting_rows(ticks: float, step: float) -> int:
    """The rows that last this long. A year is twelve months, although their lengths are rounded."""
    return math.ceil(ticks / step - 1e-6)


def once_lasting(event: Event, least: float, step: float) -> Event | None:
    """The event as it is reported if it must have lasted `least` ticks, or None until it has. Rows are `step` apart."""
    wait = lasting_rows(least, step) - 1
    if round((event.end - event.start) / step) < wait:
        return None
    return replace(event, raised=max(event.raised, event.start + round(wait * step)))


_EVENT_TYPES: dict[str, pl.DataType | None] = {
    "id": pl.String(),
    "series": pl.String(),
    "kind": pl.String(),
    "start": None,
    "end": None,
    "raised": None,
    "open": pl.Boolean(),
    "score": pl.Float64(),
    "direction": pl.String(),
    "value": pl.Float64(),
    "expected": pl.Float64(),
    "channels": pl.List(pl.String()),
    "reason": pl.String(),
    "due": None,
    "incident": pl.Int64(),
}
"""None stands for the input's own type of time."""
TIME_COLUMNS = tuple(name for name, dtype in _EVENT_TYPES.items() if dtype is None)


def events_table(events: Sequence[Event], clock: TimeScale) -> pl.DataFrame:
    """The events in the order given. An empty table has the same schema."""
    columns = {}
    for name, dtype in _EVENT_TYPES.items():
        cells = [getattr(event, name) for event in events]
        if name == "due":
            ticks = np.array([event.start if event.due is None else event.due for event in events], dtype=np.int64)
            columns[name] = clock.times(ticks).scatter([row for row, due in enumerate(cells) if due is None], None)
        elif dtype is None:
            columns[name] = clock.times(np.array(cells, dtype=np.int64))
        elif name == "channels":
            columns[name] = _lists(cells)
        else:
            columns[name] = pl.Series(cells, dtype=dtype)
    return pl.DataFrame(columns)


@cache
def no_events(clock: TimeScale, *, pandas: bool) -> Any:
    """The empty table, to be copied. Most updates have no events, and building it takes longer than the update."""
    return events_table([], clock).to_pandas() if pandas else events_table([], clock)


def _lists(cells: list[tuple[str, ...]]) -> pl.Series:
    """Polars makes a series of each list that it is given, so it is given each distinct one once."""
    numbers = {cell: number for number, cell in enumerate(dict.fromkeys(cells))}
    distinct = pl.Series([list(cell) for cell in numbers], dtype=_EVENT_TYPES["channels"])
    return distinct if len(distinct) == len(cells) else distinct[[numbers[cell] for cell in cells]]


def points_table(
    names: Sequence[str],
    codes: NDArray[np.integer[Any]],
    ticks: Ints,
    clock: TimeScale,
    *,
    value: Floats,
    expected: Floats,
    lower: Floats,
    upper: Floats,
    score: Floats,
    status: NDArray[np.integer[Any]],
) -> pl.DataFrame:
    """One row per entry of the arrays, which the table shares rather than copies. `codes` index `names`."""
    replaced = ((status == Status.ANOMALOUS.value) & ~np.isnan(expected)) | np.isnan(value)
    # A list of named columns, and indexing in place of `gather`, halve the cost of a Monitor's table of one row.
    return pl.DataFrame(
        [
            pl.Series("series", names, dtype=pl.String)[codes],
            clock.times(ticks),
            pl.Series("value", value),
            pl.Series("expected", expected),
            pl.Series("lower", lower),
            pl.Series("upper", upper),
            pl.Series("score", score),
            _STATUS_NAMES[status],
            pl.Series("cleaned", np.where(replaced, expected, value)),
        ]
    )
