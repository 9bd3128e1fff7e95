"""The state of every series, in arrays with one row for each, so that one compiled call serves them all."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from offbeat import records
from offbeat.arrays import Ints
from offbeat.detector.baseline.periods import LIVE_CELLS
from offbeat.detector.events.extent import EVENT
from offbeat.detector.events.wording import Report
from offbeat.detector.scores.relations import check_channels
from offbeat.detector.state import part_types
from offbeat.errors import OffbeatError
from offbeat.preprocess.clock import CLOCK
from offbeat.preprocess.counter import COUNTER
from offbeat.preprocess.counter_names import names_counter
from offbeat.records import Record, Records
from offbeat.state import State

MAX_SERIES = 250_000  # each channel of a system counts as one
_REMEMBERED = 100_000  # forgotten series whose event numbers are kept, so that no id comes twice if they return
_BLANK_REPORT = Report._make(np.zeros(1, EVENT).item())


class Fleet:
    """Series `names[i]` has row `i` of each array in `parts`. Spare rows at the end are all zeros."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.slots: dict[str, int] = {}
        self.retired: dict[str, int] = {}
        self.members: dict[str, dict[int, dict[tuple[int, int], Record]]] = {}
        """The channels' parts of each system's open events, by number, and then by channel and raising."""
        self._take_channels(())

    def enrol(self, names: Sequence[str], columns: Sequence[str] = (), *, joint: bool = False) -> Ints:
        """The row of each series, making room for the new ones. `columns` are those that hold their values."""
        new = [name for name in names if name not in self.slots]
        if new:
            if joint and not self.channels:
                self._take_channels(tuple(columns))
            self._reserve(len(self.names) + len(new))
            shared = columns if len(columns) == 1 else ()
            for name in new:
                slot = self.slots[name] = len(self.names)
                self.names.append(name)
                named = list(map(names_counter, self.channels)) or names_counter(name, *shared)
                self.parts["counters"]["named"][slot] = named
                if name in self.retired:
                    self.event_counts[slot] = self.retired.pop(name)
        return self.find(names)

    @property
    def event_counts(self) -> Ints:
        """The numbers that each series has given out."""
        counts: Ints = self.parts["trackers"]["events"][:, 0]
        return counts

    def find(self, names: Iterable[str]) -> Ints:
        try:
            return np.array([self.slots[name] for name in names], dtype=np.int64)
        except KeyError as error:
            raise OffbeatError(f"The monitor has no series named {error.args[0]!r}.") from None

    def names_at(self, slots: Ints) -> list[str]:
        return [self.names[slot] for slot in slots.tolist()]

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
        """Drop a series, and move the last one into its row."""
        slot, last = self.slots.pop(name), len(self.names) - 1
        if events := int(self.event_counts[slot]):
            self.retired[name] = events
            if len(self.retired) > _REMEMBERED:
                del self.retired[next(iter(self.retired))]
        for part in map(records.as_bytes, self.parts.values()):
            part[slot] = part[last]
            part[last] = 0
        moved = self.names.pop()
        self.members.pop(name, None)
        if slot != last:
            self.names[slot], self.slots[moved] = moved, slot
            self._renumber(slot)

    def state(self, names: Sequence[str] | None = None) -> State:
        """All the series without a copy, or a copy of some. The facts say where each field lies in the bytes."""
        rows = slice(len(self.names)) if names is None else self.find(names)
        names = list(self.names if names is None else names)
        events = {name: self.members[name].values() for name in names if self.members.get(name)}
        facts = {
            "names": names,
            "retired": dict(self.retired),
            "channels": list(self.channels),
            "members": [
                [name, part._asdict()] for name, own in events.items() for each in own for part in each.values()
            ],
            "records": {key: records.described(dtype) for key, dtype in self._types.items()},
        }
        return State(facts, {key: records.as_bytes(part)[rows] for key, part in self.parts.items()})

    def restore(self, state: State) -> None:
        """Add the series of a state, in place of any with the same names."""
        facts: dict[str, Any] = state.facts
        names, channels = facts["names"], tuple(facts["channels"])
        if not self.names:
            self._take_channels(channels)
        if names and channels != self.channels:
            raise OffbeatError("The saved monitors have different channels.")
        saved = {
            key: records.from_bytes(state.arrays[key], facts["records"][key], dtype)
            for key, dtype in self._types.items()
            if names
        }
        if any(len(part) != len(names) for part in saved.values()):
            raise OffbeatError("The saved state is damaged, or is not that of a monitor.")
        if self.names:
            slots = self.enrol(names)
            for key, part in saved.items():
                records.as_bytes(self.parts[key])[slots] = records.as_bytes(part)
        else:
            self.parts |= saved
            self.names, self.slots = list(names), {name: slot for slot, name in enumerate(names)}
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
        self._types = {"clocks": CLOCK, "counters": np.dtype((COUNTER, (width,))), **part_types(width, LIVE_CELLS)}
        self.parts: dict[str, Records] = {key: np.zeros(0, dtype) for key, dtype in self._types.items()}

    def _reserve(self, count: int) -> None:
        if (total := count * max(len(self.channels), 1)) > MAX_SERIES:
            raise OffbeatError(
                f"A monitor holds at most {MAX_SERIES:,} series, not {total:,}: share them among several."
            )
        room = len(self.parts["models"])
        if count > room:
            for key, part in self.parts.items():
                self.parts[key] = np.zeros(max(count, room + room // 2), self._types[key])
                records.as_bytes(self.parts[key])[:room] = records.as_bytes(part)
