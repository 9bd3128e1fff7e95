"""Any input as one Polars table, before its columns have roles."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.errors import OffbeatError
from offbeat.series import limits
from offbeat.series.kinds import cell_kind, is_text
from offbeat.series.numbers import is_missing


@dataclass
class Table:
    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    pandas: bool = False
    named: bool = True  # False where we made the column names up
    index: str | None = None  # the column that was a pandas index
    decimal: str | None = None  # the decimal mark that the file as a whole suggests
    pandas_index: Any = None
    keys: tuple[str, ...] = ()  # the columns that name the series, in a format that says so
    empty: frozenset[str] = frozenset()  # the columns that have no cell in the whole input, where that is known


def first_line(error: Exception) -> str:
    """The gist of a library's message, to end a sentence of ours with."""
    return str(error).partition("\n")[0].rstrip(".")


def made_up_names(count: int) -> list[str]:
    """Names for columns that have none, numbered as NumPy numbers them."""
    return ["value"] if count == 1 else [f"column_{number}" for number in range(count)]


def distinct_names(written: Iterable[object]) -> list[str]:
    """Column names without stray spaces, blanks or repeats.

    >>> distinct_names([" cpu ", "", "cpu"])
    ['cpu', 'column_1', 'cpu_2']
    """
    names: dict[str, None] = {}
    for number, text in enumerate(written):
        name = " ".join(str(text).split()) or f"column_{number}"
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            name = f"({name})"  # Polars would take it for a pattern
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested records as columns, under their own names unless those are taken."""
    while nested := next((name for name, dtype in frame.schema.items() if dtype == pl.Struct), None):
        taken = set(frame.columns) & set(frame[nested].struct.fields)
        frame = frame.unnest(nested, separator="." if taken else None)
    return frame


def empty_columns(frame: pl.DataFrame) -> frozenset[str]:
    """The columns in which every cell is missing."""
    return frozenset(column.name for column in frame if len(column) and _is_empty(column))


def _is_empty(column: pl.Series) -> bool:
    """Most columns show otherwise in their first cell."""
    if is_text(column):
        return is_missing(column[0] or "") and all(map(is_missing, column.drop_nulls().unique()))
    if column.dtype.is_float():
        return (column[0] is None or math.isnan(column[0])) and not column.drop_nans().count()
    return not column.count()


def from_memory(data: Any, header: tuple[str, ...] = ()) -> Table:
    """A table or series of Polars, pandas or PyArrow, an array, a list, records, or a dictionary of columns."""
    if isinstance(data, pl.DataFrame):
        return Table(data)
    if isinstance(data, Table):
        return replace(data, notes=data.notes.copy())
    try:
        return _converted(data, header)
    except OffbeatError:
        raise
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise OffbeatError(
            f"Cannot read this {type(data).__name__} as a table or a series: {first_line(error)}."
        ) from None


def _converted(data: Any, header: tuple[str, ...]) -> Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        from offbeat.series.pandas_input import from_pandas

        return from_pandas(data, header)
    if isinstance(data, pl.LazyFrame):
        return Table(data.collect())
    if isinstance(data, pl.Series) or type(data).__module__.startswith("pyarrow"):
        if hasattr(data, "column_names"):
            return Table(pl.DataFrame(data))
        series = pl.Series(data)
        return Table(series.to_frame(series.name or "value"), named=bool(series.name))
    if isinstance(data, Mapping):
        if pandas and data and all(isinstance(cells, pandas.Series) for cells in data.values()):
            return replace(_converted(pandas.DataFrame(data), header), pandas=False)
        if are_times(data) and not np.ndim(next(iter(data.values()))):
            return Table(pl.DataFrame({"time": _column(data.keys()), "value": _column(data.values())}))
        return Table(pl.DataFrame({str(name): _column(cells) for name, cells in data.items()}))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Table(pl.DataFrame({name: _column(data[name]) for name in data.dtype.names}))
    if data is None or isinstance(data, bytes | set):
        raise OffbeatError(f"The data must be a path, an array, a list or a table, not {type(data).__name__}.")
    if isinstance(data, Iterable) and not hasattr(data, "__array__"):
        data = list(data)
        if data and isinstance(data[0], Mapping):
            return Table(pl.from_dicts(data, infer_schema_length=None, strict=False))
    return _from_array(data)


def are_times(keys: Iterable[object]) -> bool:
    """Whether the keys of a dictionary are times, as opposed to the names of columns."""
    first = str(next(iter(keys), ""))
    # Each chunk of a stream may come this way, so a name without digits is spared the parsers.
    return any(map(str.isdigit, first)) and cell_kind(first) in ("date", "datetime")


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


def array_column(array: np.ndarray[Any, Any]) -> pl.Series:
    """A flat array of any type as a Polars series."""
    if array.dtype.kind == "c":
        raise OffbeatError("Complex numbers cannot be scored; pass their size or their real part.")
    if array.dtype.kind == "O":
        return object_column(array.tolist())
    if array.dtype.kind in "mM" and np.datetime_data(array.dtype)[0] not in ("ms", "us", "ns"):
        in_days = array.dtype.kind == "M" and np.datetime_data(array.dtype)[0] in "YMWD"
        array = array.astype(f"{array.dtype.kind}8[{'D' if in_days else 'us'}]")
    elif array.dtype.kind == "f":
        array = array.astype(np.float64, copy=False)
    return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))


def object_column(cells: Sequence[Any]) -> pl.Series:
    """Python objects as a series. A mixture of types becomes text, so that no cell is dropped without a word."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and all(issubclass(kind, np.datetime64) for kind in kinds):
        return array_column(np.array(cells, dtype="datetime64"))
    if kinds not in ({int}, {bool}) and all(issubclass(kind, int | float | np.integer | np.floating) for kind in kinds):
        return pl.Series(np.array(cells, dtype=np.float64))
    if len(kinds) == 1 and (series := pl.Series(cells)).dtype != pl.Object:
        return series
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
