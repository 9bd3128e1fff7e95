"""From a name to a method, and from a method to its live form."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from importlib import import_module

from offbeat import change, expected, scale, threshold
from offbeat._core.errors import OffbeatError
from offbeat.recipes import charts, deviates, segments, windows
from offbeat.recipes.names import CLASSICS, NAMES
from offbeat.recipes.recipe import Recipe
from offbeat.recipes.stream import Causal, Stream
from offbeat.verdict import Method, Task

_CONSTANT_MEAN = partial(expected.Arima, (0, 0, 0))
_METHODS: dict[str, Method] = {
    "robust-z": Recipe(expected.global_median),
    "profile": Recipe(expected.seasonal_profile),
    "stl": Recipe(expected.stl),
    "mstl": Recipe(expected.mstl),
    "esd": deviates.esd,
    "s-h-esd": deviates.seasonal_hybrid_esd,
    "rolling-z": Recipe(expected.SeasonalProfile(1, cycles=100), scale.RollingZ(1000)),
    "seasonal-naive": Recipe(expected.SeasonalNaive),
    "seasonal-median": Recipe(expected.SeasonalProfile),
    "holt-winters": Recipe(expected.HoltWinters),
    "arima": Recipe(expected.Arima),
    "local-level": Recipe(expected.LocalLevel),
    "kalman": Recipe(partial(expected.Kalman, trend=True)),
    "spot": Recipe(_CONSTANT_MEAN, threshold=threshold.Spot),
    "dspot": Recipe(expected.SeasonalProfile(1, cycles=50), threshold=threshold.Spot),
    "shewhart": Recipe(_CONSTANT_MEAN),
    "cusum": charts.ControlChart(charts.CusumWatch),
    "bocpd": charts.ControlChart(charts.BocpdWatch),
    "pelt": partial(segments.segmented, change.pelt),
    "binary-segmentation": partial(segments.segmented, change.binary_segmentation),
    "discords": windows.discords,
    "isolation-forest": windows.isolation_forest,
}
_JOINT_HOMES = {"mahalanobis": "joint", "pca": "joint"}


def named(name: str) -> Method:
    """The classic method of this name. `names.CLASSICS` lists them.

    >>> named("holt-winters").looks_ahead, named("stl").looks_ahead
    (False, True)
    """
    if name not in CLASSICS:
        near = get_close_matches(name.lower(), NAMES, n=1)
        advice = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(NAMES)}."
        raise OffbeatError(f"There is no method called {name!r}; {advice}")
    if CLASSICS[name].joint:
        method: Method = getattr(import_module(f"offbeat.{_JOINT_HOMES.get(name, 'learned')}"), name)
        return method
    return _METHODS[name]


def live(method: str | Method) -> Callable[[Task], Stream]:
    """What starts one series' stream under this method, unless the method needs rows that have not yet arrived."""
    found = named(method) if isinstance(method, str) else method
    if isinstance(found, Causal) and not found.looks_ahead:
        return partial(Stream, found)
    what = f"The method {method!r}" if isinstance(method, str) else "This method"
    causal = ", ".join(name for name, classic in CLASSICS.items() if not classic.looks_ahead)
    raise OffbeatError(f"{what} looks ahead, so it cannot run live; use it with detect, or choose from {causal}.")
