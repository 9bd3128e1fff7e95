"""A few numbers that describe each window."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, Ints, as_floats
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat._core.errors import OffbeatError
from offbeat.shape.windows import check_window, check_work

FEATURES = ("mean", "sd", "slope", "roughness", "min", "max")
_NAMED = len(FEATURES)


def window_features(x: ArrayLike, window: int, lags: Sequence[int] = (1,)) -> Floats:
    """Describe the window that starts on each row by a few numbers, in O(n window).

    Roughness is the root mean square of the steps. A flat window's autocorrelations are 0, and a window with a missing
    value is all NaN.

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    window
        The rows in a window.
    lags
        The lags whose autocorrelations are features. A season's length measures that season's strength.

    Returns
    -------
    Floats
        A row for each window: its mean, standard deviation, slope, roughness, minimum and maximum, as `FEATURES` names
        them, and then its autocorrelation at each lag.

    Examples
    --------
    >>> window_features([1, 2, 3, 3], window=3).round(2)
    array([[ 2.  ,  0.82,  1.  ,  1.  ,  1.  ,  3.  ,  0.  ],
           [ 2.67,  0.47,  0.5 ,  0.71,  2.  ,  3.  , -0.17]])
    """
    values = as_floats(x)
    window = check_window(window, x=values)
    checked = np.array([whole(lag, "a lag") for lag in np.ravel(lags).tolist()], dtype=np.int64)
    if (checked >= window).any():
        raise OffbeatError(f"A lag of {checked.max()} rows does not fit in a window of {window}.")
    check_work((len(values) - window + 1) * window * (_NAMED + len(checked)), "shorten the window")
    table = np.empty((len(values) - window + 1, _NAMED + len(checked)))
    _describe(values, checked, np.empty(window), table)
    table[np.isnan(table[:, 0])] = np.nan
    return table


@kernel(fastmath={"contract", "reassoc"})
def _describe(values: Floats, lags: Ints, centred: Floats, table: Floats) -> None:
    window = len(centred)
    middle, squared_times = (window - 1) / 2, window * (window * window - 1.0) / 12
    for start in range(len(table)):
        rows = values[start : start + window]
        total, low, high = 0.0, rows[0], rows[0]
        for row in range(window):
            centred[row] = rows[row] - rows[0]
            total += centred[row]
            low, high = min(low, rows[row]), max(high, rows[row])
        squares = tilt = steps = 0.0
        for row in range(window):
            centred[row] -= total / window
            squares += centred[row] ** 2
            tilt += centred[row] * (row - middle)
        for row in range(window - 1):
            steps += (rows[row + 1] - rows[row]) ** 2
        mean, sd, roughness = rows[0] + total / window, math.sqrt(squares / window), math.sqrt(steps / (window - 1))
        for column, feature in enumerate((mean, sd, tilt / squared_times, roughness, low, high)):
            table[start, column] = feature
        for column, lag in enumerate(lags):
            later, products = centred[lag:], 0.0
            for row in range(len(later)):
                products += centred[row] * later[row]
            table[start, _NAMED + column] = products / squares if squares > 0 else 0.0
