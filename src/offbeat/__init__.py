"""Find anomalies and change points in time series, within a false-alarm budget."""

from typing import TYPE_CHECKING

from offbeat._core import lazy

if TYPE_CHECKING:
    from offbeat import change, drift, evaluate, expected, joint, learned, outliers, scale, shape, threshold
    from offbeat import spark as spark
    from offbeat._core.errors import OffbeatError
    from offbeat.change import change_points
    from offbeat.detection.live import Monitor
    from offbeat.detection.offline import detect
    from offbeat.detection.result import Result
    from offbeat.recipes import Recipe

__all__ = [
    "Monitor",
    "OffbeatError",
    "Recipe",
    "Result",
    "change",
    "change_points",
    "detect",
    "drift",
    "evaluate",
    "expected",
    "joint",
    "learned",
    "outliers",
    "scale",
    "shape",
    "threshold",
]

_HOMES = {
    "Monitor": "detection.live",
    "OffbeatError": "_core.errors",
    "Recipe": "recipes",
    "Result": "detection.result",
    "change_points": "change",
    "detect": "detection.offline",
    "spark": None,  # not in `__all__`, so that `help` and `import *` work without its extra
}

# Numba and Polars take most of a second to import, which `offbeat --help` must not pay.
__getattr__ = lazy.exports(__name__, dict.fromkeys(__all__) | _HOMES)


def __dir__() -> list[str]:
    return __all__
