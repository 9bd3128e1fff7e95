"""From evidence to a score: how many normal rows to expect between peaks as high as this."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.arrays import Floats, Ints
from offbeat.compiled import kernel
from offbeat.smoothing import quantiles, sampled

DIP = 1.5
"""Two peaks are two events if the evidence between them falls by this factor below both."""
PRIOR_GAP = 2.5
PRIOR_PEAKS = 4.0
"""While peaks are few, the tail leans on `PRIOR_GAP`, that of Gaussian noise, as if this many had shown it."""
SHORT_ROWS = 50
"""The prior gap doubles in a series this short, whose sigma is itself a guess."""
SHAPES = tuple(step / 20 for step in range(10))
"""From an exponential tail to a power law with hardly a finite variance."""
SHAPE_COST = 2.0
LIGHT_SHAPE_COST, HEAVY_SHAPE_COST = 12.0, -5.0
"""The log prior odds against each unit of shape: in general, and where plain noise is seen to be light or heavy."""
WIDEST_GAP = 3.5
"""In the fit, no gap counts for more than this many scales. The scale is found again `SCALE_PASSES` times."""
SCALE_PASSES = 4
COUNTED_MARKS = 12
INCIDENT_GAP = 8.0
"""Peaks above a gap this many times the usual are incidents, and no part of the normal tail."""
SERIES_PER_OUTLIER = 20
"""So are peaks that only one clean series in this many would hold."""
REFITS = 3
SURE_GAP = 1.8
"""A gap that even the heaviest of `SHAPES` seldom leaves."""
LEAST_BREAK = 0.2
INCIDENT_LEVEL = 25.0
"""An incident is also about a fifth above the next peak, and above what Gaussian noise reaches."""
SERIES_PER_PASS = 5.6
"""A finding that barely passes its own test scores as if one clean series in this many did: just past the default."""
STEEPNESS = 3.0


@kernel
def peak_rows(evidence: Floats) -> Ints:
    """The highest row of each hill that dips separate. Rows with NaN are passed over."""
    peaks = np.empty(len(evidence) // 2 + 1, np.int64)
    count, top, high, low, climbing = 0, 0, 0.0, 0.0, True
    for row, value in enumerate(evidence):
        if climbing and value > high:
            top, high = row, value
        elif climbing and value * DIP < high:
            peaks[count] = top
            count, low, climbing = count + 1, value, False
        elif not climbing and value < low:
            low = value
        elif not climbing and value > low * DIP:
            top, high, climbing = row, value, True
    peaks[count] = top
    return peaks[: count + (climbing and high > 0)]


@dataclass(frozen=True)
class Tail:
    """The rarity of peaks: counted where they are common, and generalised Pareto beyond the highest few dozen.

    The tail is fitted to the gaps between the highest peaks, not to their heights. However high an incident is, it
    makes only one wide gap, which is cut down; so incidents cannot fatten the tail and hide each other.
    """

    levels: Floats
    scores: Floats
    scale: float
    shape: float
    support: float
    """The number of peaks behind the fit. The fewer, the more slowly the score rises."""

    @classmethod
    def fit(cls, heights: Floats, rows: int, shape_cost: float = SHAPE_COST) -> Self:
        """From the heights of the peaks in `rows` scored rows, less those that the fit itself finds far too high."""
        tail = cls._fit_all(heights, rows, shape_cost)
        for _ in range(REFITS):
            ordinary = heights[heights < tail.level(np.log10(rows * SERIES_PER_OUTLIER))]
            if len(ordinary) == len(heights):
                break
            heights, tail = ordinary, cls._fit_all(ordinary, rows, shape_cost)
        return tail

    @classmethod
    def _fit_all(cls, heights: Floats, rows: int, shape_cost: float) -> Self:
        top = max(round(min(1.5 * rows**0.4, len(heights) / 4)), 4)
        ordered = np.concatenate([np.sort(heights)[::-1], np.zeros(2 * top + 2)])
        ordered = ordered[_incidents(ordered, top) :]
        scale, shape = _pareto(_gaps(ordered[: top + 1]), PRIOR_GAP * (1 + SHORT_ROWS / rows), shape_cost)
        return cls(*_counted(ordered, top + 1, max(len(heights), top + 1), rows), scale, shape, top + PRIOR_PEAKS)

    def score(self, evidence: Floats) -> Floats:
        """The score of each value. It rises without limit, and keeps NaN."""
        score = np.interp(evidence, self.levels, self.scores)
        beyond = np.flatnonzero(evidence > self.levels[-1])
        surprise = np.log1p(self.shape * (evidence[beyond] - self.levels[-1]) / self.scale) / self.shape
        score[beyond] += self.support * np.log1p(surprise / self.support) / np.log(10)
        return np.where(np.isnan(evidence), np.nan, score)

    def level(self, score: float) -> float:
        """The evidence that has this score."""
        surprise = self.support * np.expm1(max(score - self.scores[-1], 0) * np.log(10) / self.support)
        excess = self.scale * np.expm1(min(self.shape * surprise, 100)) / self.shape
        return float(np.interp(score, self.scores, self.levels) + excess)


def prior_cost(z: Floats, whiteness: float) -> float:
    """A few dozen peaks say little of a tail's shape, but the bulk of plain noise does. A Gaussian's ratio is 2.0."""
    middle, high = quantiles(np.abs(sampled(z)), (0.8, 0.99))
    seen = np.interp(high / max(middle, 1e-12), [2.15, 2.5, 3.2], [LIGHT_SHAPE_COST, SHAPE_COST, HEAVY_SHAPE_COST])
    return float(np.interp(whiteness, [0.6, 0.9], [SHAPE_COST, seen]))


def proven_score(margin: float, rows: int, steepness: float = STEEPNESS) -> float:
    """The score of a finding that has a test of its own, and passed it by this factor.

    Such tests are set so that a clean series seldom passes at all. Real data is rarely as tame as they assume, so
    the score then rises only as a power law's would.
    """
    return float(np.log10(rows * SERIES_PER_PASS) + steepness * np.log10(margin))


def _counted(ordered: Floats, first: int, last: int, rows: int) -> tuple[Floats, Floats]:
    """The heights of the peaks at a few ranks from `first` to `last`, ascending from 0, and their scores by count."""
    ranks = {0.0: rows}
    for mark in range(COUNTED_MARKS):
        rank = round(first * (last / first) ** (mark / (COUNTED_MARKS - 1)))
        ranks.setdefault(float(ordered[min(rank, len(ordered)) - 1]), rank)
    levels = sorted(ranks)
    return np.array(levels), np.log10([max(rows / ranks[level], 1) for level in levels])


def _gaps(ordered: Floats) -> Floats:
    """Gaps times their ranks, which makes them independent and exponential (Rényi, 1953)."""
    return (ordered[:-1] - ordered[1:]) * np.arange(1, len(ordered))


@kernel
def _pareto(gaps: Floats, prior_gap: float, shape_cost: float) -> tuple[float, float]:
    """The scale and shape under which these gaps grow towards the top, averaged over shapes by their likelihood."""
    even, support = np.empty(len(gaps)), len(gaps) + PRIOR_PEAKS
    best, weights, scales, shapes = -np.inf, 0.0, 0.0, 0.0
    for shape in SHAPES:
        likelihood, scale = -shape_cost * shape, prior_gap
        for rank in range(len(gaps)):
            growth = shape * math.log(len(gaps) / (rank + 1))
            even[rank], likelihood = gaps[rank] * math.exp(-growth), likelihood - growth
        for _ in range(SCALE_PASSES):
            kept = 0.0
            for gap in even:
                kept += min(gap, WIDEST_GAP * scale)
            scale = (kept / -math.expm1(-WIDEST_GAP) + PRIOR_PEAKS * prior_gap) / support
        likelihood -= support * math.log(scale)
        # The sums are kept relative to the best shape so far, or they would underflow.
        old, new = math.exp(min(best - likelihood, 0.0)), math.exp(min(likelihood - best, 0.0))
        best = max(best, likelihood)
        weights, scales, shapes = old * weights + new, old * scales + new * scale, old * shapes + new * shape
    return scales / weights, max(shapes / weights, 1e-6)


def _incidents(ordered: Floats, top: int) -> int:
    """How many of the highest peaks stand apart from all the others."""
    count = min(int(np.count_nonzero(ordered > INCIDENT_LEVEL)), 5 * top + 50)
    if not count:
        return 0
    # In logarithms the gaps of even a heavy tail are alike, so only a true break stands out.
    gaps = _gaps(np.log(ordered[: count + top + 1] + PRIOR_GAP))
    sums = np.cumsum(gaps)
    following = (sums[top:] - sums[:-top]) / top
    apart = np.flatnonzero(
        gaps[:count] > np.maximum(np.minimum(INCIDENT_GAP * following, SURE_GAP), LEAST_BREAK * np.arange(1, count + 1))
    )
    return int(apart[-1]) + 1 if len(apart) else 0
