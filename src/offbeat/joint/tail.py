"""How rare a level of evidence is, from the evidence's own peaks."""

import math
from typing import NamedTuple, Self

import numpy as np

from offbeat._core.arrays import Floats

LINGER_ROWS = 16
"""Rises this close together are one event."""
BASE_QUANTILE = 0.8
TAIL_SHARE = 0.25
FEWEST_PEAKS, MOST_PEAKS = 6, 60
PART_ROWS = 64
"""Without clusters, each stretch of about this many rows gives one peak."""
WIDEST_SPACING = 4.0
"""In median spacings: the gap that sets a real incident apart from the rest counts for no more."""
LEAST_SCALE = 0.02


class Tail(NamedTuple):
    """`base` is passed once in 10 ** `rarity` rows, and each further `scale` makes that e times rarer."""

    base: float
    rarity: float
    scale: float

    @classmethod
    def fit(cls, evidence: Floats) -> Self:
        """An exponential tail over the tops of clusters (Davison and Smith, 1990), so that it counts events."""
        high = np.flatnonzero(evidence >= np.quantile(evidence, BASE_QUANTILE))
        tops = np.maximum.reduceat(evidence[high], np.flatnonzero(np.diff(high, prepend=-np.inf) > LINGER_ROWS))
        if len(tops) <= 2 * FEWEST_PEAKS:
            # Too short, or too restless to fall into clusters.
            parts = np.array_split(evidence, max(min(len(evidence), 2 * FEWEST_PEAKS), len(evidence) // PART_ROWS))
            tops = np.array([part.max() for part in parts])
        tops = np.sort(tops)[::-1]
        count = min(max(int(TAIL_SHARE * len(tops)), FEWEST_PEAKS), MOST_PEAKS, len(tops) - 1)
        # Weighted by rank, the gaps between exponential values are themselves exponential (Rényi, 1953).
        spacings = -np.diff(tops[: count + 1]) * np.arange(1, count + 1)
        scale = np.minimum(spacings, WIDEST_SPACING * max(np.median(spacings), LEAST_SCALE)).mean()
        caution = 1 + 2 / count  # A scale from few peaks is often too small, and that error is the costlier.
        return cls(float(tops[count]), math.log10(len(evidence) / count), max(float(scale) * caution, LEAST_SCALE))

    def score(self, evidence: Floats) -> Floats:
        """Log10 of the rows between events this strong."""
        return self.rarity + (evidence - self.base) / (self.scale * math.log(10))


def positive(score: Floats) -> Floats:
    """The score of one more row between events, which keeps its order and cannot fall below zero."""
    with np.errstate(invalid="ignore"):
        shifted: Floats = np.logaddexp(0.0, score * math.log(10)) / math.log(10)
    return shifted
