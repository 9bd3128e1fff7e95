"""Events that come at about the same time in many cycles, such as a nightly job whose start or size varies.

The seasonal profile cannot learn them, as they seldom fall on the very same row or reach the same height.
"""

import numpy as np

from offbeat.arrays import Flags, Floats
from offbeat.smoothing import median, quantile
from offbeat.verdict import Finding

FEWEST = 5
LEAST_SHARE = 0.4
"""Of the cycles, that must hold such an event."""
DRIFT = 0.04
"""As a share of the cycle."""
CLEAR_SIGMAS = 3.5
"""By which their count must exceed that of events spread evenly over the cycle."""
LEEWAY, USUAL_SHARE = 2.0, 0.75
"""A routine event is at most this many times as large, and as long, as this share of its like."""
SIDE_SHARE = 0.2
"""At least this share of them depart in its direction."""


def recurring(findings: list[Finding], periods: tuple[float, ...], rows: int) -> Flags:
    """Whether each finding has a like one, at its phase, in many cycles of a period."""
    routine = np.zeros(len(findings), dtype=np.bool_)
    if len(findings) < FEWEST:
        return routine
    peaks = np.array([found.peak for found in findings])
    sizes = _sizes(findings)
    lengths = np.array([found.last - found.first + 1.0 for found in findings])
    chance = 2 * DRIFT * len(findings)
    for period in periods:
        needed = max(LEAST_SHARE * rows / period, FEWEST)
        if needed > len(findings) or DRIFT * period < 1:
            continue
        phases = peaks % period
        order = np.argsort(phases)
        around = np.concatenate([phases[order] - period, phases[order], phases[order] + period])
        firsts, stops = (around.searchsorted(phases + side * DRIFT * period) for side in (-1, 1))
        for index in np.flatnonzero(stops - firsts >= max(needed, 1 + chance + CLEAR_SIGMAS * chance**0.5)):
            near = order.take(np.arange(firsts[index], stops[index]), mode="wrap")
            like = near[sizes[near] * np.sign(sizes[index]) > 0]
            routine[index] |= (
                len(np.unique(np.rint((peaks[near] - peaks[index]) / period))) >= needed
                and len(like) >= SIDE_SHARE * len(near)
                and abs(sizes[index]) <= LEEWAY * quantile(np.abs(sizes[like]), USUAL_SHARE)
                and lengths[index] <= LEEWAY * quantile(lengths[near], USUAL_SHARE) + 2
            )
    return routine


@np.errstate(over="ignore")
def _sizes(findings: list[Finding]) -> Floats:
    """Each as a multiple of the usual one of its channel. 0, which is like nothing, if its channel has few."""
    departures = np.array([found.value - found.expected for found in findings])
    channels, sizes = np.array(["".join(found.channels[:1]) for found in findings]), np.zeros(len(findings))
    for channel, count in zip(*np.unique(channels, return_counts=True), strict=True):
        own = channels == channel
        if count >= FEWEST and (usual := median(np.abs(departures[own]))):
            np.divide(departures, usual, out=sizes, where=own)
    return sizes


def routine_notes(routine: Flags) -> list[str]:
    count = np.count_nonzero(routine)
    return [f"Took {count:,} departures for routine: they recur at the same time in many cycles."] if count else []
