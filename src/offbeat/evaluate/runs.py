"""Real runs of a detector under other options. An evaluation's budgets and `tune` both read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from offbeat import progress
from offbeat._core import durations
from offbeat._core.arrays import Floats
from offbeat._core.reasons import counted
from offbeat.evaluate.budgets import round_budgets, rows_per_event
from offbeat.evaluate.cases import Case
from offbeat.evaluate.detections import Detection, within_budget
from offbeat.evaluate.measures.incidents import match, ratio
from offbeat.evaluate.scorecard import Truth
from offbeat.evaluate.trials import TrialSetup

BLOCKS = 5
"""Each series is cut into this many equal stretches of time, for `tune` to hold out in turn."""

Changes = Mapping[str, Any]
"""Options of `detect` that replace the user's."""


@dataclass(frozen=True)
class Counts:
    """What a run found. Counts add up over series and over stretches of time."""

    incidents: float = 0
    found: float = 0
    false_alarms: float = 0
    waited_rows: float = 0
    waited_seconds: float = 0
    normal_rows: float = 0
    normal_days: float = 0
    flagged_rows: float = 0
    """Among the normal ones."""

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))

    @property
    def f1(self) -> float:
        return ratio(2 * self.found, self.found + self.false_alarms + self.incidents)

    def figures(self) -> dict[str, float]:
        """The counts, and the measures that follow from them under their usual names."""
        return {
            "incidents": int(self.incidents),
            "found": int(self.found),
            "false_alarms": int(self.false_alarms),
            "event_f1": self.f1,
            "delay_rows": ratio(self.waited_rows, self.found),
            "delay_seconds": ratio(self.waited_seconds, self.found if self.normal_days else 0),
            "false_per_1000": ratio(1000 * self.false_alarms, self.normal_rows),
            "false_per_day": ratio(self.false_alarms, self.normal_days),
        }

    def __str__(self) -> str:
        incidents, false = counted(int(self.incidents), "incident"), counted(int(self.false_alarms), "false alarm")
        return f"{self.found:,.0f} of {incidents} with {false}"


class RunCache:
    """Runs the detector over all the series once for each set of options, and remembers what it found."""

    def __init__(
        self, protocol: TrialSetup, truths: Sequence[tuple[Case, Truth]], budgets: Sequence[str] | None
    ) -> None:
        self.protocol = replace(protocol, detector=replace(protocol.detector, threshold=None))
        self.cases, self._truths = [case for case, _ in truths], [truth for _, truth in truths]
        self.budgets = self.in_order(budgets or round_budgets(self.cases))
        """Those to try, the loosest first."""
        self.done: dict[tuple[tuple[str, Any], ...], list[Counts]] = {}

    def in_order(self, budgets: Iterable[str]) -> list[str]:
        """The loosest first. Of those that mean the same, the first is kept."""
        by_rows: dict[float, str] = {}
        for budget in budgets:
            by_rows.setdefault(round(rows_per_event(budget, self.cases), 6), budget)
        return [by_rows[rows] for rows in sorted(by_rows)]

    def blocks(self, changes: Changes) -> list[Counts]:
        """What the detector finds in each of the BLOCKS."""
        key = tuple(sorted(changes.items()))
        if key not in self.done:
            protocol = self.under(changes)
            detections: list[Detection] = []
            for case, truth in zip(self.cases, self._truths, strict=True):
                progress.report(f"series in run {len(self.done) + 1}", len(detections), len(self.cases))
                detections.append(protocol.detection(case, truth))
            self.done[key] = self._counted(detections)
        return self.done[key]

    def total(self, changes: Changes) -> Counts:
        return Counts.total(self.blocks(changes))

    def baseline(self, budget: str) -> Counts | None:
        """What the robust z-score finds within a budget, if it can score every series."""
        protocol, detections = self.under({"budget": budget}), []
        for case, scores in zip(self.cases, self._simple_scores, strict=True):
            if scores is None:
                return None
            skipped = case.reference(protocol.options)
            detections.append(within_budget(scores, protocol.rows_per_event(case), skipped).after(skipped))
        return Counts.total(self._counted(detections))

    def under(self, changes: Changes) -> TrialSetup:
        return replace(self.protocol, options=replace(self.protocol.options, **changes))

    @cached_property
    def _simple_scores(self) -> list[Floats | None]:
        return [self.protocol.simple_scores(case) for case in self.cases]

    def _counted(self, detections: Sequence[Detection]) -> list[Counts]:
        return [Counts.total(block) for block in zip(*map(_by_block, self._truths, detections), strict=True)]


def _by_block(truth: Truth, detection: Detection) -> list[Counts]:
    """An incident or an alarm belongs to the block in which it starts, and may be matched across its edge."""
    rows, flagged, counts = len(truth.labels), detection.flagged, []
    for first, stop in pairwise(np.linspace(0, rows, BLOCKS + 1).astype(int).tolist()):
        incidents, alarms = (
            (firsts[(first <= firsts) & (firsts < stop)], stops[(first <= firsts) & (firsts < stop)])
            for firsts, stops in (truth.incidents, detection.alarms)
        )
        caught = match(incidents, detection.alarms, rows, truth.tolerance)
        is_normal = ~truth.labels[first:stop]
        waited = truth.ticks[caught.found_at] - truth.ticks[caught.found_from]
        counts.append(
            Counts(
                incidents=caught.incidents,
                found=caught.found,
                false_alarms=match(truth.incidents, alarms, rows, truth.tolerance).false_alarms,
                waited_rows=int((caught.found_at - caught.found_from).sum()),
                waited_seconds=float(waited.sum()) / durations.SECOND if truth.step else 0,
                normal_rows=int(is_normal.sum()),
                normal_days=truth.days(int(is_normal.sum())),
                flagged_rows=int(flagged[first:stop][is_normal].sum()),
            )
        )
    return counts
