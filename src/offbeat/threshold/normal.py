"""Limits and scores for residuals that are Gaussian."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, as_floats
from offbeat._core.checks import fraction, signs
from offbeat._core.errors import OffbeatError

LARGEST_Z = 1e150
"""The square of anything larger overflows."""


def gaussian(p: float, direction: str = "both") -> float:
    """The z-score that a Gaussian value passes with probability `p`.

    Parameters
    ----------
    p
        The probability of a false alarm on each row.
    direction
        The side to watch: "up", "down" or "both".

    Returns
    -------
    float
        The limit, in sigmas.

    Examples
    --------
    One false alarm a week at a row a minute, and one a day at a row every ten minutes:

    >>> round(gaussian(1 / 10_080), 1), round(gaussian(1 / 144), 2)
    (3.9, 2.7)
    """
    return -NormalDist().inv_cdf(fraction(p, "p") / len(signs(direction)))


def gaussian_score(z: ArrayLike, direction: str = "both") -> Floats:
    """Turn z-scores into scores like those of `Result.points`: the inverse of `gaussian`.

    Parameters
    ----------
    z
        The z-scores.
    direction
        The side to watch: "up", "down" or "both".

    Returns
    -------
    Floats
        For each, log10 of the number of Gaussian values per one this extreme. It never saturates.

    Examples
    --------
    >>> gaussian_score([0, 3.89, -100]).round(1)
    array([   0. ,    4. , 2173.6])
    """
    from scipy.special import log_ndtr

    sides = signs(direction)
    values = as_floats(z, "z")
    extent = np.abs(values) if len(sides) == 2 else sides[0] * values
    log_chance: Floats = log_ndtr(-np.minimum(extent, LARGEST_Z)) + math.log(len(sides))
    return np.abs(log_chance) / math.log(10)


class Interval(NamedTuple):
    """A band around a forecast."""

    lower: Floats
    upper: Floats

    def outside(self, x: ArrayLike) -> Flags:
        """Which values leave the band.

        Parameters
        ----------
        x
            A value for each row of the band.

        Returns
        -------
        Flags
            A flag for each. A missing value or a missing band gives False.

        Examples
        --------
        >>> prediction_interval([10, 20], sigma=2).outside([16, 24])
        array([ True, False])
        """
        values = as_floats(x)
        _check_lengths(self.lower, values, "values")
        return (values < self.lower) | (values > self.upper)


def prediction_interval(expected: ArrayLike, sigma: ArrayLike, coverage: float = 0.99) -> Interval:
    """The band that holds a share `coverage` of the values, if forecast errors are Gaussian with this sigma.

    Parameters
    ----------
    expected
        The forecasts.
    sigma
        The standard deviation of their errors: one number, or one for each.
    coverage
        The share of the values inside the band.

    Returns
    -------
    Interval
        The `lower` and `upper` edges.

    Examples
    --------
    >>> prediction_interval([10, 20], sigma=2).outside([16, 24])
    array([ True, False])
    """
    centre, spread = as_floats(expected, "expected"), as_floats(sigma, "sigma")
    _check_lengths(centre, spread, "sigmas")
    if (spread < 0).any():
        raise OffbeatError(f"sigma cannot be negative, but it holds {np.nanmin(spread):g}.")
    reach = gaussian(1 - fraction(coverage, "coverage")) * spread
    return Interval(centre - reach, centre + reach)


def _check_lengths(forecasts: Floats, others: Floats, what: str) -> None:
    """A lone number serves every row."""
    if forecasts.size != others.size and 1 not in (forecasts.size, others.size):
        raise OffbeatError(f"The lengths differ: there are {forecasts.size:,} forecasts but {others.size:,} {what}.")
