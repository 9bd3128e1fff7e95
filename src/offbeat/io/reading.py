"""The ways in: `read` and `read_batches` for readings, and `read_table` for typed columns."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import forks, limits
from offbeat.io.columns.extract import extract, long_form, placed, timed_rows
from offbeat.io.columns.kinds import column_kind
from offbeat.io.columns.numbers import typed_numbers
from offbeat.io.columns.roles import listing, survey
from offbeat.io.columns.table import POLARS_FAILURES, Table, empty_columns, flattened
from offbeat.io.ending import end_of_table
from offbeat.io.formats.memory import from_memory, is_pandas
from offbeat.io.formats.sources import as_paths, list_files, load, naming, parquet_cells
from offbeat.io.large.batches import BATCH_VALUES, gather
from offbeat.io.layout import Layout
from offbeat.io.readings import Readings


def read(data: Any, options: Options, *, layout: Layout | None = None, workers: int | None = None) -> Readings:
    """Any input as readings. Pass the last chunk's `layout` to read a further chunk alike, with no inference.

    >>> readings = read({"host": ["a", "b"], "year": [2023, 2023], "cpu": ["45%", "n/a"]}, Options())
    >>> readings.names, readings.ticks.tolist(), readings.values.tolist()
    (['a', 'b'], [2023, 2023], [45.0, nan])
    """
    forks.check()
    if layout and layout.values and not (layout.given or layout.empty) and (plain := _plain(data, options, layout)):
        return plain
    paths = None if isinstance(data, pl.DataFrame) else as_paths(data)
    if paths is None:
        with _in_our_words():
            return extract(from_memory(data, layout.header if layout else ()), options, layout)
    files = list_files(paths)
    if len(files) > 1:
        return next(gather(files, options, layout, limits.MAX_VALUES, workers))
    with naming(files[0]):
        return replace(extract(load(files[0], options), options, layout), inputs=files)


def read_batches(
    data: Any, options: Options, *, size: int = BATCH_VALUES, workers: int | None = None
) -> Iterator[Readings]:
    """The input in batches of whole series, of about `size` values each. The first batch has the notes.

    Large Parquet files and several files wait in a temporary file, so memory does not grow with their series.
    Data in memory and a single text file are one batch. Several files are read on `workers` cores, or on all.
    """
    files = list_files(as_paths(data) or [])
    if len(files) > 1 or (files and parquet_cells(files[0]) > size):
        yield from gather(files, options, None, size, workers)
    else:
        if not files:
            data = from_memory(data)
            data.empty = empty_columns(data.frame)
        readings = read(data, options)
        yield replace(readings, common_end=end_of_table(readings))


@contextmanager
def _in_our_words() -> Iterator[None]:
    try:
        yield
    except POLARS_FAILURES as error:
        raise OffbeatError(
            "The table cannot be read: a column in use holds no plain numbers, times or text."
        ) from error


def _plain(data: Any, options: Options, layout: Layout) -> Readings | None:
    """The chunks of a stream that need no table: bare numbers, and a single row of pandas."""
    if not (layout.time.columns or layout.by) and _is_bare(data, layout):
        values = np.asarray(data, dtype=np.float64).reshape(-1, len(layout.values))
        groups, ticks = np.zeros(len(values), np.int32), np.arange(len(values))
        return long_form([""], groups, ticks, values, layout, options.joint, [], False)
    if is_pandas(data) and len(data) == 1:
        from offbeat.io.formats.pandas_row import read_row

        return read_row(data, layout, joint=options.joint)
    return None


def _is_bare(data: Any, layout: Layout) -> bool:
    """Whether the data is plain numbers in the layout's shape, which need no table."""
    width = len(layout.values)
    if type(data) is np.ndarray:
        return data.dtype.kind in "fiu" and (data.shape[1:] == (width,) or (data.ndim == 1 and width in (1, len(data))))
    if isinstance(data, list):
        return width in (1, len(data)) and all(isinstance(item, float) for item in data)
    return width == 1 and isinstance(data, float | int | np.number)


def read_table(data: Any, options: Options) -> pl.DataFrame:
    """Every column under its own name and in its own type, for the rows that `read` gives. Files are stacked.

    >>> read_table({"day": ["31 Jan 2024"], "cpu": ["1,5"], "host": ["a"]}, Options()).dtypes
    [Datetime(time_unit='us', time_zone=None), Float64, String]
    """
    paths = as_paths(data)
    if paths is None:
        with _in_our_words():
            return _typed(from_memory(data), options)
    frames = []
    for path in list_files(paths):
        with naming(path):
            frames.append(_typed(load(path, options), options))
    try:
        return pl.concat(frames, how="diagonal_relaxed")
    except POLARS_FAILURES as error:
        columns = {(name, dtype) for frame in frames for name, dtype in frame.schema.items()}
        mixed = [name for name, count in Counter(name for name, _ in columns).items() if count > 1]
        raise OffbeatError(
            f"The files do not fit together: {listing(sorted(mixed))} differs in its type or zone."
        ) from error


def _typed(table: Table, options: Options) -> pl.DataFrame:
    frame = table.frame = flattened(table.frame)
    if not frame.height:
        return frame
    _, _, layout = survey(table, options)
    if layout.time.columns:
        frame, times = timed_rows(frame, layout, True, options, [])
        ticks, layout = placed(times, layout, [""], np.zeros(frame.height, np.int32), [])
        first, *others = layout.time.columns
        frame = frame.drop(others).with_columns(layout.clock.times(ticks).alias(first))
    written = [column for column in frame if column.dtype == pl.String and column.name not in layout.by]
    return frame.with_columns(
        typed_numbers(column, table.decimal) for column in written if column_kind(column) == "number"
    )
