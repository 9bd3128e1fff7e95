"""The median, and the scales that are plain quantiles. None needs compiling."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.checks import fraction

MAD_TO_SIGMA = 1 / NormalDist().inv_cdf(0.75)
"""1.4826: half of all Gaussian values lie within 0.6745 sigma of the centre."""


def present(x: ArrayLike) -> Floats:
    """A copy without the missing values."""
    values = as_floats(x)
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values.copy()


def at_unit_scale(values: Floats) -> Floats:
    """The values scaled to within 1, so that no square overflows. The factor is a power of two, which is exact."""
    return np.ldexp(values, -math.frexp(np.fmax.reduce(np.abs(values), initial=0.0))[1])


def median(x: ArrayLike) -> float:
    """The median, in O(n).

    Parameters
    ----------
    x
        The values. Missing ones are skipped.

    Returns
    -------
    float
        The median, or NaN if every value is missing.

    Examples
    --------
    >>> median([1, 2, 2, 3, 100, None])
    2.0
    """
    return _median_in_place(present(x))


def mad(x: ArrayLike) -> float:
    """The median absolute deviation (Hampel, 1974), in O(n). Zero when most values are equal: see `sigma`.

    Parameters
    ----------
    x
        The values. Missing ones are skipped.

    Returns
    -------
    float
        The deviation, scaled to estimate a Gaussian sigma.

    Examples
    --------
    >>> round(mad([1, 2, 2, 3, 100]), 4)
    1.4826
    """
    values = present(x)
    values -= _median_in_place(values)
    return MAD_TO_SIGMA * _median_in_place(np.abs(values, out=values))


def quantile_range(x: ArrayLike, share: float = 0.9) -> float:
    """The width of the central `share` of the values, in O(n). A wide one survives many ties, but fewer outliers.

    Parameters
    ----------
    x
        The values. Missing ones are skipped.
    share
        The share of the values inside the range, between 0 and 1.

    Returns
    -------
    float
        The width, scaled to estimate a Gaussian sigma.

    Examples
    --------
    >>> counts = [0] * 8 + [1, 2]
    >>> mad(counts), round(quantile_range(counts, 0.9), 2)
    (0.0, 0.47)
    """
    top = (1 + fraction(share, "share")) / 2
    values = present(x)
    if not values.size:
        return math.nan
    low, high = np.quantile(values, [1 - top, top], overwrite_input=True)
    return float(high - low) / (2 * NormalDist().inv_cdf(top))


def iqr(x: ArrayLike) -> float:
    """The interquartile range, in O(n).

    Parameters
    ----------
    x
        The values. Missing ones are skipped.

    Returns
    -------
    float
        The range, scaled to estimate a Gaussian sigma.

    Examples
    --------
    >>> round(iqr([1, 2, 2, 3, 100]), 4)
    0.7413
    """
    return quantile_range(x, 0.5)


def _median_in_place(values: Floats) -> float:
    if not values.size:
        return math.nan
    # NumPy vectorises a partition around one rank; np.median asks for several, and takes five times as long.
    middle = values.size // 2
    values.partition(middle)
    upper = float(values[middle])
    return upper if values.size % 2 else float(values[:middle].max()) / 2 + upper / 2
