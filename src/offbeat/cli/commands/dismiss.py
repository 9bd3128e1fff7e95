"""`offbeat dismiss`."""

from typing import Annotated

import typer

from offbeat.cli.options import StateOption
from offbeat.cli.terminal import say


def command(
    event: Annotated[str, typer.Argument(metavar="EVENT", help="Its id, or a series that has it open.")],
    state: StateOption,
    incident: Annotated[bool, typer.Option("--incident", help="Also every other event of its incident.")] = False,
) -> None:
    """Tell a watch that an event was a false alarm: close it, and do not raise its like on that series again."""
    from offbeat.watch.feedback import give

    say(give(state, action="dismiss", target=event, incident=incident))
