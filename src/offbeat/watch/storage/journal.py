"""What has been done to a shard since its last snapshot, and when the next one is due."""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat._core.state import State
from offbeat.io import Layout, Readings

MOST_ENTRIES = 60
MOST_BYTES_PER_SERIES = 4_000
"""A snapshot is due at either of these. They bound the time of a restart and the size of the state."""
OVERDUE = 2
"""The backlog from which a snapshot no longer waits for an idle moment."""


class Operation(NamedTuple):
    """The name of a monitor's method, and its argument. For "update" that is `now`, and there are `readings` too.

    They are `whole` if no more rows will come for their times.
    """

    action: str
    argument: Any
    readings: Readings | None = None
    whole: bool = False

    def to_entry(self, earlier: list[str] | None) -> bytes:
        """`earlier` are the names in the last entry that had any. They are seldom others, and cost most to write."""
        facts = {"action": self.action, "argument": self.argument, "whole": self.whole}
        arrays: dict[str, Any] = {}
        if own := self.readings:
            names = None if own.names == earlier else own.names
            facts |= {"names": names, "channels": own.channels, "layout": own.layout.to_json()}
            arrays = {"codes": own.codes, "ticks": own.ticks, "values": own.values}
            if own.given is not None:
                own.given.write_ipc(file := io.BytesIO())
                arrays["given"] = np.frombuffer(file.getvalue(), np.uint8)
        state = State(facts, arrays)
        return zlib.compress(state.to_bytes(), level=1)

    @classmethod
    def from_entry(cls, entry: bytes, name: str, earlier: list[str]) -> "Operation":
        facts, arrays = State.from_bytes(zlib.decompress(entry), name)
        readings = None
        if arrays:
            columns, layout = (arrays["codes"], arrays["ticks"], arrays["values"]), Layout.from_json(facts["layout"])
            given = pl.read_ipc(arrays["given"].tobytes()) if "given" in arrays else None
            readings = Readings(
                earlier if facts["names"] is None else facts["names"],
                *columns,
                layout,
                channels=facts["channels"],
                given=given,
            )
        return cls(facts["action"], facts["argument"], readings, facts.get("whole", False))


def operations(entries: Iterable[bytes], name: str) -> Iterator[Operation]:
    """Those of a journal. `name` is what an error calls it."""
    names: list[str] = []
    for entry in entries:
        yield (operation := Operation.from_entry(entry, name, names))
        names = operation.readings.names if operation.readings else names


class Journal:
    """`saved` are the entries that follow the stored snapshot."""

    def __init__(self, saved: Sequence[bytes] = ()) -> None:
        self.unwritten: list[Operation] = []
        self._names: list[str] | None = None
        self.needs_snapshot = False
        """Whether what is stored cannot be brought up to date by `unwritten`."""
        self.beginning: bytes | None = None
        """A new shard's snapshot from before it had series, until stored. Else a new fleet would be saved whole."""
        self.entries, self._bytes, self._unwritten_bytes = len(saved), sum(map(len, saved)), 0

    def backlog(self, series: int) -> float:
        """The length of the journal, where 1 calls for a snapshot."""
        return max(self.entries / MOST_ENTRIES, self._bytes / (MOST_BYTES_PER_SERIES * max(series, 1)))

    def add(self, operation: Operation, series: int) -> None:
        """Entries that a snapshot would replace at once are not worth writing."""
        self._unwritten_bytes += operation.readings.values.nbytes if operation.readings else 0
        self.needs_snapshot |= self._unwritten_bytes > OVERDUE * MOST_BYTES_PER_SERIES * series
        if not self.needs_snapshot:
            self.unwritten.append(operation)

    def take(self) -> list[bytes]:
        """The unwritten operations, as entries. If they then fail to be stored, call `abandon`."""
        entries = []
        for operation in self.unwritten:
            entries.append(operation.to_entry(self._names))
            self._names = operation.readings.names if operation.readings else self._names
        self.entries += len(entries)
        self._bytes += sum(map(len, entries))
        self.unwritten, self._unwritten_bytes, self.beginning = [], 0, None
        return entries

    def abandon(self) -> None:
        """Keep nothing more until there has been a snapshot, so that memory stays flat while the disk is full."""
        self.needs_snapshot, self.unwritten = True, []
