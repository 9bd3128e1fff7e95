"""The series that each row of a long table belongs to."""

import math
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import polars as pl

from offbeat.io.readings import Codes

BLANK = "(blank)"
_FEW_ROWS = 20_000  # below this a dictionary beats a query


@lru_cache(maxsize=2**17, typed=True)
def _part(cell: object) -> str:
    """A key as text, alike whether a spreadsheet, macOS or a float column has had its way with it."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return BLANK
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").strip() or BLANK


def _numbered(names: Iterable[str]) -> tuple[list[str], Codes]:
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.int32)
    return list(numbers), codes


def _names(columns: list[pl.Series]) -> Iterable[str]:
    return series_names([column.to_list() for column in columns])


def series_names(columns: list[list[object]]) -> Iterable[str]:
    """The name of each row's series, from the cells of its keys."""
    parts = [map(_part, column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    # A slash inside a part is escaped, so that "a/b" with "c" and "a" with "b/c" stay two series.
    escaped = [(text.replace("/", "\\/") for text in part) for part in parts[:-1]]
    return map("/".join, zip(*escaped, parts[-1], strict=True))


def series_keys(frame: pl.DataFrame, by: tuple[str, ...]) -> tuple[list[str], Codes]:
    """The names of the series in order of first appearance, and each row's index into them."""
    columns = [frame.get_column(name) for name in by]
    if frame.height > 1 and all(column[0] == column[-1] and column.n_unique() == 1 for column in columns):
        return list(_names([column.head(1) for column in columns])), np.zeros(frame.height, np.int32)
    if frame.height <= _FEW_ROWS:
        return _numbered(_names(columns))
    keys = frame.select(pl.col(name).alias(f"key_{number}") for number, name in enumerate(by))
    distinct = keys.unique(maintain_order=True)
    names, codes = _numbered(_names(distinct.get_columns()))
    numbered = distinct.with_columns(code=codes)
    joined = keys.join(numbered, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")
    return names, joined["code"].to_numpy()
