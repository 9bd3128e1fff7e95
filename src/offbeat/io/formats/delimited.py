"""CSV in its dialects: the separator and header come from a sample, and Polars reads the rest."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, takewhile, zip_longest

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.io import limits
from offbeat.io.columns.kinds import cell_kind
from offbeat.io.columns.numbers import shown_decimal
from offbeat.io.columns.table import Table
from offbeat.io.columns.units import is_unit
from offbeat.io.formats.header import DIGIT, SAMPLE_COLUMNS, SAMPLE_ROWS, Header, body_rows, find_header

_SEPARATORS = "\t;|,"  # the comma last, since it also turns up inside numbers and dates
_ONE_COLUMN = "\x1f"  # a separator that text does not hold
_SPACES = " "
_SAMPLE_BYTES = 2 * limits.MAX_LINE_BYTES
_TYPED_ROWS = 20  # from which a column's type is guessed; a wrong guess costs only a second attempt
# Code fences, comments and Excel's hint. "#1 pump,3" and "#N/A" are data.
NOT_DATA = re.compile(r'```|~~~|//\s|#\s|#[^,;\t|]*[a-z][^,;\t|]*$|(?i:"?sep=)')
_FRACTION = re.compile(r"-?[0-9]*\.[0-9]+([eE][+-]?[0-9]+)?")
_COUNT = re.compile(r"[0-9]{3}|[1-9][0-9]?\.[0-9]{3}")
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*"')
_WHOLE_LINE = re.compile(rb'(?m)^"((?:[^"\n]|"")*)"(?=\r?$)')
_TOTAL = r"(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean)\b\W*$"


def split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The cells of each row."""
    if separator == _SPACES:
        return (line.split() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: list[str]) -> str:
    """Of the separators that most of the last lines hold, the one that leaves the most numbers and times.

    >>> find_separator(["day;flow", "1;2,5", "2;3,5"])
    ';'
    """
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE)):
        return declared[1]
    written = [line for line in lines if line.strip() and not NOT_DATA.match(line)]
    body = body_rows(list(filter(DIGIT.search, written)) or written)
    unquoted = [_QUOTED.sub("", line) for line in body]
    found = [mark for mark in _SEPARATORS if sum(mark in line for line in unquoted) > len(body) / 2]
    if found == [","] and "," not in written[0] and all(cell_kind(line) != "text" for line in written[1:]):
        return _ONE_COLUMN
    if found:
        return max(found, key=lambda mark: _readable_cells(unquoted, mark)) if len(found) > 1 else found[0]
    spaced = all(len(line.split()) > 1 and re.search(r"\d\s*$", line) for line in body)
    # Not every line need be text, since a date and the value 12.35 pass for a date and a time of day.
    return _SPACES if spaced and any(cell_kind(line) == "text" for line in body) else _ONE_COLUMN


def _readable_cells(lines: list[str], separator: str) -> int:
    return sum(cell_kind(cell) != "text" for line in lines for cell in line.split(separator)[:SAMPLE_COLUMNS])


