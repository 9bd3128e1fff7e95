"""One series through one protocol: the detector and each baseline, judged by the same rules."""

import math
from dataclasses import dataclass, replace

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Flags, Floats
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.evaluate.baselines import random_twins, simple_scores
from offbeat.evaluate.cases import Case
from offbeat.evaluate.detections import Detection, within_budget
from offbeat.evaluate.detectors import Detector, Flagging, spans_of
from offbeat.evaluate.marks import Marks
from offbeat.evaluate.measures import changes
from offbeat.evaluate.measures.flaws import Audit, audit
from offbeat.evaluate.measures.incidents import flags_of
from offbeat.evaluate.measures.volume import season_buffer
from offbeat.evaluate.scorecard import MeasureSettings, Tally, Truth, mean_tally, tally

SIMPLE, RANDOM, NO_CHANGE = "robust z", "random", "no change"
PLAIN_BUFFER = 100
"""VUS-PR's buffer where there is no single series to take a season from."""


@dataclass(frozen=True)
class Trial:
    """The detector comes first in both dictionaries. Detections cover the judged rows only."""

    case: Case
    truth: Truth
    detections: dict[str, Detection]
    tallies: dict[str, Tally]
    audit: Audit | None

    @property
    def skipped(self) -> int:
        """The leading rows that served for calibration."""
        return len(self.case.ticks) - len(self.truth.labels)


@dataclass(frozen=True)
class TrialSetup:
    labels: Flagging
    detector: Detector
    options: Options
    rules: MeasureSettings
    changes: bool
    tolerance: int | str | None
    buffer: int | None
    draws: int
    shared_by: int
    """The number of series that have equal parts of the budget."""

    def truth(self, case: Case) -> Truth:
        """The labels of the rows after the reference."""
        rows, skipped = len(case.ticks), case.reference(self.options)
        if skipped >= rows:
            raise OffbeatError(f"The reference takes all {rows:,} rows, and leaves none to judge.")
        annotations = None
        if self.changes:
            annotations = [[row - skipped for row in own if row >= skipped] for own in self._annotations(case)]
            labels = np.isin(np.arange(rows - skipped), [row for own in annotations for row in own])
        else:
            labels = flags_of(spans_of(self.labels, case, "labels"), rows)[skipped:]
            if labels.all():
                raise OffbeatError("Every label is positive, so there is no normal row to compare with.")
        buffer = self.buffer
        if buffer is None:
            buffer = season_buffer(case.values[:, 0]) if case.values.shape[1] == 1 else PLAIN_BUFFER
        return Truth(labels, case.ticks[skipped:], case.step, min(self._tolerance(case), rows), buffer, annotations)

    def trial(self, case: Case, truth: Truth) -> Trial:
        skipped = len(case.ticks) - len(truth.labels)
        labels = _all_labels(case, truth)
        name = self.detector.name + ("'" if self.detector.name in (SIMPLE, RANDOM, NO_CHANGE) else "")
        detections = {name: self.detection(case, truth)}
        simple = self._simple(case, labels, skipped)
        if simple and not np.isneginf(simple.scores[skipped:]).all():
            detections[SIMPLE] = simple.after(skipped)
        if self.changes:
            detections[NO_CHANGE] = Detection.of_flags(np.zeros_like(truth.labels))
        tallies = {each: tally(truth, detection, self.rules) for each, detection in detections.items()}

        draws = []
        for twin in random_twins(detections[name], self.draws, np.random.default_rng(len(labels))):
            draws.append(tally(truth, twin, self.rules))
            detections[RANDOM] = twin
        tallies[RANDOM] = mean_tally(draws)
        checked = audit(case.values[skipped:], truth.labels) if truth.labels.any() and not self.changes else None
        return Trial(case, truth, detections, tallies, checked)

    def rows_per_event(self, case: Case) -> float:
        budget = case.budget(self.options, live=self.detector.online)
        return budget.rows_per_event(case.step, len(case.ticks)) * self.shared_by

    def options_for(self, case: Case) -> Options:
        """A series is judged alone, so it gets its part of a shared budget."""
        if self.shared_by == 1:
            return self.options
        return replace(self.options, budget=f"1/{self.rows_per_event(case)} points", budget_for="each")

    def detection(self, case: Case, truth: Truth) -> Detection:
        """The detector's verdict on the judged rows."""
        detection = self._detection(case, _all_labels(case, truth)).after(len(case.ticks) - len(truth.labels))
        if np.isneginf(detection.scores).all():
            raise OffbeatError(f"None of the {len(truth.labels):,} judged rows got a score: too few have values.")
        return detection

    def simple_scores(self, case: Case) -> Floats | None:
        """Those of the robust z-score, if the series has values."""
        if np.isnan(case.values).all():
            return None
        return simple_scores(case.values, case.step, live=self.detector.online)

    def _detection(self, case: Case, labels: Flags) -> Detection:
        options, rows_per_event = self.options_for(case), self.rows_per_event(case)
        if not self.changes or self.detector.is_outside:
            return self.detector.run(case, options, labels, rows_per_event)
        if self.detector.method is None and not self.detector.online:
            from offbeat.change import change_points

            points = np.array(change_points(case.values[:, 0] if case.values.shape[1] == 1 else case.values), np.int64)
        else:
            events = self.detector.result(case, options).polars_events
            points = case.rows_at(events.filter(kind="change")["start"])
        return Detection(np.zeros(len(labels)), (points, points + 1))

    def _simple(self, case: Case, labels: Flags, skipped: int) -> Detection | None:
        if (scores := self.simple_scores(case)) is None:
            return None
        # The baseline gets whatever help from the labels the detector gets.
        if self.detector.threshold == "best" and not np.isnan(scores[skipped:]).all():
            return self.detector.at_threshold(scores, labels, case, self.options)
        return within_budget(scores, self.rows_per_event(case), skipped)

    def _annotations(self, case: Case) -> list[list[int]]:
        if isinstance(self.labels, Marks):
            return self.labels.annotations(case)
        return [spans_of(self.labels, case, "labels")[0].tolist()]

    def _tolerance(self, case: Case) -> int:
        if self.tolerance is None:
            return changes.MARGIN if self.changes else 0
        if not isinstance(self.tolerance, str):
            return whole(self.tolerance, "tolerance", 0)
        if self.tolerance.strip().removeprefix("-").isdecimal():
            return whole(int(self.tolerance), "tolerance", 0)
        length = durations.parse(self.tolerance)
        if case.step is None:
            raise OffbeatError(
                f"The tolerance {self.tolerance!r} needs times, and these rows have none: give it in rows."
            )
        return math.floor(length / case.step)


def _all_labels(case: Case, truth: Truth) -> Flags:
    """With none in the reference rows."""
    return np.append(np.zeros(len(case.ticks) - len(truth.labels), dtype=bool), truth.labels)
