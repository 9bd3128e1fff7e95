"""Printing events, and any other table, in the format that the user chose."""

import sys
from typing import Any

import polars as pl
from rich.text import Text

from offbeat._core.reasons import figures
from offbeat.cli.options import Format
from offbeat.cli.scripts import print_csv, print_json
from offbeat.cli.terminal import print_grid
from offbeat.report.listing import ListedEvent, listed_events, time_labels
from offbeat.report.palette import KINDS
from offbeat.report.text import shortened

EVENT_HEADS = ("start", "end", "kind", "score", "reason")
NAME_WIDTH = 24
"""Leaves room for the reason on a terminal of 80 columns."""


def print_table(table: pl.DataFrame, format: Format = "table", *, header: bool = True) -> None:
    """Print every row and column, and flush. A stream of CSV passes `header=False` after its first table."""
    if format == "json":
        print_json(table)
    elif format == "csv":
        print_csv(table, header=header)
    else:
        cells = [
            time_labels(column) if column.dtype.is_temporal() else map(_cell, column.to_list()) for column in table
        ]
        numbers = [column.name for column in table if column.dtype.is_numeric()]
        print_grid(table.columns, zip(*cells, strict=True), right=numbers)
    sys.stdout.flush()


def print_events(events: pl.DataFrame, format: Format = "table", *, header: bool = True, named: bool = True) -> None:
    """As `print_table`, but people get only the columns that they need: `series` among them if `named`."""
    if format != "table":
        print_table(events, format, header=header)
    elif events.height:
        first = 0 if named else 1
        rows = [(fitted(event.series), *event_cells(event))[first:] for event in listed_events(events)]
        print_grid(("series", *EVENT_HEADS)[first:], rows, right=["score"])
        sys.stdout.flush()


def event_cells(event: ListedEvent) -> tuple[str | Text, ...]:
    """The cells under `EVENT_HEADS`. The kind comes with the mark that it has under a chart."""
    look = KINDS[event.kind]
    return event.start, event.end, Text(f"{look.mark} {event.kind}", style=look.terminal), event.score, event.reason


def fitted(name: str) -> str:
    """A series' name for one column of a table. A pipe gets all of it."""
    return shortened(name, NAME_WIDTH) if sys.stdout.isatty() else name


def _cell(value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        return figures(value, digits=4)[0]
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
