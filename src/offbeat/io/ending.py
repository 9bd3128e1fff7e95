"""The time up to which a fleet reports, against which a series that ends sooner has gone silent."""

import math

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat.io.readings import Readings

_TOGETHER_STEPS = 10
"""Series end together if they end within this many steps, which is the least that makes a gap."""
_STRETCHED = 2
"""A stray time multiplies its series' mean step by at least this."""
_QUORUM = 0.25
"""Low enough to notice that most of a fleet fell silent, and too high for series whose lengths are unrelated."""


def common_end(first: Ints, last: Ints, sizes: Ints, *, quorum: int | None = None) -> int | None:
    """The tick at which the latest quarter of some series, or the latest `quorum`, end together. Else None.

    Each array has an entry for each series: its first tick, its last, and its number of rows.

    >>> starts, ends = np.zeros(8, int), np.array([40, 70, 99, 99, 99, 99, 99, 5000])
    >>> common_end(starts, ends, np.full(8, 100)), common_end(starts, 100 * np.arange(1, 9), 100 * np.arange(1, 9))
    (99, None)
    """
    spaced = last > first
    if len(last) < 2 or not spaced.any():
        return None
    quorum = quorum or math.ceil(_QUORUM * len(last))
    steps = (last - first) / np.maximum(sizes - 1, 1)
    step = _middle(steps[spaced])
    # A clock that jumped ahead stretches its series, or puts all of it after the rest.
    credible = np.sort(last[(steps < _STRETCHED * step) & (first <= _middle(last))])
    if len(credible) < quorum:
        return None
    end = int(credible[-quorum])
    return end if np.count_nonzero(np.abs(last - end) < _TOGETHER_STEPS * step) >= quorum else None


def _middle(numbers: Ints | Floats) -> float:
    """The lower median, which stays the same if every series is counted once for each of its value columns."""
    return float(np.sort(numbers)[(len(numbers) - 1) // 2])


def end_of_files(first: Ints, last: Ints, sizes: Ints) -> int | None:
    """As `common_end`, with an entry for each of some files that may have nothing to do with each other.

    They are a fleet only if most of them end together, and none was over before most had begun.
    """
    if len(last) < 2 or last.min() <= np.median(first):
        return None
    return common_end(first, last, sizes, quorum=len(last) // 2 + 1)


def end_of_table(readings: Readings) -> int | None:
    """The common end of the series of one table. Rows without times have none."""
    count = len(readings.names)
    if count < 2 or readings.clock.kind == "rows":
        return None
    first, last = np.full(count, np.iinfo(np.int64).max), np.full(count, np.iinfo(np.int64).min)
    np.minimum.at(first, readings.codes, readings.ticks)
    np.maximum.at(last, readings.codes, readings.ticks)
    return common_end(first, last, np.bincount(readings.codes, minlength=count))
