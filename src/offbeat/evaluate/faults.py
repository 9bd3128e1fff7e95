"""Anomalies of each kind and size, made to fit a series' own noise and season."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offbeat.arrays import Floats
from offbeat.evaluate.baselines import seasonal_residual
from offbeat.scale import sigma

HORIZON = 100
"""A lasting change has this many rows in which to be caught."""
GRACE = 5
"""An anomaly that ends has this many more."""
SWING = 6
"""The rows in one cycle of an injected oscillation."""


class Kind(NamedTuple):
    sizes: tuple[float, ...]
    unit: str
    meaning: str
    rows: int | None
    """None if the size is the number of rows."""
    lasting: bool = False


KINDS = {
    "point": Kind((3, 5, 8, 15), "sigma", "one row, at the top of the season", 1),
    "contextual": Kind((3, 5, 8), "sigma", "three rows, at the bottom of the season", 3),
    "collective": Kind((1, 2, 4), "sigma", "an oscillation of 24 rows", 4 * SWING),
    "stuck": Kind((10, 50), "rows", "the value freezes", None),
    "level": Kind((1, 2, 4), "sigma", "a lasting step", HORIZON, lasting=True),
    "variance": Kind((2, 4), "times", "the noise grows for good", HORIZON, lasting=True),
    "trend": Kind((2, 8), "sigma", f"a lasting slope, by this much in {HORIZON} rows", HORIZON, lasting=True),
    "gap": Kind((10, 50), "rows", "the values stop", None),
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
        part = changed[first : None if kind.lasting else first + (kind.rows or int(self.size)), self.channel]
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
                part += amount * rows / HORIZON
            case _:
                part += amount
        return changed


def faults_at(values: Floats, period: int | None, channel: int, places: list[int], sign: float) -> Iterator[Fault]:
    """Every kind and size near each place, which leaves HORIZON rows after it. `values` is one channel."""
    residual = seasonal_residual(values, period)
    scale, usual = sign * sigma(residual), sign * (values - residual)
    for place in places:
        cycle = usual[place : min(place + (period or 1), len(values) - HORIZON + 1)]
        if np.isnan(cycle).all():
            continue
        starts = {"point": place + int(np.nanargmax(cycle)), "contextual": place + int(np.nanargmin(cycle))}
        for name, kind in KINDS.items():
            first = starts.get(name, place)
            if (name == "contextual" and period is None) or np.isnan(values[first]):
                continue
            for size in kind.sizes:
                rows = (kind.rows or int(size)) + (0 if kind.lasting else GRACE)
                yield Fault(name, size, channel, first, first + rows, scale)
