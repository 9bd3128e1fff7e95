"""The event log: each event once, in its latest state, under an id that is never used again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl

from offbeat.detection.events import Event, event_id, events_table
from offbeat.io import Clock, Layout
from offbeat.watch.storage.store import Store

UTC_CLOCK = Clock("time", "UTC")


@dataclass(eq=False)
class Entry:
    """While its event is open there is one such object for it, which is kept up to date."""

    event: Event
    source: str
    monitor_id: str
    """A monitor numbers a series' events from 1 again if it has to relearn it. The log counts on."""
    serial: int
    """Its place in the log."""
    live: bool = False
    """Whether any of it happened after the history that was read at first."""
    incident: int | None = None
    closed_by: str | None = None
    """The feedback that closed it: "dismiss", "accept" or "ignore"."""

    @property
    def number(self) -> int:
        return number_in(self.event.id)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"event": vars(self.event)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Entry":
        event = Event(**saved["event"] | {"channels": tuple(saved["event"]["channels"])})
        return cls(event, **{key: value for key, value in saved.items() if key != "event"})


class Change(NamedTuple):
    entry: Entry
    is_news: bool
    """Whether a live event has opened or closed, and not merely grown."""
    is_first: bool = False
    """Whether it is live for the first time."""


class Log:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.open = {entry.monitor_id: entry for entry in map(Entry.from_json, store.events(only_open=True))}
        self.fresh: list[Entry] = []
        """The entries that have been made since the caller last emptied this list."""

    def record(
        self, source: str, events: Iterable[Event], live_from: int | None, closed_by: str | None = None
    ) -> list[Change]:
        """`events` go by their monitor's ids."""
        changes, events = [], sorted(events, key=lambda event: number_in(event.id))
        places = self._store.new_events([event.series for event in events if event.id not in self.open])
        for event in events:
            if entry := self.open.pop(event.id, None):
                logged_id = entry.event.id
            else:
                serial, number = next(places)
                entry, logged_id = Entry(event, source, event.id, serial), event_id(event.series, number)
                self.fresh.append(entry)
            was_live = entry.live
            entry.event = event if event.id == logged_id else replace(event, id=logged_id)
            entry.live = was_live or live_from is None or event.end >= live_from
            if event.open:
                self.open[event.id] = entry
            else:
                entry.closed_by = closed_by
            self.save(entry)
            changes.append(Change(entry, entry.live and not (was_live and event.open), entry.live and not was_live))
        return sorted(changes, key=attrgetter("entry.event.raised", "entry.event.series"))

    def save(self, entry: Entry) -> None:
        self._store.put_event(entry.to_json())

    def current(self, saved: Iterable[Any]) -> list[Entry]:
        """Stored entries, of which those that are open are the log's own."""
        entries = map(Entry.from_json, saved)
        return [
            own if (own := self.open.get(each.monitor_id)) and own.serial == each.serial else each for each in entries
        ]

    def postpone(self, changes: Iterable[Change]) -> None:
        """Keep news for the next watch to announce, when none is running."""
        for change in changes:
            if change.is_news:
                self._store.put("untold", change.entry.event.id, change.entry.to_json())

    def postponed(self) -> list[Change]:
        """The news that was kept. The next commit deletes it."""
        saved = self._store.records("untold")
        for key in saved:
            self._store.put("untold", key, None)
        return [Change(entry, is_news=True) for entry in self.current(saved.values())]


def raising_order(entry: Entry) -> tuple[int, str]:
    return entry.event.raised, entry.event.series


def number_in(identifier: str) -> int:
    return int(identifier.rpartition("#")[2])


def table_of(entries: Sequence[Entry], clock: Clock) -> pl.DataFrame:
    incidents = pl.Series("incident", [entry.incident for entry in entries], pl.Int64)
    return events_table([entry.event for entry in entries], clock).with_columns(incidents)


def read_log(
    store: Store, *, only_open: bool = False, series: str = "", since: str | None = None
) -> tuple[Sequence[Entry], Clock]:
    """The saved events in the order in which they were raised, and the clock to show them by."""
    clock = log_clock(Layout.from_json(record["layout"]) for record in store.records("source").values())
    saved = store.events(only_open=only_open, series=series, since=None if since is None else clock.tick(since))
    return sorted(map(Entry.from_json, saved), key=lambda entry: (*raising_order(entry), entry.number)), clock


def log_clock(layouts: Iterable[Layout]) -> Clock:
    clocks = {layout.clock for layout in layouts if layout.values}
    return clocks.pop() if len(clocks) == 1 else UTC_CLOCK
