"""The charts of a drift report, as Plotly's plain data."""

from typing import Any

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats, Ints
from offbeat._core.reasons import figures
from offbeat.drift.columns import Column
from offbeat.drift.sentinels import sentinel_name, sentinels
from offbeat.drift.sides import Side
from offbeat.drift.verdicts import ColumnVerdict
from offbeat.report import palette
from offbeat.report.listing import time_labels
from offbeat.report.page import layout
from offbeat.report.panels import band, value_lines
from offbeat.report.text import plotly_text, shortened
from offbeat.report.thinning import BREAK, gathered, holes
from offbeat.report.times import plotly_times, time_axis
from offbeat.report.track import as_numbers

MOST_COLUMNS = 60
MOST_BARS = 12
BINS = 40
FENCE = 2
"""Values this many spreads out get a bar of their own, beside the histogram that they would squash."""
APART_WIDTH = 0.14
STRETCHES = 60
HOLE_STRETCHES = 5
"""A hole of this part of a stretch is a pixel or two wide."""
ROWS_PER_STRETCH = 10
HEIGHT = 230
LABEL_WIDTH = 20

Figure = dict[str, Any]


def of_column(verdict: ColumnVerdict, after: Side) -> list[Figure]:
    """The two distributions, and the course of the current rows."""
    assert verdict.check
    column, check = verdict.check.column, verdict.check
    sides = column.values[check.reference], column.values[check.window]
    is_numeric = column.kind == "number" and check.compared
    codes = sentinels(np.concatenate(sides)) if is_numeric else []
    distributions = _histograms(*sides, codes) if is_numeric else _bars(column, *sides)
    return [distributions, _course(verdict, after, is_numeric, codes)]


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
        "colorscale": [[0, palette.PAGE], [1, palette.HEAT]],
        "textfont": {"color": palette.INK},
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"title": {"text": "effect"}, "thickness": 10, "outlinewidth": 0},
    }
    y_axis = _labelled(names) | {"autorange": "reversed", "showgrid": False}
    x_axis = {"type": "category", "nticks": 8, "showgrid": False}
    return {"data": [heat], "layout": layout(height=120 + 24 * len(names), xaxis=x_axis, yaxis=y_axis)}


def _histograms(before: Floats, after: Floats, codes: list[float]) -> Figure:
    """Sentinels and far values are named bars on an axis of their own."""
    whole = [side[~np.isnan(side)] for side in (before, after)]
    sides = [side[~np.isin(side, codes)] for side in whole]
    reach = np.array([_reach(side) for side in sides if len(side)])
    low, high = reach.min(), reach.max()
    apart = {sentinel_name(code): [np.count_nonzero(side == code) for side in whole] for code in codes}
    lowest, highest = figures(low, high)
    apart[f"below<br>{lowest}"] = [np.count_nonzero(side < low) for side in sides]
    apart[f"above<br>{highest}"] = [np.count_nonzero(side > high) for side in sides]
    apart = {name: counts for name, counts in apart.items() if any(counts)}
    sides = [side[(low <= side) & (side <= high)] for side in sides]

    bins = min(BINS, max(int(np.sqrt(min(map(len, whole)))), 5))
    width = (high / bins - low / bins) or 1.0
    if all((side == np.round(side)).all() for side in sides):
        # Whole numbers need whole bins, or some bins would hold more of them than others.
        low, width = np.ceil(low) - 0.5, float(np.ceil(width))
        bins = int((high - low) / width) + 1
    centres = (low + width * (np.arange(bins) + 0.5)).tolist()
    places = [(side / width - low / width).clip(0, bins - 1).astype(np.int64) for side in sides]
    sizes = np.array([[len(side)] for side in whole])
    shares = np.array([np.bincount(place, minlength=bins) for place in places]) / sizes
    figure = _paired(centres, list(shares), barmode="overlay", bargap=0.04)
    if apart:
        bars = _paired(list(apart), list(np.array(list(apart.values())).T / sizes))["data"]
        figure["data"] += [bar | {"xaxis": "x2", "showlegend": False, "width": 0.5} for bar in bars]
        edge = 1 - APART_WIDTH * len(apart)
        names = {"domain": [edge, 1], "type": "category", "tickangle": 0, "dtick": 1}
        figure["layout"] |= {"xaxis": {"domain": [0, edge - 0.06]}, "xaxis2": names}
    return figure


