"""Files as a stream of readings of bounded size, with their clocks made to agree."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.workers import in_order
from offbeat.io import limits
from offbeat.io.columns.extract import extract
from offbeat.io.columns.table import Table, empty_columns
from offbeat.io.formats.sources import is_parquet, load, naming, row_count, scan_parquet
from offbeat.io.large.read_ahead import ahead, plan_reading
from offbeat.io.layout import Layout
from offbeat.io.readings import Readings
from offbeat.io.times.clock import Clock
from offbeat.io.times.dates import OpenDateOrderError

_WIDE = 64  # a Parquet file with more value columns is cut by columns, since a slice of rows would decode them all
_FIRST_ROWS, _FIRST_WIDE_ROWS = 1000, 100  # the least from which the columns' roles are chosen


class PieceReader:
    """Reads file after file, and passes on what one file shows about the next."""

    def __init__(
        self, files: list[Path], options: Options, layout: Layout | None, size: int, flags: frozenset[str]
    ) -> None:
        self._flags = flags
        self._files, self._options, self._layout, self._size = files, options, layout, size
        self._last_parquet: tuple[pl.Schema, frozenset[str], Layout] | None = None
        self._sought_order = False

    def files(self, workers: int) -> Generator[tuple[Path, Iterable[Readings]], None, None]:
        """Each file with its readings. Other cores read ahead; a file that they leave raises when it is iterated."""
        pool, groups = plan_reading(self._files, workers)
        with closing(pool):
            submitted = (((group, self._options), pool.submit(ahead(group, self._reader()))) for group in groups)
            for (group, options), wholes in in_order(submitted):
                for path, whole in zip(group, wholes, strict=True):
                    # The order of day and month may have been settled since.
                    yield path, [whole] if whole is not None and options is self._options else self._pieces(path)

    def _pieces(self, path: Path) -> Iterator[Readings]:
        """A file's readings. Their `positions` are None, or count from the start of the file."""
        if is_parquet(path):
            yield from self._parquet(scan_parquet(path))
            return
        try:
            yield self._reader()(path)
        except OpenDateOrderError:
            if not self._borrow_date_order():
                raise
            yield self._reader()(path)

    def _reader(self) -> Callable[[Path], Readings]:
        return partial(_whole, options=self._options, layout=self._layout, flags=self._flags)

    def _borrow_date_order(self) -> bool:
        """A folder with a file for each day shows the order of day and month only in some of them."""
        if self._sought_order or len(self._files) == 1:
            return False
        self._sought_order = True
        for path in self._files:
            with suppress(OffbeatError), naming(path):
                order = extract(load(path, self._options), self._options, None).clock.date_order
                if order in ("dmy", "mdy"):
                    self._options = replace(self._options, date_order="dmy" if order == "dmy" else "mdy")
                    return True
        return False

    def _parquet(self, scan: pl.LazyFrame) -> Iterator[Readings]:
        schema, layout = scan.collect_schema(), self._layout
        limits.check(len(schema), limits.MAX_COLUMNS, "columns")
        fewest = _FIRST_ROWS if len(schema) <= _WIDE else _FIRST_WIDE_ROWS
        start, rows = 0, max(fewest, self._size // max(1, len(schema) - 2))  # a time and a key are no values
        frame = scan.head(rows).collect()
        empty = empty_columns(frame)
        if empty and frame.height == rows:
            empty = empty_columns(scan.select(pl.selectors.by_name(*empty).drop_nulls().first()).collect())
        if self._last_parquet and self._last_parquet[:2] == (schema, empty):
            layout = replace(self._last_parquet[2], repeats={})
        while True:
            piece = extract(Table(frame, empty=empty, flags=self._flags), self._options, layout)
            layout, start = piece.layout, start + rows
            if layout.values:
                self._last_parquet = (schema, empty, layout)
            if start == rows == frame.height and not layout.by:
                limits.check(row_count(scan), limits.MAX_VALUES, "values in one series")
            needs_rows = layout.by or layout.given or self._options.joint
            if frame.height == rows and len(layout.values) > _WIDE and not needs_rows:
                yield from self._by_columns(scan, replace(layout, repeats={}), piece.notes)
                return
            yield piece
            if frame.height < rows:
                return
            frame = scan.slice(start, rows).collect()

    def _by_columns(self, scan: pl.LazyFrame, layout: Layout, notes: list[str]) -> Iterator[Readings]:
        width = len(layout.values)
        step = max(1, self._size // row_count(scan))
        for first in range(0, width, step):
            names = layout.values[first : first + step]
            frame = scan.select(pl.selectors.by_name(*layout.time.columns, *names)).collect()
            piece = extract(Table(frame, notes.copy()), self._options, replace(layout, values=names))
            rows = np.arange(len(piece.codes)) // len(names)
            yield replace(piece, positions=rows * width + first + piece.codes, layout=layout)


def _whole(path: Path, options: Options, layout: Layout | None, flags: frozenset[str]) -> Readings:
    return extract(replace(load(path, options), flags=flags), options, layout)


def common_clock(one: Clock, other: Clock) -> Clock:
    """A clock for the ticks of both. Times without a zone count as UTC beside times with one."""
    if one == other:
        return one
    scales = [clock.shown if clock.shown in ("float", "duration") else None for clock in (one, other)]
    if one.kind != other.kind or scales[0] != scales[1]:
        raise OffbeatError("Its times are of another kind than those of the files before it; read it on its own.")
    zone = one.zone if (one.zone is None) == (other.zone is None) else "UTC"
    return replace(one, zone=zone, shown=one.shown if one.shown == other.shown else "us")
