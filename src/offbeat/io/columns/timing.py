"""Which columns hold the time, and how they are to be read."""

import re
import unicodedata
from dataclasses import replace
from itertools import takewhile

import polars as pl

from offbeat._core.durations import DAY, SECOND
from offbeat._core.errors import OffbeatError
from offbeat.io.columns import vocabulary as names
from offbeat.io.columns.kinds import TIME_KINDS, CellKind, is_whole
from offbeat.io.columns.split_times import MIDNIGHT
from offbeat.io.columns.table import Table
from offbeat.io.columns.ticks import digit_dates, time_numbers
from offbeat.io.layout import Part, TimeFormat
from offbeat.io.times.clock import FIRST_EPOCH, epoch_unit
from offbeat.io.times.dates import YEARS

_PARTS = ("year", "month", "day", "hour", "minute", "second")
_SERIAL_DAYS = (20_000, 80_000)  # 1954 to 2119, as spreadsheets count
_LIKELY_EPOCHS = (631e12, 2_500e12)  # 1990 to 2049, in ticks
_DATE_LIKE = re.compile(r"\s*[12]\W?[09]\W?\d\d\d.?\d\d\d")  # spares most columns a closer look
_WEEKS = 53
_FEW_DATES = 10  # a measurement may pass for a date in fewer rows
_FIRST_DIGIT_DATE = 10**7  # yyyymmdd has eight digits
_MOST, _NEARLY_ALL = 0.9, 0.99  # of a column must fit a form; more for serial dates, which plain counts resemble


def choose_time(table: Table, kinds: dict[str, CellKind], asked: tuple[str, ...], *, has_values: bool) -> TimeFormat:
    """The time's columns and format. `kinds` holds the columns that have no other role."""
    if len(asked) > 1:
        return _asked_parts(table.frame, kinds, asked)
    spread = _calendar_parts(kinds)
    others = {name: kind for name, kind in kinds.items() if name not in spread}
    name = asked[0] if asked else _find(table, others, has_values)
    if spread and (name is None or name in spread):
        return TimeFormat(spread)
    if name is None:
        return TimeFormat()
    if split := _date_and_clock(table.frame, kinds, name):
        return split
    return _numeric_format(table.frame[name]) if kinds[name] == "number" else TimeFormat((name,))


def _asked_parts(frame: pl.DataFrame, kinds: dict[str, CellKind], asked: tuple[str, ...]) -> TimeFormat:
    """The columns that a user named, whatever their names: a date or its pieces, and then the time of day."""
    dates = [
        name for name in asked if kinds[name] in ("date", "datetime") or holds_numbered_dates(frame[name], kinds[name])
    ]
    if len(dates) > 1:
        raise OffbeatError(f"Both {dates[0]!r} and {dates[1]!r} hold dates; give time (--time) the parts of one time.")
    parts: dict[str, Part] = {dates[0]: "date"} if dates else _date_pieces(frame, kinds, asked)
    rest = [name for name in asked if name not in parts]
    clocks = [name for name in rest if kinds[name] in ("number", "clock")]
    parts |= {name: "clock" if name in clocks else "suffix" for name in rest}
    form = TimeFormat(tuple(parts), parts=tuple(parts.values()))
    if len(clocks) != 1 or kinds[clocks[0]] == "clock":
        return form
    if numeric := _numeric_clock(form.columns[0], frame[clocks[0]]):
        return replace(form, numbers=numeric.numbers)
    raise OffbeatError(f"Column {clocks[0]!r} holds no time of day, which is an hour such as 14, or 14:30 or 1430.")


def _date_pieces(frame: pl.DataFrame, kinds: dict[str, CellKind], asked: tuple[str, ...]) -> dict[str, Part]:
    """A year with what follows it, or a day and a month, in either order, with the year after them."""
    pieces = [name for name in asked if kinds[name] != "clock"][: _PARTS.index("hour")]
    if {names.key(name) for name in pieces} == set(_PARTS[: len(pieces)]):
        pieces.sort(key=lambda name: _PARTS.index(names.key(name)))
    if len(pieces) < 2:
        raise OffbeatError("The columns in time (--time) must hold a date, or a year and the parts of the date in it.")
    largest = [_largest(frame[name]) if kinds[name] == "number" else 0.0 for name in pieces]
    year = next((place for place, size in enumerate(largest) if YEARS.start <= size < YEARS.stop), 0)
    if year:
        return dict.fromkeys(pieces[: year + 1], "date")
    second = names.key(pieces[1])
    if second in ("week", "quarter"):
        return {pieces[0]: "year", pieces[1]: "week" if second == "week" else "quarter"}
    if "day" in second or second == "doy" or largest[1] > _WEEKS:
        return {pieces[0]: "year", pieces[1]: "ordinal"}
    return {name: "date" if place else "year" for place, name in enumerate(pieces)}


