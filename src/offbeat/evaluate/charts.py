"""The charts of an evaluation's report, as Plotly's plain data."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.reasons import counted
from offbeat.evaluate.choices import Choice
from offbeat.evaluate.measures.pointwise import pr_curve
from offbeat.evaluate.trials import RANDOM, SIMPLE, Trial
from offbeat.report import palette
from offbeat.report.page import layout
from offbeat.report.panels import HOVER_COLUMNS, value_lines
from offbeat.report.text import plotly_text, shortened
from offbeat.report.thinning import BREAK, gathered, thinned
from offbeat.report.times import plotly_times, time_axis

RECALLS = np.linspace(0, 1, 201)
MOST_SERIES = 12
DRAWN_ROWS = 4000
MOST_MARKS = 1000
NAME_COLUMNS = 24

Figure = dict[str, Any]


class Chart(NamedTuple):
    title: str
    caption: str
    figure: Figure


class Charts(NamedTuple):
    curves: list[Chart]
    series: list[Chart]
    undrawn: str
    """A sentence on the series that have no chart, if there are any."""


def of_evaluation(trials: Sequence[Trial], detectors: Sequence[str], budgets: Mapping[str, list[Choice]]) -> Charts:
    """The curves over all series, and the series with the most mistakes, with their labels and alarms."""
    drawable = [trial for trial in trials if not np.isnan(trial.case.values).all()]
    drawn = sorted(drawable, key=_mistakes, reverse=True)[:MOST_SERIES]
    series = [Chart(trial.case.name, _left_out(trial), _series(trial)) for trial in drawn]
    undrawn = []
    if rest := len(drawable) - len(drawn):
        undrawn.append(
            f"Drawn below are the {len(drawn)} series with the most misses and false alarms. To see one of the other "
            f"{rest:,}, evaluate it alone."
        )
    if valueless := len(trials) - len(drawable):
        undrawn.append(f"Not drawn: {counted(valueless, 'series')} without values.")
    is_of_changes = trials[0].truth.annotations is not None
    curves = [] if is_of_changes else [*_budgets(budgets), _precision_recall(trials, detectors)]
    return Charts(curves, series, " ".join(undrawn))


def of_tuning(tried: Sequence[Choice], marked: Sequence[Choice]) -> Figure:
    """Each run as a dot, with the options as given and the tuned ones picked out."""
    traces = [_dots("runs", tried, "markers", palette.EXPECTED, 7)]
    for choice, colour, size in zip(marked, (palette.INK, palette.ALERT), (15, 11), strict=True):
        traces.append(_dots(choice.remark, [choice], "markers", colour, size))
    return _found_against_false(traces, tried)


def _budgets(budgets: Mapping[str, list[Choice]]) -> Iterator[Chart]:
    traces = [_dots(name, own, "lines+markers", _style(name)["color"], 8) for name, own in budgets.items()]
    if traces:
        figure = _found_against_false(traces, [choice for own in budgets.values() for choice in own])
        yield Chart("Found against false alarms", "Each dot is a real run at one budget.", figure)


def _dots(name: str, runs: Sequence[Choice], mode: str, colour: str, size: int) -> Figure:
    texts = [[*textwrap.wrap(run.flags, HOVER_COLUMNS), *textwrap.wrap(str(run.counts), HOVER_COLUMNS)] for run in runs]
    return {
        "name": plotly_text(shortened(name, NAME_COLUMNS)),
        "x": [math.log1p(run.counts.false_alarms) for run in runs],
        "y": [run.counts.found for run in runs],
        "text": ["<br>".join(map(plotly_text, lines)) for lines in texts],
        "hovertemplate": "%{text}<extra></extra>",
        "mode": mode,
        "line": {"color": colour},
        "marker": {"color": colour, "size": size},
    }


def _found_against_false(traces: list[Figure], runs: Sequence[Choice]) -> Figure:
    """The axis of false alarms is logarithmic but for its zero, since a loose budget gives hundreds."""
    most, incidents = max(run.counts.false_alarms for run in runs), runs[0].counts.incidents
    ticks = [0, *(factor * 10**power for power in range(int(math.log10(most + 1)) + 1) for factor in (1, 2, 5))]
    x_axis = {"tickvals": np.log1p(ticks).tolist(), "ticktext": [f"{tick:,}" for tick in ticks]}
    x_axis |= {"title": {"text": "False alarms"}, "range": [-0.2, math.log1p(max(most, 1)) + 0.2]}
    y_axis: Figure = {"title": {"text": f"Found, of {incidents:,.0f}"}, "range": [-0.05 * incidents, 1.05 * incidents]}
    y_axis |= {"dtick": 1} if incidents < 8 else {}
    return {"data": traces, "layout": layout(xaxis=x_axis, yaxis=y_axis, showlegend=True)}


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


def _style(name: str) -> Figure:
    styles = {SIMPLE: {"color": palette.GREEN}, RANDOM: {"color": palette.MUTED, "dash": "dot"}}
    return styles.get(name, {"color": palette.ALERT})


def _line(name: str, x: Floats, y: Floats) -> Figure:
    return {"name": plotly_text(shortened(name, NAME_COLUMNS)), "x": x, "y": y, "mode": "lines", "line": _style(name)}


def _mistakes(trial: Trial) -> int:
    events = trial.truth.events(next(iter(trial.detections.values())))
    return events.incidents - events.found + events.false_alarms


def _left_out(trial: Trial) -> str:
    """What the chart of a series does not show."""
    channels, alarms = trial.case.values.shape[1], next(iter(trial.detections.values())).alarms
    parts = [f"only the first of {channels} channels"] if channels > 1 else []
    parts += ["without the reference rows"] if trial.skipped else []
    parts += ["the highs and lows of each short stretch"] if len(trial.truth.labels) > DRAWN_ROWS else []
    if max(len(alarms[0]), len(trial.truth.incidents[0])) >= MOST_MARKS:
        parts.append("an even sample of the labels and alarms")
    return "; ".join(parts)


def _series(trial: Trial) -> Figure:
    case = trial.case
    values = case.values[trial.skipped :, int(np.isnan(case.values).all(axis=0).argmin())]
    times = case.clock.times(trial.truth.ticks)
    rows = thinned(trial.truth.ticks.astype(np.float64), values, [], DRAWN_ROWS)
    x = plotly_times(gathered(times, rows))
    traces = value_lines("value", x, np.where(rows == BREAK, np.nan, values[rows]), palette.LINE)

    # Labels and alarms are bars on an axis of their own, so that one row is as visible as a thousand.
    name, detection = next(iter(trial.detections.items()))
    for level, title, (firsts, stops), colour in (
        (1, "labels", trial.truth.incidents, palette.VIOLET),
        (0, plotly_text(shortened(name, NAME_COLUMNS)), detection.alarms, palette.ALERT),
    ):
        kept = slice(None, None, len(firsts) // MOST_MARKS + 1)
        ends = zip(*(plotly_times(times.gather(edge[kept])) for edge in (firsts, stops - 1)), strict=True)
        x = [time for pair in ends for time in (*pair, None)]
        bars = {"line": {"color": colour, "width": 9}, "marker": {"symbol": "line-ns-open", "size": 9, "color": colour}}
        traces.append({"name": title, "x": x, "y": [level] * len(x), "yaxis": "y2", "mode": "lines+markers", **bars})
    strip = {"domain": [0, 0.16], "range": [-0.7, 1.7], "visible": False, "fixedrange": True}
    axes = {"xaxis": time_axis(times.dtype) | {"anchor": "y2"}, "yaxis": {"domain": [0.2, 1], "fixedrange": True}}
    return {"data": traces, "layout": layout(height=280, yaxis2=strip, **axes)}
