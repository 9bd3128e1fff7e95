"""Which events of the log are one incident, over all shards and queries."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from offbeat.detection.result.incidents import Incidents
from offbeat.watch.storage.log import Entry, Log, raising_order
from offbeat.watch.storage.store import Store

RECALLED, MOST_HELD = 2_000, 20_000
"""The grouping is not saved. It starts from the log's last so many events, and again once it holds so many."""
SAMPLE = 32
"""Of one source's events that are raised on one tick. If these are an incident, so are the rest."""


class Grouping:
    """`step_of` gives the step of an entry's series."""

    def __init__(self, store: Store, log: Log, step_of: Callable[[Entry], int]) -> None:
        self._store, self._log, self._step_of = store, log, step_of
        self._count: int = store.records("counter").get("incident", 0)
        self._recalled: list[Entry] = []
        self._is_whole = True
        self._recall()

    def assign(self, entries: Sequence[Entry], since: int) -> None:
        """Give new entries their incidents, and also the earlier ones that they join. Watching began at `since`."""
        if len(self._entries) > MOST_HELD:
            self._recall()
        if self._is_whole:
            first, last = self._incidents.span or (since, since)
            self._incidents.span = min(first, since), last
        recalled, self._recalled = self._recalled, []
        for own, joined in self._grouped(recalled):
            if number := next((entry.incident for entry in joined if entry.incident), None):
                self._numbers.setdefault(own, number)
        for own, joined in self._grouped(entries):
            if own not in self._numbers:
                self._numbers[own] = next((entry.incident for entry in joined if entry.incident), 0) or self._next()
            for entry in joined:
                if entry.incident is None:
                    entry.incident = self._numbers[own]
                    self._log.save(entry)

    def _recall(self) -> None:
        self._incidents = Incidents(by_raising=True)
        self._entries: dict[str, Entry] = {}
        self._numbers: dict[int, int] = {}
        """The log's number for each of the grouping's own."""
        self._recalled = self._log.current(self._store.latest_events(RECALLED))
        self._is_whole = len(self._recalled) < RECALLED

    def _grouped(self, entries: Sequence[Entry]) -> list[tuple[int, list[Entry]]]:
        """Each time that entries joined an incident: its own number, and those entries."""
        found = []
        for _, together in groupby(
            sorted(entries, key=raising_order), lambda entry: (entry.event.raised, entry.source)
        ):
            batch = list(together)
            for count, entry in enumerate(batch, start=1):
                self._entries[entry.event.id] = entry
                # As closed, since it will not be told of the event again.
                joined = self._incidents.add([replace(entry.event, open=False)], self._step_of(entry))
                if own := joined[0].incident:
                    found.append((own, [self._entries[event.id] for event in joined]))
                    if count >= SAMPLE:
                        found.append((own, batch[count:]))
                        break
        return found

    def _next(self) -> int:
        self._count += 1
        self._store.put("counter", "incident", self._count)
        return self._count