def _find(table: Table, kinds: dict[str, CellKind], has_values: bool) -> str | None:
    """The one column that holds the time, or its most telling part."""
    if table.index and kinds.get(table.index) in TIME_KINDS:
        return table.index

    def of_kind(*wanted: CellKind) -> list[str]:
        return [name for name, kind in kinds.items() if kind in wanted]

    has_values = has_values or len(of_kind("number", "empty")) > 1
    numeric = [name for name in of_kind("number") if has_values and _holds_times(table, name)]
    epochs = [name for name in numeric if names.time_rank(name) is not None and _is_epoch(table.frame[name])]
    unreadable = [name for name in of_kind("text") if names.time_rank(name) is not None]
    dated = of_kind("datetime", "date") if of_kind("datetime") else []
    candidates = dated or epochs or of_kind("date") or numeric or of_kind("clock") or unreadable[:1]
    return _best(candidates, table.frame) if candidates else None


def _calendar_parts(kinds: dict[str, CellKind]) -> tuple[str, ...]:
    """Columns named year, month and so on, as far as they go without a hole."""
    by_key = {names.key(name): name for name in kinds}
    parts = [by_key[part] for part in takewhile(by_key.__contains__, _PARTS)]
    if len(parts) == _PARTS.index("hour"):
        parts += [name for name, kind in kinds.items() if kind == "clock"][:1]
    return tuple(parts) if len(parts) > 1 else ()


def _best(candidates: list[str], frame: pl.DataFrame) -> str:
    def rank(name: str) -> tuple[int, bool]:
        named = names.time_rank(name)
        return len(names.TIMES) if named is None else named, frame[name].dtype == pl.Date

    best = [name for name in candidates if rank(name) == min(map(rank, candidates))]
    starts = [name for name in best if not {"start", "begin", "from"}.isdisjoint(names.words(name))]
    best = starts if len(starts) == 1 and len(best) == 2 else best  # an interval is known by its start
    if len(best) > 1 and not all(frame[name].equals(frame[best[0]]) for name in best):
        raise OffbeatError(f"The time could be in {' or '.join(map(repr, best[:5]))}; choose with time (--time).")
    return best[0]


def _date_and_clock(frame: pl.DataFrame, kinds: dict[str, CellKind], name: str) -> TimeFormat | None:
    """A date together with its time of day, if the two stand in columns of their own and `name` is one of them."""
    clocks = [other for other, kind in kinds.items() if kind == "clock" and frame[other].dtype != pl.Duration]
    numeric = {names.key(other): other for other, kind in kinds.items() if kind == "number"}
    hours = tuple(numeric[part] for part in takewhile(numeric.__contains__, _PARTS[_PARTS.index("hour") :]))
    if not (clocks or hours or "time" in numeric):
        return None
    dates = [other for other, kind in kinds.items() if _holds_dates(frame[other], kind)]
    if not dates or name not in (*dates, *clocks, numeric.get("time")):
        return None
    day = name if name in dates else _best(dates, frame)
    # Beside dates that never repeat, only its name can show that a column is the time of day and no sunrise.
    is_daily = frame[day].n_unique() == frame.height > 1
    if clocks := [other for other in clocks if not is_daily or names.time_rank(other) is not None]:
        return TimeFormat((day, name if name in clocks else _best(clocks, frame)))
    if hours:
        return TimeFormat((day, *hours))
    return None if is_daily or "time" not in numeric else _numeric_clock(day, frame[numeric["time"]])


def _numeric_clock(day: str, column: pl.Series) -> TimeFormat | None:
    numbers, columns = time_numbers(column).drop_nulls(), (day, column.name)
    if numbers.is_between(0, 24).all():
        if numbers.dtype.is_integer():
            return TimeFormat(columns)
        return TimeFormat(columns, "serial" if (numbers <= 1).all() else "hours")
    # Numbers that stay under 100 day after day count periods, of a length that they do not give.
    if not numbers.dtype.is_integer() or ((numbers < 100).all() and numbers.n_unique() < len(numbers)):
        return None
    if (numbers % 100 < 60).all() and numbers.is_between(0, 240_000).all():
        return TimeFormat(columns, "hhmm" if (numbers <= 2400).all() else "hhmmss")
    return None


