"""The consensus of a group in each round: the median of its members, each brought to the group's scale.

So it does not move when members of another size come and go, nor when fewer than half of them go wrong.
"""

import math

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.records import Record, Records, record
from offbeat._core.running import MEAN_DEVIATION, clip, memory
from offbeat.detector.state import SEED_ROWS
from offbeat.preprocess.gaps import SHORTEST_GAP

FEWEST = 3
MEMORY = 500.0  # rounds, of a member's usual offset
SETTLING = 100  # rounds, of its first one
KNOWN = 3.0  # swings of the consensus, within which the baseline has seen how a member follows it
RECENT = 32  # rounds, with which a member that lags can still be compared
TRIM = 5.0  # mean errors: no row moves an offset further
FLOOR = 0.05  # of the group's usual level, below which ratios mean little
SURVEYS = 8  # rounds between two looks at how far members differ, while there is no newcomer
ORDINARY = 1.25  # a newcomer whose rarity is no more than this is like the others
STRANGE = 2.5  # and the least that makes an event
RETURN_ROWS = 6  # within which the clock has told of the gap that a member came back from
MAD = 1.4826

OFFSET = record(rows=int, mean=float, level=float)
"""The means of a member and of the consensus over the same rounds."""
MEMBER = record(
    round=int,
    recent=OFFSET,
    first=OFFSET,  # which then stays, since from there on it is for the baseline to see a member drift
    errors=(float, 2),  # of taking the offset as a difference, and as a ratio
    probation=int,
    returned=int,
)
GROUP = record(
    rounds=int,
    is_signed=bool,
    size=float,  # the mean of the consensus, whatever its sign, and the mean distance from that
    swing=float,
    # Where the settled members lie about the consensus, how far they differ, and how many they are.
    centre=float,
    spread=float,
    mean_spread=float,
    surveys=int,
    settled=int,
    ticks=(int, RECENT),
    levels=(float, RECENT),
)
PEER = record(
    implied=float,
    vagueness=float,
    # On a newcomer's first rows: what its like would show, and log10 of the odds against its value. Else NaN.
    expected=float,
    lower=float,
    upper=float,
    rarity=float,
    is_member=bool,
    is_too_late=bool,
    is_back=bool,  # from a silence through which the group went on
    was_missed=bool,  # the same, on this row or one just before
)
NO_PEER = np.zeros(1, PEER)
NO_PEER["implied"] = NO_PEER["rarity"] = np.nan


@kernel
def agree(
    members: Records,
    groups: Records,
    rounds: Records,
    slots: Ints,
    ticks: Ints,
    values: Floats,
    out: Records,
    levels: Floats,
) -> None:
    """Fill in `out` for each entry of the rounds, and the consensus of each round."""
    scratch = np.empty(len(values))
    for index in range(len(rounds)):
        found = rounds[index]
        group, own = groups[found.group], slice(found.first, found.stop)
        if found.is_late:
            level = _recall(group, ticks[found.first])
        else:
            level = _consensus(members, group, slots[own], values[own], scratch)
        levels[index] = level
        if not (found.is_late or math.isnan(level)):
            group.rounds += 1
            gain = 1 / memory(group.rounds, MEMORY)
            group.size += gain * (abs(level) - group.size)
            group.swing += gain * (abs(abs(level) - group.size) - group.swing)
            group.ticks[group.rounds % RECENT], group.levels[group.rounds % RECENT] = found.tick, level
            _survey(members, group, slots[own], values[own], level, scratch)
        for entry in range(found.first, found.stop):
            peer = out[entry]
            peer.rarity, peer.is_member = math.nan, True
            peer.is_too_late = found.is_late and math.isnan(level)
            member = members[slots[entry]]
            if not (math.isnan(values[entry]) or math.isnan(level)):
                _learn(member, group, values[entry], level, peer)
            peer.implied = _implied(member, group, level)


@helper(counted=False)
def _recall(group: Record, tick: int) -> float:
    for back in range(min(group.rounds, RECENT)):
        if group.ticks[(group.rounds - back) % RECENT] <= tick:
            return float(group.levels[(group.rounds - back) % RECENT])
    return math.nan


@helper(counted=False)
def _slope(member: Record, offset: Record, group: Record) -> float:
    """By how much the member moves with the consensus: in proportion, unless a difference has fitted clearly better."""
    is_ratio = not group.is_signed and offset.mean > 0 and offset.level > 0
    return float(offset.mean / offset.level) if is_ratio and 0.9 * member.errors[1] <= member.errors[0] else 1.0


@helper(counted=False)
def _implied(member: Record, group: Record, level: float) -> float:
    implied = member.first.mean + _slope(member, member.first, group) * (level - member.first.level)
    return 0.0 if implied < 0 and not group.is_signed else float(implied)


@kernel
def imply(members: Records, group: Records, levels: Floats, implied: Floats) -> None:
    """What one member of one group is to show at these levels of the consensus."""
    for row, level in enumerate(levels):
        implied[row] = _implied(members[0], group[0], level)


