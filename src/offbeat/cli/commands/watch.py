"""`offbeat watch`."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from offbeat._core.errors import OffbeatError
from offbeat.cli.options import EVERY, FormatOption, with_options
from offbeat.cli.status import ExitStatus
from offbeat.cli.working import working


@with_options(*(name for name in EVERY if name != "sheet"))
def command(
    stream: Annotated[
        str | None, typer.Argument(metavar="[-]", help="Read CSV or JSON Lines on standard input.")
    ] = None,
    *,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of queries and outputs.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to keep what is learned and the event log.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Replay history and count the alerts. Save and send nothing.")
    ] = False,
    listen: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve metrics and the console (default host: loopback)."),
    ] = None,
    apply_changes: Annotated[
        bool, typer.Option("--apply-changes", help="Go on although the settings differ from the state's.")
    ] = False,
    max_series: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=250_000, help="Watch no more series (default: 100,000).")
    ] = None,
    retention: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="Delete events that ended this long ago (default: never).")
    ] = None,
    format: FormatOption = "table",
    expire: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="Forget a series that is silent this long (default: 30d).")
    ] = None,
    options: dict[str, Any],
) -> ExitStatus:
    """Judge live data from standard input or Prometheus, and raise alerts.

    An event is printed when it opens and when it closes. The options from --expire on are for standard input: a query
    takes them in the config file.
    """
    if stream not in ("-", None):
        raise OffbeatError(f"watch reads standard input or queries: for a file, write `offbeat watch - < {stream}`.")
    if not (stream or config):
        raise OffbeatError("Say what to watch: - for standard input, or --config FILE for Prometheus.")
    if not stream and (given := [*options, "expire"] if expire else list(options)):
        raise OffbeatError(f"--{given[0].replace('_', '-')} is for standard input: set {given[0]} under [[query]].")
    with _signals(reloads=config is not None and not dry_run) as (stopping, reloading, received):
        from offbeat.cli.watching import Announcer, print_dry_run
        from offbeat.watch.launch import Watch

        watch = Watch(options if stream else None, config, state, listen, max_series, expire, apply_changes, retention)
        with working(bar=False):
            if not dry_run:
                watch.run(Announcer(format), stopping, reloading)
                return ExitStatus.INTERRUPTED if signal.SIGINT in received else ExitStatus.DONE
            found = watch.run_dry(stopping)
    if received:
        return ExitStatus.INTERRUPTED
    print_dry_run(found, format)
    return ExitStatus.DONE if found.is_complete else ExitStatus.PARTLY_FAILED


@contextmanager
def _signals(*, reloads: bool) -> Iterator[tuple[threading.Event, threading.Event, list[int]]]:
    """The first SIGTERM or Ctrl-C asks for a clean stop. A second Ctrl-C ends at once, and loses nothing.

    SIGHUP asks for the config to be read again, if there is one.
    """
    stopping, reloading, received = threading.Event(), threading.Event(), list[int]()

    def stop(number: int, _: Any) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        # The interrupted thread may hold the event's lock.
        threading.Thread(target=stopping.set).start()

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)}
    if reloads and sys.platform != "win32":
        earlier[signal.SIGHUP] = signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reloading.set).start())
    try:
        yield stopping, reloading, received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
