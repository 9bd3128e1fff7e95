"""Counters: totals that only grow until they are reset, and are judged by their rate."""

from dataclasses import dataclass

import numpy as np

from offbeat.arrays import Flags, Floats, Ints
from offbeat.compiled import kernel
from offbeat.smoothing import median

ROUNDING = 1e-14
"""Rises that differ by less than this share of the total are equal: a steady rate must not seem to move."""
_GLANCE = 64
"""Most series fall so often in this many rows that the rest need not be looked at."""
_FEWEST_RISES = 20
_RISES_PER_FALL = 10
_RISES_PER_OTHER_FALL = 50
_NEAR_ZERO = 0.05
"""As a share of the value before a fall."""
_LARGE_RISE = 0.9
"""As a quantile of the rises."""
_RESET_RISES = 2
"""A counter may have grown by this many of its larger rises between a reset and the next row."""
_LONGEST_RATE = 3
"""Over more steps than this, a rise is an average that cannot be compared with the rate of one step."""
_FEWEST_UNRESET_RISES = 100
_LEAST_ROUGHNESS = 0.01
"""Rises that bend by less than this share of their mean are those of a formula, such as compound growth."""
_KEPT_RISES = (0.02, 0.98)
"""The quantiles to which rises are clipped, so that a spike has no say."""
_LEAST_CORRELATION = -0.25
"""The rises of a trend with noise on top correlate at -0.5 with the next, and those of a total at 0 or more."""
_FEW_FALLS, _RISES_PER_RARE_FALL = 3, 2000


@kernel
def falls_by_habit(falls: int, rises: int) -> bool:
    """Whether it falls too often for each fall to be news, as a filling disk does whenever logs are deleted."""
    return falls > _FEW_FALLS + rises / _RISES_PER_RARE_FALL


def is_reset(before: Floats | float, after: Floats | float, large_rise: Floats | float) -> Flags:
    """Whether a counter fell to near zero, given a large rise for the time between the two values."""
    near_zero = np.maximum(_NEAR_ZERO * before, _RESET_RISES * large_rise)
    return np.asarray((after < before) & (after <= near_zero) & (after <= before / 2))


def is_counter(values: Floats, *, needs_reset: bool) -> bool:
    """Whether values, none of them missing, behave as a counter.

    Without a reset, a total is told from a rising trend by its rises, which are rough and do not undo each other.

    >>> rises = np.random.default_rng(0).poisson(50, 300)
    >>> is_counter(np.cumsum(rises), needs_reset=False), is_counter(1.01 ** np.arange(300), needs_reset=False)
    (True, False)
    """
    changes = values[1:] - values[:-1]
    rises, falls = changes[changes > 0], int(np.count_nonzero(changes < 0))
    if len(rises) < max(_FEWEST_RISES, _RISES_PER_FALL * falls) or values.min() < 0:
        return False
    resets = int(is_reset(values[:-1], values[1:], float(np.quantile(rises, _LARGE_RISE))).sum())
    if falls - resets > 1 + len(rises) / _RISES_PER_OTHER_FALL:
        return False
    if resets or needs_reset or len(rises) < _FEWEST_UNRESET_RISES:
        return resets > 0
    changes = np.clip(changes, *np.quantile(changes, _KEPT_RISES))
    if np.quantile(np.abs(np.diff(changes, 2)), 0.75) <= _LEAST_ROUGHNESS * changes.mean():
        return False
    changes = (changes - changes.mean()) / np.ptp(changes)
    return bool(changes[1:] @ changes[:-1] > _LEAST_CORRELATION * (changes @ changes))


@dataclass(frozen=True)
class Counter:
    """A counter on its grid, with one entry per row in each array."""

    rate: Floats
    """The rise per step. NaN on the first row, on a reset, and after a long absence."""
    previous: Floats
    """The last value before each row."""
    elapsed: Floats
    """The steps since that value."""
    resets: int
    falls: Ints
    """The rows on which it fell without being reset."""
    is_habitual: bool
    """Whether those falls are its habit, and so are judged like any other rate."""

    @classmethod
    def recognise(cls, values: Floats, ticks: Ints, step: float, *, needs_reset: bool) -> "Counter | None":
        glance = values[:_GLANCE]
        if np.count_nonzero(glance[1:] < glance[:-1]) > _GLANCE / 4:
            return None
        present = ~np.isnan(values)
        if not is_counter(values[present], needs_reset=needs_reset):
            return None
        latest = np.maximum.accumulate(np.where(present, np.arange(len(values)), 0))
        before = np.concatenate([[0], latest[:-1]])
        previous, elapsed = values[before], (ticks - ticks[before]) / step
        previous[0] = elapsed[0] = np.nan
        rate = (values - previous) / elapsed
        steady = median(rate)
        rate[np.abs(rate - steady) * elapsed < ROUNDING * np.maximum(values, median(values))] = steady
        resets = is_reset(previous, values, np.quantile(rate[rate > 0], _LARGE_RISE) * elapsed)
        falls = np.flatnonzero((rate < 0) & ~resets)
        rate[resets | (elapsed > _LONGEST_RATE * np.median(elapsed[present][1:]))] = np.nan
        return cls(rate, previous, elapsed, int(resets.sum()), falls, falls_by_habit(len(falls), int((rate > 0).sum())))

    def total(self, rate: Floats) -> Floats:
        """What the counter would read on each row had it grown at this rate since its last value."""
        return self.previous + rate * self.elapsed
