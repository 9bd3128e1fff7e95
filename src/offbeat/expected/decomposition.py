"""STL: a series as the sum of a trend, a season and a remainder."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat._core.errors import OffbeatError
from offbeat.expected.gaps import Gaps
from offbeat.expected.loess import FAR, NEAR, Smoother, average_out_season, smooth, smooth_phases
from offbeat.scale import floor, median, quantile_range, sigma

OUTLIER_MADS = 6
"""A remainder of this many times the median one gets no weight."""
GUESS_WEIGHT = 0.01
"""Missing rows are interpolated, and count just enough to steady the fit across a long gap."""
FIRM_WEIGHT = 1e-6
EXTREME_SIGMAS = 20


class Decomposition(NamedTuple):
    """`trend + seasonal + remainder` is the series. Only the remainder is NaN where it is missing."""

    trend: Floats
    seasonal: Floats
    remainder: Floats
    weights: Floats
    """How far each row was trusted, from 0 to 1."""
    seasons: tuple[Floats, ...]
    """The parts of `seasonal`, shortest period first."""

    @property
    def expected(self) -> Floats:
        return self.trend + self.seasonal


def stl(
    x: ArrayLike,
    period: int,
    robust: bool = True,
    *,
    seasonal: int | str = 7,
    trend: int | None = None,
    low_pass: int | None = None,
    seasonal_deg: int | None = None,
    trend_deg: int = 1,
    low_pass_deg: int = 1,
    seasonal_jump: int | None = 1,
    trend_jump: int | None = 1,
    low_pass_jump: int | None = 1,
    inner_iter: int | None = None,
    outer_iter: int | None = None,
    firm: bool = False,
) -> Decomposition:
    """Split a series into trend, season and remainder, by STL (Cleveland, Cleveland, McRae and Terpenning, 1990).

    The keywords are those of statsmodels, and so are the defaults, except `robust`. A pass costs O(n * span / jump).

    Parameters
    ----------
    x
        One series of at least two periods. Rows may be missing.
    period
        The rows in one season.
    robust
        Give outliers less weight.
    seasonal
        The odd number of cycles over which the season is smoothed, or "periodic" for one unchanging season.
    trend, low_pass
        The odd spans of the other two smoothers, in rows. By default they follow from the period.
    seasonal_deg, trend_deg, low_pass_deg
        The degree of each smoother, 0 or 1.
    seasonal_jump, trend_jump, low_pass_jump
        Fit every so many points, and interpolate. None is a tenth of the span, as the paper advises, which makes a pass
        O(n).
    inner_iter, outer_iter
        The passes for each set of weights, and the times that rows are reweighted. By default 2 and 15 if `robust`,
        else 5 and 0.
    firm
        In the paper, a huge spike can zero every weight around it, and then passes into the season. With `firm`,
        rejected rows keep a trace of weight, the worst the least, so the spike stays in the remainder.

    Returns
    -------
    Decomposition
        The `trend`, `seasonal`, `remainder` and `expected` value of each row.

    Examples
    --------
    >>> x = np.tile([0.0, 5, 10, 5], 20) + np.random.default_rng(0).normal(0, 0.5, 80)
    >>> x[30] += 4
    >>> int(stl(x, 4).remainder.argmax())
    30
    """
    values, period = as_floats(x), whole(period, "period", 2)
    missing = np.isnan(values)
    if values.size < 2 * period or missing.all():
        seen = np.count_nonzero(~missing)
        raise OffbeatError(f"STL needs two full periods, which is {2 * period:,} rows, but has {seen:,} values.")
    periodic = seasonal == "periodic"
    if periodic:
        seasonal, seasonal_jump = 10 * values.size + 1, None
    across_cycles = _smoother(
        "seasonal", seasonal, int(not periodic) if seasonal_deg is None else seasonal_deg, seasonal_jump
    )
    usual_trend = math.ceil(1.5 * period / (1 - 1.5 / across_cycles.span)) | 1
    smoothers = (
        across_cycles,
        _smoother("low_pass", (period + 1) | 1 if low_pass is None else low_pass, low_pass_deg, low_pass_jump),
        _smoother("trend", usual_trend if trend is None else trend, trend_deg, trend_jump),
    )
    inner = (2 if robust else 5) if inner_iter is None else whole(inner_iter, "inner_iter")
    outer = (15 if robust else 0) if outer_iter is None else whole(outer_iter, "outer_iter", 0)

    centre = median(values)  # Sums about the centre keep their precision under a huge offset.
    fit = _Fit(values - centre, period, smoothers)
    if firm and outer:
        fit.distrust_extremes()
    for round_number in range(outer + 1):
        if round_number:
            fit.reweigh(firm)
        for _ in range(inner):
            fit.improve()
    season = fit.season
    if periodic:
        phases = np.arange(values.size) % period
        season = (np.bincount(phases, season) / np.bincount(phases))[phases]
    remainder = values - centre - fit.trend - season
    return Decomposition(fit.trend + centre, season, remainder, np.where(missing, 0.0, fit.weights), (season,))


def _smoother(name: str, span: int | str, degree: int, jump: int | None) -> Smoother:
    if isinstance(span, str) or whole(span, name, 3) % 2 == 0:
        raise OffbeatError(f"{name} must be an odd number, at least 3, not {span!r}.")
    if degree not in (0, 1):
        raise OffbeatError(f"{name}_deg must be 0 or 1, not {degree!r}.")
    return Smoother(int(span), int(degree), math.ceil(span / 10) if jump is None else whole(jump, f"{name}_jump"))


class _Fit:
    """The components so far, and the room that the smoothers work in."""

    def __init__(self, values: Floats, period: int, smoothers: tuple[Smoother, Smoother, Smoother]) -> None:
        rows = values.size
        self.period, self.smoothers = period, smoothers
        self.values, self.gaps = values, Gaps(np.isnan(values), period)
        self.missing = self.gaps.rows
        self.gaps.fill(values)
        self.trend, self.season, self.scratch, self.taps = np.zeros((4, rows))
        self.ones, self.weights = np.ones((2, rows))
        self.weights[self.missing] = GUESS_WEIGHT
        self.weighted = bool(self.missing.size)
        self.extended, self.sums = np.empty(rows + 2 * period), np.empty((5, period))

    def improve(self) -> None:
        """One pass of the paper's inner loop."""
        across_cycles, low_pass, trend = self.smoothers
        detrended = np.subtract(self.values, self.trend, out=self.scratch)
        if self.missing.size:
            self.gaps.fill(detrended)
            self.values[self.missing] = detrended[self.missing] + self.trend[self.missing]
        smooth_phases(detrended, self.weights, self.period, across_cycles, self.taps, self.sums, self.extended)
        average_out_season(self.extended, self.period, self.scratch)
        smooth(self.scratch, self.ones, False, low_pass, self.taps, self.season)
        np.subtract(self.extended[self.period : -self.period], self.season, out=self.season)
        deseasoned = np.subtract(self.values, self.season, out=self.scratch)
        smooth(deseasoned, self.weights, self.weighted, trend, self.taps, self.trend)

    def distrust_extremes(self) -> None:
        """Keep wild values out of the first pass, whose errors would take many more to undo."""
        reach = EXTREME_SIGMAS * sigma(self.values, quantile_range)
        wild = np.abs(self.values) > reach
        self.weights[wild] = FIRM_WEIGHT * (reach / self.values[wild]) ** 2
        self.weighted |= bool(wild.any())

    def reweigh(self, firm: bool) -> None:
        """The paper's outer loop: trust each row less, the larger its remainder."""
        sizes = np.subtract(self.scratch, self.trend, out=self.weights)
        np.abs(sizes, out=sizes)
        seen = np.delete(sizes, self.missing) if self.missing.size else sizes
        _bisquare(sizes, OUTLIER_MADS * (median(seen) or floor(seen)), FIRM_WEIGHT if firm else 0.0)
        self.weights[self.missing] *= GUESS_WEIGHT
        self.weighted = True


@kernel
def _bisquare(sizes: Floats, cut_off: float, trace: float) -> None:
    for row in range(sizes.size):
        size = sizes[row] / cut_off
        weight = 1.0 if size <= NEAR else (1 - size * size) * (1 - size * size)
        sizes[row] = weight if size <= FAR else trace / (size * size)
