"""Anything that offers Arrow data. Imported only when some comes in."""

import re
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import parquet

from offbeat._core.durations import DAY, MONTH
from offbeat._core.errors import OffbeatError
from offbeat.io import limits
from offbeat.io.columns.table import Table, distinct_names
from offbeat.io.times import zones
from offbeat.io.times.stamps import iso_offset

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-]\d\d:?\d\d)")


def from_arrow(data: Any) -> Table:
    """A table, or a lone column. A stream is read once, to its end."""
    try:
        cells = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    except Exception as error:  # A stream runs its query now, and each library has errors of its own.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise OffbeatError(f"This {type(data).__name__} failed while its rows were read: {cause}.") from error
    if not pa.types.is_struct(cells.type):
        return Table(arrow_column(cells).to_frame("value"), named=False)
    limits.check(len(cells) * cells.type.num_fields, limits.MAX_CELLS, "cells")
    names = distinct_names(field.name for field in cells.type)
    return Table(pl.DataFrame(dict(zip(names, map(arrow_column, cells.flatten()), strict=True))))


def from_parquet(source: Path | bytes) -> Table:
    try:
        file = parquet.ParquetFile(pa.BufferReader(source) if isinstance(source, bytes) else source)
        limits.check(file.metadata.num_rows * file.metadata.num_columns, limits.MAX_CELLS, "cells")
        return from_arrow(file.read())
    except pa.ArrowException as error:
        raise OffbeatError("The file cannot be read, since it is damaged or cut short.") from error


def arrow_column(cells: Any) -> pl.Series:
    """A chunked array as a series, in the nearest type that Polars has."""
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        stored = cells.cast(kind.storage_type)
        if "uuid" in (kind.extension_name.removeprefix("arrow."), getattr(kind, "type_name", None)):
            return pl.Series([cell and str(UUID(bytes=cell)) for cell in stored.to_pylist()], dtype=pl.String)
        return arrow_column(stored)
    if pa.types.is_decimal256(kind):
        return pl.Series(cells.cast(pa.float64()))
    if pa.types.is_interval(kind):
        lengths = [
            span and span.months * MONTH + span.days * DAY + span.nanoseconds // 1000 for span in cells.to_pylist()
        ]
        return pl.Series(lengths, dtype=pl.Int64).cast(pl.Duration("us"))
    if pa.types.is_timestamp(kind) and kind.tz:
        instants = pl.Series(cells.cast(pa.timestamp(kind.unit, "UTC")))
        return instants.dt.convert_time_zone(_zone(kind.tz, instants))
    return pl.Series(cells)


def _zone(name: str, instants: pl.Series) -> str:
    """Arrow takes any offset for a zone, and Polars only whole hours."""
    if not (offset := _OFFSET.fullmatch(name)):
        return zones.checked(name)
    ticks = instants.drop_nulls().dt.epoch("us").to_numpy() if instants.count() else np.zeros(1, np.int64)
    return zones.zone_with(ticks, np.full(len(ticks), iso_offset(offset[1]))) or "UTC"
