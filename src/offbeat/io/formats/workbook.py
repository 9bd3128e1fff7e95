"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat.io import limits
from offbeat.io.columns.kinds import column_kind
from offbeat.io.columns.roles import find_column, listing
from offbeat.io.columns.split_times import clock_text
from offbeat.io.columns.table import Table
from offbeat.io.formats.delimited import without_filler
from offbeat.io.formats.header import SAMPLE_ROWS, find_header

_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')
_FAR_ROW = re.compile(rb'row r="(\d{5,7})"')
_DAY_ZERO = r"^1899-12-3[01] "  # the date that a cell holding only a time of day is given
_EARLY = r"^(1899|190[04])-\d\d-\d\d "  # and those of longer times, in either of a workbook's two calendars
_DATED = r"^\d{4}-\d\d-\d\d "
_MOST_ELAPSED_DAYS = 365  # later dates are dates, as in a record that begins in 1900
_MIN_SHARE = 0.1  # a sheet with fewer numbers than this share of the fullest sheet's is a cover or a summary


def check_archive(content: bytes) -> None:
    """Refuse a workbook that would unpack, or whose sheets would spread, past the limits."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_unpacked(len(content), sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            sheet = archive.read(name) if name.startswith("xl/worksheets/") else b""
            # The library holds every cell between the first and the last, written or not.
            if rows := max(map(int, _FAR_ROW.findall(sheet)), default=0):
                columns = max(map(_column_number, set(_FAR_COLUMN.findall(sheet))), default=0)
                limits.check(columns * rows, limits.MAX_VALUES, "cells between its first and last")


def _column_number(letters: bytes) -> int:
    return int(sum(26**place * (letter - ord("@")) for place, letter in enumerate(reversed(letters))))


def read_workbook(content: bytes, sheet: str | int | None) -> Table:
    """The sheet asked for, by name or by number from 1, or else the only one that holds a table of numbers."""
    import fastexcel

    try:
        if content.startswith(b"PK"):
            check_archive(content)
        book = fastexcel.read_excel(content)
        names = book.sheet_names if sheet is None else [_named(sheet, book.sheet_names)]
        tables = {}
        for name in names:
            texts = book.load_sheet(name, header_row=None, dtypes="string")
            if texts.visible == "visible" or len(names) == 1:
                numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
                cells = pl.DataFrame(list(map(_exact, texts.to_polars(), numbers)))
                if any(column.str.contains(_EARLY).any() for column in cells):
                    lengths = book.load_sheet(name, header_row=None, dtypes="duration").to_polars()
                    cells = pl.DataFrame(list(map(_undated, cells, lengths)))
                tables[name] = _table(cells)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise OffbeatError(
            "This is not a workbook that can be read; it may be damaged, have a password, or be a zip file to unpack."
        ) from None
    sizes = {
        name: sum(column.count() for column in table.frame if column_kind(column) == "number")
        for name, table in tables.items()
    }
    full = [name for name, size in sizes.items() if size >= _MIN_SHARE * max(sizes.values())]
    if len(full) != 1:
        raise OffbeatError(f"The data could be on the sheets {listing(full)}; choose one with sheet (--sheet).")
    table = tables[full[0]]
    if len(tables) > 1:
        table.notes.append(f"Read the sheet {full[0]!r}; choose another with sheet (--sheet).")
    return table


def _named(sheet: str | int, names: list[str]) -> str:
    if str(sheet) not in names and str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    try:
        return find_column(str(sheet), names)
    except OffbeatError:
        raise OffbeatError(f"There is no sheet {sheet!r}; the sheets are {listing(names, 20)}.") from None


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Cells as text, with the digits put back that the library's own text rounds away."""
    texts = texts.cast(pl.String)
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts).alias(texts.name)


def _undated(texts: pl.Series, lengths: pl.Series) -> pl.Series:
    """A workbook keeps a time of day, or a time past 24 hours, as a date just after its calendar's first day."""
    lengths = lengths.cast(pl.Duration("ms"))
    dated = texts.str.contains(_DATED).fill_null(False)
    from_zero = texts.str.contains(_DAY_ZERO).fill_null(False)
    longest = lengths.filter(dated).dt.total_days().max() or 0
    is_time = dated if longest <= _MOST_ELAPSED_DAYS else from_zero  # type: ignore[operator]
    seconds = clock_text(pl.first().dt.total_seconds())
    fraction = (pl.first().dt.total_milliseconds() % 1000).cast(pl.String).str.zfill(3)
    clocks = lengths.to_frame().select((seconds + "." + fraction).str.strip_suffix(".000")).to_series()
    return clocks.zip_with(is_time, texts).alias(texts.name)


def _table(cells: pl.DataFrame) -> Table:
    rows = [[cell or "" for cell in row] for row in cells.head(SAMPLE_ROWS).iter_rows()]
    header, notes = find_header(rows), list[str]()
    if header.start >= cells.height:
        return Table(pl.DataFrame(schema=dict.fromkeys(header.names, pl.String)))
    cells.columns = header.names
    frame = without_filler(cells.slice(header.start), header, notes)
    return Table(frame, notes, named=header.named)
