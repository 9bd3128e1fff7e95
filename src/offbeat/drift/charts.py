"""The charts of a drift report, as Plotly's plain data."""

from typing import Any

import numpy as np
import polars as pl

from offbeat.arrays import Floats
from offbeat.drift.columns import Column
from offbeat.drift.sides import Side
from offbeat.drift.verdicts import Verdict
from offbeat.report import palette
from offbeat.report.listing import time_labels
from offbeat.report.page import layout
from offbeat.report.text import plotly_text, shortened
from offbeat.report.times import plotly_times

MOST_COLUMNS = 60
MOST_BARS = 12
BINS = 40
TAIL, FENCE = 0.005, 2
"""The outermost values, and those this many spreads out, go into the end bins, or they would squash the picture."""
STRETCHES = 60
ROWS_PER_STRETCH = 10
HEIGHT = 230
LABEL_WIDTH = 20

Figure = dict[str, Any]


def of_column(verdict: Verdict, after: Side) -> list[Figure]:
    """The two distributions, and the course of the current rows."""
    assert verdict.check
    column, check = verdict.check.column, verdict.check
    sides = column.values[check.reference], column.values[check.window]
    is_numeric = column.kind == "number" and check.compared
    distributions = _histograms(*sides) if is_numeric else _bars(column, *sides)
    return [distributions, _course(verdict, after, is_numeric)]


def over_windows(windows: pl.DataFrame, names: list[str]) -> Figure | None:
    """Each column's effect in each window, with a dot where it is a drift."""
    if not names:
        return None
    rows = [windows.filter(column=name) for name in names]
    heat = {
        "type": "heatmap",
        "z": [row["effect"].to_list() for row in rows],
        "x": time_labels(rows[0]["first"]),
        "text": [["●" if status == "drifted" else "" for status in row["status"]] for row in rows],
        "texttemplate": "%{text}",
        "hovertemplate": "%{x}: %{z:.2f}<extra></extra>",
        "colorscale": [[0, "#f5f7fa"], [1, palette.ALERT]],
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"title": {"text": "effect"}, "thickness": 10, "outlinewidth": 0},
    }
    y_axis = _labelled(names) | {"autorange": "reversed", "showgrid": False}
    x_axis = {"type": "category", "nticks": 10, "showgrid": False}
    return {"data": [heat], "layout": layout(height=120 + 24 * len(names), xaxis=x_axis, yaxis=y_axis)}


def _histograms(before: Floats, after: Floats) -> Figure:
    sides = [side[~np.isnan(side)] for side in (before, after)]
    reach = np.array([_reach(side) for side in sides])
    low, high = reach.min(), reach.max()
    bins = min(BINS, max(int(np.sqrt(min(map(len, sides)))), 5))
    width = (high / bins - low / bins) or 1.0
    if all((side == np.round(side)).all() for side in sides):
        # Whole numbers need whole bins, or some bins would hold more of them than others.
        low, width = low - 0.5, float(np.ceil(width))
        bins = int((high - low) / width) + 1
    centres = (low + width * (np.arange(bins) + 0.5)).tolist()
    places = [(side / width - low / width).clip(0, bins - 1).astype(np.int64) for side in sides]
    shares = [np.bincount(place, minlength=bins) / len(place) for place in places]
    return _paired(centres, shares, barmode="overlay", bargap=0.04)


def _reach(values: Floats) -> tuple[float, float]:
    lowest, low, high, highest = np.quantile(values, [TAIL, 0.1, 0.9, 1 - TAIL]).tolist()
    fence = FENCE * (high - low) or np.inf
    return max(lowest, low - fence), min(highest, high + fence)


