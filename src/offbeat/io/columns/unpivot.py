"""Tables whose columns are times: dates, as statistics offices keep them, or times of day, as utilities do."""

import re
from dataclasses import replace

import polars as pl

from offbeat._core.durations import DAY, HOUR, SECOND
from offbeat._core.options import Options
from offbeat.io.columns.kinds import TIME_KINDS, cell_kind, column_kind
from offbeat.io.columns.roles import listing
from offbeat.io.columns.split_times import MIDNIGHT, clock_text
from offbeat.io.columns.table import Table
from offbeat.io.columns.timing import holds_numbered_dates
from offbeat.io.columns.units import factor
from offbeat.io.columns.vocabulary import CALENDAR_PARTS, LIKELY_YEARS, key, time_rank
from offbeat.io.times.stamps import parse_stamps

_MIN_TIMES = 4
_DISTINCT = 0.9  # of the times of day, as the hour that the clocks repeat may have columns of its own
_DIGITS = re.compile(r"([0-2]\d)\.?([0-5]\d)(?: ?- ?[\d.]{4,5})?")
_HOUR = re.compile(r"([a-z]*)[ _]?(\d\d?)( ?- ?\d\d?)? ?([a-z]*)")
_CLOCK = re.compile(r"(?i)(?<![^\W_])(?<![:.])\d\d?(?:[:h][0-5]\d(?::[0-5]\d)?(?: ?[ap]m)?| ?[ap]m)")


def unpivoted(table: Table, options: Options) -> Table:
    """A long table if the column names are times, and else the same table."""
    return _days_in_turn(table, options) or _rows_as_series(table)


def _days_in_turn(table: Table, options: Options) -> Table | None:
    """A row for each day and a column for each time of day, as a row for each time."""
    frame, slots = table.frame, _times_of_day(table.frame.columns) or _hours(table.frame.columns)
    if len(slots) < _MIN_TIMES or not slots.keys().isdisjoint(options.value or ()):
        return None
    others = frame.drop(*slots)
    others = others.with_columns(day.str.replace(MIDNIGHT, "") for day in others if column_kind(day) == "datetime")
    days = [column.name for column in others if column_kind(column) == "date"]
    days = days or [column.name for column in others if holds_numbered_dates(column, column_kind(column))][:1]
    if not days and {"year", "month", "day"} <= set(map(key, others.columns)):
        days = [name for name in others.columns if key(name) in CALENDAR_PARTS]
    if not days:
        return None
    # Other numbers are sums of the day, unless they tell apart the rows of one day.
    keys = set(map(key, options.by or ()))
    sums = [column.name for column in others if column_kind(column) == "number" and key(column.name) not in keys]
    others = others.drop(*(name for name in sums if name not in days and not _tells_days_apart(others, days, name)))
    clock = clock_text(pl.col("time").replace_strict(slots, return_dtype=pl.Int64) // SECOND)
    rows = frame.select(pl.col(*slots).cast(pl.String)).with_row_index("row").unpivot(index="row", variable_name="time")
    rows = rows.sort("row", maintain_order=True).with_columns(clock.alias("time"))
    days_rows = others.rename({name: f"{name} (day)" for name in ("time", "value") if name in others})[rows["row"]]
    notes = [*table.notes, "The columns are times of day, so the rows were read one after another."]
    if unused := [name for name in sums if name not in others]:
        notes.append(f"Not scored: {listing(unused)}, with one number a day.")
    return replace(table, frame=days_rows.hstack(rows.drop("row")), notes=notes)


def _times_of_day(columns: list[str]) -> dict[str, int]:
    """The columns named after a time of day or an interval, with the ticks from the day's midnight to its start."""
    digits = {name: f"{clock[1]}:{clock[2]}" for name in columns if (clock := _DIGITS.fullmatch(name))}
    written = {name: clock[0].replace("h", ":") for name in columns if (clock := _CLOCK.search(name))}
    written = written or (digits if any(name.startswith("0") for name in digits) else {})
    if len(written) < _MIN_TIMES or any(map(_is_time, written.keys() - digits.keys())):
        return {}
    texts = pl.Series(list(written.values())).str.replace(r"(?i)^(\d+) ?([ap]m)", "${1}:00 ${2}")
    ticks = parse_stamps(texts, None, dated=False).walls
    # A day may run from 00:30 to 00:00, or from 06:00 to 05:00.
    ticks += (ticks.diff() < -DAY // 2).fill_null(False).cum_sum().cast(pl.Int64) * DAY
    if ticks.max() - ticks.min() > DAY or ticks.n_unique() < len(ticks) * _DISTINCT:  # type: ignore[operator]
        return {}  # several quantities for each time
    return dict(zip(written, ticks, strict=True))


def _hours(columns: list[str]) -> dict[str, int]:
    """The 24 columns that are named as "Hour 1", "0h" or "00-01" is, with the ticks from midnight to their start."""
    parts = {name: match for name in columns if (match := _HOUR.fullmatch(name.lower()))}
    hours = {name: int(it[2]) for name, it in parts.items() if it[3] or factor(it[1] + it[4], "h") == 1}
    if list(hours.values()) not in (list(range(24)), list(range(1, 25))):
        return {}
    return {name: place * HOUR for place, name in enumerate(hours)}


def _tells_days_apart(frame: pl.DataFrame, days: list[str], name: str) -> bool:
    return frame.n_unique([*days, name]) > frame.n_unique(days) and 2 * frame[name].n_unique() <= frame.height


def _rows_as_series(table: Table) -> Table:
    frame = table.frame
    if frame.width < _MIN_TIMES or not _is_time(frame.columns[frame.width * 3 // 4]):
        return table
    times = [name for name in frame.columns if _is_time(name)]
    keys = frame.drop(times)
    if len(times) < _MIN_TIMES or any(map(_holds_times, keys)):
        return table
    keys = pl.DataFrame([key for key in keys if column_kind(key) == "text"] or keys.get_columns()[:1])
    if not keys.width or keys.n_unique() < frame.height:
        keys = keys.with_columns(row=pl.int_range(1, frame.height + 1, eager=True))
    names = keys.select(pl.concat_str(pl.all().cast(pl.String), separator="/", ignore_nulls=True)).to_series()
    long = frame.select(pl.col(times).cast(pl.String), series=names).unpivot(index="series", variable_name="time")
    return replace(table, frame=long, notes=[*table.notes, "The columns are times, so each row was read as a series."])


def _holds_times(column: pl.Series) -> bool:
    kind = column_kind(column)
    return kind in TIME_KINDS or (kind == "number" and time_rank(column.name) is not None)


def _is_time(name: str) -> bool:
    if re.fullmatch(r"[0-9]{4}", name):
        return LIKELY_YEARS[0] < int(name) <= LIKELY_YEARS[1]
    return cell_kind(name) in ("date", "datetime")
