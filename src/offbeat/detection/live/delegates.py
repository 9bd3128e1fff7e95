"""Series that are judged by something other than the default kernels: a chosen method.

The Monitor still keeps the clock, raises the gaps and numbers the events.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.records import (
    ANOMALOUS,
    LATE,
    MISSING,
    NORMAL,
    ROW,
    VERDICT,
    WARMING_UP,
    Record,
    Records,
    described,
    from_bytes,
)
from offbeat._core.state import State
from offbeat.detection.events import Event, event_id
from offbeat.detection.live.fleet import Fleet
from offbeat.preprocess.clock import OTHER_STEP
from offbeat.verdict import Finding, Verdict

_RECENT_ROWS = 2_048  # a finding starts or ends no further back than this when it is reported
_LONGEST_FILL = 100_000  # absent rows that an engine is given for one gap


class SeriesDetector(Protocol):
    """Judges one series, counting its rows from the first that it is given."""

    raised: dict[int, int]
    """For the first row of each finding of the last update, the row on which it was raised."""
    anomalous: Flags

    def update(self, values: Floats, rows: Records, /) -> Verdict: ...
    def accept(self) -> None: ...
    def state(self) -> dict[str, NDArray[Any]]: ...
    def restore(self, arrays: Mapping[str, NDArray[Any]], /) -> None: ...


@dataclass
class _Series:
    engine: SeriesDetector
    first: Records
    """The row that the engine was started from."""
    rows: int = 0
    ticks: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Those of the recent rows."""
    open: dict[int, Event] = field(default_factory=dict)
    """By first row."""


def saved_series(state: State) -> Iterator[tuple[str, int, dict[int, Event], dict[str, NDArray[Any]]]]:
    """What `Delegates.state` holds of each series: its name, its rows, its open events by first row, and its arrays."""
    arrays: dict[str, dict[str, NDArray[Any]]] = {}
    for path, array in state.arrays.items():
        index, _, key = path.partition(":")
        arrays.setdefault(index, {})[key] = array
    for place, (name, rows, events) in enumerate(state.facts["delegates"]):
        going = {row: Event(**event | {"channels": tuple(event["channels"])}) for row, event in events}
        yield name, rows, going, arrays[str(place)]


def _is_other_step(step: Any, first: Records) -> Any:
    ratio = step / first["step"][0]
    return (ratio >= OTHER_STEP) | (ratio <= 1 / OTHER_STEP)


