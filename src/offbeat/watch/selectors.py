"""Label selectors, as Prometheus writes them, and the ranges of time that are ignored for the series of one."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.arrays import Flags, Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.live.core import Core
from offbeat.detection.live.rules import Rules
from offbeat.detection.result.labels import Labels
from offbeat.io import Clock

_MATCHER = re.compile(r"""\s*([^\s=!~,{}"']+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^\s,"'{}]+)\s*(?:,|$)""")
_MOST_KEPT = 10_000
_BRACED = re.compile(r"\s*([\w.:-]*)\s*\{(.*)\}\s*", re.DOTALL)


class Selector:
    """The braces and the quotes may be left out. A name before the braces is that of a query.

    >>> Selector('cpu{pod=~"web-.*", zone!=us}').matches([{"query": "cpu", "pod": "web-1"}, {"pod": "db"}]).tolist()
    [True, False]
    """

    def __init__(self, text: str) -> None:
        braced = _BRACED.fullmatch(text)
        self._matchers = [("query", "=", braced[1])] if braced and braced[1] else []
        rest = (braced[2] if braced else text).strip()
        try:
            while rest:
                if not (matcher := _MATCHER.match(rest)):
                    raise ValueError
                name, test, written = matcher.groups()
                value = json.loads(written, strict=False) if written[0] == '"' else written.strip("'")
                self._matchers.append((name, test, value))
                rest = rest[matcher.end() :]
            self.matches([{}])
        except (ValueError, pl.exceptions.PolarsError):
            raise OffbeatError(
                f"""{text!r} is not a label selector such as '{{job="shop",pod=~"web-.*"}}'."""
            ) from None

    def matches(self, labels: Sequence[Mapping[str, str]]) -> Flags:
        """A label that is absent is empty."""
        chosen = np.ones(len(labels), np.bool_)
        for name, test, value in self._matchers:
            given = pl.Series([each.get(name, "") for each in labels], dtype=pl.String)
            agrees = given.str.contains(f"^(?s:{value})$") if "~" in test else given == value
            chosen &= agrees.to_numpy() != test.startswith("!")
        return chosen


def selectable(name: str, query: str, labels: Labels) -> dict[str, str]:
    """The labels of a series that a selector may test."""
    return {"series": name} | labels.of(name) | {"query": query}


class Exemption:
    """A range of times that is ignored for some series. `saved` has its `times`, `selector` and `query`."""

    def __init__(self, saved: Mapping[str, Any], clock: Clock) -> None:
        self._rules, self._query = Rules(Options.of(ignore=[saved["times"]]), clock), saved["query"]
        self._selector = Selector(saved["selector"])
        self._selected: dict[str, bool] = {}

    def covers(self, ticks: Ints) -> Flags:
        return self._rules.excused(ticks) > self._rules.excused(ticks - 1)

    def selects(self, names: Sequence[str], labels: Labels) -> Flags:
        if new := [name for name in names if name not in self._selected]:
            matches = self._selector.matches([selectable(name, self._query, labels) for name in new])
            # Series come and go, so the verdicts on those that were not asked about are dropped now and then.
            kept = (
                {name: self._selected.get(name, False) for name in names} if len(self._selected) > _MOST_KEPT else None
            )
            self._selected = (kept or self._selected) | dict(zip(new, matches.tolist(), strict=True))
        return np.array([self._selected[name] for name in names], dtype=np.bool_)

    def ignores(self, monitor: Core, slots: Ints, ticks: Ints) -> Flags:
        """Which of a monitor's rows."""
        ignored = self.covers(ticks)
        if ignored.any():
            distinct, places = np.unique(slots[ignored], return_inverse=True)
            ignored[ignored.copy()] = self.selects(monitor.fleet.names_at(distinct), monitor.labels)[places]
        return ignored
