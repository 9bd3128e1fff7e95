"""From the user's readings to the series that are judged: resampled, beside their groups, or summed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats, Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.reasons import counted
from offbeat._core.records import FOREVER, NEVER, Records, record
from offbeat._core.state import State
from offbeat.detection.context import peers, totals
from offbeat.detection.context.causes import SegmentShare
from offbeat.detection.context.drivers.cells import DriverEncoding
from offbeat.detection.context.register import Register, nested, part_of
from offbeat.detection.context.resampling import LAST, MEAN, WAYS, Resampler, SlotRows, floored, step_ticks
from offbeat.detection.context.rounds import Completed, Rounds
from offbeat.detection.result.labels import Labels
from offbeat.io.readings import Readings
from offbeat.preprocess.gaps import SHORTEST_GAP
from offbeat.preprocess.notes import examples


@dataclass
class Staged(Readings):
    """Readings with what each entry is to be judged beside."""

    cells: Floats | None = None
    """A column for each driver."""
    peers: Records | None = None
    drivers: DriverEncoding | None = None
    places: Ints | None = None
    """Under `peers`, where each entry came among the user's; those of the groups come after all others."""
    groups: Sequence[str] = ()
    completed: Completed | None = None
    """Under `total`, the leaves."""

    def in_order(self, points: pl.DataFrame, *, of_groups: bool = False) -> pl.DataFrame:
        """From a row for each entry, those of the user's series in input order, or those of the groups."""
        if self.peers is None or self.places is None:
            return points
        own = np.flatnonzero(self.peers["is_member"] != of_groups)
        return points[own[self.places[own].argsort(kind="stable")]]


class Inputs(NamedTuple):
    """Some rows' values, with the cells of their drivers or what their peers say."""

    values: Floats
    cells: Floats | None = None
    peers: Records | None = None

    @classmethod
    def of(cls, readings: Readings) -> "Inputs":
        return (
            cls(readings.values, readings.cells, readings.peers)
            if isinstance(readings, Staged)
            else cls(readings.values)
        )

    def at(self, rows: Ints | slice) -> "Inputs":
        cells, peers = self.cells, self.peers
        return Inputs(self.values[rows], None if cells is None else cells[rows], None if peers is None else peers[rows])


def is_wanted(options: Options) -> bool:
    return bool(options.given or options.peers or options.total or options.resamples)


def check(options: Options, method: object) -> None:
    if method is not None and (options.given or options.peers):
        raise OffbeatError(f"{'given' if options.given else 'peers'} works only with the default method.")
    if options.horizon is not None and options.limit is None:
        raise OffbeatError("horizon says how far ahead to warn of a limit: give limit too, or call forecast(horizon).")


