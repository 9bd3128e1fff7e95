"""Data in memory as a table."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.io import forks, limits
from offbeat.io.columns.table import POLARS_FAILURES, Table, are_times, array_column, made_up_names, object_column
from offbeat.io.columns.vocabulary import time_rank
from offbeat.io.formats.responses import from_response


def from_memory(data: Any, header: tuple[str, ...] = ()) -> Table:
    """A table or series of Polars or pandas, an Arrow stream, an array, a list, records, or a dictionary of columns."""
    forks.check()
    if isinstance(data, pl.DataFrame):
        return Table(data)
    if isinstance(data, Table):
        return replace(data, notes=data.notes.copy())
    if isinstance(data, pl.LazyFrame):
        return Table(_collected(data))
    try:
        return _converted(data, header)
    except OffbeatError:
        raise
    except (TypeError, ValueError, OverflowError, *POLARS_FAILURES) as error:
        raise OffbeatError(
            f"Cannot read this {type(data).__name__} as a table: its columns must be equally long, "
            "and each must hold numbers, times or text."
        ) from error


def is_pandas(data: Any) -> bool:
    """Whether it is a pandas table or series, found without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, (pandas.DataFrame, pandas.Series))


def _collected(query: pl.LazyFrame) -> pl.DataFrame:
    try:
        return query.collect()
    except POLARS_FAILURES as error:
        raise OffbeatError("This LazyFrame's own query fails; call its collect() to see why.") from error


def _converted(data: Any, header: tuple[str, ...]) -> Table:
    if is_pandas(data):
        from offbeat.io.formats.pandas_input import from_pandas

        return from_pandas(data, header)
    if isinstance(data, pl.Series):
        return Table(data.to_frame(data.name or "value"), named=bool(data.name))
    if isinstance(data, Mapping):
        pandas = sys.modules.get("pandas")
        if pandas and data and all(isinstance(cells, pandas.Series) for cells in data.values()):
            return replace(_converted(pandas.DataFrame(data), header), pandas=False, pandas_index=None)
        if are_times(data) and not np.ndim(next(iter(data.values()))):
            return Table(pl.DataFrame({"time": _column(data.keys()), "value": _column(data.values())}))
        response = from_response(data) if _may_be_response(data) else None
        return response or Table(pl.DataFrame({str(name): _column(cells) for name, cells in data.items()}))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Table(pl.DataFrame({name: _column(data[name]) for name in data.dtype.names}))
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        from offbeat.io.formats.arrow_input import from_arrow

        return from_arrow(data)
    if data is None or isinstance(data, bytes | set):
        raise OffbeatError(f"The data must be a path, an array, a list or a table, not {type(data).__name__}.")
    if isinstance(data, Iterable) and not hasattr(data, "__array__"):
        data = list(data)
        if data and isinstance(data[0], Mapping):
            response = from_response(data) if _may_be_response(data[0]) else None
            return response or Table(pl.from_dicts(data, infer_schema_length=None, strict=False))
    return _from_array(data)


def _may_be_response(data: Mapping[Any, Any]) -> bool:
    """Whether a dictionary is nested, and has no time of its own, as a row or a table of columns would."""
    firsts = (item[0] if isinstance(item, list) and item else item for item in data.values())
    return any(isinstance(item, list | dict) for item in firsts) and all(time_rank(str(key)) is None for key in data)


def _from_array(data: Any) -> Table:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    array = np.atleast_1d(np.asarray(data, dtype=object if isinstance(data, list) else None))
    if array.ndim > 2:
        raise OffbeatError(f"An array needs rows, or rows and columns, but its shape is {array.shape}.")
    columns = [array] if array.ndim == 1 else array.T
    limits.check(len(columns), limits.MAX_COLUMNS, "columns (each row of an array is one time)")
    names = made_up_names(len(columns))
    return Table(pl.DataFrame(dict(zip(names, map(_column, columns), strict=True))), named=False)


def _column(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if hasattr(cells, "__array__"):
        return array_column(np.atleast_1d(np.asarray(cells)))
    return object_column(list(cells) if isinstance(cells, Iterable) and not isinstance(cells, str) else [cells])
