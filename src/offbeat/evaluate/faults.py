"""Anomalies of each kind and size, made to fit a series' own noise and season."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.evaluate.baselines import seasonal_residual
from offbeat.scale import sigma

HORIZON = 100
"""A lasting change has this many rows in which to be caught, or a third of a series that is too short for that."""
GRACE = 5
"""An anomaly that ends has this many more."""
SWING = 6
"""The rows in one cycle of an injected oscillation."""


class FaultKind(NamedTuple):
    sizes: tuple[float, ...]
    unit: str
    meaning: str
    rows: int | None
    """None if the size is the number of rows."""
    lasting: bool = False


KINDS = {
    "point": FaultKind((3, 5, 8, 15), "sigma", "one row, at the top of the season", 1),
    "contextual": FaultKind((3, 5, 8), "sigma", "three rows, at the bottom of the season", 3),
    "collective": FaultKind((1, 2, 4), "sigma", "an oscillation of up to 24 rows", 4 * SWING),
    "stuck": FaultKind((10, 50), "rows", "the value freezes", None),
    "level": FaultKind((1, 2, 4), "sigma", "a lasting step", HORIZON, lasting=True),
    "variance": FaultKind((2, 4), "times", "the noise grows for good", HORIZON, lasting=True),
    "trend": FaultKind(
        (2, 8), "sigma", "a lasting slope, by this much in the rows in which it must be caught", HORIZON, lasting=True
    ),
    "gap": FaultKind((10, 50), "rows", "the values stop", None),
}


class Fault(NamedTuple):
    """One anomaly at one place. An alarm on a row from `first` up to, but not including, `deadline` catches it."""

    kind: str
    size: float
    channel: int
    first: int
    deadline: int
    scale: float
    """The noise, negative for an anomaly that goes down."""

    def applied(self, values: Floats, offset: int = 0) -> Floats:
        """A copy of some rows of the series, the first of which is row `offset`, with the anomaly in it."""
        kind, changed = KINDS[self.kind], values.copy()
        first = self.first - offset
        part = changed[first : None if kind.lasting else self.deadline - GRACE - offset, self.channel]
        rows, amount = np.arange(1, len(part) + 1), self.size * self.scale
        match self.kind:
            case "stuck":
                part[:] = part[0]
            case "gap":
                changed[first : first + len(part)] = np.nan
            case "collective":
                part += amount * np.where((rows - 1) % SWING < SWING // 2, 1, -1)
            case "variance":
                noise = np.random.default_rng(self.first).normal(size=len(part))
                part += np.sqrt(self.size**2 - 1) * self.scale * noise
            case "trend":
                part += amount * rows / (self.deadline - self.first)
            case _:
                part += amount
        return changed


def horizon_of(rows: int) -> int:
    """The rows that every anomaly, with the time to catch it, must fit in."""
    return min(HORIZON, rows // 3)


def faults_at(values: Floats, period: int | None, channel: int, places: list[int], sign: float) -> Iterator[Fault]:
    """Every kind and size near each place, which leaves the horizon after it. `values` is one channel."""
    residual, horizon = seasonal_residual(values, period), horizon_of(len(values))
    scale, usual = sign * sigma(residual), sign * (values - residual)
    for place in places:
        cycle = usual[place : min(place + (period or 1), len(values) - horizon + 1)]
        if np.isnan(cycle).all():
            continue
        starts = {"point": place + int(np.nanargmax(cycle)), "contextual": place + int(np.nanargmin(cycle))}
        for name, kind in KINDS.items():
            first = starts.get(name, place)
            if (name == "contextual" and period is None) or np.isnan(values[first]):
                continue
            longest = horizon - (0 if kind.lasting else GRACE)
            for size in dict.fromkeys(size if kind.rows else min(size, longest) for size in kind.sizes):
                rows = min(kind.rows or int(size), longest) + (0 if kind.lasting else GRACE)
                yield Fault(name, size, channel, first, first + rows, scale)
