"""What each column holds, judged from its type or from a sample of its cells."""

from collections import Counter
from functools import lru_cache
from typing import Literal

import polars as pl

from offbeat.io.columns.numbers import is_missing, is_number
from offbeat.io.times.stamps import iso_kind, stamp_kind

CellKind = Literal["number", "datetime", "date", "clock", "text", "empty", "other"]
TIME_KINDS = ("datetime", "date", "clock")

_SAMPLE_CELLS = 60
_TYPED: dict[object, CellKind] = {
    pl.Datetime: "datetime",
    pl.Date: "date",
    pl.Time: "clock",
    pl.Duration: "clock",
    pl.Boolean: "number",
    pl.Null: "empty",
}


@lru_cache(maxsize=4096)
def cell_kind(text: str) -> CellKind:
    """A number wins over a date, so that 20240131 is a time only if its column's name says so.

    >>> [cell_kind(text) for text in ("12,5", "n/a", "31 Jan 2024", "Jan")]
    ['number', 'empty', 'date', 'text']
    """
    if kind := iso_kind(text):
        return kind
    if is_missing(text):
        return "empty"
    if is_number(text) and (text.strip()[-1].isdigit() or not stamp_kind(text)):
        return "number"
    return stamp_kind(text) or "text"


def commonest(kinds: list[CellKind]) -> CellKind:
    """The kind of most cells that are not empty. Midnight is often written as a bare date."""
    counts = Counter(kind for kind in kinds if kind != "empty")
    if counts["datetime"]:
        counts["datetime"] += counts.pop("date", 0)
    return counts.most_common(1)[0][0] if counts else "empty"


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def plain_numbers(column: pl.Series) -> pl.Series:
    column = column.str.strip_chars() if column.dtype == pl.String else column
    return column.cast(pl.Float64, strict=False).fill_nan(None).drop_nulls()


def is_whole(column: pl.Series) -> bool:
    """Whether a numeric column holds whole numbers, written without marks or units."""
    numbers = plain_numbers(column)
    return (numbers == numbers.round()).all() and (not is_text(column) or len(numbers) >= column.count() / 2)


def column_kind(column: pl.Series) -> CellKind:
    if not is_text(column):
        return "number" if column.dtype.is_numeric() else _TYPED.get(column.dtype.base_type(), "other")
    cells = column.drop_nulls() if column.has_nulls() else column
    sample = cells.gather_every(len(cells) // _SAMPLE_CELLS + 1).cast(pl.String)
    if sample.cast(pl.Float64, strict=False).count() > len(sample) / 2:
        return "number"
    kind = commonest([cell_kind(text) for text in sample])
    if kind in ("empty", "text") and len(cells) > len(sample):
        # A sensor may report one word, such as "offline", for most of its rows.
        distinct = cells.unique(maintain_order=True)
        if len(distinct) > sample.n_unique():
            return commonest([cell_kind(text) for text in distinct.head(_SAMPLE_CELLS).cast(pl.String)])
    return kind