def _bars(column: Column, before: Floats, after: Floats) -> Figure:
    names = [*column.categories] or ["present"]
    codes = [np.where(np.isnan(side), len(names), side if column.categories else 0) for side in (before, after)]
    shares = np.array([np.bincount(side.astype(np.int64), minlength=len(names) + 1) / len(side) for side in codes])
    interest = np.abs(np.sqrt(shares[1]) - np.sqrt(shares[0])) + shares.mean(axis=0)
    shown = np.sort(np.argsort(-interest, kind="stable")[: min(MOST_BARS, np.count_nonzero(interest))])
    labels = [[*names, "(missing)"][index] for index in shown]
    return _paired(list(range(len(shown))), list(shares[:, shown]), barmode="group", xaxis=_labelled(labels))


def _paired(x: list[Any], shares: list[Floats], **settings: Any) -> Figure:
    looks = zip(("reference", "current"), (palette.EXPECTED, palette.ALERT), shares, strict=True)
    bars = [
        {"type": "bar", "name": name, "x": x, "y": share.tolist(), "marker": {"color": colour}, "opacity": 0.6}
        for name, colour, share in looks
    ]
    return {"data": bars, "layout": layout(height=HEIGHT, yaxis={"tickformat": "~%"}, **settings)}


def _labelled(names: list[str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [plotly_text(shortened(name, LABEL_WIDTH)) for name in names],
    }


def _course(verdict: Verdict, after: Side, is_numeric: bool) -> Figure:
    """Quantiles over the current rows, or else the share of the category or of the gaps that changed most."""
    assert verdict.check
    check, rows = verdict.check, len(after.ticks)
    column, offset = check.column, len(check.column.values) - rows
    before, values = column.values[check.reference], column.values[offset:]
    missing_moved = check.evidence[-1].about_missing and check.evidence[-1].effect >= (verdict.effect or 0)
    stretch = np.arange(rows) * int(np.clip(rows // ROWS_PER_STRETCH, 1, STRETCHES)) // rows
    times = pl.Series(plotly_times(after.clock.times(after.ticks)))
    x = times.gather(np.flatnonzero(np.diff(stretch, prepend=-1))).to_list()

    def line(name: str, y: list[Any], **style: Any) -> Figure:
        return {"name": name, "x": x, "y": y, "mode": "lines", "line": {"color": palette.ALERT, "width": 2}, **style}

    def each(series: Floats, summary: pl.Expr) -> list[Any]:
        table = pl.DataFrame({"stretch": stretch, "x": series}, nan_to_null=True)
        return table.group_by("stretch", maintain_order=True).agg(summary)["x"].to_list()

    if is_numeric and not missing_moved:
        low, middle, high = (each(values, pl.col("x").quantile(level)) for level in (0.1, 0.5, 0.9))
        edge = {"line": {"width": 0}, "hoverinfo": "skip"}
        band = line("10th to 90th percentile", high, fill="tonexty", fillcolor="rgba(214, 51, 108, 0.13)", **edge)
        traces, usual, y_axis = (
            [line("", low, showlegend=False, **edge), band, line("median", middle)],
            np.nanmedian(before),
            {},
        )
    else:
        name, flags = "missing", [np.isnan(side) for side in (before, values)]
        if check.compared and not missing_moved:
            cell = check.evidence[0].cell or 0
            name, flags = plotly_text(column.described(cell)), [side == cell for side in (before, values)]
        traces = [line(f"share {name}", each(flags[1].astype(np.float64), pl.col("x").mean()))]
        usual, y_axis = flags[0].mean(), {"tickformat": "~%", "rangemode": "tozero"}
    traces.append(line("reference", [float(usual)] * len(x), line={"color": palette.EXPECTED, "dash": "dash"}))
    shapes = []
    if verdict.start is not None and verdict.start > offset:
        start = times[verdict.start - offset]
        mark = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": palette.INK, "width": 1}}
        shapes.append(mark | {"x0": start, "x1": start})
    return {
        "data": traces,
        "layout": layout(height=HEIGHT, shapes=shapes, yaxis=y_axis, legend={"traceorder": "normal"}),
    }