def read_delimited(content: bytes, notes: list[str], keys: Iterable[str] = ()) -> Table:
    """UTF-8 text as a table. Columns stay text, except those of plain fractions that are not among the `keys`."""
    lines = _first_lines(content)
    if _are_quoted_whole(lines):
        content = _WHOLE_LINE.sub(lambda line: line[1].replace(b'""', b'"'), content)
        lines = _first_lines(content)
    try:
        separator = find_separator(lines)
        rows, ends = _sample(lines, separator)
    except csv.Error as error:
        raise OffbeatError(f"This is not a table of text: {error}.") from None
    limits.check(max(map(len, rows), default=0), limits.MAX_COLUMNS, "columns")
    header = find_header(rows)
    if header.start >= len(rows):
        if content[sum(len(line.encode()) for line in lines) :].strip():
            raise OffbeatError(f"No table begins in the first {len(lines)} lines; remove what stands above it.")
        return Table(pl.DataFrame(schema=dict.fromkeys(header.names, pl.String)), notes)
    if len(content) > limits.MAX_CELLS // len(header.names):
        limits.check(content.count(b"\n") * len(header.names), limits.MAX_CELLS, "cells")
    body, skipped = rows[header.start :], ends[header.start - 1] if header.start else 0
    decimal = file_decimal(body, separator)
    schema = {
        name: pl.Float64 if decimal != "," and name not in keys and _has_fractions(body, number) else pl.String
        for number, name in enumerate(header.names)
    }
    is_plain = _suits_polars(content, lines, separator)
    frame = _parse_quickly(content, separator, skipped, schema, len(body[0])) if is_plain else None
    if frame is None:
        frame = _parse_by_rows(content, separator, skipped, header.names)
    return Table(without_filler(frame, header, notes), notes, named=header.named, decimal=decimal)


def _are_quoted_whole(lines: list[str]) -> bool:
    """Whether a spreadsheet that expected another separator has saved each row, header and all, as one cell."""
    cells = [_WHOLE_LINE.match(line.encode()) for line in lines if line.strip()]
    return (
        len(cells) > 1
        and all(cell and re.search(rb"[,;\t]", cell[1]) for cell in cells)
        and (cell_kind(lines[-1].strip().strip('"')) == "text")
    )


def file_decimal(body: list[list[str]], separator: str) -> str | None:
    """The decimal mark that the first rows prove, or else that they suggest."""
    columns = list(islice(zip_longest(*body, fillvalue=""), SAMPLE_COLUMNS))
    cells = [cell for column in columns for cell in column]
    has_commas = any("," in cell for cell in cells)
    if separator == "," and not has_commas:
        return None
    suggested = (separator == ";" and has_commas) or any(map(_groups_with_points, columns))
    return shown_decimal(cells) or ("," if suggested else None)


def _groups_with_points(column: Iterable[str]) -> bool:
    """Whether counts run from the hundreds into what, with a decimal point, would be ones: 987, 1.002."""
    cells = list(filter(None, column))
    return any(map(str.isdigit, cells)) and any("." in cell for cell in cells) and all(map(_COUNT.fullmatch, cells))


def _first_lines(content: bytes) -> list[str]:
    lines = list(islice(io.BytesIO(content[:_SAMPLE_BYTES]), SAMPLE_ROWS))
    limits.check(max(map(len, lines), default=0), limits.MAX_LINE_BYTES, "bytes or more in one line")
    if sum(map(len, lines)) == _SAMPLE_BYTES:
        lines.pop()
    return [line.decode() for line in lines]


