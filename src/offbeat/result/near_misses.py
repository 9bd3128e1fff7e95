"""The strongest candidates that stayed under the threshold, by which silence can be checked."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat import reasons
from offbeat.arrays import Flags, Floats, Ints
from offbeat.budget import Budget
from offbeat.events import Times

MOST = 5
_APART = 12  # rows: a peak that is nearer to a higher one, or to an event, is part of it
_SHOULDER = 0.5  # the rows of a candidate score within this of its peak
_REACH = 256  # rows to either side


class NearMiss(NamedTuple):
    series: str
    start: int
    end: int
    score: float
    value: float
    expected: float
    budget: Budget


class Judged(NamedTuple):
    """One series' rows, in order."""

    ticks: Ints
    values: Floats
    expected: Floats
    score: Floats
    in_event: Flags


def find(name: str, rows: Judged, threshold: float, budget: Budget) -> Iterator[NearMiss]:
    """The highest peaks under the threshold that the budget has set, from the highest down."""
    ticks, values, expected, score, in_event = rows
    left = np.where((score > 0) & (score < threshold) & ~in_event, score, 0.0)
    if in_event.any():
        edges = np.flatnonzero(np.diff(in_event))
        left[(edges[:, None] + np.arange(-_APART, _APART + 1)).clip(0, len(left) - 1)] = 0.0
    for _ in range(MOST):
        if not len(left) or not (top := float(left[(peak := int(left.argmax()))])):
            return
        first, last = (peak + side * _shoulder(left[peak::side][:_REACH], top) for side in (-1, 1))
        left[max(first - _APART, 0) : last + _APART + 1] = 0.0
        looser = replace(budget, events=_rounded_up(budget.events * 10 ** (threshold - top)))
        yield NearMiss(
            name, int(ticks[first]), int(ticks[last]), top, float(values[peak]), float(expected[peak]), looser
        )


def strongest(misses: Iterable[NearMiss]) -> list[NearMiss]:
    return sorted(misses, key=lambda miss: -miss.score)[:MOST]


def table(misses: Iterable[NearMiss], clock: Times) -> pl.DataFrame:
    """Of the strongest."""
    kept = strongest(misses)
    told = ["was {} where {} was expected".format(*reasons.figures(miss.value, miss.expected)) for miss in kept]
    numbers = ("score", "value", "expected")
    return pl.DataFrame(
        {"series": pl.Series([miss.series for miss in kept], dtype=pl.String)}
        | {end: clock.times(np.array([getattr(miss, end) for miss in kept], np.int64)) for end in ("start", "end")}
        | {name: pl.Series([getattr(miss, name) for miss in kept], dtype=pl.Float64) for name in numbers}
        | {"budget": pl.Series([str(miss.budget) for miss in kept], dtype=pl.String)}
        | {"reason": pl.Series(told, dtype=pl.String)}
    )


def _shoulder(scores: Floats, top: float) -> int:
    """The rows after the first that stay near its score."""
    is_low = scores <= max(top - _SHOULDER, top / 2)
    return int(is_low.argmax() if is_low.any() else len(scores)) - 1


def _rounded_up(number: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(number)) - 1)
    return float(f"{(math.floor(number / unit) + 1) * unit:.2g}")
