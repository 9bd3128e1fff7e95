"""Choosing the rows to draw, so that a long series looks the same as if all were drawn."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from offbeat._core.arrays import Flags, Floats, Ints

BREAK = -1
"""Stands among row numbers where the line is to be broken."""

HOLE_STEPS = 1.5
"""A step this many times the usual one has lost a row."""
JITTER = 0.125
"""Rows keep to a grid if most steps are this near to the usual one, as months are."""
UNEVEN_QUANTILE = 0.9
"""The usual step of rows that keep to no grid."""
SAMPLED_STEPS = 50_000
WEEK, WEEKEND_STEPS = 7, 3


def thinned(positions: Floats, curve: Floats, details: Sequence[tuple[int, int]], budget: int) -> Ints:
    """About `budget` rows at most, with BREAK between any two that have a missing or absent row between them.

    Half of them are the curve's extremes over even stretches, and half go to the ranges in `details`,
    the first of which matter most. The widest holes also keep the rows at their edges.

    >>> thinned(np.array([0.0, 1, 2, 3]), np.array([5, np.nan, 6, 7]), [], 100).tolist()
    [0, -1, 2, 3]
    """
    present = np.flatnonzero(~np.isnan(curve))
    if not present.size:
        return present
    before_hole = np.flatnonzero(holes(positions, present))
    if present.size <= budget:
        keep = np.ones(present.size, dtype=bool)
    else:
        values = curve if present.size == curve.size else curve[present]
        ranges = np.searchsorted(present, np.array(details, dtype=np.int64).reshape(-1, 2))
        keep = _outline(values, budget // 2) | _close_ups(values, ranges, budget // 2)
        widths = positions[present[before_hole + 1]] - positions[present[before_hole]]
        widest = before_hole[np.argsort(-widths, kind="stable")[: budget // 8]]
        keep[widest] = keep[widest + 1] = True
    kept = np.flatnonzero(keep)
    return np.insert(present[kept], np.unique(np.searchsorted(kept, before_hole, side="right")), BREAK)


def gathered(column: pl.Series, rows: Ints | list[int]) -> pl.Series:
    """The entries at some rows, and null for a BREAK."""
    rows = np.asarray(rows, dtype=np.int64)
    return column.gather(rows).scatter(np.flatnonzero(rows == BREAK), None)


def holes(positions: Floats, present: Ints) -> Flags:
    """Whether rows are missing or absent between each present row and the next."""
    is_long = _long_steps(positions)
    return np.asarray(is_long if present.size == positions.size else (np.diff(present) > 1) | is_long[present[:-1]])


def _long_steps(positions: Floats) -> Flags:
    """The weekends of weekday-only data are not among them."""
    steps = np.diff(positions)
    sample = steps if steps.size <= SAMPLED_STEPS else np.random.default_rng(0).choice(steps, SAMPLED_STEPS)
    sample = sample[sample > 0]
    if not sample.size:
        return np.zeros(steps.size, dtype=bool)
    usual, high = np.quantile(sample, [0.5, UNEVEN_QUANTILE], method="lower")
    is_on_grid = np.median(np.abs(sample / usual - 1)) < JITTER
    is_long: Flags = steps > HOLE_STEPS * (usual if is_on_grid else high)
    if is_on_grid and is_long.any():
        day = np.rint((positions[:-1] - positions[0]) / usual).astype(np.int64) % WEEK
        is_friday = (np.bincount(day[~is_long], minlength=WEEK) == 0) & (np.bincount(day, minlength=WEEK) > 1)
        is_long &= ~is_friday[day] | (steps > (WEEKEND_STEPS + 0.5) * usual)
    return is_long


def _outline(values: Floats, budget: int) -> Flags:
    """The two ends, and the lowest and highest row in each of some even stretches."""
    if values.size <= budget:
        return np.ones(values.size, dtype=bool)
    width = -(-values.size // max(budget // 2, 1))
    whole = (values.size - 1) // width * width
    stretches, firsts, rest = values[:whole].reshape(-1, width), np.arange(0, whole, width), values[whole:]
    keep = np.zeros(values.size, dtype=bool)
    keep[firsts + stretches.argmin(axis=1)] = keep[firsts + stretches.argmax(axis=1)] = True
    keep[0] = keep[whole + rest.argmin()] = keep[whole + rest.argmax()] = keep[-1] = True
    return keep


def _close_ups(values: Floats, ranges: Ints, budget: int) -> Flags:
    """Every row of each range while rows are left, and else its outline."""
    keep = np.zeros(values.size, dtype=bool)
    for rank, (first, stop) in enumerate(ranges):
        # Up to twice an even share, so that the ranges that matter most are whole even when there are many.
        share = min(budget, 2 * budget // (len(ranges) - rank))
        if stop > first:
            chosen = _outline(values[first:stop], share)
            keep[first:stop] |= chosen
            budget = max(budget - int(chosen.sum()), 0)
    return keep
