"""The state of every series, in arrays with one row for each, so that one compiled call serves them all."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from offbeat.arrays import Ints
from offbeat.errors import OffbeatError
from offbeat.live.kernels.judging import MODEL
from offbeat.live.kernels.tracking import TRACKER
from offbeat.preprocess.clock import CLOCK
from offbeat.preprocess.counter import COUNTER
from offbeat.preprocess.counter_words import names_counter
from offbeat.records import ROW, Records
from offbeat.state import State

PARTS = {"clocks": CLOCK, "counters": COUNTER, "models": MODEL, "trackers": TRACKER, "latest": ROW}
_FINGERPRINT = zlib.crc32(repr([dtype.descr for dtype in PARTS.values()]).encode())
"""Saved in place of the record types, which would take longer to write and read than a series' numbers."""
MAX_SERIES = 250_000  # 17 GB
_REMEMBERED = 100_000  # forgotten series whose event numbers are kept, so that no id comes twice if they return


class Fleet:
    """Series `names[i]` has row `i` of each array in `parts`. Spare rows at the end are all zeros."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.slots: dict[str, int] = {}
        self.parts: dict[str, Records] = {name: np.zeros(0, dtype) for name, dtype in PARTS.items()}
        self.retired: dict[str, int] = {}

    def enrol(self, names: Sequence[str], columns: Sequence[str] = ()) -> Ints:
        """The row of each series, making room for the new ones. `columns` are those that hold their values."""
        new = [name for name in names if name not in self.slots]
        if new:
            self._reserve(len(self.names) + len(new))
            shared = columns if len(columns) == 1 else ()
            for name in new:
                self.slots[name] = len(self.names)
                self.names.append(name)
                self.parts["counters"]["named"][self.slots[name]] = names_counter(name, *shared)
                if name in self.retired:
                    self.parts["trackers"]["events"][self.slots[name]] = self.retired.pop(name)
        return self.find(names)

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

    def clear(self, name: str) -> None:
        """Forget all that a series has learned, but go on numbering its rows and events."""
        slot = self.slots[name]
        rows, events = self.parts["clocks"]["rows"][slot], self.parts["trackers"]["events"][slot]
        named = self.parts["counters"]["named"][slot]
        for part in self.parts.values():
            _bytes(part)[slot] = 0
        self.parts["counters"]["named"][slot] = named
        self.parts["clocks"]["rows"][slot], self.parts["trackers"]["events"][slot] = rows, events

    def remove(self, name: str) -> None:
        """Drop a series, and move the last one into its row."""
        slot, last = self.slots.pop(name), len(self.names) - 1
        if events := int(self.parts["trackers"]["events"][slot]):
            self.retired[name] = events
            if len(self.retired) > _REMEMBERED:
                del self.retired[next(iter(self.retired))]
        for part in map(_bytes, self.parts.values()):
            part[slot] = part[last]
            part[last] = 0
        moved = self.names.pop()
        if slot != last:
            self.names[slot], self.slots[moved] = moved, slot

    def state(self, names: Sequence[str] | None = None) -> State:
        """All the series without a copy, or a copy of some."""
        rows = slice(len(self.names)) if names is None else self.find(names)
        facts = {"names": list(self.names if names is None else names), "retired": dict(self.retired)}
        return State(facts | {"records": _FINGERPRINT}, {key: _bytes(part)[rows] for key, part in self.parts.items()})

    def restore(self, state: State) -> None:
        """Add the series of a state, in place of any with the same names."""
        names, saved = state.facts["names"], {key: state.arrays[key] for key in PARTS}
        fits = all(saved[key].shape == (len(names), dtype.itemsize) for key, dtype in PARTS.items())
        if not fits or state.facts["records"] != _FINGERPRINT:
            raise OffbeatError("The saved monitor does not fit this version of offbeat.")
        if self.names:
            slots = self.enrol(names)
            for key, part in self.parts.items():
                _bytes(part)[slots] = saved[key]
        else:
            self.parts = {key: saved[key].reshape(-1).view(dtype) for key, dtype in PARTS.items()}
            self.names, self.slots = list(names), {name: slot for slot, name in enumerate(names)}
        self.retired |= state.facts["retired"]

    def _reserve(self, count: int) -> None:
        if count > MAX_SERIES:
            raise OffbeatError(
                f"A monitor holds at most {MAX_SERIES:,} series, not {count:,}: share them among several."
            )
        room = len(self.parts["models"])
        if count > room:
            for key, part in self.parts.items():
                self.parts[key] = np.zeros(max(count, room + room // 2), part.dtype)
                _bytes(self.parts[key])[:room] = _bytes(part)


def _bytes(records: Records) -> np.ndarray:
    """One row of bytes for each record. NumPy copies nested records field by field, a hundred times more slowly."""
    return records.view(np.uint8).reshape(len(records), records.dtype.itemsize)
