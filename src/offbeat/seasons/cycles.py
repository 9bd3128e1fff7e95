"""The seasonal part of the expected value: what the same phase did in the cycles around each row."""

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.lanes import WIDTH, aligned, larger, load, replaced, smaller, store
from offbeat._core.smoothing import cells, distance, middles, moving_mean

REACH = 7
"""Cycles consulted on each side. Two weeks of days outvote a holiday, and still follow a season that drifts."""
ENOUGH_CYCLES = 5
"""With this many cycles a season stands alone, without the shorter seasons that divide it."""
VOTES = 2 * REACH
TURNS = np.array([side * cycles for cycles in range(1, VOTES + 1) for side in (-1, 1)])
"""The other cycles, nearest first. Those beyond the reach stand in for missing ones."""
QUORUM = 3
SHARP = 4
"""Smoothing would move the rows at an edge by over this many times what it moves a typical row."""
ABSENT = np.inf
"""Stands for a missing vote, as it sorts last."""
ABSTENTION = np.zeros(WIDTH)


def seasonal_part(detrended: Floats, periods: tuple[float, ...]) -> Floats:
    """The sum of the seasons, each fitted to what the shorter ones left."""
    total = np.zeros(len(detrended))
    for period in periods:
        longer = max((other for other in periods if other > period and other % period == 0), default=0)
        left = detrended if period == periods[0] else detrended - total
        if not longer or period % 1:
            if max(periods) > VOTES * period:
                # The votes of weeks would follow the year's slow course, and with it any step, but with a lag.
                left = left - moving_mean(left, int(period / 2))
            total += foretold(left, period, outvote=True)
        elif len(left) < ENOUGH_CYCLES * longer:
            # One profile for all cycles, so that what it leaves still repeats exactly with the longer season.
            total += np.resize(middles(cells(left, int(period)).T, trim=1 / 3), len(left))
    return total


def foretold(values: Floats, period: float, *, outvote: bool) -> Floats:
    """`other_cycles`, averaged over nearby phases as far as that helps it to predict the values."""
    is_self_made = outvote and len(values) < (QUORUM + 1) * period
    profile = other_cycles(values, period, outvote)
    # A row that votes for itself fits best unsmoothed, so the reach is chosen without such votes.
    honest = other_cycles(values, period, False) if is_self_made else profile
    best, least, reach = profile, distance(values, honest), 1
    while reach <= period / 16:
        candidate = _softened(honest, reach)
        if (loss := distance(values, candidate)) >= least:
            break
        best, least, reach = _softened(profile, reach) if is_self_made else candidate, loss, 4 * reach
    return best


def _softened(profile: Floats, reach: int) -> Floats:
    """A moving mean that keeps sharp edges."""
    smooth = moving_mean(profile, reach)
    _keep_edges(profile, smooth, SHARP * distance(profile, smooth) / len(profile))
    return smooth


@kernel
def _keep_edges(profile: Floats, smooth: Floats, limit: float) -> None:
    for row in range(len(profile)):
        smooth[row] = profile[row] if abs(profile[row] - smooth[row]) > limit else smooth[row]


def other_cycles(values: Floats, period: float, outvote: bool) -> Floats:
    """For each row, the mean of the middle third of the values at its phase in the nearest other cycles.

    A row never explains itself, so residuals keep their true size. But one or two other cycles cannot outvote an
    anomaly among them, which would echo; with `outvote`, the row itself and then zero make up a vote of three.
    """
    padded, profile = np.full(len(values) + 2 * WIDTH, ABSENT), np.empty(len(values))
    np.fmin(values, ABSENT, out=padded[WIDTH:-WIDTH])
    votes = aligned((VOTES + 1) * WIDTH, np.float64)
    _vote(padded, np.rint(TURNS * period).astype(np.int64), outvote, votes, profile)
    return profile


@kernel
def _vote(padded: Floats, shifts: Ints, outvote: bool, votes: Floats, profile: Floats) -> None:
    """`WIDTH` rows vote at a time, each in a lane of `votes`, whose ranks from 1 up are kept sorted."""
    nobody = load(padded, 0)
    store(votes, 0, smaller(nobody, -ABSENT))
    for start in range(0, len(profile), WIDTH):
        for rank in range(1, VOTES + 1):
            store(votes, rank * WIDTH, nobody)
        cast = 0
        for shift in shifts:
            if -WIDTH < start + shift < len(profile):
                cast += 1
                _cast(padded, WIDTH + start + shift, votes, min(cast, VOTES))
                if cast == VOTES and _is_full(votes):
                    break
        if outvote:
            _cast(padded, WIDTH + start, votes, QUORUM)
            _cast(ABSTENTION, 0, votes, QUORUM)
        for lane in range(min(WIDTH, len(profile) - start)):
            count, total = min(cast + 2, VOTES), 0.0
            while count and votes[np.uint64(count * WIDTH + lane)] == ABSENT:
                count -= 1
            for rank in range(count // 3 + 1, count - count // 3 + 1):
                total += votes[np.uint64(rank * WIDTH + lane)]
            profile[start + lane] = total / max(count - count // 3 * 2, 1)


@helper(counted=False)
def _cast(ballots: Floats, first: int, votes: Floats, wanted: int) -> None:
    """Sort a row of ballots into the lanes that have fewer than `wanted` votes."""
    ballot = replaced(load(ballots, first), ABSENT, load(votes, wanted * WIDTH), ABSENT)
    # Storing a bare minimum over its own operand would compile to masked stores, which are slow on some processors.
    for place in range(wanted * WIDTH, 0, -WIDTH):
        store(votes, place, larger(smaller(ballot, load(votes, place)), load(votes, place - WIDTH)))


@helper(counted=False)
def _is_full(votes: Floats) -> bool:
    lacking = 0
    for lane in range(WIDTH):
        lacking += votes[VOTES * WIDTH + lane] == ABSENT
    return lacking == 0
