"""All that is kept of the series judged so far, apart from their points."""

from array import array
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import counted
from offbeat.detection.context.staging import Staged
from offbeat.detection.context.totals import Totals
from offbeat.detection.events import Event, events_table
from offbeat.detection.offline import context
from offbeat.detection.offline.batch import Batch
from offbeat.detection.offline.plan import Plan
from offbeat.detection.offline.points import Points
from offbeat.detection.offline.single import SeriesResult
from offbeat.detection.offline.summary import Summary
from offbeat.detection.result import Deferred, Result, near_misses, overview
from offbeat.detection.result.incidents import Incidents
from offbeat.io.readings import Readings
from offbeat.preprocess.notes import Note
from offbeat.preprocess.settings import since_tick


class ResultBuilder:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._thresholds: dict[str, float] = {}
        self._extents = array("q")
        self._false_events = 0.0
        self._failed: dict[str, str] = {}
        self._input_notes: dict[str, None] = {}
        self._summary = Summary()
        self._scored: dict[str, int] = {}
        self._misses: list[near_misses.NearMiss] = []
        self._pandas = False
        self._index: Any = None
        self.inputs: list[Path] = []

    def add_input(self, readings: Readings) -> None:
        self._pandas, self.inputs = readings.pandas, readings.inputs
        self._index = readings.index
        self._input_notes |= dict.fromkeys(readings.notes)
        self._failed |= dict.fromkeys(readings.failed, "The file could not be read.")

    def add(self, outcome: SeriesResult) -> None:
        if outcome.error is not None:
            self._failed[outcome.name] = outcome.error
            self._summary.add(outcome.name, [Note("failed", f"Failed, and was not scored. {outcome.error}")])
            return
        self._events += outcome.events
        self._thresholds[outcome.name] = outcome.threshold
        self._extents.extend(outcome.extent)
        self._scored[outcome.name] = outcome.scored
        self._misses = near_misses.strongest(self._misses + outcome.misses)
        self._false_events += outcome.false_events
        self._summary.add(outcome.name, outcome.notes)

    def result(
        self,
        plan: Plan,
        points: Points,
        batch: Batch | None,
        readings: Callable[[], Iterable[Readings]],
        totals: Totals | None,
    ) -> Result:
        """`batch` is the first, and under `peers` or `total` the only one."""
        if not self._thresholds:
            first_failure = next((f"{name}: {why}" for name, why in self._failed.items()), "the data has no rows.")
            raise OffbeatError(f"No series could be judged; {first_failure}")
        is_fleet = len(self._thresholds) + len(self._failed) > 1
        first, last, steps = np.array(self._extents).reshape(-1, 3).T
        events = Incidents.looking_back(self._events, first, last, steps)
        staged = batch.readings if batch and isinstance(batch.readings, Staged) else None
        if batch and staged and totals:
            events, causes = context.explained(totals, staged, batch.rows, events, plan)
        notes = [*self._input_notes, *self._summary.lines(named=is_fleet)]
        since = since_tick(plan.options, plan.clock, max(int(last.max()), plan.until or int(last.max())))
        recent = [event for event in events if event.end >= since or event.open]
        if earlier := len(events) - len(recent):
            notes.append(f"Left out {counted(earlier, 'event')} from before since={plan.options.since}.")
        ongoing, misses = {event.incident for event in recent}, [miss for miss in self._misses if miss.end >= since]
        members = [event for event in events if event.incident in ongoing]
        tables: dict[str, Deferred] = {
            "events": events_table(recent, plan.clock),
            "points": points.table,
            "incidents": lambda: overview.incidents(members, plan.clock, plan.labels),
            "near_misses": lambda: near_misses.table(misses, plan.clock),
        }
        if totals:
            tables["causes"] = causes.filter(pl.col("event").is_in([event.id for event in recent]))
        if has_groups := bool(staged and staged.groups):
            assert staged is not None
            tables["points"] = lambda: staged.in_order(points.table())
            tables["groups"] = lambda: staged.in_order(points.table(), of_groups=True)
        return Result(
            tables,
            options=plan.options,
            method=plan.named,
            notes=[*notes, self._budget_note(plan)],
            failed=self._failed,
            thresholds=self._thresholds,
            scored=self._scored,
            pandas=self._pandas,
            index=self._index,
            inputs=self.inputs,
            points_of=points.table,
            point_blocks=None if has_groups else points.blocks,
            forecast=lambda horizon: context.forecast(readings(), plan.options, horizon),
            channels_of=points.channels if plan.channels else None,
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
