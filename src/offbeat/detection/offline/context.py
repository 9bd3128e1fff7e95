"""What `detect` does around a method for `given`, `peers`, `total`, `limit`, `step` and `forecast`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats, Ints
from offbeat._core.options import Options
from offbeat._core.records import ANOMALOUS, IGNORED, MISSING, NORMAL, ROW, VERDICT, WARMING_UP, Records
from offbeat.detection.context import episodes, limits, newcomers
from offbeat.detection.context.drivers import implying
from offbeat.detection.context.drivers.cells import DriverEncoding
from offbeat.detection.context.peers import PEER
from offbeat.detection.context.staging import Inputs, Staged
from offbeat.detection.context.totals import Totals, causes_table
from offbeat.detection.events import Event
from offbeat.detection.live import rules
from offbeat.detection.live.core import Core
from offbeat.detection.live.forecast import forecast as forecast_of
from offbeat.detection.offline.plan import Plan
from offbeat.detection.offline.rows import Rows
from offbeat.io import Readings
from offbeat.preprocess.gaps import Gap
from offbeat.preprocess.layout import STRAY, Grid
from offbeat.verdict import Finding, Method, Task, Verdict

_LEARNING_ROUNDS = 400


def on_grid(inputs: Inputs, grid: Grid) -> Inputs:
    """Each place takes what goes with its last row."""
    if grid.rows is None or (inputs.cells is None and inputs.peers is None):
        return inputs._replace(values=grid.values)
    source = np.full(len(grid.ticks), -1)
    source[grid.rows[grid.rows != STRAY]] = np.flatnonzero(grid.rows != STRAY)
    placed = inputs.at(source)
    if placed.cells is not None:
        placed.cells[source < 0] = np.nan
    if placed.peers is not None:
        placed.peers["implied"][source < 0] = placed.peers["rarity"][source < 0] = np.nan
    return placed._replace(values=grid.values)


def is_member(inputs: Inputs) -> bool:
    return inputs.peers is not None and bool(inputs.peers["is_member"][0])


def missed(gaps: list[Gap], inputs: Inputs, ticks: Ints) -> list[Gap]:
    """A member's gaps are the silences that it came back from while its group went on."""
    if inputs.peers is None or not is_member(inputs):
        return gaps
    return [gap for gap in gaps if not gap.open and inputs.peers["was_missed"][ticks.searchsorted(gap.end, "right")]]


def with_drivers(method: Method, task: Task, grid: Grid, cells: Floats, drivers: DriverEncoding) -> Verdict:
    walls, step = grid.ticks if task.wall_times is None else task.wall_times, round(task.step or 0)
    if (found := implying.looking_back(walls, step, task.values, cells, drivers.is_category, task.reference)) is None:
        verdict = method(task)
        return replace(verdict, notes=[*verdict.notes, "No row has all of its drivers, so they were not used."])
    implied, vagueness, states, excuses = found
    seen = np.where(excuses > 0, np.nan, task.values)
    verdict = method(replace(task, values=seen, implied=implied, vagueness=vagueness, states=states))
    columns = {field: getattr(verdict, field).copy() for field in VERDICT}
    implying.excused(columns, task.values, excuses)
    vague = int(np.count_nonzero(excuses == implying.IS_VAGUE))
    findings = [
        replace(each, reason=drivers.told(each.reason, each.value, each.expected, cells[each.peak]))
        for each in verdict.findings
    ]
    return replace(
        verdict, findings=findings, notes=verdict.notes + [implying.vague_note(vague)] * (vague > 0), **columns
    )


class Newcomer:
    """A member's first rows, as its group judges them."""

    def __init__(self, task: Task, grid: Grid, peers: Records, plan: Plan) -> None:
        count = int(np.flatnonzero(~np.isnan(peers["rarity"]))[-1]) + 1
        self._rows, self._peers = _rows(task.values[:count], grid, task.threshold), np.array(peers[:count], PEER)
        self._scores, out = np.empty(count), episodes.room(self._rows)
        settings, state = rules.Rules(_plain(plan.options), plan.clock).settings, np.zeros(1, newcomers.NEWCOMING)
        self._episodes = out[: newcomers.greet(state, settings, self._rows, self._peers, self._scores, out)]
        self._grid, self.task = grid, replace(task, values=task.values.copy())
        self.task.values[:count][self._rows["status"] == IGNORED] = np.nan

    def completed(self, verdict: Verdict) -> Verdict:
        """The verdict on the rest of its rows, with these."""
        rows, columns = self._rows, {field: getattr(verdict, field).copy() for field in VERDICT}
        for field, column in columns.items():
            rows[field] = column[: len(rows)]
        rows["status"][(rows["status"] == NORMAL) & np.isnan(rows["score"])] = WARMING_UP
        newcomers.vouch(rows, self._peers, self._scores)
        for field, column in columns.items():
            column[: len(rows)] = rows[field]
        return replace(verdict, findings=[*map(self._finding, self._episodes), *verdict.findings], **columns)

    def _finding(self, episode: Records) -> Finding:
        event = episodes.as_event(episode, "", self._grid.duration is not None)
        first, last = self._grid.ticks.searchsorted([event.start, event.end]).tolist()
        assert event.direction is not None
        peak = event.score, event.direction, event.value, event.expected
        return Finding(event.kind, first, last, first, *peak, event.reason, event.open)


