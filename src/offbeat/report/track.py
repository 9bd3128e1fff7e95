"""One series as it is drawn: its rows in time order, and where its events lie among them."""

import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats
from offbeat._core.options import Options
from offbeat.report.listing import ListedEvent, by_strength, listed_events, listed_misses, strongest
from offbeat.report.times import plotly_times

CURVES = ("value", "expected", "lower", "upper")
MOST_EVENTS = 200
"""Drawn and listed for one series. More would hide the series, and slow the page."""
CONTEXT_ROWS = 150
"""The least that is shown on either side of an event, in a long series."""
EDGE_ROWS = 10
"""Drawn in full on either side of a short event, however few rows its chart may have."""
STRAY_SPANS = 5
"""An unjudged row this many times the series' length away from it has a wrong time, such as 1970."""


class ShownResult(Protocol):
    """The parts of a `Result` that are shown."""

    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def failed(self) -> Sequence[str]: ...
    @property
    def failures(self) -> Mapping[str, str]: ...
    @property
    def method(self) -> str: ...
    @property
    def live(self) -> bool: ...
    @property
    def options(self) -> Options: ...
    @property
    def scored(self) -> Mapping[str, int]: ...
    @property
    def polars_near_misses(self) -> pl.DataFrame: ...
    @property
    def polars_causes(self) -> pl.DataFrame: ...
    @property
    def thresholds(self) -> Mapping[str, float]: ...
    @property
    def polars_events(self) -> pl.DataFrame: ...
    @property
    def polars_ranking(self) -> pl.DataFrame: ...
    @property
    def polars_incidents(self) -> pl.DataFrame: ...
    def points_of(self, names: Sequence[str], /) -> pl.DataFrame: ...
    def channels_of(self, names: Sequence[str], column: str = ..., /) -> pl.DataFrame | None: ...


class Mark(NamedTuple):
    """An event or a near miss among the rows of its track. `last` is inclusive; the times are for Plotly."""

    label: str
    """A number in order of time, or a letter for a near miss."""
    id: str
    entry: ListedEvent
    first: int
    last: int
    peak: int
    channels: list[str]
    start: Any
    end: Any
    due: tuple[Any, float] | None = None
    """When a forecast says that a limit will be reached, and that limit."""


