"""One series as it is drawn: its rows in time order, and where its events lie among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from offbeat.arrays import Floats
from offbeat.report.listing import Entry, by_strength, listed, strongest

MOST_EVENTS = 200
"""Drawn and listed for one series. More would hide the series, and slow the page."""
CONTEXT_ROWS = 150
"""The least that is shown on either side of an event, in a long series."""
STRAY_SPANS = 5
"""An unjudged row this many times the series' length away from it has a wrong time, such as 1970."""


class Outcome(Protocol):
    """The parts of a `Result` that are shown."""

    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def failed(self) -> Sequence[str]: ...
    @property
    def thresholds(self) -> Mapping[str, float]: ...
    @property
    def polars_events(self) -> pl.DataFrame: ...
    @property
    def polars_ranking(self) -> pl.DataFrame: ...
    @property
    def polars_incidents(self) -> pl.DataFrame: ...
    def points_of(self, names: Sequence[str], /) -> pl.DataFrame: ...
    def channels_of(self, names: Sequence[str], /) -> pl.DataFrame | None: ...


class Mark(NamedTuple):
    """An event among the rows of its track. `last` is inclusive; `start` and `end` are times for Plotly."""

    number: int
    entry: Entry
    first: int
    last: int
    peak: int
    channels: list[str]
    start: Any
    end: Any


@dataclass(frozen=True)
class Track:
    """`channels` goes row for row with `points`, for a joint series."""

    name: str
    points: pl.DataFrame
    events: pl.DataFrame
    threshold: float | None
    channels: pl.DataFrame | None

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

    def channel(self, name: str) -> Floats:
        assert self.channels is not None
        return as_numbers(self.channels[name])

    @cached_property
    def marks(self) -> list[Mark]:
        """The strongest events, strongest first, numbered in time order."""
        events = by_strength(strongest(self.events, MOST_EVENTS).with_row_index("number", offset=1))
        top = self.positions.size - 1
        firsts = np.searchsorted(self.positions, as_numbers(events["start"])).clip(0, top)
        lasts = (np.searchsorted(self.positions, as_numbers(events["end"]), side="right") - 1).clip(0, top)
        starts, ends = plotly_times(events["start"]), plotly_times(events["end"])
        marks = []
        for row, (number, channels, entry) in enumerate(
            zip(events["number"], events["channels"].to_list(), listed(events), strict=True)
        ):
            first, last = sorted((int(firsts[row]), int(lasts[row])))  # A gap may lie between two rows.
            peak = first if entry.kind in ("change", "gap") else self._peak(first, last)
            marks.append(Mark(number, entry, first, last, peak, channels or [], starts[row], ends[row]))
        return marks

    def _peak(self, first: int, last: int) -> int:
        return first + int(np.nan_to_num(as_numbers(self.points["score"][first : last + 1]), nan=-np.inf).argmax())

    def around(self, mark: Mark) -> tuple[int, int]:
        """The first row to show with an event, and the row after the last."""
        size = self.positions.size
        margin = max((mark.last - mark.first) // 2, min(CONTEXT_ROWS, size // 5), 1)
        return max(mark.first - margin, 0), min(mark.last + margin + 1, size)

    def details(self) -> list[tuple[int, int]]:
        """The ranges of rows to draw in full. An event too long for that still has its ends and its peak in full."""
        ranges = []
        for mark in self.marks:
            if mark.last - mark.first > 2 * CONTEXT_ROWS:
                ranges += [
                    (max(row - CONTEXT_ROWS, 0), row + CONTEXT_ROWS) for row in (mark.first, mark.peak, mark.last)
                ]
            ranges.append(self.around(mark))
        return ranges


def tracks(outcome: Outcome, names: Sequence[str]) -> list[Track]:
    """The named series that have rows, in that order."""
    channels = outcome.channels_of(names)
    points = outcome.points_of(names).with_row_index("row")
    # A lone series in time order may be very long, and needs no copy.
    groups = points.partition_by("series", as_dict=True) if len(names) != 1 else {(names[0],): points}
    found = []
    for name in names:
        if (rows := groups.get((name,))) is not None and rows.height:
            rows = _without_strays(rows if rows["time"].is_sorted() else rows.sort("time", maintain_order=True))
            own_channels = None if channels is None else channels[rows["row"]]
            events = outcome.polars_events.filter(series=name)
            found.append(Track(name, rows, events, outcome.thresholds.get(name), own_channels))
    return found


def by_attention(outcome: Outcome) -> list[str]:
    """Every series that was judged, those with events first."""
    return list(dict.fromkeys([*outcome.polars_ranking["series"], *outcome.thresholds]))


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


def plottable(times: pl.Series) -> pl.Series:
    """Times by their own wall clock, and durations as seconds: Plotly has neither zones nor durations."""
    if times.dtype == pl.Duration:
        return times.dt.total_seconds(fractional=True)
    return times.dt.replace_time_zone(None) if times.dtype == pl.Datetime else times


def plotly_times(times: pl.Series) -> list[Any]:
    """Wall-clock text, as Plotly has no zones and would read a number as a time in the browser's."""
    times = plottable(times)
    if times.dtype.is_temporal():
        times = times.dt.to_string("%F" if times.dtype == pl.Date else "%F %T%.f")
    return times.to_list()


def as_numbers(column: pl.Series) -> Floats:
    """Values, or times of any type, as floats. NaN where missing or infinite."""
    numbers = column.to_physical().cast(pl.Float64).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers
