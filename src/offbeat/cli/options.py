"""The options that commands share, each declared once and spelt as in Python."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

Format = Literal["table", "json", "csv"]
FormatOption = Annotated[Format, typer.Option("--format", help="A table for people, or JSON Lines or CSV for scripts.")]
_FILES_HELP = "CSV, xlsx, Parquet or JSON Lines files, folders, or - for standard input."
Files = Annotated[list[Path], typer.Argument(metavar="FILE", help=_FILES_HELP)]
OptionalFiles = Annotated[list[Path] | None, typer.Argument(metavar="FILE", help=_FILES_HELP)]
StateOption = Annotated[Path, typer.Option("--state", metavar="DIR", help="The watch's state folder.")]
SeriesArgument = Annotated[
    str, typer.Argument(metavar="SERIES", help="Its name, a part that no other has, or an open event's id.")
]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a report: one HTML file, works offline.")
]


def _option(kind: Any, metavar: str | None, help: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=help)]


_READING = {
    "time": _option(list[str], "COLUMN", "The time column; repeat for its parts, such as a date and a time of day."),
    "value": _option(list[str], "COLUMN", "A value column; repeat for several. Each is a series of its own."),
    "by": _option(list[str], "COLUMN", "A column that names the series in a long table; repeat for several."),
    "tz": _option(str, "ZONE", "The zone of times that carry none, such as Europe/Paris."),
    "date_order": _option(Literal["dmy", "mdy"], None, "How to read 03/04/2024, if the column does not settle it."),
    "sheet": _option(str, "NAME", "The sheet of a workbook."),
}
_JUDGING = {
    "budget": _option(str, "RATE", "The most false events to expect per series: 1/week, 3/day, '1/5000 points'."),
    "budget_for": _option(Literal["each", "all"], None, "Give the budget to each series (default), or share it."),
    "joint": Annotated[bool | None, typer.Option("--joint", help="Treat the value columns as channels of one system.")],
    "reference": _option(str, "ROWS|TIME", "The data up to here is mostly normal."),
    "period": _option(list[str], "LENGTH", "A season, such as 288 or 1d; repeat for several. Found by default."),
    "holidays": _option(list[str], "CODE|DATE", "A country code such as US, or a date; repeat for several dates."),
    "direction": _option(Literal["up", "down", "both"], None, "Which departures matter (default: both)."),
    "min_change": _option(str, "SIZE", "The smallest departure that matters, such as 20 or 5%."),
    "ignore": _option(
        list[str], "FIRST..LAST", "A range that raises and teaches nothing, also 'sun 02:00..04:00' or now-2h..now."
    ),
    "on_change": _option(Literal["adapt", "hold"], None, "Follow a lasting change (default), or keep it open."),
    "absent": _option(Literal["missing", "zero"], None, "What a time with no row means (default: missing)."),
    "min_duration": _option(str, "LENGTH", "Report only events that last this long, such as 15min, or 3 for rows."),
    "since": _option(str, "TIME|LENGTH", "Report only events that reach past this time, or into the last 1d or so."),
    "step": _option(str, "LENGTH", "The step, where it should not be inferred; also a query's (default: 5m)."),
    "aggregate": _option(Literal["mean", "sum", "count", "min", "max"], None, "How the rows of one step combine."),
    "given": _option(list[str], "COLUMN", "A column that explains the value, such as the weather; repeat for several."),
    "peers": _option(list[str], "[COLUMN]", "Judge each series against the others, or those with the same COLUMN."),
    "total": Annotated[bool | None, typer.Option("--total", help="Judge the sum, and name the segments at fault.")],
    "limit": _option(str, "VALUE", "A value that must not be reached, or LOWER..UPPER."),
    "horizon": _option(str, "LENGTH", "How far ahead to warn of the limit (default: 1d, or 30 rows if longer)."),
}
_DECLARED = _READING | _JUDGING

READING = tuple(_READING)
"""The options that say how to read a file."""
EVERY = tuple(_DECLARED)


def with_options(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the named options, in place of its parameter `options`.

    That parameter receives the ones that the user gave, as keywords for `detect`, `Monitor` or `Options`.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def command(**arguments: Any) -> Any:
            shared = {name: arguments.pop(name) for name in names}
            given = {name: _as_in_python(name, value) for name, value in shared.items() if value is not None}
            return function(**arguments, options=given)

        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(name, keyword, default=None, annotation=_DECLARED[name]) for name in names]
        parameters = [
            parameter.replace(kind=keyword)
            for own in inspect.signature(function).parameters.values()
            for parameter in (added if own.name == "options" else [own])
        ]
        # Typer reads both of these.
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _as_in_python(name: str, value: Any) -> Any:
    if name in ("period", "holidays"):
        return ",".join(value)  # Each repeat may be a list with commas itself.
    if name == "peers":
        return value == ["true"] or value
    if name == "ignore":
        return [text if ".." in text else f"{text}..{text}" for text in value]  # Two lone times are not one range.
    return value


def with_bare_flags(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, as that of --peers may.

    >>> with_bare_flags(["--peers", "--check"]), with_bare_flags(["--peers", "zone"])
    (['--peers=true', '--check'], ['--peers', 'zone'])
    """
    pairs = zip(arguments, [*arguments[1:], "-"], strict=False)
    return [f"{word}=true" if word == "--peers" and following.startswith("-") else word for word, following in pairs]


def source(files: list[Path]) -> Path | list[Path]:
    """The FILE arguments as `data`."""
    return files[0] if len(files) == 1 else files
