"""Codes such as -999, which stand among a column's numbers and are none."""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.drift.cells import without_missing

MOST = 3
FEWEST_REPEATS, SMALLEST_SHARE = 3, 0.0005
SAMPLED_ROWS = 50_000
APART = 0.2
"""A gap of this share of the values' spread sets those beyond it apart."""
SKIPPED_STEPS = 3
"""Among whole or rounded numbers, such a gap is also this many of their usual steps."""


def sentinels(values: Floats) -> list[float]:
    """The few values that recur, yet lie apart from all the usual ones. The most frequent come first.

    Each distinct value counts once towards what is usual, so a sentinel may fill most of the rows.

    >>> sentinels(np.r_[np.arange(18.0, 80), [-1] * 500, [9999] * 4, 5000]), sentinels(np.repeat(np.arange(12.0), 9))
    ([-1.0, 9999.0], [])
    """
    if len(values) > SAMPLED_ROWS:
        values = np.random.default_rng(0).choice(values, SAMPLED_ROWS)
    distinct, counts = np.unique(without_missing(values), return_counts=True)
    if len(distinct) <= 2 * MOST:
        return []
    middle, tail = len(distinct) // 2, max(len(distinct) // 10, MOST)
    steps = np.diff(distinct / 2)
    least = max(APART * (distinct[-1 - tail] / 2 - distinct[tail] / 2), SKIPPED_STEPS * np.median(steps))
    groups = np.r_[0, np.cumsum(steps > least)]
    is_outer = (distinct < distinct[tail]) | (distinct > distinct[-1 - tail])
    recurs = counts >= max(FEWEST_REPEATS, SMALLEST_SHARE * len(values))
    found = np.flatnonzero(is_outer & recurs & (groups != groups[middle]))
    return list(distinct[found[np.argsort(-counts[found], kind="stable")[:MOST]]].tolist())


def sentinel_name(value: float) -> str:
    """As it stands in the data, without grouping or rounding."""
    return f"{value:.12g}"
