"""When to ask a stream's monitors for silent series, and at what time of the stream's own.

The other series of a stream show how late it is. They are asked after fixed counts of rows, never of calls, so that
the events do not depend on how the input was cut into reads.
"""

import time
from dataclasses import asdict, dataclass, field, replace
from statistics import median_low

import numpy as np

from offbeat._core.durations import SECOND
from offbeat.io import Readings
from offbeat.io.columns.extract import no_readings
from offbeat.watch.engine import Engine
from offbeat.watch.group import Group
from offbeat.watch.sources import EXPIRY_CHECKS

ROUNDS_PER_BLOCK = 3
"""A block has this many rows for each series."""
SHORTEST_BLOCK = 12
VOTES = 31
"""The stream's time is the median of about this many rows of a block, so that no wrong clock can move it."""
LAST_ROWS = 5
TRUSTED_BLOCKS = 200
"""After this many blocks in order of time, an earlier disorder is forgotten."""
LEAST_IDLE_BLOCKS = 30
"""No series expires sooner, however long the stream's step is."""
SHORTEST_STALL_SECONDS = 0.5
LEAP_BLOCKS = 100
"""Time that moves on by this many blocks at once, and then back, was wrong."""


@dataclass
class Pace:
    """Saved with the state."""

    size: int = SHORTEST_BLOCK
    left: int = SHORTEST_BLOCK
    """The rows in this block, and those still to come."""
    votes: list[int] = field(default_factory=list)
    last_ticks: list[int] = field(default_factory=list)
    now: int | None = None
    span: int = 0
    """The time that the last block covered."""
    lag: int = 0
    """Twice the furthest that time has run backwards, as it does when series come in turns. They get that long."""
    ordered_blocks: int = 0
    asked: int | None = None
    leap: int = 0

    def take(self, ticks: list[int]) -> None:
        """Count rows that lie within the block."""
        stride = max(self.size // VOTES, 1)
        self.votes += ticks[self.left % stride :: stride]
        self.left -= len(ticks)

    def advance(self, series: int) -> int | None:
        """End a block, and return the stream's time before it."""
        before, self.now, self.votes = self.now, median_low(self.votes), []
        self.size = self.left = max(ROUNDS_PER_BLOCK * series, SHORTEST_BLOCK)
        if before is not None and 0 < self.leap < 2 * (before - self.now):
            self.leap, self.span, self.asked = 0, min(self.span, self.leap // LEAP_BLOCKS), None
        elif before is not None and self.now < before:
            self.lag, self.ordered_blocks = max(self.lag, 2 * (before - self.now + self.span)), 0
        elif before is not None and self.now > before:
            if 0 < LEAP_BLOCKS * self.span < self.now - before:
                self.leap = self.now - before
            self.span, self.ordered_blocks = self.now - before, self.ordered_blocks + 1
            self.lag *= self.ordered_blocks < TRUSTED_BLOCKS
        return before


class Silence:
    """Feeds rows to the engine, and asks for gaps between blocks of them and while no input comes."""

    def __init__(self, engine: Engine, group: Group) -> None:
        self._engine, self._group = engine, group
        self.pace = Pace(**group.position.get("pace", {}))
        self._heard: set[str] = set()
        self._arrived = self._stalled = time.monotonic()

    def restart(self) -> None:
        """The input is another stream than the last."""
        self.pace = Pace(span=self.pace.span, asked=self.pace.asked, last_ticks=self.pace.last_ticks)

    def feed(self, readings: Readings) -> list[str]:
        """Returns the monitors' notes."""
        if readings.clock.kind != "time":
            return self._engine.update(self._group, readings)
        pace, width = self.pace, entries_per_row(readings)
        pace.last_ticks = (pace.last_ticks + readings.ticks[::width][-LAST_ROWS:].tolist())[-LAST_ROWS:]
        if readings.layout.by:
            notes = self._feed_in_blocks(readings, width)
        else:  # Every series has every row, so only a stalled stream needs asking.
            pace.span = ROUNDS_PER_BLOCK * int(median_low(np.diff(pace.last_ticks).tolist() or [0]))
            notes = self._engine.update(self._group, readings)
        self._group.position["pace"] = asdict(pace)
        self._engine.touch(self._group)
        self._arrived = time.monotonic()
        return notes

    def stall(self) -> None:
        """No input is coming: let the stream's time run on with the clock's."""
        moment, pace = time.monotonic(), self.pace
        waited, due = moment - self._arrived, max(pace.span / SECOND, SHORTEST_STALL_SECONDS)
        if pace.span > 0 and waited > due and moment - self._stalled > due / ROUNDS_PER_BLOCK:
            self._stalled, last = moment, median_low(pace.last_ticks)
            last = last if pace.now is None else min(last, pace.now + 2 * pace.span)
            nothing = no_readings(self._group.layout, self._group.source.options)
            self._engine.update(self._group, nothing, last - pace.lag + round(waited * SECOND))

    def _feed_in_blocks(self, readings: Readings, width: int) -> list[str]:
        """A row of the input has `width` entries."""
        pace, ticks, notes = self.pace, readings.ticks[::width].tolist(), []
        names = [readings.names[code] for code in readings.codes[::width].tolist()]
        interval = max(self._group.source.expire // EXPIRY_CHECKS, 1)
        known, quiet = self._census(width)
        judged = end = 0
        while end < len(ticks):
            first, end = end, min(end + pace.left, len(ticks))
            block = set(names[first:end])
            self._heard |= block
            known |= block
            quiet -= block
            pace.take(ticks[first:end])
            if pace.left:
                break
            before = pace.advance(len(known))
            unheard, self._heard = known - self._heard, set()
            if before is None or pace.now is None:
                continue
            now, may_expire = pace.now - pace.lag, pace.now // interval != before // interval
            # Asking changes nothing while all are heard. For a gap that is open, only the last answer counts.
            is_needed = unheard and (may_expire or unheard - quiet or end + pace.left > len(ticks))
            if is_needed and (pace.asked is None or now > pace.asked):
                notes += self._engine.update(self._group, _part(readings, judged * width, end * width), now)
                if may_expire:
                    idle = max(self._group.source.expire, LEAST_IDLE_BLOCKS * pace.span)
                    self._engine.expire(self._group, now - idle)
                judged, (known, quiet) = end, self._census(width)
            pace.asked = now if pace.asked is None else max(now, pace.asked)
        if judged < len(ticks):
            notes += self._engine.update(self._group, _part(readings, judged * width, len(ticks) * width))
        return notes

    def _census(self, width: int) -> tuple[set[str], set[str]]:
        """The series that stand for a row each, and those of them that have an open gap."""
        suffix = f"/{self._group.layout.values[0]}" if width > 1 and self._group.homes else ""
        known = {name for name in self._group.homes if name.endswith(suffix)}
        return known, {entry.event.series for entry in self._engine.log.open.values() if entry.event.kind == "gap"}


def entries_per_row(readings: Readings) -> int:
    return 1 if readings.channels else max(len(readings.layout.values), 1)


def _part(readings: Readings, first: int, last: int) -> Readings:
    """Some entries, with only their own series, in order of appearance."""
    present, firsts, codes = np.unique(readings.codes[first:last], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    names = [readings.names[code] for code in present[order].tolist()]
    ticks, values = readings.ticks[first:last], readings.values[first:last]
    part = replace(readings, names=names, codes=np.argsort(order).astype(np.int32)[codes], ticks=ticks, values=values)
    return part if readings.given is None else replace(part, given=readings.given[first:last])
