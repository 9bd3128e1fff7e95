"""A column of numbers: has its mean, its rank, its spread or its shape changed?"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.reasons import change, figures
from offbeat.drift.cells import binned, without_missing
from offbeat.drift.dependence import inflation, local_inflation
from offbeat.drift.evidence import Evidence, share_change
from offbeat.drift.significance import Moments, count_test, mean_test

BIN_LEVELS = np.array([0.001, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 0.999])
"""Finer in the tails, where a few rows can matter."""
SHIFT_EXPLAINS = 0.8
"""Values that move to one side leave the middle too. A shift this share of their spreading is the better reason."""


class _Sample:
    """A column's values, for wording a change. Few are ever worded, so nothing is worked out or copied before."""

    def __init__(self, column: Floats) -> None:
        self.column = column

    @cached_property
    def quantiles(self) -> list[float]:
        """At 10%, 50% and 90%. NumPy finds them sooner if it sorts first."""
        return list(np.quantile(np.sort(without_missing(self.column)), [0.1, 0.5, 0.9]).tolist())

    @cached_property
    def mean(self) -> float:
        return float(without_missing(self.column).mean())

    @cached_property
    def deviation(self) -> float:
        return float(without_missing(self.column).std())


Score = Callable[[Floats], Floats]
Words = Callable[[_Sample, _Sample], str]


class NumericReference:
    """What the tests need of the reference, worked out once for any number of windows. NaN is missing.

    A value's rank is that of the middle of its bin. That costs the rank tests a few percent of their power, and turns
    their sums over rows into sums over bins.
    """

    def __init__(self, column: Floats, *, independent: bool = False) -> None:
        values = without_missing(column)
        ordered = np.sort(values)
        self._sample, self._independent = _Sample(column), independent
        self._unit = float(np.abs(ordered[[0, -1]]).max()) or 1.0  # so that no square overflows
        self._of_values = Moments.of(values, self._unit)

        # The outer edges set apart the values that the reference never reached.
        inner = ordered[(BIN_LEVELS * len(values)).astype(np.int64)]
        self._edges = np.unique([ordered[0], *np.nextafter([*inner, ordered[-1]], np.inf)])
        bins, self._counts = binned(values, self._edges)
        ranks = (np.cumsum(self._counts) - self._counts / 2) / len(values)
        self._scorings = np.array([ranks, np.abs(ranks - 0.5)])
        self._inflations = np.ones(2) if independent else inflation(bins, self._scorings)

    def test(self, column: Floats) -> list[Evidence]:
        """Tests after Wilcoxon, Ansari-Bradley, Pearson and Student. Those that explain a change best come first."""
        values, sample = without_missing(column), _Sample(column)
        bins, counts = binned(values, self._edges)
        own_inflations = 1.0 if self._independent else local_inflation(bins, self._scorings)
        slow, slow_spread = np.maximum(self._inflations, own_inflations).tolist()
        slowest = max(slow, slow_spread)

        def shift(before: Moments, after: Moments, rows: float, words: Words, score: Score) -> Evidence:
            p, effect = mean_test(before, after, rows)
            return Evidence(p, effect, rows, partial(words, self._sample, sample), lambda x: score(x) - before.mean)

        def rank_test(scores: Floats, rows: float, words: Words) -> Evidence:
            before, after = Moments.of_cells(scores, self._counts), Moments.of_cells(scores, counts)
            return shift(before, after, rows, words, partial(self._scored, scores))

        with np.errstate(over="ignore", invalid="ignore"):
            of_values = Moments.of(values, self._unit)
        level = rank_test(self._scorings[0], slow, _median_moved)
        spread = rank_test(self._scorings[1], slow_spread, _widened)
        return [
            level,
            spread._replace(reason=level.reason) if level.effect > SHIFT_EXPLAINS * spread.effect else spread,
            self._shape(counts, slowest),
            shift(self._of_values, of_values, slowest, _mean_moved, lambda x: x / self._unit),
        ]

    def _scored(self, scores: Floats, column: Floats) -> Floats:
        return np.where(np.isnan(column), np.nan, scores.take(binned(column, self._edges)[0]))

    def _shape(self, counts: Ints, slowest: float) -> Evidence:
        (p, effect), cell = count_test(self._counts, counts, slowest)
        old_shares, new_shares = self._counts / self._of_values.rows, counts / counts.sum()
        if cell is None:
            cell = int(np.abs(new_shares - old_shares).argmax())
        low, high = [-np.inf, *self._edges.tolist(), np.inf][cell : cell + 2]
        before, after = old_shares[cell], new_shares[cell]
        return Evidence(
            p,
            effect,
            slowest,
            lambda: share_change(_values_within(low, high), before, after),
            lambda x: np.where(np.isnan(x), np.nan, (low <= x) & (x < high)) - before,
        )


def _median_moved(before: _Sample, after: _Sample) -> str:
    old, new = before.quantiles[1], after.quantiles[1]
    return change("median", old, new) if old != new else _mean_moved(before, after)


def _mean_moved(before: _Sample, after: _Sample) -> str:
    return change("mean", before.mean, after.mean)


def _widened(before: _Sample, after: _Sample) -> str:
    old, new = (side.quantiles[-1] - side.quantiles[0] for side in (before, after))
    if old == new:
        return change("standard deviation", before.deviation, after.deviation)
    return change("spread (10th to 90th percentile)", old, new)


def _values_within(low: float, high: float) -> str:
    # An edge lies one bit above the value that it stands for, which shows only next to zero.
    low, high = (0.0 if abs(edge) < np.finfo(np.float64).tiny else edge for edge in (low, high))
    if low == high:
        return f"values of {figures(low)[0]}"
    if low == -np.inf or high == np.inf:
        return f"values below {figures(high)[0]}" if low == -np.inf else f"values above {figures(low)[0]}"
    return "values from {} to {}".format(*figures(low, high))