class Delegates:
    """`start` makes an engine from a series' first row. It gets NaN for each absent row."""

    def __init__(self, fleet: Fleet, start: Callable[[Record], SeriesDetector]) -> None:
        self._fleet, self._start = fleet, start
        self._series: dict[str, _Series] = {}

    def judge(self, rows: Records, values: Floats, follow_gap: Callable[[Records], None]) -> list[Event]:
        """Fill in the verdict on each row, and return the events that the rows touched."""
        events: list[Event] = []
        order = np.argsort(rows["series"], kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(rows["series"][order])) + 1):
            # Stopping where each gap opens numbers the events in order, however the rows were split among calls.
            in_gap, over = rows["in_gap"][own], rows["gap_over"][own]
            opens = np.flatnonzero(in_gap[1:] & (~in_gap[:-1] | over[:-1])) + 1
            for first, stop in pairwise([0, *opens.tolist(), len(own)]):
                part = own[first:stop]
                if in_gap[first]:
                    marks = rows[part[in_gap[first:stop]]]
                    marks["probe"] = True
                    follow_gap(marks)
                part = part[(rows["status"][part] != LATE) & ~rows["stray"][part] & ~rows["probe"][part]]
                while len(part):
                    judged = rows[part]
                    events += self._restart(judged[0])
                    count = self._block_rows(judged)
                    events += self._judge(judged[:count], values[part[:count]])
                    rows[part[:count]], part = judged[:count], part[count:]
        return events

    def open_events(self, names: Iterable[str]) -> list[Event]:
        return [event for name in names if name in self._series for event in self._series[name].open.values()]

    def accept(self, name: str) -> None:
        self._series[name].engine.accept()

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            self._series.pop(name, None)

    def state(self, names: Sequence[str]) -> State:
        facts = []
        arrays: dict[str, NDArray[Any]] = {}
        for index, name in enumerate(name for name in names if name in self._series):
            series = self._series[name]
            facts.append([name, series.rows, [[first, asdict(event)] for first, event in series.open.items()]])
            own = {"/first": series.first.view(np.uint8), "/ticks": series.ticks, **series.engine.state()}
            arrays |= {f"{index}:{key}": np.array(array) for key, array in own.items()}
        return State({"delegates": facts, "first_row": described(ROW)}, arrays)

    def restore(self, state: State) -> None:
        for name, rows, events, own in saved_series(state):
            first = from_bytes(own.pop("/first").reshape(1, -1), state.facts["first_row"], ROW)
            series = self._series[name] = _Series(self._start(first[0]), first, rows, own.pop("/ticks"), events)
            series.engine.restore(own)

    def _restart(self, row: Record) -> list[Event]:
        """Drop an engine whose seasons and threshold are those of another step, and close its events."""
        name = self._fleet.names[row["series"]]
        if name not in self._series or not (row["restart"] or _is_other_step(row["step"], self._series[name].first)):
            return []
        return [replace(event, open=False) for event in self._series.pop(name).open.values()]

    def _block_rows(self, rows: Records) -> int:
        """How many rows go to the engine at once: up to its restart, and no more than a long gap's worth of filling."""
        known = self._series.get(self._fleet.names[rows["series"][0]])
        ends = rows["restart"] | _is_other_step(rows["step"], known.first if known else rows[:1])
        ends |= (rows["tick"] - rows["tick"][0]) // rows["step"] > _LONGEST_FILL
        ends[0] = False
        return int(ends.argmax()) or len(rows)

    def _judge(self, rows: Records, values: Floats) -> list[Event]:
        slot = int(rows["series"][0])
        name, usable = self._fleet.names[slot], rows["status"] == NORMAL
        rows["status"][usable] = WARMING_UP
        rows["value"] = values
        # The first few rows only reveal the step.
        skipped = np.count_nonzero(rows["unpaced"])
        rows, values, usable = rows[skipped:], values[skipped:], usable[skipped:]
        if not len(rows):
            return []
        if name not in self._series:
            self._series[name] = _Series(self._start(rows[0]), rows[:1].copy())
        series = self._series[name]
        given, places = self._on_grid(series, rows)
        taken = np.full(len(given), np.nan)
        taken[places[usable]] = values[usable]
        verdict = series.engine.update(taken, given)
        for column in VERDICT:
            rows[column] = getattr(verdict, column)[places]
        scored = usable & ~np.isnan(rows["score"])
        rows["score"][~scored] = np.nan
        rows["status"][scored] = np.where(series.engine.anomalous[places][scored], ANOMALOUS, NORMAL)
        if len(heard := np.flatnonzero(rows["status"] != MISSING)):
            self._fleet.parts["latest"][slot] = rows[heard[-1]]
        series.rows, series.ticks = series.rows + len(given), np.append(series.ticks, given["tick"])
        findings = sorted(verdict.findings, key=lambda found: series.engine.raised[found.first])
        events = [self._event(series, slot, finding) for finding in findings]
        series.ticks = series.ticks[-_RECENT_ROWS:].copy()
        return events

    def _on_grid(self, series: _Series, rows: Records) -> tuple[Records, Ints]:
        """The rows to give the engine, and the place of each real one among them."""
        before = series.ticks[-1] if len(series.ticks) else rows["tick"][0]
        steps = np.clip(np.rint(np.diff(rows["tick"], prepend=before) / rows["step"]), 1, _LONGEST_FILL).astype(int)
        return np.repeat(rows, steps), np.cumsum(steps) - 1

    def _event(self, series: _Series, slot: int, found: Finding) -> Event:
        def tick(row: int) -> int:
            return int(series.ticks[max(row - series.rows, -len(series.ticks))])

        name, known = self._fleet.names[slot], series.open.pop(found.first, None)
        if known is None:
            counts = self._fleet.event_counts
            counts[slot] += 1
            identity = event_id(name, int(counts[slot]))
            start, raised = tick(found.first), tick(series.engine.raised[found.first])
        else:
            identity, start, raised = known.id, known.start, known.raised
        course = start, tick(found.last), raised, found.open
        peak = found.score, found.direction, found.value, found.expected
        event = Event(identity, name, found.kind, *course, *peak, found.channels, found.reason)
        if found.open:
            series.open[found.first] = event
        return event
