"""Records for each of some names, in arrays with one row for each, so that one compiled call serves them all."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from offbeat._core import records
from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.records import Records
from offbeat._core.state import State


class Register:
    """`names[i]` has row `i` of each array in `parts`. New rows, and the spare ones at the end, are all zeros."""

    def __init__(self, types: Mapping[str, np.dtype[Any]]) -> None:
        self.names: list[str] = []
        self.slots: dict[str, int] = {}
        self._take_types(types)

    def enrol(self, names: Sequence[str]) -> Ints:
        """The row of each name, making room for the new ones."""
        if new := [name for name in dict.fromkeys(names) if name not in self.slots]:
            self._reserve(len(self.names) + len(new))
            self.slots.update((name, slot) for slot, name in enumerate(new, start=len(self.names)))
            self.names += new
        return self.find(names)

    def find(self, names: Iterable[str]) -> Ints:
        try:
            return np.array([self.slots[name] for name in names], dtype=np.int64)
        except KeyError as error:
            raise OffbeatError(f"The monitor has no series named {error.args[0]!r}.") from None

    def names_at(self, slots: Ints) -> list[str]:
        return [self.names[slot] for slot in slots.tolist()]

    def remove(self, name: str) -> None:
        """Drop a name, and move the last one into its row."""
        slot, last = self.slots.pop(name), len(self.names) - 1
        for part in map(records.as_bytes, self.parts.values()):
            part[slot] = part[last]
            part[last] = 0
        moved = self.names.pop()
        if slot != last:
            self.names[slot], self.slots[moved] = moved, slot

    def state(self, names: Sequence[str] | None = None) -> State:
        """All the names without a copy, or a copy of some. The facts say where each field lies in the bytes."""
        rows = slice(len(self.names)) if names is None else self.find(names)
        facts = {
            "names": list(self.names if names is None else names),
            "records": {key: records.described(dtype) for key, dtype in self._types.items()},
        }
        return State(facts, {key: records.as_bytes(part)[rows] for key, part in self.parts.items()})

    def restore(self, state: State) -> None:
        """Add the names of a state, in place of any that are the same. A part that it lacks has seen nothing."""
        names, described = state.facts["names"], state.facts["records"]
        saved = {
            key: records.from_bytes(state.arrays[key], described[key], dtype)
            if key in described
            else np.zeros(len(names), dtype)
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

    def _take_types(self, types: Mapping[str, np.dtype[Any]]) -> None:
        self._types = dict(types)
        self.parts: dict[str, Records] = {key: np.zeros(0, dtype) for key, dtype in types.items()}

    @property
    def _room(self) -> int:
        return len(next(iter(self.parts.values())))

    def _reserve(self, count: int) -> None:
        if count > (room := self._room):
            for key, part in self.parts.items():
                self.parts[key] = np.zeros(max(count, room + room // 2), self._types[key])
                records.as_bytes(self.parts[key])[:room] = records.as_bytes(part)


def nested(key: str, state: State) -> State:
    """A state under a key of its own, so that it can be joined to others."""
    return State({key: state.facts}, {f"{key}.{name}": array for name, array in state.arrays.items()})


def part_of(state: State, key: str) -> State:
    """What `nested` put under a key."""
    arrays = {name.removeprefix(f"{key}."): array for name, array in state.arrays.items() if name.startswith(f"{key}.")}
    return State(state.facts[key], arrays)
