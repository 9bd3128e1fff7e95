"""The rows that the series of a group give for one moment are a round, which is judged once it is complete.

It is complete when a later row comes, or live as soon as all members have reported. Their times may differ within a
step. The rows of an incomplete round are held, and looked at again with the next ones, so chunking cannot matter.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from offbeat._core.arrays import Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.records import FOREVER, NEVER, Record, Records, record
from offbeat._core.state import State
from offbeat.detection.context.register import Register, nested, part_of
from offbeat.detection.context.resampling import SlotRows
from offbeat.preprocess.clock import FAR_STEPS

PACES = 8  # the step is the least spacing of any member in so many rounds
WITHIN = 0.9  # of a step: the most by which the times of a round differ, as months differ too
FEW_STRAYS = 4  # fewer rows than this, far ahead of the rest, complete nothing

_MEMBER = record(group=int, round=int, tick=int)  # its latest, counting from 1
_GROUP = record(rounds=int, first=int, last=int, awaited=int, is_steady=bool, paces=(int, PACES), step=int)
ROUND = record(group=int, first=int, stop=int, tick=int, step=int, is_late=bool, completed=int)
"""A range of entries, and the entry that completed it. One that came late for its round is a range by itself."""


class Completed(NamedTuple):
    entries: SlotRows
    """The held ones and the new, in order of group and time."""
    places: Ints
    """Where each came among them."""
    rounds: Records
    """In the order in which they were completed."""


class Rounds:
    """Where members are `sparse`, each is awaited for ever. Else only those of the last round are."""

    def __init__(self, members: Mapping[str, np.dtype[Any]], groups: Mapping[str, np.dtype[Any]], *, sparse: bool):
        self.members, self.groups = Register({"rounds": _MEMBER, **members}), Register({"rounds": _GROUP, **groups})
        self._sparse = sparse
        self.held = SlotRows(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def enrol(self, names: Sequence[str], groups_of: Callable[[list[str]], list[str]]) -> Ints:
        new = [name for name in names if name not in self.members.slots]
        groups, slots = self.groups.enrol(groups_of(new)), self.members.enrol(new)
        self.members.parts["rounds"]["group"][slots] = groups
        return slots if len(new) == len(names) else self.members.find(names)

    def complete(self, new: SlotRows, *, whole: bool, now: int = NEVER) -> Completed:
        """If the entries are `whole`, no more will come for their times."""
        entries = self.held.followed_by(new)
        members, groups = self.members.parts["rounds"], self.groups.parts["rounds"]
        places = ranks = np.arange(len(entries.ticks))
        if (entries.ticks[1:] < entries.ticks[:-1]).any():
            entries = entries.at(places := entries.ticks.argsort(kind="stable"))
        if len(self.groups.names) > 1:
            ranks = members["group"][entries.slots].argsort(kind="stable")
            entries, places = entries.at(ranks), places[ranks]
        rounds, is_held = np.empty(len(ranks), ROUND), np.zeros(len(ranks), np.bool_)
        slots, ticks, _ = entries
        rounds = rounds[
            : _find(members, groups, slots, ticks, self._sparse, FOREVER if whole else now, rounds, is_held)
        ]
        if len(self.groups.names) > 1:
            rounds = rounds[np.append(ranks, len(ranks))[rounds["completed"]].argsort(kind="stable")]
        self.held = entries.at((held := np.flatnonzero(is_held))[places[held].argsort()])
        return Completed(entries, places, rounds)

    def forget(self, name: str) -> None:
        if (slot := self.members.slots.get(name)) is not None:
            self.members.remove(name)
            self.held = self.held.at(self.held.slots != slot)
            self.held.slots[self.held.slots == len(self.members.names)] = slot

    def state(self) -> State:
        held = State({}, self.held._asdict())
        return nested("members", self.members.state()).joined(nested("groups", self.groups.state())).joined(held)

    def restore(self, state: State) -> None:
        self.members.restore(part_of(state, "members"))
        self.groups.restore(part_of(state, "groups"))
        self.held = SlotRows(state.arrays["slots"], state.arrays["ticks"], state.arrays["cells"])


@kernel
def _find(
    members: Records,
    groups: Records,
    slots: Ints,
    ticks: Ints,
    sparse: bool,
    now: int,
    out: Records,
    is_held: np.ndarray,
) -> int:
    count = first = end = 0
    seen = np.full(len(members), -1)  # the entry on which each was last met
    while first < len(slots):
        member = members[slots[first]]
        group = groups[member.group]
        while end < len(slots) and members[slots[end]].group == member.group:
            end += 1
        found, is_missing = out[count], member.round < group.rounds
        found.group, found.first, found.stop, found.tick, found.completed = (
            member.group,
            first,
            first + 1,
            ticks[first],
            first,
        )
        found.is_late = group.rounds > 0 and (
            ticks[first] <= group.last or (is_missing and ticks[first] - group.first < WITHIN * group.step)
        )
        if found.is_late:
            if ticks[first] >= group.first:
                group.awaited += member.round == 0 or (is_missing and not sparse)
                member.round, member.tick, group.is_steady = group.rounds, ticks[first], False
        elif _is_complete(members, group, slots, ticks, end, sparse, now, seen, found):
            _settle(members, group, slots, ticks, sparse, found)
        else:
            is_held[first:end], first = True, end
            continue
        found.step, count, first = group.step, count + 1, found.stop
    return count


@helper(counted=False)
def _is_complete(
    members: Records,
    group: Record,
    slots: Ints,
    ticks: Ints,
    end: int,
    sparse: bool,
    now: int,
    seen: Ints,
    found: Record,
) -> bool:
    """Find where the round stops."""
    first, arrived = found.first, 0
    is_eager = now < FOREVER and group.rounds > 0 and (group.is_steady or not sparse)
    for entry in range(first, end):
        member, before, since = members[slots[entry]], seen[slots[entry]], ticks[entry] - ticks[first]
        is_again = first <= before < entry
        if (is_again and ticks[before] < ticks[entry]) or 0 < WITHIN * group.step <= since:
            if 0 < FAR_STEPS * float(group.step) < since and end - entry < FEW_STRAYS and now < ticks[entry]:
                return False
            found.stop = found.completed = entry
            while ticks[found.stop - 1] == ticks[entry]:
                found.stop -= 1
            return True
        seen[slots[entry]] = entry
        arrived += not is_again and (member.round > 0 if sparse else member.round == group.rounds)
        if is_eager and arrived == group.awaited:
            found.stop, found.completed = entry + 1, entry
            return True
    found.stop, found.completed = end, len(slots)
    return bool(now == FOREVER or (group.step > 0 and now >= ticks[first] + group.step))


@helper(counted=False)
def _settle(members: Records, group: Record, slots: Ints, ticks: Ints, sparse: bool, found: Record) -> None:
    group.rounds, group.first, group.last = group.rounds + 1, ticks[found.first], ticks[found.stop - 1]
    group.awaited, group.is_steady, pace = group.awaited * sparse, True, FOREVER
    for entry in range(found.first, found.stop):
        member = members[slots[entry]]
        group.is_steady &= 0 < member.round < group.rounds
        if member.round < group.rounds:
            group.awaited += member.round == 0 or not sparse
            pace = min(pace, ticks[entry] - member.tick) if member.round > 0 else pace
        member.round, member.tick = group.rounds, ticks[entry]
    group.paces[group.rounds % PACES] = pace
    for pace_before in group.paces:
        pace = min(pace, pace_before) if pace_before > 0 else pace
    group.step = pace if pace < FOREVER else group.step
