"""The detector on trial: one of ours, or someone else's scores or alarms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from offbeat._core.arrays import Flags, Floats, runs
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.live import Monitor
from offbeat.detection.offline import detect
from offbeat.detection.result import Result
from offbeat.evaluate.cases import Case
from offbeat.evaluate.columns import column_of, flags_in, scores_in
from offbeat.evaluate.detections import Detection, within_budget
from offbeat.evaluate.marks import Marks
from offbeat.evaluate.measures.checks import as_scores
from offbeat.evaluate.measures.incidents import Spans, flags_of
from offbeat.evaluate.measures.pointwise import best_f1
from offbeat.verdict import Method

Flagging = str | pl.Series | Marks
"""A column's name, a column of its own, or stretches of time."""


@dataclass(frozen=True)
class Detector:
    scores: Flagging | None = None
    alarms: Flagging | None = None
    threshold: float | Literal["best"] | None = None
    method: Method | str | None = None
    online: bool = False

    @property
    def is_outside(self) -> bool:
        return self.scores is not None or self.alarms is not None

    @property
    def name(self) -> str:
        if self.is_outside:
            return next((given for given in (self.alarms, self.scores) if isinstance(given, str)), "detector")
        return "offbeat" if self.method is None else self.method if isinstance(self.method, str) else "method"

    def run(self, case: Case, options: Options, labels: Flags, rows_per_event: float) -> Detection:
        """The verdict on a whole series. The labels are read only if the threshold is "best"."""
        if not self.is_outside:
            detection = detection_of(self.result(case, options), case)
            return detection if self.threshold is None else self.at_threshold(detection.scores, labels, case, options)
        scores = None if self.scores is None else scores_of(self.scores, case)
        if self.alarms is not None:
            spans = spans_of(self.alarms, case, "alarms")
            return Detection(as_scores(flags_of(spans, len(labels)) if scores is None else scores), spans)
        assert scores is not None
        if self.threshold is None:
            return within_budget(scores, rows_per_event, case.reference(options))
        return self.at_threshold(scores, labels, case, options)

    def result(self, case: Case, options: Options) -> Result:
        """What our own detector gives its users."""
        if self.online:
            return self.monitor(case, options).update(case.frame())
        return detect(case.frame(), method=self.method, **case.detector_options(options))

    def monitor(self, case: Case, options: Options) -> Monitor:
        return Monitor(method=self.method, **case.detector_options(options))

    def at_threshold(self, scores: Floats, labels: Flags, case: Case, options: Options) -> Detection:
        """Alarms at the threshold that was given, or at the one that does best on the judged labels."""
        judged = slice(case.reference(options), None)
        if self.threshold is None or self.threshold == "best":
            limit = best_f1(labels[judged], scores[judged]).threshold if labels[judged].any() else np.inf
        else:
            limit = self.threshold
        return Detection.of_flags(scores >= limit, scores)


def spans_of(source: Flagging, case: Case, what: str) -> Spans:
    """Labels or alarms in any form, as rows of one series."""
    return source.spans(case) if isinstance(source, Marks) else runs(flags_in(column_of(source, case, what), what))


def scores_of(source: Flagging, case: Case) -> Floats:
    """Scores in any form, with one for each row of a series."""
    return source.scores(case) if isinstance(source, Marks) else scores_in(column_of(source, case, "scores"))


def detection_of(result: Result, case: Case) -> Detection:
    """Each event is one alarm, from the row that raised it. A gap says nothing about values, so it is none."""
    if result.failed:
        raise OffbeatError(result.notes[-1])
    events, points = result.polars_events.filter(pl.col("kind") != "gap"), result.polars_points
    last_row = len(case.ticks) - 1
    firsts = np.minimum(case.rows_at(events["raised"]), last_row)
    stops = case.rows_at(events["end"], after=True)
    if result.options.resamples:  # Each row takes the verdict on its step.
        edges = np.append(case.rows_at(points["time"])[1:], last_row + 1)
        stops = edges[np.searchsorted(edges, case.rows_at(events["end"]), "right").clip(max=len(edges) - 1)]
        points = points[np.repeat(np.arange(len(edges)), np.diff(edges, prepend=0))]
    # A lasting change must not be credited with every later incident, so its alarm ends with its anomalous rows.
    unflagged = np.append(np.flatnonzero((points["status"] != "anomalous").to_numpy()), last_row + 1)
    lasting = (events["kind"] == "change").to_numpy()
    stops = np.where(lasting, np.minimum(stops, unflagged[np.searchsorted(unflagged, firsts)]), stops)
    return Detection(as_scores(points["score"].to_numpy()), (firsts, np.maximum(stops, firsts + 1)))
