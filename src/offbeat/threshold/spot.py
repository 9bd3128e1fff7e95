"""SPOT and DSPOT: a peaks-over-threshold limit that keeps learning from a stream."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, as_floats
from offbeat._core.checks import fraction, signs, whole
from offbeat._core.compiled import helper, kernel
from offbeat._core.errors import OffbeatError
from offbeat.scale.quantiles import present
from offbeat.threshold.pareto import MIN_PEAKS, climb, excess_quantile, tail_base

# The columns of a tail's state. A lower tail is the upper tail of the negated values.
SIGN, BASE, LIMIT, BEND, ROWS, PEAKS, CREDIT = range(7)
# The entries of the moving average's state.
MEAN, OLDEST, RUN = range(3)

CREDIT_RATE, MAX_CREDIT = 2.0, 3.0
"""Alarms teach the tail at up to twice the promised rate, three at a time. More than that are real anomalies."""


class Alarms(NamedTuple):
    """The limits that each row was held to. `threshold` is `upper`, or `lower` if only that side is watched."""

    alarm: Flags
    threshold: Floats
    lower: Floats
    upper: Floats


class Spot:
    """SPOT (Siffer, Fouque, Termier and Largouët, 2017): alarm on values that are rarer than `q`.

    `fit` takes a clean period, and places the tail above its `level` quantile. Each later peak refits a generalised
    Pareto to the last `max_peaks`, by maximum likelihood, in O(max_peaks). With `direction="both"`, each side gets half
    of `q`. The paper drops alarms from the fit, which cuts the tail short and inflates the alarm rate. Here as many
    alarms as chance explains are kept, as censored peaks.

    Parameters
    ----------
    q
        The probability of a false alarm on each row.
    level
        The quantile above which the tail is fitted.
    max_peaks
        The number of latest peaks in the fit.
    direction
        The side to watch: "up", "down" or "both".

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=10_000)
    >>> Spot(q=1e-4).fit(noise).update([0.5, 2.5, 9.0]).alarm
    array([False, False,  True])
    """

    window = 0

    def __init__(self, q: float = 1e-4, *, level: float = 0.98, max_peaks: int = 500, direction: str = "up") -> None:
        self.q, self.level = fraction(q, "q"), fraction(level, "level")
        self.max_peaks = whole(max_peaks, "max_peaks", MIN_PEAKS)
        self.direction = direction
        if self.q / len(signs(direction)) >= 1 - level:
            raise OffbeatError(f"q must be rarer than the peaks above level {level}, but it is {q}.")
        self._tails = np.empty((0, CREDIT + 1))

    def fit(self, x: ArrayLike) -> Self:
        """Calibrate on normal values.

        Parameters
        ----------
        x
            A clean period.

        Returns
        -------
        Self
            This detector.
        """
        values = present(x)
        departures = self._departures(values)
        sides = signs(self.direction)
        tails = np.zeros((len(sides), CREDIT + 1))
        self._excesses = np.zeros((len(sides), self.max_peaks))
        self._censored = np.zeros((len(sides), self.max_peaks), np.bool_)
        for tail, ring, censored, sign in zip(tails, self._excesses, self._censored, sides, strict=True):
            signed = sign * departures
            base = tail_base(signed, self.level)
            excesses = signed[signed > base] - base
            ring[np.arange(excesses.size)[-self.max_peaks :] % self.max_peaks] = excesses[-self.max_peaks :]
            tail[:] = sign, base, signed.max(), 0.0, signed.size, excesses.size, 1.0
            _refit(tail, ring, censored, self.q / len(sides))
        self._tails = tails
        self._recent = values[values.size - self.window :].copy()
        self._average = np.array([self._recent.mean() if self.window else 0.0, 0.0, 0.0])
        return self

    def update(self, x: ArrayLike) -> Alarms:
        """Judge each value, then learn from it.

        Parameters
        ----------
        x
            The next rows, any number of them.

        Returns
        -------
        Alarms
            For each row: `alarm`, and the limits that it was held to.
        """
        if not self._tails.size:
            raise OffbeatError(f"Call fit with some normal values before {type(self).__name__}.update.")
        values = as_floats(x)
        alarm, limits = np.zeros(values.size, np.bool_), np.empty((len(self._tails), values.size))
        q = self.q / len(limits)
        _watch(values, q, self._tails, self._excesses, self._censored, self._recent, self._average, alarm, limits)
        lower = np.broadcast_to(-np.inf, values.size) if self.direction == "up" else limits[-1]
        upper = np.broadcast_to(np.inf, values.size) if self.direction == "down" else limits[0]
        return Alarms(alarm, limits[0], lower, upper)

    def _departures(self, values: Floats) -> Floats:
        return values


class Dspot(Spot):
    """DSPOT, from the same paper: SPOT on each value's departure from the mean of the last `window` normal ones.

    In the paper, a lasting step alarms for ever. Here the mean follows it after `window` alarms in a row.

    Parameters
    ----------
    q
        The probability of a false alarm on each row.
    window
        The number of normal values in the moving mean.
    level
        The quantile above which the tail is fitted.
    max_peaks
        The number of latest peaks in the fit.
    direction
        The side to watch: "up", "down" or "both".

    Examples
    --------
    >>> ramp = np.arange(5000) * 0.01 + np.random.default_rng(0).normal(size=5000)
    >>> Dspot(window=50).fit(ramp).update([50.5, 60.0]).alarm
    array([False,  True])
    """

    def __init__(
        self, q: float = 1e-4, *, window: int = 50, level: float = 0.98, max_peaks: int = 500, direction: str = "up"
    ) -> None:
        super().__init__(q, level=level, max_peaks=max_peaks, direction=direction)
        self.window = whole(window, "window")

    def _departures(self, values: Floats) -> Floats:
        if values.size <= self.window:
            raise OffbeatError(f"Dspot needs more values than its window of {self.window:,}, not {values.size:,}.")
        centred = values - values[0]
        sums = np.append(0.0, np.cumsum(centred[:-1]))
        return np.asarray(centred[self.window :] - (sums[self.window :] - sums[: -self.window]) / self.window)


@kernel
def _refit(tail: Floats, excesses: Floats, censored: Flags, q: float) -> None:
    kept = min(int(tail[PEAKS]), excesses.size)
    share = q * tail[ROWS] / tail[PEAKS]
    if kept >= MIN_PEAKS and share < 1:
        shape, scale, tail[BEND] = climb(excesses[:kept], censored[:kept], tail[BEND])
        if np.isfinite(scale):
            tail[LIMIT] = tail[BASE] + excess_quantile(shape, scale, share)


@helper(counted=False)
def _learn_peak(tail: Floats, excesses: Floats, censored: Flags, value: float, q: float) -> None:
    alarm = value > tail[LIMIT]
    if alarm:
        if tail[CREDIT] < 1 or tail[LIMIT] <= tail[BASE]:
            return
        tail[CREDIT] -= 1
    slot = int(tail[PEAKS]) % excesses.size
    excesses[slot], censored[slot] = min(value, tail[LIMIT]) - tail[BASE], alarm
    tail[PEAKS] += 1
    _refit(tail, excesses, censored, q)


@kernel
def _watch(
    values: Floats,
    q: float,
    tails: Floats,
    excesses: Floats,
    censored: Flags,
    recent: Floats,
    average: Floats,
    alarm: Flags,
    limits: Floats,
) -> None:
    for row in range(values.size):
        value = values[row]
        for side in range(len(tails)):
            limits[side, row] = average[MEAN] + tails[side, SIGN] * tails[side, LIMIT]
            if np.isnan(value):
                continue
            departure = tails[side, SIGN] * (value - average[MEAN])
            tails[side, ROWS] += 1
            tails[side, CREDIT] = min(tails[side, CREDIT] + CREDIT_RATE * q, MAX_CREDIT)
            if departure > tails[side, BASE]:
                alarm[row] |= departure > tails[side, LIMIT]
                _learn_peak(tails[side], excesses[side], censored[side], departure, q)
        if recent.size == 0 or np.isnan(value):
            continue
        average[RUN] = average[RUN] + 1 if alarm[row] else 0
        if alarm[row] and average[RUN] <= recent.size:
            continue
        oldest = int(average[OLDEST])
        average[MEAN] += (value - recent[oldest]) / recent.size
        recent[oldest] = value
        average[OLDEST] = oldest + 1 if oldest + 1 < recent.size else 0
        if average[OLDEST] == 0:  # Once a lap, shed the rounding errors of the running mean.
            drift = 0.0
            for slot in range(recent.size):
                drift += recent[slot] - value
            average[MEAN] = value + drift / recent.size
