"""A chart as a small SVG picture, for where Plotly's 5 MB of script cannot go. It draws the same panels."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats, runs
from offbeat._core.reasons import figures
from offbeat.report.listing import time_labels
from offbeat.report.page import FONT, render
from offbeat.report.panels import Panel, Spec, shade

WIDTH, LEFT, RIGHT = 900, 70, 12
TITLE, FOOT = 22, 24
SCALE = 0.7
"""Of the heights that panels have on a page."""
TIME_TICKS = 5
TIME_STEPS = (
    "1s",
    "10s",
    "1m",
    "5m",
    "15m",
    "1h",
    "3h",
    "6h",
    "1d",
    "2d",
    "1w",
    "1mo",
    "3mo",
    "1y",
    "5y",
    "20y",
    "100y",
)


class Scale(NamedTuple):
    """From a range of numbers to a range of pixels."""

    low: float
    high: float
    start: float
    stop: float

    def __call__(self, values: Any) -> Floats:
        shares: Floats = (_numbers(values) / 2 - self.low / 2) / (self.high / 2 - self.low / 2 or 1)
        return np.asarray(self.start + (self.stop - self.start) * shares.clip(-9, 9)).round(1)


def still(panels: Sequence[Panel]) -> str:
    """Panels stacked over one time axis."""
    times = [time for panel in panels for trace in panel.traces for time in trace["x"] if time is not None]
    times += [mark.end for panel in panels for mark in panel.marks]
    across = Scale(*_span(_numbers(times)), LEFT, WIDTH - RIGHT)
    strips, bottom = [], 0.0
    for panel in panels:
        top, bottom = bottom + TITLE, bottom + TITLE + SCALE * panel.height
        strips.append(_strip(panel, across, top, bottom))
    ticks = _time_ticks(across) if times and isinstance(times[0], str) else _ticks(across, TIME_TICKS, ",")
    return render("still.svg", width=WIDTH, height=bottom + FOOT, across=across, strips=strips, ticks=ticks, font=FONT)


def _strip(panel: Panel, across: Scale, top: float, bottom: float) -> Spec:
    low, high = _span(np.concatenate([_numbers(trace["y"]) for trace in panel.traces]))
    clips = panel.axis.get("autorangeoptions", {})
    low, high = max(low, clips.get("clipmin", low)), min(high, clips.get("clipmax", high))
    margin = high / 20 - low / 20
    low, high = panel.axis.get("range", (low - margin, high + margin))
    up = Scale(low, high, bottom, top)
    ticks = _ticks(up, panel.height // 60 + 2)
    if "tickvals" in panel.axis:
        ticks = list(zip(up(panel.axis["tickvals"]), panel.axis["ticktext"], strict=True))
    traces = [(trace, across(trace["x"]), up(trace["y"])) for trace in panel.traces]
    return {
        "title": panel.title,
        "up": up,
        "ticks": ticks,
        "shades": [(shape, *across([shape["x0"], shape["x1"]])) for shape in map(shade, panel.marks)],
        "rules": [(shape, *up([shape["y0"]])) for shape in panel.shapes],
        "paths": [(trace, "".join(_path(x, y))) for trace, x, y in traces if trace.get("meta") != "events"],
        "markers": [
            (trace, *marker)
            for trace, x, y in traces
            if trace.get("meta") == "events"
            for marker in zip(x, y, trace["text"], strict=True)
        ],
    }


def _path(x: Floats, y: Floats) -> Iterator[str]:
    for first, stop in zip(*runs(~np.isnan(x + y)), strict=True):
        yield "M" + " ".join(map("{:g},{:g}".format, x[first:stop], y[first:stop])) + "h0"


def _numbers(values: Any) -> Floats:
    """Heights, or the times of `plotly_times`, with NaN for a break."""
    if any(isinstance(value, str) for value in values[:2]):
        times = np.array(values, dtype="datetime64[us]")
        return np.where(np.isnat(times), np.nan, times.astype(np.int64))
    return np.array(values, dtype=np.float64)


def _span(values: Floats) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    return (low, high) if high > low else (low - 1, high + 1)


def _ticks(scale: Scale, most: int, unwanted: str = "") -> list[tuple[float, str]]:
    least = scale.high / most - scale.low / most
    if not least > 0:
        return []
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    values = step * np.arange(math.ceil(scale.low / step), math.floor(scale.high / step) + 1, dtype=np.float64)
    return list(zip(scale(values), (text.replace(unwanted, "") for text in figures(*values)), strict=True))


def _time_ticks(scale: Scale) -> list[tuple[float, str]]:
    """The round times of the shortest step that gives few enough."""
    probes = pl.Series(np.linspace(scale.low, scale.high, 1000).astype(np.int64)).cast(pl.Datetime("us"))
    for step in TIME_STEPS:
        times = probes.dt.truncate(step).unique(maintain_order=True)
        times = times.filter(times >= probes[0])
        if len(times) <= TIME_TICKS + 1:
            break
    return list(zip(scale(times.to_physical().to_numpy()), time_labels(times), strict=True))
