"""The charts of an evaluation's report, as Plotly's plain data."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.arrays import Floats
from offbeat.evaluate.detections import Detection
from offbeat.evaluate.pointwise import pr_curve
from offbeat.evaluate.trials import RANDOM, SIMPLE, Trial
from offbeat.report import palette
from offbeat.report.page import layout
from offbeat.report.text import plotly_text
from offbeat.report.thinning import BREAK, thinned
from offbeat.report.times import plotly_times

RECALLS = np.linspace(0, 1, 201)
FLAGGED_SHARES = np.geomspace(1e-5, 0.1, 41)
"""The thresholds of the trade-off, as shares of all the rows. Beyond a tenth, alarms merge and grow fewer."""
MOST_SERIES = 8
DRAWN_ROWS = 4000
MOST_MARKS = 1000

Figure = dict[str, Any]


class Chart(NamedTuple):
    title: str
    caption: str
    figure: Figure


class Charts(NamedTuple):
    curves: list[Chart]
    series: list[Chart]


class _Point(NamedTuple):
    false_alarms: float
    delay: float
    recall: float


def of_evaluation(trials: Sequence[Trial], detectors: Sequence[str]) -> Charts:
    """The curves over all series, and the first few series with their labels and alarms."""
    drawable = [trial for trial in trials if not np.isnan(trial.case.values).all()]
    drawn = sorted(drawable, key=lambda trial: not trial.truth.labels.any())[:MOST_SERIES]
    series = [Chart(trial.case.name, "", _series(trial)) for trial in drawn]
    if trials[0].truth.annotations is not None:
        return Charts([], series)
    return Charts([_precision_recall(trials, detectors), *_trade_offs(trials, detectors)], series)


def _precision_recall(trials: Sequence[Trial], detectors: Sequence[str]) -> Chart:
    traces = []
    for name in detectors:
        judged = [trial for trial in trials if name in trial.detections and trial.truth.labels.any()]
        curves = [pr_curve(trial.truth.labels, trial.detections[name].scores) for trial in judged]
        steps = [curve.precision[np.searchsorted(curve.recall, RECALLS - 1e-12)] for curve in curves]
        if steps:
            traces.append(_line(name, RECALLS, np.mean(steps, axis=0)))
    axes = layout(xaxis={"title": {"text": "Recall"}}, yaxis={"title": {"text": "Precision"}, "range": [0, 1.02]})
    return Chart("Precision and recall", "Row by row, at every threshold.", {"data": traces, "layout": axes})


def _trade_offs(trials: Sequence[Trial], detectors: Sequence[str]) -> Iterator[Chart]:
    timed = all(trial.truth.step for trial in trials)
    sweeps, chosen = {}, {}
    for name in detectors:
        judged = [trial for trial in trials if name in trial.detections]
        own = [trial.detections[name] for trial in judged]
        ranked = np.sort(np.concatenate([detection.scores for detection in own]))[::-1]
        limits = np.unique(ranked[(FLAGGED_SHARES * len(ranked)).astype(np.int64)])[::-1]
        # Where many rows tie at a limit, admitting them would flag far more than its share.
        points = [_point(judged, [Detection.of_flags(each.scores > limit) for each in own], timed) for limit in limits]
        sweeps[name], chosen[name] = np.array(points), _point(judged, own, timed)

    rate = {"title": {"text": f"False alarms per {'day' if timed else '1,000 rows'}"}, "rangemode": "tozero"}
    for title, caption, field, axis in (
        ("Delay against false alarms", "A missed incident counts as its whole length.", "delay", "Mean delay, rows"),
        ("Recall against false alarms", "Dots mark the alarms in the table.", "recall", "Share found"),
    ):
        column, traces = _Point._fields.index(field), []
        for name, sweep in sweeps.items():
            dot = _line(name, [chosen[name].false_alarms], [chosen[name][column]])
            dot |= {"mode": "markers", "marker": {"size": 10, "color": dot["line"]["color"]}, "showlegend": False}
            traces += [_line(name, sweep[:, 0], sweep[:, column]), *([] if name == RANDOM else [dot])]
        # Nobody runs a detector at the far end of the sweep, so the view opens near the thresholds in use.
        widest = max(sweep[:, 0].max() for sweep in sweeps.values())
        reach = max(widest / 20, 1.2 * max(point.false_alarms for point in chosen.values())) or 1
        y_axis = {"title": {"text": axis}, "rangemode": "tozero"}
        axes = layout(xaxis=rate | {"range": [-reach / 40, reach]}, yaxis=y_axis)
        yield Chart(title, caption, {"data": traces, "layout": axes})


def _point(trials: Sequence[Trial], detections: Sequence[Detection], timed: bool) -> _Point:
    false = exposure = waited = found = incidents = 0.0
    for trial, detection in zip(trials, detections, strict=True):
        events, (firsts, stops) = trial.truth.events(detection), trial.truth.incidents
        missed = ~np.isin(firsts, events.found_from)
        waited += (events.found_at - events.found_from).sum() + (stops - firsts + trial.truth.tolerance)[missed].sum()
        exposure += trial.truth.days(events.normal_rows) if timed else events.normal_rows / 1000
        false, found, incidents = false + events.false_alarms, found + events.found, incidents + events.incidents
    return _Point(false / exposure, waited / max(incidents, 1), found / max(incidents, 1))


def _line(name: str, x: Floats | list[float], y: Floats | list[float]) -> Figure:
    style = {SIMPLE: {"color": palette.SERIES[2]}, RANDOM: {"color": palette.MUTED, "dash": "dot"}}
    line = style.get(name, {"color": palette.ALERT, "width": 2.5})
    return {
        "name": plotly_text(name),
        "x": np.array(x).tolist(),
        "y": np.array(y).tolist(),
        "mode": "lines",
        "line": line,
    }


def _series(trial: Trial) -> Figure:
    case = trial.case
    values = case.values[trial.skipped :, int(np.isnan(case.values).all(axis=0).argmin())]
    times = pl.Series(plotly_times(case.clock.times(trial.truth.ticks)))
    rows = thinned(np.arange(len(values), dtype=np.float64), values, [], DRAWN_ROWS)
    shown = np.where(rows == BREAK, np.nan, values[rows])
    line = {"color": palette.LINE, "width": 1}
    traces = [{"name": "value", "x": times.gather(rows).to_list(), "y": shown.tolist(), "line": line, "mode": "lines"}]

    # Labels and alarms are bars on an axis of their own, so that one row is as visible as a thousand.
    name, detection = next(iter(trial.detections.items()))
    for level, title, (firsts, stops), colour in (
        (1, "labels", trial.truth.incidents, palette.SERIES[1]),
        (0, plotly_text(name), detection.alarms, palette.ALERT),
    ):
        kept = slice(None, None, len(firsts) // MOST_MARKS + 1)
        ends = zip(times.gather(firsts[kept]), times.gather(stops[kept] - 1), strict=True)
        x = [time for pair in ends for time in (*pair, None)]
        bars = {"line": {"color": colour, "width": 9}, "marker": {"symbol": "line-ns-open", "size": 9, "color": colour}}
        traces.append({"name": title, "x": x, "y": [level] * len(x), "yaxis": "y2", "mode": "lines+markers", **bars})
    strip = {"domain": [0, 0.16], "range": [-0.7, 1.7], "visible": False, "fixedrange": True}
    return {
        "data": traces,
        "layout": layout(height=260, xaxis={"anchor": "y2"}, yaxis={"domain": [0.2, 1]}, yaxis2=strip),
    }
