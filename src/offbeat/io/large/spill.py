"""Readings set aside by series, in memory while they are few and in a temporary file after that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats, Ints

Entries = NDArray[np.void]
_FIELDS = ("position", "tick", "value")


class Segment(NamedTuple):
    """Entries in order of series, with the distinct series and the number of entries of each."""

    file: int
    series: Ints
    sizes: Ints
    entries: Entries


@dataclass(frozen=True)
class _Run:
    """One piece in the spill file: its distinct series, where each one's entries begin, and the entries."""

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


def columns(segments: Sequence[Segment]) -> tuple[Ints, Ints, Floats]:
    """The positions, ticks and values of some parts, end to end."""
    positions, ticks, values = (np.concatenate([part.entries[name] for part in segments]) for name in _FIELDS)
    return positions, ticks, values


class SpillFile:
    """Entries go in piece by piece, and come out by series. Memory holds a few numbers for each piece."""

    def __init__(self, store: IO[bytes]) -> None:
        self._store = store
        self._runs: list[_Run] = []
        self._entry: np.dtype[np.void] | None = None

    def write(self, file: int, series: Ints, positions: Ints, ticks: Ints, values: Floats) -> None:
        """Store a piece whose `series` are in rising order."""
        self._entry = np.dtype([("position", "i8"), ("tick", "i8"), ("value", "f8", values.shape[1:])])
        entries = np.empty(len(series), self._entry)
        entries["position"], entries["tick"], entries["value"] = positions, ticks, values
        starts = run_edges(series)
        self._runs.append(_Run(self._store.seek(0, 2), len(starts) - 1, int(series[0]), int(series[-1]), file))
        for array in (series[starts[:-1]], starts, entries):
            self._store.write(array.view(np.uint8).data)

    def read(self, series: range, files: set[int] | None) -> Iterator[Segment]:
        """What each piece of these files (None is all) holds of the series in the range."""
        for run in self._runs:
            if run.lowest < series.stop and run.highest >= series.start and (files is None or run.file in files):
                index = self._array(run.offset, 2 * run.series + 1, np.dtype(np.int64))
                distinct, starts = index[: run.series], index[run.series :]
                first, stop = np.searchsorted(distinct, [series.start, series.stop])
                assert self._entry is not None
                offset = run.offset + index.nbytes + int(starts[first]) * self._entry.itemsize
                entries = self._array(offset, int(starts[stop] - starts[first]), self._entry)
                yield Segment(run.file, distinct[first:stop], np.diff(starts[first : stop + 1]), entries)

    def _array(self, offset: int, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        self._store.seek(offset)
        return np.frombuffer(self._store.read(count * dtype.itemsize), dtype)
