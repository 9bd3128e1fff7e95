"""Labels, alarms and scores that come as one entry for each row."""

import numpy as np
import polars as pl

from offbeat._core.arrays import Flags, Floats
from offbeat._core.errors import OffbeatError
from offbeat.evaluate.cases import Case
from offbeat.evaluate.measures.checks import as_flags, same_length
from offbeat.io.columns.roles import find_column

_YES = ("1", "1.0", "true", "yes", "y", "anomaly", "anomalous", "abnormal", "outlier", "attack")
_NO = ("0", "0.0", "false", "no", "n", "normal", "ok", "")
_WORDS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def column_of(source: str | pl.Series, case: Case, what: str) -> pl.Series:
    """A series' part of the named column, or of a column that came apart from the data."""
    column = case.table[find_column(source, case.table.columns)] if isinstance(source, str) else source
    same_length(len(column), case.table.height, "rows in the data", what)
    return column.gather(case.rows)


def flags_in(column: pl.Series, what: str) -> Flags:
    """Zeros and ones, or words for them. An empty cell is a zero.

    >>> flags_in(pl.Series(["Normal", "Attack", None]), "labels")
    array([False,  True, False])
    """
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return as_flags(column.cast(pl.Float64).to_numpy(), what)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise OffbeatError(f"The {what} must be 0 or 1, but they are of type {column.dtype}.")
    words = _words(column)
    flags = words.replace_strict(_WORDS, default=None, return_dtype=pl.Boolean)
    if flags.null_count():
        raise OffbeatError(f"The {what} must be 0 or 1, or true or false, not {words.filter(flags.is_null())[0]!r}.")
    return flags.to_numpy()


def are_flags(column: pl.Series) -> bool:
    """Whether a column tells anomalous rows from normal ones, as opposed to describing incidents."""
    if column.dtype.is_nested():
        return False
    words = _words(column)
    return words.is_in(list(_WORDS)).all() or (words.is_in(_NO) & (words != "")).any()


def _words(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()


def scores_in(column: pl.Series) -> Floats:
    """Numbers, with NaN for an unscored row."""
    numbers = column.cast(pl.Float64, strict=False) if not column.dtype.is_nested() else column.clear(len(column))
    if numbers.null_count() > column.null_count() or column.dtype.is_temporal():
        raise OffbeatError(f"The scores must be numbers, but {column.name!r} holds {column.dtype} cells that are not.")
    scores = numbers.to_numpy()
    if np.isnan(scores).all():
        raise OffbeatError("Every score is missing, so there is nothing to rank.")
    return scores
