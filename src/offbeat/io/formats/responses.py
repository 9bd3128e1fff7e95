"""The JSON that time-series servers return: somewhere in it are series, each with its labels and its samples.

Only the shape counts. The samples are pairs of a time and a value (Prometheus, Graphite), lists side by side
(CloudWatch), rows under a list of names (Netdata, InfluxDB), or records.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat.io import limits
from offbeat.io.columns import vocabulary as names
from offbeat.io.columns.kinds import cell_kind
from offbeat.io.columns.table import Table, distinct_names, object_column
from offbeat.io.formats.records import MAX_DEPTH, from_records, plain_cells
from offbeat.io.times.clock import FIRST_EPOCH

Columns = dict[str, list[Any]]
_PAIR = ("first", "second")  # until the longest series has shown which of them is the time


class _Series(NamedTuple):
    labels: dict[str, str]
    samples: Columns


@plain_cells()
def from_response(document: Any) -> Table | None:
    """A long table with a column for each label, or None if the document holds no series.

    >>> from_response([{"target": "a.load", "datapoints": [[0.5, 1715558400]]}]).frame.rows()
    [(1715558400, 0.5, 'a.load')]
    """
    every = list(_search(document, 0))
    if not (found := [series for series in every if series.samples]):
        return None
    pairs = [series.samples for series in found if tuple(series.samples) == _PAIR]
    longest = max(pairs, key=lambda samples: len(samples[_PAIR[0]]), default={})
    pair_names = dict(
        zip(sorted(longest, key=lambda name: _unlike_times(longest[name])), ("time", "value"), strict=False)
    )
    frames = []
    for _, samples in found:
        renamed = pair_names if tuple(samples) == _PAIR else {name: name for name in samples}
        frames.append(pl.DataFrame({name: object_column(samples[old]) for old, name in renamed.items()}))
    frame = pl.concat(frames, how="diagonal_relaxed")
    keys = list(dict.fromkeys(key for labels, _ in found for key in labels))
    limits.check(frame.height * (frame.width + len(keys)), limits.MAX_CELLS, "cells")
    owners = np.arange(len(found)).repeat([len(part) for part in frames])
    key_names = distinct_names([*frame.columns, *keys])[frame.width :]
    for key, name in zip(keys, key_names, strict=True):
        frame = frame.with_columns(pl.Series(name, [labels.get(key) for labels, _ in found], pl.String)[owners])
    notes = [
        f"The series {'/'.join(labels.values())[:80]!r} has no samples." for labels, samples in every if not samples
    ]
    return Table(frame, notes, keys=tuple(key_names))


def _search(node: Any, depth: int) -> Iterator[_Series]:
    """The series at or below a node."""
    if depth > MAX_DEPTH:
        return
    if isinstance(node, list):
        items = [item for item in node if isinstance(item, dict)]
        if items and not _is_record(items[0]):
            yield from _listed(items, depth + 1)
    elif isinstance(node, dict):
        if samples := _side_by_side(node) or _named_rows(node):
            yield _Series({}, samples)
            return
        below = {key: found for key, item in node.items() if (found := _below(item, depth))}
        for key, found in below.items():
            yield from (
                _Series({"series": str(key)} | own if len(below) > 1 else own, samples) for own, samples in found
            )


def _below(item: Any, depth: int) -> list[_Series]:
    samples = _pairs(item) or (_records(item) if depth else None)
    found = [_Series({}, samples)] if samples else list(_search(item, depth + 1))
    return found if any(series.samples for series in found) else []


def _listed(items: list[dict[str, Any]], depth: int) -> Iterator[_Series]:
    """The items of a list are told apart by their own text, else with their labels, else with their whole numbers."""
    labels = [_labels(item, str) for item in items]
    fields = [
        {key: cell for key, cell in own.items() if item.get(key) == cell}
        for item, own in zip(items, labels, strict=True)
    ]
    if len({tuple(own.values()) for own in fields}) == len(items) > 1:
        labels = fields
    elif len(items) > 1 and all(own == labels[0] for own in labels):
        labels = [_labels(item, str | int) for item in items]
    for item, own in zip(items, labels, strict=True):
        for inner, samples in list(_search(item, depth)) or [_Series({}, {})]:
            yield _Series(own | inner, samples)


def _labels(item: dict[str, Any], kind: Any) -> dict[str, str]:
    """An item's own fields, less those about the request, and then those in its object of labels."""
    fields = sorted(key for key, cell in item.items() if isinstance(cell, kind))
    own = {key: str(item[key]) for key in fields if names.REMARKS.isdisjoint(names.words(key))}
    objects = (cells for cells in item.values() if isinstance(cells, dict) and not any(map(_is_nested, cells.values())))
    inner = {key: cell for cells in objects for key, cell in sorted(cells.items()) if isinstance(cell, kind)}
    return own | {key: str(cell) for key, cell in inner.items() if cell not in own.values()}


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, list | dict)


