"""Which columns hold values, and the layout that all the roles make.

Names and types decide wherever they can, so that a table's first row gets the same answer as all of it.
"""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import limits
from offbeat.io.columns import vocabulary as names
from offbeat.io.columns.grouping import choose_by
from offbeat.io.columns.kinds import CellKind, column_kind, is_text, is_whole, plain_numbers
from offbeat.io.columns.table import Table
from offbeat.io.columns.timing import choose_time
from offbeat.io.layout import Layout

_SAMPLE_ROWS = 200_000
_MOSTLY = 0.8
_FEW_ROWS, _CODE_DIGITS = 10, 5
_PANDAS_INDEX = "__index_level_"  # what pandas calls an unnamed index in a Parquet file
_RECENT_EPOCH = 10**9  # as seconds this is 2001


def listing(columns: Iterable[str], most: int = 6) -> str:
    """Names for a message, quoted so that control characters stay text."""
    quoted = [repr(name[:60]) for name in columns]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def find_column(name: str, columns: list[str]) -> str:
    """The column of this name, in any letter case and with any spacing."""
    if name in columns:
        return name
    alike = [column for column in columns if names.folded(column) == names.folded(name)]
    alike = alike or [column for column in columns if names.key(column) == names.key(name) != ""]
    if len(alike) != 1:
        raise OffbeatError(f"There is no column {name!r}; the columns are {listing(columns, 20)}.")
    return alike[0]


def survey(table: Table, options: Options) -> tuple[Table, dict[str, CellKind], Layout]:
    """A sample of the table, the kind of each column that has no role yet, and a layout with the roles so far."""
    frame = table.frame
    limits.check(frame.width, limits.MAX_COLUMNS, "columns")
    named_time = (options.time,) if isinstance(options.time, str) else options.time
    asked_time, values, by, given = (
        tuple(find_column(name, frame.columns) for name in asked or ())
        for asked in (named_time, options.value, options.by, options.given)
    )
    named = (*asked_time, *values, *by, *given)
    if len(set(named)) < len(named):
        raise OffbeatError("One column cannot serve as two of time, value, by and given.")
    for name in named:
        if frame[name].dtype.is_nested() or (frame[name].dtype == pl.Binary and name not in by):
            raise OffbeatError(f"Column {name!r} holds lists or bytes, not plain numbers, times or text.")
    taken = {*values, *by, *given, *table.keys}.difference(asked_time)
    kinds = {column.name: column_kind(column) for column in frame if column.name not in taken}
    sample = replace(table, frame=frame.head(_SAMPLE_ROWS))
    time = choose_time(sample, kinds, asked_time, has_values=bool(values))
    kinds = {name: kind for name, kind in kinds.items() if name not in time.columns}
    return sample, kinds, Layout(time, values, by, header=tuple(frame.columns), given=given)


def choose_columns(table: Table, options: Options, notes: list[str]) -> Layout:
    """Give each column its role, and say in the notes what was chosen."""
    sample, kinds, layout = survey(table, options)
    keys = tuple(name for name in table.keys if name not in (*layout.values, *layout.given))
    by = layout.by or keys or choose_by(sample, kinds, layout, options)
    rest = {name: kind for name, kind in kinds.items() if name not in by}
    values = layout.values or _choose_values(sample, rest, layout)
    empty = () if layout.values or options.joint else tuple(name for name in values if name in table.empty)
    empty = empty if len(empty) < len(values) else ()
    values = tuple(name for name in values if name not in table.empty) if empty else values
    for name in layout.values:
        if column_kind(table.frame[name]) not in ("number", "empty") and table.frame[name].dtype != pl.Duration:
            raise OffbeatError(f"Column {name!r} does not hold numbers: it has {table.frame[name].drop_nulls()[0]!r}.")
    if table.frame.width > 1 and table.frame.columns != ["index", "value"]:
        time = f"time from {listing(layout.time.columns)}" if layout.time.columns else "rows in order, without times"
        forms = {"epoch": " (epoch time)", "serial": " (spreadsheet dates)", "plain": " (plain numbers)"}
        series = f", a series for each {listing(by)}" if by else ""
        notes.append(f"Read {time}{forms.get(layout.time.numbers or '', '')}, values from {listing(values)}{series}.")
    if empty:
        notes.append(f"Left out the empty column(s) {listing(empty)}.")
    chosen = {*values, *empty}
    if not layout.values and (unused := [name for name in rest if name not in chosen]):
        notes.append(f"Not scored: {listing(unused)}; name a column in value (--value) or by (--by) to use it.")
    return replace(layout, values=values, by=by, empty=empty)


