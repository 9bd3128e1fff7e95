"""Exact segmentation of one channel's mean by functional pruning (Maidstone, Hocking, Rigaill and Fearnhead, 2017).

The least total so far, as a function of the last segment's level, is made of pieces of parabolas, each owned by one
start. A start that owns no piece can never win again, and only about log n do. Unlike the paper, we also look at the
rows around each start, and never admit one that could be improved by moving it. Most rows then touch no piece.
"""

import math
from typing import Any

import numpy as np
from numba import uint64

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.lanes import WIDTH, larger, load, plus, replaced, smaller, store, times
from offbeat.change.costs.base import typical

# A piece's fields: the highest level that it covers, and its segment's start, mean and least total.
_EDGE, _START, _MEAN, _TOTAL = range(4)
# Noise needs a few dozen pieces. A noiseless trend needs one for each row of a segment, so another search suits it.
_MAX_PIECES = 256
# The rows looked at on each side of a start. They affect speed alone.
_BEHIND, _AHEAD = 8, 20


def mean_changes(values: Floats, penalty: float) -> list[int] | None:
    """The best changes in a series with no missing value, or None if pieces grow too many."""
    starts = np.zeros(len(values) + 1, dtype=np.int64)
    pieces, spare = np.zeros((2, 2 * _MAX_PIECES + 1, 4))
    least_steps = np.sqrt(penalty / np.arange(1, _AHEAD + 1))
    found = _search(values - typical(values), penalty, least_steps, pieces, spare, np.zeros(2 * WIDTH), starts)
    return traced(starts) if found else None


def traced(last_start: Ints) -> list[int]:
    """The changes, given where the last segment starts in the best segmentation before each of them and the end."""
    changes = [last_start.item(-1)]
    while changes[-1]:
        changes.append(last_start.item(changes[-1]))
    return changes[-2::-1]


@kernel(counted=False)  # It allocates nothing, and counting references to its arrays would cost a sixth of its time.
def _search(
    values: Floats, penalty: float, least_steps: Floats, pieces: Floats, spare: Floats, no_change: Floats, starts: Ints
) -> bool:
    """`no_change` is room for a row of starts: the lowest, then the highest, level from which each can be no change."""
    pieces[0, _EDGE] = math.inf
    count = 1
    leader = level = lead = 0.0
    waiting = waiting_sum = 0.0  # The rows that the pieces have yet to learn.
    screened = False
    for boundary in range(1, len(values) + 1):
        lane = uint64(boundary) % uint64(WIDTH)
        if lane == 0:
            screened = boundary + WIDTH + _AHEAD <= len(values)
            for side in range(2 * screened):
                sign = 1.0 - 2 * side
                store(no_change, side * WIDTH, times(_highest_before_rise(values, boundary, sign, least_steps), sign))
        low, high = no_change[lane], no_change[lane + uint64(WIDTH)]
        waiting, waiting_sum = waiting + 1, waiting_sum + values[uint64(boundary - 1)]
        drift = waiting_sum - waiting * level
        # No rival can gain more on the leader than a free change of level would.
        still_leads = screened and drift * drift < lead * waiting and boundary - leader >= _BEHIND
        if still_leads and low <= level + drift / (boundary - leader) <= high:
            continue
        best, leader, level, lead = _learn(pieces, count, boundary, waiting, waiting_sum / waiting)
        waiting = waiting_sum = 0.0
        if not (screened and boundary - leader >= _BEHIND and low <= level <= high):
            starts[boundary], lead = int(leader), min(lead, penalty)
            count = _admit(pieces, count, boundary, best + penalty, spare)
            pieces, spare = spare, pieces
            if count > _MAX_PIECES:
                return False
    return True


@helper
def _highest_before_rise(values: Floats, first: int, sign: float, least_steps: Floats) -> Any:
    """For a row of starts from `first` on, the highest level from which `sign` times the values could rise there.

    After a rise, each leading stretch of the new segment must average above the midpoint of the two levels, and each
    trailing stretch of the old one below it; or else moving the change would pay. A short one must earn its penalty.
    """
    total = load(values, first - 1)
    trailing = times(total, sign)
    for length in range(2, _BEHIND + 1):
        total = plus(total, load(values, first - length))
        trailing = larger(trailing, times(total, sign / length))
    total = load(values, first)
    leading = times(total, sign)
    highest = replaced(plus(leading, -least_steps[0]), -math.inf, leading, trailing)
    for length in range(2, _AHEAD + 1):
        total = plus(total, load(values, first + length - 1))
        mean = times(total, sign / length)
        leading = smaller(leading, mean)
        highest = larger(highest, replaced(plus(mean, -least_steps[length - 1]), -math.inf, leading, trailing))
    return larger(highest, replaced(leading, -math.inf, leading, trailing))


@helper
def _learn(pieces: Floats, count: int, boundary: int, rows: float, mean: float) -> tuple[float, float, float, float]:
    """Add rows to every piece, less their spread about their own mean, which costs all pieces the same.

    Returns the least total, the start and the mean that give it, and its lead over any other start.
    """
    best, leader = math.inf, uint64(0)
    for index in range(uint64(count)):
        share = rows / (boundary - pieces[index, _START])
        surprise = mean - pieces[index, _MEAN]
        total = pieces[index, _TOTAL] + surprise * (surprise * (rows - rows * share))
        pieces[index, _MEAN] += surprise * share
        pieces[index, _TOTAL] = total
        if total < best:
            best, leader = total, index
    start, rival = pieces[leader, _START], math.inf
    for index in range(uint64(count)):
        rival = min(rival, pieces[index, _TOTAL] if pieces[index, _START] != start else math.inf)
    return best, start, pieces[leader, _MEAN], rival - best


@helper
def _admit(pieces: Floats, count: int, start: int, ceiling: float, merged: Floats) -> int:
    """Give a new start every level at which the pieces exceed `ceiling`. Returns the count of pieces in `merged`."""
    kept = 0
    low = covered = -math.inf
    for index in range(uint64(count)):
        high, owner = pieces[index, _EDGE], pieces[index, _START]
        mean, total = pieces[index, _MEAN], pieces[index, _TOTAL]
        reach = math.sqrt(max(ceiling - total, 0.0) / (start - owner))
        left, right = max(low, mean - reach), min(high, mean + reach)
        low = high
        if left <= right and total < ceiling:
            if left > covered:
                _put(merged, kept, left, start, 0.0, ceiling)
                kept += 1
            _put(merged, kept, right, owner, mean, total)
            kept += 1
            covered = right
    _put(merged, kept, math.inf, start, 0.0, ceiling)
    return kept + 1


@helper
def _put(pieces: Floats, index: int, edge: float, start: float, mean: float, total: float) -> None:
    at = uint64(index)
    pieces[at, _EDGE], pieces[at, _START], pieces[at, _MEAN], pieces[at, _TOTAL] = edge, start, mean, total
