"""The options that Python, the command line and the service share, checked once and kept as plain data."""

import datetime as dt
import difflib
import math
import re
import zoneinfo
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, get_args

from offbeat._core import durations
from offbeat._core.budget import Budget
from offbeat._core.errors import OffbeatError

Moment = str | int | float
"""A time as the user gave it: text, or a number such as a row or a year. `Clock.tick` reads it."""

BudgetFor = Literal["each", "all"]
OnChange = Literal["adapt", "hold"]
DateOrder = Literal["dmy", "mdy"]
Absent = Literal["missing", "zero"]
Aggregate = Literal["mean", "sum", "count", "min", "max"]
Length = str | float
"""A duration as text, or a number of rows."""
Names = str | Iterable[str]
Time = Moment | dt.date
Period = float | str | dt.timedelta

_CHOICES = {
    "budget_for": get_args(BudgetFor),
    "direction": ("up", "down", "both"),
    "on_change": get_args(OnChange),
    "date_order": (*get_args(DateOrder), None),
    "absent": get_args(Absent),
    "aggregate": (*get_args(Aggregate), None),
    "joint": (False, True),
    "total": (False, True),
}
_COUNTRY = re.compile(r"[A-Za-z]{2,}(-.+)?")
_FROM_NOW = re.compile(r"now\s*(?:([-+])(.+))?", re.IGNORECASE)
_RIVALS = ("joint", "given", "peers", "total")
"""Each says in its own way what a value is to be compared with."""


class AdjustableKeywords(TypedDict, total=False):
    """The options that a running monitor can change, in the forms that users write. None stands for the default."""

    budget: str | None
    budget_for: BudgetFor | None
    direction: Literal["up", "down", "both"] | None
    min_change: float | str | None
    on_change: OnChange | None
    holidays: str | Iterable[str | dt.date] | None
    ignore: str | tuple[Time, Time] | Iterable[str | tuple[Time, Time]] | None
    min_duration: Period | None
    since: Time | dt.timedelta | None
    limit: float | tuple[float | None, float | None] | None
    horizon: Period | None


class UngroupedKeywords(AdjustableKeywords, total=False):
    """Every option but `by`, for the functions that require that one."""

    time: Names | None
    value: Names | None
    joint: bool
    reference: Time | None
    period: Period | Iterable[Period] | None
    tz: str | None
    date_order: DateOrder | None
    absent: Absent
    sheet: str | int | None
    given: Names | None
    peers: bool | Names
    total: bool
    aggregate: Aggregate | None
    step: Period | None


class Keywords(UngroupedKeywords, total=False):
    """Every option, for the functions that pass them on."""

    by: Names | None


