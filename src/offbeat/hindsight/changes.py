"""The lasting changes of a series: of its level, trend, season and noise."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from offbeat.arrays import Floats, Ints
from offbeat.hindsight.breaks import find_breaks, onset, segments, switch_row
from offbeat.hindsight.lines import Break
from offbeat.smoothing import (
    bridged,
    cells,
    median,
    middles,
    quantile,
    quantiles,
    sampled,
    sigma_of,
    slow_level,
    whiteness,
)

Aspect = Literal["level", "trend", "season", "noise"]

LEAST_LEVEL_STEP = 0.4
LEAST_NOISE_RATIO = 1.5
"""Long series prove smaller changes than these, in sigmas and as a ratio, which nobody would call changes."""
WANDER_ALLOWANCE = 1.6
"""What is added to both where the noise moves in waves, as such series often settle a little higher or lower."""
BEND_STEPS = 5
"""A new trend must lead this many least steps away from the old one."""
LEVEL_STAYS = 8
"""The noise is what a level that is smooth over this many shortest regimes leaves."""
SWING_STAYS = 3
"""A routine swing comes round within this many shortest regimes."""
LARGEST_SUPPORT = 8.0
"""The log likelihood that one row may give to a new noise."""
LEAST_SEASON_SHARE, LEAST_SEASON_SIGMAS = 0.25, 1.5
"""A new season differs from the old by this share of its size, and by this many sigmas of its cycles."""
SEASON_STAY = 4
"""Cycles that a new season must last."""
PHASES = 24
"""Cycles are compared by about this many medians each."""


@dataclass(frozen=True)
class Change:
    """A new regime from `row` on. For a season, `before` and `after` are the heights of its swing."""

    aspect: Aspect
    row: int
    gain: float
    before: float
    after: float


@dataclass(frozen=True)
class Excursion:
    """The rows between a change and the one that undoes it, with the weaker gain of the two."""

    first: int
    stop: int
    gain: float


def regimes_of(rows: int, changes: list[Change]) -> list[slice]:
    return segments(rows, [change.row for change in changes])


def level_changes(deseasoned: Floats, stay: int, least_noise: float) -> list[Change]:
    """Steps and bends of the level."""
    breaks = find_breaks(deseasoned, stay, least_noise)
    if not breaks:
        return []
    regimes = segments(len(deseasoned), [found.row for found in breaks])
    residual = np.concatenate([deseasoned[part] - slow_level(deseasoned[part], LEVEL_STAYS * stay) for part in regimes])
    sigma = max(sigma_of(sampled(residual), 0.8), least_noise)
    least = sigma * (LEAST_LEVEL_STEP + WANDER_ALLOWANCE * (1 - whiteness(residual)))
    changes = []
    for found, (earlier, later) in zip(breaks, pairwise(regimes), strict=True):
        horizon = min(earlier.stop - earlier.start, later.stop - later.start)
        if found.stepped and abs(found.jump) > least:
            changes.append(Change("level", found.row, found.gain, found.before[0], found.after[0]))
        elif abs(found.after[1] - found.before[1]) * horizon > BEND_STEPS * least:
            changes.append(Change("trend", found.row, found.gain, found.before[1], found.after[1]))
    return changes


def is_routine(change: Change, values: Floats, stay: int) -> bool:
    """Whether a step is one of many that leave the series' range as it was, as a thermostat's or a sawtooth's are."""
    width, step = SWING_STAYS * stay, abs(change.after - change.before)
    starts = range(change.row - 2 * width, change.row + 2 * width, width)
    # At an end of the series, the stretches slide inwards.
    inwards = max(-starts[0], 0) + min(len(values) - starts[-1] - width, 0)
    stretches = (values[max(start + inwards, 0) : start + inwards + width] for start in starts)
    lows, highs = np.transpose([quantiles(stretch, (0.05, 0.95)) for stretch in stretches])
    return change.aspect == "level" and max(np.ptp(lows), np.ptp(highs)) < step / 2 < 0.75 * (highs - lows).min()


