"""A monitor for a share of a source's series, which can be rebuilt from a snapshot and a journal.

Saving a monitor at every tick would write up to 128 KB for each value read. So each operation goes into a journal, and
a snapshot takes the journal's place now and then. A monitor is deterministic, so replaying the journal restores it.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from offbeat._core.arrays import Flags, Ints
from offbeat._core.options import Options
from offbeat._core.records import Status
from offbeat._core.state import State
from offbeat.detection.events import Event
from offbeat.detection.live.core import Core
from offbeat.io import Readings
from offbeat.watch.recent import VERDICT, Recent
from offbeat.watch.selectors import Exemption
from offbeat.watch.storage.journal import Journal, Operation, operations

MOST_COMPRESSED = 16
"""Series. So few cannot share the room that a database takes anyway, and more would take too long to compress."""
_NOT_LEARNED = ("clocks", "counters", "latest", "limited")


@dataclass
class ShardUpdate:
    """The events that an operation touched, under the monitor's own ids."""

    events: list[Event]
    notes: list[str] = field(default_factory=list)
    late: int = 0


class Shard:
    def __init__(self, monitor: Core, recent: Recent, journal: Journal, exemptions: Sequence[Any] = ()) -> None:
        self.monitor, self.recent, self.journal = monitor, recent, journal
        self._exempt(exemptions)

    @classmethod
    def new(cls, options: Options, exemptions: Sequence[Any]) -> "Shard":
        shard = cls(Core(options), Recent(), Journal(), exemptions)
        shard.journal.beginning = shard.snapshot()
        return shard

    @classmethod
    def restored(cls, snapshot: bytes, entries: Sequence[bytes], name: str) -> "Shard":
        """`name` is what an error calls them."""
        state = State.from_bytes(snapshot, name)
        shard = cls(Core.restored([state]), Recent.restored(state), Journal(entries), state.facts.get("exempt", ()))
        for operation in operations(entries, name):
            shard.apply(operation)
        return shard

    @property
    def backlog(self) -> float:
        return self.journal.backlog(len(self.recent.slots))

    def do(self, operation: Operation) -> ShardUpdate:
        outcome = self.apply(operation)
        self.journal.add(operation, len(self.recent.slots))
        return outcome

    def snapshot(self) -> bytes:
        state = self.monitor.state().joined(self.recent.state()).joined(State({"exempt": self._exemptions}, {}))
        return state.to_bytes(compressed=len(self.recent.slots) <= MOST_COMPRESSED)

    def learned(self, name: str) -> str:
        """What a series has learned so far, for the operation "restore"."""
        return base64.b64encode(self.monitor.fleet.state([name]).to_bytes(compressed=True)).decode()

    def ignores_all(self, tick: int) -> bool:
        """Whether a row at this time would be ignored, whichever series it is of."""
        rules, count = self.monitor.rules, len(self.monitor.fleet.names)
        if rules is None or not count or np.diff(rules.excused(np.array([tick - 1, tick])))[0]:
            return True
        return bool(self._exemptions and self._ignored(np.arange(count), np.full(count, tick)).all())

    def apply(self, operation: Operation) -> ShardUpdate:
        """As `do`, for an operation that is in the journal already."""
        action, argument, readings, whole = operation
        if readings is not None:
            return self._update(readings, now=argument, whole=whole)
        monitor = self.monitor
        methods: dict[str, Any] = {"accept": monitor.accept, "reset": monitor.reset, "forget": self._forget}
        methods |= {"configure": monitor.configure, "exempt": self._exempt, "restore": self._restore}
        return ShardUpdate(list(map(_mended, methods[action](argument) or ())))

    def _update(self, readings: Readings, now: int | None, whole: bool) -> ShardUpdate:
        update = self.monitor.update(readings, now, self._ignored if self._exemptions else None, whole=whole)
        readings, late = update.readings, int(np.count_nonzero(update.status == Status.LATE))
        rows = np.empty(len(readings.codes), VERDICT)
        for name, column in {"tick": update.ticks, "value": update.values, **update.verdicts}.items():
            rows[name] = column
        if readings.names:
            self.recent.add(readings.names, update.thresholds, readings.codes.astype(np.int64), rows, update.status)
        return ShardUpdate(list(map(_mended, update.events())), update.notes, late)

    def _exempt(self, exemptions: Sequence[Any]) -> None:
        self._exemptions, self._parsed = list(exemptions), list[Exemption]()

    def _ignored(self, slots: Ints, ticks: Ints) -> Flags:
        self._parsed = self._parsed or [Exemption(saved, self.monitor.clock) for saved in self._exemptions]
        ignored: Flags = np.any([each.ignores(self.monitor, slots, ticks) for each in self._parsed], axis=0)
        return ignored

    def _forget(self, names: list[str]) -> list[Event]:
        events = self.monitor.forget(names)
        self.recent.remove(names)
        return events

    def _restore(self, learned: str) -> list[Event]:
        """Take a series' model and its open events back to what they were. Its clock and its numbering go on."""
        state, fleet = State.from_bytes(base64.b64decode(learned), "What was learned"), self.monitor.fleet
        names = state.facts["names"]
        events = {event.id: replace(event, open=False) for event in self.monitor.open_events(names)}
        slot = fleet.slots[names[0]]
        gap, count, present = fleet.parts["trackers"]["gap"][slot].copy(), fleet.event_counts[slot], fleet.state(names)
        for part in set(_NOT_LEARNED).intersection(present.arrays):
            state = state.joined(State({}, {part: present.arrays[part]}))
            state.facts["records"][part] = present.facts["records"][part]
        fleet.restore(state)
        fleet.parts["trackers"]["gap"][slot], fleet.event_counts[slot] = gap, count
        return list((events | {event.id: event for event in self.monitor.open_events(names)}).values())


def _mended(event: Event) -> Event:
    """A stream that stalls and then sends all that it owed leaves a gap with no row in it."""
    is_empty = event.kind == "gap" and event.end < event.start
    return replace(event, end=event.start, reason="data came late, but none was missing") if is_empty else event
