"""One query, followed through time: its history first, then each step as it falls due, and whatever was missed."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from offbeat._core import durations
from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import counted
from offbeat.io import Clock, Layout, Readings
from offbeat.watch.client import BusyError
from offbeat.watch.config import Prometheus
from offbeat.watch.engine import Engine
from offbeat.watch.health import Component
from offbeat.watch.inbox import Inbox, retry_delays
from offbeat.watch.inputs.drivers import Drivers
from offbeat.watch.inputs.prometheus import RangeReader, Reply
from offbeat.watch.inputs.ticks import Ticks
from offbeat.watch.sources import EXPIRY_CHECKS, Source

PROGRESS_SECONDS = 10
GRACE_SECONDS, GRACE_STEPS = 31, 5
"""An empty step is asked for again for the shorter of these. VictoriaMetrics hides its newest 30 seconds."""
AWAITED_SECONDS = 10
"""Events wait no longer than this for the other queries to reach their time."""
HISTOGRAMS = "holds native histograms, which are not judged: wrap it in histogram_quantile or histogram_count"


class Poller:
    """`run` asks on a thread of its own, so a slow server holds up nothing else. `take` judges on the engine's."""

    def __init__(self, engine: Engine, source: Source, settings: Prometheus) -> None:
        self._engine, self.source, self.settings, self._once = engine, source, settings, engine.is_dry_run
        self.is_retired = False
        """Whether another has taken its place, or none."""
        self._group, self._health = engine.groups[source.name], engine.health
        self._reader, self._part = RangeReader(settings, source), Component("query", source.name)
        self._drivers = Drivers(settings, source)
        values = self._group.layout.values if source.options.joint else (source.name,)
        self._layout = Layout(values=values, clock=Clock("time", source.options.tz or "UTC"))
        self._present: list[str] = []
        """The series that it had at the start."""
        self._is_unfit = False
        self._partial_since: float | None = None
        self._empty_until = 0
        """The last step that was empty when it may only have been too new."""
        self._told: set[str] = set()
        self._reported = time.monotonic()
        edge = self._reader.edge(time.time())
        if not self._group.position:
            first = edge - source.history // source.step * source.step
            self._group.position.update(cursor=max(first, 0) - source.step, live_from=edge)
        self._group.layout = self._layout
        self._health.starting.add(source.name)
        self._health.recover(self._part)
        self._health.gauges["step_seconds", source.name] = source.step / durations.SECOND
        self._health.gauges["last_success_timestamp_seconds", source.name] = 0

    def run(self, inbox: Inbox) -> None:
        step, cursor, delays = self.source.step, self._group.position["cursor"], retry_delays()
        is_sized, goal = False, self._group.position["live_from"]
        if self._reader.edge(time.time()) <= cursor:
            inbox.put(self._caught_up)
        while not (inbox.stopping.is_set() or self.is_retired or (self._once and cursor >= goal)):
            edge, wait = goal if self._once else self._reader.edge(time.time()), 0.0
            if self._is_unfit:
                inbox.stopping.wait(PROGRESS_SECONDS)
                continue
            if edge <= cursor:
                self._wait_for(cursor + step, inbox)
                continue
            try:
                if not is_sized and edge > cursor + step:
                    self._present = self._read(edge, edge).names
                    self._reader.expect(len(self._present))
                is_sized = True
                self._reader.expect(len(self._group.homes))
                reply, is_newest = self._believed(cursor + step, edge)
                if reply.last <= cursor:
                    inbox.stopping.wait(min(step / durations.SECOND, 1))
                    continue
                reply = self._drivers.read(reply, patiently=self._once)
                is_final = self._is_final(reply)
            except OffbeatError as error:
                if self._once:
                    raise OffbeatError(f"Query {self.source.name} failed. {error}") from None
                self._fail(f"Query {self.source.name} failed, and will be tried again. {error}")
                is_final, wait = False, error.seconds if isinstance(error, BusyError) else 0.0
            else:
                inbox.put(partial(self.take, reply, is_final=is_final, is_newest=is_newest))
            if is_final:
                cursor, delays = reply.last, retry_delays()
            else:
                inbox.stopping.wait(max(min(next(delays), max(step / durations.SECOND, 1)), wait))

    def take(self, reply: Reply, *, is_final: bool, is_newest: bool) -> None:
        """Judge a reply. One that is not final will be asked for again."""
        try:
            if not (self.is_retired or self._is_unfit):
                self._judge(reply, is_final=is_final, is_newest=is_newest)
        except OffbeatError as error:
            if self._once:
                raise
            self._is_unfit = True  # Its options do not fit its series, and the other queries must go on.
            self._fail(f"Query {self.source.name} cannot be judged. {error}")

    def _judge(self, reply: Reply, *, is_final: bool, is_newest: bool) -> None:
        began, source, group = time.monotonic(), self.source, self._group
        if source.options.joint and not self._layout.values and reply.names and not reply.partial:
            group.layout = self._layout = replace(self._layout, values=tuple(sorted(self._present or reply.names)))
        grid = Ticks.of(reply, source.step, group.awaited, absent_is_zero=source.options.absent == "zero")
        # Idle series are looked for at fixed times, so that a replay in large chunks forgets just as a live run did.
        interval = max(source.expire // EXPIRY_CHECKS, source.step)
        checks = [] if reply.partial else (np.flatnonzero(grid.ticks % interval < source.step) + 1).tolist()
        first, notes = 0, list[str]()
        for end in dict.fromkeys([*checks, len(grid.ticks)]):
            notes = self._engine.update(group, self._readings(grid, slice(first, end), reply)) or notes
            if end in checks and not np.isnan(grid.values[end - 1]).all():
                grid.restart(self._engine.expire(group, int(grid.ticks[end - 1]) - source.expire), end)
            first = end
        if is_final:
            if reply.partial:
                self._excuse(reply)
            group.position["cursor"] = reply.last
            self._engine.touch(group)
        self._report(reply, grid, notes if is_newest else [])
        self._health.gauges["tick_duration_seconds", source.name] = time.monotonic() - began
        if is_newest:
            self._caught_up()

    def idle(self) -> None:
        """A query's silence shows in its replies."""

    def is_awaited(self, tick: int, waited: float) -> bool:
        is_behind = self._group.position["cursor"] <= tick - self.source.step
        return is_behind and waited < AWAITED_SECONDS and self._part not in self._health.problems()

    def _readings(self, grid: Ticks, steps: slice, reply: Reply) -> Readings:
        if self.source.options.joint:
            return grid.system(steps, self._layout, self.source.name)
        readings = grid.readings(steps, self._layout)
        return self._drivers.beside(readings, reply) if reply.given else readings

    def _read(self, first: int, last: int) -> Reply:
        return self._reader.read_patiently(first, last) if self._once else self._reader.read(first, last)

    def _believed(self, first: int, edge: int) -> tuple[Reply, bool]:
        """A reply without the steps that the server may yet fill, and whether it reaches as far as any can."""
        reader, step = self._reader, self.source.step
        reply = self._read(first, first if first <= self._empty_until else edge)
        if self._once:
            return reply, reply.last == edge
        now, grace = time.time(), min(GRACE_SECONDS * durations.SECOND, GRACE_STEPS * step)
        if first <= self._empty_until and not reply.is_empty:
            needed = round((now - max(reader.skew, 0)) * durations.SECOND) - first
            reader.delay = max(min(needed, self.settings.delay + grace), reader.delay)
            self._tell("found samples that came after its delay, and waits longer for them from now on")
        # The reply may have shown that this machine's clock is ahead.
        edge = min(edge, reader.edge(now))
        if reply.is_empty:
            edge = min(edge, reader.edge(now - (grace + self.settings.delay - reader.delay) / durations.SECOND))
            self._empty_until = max(self._empty_until, reply.last if reply.last > edge else 0)
        elif reply.last > edge and first > self._empty_until:
            return replace(reply, last=first - step), False
        return replace(reply, last=min(reply.last, edge)) if reply.is_empty else reply, reply.last >= edge

    def _fail(self, text: str) -> None:
        if not self.is_retired:
            self._health.fail(self._part, text)

    def _wait_for(self, tick: int, inbox: Inbox) -> None:
        seconds = (tick + self._reader.delay) / durations.SECOND + max(self._reader.skew, 0) - time.time()
        if seconds > 2 * self.source.step / durations.SECOND + PROGRESS_SECONDS:
            ahead = durations.describe(round(seconds) * durations.SECOND)
            self._fail(f"The state of {self.source.title} is {ahead} ahead of this machine's clock.")
        inbox.stopping.wait(min(seconds, PROGRESS_SECONDS))

    def _is_final(self, reply: Reply) -> bool:
        """A partial reply is asked for again, but a server that never has more must not hold up the query for ever."""
        if reply.partial is None:
            self._partial_since = None
            return True
        self._partial_since = self._partial_since or time.monotonic()
        return self._once or time.monotonic() - self._partial_since >= self.settings.partial_wait / durations.SECOND

    def _excuse(self, reply: Reply) -> None:
        """What a partial reply lacked is unknown, so it must not count as silence when a series returns."""
        first, excused = reply.first - self.source.step + 1, self._group.excused
        if excused and excused[-1][1] + 1 >= first:
            first, excused = excused[-1][0], excused[:-1]
        self._group.excused = [*excused, [first, reply.last]]
        self._engine.configure(self._group)

    def _report(self, reply: Reply, grid: Ticks, notes: list[str]) -> None:
        name, health = self.source.name, self._health
        if reply.partial:
            health.fail(self._part, f"Query {name} got a partial reply, so no absence counts: {reply.partial}.")
        else:
            health.recover(self._part, f"Query {name} is being answered again.")
            health.gauges["last_success_timestamp_seconds", name] = time.time()
        skew = self._reader.skew
        apart = f"{durations.describe(round(abs(skew)) * durations.SECOND)} {'ahead of' if skew > 0 else 'behind'}"
        health.update(
            Component("clock", name), f"This machine's clock is {apart} that of Prometheus." if skew else None
        )
        if self.source.given or self.source.options.joint:
            health.update(Component("labels", name), self._misfit(reply))
        if reply.histograms:
            self._tell(HISTOGRAMS)
        if grid.repeats_samples():
            self._tell("repeats each sample, which looks like a stuck value: its step may be finer than the scrapes")
        if name in health.starting:
            for note in dict.fromkeys(notes):
                health.note(f"{name}: {note}")
            if time.monotonic() - self._reported > PROGRESS_SECONDS:
                self._reported = time.monotonic()
                health.log(f"Query {name} has read up to {self._layout.clock.times([reply.last])[0]:%F %R}.")

    def _misfit(self, reply: Reply) -> str | None:
        title, channels = self.source.title, self._layout.values
        for driver, series in self._drivers.unmatched.items():
            return f"No one series of query {driver} matches the labels of {series!r}, so it does not explain that."
        if channels and self.source.options.joint and (new := set(reply.names).difference(channels)):
            return f"The channels of joint {title} are those that it first had, so {min(new)!r} is not judged."
        return None

    def _caught_up(self) -> None:
        if self.is_retired:
            return
        name, count = self.source.name, len(self._group.homes)
        self._health.gauges["judged_timestamp_seconds", name] = time.time()
        empty = Component("empty", name)
        if count or self._partial_since or self.source.options.absent == "zero":
            self._health.recover(empty, f"Query {name} has series now." if count else "")
        else:
            self._health.fail(empty, f"Query {name} returns no series, so nothing is being watched: check its expr.")
        if name in self._health.starting:
            self._health.starting.remove(name)
            if not self._once:
                self._health.log(f"Query {name} is live, with {counted(count, 'series')}.")

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._health.log(f"Query {self.source.name} {text}.")
