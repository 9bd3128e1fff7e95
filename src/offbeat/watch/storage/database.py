"""The state folder: one SQLite file with a format version, and a lock that admits one writer."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from offbeat._core.errors import OffbeatError
from offbeat._core.files import atomic

FORMAT = 2
"""A journal replays exactly only on the detector that wrote it."""
FILE_NAME = "state.sqlite"
LOCK_NAME = "lock"
APPLICATION_ID = int.from_bytes(b"ofbt")

SINCE_FORMAT_1 = (
    "ALTER TABLE events ADD COLUMN incident INTEGER",
    "CREATE INDEX incidents ON events (incident) WHERE incident",
)
SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE events (serial INTEGER PRIMARY KEY, series TEXT, open INTEGER, last INTEGER, entry TEXT, checksum INTEGER);
CREATE INDEX open_events ON events (open) WHERE open;
CREATE TABLE counts (series TEXT PRIMARY KEY, events INTEGER) WITHOUT ROWID;
CREATE TABLE records (kind TEXT, key TEXT, value TEXT, checksum INTEGER, PRIMARY KEY (kind, key));
CREATE TABLE pieces (source TEXT, shard INTEGER, is_snapshot INTEGER, content BLOB);
CREATE INDEX pieces_of_shard ON pieces (source, shard);
{"; ".join(SINCE_FORMAT_1)};
"""
"""Events lie in the order in which they came, so that a tick's share a few pages however long the log is."""


class InUseError(OffbeatError):
    """Another process is writing to the state."""


def lock(folder: Path, seconds: float = 0.0) -> sqlite3.Connection:
    """Held until it is closed or the process dies. SQLite's own lock works on every system. Waits for `seconds`."""
    try:
        holder = sqlite3.connect(folder / LOCK_NAME, timeout=seconds, isolation_level=None)
        try:
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
        except sqlite3.Error:
            holder.close()
            raise
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InUseError(f"Another offbeat watch is using {folder}: stop it, or choose another --state.") from None
        raise OffbeatError(f"Cannot lock {folder / LOCK_NAME}: {error}.") from None
    return holder


def existing(folder: Path) -> Path:
    """The database of a folder that must have one."""
    if not (folder / FILE_NAME).is_file():
        raise OffbeatError(f"{folder} holds no state: give the folder that `offbeat watch --state` was given.")
    return folder / FILE_NAME


def create(path: Path) -> None:
    """The file appears whole, so that an empty one is known to be damaged."""
    if path.with_name(f"{path.name}-wal").exists():
        raise OffbeatError(f"{path} is missing, but its -wal file is there: restore it, or choose another --state.")
    with explained(path), atomic(path) as temporary, closing(sqlite3.connect(temporary)) as database:
        database.executescript(f"PRAGMA journal_mode = OFF; {SCHEMA} PRAGMA journal_mode = WAL;")


def connect(path: Path) -> sqlite3.Connection:
    """Open a database of this format or an earlier one, having written nothing."""
    # A reader makes a file beside the database, which it cannot in a read-only copy.
    is_frozen = not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists()
    with explained(path):
        address = f"{path.absolute().as_uri()}?{'immutable=1' if is_frozen else 'mode=rw'}"
        database = sqlite3.connect(address, uri=True, isolation_level=None)
        try:
            (owner,), (version,) = (
                database.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
            )
            if owner != APPLICATION_ID:
                raise damaged(path)
            if not 1 <= version <= FORMAT:
                raise OffbeatError(
                    f"{path} is in format {version}, but this version of offbeat reads formats up to {FORMAT}: "
                    "use the newer version that wrote it."
                )
        except BaseException:
            database.close()
            raise
    return database


def checksum(text: str) -> int:
    """SQLite checks the structure of its pages, but not what they hold."""
    return zlib.crc32(text.encode())


def damaged(path: Path) -> OffbeatError:
    return OffbeatError(
        f"{path} is damaged, or is not offbeat's, and was left as it is: restore a copy, or choose another --state."
    )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into sentences."""
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise damaged(path) from None
        raise OffbeatError(f"Cannot use {path}: {error}.") from None
