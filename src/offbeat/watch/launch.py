"""From the command's arguments and the config to a running service, and to the same service under a changed config."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from offbeat._core import durations
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.live.rules import check
from offbeat.watch import require_extra
from offbeat.watch.alerting.alerts import HOLD_SECONDS
from offbeat.watch.console.guard import Guard
from offbeat.watch.dry_run import DryRun, summed_up
from offbeat.watch.engine import Engine
from offbeat.watch.health import Component, Health
from offbeat.watch.inbox import Inbox
from offbeat.watch.inputs.stdin import StandardInput
from offbeat.watch.server import Server
from offbeat.watch.service import Feed, Outputs, Service
from offbeat.watch.sources import DEFAULT_MAX_SERIES, STDIN, Source
from offbeat.watch.storage.store import Store

if TYPE_CHECKING:
    from offbeat.watch.config import Config
    from offbeat.watch.inputs.polling import Poller

DEFAULT_LISTEN = "127.0.0.1:9753"
DEFAULT_STATE = "offbeat-state"
STREAM_EXPIRY = "30d"
CONFIG = Component("config")


@dataclass(frozen=True)
class Settings:
    """The arguments and the config taken together."""

    config: "Config | None"
    sources: list[Source]
    state: Path | None
    listen: str | None
    max_series: int
    retention: int | None

    def outputs(self, health: Health) -> Outputs:
        """Checks the secrets too."""
        if (config := self.config) is None:
            return Outputs(retention=self.retention)
        from offbeat.watch.alerting.alertmanager import senders_for
        from offbeat.watch.alerting.webhook import webhook_client
        from offbeat.watch.client import Client

        if config.prometheus:
            Client("prometheus", config.prometheus.url, config.prometheus)
        return Outputs(
            senders_for(config.alertmanager, health) if config.alertmanager else [],
            [(settings, webhook_client(settings)) for settings in config.webhook],
            HOLD_SECONDS if config.shortest_alert is None else config.shortest_alert / durations.SECOND,
            config.incident_wait / durations.SECOND,
            config.console.url,
            self.retention,
        )

    def guard(self) -> Guard:
        if self.config is None:
            return Guard()
        from offbeat.watch.client import secret

        console = self.config.console
        guard = Guard(
            console.url, console.hosts, lambda: secret("console.token", console.token_env, console.token_file)
        )
        guard.token()
        return guard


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
    retention: str | None = None
    descriptor: int = 0
    """That of standard input."""

    def __post_init__(self) -> None:
        self._plan = self._planned()
        self._input: StandardInput | None = None
        self._pollers: list[Poller] = []

    def run(
        self,
        announce: Callable[[pl.DataFrame], None],
        stopping: threading.Event,
        reloading: threading.Event | None = None,
    ) -> None:
        """Setting `reloading` has the config read again."""
        health, plan = Health(stamped=self.options is None), self._plan
        with ExitStack() as stack:
            stack.callback(stopping.set)
            outputs, guard = plan.outputs(health), plan.guard()
            store = stack.enter_context(closing(Store(plan.state and plan.state.expanduser())))
            server = stack.enter_context(Server(plan.listen)) if plan.listen else None
            service = Service(self._engine(store, health), announce, Inbox(stopping))
            self._configure(service, server, outputs, guard)
            if server:
                server.start(service)
                stack.callback(server.shutdown)
                health.log(f"Listening on {server.url}")
            if not plan.state:
                health.log("Nothing is saved without --state.")

            def reload() -> None:
                if reloading and reloading.is_set():
                    reloading.clear()
                    self._reload(service, server)

            service.run(reload)
            if self.options is None:
                health.log(f"Saved the state in {plan.state}, and stopped.")

    def run_dry(self, stopping: threading.Event) -> DryRun:
        """Judge the history as a live run would have, with no state and no deliveries."""
        with closing(Store(None)) as store:
            engine = self._engine(store, Health())
            engine.is_dry_run = True
            service = Service(engine, lambda _: None, Inbox(stopping))
            service.configure(self._feeds(engine), Outputs())
            service.run()
            return summed_up(engine)

    def _planned(self) -> Settings:
        plan = Settings(None, [], self.state, self.listen, self.max_series or DEFAULT_MAX_SERIES, None)
        if self.config_path:
            require_extra()
            from offbeat.watch.config import load

            config = load(self.config_path)
            if self.options is None and not config.query:
                raise OffbeatError(f"{self.config_path}: query: is needed: add a [[query]] with name, expr and step.")
            if self.options is not None and config.query:
                raise OffbeatError(f"{self.config_path} has queries, so leave out the - for standard input.")
            state = self.state or config.state or self.config_path.parent / DEFAULT_STATE
            listen = self.listen or config.listen or (DEFAULT_LISTEN if config.query else None)
            plan = Settings(
                config, config.sources(), state, listen, self.max_series or config.max_series, config.retention
            )
        if self.options is not None:
            options, expire = Options.of(**self.options), durations.parse(self.expire or STREAM_EXPIRY)
            check(options)
            source = Source(STDIN, options, expire=expire)
            plan = replace(plan, sources=[plan.config.routed(source) if plan.config else source])
        return replace(plan, retention=durations.parse(self.retention)) if self.retention else plan

    def _engine(self, store: Store, health: Health) -> Engine:
        plan = self._plan
        return Engine(store, plan.sources, health, max_series=plan.max_series, apply_changes=self.apply_changes)

    def _configure(self, service: Service, server: Server | None, outputs: Outputs, guard: Guard) -> None:
        if server:
            server.guard, outputs = guard, replace(outputs, url=outputs.url or server.public_url)
        service.configure(self._feeds(service.engine), outputs)

    def _reload(self, service: Service, server: Server | None) -> None:
        """All that can be wrong with the new config shows before anything has changed."""
        engine, health = service.engine, service.engine.health
        try:
            plan = self._planned()
            outputs, guard = plan.outputs(health), plan.guard()
            if changed := [key for key in ("state", "listen") if getattr(plan, key) != getattr(self._plan, key)]:
                raise OffbeatError(f"{changed[0]} can change only with a restart.")
            engine.reconfigure(plan.sources, apply_changes=self.apply_changes)
        except OffbeatError as error:
            health.fail(CONFIG, f"The config was not reloaded, and the earlier one goes on. {error}")
            return
        self._plan, engine.max_series = plan, plan.max_series
        self._configure(service, server, outputs, guard)
        health.recover(CONFIG)
        health.log(f"Reloaded {self.config_path}.")

    def _feeds(self, engine: Engine) -> list[Feed]:
        """Those that are running already go on, if nothing about them has changed."""
        config = self._plan.config
        if not (config and config.prometheus and config.query):
            self._input = self._input or StandardInput(engine, self.descriptor)
            return [self._input]
        from offbeat.watch.inputs.polling import Poller

        kept = {}
        for poller in self._pollers:
            if poller.source in self._plan.sources and poller.settings == config.prometheus:
                kept[poller.source.name] = poller
            else:
                poller.is_retired = True
        self._pollers = [kept.get(each.name) or Poller(engine, each, config.prometheus) for each in self._plan.sources]
        return list(self._pollers)
