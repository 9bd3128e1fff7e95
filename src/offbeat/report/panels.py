"""The strips of a chart: a series with its band, one channel, and the score. Plain Plotly data, to be stacked."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from offbeat._core.arrays import Floats, Ints, runs
from offbeat._core.reasons import figures
from offbeat.report import palette
from offbeat.report.text import plotly_text, shortened
from offbeat.report.thinning import BREAK, gathered, thinned
from offbeat.report.times import clock_readings, plotly_times
from offbeat.report.track import CURVES, Mark, Track

Spec = dict[str, Any]

MOST_NUMBERED = 30
"""With more events than this, their numbers would run into each other."""
BAND_ROOM = 0.25
"""How far the axis follows the band beyond the values, as a share of their range."""
DENSE_ROWS = 4000
"""A line of more rows is drawn thinner, or it would be a solid block."""
HOVER_COLUMNS = 36
"""A wider tooltip would not fit on a phone."""
HALO = {"color": palette.CARD, "width": 1.2}
OUTLINE = ", ".join(f"{x}px {y}px 1px {palette.CARD}" for x in (1, -1) for y in (1, -1))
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
    return plotly_times(gathered(track.points["time"], rows))


def series_panel(track: Track, budget: int) -> Panel:
    """The values, over what was expected."""
    curves = [track.curve(column) for column in CURVES]
    return _values_panel(track, "", 300, curves, _rows(track, curves[0], budget), track.marks)


def channel_panel(track: Track, name: str, budget: int, within: tuple[int, int] | None = None) -> Panel:
    """One channel over what was expected of it, with the events that name it."""
    curves = [track.channel(name, column) for column in CURVES]
    first, stop = within or (0, curves[0].size)
    marks = [mark for mark in track.marks if name in mark.channels and first <= mark.peak < stop]
    return _values_panel(track, name, 110, curves, _rows(track, curves[0], budget, within), marks)


def score_panel(track: Track, budget: int) -> Panel:
    """The score against the threshold, on a scale that keeps the threshold in sight beside a score of thousands."""
    scores = track.curve("score")
    rows = _rows(track, scores, budget)
    drawn = _at(scores, rows)
    trace = line("score", along(track, rows), np.log1p(drawn.clip(0)).round(3), palette.MUTED)
    trace |= {
        "customdata": np.rint(10 * drawn.clip(max=1e300)) / 10,
        "hovertemplate": "score: %{customdata:,.1f}<extra></extra>",
        "showlegend": False,
    }
    highest = max(np.nanmax(drawn, initial=1.0), 1.5 * (track.threshold or 0))
    ticks = [0, *(10**power for power in range(1, int(math.log10(highest)) + 1))] if highest >= 10 else [0, 2, 5]
    ticks = ticks[:: -(-len(ticks) // 4)]
    axis = {
        "range": [0, 1.08 * math.log1p(highest)],
        "tickvals": np.log1p(np.array(ticks, dtype=float)),
        "ticktext": [f"{tick:,g}" for tick in ticks],
    }
    title = "score" if track.threshold is None else f"score, against the threshold of {track.threshold:.1f}"
    # A near miss of a joint series belongs to no one channel.
    misses = [] if track.channels is None else _markers(track, np.log1p(scores.clip(0)), track.misses)
    panel = Panel(title, 90, [trace, *misses], track.marks, axis)
    if track.threshold is not None:
        panel.shapes.append(_rule(math.log1p(track.threshold), palette.ALERT))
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


def _values_panel(
    track: Track, title: str, height: int, curves: list[Floats], rows: Ints, marks: Sequence[Mark]
) -> Panel:
    """Each trace's `meta` tells charts.js what it is, when that fits the axis to a zoom."""
    moments = gathered(track.points["time"], rows)
    times = plotly_times(moments)
    values, expected, lower, upper = (_at(curve, rows) for curve in curves)
    traces = value_lines("value", times, values, palette.LINE)
    name = plotly_text(shortened(title, HOVER_COLUMNS // 2))
    readings = clock_readings(moments)
    traces[0] |= {"hovertemplate": _tooltip(name or "value", "%{text}" if readings else ""), "text": readings}
    if not np.isnan(expected).all():
        # A band that is unbounded on one side is drawn from the expected value to its other side.
        lower, upper = (np.where(np.isnan(edge), expected, edge) for edge in (lower, upper))
        middle = line("expected", times, expected, palette.EXPECTED) | {"meta": "value"}
        middle["hovertemplate"] = _tooltip(f"{name} expected".strip())
        traces = [band("expected range", times, lower, upper), middle, *traces]
    traces += _limit_lines(track, curves[0], marks)
    traces += _markers(track, curves[0], [*marks, *(track.misses if track.channels is None else [])])
    return Panel(
        title, height, traces, marks, _clipped(np.r_[values, expected, [mark.due[1] for mark in marks if mark.due]])
    )


def _tooltip(label: str, after: str = "") -> str:
    return f"{label}: %{{y:{NUMBER_FORMAT}}}{after}<extra></extra>"


def _limit_lines(track: Track, values: Floats, marks: Sequence[Mark]) -> list[Spec]:
    """Each limit, and a pointer from the last row of each forecast to the time at which it is due."""
    limits = [limit for limit in track.limits if limit is not None]
    if not limits:
        return []
    colour, forecasts = palette.KINDS["forecast"].colour, [(mark, *mark.due) for mark in marks if mark.due]
    first, last = along(track, [0, values.size - 1])
    ends = [first, max([last, *(due for _, due, _ in forecasts)])]
    dashes = {"line": {"color": colour, "width": 1.3, "dash": "dash"}, "hoverinfo": "skip", "hovertemplate": None}
    names = [f"limit {text}" for text in figures(*limits, digits=6)]
    traces = [line(name, ends, np.full(2, limit), colour) | dashes for name, limit in zip(names, limits, strict=True)]
    for mark, due, limit in forecasts:
        pointer = line("due", [mark.end, due], np.array([values[mark.last], limit]), colour) | dashes
        pointer |= {"mode": "lines+markers", "marker": {"size": [0, 8], "color": colour, "opacity": 1}}
        traces.append(pointer | {"line": {"color": colour, "width": 1.3, "dash": "dot"}})
    return traces


def _rule(level: float, colour: str) -> Spec:
    dashes = {"color": colour, "width": 1, "dash": "dash"}
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level, "line": dashes}


def _rows(track: Track, curve: Floats, budget: int, within: tuple[int, int] | None = None) -> Ints:
    first, stop = within or (0, curve.size)
    details = [] if within else track.details()
    positions = np.arange(curve.size, dtype=np.float64) if track.has_marked_holes else track.positions
    rows = thinned(positions[first:stop], curve[first:stop], details, budget)
    return np.where(rows == BREAK, BREAK, rows + first)


def _at(curve: Floats, rows: Ints) -> Floats:
    return np.where(rows == BREAK, np.nan, curve[rows])


def _clipped(values: Floats) -> Spec:
    """Keeps a very wide band, or a far limit, from flattening the series."""
    low, high = float(np.nanmin(values, initial=np.inf)), float(np.nanmax(values, initial=-np.inf))
    room = BAND_ROOM * (high - low)
    return {"autorangeoptions": {"clipmin": low - room, "clipmax": high + room}} if 0 < room < np.inf else {}


def line(name: str, times: list[Any], values: Floats, colour: str) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": times,
        "y": values,
        "line": {"color": colour, "width": 0.8 if len(times) > DENSE_ROWS else 1.3},
        "hovertemplate": f"%{{y:{NUMBER_FORMAT}}}",
    }


