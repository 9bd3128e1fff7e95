"""Tells a total, which keeps every chance rise for good, from a formula or a trend with noise on top.

Each row votes on ratios of fourth differences, so that neither the rate, a slow season nor a wild row has a say.
"""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record

_LAG = 6
_WINDOW = 4 * _LAG
_WANDERS = 0.48
"""The share that the difference over `_LAG` rows has of itself and that over one: 0.44 for noise, 0.62 for a total."""
_DOUBT = 0.7
"""How far chance takes the sum of those votes, per root of their number, in one noisy trend among hundreds."""
_ROUGH = 1 / 3
"""The share that the fifth difference has of itself and the fourth: near 0 for a formula, and 0.6 for any noise."""
_ONE_GRAIN = 1.5
"""With a margin for decimals, which floats hold inexactly."""
_HEADROOM = 256
"""Rates are kept divided by this, so that their sums cannot overflow."""

CLIMB = record(
    rates=(float, _WINDOW),  # newest first
    rows=int,
    votes=int,
    wandering=float,  # the sums of the votes, less what each must exceed
    slowing=float,  # the same where the difference is negative, as that of compound growth is only by rounding
    roughness=float,
    latest=float,  # the sum of `rates`, and the least and the most that it has been
    least=float,
    most=float,
    grain=float,  # the smallest change from one rate to the next
)


@helper(counted=False)
def add_rate(climb: Record, rate: float) -> None:
    rates = climb.rates
    climb.latest = lowest = highest = rate / _HEADROOM
    for age in range(_WINDOW - 1, 0, -1):
        rates[age] = rates[age - 1]
        climb.latest += rates[age]
        lowest, highest = min(lowest, rates[age]), max(highest, rates[age])
    rates[0] = rate / _HEADROOM
    climb.rows += 1
    if climb.rows < _WINDOW:
        climb.least = math.inf
        return
    climb.least, climb.most = min(climb.least, climb.latest), max(climb.most, climb.latest)
    change = abs(rates[0] - rates[1])
    if change > 0 and not 0 < climb.grain < change:
        climb.grain = change
    # Rises of either n or n + 1 are those of a rounded formula. Where n is 0, they may also be sparse counts.
    if lowest == 0 or highest - lowest > _ONE_GRAIN * climb.grain:
        _vote(climb)


@helper(counted=False)
def _vote(climb: Record) -> None:
    near = far = 0.0
    for age in range(_WINDOW - 3):
        near += abs(_bend(climb, age, 1))
    for age in range(_LAG):
        far += _bend(climb, age, _LAG)
    if near + abs(far) > 0:
        climb.votes += 1
        vote = abs(far) / (near / (_WINDOW - 3) + abs(far)) - _WANDERS
        climb.wandering += vote
        climb.slowing += vote if far < 0 else vote / 2 if far == 0 else 0.0
    fourth, fifth = abs(_bend(climb, 0, 1)), abs(_bend(climb, 0, 1) - _bend(climb, 1, 1))
    if fourth + fifth > 0:
        climb.roughness += fifth / (fourth + fifth) - _ROUGH


@helper(counted=False)
def _bend(climb: Record, age: int, lag: int) -> float:
    """A third difference of the rates, which is a fourth of the total."""
    rates = climb.rates
    return float(rates[age] - rates[age + 3 * lag] - 3 * (rates[age + lag] - rates[age + 2 * lag]))


@helper(counted=False)
def is_total(climb: Record) -> bool:
    # One step in a line votes while it is in the window. A rounded line climbs alike in every window, to one grain.
    if climb.votes <= _WINDOW or climb.most - climb.least < _ONE_GRAIN * climb.grain:
        return False
    return bool(climb.roughness > 0 and climb.slowing > 0 and climb.wandering > _DOUBT * math.sqrt(climb.votes))


@helper(counted=False)
def recent_rate(climb: Record) -> float:
    """The mean of the last rates, or NaN while they are few."""
    return float(climb.latest / _WINDOW * _HEADROOM) if climb.rows >= _WINDOW else math.nan
