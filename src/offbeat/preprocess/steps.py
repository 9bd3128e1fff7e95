"""The step of a series whose times are uneven, and the place of each time on a grid of that step."""

import math
from functools import lru_cache

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import kernel
from offbeat._core.durations import DAY, HOUR, MINUTE, MONTH, SECOND, WEEK, YEAR
from offbeat._core.smoothing import quantile, quantiles

ROUND_DURATIONS = np.array(
    [
        *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 45)),
        *(count * HOUR for count in (1, 1.5, 2, 3, 4, 6, 8, 12)),
        *(count * DAY for count in (1, 2, 3)),
        *(count * WEEK for count in (1, 2)),
        *(count * MONTH for count in (0.5, 1, 2, 3, 4, 6)),
        *(count * YEAR for count in (1, 2, 4, 5, 10)),
    ],
    dtype=np.float64,
)
_ROUND_DIGITS = np.array([1, 2, 2.5, 4, 5, 10])
_SAMPLE = 4096
"""The spacings from which a step is guessed."""
_ON_LATTICE = 0.95
"""The share of spacings that must be whole multiples of a step for it to be taken as it stands."""
_LONG_SPACING = 5
"""A spacing of more than this many medians is an absence, and says nothing about the step."""
_MERGE_COST = 4
"""Merging two rows loses detail, so it counts as this many empty places."""
_ROUND_BONUS = 0.05
"""The cost per row that a round step may add, since it keeps the day a whole number of rows."""
_TIGHTNESS = 50
"""Rows are one group if they lie this many times closer together than the groups do."""
_FEWEST_GROUPS = 4
_STEADY = 1.25
"""A pace is steady if its upper quartile is at most this many times its lower."""
_SLACK = 0.8
"""How many steps a time may lie from its place. Above a half, so that jitter on a boundary leaves no holes."""


def round_step(spacing: float, *, is_time: bool = True) -> float:
    """The nearest step that a person would have chosen.

    >>> round_step(61.3 * SECOND) == MINUTE, round_step(31 * DAY) == MONTH, round_step(260, is_time=False)
    (True, True, 250.0)
    """
    on_calendar = is_time and SECOND <= spacing <= 10 * YEAR
    choices = ROUND_DURATIONS if on_calendar else _ROUND_DIGITS * 10.0 ** math.floor(math.log10(spacing))
    return float(choices[np.argmin(np.abs(np.log(choices / spacing)))])


@lru_cache(maxsize=256)
def settled_step(spacing: int, *, is_time: bool) -> float:
    """The step of evenly spaced times: their spacing, unless that is the length of some months or years."""
    rounded = round_step(spacing, is_time=is_time)
    return rounded if is_time and rounded % MONTH == 0 and abs(rounded - spacing) < DAY else spacing


def fit(times: Ints, *, is_time: bool, sparse: bool = False) -> tuple[float, Ints]:
    """The step of two or more rising times, and the place of each, counted in steps from the first.

    `sparse` says that most places may be empty, as when only the rows with a count are stored.

    >>> fit(np.array([5, 15, 30, 55, 65, 75, 90, 115, 125]) * MINUTE, is_time=True)
    (900000000.0, array([0, 1, 2, 3, 4, 5, 6, 7, 8]))
    """
    spacings = every_spacing = np.diff(times)
    if len(spacings) > _SAMPLE:
        spacings = spacings[np.random.default_rng(0).integers(len(spacings), size=_SAMPLE)]
    lengths = spacings.astype(np.float64)
    if not sparse and (echo := _echo_spacing(lengths)):
        is_first = _group_starts(times, echo, quantile(lengths[lengths > echo], 0.5))
        step, places = fit(times[is_first], is_time=is_time)
        return step, places[np.cumsum(is_first) - 1]
    exact = _lattice(spacings, sparse=sparse, is_time=is_time)
    if exact is not None:
        step = settled_step(exact, is_time=is_time)
        return step, _places(times, step)

    median = quantile(lengths, 0.5)
    usual = lengths[lengths <= _LONG_SPACING * median]
    guesses = [median, float(usual.mean()), *quantiles(usual, (0.02 if sparse else 0.1, 0.25))]
    # Over thousands of rows the least error in a step adds up to whole places, so this one uses every row.
    short = every_spacing[every_spacing <= _LONG_SPACING * median]
    measured = float(short.sum() / np.rint(short / median).sum())
    bonuses = {measured: 0.0, guesses[1]: 0.0} | {round_step(guess, is_time=is_time): _ROUND_BONUS for guess in guesses}

    def cost(step: float) -> float:
        places = _places(times, step)
        advances = places[1:] - places[:-1]
        empty = np.maximum(advances[advances * step <= _LONG_SPACING * median] - 1, 0).sum()
        merged = np.count_nonzero(advances == 0)
        return float((empty * (_ROUND_BONUS if sparse else 1) + _MERGE_COST * merged) / len(advances) - bonuses[step])

    best = min(bonuses, key=cost)
    return best, _places(times, best)


def _echo_spacing(spacings: Floats) -> float:
    """Where rows come in small, tight groups at a steady pace, as from two scrapers, the most within one. Else 0."""
    echo = quantile(spacings, 0.9) / _TIGHTNESS
    between = spacings[spacings > echo]
    if not _FEWEST_GROUPS <= len(between) < len(spacings):
        return 0.0
    low, high = quantiles(between, (0.25, 0.75))
    return echo if high <= _STEADY * low and spacings[spacings <= echo].min() * _TIGHTNESS <= low else 0.0


def _group_starts(times: Ints, echo: float, pace: float) -> Flags:
    """The first row of each group. A stretch of finer rows, which would make one long group, is cut at the pace."""
    is_first = np.concatenate([[True], np.diff(times) > echo])
    paces = (times - times[is_first][np.cumsum(is_first) - 1]) // pace
    is_first[1:] |= paces[1:] > paces[:-1]
    return is_first


def _lattice(spacings: Ints, *, sparse: bool, is_time: bool) -> int | None:
    """A common spacing of which nearly all the others are multiples, if there is one."""
    lengths, counts = np.unique(spacings, return_counts=True)
    common = int(lengths[np.argmax(2 * counts >= counts.max())])
    if sparse:
        divisor = int(np.gcd.reduce(lengths))
        # Jitter also leaves a divisor, the clock's resolution, but the shortest spacing is then far above it.
        is_whole_days = is_time and divisor == DAY and lengths[0] < 4 * WEEK
        if lengths[0] <= _LONG_SPACING * divisor or is_whole_days:
            return divisor
    return common if np.mean(spacings % common == 0) >= _ON_LATTICE else None


def _places(times: Ints, step: float) -> Ints:
    # The grid is shifted to the times' mean phase, so that a first row that came late displaces no other.
    turns = 2 * np.pi * ((times[:_SAMPLE] - times[0]) / step)
    phase = math.atan2(np.sin(turns).sum(), np.cos(turns).sum()) / (2 * np.pi)
    places = np.empty(len(times), dtype=np.int64)
    _place(np.require(times, requirements=["C", "W"]), float(step), phase, places)
    return places


@kernel
def _place(times: Ints, step: float, phase: float, places: Ints) -> None:
    place = 0
    places[0] = 0
    for row in range(1, len(times)):
        exact = (times[row] - times[0]) / step - phase
        if abs(exact - (place + 1)) <= _SLACK:
            place += 1
        elif exact > place:
            place = int(exact + 0.5)
        places[row] = place