def _holds_dates(column: pl.Series, kind: CellKind) -> bool:
    if names.key(column.name) not in names.TIMES[-1]:
        if names.key(column.name) == "day" and holds_numbered_dates(column, kind):
            return True
        return kind == "date" or (kind == "number" and _holds_digit_dates(column))
    return column.cast(pl.String).str.contains(MIDNIGHT).all() if kind == "datetime" else kind in ("date", "number")


def _holds_digit_dates(column: pl.Series) -> bool:
    """Whether the numbers in a column are dates, as 20240131 is."""
    if not any(_DATE_LIKE.match(unicodedata.normalize("NFKC", str(cell))) for cell in column.head(_FEW_DATES)):
        return False
    numbers = time_numbers(column).drop_nulls()
    return _middle(numbers) >= _FIRST_DIGIT_DATE and _are_digit_dates(numbers)


def _are_digit_dates(numbers: pl.Series) -> bool:
    return is_whole(numbers) and digit_dates(numbers).count() > _MOST * len(numbers)


def holds_numbered_dates(column: pl.Series, kind: CellKind) -> bool:
    """Whether a column holds dates as digits, or as a spreadsheet counts them."""
    if kind != "number":
        return False
    return _holds_digit_dates(column) or time_numbers(column).is_between(*_SERIAL_DAYS).all()


def _is_epoch(column: pl.Series) -> bool:
    middle = _middle(time_numbers(column))
    return _LIKELY_EPOCHS[0] < middle * epoch_unit(middle) < _LIKELY_EPOCHS[1]


def _holds_times(table: Table, name: str) -> bool:
    """Whether a column of numbers is the time. The less its name says, the more its cells must."""
    column, key, words = table.frame[name], names.key(name), names.words(name)
    if names.time_rank(name) is not None or key in names.YEARS:
        return True
    is_first = name == table.frame.to_series(0).name
    if _holds_digit_dates(column) and not names.is_id(name) and (is_first or column.n_unique() >= _FEW_DATES):
        return True
    first_unnamed = is_first and (not table.named or name == "column_0")
    if not (names.hints_at_time(name) or is_first or name == table.index):
        return False
    numbers = time_numbers(column).drop_nulls()
    steps = numbers.cast(pl.Float64).diff().drop_nulls()
    # Times mostly move one way, even in a long table, where they start again for each series.
    ordered = min((steps > 0).sum(), (steps < 0).sum()) <= len(steps) / 4
    if name == table.index:
        return ordered and not names.is_id(name)
    if first_unnamed:
        are_years = names.LIKELY_YEARS[0] < _middle(numbers) < names.LIKELY_YEARS[1] and len(steps) > 1
        return (are_years and (steps == 1).all()) or (ordered and _is_epoch(column))
    if not names.hints_at_time(name):
        return key in names.ELAPSED and len(steps) > 1 and (steps > 0).all()
    if key in names.COUNTS_OF_TIME:
        return ordered and name != "T"  # a capital T is a temperature
    if "date" in words:
        return _numeric_format(column).numbers != "plain"
    return _is_epoch(column) or (words[0] in names.TIMES[1] and ordered and len(steps) > 1)


def _largest(column: pl.Series) -> float:
    return float(time_numbers(column).max() or 0)  # type: ignore[arg-type]


def _middle(numbers: pl.Series) -> float:
    return float(numbers.cast(pl.Float64).median() or 0)  # type: ignore[arg-type]


def _numeric_format(column: pl.Series) -> TimeFormat:
    numbers = time_numbers(column).drop_nulls()
    middle, columns = _middle(numbers), (column.name,)
    words = set(names.words(column.name))
    is_calendar = middle >= _FIRST_DIGIT_DATE or not words.isdisjoint({"date", "month", "period", "yearmonth"})
    if is_calendar and _are_digit_dates(numbers):
        return TimeFormat(columns, "digits")
    if abs(middle) >= FIRST_EPOCH:
        return TimeFormat(columns, "epoch", epoch_unit(middle))
    in_serial_range = numbers.is_between(*_SERIAL_DAYS).sum() > _NEARLY_ALL * len(numbers)
    if in_serial_range and any(word in known for known in names.TIMES for word in (*words, names.key(column.name))):
        # A serial date is a float that was cut to a few decimals, so it is rounded back to whole seconds if it can be.
        seconds = (numbers * (DAY // SECOND)).round()
        return TimeFormat(columns, "serial", SECOND if seconds.n_unique() == numbers.n_unique() else SECOND / 1000)
    return TimeFormat(columns, "plain")
