"""Which live events are alerts now, and how far each Alertmanager has heard of them."""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from offbeat.durations import SECOND
from offbeat.watch.engine import Engine
from offbeat.watch.log import Change, Entry
from offbeat.watch.sources import STDIN

HOLD_SECONDS = 120.0
"""Longer than Alertmanager's wait before it notifies, plus a scrape and an evaluation."""
STALE_SECONDS = 3600
"""What was over this long before it was found, as when catching up, pages nobody."""
RESOLVED_SECONDS = 300
"""For so long, an alert's end is sent again."""
UNDELIVERED_SECONDS = 86_400
PRUNE_SECONDS = 0.5
"""Going through a fleet's alerts at every commit would cost more than the commit."""


@dataclass
class Alert:
    entry: Entry
    labels: dict[str, str]
    starts: float
    raised: float
    """Both are Unix times: that of the event's first row, and when it was found."""
    fired: dict[str, float] = field(default_factory=dict)
    resolved: dict[str, float] = field(default_factory=dict)
    """When each Alertmanager first took the alert, and its end."""
    shown: bool = False
    """Whether /metrics has had it for the whole hold."""


class Alerts:
    """`targets` name the Alertmanagers. Read `alerts` and change them under `lock`."""

    def __init__(self, engine: Engine, targets: Sequence[str], hold: float = HOLD_SECONDS) -> None:
        self._engine, self._targets, self.hold = engine, targets, hold
        self.lock = threading.RLock()
        self.alerts: dict[str, Alert] = {}
        self._started = self._pruned = time.time()
        for key, saved in engine.store.records("alert").items():
            entry = Entry.from_json(engine.store.event(saved.pop("serial")))
            self.alerts[key] = Alert(entry, **saved)

    def note(self, changes: Iterable[Change]) -> None:
        now = time.time()
        with self.lock:
            for entry in (change.entry for change in changes):
                event = entry.event
                if event.id in self.alerts:
                    self.alerts[event.id].entry = entry
                elif entry.live and entry.source in self._engine.groups:
                    source = self._engine.groups[entry.source].source
                    is_streamed = source.name == STDIN
                    if is_streamed or (event.end + source.step) / SECOND > now - STALE_SECONDS:
                        name = {"alertname": "OffbeatAnomaly"}
                        labels = name | source.labels_of(event.series) | {**source.labels, "event": str(entry.number)}
                        starts = now if is_streamed else min(event.start / SECOND, now)
                        self.alerts[event.id] = Alert(entry, labels, starts, now)
                        self.save(self.alerts[event.id])

    def is_firing(self, alert: Alert, target: str, now: float) -> bool:
        """An alert is held from the time that it arrives, so one that ended during an outage still notifies."""
        return alert.entry.event.open or now < alert.fired.get(target, now + 1) + self.hold

    def alerting_series(self) -> set[str]:
        with self.lock:
            events = [alert.entry.event for alert in self.alerts.values() if alert.entry.event.open or not alert.shown]
        return {event.series for event in events}

    def undelivered(self) -> int:
        with self.lock:
            return sum(target not in alert.fired for alert in self.alerts.values() for target in self._targets)

    def save(self, alert: Alert) -> None:
        saved = {key: dict(value) if isinstance(value, dict) else value for key, value in vars(alert).items()}
        del saved["entry"]
        saved["serial"] = alert.entry.serial
        self._engine.store.put("alert", alert.entry.event.id, saved)

    def prune(self) -> None:
        """End the holds that are over, and drop the alerts that everyone has heard the last of."""
        now = time.time()
        if abs(now - self._pruned) < PRUNE_SECONDS:
            return
        self._pruned = now
        with self.lock:
            for key, alert in list(self.alerts.items()):
                if not alert.shown and now >= max(alert.raised, self._started) + self.hold:
                    alert.shown = True
                    self.save(alert)
                if alert.shown and not alert.entry.event.open and self._is_done(alert, now):
                    del self.alerts[key]
                    self._engine.store.put("alert", key, None)

    def _is_done(self, alert: Alert, now: float) -> bool:
        waiting = [target for target in self._targets if now < alert.resolved.get(target, now) + RESOLVED_SECONDS]
        unaware = [target for target in waiting if target not in alert.fired]
        if unaware and len(unaware) == len(waiting) and now > max(alert.raised, self._started) + UNDELIVERED_SECONDS:
            self._engine.health.note(f"Gave up after a day on the alert for {alert.entry.event.id!r}.")
            return True
        return not waiting
