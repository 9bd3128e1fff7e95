"""Paths, folders and standard input. A file's content says what it is, whatever its name."""

import base64
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import forks, limits
from offbeat.io.columns.kinds import cell_kind
from offbeat.io.columns.table import POLARS_FAILURES, Table, distinct_names, empty_columns, flattened
from offbeat.io.columns.unpivot import unpivoted
from offbeat.io.columns.vocabulary import CALENDAR_PARTS, hints_at_time
from offbeat.io.formats.delimited import read_delimited
from offbeat.io.formats.documents import is_json, read_json
from offbeat.io.formats.text import as_utf8, unpacked
from offbeat.io.formats.workbook import read_workbook

STANDARD_INPUT = Path("-")
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_ARCHIVES = {b"BZh9": "bzip2", b"\xfd7zX": "xz", b"\x28\xb5\x2f\xfd": "Zstandard", b"7z\xbc\xaf": "7-Zip"}
# Text and JSON files beside tables are usually notes about them, so they count only in a folder without tables.
_TABLE_NAMES = r"\.(csv|tsv|jsonl|ndjson|parquet|pq|xlsx|xlsm|xls|ods)(\.gz)?$", r"\.(txt|dat|json)(\.gz)?$"
_BLOCK_BYTES = 2**24
_OFFSET_ZONE = re.compile(rb"(?:(?:UTC|GMT)[+-]\d\d:?|[+-]\d\d:?(?!00))\d\d\0")


def as_paths(data: Any) -> list[Path] | None:
    """The paths that `data` names, or None if it is data in memory."""
    if isinstance(data, str | os.PathLike):
        return [Path(data).expanduser()]
    if not (isinstance(data, list | tuple) and data and all(isinstance(item, str | os.PathLike) for item in data)):
        return None
    # A list of texts may also be numbers such as "1,5", or markers such as "n/a".
    first = data[0]
    are_paths = not isinstance(first, str) or first == "-" or cell_kind(first) == "text" or Path(first).exists()
    return [Path(item).expanduser() for item in data] if are_paths else None


def list_files(paths: list[Path]) -> list[Path]:
    """Each file once, with folders opened to any depth."""
    forks.check()
    files: list[Path] = []
    for path in paths:
        with naming(path):
            files += _in_folder(path) if path != STANDARD_INPUT and path.is_dir() else [path]
            if path != STANDARD_INPUT:
                path.stat()
    return list({file.resolve(): file for file in files}.values())


def _in_folder(folder: Path) -> list[Path]:
    def in_counting_order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))

    visible = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    ]
    for pattern in _TABLE_NAMES:
        if tables := [path for path in visible if re.search(pattern, path.name, re.IGNORECASE)]:
            return sorted(tables, key=in_counting_order)
    raise OffbeatError("The folder holds no CSV, JSON Lines, xlsx or Parquet file.")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one message that names it."""
    name = "Standard input" if path == STANDARD_INPUT else str(path)[:300]
    try:
        yield
    except OffbeatError as error:
        raise OffbeatError(f"{name}: {error}") from None
    except OSError as error:
        raise OffbeatError(f"{name}: {error.strerror or error}.") from None
    except POLARS_FAILURES as error:
        cause = "is damaged or cut short, or has a column of a rare type" if is_parquet(path) else "is no regular table"
        raise OffbeatError(f"{name}: The file cannot be read, since it {cause}.") from error


def is_parquet(path: Path) -> bool:
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_PARQUET)) == _PARQUET


def scan_parquet(path: Path) -> pl.LazyFrame:
    """The file, with the keys of its partition folders, such as host=web-1, as columns."""
    scan = _scan(path.absolute())
    keys = dict(part.split("=", 1) for part in path.parent.parts if re.fullmatch(r"\w+=.*", part))
    present = scan.collect_schema().names() if keys else []
    wanted = [key for key in keys if key not in (*present, *CALENDAR_PARTS, "dt") and not hints_at_time(key)]
    return scan.with_columns(pl.lit(unquote(keys[key])).alias(key) for key in wanted) if wanted else scan


def _scan(source: Path | bytes) -> pl.LazyFrame:
    """Polars panics on a zone such as +05:30, so such a file goes through PyArrow, and is held whole."""
    schema = pl.read_parquet_metadata(source).get("ARROW:schema", "")
    if not _OFFSET_ZONE.search(base64.b64decode(schema + "==")):
        return pl.scan_parquet(source, glob=False, hive_partitioning=False)
    from offbeat.io.formats.arrow_input import from_parquet

    return from_parquet(source).frame.lazy()


def parquet_cells(path: Path) -> int:
    """Rows times columns, from the file's footer alone; 0 for a file of another kind."""
    with naming(path):
        return _cells(scan_parquet(path)) if is_parquet(path) else 0


def row_count(scan: pl.LazyFrame) -> int:
    return int(scan.select(pl.len()).collect().item())


def _cells(scan: pl.LazyFrame) -> int:
    return row_count(scan) * len(scan.collect_schema())


def _collected(scan: pl.LazyFrame) -> Table:
    limits.check(_cells(scan), limits.MAX_CELLS, "cells")
    return Table(flattened(scan.collect()))


def load(path: Path, options: Options) -> Table:
    """One whole file."""
    table = _loaded(path, options)
    table.empty = empty_columns(table.frame)
    return table


def _loaded(path: Path, options: Options) -> Table:
    if is_parquet(path):
        return _collected(scan_parquet(path))
    if path == STANDARD_INPUT:
        return from_bytes(_drained(sys.stdin.buffer), options)
    limits.check(path.stat().st_size, limits.MAX_TEXT_BYTES, "bytes")
    with path.open("rb") as file:
        return from_bytes(file.read() if path.is_file() else _drained(file), options)


def _drained(stream: BinaryIO) -> bytes:
    whole = io.BytesIO()
    while whole.write(stream.read(_BLOCK_BYTES)):
        limits.check(whole.tell(), limits.MAX_TEXT_BYTES, "bytes or more")
    return whole.getvalue()


def from_bytes(content: bytes, options: Options) -> Table:
    content, notes = unpacked(content), list[str]()
    if content.startswith(_PARQUET):
        return _collected(_scan(content))
    if content.startswith(_WORKBOOKS):
        return unpivoted(read_workbook(content, options.sheet), options)
    if archive := _OTHER_ARCHIVES.get(content[:4]):
        raise OffbeatError(f"The file is packed with {archive}; unpack it, or use gzip.")
    content = as_utf8(content, notes)
    if not content or content.isspace():
        raise OffbeatError("The file is empty.")
    if is_json(content):
        table = read_json(content, notes)
        table.frame.columns = distinct_names(table.frame.columns)
        return table
    return unpivoted(read_delimited(content, notes, options.by or ()), options)
