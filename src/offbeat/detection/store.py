"""The points of a fleet too large for memory, kept in a temporary file and given back in input order."""

import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np

from offbeat.detection.batch import Batch
from offbeat.detection.rows import Rows
from offbeat.series.readings import Readings
from offbeat.series.shelf import Shelf

_BLOCK_ENTRIES = 2**19
_VERDICTS = len(fields(Rows))


class Store:
    """Takes batches of whole series, and gives batches of consecutive entries of the input."""

    def __init__(self) -> None:
        self._shelf: Shelf | None = None
        self._blank: Readings | None = None
        self._names: list[str] = []
        self._entries = 0

    def add(self, batch: Batch) -> None:
        readings, positions = batch.readings, batch.readings.positions
        assert positions is not None
        if self._shelf is None:
            file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the result does)
            weakref.finalize(self, file.close)
            self._shelf = Shelf(file)
        channels = readings.values.T if readings.channels else ()
        columns = np.column_stack([readings.codes + len(self._names), *vars(batch.rows).values(), *channels])
        self._shelf.put(0, positions // _BLOCK_ENTRIES, positions, readings.ticks, columns)
        self._names += readings.names
        self._entries += len(positions)
        self._blank = Readings([], np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0), readings.layout)
        self._blank.channels = readings.channels

    def batches(self) -> Iterator[Batch]:
        for block in range(-(-self._entries // _BLOCK_ENTRIES)):
            assert self._shelf is not None
            entries = np.concatenate([entries for _, _, entries in self._shelf.take(range(block, block + 1), None)])
            yield self._batch(entries[np.argsort(entries["position"], kind="stable")])

    def _batch(self, entries: np.ndarray) -> Batch:
        assert self._blank is not None
        codes, value, expected, lower, upper, score, status = entries["value"][:, : 1 + _VERDICTS].T.copy()
        values = entries["value"][:, 1 + _VERDICTS :] if self._blank.channels else value
        ticks = entries["tick"].copy()
        batch = Batch(replace(self._blank, names=self._names, codes=codes.astype(np.int32), ticks=ticks, values=values))
        batch.rows = Rows(value, expected, lower, upper, score, status.astype(np.int8))
        return batch
