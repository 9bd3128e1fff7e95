"""JSON files: JSON Lines, an array of records, the forms that pandas writes, or a server's response."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from offbeat.io import limits
from offbeat.io.columns.table import Table, are_times, flattened
from offbeat.io.formats.memory import from_memory
from offbeat.io.formats.records import from_records, parse_record
from offbeat.io.formats.responses import from_response
from offbeat.io.times.clock import FIRST_EPOCH

_START = re.compile(rb"(?:\s*(?:```|//|#)[^\n]*\n)*\s*(\{|\[\s*(?:[{\[\]]|[-\d.eE+]+\s*[,\]]))")
_NOT_JSON = re.compile(r'(?m)("(?:[^"\\\n]|\\.)*")|^[ \t]*(?:```|//|#).*|,(?=\s*[]}])')  # a string is kept
_QUICK_BYTES = 2**20  # below this, Python's parser is fast enough, and its messages name the line
_SAMPLE_LINES = 1000


def is_json(content: bytes) -> bool:
    return bool(_START.match(content[:4096]))


def read_json(content: bytes, notes: list[str]) -> Table:
    if len(content) > _QUICK_BYTES and _has_few_keys(content):
        with suppress(pl.exceptions.PolarsError):
            schema = pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
            limits.check(content.count(b"\n") * len(schema), limits.MAX_CELLS, "cells")
            return Table(flattened(pl.read_ndjson(content, schema=schema)), notes)
    whole = _parsed(content.decode())
    is_split = isinstance(whole, dict) and {"index", "columns", "data"} <= whole.keys()  # as pandas writes it
    if not is_split and (response := from_response(whole)):
        return replace(response, notes=notes + response.notes)
    if isinstance(whole, dict):
        whole = _unwrapped(whole)
    is_records = isinstance(whole, list) and any(isinstance(item, dict) for item in whole)
    return replace(from_records(whole) if is_records else from_memory(whole), notes=notes)


def _parsed(text: str) -> Any:
    """One document, even with the comments and commas that people leave in it, or else a record on each line."""
    with suppress(ValueError, RecursionError):
        return json.loads(_as_array(text))
    with suppress(ValueError, RecursionError):
        return json.loads(_NOT_JSON.sub(r"\1", text))
    return [parse_record(line, number) for number, line in enumerate(text.split("\n"), 1)]


def _as_array(text: str) -> str:
    """Indented objects that follow one another, as jq prints them, become one array. Other text stays as it is."""
    joined, count = re.subn(r"\n}\s*{", "},{", text)
    return f"[{joined}]" if count else text


def _has_few_keys(content: bytes) -> bool:
    """Whether lines from all over the file are records that are alike, rather than ones that make a column each."""
    starts = {content.rfind(b"\n", 0, at) + 1 for at in range(0, len(content), len(content) // _SAMPLE_LINES)}
    try:
        records = [json.loads(content[start : content.find(b"\n", start)]) for start in starts]
        return 0 < from_records(records).frame.width < len(records) / 10 and not from_response(records[:1])
    except (ValueError, RecursionError):
        return False


def _unwrapped(document: dict[str, Any]) -> Any:
    """The table in a lone object, in each of the forms that pandas writes, or else the object as one record."""
    items = list(document.values())
    if isinstance(names := document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        records = [dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else row for row in rows]
        labels = document.get("index")
        return _timed(list(map(str, labels)), records) if isinstance(labels, list) else records
    if items and all(isinstance(item, dict) for item in items):
        if _label_rows(items[0]):
            return _timed(
                items[0], [{name: cells.get(label) for name, cells in document.items()} for label in items[0]]
            )
        if _label_rows(document):
            return _timed(document, items)
    lists = [item for item in items if isinstance(item, list)]
    if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict):
        return lists[0]
    if len(lists) == len(document):
        return document
    return _timed(document, [{"value": cell} for cell in items]) if _label_rows(document) else [document]


def _label_rows(keys: Collection[str]) -> bool:
    """Whether an object's keys are times or row numbers, and not names."""
    return len(keys) > 1 and (are_times(keys) or all(map(str.isdecimal, keys)))


def _timed(labels: Collection[str], records: list[Any]) -> list[Any]:
    """The records, each with its label if those are times."""
    first = next(iter(labels), "")
    if len(labels) != len(records) or not (float(first) >= FIRST_EPOCH if first.isdecimal() else are_times(labels)):
        return records
    return [{"time": label} | row if isinstance(row, dict) else row for label, row in zip(labels, records, strict=True)]
