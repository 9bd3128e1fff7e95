"""The generalised Pareto distribution, which describes how far almost any tail reaches past a high level."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, as_floats
from offbeat._core.checks import fraction
from offbeat._core.compiled import helper, kernel
from offbeat._core.errors import OffbeatError
from offbeat.scale.quantiles import present

MIN_PEAKS = 5
MAX_STEPS = 100
TOLERANCE = 1e-7
NEARLY_EXPONENTIAL = 1e-4
"""Closer to a bend of 0 than this, the likelihood's derivatives are lost to rounding."""
HARD_EDGE = -30.0
"""At this bend the tail ends on the largest excess, to within rounding."""
SAFE_PRODUCT = 1e100


class Pareto(NamedTuple):
    """P(excess > y) = (1 + shape * y / scale) ** (-1 / shape). A positive shape is a heavy tail."""

    shape: float
    scale: float

    def quantile(self, p: float) -> float:
        """The excess that is passed with probability `p`.

        Parameters
        ----------
        p
            A probability, among the excesses.

        Returns
        -------
        float
            The excess.

        Examples
        --------
        >>> round(Pareto(shape=1.0, scale=2.0).quantile(0.1), 6)
        18.0
        """
        return excess_quantile(self.shape, self.scale, p)

    def score(self, excess: ArrayLike) -> Floats:
        """How rare each excess is.

        Parameters
        ----------
        excess
            Distances above the start of the tail.

        Returns
        -------
        Floats
            Minus log10 of the probability of passing each. Infinite past the end of a bounded tail.

        Examples
        --------
        >>> Pareto(shape=1.0, scale=2.0).score([18]).round(6)
        array([1.])
        """
        reach = np.maximum(as_floats(excess, "excess"), 0) / self.scale
        with np.errstate(divide="ignore"):
            nats = np.log1p(np.maximum(self.shape * reach, -1)) / self.shape if self.shape else reach
        return nats / math.log(10)


def fit_pareto(excesses: ArrayLike, censored: ArrayLike | None = None) -> Pareto:
    """Fit a generalised Pareto distribution by maximum likelihood.

    The likelihood is reduced to one variable as in Grimshaw (1993), and climbed by Newton's method, at O(n) a step. The
    shape is kept from falling below -1, where the likelihood has no maximum.

    Parameters
    ----------
    excesses
        Positive distances above the start of the tail.
    censored
        A flag for each excess that is only known to be at least that big.

    Returns
    -------
    Pareto
        The `shape` and the `scale`.

    Examples
    --------
    >>> fit = fit_pareto(np.random.default_rng(0).pareto(4, 20_000))
    >>> round(fit.shape, 2), round(fit.scale, 2)
    (0.25, 0.25)
    """
    values = as_floats(excesses, "excesses")
    bounds = np.zeros(values.size, np.bool_) if censored is None else np.array(censored, np.bool_)
    if bounds.shape != values.shape:
        raise OffbeatError("censored must hold one flag for each excess.")
    usable = values > 0
    if not (usable & ~bounds).any():
        raise OffbeatError("A tail needs at least one excess that is positive and not censored.")
    shape, scale, _ = climb(values[usable], bounds[usable], 0.0)
    return Pareto(shape, scale)


def peaks_over_threshold(scores: ArrayLike, p: float, *, level: float = 0.98, distrust: float = 0.0) -> float:
    """The score that is passed with probability `p`, even where that lies beyond every score seen (Pickands, 1975).

    A generalised Pareto is fitted to the scores above their `level` quantile.

    Parameters
    ----------
    scores
        Mostly normal scores, higher for more unusual.
    p
        The probability of a false alarm on each row.
    level
        The quantile above which the tail is fitted.
    distrust
        If anomalies may be among the scores, the share of the peaks, the largest, that count only as being large.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> scores = np.random.default_rng(0).exponential(size=500_000)
    >>> round(peaks_over_threshold(scores, 1e-4)), round(-math.log(1e-4))
    (9, 9)
    """
    values = present(scores)
    base = tail_base(values, level)
    excesses = values[values > base] - base
    if fraction(p, "p") * values.size >= excesses.size:
        return float(np.quantile(values, 1 - p, method="higher"))
    if excesses.size < MIN_PEAKS:  # Nearly all scores are tied, so there is no tail to extend.
        return float(values.max())
    cap = np.quantile(excesses, 1 - fraction(distrust, "distrust") if distrust else 1.0)
    tail = fit_pareto(np.minimum(excesses, cap), excesses > cap)
    return base + tail.quantile(p * values.size / excesses.size)


