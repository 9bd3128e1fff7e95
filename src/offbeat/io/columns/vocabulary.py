"""What column names say about their columns."""

import re
import unicodedata
from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# In order of preference, for tables that hold several.
TIMES = (
    _set("timestamp timestamps datetime datetimes zeitstempel horodatage timegenerated"),
    _set("time times ts ds epoch unixtime unix zeit uhrzeit heure hora tijd"),
    _set("date dates datum fecha"),
)
YEARS = _set("year years yr jahr annee ano")
LIKELY_YEARS = (1500, 2100)
COUNTS_OF_TIME = _set("t step timestep tick day week month quarter period elapsed cycle iteration yearmonth")
CALENDAR_PARTS = YEARS | _set("month day hour minute second week quarter weekday dayofweek dow dayofyear weekofyear")
ELAPSED = _set("x s sec secs seconds ms millis minutes hours days")
VALUES = _set("value values val y reading measurement wert valeur valor")
SERIES = _set(
    "series metric name host hostname instance server node pod container service job app device sensor meter machine "
    "asset tag tagname channel station site location region zone country city store shop product item sku customer "
    "symbol ticker key variable field signal kpi group category entity endpoint queue cluster namespace line uniqueid "
    "table"
)
# Keys when they hold text, but as likely a metric when they hold numbers.
MEASURABLE = _set("metric sensor meter channel variable field signal kpi queue line job key tag group zone pod")
REMARKS = _set(
    "comment comments note notes remark remarks description message text annotation status state quality flag flags "
    "unit units uom weekday dayofweek dayname dow day month holiday event operator shift mode timezone tz extra result"
)
# Cells that show their column to be about rows, whatever its name.
STATES = _set(
    "on off yes no ok good bad open closed normal running stopped warning error mon tue wed thu fri sat sun "
    "monday tuesday wednesday thursday friday saturday sunday"
)
LABELS = _set(
    "label labels anomaly anomalies anomalous outlier outliers groundtruth truth gt changepoint attack class ytrue "
    "anomalylabel truelabel"
)
MAYBE_LABELS = _set("target fault failure incident event flag holiday weekend")
ROW_NUMBERS = _set("index idx row rownumber rownum rownr no nr seq sequence record recno sample uuid guid")
OF_ROWS = _set("row record event request trace span transaction message log entry reading sample measurement order")


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """The words of a name, without a unit in brackets.

    >>> words("sensorID"), words("Time (UTC)")
    (('sensor', 'id'), ('time',))
    """
    bare = re.sub(r"(?<=.)[(\[].*[)\]]", "", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare)
    return tuple(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced.lower()))))


@lru_cache(maxsize=2**16)
def key(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return "".join(words(name))


def folded(name: str) -> str:
    """A name without case or spaces. Unlike its `key`, it keeps a unit and punctuation."""
    return "".join(name.casefold().split())


@lru_cache(maxsize=2**16)
def time_rank(name: str) -> int | None:
    """0 for the surest names of a time column, and None for names that are none."""
    return next((rank for rank, names in enumerate(TIMES) if key(name) in names), None)


def hints_at_time(name: str) -> bool:
    """True of created_at and event_time, but also of response_time."""
    in_words = not {"at", "when", "created", "updated", "recorded", "clock"}.union(*TIMES).isdisjoint(words(name))
    return in_words or key(name) in COUNTS_OF_TIME or bool(re.search("time|stamp|epoch", key(name)))


def is_id(name: str) -> bool:
    return words(name)[-1:] == ("id",)


def numbers_rows(name: str) -> bool:
    """Whether the name is that of a row's number or id, rather than of a series'."""
    blank = name == "#" or words(name)[:1] == ("unnamed",)
    return blank or key(name) in ROW_NUMBERS or (is_id(name) and key(name).removesuffix("id") in OF_ROWS)


def is_remark(name: str) -> bool:
    """Whether the name is that of text about a row."""
    return key(name) in REMARKS or key(name) in LABELS or numbers_rows(name) or "comment" in words(name)


def surely_names_series(name: str) -> bool:
    """True of host and sensor_id, but not of id or user_name, which may differ in every row."""
    return key(name) in SERIES or key(name).removesuffix("id").removesuffix("name") in SERIES


def names_series(name: str) -> bool:
    return not numbers_rows(name) and (key(name) in SERIES or words(name)[-1:] in (("id",), ("name",)))
