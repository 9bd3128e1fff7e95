"""Feedback from the command line. A request is a file in the state folder, so only who may write there can give it.

Each has an id, which is saved with its effect. So one that is sent again after a crash is carried out once.
"""

import json
import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offbeat._core.errors import OffbeatError
from offbeat._core.files import atomic
from offbeat.watch.storage import database

if TYPE_CHECKING:
    from offbeat.watch.engine import Engine

PATIENCE_SECONDS = 120
KEPT_ANSWERS = 20
_POLL_SECONDS = 0.05

Answer = dict[str, str]
"""Holds "done" or "error"."""


def give(folder: Path, **request: Any) -> str:
    """Have the running watch carry out a request, or do it here if none runs. Returns what was done."""
    folder, key = folder.expanduser(), f"{time.time_ns()}-{secrets.token_hex(4)}"
    database.existing(folder)
    deadline, given = time.monotonic() + PATIENCE_SECONDS, None
    while given is None:
        try:
            given = _alone(folder, key, request)
        except database.InUseError:
            given = _ask(folder, key, request, deadline)
    if "error" in given:
        raise OffbeatError(given["error"])
    return given["done"]


def _is_watched(folder: Path) -> bool:
    try:
        database.lock(folder).close()
    except database.InUseError:
        return True
    return False


def _ask(folder: Path, key: str, request: dict[str, Any], deadline: float) -> Answer | None:
    """The running watch's answer, or None if it stopped before it gave one."""
    path, reply = folder / f"{key}.request", folder / f"{key}.reply"
    _write(path, request)
    try:
        while not reply.exists():
            if not _is_watched(folder):
                return None
            if time.monotonic() > deadline:
                raise OffbeatError(f"The watch on {folder} did not answer within {PATIENCE_SECONDS} seconds.")
            time.sleep(_POLL_SECONDS)
        return dict(json.loads(reply.read_text()))
    finally:
        path.unlink(missing_ok=True)
        reply.unlink(missing_ok=True)


def serve(engine: "Engine", folder: Path, settle: Callable[[], None]) -> None:
    """Answer the waiting requests, each once `settle` has saved its effect."""
    for path in sorted(folder.glob("[0-9]*.request")):
        reply = path.with_suffix(".reply")
        try:
            request = json.loads(path.read_text())
        except (OSError, ValueError):
            continue  # withdrawn, or not ours
        given = answer(engine, request, settle, path.stem)
        if "done" in given:
            engine.health.log(given["done"])
        with suppress(OffbeatError):
            _write(reply, given)
        with suppress(OSError):
            path.unlink()


def answer(engine: "Engine", request: dict[str, Any], settle: Callable[[], None], key: str | None = None) -> Answer:
    """Carry out a request, unless one with this key has been."""
    from offbeat.watch.engine import STATE
    from offbeat.watch.feedback.actions import carry_out

    answers = engine.store.record("answers", "") or {}
    if key in answers:
        return {"done": answers[key]}
    try:
        done = carry_out(engine, **request)
    except OffbeatError as error:
        return {"error": str(error)}
    if key:
        engine.store.put("answers", "", dict([*answers.items(), (key, done)][-KEPT_ANSWERS:]))
    settle()
    return {"done": done + " It is not saved yet, as the state cannot be." * (STATE in engine.health.problems())}


def _write(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content))


def _alone(folder: Path, key: str, request: dict[str, Any]) -> Answer:
    database.lock(folder).close()  # Says at once whether a watch runs, which would make the imports needless.
    from offbeat.watch.engine import Engine
    from offbeat.watch.health import Health
    from offbeat.watch.storage.store import Store

    with closing(Store(folder)) as store:
        engine = Engine(store, None, Health())

        def settle() -> None:
            engine.log.postpone(engine.changes)
            engine.finish()

        return answer(engine, request, settle, key)
