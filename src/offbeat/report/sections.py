"""One series on a page: its chart and the list of its events. The macros of series.html draw it."""

from typing import Any, NamedTuple

from offbeat.report.figure import MOST_ROWS, close_up, stacked, strips_of
from offbeat.report.listing import ListedCause, ListedEvent, ListedMiss, extent, listed_causes, listed_misses
from offbeat.report.panels import Spec, along
from offbeat.report.track import Mark, Track

LEAD_ROWS = 20
"""The rows before an event that are sure to stay in sight with it."""


class EventRow(NamedTuple):
    """An event in a list. `zoom` is what charts.js needs to show it."""

    label: str
    id: str
    entry: ListedEvent
    zoom: dict[str, Any]
    close_up: Spec | None
    causes: list[ListedCause]


class SeriesSection(NamedTuple):
    """`events` counts those left out of `rows` too."""

    name: str
    extent: str
    events: int
    figure: Spec
    rows: list[EventRow]
    misses: list[tuple[EventRow, ListedMiss]]
    is_judged: bool
    is_thinned: bool
    caption: str = ""


def section(track: Track, budget: int = MOST_ROWS) -> SeriesSection:
    """With a chart of about `budget` rows."""
    rows = _rows(track, sorted(track.marks, key=lambda mark: int(mark.label)))
    told = [] if track.near_misses is None else listed_misses(track.near_misses)
    misses = list(zip(_rows(track, track.misses), told, strict=True))
    figure, times = stacked(strips_of([track], budget)), track.points["time"]
    is_thinned = len(times) > budget
    return SeriesSection(
        track.name, extent(times), track.events.height, figure, rows, misses, track.is_judged, is_thinned
    )


def _rows(track: Track, marks: list[Mark]) -> list[EventRow]:
    moments = iter(along(track, [row for mark in marks for row in _landmarks(track, mark)]))
    rows = []
    for mark, first, last, lead, peak in zip(marks, moments, moments, moments, moments, strict=True):
        # A gap that is still open ends after the last row.
        window = [first, max(last, mark.end) if mark.entry.kind == "gap" else last]
        zoom = {"label": mark.label, "window": window, "lead": lead, "start": mark.start, "peak": peak}
        zoom["end"] = min(mark.end, window[1])
        if mark.due:
            zoom |= {"window": [first, max(last, mark.due[0])], "limit": mark.due[1]}
        causes = [] if track.causes is None else listed_causes(track.causes.filter(event=mark.id))
        rows.append(EventRow(mark.label, mark.id, mark.entry, zoom, close_up(track, mark), causes))
    return rows


def _landmarks(track: Track, mark: Mark) -> tuple[int, int, int, int]:
    first, stop = track.around(mark)
    return first, stop - 1, max(mark.first - LEAD_ROWS, 0), mark.peak
