"""`offbeat detect`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from offbeat._core.errors import OffbeatError
from offbeat.cli.options import EVERY, FormatOption, OptionalFiles, ReportOption, source, with_options
from offbeat.cli.outputs import check_outputs, check_table_name, write_tables, written
from offbeat.cli.status import ExitStatus
from offbeat.cli.terminal import note
from offbeat.cli.working import working
from offbeat.recipes.names import NAMES

if TYPE_CHECKING:
    from offbeat.detection.result import Result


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
    report_series: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Chart this series in the report; repeat for several.")
    ] = None,
    report_skip: Annotated[
        int, typer.Option(metavar="N", min=0, help="Leave out the report's first N charts, to draw the rest.")
    ] = 0,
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
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Read from postgresql://HOST/DB or sqlite:///FILE instead of files."),
    ] = None,
    sql: Annotated[str | None, typer.Option(metavar="QUERY", help="The query to run there.")] = None,
    history: Annotated[str | None, typer.Option(metavar="LENGTH", help="How far back to query (default: 2w).")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="The last time to query (default: now).")] = None,
) -> ExitStatus:
    """Find the events in files or a Prometheus query, within a false-alarm budget.

    Exit status: 0 done, 1 events found under --check, 2 bad input or usage, 3 done but some series failed.
    """
    import offbeat
    from offbeat.cli.results import print_result
    from offbeat.cli.tables import print_events
    from offbeat.io.formats.database import query_table, sqlite_file

    files, typed = files or [], options | {"method": method, "online": online, "until": until}
    if (report_series or report_skip) and not report:
        raise OffbeatError("--report-series and --report-skip go with --report.")
    if (database is None) != (sql is None):
        raise OffbeatError("--database and --sql go together.")
    step, since = options.pop("step", None) if query else None, options.pop("since", None)
    asked = {"prometheus": prometheus, "config": config, "step": step, "history": history, "end": end}
    _check_input(files, query, sql, asked)
    check_table_name(points)
    check_outputs([report, points], [*files, *filter(None, [config, sqlite_file(database) if database else None])])
    if online and workers is not None:
        raise OffbeatError("--online replays on one thread, so leave out --workers.")
    if method is not None:
        options["method"] = method
    with working():
        data, options, notes = _queried(query, options, asked) if query else (source(files), options, [])
        if database and sql:
            data = query_table(database, sql)
        if online:
            result = _replayed(data, options, since, until)
        else:
            keep_points = True if points else None
            result = offbeat.detect(data, since=since, until=until, workers=workers, keep_points=keep_points, **options)
        result.notes += notes
        # Files come before printing, which a closed pipe would cut short.
        if points:
            write_tables(result.iter_points(), points)
        if report:
            from offbeat.report import write
            from offbeat.report.flags import flags

            # A server's address may hold a password, so the page only hints at it.
            again = f"offbeat detect {shlex.join(map(str, files)) or '…'} {flags(typed)}".rstrip()
            write(
                report,
                result,
                title=query or sql or _title(files),
                series=report_series,
                skip=report_skip,
                command=again,
            )
    if format == "table":
        print_result(result)
    else:
        print_events(result.polars_events, format)
    note(*result.notes, *written(points, report))
    if result.failed:
        return ExitStatus.PARTLY_FAILED
    return ExitStatus.FOUND if check and result.polars_events.height else ExitStatus.DONE


def _replayed(data: Any, options: dict[str, Any], since: str | None, until: str | None) -> "Result":
    from offbeat import Monitor
    from offbeat._core.options import Options
    from offbeat.io import read
    from offbeat.preprocess.settings import since_tick

    monitor = Monitor(**options)
    readings = read(data, monitor.options)
    if since is not None and len(readings.ticks):  # A monitor knows no end to count back from.
        first = since_tick(Options.of(since=since), readings.clock, int(readings.ticks.max()))
        later = readings.ticks[readings.ticks >= first]
        monitor.configure(since=readings.clock.times([later.min()])[0] if len(later) else since)
    return monitor.update(readings, now=until)


def _check_input(files: list[Path], query: str | None, sql: str | None, asked: dict[str, Any]) -> None:
    if sql and (query or files):
        raise OffbeatError("Give one of files, --query and --database.")
    if query and files:
        raise OffbeatError("Give either files or --query, not both.")
    if query and (asked["prometheus"] is None) == (asked["config"] is None):
        raise OffbeatError("--query needs a server: give either --prometheus URL or --config FILE.")
    if not query and (given := [name for name, value in asked.items() if value is not None]):
        raise OffbeatError(f"--{given[0]} goes with --query.")
    if not (query or files or sql):
        raise OffbeatError("Missing argument 'FILE': give a file, - for standard input, or --query with --prometheus.")


def _queried(query: str, options: dict[str, Any], asked: dict[str, Any]) -> tuple[Any, dict[str, Any], list[str]]:
    from offbeat.watch import require_extra

    require_extra()
    from offbeat.watch.inputs.history import fetch

    return fetch(query, options, **asked)


def _title(files: list[Path]) -> str:
    first = "Standard input" if str(files[0]) == "-" else files[0].absolute().name
    return first if len(files) == 1 else f"{first} and {len(files) - 1:,} more"
