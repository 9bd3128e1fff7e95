"""`offbeat ignore`."""

from typing import Annotated

import typer

from offbeat.cli.options import StateOption
from offbeat.cli.terminal import say

_TIMES_HELP = "Such as '2025-03-01 22:00..2025-03-02 02:00', or a length from now such as 2h."


def command(
    times: Annotated[str, typer.Argument(metavar="FIRST..LAST", help=_TIMES_HELP)],
    state: StateOption,
    query: Annotated[str | None, typer.Option(metavar="NAME", help="Only for this query (default: all).")] = None,
    match: Annotated[
        str, typer.Option(metavar="SELECTOR", help="""Only for these series, such as '{pod=~"web-.*"}'.""")
    ] = "",
) -> None:
    """Tell a watch that a time range raises nothing and teaches nothing."""
    from offbeat.watch.feedback import give

    say(give(state, action="ignore", target=times, query=query, selector=match))