@helper
def _consensus(members: Records, group: Record, slots: Ints, values: Floats, scratch: Floats) -> float:
    for least_rows in (1, 0):
        count = 0
        for entry in range(len(slots)):
            member, value = members[slots[entry]], values[entry]
            group.is_signed |= value < 0
            if member.recent.rows >= least_rows and not math.isnan(value):
                scratch[count] = member.recent.level + (value - member.recent.mean) / _slope(
                    member, member.recent, group
                )
                count += 1
        if count:
            level = _median(scratch, count)
            return level if group.is_signed else max(level, 0.0)
    return math.nan


@helper
def _median(scratch: Floats, count: int) -> float:
    return float(np.median(scratch[:count]))


@helper(counted=False)
def _offset(group: Record, value: float, level: float) -> float:
    floor = FLOOR * group.size
    return math.log((value + floor) / (level + floor)) if floor > 0 and not group.is_signed else value - level


@helper(counted=False)
def _value(group: Record, offset: float, level: float) -> float:
    floor = FLOOR * group.size
    if floor > 0 and not group.is_signed:
        return float(max((level + floor) * math.exp(offset) - floor, 0.0))
    return level + offset


@helper
def _survey(members: Records, group: Record, slots: Ints, values: Floats, level: float, scratch: Floats) -> None:
    """Measure how far the settled members differ. Their mean deviation stands in where most of them are equal."""
    is_due, count = group.rounds % SURVEYS == 0, 0
    for slot in slots:
        is_due |= members[slot].probation > 0 or members[slot].recent.rows == 0
    for entry in range(len(slots) if is_due else 0):
        if members[slots[entry]].recent.rows >= SEED_ROWS and not math.isnan(values[entry]):
            scratch[count], count = _offset(group, values[entry], level), count + 1
    if count >= FEWEST - 1:
        group.centre, group.settled, group.surveys, total = _median(scratch, count), count, group.surveys + 1, 0.0
        for index in range(count):
            scratch[index] = abs(scratch[index] - group.centre)
            total += min(scratch[index], TRIM * group.spread) if group.spread > 0 else scratch[index]
        group.mean_spread += (total / count / MEAN_DEVIATION - group.mean_spread) / memory(group.surveys, RECENT)
        group.spread = max(MAD * _median(scratch, count), group.mean_spread)


@helper(counted=False)
def _learn(member: Record, group: Record, value: float, level: float, peer: Record) -> None:
    if member.recent.rows == 0 and group.surveys > 0:
        member.probation = SEED_ROWS
    if member.probation > 0:
        # Student's t by Wallace's approximation, as the spread rests on the members alone.
        offset, freedom = _offset(group, value, level) - group.centre, group.settled - 1.0
        spread = max(group.spread * math.sqrt(1 + 1 / group.settled), 1e-9 * abs(offset) + 1e-300)
        z = math.sqrt((freedom - 0.5 + 0.5 / (1 + freedom)) * math.log1p((offset / spread) ** 2 / freedom))
        peer.rarity = -math.log10(max(math.erfc(z / math.sqrt(2)), 1e-300))
        reach = spread * min(math.sqrt(freedom * math.expm1(9 / freedom)), 30.0)  # three sigmas' worth
        peer.expected = _value(group, group.centre, level)
        peer.lower, peer.upper = _value(group, group.centre - reach, level), _value(group, group.centre + reach, level)
        member.probation = SEED_ROWS if peer.rarity > ORDINARY else member.probation - 1
    recent, first = member.recent, member.first
    peer.is_back = recent.rows > 0 and group.rounds - member.round > SHORTEST_GAP
    member.returned = RETURN_ROWS if peer.is_back else max(member.returned - 1, 0)
    member.round, peer.was_missed = group.rounds, member.returned > 0
    usual = recent.mean + _slope(member, recent, group) * (level - recent.level)
    noise, gain = min(member.errors[0], member.errors[1]), 1 / memory(max(recent.rows, 1), MEMORY)
    most = TRIM * max(member.errors[0], member.errors[1]) if noise > 0 and recent.rows > SEED_ROWS else math.inf
    trimmed = usual + clip(value - usual, most)
    if recent.rows:
        ratio = recent.mean / recent.level if recent.level else 1.0
        for way, slope in enumerate((1.0, ratio)):
            member.errors[way] += gain * (
                abs(trimmed - recent.mean - slope * (level - recent.level)) - member.errors[way]
            )
    if first.rows < SETTLING and not peer.rarity > STRANGE:
        _add(first, trimmed, level)
    _add(recent, trimmed, level)
    drift = usual - _implied(member, group, level)
    # Far from the usual level, it is not known whether the noise and the rest of the offset grow with it.
    beyond = max(abs(abs(level) - group.size) - KNOWN * group.swing, 0.0) / (group.size + group.swing + 1e-300)
    grown = noise * max(abs(level) / (group.size + 1e-300), 1.0)
    peer.vagueness = min(4 * beyond, 2.0) * min(grown, 1e6 * noise) + beyond * abs(drift)


@helper(counted=False)
def _add(offset: Record, value: float, level: float) -> None:
    offset.rows += 1
    gain = 1 / memory(offset.rows, MEMORY)
    offset.mean, offset.level = offset.mean + gain * (value - offset.mean), offset.level + gain * (level - offset.level)