@dataclass(frozen=True)
class Options:
    """Every option in its settled form. `Options.of` takes the looser forms that users write.

    >>> options = Options.of(value="cpu", period=["1d", 2016], min_change="5%")
    >>> options.value, options.period, options.min_share
    (('cpu',), ('1d', 2016.0), 0.05)
    """

    budget: str | None = None
    budget_for: BudgetFor = "each"
    time: Any = None
    value: tuple[str, ...] | None = None
    by: tuple[str, ...] | None = None
    joint: bool = False
    reference: Moment | None = None
    period: tuple[float | str, ...] | None = None
    """Rows as numbers, durations as text. Empty means no season, and None that seasons are to be found."""
    tz: str | None = None
    holidays: tuple[str, ...] | None = None
    """Country codes such as "US" or "DE-BY", and ISO dates."""
    direction: Literal["up", "down", "both"] = "both"
    min_change: float | str | None = None
    ignore: tuple[tuple[Moment, Moment], ...] | None = None
    """First and last time of each range. That of a recurring one begins with its days, as in "sunday 02:00"."""
    on_change: OnChange = "adapt"
    date_order: DateOrder | None = None
    absent: Absent = "missing"
    sheet: str | int | None = None
    given: tuple[str, ...] | None = None
    peers: bool | tuple[str, ...] = False
    total: bool = False
    limit: float | tuple[float | None, float | None] | None = None
    horizon: Length | None = None
    since: Moment | None = None
    min_duration: Length | None = None
    aggregate: Aggregate | None = None
    step: Length | None = None
    """A duration, or a number for times that are plain numbers."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in choices:
                allowed = " or ".join(repr(choice) for choice in choices if choice is not None)
                raise OffbeatError(f"{name} must be {allowed}, not {given!r}.")
        for name, settle in _SETTLERS.items():
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, settle(given))
        if len(rivals := [name for name in _RIVALS if getattr(self, name)]) > 1:
            raise OffbeatError(f"{rivals[0]} and {rivals[1]} cannot be used together: choose one, or run twice.")
        if both := set(self.given or ()) & set(self.value or ()):
            raise OffbeatError(f"{min(both)!r} is both the value and given, but a column cannot explain itself.")
        if self.joint and self.limit is not None:
            raise OffbeatError("The channels of a joint system have no common limit: judge that column on its own.")

    @classmethod
    def of(cls, **options: Any) -> "Options":
        """Check options by name. None stands for the default."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"the options are {', '.join(known)}."
                raise OffbeatError(f"There is no option {name!r}: {hint}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`."""
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Options":
        return cls.of(**data)

    @property
    def resamples(self) -> bool:
        """Whether the rows of each step become one."""
        return self.step is not None or self.aggregate is not None

    @property
    def fills_absent(self) -> bool:
        """Whether a step without a row is a zero, as the sum and the count of no rows are."""
        return self.absent == "zero" or self.aggregate in ("sum", "count")

    @property
    def min_absolute(self) -> float:
        """`min_change` in the data's unit, or 0."""
        return self.min_change if isinstance(self.min_change, float) else 0.0

    @property
    def min_share(self) -> float:
        """`min_change` as a share of the expected value, or 0."""
        return float(self.min_change[:-1]) / 100 if isinstance(self.min_change, str) else 0.0


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _number(given: Any) -> int | float | None:
    """The finite number that a value or its text stands for, if any."""
    if isinstance(given, bool) or not isinstance(given, Real | str):
        return None
    try:
        if isinstance(given, Integral) or (isinstance(given, str) and re.fullmatch(r"\s*-?[0-9]{1,19}\s*", given)):
            return int(given)
        return float(given) if math.isfinite(float(given)) else None
    except ValueError:
        return None


def _budget(given: Any) -> str:
    Budget.parse(given)
    return str(given)


def _columns(given: Any) -> tuple[str, ...] | None:
    return tuple(dict.fromkeys(str(name) for name in _several(given))) or None


def _time(given: Any) -> str | tuple[str, ...] | None:
    names = _columns(given)
    return names[0] if names and len(names) == 1 else names


def _peers(given: Any) -> bool | tuple[str, ...]:
    return given if isinstance(given, bool) else _columns(given) or False


def _length(given: Any, option: str) -> Length | None:
    """No length at all is the default."""
    if isinstance(given, dt.timedelta):
        given = f"{given.total_seconds()}s" if given else 0
    if (number := _number(given)) is not None and number >= 0:
        return float(number) or None
    if number is not None or not isinstance(given, str):
        raise OffbeatError(f"{option} must be a duration such as '15min', or a positive number, not {given!r}.")
    durations.parse(given)
    return given.strip()


def _limit(given: Any) -> float | tuple[float | None, float | None]:
    """A number, or a lower and an upper one as a pair or as the text "LOWER..UPPER". Either may be left open."""
    ends = given.split("..") if isinstance(given, str) else _several(given)
    numbers = [_number(end) for end in ends if end not in (None, "", -math.inf, math.inf)]
    if len(ends) > 2 or not numbers or None in numbers:
        raise OffbeatError(f"limit must be a number, or a lower and an upper one such as (5, 95), not {given!r}.")
    lower, upper = (None if (number := _number(end)) is None else float(number) for end in (ends[0], ends[-1]))
    if len(ends) == 1 and upper is not None:
        return upper
    if lower is not None and upper is not None and lower >= upper:
        raise OffbeatError(f"The lower limit comes first, and must be below the upper one: {given!r}.")
    return lower, upper


def _moment(given: Any, option: str) -> Moment:
    if (number := _number(given)) is not None:
        return number
    if isinstance(given, dt.date):
        return given.isoformat()
    if isinstance(given, str) and (relative := _FROM_NOW.fullmatch(given.strip())):
        # Settled here, so that a saved monitor keeps the range that was meant.
        shift = dt.timedelta(microseconds=durations.parse(relative[2]) if relative[1] else 0)
        try:
            moment = dt.datetime.now(dt.UTC) + (-shift if relative[1] == "-" else shift)
        except OverflowError:
            raise OffbeatError(f"{given!r} lies beyond the calendar.") from None
        return moment.isoformat(timespec="seconds")
    if (isinstance(given, str) and given.strip()) or type(given).__name__ == "datetime64":
        return str(given).strip()
    raise OffbeatError(f"{option} needs a time or a row number, not {given!r}.")


def _ranges(given: Any) -> tuple[tuple[Moment, Moment], ...] | None:
    """One range or several, each a pair or the text "first..last". A lone time is a range too."""
    items = _several(given)
    are_times = all(len(_several(item)) == 1 and ".." not in str(item) for item in items)
    if len(items) == 2 and are_times and not durations.recurrence(str(items[1])):
        items = [items]
    ranges = []
    for item in items:
        ends = item.split("..") if isinstance(item, str) else _several(item)
        if len(ends) not in (1, 2):
            raise OffbeatError(f"Each range to ignore is a pair of times or the text 'FIRST..LAST', not {item!r}.")
        first, last = _moment(ends[0], "ignore"), _moment(ends[-1], "ignore")
        durations.recurrence(str(first), str(last))
        ranges.append((first, last))
    return tuple(ranges) or None


def _periods(given: Any) -> tuple[float | str, ...]:
    periods: list[float | str] = []
    for item in given.split(",") if isinstance(given, str) else _several(given):
        if isinstance(item, dt.timedelta):
            item = f"{item.total_seconds()}s"
        rows = _number(item)
        if rows in (0, 1) or str(item).lower() == "none":
            continue
        if rows is not None and rows >= 2:
            periods.append(float(rows))
        elif rows is None and isinstance(item, str):
            durations.parse(item)
            periods.append(item.strip())
        else:
            raise OffbeatError(f"A period is at least 2 rows, a duration such as '1d', or 'none', not {item!r}.")
    return tuple(periods)


def _zone(given: Any) -> str:
    try:
        return zoneinfo.ZoneInfo(str(given)).key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise OffbeatError(f"{given!r} is not a time zone such as 'UTC' or 'Europe/Berlin'.") from None


def _holidays(given: Any) -> tuple[str, ...] | None:
    entries = []
    for item in given.split(",") if isinstance(given, str) else _several(given):
        text = str(item).strip()
        try:
            entries.append(text if _COUNTRY.fullmatch(text) else dt.datetime.fromisoformat(text).date().isoformat())
        except ValueError:
            raise OffbeatError(
                f"holidays takes a country code such as 'US' or 'DE-BY', or dates such as 2025-12-25, not {text!r}."
            ) from None
    return tuple(entries) or None


def _min_change(given: Any) -> float | str:
    is_share = isinstance(given, str) and given.strip().endswith("%")
    size = _number(given.strip()[:-1] if is_share else given)
    if size is None or size < 0:
        raise OffbeatError(f"min_change must be a positive number or a share such as '5%', not {given!r}.")
    return f"{size}%" if is_share else float(size)


_SETTLERS: dict[str, Callable[[Any], object]] = {
    "budget": _budget,
    "time": _time,
    "value": _columns,
    "by": _columns,
    "reference": lambda given: _moment(given, "reference"),
    "period": _periods,
    "tz": _zone,
    "holidays": _holidays,
    "min_change": _min_change,
    "ignore": _ranges,
    "given": _columns,
    "peers": _peers,
    "limit": _limit,
    "horizon": lambda given: _length(given, "horizon"),
    "since": lambda given: _moment(f"{given.total_seconds()}s" if isinstance(given, dt.timedelta) else given, "since"),
    "min_duration": lambda given: _length(given, "min_duration"),
    "step": lambda given: _length(given, "step"),
}
