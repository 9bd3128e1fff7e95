"""CSV or JSON Lines from standard input, judged as the lines arrive."""

import os
import queue
import time
from collections import deque
from dataclasses import replace
from itertools import islice
from tempfile import SpooledTemporaryFile

from offbeat.errors import OffbeatError
from offbeat.reasons import counted
from offbeat.series import LineReader, read
from offbeat.series.table import Table
from offbeat.watch.engine import Engine
from offbeat.watch.inbox import Inbox
from offbeat.watch.replay import Trail
from offbeat.watch.silence import Silence, entries_per_row
from offbeat.watch.sources import STDIN

READ_BYTES = 1 << 20
READS_AHEAD = 16
LONGEST_LINE = 1 << 22
LINES_AT_ONCE = 20_000
SURE_LINES = 32
"""Rows without times that end before the earlier input did are a replay, if this many of them match it."""
PATIENCE_SECONDS = 2
REMEMBERED_NOTES = 50


class StandardInput:
    def __init__(self, engine: Engine, descriptor: int = 0) -> None:
        self._engine, self._group, self._descriptor = engine, engine.groups[STDIN], descriptor
        self._reader, self._silence = LineReader(), Silence(engine, self._group)
        self._told: deque[str] = deque(maxlen=REMEMBERED_NOTES)
        self._unread: queue.Queue[bytes] = queue.Queue(READS_AHEAD)
        self._rest = b""
        self._is_overlong = False
        self._trail = Trail()
        self._earlier = Trail(self._group.position["trail"]) if "trail" in self._group.position else None
        """The lines of the last run, for as long as this input may be a replay of them."""
        self._held = SpooledTemporaryFile(max_size=16 * READ_BYTES)  # noqa: SIM115
        self._arrived = time.monotonic()

    def run(self, inbox: Inbox) -> None:
        """On a thread of its own: hand over what can be read, until the input ends."""
        while not inbox.stopping.is_set():
            if not (data := os.read(self._descriptor, READ_BYTES)):
                inbox.put(self.end)
                return
            # A pipe hands over little at a time, so all that comes while the engine is busy is taken together.
            self._unread.put(data)
            if len(data) == READ_BYTES or not inbox.has_work:
                inbox.put(self._take_unread)

    def take(self, data: bytes) -> None:
        self._arrived = time.monotonic()
        *lines, self._rest = (self._rest + data).split(b"\n")
        if self._is_overlong and lines:
            lines[0], self._is_overlong = b"", False
        if len(self._rest) > LONGEST_LINE:
            if not self._is_overlong:
                self._complain(f"A line of more than {LONGEST_LINE >> 20} MB was left out.")
            self._rest, self._is_overlong = b"", True
        if self._earlier:
            used, verdict = self._trail.compare(lines, self._earlier)
            self._held.writelines(line + b"\n" for line in lines[:used])
            if verdict is None:
                return
            self._release(is_replay=verdict == "same")
            lines = lines[used:]
        self._judge(lines)

    def idle(self) -> None:
        if not (self._earlier and self._trail.lines):
            self._silence.stall()
        elif self._has_times and time.monotonic() - self._arrived > PATIENCE_SECONDS:
            self._release(is_replay=False)  # A row that was seen before shows it by its time.

    def end(self) -> None:
        if self._rest:
            self.take(b"\n")
        if self._earlier:
            self._release(is_replay=not self._has_times and self._trail.lines >= SURE_LINES)
        if not self._group.homes:
            self._engine.health.log("The input had no rows.")

    @property
    def _has_times(self) -> bool:
        return self._group.layout.clock.kind != "rows"

    def _take_unread(self) -> None:
        if data := b"".join([self._unread.get() for _ in range(self._unread.qsize())]):
            self.take(data)

    def _release(self, *, is_replay: bool) -> None:
        self._earlier = None
        if is_replay:
            self._engine.health.log(f"Passed over {counted(self._trail.lines, 'line')} that the last run had read.")
        else:
            self._trail = Trail()
            self._silence.restart()
        with self._held as held:
            held.seek(0)
            while lines := [line[:-1] for line in islice(held, LINES_AT_ONCE)]:
                if is_replay:
                    self._parse(lines)  # for the header
                    self._reader.pass_over(self._trail.lines - len(lines))
                    break
                self._judge(lines)

    def _parse(self, lines: list[bytes]) -> Table:
        return self._reader.feed([line.decode(errors="replace") for line in lines])

    def _judge(self, lines: list[bytes]) -> None:
        self._trail.add(lines)
        table = self._parse(lines)
        for note in table.notes:
            self._complain(note)
        if table.frame.height:
            self._group.position["trail"] = self._trail.to_json()
            self._read(replace(table, notes=[]))

    def _read(self, table: Table) -> None:
        layout = self._group.layout
        try:
            readings = read(table, self._group.source.options, layout=layout if layout.values else None)
        except OffbeatError as error:
            if not layout.values:
                raise
            if table.frame.height == 1:
                self._complain(f"{error} The row was left out.")
                return
            # Close in on the rows that cannot be read, so that they cost no others.
            for half in (table.frame[: table.frame.height // 2], table.frame[table.frame.height // 2 :]):
                self._read(replace(table, frame=half))
            return
        rows_read = len(readings.codes) // entries_per_row(readings)
        self._engine.health.counts["bad_lines", STDIN] += table.frame.height - rows_read
        notes = self._silence.feed(readings) if readings.names else []
        self._engine.health.gauges["last_success_timestamp_seconds", STDIN] = time.time()
        for note in readings.notes:
            self._engine.health.note(note)
        for note in notes:
            if note not in self._told:  # A monitor repeats what it assumes after each large read.
                self._told.append(note)
                self._engine.health.note(note)

    def _complain(self, note: str) -> None:
        self._engine.health.counts["bad_lines", STDIN] += 1
        self._engine.health.note(note)
