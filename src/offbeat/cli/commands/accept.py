"""`offbeat accept`."""

from typing import Annotated

import typer

from offbeat.cli.options import SeriesArgument, StateOption
from offbeat.cli.terminal import say


def command(
    series: SeriesArgument,
    state: StateOption,
    incident: Annotated[bool, typer.Option("--incident", help="Also every other change of its incident.")] = False,
) -> None:
    """Tell a watch that a series' open change is its new normal."""
    from offbeat.watch.feedback import give

    say(give(state, action="accept", target=series, incident=incident))
