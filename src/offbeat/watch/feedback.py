"""Feedback from the command line. A request is a file in the state folder, so only who may write there can give it."""

import json
import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offbeat.errors import OffbeatError
from offbeat.files import atomic
from offbeat.watch import database

if TYPE_CHECKING:
    from offbeat.watch.engine import Engine

PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.05


def give(folder: Path, **request: Any) -> str:
    """Have the running watch carry out a request, or do it here if none runs. Returns what was done."""
    folder = folder.expanduser()
    database.existing(folder)
    answer = _ask(folder, request) if _is_watched(folder) else None
    if answer is None:
        return _alone(folder, request)
    if "error" in answer:
        raise OffbeatError(answer["error"])
    return str(answer["done"])


def _is_watched(folder: Path) -> bool:
    try:
        database.lock(folder).close()
    except database.InUseError:
        return True
    return False


def _ask(folder: Path, request: dict[str, Any]) -> Any:
    """The running watch's answer, or None if it stopped before it took the request."""
    path = folder / f"{time.time_ns()}-{secrets.token_hex(4)}.request"
    reply, deadline = path.with_suffix(".reply"), time.monotonic() + PATIENCE_SECONDS
    _write(path, request)
    try:
        while not reply.exists():
            if not _is_watched(folder) and not reply.exists():
                if path.exists():
                    return None
                raise OffbeatError(f"The watch on {folder} stopped before it answered: try again.")
            if time.monotonic() > deadline:
                raise OffbeatError(f"The watch on {folder} did not answer within {PATIENCE_SECONDS} seconds.")
            time.sleep(_POLL_SECONDS)
        return json.loads(reply.read_text())
    finally:
        path.unlink(missing_ok=True)
        reply.unlink(missing_ok=True)


def serve(engine: "Engine", folder: Path, settle: Callable[[], None]) -> None:
    """Answer the waiting requests, each once `settle` has saved its effect."""
    for path in sorted(folder.glob("[0-9]*.request")):
        try:
            request = json.loads(path.read_text())
            path.unlink()
        except (OSError, ValueError):
            continue  # withdrawn, or not ours
        try:
            answer = {"done": _carry_out(engine, **request)}
            engine.health.log(answer["done"])
        except OffbeatError as error:
            answer = {"error": str(error)}
        settle()
        with suppress(OffbeatError):
            _write(path.with_suffix(".reply"), answer)


def _write(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content))


def _alone(folder: Path, request: dict[str, Any]) -> str:
    from offbeat.watch.engine import Engine
    from offbeat.watch.health import Health
    from offbeat.watch.store import Store

    with closing(Store(folder)) as store:
        engine = Engine(store, None, Health())
        done = _carry_out(engine, **request)
        engine.log.postpone(engine.changes)
        engine.finish()
    return done


def _carry_out(engine: "Engine", action: str, target: str, query: str | None = None) -> str:
    from offbeat.watch.group import find_series

    if action == "ignore":
        return _ignore(engine, target, query)
    named = [entry.event.series for entry in engine.log.open.values() if entry.event.id == target]
    group, series = find_series(list(engine.groups.values()), named[0] if named else target)
    changes = engine.do(group, action, series if action == "accept" else [series])
    closed = "".join(
        f" Closed {change.entry.event.id}: {change.entry.event.reason}."
        for change in changes
        if not change.entry.event.open
    )
    done = {"accept": "{} has a new normal.", "reset": "{} learns again from nothing.", "forget": "{} is forgotten."}
    return done[action].format(series) + closed


def _ignore(engine: "Engine", text: str, query: str | None) -> str:
    from offbeat.options import Options
    from offbeat.preprocess.settings import ignored_ranges

    if query is not None and query not in engine.groups:
        raise OffbeatError(f"There is no query {query!r}; the queries are {', '.join(engine.groups)}.")
    groups = [group for name, group in engine.groups.items() if query in (None, name)]
    if not all(group.layout.values for group in groups):
        raise OffbeatError("No row has been read yet, so the range cannot be placed: give it as the option ignore.")
    options = Options.of(ignore=[text])
    for group in groups:
        ignored_ranges(options, group.layout.clock)  # Refuses what is no range of times, before any group takes it.
    ((first, last),) = options.ignore or ()
    for group in groups:
        if [first, last] not in group.ignored:
            group.ignored = [*group.ignored, [first, last]]
        engine.configure(group)
    zones = {group.layout.clock.zone for group in groups}
    zone = f" (times without an offset are in {zones.pop()})" if len(zones) == 1 and None not in zones else ""
    return f"Ignoring {first} to {last}{zone}. Rows that were already judged stay as they were."
