"""The names that mark a counter."""

import re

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
