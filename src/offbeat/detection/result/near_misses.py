"""The strongest candidates that stayed under the threshold, by which silence can be checked."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat._core import reasons
from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.budget import Budget
from offbeat._core.compiled import kernel
from offbeat.detection.events import TimeScale

MOST = 5
_LEAST = 0.5  # a lower score is that of every third row
_DIP, _SHARE = 0.5, 0.8  # two peaks are two if the score between them falls this far below both, or to this share


class NearMiss(NamedTuple):
    series: str
    start: int
    end: int
    score: float
    value: float
    expected: float
    budget: Budget
    channel: str


class ScoredRows(NamedTuple):
    """One series' rows, in order."""

    ticks: Ints
    values: Floats
    expected: Floats
    score: Floats
    in_event: Flags


def find(
    name: str, rows: ScoredRows, threshold: float, budget: Budget, channels: Callable[[int], str] | None = None
) -> Iterator[NearMiss]:
    """The highest peaks under the threshold that the budget has set, from the highest down.

    Of a system, `channels` names the one that a row shows.
    """
    ticks, values, expected, score, in_event = rows
    peaks = np.empty((len(score) // 2 + 1, 3), np.int64)
    peaks = peaks[: _peaks(np.where(in_event, np.inf, score), threshold, peaks)]
    for first, peak, last in peaks[np.argsort(-score[peaks[:, 1]], kind="stable")[:MOST]].tolist():
        top = float(score[peak])
        looser = replace(budget, events=_rounded_up(budget.events * 10 ** (threshold - top)))
        numbers = float(values[peak]), float(expected[peak])
        yield NearMiss(
            name, int(ticks[first]), int(ticks[last]), top, *numbers, looser, "" if channels is None else channels(peak)
        )


@kernel
def _peaks(score: Floats, threshold: float, out: Ints) -> int:
    """The first, highest and last row of each hill under the threshold. The slopes of an event are part of it."""
    count, peak, top, bottom = 0, -1, 0.0, 0.0
    for row in range(len(score) + 1):
        height = score[row] if row < len(score) else 0.0
        if math.isnan(height):
            continue
        if peak < 0:
            bottom = min(bottom, height)
            peak, top = row if height > min(bottom + _DIP, bottom / _SHARE) else -1, height
        elif height > top:
            peak, top = row, height
        elif height < max(min(top, threshold) - _DIP, min(top, threshold) * _SHARE):
            first = peak
            while first > 0 and top < threshold and score[first - 1] >= max(top - _DIP, top * _SHARE):
                first -= 1
            out[count, 0], out[count, 1], out[count, 2] = first, peak, row - 1
            count, peak, bottom = count + (min(_LEAST, threshold / 2) < top < threshold), -1, height
    return count


def strongest(misses: Iterable[NearMiss]) -> list[NearMiss]:
    return sorted(misses, key=lambda miss: -miss.score)[:MOST]


def table(misses: Iterable[NearMiss], clock: TimeScale) -> pl.DataFrame:
    """Of the strongest."""
    kept = strongest(misses)
    told = [
        "{} was {} where {} was expected".format(miss.channel, *reasons.figures(miss.value, miss.expected)).lstrip()
        for miss in kept
    ]
    numbers = ("score", "value", "expected")
    return pl.DataFrame(
        {"series": pl.Series([miss.series for miss in kept], dtype=pl.String)}
        | {end: clock.times(np.array([getattr(miss, end) for miss in kept], np.int64)) for end in ("start", "end")}
        | {name: pl.Series([getattr(miss, name) for miss in kept], dtype=pl.Float64) for name in numbers}
        | {"budget": pl.Series([str(miss.budget) for miss in kept], dtype=pl.String)}
        | {"reason": pl.Series(told, dtype=pl.String)}
    )


def _rounded_up(number: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(number)) - 1)
    return float(f"{(math.floor(number / unit) + 1) * unit:.2g}")
