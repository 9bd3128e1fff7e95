"""The score of one curve of evidence, for the methods that have just one."""

from typing import NamedTuple, Self

import numpy as np

from offbeat._core.arrays import Flags, Floats
from offbeat.joint.blocks import centred_median
from offbeat.joint.tail import Tail, positive

CONTEXT = 81
LASTING = (CONTEXT, 2.3), (4 * CONTEXT, 1.7)
"""An incident stays this far out on most of this many rows."""


class Rarity(NamedTuple):
    """The curve's median on normal rows, its usual reach above that, and its tail."""

    middle: float
    spread: float
    tail: Tail

    @classmethod
    def fit(cls, evidence: Floats) -> Self:
        """Learn from mostly normal rows, in time order, that the method did not train on."""
        evidence = evidence[~np.isnan(evidence)]
        low, middle, high, highest = np.quantile(evidence, [0.1, 0.5, 0.75, 1]).tolist()
        spread = high - low or highest - low or 1.0
        line = np.arcsinh((evidence - middle) / spread)
        unaffected = unaffected_rows(lasting(line), len(line))
        return cls(middle, spread, Tail.fit(line[unaffected]))

    def score(self, evidence: Floats) -> Floats:
        """Log10 of the normal rows to expect between events this strong."""
        return positive(self.tail.score(np.arcsinh((evidence - self.middle) / self.spread)))


def lasting(excess: Floats) -> Floats:
    """Above 1 where the excess stays high for long."""
    severity: Floats = np.max([centred_median(excess, rows) / limit for rows, limit in LASTING], axis=0)
    return severity


def unaffected_rows(severity: Floats, normal: int) -> Flags:
    """The rows that no incident reaches, so that none fattens a tail. At least half of the `normal` leading rows."""
    from scipy.ndimage import maximum_filter1d

    nearby = maximum_filter1d(severity, min(2 * CONTEXT - 1, max(normal // 4, 1)))
    unaffected: Flags = nearby <= max(1.0, np.median(nearby[:normal]))
    return unaffected
