"""Direct posts to one Alertmanager, on a timer of their own, so that alerts live on while queries fail."""

import math
import threading
import time
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from offbeat.durations import SECOND
from offbeat.errors import OffbeatError
from offbeat.reasons import figures
from offbeat.watch.alerts import RESOLVED_SECONDS, Alert, Alerts
from offbeat.watch.client import Client
from offbeat.watch.config import Alertmanager
from offbeat.watch.health import Health, Part
from offbeat.watch.inbox import retry_delays

BATCH = 500
LOOK_SECONDS = 0.25
LIFE_SECONDS, LIFE_RESENDS = 300, 4
"""A firing alert lasts the longer of these without us, which outlives a restart."""
TROUBLE_SECONDS = 300
"""A problem of our own becomes an alert after this long."""


class AlertmanagerSender:
    def __init__(self, url: str, settings: Alertmanager, health: Health) -> None:
        self._client, self._health = Client("alertmanager", url, settings), health
        self.name = self._client.host
        self._resend = settings.resend / SECOND
        self._sent: dict[str, tuple[bool, float]] = {}
        """By event: whether it was last sent as firing, and when."""
        self._troubles: dict[Part, dict[str, Any]] = {}
        self._checked = -math.inf

    def run(self, alerts: Alerts, stopping: threading.Event) -> None:
        part, delays = Part("alertmanager", self.name), retry_delays()
        while not stopping.is_set():
            try:
                if self.send(alerts):
                    self._health.recover(part, f"{self._client.title} is taking alerts again.")
                    delays = retry_delays()
                else:
                    stopping.wait(LOOK_SECONDS)
            except OffbeatError as error:
                self._health.fail(part, f"Alerts are waiting, and will be sent again. {error}")
                self._checked = -math.inf
                stopping.wait(min(next(delays), self._resend))

    def send(self, alerts: Alerts) -> bool:
        """Post one batch of what is due. Even an empty one goes now and then, to show that the way is open."""
        now = time.time()
        with alerts.lock:
            self._sent = {key: sent for key, sent in self._sent.items() if key in alerts.alerts}
            states = ((alert, alerts.is_firing(alert, self.name, now)) for alert in alerts.alerts.values())
            due = list(islice((state for state in states if self._is_due(*state, now)), BATCH))
            batch = [self._message(alert, firing, now) for alert, firing in due]
        troubles = self._troubles
        if abs(now - self._checked) >= self._resend:
            troubles = self._own_troubles(now)
            ended = [
                each | {"endsAt": _stamp(now - 1)} for part, each in self._troubles.items() if part not in troubles
            ]
            batch += [*troubles.values(), *ended]
            self._checked = now
        elif not batch:
            return False
        answer = self._client.request("POST", "/api/v2/alerts", json=batch)
        if answer.status == 400 and batch:
            # It has stored the valid ones, and would refuse the others for ever.
            self._health.failures[Part("alertmanager", self.name)] += 1
            self._health.note(self._client.refusal(answer, answer.body.decode(errors="replace")))
        elif answer.status != 200:
            raise OffbeatError(self._client.refusal(answer))
        self._troubles, arrived = troubles, time.time()
        with alerts.lock:
            for alert, firing in due:
                self._sent[alert.entry.event.id] = firing, now
                heard = alert.fired if firing else alert.resolved
                if self.name not in heard and alert.entry.event.id in alerts.alerts:
                    heard[self.name] = arrived
                    alerts.save(alert)
        return True

    def _is_due(self, alert: Alert, firing: bool, now: float) -> bool:
        if now > alert.resolved.get(self.name, now) + RESOLVED_SECONDS:
            return False
        was_firing, sent = self._sent.get(alert.entry.event.id, (None, now))
        return firing != was_firing or abs(now - sent) >= self._resend

    def _message(self, alert: Alert, firing: bool, now: float) -> dict[str, Any]:
        event = alert.entry.event
        numbers = {"score": event.score, "value": event.value, "expected": event.expected}
        annotations = {"summary": f"{event.series}: {event.reason}", "kind": event.kind, "id": event.id}
        annotations |= {name: figures(number, digits=4)[0] for name, number in numbers.items() if math.isfinite(number)}
        ends = self._expiry(now) if firing else max(alert.resolved.get(self.name, now) - 1, alert.starts)
        return _alert(alert.labels, annotations, alert.starts, ends)

    def _own_troubles(self, now: float) -> dict[Part, dict[str, Any]]:
        """Whoever takes alerts by this route alone must also hear when offbeat cannot see or save."""
        return {
            part: _alert(
                {"alertname": "OffbeatUnwell", "part": part.kind, "name": part.name},
                {"summary": problem.text},
                problem.since,
                self._expiry(now),
            )
            for part, problem in self._health.problems().items()
            if now - problem.since >= TROUBLE_SECONDS
        }

    def _expiry(self, now: float) -> float:
        return now + max(LIFE_SECONDS, LIFE_RESENDS * self._resend)


def _alert(labels: dict[str, str], annotations: dict[str, str], starts: float, ends: float) -> dict[str, Any]:
    present = {name: value for name, value in labels.items() if value}
    return {"labels": present, "annotations": annotations, "startsAt": _stamp(starts), "endsAt": _stamp(ends)}


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def senders_for(settings: Alertmanager, health: Health) -> list[AlertmanagerSender]:
    """Each goes by its host, with a number if it shares that with another."""
    senders: list[AlertmanagerSender] = []
    for number, url in enumerate(dict.fromkeys(settings.urls), 1):
        sender = AlertmanagerSender(url, settings, health)
        if any(sender.name == other.name for other in senders):
            sender.name += f"#{number}"
        senders.append(sender)
    return senders