def value_lines(name: str, times: list[Any], values: Floats, colour: str) -> list[Spec]:
    """A line, and dots for the rows between two breaks, which a line cannot show."""
    firsts, stops = runs(~np.isnan(values))
    alone = firsts[stops - firsts == 1]
    dots = {"type": "scatter", "mode": "markers", "name": name, "showlegend": False, "hoverinfo": "skip"}
    dots |= {"x": [times[row] for row in alone], "y": values[alone], "marker": {"color": colour, "size": 3}}
    return [line(name, times, values, colour) | {"meta": "value"}, *([dots] if alone.size else [])]


def band(name: str, times: list[Any], lower: Floats, upper: Floats) -> Spec:
    """One closed outline per unbroken stretch, as Plotly would fill across the breaks between two lines."""
    outline: list[int] = []
    for first, stop in zip(*runs(~np.isnan(lower + upper)), strict=True):
        outline += [*range(first, stop), *range(len(times) + stop - 1, len(times) + first - 1, -1), -1]
    both_ways = [*times, *times, None]
    return {
        "type": "scatter",
        "mode": "none",
        "name": name,
        "meta": "band",
        "x": [both_ways[place] for place in outline],
        "y": np.r_[upper, lower, np.nan][outline],
        "fill": "toself",
        "fillcolor": palette.BAND,
        "hoverinfo": "skip",
    }


def _markers(track: Track, values: Floats, marks: Sequence[Mark]) -> list[Spec]:
    """One trace per kind. A mark on a missing row sits at the height of the last value before it."""
    firsts, stops = runs(~np.isnan(values))
    traces = []
    for kind, look in palette.MARKS.items():
        own = [mark for mark in marks if mark.entry.kind == kind]
        if own and firsts.size:
            peaks = [mark.peak for mark in own]
            run = (np.searchsorted(firsts, peaks, side="right") - 1).clip(0)
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers+text" if len(track.marks) <= MOST_NUMBERED else "markers",
                    "name": kind,
                    "meta": "events",
                    "x": along(track, peaks),
                    "y": values[np.clip(peaks, firsts[run], stops[run] - 1)],
                    "text": [mark.label for mark in own],
                    "textposition": "top right",
                    "textfont": {"color": look.colour, "weight": 700, "shadow": OUTLINE},
                    "marker": {"symbol": look.marker, "size": 10, "color": look.colour, "line": HALO},
                    "cliponaxis": False,
                    "hovertext": [_wrapped(f"{kind}: {mark.entry.reason}") for mark in own],
                    "hovertemplate": "%{hovertext}<extra></extra>",
                }
            )
    return traces


def _wrapped(sentence: str) -> str:
    return "<br>".join(map(plotly_text, textwrap.wrap(sentence, HOVER_COLUMNS)))
