"""Which channels are responsible for an alarm, and which of its rows."""

from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Floats

LEAST_SHARE = 0.25
"""A channel is named if its strength is at least this share of the first one's."""
CORE_PASSES = 4
"""The height of a boxcar and its place are each found from the other. That settles in a few turns."""


class Cause(NamedTuple):
    first: int
    stop: int
    channels: list[int]
    """The strongest first."""


def cause_in(first: int, strengths: Floats, trace: Floats, blur: int) -> Cause:
    """Rank the channels, and trim up to `blur` rows from each end of a stretch down to where `trace` is high."""
    order = np.argsort(-strengths, kind="stable")
    named = max(int(np.count_nonzero(strengths > LEAST_SHARE * strengths[order[0]])), 1)
    start, stop = _core(trace)
    return Cause(first + min(start, blur), first + max(stop, len(trace) - blur), order[:named].tolist())


def _core(trace: Floats) -> tuple[int, int]:
    """The run of rows that best separates a raised mean from zero: the likeliest place of a boxcar."""
    start, stop = 0, len(trace)
    for _ in range(CORE_PASSES):
        totals = np.r_[0.0, np.cumsum(trace - max(trace[start:stop].mean(), 0.0) / 2)]
        stop = int(np.argmax(totals[1:] - np.minimum.accumulate(totals[:-1]))) + 1
        start = int(np.argmin(totals[:stop]))
    return start, stop
