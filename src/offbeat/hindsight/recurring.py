"""Events that come at about the same time in many cycles, such as a nightly job whose start or size varies.

The seasonal profile cannot learn them, as they seldom fall on the very same row or reach the same height.
"""

import numpy as np

from offbeat.smoothing import quantile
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


def without_recurring(findings: list[Finding], periods: tuple[float, ...], rows: int) -> list[Finding]:
    """The findings less those that have a like one, at their phase, in many cycles of a period."""
    peaks = np.array([found.peak for found in findings])
    sizes = np.array([found.value - found.expected for found in findings])
    lengths = np.array([found.last - found.first + 1.0 for found in findings])
    routine = np.zeros(len(findings), dtype=np.bool_)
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
            like = near[(sizes[near] > 0) == (sizes[index] > 0)]
            routine[index] |= (
                len(np.unique(np.rint((peaks[near] - peaks[index]) / period))) >= needed
                and len(like) >= SIDE_SHARE * len(near)
                and abs(sizes[index]) <= LEEWAY * quantile(np.abs(sizes[like]), USUAL_SHARE)
                and lengths[index] <= LEEWAY * quantile(lengths[near], USUAL_SHARE) + 2
            )
    return [found for found, is_routine in zip(findings, routine, strict=True) if not is_routine]
