"""Seasonal hybrid ESD, Twitter's detector."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, Ints, as_floats
from offbeat._core.checks import fraction
from offbeat._core.errors import OffbeatError
from offbeat.expected import stl
from offbeat.outliers.esd import generalised_esd
from offbeat.scale import median
from offbeat.scale.zero import resolution

MAX_SHARE = 0.49

periodic_stl = partial(stl, seasonal="periodic", trend_jump=None, low_pass_jump=None, inner_iter=1, firm=True)


def seasonal_esd(
    x: ArrayLike, period: int, max_share: float = 0.02, alpha: float = 0.05, direction: str = "both"
) -> Ints:
    """Test a seasonal series for outliers, by S-H-ESD (Hochenbaum, Vallis and Kejariwal, 2017), in O(n log n).

    It takes out a periodic robust STL season and the median, and runs the robust `generalised_esd` on what is left.
    Unlike the paper's, its STL is `firm` and allows missing rows.

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    period
        The rows in one season.
    max_share
        The largest share of the values that may be outliers.
    alpha
        The significance level: the chance that a clean Gaussian sample gives any outlier.
    direction
        The side to watch: "up", "down" or "both".

    Returns
    -------
    Ints
        The rows of the outliers, in order.

    Examples
    --------
    >>> x = np.tile([0.0, 5, 10, 5], 50) + np.random.default_rng(0).normal(0, 0.5, 200)
    >>> x[100] = 10
    >>> seasonal_esd(x, period=4)
    array([100])
    """
    values = as_floats(x)
    return significant_rows(values, periodic_stl(values, period).seasonal, max_share, alpha, direction)


def significant_rows(values: Floats, expected: Floats, max_share: float, alpha: float, direction: str) -> Ints:
    """The robust test on the residuals about their median. No trend is taken out, so a long anomaly cannot bend one."""
    if fraction(max_share, "max_share") > MAX_SHARE:
        raise OffbeatError(f"max_share can be at most {MAX_SHARE}, since anomalies are a minority, not {max_share}.")
    residuals = values - expected
    residuals -= median(residuals)
    residuals[np.abs(residuals) < resolution(values)] = 0.0
    most = max(math.floor(max_share * np.count_nonzero(~np.isnan(values))), 1)
    return generalised_esd(residuals, most, alpha, direction, robust=True)