def _is_record(item: dict[str, Any]) -> bool:
    """Whether an object is one row: it has a time of its own, or nothing in it that could hold samples."""
    plain = [key for key, cell in item.items() if not _is_nested(cell)]
    return len(plain) == len(item) or any(names.time_rank(key) is not None for key in plain)


def _is_time(cell: Any) -> bool:
    if isinstance(cell, str) and cell.isdecimal():
        return float(cell) >= FIRST_EPOCH
    if isinstance(cell, str):
        return cell_kind(cell) in ("date", "datetime")
    return isinstance(cell, int | float) and cell >= FIRST_EPOCH


def _unlike_times(cells: list[Any]) -> tuple[bool, bool, int]:
    """A sort key, since a value may be as large as an epoch time. Times never repeat, and keep to a few steps."""
    if sum(map(_is_time, cells)) <= len(cells) / 2:
        return True, True, 0
    steps = {later - earlier for earlier, later in pairwise(cell for cell in cells if isinstance(cell, int | float))}
    return False, 0 in steps, len(steps)


def _side_by_side(node: dict[str, Any]) -> Columns | None:
    columns = {
        key: cells for key, cells in node.items() if isinstance(cells, list) and cells and not _is_nested(cells[0])
    }
    has_time = any(names.hints_at_time(key) and _is_time(cells[0]) for key, cells in columns.items())
    return columns if has_time and len(columns) > 1 and len(set(map(len, columns.values()))) == 1 else None


def _named_rows(node: dict[str, Any]) -> Columns | None:
    lists = [item for item in node.values() if isinstance(item, list) and item]
    tables = (item for item in lists if all(isinstance(row, list) and row for row in item))
    headers = [item for item in lists if all(isinstance(name, str) for name in item)]
    for rows, header in product(tables, headers):
        has_time = any(map(names.hints_at_time, header))
        if set(map(len, rows)) == {len(header)} and (has_time or (len(header) > len(_PAIR) and _is_time(rows[-1][0]))):
            # A cell may be a list of the value and notes on it.
            values = ([cell[0] if isinstance(cell, list) and cell else cell for cell in row] for row in rows)
            header = header if has_time else ["time", *header[1:]]
            return dict(zip(distinct_names(header), map(list, zip(*values, strict=True)), strict=True))
    return None


def _pairs(rows: Any) -> Columns | None:
    if not (isinstance(rows, list) and rows):
        return None
    if list(map(type, rows)) in ([int, str], [float, str]):  # the lone sample of an instant query
        rows = [rows]
    if not all(isinstance(row, list) and len(row) == len(_PAIR) for row in rows):
        return None
    is_timed = any(map(_is_time, rows[0] + rows[-1])) and not any(map(_is_nested, rows[0]))
    return dict(zip(_PAIR, map(list, zip(*rows, strict=True)), strict=True)) if is_timed else None


def _records(rows: Any) -> Columns | None:
    if not (isinstance(rows, list) and rows and isinstance(rows[0], dict) and _is_record(rows[0])):
        return None
    is_timed = any(
        _is_time(cell) and (isinstance(cell, str) or names.hints_at_time(key)) for key, cell in rows[0].items()
    )
    return from_records(rows).frame.to_dict(as_series=False) if is_timed else None
