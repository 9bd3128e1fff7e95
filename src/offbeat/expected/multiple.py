"""MSTL: STL for several seasons at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from offbeat.arrays import as_floats
from offbeat.checks import whole
from offbeat.errors import OffbeatError
from offbeat.expected.decomposition import Decomposition, stl

ROBUST_DEFAULTS = {
    "inner_iter": 1,
    "outer_iter": 5,
    "seasonal_jump": None,
    "trend_jump": None,
    "low_pass_jump": None,
    "firm": True,
}
"""Each season is fitted again in the next sweep, so further passes and exact smoothers gain nothing."""


def mstl(
    x: ArrayLike,
    periods: Sequence[int],
    robust: bool = True,
    *,
    windows: Sequence[int | str] | None = None,
    iterate: int = 2,
    **options: Any,
) -> Decomposition:
    """MSTL (Bandara, Hyndman and Bergmeir, 2021): `stl` for each period in turn, on what the others leave.

    `windows` holds each period's `seasonal` span: by default 11, 15, 19 and so on, from the shortest period. Other
    keywords go to `stl`. It costs `iterate` runs of `stl` per period, and has no Box-Cox step. Results are those
    of statsmodels, except that a robust fit starts from the quicker and firmer ROBUST_DEFAULTS.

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
