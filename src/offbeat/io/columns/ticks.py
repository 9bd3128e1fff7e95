"""Time columns of any type as ticks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat._core.arrays import Flags, Ints
from offbeat._core.durations import DAY
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io.columns.kinds import column_kind, is_text
from offbeat.io.columns.numbers import parse_numbers
from offbeat.io.columns.split_times import SERIAL_1970, joined_times
from offbeat.io.layout import NumberFormat, TimeFormat
from offbeat.io.times.clock import FLOAT_TICKS, Clock
from offbeat.io.times.stamps import parse_stamps
from offbeat.io.times.zones import checked, zone_with

_FIRST_PART = {"dmy": "day", "mdy": "month", "ymd": "year"}
_LAST_TICK = 2_900_000 * DAY  # just short of the year 10000, where Python's dates end
_FIRST_TICK = -719_000 * DAY


class Times(NamedTuple):
    ticks: Ints
    absent: Flags | None  # the rows without a readable time, if there are any
    zoned: bool  # whether the ticks are instants already, rather than wall times
    clock: Clock


def read_times(frame: pl.DataFrame, form: TimeFormat, known: Clock | None, options: Options, notes: list[str]) -> Times:
    """The ticks of each row. The clock is worked out unless it is `known` from an earlier chunk."""
    column = frame.get_column(form.columns[0]) if len(form.columns) == 1 else joined_times(frame, form)
    dtype = column.dtype
    if options.tz:
        checked(options.tz)
    if isinstance(dtype, pl.Datetime | pl.Date | pl.Duration | pl.Time):
        times = _typed(column, dtype, known or _typed_clock(dtype, options))
    elif (form.numbers and len(form.columns) == 1) or dtype.is_numeric():
        times = _numeric(time_numbers(column), form, known, options)
    elif is_text(column) or dtype == pl.Null:
        times = _written(column.cast(pl.String), known, options, notes)
    else:
        raise OffbeatError(f"Column {column.name!r} holds {dtype}, which cannot be read as times.")
    if known and len(times.ticks):
        if times.zoned and known.zone is None:
            raise OffbeatError(f"Column {column.name!r} now has a time zone, but earlier rows had none; set tz (--tz).")
        if known.shown == "date" and dtype != pl.Date:
            return times._replace(clock=replace(times.clock, shown="us"))
    return times


def time_numbers(column: pl.Series) -> pl.Series:
    """A numeric time column as Int64 if it is written so, since nanoseconds outgrow a float, and else as Float64."""
    if not is_text(column):
        whole = column.dtype.is_integer()
        return column.cast(pl.Int64, strict=False) if whole else column.cast(pl.Float64, strict=False).fill_nan(None)
    texts = column.cast(pl.String)
    whole_numbers = texts.cast(pl.Int64, strict=False)
    if whole_numbers.null_count() == texts.null_count():
        return whole_numbers
    numbers = parse_numbers(texts, NumberFormat(), [])[0].fill_nan(None)
    return whole_numbers if whole_numbers.count() == numbers.count() else numbers


def digit_dates(numbers: pl.Series) -> pl.Series:
    """Numbers such as 202401, 20240131 and 202401311230 as datetimes, and null for any other."""
    digits = numbers.cast(pl.Int64, strict=False).cast(pl.String).str.replace(r"^(\d{6})$", "${1}01")
    full = digits.str.extract(r"^((?:19|20)\d{6}(?:\d\d){0,3})$").str.pad_end(len("yyyymmddhhmmss"), "0")
    return full.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)


def _typed_clock(dtype: pl.DataType, options: Options) -> Clock:
    if isinstance(dtype, pl.Datetime):
        zone = (options.tz or dtype.time_zone) if dtype.time_zone in (None, "UTC") else dtype.time_zone
        shown_zone = "UTC" if dtype.time_zone == "UTC" != zone else None
        return Clock("time", zone, dtype.time_unit, shown_zone, options.date_order)
    return Clock("time", None, "date" if dtype == pl.Date else "duration", None, options.date_order)


def _typed(column: pl.Series, dtype: pl.DataType, clock: Clock) -> Times:
    if clock.kind != "time":
        raise OffbeatError(f"Column {column.name!r} now holds times, but earlier rows had plain numbers.")
    moments = (column.cast(pl.Duration("us")) if isinstance(dtype, pl.Time) else column).to_numpy()
    ticks = moments.astype(f"{moments.dtype.kind}8[us]", copy=False).view(np.int64)
    absent = None
    if len(ticks) and not _FIRST_TICK < ticks.min() <= ticks.max() < _LAST_TICK:  # a null is the least of all ticks
        absent = (ticks <= _FIRST_TICK) | (ticks >= _LAST_TICK)
    return Times(ticks, absent, getattr(dtype, "time_zone", None) is not None, clock)


def _finished(ticks: pl.Series, zoned: bool, clock: Clock) -> Times:
    if not ticks.null_count():
        return Times(ticks.to_numpy(), None, zoned, clock)
    return Times(ticks.fill_null(0).to_numpy(), ticks.is_null().to_numpy(), zoned, clock)


def _numeric(numbers: pl.Series, form: TimeFormat, known: Clock | None, options: Options) -> Times:
    if form.numbers == "plain":
        return _plain(numbers, known)
    if form.numbers is None:
        raise OffbeatError(f"Column {numbers.name!r} now holds numbers, but earlier rows had times.")
    zoned = form.numbers == "epoch"
    clock = known or Clock("time", options.tz or ("UTC" if zoned else None), date_order=options.date_order)
    if form.numbers == "digits":
        return _finished(digit_dates(numbers).to_physical(), zoned, clock)
    counts = numbers.to_numpy()
    if not zoned:
        ticks = np.rint((counts - float(SERIAL_1970)) * (DAY / form.unit)) * form.unit
    elif form.unit < 1:
        ticks = counts // 1000
    else:
        ticks = np.rint(counts * form.unit)
    readable = (ticks > _FIRST_TICK) & (ticks < _LAST_TICK)
    return Times(np.where(readable, ticks, 0).astype(np.int64), None if readable.all() else ~readable, zoned, clock)


def _plain(numbers: pl.Series, known: Clock | None) -> Times:
    clock = known or Clock("number", shown="integer" if numbers.dtype.is_integer() else "float")
    if clock.shown == "float":
        numbers = (numbers.cast(pl.Float64) * FLOAT_TICKS).round()
    elif numbers.dtype.is_float() and (numbers != numbers.round()).any():
        raise OffbeatError(f"Column {numbers.name!r} now has fractions; write its first rows with a decimal point too.")
    return _finished(numbers.cast(pl.Int64, strict=False), False, clock)


def _written(texts: pl.Series, known: Clock | None, options: Options, notes: list[str]) -> Times:
    dated = known.shown != "duration" if known else column_kind(texts.head(1000)) != "clock"
    order_before = known.date_order if known else options.date_order
    walls, offsets, order = parse_stamps(texts, order_before, dated=dated)
    clock = known or Clock("time", options.tz if dated else None, "us" if dated else "duration", None, order)
    if known is None and order and walls.null_count() > texts.null_count():
        unread = texts.filter(walls.is_null())
        swapped = unread.filter(parse_stamps(unread, "mdy" if order == "dmy" else "dmy").walls.is_not_null())
        if len(swapped):
            raise OffbeatError(f"{swapped[0]!r} in column {texts.name!r} does not fit the date_order {order}.")
    if order and order != order_before:
        notes.append(f"Read the dates in {texts.name!r} with the {_FIRST_PART[order]} first.")
        clock = replace(clock, date_order=order)
    if offsets is None or not dated:
        return _finished(walls, False, clock)
    if offsets.null_count() and (bare := (offsets.is_null() & walls.is_not_null()).sum()):
        notes.append(f"{bare:,} time(s) in {texts.name!r} have no offset from UTC, and took that of the row before.")
        offsets = offsets.forward_fill().backward_fill()
    instants = walls - offsets
    if known is None and clock.zone is None and instants.count():
        read = instants.is_not_null()
        zone = zone_with(instants.filter(read).to_numpy(), offsets.filter(read).to_numpy())
        if zone != "UTC":
            notes.append(f"Times are shown in {zone or 'UTC'}, going by their offsets; set tz (--tz) for another zone.")
        clock = replace(clock, zone=zone or "UTC")
    return _finished(instants, True, clock)
