"""What each column is, and so how it is compared."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.reasons import figures
from offbeat.drift.cells import binned, without_missing
from offbeat.io.columns import vocabulary
from offbeat.io.columns.kinds import TIME_KINDS, column_kind
from offbeat.report.text import shortened

ColumnKind = Literal["number", "category", "id", "time", "other"]

MOST_CODES = 10
"""Numbers with no more distinct values than this, each seen a few times, are treated as categories."""
ROWS_PER_CODE = 4
MOSTLY_DISTINCT = 0.9
FEWEST_TO_CLASSIFY = 20
"""Fewer cannot show that a column is an id, a counter or the key that its table is sorted by."""
NAME_WIDTH = 40
SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Column:
    """The reference's rows and then the current ones, as floats with NaN for missing.

    Only numbers and categories are compared by value. The others differ by nature, but can still go missing.
    """

    name: str
    kind: ColumnKind
    values: Floats
    categories: tuple[str, ...] = ()
    """What the values of a category stand for."""

    def described(self, index: int) -> str:
        return repr(shortened(self.categories[index], NAME_WIDTH))


def column_of(before: pl.Series, after: pl.Series) -> Column:
    """One column of both tables, whose types may differ."""
    name, first_kind = before.name, column_kind(before)
    kinds = {first_kind, column_kind(after)} - {"empty"}
    if kinds <= {"number"} and all(_is_number(side) or not side.count() for side in (before, after)):
        return _numbers(name, [side.cast(pl.Float64) for side in (before, after)])
    if before.dtype == after.dtype == pl.Duration:
        return _numbers(name, [side.dt.total_seconds(fractional=True) for side in (before, after)])
    if kinds <= set(TIME_KINDS) or "other" in kinds:
        return _uncompared(name, "other" if "other" in kinds else "time", before, after)

    before, after = _texts(before), _texts(after)
    known = before.drop_nulls().unique()
    is_telling = before.count() >= FEWEST_TO_CLASSIFY and first_kind == "text"
    if is_telling and (len(known) > MOSTLY_DISTINCT * before.count() or _is_row_id(name, known, after)):
        return _uncompared(name, "id", before, after)
    distinct = pl.concat([known, after.drop_nulls().unique()]).unique().sort()
    codes = pl.concat([before, after]).cast(pl.Enum(distinct)).to_physical().cast(pl.Float64).to_numpy()
    return Column(name, "category", codes, tuple(distinct.to_list()))


def is_sort_key(values: Floats, *, numeric: bool) -> bool:
    """Whether a table is sorted or grouped by this column, so that the order of its values says nothing."""
    present = without_missing(values)
    rises, falls = np.count_nonzero(present[1:] > present[:-1]), np.count_nonzero(present[1:] < present[:-1])
    if len(present) < FEWEST_TO_CLASSIFY or not rises + falls:
        return False
    if numeric:
        return not rises or not falls
    return bool(rises + falls + 1 == np.count_nonzero(np.bincount(present.astype(np.int64))))


def _uncompared(name: str, kind: ColumnKind, *sides: pl.Series) -> Column:
    present = np.concatenate([side.is_not_null().to_numpy() for side in sides])
    return Column(name, kind, np.where(present, 0.0, np.nan))


def _is_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def _texts(column: pl.Series) -> pl.Series:
    """Codes such as 1, 2 and 3 must read the same in a table where a word among them has made them text."""
    texts = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if column.dtype.is_float() else column
    texts = texts.cast(pl.String)
    return texts.replace("", None) if (texts == "").any() else texts


def _numbers(name: str, sides: list[pl.Series]) -> Column:
    values, split = as_floats(np.concatenate([side.to_numpy() for side in sides])), len(sides[0])
    present = without_missing(values)
    is_name = vocabulary.is_id(name) and bool((present == np.round(present)).all())
    if vocabulary.numbers_rows(name) or (is_name and _is_row_id(name, *(side.fill_nan(None) for side in sides))):
        return Column(name, "id", values)
    if _counts_up(without_missing(values[:split]), without_missing(values[split:])):
        return Column(name, "time", values)
    # The ids of things that recur, such as stores, are names. A sample spares most other columns a sort.
    if is_name or len(np.unique(_sample(present))) <= MOST_CODES:
        distinct = np.unique(present)
        if is_name or 0 < len(distinct) <= min(MOST_CODES, len(present) / ROWS_PER_CODE):
            codes = np.searchsorted(distinct, values) if is_name else binned(values, distinct[1:])[0]
            names = [f"{code:.0f}" for code in distinct] if is_name else figures(*distinct.tolist(), digits=6)
            return Column(name, "category", np.where(np.isnan(values), np.nan, codes), tuple(names))
    return Column(name, "number", values)


def _sample(values: Floats) -> Floats:
    return values[:: len(values) // SAMPLE_ROWS + 1]


def _is_row_id(name: str, before: pl.Series, after: pl.Series) -> bool:
    """Named as an id, and with hardly any value in both tables."""
    return vocabulary.is_id(name) and after.is_in(before.implode()).sum() < (1 - MOSTLY_DISTINCT) * after.count()


def _counts_up(before: Floats, after: Floats) -> bool:
    """A clock or a counter: it never falls, even from one table to the next, or it numbers the rows of each."""
    if len(before) < FEWEST_TO_CLASSIFY or not len(after) or (np.diff(_sample(before)) < 0).any():
        return False
    steps, later_steps = np.diff(before), np.diff(after)
    if (steps == 1).all() and (later_steps == 1).all():
        return True
    rises = np.count_nonzero(steps > 0) >= MOST_CODES
    return bool(rises and (steps >= 0).all() and (later_steps >= 0).all() and after[0] >= before[-1])
