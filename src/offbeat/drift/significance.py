"""Two-sample tests for rows that may depend on each other, and the control of false discoveries.

`inflation` is the number of rows that count as one.

Every effect is on one scale: twice the Bhattacharyya angle between two distributions, from 0 to pi. For two shares
that is Cohen's h, and for a modest shift of a bell curve it is the shift in standard deviations.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, stdtr

from offbeat._core.arrays import Floats, Ints
from offbeat.drift.cells import slabs

LARGEST_EFFECT = math.pi
FEWEST_IN_CELL = 5
"""Below this, a cell cannot be significant alone, and the chi-squared approximation fails."""
ROWS_PER_DEGREE = 4
"""An estimate of dependence is noisy: each degree of freedom costs about this many autocorrelation times."""
CLEAR_CELL = 0.05
"""A cell whose own p-value is below this may set the effect alone."""


class Significance(NamedTuple):
    p: float
    effect: float


class Moments(NamedTuple):
    mean: float
    variance: float
    rows: int

    @classmethod
    def of(cls, x: Floats, unit: float = 1.0) -> "Moments":
        mean = float(sum((slab / unit).sum() for slab in slabs(x))) / len(x)
        deviations = (slab / unit - mean for slab in slabs(x))
        # Not `each @ each`: waking BLAS's threads for each slab can take a hundred times as long as the sum.
        squares = sum(float(np.einsum("i,i", each, each)) for each in deviations)
        return cls(mean, squares / (len(x) - 1), len(x))

    @classmethod
    def of_cells(cls, scores: Floats, counts: Ints) -> "Moments":
        rows = int(counts.sum())
        mean = float(scores @ (counts / rows))
        return cls(mean, float((scores - mean) ** 2 @ counts) / (rows - 1), rows)


def mean_test(before: Moments, after: Moments, inflation: float) -> Significance:
    """Student's test with the larger variance for both samples, so that skew and outliers cannot fake a shift."""
    variance = max(before.variance, after.variance)
    if not variance > 0:
        return Significance(1.0, 0.0)
    shift = abs(after.mean - before.mean) / math.sqrt(variance)
    error = math.sqrt(inflation / before.rows + min(inflation / after.rows, 1))
    degrees = min(before.rows / (1 + ROWS_PER_DEGREE * (inflation - 1)), after.rows - 1, before.rows - 1)
    return Significance(float(2 * stdtr(max(degrees, 1), -shift / error)), _angle(math.exp(-shift * shift / 8)))


def count_test(before: Ints, after: Ints, inflation: float) -> tuple[Significance, int | None]:
    """Pearson's test over the full cells, and an exact test of each cell alone, which suits the sparse ones.

    Also gives the cell that changed most, or None if that is the pool of the rare ones.
    """
    common = np.flatnonzero(before + after >= FEWEST_IN_CELL)
    counts = _pooled(np.stack([before, after]), common)
    totals = counts.sum(axis=1, keepdims=True)
    independent = counts / np.minimum(inflation, totals)
    alone = _exact(independent) * counts.shape[1]
    p = simes([min(float(alone.min()), 1.0), _pearson(independent)])

    # Sampling alone sets two tables apart, by an amount that is known and taken off.
    angle = _angle(float(np.sqrt((counts / totals).prod(axis=0)).sum()))
    overall = math.sqrt(max(angle**2 - (counts.shape[1] - 1) * float((1 / totals).sum()), 0))
    old, new = 2 * np.arcsin(np.sqrt(counts / totals))
    effect = max(overall, float(np.abs(new - old)[alone < CLEAR_CELL].max(initial=0)))
    # Of two cells that mirror each other, the rarer is the news.
    cell = int(np.lexsort((counts[0], -np.abs(new - old).round(9)))[0])
    return Significance(p, effect), int(common[cell]) if cell < len(common) else None


def simes(p: Sequence[float]) -> float:
    """One p-value for "any of these" (Simes, 1986).

    >>> simes([0.01, 0.5])
    0.02
    """
    return float(q_values(np.array(p)).min(initial=1.0))


def q_values(p: Floats) -> Floats:
    """The lowest false discovery rate at which each test is a discovery (Benjamini and Hochberg, 1995).

    >>> q_values(np.array([0.01, 0.04, 0.9]))
    array([0.03, 0.06, 0.9 ])
    """
    falling = np.argsort(-p)
    q = np.empty(len(p))
    q[falling] = np.minimum.accumulate(p[falling] * len(p) / np.arange(len(p), 0, -1))
    return q


def _pooled(counts: Ints | Floats, kept: Ints) -> Floats:
    """The kept cells, then one for all the others if they hold anything."""
    if len(kept) == counts.shape[1]:
        return counts.astype(np.float64)
    rest = np.delete(counts, kept, axis=1).sum(axis=1, keepdims=True)
    return np.hstack([counts[:, kept], rest] if rest.any() else [counts[:, kept]], dtype=np.float64)


def _exact(counts: Floats) -> Floats:
    """Given a cell's total, its split is binomial. That is a little wider than Fisher's law, and takes fractions."""
    before, after = counts
    share = after.sum() / counts.sum()
    rose = np.where(after > 0, betainc(after, before + 1, share), 1.0)
    fell = np.where(before > 0, betainc(before, after + 1, 1 - share), 1.0)
    return 2 * np.minimum(rose, fell)


def _pearson(counts: Floats) -> float:
    shares = counts.sum(axis=1, keepdims=True) / counts.sum()
    counts = _pooled(counts, np.flatnonzero(counts.sum(axis=0) * shares.min() >= FEWEST_IN_CELL))
    counts = counts[:, counts.sum(axis=0) * shares.min() >= FEWEST_IN_CELL]
    if counts.shape[1] < 2 or not counts.any(axis=1).all():
        return 1.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(chdtrc(counts.shape[1] - 1, ((counts - expected) ** 2 / expected).sum()))


def _angle(overlap: float) -> float:
    return 2 * math.acos(min(overlap, 1.0))
