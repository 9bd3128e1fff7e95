"""From live events to alerts, one for each incident and category, and how far each receiver has heard of them."""

import hashlib
import json
import math
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from offbeat._core.durations import SECOND
from offbeat._core.reasons import figures
from offbeat.watch.alerting.outline import Outline, first_mover
from offbeat.watch.engine import Engine
from offbeat.watch.severity import RANKS, category_of, severity_of
from offbeat.watch.sources import STDIN
from offbeat.watch.storage.log import Change, Entry

HOLD_SECONDS = 120.0
"""Longer than Alertmanager's wait before it notifies, plus a scrape and an evaluation."""
STALE_SECONDS = 3600
"""What was over this long before it was found, as when catching up, pages nobody."""
STALE_ROWS = 100
"""The same, for rows without dates."""
RESOLVED_SECONDS = 300
"""For so long, an alert's end is sent again."""
UNDELIVERED_SECONDS = 86_400
PRUNE_SECONDS = 0.5
"""Going through a fleet's alerts at every commit would cost more than the commit."""
_OWN_LABELS = ("category", "severity", "repeat", "fingerprint", "watch")


@dataclass(eq=False)
class Alert:
    key: str
    """The id of the event that it was raised for."""
    members: list[Entry]
    labels: dict[str, str]
    """They come from the data alone, so that replicas agree on them."""
    starts: float
    raised: float
    """Both are Unix times: that of the first row, and when the last member was found."""
    severity: str = "warning"
    fingerprint: str = ""
    """Stands for the labels that it began with."""
    fired: dict[str, float] = field(default_factory=dict)
    resolved: dict[str, float] = field(default_factory=dict)
    """When each Alertmanager first took the alert, and its end."""
    told: dict[str, str] = field(default_factory=dict)
    """What each webhook was last told: a severity, or "resolved"."""
    rounds: int = 0
    """How often a webhook has been told again that it fires."""
    shown: bool = False
    """Whether /metrics has had it for the whole hold."""
    is_withdrawn: bool = False
    """Whether it ends without a hold: someone has answered it, or one of higher severity has taken its place."""

    def __post_init__(self) -> None:
        self.going = {entry.serial for entry in self.members if entry.event.open and not self.is_withdrawn}
        self.outline: Outline | None = None

    @property
    def is_active(self) -> bool:
        return bool(self.going) or not (self.shown or self.is_withdrawn)


