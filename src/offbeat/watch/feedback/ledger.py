"""The feedback that is in force, and which events it keeps out of the log."""

import math
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from offbeat._core.reasons import counted, listed
from offbeat.detection.events import Event
from offbeat.watch.storage.store import Store

LARGER, LONGER = 1.5, 2.0
"""An event is like a dismissed one unless it departs this many times as far, or lasts this many times as long."""
SPARE_STEPS = 2
ACCEPT_SECONDS = 14 * 86_400
"""For so long, what was learned before an accepted change is kept."""


@dataclass
class Suppression:
    """Keeps events of one series from being raised: the event that feedback closed, and after a dismissal its like."""

    monitor_id: str
    raised: int
    until: int | None = None
    """For an ignored range, its last tick. The rest are for a dismissal."""
    sort: str = ""
    size: float = 0.0
    length: int = 0
    step: int = 1

    @classmethod
    def like(cls, event: Event, monitor_id: str, step: int) -> "Suppression":
        return cls(monitor_id, event.raised, None, _sort(event), _size(event), event.end - event.start, step)

    def covers(self, event: Event) -> bool:
        is_same = self.is_about(event)
        if self.until is not None:
            return is_same and event.end <= self.until
        is_brief = event.end - event.start <= LONGER * (self.length + self.step) + (SPARE_STEPS - 1) * self.step
        return _size(event) <= LARGER * self.size and (is_same or (is_brief and _sort(event) == self.sort))

    def is_about(self, event: Event) -> bool:
        return (event.id, event.raised) == (self.monitor_id, self.raised)


def _sort(event: Event) -> str:
    return f"{event.kind if event.kind in ('gap', 'forecast') else 'anomaly'} {event.direction}"


def _size(event: Event) -> float:
    return 0.0 if math.isnan(size := abs(event.value - event.expected)) else size


@dataclass
class Feedback:
    action: str
    events: list[str] = field(default_factory=list)
    """The ids of those that it was given on, or has closed."""
    series: list[str] = field(default_factory=list)
    suppressions: list[Suppression] = field(default_factory=list)
    """One for each of `series`, except after accept."""
    times: list[Any] = field(default_factory=list)
    """For ignore: the range, which holds for the series of these queries that match the selector."""
    queries: list[str] = field(default_factory=list)
    selector: str = ""
    given: float = field(default_factory=time.time)
    number: int = 0

    @property
    def subject(self) -> str:
        if self.action != "ignore":
            return listed(self.events)
        scope = self.selector or ("all series" if self.queries == ["-"] else f"query {listed(self.queries)}")
        return f"{self.times[0]} to {self.times[1]} for {scope}"


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._count: int = store.records("counter").get("feedback", 0)
        self.items = {each.number: each for each in read_feedback(store)}
        self._index()

    def add(self, feedback: Feedback) -> str:
        """Returns how to take it back."""
        self._count = feedback.number = self._count + 1
        self._store.put("counter", "feedback", self._count)
        self.items = self.items | {feedback.number: feedback}  # Pages read it meanwhile.
        self._save(feedback)
        self._index()
        return f"This is feedback {feedback.number}, and can be undone."

    def remove(self, feedback: Feedback) -> None:
        self.items = {number: each for number, each in self.items.items() if each is not feedback}
        self._store.put("feedback", str(feedback.number), None)
        for name in feedback.series if feedback.action == "accept" else ():
            self._store.put("learned", f"{feedback.number} {name}", None)
        self._index()

    def expire(self) -> None:
        for feedback in self.items.values():
            if feedback.action == "accept" and time.time() > feedback.given + ACCEPT_SECONDS:
                self.remove(feedback)

    def unsuppressed(self, events: Iterable[Event], logged: Any) -> list[Event]:
        """Those that no feedback covers. One whose id is among `logged` has been raised, and goes on."""
        kept, grown = [], {}
        for event in events:
            suppressions = () if event.id in logged else self.suppressions.get(event.series, ())
            covering = [(feedback, suppression) for feedback, suppression in suppressions if suppression.covers(event)]
            for feedback, suppression in covering:
                # What was dismissed in its first minutes is known in full only now.
                if (
                    suppression.until is None
                    and suppression.is_about(event)
                    and event.end - event.start > suppression.length
                ):
                    suppression.length, grown[feedback.number] = event.end - event.start, feedback
            if not covering:
                kept.append(event)
        for feedback in grown.values():
            self._save(feedback)
        return kept

    def _save(self, feedback: Feedback) -> None:
        self._store.put(
            "feedback",
            str(feedback.number),
            vars(feedback) | {"suppressions": list(map(asdict, feedback.suppressions))},
        )

    def _index(self) -> None:
        self.suppressions: dict[str, list[tuple[Feedback, Suppression]]] = {}
        for feedback in self.items.values():
            for name, suppression in zip(feedback.series, feedback.suppressions, strict=False):
                self.suppressions.setdefault(name, []).append((feedback, suppression))


def read_feedback(store: Store) -> list[Feedback]:
    """Oldest first."""
    saved = sorted(store.records("feedback").values(), key=lambda each: each["number"])
    return [Feedback(**each | {"suppressions": [Suppression(**own) for own in each["suppressions"]]}) for each in saved]


def closings(events: list[str]) -> str:
    return (
        f" Closed {counted(len(events), 'event')}."
        if len(events) > 1
        else "".join(f" Closed {each}." for each in events)
    )
