"""What a dry run found."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from offbeat._core import durations
from offbeat.watch.engine import Engine
from offbeat.watch.group import Group
from offbeat.watch.storage.log import read_log, table_of


class SourceCounts(NamedTuple):
    title: str
    series: int
    alerts: int
    gaps: int
    span: int | None
    """The microseconds of history that its longest series had, for a query."""

    @property
    def per_week(self) -> float | None:
        return self.alerts * durations.WEEK / self.span if self.span else None


class DryRun(NamedTuple):
    events: pl.DataFrame
    tallies: list[SourceCounts]
    is_complete: bool
    """False if a query was empty or partly answered, or series were left out."""


def summed_up(engine: Engine) -> DryRun:
    entries, clock = read_log(engine.store)
    alerts = Counter(entry.source for entry in entries)
    gaps = Counter(entry.source for entry in entries if entry.event.kind == "gap")
    tallies = [
        SourceCounts(
            group.source.title.removeprefix("query "), len(group.homes), alerts[name], gaps[name], _span(group)
        )
        for name, group in engine.groups.items()
    ]
    return DryRun(table_of(entries, clock), tallies, not engine.health.failures)


def _span(group: Group) -> int | None:
    rows = max((int(shard.recent.table["count"].max(initial=0)) for shard in group.shards), default=0)
    return max(rows - 1, 0) * group.source.step or None
