"""The cells among which breaks are sought, cleared of what would pass for a regime and is none."""

import numpy as np

from offbeat.arrays import Flags, Floats, runs
from offbeat.scale import rolling_median
from offbeat.smoothing import bridged, median, running_sums, sigma_of

SPIKE_SIGMAS = 3.2
SLOPE_STAYS = 4
STEEP = 4.0
"""In Gaussian noise a typical move is about one sigma, and one in two hundred is this many."""


def long_holes(levels: Floats, stay: int) -> Flags:
    """The empty cells that come at least half a stay at a time. What fills them is no evidence for a break."""
    holes = np.isnan(levels)
    if holes.any():
        firsts, stops = runs(holes)
        holes[holes] = np.repeat(2 * (stops - firsts) >= stay, stops - firsts)
    return holes


def despiked(levels: Floats, stay: int) -> Floats:
    """Cells far from their neighbours' median belong to a passing event, and take that median, as empty ones do."""
    trend = _trend(levels, stay)
    usual = trend + _neighbours_median(levels - trend, stay)
    limit = SPIKE_SIGMAS * sigma_of(levels - usual, 0.8)
    # The trend is blurred at a bend, which a plain median keeps sharp.
    distance = np.minimum(np.abs(levels - usual), np.abs(levels - _neighbours_median(levels, stay)))
    return np.where(distance <= limit, levels, usual)


def _neighbours_median(levels: Floats, stay: int) -> Floats:
    """At an end, a new level stands if it has the majority of the last stay."""
    voters = (stay - 1) | 1
    present = levels[~np.isnan(levels)]
    first, last = (np.full(stay, median(part)) for part in (present[:voters], present[-voters:]))
    medians = rolling_median(np.concatenate([first, levels, last]), 2 * stay - 1, centred=True)[stay:-stay]
    return bridged(np.where(np.isnan(levels), np.nan, medians))


def _trend(levels: Floats, stay: int) -> Floats:
    """The drift without any steps, behind which a median would lag at the ends and beside an event."""
    moves = levels[1:] - levels[:-1]
    overall, nearby = median(moves), rolling_median(moves, SLOPE_STAYS * stay + 1, centred=True)
    return running_sums(np.where(np.abs(nearby - overall) > sigma_of(moves - nearby, 0.5), nearby, overall))


def steep_moves(levels: Floats, noise: float, stay: int) -> Floats:
    """The moves from each cell to the next that are far larger than those around them, and 0 for all others."""
    moves = levels[1:] - levels[:-1]
    usual = np.maximum(rolling_median(np.abs(moves), 2 * stay + 1, centred=True), noise)
    return np.where(np.abs(moves) > STEEP * usual, moves, 0.0)


def square_off(levels: Floats, steep: Floats, stay: int) -> None:
    """In place: cells partway through a brief run of `steep` moves take the level at its nearer end.

    Where the noise is small, one such cell would tilt a whole line, or become a regime of its own.
    """
    for side in (-1, 1):
        for first, last in zip(*runs(side * steep > 0), strict=True):
            if 1 < last - first <= stay:
                passing, before, after = levels[first + 1 : last], levels[first], levels[last]
                passing[:] = np.where(np.abs(passing - before) < np.abs(passing - after), before, after)
