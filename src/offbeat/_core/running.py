"""Small running statistics that the other kernels share."""

import math
from typing import Any

from numpy.typing import NDArray

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record

MEAN_DEVIATION = math.sqrt(2 / math.pi)
"""Of a standard Gaussian."""
SLOPE_SAMPLES = 12.0  # a slope is shrunk as if its line rested on this many independent rows
FURTHEST_CARRIED = 4.0  # sigmas of its x
AGEING = 3
"""A mean of errors spans only one in this many of the rows so far, since a younger model erred more."""

LINE = record(x=float, y=float, xx=float, xy=float, yy=float)
"""The means of two variables and their covariances, from which a straight line follows."""


@helper(counted=False)
def clip(value: float, reach: float) -> float:
    return reach if value > reach else -reach if value < -reach else value


@helper(counted=False)
def memory(rows: float, longest: float) -> float:
    """The rows that a running mean spans: all so far, until it starts to forget."""
    return min(float(rows), longest)


@helper(counted=False)
def add_point(line: Record, x: float, y: float, gain: float) -> None:
    """Weigh a point in by `gain`. A gain of one starts afresh."""
    across, up, keep = x - line.x, y - line.y, 1.0 - gain
    line.x += gain * across
    line.y += gain * up
    line.xx = keep * (line.xx + gain * across * across)
    line.xy = keep * (line.xy + gain * across * up)
    line.yy = keep * (line.yy + gain * up * up)


@helper(counted=False)
def straightness(line: Record) -> float:
    """The share of the variance of y that the line explains."""
    return float(line.xy * line.xy / (line.xx * line.yy)) if line.xx * line.yy > 0 else 0.0


@helper(counted=False)
def insert(ordered: NDArray[Any], count: int, value: float) -> None:
    """Add a value to the first `count`, which are in rising order."""
    while count > 0 and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value


@helper(counted=False)
def slope_of(line: Record) -> float:
    explained = straightness(line)
    return float(max(1 - (1 - explained) / (explained * SLOPE_SAMPLES), 0) * line.xy / line.xx) if explained else 0.0


@helper(counted=False)
def carried(line: Record, x: float) -> float:
    """What its slope adds to its mean at `x`. Only a very straight line is carried far beyond its own points."""
    explained = straightness(line)
    sureness = max(explained / (max(1 - explained, 1e-9) * SLOPE_SAMPLES), 1.0)
    return slope_of(line) * clip(x - line.x, FURTHEST_CARRIED * sureness * math.sqrt(line.xx))
