"""All that is kept of the series judged so far, apart from their points."""

from array import array
from pathlib import Path

import numpy as np
import polars as pl

from offbeat.detection.plan import Plan
from offbeat.detection.points import Points
from offbeat.detection.single import Outcome
from offbeat.detection.summary import Summary
from offbeat.errors import OffbeatError
from offbeat.events import Event, events_table
from offbeat.preprocess.notes import Note
from offbeat.result import Result
from offbeat.series.readings import Readings


class Tally:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._thresholds: dict[str, float] = {}
        self._extents = array("q")
        self._false_events = 0.0
        self._failed: dict[str, str] = {}
        self._input_notes: dict[str, None] = {}
        self._summary = Summary()
        self._pandas = False
        self.inputs: list[Path] = []

    def add_input(self, readings: Readings) -> None:
        self._pandas, self.inputs = readings.pandas, readings.inputs
        self._input_notes |= dict.fromkeys(readings.notes)
        self._failed |= dict.fromkeys(readings.failed, "The file could not be read.")

    def add(self, outcome: Outcome) -> None:
        if outcome.error is not None:
            self._failed[outcome.name] = outcome.error
            self._summary.add(outcome.name, [Note("failed", f"Failed, and was not scored. {outcome.error}")])
            return
        self._events += outcome.events
        self._thresholds[outcome.name] = outcome.threshold
        self._extents.extend(outcome.extent)
        self._false_events += outcome.false_events
        self._summary.add(outcome.name, outcome.notes)

    def result(self, plan: Plan, points: Points) -> Result:
        if not self._thresholds:
            first_failure = next((f"{name}: {why}" for name, why in self._failed.items()), "the data has no rows.")
            raise OffbeatError(f"No series could be judged; {first_failure}")
        is_fleet = len(self._thresholds) + len(self._failed) > 1
        first, last, steps = np.array(self._extents).reshape(-1, 3).T
        return Result(
            events_table(self._events, plan.clock),
            points.table,
            notes=[*self._input_notes, *self._summary.lines(named=is_fleet), self._budget_note(plan)],
            failed=self._failed,
            thresholds=self._thresholds,
            pandas=self._pandas,
            inputs=self.inputs,
            points_of=points.table,
            point_blocks=points.blocks,
            channels_of=points.channels if plan.channels else None,
            extents=lambda: pl.DataFrame(
                {"start": plan.clock.times(first), "end": plan.clock.times(last), "steps": steps}
            ),
        )

    def _budget_note(self, plan: Plan) -> str:
        count, expected = len(self._thresholds), self._false_events
        figure = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
        if count == 1:
            return f"Budget of {plan.budget}: expect at most {figure} false event{'s' * (figure != '1')}."
        budget = f"{plan.budget}" if plan.shared_by == 1 else f"{plan.budget}, shared".replace(" per series", "")
        return (
            f"Budget of {budget}: expect at most {figure} false event{'s' * (figure != '1')} over all {count:,} series."
        )
