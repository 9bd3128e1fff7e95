"""From a table and its layout to readings. Every chunk of a stream takes this path, so it is kept short."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats, Ints
from offbeat._core.durations import DAY
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import limits
from offbeat.io.columns.keys import series_keys
from offbeat.io.columns.kinds import column_kind, is_text
from offbeat.io.columns.numbers import parse_numbers
from offbeat.io.columns.roles import choose_columns, find_column, listing, with_new_values
from offbeat.io.columns.table import Table, flattened
from offbeat.io.columns.ticks import Times, read_times
from offbeat.io.layout import Layout, NumberFormat
from offbeat.io.readings import Codes, Readings
from offbeat.io.times.zones import over_midnights, to_instants

JOINT_NAME = "system"
COUNT_NAME = "count"
_UNKNOWN_FORMAT = NumberFormat()
_UNTIMED_ROWS, _UNTIMED_SHARE = 3, 0.1  # more unreadable times than both mean that the column was misread


def no_readings(layout: Layout | None, options: Options, pandas: bool = False) -> Readings:
    layout = layout or Layout()
    channels = list(layout.values) if options.joint else []
    values = np.empty((0, len(channels)) if options.joint else 0)
    return Readings([], np.empty(0, np.int32), np.empty(0, np.int64), values, layout, [], pandas, channels)


def extract(table: Table, options: Options, layout: Layout | None) -> Readings:
    """Read a table as the layout says, choosing one first if there is none."""
    notes, is_first = table.notes, layout is None or not layout.values
    if not table.frame.height:
        layout = _empty_layout(table, options) if is_first else layout
        return replace(no_readings(layout, options, table.pandas), notes=notes)
    if options.aggregate == "count" and not options.value:
        table.frame, options = (
            table.frame.with_columns(pl.lit(1.0).alias(COUNT_NAME)),
            replace(options, value=(COUNT_NAME,)),
        )
    if layout is None or is_first:
        table.frame = flattened(table.frame)
        layout = choose_columns(table, options, notes)
    frame = table.frame
    if tuple(frame.columns) != layout.header or (layout.empty and not is_first):
        table.frame = flattened(frame)
        layout = with_new_values(table, layout, options, notes)
        frame = _aligned(table, layout)
    limits.check(frame.height * len(layout.values), limits.MAX_VALUES, "values")
    times = None
    if layout.time.columns:
        frame, times = timed_rows(frame, layout, is_first, options, notes)
    keys, groups = series_keys(frame, layout.by) if layout.by else ([""], np.zeros(frame.height, np.int32))
    limits.check(len(keys) * (1 if options.joint else len(layout.values)), limits.MAX_SERIES, "series")
    if times is None:
        ticks = row_numbers(groups, len(keys))
    else:
        ticks, layout = placed(times, layout, keys, groups, notes)
    values, layout = _values(frame, layout, table.decimal, groups if layout.by else None, notes)
    given, layout = _given(frame, layout, table.decimal, notes) if layout.given else (None, layout)
    readings = long_form(keys, groups, ticks, values, layout, options.joint, notes, table.pandas)
    if given is not None:
        readings.given = given[np.arange(given.height).repeat(len(readings.codes) // max(given.height, 1))]
    readings.untimed = None if times is None else times.absent
    if (index := table.pandas_index) is not None:
        readings.index = index if readings.untimed is None else index[~readings.untimed]
    return readings


def _empty_layout(table: Table, options: Options) -> Layout:
    """Nothing is chosen from a table without rows, but its time's type gives an empty result the right schema."""
    typed = [name for name, dtype in table.frame.schema.items() if dtype in (pl.Datetime, pl.Date)]
    if not typed:
        return Layout()
    form = replace(Layout().time, columns=(typed[0],))
    return Layout(clock=read_times(table.frame, form, None, options, []).clock)


def _aligned(table: Table, layout: Layout) -> pl.DataFrame:
    """The chunk under the first chunk's column names. A value column that it lacks is missing."""
    frame = table.frame
    needed, present = (*layout.time.columns, *layout.by, *layout.given, *layout.values), set(frame.columns)
    if present.issuperset(needed):
        return frame
    if not table.named and frame.width in (len(layout.header), len(needed)):
        names = [name for name in layout.header if frame.width > len(needed) or name in needed]
        return frame.rename(dict(zip(frame.columns, names, strict=True)))
    columns = []
    for name in needed:
        try:
            columns.append(frame[find_column(name, frame.columns)].alias(name))
        except OffbeatError:
            if name not in layout.values or present.isdisjoint(layout.values):
                raise OffbeatError(
                    f"Earlier rows had a column {name!r}, but these have only {listing(frame.columns)}."
                ) from None
            columns.append(pl.repeat(None, frame.height, dtype=pl.Float64, eager=True).alias(name))
    return pl.DataFrame(columns)


