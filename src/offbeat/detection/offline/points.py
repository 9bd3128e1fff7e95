"""The points table of a fleet, put together from its batches only when it is asked for."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.detection.offline.batch import Batch
from offbeat.detection.offline.point_spill import PointSpill

Batches = Callable[[Collection[str] | None], Iterable[Batch]]
"""Gives batches in which these series, or all of them, have been judged."""


class Points:
    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    @classmethod
    def recomputed(cls, batches: Batches, inputs: list[Path]) -> "Points":
        """Points that are found by judging the files again, provided that those are still the same."""
        before = _versions(inputs)

        def checked(only: Collection[str] | None) -> Iterable[Batch]:
            if _versions(inputs) != before:
                raise OffbeatError("The input has changed since it was judged: run detect again with keep_points=True.")
            return batches(only)

        return cls(checked)

    def table(self, names: Collection[str] | None = None) -> pl.DataFrame:
        """The points of some series, or of all, in input order."""
        return self._gather(Batch.points, names)

    def channels(self, names: Collection[str], column: str) -> pl.DataFrame | None:
        """A column of each channel, row for row with `table`."""
        table = self._gather(lambda batch: batch.channels(column), names)
        return None if column != "value" and all(own.is_nan().all() for own in table) else table

    def blocks(self) -> Iterator[pl.DataFrame]:
        """The rows of `table`, a part at a time."""
        store = PointSpill()
        for batch in self._batches(None):
            if batch.readings.positions is None:
                yield batch.points()
            else:
                store.add(batch)
        yield from map(Batch.points, store.batches())

    def _gather(self, columns: Callable[[Batch], pl.DataFrame], names: Collection[str] | None) -> pl.DataFrame:
        only = None if names is None else frozenset(names)
        parts, positions = [], []
        for batch in self._batches(only):
            readings = batch.readings
            part, position = columns(batch), readings.positions
            if only is not None and not only.issuperset(readings.names):
                wanted = pl.Series([name in only for name in readings.names]).gather(readings.codes)
                part, position = part.filter(wanted), None if position is None else position[wanted.to_numpy()]
            parts.append(part)
            if position is not None:
                positions.append(pl.Series(position))
        table = pl.concat(parts, rechunk=False)
        if positions and not (order := pl.concat(positions)).is_sorted():
            return table[order.arg_sort()]
        return table


def _versions(paths: list[Path]) -> list[tuple[int, int] | None]:
    return [(path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None for path in paths]
