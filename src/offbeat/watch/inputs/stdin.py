"""CSV or JSON Lines from standard input, judged as the lines arrive."""

import copy
import os
import queue
import re
import time
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from tempfile import SpooledTemporaryFile

from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import counted
from offbeat.io import LineReader, read
from offbeat.io.columns.table import Table
from offbeat.io.formats.header import SAMPLE_ROWS
from offbeat.watch.alerting.alerts import STALE_SECONDS
from offbeat.watch.engine import Engine
from offbeat.watch.health import Component
from offbeat.watch.inbox import Inbox
from offbeat.watch.inputs.replay import LineChecksums
from offbeat.watch.inputs.silence import Silence, entries_per_row
from offbeat.watch.sources import STDIN

READ_BYTES = 1 << 20
READS_AHEAD = 16
LONGEST_LINE = 1 << 22
LINES_AT_ONCE = 20_000
SURE_LINES = 32
"""Rows without times that end before the earlier input did are a replay, if this many of them match it."""
PATIENCE_SECONDS = 2
REMEMBERED_NOTES = 50
REJECTED_LINES = 3
"""So many in a row, with no row since, are a problem."""
EMPTY_SECONDS = 60
"""And so is no row at all within this time."""
QUIET_SECONDS, AWAITED_SECONDS, BUSY_SECONDS = 0.1, 1, 10
"""Events wait for a pause of the first length in the input, but only for the second, or the third while lines queue."""
UNREADABLE, EMPTY = Component("unreadable", STDIN), Component("empty", STDIN)
_MARKS = 3
"""A header is looked for by the names of the first so many columns."""
_CELL_END = re.compile(rb"[,;\t|]")


