"""Cumulative sums of evidence for a change of mean or of variance."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.checks import above, signs, within
from offbeat._core.compiled import kernel
from offbeat.change.run_length import alarm_rate, threshold_for
from offbeat.change.standard import Standardising


class Sums(NamedTuple):
    statistic: Floats
    """The larger of the sums, before any restart. NaN on a missing row."""
    alarm: Flags
    start: Ints
    """The row on which that sum last left 0, or -1 while it is 0. At an alarm, the estimated start of the change."""
    side: Ints
    """1 if that sum watches for a rise, -1 for a fall, and 0 while it is 0."""


class _CumulativeSum(Standardising, ABC):
    """One sum for each direction watched. An alarm restarts them all."""

    _UNCHANGED: float

    def __init__(self, h: float, direction: str, arl0: float | None) -> None:
        self.direction = direction
        self._rewind()
        if arl0 is not None:
            h = threshold_for(partial(self._alarm_rate, self._UNCHANGED), above(arl0, "arl0", 1))
        self.h = above(h, "h")

    @abstractmethod
    def _evidence(self, sign: float, z: Floats) -> Floats:
        """What each row adds to one side's sum."""

    @abstractmethod
    def _tail(self, sign: float, change: float, amounts: Floats) -> Floats:
        """The probability that a Gaussian row, after a change, adds more than each amount to one side's sum."""

    def _rewind(self) -> None:
        self.sides = np.array(signs(self.direction))
        self.sums = np.zeros(len(self.sides))
        self.starts = np.zeros(len(self.sides), dtype=np.int64)
        self.rows_seen = 0

    def update(self, z: ArrayLike) -> Sums:
        """Judge the next rows. Row numbers count across calls.

        Parameters
        ----------
        z
            The next z-scores, or the next raw values after `fit`.

        Returns
        -------
        Sums
            For each row: the `statistic`, `alarm`, the estimated `start` of the change, and its `side`.
        """
        z = self._standardise(z)
        evidence = np.array([self._evidence(sign, z) for sign in self.sides])
        out = Sums(np.zeros(len(z)), np.zeros(len(z), np.bool_), np.full(len(z), -1), np.zeros(len(z), np.int64))
        _accumulate(evidence, self.sides, self.h, self.rows_seen, self.sums, self.starts, *out)
        self.rows_seen += len(z)
        return out

    def _alarm_rate(self, change: float, h: float) -> float:
        return sum(alarm_rate(partial(self._tail, sign, change), h) for sign in self.sides)

    def _arl(self, change: float) -> float:
        rate = self._alarm_rate(change, self.h)
        return 1 / rate if rate else math.inf


class Cusum(_CumulativeSum):
    """C = max(0, C + z - k), with an alarm when C > h. Quickest on a shift of 2k standard deviations.

    A missing row leaves the sums as they are.

    Page (1954). O(1) per row.

    Parameters
    ----------
    k
        Half the shift to find, in standard deviations.
    h
        The sum above which it alarms.
    direction
        The side to watch: "up", "down" or "both".
    arl0
        The mean number of rows between false alarms. If given, it chooses `h`.

    Examples
    --------
    >>> sums = Cusum(k=0.5, h=2, direction="up").update([0.2, 1.5, 1.2, 0.9, 1.4])
    >>> sums.statistic.round(1), int(sums.alarm.argmax()), int(sums.start[3])
    (array([0. , 1. , 1.7, 2.1, 0.9]), 3, 1)
    >>> round(Cusum(k=0.5, arl0=930, direction="up").h, 2)
    5.0
    """

    _UNCHANGED = 0.0

    def __init__(self, k: float = 0.5, h: float = 4.0, direction: str = "both", *, arl0: float | None = None) -> None:
        self.k = above(k, "k", or_equal=True)
        super().__init__(h, direction, arl0)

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

        Examples
        --------
        >>> round(Cusum(k=0.5, h=5, direction="up").arl(shift=1), 1)
        10.4
        """
        return self._arl(within(shift, "shift", -math.inf, math.inf))

    def _alarm_rate(self, change: float, h: float) -> float:
        if change:
            return super()._alarm_rate(change, h)
        return len(self.sides) * alarm_rate(partial(self._tail, 1.0, change), h)  # The sides mirror each other.

    def _evidence(self, sign: float, z: Floats) -> Floats:
        return sign * z - self.k

    def _tail(self, sign: float, change: float, amounts: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr(sign * change - self.k - amounts))


class VarianceCusum(_CumulativeSum):
    """A CUSUM that is quickest when the standard deviation grows, or shrinks, by the factor `ratio`.

    It sums log-likelihood ratios, so one h serves both directions. In all else it is like `Cusum`.

    Hawkins and Olwell (1998), for single values about a known mean. O(1) per row.

    Parameters
    ----------
    ratio
        The change to find, as a ratio of standard deviations above 1.
    h
        The sum above which it alarms.
    direction
        The side to watch: "up", "down" or "both".
    arl0
        The mean number of rows between false alarms. If given, it chooses `h`.

    Examples
    --------
    >>> z = np.random.default_rng(0).normal(size=200) * np.repeat([1, 3], 100)
    >>> sums = VarianceCusum(ratio=2, h=6).update(z)
    >>> int(sums.alarm.argmax())
    104
    """

    _UNCHANGED = 1.0

    def __init__(
        self, ratio: float = 2.0, h: float = 5.0, direction: str = "both", *, arl0: float | None = None
    ) -> None:
        self.ratio = above(ratio, "ratio", 1)
        super().__init__(h, direction, arl0)

    def arl(self, factor: float = 1.0) -> float:
        """The average run length on independent Gaussian rows.

        Parameters
        ----------
        factor
            The standard deviation, as a multiple of its normal size.

        Returns
        -------
        float
            The mean number of rows to an alarm: between false alarms with a factor of 1, else the delay.

        Examples
        --------
        >>> chart = VarianceCusum(arl0=1000)
        >>> round(chart.arl()), chart.arl(factor=2) < 20
        (1000, True)
        """
        return self._arl(above(factor, "factor"))

    def _line(self, sign: float) -> tuple[float, float]:
        """The slope and the intercept of the log-likelihood ratio against z squared."""
        return (1 - self.ratio ** (-2 * sign)) / 2, -sign * math.log(self.ratio)

    def _evidence(self, sign: float, z: Floats) -> Floats:
        slope, intercept = self._line(sign)
        return slope * z**2 + intercept

    def _tail(self, sign: float, change: float, amounts: Floats) -> Floats:
        from scipy.special import erf, erfc

        slope, intercept = self._line(sign)
        size = np.sqrt(np.maximum((amounts - intercept) / slope, 0) / 2) / change
        return np.asarray(erfc(size) if sign > 0 else erf(size))


@kernel
def _accumulate(
    evidence: Floats,
    sides: Floats,
    h: float,
    first_row: int,
    sums: Floats,
    starts: Ints,
    statistic: Floats,
    alarm: Flags,
    start: Ints,
    side: Ints,
) -> None:
    for row in range(len(statistic)):
        if math.isnan(evidence[0, row]):
            statistic[row] = math.nan
            continue
        for index in range(len(sides)):
            if sums[index] == 0:
                starts[index] = first_row + row
            sums[index] = max(sums[index] + evidence[index, row], 0.0)
            if sums[index] > statistic[row]:
                statistic[row], start[row], side[row] = sums[index], starts[index], sides[index]
        if statistic[row] > h:
            alarm[row] = True
            for index in range(len(sides)):
                sums[index] = 0.0