def with_new_values(table: Table, layout: Layout, options: Options, notes: list[str]) -> Layout:
    """Take in the numeric columns that a later chunk fills or adds, unless that renames series or adds a channel."""
    present = [name for name in layout.empty if name in table.frame and name not in table.empty]
    if filled := tuple(
        name for name in present if column_kind(table.frame[name]) == "number" and table.frame[name].count()
    ):
        empty = tuple(name for name in layout.empty if name not in filled)
        layout = replace(layout, values=layout.values + filled, empty=empty)
    known = set(layout.header)
    added = [name for name in table.frame.columns if name not in known]
    if options.value or not table.named or not added:
        return layout
    keys = set(map(names.key, layout.header))
    columns = [table.frame[name] for name in added if names.key(name) not in keys]
    numeric = [column for column in columns if column_kind(column) == "number"]
    widened = replace(layout, header=layout.header + tuple(added))
    new = tuple(column.name for column in numeric if not _describes_rows(column, widened))
    if not new:
        return layout
    layout = replace(layout, header=layout.header + new)
    limits.check(len(layout.header), limits.MAX_COLUMNS, "columns")
    if options.joint or (layout.by and len(layout.values + layout.empty) == 1):
        notes.append(f"Not scored: {listing(new)}, which the first rows did not have.")
        return layout
    return replace(layout, values=layout.values + new)


def _choose_values(sample: Table, kinds: dict[str, CellKind], layout: Layout) -> tuple[str, ...]:
    frame = sample.frame
    numeric = [name for name, kind in kinds.items() if _may_be_measured(frame[name], kind)]
    values = [name for name in numeric if name != sample.index and not _describes_rows(frame[name], layout)]
    stands_alone = len(numeric) == 1 and not _is_label(frame[numeric[0]]) and not names.is_id(numeric[0])
    if values or stands_alone or (numeric and frame.width == 1):
        return tuple(values or numeric)
    if numeric:
        raise OffbeatError(f"{listing(numeric)} seem to be labels or ids; to score one, name it in value (--value).")
    if clocks := [name for name, kind in kinds.items() if kind == "clock"]:
        raise OffbeatError(f"{listing(clocks)} holds hours and minutes; to score them, convert them to plain numbers.")
    raise OffbeatError(f"No column holds numbers to score; the columns are {listing(frame.columns, 20) or 'none'}.")


def _may_be_measured(column: pl.Series, kind: CellKind) -> bool:
    if kind == "empty":
        return not (names.is_remark(column.name) or names.key(column.name) in ("series", "host", "name"))
    return kind == "number" or column.dtype == pl.Duration


def _is_label(column: pl.Series) -> bool:
    key, words = names.key(column.name).removeprefix("is"), names.words(column.name)
    if key in ("label", "labels", "class") or words[-1:] == ("label",):
        return column_kind(column) != "number" or is_whole(column)
    # A temperature anomaly or a count of faults is a metric.
    hinted = key in names.LABELS or key in names.MAYBE_LABELS or not names.LABELS.isdisjoint(words)
    return hinted and plain_numbers(column).is_in([-1.0, 0.0, 1.0]).all()


def _is_serial_number(column: pl.Series, layout: Layout) -> bool:
    """Whether every row repeats one code, like a meter's, which stands before the time or has a leading zero."""
    column = column.drop_nulls() if column.has_nulls() else column
    code = str(column[0]).strip() if len(column) >= _FEW_ROWS else ""
    if not (code.isdecimal() and code.strip("0")):
        return False
    place, is_long = layout.header.index(column.name), len(code) >= _CODE_DIGITS
    leads = (is_long or (not place and is_text(column))) and any(
        layout.header.index(time) > place for time in layout.time.columns
    )
    return (leads or (is_long and code.startswith("0"))) and plain_numbers(column).n_unique() == 1


def _describes_rows(column: pl.Series, layout: Layout) -> bool:
    """Whether a numeric column is a label, an id, a row's number or a part of its time, and so no measurement."""
    name = column.name
    if _is_label(column) or name.startswith(_PANDAS_INDEX) or _is_serial_number(column, layout):
        return True
    if names.is_id(name):
        return is_whole(column)
    if names.numbers_rows(name) or (name == layout.header[0] == "column_0" and "column_1" not in layout.header):
        steps = plain_numbers(column).diff().drop_nulls()
        return is_whole(column) and ((steps > 0).sum() >= _MOSTLY * len(steps) or (steps < 0).all())
    if names.key(name) in names.CALENDAR_PARTS:
        return bool(layout.time.columns) and is_whole(column)
    return names.time_rank(name) is not None and (plain_numbers(column) > _RECENT_EPOCH).all()
