"""Times that lie so far from the rest that a clock must have been wrong."""

import numpy as np

from offbeat._core.arrays import Ints
from offbeat._core.durations import YEAR

_FEWEST_TIMES = 4
_FEW = 5
_MOST_SHARE = 0.1
"""Of all times, at each end, that may be stray."""
_LONE_LENGTHS, _GROUP_LENGTHS, _GROUP_YEARS = 3, 20, 5
_FEWEST_STEPS = 100
"""However short the series, a time within this many steps of it is credible."""


def credible_range(times: Ints, *, is_time: bool) -> tuple[int, int]:
    """The first credible one of some rising times, and the one after the last.

    A lone time is stray if it lies three times the series' length from it, and a few are if they lie its length and
    a year from it. A larger group, as from a device that booted in 1970, must lie twenty lengths and five years
    away. Anything nearer is data that stopped and resumed.

    >>> credible_range(np.array([-9000, *range(100), 160, 9000]), is_time=False)
    (1, 102)
    """
    count = len(times)
    if count < _FEWEST_TIMES:
        return 0, count
    edge = max(int(count * _MOST_SHARE), 1)
    core = float(times[-1 - edge] - times[edge])
    length = core * (count - 1) / (count - 1 - 2 * edge)
    if times[-1] - times[0] <= 2 * core:  # Whatever lies beyond the core is then nearer than its length.
        return 0, count
    year = YEAR if is_time else 0
    needed = np.full(edge, max(_GROUP_LENGTHS * length, _GROUP_YEARS * year))
    needed[:_FEW] = max(length, year) if is_time else _LONE_LENGTHS * length
    needed[0] = min(needed[0], _LONE_LENGTHS * length)
    needed = np.maximum(needed, _FEWEST_STEPS * length / count)
    early = np.flatnonzero(np.diff(times[: edge + 1]) > needed)
    late = np.flatnonzero(np.diff(times[-edge - 1 :])[::-1] > needed)
    return int(early.max(initial=-1)) + 1, count - 1 - int(late.max(initial=-1))
