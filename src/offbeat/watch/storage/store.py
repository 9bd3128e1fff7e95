"""What the state holds: events, small records, and each shard's snapshot and journal. One commit writes all three."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from offbeat.watch.storage import database

PIECE_BYTES = 1 << 26
"""SQLite refuses a value of a gigabyte, and copies each one that it is given."""
LOCK_SECONDS = 0.5
"""A command takes the lock for a moment, to see whether a watch runs. That must not keep one from starting."""
MOST_SEARCHED = 100_000
"""The events that one page looks through."""
MOST_PRUNED = 5_000
_MOST_PARAMETERS = 500
_ENCODER = json.JSONEncoder(check_circular=False, separators=(",", ":"))


class Store:
    """Events and records wait in memory for the next `transaction` that succeeds. Without a folder nothing lasts."""

    def __init__(self, folder: Path | None, *, writing: bool = True) -> None:
        self.folder, self.path = folder, (folder or Path()) / database.FILE_NAME
        self._events: dict[int, dict[str, Any]] = {}
        self._counts: dict[str, int] = {}
        self._records: dict[tuple[str, str], Any] = {}
        self._records_lock = threading.Lock()
        self._in_use = threading.RLock()
        with ExitStack() as stack:
            if folder is None:
                self._database = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                self._database.executescript(database.SCHEMA)
            else:
                if writing:
                    folder.mkdir(parents=True, exist_ok=True)
                    stack.callback(database.lock(folder, LOCK_SECONDS).close)
                    if not self.path.exists():
                        database.create(self.path)
                self._database = database.connect(database.existing(folder))
            stack.callback(self._database.close)
            if writing and self._select("PRAGMA quick_check(1)") != [("ok",)]:
                raise database.damaged(self.path)
            # Debian's SQLite would overwrite each replaced snapshot with zeros first.
            self._select("PRAGMA secure_delete = OFF")
            self.serial: int = self._select("SELECT coalesce(max(serial), 0) FROM events")[0][0]
            self.serial = max(self.serial, self.record("counter", "pruned") or 0)
            self.close = stack.pop_all().close

    @contextmanager
    def reader(self) -> Iterator["Store"]:
        """What has been committed, for another thread. With a folder, it does not wait for a commit."""
        if self.folder is None:
            yield self
        else:
            with closing(Store(self.folder, writing=False)) as store:
                yield store

    @property
    def has_unsaved(self) -> bool:
        return bool(self._events or self._records)

    @property
    def is_outdated(self) -> bool:
        return bool(self._select("PRAGMA user_version")[0][0] < database.FORMAT)

    def renew_format(self) -> None:
        """Within a transaction: mark the state as being in today's format."""
        for statement in (*database.SINCE_FORMAT_1, f"PRAGMA user_version = {database.FORMAT}"):
            self._database.execute(statement)

    def records(self, kind: str) -> dict[str, Any]:
        """The saved records of a kind, by key."""
        rows = self._select("SELECT key, value, checksum FROM records WHERE kind = ? ORDER BY key", kind)
        return {key: self._checked(value, checksum) for key, value, checksum in rows}

    def record(self, kind: str, key: str) -> Any:
        """One record, saved or waiting to be, or None."""
        if (kind, key) in self._records:
            return self._records[kind, key]
        rows = self._select("SELECT value, checksum FROM records WHERE kind = ? AND key = ?", kind, key)
        return self._checked(*rows[0]) if rows else None

    def put(self, kind: str, key: str, value: Any) -> None:
        """Set a record to plain data, or delete it with None. Any thread may."""
        with self._records_lock:
            self._records[kind, key] = value

    def events(self, *, only_open: bool = False, series: str = "", since: int | None = None) -> Iterator[Any]:
        """Those whose series' name contains `series`, and that are open or lasted to the tick `since`."""
        among = "events INDEXED BY open_events WHERE open AND" if only_open else "events WHERE"
        query = f"SELECT entry, checksum FROM {among} instr(series, ?1) AND (open OR ?2 IS NULL OR last >= ?2)"
        return (self._checked(*row) for row in self._select(query, series, since))

    def events_at(self, serials: Sequence[int]) -> list[Any]:
        """Those of them that are still in the log."""
        return self._events_where("serial IN (SELECT value FROM json_each(?))", json.dumps(serials))

    def incident(self, number: int) -> list[Any]:
        return self._events_where("incident AND incident = ?", number)

    def latest_events(self, count: int, before: int | None = None, pattern: str = "%") -> list[Any]:
        """Newest first, among the MOST_SEARCHED before a serial: those whose series' name is LIKE the pattern."""
        before = before or self.serial + 1
        among = "serial < ? AND serial >= ? AND series LIKE ? ESCAPE '\\' ORDER BY serial DESC LIMIT ?"
        return self._events_where(among, before, before - MOST_SEARCHED, pattern, count)

    def prune(self, tick: int) -> bool:
        """Within a transaction: delete some of the events that ended before a tick. Says whether there may be more."""
        oldest = f"SELECT serial, last FROM events WHERE NOT open ORDER BY serial LIMIT {MOST_PRUNED}"
        query = f"DELETE FROM events WHERE serial IN (SELECT serial FROM ({oldest}) WHERE last < ?)"
        if deleted := self._database.execute(query, (tick,)).rowcount:
            self._write_records({("counter", "pruned"): self.serial})
        return deleted > 0

    def new_events(self, names: Sequence[str]) -> Iterator[tuple[int, int]]:
        """For an event of each of these series: its place in the log, and its number within the series."""
        unknown = list(set(names).difference(self._counts))
        for first in range(0, len(unknown), _MOST_PARAMETERS):
            some = unknown[first : first + _MOST_PARAMETERS]
            query = f"SELECT series, events FROM counts WHERE series IN ({','.join('?' * len(some))})"
            self._counts |= dict.fromkeys(some, 0) | dict(self._select(query, *some))
        for name in names:
            self.serial += 1
            self._counts[name] += 1
            yield self.serial, self._counts[name]

    def put_event(self, entry: dict[str, Any]) -> None:
        self._events[entry["serial"]] = entry

    def shard(self, source: str, shard: int) -> tuple[bytes, list[bytes]]:
        """A shard's snapshot, and the journal since."""
        query = "SELECT is_snapshot, content FROM pieces WHERE source = ? AND shard = ? ORDER BY rowid"
        pieces = self._select(query, source, shard)
        if not all(isinstance(content, bytes) for _, content in pieces):
            raise database.damaged(self.path)
        snapshot = b"".join(content for is_snapshot, content in pieces if is_snapshot)
        return snapshot, [content for is_snapshot, content in pieces if not is_snapshot]

    def append(self, source: str, shard: int, entries: list[bytes]) -> None:
        """Within a transaction: add to a shard's journal."""
        rows = ((source, shard, entry) for entry in entries)
        self._database.executemany("INSERT INTO pieces VALUES (?, ?, 0, ?)", rows)

    def replace(self, source: str, shard: int, snapshot: bytes) -> None:
        """Within a transaction: put a snapshot in place of the last one and its journal."""
        self._database.execute("DELETE FROM pieces WHERE source = ? AND shard = ?", (source, shard))
        for first in range(0, len(snapshot), PIECE_BYTES):
            piece = memoryview(snapshot)[first : first + PIECE_BYTES]
            self._database.execute("INSERT INTO pieces VALUES (?, ?, 1, ?)", (source, shard, piece))

    def drop(self, source: str) -> None:
        """Within a transaction: delete every shard of a source."""
        self._database.execute("DELETE FROM pieces WHERE source = ?", (source,))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's writes together with the waiting events and records, or else none of them."""
        with self._records_lock:
            records, self._records = self._records, {}
        try:
            with self._in_use, database.explained(self.path), self._database:
                self._database.execute("BEGIN IMMEDIATE")
                yield
                self._write(records)
        except BaseException:
            with self._records_lock:
                self._records = records | self._records
            raise
        self._events.clear()
        self._counts.clear()

    def tidy(self, *, shrink: bool = False) -> None:
        """Give back the room that the write-ahead log took, and that of free pages. A full disk may not allow it."""
        with self._in_use, suppress(sqlite3.Error):
            vacuum = "PRAGMA incremental_vacuum;" if shrink else ""
            self._database.executescript(f"{vacuum} PRAGMA wal_checkpoint(TRUNCATE);")

    def _write(self, records: dict[tuple[str, str], Any]) -> None:
        rows = (
            (
                serial,
                entry["event"]["series"],
                entry["event"]["open"],
                entry["event"]["end"],
                *_sealed(entry),
                entry.get("incident"),
            )
            for serial, entry in self._events.items()
        )
        self._database.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        self._database.executemany("INSERT OR REPLACE INTO counts VALUES (?, ?)", self._counts.items())
        self._write_records(records)

    def _write_records(self, records: dict[tuple[str, str], Any]) -> None:
        for key, value in records.items():
            if value is None:
                self._database.execute("DELETE FROM records WHERE kind = ? AND key = ?", key)
            else:
                self._database.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", (*key, *_sealed(value)))

    def _events_where(self, condition: str, *parameters: Any) -> list[Any]:
        rows = self._select(f"SELECT entry, checksum FROM events WHERE {condition}", *parameters)
        return [self._checked(*row) for row in rows]

    def _select(self, query: str, *parameters: Any) -> list[Any]:
        with self._in_use, database.explained(self.path):
            return self._database.execute(query, parameters).fetchall()

    def _checked(self, text: Any, checksum: int) -> Any:
        if not isinstance(text, str) or database.checksum(text) != checksum:
            raise database.damaged(self.path)
        return json.loads(text)


def _sealed(value: Any) -> tuple[str, int]:
    text = _ENCODER.encode(value)
    return text, database.checksum(text)
