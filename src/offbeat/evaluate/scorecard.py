"""Every measure of an evaluation, as a part and a whole that add up over series and over random draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Flags, Ints, runs
from offbeat.evaluate.detections import Detection
from offbeat.evaluate.measures import changes, pointwise, ranges
from offbeat.evaluate.measures.incidents import EventFigures, Spans, flags_of, match
from offbeat.evaluate.measures.nab import nab_points
from offbeat.evaluate.measures.volume import vus_pr

Tally = dict[str, tuple[float, float]]
"""For each measure that applies, a part and a whole. Counts pool over series; a whole of 1 gives a mean."""


class Measure(NamedTuple):
    title: str
    group: str
    uses_threshold: bool = True
    higher_is_better: bool | None = True


MEASURES = {
    "event_recall": Measure("Incidents found", "Events"),
    "alarm_precision": Measure("Alarms that were right", "Events"),
    "event_f1": Measure("Event F1", "Events"),
    "delay_rows": Measure("Mean delay, rows", "Events", higher_is_better=False),
    "delay_seconds": Measure("Mean delay", "Events", higher_is_better=False),
    "false_per_day": Measure("False alarms per day", "Events", higher_is_better=False),
    "false_per_1000": Measure("False alarms per 1,000 rows", "Events", higher_is_better=False),
    "nab": Measure("NAB score", "Events"),
    "flagged": Measure("Share of rows flagged", "Rows", higher_is_better=None),
    "precision": Measure("Precision", "Rows"),
    "recall": Measure("Recall", "Rows"),
    "f1": Measure("F1", "Rows"),
    "range_precision": Measure("Range precision", "Rows"),
    "range_recall": Measure("Range recall", "Rows"),
    "pr_auc": Measure("PR-AUC", "Scores", uses_threshold=False),
    "vus_pr": Measure("VUS-PR", "Scores", uses_threshold=False),
    "best_f1": Measure("F1 at the best threshold", "Scores"),
    "point_adjusted_f1": Measure("Point-adjusted F1", "Flattering"),
    "roc_auc": Measure("ROC-AUC", "Flattering", uses_threshold=False),
    "change_f1": Measure("F1", "Change points"),
    "change_cover": Measure("Cover", "Change points"),
}


@dataclass(frozen=True)
class MeasureSettings:
    """The parameters of the measures."""

    alpha: float = 0.0
    bias: str | ranges.Bias = "flat"
    cardinality: str | ranges.Cardinality = "one"
    nab_profile: str = "standard"
    point_adjusted: bool = False
    roc_auc: bool = False
    alarm_once: bool = True
    """NAB charges for each flagged row. A detector that reports events has flagged only the row that raised each."""


@dataclass(frozen=True)
class Truth:
    """The judged rows of one series."""

    labels: Flags
    ticks: Ints
    step: float | None
    tolerance: int
    buffer: int
    annotations: Sequence[Sequence[int]] | None = None
    """The change points of each annotator, if change points are what is judged."""

    @cached_property
    def incidents(self) -> Spans:
        return runs(self.labels)

    def events(self, detection: Detection) -> EventFigures:
        return match(self.incidents, detection.alarms, len(self.labels), self.tolerance)

    def days(self, rows: int) -> float:
        return rows * (self.step or 0) / durations.DAY


def tally(truth: Truth, detection: Detection, rules: MeasureSettings) -> Tally:
    """A series without incidents still counts towards false alarms, and towards nothing that needs a positive."""
    if truth.annotations is not None:
        found = detection.alarms[0].tolist()
        return {
            "change_f1": (changes.change_f1(truth.annotations, found, truth.tolerance), 1),
            "change_cover": (changes.change_cover(truth.annotations, found, len(truth.labels)), 1),
        }
    flagged, (firsts, stops) = detection.flagged, truth.incidents
    windows = flags_of((firsts - truth.tolerance, stops + truth.tolerance), len(flagged))
    counts = _event_tally(truth, detection) | {
        "nab": _percent(*nab_points(windows, detection.onsets if rules.alarm_once else flagged, rules.nab_profile)),
        "flagged": (float(np.count_nonzero(flagged)), len(flagged)),
    }
    if not len(firsts):
        return counts
    return counts | {name: (value, 1) for name, value in _row_measures(truth, detection, flagged, rules).items()}


def _event_tally(truth: Truth, detection: Detection) -> Tally:
    """The measures that count incidents and alarms."""
    events = truth.events(detection)
    counts: Tally = {
        "event_recall": (events.found, events.incidents),
        "alarm_precision": (events.alarms - events.false_alarms, events.alarms),
        "event_f1": (2 * events.found, events.found + events.false_alarms + events.incidents),
        "delay_rows": (float((events.found_at - events.found_from).sum()), events.found),
        "false_per_1000": (1000 * events.false_alarms, events.normal_rows),
    }
    if truth.step:
        waited = truth.ticks[events.found_at] - truth.ticks[events.found_from]
        counts["delay_seconds"] = (float(waited.sum()) / durations.SECOND, events.found)
        counts["false_per_day"] = (events.false_alarms, truth.days(events.normal_rows))
    return counts


def mean_tally(tallies: Sequence[Tally]) -> Tally:
    """One tally for several draws of the random detector."""
    means = {name: np.mean([each[name] for each in tallies], axis=0) for name in tallies[0]}
    return {name: (float(part), float(whole)) for name, (part, whole) in means.items()}


def _row_measures(truth: Truth, detection: Detection, flagged: Flags, rules: MeasureSettings) -> dict[str, float]:
    labels, scores = truth.labels, detection.scores
    curve = pointwise.pr_curve(labels, scores)
    values = {
        "precision": pointwise.precision(labels, flagged),
        "recall": pointwise.recall(labels, flagged),
        "f1": pointwise.f1(labels, flagged),
        "range_precision": ranges.range_precision(labels, flagged, bias=rules.bias, cardinality=rules.cardinality),
        "range_recall": ranges.range_recall(
            labels, flagged, rules.alpha, bias=rules.bias, cardinality=rules.cardinality
        ),
        "pr_auc": curve.area(),
        "vus_pr": vus_pr(labels, scores, truth.buffer),
        "best_f1": curve.best_f1().f1,
    }
    if rules.point_adjusted:
        values["point_adjusted_f1"] = pointwise.point_adjusted_f1(labels, flagged)
    if rules.roc_auc:
        values["roc_auc"] = pointwise.roc_auc(labels, scores)
    return values


def _percent(part: float, whole: float) -> tuple[float, float]:
    return 100 * part, whole
