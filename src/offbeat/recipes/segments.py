"""Segmentation as a method: one change for each step in level, under a penalty that the budget sets."""

import math
from collections.abc import Callable

import numpy as np

from offbeat._core import reasons
from offbeat._core.arrays import Floats
from offbeat._core.errors import OffbeatError
from offbeat.recipes.limits import chance
from offbeat.recipes.seasons import main_season, single_series, steady_season
from offbeat.recipes.tracker import Tracker
from offbeat.scale import mad, rolling_median
from offbeat.scale.quantiles import present
from offbeat.scale.zero import residual_sigma, resolution
from offbeat.threshold import gaussian
from offbeat.verdict import Finding, Task, Verdict, direction_of

SPIKE_WINDOW, SPIKE_SIGMAS = 9, 4.0
"""A value is pulled to within this many sigmas of its neighbours' median, so that a spike is no segment."""
JUMP_SIGMAS = 5.0
MIN_VALUES = 5
MIN_BLOCKS, MAX_BLOCK = 40, 25
POOLED_ERROR = 3.0
"""Over the root of the number of blocks: about two standard errors of the noise measured from their means."""
GAINS = np.geomspace(2, 2000, 400)
"""The penalties that are scored, to find the one that matches the budget."""


def local_noise(values: Floats) -> float:
    """The sigma of the noise, from the steps between neighbours, which a change of level hardly touches."""
    steps, least = np.diff(present(values)), resolution(values)
    rough = residual_sigma(steps, least)
    # With jumps left out, the root mean square is steadier than the MAD, above all on whole numbers.
    ordinary = steps[np.abs(steps) < JUMP_SIGMAS * rough]
    exact = math.sqrt(np.mean(ordinary * ordinary)) if ordinary.size else 0.0
    return max(exact if exact > least else rough, least) / math.sqrt(2)


def long_run_noise(values: Floats) -> float:
    """`local_noise`, or more if neighbours move together, so that the mean of many rows strays further than it says."""
    seen, noise = present(values), local_noise(values)
    width = min(seen.size // MIN_BLOCKS, MAX_BLOCK)
    if width < 2:
        return noise
    means = seen[: seen.size // width * width].reshape(-1, width).mean(axis=1)
    pooled = mad(np.diff(means)) * math.sqrt(width / 2)
    return pooled if pooled > noise * (1 + POOLED_ERROR / math.sqrt(means.size)) else noise


def refuse_hold(task: Task) -> None:
    if task.hold:
        raise OffbeatError("This method takes each change as the new normal, so on_change cannot be 'hold'.")


def segmented(search: Callable[[Floats, float], list[int]], task: Task) -> Verdict:
    values = single_series(task)
    refuse_hold(task)
    seen = ~np.isnan(values)
    if (count := int(seen.sum())) < MIN_VALUES:
        raise OffbeatError(f"Segmentation needs at least {MIN_VALUES} values, not {count}.")
    periods = main_season(task, values)
    season = steady_season(values, periods, leave_out=True)
    plain = values - season
    noise = long_run_noise(plain[: task.reference] if seen[: task.reference].sum() >= MIN_VALUES else plain)
    nearby = rolling_median(plain, SPIKE_WINDOW, centred=True)
    plain = np.clip(plain, nearby - SPIKE_SIGMAS * noise, nearby + SPIKE_SIGMAS * noise)
    penalty = float(np.interp(task.threshold, _score(GAINS, count), GAINS))
    centre = np.nanmean(plain)
    edges = np.array([0, *search((plain - centre) / noise, penalty), values.size])

    sizes = np.add.reduceat(seen, edges[:-1], dtype=np.int64)
    levels = centre + np.add.reduceat(np.nan_to_num(plain - centre), edges[:-1]) / sizes
    gains = (np.diff(levels) / noise) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
    expected, score = np.repeat(levels, np.diff(edges)) + season, np.where(seen, 0.0, np.nan)
    tracker, findings = Tracker(task, values), []
    for index, (row, strength) in enumerate(zip(edges[1:-1].tolist(), _score(gains, count).tolist(), strict=True)):
        before, after = levels[index : index + 2].tolist()
        if tracker.matters(np.array([after]), np.array([before]), row)[0]:
            score[row] = max(strength, task.threshold)
            way, reason = direction_of(after, before), reasons.change("level", before, after)
            findings.append(
                Finding("change", row, row, row, score[row], way, values[row], before + season[row], reason)
            )
    reach = noise * gaussian(chance(task.threshold))
    return Verdict(expected, expected - reach, expected + reach, score, findings, periods)


def _score(gain: Floats, rows: int) -> Floats:
    """How rarely noise gains this much by one split, or twice as much by two splits around a stretch. Approximate."""
    gain = np.maximum(gain, GAINS[0])
    by_one = np.log(np.sqrt(gain / (2 * math.pi)) * 2 * math.log(rows) / rows) - gain / 2
    by_two = np.log(2 * np.sqrt(gain)) - gain
    return np.asarray(-np.logaddexp(by_one, by_two) / math.log(10))
