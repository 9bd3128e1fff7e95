"""`offbeat detect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from offbeat.cli.options import EVERY, FormatOption, OptionalFiles, ReportOption, source, with_options
from offbeat.cli.outputs import check_outputs, check_table_name, write_tables, written
from offbeat.cli.status import Status
from offbeat.cli.terminal import note
from offbeat.cli.working import working
from offbeat.errors import OffbeatError
from offbeat.recipes.names import NAMES


@with_options(*EVERY)
def command(
    files: OptionalFiles = None,
    *,
    options: dict[str, Any],
    online: Annotated[
        bool, typer.Option("--online", help="Replay the rows live: no verdict uses a later row.")
    ] = False,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"Instead of the default: {', '.join(NAMES)}.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Rows are due up to here (default: where a fleet ends).")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="The most cores to use (default: all).")] = None,
    format: FormatOption = "table",
    report: ReportOption = None,
    points: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a verdict on every row: .parquet, .csv or .jsonl.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if there are events.")] = False,
    query: Annotated[
        str | None,
        typer.Option(
            metavar="PROMQL", help="Read this query instead of files. With --config, it may be a query's name."
        ),
    ] = None,
    prometheus: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The server to query. OFFBEAT_PROMETHEUS_TOKEN may hold a bearer token."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or take the server from a watch's config.")
    ] = None,
    step: Annotated[str | None, typer.Option(metavar="LENGTH", help="The query's step (default: 5m).")] = None,
    history: Annotated[str | None, typer.Option(metavar="LENGTH", help="How far back to query (default: 2w).")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="The last time to query (default: now).")] = None,
) -> Status:
    """Find the events in files or a Prometheus query, within a false-alarm budget.

    Exit status: 0 done, 1 events found under --check, 2 bad input or usage, 3 done but some series failed.
    """
    import offbeat
    from offbeat.cli.results import print_result
    from offbeat.cli.tables import print_events

    files = files or []
    asked = {"prometheus": prometheus, "config": config, "step": step, "history": history, "end": end}
    _check_input(files, query, asked)
    check_table_name(points)
    check_outputs([report, points], [*files, config] if config else files)
    if online and workers is not None:
        raise OffbeatError("--online replays on one thread, so leave out --workers.")
    if method is not None:
        options["method"] = method
    with working():
        data, options, notes = _queried(query, options, asked) if query else (source(files), options, [])
        if online:
            result = offbeat.Monitor(**options).update(data, now=until)
        else:
            keep_points = True if points else None
            result = offbeat.detect(data, until=until, workers=workers, keep_points=keep_points, **options)
        result.notes += notes
        # Files come before printing, which a closed pipe would cut short.
        if points:
            write_tables(result.iter_points(), points)
        if report:
            result.report(report, title=query or _title(files))
    if format == "table":
        print_result(result, live=online)
    else:
        print_events(result.polars_events, format)
    note(*result.notes, *written(points, report))
    if result.failed:
        return Status.PARTLY_FAILED
    return Status.FOUND if check and result.polars_events.height else Status.DONE


def _check_input(files: list[Path], query: str | None, asked: dict[str, Any]) -> None:
    if query and files:
        raise OffbeatError("Give either files or --query, not both.")
    if query and (asked["prometheus"] is None) == (asked["config"] is None):
        raise OffbeatError("--query needs a server: give either --prometheus URL or --config FILE.")
    if not query and (given := [name for name, value in asked.items() if value is not None]):
        raise OffbeatError(f"--{given[0]} goes with --query.")
    if not (query or files):
        raise OffbeatError("Missing argument 'FILE': give a file, - for standard input, or --query with --prometheus.")


def _queried(query: str, options: dict[str, Any], asked: dict[str, Any]) -> tuple[Any, dict[str, Any], list[str]]:
    from offbeat.watch import require_extra

    require_extra()
    from offbeat.watch.history import fetch

    return fetch(query, options, **asked)


def _title(files: list[Path]) -> str:
    first = "Standard input" if str(files[0]) == "-" else files[0].absolute().name
    return first if len(files) == 1 else f"{first} and {len(files) - 1:,} more"