def noise_changes(residual: Floats, stay: int, least_noise: float) -> list[Change]:
    """Steps in the size of the residuals. Their square roots are nearly Gaussian."""
    steps = [found for found in find_breaks(np.sqrt(np.abs(residual)), stay, np.sqrt(least_noise)) if found.stepped]
    if not steps:
        return []
    least = LEAST_NOISE_RATIO + WANDER_ALLOWANCE * (1 - whiteness(residual))
    changes = []
    for found in steps:
        # For Gaussian noise, the square of the typical root is two thirds of sigma.
        before, after = (max(1.5 * max(line[0], 0) ** 2, least_noise) for line in (found.before, found.after))
        if max(after / before, before / after) > least:
            row = _noise_onset(residual, found.row, stay, before, after)
            changes.append(Change("noise", row, found.gain, before, after))
    return changes


def _noise_onset(residual: Floats, near: int, stay: int, before: float, after: float) -> int:
    """The likeliest first row of the new noise. A large residual tells far more than its square root shows."""
    first = max(near - stay // 4, 1)
    squares = residual[first : min(near + stay // 4 + 1, len(residual) - 1)] ** 2
    support = np.log(before / after) + squares * (before**-2 - after**-2) / 2
    return first + onset(support, LARGEST_SUPPORT)


def season_changes(detrended: Floats, period: float) -> list[Change]:
    """Steps in the one direction along which the cycles differ most, be it height, timing or form."""
    count = int(len(detrended) / period)
    if count < 2 * SEASON_STAY + 2:
        return []
    starts = np.round(np.arange(count) * period).astype(np.int64)
    cycles = detrended[np.minimum(starts[:, None] + np.arange(int(period)), len(detrended) - 1)]
    width = max(int(period) // PHASES, 1)
    table = middles(cycles[:, : int(period) // width * width].reshape(-1, width)).reshape(count, -1)
    departures = np.nan_to_num(table - middles(table.T))
    limit = 2 * quantile(np.abs(departures), 0.9)
    departures = np.clip(departures - departures.mean(axis=1, keepdims=True), -limit, limit)
    # `eigh` would wake BLAS's threads, which then spin on the cores that other series need.
    direction = np.linalg.svd(departures.T @ departures)[0][:, 0]
    steps = [found for found in find_breaks(departures @ direction, SEASON_STAY, limit / 100) if found.stepped]
    return [change for found in steps if (change := _season_change(found, cycles, starts))]


def _season_change(found: Break, cycles: Floats, starts: Ints) -> Change | None:
    """The change, if the cycles on either side agree with one another much better than with the other side's."""
    earlier, later = cycles[: found.row][-2 * SEASON_STAY :], cycles[found.row :][: 2 * SEASON_STAY]
    before, after = bridged(middles(earlier.T)), bridged(middles(later.T))
    difference = float(np.std(after - before))
    sigma = 1.5 * max(median(np.abs(earlier - before)), median(np.abs(later - after)))
    if difference < max(LEAST_SEASON_SHARE * max(before.std(), after.std()), LEAST_SEASON_SIGMAS * sigma):
        return None
    around = cycles[found.row - 1 : found.row + 1].ravel()
    row = int(starts[found.row - 1]) + switch_row(around, np.tile(before, 2), np.tile(after, 2))
    swings = (np.ptp(middles(cells(profile, max(len(profile) // PHASES, 1)))) for profile in (before, after))
    return Change("season", row, found.gain, *map(float, swings))


def without_excursions(changes: list[Change], longest: int) -> tuple[list[Change], list[Excursion]]:
    """The changes that last, and the stretches between those that are undone within `longest` rows."""
    lasting, excursions, index = [], [], 0
    while index < len(changes):
        change = changes[index]
        back = returns(change, changes[index + 1 :])
        if back is None or back.row - change.row > longest:
            lasting.append(change)
            index += 1
        else:
            excursions.append(Excursion(change.row, back.row, min(change.gain, back.gain)))
            index = changes.index(back, index) + 1
    return lasting, excursions


def returns(change: Change, later: list[Change]) -> Change | None:
    """The first later change after which most of this one is undone."""
    step = net = change.after - change.before
    for other in later:
        if other.aspect == change.aspect:
            net += other.after - other.before
            if abs(net) < abs(step) / 2:
                return other
    return None