class StandardInput:
    def __init__(self, engine: Engine, descriptor: int = 0) -> None:
        self._engine, self._group, self._descriptor = engine, engine.groups[STDIN], descriptor
        self._reader, self._silence = LineReader(), Silence(engine, self._group)
        self._told: deque[str] = deque(maxlen=REMEMBERED_NOTES)
        self._unread: queue.Queue[bytes] = queue.Queue(READS_AHEAD)
        self._rest = b""
        self._is_overlong = False
        self._checksums = LineChecksums()
        self._earlier = LineChecksums(self._group.position["trail"]) if "trail" in self._group.position else None
        """The lines of the last run, for as long as this input may be a replay of them."""
        self._held = SpooledTemporaryFile(max_size=16 * READ_BYTES)  # noqa: SIM115
        self._arrived = self._finished = time.monotonic()
        self._started, self._complaint, self._header = self._arrived, "", b""
        self._count = self._rows = self._rejected = 0
        """The lines so far, the rows in them, and the lines rejected since the last row."""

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
            used, verdict = self._checksums.compare(lines, self._earlier)
            self._held.writelines(line + b"\n" for line in lines[:used])
            if verdict is None:
                return
            self._release(is_replay=verdict == "same")
            lines = lines[used:]
        self._judge(lines)
        self._finished = time.monotonic()

    def is_awaited(self, tick: int, waited: float) -> bool:
        """While a file is read from its start, what is open may soon prove to be long over."""
        if self._unread.empty():
            return waited < AWAITED_SECONDS and time.monotonic() - self._finished < QUIET_SECONDS
        return waited < BUSY_SECONDS or (self._group.age(tick) or 0) > STALE_SECONDS

    def idle(self) -> None:
        self._take_unread()  # What came while the inbox held other work.
        is_empty = not self._group.homes and time.monotonic() - self._started > EMPTY_SECONDS
        self._engine.health.update(EMPTY, "No row has come on standard input." if is_empty else None)
        if not (self._earlier and self._checksums.lines):
            self._silence.stall()
        elif self._has_times and time.monotonic() - self._arrived > PATIENCE_SECONDS:
            self._release(is_replay=False)  # A row that was seen before shows it by its time.

    def end(self) -> None:
        if self._rest:
            self.take(b"\n")
        if self._earlier:
            self._release(is_replay=not self._has_times and self._checksums.lines >= SURE_LINES)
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
            self._engine.health.log(f"Passed over {counted(self._checksums.lines, 'line')} that the last run had read.")
        else:
            self._checksums = LineChecksums()
            self._silence.restart()
        with self._held as held:
            held.seek(0)
            while lines := [line[:-1] for line in islice(held, LINES_AT_ONCE)]:
                if not is_replay:
                    self._judge(lines)
                    continue
                for part in self._parts(lines):  # Only for the headers.
                    self._parse(part[:SAMPLE_ROWS])
                    self._reader.pass_over(passed := len(part[SAMPLE_ROWS:]))
                    self._count += passed

    def _parse(self, lines: list[bytes]) -> Table:
        self._count += len(lines)
        return self._reader.feed([line.decode(errors="replace") for line in lines])

    def _parts(self, lines: list[bytes]) -> Iterator[list[bytes]]:
        """The lines from each new header to the next, each with a new reader: a rotated file may have other columns."""
        first = 0
        for number in self._headers(lines):
            is_opening = not (self._header or self._group.layout.header)
            if lines[number] != self._header and not is_opening:
                yield lines[first:number]
                first, self._reader = number, LineReader()
                self._reader.pass_over(self._count)
            self._header = lines[number]
        yield lines[first:]

    def _headers(self, lines: list[bytes]) -> list[int]:
        """The lines of CSV that name most of the known columns, whatever separates them."""
        names = self._group.layout.header
        if not names and lines:
            with suppress(OffbeatError):
                sample = [line.decode(errors="replace") for line in lines[:SAMPLE_ROWS]]
                names = tuple(copy.deepcopy(self._reader).feed(sample).frame.columns)
        known, text = {name.encode() for name in names}, b"\n".join(lines)
        marks = [name for name in (name.encode() for name in names[:_MARKS]) if name in text]
        if not marks or text.lstrip().startswith(b"{"):
            return []
        mark = re.compile(b"|".join(map(re.escape, marks)))
        rows = ((number, _CELL_END.split(line)) for number, line in enumerate(lines) if mark.search(line))
        return [
            number
            for number, row in rows
            if 2 * len(known & {cell.removeprefix(BOM_UTF8).strip(b' "\r') for cell in row}) > len(known)
        ]

    def _judge(self, lines: list[bytes]) -> None:
        self._checksums.add(lines)
        health = self._engine.health
        for part in filter(None, self._parts(lines)):
            bad, rows = health.counts["bad_lines", STDIN], self._rows
            try:
                table = self._parse(part)
            except OffbeatError as error:
                if not self._group.layout.values:
                    raise
                self._complain(str(error), len(part))
            else:
                for note in table.notes:
                    self._complain(note)
                if table.frame.height:
                    self._group.position["trail"] = self._checksums.to_json()
                    self._read(replace(table, notes=[]))
            bad = health.counts["bad_lines", STDIN] - bad
            self._rejected = self._rejected + bad if self._rows == rows else bad and self._rejected_at_end(part)
        problem = f"The last lines of standard input could not be read, so nothing is being judged. {self._complaint}"
        health.update(UNREADABLE, problem if self._rejected >= REJECTED_LINES else None)

    def _rejected_at_end(self, lines: list[bytes]) -> int:
        """Of lines that held rows too."""
        last = [line.decode(errors="replace") for line in lines[-REJECTED_LINES:]]
        with suppress(OffbeatError):
            table = copy.deepcopy(self._reader).feed(last)
            if len(read(table, self._group.source.options, layout=self._group.layout).codes):
                return 0
        return len(last)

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
        self._rows += rows_read
        self._engine.health.counts["bad_lines", STDIN] += table.frame.height - rows_read
        if rows_read < table.frame.height and readings.notes:
            self._complaint = readings.notes[0]
        if table.named and sorted(table.frame.columns) == sorted(readings.layout.header):
            # The order that lines without a header will have, after a restart.
            readings.layout = replace(readings.layout, header=tuple(table.frame.columns))
        notes = self._silence.feed(readings) if readings.names else []
        if rows_read:
            self._engine.health.gauges["last_success_timestamp_seconds", STDIN] = time.time()
        for note in readings.notes:
            self._engine.health.note(note)
        for note in notes:
            if note not in self._told:  # A monitor repeats what it assumes after each large read.
                self._told.append(note)
                self._engine.health.note(note)

    def _complain(self, note: str, lines: int = 1) -> None:
        self._engine.health.counts["bad_lines", STDIN] += lines
        self._complaint = note
        self._engine.health.note(note)
