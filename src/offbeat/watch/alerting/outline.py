"""What some events that belong together come to: which moved first, what they share, and the sentences that say so."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from offbeat._core.reasons import counted
from offbeat.detection.result.incidents import first_of, shared_labels, strength
from offbeat.report.text import visible
from offbeat.watch.group import Group
from offbeat.watch.severity import urgency
from offbeat.watch.storage.log import Entry

MOST_SAMPLED = 500
"""Series whose labels are compared."""
MOST_SHARED, MOST_DESCRIBED = 6, 5


class Outline(NamedTuple):
    first: Entry
    series: int
    shared: list[str]
    worst: list[Entry]

    @classmethod
    def of(cls, entries: Sequence[Entry], groups: Mapping[str, Group]) -> "Outline":
        sources = {entry.event.series: entry.source for entry in entries}
        if len(entries) == 1:
            return cls(entries[0], 1, [], [])
        sample = list(sources.items())[:: len(sources) // MOST_SAMPLED + 1]
        labels = [groups[source].labels_of(name) for name, source in sample if source in groups]
        first = first_mover(entries)
        others = (entry for entry in entries if entry is not first)
        worst = heapq.nlargest(MOST_DESCRIBED, others, key=lambda entry: urgency(entry.event))
        shared = shared_labels(labels)[:MOST_SHARED] if len(sources) > 1 else []
        return cls(first, len(sources), shared, worst)

    @property
    def company(self) -> str:
        if self.series == 1:
            return ""
        shared = f", mostly with {', '.join(self.shared)}" if self.shared else ""
        return f"It moved first of {counted(self.series, 'series')}{shared}."

    @property
    def summary(self) -> str:
        return visible(f"{_sentence(self.first)}{'. ' * (self.series > 1)}{self.company}")

    @property
    def description(self) -> str:
        """A line for the first mover, and for each of the worst."""
        return "\n".join(visible(_sentence(entry)) for entry in (self.first, *self.worst))


def first_mover(entries: Sequence[Entry]) -> Entry:
    """A faint event just before strong ones is likelier chance than their cause.

    Of those that start together, it is one from the query with the fewest: one database, rather than its many clients.
    """
    least = median(strength(entry.event) for entry in entries) / 2
    plain = [entry for entry in entries if not entry.event.score < least]
    sizes = Counter(entry.source for entry in entries)
    lead = min((entry.event.start, sizes[entry.source]) for entry in plain)
    leaders = {entry.event.series: entry for entry in plain if (entry.event.start, sizes[entry.source]) == lead}
    return leaders[first_of(entry.event for entry in leaders.values())]


def _sentence(entry: Entry) -> str:
    return f"{entry.event.series}: {entry.event.reason}"
