"""From a state folder of format 1 to one of today, in one commit.

Its journals were judged by another detector, so replaying them raises other events than those in the log. The log is
right: it is what the user was told.
"""

import base64
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from offbeat._core.errors import OffbeatError
from offbeat._core.records import Records
from offbeat.detection.events import Event
from offbeat.detection.live.core import Core
from offbeat.detection.live.migration.identity import impose
from offbeat.watch.feedback.ledger import Feedback, Ledger
from offbeat.watch.recent import DRAWN, VERDICT
from offbeat.watch.shard import Shard
from offbeat.watch.storage.journal import operations
from offbeat.watch.storage.log import Entry, Log
from offbeat.watch.storage.restoring import checkpoint_name, readable
from offbeat.watch.storage.store import Store

_LEVELS, _MISSING = 254, 255


def upgrade(store: Store) -> None:
    """Replace each snapshot and its journal with a snapshot of today. A crash leaves the folder as it was."""
    log = Log(store)
    shards: dict[tuple[str, int], Shard] = {}
    for source, record in store.records("source").items():
        own = [_replayed(store, source, number) for number in range(record["shards"])]
        shards |= {(source, number): shard for number, shard in enumerate(own)}
        _reconcile(store, log, source, record, [shard.monitor for shard in own])
    _list_ignored(store)
    _keep_charts(store, list(shards.values()))
    with store.transaction():
        for (source, number), shard in shards.items():
            store.replace(source, number, shard.snapshot())
        store.renew_format()
    store.tidy(shrink=True)


def _list_ignored(store: Store) -> None:
    """The ranges that were given as feedback go into the ledger, where they can be undone."""
    queries: dict[tuple[Any, ...], list[str]] = {}
    for source, record in store.records("source").items():
        for times in record["ignored"]:
            queries.setdefault(tuple(times), []).append(source)
    ledger = Ledger(store)
    for times, names in queries.items():
        ledger.add(Feedback("ignore", times=list(times), queries=names))


def _keep_charts(store: Store, shards: list[Shard]) -> None:
    """The rows that were kept around the last closed events become part of their series' history."""
    charts = store.records("chart")
    for key in sorted(charts, key=lambda key: charts[key]["entry"]["event"]["end"]):
        name = charts[key]["entry"]["event"]["series"]
        for shard in shards:
            if name in shard.recent.slots:
                shard.recent.remember(name, _unpacked(charts[key]["rows"]))
        store.put("chart", key, None)


def _unpacked(packed: dict[str, Any]) -> Records:
    data, rows = zlib.decompress(base64.b64decode(packed["data"])), np.zeros(packed["rows"], VERDICT)
    steps = np.frombuffer(data, "<i8", len(rows))
    rows["tick"] = steps.cumsum()
    for name, levels in zip(DRAWN, np.frombuffer(data[steps.nbytes :], np.uint8).reshape(len(DRAWN), -1), strict=True):
        numbers = packed["low"] + levels / _LEVELS * (packed["high"] - packed["low"])
        rows[name] = np.where(levels == _MISSING, np.nan, numbers)
    return rows


def _replayed(store: Store, source: str, number: int) -> Shard:
    name = checkpoint_name(store)
    with readable(store):
        snapshot, entries = store.shard(source, number)
        shard = Shard.restored(snapshot, [], name)
        for operation in operations(entries, name):
            try:
                shard.apply(operation)
            except OffbeatError:
                # The change that the user accepted may be none to today's detector.
                if operation.action != "accept":
                    raise
    return shard


def _reconcile(store: Store, log: Log, source: str, record: dict[str, Any], monitors: list[Core]) -> None:
    """Give the monitors the log's open events, and close in the log those that no monitor can go on with."""
    told: dict[str, list[Event]] = {}
    for entry in log.open.values():
        if entry.source == source:
            told.setdefault(entry.event.series, []).append(replace(entry.event, id=entry.monitor_id))
    left = []
    for monitor in monitors:
        if monitor.rules is None:
            continue
        _accept_closed(store, monitor, told)
        for name, slot in monitor.fleet.slots.items():
            left += impose(monitor.fleet, monitor.rules, slot, told.pop(name, []))
    closed = [replace(event, open=False) for events in (left, *told.values()) for event in events]
    log.postpone(log.record(source, closed, record["position"].get("live_from")))


def _accept_closed(store: Store, monitor: Core, told: dict[str, list[Event]]) -> None:
    """A change that the log has closed as the new normal must not be raised a second time."""
    fleet = monitor.fleet
    mains = fleet.parts["trackers"]["main"][: len(fleet.names)]
    starts = np.where(mains["open"] & (mains["number"] > 0), mains["start"], np.iinfo(np.int64).max).min(axis=1)
    going = {
        fleet.names[slot]: int(starts[slot])
        for slot in np.flatnonzero((mains["open"] & (mains["number"] > 0)).any(axis=1))
        if all(event.kind == "gap" for event in told.get(fleet.names[slot], ()))
    }
    for entry in map(Entry.from_json, store.events(since=min(going.values())) if going else ()):
        event = entry.event
        if event.kind == "change" and event.series in going and event.end >= going[event.series]:
            monitor.accept(event.series)
            del going[event.series]
