"""Reading a table of features. It needs no time, and its dates and years may be features themselves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import Clock, read, read_table
from offbeat.io.columns import vocabulary
from offbeat.io.columns.kinds import column_kind
from offbeat.io.columns.numbers import typed_numbers
from offbeat.io.columns.roles import find_column, survey
from offbeat.io.columns.table import Table, flattened
from offbeat.io.formats.memory import from_memory
from offbeat.io.formats.sources import as_paths, list_files, load, naming

MOST_UNTIMED = 0.01
"""A column that more of the rows lack is a feature, not their time."""
STAMPS = {"timestamp", "time", "datetime", "ts", "at"}
"""A word of the name of a column that dates its row, as in event_time and created_at but not birth_date."""


@dataclass(frozen=True)
class Side:
    """One table, in time order if it has times."""

    table: pl.DataFrame
    time: tuple[str, ...]
    """The columns that the time was read from."""
    clock: Clock
    ticks: Ints
    untimed: int = 0
    """The rows that were left out for want of a time."""

    def part(self, first: int, stop: int | None = None) -> "Side":
        untimed = 0 if first else self.untimed
        return replace(self, table=self.table[first:stop], ticks=self.ticks[first:stop], untimed=untimed)


def side_of(data: Any, options: Options, what: str) -> Side:
    """Read a table. Unless a time column is named, one is used only if it plainly is the rows' time."""
    table, options = _loaded(data, options), replace(options, value=None)
    if not table.height:
        raise OffbeatError(f"The {what} has no rows.")
    try:
        timed = _timed(table, options)
    except OffbeatError:
        if options.time:
            raise
        timed = None
    return timed or Side(table, (), Clock(), np.arange(table.height))


def named_like(before: Side, after: Side) -> Side:
    """The current table, with the reference's spelling for a name that differs only in letter case or spacing."""
    had, has = before.table.columns, after.table.columns
    lacking = {vocabulary.folded(name): name for name in had if name not in has}
    spelling = {name: lacking.pop(vocabulary.folded(name), name) for name in has if name not in had}
    return replace(
        after, table=after.table.rename(spelling), time=tuple(spelling.get(name, name) for name in after.time)
    )


def chosen_columns(before: Side, after: Side, options: Options) -> list[str]:
    """Those named in `value`, or all but the time, with the reference's first."""
    names = list(dict.fromkeys([*before.table.columns, *after.table.columns]))
    if options.value:
        return list(dict.fromkeys(find_column(name, names) for name in options.value))
    return [name for name in names if name not in (*before.time, *after.time)]


def _loaded(data: Any, options: Options) -> pl.DataFrame:
    paths = as_paths(data)
    if paths is None:
        return _with_numbers(from_memory(data))
    stacked = pl.DataFrame()
    for path in list_files(paths):
        with naming(path):
            stacked = pl.concat([stacked, _with_numbers(load(path, options))], how="diagonal_relaxed")
    return stacked


def _with_numbers(table: Table) -> pl.DataFrame:
    frame = flattened(table.frame)
    return frame.with_columns(
        typed_numbers(each, table.decimal)
        for each in frame
        if each.dtype == pl.String and column_kind(each) == "number"
    )


def _timed(whole: pl.DataFrame, options: Options) -> Side | None:
    columns = survey(Table(whole), options)[2].time.columns
    if not columns:
        return None
    table = read_table(whole, options)
    times, untimed = table[columns[0]], whole.height - table.height
    is_sorted = times.is_sorted()
    is_stamp = vocabulary.time_rank(times.name) is not None or not STAMPS.isdisjoint(vocabulary.words(times.name))
    is_plain = is_sorted or times.is_sorted(descending=True) or (is_stamp and times.dtype.is_temporal())
    if not options.time and (untimed > MOST_UNTIMED * whole.height or not is_plain):
        return None
    readings = read({"time": times, "value": np.zeros(len(times))}, Options(time="time", value=("value",)))
    order = np.argsort(readings.ticks, kind="stable")
    return Side(table if is_sorted else table[order], columns, readings.clock, readings.ticks[order], untimed)
