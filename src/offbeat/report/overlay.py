"""The members of an incident on one chart, each on its own scale, so that one can see which moved first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats
from offbeat.report import palette
from offbeat.report.page import layout
from offbeat.report.panels import HOVER_COLUMNS, NUMBER_FORMAT, Spec, value_lines
from offbeat.report.text import plotly_text, shortened
from offbeat.report.thinning import BREAK, gathered, thinned
from offbeat.report.times import clock_readings, plotly_times, time_axis
from offbeat.report.track import Track

LEAD_ROWS = 30
"""Drawn before the first member starts, and twice as many after the last does."""
COLOURS = palette.SERIES[1:-1]
"""For the first members. The others share one."""


class Trace(NamedTuple):
    """One member. `heights` are its departures from what was expected, as shares of the largest."""

    name: str
    times: list[Any]
    readings: list[str]
    heights: Floats
    values: Floats


def line_of(track: Track, event: dict[str, Any], starts: Floats, budget: int) -> Trace:
    """A member's rows around the first and the last of the `starts` of an incident's events."""
    channel = event["channels"][0] if track.channels is not None and event["channels"] else None
    curve, usual = (track.channel(channel, each) if channel else track.curve(each) for each in ("value", "expected"))
    onset, latest = np.searchsorted(track.positions, starts[[0, -1]]).tolist()
    # Thinning would blur when a line moves, so a wide incident gets a shorter view instead.
    lead = min(LEAD_ROWS, budget // 4)
    first, stop = max(onset - lead, 0), latest + 2 * lead
    departures = curve[first:stop] - usual[first:stop]
    if np.isnan(departures).all():  # Some methods expect nothing, and the first value stands in.
        departures = curve[first:stop] - next((value for value in curve[first:stop] if not np.isnan(value)), 0.0)
    rows = np.append(thinned(track.positions[first:stop], departures, [], budget), BREAK)
    departures, values = (np.append(each, np.nan)[rows] for each in (departures, curve[first:stop]))
    heights = departures / (np.nanmax(np.abs(departures), initial=0) or 1)
    times = gathered(track.points["time"][first:stop], rows)
    return Trace(track.name, plotly_times(times), clock_readings(times) or [""] * len(rows), heights.round(3), values)


def overlay(lines: Sequence[Trace], start: pl.Series) -> Spec:
    """`lines` are in the order in which they moved. `start` holds the time at which the first did."""
    named, others = lines[: len(COLOURS)], lines[len(COLOURS) :]
    traces = []
    if others:
        traces += _traces(f"{len(others):,} more", others, palette.MUTED)
        traces[0] |= {"opacity": 0.45}
    for line, colour in reversed(list(zip(named, COLOURS, strict=False))):
        traces += _traces(_label(line), [line], colour)
    (moment,) = plotly_times(start)
    rule = {"type": "line", "x0": moment, "x1": moment, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    return {
        "data": traces,
        "layout": layout(
            xaxis=time_axis(start.dtype),
            yaxis={"fixedrange": True, "tickformat": "+.0%"},
            shapes=[rule | {"line": {"color": palette.MUTED, "width": 1, "dash": "dot"}}],
            showlegend=True,
            legend={"traceorder": "reversed"},
        ),
    }


def _traces(name: str, lines: Sequence[Trace], colour: str) -> list[Spec]:
    times = [time for line in lines for time in line.times]
    traces = value_lines(name, times, np.concatenate([line.heights for line in lines]), colour)
    traces[0] |= {
        "text": [
            label + clock for line, label in zip(lines, map(_label, lines), strict=True) for clock in line.readings
        ],
        "customdata": np.concatenate([line.values for line in lines]),
        "hovertemplate": f"%{{text}}<br>%{{x}}: %{{customdata:{NUMBER_FORMAT}}}<extra></extra>",
    }
    return traces


def _label(line: Trace) -> str:
    return plotly_text(shortened(line.name, HOVER_COLUMNS * 2 // 3))