def timed_rows(
    frame: pl.DataFrame, layout: Layout, is_first: bool, options: Options, notes: list[str]
) -> tuple[pl.DataFrame, Times]:
    """The rows that have a time, and their times, in which `absent` marks the others, such as totals and footers."""
    times = read_times(frame, layout.time, None if is_first else layout.clock, options, notes)
    if times.absent is None:
        return frame, times
    left_out = frame.filter(times.absent)
    written = left_out[layout.time.columns[0]].drop_nulls()
    written = written.to_physical() if written.dtype.is_temporal() else written  # Python's dates end sooner
    column, example = listing(layout.time.columns), f", such as {str(written[0])[:40]!r}" if len(written) else ""
    with_data = left_out.to_series(-1).count() if len(written) else 0  # a footer fills only its first cell
    tolerated = max(_UNTIMED_ROWS, _UNTIMED_SHARE * frame.height)
    if is_first and (min(len(written), with_data) > tolerated or left_out.height == frame.height):
        raise OffbeatError(f"{left_out.height:,} of {frame.height:,} rows have no readable time in {column}{example}.")
    notes.append(f"Left out {left_out.height:,} row(s) without a readable time in {column}{example}.")
    return frame.filter(~times.absent), times._replace(ticks=times.ticks[~times.absent])


def placed(times: Times, layout: Layout, keys: list[str], groups: Codes, notes: list[str]) -> tuple[Ints, Layout]:
    """Ticks on the clock's own scale: wall times become instants where the zone is known."""
    ticks, _, zoned, clock = times
    repeats = layout.repeats
    if clock.zone and not zoned:
        ticks, repeats = to_instants(ticks, clock.zone, lambda row: keys[groups[row]], repeats, notes)
    elif clock.shown == "duration" and len(ticks) and 0 <= ticks.min() <= ticks.max() < DAY:
        ticks, repeats = over_midnights(ticks, keys, groups, repeats)
    if clock is not layout.clock or repeats is not layout.repeats:
        layout = replace(layout, clock=clock, repeats=repeats)
    return ticks, layout


def row_numbers(groups: Codes, count: int) -> Ints:
    """Each row's number within its own series."""
    numbers = np.arange(len(groups))
    if count > 1:
        sizes = np.bincount(groups, minlength=count)
        numbers[np.argsort(groups, kind="stable")] = numbers - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return numbers


def _values(
    frame: pl.DataFrame, layout: Layout, decimal: str | None, groups: Codes | None, notes: list[str]
) -> tuple[Floats, Layout]:
    arrays, formats = [], {}
    for name in layout.values:
        column = frame.get_column(name)
        dtype = column.dtype
        if isinstance(dtype, pl.Duration):
            column = column.dt.total_seconds(fractional=True)
        elif not isinstance(dtype, pl.Float64) and is_text(column):
            known = layout.numbers.get(name, _UNKNOWN_FORMAT)
            column, found = parse_numbers(column.cast(pl.String), known, notes, likely=decimal, groups=groups)
            if found != known:
                formats[name] = found
        elif not isinstance(dtype, pl.Float64):
            if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
                raise OffbeatError(f"Column {name!r} holds {dtype}, not numbers.")
            column = column.cast(pl.Float64)
        arrays.append(column.to_numpy())
    values = arrays[0][:, None] if len(arrays) == 1 else np.column_stack(arrays)
    return values, replace(layout, numbers=layout.numbers | formats) if formats else layout


def _given(frame: pl.DataFrame, layout: Layout, decimal: str | None, notes: list[str]) -> tuple[pl.DataFrame, Layout]:
    """The columns that explain the values. Their first cells settle whether they hold numbers or categories."""
    columns, is_category = [], dict(layout.is_category)
    for column in map(frame.get_column, layout.given):
        if column.name not in is_category and column.count() and (kind := column_kind(column)) != "empty":
            is_category[column.name] = kind != "number" and column.dtype != pl.Duration
        if is_category.get(column.name):
            column = column.cast(pl.String).str.strip_chars().replace("", None)
        elif column.dtype != pl.Boolean:
            numbers, read = _values(frame, replace(layout, values=(column.name,)), decimal, None, notes)
            column = pl.Series(column.name, np.where(np.isinf(numbers), np.nan, numbers)[:, 0])
            layout = replace(layout, numbers=read.numbers)
        columns.append(column)
    return pl.DataFrame(columns), replace(layout, is_category=is_category)


def long_form(
    keys: list[str],
    groups: Codes,
    ticks: Ints,
    values: Floats,
    layout: Layout,
    joint: bool,
    notes: list[str],
    pandas: bool,
) -> Readings:
    """Rows of values, as one entry for each value; under `joint` they stay rows."""
    infinite = np.isinf(values)
    if np.count_nonzero(infinite):
        values = np.where(infinite, np.nan, values)
    columns, width = layout.values, len(layout.values)
    if joint:
        names = keys if layout.by else [JOINT_NAME]
        return Readings(names, groups, ticks, values, layout, notes, pandas, list(columns))
    if width == 1 and not layout.empty:
        return Readings(keys if layout.by else [columns[0]], groups, ticks, values[:, 0], layout, notes, pandas)
    names = [f"{key}/{column}" for key in keys for column in columns] if layout.by else list(columns)
    codes = (groups[:, None] * width + np.arange(width, dtype=np.int32)).ravel().astype(np.int32, copy=False)
    return Readings(names, codes, ticks.repeat(width), values.ravel(), layout, notes, pandas)
