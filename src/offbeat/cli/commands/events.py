"""`offbeat events`."""

from contextlib import closing
from typing import Annotated

import typer

from offbeat.cli.options import FormatOption, StateOption
from offbeat.cli.status import ExitStatus
from offbeat.cli.terminal import say


def command(
    state: StateOption,
    format: FormatOption = "table",
    only_open: Annotated[bool, typer.Option("--open", help="Only the events that are still going on.")] = False,
    series: Annotated[str, typer.Option(metavar="TEXT", help="Only the series whose names contain this.")] = "",
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only the events that are open or ended at or after this.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if there are events.")] = False,
) -> ExitStatus:
    """List what a watch has found, whether or not it is running."""
    from offbeat.cli.tables import print_events
    from offbeat.watch.storage.log import read_log, table_of
    from offbeat.watch.storage.store import Store

    with closing(Store(state.expanduser(), writing=False)) as store:
        entries, clock = read_log(store, only_open=only_open, series=series, since=since)
    print_events(table_of(entries, clock), format)
    if format == "table" and not entries:
        say("No events.")
    return ExitStatus.FOUND if check and entries else ExitStatus.DONE
