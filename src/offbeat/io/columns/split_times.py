"""Times that are spread over several columns: a date and its time of day, or a year, a month, a day and so on."""

import polars as pl

from offbeat._core.durations import DAY, HOUR, MINUTE, SECOND
from offbeat.io.columns import vocabulary
from offbeat.io.layout import Part, TimeFormat
from offbeat.io.times.dates import CENTURY_PIVOT

SERIAL_1970 = 25_569  # spreadsheets count days from 1899-12-30
MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"
_DATE_PARTS = ("year", "month", "day")
# An interval is known by its start. Its end would pass for an offset from UTC.
_INTERVAL = r"^(\d\d?:\d\d) ?[-\u2013] ?\d\d?:\d\d$|^(\d\d?:\d\d:\d\d) ?[-\u2013] ?\d\d?:\d\d:\d\d$"


def joined_times(frame: pl.DataFrame, form: TimeFormat) -> pl.Series:
    """The parts as one text, for the parser of written times."""
    cells: dict[Part, list[pl.Expr]] = {}
    for name, part in zip(form.columns, form.parts or _parts_by_name(form.columns), strict=True):
        cell = clock_text(pl.col(name).dt.total_seconds()) if frame[name].dtype == pl.Duration else pl.col(name)
        cells.setdefault(part, []).append(cell.cast(pl.String).str.strip_chars().str.strip_suffix(".0"))
    text = _date(cells)
    if "clock" in cells:
        text = text.forward_fill()  # a merged cell holds its date in its first row only
        # A date column that has a time of day after all needs no other.
        text = pl.when(text.str.contains(":")).then(text).otherwise(text + " " + _clock(cells["clock"], form))
    for suffix in cells.get("suffix", ()):
        text = text + " " + suffix.fill_null("")
    return frame.select(text.alias(" ".join(form.columns))).to_series()


def clock_text(seconds: pl.Expr) -> pl.Expr:
    """Whole seconds as hours, minutes and seconds. The hours go on past 24."""
    minute, hour = MINUTE // SECOND, HOUR // SECOND
    numbers = seconds // hour, seconds % hour // minute, seconds % minute
    return pl.concat_str([number.cast(pl.String).str.zfill(2) for number in numbers], separator=":")


def _parts_by_name(columns: tuple[str, ...]) -> list[Part]:
    count = max(1, sum(vocabulary.key(name) == part for name, part in zip(columns, _DATE_PARTS, strict=False)))
    return ["date" if place < count else "clock" for place in range(len(columns))]


def _date(cells: dict[Part, list[pl.Expr]]) -> pl.Expr:
    pieces = cells.get("date", [])
    if "year" in cells:
        number = cells["year"][0].cast(pl.Int32, strict=False)
        century = pl.when(number < CENTURY_PIVOT).then(2000).when(number < 100).then(1900).otherwise(0)
        year = (number + century).cast(pl.String)
        if "ordinal" in cells:
            return (year + "-" + cells["ordinal"][0]).str.to_date("%Y-%j", strict=False).cast(pl.String)
        for part in ("week", "quarter"):
            pieces += [part[0] + cell.str.extract(r"(\d+)") for cell in cells.get(part, ())]
        pieces = [year, *pieces]
    if len(pieces) > 1:
        return pl.concat_str(pieces, separator="-")
    serial = pieces[0].str.extract(r"^(\d{5})$").cast(pl.Int32, strict=False)
    day = pieces[0].str.replace(MIDNIGHT, "") if "clock" in cells else pieces[0]
    return (serial - SERIAL_1970).cast(pl.Date).cast(pl.String).fill_null(day)


def _clock(parts: list[pl.Expr], form: TimeFormat) -> pl.Expr:
    if form.numbers in ("serial", "hours"):
        number = parts[0].str.replace(",", ".").cast(pl.Float64, strict=False)
        seconds = number * ((DAY if form.numbers == "serial" else HOUR) // SECOND)
        return clock_text(seconds.round().cast(pl.Int64, strict=False))
    if form.numbers:
        return parts[0].str.zfill(len(form.numbers)).str.replace_all(r"(\d\d)", "${1}:").str.strip_suffix(":")
    text = pl.concat_str([part.str.zfill(2) for part in parts], separator=":")
    return text.str.replace(r"^(\d\d)$", "${1}:00").str.replace(_INTERVAL, "${1}${2}")
