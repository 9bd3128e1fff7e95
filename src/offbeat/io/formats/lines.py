"""CSV or JSON Lines that arrive a line at a time."""

import csv
from collections.abc import Iterable
from typing import Any

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.io import limits
from offbeat.io.columns.kinds import cell_kind
from offbeat.io.columns.table import Table
from offbeat.io.formats.delimited import NOT_DATA, file_decimal, find_separator, fit_row, split_lines
from offbeat.io.formats.header import SAMPLE_ROWS, Header, find_header
from offbeat.io.formats.records import from_records, parse_record

_MANY_LINES = 200  # from here on, plain lines are read by Polars, which takes a while to start
_MOST_PLAIN_KEYS = 200
_PLAIN_TYPES = (pl.String, pl.Int64, pl.Float64)
# Anything that a line could need the csv module or `NOT_DATA` for, besides a space after the separator.
_NOT_PLAIN = r'["\r\x00]|^[^0-9A-Za-z-]|^(?i:sep=)'


class LineReader:
    """Turns the lines of one stream into chunks for `read` or `Monitor.update`.

    The first lines settle the format and the header. After that a broken line is left out and named in the chunk's
    notes, since one bad line must not end a stream.

    >>> reader = LineReader()
    >>> reader.feed(["time;flow"]).frame.height
    0
    >>> reader.feed(["2024-01-01 00:00;3,5"]).frame.rows()
    [('2024-01-01 00:00', '3,5')]
    """

    def __init__(self) -> None:
        self._count = 0
        self._is_json: bool | None = None
        self._opening: list[str] = []  # the lines of a CSV stream up to its first row of data
        self._header: Header | None = None
        self._separator = ","
        self._decimal: str | None = None
        self._keys: list[str] = []

    def feed(self, lines: Iterable[str]) -> Table:
        """The rows in these whole lines, which may be none."""
        texts = [line.removeprefix("\ufeff").rstrip("\r\n") for line in lines]
        first, self._count = self._count + 1, self._count + len(texts)
        if self._is_json is None:
            written = (text.lstrip() for text in texts if text.strip() and not NOT_DATA.match(text))
            self._is_json = next((text.startswith("{") or text == "[" for text in written), None)
        if self._is_json:
            return self._records(texts, first)
        if self._header is None:
            texts = self._after_header(texts)
        return self._rows(texts, self._count + 1 - len(texts))

    def pass_over(self, lines: int) -> None:
        """Count lines that are not fed, so that the notes number the later ones rightly."""
        self._count += lines

    def _records(self, texts: list[str], first: int) -> Table:
        if len(texts) >= _MANY_LINES and (frame := _plain_records(texts, self._keys)) is not None:
            self._keys = self._keys or frame.columns
            return Table(frame)
        records: list[Any] = []
        notes = []
        for number, text in enumerate(texts, first):
            try:
                records.append(parse_record(text, number))
            except OffbeatError as error:
                notes.append(f"{error} It was left out.")
        table = from_records(records, self._keys)
        self._keys = self._keys or table.frame.columns
        table.notes = notes
        return table

    def _after_header(self, texts: list[str]) -> list[str]:
        self._opening += texts
        sample = self._opening[:SAMPLE_ROWS]
        try:
            separator = find_separator(sample)
            rows = [self._cells(text, separator) for text in sample]
        except csv.Error as error:
            raise OffbeatError(f"The input is not a table of text: {error}.") from None
        if not any(cell_kind(cell) == "number" for row in rows for cell in row):
            if len(sample) == SAMPLE_ROWS:
                raise OffbeatError(f"The first {SAMPLE_ROWS} lines hold no number; send CSV or JSON Lines.")
            return []
        header = find_header(rows)
        limits.check(len(header.names), limits.MAX_COLUMNS, "columns")
        if header.start >= len(rows):
            return []
        self._header, self._separator = header, separator
        self._decimal = file_decimal(rows[header.start :], separator)
        texts, self._opening = self._opening[header.start :], self._opening[: header.start]
        return texts

    @staticmethod
    def _cells(text: str, separator: str) -> list[str]:
        return [] if NOT_DATA.match(text) else next(split_lines([text], separator), [])

    def _rows(self, texts: list[str], first: int) -> Table:
        if self._header is None:
            return Table(pl.DataFrame())
        names, rows, notes = self._header.names, [], []
        if len(texts) >= _MANY_LINES and (plain := self._plain_rows(pl.Series(texts), names)) is not None:
            return Table(plain, named=self._header.named, decimal=self._decimal)
        for number, text in enumerate(texts, first):
            # A source that restarts sends its header again.
            if text.strip(f" \t{self._separator}") and text not in self._opening and not NOT_DATA.match(text):
                try:
                    rows.append(fit_row(self._cells(text, self._separator), len(names), number))
                except (OffbeatError, csv.Error) as error:
                    notes.append(f"{error} It was left out.")
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        frame = pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)])
        return Table(frame, notes, named=self._header.named, decimal=self._decimal)

    def _plain_rows(self, lines: pl.Series, names: list[str]) -> pl.DataFrame | None:
        """The rows, if every line is just its cells with the separator between them."""
        separator = self._separator
        odd = lines.str.contains(f"{_NOT_PLAIN}|{pl.escape_regex(separator)} ") | lines.is_in(self._opening)
        odd |= lines.str.count_matches(separator, literal=True) != len(names) - 1
        if separator not in ",;\t|" or odd.any():
            return None
        cells = lines.str.split_exact(separator, len(names) - 1).struct.unnest()
        return cells.select(pl.all().replace("", None)).rename(dict(zip(cells.columns, names, strict=True)))


def _plain_records(texts: list[str], keys: list[str]) -> pl.DataFrame | None:
    """The records, if each line is a flat object of texts and numbers, and they have these keys among them."""
    content = "\n".join(texts).encode(errors="replace")
    try:
        schema = pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
        is_flat = all(dtype in _PLAIN_TYPES for dtype in schema.values())
        if not (is_flat and 0 < len(schema) <= _MOST_PLAIN_KEYS and schema.names()[: len(keys)] == keys):
            return None
        frame = pl.read_ndjson(content, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    has_empty = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    return frame if frame.height == len(texts) and not has_empty else None
