"""MSTL: STL for several seasons at once."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import as_floats
from offbeat._core.checks import spelled_out, whole
from offbeat._core.errors import OffbeatError
from offbeat.expected.decomposition import Decomposition, stl


class StlKeywords(TypedDict, total=False):
    """Those that `mstl` passes on to `stl`."""

    trend: int | None
    low_pass: int | None
    seasonal_deg: int | None
    trend_deg: int
    low_pass_deg: int
    seasonal_jump: int | None
    trend_jump: int | None
    low_pass_jump: int | None
    inner_iter: int | None
    outer_iter: int | None
    firm: bool


ROBUST_DEFAULTS: StlKeywords = {
    "inner_iter": 1,
    "outer_iter": 5,
    "seasonal_jump": None,
    "trend_jump": None,
    "low_pass_jump": None,
    "firm": True,
}
"""Each season is fitted again in the next sweep, so further passes and exact smoothers gain nothing."""


@spelled_out
def mstl(
    x: ArrayLike,
    periods: Sequence[int],
    robust: bool = True,
    *,
    windows: Sequence[int | str] | None = None,
    iterate: int = 2,
    **options: Unpack[StlKeywords],
) -> Decomposition:
    """Split a series with several seasons, by MSTL (Bandara, Hyndman and Bergmeir, 2021).

    It runs `stl` for each period in turn, on what the others leave, and has no Box-Cox step. Results are those of
    statsmodels, except that a robust fit has quicker and firmer defaults: `inner_iter=1`, `outer_iter=5`, `firm=True`
    and jumps of None.

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    periods
        The rows in each season.
    robust
        Give outliers less weight.
    windows
        Each period's `seasonal` span. By default 11, 15, 19 and so on, from the shortest period.
    iterate
        The runs of `stl` for each period.
    **options
        The other keywords of `stl`.

    Returns
    -------
    Decomposition
        As from `stl`. `seasons` holds each period's part, the shortest first.

    Examples
    --------
    >>> hours = np.arange(24 * 7 * 6)
    >>> x = 3 * np.sin(hours * 2 * np.pi / 24) + np.sin(hours * 2 * np.pi / 168)
    >>> [round(float(season.std() * 2**0.5)) for season in mstl(x, [24, 168]).seasons]
    [3, 1]
    """
    lengths = sorted(np.atleast_1d(periods).tolist())
    if not lengths or (windows is not None and len(windows) != len(lengths)):
        raise OffbeatError("MSTL needs at least one period, and one window for each if windows are given.")
    spans = range(11, 11 + 4 * len(lengths), 4) if windows is None else [windows[at] for at in np.argsort(periods)]
    options = ROBUST_DEFAULTS | options if robust else options
    rest = as_floats(x)
    seasons = [np.zeros(rest.size) for _ in lengths]
    for _ in range(whole(iterate, "iterate") if len(lengths) > 1 else 1):
        for index, (period, span) in enumerate(zip(lengths, spans, strict=True)):
            rest = rest + seasons[index]
            fit = stl(rest, period, robust, seasonal=span, **options)
            seasons[index] = fit.seasonal
            rest = rest - fit.seasonal
    return Decomposition(fit.trend, np.sum(seasons, axis=0), fit.remainder, fit.weights, tuple(seasons))
