"""The strips of a chart: a series with its band, one channel, and the score. Plain Plotly data, to be stacked."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from offbeat.arrays import Floats, Ints, runs
from offbeat.report import palette
from offbeat.report.text import plotly_text
from offbeat.report.thinning import BREAK, thinned
from offbeat.report.track import Mark, Track, plotly_times

Spec = dict[str, Any]

MOST_NUMBERED = 30
"""With more events than this, their numbers would run into each other."""
BAND_ROOM = 0.25
"""How far the axis follows the band beyond the values, as a share of their range."""
DENSE_ROWS = 4000
"""A line of more rows is drawn thinner, or it would be a solid block."""
HOVER_COLUMNS = 60
HALO = {"color": "white", "width": 1}
NUMBER_FORMAT = ",.7~r"


@dataclass
class Panel:
    """`height` is in pixels. `marks` are the events to shade."""

    title: str
    height: int
    traces: list[Spec]
    marks: Sequence[Mark]
    axis: Spec = field(default_factory=dict)
    shapes: list[Spec] = field(default_factory=list)


def along(track: Track, rows: Ints | list[int]) -> list[Any]:
    """The times of some rows, and None for a break."""
    return plotly_times(track.points["time"].gather(pl.Series(rows, dtype=pl.Int64).replace(BREAK, None)))


def series_panel(track: Track, budget: int) -> Panel:
    """The values, over what was expected."""
    values, expected, lower, upper = map(track.curve, ("value", "expected", "lower", "upper"))
    rows = _rows(track, values, budget)
    times = along(track, rows)
    # A band that is unbounded on one side is drawn from the expected value to its other side.
    lower, upper = (
        np.where(np.isnan(edge), _at(expected, rows), edge) for edge in (_at(lower, rows), _at(upper, rows))
    )
    traces = [
        _band(times, lower, upper),
        _line("expected", times, _at(expected, rows), palette.EXPECTED),
        *_values("value", times, _at(values, rows)),
        *_markers(track, values, track.marks),
    ]
    return Panel("", 300, traces, track.marks, _limits(np.r_[_at(values, rows), _at(expected, rows)]))


def channel_panel(track: Track, name: str, budget: int, within: tuple[int, int] | None = None) -> Panel:
    """One channel, with the events that name it."""
    values = track.channel(name)
    rows = _rows(track, values, budget, within)
    first, stop = within or (0, values.size)
    marks = [mark for mark in track.marks if name in mark.channels and first <= mark.peak < stop]
    traces = _values(plotly_text(name), along(track, rows), _at(values, rows))
    return Panel(name, 80, [{**trace, "showlegend": False} for trace in traces] + _markers(track, values, marks), marks)


def score_panel(track: Track, budget: int) -> Panel:
    """The score against the threshold, on a scale that keeps the threshold in sight beside a score of thousands."""
    scores = track.curve("score")
    rows = _rows(track, scores, budget)
    drawn = _at(scores, rows)
    trace = _line("score", along(track, rows), np.log1p(drawn.clip(0)), palette.MUTED)
    trace |= {"customdata": drawn, "hovertemplate": "%{customdata:,.1f}", "showlegend": False}
    highest = max(np.nanmax(drawn, initial=1.0), 1.5 * (track.threshold or 0))
    ticks = [0, *(10**power for power in range(1, int(math.log10(highest)) + 1))] if highest >= 10 else [0, 2, 5]
    ticks = ticks[:: -(-len(ticks) // 4)]
    axis = {
        "range": [0, 1.08 * math.log1p(highest)],
        "tickvals": np.log1p(np.array(ticks, dtype=float)),
        "ticktext": [f"{tick:,g}" for tick in ticks],
    }
    title = "score" if track.threshold is None else f"score, against the threshold of {track.threshold:.1f}"
    panel = Panel(title, 90, [trace], track.marks, axis)
    if track.threshold is not None:
        level = math.log1p(track.threshold)
        line = {"color": palette.ALERT, "width": 1, "dash": "dash"}
        panel.shapes.append({"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level, "line": line})
    return panel


def shade(mark: Mark) -> Spec:
    """A line where a change starts, and a tint over any other event."""
    colour = palette.KINDS[mark.entry.kind].colour
    shape = {"xref": "x", "x0": mark.start, "y0": 0, "y1": 1, "layer": "below"}
    if mark.entry.kind == "change":
        return shape | {"type": "line", "x1": mark.start, "line": {"color": colour, "width": 1.5, "dash": "dot"}}
    return shape | {
        "type": "rect",
        "x1": mark.end,
        "fillcolor": colour,
        "opacity": 0.18,
        "line": {"color": colour, "width": 1},
    }


def _rows(track: Track, curve: Floats, budget: int, within: tuple[int, int] | None = None) -> Ints:
    first, stop = within or (0, curve.size)
    details = [] if within else track.details()
    rows = thinned(track.positions[first:stop], curve[first:stop], details, budget)
    return np.where(rows == BREAK, BREAK, rows + first)


def _at(curve: Floats, rows: Ints) -> Floats:
    return np.where(rows == BREAK, np.nan, curve[rows])


def _limits(values: Floats) -> Spec:
    """Keeps a very wide band from flattening the series."""
    low, high = float(np.nanmin(values, initial=np.inf)), float(np.nanmax(values, initial=-np.inf))
    room = BAND_ROOM * (high - low)
    return {"autorangeoptions": {"clipmin": low - room, "clipmax": high + room}} if 0 < room < np.inf else {}


def _line(name: str, times: list[Any], values: Floats, colour: str) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": times,
        "y": values,
        "line": {"color": colour, "width": 0.8 if len(times) > DENSE_ROWS else 1.3},
        "hovertemplate": f"%{{y:{NUMBER_FORMAT}}}",
    }


def _values(name: str, times: list[Any], values: Floats) -> list[Spec]:
    """A line, and dots for the rows between two breaks, which a line cannot show."""
    firsts, stops = runs(~np.isnan(values))
    alone = firsts[stops - firsts == 1]
    dots = {"type": "scatter", "mode": "markers", "name": name, "showlegend": False, "hoverinfo": "skip"}
    dots |= {"x": [times[row] for row in alone], "y": values[alone], "marker": {"color": palette.LINE, "size": 3}}
    return [_line(name, times, values, palette.LINE), *([dots] if alone.size else [])]


def _band(times: list[Any], lower: Floats, upper: Floats) -> Spec:
    """One closed outline per unbroken stretch, as Plotly would fill across the breaks between two lines."""
    outline_times: list[Any] = []
    outline: list[float | None] = []
    for first, stop in zip(*runs(~np.isnan(lower + upper)), strict=True):
        outline_times += [*times[first:stop], *reversed(times[first:stop]), None]
        outline += [*upper[first:stop].tolist(), *lower[first:stop][::-1].tolist(), None]
    return {
        "type": "scatter",
        "mode": "none",
        "name": "expected range",
        "x": outline_times,
        "y": outline,
        "fill": "toself",
        "fillcolor": palette.BAND,
        "hoverinfo": "skip",
    }


def _markers(track: Track, values: Floats, marks: Sequence[Mark]) -> list[Spec]:
    """One trace per kind. A mark on a missing row sits at the height of the last value before it."""
    firsts, stops = runs(~np.isnan(values))
    traces = []
    for kind, look in palette.KINDS.items():
        own = [mark for mark in marks if mark.entry.kind == kind]
        if own and firsts.size:
            peaks = [mark.peak for mark in own]
            run = (np.searchsorted(firsts, peaks, side="right") - 1).clip(0)
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers+text" if len(track.marks) <= MOST_NUMBERED else "markers",
                    "name": kind,
                    "x": along(track, peaks),
                    "y": values[np.clip(peaks, firsts[run], stops[run] - 1)],
                    "text": [str(mark.number) for mark in own],
                    "textposition": "top right",
                    "textfont": {"color": look.colour, "weight": 700, "shadow": "auto"},
                    "marker": {"symbol": look.marker, "size": 10, "color": look.colour, "line": HALO},
                    "cliponaxis": False,
                    "hovertext": [_wrapped(mark.entry.reason) for mark in own],
                    "hovertemplate": "%{hovertext}",
                }
            )
    return traces


def _wrapped(sentence: str) -> str:
    return "<br>".join(map(plotly_text, textwrap.wrap(sentence, HOVER_COLUMNS)))