class Stage:
    """Holds back the rows of a step or a round until it is complete."""

    def __init__(self, options: Options) -> None:
        self._options, self.cells = options, DriverEncoding(options.given or ())
        self.totals = totals.Totals() if options.total else None
        self._rounds = self.totals.rounds if self.totals else None
        if options.peers:
            self._rounds = Rounds({"peers": peers.MEMBER}, {"peers": peers.GROUP}, sparse=False)
        self._resampler: Resampler | None = None
        self._ways: list[int] = []
        self._numbers = Register({"rows": record(count=int)})

    def prepare(self, readings: Readings, *, now: int = NEVER, whole: bool = False) -> Staged:
        """Live. If the readings are `whole`, no more rows will come for their times."""
        return self.grouped(self.resampled(readings, now=now), now=now, whole=whole)

    def grouped(self, staged: Staged, *, now: int = NEVER, whole: bool = False, live: bool = True) -> Staged:
        return self._grouped(staged, now, whole or self._options.resamples, live) if self._rounds else staged

    def resampled(self, readings: Readings, *, now: int = FOREVER) -> Staged:
        """The steps that are over by `now`, which is for ever when looking back."""
        staged = Staged(**{field: getattr(readings, field) for field in Readings.__dataclass_fields__})
        staged.notes, staged.drivers = list(staged.notes), self.cells
        if self._options.given:
            if readings.given is None and len(readings.codes):
                raise OffbeatError(f"These rows lack the column {self._options.given[0]!r}, which is given.")
            width = len(self._options.given)
            staged.cells = np.empty((0, width)) if readings.given is None else self.cells.numbers(readings.given)
        return self._resampled(staged, now) if self._options.resamples else staged

    def group_of(self, name: str) -> str:
        """That of a member, or the name itself."""
        if not self._rounds or (slot := self._rounds.members.slots.get(name)) is None:
            return name
        return self._rounds.groups.names[int(self._rounds.members.parts["rounds"]["group"][slot])]

    def implied(self, name: str, levels: Floats) -> Floats:
        """What a member is to show at these levels of its group."""
        assert self._rounds is not None
        members, implied = self._rounds.members, np.empty(len(levels))
        slot = members.slots[name]
        group = members.parts["rounds"]["group"][slot]
        peers.imply(members.parts["peers"][slot:], self._rounds.groups.parts["peers"][group:], levels.copy(), implied)
        return implied

    def has_retired(self, name: str) -> bool:
        """Whether this is a member that the group has gone on without, for as long as makes a gap."""
        if not self._rounds or (slot := self._rounds.members.slots.get(name)) is None:
            return False
        group = self._rounds.groups.parts["peers"][self._rounds.members.parts["rounds"]["group"][slot]]
        return bool(group["rounds"] - self._rounds.members.parts["peers"]["round"][slot] > SHORTEST_GAP)

    def forget(self, names: Sequence[str]) -> None:
        for name in names:
            for register in (self._resampler, self._numbers):
                if register and name in register.slots:
                    register.remove(name)
            if self._rounds and not self.totals:
                self._rounds.forget(name)

    def state(self) -> State:
        state = State({"cells": asdict(self.cells), "ways": self._ways}, {}).joined(
            nested("rows", self._numbers.state())
        )
        if self._resampler:
            state = state.joined(nested("steps", self._resampler.state()))
        if self.totals:
            state.facts.update(causes=self.totals.causes, current=self.totals.current)
        return state.joined(nested("rounds", self._rounds.state())) if self._rounds else state

    def restore(self, state: State) -> None:
        self.cells, self._ways = DriverEncoding(**state.facts["cells"]), state.facts["ways"]
        self._numbers.restore(part_of(state, "rows"))
        if self._ways:
            self._resampler = Resampler(self._ways, together=self._rounds is not None)
            self._resampler.restore(part_of(state, "steps"))
        if self._rounds:
            self._rounds.restore(part_of(state, "rounds"))
        if self.totals:
            self.totals.current = state.facts["current"]
            self.totals.causes = {
                key: [SegmentShare(*each) for each in own] for key, own in state.facts["causes"].items()
            }

    def _resampled(self, staged: Staged, now: int) -> Staged:
        step, width = step_ticks(self._options, staged.clock), max(len(staged.channels), 1)
        self._ways = [WAYS.index(self._options.aggregate or "mean")] * width
        self._ways += [LAST if is_category else MEAN for is_category in self.cells.is_category]
        resampler = self._resampler = self._resampler or Resampler(self._ways, together=self._rounds is not None)
        resampler.ways = np.array(self._ways)
        columns = np.column_stack([staged.values] if staged.cells is None else [staged.values, staged.cells])
        slots = resampler.enrol(staged.names)[staged.codes]
        entries = SlotRows(slots, np.array(floored(staged.ticks, step, staged.clock)), columns)
        if self._rounds or now == FOREVER:
            entries = entries.at(staged.ticks.argsort(kind="stable"))
        over = now if now in (NEVER, FOREVER) else int(floored(np.array([now]), step, staged.clock)[0])
        (slots, ticks, columns), late = resampler.combine(entries, step, over)
        if late:
            staged.notes.append(f"Left out {counted(late)} that came after a later step had begun.")
        return replace(
            _named(staged, resampler, slots, ticks),
            values=columns[:, :width] if staged.channels else columns[:, 0],
            cells=None if staged.cells is None else columns[:, width:].copy(),
        )

    def _grouped(self, staged: Staged, now: int, whole: bool, live: bool) -> Staged:
        assert self._rounds is not None
        rounds, labels, ticks = self._rounds, Labels.of_layout(staged.layout), staged.ticks
        keys = () if isinstance(self._options.peers, bool) else self._options.peers
        if staged.clock.kind == "rows":  # Each update numbers its rows from 0.
            own = self._numbers.enrol(staged.names)[staged.codes]
            ticks = ticks + self._numbers.parts["rows"]["count"][own]
            np.add.at(self._numbers.parts["rows"]["count"], own, 1)
        if staged.names and not rounds.members.names:
            self._check(staged, labels)
        groups_of = labels.totals_of if self.totals else lambda names: [labels.group_of(name, keys) for name in names]
        slots = rounds.enrol(staged.names, groups_of)[staged.codes]
        done = rounds.complete(SlotRows(slots, ticks, staged.values), whole=whole, now=now)
        return self._summed(staged, done) if self.totals else self._beside_groups(staged, done, live)

    def _check(self, staged: Staged, labels: Labels) -> None:
        layout, what = staged.layout, "total" if self.totals else "peers"
        if not layout.by and len(staged.names) == 1 and not labels.of(staged.names[0]):
            raise OffbeatError(f"{what} needs several series, and these rows are one: name the columns for by (--by).")
        if self.totals and self._options.aggregate != "count":
            for name in layout.values:
                is_percent = name in layout.numbers and "%" in layout.numbers[name].units
                totals.check_summable(f"{name} (%)" if is_percent else name, staged.values)

    def _summed(self, staged: Staged, done: Completed) -> Staged:
        assert self._rounds is not None
        rounds = done.rounds[~done.rounds["is_late"]]
        totals.add_up(rounds, done.entries.cells, sums := np.empty(len(rounds)))
        if late := len(done.rounds) - len(rounds):
            staged.notes.append(f"Left out {counted(late)} that came after the total of their time had been judged.")
        return replace(
            _named(staged, self._rounds.groups, rounds["group"], rounds["tick"].copy()), values=sums, completed=done
        )

    def _beside_groups(self, staged: Staged, done: Completed, live: bool) -> Staged:
        """The entries of each round, and after them that of its group."""
        assert self._rounds is not None
        members, groups, rounds = self._rounds.members, self._rounds.groups, done.rounds
        slots, ticks, values = done.entries
        count = len(ticks)
        found, levels = np.zeros(count + len(rounds), peers.PEER), np.empty(len(rounds))
        peers.agree(members.parts["peers"], groups.parts["peers"], rounds, slots, ticks, values, found, levels)
        found["rarity"][count:] = np.nan
        places = np.append(done.places, count + np.arange(len(rounds)))
        sizes = rounds["stop"] - rounds["first"] + ~rounds["is_late"]
        ends = np.cumsum(sizes)
        order = np.arange(sizes.sum()) + np.repeat(rounds["first"] - ends + sizes, sizes)
        order[ends[~rounds["is_late"]] - 1] = count + np.flatnonzero(~rounds["is_late"])
        if not live:
            order = order[places[order].argsort()]
        slots = np.append(slots, len(members.names) + rounds["group"])[order]
        present, codes = _distinct(slots)
        offset = len(members.names)
        names = [members.names[slot] if slot < offset else groups.names[slot - offset] for slot in present]
        small = [name for name, size in zip(groups.names, self._sizes(), strict=False) if size < peers.FEWEST]
        if not live and len(small) == len(groups.names):
            raise OffbeatError(f"peers needs a group of at least {peers.FEWEST} series, and no group here has so many.")
        if small and len(rounds):
            staged.notes.append(
                f"Too few series to tell which is at fault, so the group has the events: {examples(small, len(small))}."
            )
        return replace(
            staged,
            names=names,
            codes=codes,
            ticks=np.append(ticks, rounds["tick"])[order],
            values=np.append(values, levels)[order],
            peers=found.take(order),
            places=places[order],
            groups=[name for name, slot in zip(names, present, strict=True) if slot >= offset],
            index=staged.index if len(self._rounds.held.ticks) == 0 and count == len(staged.codes) else None,
        )

    def _sizes(self) -> Ints:
        assert self._rounds is not None
        members = self._rounds.members
        return np.bincount(
            members.parts["rounds"]["group"][: len(members.names)], minlength=len(self._rounds.groups.names)
        )


def _distinct(slots: Ints) -> tuple[list[int], np.ndarray]:
    """The slots that occur, and the place of each entry's among them."""
    is_present = np.bincount(slots) > 0
    return np.flatnonzero(is_present).tolist(), (np.cumsum(is_present, dtype=np.int32) - 1)[slots]


def _named(staged: Staged, register: Register, slots: Ints, ticks: Ints) -> Staged:
    present, codes = _distinct(slots)
    return replace(staged, names=[register.names[slot] for slot in present], codes=codes, ticks=ticks, index=None)
