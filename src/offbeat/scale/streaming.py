"""A robust z-score against the recent past."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat.scale.sorted_window import exchange, window_mad, window_median
from offbeat.scale.zero import sigma

MIN_VALUES = 30
"""The MAD of fewer values is too often far too small."""


class LocalScale(NamedTuple):
    """The median and MAD of the values before each row, and the row's distance from one in units of the other."""

    median: Floats
    sigma: Floats
    z: Floats


class RollingZ:
    """Each value's robust z-score among the `window` values before it, for noise whose size drifts.

    Missing rows are skipped, so a gap does not empty the window. Where its MAD is zero, the scale is that of the
    history given to `fit`, or else NaN. A row costs three binary searches and a block move of O(window).

    Parameters
    ----------
    window
        The number of earlier values to compare with.

    Examples
    --------
    >>> RollingZ(window=4).update([1, 2, 3, 4, 10]).z.round(1)
    array([nan, nan, nan, nan, 5.1])
    """

    def __init__(self, window: int) -> None:
        self.window = whole(window, "window", 2)
        self.fit([])

    def fit(self, x: ArrayLike) -> Self:
        """Learn the scale to fall back on, and rewind.

        Parameters
        ----------
        x
            A history, whose scale is used where a window's MAD is zero.

        Returns
        -------
        Self
            This object, with an empty window.

        Examples
        --------
        >>> RollingZ(window=3).fit([1, 2, 3]).update([5, 5, 5, 8]).z.round(1)
        array([nan, nan, nan,  2.])
        """
        self.fallback, self._seen = sigma(x), 0
        self._arrivals, self._ordered = np.full(self.window, np.nan), np.zeros(self.window + 1)
        return self

    def update(self, x: ArrayLike) -> LocalScale:
        """Score the next rows. The window carries over between calls.

        Parameters
        ----------
        x
            The next rows, any number of them.

        Returns
        -------
        LocalScale
            For each row: the `median` and `sigma` of the values before it, and its `z`. NaN until the window is full.
        """
        values = as_floats(x)
        centre, spread = np.full((2, values.size), np.nan)
        self._seen = _trail(values, self._seen, self._arrivals, self._ordered, centre, spread)
        spread[spread == 0] = self.fallback
        return LocalScale(centre, spread, (values - centre) / spread)


@kernel
def _trail(values: Floats, seen: int, arrivals: Floats, ordered: Floats, centre: Floats, spread: Floats) -> int:
    window = arrivals.size
    for row in range(values.size):
        count = min(seen, window)
        if count >= min(window, MIN_VALUES):
            centre[row], spread[row] = window_median(ordered, count), window_mad(ordered, count)
        if not np.isnan(values[row]):
            exchange(ordered, count, arrivals[seen % window], values[row])
            arrivals[seen % window] = values[row]
            seen += 1
    return seen
