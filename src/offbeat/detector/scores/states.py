"""A bounded memory of the states that a series has been in, and the distance of a row from the nearest.

A state is the value and its recent means. A machine that switches between levels, or a batch that ramps and holds,
defeats any forecast; but it keeps to a few paths through these states, and a fault leaves them.
"""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import clip

EXEMPLARS = 128
GAINS = (1.0, 1 / 3, 1 / 12)
STATE_MEMORY = 36  # rows, after which the means have forgotten a value
MEMORY = 4_000.0  # rows in which an exemplar's claim to its place falls by e
FRESH = 100  # rows within which an exemplar is part of the same episode, and cannot vouch for a row
FARTHEST = 1e15

STATES = record(
    means=(float, len(GAINS)),
    weakest=int,  # the exemplar that a state would replace, if further than `bar` from them all
    bar=float,
    nearest=float,  # the last state's distance from all of them, and its value's from those of other episodes
    unseen=float,
    stale=float,  # the rows until the means are to be trusted again
    exemplars=("f4", (len(GAINS), EXEMPLARS)),
    rows=("i4", EXEMPLARS),  # on which each came; or minus the row from which it vouches; 0 for none
    claims=("f4", EXEMPLARS),  # the logarithm of its distance when it came, plus that row in memories
)


@helper(counted=False, fastmath={"nnan", "nsz", "reassoc"})
def distance(states: Record, value: float, row: int) -> float:
    """From the nearest exemplar of another episode, or -1 if there is none."""
    means, exemplars, born = states.means, states.exemplars, states.rows
    value = clip(value, FARTHEST)
    now, fresh = np.int32(row), np.int32(min(FRESH, row // 4))
    one = np.float32(value)
    two = np.float32(means[1] + GAINS[1] * (value - means[1]))
    three = np.float32(means[2] + GAINS[2] * (value - means[2]))
    # The bits of positive floats are in the same order as the floats, and a minimum of integers vectorises.
    nearest = older = alone = none = np.int32(2**31 - 1)
    for each in range(EXEMPLARS):
        square = (exemplars[0, each] - one) ** 2 + (exemplars[1, each] - two) ** 2 + (exemplars[2, each] - three) ** 2
        bits = np.float32(square).view(np.int32) if born[each] != 0 else none
        nearest = min(nearest, bits)
        apart = abs(np.int32(now - born[each])) if born[each] > 0 else np.int32(now + born[each])
        own = np.float32((exemplars[0, each] - one) ** 2).view(np.int32) if born[each] != 0 else none
        older, alone = min(older, bits if apart > fresh else none), min(alone, own if apart > fresh else none)
    states.unseen = math.sqrt(np.int32(alone).view(np.float32)) if alone < none else 0.0
    states.nearest = math.sqrt(np.int32(nearest).view(np.float32)) if nearest < none else 1.0
    return math.sqrt(np.int32(older).view(np.float32)) if older < none else -1.0


@helper(counted=False)
def pass_through(states: Record, value: float, row: int, since: int) -> None:
    """Move the state on by a value, and keep it if new enough. It vouches from the row `since`, or never if 0."""
    for axis in range(len(GAINS)):
        states.means[axis] += GAINS[axis] * (clip(value, FARTHEST) - states.means[axis])
    states.bar *= 1 - 1 / MEMORY
    if since > 0 and states.nearest > states.bar:
        place = states.weakest
        for axis in range(len(GAINS)):
            states.exemplars[axis, place] = states.means[axis]
        states.rows[place], states.claims[place] = (
            row if since == row else -since,
            math.log(states.nearest) + row / MEMORY,
        )
        _find_weakest(states, row)


@helper(counted=False)
def disown(states: Record, first: int, last: int) -> None:
    """Forget the exemplars of rows that turned out to lie in an event."""
    for each in range(EXEMPLARS):
        if first <= states.rows[each] <= last:
            states.rows[each] = 0
    _find_weakest(states, last)


@helper(counted=False)
def _find_weakest(states: Record, row: int) -> None:
    least = math.inf
    for each in range(EXEMPLARS):
        claim = states.claims[each] if states.rows[each] != 0 else -math.inf
        if claim < least:
            least, states.weakest = claim, each
    states.bar = math.exp(min(least - row / MEMORY, 50.0))
