"""What `offbeat watch` prints: each event as it opens and closes, or the tally of a dry run."""

import sys

import polars as pl
from rich.text import Text

from offbeat._core import durations
from offbeat._core.reasons import counted, figures
from offbeat.cli.options import Format
from offbeat.cli.results import print_strongest
from offbeat.cli.tables import print_events, print_table
from offbeat.cli.terminal import console, note, print_grid, say
from offbeat.report.listing import ListedEvent, listed_events
from offbeat.report.palette import KINDS
from offbeat.report.text import visible
from offbeat.watch.dry_run import DryRun

MOST_DRY_RUN_EVENTS = 20
_KIND_WIDTH = max(map(len, KINDS))


class Announcer:
    """Prints a stream of event tables as one."""

    def __init__(self, format: Format) -> None:
        self._format, self._has_begun = format, False

    def __call__(self, events: pl.DataFrame) -> None:
        if self._format != "table":
            print_table(events, self._format, header=not self._has_begun)
            self._has_begun = True
            return
        lines = list(map(_line, listed_events(events), events["id"], events["open"]))
        if sys.stdout.isatty():
            console().print(Text("\n").join(Text.assemble(*line) for line in lines), soft_wrap=True)
        else:  # Rich would take seconds over the events of a fleet.
            sys.stdout.writelines("".join(text for text, _ in line) + "\n" for line in lines)
        sys.stdout.flush()


def _line(entry: ListedEvent, key: str, is_open: bool) -> list[tuple[str, str]]:
    """Pieces of text with their styles."""
    look, until = KINDS[entry.kind], f", until {entry.end}" if entry.end and not is_open else ""
    return [
        ("open  ", "bold red") if is_open else ("closed", "green"),
        (f"  {entry.start}  ", ""),
        (f"{look.mark} {entry.kind:<{_KIND_WIDTH}}", look.terminal),
        (f" {entry.score:>5}  ", ""),
        (visible(key), "bold"),
        (visible(f"  {entry.reason}{until}"), ""),
    ]


def print_dry_run(dry_run: DryRun, format: Format) -> None:
    events, tallies, _ = dry_run
    verdict = f"This would have raised {counted(events.height, 'alert')}. Nothing was saved or sent."
    if format != "table":
        print_events(events, format)
        note(verdict)
        return
    if events.height:
        print_strongest(events, MOST_DRY_RUN_EVENTS)
        say()
    header = ("source", "series", "alerts", "gaps among them", "a week", "history")
    rows = [
        (
            tally.title,
            *(f"{count:,}" for count in (tally.series, tally.alerts, tally.gaps)),
            "-" if tally.per_week is None else figures(tally.per_week, digits=2)[0],
            durations.describe(tally.span) if tally.span else "-",
        )
        for tally in tallies
    ]
    print_grid(header, rows, right=header[1:-1])
    say(verdict, "bold")
