"""The names that mark a counter, and the words for its events."""

import re

from offbeat import durations
from offbeat.reasons import figures

_LABELS = re.compile(r"\{.*\}")
_SUFFIX = re.compile(r"[_.](total|count|counter|sum|bucket)(/|$)", re.IGNORECASE)


def names_counter(*names: str) -> bool:
    """Whether any of a series' names, its own or its column's, ends as a counter's does.

    >>> names_counter('http_requests_total{code="200"}'), names_counter("web-1/jobs.count")
    (True, True)
    >>> names_counter('disk_used{job="a_total/b"}'), names_counter("rate(http_requests_total{}[5m])")
    (False, False)
    """
    return any(_SUFFIX.search(_LABELS.sub("", name)) for name in names)


def rate_name(step: float | None) -> str:
    """`step` is in microseconds, or None without times."""
    return f"rate per {'row' if step is None else durations.describe(step).removeprefix('1 ')}"


def counter_reason(reason: str, step: float | None, rate: float, before: float, total: float) -> str:
    """Reword a method's `reason`, given the rate at the event's peak and the readings that it lies between.

    >>> counter_reason("spiked to 400 where 100 was expected", 5 * durations.MINUTE, 400, 5000, 5400)
    'rate per 5 minutes: spiked to 400 where 100 was expected'
    >>> counter_reason("dropped to -30 where 100 was expected", None, -30, 5000, 4970)
    'counter fell from 5,000 to 4,970, which is no reset'
    >>> counter_reason("dropped to -5,000 where 100 was expected", None, -5000, 5000, 5200)
    'counter fell from 5,000 to 0 and came back, which is no reset'
    """
    if not rate < 0:
        return f"{rate_name(step)}: {reason}"
    # Live, a false reset shows only on the row that comes back, whose rate is then the whole fall.
    low, remark = (total, "") if total < before else (before + rate, " and came back")
    return "counter fell from {} to {}{}, which is no reset".format(*figures(before, low), remark)
