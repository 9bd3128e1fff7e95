"""A series in units of its own spread, so that nothing downstream depends on the user's unit or offset."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.arrays import Floats
from offbeat.smoothing import quantiles, sampled

LARGEST = 1e12
"""Values are cut off this many spreads from the centre, so that their squares and sums stay exact enough."""
LEAST_NOISE = 1e-6
"""In spreads. Anything smaller is taken for arithmetic, not noise."""
FLICKER_SHARE = 0.005
"""A rounded series flickers between neighbouring values on at least this share of its rows."""


@dataclass(frozen=True)
class Units:
    """The centre and spread of a series, and the step to which it is rounded (in spreads; 0 if it is not)."""

    centre: float
    spread: float
    resolution: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The spread is 0 only for a constant series."""
        # Halves, so that the width of the range cannot overflow.
        lowest, low, centre, high, highest = quantiles(values / 2, (0, 0.02, 0.5, 0.98, 1))
        spread = float((high - low or highest - lowest) / 2)
        return cls(2 * centre, spread, _resolution(values) / spread if spread else 0.0)

    def standard(self, values: Floats) -> Floats:
        """The values in spreads from the centre. Rounding is blurred, as ties would make every tail a staircase."""
        with np.errstate(over="ignore"):
            standard = np.clip(2 * ((values / 2 - self.centre / 2) / self.spread), -LARGEST, LARGEST)
        if self.resolution:
            standard += np.random.default_rng(0).normal(0, self.resolution / 3, len(values))
        return standard

    def original(self, standard: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return standard * self.spread + self.centre

    def value(self, standard: float) -> float:
        """One value for people to read, in which what arithmetic leaves of a zero is zero."""
        value = float(standard) * self.spread + self.centre
        return value if abs(value) > LEAST_NOISE * self.spread else 0.0


def _resolution(values: Floats) -> float:
    """The smallest usual move of a series that often repeats a value and often flickers: not that of a switch."""
    present = values[~np.isnan(values)] / 2
    moves = np.abs(np.diff(present))
    moving = np.flatnonzero(moves)
    if not max(FLICKER_SHARE * len(moves), 10) <= len(moving) <= 0.9 * len(moves):
        return 0.0
    if np.mean(np.diff(moving) == 1) < 0.25:
        return 0.0
    return 2 * float(quantiles(sampled(moves[moving]), (0.05,))[0])
