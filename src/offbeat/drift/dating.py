"""When a drift began, by the last zero of a CUSUM (Page, 1954)."""

import numpy as np

from offbeat._core.arrays import Floats

PASSES = 3
"""A drift that starts late is larger than its mean over all the rows, so each pass retunes the CUSUM to it."""
CLEAR_STEP = 3.5
"""The rows before a start must differ from those after it by this many standard errors."""


def onset(departure: Floats, inflation: float, *, was_steady: bool = False) -> int:
    """The row on which these departures from the reference left zero, or 0 if they had from the start. O(n).

    `was_steady` says that the first rows are known not to have drifted.

    >>> noise = np.random.default_rng(0).normal(size=1000)
    >>> onset(noise + 3 * (np.arange(1000) >= 700), inflation=1), onset(noise + 1, inflation=1)
    (700, 0)
    """
    rows = np.flatnonzero(np.isfinite(departure))
    x, start, stop = departure[rows], 0, len(rows)
    for _ in range(PASSES):
        if not (shift := float(x[start:stop].mean())):
            return 0
        start, stop = _highest_climb(x, shift)
    if not start or was_steady:
        return int(rows[start]) if start else 0
    before, after = x[:start], x[start:stop]
    spread = (before.var() * len(before) + after.var() * len(after)) / stop
    error = np.sqrt(inflation * spread * (1 / len(before) + 1 / len(after)))
    return int(rows[start]) if abs(after.mean() - before.mean()) > CLEAR_STEP * error else 0


def _highest_climb(x: Floats, shift: float) -> tuple[int, int]:
    """The rows over which a CUSUM for this shift rises from zero to its peak.

    The tests have raised the alarm already, so it is never restarted, and equals a running sum less its lowest so far.
    Unlike `change.Cusum`, that loads no kernel, which takes longer than comparing most tables.
    """
    sums = np.zeros(len(x) + 1)
    np.cumsum(x / shift - 0.5, out=sums[1:])
    stop = max(int((sums - np.minimum.accumulate(sums)).argmax()), 1)
    return stop - 1 - int(sums[stop - 1 :: -1].argmin()), stop
