"""The loop of a watch: take work, commit, and only then announce."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from offbeat.watch.alerting import messages
from offbeat.watch.alerting.alerts import HOLD_SECONDS, Alerts
from offbeat.watch.alerting.blindness import survey
from offbeat.watch.engine import Engine
from offbeat.watch.feedback import requests
from offbeat.watch.inbox import Inbox

if TYPE_CHECKING:
    from offbeat.watch.alerting.alertmanager import AlertmanagerSender
    from offbeat.watch.alerting.webhook import WebhookSender
    from offbeat.watch.client import Client
    from offbeat.watch.config import Webhook

IDLE_SECONDS = 0.1
LAST_DELIVERY_SECONDS = 5
"""How long deliveries get once the input has ended. The rest wait in the state."""
SURVEY_SECONDS, BUSY_SURVEY_SECONDS = 0.5, 10
"""While it catches up, the service has no idle moment, and nothing about the present would be true for long."""
TIDY_SECONDS = 60


class Feed(Protocol):
    def run(self, inbox: Inbox) -> None: ...

    def idle(self) -> None: ...

    def is_awaited(self, tick: int, waited: float) -> bool:
        """Whether events that were raised at a tick, so many seconds ago, should wait for what it is about to bring."""


@dataclass(frozen=True)
class Outputs:
    """Where alerts go, and when. `url` is the console's, and `retention` is in microseconds."""

    alertmanagers: Sequence["AlertmanagerSender"] = ()
    webhooks: Sequence[tuple["Webhook", "Client"]] = ()
    hold: float = HOLD_SECONDS
    wait: float = 0.0
    url: str | None = None
    retention: int | None = None


class Service:
    """`announce` gets the live events that have opened or closed, once they are saved."""

    def __init__(self, engine: Engine, announce: Callable[[pl.DataFrame], None], inbox: Inbox | None = None) -> None:
        self.engine, self._announce, self._inbox = engine, announce, inbox or Inbox()
        self.alerts = Alerts(engine)
        self._feeds: Sequence[Feed] = ()
        self._outputs, self._outputs_end = Outputs(), threading.Event()
        self._webhooks: list[WebhookSender] = []
        self._waiting_since: tuple[int, float] | None = None
        """The tick at which the first of the waiting events was raised, and when that was."""
        engine.changes += engine.log.postponed()
        self._served = self._surveyed = time.monotonic()
        self._tidied = -math.inf

    def configure(self, feeds: Sequence[Feed], outputs: Outputs) -> None:
        """Start the feeds that are new, and let these outputs take the place of the earlier ones."""
        self._outputs_end.set()
        self._outputs, self._outputs_end = outputs, threading.Event()
        alerts, targets = self.alerts, [sender.name for sender in outputs.alertmanagers]
        alerts.targets, alerts.hold, alerts.url = targets, outputs.hold, outputs.url
        for sender in outputs.alertmanagers:
            self._inbox.start(partial(sender.run, alerts, self._outputs_end))
        earlier = {webhook.settings.key: webhook for webhook in self._webhooks}
        self._webhooks = [self._webhook(earlier.pop(each[0].key, None), *each) for each in outputs.webhooks]
        for webhook in earlier.values():
            webhook.stopping.set()
        self.engine.health.keep("alertmanager", targets)
        self.engine.health.keep("webhook", [webhook.part.name for webhook in self._webhooks])
        for feed in feeds:
            if feed not in self._feeds:
                self._inbox.start(partial(feed.run, self._inbox), is_source=True)
        self._feeds = feeds

    def run(self, between: Callable[[], None] = lambda: None) -> None:
        """Until every feed has ended or the inbox is told to stop. Either way, the state is left whole."""
        inbox = self._inbox
        try:
            self.settle()
            while inbox.running:
                if work := inbox.get(IDLE_SECONDS):
                    work()
                elif inbox.stopping.is_set():
                    break  # Only now, as what has been read from a pipe cannot be read again.
                else:
                    for feed in self._feeds:
                        feed.idle()
                self.settle(idle=work is None)
                self._do_chores(idle=work is None)
                between()
            self.settle(is_last=not inbox.stopping.is_set())
            deadline = time.monotonic() + LAST_DELIVERY_SECONDS
            while self._count_undelivered() and time.monotonic() < deadline and not inbox.stopping.wait(IDLE_SECONDS):
                pass
        finally:
            for stopping in (inbox.stopping, self._outputs_end, *(webhook.stopping for webhook in self._webhooks)):
                stopping.set()
        if waiting := self._count_undelivered():
            self.engine.health.log(f"Deliveries that wait in the state for the next start: {waiting:,}.")
        self.engine.finish()

    def settle(self, *, idle: bool = False, is_last: bool = False) -> None:
        """Commit what has happened, with the deliveries that it calls for, and announce it."""
        engine, outputs = self.engine, self._outputs
        engine.health.heartbeat = time.monotonic()
        changes, engine.changes = engine.changes, []
        # An event that was touched several times since the last commit is told once, as it stands.
        news = list({change.entry.serial: change.entry for change in changes if change.is_news}.values())
        engine.health.counts.update(("events", change.entry.source) for change in changes if change.is_first)
        messages.tell_events(engine, self._webhooks, "events", news)
        if outputs.alertmanagers or outputs.webhooks or outputs.url:
            self.alerts.note(changes)
            # An alert that is over must have been told so before another can take its labels.
            messages.tell_alerts(self.alerts, engine, self._webhooks, is_last=False)
            if self.alerts.waiting and (is_last or self._has_waited()):
                messages.tell_events(engine, self._webhooks, "json", self.alerts.release())
                self._waiting_since = None
            messages.tell_alerts(self.alerts, engine, self._webhooks, is_last=is_last)
            self.alerts.save_waiting()
            self.alerts.prune()
        engine.commit(idle=idle)
        self._count_undelivered()
        for table in engine.tables(news):
            self._announce(table)

    def ask(self, request: dict[str, Any]) -> requests.Answer:
        """From another thread: have feedback carried out and saved."""
        answer: Future[requests.Answer] = Future()
        self._inbox.put(lambda: answer.set_result(requests.answer(self.engine, request, self.settle)))
        if "done" in (given := answer.result()):
            self.engine.health.log(given["done"])
        return given

    def _has_waited(self) -> bool:
        first = next(iter(self.alerts.waiting.values())).event.raised
        tick, since = self._waiting_since = self._waiting_since or (first, time.monotonic())
        waited = time.monotonic() - since
        return waited >= self._outputs.wait and not any(feed.is_awaited(tick, waited) for feed in self._feeds)

    def _webhook(self, running: "WebhookSender | None", settings: "Webhook", client: "Client") -> "WebhookSender":
        from offbeat.watch.alerting.webhook import WebhookSender

        if running:
            running.settings, running.client = settings, client
            return running
        self._inbox.start((webhook := WebhookSender(settings, client, self.engine)).run)
        return webhook

    def _do_chores(self, *, idle: bool) -> None:
        engine, now = self.engine, time.monotonic()
        if engine.store.folder and now - self._served >= IDLE_SECONDS:
            requests.serve(engine, engine.store.folder, self.settle)
            self._served = time.monotonic()
        if now - self._surveyed >= (SURVEY_SECONDS if idle else BUSY_SURVEY_SECONDS) and not engine.is_dry_run:
            survey(engine)
            messages.tell_troubles(engine, self._webhooks, self._outputs.url)
            self._surveyed = time.monotonic()
        if now - self._tidied >= TIDY_SECONDS and any(group.homes for group in engine.groups.values()):
            engine.ledger.expire()
            if not (self._outputs.retention and engine.prune(self._outputs.retention)):
                self._tidied = now

    def _count_undelivered(self) -> int:
        alerts = self.alerts.undelivered() if self.alerts.targets else 0
        waiting = sum(len(webhook.waiting) for webhook in self._webhooks)
        self.engine.health.gauges.update({("undelivered_alerts", ""): alerts, ("undelivered_messages", ""): waiting})
        return alerts + waiting
