"""Times written as text: ISO 8601 at full speed, and every other form by its date, clock and offset."""

import re
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from offbeat._core.durations import DAY, HOUR, MINUTE, SECOND
from offbeat.io.times.dates import YEARS, parse_date, settle_order
from offbeat.io.times.zones import EPOCH, TICK

# Abbreviations that mean one thing nearly everywhere. IST and CST do not, so they are read as carrying no zone.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2}
_ZONE_HOURS |= {"eet": 2, "eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_ZONE_HOURS |= {"nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE_NAMES = "|".join([*_ZONE_HOURS, "ist", "cst", "cdt"])

# These patterns run in Python on a sample and in Polars on the column, so they keep to the syntax of both.
_COMPACT = r"^([0-9]{8})[t _-]?([0-9]{2})([0-9]{2})([0-9]{2})?([.z+-].*)?$"
_DOTTED_CLOCK = r"([0-9],?[ _t][0-9]{1,2})[.h-]([0-9]{2})(?:[.-]([0-9]{2})(\.[0-9]+)?)?( ?[ap]m)?$"
_BARE_HOUR = r"^([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}[ t][0-9]{1,2})h?( ?[ap]m)?$"
# Rarer ways to write the time of day, and how each is rewritten with colons.
_CLOCKS = {_COMPACT: r"\1 \2:\3:\4\5", _DOTTED_CLOCK: r"\1:\2:\3\4\5", _BARE_HOUR: r"\1:00\2"}
_STAMP = (
    r"^(?:(?P<date>.*?[0-9日일.])(?:t|:|_|,?\s+|\s+(?:at|@|-)\s+))??"
    r"(?P<hour>[0-9]{1,2}|^[0-9]{3,5}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9]|60)?(?:[.,:](?P<fraction>[0-9]+))?)?"
    rf"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<zone>{_ZONE_NAMES})?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>[01]?[0-9]):?(?P<minutes>[0-5][0-9])?)?"
    r"(?:\s*(?:\[.*\]|\(.*\)|[a-z]{3,4}\b))??(?:\s+(?P<year>[0-9]{4}))?\]?$"
)
_SIXTIETHS = ":[0-5][0-9]"
# Only ASCII stands before the colon, since Polars finds it by bytes and cuts by characters.
_MINUTES = rf"^(?:[ -9;-~]*[ T])?[0-9]{{1,2}}{_SIXTIETHS}"
_FEW_ROWS = 2000
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_FIRST_TICK, _LAST_TICK = ((datetime(year, 1, 1) - EPOCH) // TICK for year in (YEARS.start, YEARS.stop))


class Stamps(NamedTuple):
    """Wall times as ticks (null where unreadable), their offsets from UTC (None if none has one), the date order."""

    walls: pl.Series
    offsets: pl.Series | None
    order: str | None


def iso_kind(text: str) -> Literal["date", "datetime"] | None:
    """As `stamp_kind`, ten times sooner, but only for the usual form of ISO 8601."""
    iso = _ISO.fullmatch(text)
    if not iso:
        return None
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return None
    return "datetime" if iso[1] else "date"


def stamp_kind(text: str) -> Literal["date", "clock", "datetime"] | None:
    """Whether a text is a "date", a "clock" reading, a "datetime", or no time at all.

    >>> [stamp_kind(text) for text in ("31 Jan 2024", "9:30 PM", "1/31/24 21:30", "web-1")]
    ['date', 'clock', 'datetime', None]
    """
    text = " ".join(text.lower().split())
    for pattern, rewritten in _CLOCKS.items():
        text = re.sub(pattern, rewritten, text)
    parts = re.match(_STAMP, text) if len(text) < 100 else None
    if parts and not parts["date"]:
        return "clock"
    day = f"{parts['date']} {parts['year'] or ''}" if parts else text
    if parse_date(day, "dmy") or parse_date(day, "mdy"):
        return "datetime" if parts else "date"
    return None


def parse_stamps(texts: pl.Series, order: str | None, *, dated: bool = True) -> Stamps:
    """Read a column of times, settling the date order if it is open. Undated times count from midnight."""
    iso = _ISO.fullmatch(texts[0] or "") if len(texts) else None
    if not iso:
        return _parse_by_hours(texts, order, dated) if len(texts) > _FEW_ROWS else _parse_any(texts, order, dated)
    walls, offsets = _parse_iso(texts, iso)
    if walls.null_count() == texts.null_count():
        return Stamps(walls, offsets, order)
    rows = walls.is_null().arg_true()
    rest = _parse_any(texts.gather(rows), order, dated)
    if offsets is not None or rest.offsets is not None:
        unknown = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
        offsets = (unknown if offsets is None else offsets).scatter(rows, rest.offsets)
    return Stamps(walls.scatter(rows, rest.walls), offsets, rest.order)


def _parse_iso(texts: pl.Series, first: re.Match[str]) -> tuple[pl.Series, pl.Series | None]:
    """The wall times and offsets of the cells that have the first cell's form; the others' wall times are null."""
    separator, seconds, fraction, zone = first.groups()
    clock = f"{separator}%H:%M{':%S' if seconds else ''}{'%.f' if fraction else ''}" if separator else ""

    def parse(cells: pl.Series, suffix: str = "") -> pl.Series:
        style = f"%Y-%m-%d{clock}{suffix}"
        walls = cells.str.to_datetime(style, time_unit="us", strict=False, cache=False).to_physical()
        # Polars takes 24-01-31 for the year 24, and databases write the years 1 and 9999 for no time.
        if (walls.min() or 0) >= _FIRST_TICK and (walls.max() or 0) < _LAST_TICK:  # type: ignore[operator]
            return walls
        return walls.set(~walls.is_between(_FIRST_TICK, _LAST_TICK).fill_null(False), None)

    if zone is None:
        return parse(texts), None
    if zone == "Z" or texts.str.ends_with(zone).all():
        return parse(texts, zone), pl.Series(np.full(len(texts), iso_offset(zone)))
    zones = texts.str.tail(len(zone))
    known = {text: iso_offset(text) for text in zones.unique() if text and re.fullmatch(r"[+-]\d\d:?\d\d", text)}
    offsets = zones.replace_strict(known, default=None, return_dtype=pl.Int64)
    return parse(texts.str.head(-len(zone))) + 0 * offsets, offsets


def iso_offset(zone: str) -> int:
    """The ticks in an offset from UTC such as +05:30."""
    return 0 if zone == "Z" else int(zone[:3]) * HOUR + int(zone[0] + zone[-2:]) * MINUTE


def _parse_by_hours(texts: pl.Series, order: str | None, dated: bool) -> Stamps:
    """As `_parse_any`, which gets each hour only once. The minutes and seconds are cut out, and added afterwards."""
    if not texts.str.contains(_MINUTES).all():
        return _parse_any(texts, order, dated)
    units = (MINUTE, SECOND) if texts.str.contains(_MINUTES + _SIXTIETHS).all() else (MINUTE,)
    text, colon, width = pl.col("text"), pl.col("colon"), len(":00")
    parts = (text.str.slice(colon + 1 + place * width, 2).cast(pl.Int64) * unit for place, unit in enumerate(units))
    rows = (
        pl.LazyFrame({"text": texts})
        .with_columns(colon=text.str.find(":", literal=True).cast(pl.Int64))
        .select(
            hour=text.str.head(colon) + ":00" * len(units) + text.str.slice(colon + width * len(units)),
            past=pl.sum_horizontal(parts),
        )
        .collect()
    )
    hours = rows["hour"].unique(maintain_order=True).alias(texts.name)
    walls, offsets, order = _parse_any(hours, order, dated)
    places = rows["hour"].replace_strict(hours, pl.int_range(len(hours), eager=True))
    return Stamps(walls.gather(places) + rows["past"], None if offsets is None else offsets.gather(places), order)


def _parse_any(texts: pl.Series, order: str | None, dated: bool) -> Stamps:
    text = pl.col("text").str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    for pattern, rewritten in _CLOCKS.items():
        text = text.str.replace(pattern, rewritten.replace("\\", "$"))
    day = pl.concat_str("date", "year", separator=" ", ignore_nulls=True)
    parts = (
        pl.LazyFrame({"text": texts})
        .select(text)
        .with_columns(parts=pl.col("text").str.extract_groups(_STAMP))
        .unnest("parts")
        .select(day=pl.when(pl.col("hour").is_null()).then("text").otherwise(day), clock=_clock(), offset=_offset())
        .collect()
    )
    written = parts["day"].drop_nulls().unique(maintain_order=True).to_list()
    midnights = {"": 0}
    if dated:
        order = order or settle_order(written, texts.name)
        days = {day: parse_date(day, order or "dmy") for day in written}
        midnights = {text: (day - EPOCH.date()).days * DAY for text, day in days.items() if day}
    walls = parts["day"].replace_strict(midnights, default=None, return_dtype=pl.Int64) + parts["clock"]
    return Stamps(walls, parts["offset"] if parts["offset"].count() else None, order)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64).fill_null(0)


def _clock() -> pl.Expr:
    hour = _number("hour")
    afternoon = 12 * (pl.col("half") == "p").cast(pl.Int64)
    hour = pl.when(pl.col("half").is_not_null() & (hour <= 12)).then(hour % 12 + afternoon).otherwise(hour)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    clock = hour * HOUR + _number("minute") * MINUTE + _number("second") * SECOND + fraction
    # Meters end their day at 24:00, and a night shift or a timetable counts on from there.
    return pl.when((hour < 2 * DAY // HOUR) | pl.col("date").is_null()).then(clock)


def _offset() -> pl.Expr:
    size = _number("hours") * HOUR + _number("minutes") * MINUTE
    named = pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * HOUR
    return pl.when(pl.col("sign") == "-").then(-size).when(pl.col("sign") == "+").then(size).otherwise(named)
