"""The state of every series, in arrays with one row for each, so that one compiled call serves them all."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offbeat._core import records
from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.records import Record
from offbeat._core.state import State
from offbeat.detection.context.register import Register
from offbeat.detector.baseline.periods import LIVE_CELLS
from offbeat.detector.events.extent import EVENT
from offbeat.detector.events.wording import Report
from offbeat.detector.scores.relations import check_channels
from offbeat.detector.state import part_types
from offbeat.preprocess.clock import CLOCK
from offbeat.preprocess.counter import COUNTER
from offbeat.preprocess.counter_names import names_counter

MAX_SERIES = 250_000  # each channel of a system counts as one
_REMEMBERED = 100_000  # forgotten series whose event numbers are kept, so that no id comes twice if they return
_BLANK_REPORT = Report._make(np.zeros(1, EVENT).item())


class Fleet(Register):
    """`extra` has the types of further parts, which some options need."""

    def __init__(self, extra: Mapping[str, np.dtype[Any]] | None = None) -> None:
        super().__init__({})
        self.retired: dict[str, int] = {}
        self.members: dict[str, dict[int, dict[tuple[int, int], Record]]] = {}
        """The channels' parts of each system's open events, by number, and then by channel and raising."""
        self._extra = dict(extra or {})
        self._take_channels(())

    def enrol(self, names: Sequence[str], columns: Sequence[str] = (), *, joint: bool = False) -> Ints:
        """The row of each series, making room for the new ones. `columns` are those that hold their values."""
        known = len(self.names)
        if joint and names and not self.channels:
            self._take_channels(tuple(columns))
        slots, shared = super().enrol(names), columns if len(columns) == 1 else ()
        for slot, name in enumerate(self.names[known:], start=known):
            self.parts["counters"]["named"][slot] = list(map(names_counter, self.channels)) or names_counter(
                name, *shared
            )
            if name in self.retired:
                self.event_counts[slot] = self.retired.pop(name)
        return slots

    def extend(self, extra: Mapping[str, np.dtype[Any]]) -> None:
        """Add the parts that are new."""
        self.parts |= {key: np.zeros(self._room, dtype) for key, dtype in extra.items() if key not in self.parts}
        self._extra |= extra
        self._types |= extra

    @property
    def event_counts(self) -> Ints:
        """The numbers that each series has given out."""
        counts: Ints = self.parts["trackers"]["events"][:, 0]
        return counts

    def steps(self, slots: Ints) -> Ints:
        """Each series' step in ticks, or 1 while it is unknown."""
        steps: Ints = np.maximum(self.parts["clocks"]["step"][slots], 1)
        return steps

    def step_of(self, name: str) -> int:
        return max(int(self.parts["clocks"]["step"][self.slots[name]]), 1)

    def clear(self, name: str) -> None:
        """Forget all that a series has learned, but go on numbering its rows and events."""
        slot = self.slots[name]
        kept = self.parts["clocks"]["rows"], self.event_counts, self.parts["counters"]["named"]
        before = [column[slot].copy() for column in kept]
        for part in self.parts.values():
            records.as_bytes(part)[slot] = 0
        for column, value in zip(kept, before, strict=True):
            column[slot] = value
        self.members.pop(name, None)

    def remove(self, name: str) -> None:
        slot = self.slots[name]
        if events := int(self.event_counts[slot]):
            self.retired[name] = events
            if len(self.retired) > _REMEMBERED:
                del self.retired[next(iter(self.retired))]
        super().remove(name)
        self.members.pop(name, None)
        if slot < len(self.names):
            self._renumber(slot)

    def state(self, names: Sequence[str] | None = None) -> State:
        state = super().state(names)
        events = {name: self.members[name].values() for name in state.facts["names"] if self.members.get(name)}
        members = [[name, part._asdict()] for name, own in events.items() for each in own for part in each.values()]
        return state.joined(
            State({"retired": dict(self.retired), "channels": list(self.channels), "members": members}, {})
        )

    def restore(self, state: State) -> None:
        facts: dict[str, Any] = state.facts
        names, channels = facts["names"], tuple(facts["channels"])
        if not self.names:
            self._take_channels(channels)
        if names and channels != self.channels:
            raise OffbeatError("The saved monitors have different channels.")
        super().restore(state)
        self._renumber(self.find(names))
        self.retired |= facts["retired"]
        self.members |= {name: {} for name in names if channels}
        for name, fields in facts["members"]:
            member: Record = _BLANK_REPORT._replace(**{key: fields[key] for key in fields if key in Report._fields})
            self.members[name].setdefault(member.number, {})[member.channel, member.raised] = member

    def _renumber(self, slots: Ints | int) -> None:
        """An open event knows its series by its row."""
        for event in ("main", "side", "gap"):
            self.parts["trackers"][event]["series"][slots] = np.reshape(slots, (-1, 1))

    def _take_channels(self, channels: tuple[str, ...]) -> None:
        check_channels(len(channels))
        self.channels, width = channels, max(len(channels), 1)
        own = {"clocks": CLOCK, "counters": np.dtype((COUNTER, (width,))), **part_types(width, LIVE_CELLS)}
        self._take_types(own | self._extra)

    def _reserve(self, count: int) -> None:
        if (total := count * max(len(self.channels), 1)) > MAX_SERIES:
            raise OffbeatError(
                f"A monitor holds at most {MAX_SERIES:,} series, not {total:,}: share them among several."
            )
        super()._reserve(count)
