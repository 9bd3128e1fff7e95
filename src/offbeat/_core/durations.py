"""Lengths of time and recurring ranges, as people write them and as microseconds."""

import re
from functools import lru_cache
from typing import NamedTuple

from offbeat._core.errors import OffbeatError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 31_556_952 * SECOND
"""The mean Gregorian year, of 365.2425 days."""
MONTH = YEAR // 12
QUARTER = 3 * MONTH
LONGEST = 100_000 * YEAR
"""Leaves room to add a duration to any time within 64 bits."""

NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]{1,3})?"

# The first spelling is the one that we write.
_SPELLINGS = {
    YEAR: ("year", "y", "yr", "yrs", "yearly"),
    QUARTER: ("quarter", "q", "quarterly"),
    MONTH: ("month", "mo", "monthly"),
    WEEK: ("week", "w", "wk", "wks", "weekly"),
    DAY: ("day", "d", "daily"),
    HOUR: ("hour", "h", "hr", "hrs", "hourly"),
    MINUTE: ("minute", "m", "min", "mins"),
    SECOND: ("second", "s", "sec", "secs"),
    1_000: ("millisecond", "ms"),
    1: ("microsecond", "us", "µs"),
}
_UNITS = {word: length for length, words in _SPELLINGS.items() for word in (*words, f"{words[0]}s")}
_MOST_WHOLE = 200
"""Beyond this many of a unit, a fraction of the next reads better."""
_PART = re.compile(rf"\s*(?:({NUMBER})\s*)?([a-zµ]+)\s*")

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAMED_DAYS = {"": "mon-sun", "day": "mon-sun", "daily": "mon-sun", "weekday": "mon-fri", "weekend": "sat-sun"}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "last": -1}
_FILLERS = re.compile(r"\b(?:the|of|each|every|on|from|month|monthly)\b")
_TIME_OF_DAY = re.compile(r"(?:^|[\s,]+)([01]?[0-9]|2[0-4]):([0-5][0-9])$")


def parse(text: str) -> int:
    """The microseconds in a duration. `m` is a minute and `mo` a month, as in Prometheus and Polars.

    >>> parse("1h30m") // MINUTE, parse("4 weeks") // DAY, parse("day") // HOUR
    (90, 28, 24)
    """
    if re.search(r"[0-9]\s*M(?![a-zA-Z])", text):
        raise OffbeatError(f"In {text!r}, 'M' could be minutes or months: write 'min' or 'mo'.")
    lowered, position, total = text.lower(), 0, 0.0
    while position == 0 or position < len(lowered):
        part = _PART.match(lowered, position)
        if part is None or part[2] not in _UNITS or (position > 0 and part[1] is None):
            raise OffbeatError(f"{text!r} is not a duration such as '5min', '1h30m', 'day' or '4 weeks'.")
        total += float(part[1] or 1) * _UNITS[part[2]]
        position = part.end()
    if not 1 <= total <= LONGEST:
        raise OffbeatError(f"The duration {text!r} must be between a microsecond and 100,000 years.")
    return round(total)


def is_duration(text: object) -> bool:
    """Whether it is made of nothing but lengths, as no time is."""
    return (
        isinstance(text, str)
        and all(part[2] in _UNITS for part in _PART.finditer(text.lower()))
        and not _PART.sub("", text.lower())
    )


@lru_cache(maxsize=256)
def describe(microseconds: float) -> str:
    """A duration in the largest unit that holds it a whole number of times, or else to three digits.

    >>> describe(90 * MINUTE), describe(WEEK), describe(1.2345 * DAY)
    ('90 minutes', '1 week', '1.23 days')
    """
    fitting = [length for length in _SPELLINGS if length <= microseconds] or [1]
    whole = [length for length in fitting[:2] if microseconds % length == 0 and microseconds / length < _MOST_WHOLE]
    # Three weeks and a bit reads better in days, and nobody counts in fractions of a quarter.
    unit = whole[0] if whole else next(length for length in fitting if length not in (QUARTER, MONTH, WEEK))
    count = microseconds / unit
    figure = f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
    return f"{figure} {_SPELLINGS[unit][0]}{'' if figure == '1' else 's'}"


class Recurrence(NamedTuple):
    """From `start` after the midnight of certain days until just before `stop`, which may lie in the next day."""

    weekdays: frozenset[int]
    """Monday is 0."""
    nth: int
    """Which of those days in each month: 1 is the first, -1 the last, and 0 all."""
    start: int
    stop: int


def recurrence(first: str, last: str | None = None) -> Recurrence | None:
    """The range that recurs from `first` to `last`, or None if `first` names no recurring days.

    >>> rule = recurrence("last day of each month 20:00", "24:00")
    >>> len(rule.weekdays), rule.nth, rule.start // HOUR, rule.stop // HOUR
    (7, -1, 20, 24)
    """
    text = first.lower().strip()
    opening = _TIME_OF_DAY.search(text)
    words = _FILLERS.sub(" ", text[: opening.start()] if opening else text).split()
    if not words:
        return None
    nth = _ORDINALS[words.pop(0)] if words[0] in _ORDINALS else 0
    if len(words) == 2 and words[0] == "day" and words[1] in map(str, range(1, 32)):
        nth = int(words.pop())
    if not (weekdays := _weekdays("".join(words))):
        return None
    if last is None or (last == first and not opening):
        return Recurrence(weekdays, nth, 0, DAY)
    if not (opening and (closing := _TIME_OF_DAY.fullmatch(last.strip()))):
        raise OffbeatError(f"A recurring range is like 'sat,sun' or 'mon-fri 22:00..06:00', not '{first}..{last}'.")
    start, stop = (int(time[1]) * HOUR + int(time[2]) * MINUTE for time in (opening, closing))
    return Recurrence(weekdays, nth, start, stop + DAY * (stop <= start))


def _weekdays(text: str) -> frozenset[int]:
    """Those in a text such as "mon-wed,saturdays", or none if it is anything else."""
    days: set[int] = set()
    for part in _NAMED_DAYS.get(text.removesuffix("s"), text).split(","):
        ends = [
            next((day for day, name in enumerate(_WEEKDAYS) if len(end) > 2 and f"{name}s".startswith(end)), -1)
            for end in part.split("-")
        ]
        if -1 in ends or len(ends) > 2:
            return frozenset()
        days.update(day % 7 for day in range(ends[0], ends[0] + (ends[-1] - ends[0]) % 7 + 1))
    return frozenset(days)