@dataclass(frozen=True)
class Track:
    """For a joint series, `channels` and the `bands` of the other `CURVES` go row for row with `points`."""

    name: str
    points: pl.DataFrame
    events: pl.DataFrame
    threshold: float | None
    channels: pl.DataFrame | None = None
    bands: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    near_misses: pl.DataFrame | None = None
    causes: pl.DataFrame | None = None
    limits: Sequence[float | None] = ()
    has_marked_holes: bool = False
    """Whether every hole is a row without a value, so that the spacing of the rows says nothing."""

    @cached_property
    def positions(self) -> Floats:
        """Times as numbers, evenly spaced across a clock change too."""
        return as_numbers(self.points["time"])

    @property
    def is_judged(self) -> bool:
        """Whether having no events means anything. A Monitor that is still warming up scores no row."""
        return self.events.height > 0 or self.points["score"].is_finite().any()

    def curve(self, column: str) -> Floats:
        """A column of the points, NaN where missing."""
        return as_numbers(self.points[column])

    def channel(self, name: str, column: str = "value") -> Floats:
        """One of a channel's `CURVES`. Some joint methods expect nothing of a channel alone."""
        table = self.channels if column == "value" else self.bands.get(column)
        return np.full(self.points.height, np.nan) if table is None else as_numbers(table[name])

    @cached_property
    def marks(self) -> list[Mark]:
        """The strongest events, strongest first, numbered in time order."""
        events = by_strength(strongest(self.events, MOST_EVENTS).with_row_index("label", offset=1))
        return self._marks(events, listed_events(events))

    @cached_property
    def misses(self) -> list[Mark]:
        """The near misses, strongest first."""
        if self.near_misses is None:
            return []
        letters = pl.Series("label", list(string.ascii_lowercase[: self.near_misses.height]), pl.String)
        table = self.near_misses.with_columns(letters, id=pl.lit(""), channels=None, due=None)
        return self._marks(table, [miss.entry for miss in listed_misses(table)])

    def _marks(self, table: pl.DataFrame, entries: list[ListedEvent]) -> list[Mark]:
        top = self.positions.size - 1
        firsts = np.searchsorted(self.positions, as_numbers(table["start"])).clip(0, top)
        lasts = (np.searchsorted(self.positions, as_numbers(table["end"]), side="right") - 1).clip(0, top)
        starts, ends, dues = (plotly_times(table[column]) for column in ("start", "end", "due"))
        marks = []
        for row, (event, entry) in enumerate(zip(table.iter_rows(named=True), entries, strict=True)):
            first, last = sorted((int(firsts[row]), int(lasts[row])))  # A gap may lie between two rows.
            peak = first if entry.kind in ("change", "gap", "forecast") else self._peak(first, last)
            places = (first, last, peak, event["channels"] or [], starts[row], ends[row])
            due = None if dues[row] is None else (dues[row], event["expected"])
            marks.append(Mark(str(event["label"]), event["id"], entry, *places, due))
        return marks

    def _peak(self, first: int, last: int) -> int:
        return first + int(np.nan_to_num(as_numbers(self.points["score"][first : last + 1]), nan=-np.inf).argmax())

    def around(self, mark: Mark) -> tuple[int, int]:
        """The first row to show with an event, and the row after the last."""
        size = self.positions.size
        least = max(min(CONTEXT_ROWS, size // 5), 1)
        # A change may last to the end of the series, and what matters is how it began.
        last = min(mark.last, mark.first + least) if mark.entry.kind == "change" else mark.last
        margin = max((last - mark.first) // 2, least)
        return max(mark.first - margin, 0), min(last + margin + 1, size)

    def details(self) -> list[tuple[int, int]]:
        """The ranges of rows to draw in full. An event too long for that still has its ends and its peak in full."""
        ranges = []
        for mark in (*self.marks, *self.misses):
            if mark.last - mark.first > 2 * CONTEXT_ROWS:
                ranges += [
                    (max(row - CONTEXT_ROWS, 0), row + CONTEXT_ROWS) for row in (mark.first, mark.peak, mark.last)
                ]
            else:
                ranges.append((max(mark.first - EDGE_ROWS, 0), mark.last + EDGE_ROWS + 1))
            ranges.append(self.around(mark))
        return ranges


def tracks(outcome: ShownResult, names: Sequence[str]) -> list[Track]:
    """The named series that have rows, in that order."""
    channels = outcome.channels_of(names)
    bands = {} if channels is None else {column: outcome.channels_of(names, column) for column in CURVES[1:]}
    points = outcome.points_of(names).with_row_index("row")
    # A lone series in time order may be very long, and needs no copy.
    groups = points.partition_by("series", as_dict=True) if len(names) != 1 else {(names[0],): points}
    events = outcome.polars_events.filter(pl.col("series").is_in(names)).partition_by("series", as_dict=True)
    misses = outcome.polars_near_misses.partition_by("series", as_dict=True)
    none, limit = outcome.polars_events.clear(), outcome.options.limit
    found = []
    for name in names:
        if (rows := groups.get((name,))) is not None and rows.height:
            rows = _without_strays(rows if rows["time"].is_sorted() else rows.sort("time", maintain_order=True))
            own_channels = None if channels is None else channels[rows["row"]]
            found.append(
                Track(
                    name,
                    rows,
                    events.get((name,), none),
                    outcome.thresholds.get(name),
                    own_channels,
                    bands={column: table[rows["row"]] for column, table in bands.items() if table is not None},
                    near_misses=misses.get((name,)),
                    causes=outcome.polars_causes if outcome.options.total else None,
                    limits=limit if isinstance(limit, tuple) else (limit,),
                )
            )
    return found


def by_attention(outcome: ShownResult) -> list[str]:
    """Every series that was judged: those with events, those with near misses, and the others."""
    noted = [*outcome.polars_ranking["series"], *outcome.polars_near_misses["series"]]
    return list(dict.fromkeys([*noted, *outcome.thresholds]))


def _without_strays(points: pl.DataFrame) -> pl.DataFrame:
    if not (points["status"][[0, -1]].is_in(["ignored", "missing", "late"])).any():
        return points
    positions = as_numbers(points["time"])
    judged = positions[points["status"].is_in(["normal", "anomalous", "warming_up"]).to_numpy()]
    if judged.size < 2:
        return points
    reach = STRAY_SPANS * (judged[-1] - judged[0])
    return points[
        np.searchsorted(positions, judged[0] - reach) : np.searchsorted(positions, judged[-1] + reach, "right")
    ]


def as_numbers(column: pl.Series) -> Floats:
    """Values, or times of any type, as floats. NaN where missing or infinite."""
    numbers = column.to_physical().cast(pl.Float64).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers
