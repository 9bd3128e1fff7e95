"""Posts to one webhook: in order for each incident, at least once, and across restarts."""

import threading
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from offbeat._core.errors import OffbeatError
from offbeat.watch.alerting import bodies
from offbeat.watch.client import BusyError, Client, secret
from offbeat.watch.config import Webhook, checked_url
from offbeat.watch.engine import Engine
from offbeat.watch.health import Component
from offbeat.watch.inbox import retry_delays

MOST_WAITING = 100_000
LOOK_SECONDS = 0.1
_REFUSED = (400, 413, 422)
"""The statuses that may be about this message alone."""


class RejectedError(OffbeatError):
    """The webhook has one of those."""


def webhook_client(settings: Webhook) -> Client:
    """Checks the secrets too."""
    try:
        url = checked_url(
            settings.url or secret("webhook.url", settings.url_env, settings.url_file) or "", is_base=False
        )
    except OffbeatError:
        raise
    except ValueError as error:
        raise OffbeatError(f"The webhook's address {error}.") from None
    secret("webhook.key", settings.key_env, settings.key_file)
    return Client("webhook", url, settings)


class WebhookSender:
    """`settings` and `client` may be replaced while it runs."""

    def __init__(self, settings: Webhook, client: Client, engine: Engine) -> None:
        self.settings, self.client, self._store, self._health = settings, client, engine.store, engine.health
        self._kind = f"webhook {settings.key}".strip()
        self.waiting = engine.store.records(self._kind)
        self._number = int(max(self.waiting, default=0))
        self._lock = threading.Lock()
        self._refused: set[str] = set()
        self._probed = ""
        self.part = Component("webhook", settings.key or client.host)
        self.stopping = threading.Event()
        self._health.recover(self.part)

    def add(self, messages: Iterable[dict[str, Any]]) -> None:
        """Each is saved by the commit that saves its event."""
        for message in messages:
            if len(self.waiting) >= MOST_WAITING:
                self._drop(f"{MOST_WAITING:,} messages are waiting for the webhook, so a new one was dropped.")
                continue
            self._number += 1
            key = f"{self._number:020}"
            self._store.put(self._kind, key, message)
            with self._lock:
                self.waiting[key] = message

    def run(self) -> None:
        """A refused message is dropped only once the webhook has taken another, which shows that it works."""
        delays, is_proven, is_probing = retry_delays(), False, False
        while not self.stopping.is_set():
            if (key := self._next(is_probing=is_probing)) is None:
                is_proven = False
                self.stopping.wait(LOOK_SECONDS)
                continue
            is_retried = key in self._refused
            try:
                self._send(self.waiting[key])
            except OffbeatError as error:
                if isinstance(error, RejectedError) and is_retried and is_proven:
                    self._drop(f"The message for {self.waiting[key]['id']!r} was dropped. {error}")
                    self._remove(key)
                    continue
                if isinstance(error, RejectedError):
                    self._refused.add(key)
                is_proven = False
                self._health.fail(self.part, f"Messages are waiting, and will be sent again. {error}")
                self.stopping.wait(max(next(delays), error.seconds if isinstance(error, BusyError) else 0))
            else:
                self._health.recover(self.part, "The webhook is taking messages again.")
                self._remove(key)
                delays, is_proven = retry_delays(), True
            is_probing = not is_proven and not is_probing

    def _next(self, *, is_probing: bool) -> str | None:
        """The oldest message. While that stands refused, every other try is with the first of each other incident."""
        with self._lock:
            oldest = next(iter(self.waiting), None)
            if not (is_probing and oldest in self._refused):
                return oldest
            firsts = sorted({message["id"]: key for key, message in reversed(self.waiting.items())}.values())
        self._probed = next((key for key in firsts[1:] if key > self._probed), firsts[:2][-1])
        return self._probed

    def _send(self, message: dict[str, Any]) -> None:
        client, settings = self.client, self.settings
        match settings.format:
            case "pagerduty":
                routing_key = secret("webhook.key", settings.key_env, settings.key_file) or ""
                body = bodies.pagerduty(message, client.hide(routing_key))
            case "slack" | "teams":
                body = getattr(bodies, settings.format)(message)
            case _:
                body = message
        identity = f"{message['id']}:{message['status']}" + f":{message.get('round')}" * bool(message.get("round"))
        answer = client.request("POST", json=body, headers={"Idempotency-Key": quote(identity, safe="")})
        if answer.status in _REFUSED:
            raise RejectedError(client.refusal(answer, answer.body.decode(errors="replace")))
        if not 200 <= answer.status < 300:
            raise BusyError(client.refusal(answer), answer.wait)

    def _remove(self, key: str) -> None:
        self._store.put(self._kind, key, None)
        self._refused.discard(key)
        with self._lock:
            del self.waiting[key]

    def _drop(self, reason: str) -> None:
        self._health.counts["dropped_messages", ""] += 1
        self._health.note(reason)
