"""All the series of one source, dealt into shards so that no snapshot holds up a tick."""

import difflib
import math
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from offbeat._core.durations import SECOND
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.result.labels import Labels
from offbeat.io import Layout, Readings
from offbeat.watch.recent import Recent
from offbeat.watch.shard import Shard
from offbeat.watch.sources import Source

if TYPE_CHECKING:
    from offbeat.watch.feedback.ledger import Feedback

SHARD_SERIES = 1_000
_WIDEST_ZONE_SECONDS = 14 * 3600
_REFUSED = -1
_SUGGESTED_AMONG = 2_000


@dataclass
class Group:
    source: Source
    layout: Layout = field(default_factory=Layout)
    shards: list[Shard] = field(default_factory=list)
    ignored: list[Any] = field(default_factory=list)
    """The ranges that feedback has for all the series."""
    excused: list[Any] = field(default_factory=list)
    """The ranges of ticks for which there were only partial replies."""
    position: dict[str, Any] = field(default_factory=dict)
    """How far the source has been read, in its reader's own terms."""
    exemptions: list[Any] = field(default_factory=list)
    """The ranges that feedback has for some."""
    advanced: float = field(default_factory=time.time)
    """When a row last came that was not late."""

    def __post_init__(self) -> None:
        self.homes = {name: number for number, shard in enumerate(self.shards) for name in shard.recent.slots}
        self.take_stock()

    def take_stock(self) -> None:
        """After an update. The threshold differs between series only where their steps do."""
        self.threshold = float(self.column("threshold").max(initial=0))
        if self.is_staged and self.shards:
            self.homes = dict.fromkeys(self.shards[0].recent.slots, 0)

    @property
    def is_staged(self) -> bool:
        """Whether the series that are judged are not just those of the input, row for row."""
        options = self.source.options
        return bool(options.peers or options.total or options.resamples)

    @property
    def pools(self) -> list[str]:
        """The series that stand for groups of peers."""
        fleets = [shard.monitor.fleet for shard in self.shards if self.source.options.peers]
        return [name for each in fleets for name in each.names_at(np.flatnonzero(each.parts["newcomers"]["is_group"]))]

    @property
    def summed(self) -> Collection[str]:
        """The series that a total is the sum of."""
        totals = self.shards[0].monitor.context.stage.totals if self.shards else None
        return totals.rounds.members.slots if totals else ()

    @property
    def awaited(self) -> Collection[str]:
        """The series that a query gives a row at every step, so that their silence shows."""
        options = self.source.options
        if options.joint:
            return self.layout.values
        if options.total:
            return list(islice(self.summed, 1))
        return dict.fromkeys(sorted(self.homes.keys() - self.pools)) if options.peers else self.homes

    def has_rows(self, series: str) -> bool:
        return series in self.homes and series in self.shard_of(series).recent.slots

    @property
    def options(self) -> Options:
        """The source's options, with the ranges that have been added since."""
        own = self.source.options
        return replace(own, ignore=(*(own.ignore or ()), *self.ignored, *self.excused))

    @property
    def labels(self) -> Labels:
        return Labels(self.layout.by, () if self.source.options.joint else self.layout.values)

    @property
    def is_dated(self) -> bool:
        return bool(self.layout.values) and self.layout.clock.kind == "time"

    @property
    def step(self) -> int:
        """The ticks between the rows of most series, or 0 while that is unknown."""
        if self.source.step or not self.shards:
            return self.source.step
        steps = np.concatenate([shard.monitor.fleet.parts["clocks"]["step"] for shard in self.shards])
        return int(np.median(steps[steps > 0])) if steps.any() else 0

    @property
    def newest(self) -> int:
        """The tick of the newest row, or 0. Rows from the future count only if there are no others."""
        ticks = self.column("tick")
        credible = ticks[ticks <= (time.time() + _WIDEST_ZONE_SECONDS) * SECOND] if self.is_dated else ticks
        return int((credible if len(credible) else ticks).max()) if len(ticks) else 0

    def column(self, field: str) -> NDArray[Any]:
        """A field of `Recent` for all the series, shard by shard. "tick" is that of the latest row."""
        tables = [shard.recent.table for shard in self.shards] or [Recent().table]
        return np.concatenate([table["latest"][field] if field == "tick" else table[field] for table in tables])

    def age(self, tick: int) -> float | None:
        """The seconds since a tick by this machine's clock, if they are comparable. Without a zone, the fewest."""
        clock = self.layout.clock
        if not self.is_dated or clock.shown == "duration":
            return None
        age, slack = time.time() - tick / SECOND, 0 if clock.zone else _WIDEST_ZONE_SECONDS
        return math.copysign(max(abs(age) - slack, 0), age)

    def labels_of(self, series: str) -> dict[str, str]:
        """A query's name and labels, or the `by` columns of standard input."""
        return self.source.labels_of(series) if self.source.expr else self.labels.of(series)

    def shard_of(self, series: str) -> Shard:
        return self.shards[self.homes[series]]

    def exemption(self, feedback: "Feedback") -> dict[str, Any]:
        return {"times": feedback.times, "selector": feedback.selector, "query": self.source.name}

    def record(self) -> dict[str, Any]:
        return {
            "settings": self.source.settings(),
            "layout": self.layout.to_json(),
            "shards": len(self.shards),
            "ignored": self.ignored,
            "excused": self.excused,
            "position": self.position,
            "exemptions": self.exemptions,
        }

    def admit(self, names: Sequence[str], room: int) -> list[str]:
        """Find a shard for each new series while there is room, and return those that are left out."""
        self.homes |= dict.fromkeys(self.summed, 0)
        new = [name for name in names if name not in self.homes]
        waiting, refused = new[:room], new[room:]
        number = 0
        while waiting:
            if number == len(self.shards):
                self.shards.append(Shard.new(Options.of(**self.options.to_json()), self.exemptions))
            # A shared budget, a group and a total each depend on all the series, so one monitor must see them.
            is_shared = self.source.options.budget_for == "all" or self.is_staged
            free = len(waiting) if is_shared else SHARD_SERIES - len(self.shards[number].recent.slots)
            self.homes |= dict.fromkeys(waiting[:free], number)
            waiting, number = waiting[free:], number + 1
        return refused

    def deal(self, readings: Readings, *, to_all: bool) -> Iterator[tuple[Shard, Readings]]:
        """Each shard with its own rows. One that has none is left out, unless `to_all`."""
        homes = np.array([self.homes.get(name, _REFUSED) for name in readings.names], dtype=np.int16)
        row_homes = homes[readings.codes]
        order = np.argsort(row_homes, kind="stable")
        bounds = np.searchsorted(row_homes[order], np.arange(len(self.shards) + 1))
        codes = np.zeros(len(homes), np.int32)
        for number, shard in enumerate(self.shards):
            rows = order[bounds[number] : bounds[number + 1]]
            if len(rows) or (to_all and (shard.recent.slots or self.is_staged)):
                members = np.flatnonzero(homes == number)
                codes[members] = np.arange(len(members))
                names = [readings.names[member] for member in members.tolist()]
                own_codes, ticks, values = codes[readings.codes[rows]], readings.ticks[rows], readings.values[rows]
                share = replace(readings, names=names, codes=own_codes, ticks=ticks, values=values, notes=[])
                yield shard, share if readings.given is None else replace(share, given=readings.given[rows])


def find_series(groups: Sequence[Group], name: str) -> tuple[Group, str]:
    """The series with this name, or the only one whose name contains it."""
    for group in groups:
        if name in group.homes:
            return group, name
    matches = [(group, known) for group in groups for known in group.homes if name and name in known]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise OffbeatError(f"{len(matches):,} series match {name!r}, such as {matches[0][1]} and {matches[1][1]}.")
    close = difflib.get_close_matches(name, [known for group in groups for known in group.homes][:_SUGGESTED_AMONG], 1)
    raise OffbeatError(f"There is no series {name!r}" + (f": did you mean {close[0]}?" if close else "."))
