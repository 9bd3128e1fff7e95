"""Calendar dates as people write them. A column has few distinct dates, so these are read one by one."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from itertools import pairwise

from offbeat._core.errors import OffbeatError

# English, German, French, Spanish, Italian, Dutch and Portuguese, without accents. Any start of three letters counts.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio januari janeiro",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz mrz mars marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_FILLER = re.compile(
    r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b|\b(of|at|de)\b|[年月日년월일]"
)
CENTURY_PIVOT = 69  # as POSIX has it: 69 is 1969, and 68 is 2068
YEARS = range(1000, 3000)


class OpenDateOrderError(OffbeatError):
    """No date shows whether the day or the month comes first."""


@lru_cache(maxsize=65_536)
def parse_date(text: str, order: str) -> date | None:
    """The date in a text, or None. `order` is "dmy", "mdy" or "ymd", and matters only where the text leaves it open.

    >>> [str(parse_date(text, "dmy")) for text in ("03/04/24", "March 4th, 2024", "2024-Q2", "2024-W02")]
    ['2024-04-03', '2024-03-04', '2024-04-01', '2024-01-08']
    """
    plain = unicodedata.normalize("NFKD", _FILLER.sub(" ", text.lower()))
    plain = "".join(letter for letter in plain if not unicodedata.combining(letter))
    if not re.fullmatch(r"[a-z0-9\s/.,'\[\]@-]{4,40}", plain):
        return None
    words, numbers = re.findall(r"[a-z]+", plain), re.findall(r"[0-9]+", plain)
    try:
        found = _named(words, numbers) if words else _numeric(numbers, order, plain)
    except (ValueError, OverflowError):
        return None
    return found if found and found.year in YEARS else None


def _year(digits: str) -> int:
    if len(digits) == 2:
        return int(digits) + (1900 if int(digits) >= CENTURY_PIVOT else 2000)
    return int(digits)


def _numeric(numbers: list[str], order: str, text: str) -> date | None:
    match numbers:
        case [digits] if len(digits) == len("yyyymmdd"):
            return date(int(digits[:4]), int(digits[4:6]), int(digits[6:]))
        case [first, second] if re.search(r"\d[-/ ]+\d", text) and max(len(first), len(second)) == 4:
            year, month = (first, second) if len(first) == 4 else (second, first)
            return date(int(year), int(month), 1)
        case [year, month, day] if len(year) == 4 or order == "ymd":
            return date(_year(year), int(month), int(day))
        case [first, second, year]:
            day, month = (first, second) if order == "dmy" else (second, first)
            return date(_year(year), int(month), int(day))
    return None


def _named(words: list[str], numbers: list[str]) -> date | None:
    if len(numbers) == 2 and len(numbers[0]) == 4:
        numbers = numbers[::-1]
    match words, numbers:
        case [name], [year] if name in MONTHS:
            return date(_year(year), MONTHS[name], 1)
        case [name], [day, year] if name in MONTHS:
            return date(_year(year), MONTHS[name], int(day))
        case ["q"], [quarter, year]:
            return date(_year(year), 3 * int(quarter) - 2, 1)
        case ["m"], [month, year] if len(year) == 4:
            return date(int(year), int(month), 1)
        case ["w"], [week, year] if len(year) == 4:
            return date.fromisocalendar(int(year), int(week), 1)
    return None


def settle_order(texts: Sequence[str], column: str) -> str | None:
    """Whether the day or the month comes first in these distinct dates; None if it makes no difference."""
    readings = [(text, parse_date(text, "dmy"), parse_date(text, "mdy")) for text in texts]
    differing = [text for text, dmy, mdy in readings if dmy != mdy]
    if not differing:
        return None
    if _has_short_year_first(texts):
        return "ymd"
    only_dmy = [text for text, dmy, mdy in readings if dmy and not mdy]
    only_mdy = [text for text, dmy, mdy in readings if mdy and not dmy]
    if only_dmy and only_mdy:
        raise OffbeatError(
            f"Column {column!r} has the day first in {only_dmy[0]!r} but the month first in {only_mdy[0]!r}; "
            "write them all in one order (date_order)."
        )
    if only_dmy or only_mdy:
        return "dmy" if only_dmy else "mdy"
    if all("." in text for text in differing):
        return "dmy"  # no country writes the month first with dots
    even_dmy = _evenly_spaced({dmy for _, dmy, _ in readings if dmy})
    if even_dmy != _evenly_spaced({mdy for _, _, mdy in readings if mdy}) and len(readings) > len(_MONTH_NAMES):
        return "dmy" if even_dmy else "mdy"
    raise OpenDateOrderError(
        f"In column {column!r}, {differing[0]!r} may have the day or the month first; "
        "give the order by setting date_order (--date-order) to dmy or mdy."
    )


def _has_short_year_first(texts: Sequence[str]) -> bool:
    """Whether dates such as 24-01-31 lie close together only when the year comes first."""

    def span(order: str) -> float:
        days = [day.toordinal() for text in texts if (day := parse_date(text, order))]
        return max(days) - min(days) if len(days) > len(texts) / 2 else math.inf

    dashed = sum(bool(re.fullmatch(r"\d\d-\d\d-\d\d", text)) for text in texts) > len(texts) / 2
    return dashed and 10 * span("ymd") < min(span("dmy"), span("mdy"))


def _evenly_spaced(dates: set[date]) -> bool:
    steps = [later - earlier for earlier, later in pairwise(sorted(dates))]
    return bool(steps) and max(steps) < 2 * min(steps)
