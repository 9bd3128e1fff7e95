"""Discords and the isolation forest as methods. Both only rank windows, so a tail fit turns their ranks into scores."""

import math
from collections.abc import Callable

import numpy as np

from offbeat import shape
from offbeat._core import reasons
from offbeat._core.arrays import Floats, runs
from offbeat._core.errors import OffbeatError
from offbeat.recipes.seasons import periods_of, single_series, steady_season
from offbeat.recipes.tracker import Tracker
from offbeat.scale import median, sigma
from offbeat.verdict import Finding, Task, Verdict, direction_of

USUAL_WINDOW, MIN_WINDOW, MAX_WINDOW = 32, 8, 512
MIN_BLOCKS = 10
TAIL_QUANTILES = (0.4, 0.9)
"""Low enough that anomalies, which may fill a tenth of the blocks, do not move them."""
LEAST_SPREAD = 1e-3
"""Distances and forest scores are of order one. Identical windows differ by far less than this, through rounding."""


def discords(task: Task) -> Verdict:
    return _judge(task, lambda values, window: shape.matrix_profile(values, window).distance)


def isolation_forest(task: Task) -> Verdict:
    # A score cannot pass 1, so its tail is short. The inverse of the path length behind it has no such end.
    return _judge(task, lambda values, window: -1 / np.log2(shape.isolation_scores(values, window)))


def _judge(task: Task, rank: Callable[[Floats, int], Floats]) -> Verdict:
    values = single_series(task)
    periods = periods_of(task, values)
    window = min(
        max(round(min(periods, default=USUAL_WINDOW)), MIN_WINDOW), MAX_WINDOW, values.size // (MIN_BLOCKS + 1)
    )
    if window < MIN_WINDOW:
        raise OffbeatError(f"This method needs at least {MIN_WINDOW * (MIN_BLOCKS + 1)} rows, not {values.size:,}.")
    starts = _scores(rank(values, window), window, task.reference)
    # A window's score goes to its middle row, and the rows at each end of the series take the nearest window's.
    score = np.where(np.isnan(values), np.nan, np.pad(starts, (window // 2, (window - 1) // 2), mode="edge"))
    expected = steady_season(values, periods, leave_out=False)
    expected += median(values - expected)
    usual = sigma(values - expected)

    tracker, findings = Tracker(task, values), []
    alarm = score >= task.threshold
    covered = np.convolve(alarm, np.ones(window), mode="same") > 0
    for first, stop in np.transpose(runs(covered)).tolist():
        errors = values[first:stop] - expected[first:stop]
        peak = first + int(np.nanargmax(np.abs(errors)))
        if not tracker.matters(values[peak : peak + 1], expected[peak : peak + 1], peak)[0]:
            alarm[first:stop] = False
            continue
        strength, way = float(np.nanmax(score[first:stop])), direction_of(values[peak], expected[peak])
        reason = reasons.odd_shape(math.sqrt(np.nanmean(errors * errors)), usual, reasons.length(stop - first))
        seen, normal, ongoing = float(values[peak]), float(expected[peak]), stop == values.size
        findings.append(Finding("collective", first, stop - 1, peak, strength, way, seen, normal, reason, ongoing))
    no_band = np.full(values.size, np.nan)
    return Verdict(expected, no_band, no_band, tracker.settle(score, alarm), findings, periods)


def _scores(ranks: Floats, window: int, reference: int) -> Floats:
    """Windows overlap, so a Gumbel is fitted to the largest rank of each block of them, through two quantiles."""
    normal = ranks[: reference - window] if reference >= (MIN_BLOCKS + 1) * window else ranks
    largest = np.fmax.reduce(normal[: normal.size // window * window].reshape(-1, window), axis=1)
    largest = largest[~np.isnan(largest)]
    if largest.size < MIN_BLOCKS // 2:
        raise OffbeatError(f"Too few windows of {window} rows are free of missing values for this method.")
    low, high = np.quantile(largest, TAIL_QUANTILES)
    at_low, at_high = -np.log(-np.log(TAIL_QUANTILES))
    spread = max((high - low) / (at_high - at_low), LEAST_SPREAD)
    return np.asarray(np.maximum(((ranks - low) / spread + at_low + math.log(window)) / math.log(10), 0.0))
