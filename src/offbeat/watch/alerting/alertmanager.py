"""Direct posts to one Alertmanager, on a timer of their own, so that alerts live on while queries fail."""

import math
import threading
import time
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from offbeat._core.durations import SECOND
from offbeat._core.errors import OffbeatError
from offbeat.watch.alerting.alerts import RESOLVED_SECONDS, Alert, Alerts
from offbeat.watch.client import Client
from offbeat.watch.config import Alertmanager
from offbeat.watch.health import Component, Health
from offbeat.watch.inbox import retry_delays

BATCH = 500
LOOK_SECONDS = 0.25
LIFE_SECONDS, LIFE_RESENDS = 300, 4
"""A firing alert lasts the longer of these without us, which outlives a restart."""


class AlertmanagerSender:
    def __init__(self, url: str, settings: Alertmanager, health: Health) -> None:
        self._client, self._health = Client("alertmanager", url, settings), health
        self.name = self._client.host
        self._resend = settings.resend / SECOND
        self._sent: dict[tuple[str, str], tuple[bool, float]] = {}
        """By alert and severity: whether it was last sent as firing, and when."""
        self._troubles: dict[Component, dict[str, Any]] = {}
        self._checked = -math.inf
        self._refusal: str | None = None

    def run(self, alerts: Alerts, stopping: threading.Event) -> None:
        part, delays = Component("alertmanager", self.name), retry_delays()
        while not stopping.is_set():
            try:
                if not self.send(alerts) or stopping.is_set():
                    stopping.wait(LOOK_SECONDS)
                elif self._refusal:
                    self._health.fail(part, f"Some alerts were refused. {self._refusal}")
                else:
                    self._health.recover(part, f"{self._client.title} is taking alerts again.")
                    delays = retry_delays()
            except OffbeatError as error:
                if stopping.is_set():
                    return  # Its problems have been forgotten.
                self._health.fail(part, f"Alerts are waiting, and will be sent again. {error}")
                self._checked = -math.inf
                stopping.wait(min(next(delays), self._resend))

    def send(self, alerts: Alerts) -> bool:
        """Post one batch of what is due. Even an empty one goes now and then, to show that the way is open."""
        now = time.time()
        with alerts.lock:
            self._sent = {key: sent for key, sent in self._sent.items() if key[0] in alerts.alerts}
            states = ((alert, alerts.is_firing(alert, self.name, now)) for alert in alerts.alerts.values())
            due = list(islice((state for state in states if self._is_due(*state, now)), BATCH))
            batch = [self._message(alerts, alert, firing, now) for alert, firing in due]
            severities = [alert.severity for alert, _ in due]
        troubles = self._troubles
        if abs(now - self._checked) >= self._resend:
            troubles = self._own_troubles(now, alerts.url)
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
            self._refusal = self._client.refusal(answer, answer.body.decode(errors="replace"))
        elif answer.status != 200:
            raise OffbeatError(self._client.refusal(answer))
        elif batch or not alerts.alerts:
            self._refusal = None
        self._troubles, arrived = troubles, time.time()
        with alerts.lock:
            for (alert, firing), severity in zip(due, severities, strict=True):
                self._sent[alert.key, severity] = firing, now
                heard = alert.fired if firing else alert.resolved
                if self.name not in heard and alerts.alerts.get(alert.key) is alert and alert.severity == severity:
                    heard[self.name] = arrived
                    alerts.save(alert)
        return True

    def _is_due(self, alert: Alert, firing: bool, now: float) -> bool:
        if not firing and now > alert.resolved.get(self.name, now) + RESOLVED_SECONDS:
            return False
        was_firing, sent = self._sent.get((alert.key, alert.severity), (None, now))
        return firing != was_firing or abs(now - sent) >= self._resend

    def _message(self, alerts: Alerts, alert: Alert, firing: bool, now: float) -> dict[str, Any]:
        ends = self._expiry(now) if firing else max(alert.resolved.get(self.name, now) - 1, alert.starts)
        return _alert(alert.labels, alerts.annotations(alert), alert.starts, ends, alerts.link(alert))

    def _own_troubles(self, now: float, link: str | None) -> dict[Component, dict[str, Any]]:
        """Whoever takes alerts by this route alone must also hear when offbeat cannot see or save."""
        return {
            part: _alert(part.labels, {"summary": problem.text}, problem.since, self._expiry(now), link)
            for part, problem in self._health.lasting().items()
        }

    def _expiry(self, now: float) -> float:
        return now + max(LIFE_SECONDS, LIFE_RESENDS * self._resend)


def _alert(
    labels: dict[str, str], annotations: dict[str, str], starts: float, ends: float, link: str | None
) -> dict[str, Any]:
    present = {name: value for name, value in labels.items() if value}
    times = {"startsAt": _stamp(starts), "endsAt": _stamp(ends)}
    return {"labels": present, "annotations": annotations, **times, **({"generatorURL": link} if link else {})}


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
