"""`offbeat undo`."""

from typing import Annotated

import typer

from offbeat.cli.options import StateOption
from offbeat.cli.terminal import say


def command(
    number: Annotated[int, typer.Argument(metavar="NUMBER", help="As `offbeat feedback` lists it.")], state: StateOption
) -> None:
    """Take back a dismiss, an accept or an ignore."""
    from offbeat.watch.feedback import give

    say(give(state, action="undo", target=str(number)))
