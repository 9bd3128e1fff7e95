"""Range queries against a Prometheus-compatible API, in chunks on one fixed grid."""

import json
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.arrays import Floats, Ints
from offbeat.durations import SECOND
from offbeat.errors import OffbeatError
from offbeat.watch.client import Answer, Client, TooMuchError
from offbeat.watch.config import Prometheus
from offbeat.watch.sources import Source

MOST_STEPS = 10_000
"""Prometheus refuses more than 11,000."""
MOST_VALUES = 500_000
"""In one reply, as far as the number of series is known."""
_GROWTH = 8
"""A chunk is at most this many times the last, since history may hold more series than have been seen."""
_QUICK_STEPS = _GROWTH**3
"""Beyond this, it only doubles."""
_LAST_SECOND = 2**40
"""A later time would overflow as a tick."""
_PATH = "/api/v1/query_range"
_LONGEST_GET = 1_000
_TOO_MUCH = (422, 503, 504)


@dataclass
class Reply:
    """The points of one query from `first` to `last`, both included, series by series and in order of time."""

    first: int
    last: int
    names: list[str]
    codes: NDArray[np.int32]
    ticks: Ints
    values: Floats
    partial: str | None = None
    """What the server said, if there may be more than it sent."""
    histograms: int = 0


class RangeReader:
    def __init__(self, settings: Prometheus, source: Source) -> None:
        self.client, self._source = Client("prometheus", settings.url, settings), source
        self._delay = settings.delay
        self._steps = 1
        self._most_series = 1
        self._names: dict[tuple[tuple[str, str], ...], str] = {}

    def edge(self, now: float) -> int:
        """The newest tick of the grid whose samples should all have arrived by a Unix time."""
        return (round(now * SECOND) - self._delay) // self._source.step * self._source.step

    def expect(self, series: int) -> None:
        """Size the chunks for at least this many series."""
        self._most_series = max(self._most_series, series)

    def read(self, first: int, last: int) -> Reply:
        """As much of a range as suits one request."""
        steps = max(min(self._steps, MOST_STEPS, MOST_VALUES // self._most_series), 1)
        last = min(last, first + (steps - 1) * self._source.step)
        try:
            reply = self._parsed(self._content(self._ask(first, last)), first, last)
        except TooMuchError:
            self._steps = max((last - first) // self._source.step // _GROWTH, 1)
            if last == first:
                raise
            return self.read(first, last)
        self._steps = steps * _GROWTH if steps * _GROWTH <= _QUICK_STEPS else 2 * steps
        if last > first:
            self.expect(len(reply.names))
        return reply

    def _ask(self, first: int, last: int) -> Answer:
        """Some proxies allow only GET, and none allows a long address."""
        times = {"start": first, "end": last, "step": self._source.step}
        asked = {"query": self._source.expr} | {key: _seconds(ticks) for key, ticks in times.items()}
        if len(self._source.expr) > _LONGEST_GET:
            return self.client.request("POST", _PATH, data=asked)
        return self.client.request("GET", _PATH, params=asked)

    def _content(self, answer: Answer) -> dict[str, Any]:
        try:
            content = json.loads(answer.body)
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            content = {}
        if answer.status != 200 or content.get("status") == "error":
            kind = TooMuchError if answer.status in _TOO_MUCH and content else OffbeatError
            raise kind(self.client.refusal(answer, str(content.get("error", ""))))
        return dict(content)

    def _parsed(self, content: dict[str, Any], first: int, last: int) -> Reply:
        try:
            if content["data"]["resultType"] != "matrix":
                raise KeyError
            results = content["data"]["result"] or []
            series = [each for each in results if each.get("values")]
            names = self._named([each["metric"] for each in series])
            points = list(chain.from_iterable(each["values"] for each in series))
            seconds = np.array([point[0] for point in points], dtype=np.float64)
            values = np.array([point[1] for point in points], dtype=np.float64)
            if not (np.abs(seconds) < _LAST_SECOND).all():
                raise ValueError
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            raise OffbeatError(
                f"The reply from {self.client.title} is not a range of samples: check its url."
            ) from None
        distinct = {name: code for code, name in enumerate(dict.fromkeys(names))}
        codes = np.array([distinct[name] for name in names], np.int32).repeat([len(each["values"]) for each in series])
        ticks = np.round(seconds * 1000).astype(np.int64) * (SECOND // 1000)
        warning = content.get("warnings") or (content.get("isPartial") and "isPartial")
        partial = self.client.quoted(str(warning[0] if isinstance(warning, list) else warning)) if warning else None
        histograms = sum(bool(each.get("histograms")) for each in results)
        values[np.isinf(values)] = np.nan
        return Reply(first, last, list(distinct), codes, ticks, values, partial, histograms)

    def _named(self, metrics: list[dict[str, str]]) -> list[str]:
        """The names of the last reply are remembered, as the next has nearly the same."""
        keys = [tuple(metric.items()) for metric in metrics]
        known = self._names
        self._names = {key: known.get(key) or self._source.series_name(dict(key)) for key in keys}
        return [self._names[key] for key in keys]


def _seconds(ticks: int) -> str:
    return f"{ticks / SECOND:.3f}".removesuffix(".000")
