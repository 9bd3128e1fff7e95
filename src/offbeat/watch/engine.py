"""The monitors, the event log and the store, kept in step. One thread drives it; others read under `lock`."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby, zip_longest

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import counted
from offbeat._core.records import FOREVER
from offbeat.detection.events import Event
from offbeat.io import Readings
from offbeat.watch.feedback.ledger import Ledger
from offbeat.watch.group import Group
from offbeat.watch.grouping import Grouping
from offbeat.watch.health import Component, Health
from offbeat.watch.shard import Shard, ShardUpdate
from offbeat.watch.sources import DEFAULT_MAX_SERIES, TUNABLE, Source
from offbeat.watch.storage.journal import OVERDUE, Journal, Operation
from offbeat.watch.storage.log import UTC_CLOCK, Change, Entry, Log, table_of
from offbeat.watch.storage.restoring import changed_keys, check_fit, keeps_learning, restore
from offbeat.watch.storage.store import Store
from offbeat.watch.zeros import with_zeros_before

STATE = Component("state")
RETRY_SECONDS = 5
FINISH_SECONDS = 5
"""Supervisors kill a process that takes ten seconds to stop."""


class Engine:
    """Without `sources`, it takes up those of the state as they are."""

    def __init__(
        self,
        store: Store,
        sources: Sequence[Source] | None,
        health: Health,
        *,
        max_series: int = DEFAULT_MAX_SERIES,
        apply_changes: bool = False,
    ) -> None:
        self.store, self.health, self.max_series = store, health, max_series
        self.lock = threading.RLock()
        self.changes: list[Change] = []
        """What has happened to events since the caller last emptied this list."""
        self.is_dry_run = False
        """Whether the sources end with their history, and any failure ends them too."""
        self._dropped: list[str] = []
        self._retry_at = 0.0
        records = store.records("source")
        saved = {name: Source.from_settings(name, record["settings"]) for name, record in records.items()}
        sources = list(saved.values()) if sources is None else sources
        check_fit(store, list(saved.values()), sources, apply_changes=apply_changes)
        if store.is_outdated:
            from offbeat.watch.storage.upgrading import upgrade

            health.log(f"Upgrading the state in {store.folder}, which an earlier release wrote.")
            upgrade(store)
        self.log, self.ledger = Log(store), Ledger(store)
        self._grouping = Grouping(store, self.log, self.step_of)
        self.groups: dict[str, Group] = {}
        self._take_up(sources, saved, lambda source: restore(store, source, records[source.name]))
        health.recover(STATE)

    def reconfigure(self, sources: Sequence[Source], *, apply_changes: bool) -> None:
        """Go on with other sources. A change that would drop what has been learned needs `apply_changes`."""
        groups, wanted = self.groups, {source.name: source for source in sources}
        saved = {name: group.source for name, group in groups.items()}
        lost = [old for name, old in saved.items() if name not in wanted or not keeps_learning(old, wanted[name])]
        check_fit(self.store, lost, sources, apply_changes=apply_changes)

        def kept(source: Source) -> Group:
            groups[source.name].source = source
            return groups[source.name]

        with self.lock:
            self._take_up(sources, saved, kept)

    def update(self, group: Group, readings: Readings, now: int | None = None) -> list[str]:
        """Judge rows, and with `now` look for silent series too. Returns the monitor's notes."""
        name = group.source.name
        with self.lock:
            group.layout = readings.layout
            if readings.names and "since" not in group.position:
                earlier = int(group.column("count").max(initial=0)) * group.step  # A state of format 1 has rows.
                group.position["since"] = int(readings.ticks.min()) - earlier
            readings = with_zeros_before(readings, group)
            room = max(self.max_series - sum(len(each.homes) + len(each.summed) for each in self.groups.values()), 0)
            refused = group.admit(readings.names, room)
        self._report_cap(group, refused, has_room=room > 0)
        notes: list[str] = []

        def judge(shard: Shard, share: Readings) -> ShardUpdate:
            return shard.do(Operation("update", now, share, whole=bool(group.source.expr)))

        def record(share: Readings, outcome: ShardUpdate) -> None:
            self._record(group, outcome.events)
            self.health.counts["rows", name] += len(share.codes) - outcome.late
            self.health.counts["late_rows", name] += outcome.late
            group.advanced = time.time() if len(share.codes) > outcome.late else group.advanced
            notes.extend(outcome.notes)

        try:
            # Two shards at a time, since the detector runs without the GIL. Their events are recorded in order.
            with ThreadPoolExecutor(1) as pool:
                dealt = iter(group.deal(readings, to_all=now is not None))
                for (shard, share), second in zip_longest(dealt, dealt):
                    with self.lock:
                        beside = pool.submit(judge, *second) if second else None
                        try:
                            record(share, judge(shard, share))
                        finally:
                            if beside:
                                record(second[1], beside.result())
        finally:
            group.take_stock()
        self._group_events(group)
        self.touch(group)
        # A monitor's notes count its own series alone, which would mislead where there are several.
        return notes if len(group.shards) == 1 else []

    def do(
        self, group: Group, action: str, argument: str | list[str], *, of: str = "", closed_by: str | None = None
    ) -> list[Change]:
        """An operation of the shard that has the series `of`, or else the series that the argument names."""
        with self.lock:
            shard = group.shard_of(of or (argument if isinstance(argument, str) else argument[0]))
            changes = self._record(group, shard.do(Operation(action, argument)).events, closed_by)
            for name in argument if action == "forget" else ():
                del group.homes[name]
        self._group_events(group)
        return changes

    def close(self, entries: Iterable[Entry], closed_by: str | None = None) -> None:
        """Close events in the log alone."""
        with self.lock:
            for entry in list(entries):
                closed = replace(entry.event, id=entry.monitor_id, open=False)
                self.changes += self.log.record(entry.source, [closed], FOREVER, closed_by)

    def reopen(self, group: Group, series: str) -> list[Change]:
        """Raise the events that a series' monitor has open and the log has not."""
        with self.lock:
            changes = self._record(group, group.shard_of(series).monitor.open_events([series]))
        self._group_events(group)
        return changes

    def tables(self, entries: Sequence[Entry]) -> Iterator[pl.DataFrame]:
        """The events in the order given, each by the clock of its source."""
        clocks = {name: group.layout.clock for name, group in self.groups.items() if group.layout.values}
        for clock, own in groupby(entries, lambda entry: clocks.get(entry.source, UTC_CLOCK)):
            yield table_of(list(own), clock)

    def step_of(self, entry: Entry) -> int:
        group, series = self.groups.get(entry.source), entry.event.series
        if group is None or group.source.step or not group.has_rows(series):
            return max(group.step if group else 0, 1)
        return group.shard_of(series).monitor.fleet.step_of(series)

    def follow_ledger(self) -> None:
        """Give each group the ranges that feedback now has for it."""
        for name, group in self.groups.items():
            given = [each for each in self.ledger.items.values() if name in each.queries]
            ignored = [each.times for each in given if not each.selector]
            exemptions = [group.exemption(each) for each in given if each.selector]
            if ignored != group.ignored:
                group.ignored = ignored
                self.configure(group)
            if exemptions != group.exemptions:
                group.exemptions = exemptions
                for shard in group.shards:
                    shard.do(Operation("exempt", exemptions))
                self.touch(group)

    def prune(self, retention: int) -> bool:
        """Delete some of the events that ended longer ago than this. Says whether there may be more."""
        newest = [group.newest for group in self.groups.values() if group.is_dated and group.homes]
        try:
            with self.store.transaction():
                return bool(newest) and self.store.prune(min(max(newest), time.time_ns() // 1000) - retention)
        except OffbeatError:
            return False  # The next commit reports it.

    def expire(self, group: Group, since: int) -> set[str]:
        """Forget and return the series with no value after a tick. Never all: then the source is down."""
        idle = [names for shard in group.shards if (names := shard.recent.idle(since))]
        count = sum(map(len, idle))
        if count in (0, len(group.homes)):
            return set()
        for names in idle:
            self.do(group, "forget", names)
        self.health.counts["expired_series", group.source.name] += count
        self.health.note(f"Forgot {counted(count, 'idle series')} of {group.source.title}, such as {idle[0][0]!r}.")
        return {name for names in idle for name in names}

    def configure(self, group: Group) -> None:
        """Pass the group's present options to its monitors."""
        options = group.options.to_json()
        with self.lock:
            for shard in group.shards:
                shard.do(Operation("configure", {key: options[key] for key in TUNABLE}))
        self.touch(group)

    def touch(self, group: Group) -> None:
        """Have the next commit save the group's layout and position."""
        self.store.put("source", group.source.name, group.record())

    def commit(self, *, idle: bool = False) -> None:
        """Save what has happened, and then the snapshot that is most due. On a full disk, go on in memory."""
        if time.monotonic() < self._retry_at:
            return
        try:
            self._write()
            while due := [shard for _, _, shard in self._shards() if shard.backlog >= (1 if idle else OVERDUE)]:
                self._write(max(due, key=lambda shard: shard.backlog))
                idle = False
        except OffbeatError as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self.health.fail(STATE, f"The state is not being saved, though judging and alerts go on. {error}")
        else:
            self.health.recover(STATE, "The state is being saved again, and nothing was lost.")

    def finish(self, seconds: float = FINISH_SECONDS) -> None:
        """Save everything, and for a while replace journals with snapshots, which start sooner."""
        deadline = time.monotonic() + seconds
        try:
            self._write()
        except OffbeatError as error:
            raise OffbeatError(f"The latest rows and events could not be saved. {error}") from None
        for _, _, shard in self._shards():
            if shard.journal.entries and time.monotonic() < deadline:
                self._write(shard)
        self.store.tidy(shrink=True)

    def _shards(self) -> list[tuple[str, int, Shard]]:
        return [(name, *each) for name, group in self.groups.items() for each in enumerate(group.shards)]

    def _write(self, chosen: Shard | None = None) -> None:
        """One transaction, with a snapshot of the chosen shard."""
        shards = [
            (source, number, shard)
            for source, number, shard in (self._shards() if self.store.folder else ())  # A dry run keeps only events.
            if shard.journal.unwritten or shard.journal.needs_snapshot or shard is chosen
        ]
        if not (shards or self.store.has_unsaved):
            return
        whole = [shard for _, _, shard in shards if shard.journal.needs_snapshot or shard is chosen]
        behind = [shard for _, _, shard in shards if shard.journal.unwritten]
        began = time.monotonic()
        try:
            with self.store.transaction():
                for source in self._dropped:
                    self.store.drop(source)
                for source, number, shard in shards:
                    if shard in whole:
                        self.store.replace(source, number, shard.snapshot())
                        continue
                    if shard.journal.beginning:
                        self.store.replace(source, number, shard.journal.beginning)
                    self.store.append(source, number, shard.journal.take())
        except OffbeatError:
            for shard in behind:
                shard.journal.abandon()
            self.store.tidy()
            raise
        self._dropped.clear()
        for shard in whole:
            shard.journal = Journal()
        if whole:
            self.store.tidy()
        self.health.gauges["last_save_timestamp_seconds", ""] = time.time()
        self.health.gauges["save_duration_seconds", ""] = time.monotonic() - began

    def _record(self, group: Group, events: list[Event], closed_by: str | None = None) -> list[Change]:
        events = self.ledger.unsuppressed(events, self.log.open) if self.ledger.suppressions else events
        changes = self.log.record(group.source.name, events, group.position.get("live_from"), closed_by)
        self.changes += changes
        return changes

    def _group_events(self, group: Group) -> None:
        fresh, self.log.fresh = self.log.fresh, []
        if fresh:
            self._grouping.assign(fresh, group.position.get("since", fresh[0].event.start))

    def _take_up(self, sources: Sequence[Source], saved: dict[str, Source], kept: Callable[[Source], Group]) -> None:
        """`kept` gives the group of a source that goes on with what it has learned."""
        groups = {source.name: Group(source) for source in sources}
        for name, old in saved.items():
            new = groups[name].source if name in groups else None
            if new and keeps_learning(old, new):
                groups[name] = kept(new)
                if changed_keys(old, new):
                    self.configure(groups[name])
            else:
                self._drop(old)
        self.groups = groups  # Other threads may be going through the old ones.
        self.follow_ledger()

    def _drop(self, source: Source) -> None:
        """Delete what a source has learned, and close its events, which stay in the log."""
        self.close(entry for entry in self.log.open.values() if entry.source == source.name)
        self.store.put("source", source.name, None)
        self._dropped.append(source.name)
        self.health.forget(source.name)
        self.health.log(f"Dropped what was learned from {source.title}.")

    def _report_cap(self, group: Group, refused: list[str], *, has_room: bool) -> None:
        part = Component("cap", group.source.name)
        if refused:
            self.health.fail(
                part,
                f"Not watching {counted(len(refused), 'series')} of {group.source.title}, such as {refused[0]!r}: "
                f"the cap of {self.max_series:,} is reached. Narrow the input, or raise max_series.",
            )
        elif has_room or group.source.expr:  # Each reply to a query names all its series; a line of input does not.
            self.health.recover(part, f"Every series of {group.source.title} is being watched again.")
        if refused or has_room or group.source.expr:
            self.health.gauges["refused_series", group.source.name] = len(refused)
