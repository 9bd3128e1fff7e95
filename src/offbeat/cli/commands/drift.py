"""`offbeat drift`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from offbeat.cli.options import FormatOption, ReportOption, with_options
from offbeat.cli.outputs import check_outputs, written
from offbeat.cli.status import ExitStatus
from offbeat.cli.terminal import note, print_grid, say
from offbeat.cli.working import working

if TYPE_CHECKING:
    from offbeat.drift import Drift

LOOKS = {
    "drifted": ("▲", "red"),
    "unclear": ("?", "yellow"),
    "slight": ("·", ""),
    "steady": ("·", "dim"),
    "skipped": (" ", "dim"),
}
MOST_MARKS = 31
"""With more windows than this, each mark stands for the most urgent of several."""


@with_options("time", "tz", "date_order", "sheet")
def command(
    first: Annotated[Path, typer.Argument(metavar="REFERENCE", help="The table to compare with, or one to cut up.")],
    current: Annotated[
        Path | None, typer.Argument(metavar="[CURRENT]", help="The table that may have drifted.")
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="ROWS|LENGTH", help="Compare successive windows, such as 5000 or 1d.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="ROWS|TIME", help="Where one table's reference ends (default: one window).")
    ] = None,
    against: Annotated[
        Literal["reference", "previous"], typer.Option(help="What each window is compared with.")
    ] = "reference",
    value: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to compare; repeat for several (default: all).")
    ] = None,
    fdr: Annotated[float, typer.Option(metavar="SHARE", help="The false discovery rate.")] = 0.05,
    min_effect: Annotated[
        float, typer.Option(metavar="SIZE", help="The smallest change that counts, in standard deviations or the like.")
    ] = 0.2,
    independent: Annotated[bool, typer.Option("--independent", help="The order of the rows means nothing.")] = False,
    format: FormatOption = "table",
    report: ReportOption = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if a column drifted.")] = False,
    *,
    options: dict[str, Any],
) -> ExitStatus:
    """Which columns changed, how, and since when.

    Compares two tables, or the successive windows of one.
    """
    from offbeat.cli.tables import print_table
    from offbeat.drift import compare

    files = [first, *([current] if current else [])]
    check_outputs([report], files)
    options |= {"window": window, "reference": reference, "against": against, "value": value}
    with working(compiles=False):
        drift = compare(first, current, fdr=fdr, min_effect=min_effect, independent=independent, **options)
        if report:
            drift.report(report, title=f"Drift in {files[-1].absolute().name}")
    if format == "table":
        _print(drift)
    else:
        print_table(drift.columns if drift.window is None else drift.windows, format)
    note(*drift.notes, *written(report))
    return ExitStatus.FOUND if check and drift.drifted else ExitStatus.DONE


def _print(drift: "Drift") -> None:
    from rich.text import Text

    from offbeat._core.reasons import counted
    from offbeat.cli.tables import fitted
    from offbeat.io.columns.roles import listing

    say(drift.summary, "bold")
    entries = drift.entries()
    quiet = [entry.verdict.column for entry in entries if entry.verdict.status == "steady" and not entry.verdict.reason]
    rows: list[tuple[str | Text, ...]] = []
    for verdict, effect, since, history in entries:
        if verdict.status != "steady" or verdict.reason:
            status = Text(verdict.status, style=LOOKS[verdict.status][1])
            marks = [Text.assemble(*_marks(history))] if drift.window else []
            rows.append((fitted(verdict.column), status, effect, since, *marks, verdict.reason))
    if rows:
        say()
        header = ["column", "status", "effect", "since", *(["windows"] if drift.window else []), "what changed"]
        print_grid(header, rows, right=["effect"])
    if quiet:
        say()
        say(f"{counted(len(quiet), 'column')} steady: {listing(quiet, 12)}.", "dim")


def _marks(history: list[Any]) -> list[tuple[str, str]]:
    size, urgency = len(history) // (MOST_MARKS + 1) + 1, list(LOOKS)
    return [LOOKS[min(history[first : first + size], key=urgency.index)] for first in range(0, len(history), size)]
