"""JSON objects as the rows of a table."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.io import limits
from offbeat.io.columns.table import Table, object_column

MAX_DEPTH = 8
_NOT_DATA = ("```", "//", "#")
_TRAILING_COMMA = re.compile(r",\s*}$")


def parse_record(line: str, number: int) -> dict[str, Any] | None:
    """The object on a line, or None for a line that holds no data."""
    text = line.strip().removesuffix(",")
    if text in ("", "[", "]") or text.startswith(_NOT_DATA):
        return None
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(_TRAILING_COMMA.sub("}", text)), dict):
            return record
    raise OffbeatError(f"Line {number:,} is not a JSON object: {text[:60]!r}.")


def from_records(records: list[Any], known: Iterable[str] = ()) -> Table:
    """A column for each key and each `known` name, with nested objects spread out."""
    if stray := [record for record in records if record is not None and not isinstance(record, dict)]:
        raise OffbeatError(f"Each JSON record must be an object, unlike {str(stray[0])[:60]!r}.")
    rows = [_flat(record) for record in records if record]
    keys = dict.fromkeys([*known, *(key for row in rows for key in row)])
    limits.check(len(keys), limits.MAX_COLUMNS, "columns")
    limits.check(len(keys) * len(rows), limits.MAX_VALUES, "cells")
    with plain_cells():
        return Table(pl.DataFrame({key: object_column([row.get(key) for row in rows]) for key in keys}))


@contextmanager
def plain_cells() -> Iterator[None]:
    """Refuse what JSON can hold and a table cannot."""
    try:
        yield
    except (UnicodeError, OverflowError):
        raise OffbeatError("The JSON holds text that is not valid Unicode, or a number that is too large.") from None


def _flat(record: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, item in record.items():
        if isinstance(item, dict) and depth < MAX_DEPTH:
            inner = _flat(item, depth + 1)
            taken = not inner.keys().isdisjoint(record.keys() | flat.keys())
            flat |= {f"{key}.{name}" if taken else name: cell for name, cell in inner.items()}
        elif not isinstance(item, list | dict):
            flat[key] = item
    return flat
