"""The points of a fleet too large for memory, kept in a temporary file and given back in input order."""

import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat.detection.offline.batch import Batch
from offbeat.detection.offline.rows import COLUMNS, Rows
from offbeat.io.large.spill import SpillFile, columns, rising
from offbeat.io.layout import Layout
from offbeat.io.readings import Readings

_BLOCK_ENTRIES = 2**19
_VERDICTS = len(COLUMNS)


class PointSpill:
    """Takes batches of whole series, and gives batches of consecutive entries of the input."""

    def __init__(self) -> None:
        self._spill: SpillFile | None = None
        self._layout = Layout()
        self._channels: list[str] = []
        self._names: list[str] = []
        self._entries = 0

    def add(self, batch: Batch) -> None:
        readings, positions = batch.readings, batch.readings.positions
        assert positions is not None
        if self._spill is None:
            file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the result does)
            weakref.finalize(self, file.close)
            self._spill = SpillFile(file)
        channels = readings.values.T if readings.channels else ()
        table = np.column_stack([readings.codes + len(self._names), *batch.rows.columns.values(), *channels])
        self._spill.write(0, positions // _BLOCK_ENTRIES, positions, readings.ticks, table)
        self._names += readings.names
        self._entries += len(positions)
        self._layout, self._channels = readings.layout, readings.channels

    def batches(self) -> Iterator[Batch]:
        for block in range(-(-self._entries // _BLOCK_ENTRIES)):
            assert self._spill is not None
            positions, ticks, table = columns(list(self._spill.read(range(block, block + 1), None)))
            order = rising(positions)
            yield self._batch(ticks[order], table[order])

    def _batch(self, ticks: Ints, table: Floats) -> Batch:
        codes, value, expected, lower, upper, score, status = table[:, : 1 + _VERDICTS].T.copy()
        values = table[:, 1 + _VERDICTS :] if self._channels else value
        batch = Batch(
            Readings(self._names, codes.astype(np.int32), ticks, values, self._layout, channels=self._channels)
        )
        batch.rows = Rows(value, expected, lower, upper, score, status.astype(np.int8))
        return batch
