"""The median and the MAD of a moving window."""

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat.scale.ranked_window import slide_wide
from offbeat.scale.sorted_window import exchange, window_mad, window_median

WIDE = 4000
"""Up to this many rows, shifting a sorted window is quicker than climbing a tree."""


def rolling_median(x: ArrayLike, window: int, *, centred: bool = False, min_rows: int = 1) -> Floats:
    """The median of a moving window, which shrinks at the ends of the series.

    A row costs two binary searches and a short block move, or O(log window) if the window is very wide.

    Parameters
    ----------
    x
        The values. Missing ones are skipped.
    window
        The rows in a window.
    centred
        Let the window surround its row, which looks ahead. Otherwise it ends there.
    min_rows
        A window with fewer values gives NaN.

    Returns
    -------
    Floats
        A median for each row.

    Examples
    --------
    >>> rolling_median([1, 9, 2, None, 4], 3)
    array([1. , 5. , 2. , 5.5, 3. ])
    """
    return _rolling(x, window, centred, min_rows, spread=False)


def rolling_mad(x: ArrayLike, window: int, *, centred: bool = False, min_rows: int = 1) -> Floats:
    """The exact `mad` of each of the windows of `rolling_median`, for one more binary search a row.

    Parameters
    ----------
    x
        The values. Missing ones are skipped.
    window
        The rows in a window.
    centred
        Let the window surround its row, which looks ahead. Otherwise it ends there.
    min_rows
        A window with fewer values gives NaN.

    Returns
    -------
    Floats
        A scale for each row.

    Examples
    --------
    >>> rolling_mad([1, 2, 4, 100, 5], 3).round(2)
    array([0.  , 0.74, 1.48, 2.97, 1.48])
    """
    return _rolling(x, window, centred, min_rows, spread=True)


def _rolling(x: ArrayLike, window: int, centred: bool, min_rows: int, *, spread: bool) -> Floats:
    values = as_floats(x)
    window = min(whole(window, "window"), 2 * values.size + 1)
    min_rows = whole(min_rows, "min_rows")
    lead = (window - 1) // 2 if centred else 0
    result = np.empty(values.size)
    if window > WIDE:
        slide_wide(values, window, lead, min_rows, spread, result)
    else:
        _slide(values, window, lead, min_rows, spread, np.empty(window + 1), result)
    return result


@kernel
def _slide(values: Floats, window: int, lead: int, min_rows: int, spread: bool, ordered: Floats, out: Floats) -> None:
    count = np.int64(0).item()  # A literal 0 would compile each helper twice.
    for newest in range(values.size + lead):
        leaving = values[newest - window] if newest >= window else np.nan
        count = exchange(ordered, count, leaving, values[newest] if newest < values.size else np.nan)
        if newest < lead:
            continue
        if count < min_rows:
            out[newest - lead] = np.nan
        else:
            out[newest - lead] = window_mad(ordered, count) if spread else window_median(ordered, count)
