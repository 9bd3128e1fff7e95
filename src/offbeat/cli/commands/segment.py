"""`offbeat segment`."""

from typing import Annotated, Any, Literal

import typer

from offbeat._core.errors import OffbeatError
from offbeat.cli.options import READING, Files, FormatOption, source, with_options
from offbeat.cli.status import ExitStatus
from offbeat.cli.terminal import note
from offbeat.cli.working import working


@with_options(*READING, "joint", "absent")
def command(
    files: Files,
    options: dict[str, Any],
    penalty: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="The cost that a change must save. Chosen by default.")
    ] = None,
    cost: Annotated[
        Literal["mean", "variance", "linear", "median"] | None,
        typer.Option(help="With --penalty: what stays the same within a regime (default: mean)."),
    ] = None,
    min_size: Annotated[int | None, typer.Option(metavar="ROWS", help="With --penalty: the shortest regime.")] = None,
    format: FormatOption = "table",
) -> ExitStatus:
    """Show each series' regimes, and what changed between them.

    Exit status: 0 done, 2 bad input or usage, 3 done but some series failed.
    """
    from offbeat._core.options import Options
    from offbeat.cli.regimes import print_regimes, segment_all
    from offbeat.io import read

    search = {name: value for name, value in [("cost", cost), ("min_size", min_size)] if value is not None}
    if search and penalty is None:
        raise OffbeatError("--cost and --min-size need --penalty. Leave out all three to have them chosen.")
    settings = Options.of(**options)
    with working():
        found, notes, failed = segment_all(read(source(files), settings), settings, penalty, search)
    print_regimes(found, format)
    note(*notes)
    return ExitStatus.PARTLY_FAILED if failed else ExitStatus.DONE
