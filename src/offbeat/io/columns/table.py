"""Any input as one Polars table, before its columns have roles."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.io.columns.kinds import cell_kind
from offbeat.io.columns.numbers import is_missing

POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""A panic is no `Exception`, so it would pass every guard that lets the other files of a folder go on."""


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
    flags: frozenset[str] = frozenset()  # the columns that other files of the input showed to be no keys
    empty: frozenset[str] = frozenset()  # the columns that have no cell in the whole input, where that is known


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
    return (
        frozenset(column.name for column in frame.get_columns() if _is_empty(column)) if frame.height else frozenset()
    )


def _is_empty(column: pl.Series) -> bool:
    """Most columns show otherwise in their first cell."""
    dtype = column.dtype
    if dtype.is_float():
        return ((first := column[0]) is None or math.isnan(first)) and not column.drop_nans().count()
    if isinstance(dtype, pl.String):
        return is_missing(column[0] or "") and all(map(is_missing, column.drop_nulls().unique()))
    return column.null_count() == len(column)


def are_times(keys: Iterable[object]) -> bool:
    """Whether the keys of a dictionary are times, as opposed to the names of columns."""
    first = str(next(iter(keys), ""))
    # Each chunk of a stream may come this way, so a name without digits is spared the parsers.
    return any(map(str.isdigit, first)) and cell_kind(first) in ("date", "datetime")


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
