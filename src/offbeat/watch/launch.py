"""From the command's arguments and the config to a running service."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from offbeat import durations
from offbeat.errors import OffbeatError
from offbeat.live.rules import check
from offbeat.options import Options
from offbeat.watch import require_extra
from offbeat.watch.alerts import HOLD_SECONDS
from offbeat.watch.engine import Engine
from offbeat.watch.health import Health
from offbeat.watch.inbox import Inbox
from offbeat.watch.rehearsal import Rehearsal, rehearsed
from offbeat.watch.server import Server
from offbeat.watch.service import Feed, Service
from offbeat.watch.sources import DEFAULT_MAX_SERIES, STDIN, Source
from offbeat.watch.stdin import StandardInput
from offbeat.watch.store import Store

if TYPE_CHECKING:
    from offbeat.watch.config import Config

DEFAULT_LISTEN = "127.0.0.1:9753"
DEFAULT_STATE = "offbeat-state"
STREAM_EXPIRY = "30d"


@dataclass
class Watch:
    """What the user asked for. With `options`, the input is standard input, and the config has only outputs."""

    options: dict[str, Any] | None
    config_path: Path | None = None
    state: Path | None = None
    listen: str | None = None
    max_series: int | None = None
    expire: str | None = None
    apply_changes: bool = False

    def __post_init__(self) -> None:
        self.config: Config | None = None
        if self.config_path:
            require_extra()
            from offbeat.watch.config import load

            self.config = config = load(self.config_path)
            if self.options is None and not config.query:
                raise OffbeatError(f"{self.config_path}: query: is needed: add a [[query]] with name, expr and step.")
            if self.options is not None and config.query:
                raise OffbeatError(f"{self.config_path} has queries, so leave out the - for standard input.")
            self.state = self.state or config.state or self.config_path.parent / DEFAULT_STATE
            self.listen = self.listen or config.listen or (DEFAULT_LISTEN if config.query else None)
            self.max_series = self.max_series or config.max_series
        self.sources = [query.source() for query in self.config.query] if self.config else []
        if self.options is not None:
            options, expire = Options.of(**self.options), durations.parse(self.expire or STREAM_EXPIRY)
            check(options)
            self.sources = [Source(STDIN, options, expire=expire)]

    def run(self, announce: Callable[[pl.DataFrame], None], stopping: threading.Event) -> None:
        health = Health(stamped=self.options is None)
        with ExitStack() as stack:
            stack.callback(stopping.set)
            senders = self._senders(health)
            store = stack.enter_context(closing(Store(self.state and self.state.expanduser())))
            server = stack.enter_context(Server(self.listen)) if self.listen else None
            engine = self._engine(store, health)
            feeds = self._feeds(engine, once=False)
            service = Service(engine, announce, is_served=server is not None, **senders(engine))
            if server:
                server.start(engine, service.alerts)
                stack.callback(server.shutdown)
                health.log(f"Listening on {server.url}")
            if not self.state:
                health.log("Nothing is saved without --state.")
            service.run(feeds, Inbox(stopping))
            if self.options is None:
                health.log(f"Saved the state in {self.state}, and stopped.")

    def rehearse(self, stopping: threading.Event) -> Rehearsal:
        """Judge the history as a live run would have, with no state and no deliveries."""
        with closing(Store(None)) as store:
            engine = self._engine(store, Health())
            Service(engine, lambda _: None).run(self._feeds(engine, once=True), Inbox(stopping))
            return rehearsed(engine)

    def _engine(self, store: Store, health: Health) -> Engine:
        most = self.max_series or DEFAULT_MAX_SERIES
        return Engine(store, self.sources, health, max_series=most, apply_changes=self.apply_changes)

    def _feeds(self, engine: Engine, *, once: bool) -> list[Feed]:
        if not (self.config and self.config.prometheus and self.config.query):
            return [StandardInput(engine)]
        from offbeat.watch.polling import Poller

        return [Poller(engine, source, self.config.prometheus, once=once) for source in self.sources]

    def _senders(self, health: Health) -> Callable[[Engine], dict[str, Any]]:
        """Checks the secrets at once. What it returns gives `Service` its outputs, when the state has been opened."""
        if self.config is None:
            return lambda _: {}
        from offbeat.watch.alertmanager import senders_for
        from offbeat.watch.client import Client
        from offbeat.watch.webhook import WebhookSender, webhook_client

        config = self.config
        if config.prometheus:
            Client("prometheus", config.prometheus.url, config.prometheus)
        alertmanagers = senders_for(config.alertmanager, health) if config.alertmanager else []
        client = webhook_client(config.webhook) if config.webhook else None
        hold = HOLD_SECONDS if config.shortest_alert is None else config.shortest_alert / durations.SECOND
        return lambda engine: {
            "alertmanagers": alertmanagers,
            "webhook": WebhookSender(client, engine) if client else None,
            "hold": hold,
        }
