"""Events of different series that start closer together than chance would bring them are one incident.

This is DBSCAN on the starts, one event at a time, with the density that counts taken from the fleet's own rate of
events. So an incident grows for as long as events keep starting, and a late one joins it.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from offbeat._core.arrays import Ints
from offbeat.detection.events import Event

TOGETHER, FURTHEST = 2.5, 10.5
"""The steps within which events are neighbours: at least, and in the quietest fleet."""
CHANCE = 0.1
"""How many incidents unrelated events may form over the whole fleet, and how many of them may stray into each."""
REMEMBERED = 8
"""The latest events of each series, which a running fleet can still group."""
_CELLS_PER_STEP = 4
_FEW = 16  # so few neighbours are counted exactly


@dataclass
class _Cell:
    """The events that start at about one time."""

    series: Counter[str] = field(default_factory=Counter)
    loose: dict[str, None] = field(default_factory=dict)
    incident: int | None = None
    """Which the cell is dense enough to pass on."""


class Incidents:
    """Groups the events of a running fleet. The result depends only on the order in which they are first added."""

    def __init__(self, *, by_raising: bool = False) -> None:
        self._by_raising = by_raising  # for events whose start may yet move
        self._events: dict[str, Event] = {}
        self._places: dict[str, dict[str, int]] = {}  # by series, the cell of each remembered event
        self._members: dict[int, dict[str, None]] = {}
        self._cells: dict[int, _Cell] = {}
        self._keys: list[int] = []
        self._count = self._loose = 0
        self.span: tuple[int, int] | None = None
        """The first and last tick of the time in which the events came. It grows to hold them."""
        self._background: int | None = None

    def add(self, events: Iterable[Event], step: float) -> list[Event]:
        """New or changed events of series with this step, each with its incident; and those that they drew into one."""
        changed: dict[str, Event] = {}
        for event in events:
            for each in self.follow([event]) if event.id in self._events else self._place(event, step):
                changed[each.id] = each
        return list(changed.values())

    def follow(self, events: Iterable[Event]) -> list[Event]:
        """Take note of how events stand now, without grouping any. Returns them with their incidents."""
        followed = []
        for event in events:
            if known := self._events.get(event.id):
                event = self._events[event.id] = _within(event, known.incident)
                self._release(event.id)
            followed.append(event)
        return followed

    def members(self, incident: int) -> list[Event]:
        """As far as they are remembered."""
        return [self._events[identity] for identity in self._members.get(incident, ())]

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            while self._places.get(name):
                self._drop_oldest(name)
            self._places.pop(name, None)

    def to_json(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """Of all series, or of some."""
        kept = []
        for event in self._events.values():
            if names is None or event.series in names:
                key = self._places.get(event.series, {}).get(event.id)
                kept.append([vars(event), key, None if key is None else self._cells[key].incident])
        return {"events": kept, "count": self._count, "loose": self._loose, "span": self.span}

    @classmethod
    def from_json(cls, *parts: Mapping[str, Any], by_raising: bool = False) -> Self:
        """Where the parts differ, the last counts."""
        incidents = cls(by_raising=by_raising)
        for fields, key, passed_on in {each[0]["id"]: each for part in parts for each in part["events"]}.values():
            event = Event(**fields | {"channels": tuple(fields["channels"])})
            incidents._keep(event, key)
            if key is not None:
                incidents._cells[key].incident = passed_on
        incidents._count = max((part["count"] for part in parts), default=0)
        if parts:
            incidents._loose, incidents.span = parts[-1]["loose"], parts[-1]["span"] and tuple(parts[-1]["span"])
        return incidents

    @classmethod
    def looking_back(cls, events: Sequence[Event], first: Ints, last: Ints, steps: Ints) -> list[Event]:
        """The same events with their incidents, the widest first. Each series has `steps` from `first` to `last`."""
        if len(first) < 2 or not (spans := (last - first)[last > first]).size:
            return list(events)
        span, step = float(np.median(spans)), float(np.median(spans / np.maximum(steps[last > first], 1)))
        background, found = len(events), {}
        # What one round has grouped no longer counts as chance in the next.
        for _ in range(3):
            incidents = cls()
            incidents.span, incidents._background = (0, round(span)), background
            ordered = sorted(events, key=lambda event: (event.start, event.id))
            found = {event.id: event for event in incidents.add(ordered, step) if event.incident}
            if background <= max(len(events) - len(found), 1):
                break
            background = max(len(events) - len(found), 1)
        widths = Counter(incident for incident, _ in {(each.incident, each.series): 0 for each in found.values()})
        numbers = {incident: number for number, (incident, _) in enumerate(widths.most_common(), start=1)}
        return [_within(each, numbers[found[each.id].incident]) if each.id in found else each for each in events]

    def _place(self, event: Event, step: float) -> list[Event]:
        start = event.raised if self._by_raising else event.start
        key = start - start % max(int(step) // _CELLS_PER_STEP, 1)
        if self._background is None:
            first, last = self.span or (start, start)
            self.span = min(first, start), max(last, event.raised)
        if len(self._places.get(event.series, ())) >= REMEMBERED:
            self._drop_oldest(event.series)
        self._keep(_within(event, None), key)
        self._loose += 1
        incident, dense = self._cells[key].incident, [self._cells[key]]
        if incident is None:
            incident, dense = self._survey(key, step)
        if incident is None:
            return [self._events[event.id]]
        joining = [identity for cell in dense for identity in cell.loose] or [event.id]
        for identity in joining:
            joined = self._events[identity] = _within(self._events[identity], incident)
            del self._cells[self._places[joined.series][identity]].loose[identity]
            self._members.setdefault(incident, {})[identity] = None
        self._loose -= len(joining)
        return [self._events[identity] for identity in joining]

    def _survey(self, key: int, step: float) -> tuple[int | None, list[_Cell]]:
        """The incident that a cell lies in or near, if any, and the cells around it if they are dense."""
        assert self.span is not None
        span = max(self.span[1] - self.span[0], step)
        loose, close = self._background or self._loose, self._near(key, TOGETHER * step)
        quiet = CHANCE * span / max(loose - sum(len(cell.loose) for cell in close), 1)
        reach = min(max(quiet, TOGETHER * step), FURTHEST * step)
        rate, near = CHANCE * step / quiet, self._near(key, reach)
        # In a busy fleet, a time with no more events than usual is part of nothing.
        close, near = (
            [cell for cell in cells if _poisson_tail(len(cell.series), rate) <= CHANCE] for cells in (close, near)
        )
        if not any(cell is self._cells[key] for cell in close):
            return None, []
        incident = next((cell.incident for cell in (*close, *near) if cell.incident), None)
        for cells, window in ((near, reach), (close, TOGETHER * step)):
            # Where strays are common, an incident's own events must not carry it on from one stray to the next.
            fresh = cells if quiet >= reach else [cell for cell in cells if not cell.incident]
            if _is_dense(fresh, loose, window / span):
                self._count += incident is None
                self._cells[key].incident = incident = incident or self._count
                return incident, cells
        return incident, []

    def _near(self, key: int, window: float) -> list[_Cell]:
        keys = self._keys[bisect_left(self._keys, key - window) : bisect_right(self._keys, key + window)]
        return [self._cells[each] for each in keys]

    def _keep(self, event: Event, key: int | None) -> None:
        self._events[event.id] = event
        if event.incident:
            self._members.setdefault(event.incident, {})[event.id] = None
        if key is not None:
            if key not in self._cells:
                self._cells[key] = _Cell()
                insort(self._keys, key)
            self._places.setdefault(event.series, {})[event.id] = key
            self._cells[key].series[event.series] += 1
            if not event.incident:
                self._cells[key].loose[event.id] = None

    def _drop_oldest(self, name: str) -> None:
        identity = next(iter(self._places[name]))
        key = self._places[name].pop(identity)
        cell = self._cells[key]
        cell.loose.pop(identity, None)
        cell.series[name] -= 1
        if not cell.series[name]:
            del cell.series[name]
        if not cell.series:
            del self._cells[key], self._keys[bisect_left(self._keys, key)]
        self._release(identity)

    def _release(self, identity: str) -> None:
        """An event is kept while it is in a cell, or open and so to be heard of again."""
        event = self._events[identity]
        if not event.open and identity not in self._places.get(event.series, ()):
            del self._events[identity]
            if event.incident:
                del self._members[event.incident][identity]
                if not self._members[event.incident]:
                    del self._members[event.incident]


def first_of(members: Iterable[Event]) -> str:
    """The series that moved first. Among equals it is the one that was raised first, and then the strongest."""
    return min(members, key=lambda event: (event.start, event.raised, -strength(event), event.series)).series


def strength(event: Event) -> float:
    return 0.0 if math.isnan(event.score) else event.score


def shared_labels(labels: Sequence[Mapping[str, str]]) -> list[str]:
    """Those that over half of some series have.

    >>> shared_labels([{"zone": "eu", "pod": "a"}, {"zone": "eu", "pod": "b"}, {"zone": "us", "pod": "c"}])
    ['zone=eu']
    """
    counts = Counter(pair for each in labels for pair in each.items())
    return [f"{key}={value}" for (key, value), count in counts.most_common() if 2 * count > len(labels)]


def _within(event: Event, incident: int | None) -> Event:
    return event if event.incident == incident else replace(event, incident=incident)


def _is_dense(cells: list[_Cell], loose: int, share: float) -> bool:
    """Whether these cells, which span a `share` of all time, hold more series than chance gives of `loose` events."""
    series = sum(len(cell.series) for cell in cells)
    if series <= _FEW:
        series = len({name for cell in cells for name in cell.series})
    events = max(loose - sum(len(cell.loose) for cell in cells), 0) + series
    return series > 1 and events * _poisson_tail(series - 1, (events - 1) * share) <= CHANCE


def _poisson_tail(count: int, mean: float) -> float:
    """A close upper bound on the chance of at least `count`: the first term, and a geometric series after it."""
    if count + 1 <= mean:
        return 1.0
    return math.exp(count * math.log(mean) - mean - math.lgamma(count + 1)) / (1 - mean / (count + 1))
