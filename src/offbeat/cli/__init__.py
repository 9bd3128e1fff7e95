"""The `offbeat` command: finds its subcommands, runs one, and turns failures into a sentence and a status."""

import gc
import io
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from offbeat._core.errors import OffbeatError
from offbeat.cli import commands
from offbeat.cli.options import with_bare_flags
from offbeat.cli.status import ExitStatus
from offbeat.cli.terminal import complain

OBJECTS_PER_COLLECTION = 100_000
"""Importing Numba makes a few hundred thousand lasting objects. Searching them for garbage as often as Python does by
default, and once more at exit, takes a quarter of a short run."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status. Without `arguments`, the process is its own to end."""
    if arguments is not None:
        return _guarded(list(arguments))
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()  # None if closed, as by >&-.
    status = _guarded(sys.argv[1:])
    if status == ExitStatus.INTERRUPTED:
        # Python would wait for the threads that are still in a kernel, or compiling one.
        os._exit(status)
    _close_output()
    gc.freeze()
    return status


def _guarded(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return ExitStatus.PIPE_CLOSED
    except (KeyboardInterrupt, typer.Abort):
        return ExitStatus.INTERRUPTED
    except (OffbeatError, OSError, MemoryError, typer.TyperException) as error:
        complain(_sentence(error))
        return ExitStatus.BAD_INPUT
    except Exception:
        traceback.print_exc()
        complain("This is a fault in offbeat, not in your input: please report it with the lines above.")
        return ExitStatus.CRASHED
    return status


def _run(arguments: list[str]) -> int:
    # Typer's own main() exits with 1 on a closed pipe, which a script would read as "events found".
    group = typer.main.get_command(_application())
    try:
        with group.make_context("offbeat", with_bare_flags(arguments) or ["--help"]) as context:
            return int(group.invoke(context) or ExitStatus.DONE)
    except typer.Exit as stop:
        return stop.exit_code


def _application() -> typer.Typer:
    # Rich's help panels would double the time of --help.
    application = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    application.callback()(_offbeat)
    for module in pkgutil.iter_modules(commands.__path__):
        application.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)
    return application


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"offbeat {version('offbeat')}")
        raise typer.Exit


def _offbeat(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find anomalies and change points in time series, within a false-alarm budget.

    Start with `offbeat demo`, then `offbeat detect FILE`.
    """


def _sentence(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        return " ".join(error.format_message().split())
    if isinstance(error, MemoryError):
        return "There is not enough memory for this input: try fewer rows or series at once."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    return str(error)


def _close_output() -> None:
    """Python flushes both streams as it exits. On a closed pipe or a full disk it would complain, and exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
