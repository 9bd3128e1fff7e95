"""The chart of a result: panels stacked over one time axis. The report and the notebook show the same one."""

from collections.abc import Sequence
from typing import Any

from offbeat._core.errors import OffbeatError
from offbeat.report import palette
from offbeat.report.listing import NAMED_CHANNELS
from offbeat.report.page import layout
from offbeat.report.panels import Panel, Spec, channel_panel, score_panel, series_panel, shade
from offbeat.report.text import plotly_text, shortened
from offbeat.report.times import time_axis
from offbeat.report.track import Mark, ShownResult, Track, by_attention, tracks

MOST_ROWS = 24_000
"""Drawn in one chart: a dozen to a pixel, and still smooth to zoom."""
CLOSE_UP_ROWS = 400
MOST_STACKED = 4
"""Series in a notebook's chart, unless they are asked for by name."""
MOST_CHANNELS = 6
TITLE_PIXELS = 30
TITLE_COLUMNS = 44
"""What fits on a phone."""
MARGIN = {"l": 36, "r": 12, "t": 26, "b": 44}


def chart(outcome: ShownResult, series: str | Sequence[str] | None = None) -> Any:
    """A Plotly figure of the named series, or else of the few that most need attention."""
    from plotly.graph_objects import Figure

    every = by_attention(outcome)
    names = every[:MOST_STACKED] if series is None else chosen(series, every)
    figure = Figure(stacked(strips_of(tracks(outcome, names), MOST_ROWS, named=len(every) > 1)))
    if series is None and len(every) > len(names):
        hint = f"{len(names)} of {len(every):,} series: choose others with plot(series=...)"
        figure.add_annotation(text=hint, xref="paper", yref="paper", x=1, y=1, yanchor="top", showarrow=False)
    return figure


def chosen(series: str | Sequence[str], every: list[str]) -> list[str]:
    """The names that the user gave, checked."""
    names = [series] if isinstance(series, str) else list(dict.fromkeys(series))
    for name in set(names).difference(every):
        raise OffbeatError(f"There is no series {name!r}: the first are {', '.join(map(repr, every[:5]))}.")
    return names


def strips_of(shown: Sequence[Track], budget: int, *, named: bool = False) -> list[tuple[Track, Panel]]:
    """The panels of several series, which share the budget of rows."""
    strips = []
    for track in shown:
        panels = panels_of(track, budget // len(shown))
        if named:
            panels[0].title = " · ".join(filter(None, (track.name, panels[0].title)))
        strips += [(track, panel) for panel in panels]
    return strips


def panels_of(track: Track, budget: int) -> list[Panel]:
    """The series, or the channels most to blame, and then the score."""
    names = drawn_channels(track)
    upper = [channel_panel(track, name, budget // len(names)) for name in names] or [series_panel(track, budget)]
    return [*upper, score_panel(track, budget)]


def drawn_channels(track: Track) -> list[str]:
    """The first channel of each event, strongest event first; then the second of each, and so on."""
    if track.channels is None:
        return []
    blamed = [name for rank in range(NAMED_CHANNELS) for mark in track.marks for name in mark.channels[rank : rank + 1]]
    few_enough = track.channels.width <= MOST_CHANNELS
    rest = track.channels.columns if few_enough or not blamed else []
    return list(dict.fromkeys(blamed + rest))[:MOST_CHANNELS]


def close_up(track: Track, mark: Mark) -> Spec | None:
    """A chart of an event's leading channels, if the main chart has no room for them all."""
    leading = mark.channels[:NAMED_CHANNELS]
    if track.channels is None or set(leading) <= set(drawn_channels(track)):
        return None
    return stacked([(track, channel_panel(track, name, CLOSE_UP_ROWS, track.around(mark))) for name in leading])


def stacked(strips: Sequence[tuple[Track, Panel]]) -> Spec:
    """A figure of panels, top to bottom."""
    height = sum(panel.height + TITLE_PIXELS for _, panel in strips)
    traces: list[Spec] = []
    shapes, titles, axes = [], [], {}
    in_legend: set[str] = set()
    top = height - TITLE_PIXELS
    for number, (_, panel) in enumerate(strips, start=1):
        suffix = str(number) if number > 1 else ""
        axis = f"y{suffix}"
        domain = [(top - panel.height) / height, top / height]
        axes[f"yaxis{suffix}"] = {"domain": domain, "fixedrange": True, "nticks": panel.height // 60 + 4, **panel.axis}
        for trace in panel.traces:
            uid = f"-{len(traces)}"  # Plotly makes it a class, by which charts.js finds the markers.
            is_new = trace.get("showlegend", True) and trace["name"] not in in_legend
            traces.append(trace | {"yaxis": axis, "legendgroup": trace["name"], "showlegend": is_new, "uid": uid})
            in_legend |= {trace["name"]} if is_new else set()
        shapes += [shape | {"yref": axis} for shape in panel.shapes]
        shapes += [shade(mark) | {"yref": f"{axis} domain"} for mark in panel.marks]
        titles += [_title(panel.title, domain[1])] if panel.title else []
        top -= panel.height + TITLE_PIXELS
    return {
        "data": traces,
        "layout": layout(
            height=max(height, 100) + MARGIN["t"] + MARGIN["b"],
            margin=MARGIN,
            xaxis=time_axis(strips[0][0].points["time"].dtype) | {"anchor": "free", "position": 0} if strips else {},
            hovermode="x unified",
            hoversubplots="axis",
            showlegend=True,
            shapes=shapes,
            annotations=titles,
            **axes,
        ),
    }


def _title(text: str, top: float) -> Spec:
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": top, "xanchor": "left", "yanchor": "bottom"}
    text = plotly_text(shortened(text, TITLE_COLUMNS))
    return place | {"text": text, "showarrow": False, "font": {"color": palette.INK}}
