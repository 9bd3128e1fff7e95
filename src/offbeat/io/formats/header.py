"""Finding the header and the first row of data among titles, export details and rows of units."""

import re
from collections import Counter
from itertools import islice, pairwise, zip_longest
from typing import NamedTuple, TypeVar

from offbeat.io.columns import units
from offbeat.io.columns.kinds import TIME_KINDS, CellKind, cell_kind, commonest
from offbeat.io.columns.numbers import is_missing
from offbeat.io.columns.table import distinct_names, made_up_names
from offbeat.io.columns.vocabulary import TIMES, hints_at_time, time_rank

SAMPLE_ROWS = 200
SAMPLE_COLUMNS = 40
DIGIT = re.compile(r"\d")
_BODY_ROWS = 20
_DETAIL_ROWS = 5
_UNIT_LIKE = re.compile(r"(?i)[(\[].*[)\]]|units?|utc|[dmy]{2,4}[-./].*")


Row = TypeVar("Row")


class Header(NamedTuple):
    names: list[str]
    start: int  # the first row of data
    named: bool
    notes: list[str]


def body_rows(rows: list[Row]) -> list[Row]:
    """The rows of a sample that are least likely to be titles."""
    return rows[len(rows) // 2 :][-_BODY_ROWS:]


def find_header(rows: list[list[str]]) -> Header:
    """The header is the last row of names above the first row that looks like the rest of the data.

    >>> find_header([["Plant report"], [], ["day", "flow"], ["", "l/s"], ["2024-01-01", "3"]])[:2]
    (['day', 'flow'], 4)
    """
    filled = [number for number, row in enumerate(rows) if "".join(row).strip()]
    if not filled:
        return Header([], len(rows), False, [])
    with_digits = [rows[number] for number in filled if DIGIT.search("".join(rows[number][:SAMPLE_COLUMNS]))]
    last = body_rows(with_digits or [rows[number] for number in filled])
    width = sorted(map(len, last))[len(last) // 2]
    columns = islice(zip_longest(*last, fillvalue=""), SAMPLE_COLUMNS)
    body = [commonest([cell_kind(cell) for cell in column]) for column in columns]
    bare = (number for number in filled if _has_bare_figure(rows[number]) or not _has_bare_figure(last[-1]))
    first_data = next((number for number in bare if _is_data(_kinds(rows[number]), body)), None)
    if first_data is None:  # only text, or a header alone
        first_data = next(number for number in filled if len(rows[number]) >= width) + 1
    first_data = _after_preamble(rows, filled, first_data, body)
    above = [number for number in filled if number < first_data]
    headers = [number for number in above if _could_be_header(rows[number], body)]
    if first_data == filled[0] and _numbers_columns(rows[first_data], last[-1]):
        above = headers = [first_data]
    if not headers:
        skipped = [f"Skipped {len(above)} row(s) above the data."] if above else []
        return Header(made_up_names(width), first_data, False, skipped)
    at = _best_header(rows, headers, body)
    start = at + 1
    while start in above and _describes_columns(rows[start], body):
        start += 1
    names = _grouped(rows[at], rows[at - 1]) if at - 1 in above else rows[at]
    if len(names) == width - 1 and all(row[:1] == [str(count)] for count, row in enumerate(rows[start:][:5], 1)):
        names = ["", *names]  # R writes row numbers without a name above them
    skipped = [f"Skipped {above.index(at)} row(s) above the header."] if at != above[0] else []
    return Header(distinct_names(names), start, True, skipped)


def _after_preamble(rows: list[list[str]], filled: list[int], first: int, body: list[CellKind]) -> int:
    """The first row of data, where `first` may be a detail such as "From,2024-01-01" with the real header below it.

    Rows that lack the body's numbers are given up freely. A few that have them are given up for a header that
    names the time, or that a blank row parts from them.
    """
    measured = [column for column, kind in enumerate(body) if kind == "number" or kind in TIME_KINDS]
    whole = 0
    for before, number in pairwise(filled[filled.index(first) :] if first in filled else ()):
        kinds, next_kinds = ([*_kinds(rows[at]), *["empty"] * len(body)] for at in (before, number))
        whole += all(kinds[column] == body[column] for column in measured)
        if whole > _DETAIL_ROWS:
            break
        are_names = len(measured) > 1 and all(next_kinds[column] == "text" for column in measured)
        is_apart = not whole or number - first > filled.index(number) - filled.index(first)
        names_time = any(map(hints_at_time, rows[number]))
        if are_names and (is_apart or names_time) and rows[number] not in rows[:number]:
            below = (later for later in filled if later > number and _is_data(_kinds(rows[later]), body))
            if (start := next(below, None)) is not None:
                return _after_preamble(rows, filled, start, body)
    return first


def _best_header(rows: list[list[str]], headers: list[int], body: list[CellKind]) -> int:
    """Of the rows of names right above the data, the one that names the time best, or else the last before units."""
    block = [number for count, number in enumerate(reversed(headers)) if number == headers[-1] - count]
    names = [number for number in block if not (_is_spoilt_data(rows[number], body) or _holds_units(rows[number]))]
    # Times that are kept as numbers may lie in any column.
    time = next((slice(column, column + 1) for column, kind in enumerate(body) if kind in TIME_KINDS), slice(None))

    def rank(number: int) -> int:
        cells = [cell for cell in rows[number] if cell.strip()]
        ranks = map(time_rank, rows[number][time]) if len(set(cells)) == len(rows[number]) else ()
        return min((named for named in ranks if named is not None), default=len(TIMES))

    return min(names or block[-1:], key=rank)


def _describes_columns(row: list[str], body: list[CellKind]) -> bool:
    """Whether a row between the header and the data holds units or the like, rather than missing values."""
    has_words = "text" in _kinds(row) or any(cell[-1:].isalpha() and not is_missing(cell) for cell in row)
    return has_words and not _is_spoilt_data(row, body) and (_holds_units(row) or len(body) > 1)


def _has_bare_figure(row: list[str]) -> bool:
    """Whether it has any, unlike a row of formats such as "5s 20d 14n"."""
    return any(DIGIT.search(cell) and not cell.rstrip()[-1].isalpha() for cell in row[:SAMPLE_COLUMNS]) or len(row) < 3


def _kinds(row: list[str]) -> list[CellKind]:
    return [cell_kind(cell) for cell in row[:SAMPLE_COLUMNS]]


def _is_spoilt_data(row: list[str], body: list[CellKind]) -> bool:
    """Whether a row below a header is data with a bad cell, rather than the names time, 101, 102."""
    lacks_time = any(kind in TIME_KINDS for kind in body) or not _has_bare_figure(row)
    # In a row without its time, a cell such as "15s" or "10 min" says how its column is kept.
    pairs = zip(_kinds(["" if lacks_time and cell[-1:].isalpha() else cell for cell in row]), body, strict=False)
    has_data = any(kind == usual != "text" and kind != "empty" for kind, usual in pairs)
    return has_data and not any(map(hints_at_time, row))


def _is_data(row: list[CellKind], body: list[CellKind]) -> bool:
    pairs = list(zip_longest(row, body, fillvalue="empty"))
    if timed := [cell in TIME_KINDS for cell, usual in pairs if usual in TIME_KINDS]:
        has_names = any(cell == "empty" and usual == "text" for cell, usual in pairs[len(row) :])
        return timed[0] and not has_names and len(row) > len(body) / 2
    cells = [cell for cell, usual in pairs if usual == "number"]
    first_is_name = bool(cells) and cells[0] == "text"
    return cells.count("number") > cells.count("text") and not first_is_name and len(row) > len(body) / 2


def _numbers_columns(row: list[str], last: list[str]) -> bool:
    """Whether a row is the header 0, 1, 2 that pandas writes for columns without names."""
    counts = [str(count) for count in range(len(row))]
    return len(row) > 1 and (row == ["", *counts[:-1]] or (row == counts and all("." in cell for cell in last)))


def _could_be_header(row: list[str], body: list[CellKind]) -> bool:
    kinds = _kinds(row)
    used = [number for number, usual in enumerate(body) if usual != "empty"]
    written = sum(number < len(row) and bool(row[number].strip()) for number in used)
    only_missing = all(kind == "empty" for kind, usual in zip(kinds, body, strict=False) if usual == "number")
    lacks_only_first = not row[0].strip() and written >= max(1, len(used) - 1)
    return (written > len(used) / 2 or lacks_only_first) and not (only_missing and "number" in body[: len(kinds)])


def _holds_units(row: list[str]) -> bool:
    cells = [cell.strip() for cell in row if not is_missing(cell)]
    like_units = [cell for cell in cells if units.is_unit(cell) or _UNIT_LIKE.fullmatch(cell)]
    return bool(cells) and len(like_units) >= len(cells) / 2


def _grouped(names: list[str], groups: list[str]) -> list[str]:
    """Repeated names with the group that stands above each, which a merged cell writes only once."""
    group, joined, counts = "", [], Counter(names)
    for name, above in zip(names, [*groups, *[""] * len(names)], strict=False):
        group = above.strip() or group
        joined.append(f"{group} {name}" if name and counts[name] > 1 else name)
    return joined