def tail_base(values: Floats, level: float) -> float:
    """Where the tail starts."""
    needed = math.ceil(round(MIN_PEAKS / (1 - fraction(level, "level")), 6))
    if values.size < needed:
        raise OffbeatError(f"A tail above level {level} needs at least {needed:,} values, not {values.size:,}.")
    return float(np.quantile(values, level))


@helper
def excess_quantile(shape: float, scale: float, p: float) -> float:
    if shape <= -1:  # The fit ends on the largest excess, which may be a common, tied value. It must not alarm.
        return scale
    return scale * math.expm1(-shape * math.log(p)) / shape if shape else -scale * math.log(p)


@kernel
def climb(excesses: Floats, censored: Flags, bend: float) -> tuple[float, float, float]:
    """The shape, scale and bend of the likeliest tail, searching from the given bend.

    The bend is log(1 + largest excess * shape / scale). Any real number is a valid one, and fixes the best shape.
    """
    largest, exact = 0.0, 0
    for peak in range(excesses.size):
        largest = max(largest, excesses[peak])
        exact += not censored[peak]
    low, high = -np.inf, np.inf
    for _ in range(MAX_STEPS):
        if abs(bend) < NEARLY_EXPONENTIAL:
            bend = NEARLY_EXPONENTIAL if high > NEARLY_EXPONENTIAL else -NEARLY_EXPONENTIAL
        ratio = math.expm1(bend)
        shape, slope, curvature = _likelihood(excesses, censored, exact, largest, ratio)
        if shape <= -1 or bend < HARD_EDGE:
            return -1.0, largest * excesses.size / exact, 0.0
        low, high = (bend, high) if slope > 0 else (low, bend)
        curvature = slope + (1 + ratio) * curvature  # From derivatives by the ratio to those by the bend.
        step = max(-1.0, min(-slope / curvature, 1.0)) if curvature < 0 else math.copysign(1.0, slope)
        if abs(step) < TOLERANCE or (low == -NEARLY_EXPONENTIAL and high == NEARLY_EXPONENTIAL):
            break
        bend = bend + step if low < bend + step < high else (low + high) / 2
    return shape, shape * largest / ratio, bend


@helper(counted=False)
def _likelihood(excesses: Floats, censored: Flags, exact: int, unit: float, ratio: float) -> tuple[float, float, float]:
    """The best shape for a ratio of shape to scale, and two derivatives of the mean log likelihood by that ratio."""
    logs, product, per_unit = 0.0, 1.0, 1 / unit
    first, second, first_censored, second_censored = 0.0, 0.0, 0.0, 0.0
    for peak in range(excesses.size):
        excess = excesses[peak] * per_unit
        factor = 1 + ratio * excess
        product *= factor  # One logarithm of a product costs far less than a sum of logarithms.
        if not 1 / SAFE_PRODUCT < product < SAFE_PRODUCT:
            logs, product = logs + math.log(product), 1.0
        term = excess / factor
        first, second = first + term, second + term * term
        if censored[peak]:
            first_censored, second_censored = first_censored + term, second_censored + term * term
    logs += math.log(product)
    slope = 1 / ratio - first / logs - (first - first_censored) / exact
    curvature = (
        -1 / (ratio * ratio) + second / logs + first * first / (logs * logs) + (second - second_censored) / exact
    )
    return logs / exact, slope, curvature
