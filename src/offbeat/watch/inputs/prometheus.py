"""Range queries against a Prometheus-compatible API, in chunks on one fixed grid."""

import json
import time
from dataclasses import dataclass, field
from itertools import chain
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats, Ints
from offbeat._core.durations import SECOND
from offbeat._core.errors import OffbeatError
from offbeat.watch.client import BusyError, Client, Response, TooMuchError
from offbeat.watch.config import Prometheus
from offbeat.watch.inbox import FIRST_DELAY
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
_TOO_MUCH = (400, 413, 422, 503, 504)
"""Mimir refuses a long range with a 400. One for any other reason comes for a single step too."""
_HINTS = ("PromQL info", "PromQL warning")
"""Warnings about the query, and not about the data that it found."""
_BUSY_TRIES = 5
SKEW_SECONDS = 30
"""Clocks that differ by less are taken to agree. A server tells its own to the second, and a while after it asked."""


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
    given: list[list["Reply"]] = field(default_factory=list)
    """For each query that this one is given, the replies that cover the same range."""

    @property
    def is_empty(self) -> bool:
        return not (self.names or self.histograms or self.partial)


class RangeReader:
    def __init__(self, settings: Prometheus, source: Source) -> None:
        self.client, self._source = Client("prometheus", settings.url, settings), source
        self.delay = settings.delay
        self.skew = 0.0
        """The seconds by which this machine's clock is ahead of the server's, if they do not agree."""
        self._steps, self._most_steps = 1, MOST_STEPS
        self._most_series = 1
        self._names: dict[tuple[tuple[str, str], ...], str] = {}
        self._metrics: list[dict[str, str]] = []
        self._coded: tuple[list[str], NDArray[np.int32]] = [], np.zeros(0, np.int32)

    def edge(self, now: float) -> int:
        """The newest tick of the grid whose samples should all have arrived by a Unix time."""
        return (round((now - max(self.skew, 0)) * SECOND) - self.delay) // self._source.step * self._source.step

    def expect(self, series: int) -> None:
        """Size the chunks for at least this many series."""
        self._most_series = max(self._most_series, series)

    def read(self, first: int, last: int) -> Reply:
        """As much of a range as suits one request."""
        steps = max(min(self._steps, self._most_steps, MOST_VALUES // self._most_series), 1)
        last = min(last, first + (steps - 1) * self._source.step)
        try:
            reply = self._parsed(self._content(self._ask(first, last)), first, last)
        except (TooMuchError, BusyError) as error:
            asked = (last - first) // self._source.step + 1
            if asked > 1:
                self._steps, self._most_steps = max(asked // _GROWTH, 1), asked // 2
            if asked == 1 or isinstance(error, BusyError):
                raise
            return self.read(first, last)
        self._steps = steps * _GROWTH if steps * _GROWTH <= _QUICK_STEPS else 2 * steps
        # What was too much once may have been so only by chance.
        self._most_steps = min(self._most_steps + self._most_steps // _GROWTH + 1, MOST_STEPS)
        if last > first:
            self.expect(len(reply.names))
        return reply

    def read_patiently(self, first: int, last: int) -> Reply:
        """As `read`, for a caller that gives up at the first failure. It waits for a busy server a few times."""
        for _ in range(_BUSY_TRIES):
            try:
                return self.read(first, last)
            except BusyError as error:
                time.sleep(error.seconds)
        return self.read(first, last)

    def _ask(self, first: int, last: int) -> Response:
        """Some proxies allow only GET, and none allows a long address."""
        times = {"start": first, "end": last, "step": self._source.step}
        asked = {"query": self._source.expr} | {key: _seconds(ticks) for key, ticks in times.items()}
        # VictoriaMetrics would hide the newest 30 seconds, which `delay` is there for. Others ignore this.
        asked["latency_offset"] = "0.001"
        began, is_long = time.time(), len(self._source.expr) > _LONGEST_GET
        answer = self.client.request("POST" if is_long else "GET", _PATH, **{"data" if is_long else "params": asked})
        if (date := answer.date) is not None:
            skew = min(max(began, date), time.time()) - date
            self.skew = skew if abs(skew) > SKEW_SECONDS else 0.0
        return answer

    def _content(self, answer: Response) -> dict[str, Any]:
        try:
            content = json.loads(answer.body)
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            content = {}
        if answer.status != 200 or content.get("status") == "error":
            refusal = self.client.refusal(answer, str(content.get("error", "")))
            if answer.status == 429 or answer.wait:
                raise BusyError(refusal, answer.wait or FIRST_DELAY)
            raise (TooMuchError if answer.status in _TOO_MUCH and content else OffbeatError)(refusal)
        return dict(content)

    def _parsed(self, content: dict[str, Any], first: int, last: int) -> Reply:
        try:
            if content["data"]["resultType"] != "matrix":
                raise KeyError
            results = content["data"]["result"] or []
            series = [each for each in results if each.get("values")]
            names, codes = self._named([each["metric"] for each in series])
            own = [each["values"] for each in series]
            counts, cells = np.fromiter(map(len, own), np.int64), list(chain.from_iterable(chain.from_iterable(own)))
            seconds, values = np.fromiter(map(float, cells), np.float64).reshape(counts.sum(), 2).T.copy()
            if not (np.abs(seconds) < _LAST_SECOND).all():
                raise ValueError
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            raise OffbeatError(
                f"The reply from {self.client.title} is not a range of samples: check its url."
            ) from None
        ticks = np.round(seconds * 1000).astype(np.int64) * (SECOND // 1000)
        said = content.get("warnings") or []
        warnings = [
            text for text in map(str, said if isinstance(said, list) else [said]) if not text.startswith(_HINTS)
        ]
        warnings += ["isPartial"] * bool(content.get("isPartial"))
        partial = (self.client.quoted(warnings[0]) or "a warning") if warnings else None
        histograms = sum(map(bool, map(methodcaller("get", "histograms"), results)))
        values[np.isinf(values)] = np.nan
        return Reply(first, last, names, codes.repeat(counts), ticks, values, partial, histograms)

    def _named(self, metrics: list[dict[str, str]]) -> tuple[list[str], NDArray[np.int32]]:
        """The distinct names, and the place of each label set's. A reply has the last one's, or nearly."""
        if metrics != self._metrics:
            keys, known = [tuple(metric.items()) for metric in metrics], self._names
            names = [known.get(key) or self._source.series_name(dict(key)) for key in keys]
            places = {name: place for place, name in enumerate(dict.fromkeys(names))}
            self._coded = list(places), np.array([places[name] for name in names], np.int32)
            self._names, self._metrics = dict(zip(keys, names, strict=True)), metrics
        return self._coded


def _seconds(ticks: int) -> str:
    return f"{ticks / SECOND:.3f}".removesuffix(".000")