def limit_events(name: str, values: Floats, grid: Grid, plan: Plan) -> list[Event]:
    """As a monitor would have raised them, since a forecast that knew the outcome would be none."""
    settings = rules.Rules(_plain(plan.options), plan.clock).settings
    state, bounds, events = np.zeros(1, limits.LIMITED), limits.limits_of(plan.options, plan.clock), {}
    for first in range(0, len(values), size := 2**16):
        rows = _rows(values[first : first + size], grid, 0.0, first)
        for episode in (out := episodes.room(rows))[: limits.guard(state, bounds, settings, rows, out)]:
            events[episode["sort"], episode["raised"]] = episodes.as_event(episode, name, grid.duration is not None)
    return list(events.values())


def _rows(values: Floats, grid: Grid, threshold: float, first: int = 0) -> Records:
    rows, ticks = np.zeros(len(values), ROW), grid.ticks[first : first + len(values)]
    rows["value"], rows["tick"], rows["offset"] = values, ticks, grid.clock.local(ticks) - ticks
    rows["step"], rows["threshold"], rows["status"] = max(round(grid.step), 1), threshold, np.isnan(values) * MISSING
    return rows


def explained(
    totals: Totals, staged: Staged, rows: Rows, events: list[Event], plan: Plan
) -> tuple[list[Event], pl.DataFrame]:
    """The events with their segments, and the table of those."""
    assert staged.completed is not None
    done = staged.completed
    for code, name in enumerate(staged.names):
        if not (own := [event for event in events if event.series == name and not np.isnan(event.score)]):
            continue
        total = totals.rounds.groups.slots[name]
        ticks = done.rounds["tick"][(done.rounds["group"] == total) & ~done.rounds["is_late"]]
        entries = np.flatnonzero(staged.codes == code)
        entries = entries[staged.ticks[entries].searchsorted(ticks).clip(max=len(entries) - 1)]
        in_event, is_scored = np.zeros(len(ticks), np.bool_), rows.status[entries] <= ANOMALOUS
        for event in own:
            in_event[ticks.searchsorted(event.start) : ticks.searchsorted(event.end, "right")] = True
        is_normal, order = is_scored & ~in_event, np.arange(len(ticks))
        numbers, context = (rows.value[entries], rows.expected[entries]), (plan.labels, plan.clock)
        if not (is_normal & (ticks < own[0].start)).any():  # Later rounds stand in for the past that it lacks.
            totals.follow(done, total, (*numbers, is_normal & (order < _LEARNING_ROUNDS), order < 0), [], context)
        is_normal &= ticks < own[-1].start
        totals.follow(done, total, (*numbers, is_normal, in_event & is_scored), own, context)
    return list(map(totals.worded, events)), causes_table(totals.causes, totals.keys(plan.labels))


def forecast(batches: Iterable[Readings], options: Options, horizon: Any) -> pl.DataFrame:
    """A monitor reads each series on its own, and goes on from its end."""
    tables = []
    for readings in batches:
        core, order = Core(_plain(options)), readings.ticks.argsort(kind="stable")
        codes, ticks, values = readings.codes[order], readings.ticks[order], readings.values[order]
        core.update(Readings(readings.names, codes, ticks, values, readings.layout, channels=readings.channels))
        tables.append(forecast_of(core, horizon, readings.names))
    return pl.concat(tables)


def _plain(options: Options) -> Options:
    """Those that say how to model one series, and what matters in it."""
    names = ("joint", "period", "holidays", "ignore", "direction", "min_change", "on_change")
    return Options.of(
        absent="zero" if options.fills_absent else None, **{name: getattr(options, name) for name in names}
    )
