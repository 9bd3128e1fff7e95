"""A scale that is never zero, and the robust z-score that divides by it."""

import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat.scale.quantiles import mad, median, present

Estimator = Callable[[Floats], float]

ROUTINE_SHARE = 0.1
"""Departures from a flat line that come this often are the series' ordinary noise."""
ARITHMETIC_SHARE = 1e-9


def floor(x: ArrayLike) -> float:
    """A positive scale for data in which most values are equal, so that the MAD is zero.

    It is the typical departure from the median, shrunk when departures are rare. So among sparse counts a 1 is
    ordinary, while a lone spike on a flat line stands out. For a constant it is the rounding error of a float.

    Parameters
    ----------
    x
        The values. Missing ones are skipped.

    Returns
    -------
    float
        The scale, or NaN if there are no values.

    Examples
    --------
    >>> floor([0] * 9 + [1]), round(floor([0] * 4999 + [1]), 3)
    (1.0, 0.045)
    """
    values = present(x)
    if not values.size:
        return math.nan
    centre = median(values)
    departures = np.abs(values[values != centre] - centre)
    if not departures.size:
        return sys.float_info.epsilon * (abs(centre) or 1.0)
    share = departures.size / values.size
    return median(departures) * math.sqrt(min(share / ROUTINE_SHARE, 1.0))


def sigma(x: ArrayLike, estimator: Estimator = mad) -> float:
    """The estimator's scale, or the `floor` where that is zero. Safe to divide by.

    Parameters
    ----------
    x
        The values. Missing ones are skipped.
    estimator
        A measure of spread, such as `mad` or `qn`.

    Returns
    -------
    float
        A positive scale, or NaN if there are no values.

    Examples
    --------
    >>> round(sigma([1, 2, 2, 3, 100]), 4), sigma([0, 0, 0, 0, 3])
    (1.4826, 3.0)
    """
    values = as_floats(x)
    return estimator(values) or floor(values)


def robust_z(x: ArrayLike, estimator: Estimator = mad) -> Floats:
    """Each value's distance from the median, in sigmas (Iglewicz and Hoaglin, 1993).

    Parameters
    ----------
    x
        The values. Missing ones are skipped.
    estimator
        A measure of spread, such as `mad` or `qn`.

    Returns
    -------
    Floats
        A z-score for each row. NaN where the value is missing.

    Examples
    --------
    >>> robust_z([1, 2, 2, 3, 100]).round(1)
    array([-0.7,  0. ,  0. ,  0.7, 66.1])
    """
    values = as_floats(x)
    return (values - median(values)) / sigma(values, estimator)


def resolution(x: ArrayLike) -> float:
    """The size below which a model's errors on this series come from its arithmetic, and are no noise."""
    return max(ARITHMETIC_SHARE * sigma(x), 4 * sys.float_info.epsilon * abs(median(x)))


def residual_sigma(residuals: Floats, least: float, estimator: Estimator = mad) -> float:
    """The `sigma` of a model's errors, where those under `least`, the series' `resolution`, count as none."""
    departures = residuals - median(residuals)
    departures[np.abs(departures) < least] = 0.0
    return max(sigma(departures, estimator), least) if (np.abs(departures) > 0).any() else least


def tied_sigma(values: Floats, residuals: Floats) -> float:
    """Where most values are equal, the `floor` of a model's errors on the others; else 0.

    On the equal rows, the errors show only how the model wobbles. Their MAD would make an alarm of every sparse count.
    """
    if mad(values):
        return 0.0
    errors = np.where(values == median(values), 0.0, residuals)
    return floor(errors) if (np.abs(errors) > 0).any() else 0.0
