"""The Shewhart chart."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats
from offbeat._core.checks import above, signs
from offbeat.change.standard import Standardising
from offbeat.threshold import gaussian


class Checks(NamedTuple):
    statistic: Floats
    """The z-score. NaN on a missing row."""
    alarm: Flags


class Shewhart(Standardising):
    """An alarm on each value that lies more than `limit` standard deviations out. Quick on large shifts only.

    Shewhart (1931), for single values. O(1) per row.

    Parameters
    ----------
    limit
        The number of standard deviations.
    direction
        The side to watch: "up", "down" or "both".
    arl0
        The mean number of rows between false alarms. If given, it chooses `limit`.

    Examples
    --------
    >>> chart = Shewhart(limit=3, direction="up")
    >>> chart.update([0.5, 3.2, -4.0]).alarm
    array([False,  True, False])
    >>> round(chart.arl()), round(chart.arl(shift=1))
    (741, 44)
    """

    def __init__(self, limit: float = 3.0, direction: str = "both", *, arl0: float | None = None) -> None:
        sides = len(signs(direction))
        self.direction = direction
        if arl0 is not None:
            limit = gaussian(1 / above(arl0, "arl0", 2 / sides), direction)
        self.limit = above(limit, "limit")

    def update(self, z: ArrayLike) -> Checks:
        """Judge the next rows.

        Parameters
        ----------
        z
            The next z-scores, or the next raw values after `fit`.

        Returns
        -------
        Checks
            For each row: the z-score as `statistic`, and `alarm`.
        """
        z = self._standardise(z)
        return Checks(z, np.any([sign * z > self.limit for sign in signs(self.direction)], axis=0))

    def arl(self, shift: float = 0.0) -> float:
        """The average run length on independent Gaussian rows.

        Parameters
        ----------
        shift
            How far the mean lies above normal, in standard deviations.

        Returns
        -------
        float
            The mean number of rows to an alarm: between false alarms with no shift, else the delay.
        """
        chance = sum(math.erfc((self.limit - sign * shift) / math.sqrt(2)) / 2 for sign in signs(self.direction))
        return 1 / chance if chance else math.inf
