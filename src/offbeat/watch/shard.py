"""A monitor for a share of a source's series, which can be rebuilt from a snapshot and a journal.

Saving a monitor at every tick would write up to 128 KB for each value read. So each operation goes into a journal, and
a snapshot takes the journal's place now and then. A monitor is deterministic, so replaying the journal restores it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from offbeat.events import Event
from offbeat.live.core import Core
from offbeat.options import Options
from offbeat.series import Readings
from offbeat.state import State
from offbeat.verdict import Status
from offbeat.watch.journal import Journal, Operation
from offbeat.watch.recent import KEPT_ROWS, VERDICT, Recent, Rows

CHARTS_PER_UPDATE = 10
MOST_COMPRESSED = 16
"""Series. So few cannot share the room that a database takes anyway, and more would take too long to compress."""
_ROWS_AFTER_EVENT = 30


@dataclass
class Outcome:
    """The events that an operation touched, under the monitor's own ids, and the rows around some that it closed."""

    events: list[Event]
    charts: dict[str, Rows] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    late: int = 0


class Shard:
    def __init__(self, monitor: Core, recent: Recent, journal: Journal) -> None:
        self.monitor, self.recent, self.journal = monitor, recent, journal

    @classmethod
    def new(cls, options: Options) -> "Shard":
        shard = cls(Core(options), Recent(), Journal())
        shard.journal.beginning = shard.snapshot()
        return shard

    @classmethod
    def restored(cls, snapshot: bytes, entries: Sequence[bytes], name: str) -> "Shard":
        """`name` is what an error calls them."""
        state = State.from_bytes(snapshot, name)
        shard = cls(Core.restored([state]), Recent(state.facts["recent"], state.arrays["recent"]), Journal(entries))
        for entry in entries:
            shard.apply(Operation.from_entry(entry, name))
        return shard

    @property
    def backlog(self) -> float:
        return self.journal.backlog(len(self.recent.slots))

    def do(self, operation: Operation) -> Outcome:
        outcome = self.apply(operation)
        self.journal.add(operation, len(self.recent.slots))
        return outcome

    def snapshot(self) -> bytes:
        recent = State({"recent": self.recent.names}, {"recent": self.recent.table})
        return self.monitor.state().joined(recent).to_bytes(compressed=len(self.recent.slots) <= MOST_COMPRESSED)

    def apply(self, operation: Operation) -> Outcome:
        """As `do`, for an operation that is in the journal already."""
        action, argument, readings = operation
        if readings is not None:
            return self._update(readings, now=argument)
        if action == "configure":
            self.monitor.configure(argument)
            return Outcome([])
        method = {"accept": self.monitor.accept, "reset": self.monitor.reset, "forget": self.monitor.forget}[action]
        events = list(map(_mended, method(argument)))
        charts = {event.id: self.recent.rows(event.series) for event in events[-CHARTS_PER_UPDATE:]}
        if action == "forget":
            self.recent.remove(argument)
        return Outcome(events, charts)

    def _update(self, readings: Readings, now: int | None) -> Outcome:
        update, names = self.monitor.update(readings, now), readings.names
        outcome = Outcome(list(map(_mended, update.events())), notes=update.notes)
        if not names:
            return outcome
        rows = np.empty(len(readings.codes), VERDICT)
        for name, column in {"tick": update.ticks, "value": update.values, **update.verdicts}.items():
            rows[name] = column
        codes, late = readings.codes, update.status == Status.LATE
        if late.any():
            codes, rows, outcome.late = codes[~late], rows[~late], int(late.sum())
        for event in [event for event in outcome.events if not event.open][-CHARTS_PER_UPDATE:]:
            added = rows[codes == names.index(event.series)] if event.series in names else rows[:0]
            outcome.charts[event.id] = self._chart(event, added)
        self.recent.add(names, update.thresholds, codes, rows)
        return outcome

    def _chart(self, event: Event, added: Rows) -> Rows:
        """The rows up to a little after an event, among those kept and those about to be."""
        reach = np.count_nonzero(added["tick"] <= event.end) + _ROWS_AFTER_EVENT
        rows = self.recent.rows(event.series, added[:reach][-KEPT_ROWS:])
        return rows[: np.count_nonzero(rows["tick"] <= event.end) + _ROWS_AFTER_EVENT][-KEPT_ROWS:].copy()


def _mended(event: Event) -> Event:
    """A stream that stalls and then sends all that it owed leaves a gap with no row in it."""
    is_empty = event.kind == "gap" and event.end < event.start
    return replace(event, end=event.start, reason="data came late, but none was missing") if is_empty else event