def _sample(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line that each ends on. A comment counts as an empty row."""
    remaining = iter(["" if NOT_DATA.match(line) else line for line in lines])
    rows, ends = [], []
    for row in split_lines(remaining, separator):
        rows.append(row)
        ends.append(len(lines) - remaining.__length_hint__())  # type: ignore[attr-defined]
    first = next((number for number, row in enumerate(rows) if row), 0)
    if first and lines[first - 1].startswith("#") and not find_header(rows).named:
        # NumPy and many loggers write the header as a comment, and some a row of units below it.
        comments = (next(split_lines([line.lstrip("# ")], separator), []) for line in lines[:first][::-1])
        fitting = takewhile(lambda names: len(names) == len(rows[first]), comments)
        rows[first - 1] = min(fitting, key=lambda names: sum(map(is_unit, names)), default=[])
    return rows, ends


def _has_fractions(body: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in body[:_TYPED_ROWS] if column < len(row) and row[column]]
    return bool(cells) and all(_FRACTION.fullmatch(cell) for cell in cells)


def _suits_polars(content: bytes, lines: list[str], separator: str) -> bool:
    """Polars would take a quote after a space for text, the words of a comment for cells, and a rare space for none."""
    if separator == _SPACES:
        return content.isascii() and not re.search(rb"\n[#/`~]", content)
    return not any(f'{separator} "' in line for line in lines)


def _parse_quickly(
    content: bytes, separator: str, skipped: int, schema: Mapping[str, type[pl.DataType]], cells: int
) -> pl.DataFrame | None:
    """The table, unless it has rows that need a closer look. A separator that ends each row adds an empty cell."""
    quote = None if separator == _SPACES else '"'
    content = _single_spaced(content) if separator == _SPACES else content
    spare = {" ": pl.String} if cells == len(schema) + 1 else {}  # No header's name is a space.
    for types in (schema, dict.fromkeys(schema, pl.String)):
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                content,
                has_header=False,
                separator=separator,
                quote_char=quote,
                skip_lines=skipped,
                schema={**types, **spare},
            )
            return None if spare and frame[" "].count() else frame.drop(*spare)
    return None


def _single_spaced(content: bytes) -> bytes:
    content = content.translate(bytes.maketrans(b"\t\r", b"  "))
    while b"  " in content:
        content = content.replace(b"  ", b" ")
    return content.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _parse_by_rows(content: bytes, separator: str, skipped: int, names: list[str]) -> pl.DataFrame:
    lines = islice(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8"), skipped, None)
    rows = split_lines(("" if NOT_DATA.match(line) else line for line in lines), separator)
    try:
        fitted = (fit_row(row, len(names), number) for number, row in enumerate(rows, skipped + 1))
        return pl.DataFrame(fitted, schema=dict.fromkeys(names, pl.String), orient="row")
    except csv.Error as error:
        raise OffbeatError(f"The file has a quote that never closes, or a broken line: {error}.") from None


def fit_row(row: list[str], width: int, line: int) -> list[str | None]:
    """A row with one cell for each column. Data beyond the last column would be lost, so it is refused."""
    if any(cell.strip() for cell in row[width:]) and any(cell_kind(cell) not in ("text", "empty") for cell in row):
        raise OffbeatError(
            f"Line {line:,} has {len(row)} cells, but the table has {width} column(s); "
            f"put quotes around cells that hold the separator: {'|'.join(row)[:120]!r}."
        )
    return [cell or None for cell in row[:width]] + [None] * (width - len(row))


def without_filler(frame: pl.DataFrame, header: Header, notes: list[str]) -> pl.DataFrame:
    """A sheet without its empty rows, its unnamed empty columns and a closing total."""
    notes += header.notes
    unnamed = [name for name in frame.columns if name.startswith("column_") and not frame[name].count()]
    frame = frame.drop(unnamed) if len(unnamed) < frame.width else frame
    if not header.named and frame.width == 1:
        frame.columns = ["value"]
    texts = [name for name, dtype in frame.schema.items() if dtype == pl.String]
    if frame.width == 1:
        return _lone_column(frame.to_series(), notes).to_frame()
    if frame.to_series(-1).has_nulls():
        first = pl.first().cast(pl.String).str.strip_chars(" \t`").fill_null("") != ""
        frame = frame.filter(first | pl.any_horizontal(pl.nth(range(1, frame.width)).is_not_null()))
    if texts and frame.height > 1:
        total = pl.any_horizontal(pl.col(name).str.contains(_TOTAL) for name in texts[:3]).fill_null(False)
        if frame.tail(1).select(total).item() and frame.select(total.sum()).item() == 1:
            notes.append("Left out the total in the last row.")
            frame = frame.head(-1)
    return frame


def _lone_column(column: pl.Series, notes: list[str]) -> pl.Series:
    """Here an empty line is a missing value, unless it only ends the file."""
    end = len(column)
    while end and (column[end - 1] is None or NOT_DATA.match(str(column[end - 1]))):
        end -= 1
    if empty := column.head(end).null_count():
        notes.append(f"{empty:,} empty line(s) count as missing values, since the file has only one column.")
    return column.head(end)
