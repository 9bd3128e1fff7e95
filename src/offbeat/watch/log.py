"""The event log: each event once, in its latest state, under an id that is never used again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from offbeat.events import Event, event_id, events_table
from offbeat.series import Clock, Layout
from offbeat.watch.packing import pack
from offbeat.watch.store import Store

if TYPE_CHECKING:
    from offbeat.watch.shard import Outcome

UTC_CLOCK = Clock("time", "UTC")
KEPT_CHARTS = 12
"""The closed events that keep a chart for the status page."""


@dataclass(frozen=True)
class Entry:
    event: Event
    source: str
    monitor_id: str
    """A monitor numbers a series' events from 1 again if it has to relearn it. The log counts on."""
    serial: int
    """Its place in the log."""
    live: bool
    """Whether any of it happened after the history that was read at first."""

    @property
    def number(self) -> int:
        return number_in(self.event.id)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"event": vars(self.event)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Entry":
        event = Event(**saved["event"] | {"channels": tuple(saved["event"]["channels"])})
        return cls(event, saved["source"], saved["monitor_id"], saved["serial"], saved["live"])


@dataclass(frozen=True)
class Change:
    entry: Entry
    is_news: bool
    """Whether a live event has opened or closed, and not merely grown."""


class Log:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.open = {entry.monitor_id: entry for entry in map(Entry.from_json, store.events(only_open=True))}
        self.charts: dict[str, Any] = store.records("chart")
        """The latest closed events by id: each one's `entry`, and the `rows` around it."""

    def record(self, source: str, outcome: "Outcome", live_from: int | None) -> list[Change]:
        changes, events = [], sorted(outcome.events, key=lambda event: number_in(event.id))
        places = self._store.new_events([event.series for event in events if event.id not in self.open])
        for event in events:
            earlier = self.open.pop(event.id, None)
            serial, number = (earlier.serial, earlier.number) if earlier else next(places)
            was_live = earlier is not None and earlier.live
            is_live = was_live or live_from is None or event.end >= live_from
            logged_id = event_id(event.series, number)
            logged = event if event.id == logged_id else replace(event, id=logged_id)
            entry = Entry(logged, source, event.id, serial, is_live)
            self._store.put_event(entry.to_json())
            if event.open:
                self.open[event.id] = entry
            elif event.id in outcome.charts:
                self._keep_chart(entry, pack(outcome.charts[event.id]))
            changes.append(Change(entry, is_live and not (was_live and event.open)))
        return sorted(changes, key=lambda change: (change.entry.event.raised, change.entry.event.series))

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
        return [Change(Entry.from_json(entry), is_news=True) for entry in saved.values()]

    def _keep_chart(self, entry: Entry, rows: dict[str, Any]) -> None:
        self.charts[entry.event.id] = {"entry": entry.to_json(), "rows": rows}
        self._store.put("chart", entry.event.id, self.charts[entry.event.id])
        if len(self.charts) > KEPT_CHARTS:
            oldest = min(self.charts, key=lambda key: self.charts[key]["entry"]["event"]["end"])
            del self.charts[oldest]
            self._store.put("chart", oldest, None)


def number_in(identifier: str) -> int:
    return int(identifier.rpartition("#")[2])


def table_of(entries: Iterable[Entry], clock: Clock) -> pl.DataFrame:
    return events_table([entry.event for entry in entries], clock)


def read_log(
    store: Store, *, only_open: bool = False, series: str = "", since: str | None = None
) -> tuple[Sequence[Entry], Clock]:
    """The saved events in the order in which they were raised, and the clock to show them by."""
    layouts = [Layout.from_json(record["layout"]) for record in store.records("source").values()]
    clocks = {layout.clock for layout in layouts if layout.values}
    clock = clocks.pop() if len(clocks) == 1 else UTC_CLOCK
    saved = store.events(only_open=only_open, series=series, since=None if since is None else clock.tick(since))
    entries = list(map(Entry.from_json, saved))
    entries.sort(key=lambda entry: (entry.event.raised, entry.event.series, entry.number))
    return entries, clock