class Alerts:
    """`targets` name the Alertmanagers. Read `alerts` and change them under `lock`."""

    def __init__(self, engine: Engine, targets: Sequence[str] = (), hold: float = HOLD_SECONDS) -> None:
        self._engine, self.targets, self.hold = engine, targets, hold
        self.url: str | None = None
        """The console's, for links."""
        self.lock = threading.RLock()
        self.alerts: dict[str, Alert] = {}
        self._started = self._pruned = time.time()
        for key, saved in engine.store.records("alert").items():
            # Format 1 has an alert for each event, which its webhook has been told of.
            if members := self._entries(saved.pop("members", None) or [saved.pop("serial")]):
                saved.setdefault("told", {"": "warning" if members[0].event.open else "resolved"})
                self.alerts[key] = Alert(key, members, **saved)
        self._homes = {serial: alert for alert in self.alerts.values() for serial in alert.going}
        self._saved_waiting: list[int] = engine.store.record("waiting", "") or []
        self.waiting = {entry.serial: entry for entry in self._entries(self._saved_waiting)}
        """The live events that await the others of their moment."""

    def note(self, changes: Iterable[Change]) -> None:
        with self.lock:
            for entry, _, is_first in changes:
                if (alert := self._homes.get(entry.serial)) is None:
                    if is_first or (entry.live and entry.event.open):
                        self.waiting[entry.serial] = entry
                    continue
                if alert.severity == "warning":
                    self._escalate(alert, [entry])
                if not entry.event.open:
                    del self._homes[entry.serial]
                    alert.going.remove(entry.serial)
                    if entry.closed_by and not alert.going:
                        alert.is_withdrawn = True
                        self.save(alert)

    def release(self) -> list[Entry]:
        """Raise alerts for the waiting events, or add them to those of their incidents. Returns those long past."""
        entries, self.waiting, past = self.waiting.values(), {}, []
        batches: dict[tuple[Any, str], list[Entry]] = {}
        for entry in entries:
            if entry.source not in self._engine.groups or entry.closed_by or self._severity(entry) == "off":
                continue
            if self._is_past(entry):
                past.append(entry)
            else:
                batches.setdefault(_topic(entry), []).append(entry)
        with self.lock:
            active = [alert for alert in self.alerts.values() if alert.is_active] if batches else []
            topics = {_topic(alert.members[0]): alert for alert in reversed(active)}
            labelled = self._by_fingerprint() if batches else {}
            for topic, batch in batches.items():
                alert = self._join(topics[topic], batch) if topic in topics else self._raise(batch, labelled)
                self._homes |= dict.fromkeys(alert.going, alert)
        return past

    def save_waiting(self) -> None:
        if (serials := list(self.waiting)) != self._saved_waiting:
            self._engine.store.put("waiting", "", serials or None)
            self._saved_waiting = serials

    def outline(self, alert: Alert) -> Outline:
        alert.outline = alert.outline or Outline.of(alert.members, self._engine.groups)
        return alert.outline

    def link(self, alert: Alert) -> str | None:
        return f"{self.url}/events/{alert.members[0].serial}" if self.url else None

    def annotations(self, alert: Alert) -> dict[str, str]:
        """What may change while the alert lasts. The numbers are those of its first mover."""
        outline = self.outline(alert)
        event, group = outline.first.event, self._engine.groups.get(outline.first.source)
        numbers = {"score": event.score, "value": event.value, "expected": event.expected}
        texts = {"summary": outline.summary, "description": outline.description, "kind": event.kind, "id": event.id}
        texts |= {name: figures(number, digits=4)[0] for name, number in numbers.items() if math.isfinite(number)}
        return texts | dict(group.source.annotations if group else {})

    def is_firing(self, alert: Alert, target: str, now: float) -> bool:
        """An alert is held from the time that it arrives, so one that ended during an outage still notifies."""
        return bool(alert.going) or (not alert.is_withdrawn and now < alert.fired.get(target, now + 1) + self.hold)

    def active(self) -> list[Alert]:
        with self.lock:
            return [alert for alert in self.alerts.values() if alert.is_active]

    def alerting_series(self) -> set[str]:
        held = [(entry, not alert.shown) for alert in self.active() for entry in alert.members]
        return {entry.event.series for entry, is_held in held if entry.event.open or (is_held and not entry.closed_by)}

    def undelivered(self) -> int:
        with self.lock:
            alerts = [alert for alert in self.alerts.values() if not alert.is_withdrawn]
            return sum(target not in alert.fired for alert in alerts for target in self.targets)

    def save(self, alert: Alert) -> None:
        saved = {key: dict(value) if isinstance(value, dict) else value for key, value in vars(alert).items()}
        del saved["key"], saved["going"], saved["outline"]
        self._engine.store.put("alert", alert.key, saved | {"members": [entry.serial for entry in alert.members]})

    def prune(self) -> None:
        """End the holds that are over, and drop the alerts that everyone has heard the last of."""
        now = time.time()
        if abs(now - self._pruned) < PRUNE_SECONDS:
            return
        self._pruned = now
        with self.lock:
            for alert in list(self.alerts.values()):
                if not alert.shown and now >= max(alert.raised, self._started) + self.hold:
                    alert.shown = True
                    self.save(alert)
                elif alert.shown and not alert.going and self._is_done(alert, now):
                    self._drop(alert)

    def _entries(self, serials: list[int]) -> list[Entry]:
        entries = {entry.serial: entry for entry in self._engine.log.current(self._engine.store.events_at(serials))}
        return [entries[serial] for serial in serials if serial in entries]

    def _severity(self, entry: Entry) -> str:
        group = self._engine.groups.get(entry.source)
        return severity_of(entry.event, group.threshold, group.source.severity) if group else "off"

    def _highest(self, entries: list[Entry]) -> str:
        return max(set(map(self._severity, entries)), key=RANKS.__getitem__)

    def _is_past(self, entry: Entry) -> bool:
        """By the clock, or by the newest row of its own series."""
        if entry.event.open:
            return False
        group, name = self._engine.groups[entry.source], entry.event.series
        step, recent = self._engine.step_of(entry), group.shard_of(name).recent if group.has_rows(name) else None
        end = entry.event.end + step
        since = int(recent.table["latest"]["tick"][recent.slots[name]]) - end if recent else 0
        if not group.is_dated:
            return since > STALE_ROWS * step
        return max(since / SECOND, group.age(end) or 0) > STALE_SECONDS

    def _raise(self, entries: list[Entry], labelled: dict[str, list[Alert]]) -> Alert:
        first, severity, now = first_mover(entries), self._highest(entries), time.time()
        members = [first, *(entry for entry in entries if entry is not first)]
        starts = now if first.source == STDIN else min(first.event.start / SECOND, now)
        alert = Alert(first.event.id, members, self._labels(first, severity, labelled), starts, now, severity)
        alert.fingerprint = fingerprint(alert.labels)
        labelled[alert.fingerprint] = [alert]
        self.alerts[alert.key] = alert
        self.save(alert)
        return alert

    def _join(self, alert: Alert, entries: list[Entry]) -> Alert:
        alert.members = alert.members + entries
        alert.going |= {entry.serial for entry in entries if entry.event.open}
        alert.outline, alert.raised, alert.shown, alert.resolved = None, time.time(), False, {}
        self._escalate(alert, entries)
        self.save(alert)
        return alert

    def _escalate(self, alert: Alert, entries: list[Entry]) -> None:
        """Alertmanager takes other labels for another alert, so the one that it knows has to end."""
        severity = self._highest(entries)
        if RANKS[severity] <= RANKS[alert.severity] or "category" not in alert.labels:
            return
        alert.outline = None
        first = self.outline(alert).first
        labelled = self._by_fingerprint(but=alert)
        labels = self._labels(first if first.source in self._engine.groups else entries[0], severity, labelled)
        if labels != alert.labels:
            former = replace(alert, key=f"{alert.key} {alert.severity}", told={}, shown=True, is_withdrawn=True)
            self.alerts[former.key] = former
            self.save(former)
            alert.labels, alert.fired, alert.resolved, alert.raised, alert.shown = labels, {}, {}, time.time(), False
        alert.severity = severity
        self.save(alert)

    def _labels(self, first: Entry, severity: str, labelled: dict[str, list[Alert]]) -> dict[str, str]:
        """Labels that no other alert has. One with these that is over makes way, or its end would end this one."""
        group = self._engine.groups[first.source]
        own = group.source.labels_of(first.event.series)
        labels = {f"exported_{name}" if name in _OWN_LABELS else name: text for name, text in own.items() if text}
        labels = {"alertname": "OffbeatAnomaly", "category": category_of(first.event), "severity": severity} | labels
        labels |= group.source.labels
        while any(other.going for other in labelled.get(fingerprint(labels), ())):
            labels["repeat"] = str(int(labels.get("repeat", 1)) + 1)
        for other in labelled.pop(fingerprint(labels), ()):
            other.told, other.is_withdrawn = {}, True
            if other.labels == labels:
                self._drop(other)
            else:
                self.save(other)
        return labels

    def _by_fingerprint(self, but: Alert | None = None) -> dict[str, list[Alert]]:
        """Each alert under that of its labels, and that of those it began with."""
        found: dict[str, list[Alert]] = {}
        for alert in self.alerts.values():
            for key in {alert.fingerprint, fingerprint(alert.labels)} if alert is not but else ():
                found.setdefault(key, []).append(alert)
        return found

    def _drop(self, alert: Alert) -> None:
        del self.alerts[alert.key]
        self._engine.store.put("alert", alert.key, None)

    def _is_done(self, alert: Alert, now: float) -> bool:
        waiting = [target for target in self.targets if now < alert.resolved.get(target, now) + RESOLVED_SECONDS]
        unaware = [target for target in waiting if target not in alert.fired]
        if unaware and len(unaware) == len(waiting) and now > max(alert.raised, self._started) + UNDELIVERED_SECONDS:
            self._engine.health.note(f"Gave up after a day on the alert for {alert.key!r}.")
            return True
        return not waiting


def fingerprint(labels: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).hexdigest()[:16]


def _topic(entry: Entry) -> tuple[Any, str]:
    """What the events of one alert have in common."""
    return entry.incident or entry.event.id, category_of(entry.event)