def _reach(values: Floats) -> tuple[float, float]:
    lowest, low, high, highest = np.quantile(values, [0, 0.1, 0.9, 1]).tolist()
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


def _course(verdict: ColumnVerdict, after: Side, is_numeric: bool, codes: list[float]) -> Figure:
    """Quantiles over the current rows, or else the share of the gaps, sentinel or category that changed most."""
    assert verdict.check
    check, rows = verdict.check, len(after.ticks)
    column, offset = check.column, len(check.column.values) - rows
    sides = column.values[check.reference], column.values[offset:]
    missing_moved = check.evidence[-1].about_missing and check.evidence[-1].effect >= (verdict.effect or 0)
    named = [code for code in codes if f"value {sentinel_name(code)} " in verdict.reason]
    times = after.clock.times(after.ticks)
    stretch, middles = _stretches(as_numbers(times))
    x = plotly_times(gathered(times, middles))

    def each(series: Floats, summary: pl.Expr) -> Floats:
        table = pl.DataFrame({"stretch": stretch, "x": series}, nan_to_null=True)
        found = table.group_by("stretch", maintain_order=True).agg(summary)["x"].to_numpy()
        return np.where(middles == BREAK, np.nan, found[stretch[middles]])

    if is_numeric and not missing_moved and not named:
        before, values = (np.where(np.isin(side, codes), np.nan, side) for side in sides)
        low, middle, high = (each(values, pl.col("x").quantile(level)) for level in (0.1, 0.5, 0.9))
        traces = [band("10% to 90%", x, low, high), *value_lines("median", x, middle, palette.ALERT)]
        usual, y_axis = pl.Series(before, nan_to_null=True).median(), {}
    else:
        name, flags = "missing", [np.isnan(side) for side in sides]
        if check.compared and not missing_moved:
            cell = named[0] if named else check.evidence[0].cell or 0
            name = "of " + (
                sentinel_name(cell) if named else plotly_text(shortened(column.described(int(cell)), LABEL_WIDTH))
            )
            flags = [side == cell for side in sides]
        traces = value_lines(f"share {name}", x, each(flags[1].astype(np.float64), pl.col("x").mean()), palette.ALERT)
        usual, y_axis = flags[0].mean(), {"tickformat": "~%", "rangemode": "tozero"}
    dashes = {"color": palette.EXPECTED, "dash": "dash"}
    traces.append({"name": "reference", "x": [x[0], x[-1]], "y": [usual] * 2, "mode": "lines", "line": dashes})
    dated = [row - offset for row in (verdict.start, verdict.end) if row is not None and row > offset]
    mark = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": palette.INK, "width": 1}}
    shapes = [mark | {"x0": time, "x1": time} for time in plotly_times(times.gather(dated))]
    axes = {"xaxis": time_axis(times.dtype), "yaxis": y_axis}
    return {"data": traces, "layout": layout(height=HEIGHT, shapes=shapes, legend={"traceorder": "normal"}, **axes)}


def _stretches(positions: Floats) -> tuple[Ints, Ints]:
    """Each row's stretch, and the middle row of each, with BREAK at each hole that is wide enough to see."""
    rows = len(positions)
    count = int(np.clip(rows // ROWS_PER_STRETCH, 1, STRETCHES))
    steps = np.diff(positions)
    is_hole = holes(positions, np.arange(rows)) & (steps > (positions[-1] - positions[0]) / (HOLE_STRETCHES * count))
    firsts = np.flatnonzero(np.r_[True, is_hole | (np.diff(np.arange(rows) * count // rows) > 0)])
    sizes = np.diff(firsts, append=rows)
    middles = np.insert(firsts + sizes // 2, np.flatnonzero(is_hole[firsts[1:] - 1]) + 1, BREAK)
    return np.repeat(np.arange(len(firsts)), sizes), middles
