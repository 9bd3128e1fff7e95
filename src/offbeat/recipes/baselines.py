"""A recipe's expected value: whatever the user named, given its season and the settings that suit detection."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.errors import OffbeatError
from offbeat.expected import Decomposition, Forecast, Forecaster, Kalman, mstl, seasonal_profile, stl
from offbeat.recipes.limits import chance
from offbeat.recipes.seasons import AMPLE_CYCLES, main_period, periods_of
from offbeat.scale import quantile_range
from offbeat.scale.zero import residual_sigma, resolution
from offbeat.threshold import gaussian
from offbeat.verdict import Task

Expected = Forecaster | Callable[..., Any] | ArrayLike

FIT_ROWS = 10_000
"""A forecaster's few parameters are known well enough after this many rows."""
LEAST_LIMIT = 3.0
"""Replacing values nearer than this many sigmas would keep ordinary noise from a forecaster."""
SEASON_SPAN = 35
"""STL's usual seven cycles let the season follow the noise, which shrinks the MAD and multiplies false alarms."""
MIN_TREND_SPAN = 101
OUTLYING_SIGMAS, ORDINARY_SHARE = 6.0, 0.8
"""The sigma comes from this central share of the remainders, since a robust fit shrinks the middle half."""
FOR_EVER = 1 << 52


def is_causal(expected: Expected) -> bool:
    maker = _unwrapped(expected)
    return isinstance(maker, Forecaster) or (isinstance(maker, type) and issubclass(maker, Forecaster))


def forecaster(expected: Any, task: Task, history: Floats) -> tuple[Forecaster, tuple[float, ...]]:
    """A fitted forecaster of this series' own, and the season given to it."""
    if isinstance(expected, Forecaster):
        model, periods = deepcopy(expected), (float(expected.period),) * (expected.period > 1)
    else:
        keywords, periods = _season_keywords(expected, task, history)
        limit = max(gaussian(chance(task.threshold)), LEAST_LIMIT)
        model = deepcopy(expected)(**{"limit": limit, **keywords, **_given(expected)})
    if task.hold:
        model.patience = FOR_EVER
    first = int(np.isnan(history).argmin())
    return model.fit(history[first : first + max(FIT_ROWS, 2 * AMPLE_CYCLES * model.period)]), periods


def hindsight(expected: Any, task: Task) -> tuple[Floats, tuple[float, ...]]:
    """The expected value of every row at once, and the seasons used."""
    periods: tuple[float, ...] = ()
    if callable(expected):
        keywords, periods = _season_keywords(expected, task, task.values)
        keywords = _suited(_unwrapped(expected), periods, task) | keywords | _given(expected)
        if _unwrapped(expected) in (stl, mstl) and "robust" not in keywords:
            expected = reweighted(partial(expected, **keywords), task.values)
        else:
            expected = expected(task.values.copy(), **keywords)
    result = expected.expected if isinstance(expected, Decomposition | Forecast) else as_floats(expected, "expected")
    if result.size == 1:
        result = np.repeat(result, task.values.size)
    if result.size != task.values.size:
        sizes = f"or for each of its {task.values.size:,} steps, but has {result.size:,}"
        raise OffbeatError(f"expected must have one value for each of the series' rows, {sizes}.")
    return result, periods


def reweighted(decompose: Callable[..., Decomposition], values: Floats) -> Decomposition:
    """A plain decomposition of the rows that a robust one finds ordinary.

    A robust fit hugs some rows and drops others, which gives even Gaussian noise heavy-tailed remainders.
    """
    remainder = decompose(values, robust=True).remainder
    spread = residual_sigma(remainder, resolution(values), partial(quantile_range, share=ORDINARY_SHARE))
    return decompose(np.where(np.abs(remainder) > OUTLYING_SIGMAS * spread, np.nan, values), robust=False, inner_iter=2)


def _season_keywords(maker: Any, task: Task, values: Floats) -> tuple[dict[str, Any], tuple[float, ...]]:
    wanted, given, method = signature(maker).parameters, _given(maker), _unwrapped(maker)
    name = next((name for name in ("period", "periods") if name in wanted), None)
    if name is None or name in given:
        return {}, tuple(np.ravel(given.get(name or "", ())).tolist())
    optional = wanted[name].default is not Parameter.empty
    periods = periods_of(task, values, required=not optional)
    if not periods:
        return {}, ()
    period = main_period(periods, values.size)
    if name == "periods":
        return {name: [round(length) for length in periods]}, periods
    if method is Kalman:  # Its few waves cannot draw a week's seven days.
        period = periods[0]
    elif method is not seasonal_profile:
        period = round(period)
    return {name: period}, (period,)


def _suited(method: Any, periods: tuple[float, ...], task: Task) -> dict[str, Any]:
    if method is seasonal_profile:
        return {"leave_out": True, "rows": task.local_rows}
    if method is not stl and method is not mstl:
        return {}
    spans = {"seasonal": SEASON_SPAN} if method is stl else {"windows": [SEASON_SPAN] * len(periods)}
    jumps = {"seasonal_jump": None, "trend_jump": None, "low_pass_jump": None}
    trend = max(round(AMPLE_CYCLES * max(periods, default=0)) | 1, MIN_TREND_SPAN)
    return {"firm": True, "seasonal_deg": 0, "trend": trend, **spans, **jumps}


def _unwrapped(maker: Any) -> Any:
    return maker.func if isinstance(maker, partial) else maker


def _given(maker: Any) -> dict[str, Any]:
    return maker.keywords if isinstance(maker, partial) else {}
