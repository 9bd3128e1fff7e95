"""Readings set aside by series, in memory while they are few and in a temporary file after that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat.arrays import Floats, Ints

Entries = NDArray[np.void]
_FIELDS = ("position", "tick", "value")


class Taken(NamedTuple):
    """Entries in order of series, with the distinct series and the number of entries of each."""

    file: int
    series: Ints
    sizes: Ints
    entries: Entries


@dataclass(frozen=True)
class _Run:
    """One piece on the shelf: its distinct series, where each one's entries begin, and the entries."""

    offset: int
    series: int
    lowest: int
    highest: int
    file: int


def run_edges(numbers: Ints) -> Ints:
    """Where each run of equal numbers begins, and where the last one ends."""
    return np.concatenate([[0], np.flatnonzero(numbers[1:] != numbers[:-1]) + 1, [len(numbers)]])


def rising(numbers: Ints) -> Ints | slice:
    """The stable order that sorts some numbers. If they are sorted already, it copies nothing."""
    return slice(None) if (numbers[1:] >= numbers[:-1]).all() else np.argsort(numbers, kind="stable")


def columns(taken: Sequence[Taken]) -> tuple[Ints, Ints, Floats]:
    """The positions, ticks and values of some parts, end to end."""
    positions, ticks, values = (np.concatenate([part.entries[name] for part in taken]) for name in _FIELDS)
    return positions, ticks, values


class Shelf:
    """Entries go in piece by piece, and come out by series. Memory holds a few numbers for each piece."""

    def __init__(self, store: IO[bytes]) -> None:
        self._store = store
        self._runs: list[_Run] = []
        self._entry: np.dtype[np.void] | None = None

    def put(self, file: int, series: Ints, positions: Ints, ticks: Ints, values: Floats) -> None:
        """Store a piece whose `series` are in rising order."""
        self._entry = np.dtype([("position", "i8"), ("tick", "i8"), ("value", "f8", values.shape[1:])])
        entries = np.empty(len(series), self._entry)
        entries["position"], entries["tick"], entries["value"] = positions, ticks, values
        starts = run_edges(series)
        self._runs.append(_Run(self._store.seek(0, 2), len(starts) - 1, int(series[0]), int(series[-1]), file))
        for array in (series[starts[:-1]], starts, entries):
            self._store.write(array.view(np.uint8).data)

    def take(self, series: range, files: set[int] | None) -> Iterator[Taken]:
        """What each piece of these files (None is all) holds of the series in the range."""
        for run in self._runs:
            if run.lowest < series.stop and run.highest >= series.start and (files is None or run.file in files):
                index = self._read(run.offset, 2 * run.series + 1, np.dtype(np.int64))
                distinct, starts = index[: run.series], index[run.series :]
                first, stop = np.searchsorted(distinct, [series.start, series.stop])
                assert self._entry is not None
                offset = run.offset + index.nbytes + int(starts[first]) * self._entry.itemsize
                entries = self._read(offset, int(starts[stop] - starts[first]), self._entry)
                yield Taken(run.file, distinct[first:stop], np.diff(starts[first : stop + 1]), entries)

    def _read(self, offset: int, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        self._store.seek(offset)
        return np.frombuffer(self._store.read(count * dtype.itemsize), dtype)
