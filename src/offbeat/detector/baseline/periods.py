"""Which seasons a series is offered: the user's, or else the calendar's and those that its autocorrelation shows."""

import math

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper
from offbeat._core.durations import DAY, HOUR, MINUTE, MONTH, WEEK, YEAR
from offbeat._core.records import MAX_PERIODS, Record, Records
from offbeat.detector.baseline.correlogram import LAGS, observe, strongest_period
from offbeat.detector.baseline.history import MONTH_DAYS
from offbeat.detector.baseline.seasons import IN_USE, MOST_VOTES, VOTES, start_season

RINGS = 3
"""Of the calendar's cycles, of its dates, and of other periods. Each holds what those before it leave."""
CYCLES, DATES, OTHERS = range(RINGS)
SEASONS = 2 * RINGS
"""Two to a ring, of which the longer stands in for the shorter."""
LIVE_CELLS = 11_264
SHARES = (0.545, 0.2, 0.255)  # of the cells: a little over three weeks of five minutes, and three months of hours
FINEST_SLOT = 5 * MINUTE
FEWEST_CYCLES = 4.05  # that a ring holds of a period that was given
POOLING = 8  # the rows in a sample of the second correlogram
SAME_PERIOD = 0.03


@helper(counted=False)
def lay_out(baseline: Record, settings: Record, tick: int, cells: int) -> None:
    """Share the cells among the rings, and start the seasons that are known beforehand."""
    step, rings, seasons = baseline.step, baseline.rings, baseline.seasons
    has_calendar = settings.dated and settings.uses_calendar and 2 * step <= YEAR
    for index in range(RINGS):
        ring = rings[index]
        ring.width, ring.origin = step, tick - step // 2
        ring.first_cell = 0 if index == 0 else rings[index - 1].first_cell + rings[index - 1].cells
        ring.cells = int(cells * (1 / RINGS if settings.foresees else SHARES[index]))
    if has_calendar:
        cycles, dates = rings[CYCLES], rings[DATES]
        cycles.width = step if settings.foresees else max(step, FINEST_SLOT)
        if 2 * step <= DAY:
            start_season(seasons[0], CYCLES, DAY / cycles.width, MOST_VOTES)
            start_season(seasons[1], CYCLES, WEEK / cycles.width, VOTES)
        elif 2 * step <= WEEK:
            start_season(seasons[0], CYCLES, WEEK / step, VOTES)
            start_season(seasons[1], CYCLES, 52 * WEEK / step, VOTES)
        else:
            start_season(seasons[0], CYCLES, YEAR / step, VOTES)
        if 2 * step <= WEEK:
            dates.by_date, dates.width = True, DAY / max(DAY // max(step, HOUR), 1)
            start_season(seasons[2], DATES, MONTH_DAYS * DAY / dates.width, VOTES)
            if dates.width == DAY:
                start_season(seasons[3], DATES, 12.0 * MONTH_DAYS, VOTES)
    _give(baseline, settings, OTHERS if has_calendar else CYCLES)
    if settings.finds_periods and not has_calendar:
        rings[OTHERS].first_cell, rings[OTHERS].cells = 0, cells
    for index in range(RINGS):
        ring = rings[index]
        if seasons[2 * index].period == 0 and not (index == OTHERS and settings.finds_periods):
            ring.cells = 0
        ring.pooled, ring.newest = ring.width / step, -(2**62)


@helper(counted=False)
def _give(baseline: Record, settings: Record, first_ring: int) -> None:
    """Start the given periods, shortest first. One that a shorter divides shares that one's ring."""
    place, shorter = 2 * first_ring, 0.0
    for index in range(MAX_PERIODS):
        ticks = settings.period_ticks[index] + settings.period_rows[index] * baseline.step
        is_multiple = shorter > 0 and abs(ticks / shorter - round(ticks / shorter)) < SAME_PERIOD
        place += place % 2 == 1 and not is_multiple and place + 1 < SEASONS
        if ticks == 0 or place == SEASONS:
            break
        ring, before = baseline.rings[place // 2], baseline.seasons[place - place % 2]
        width = ring.width
        if not settings.foresees:
            ring.width = max(width, baseline.step * math.ceil(FEWEST_CYCLES * ticks / baseline.step / ring.cells))
        before.period *= width / ring.width
        start_season(baseline.seasons[place], place // 2, ticks / ring.width, MOST_VOTES if ticks == DAY else VOTES)
        place, shorter = place + 1, ticks


@helper(counted=False)
def search(baseline: Record, value: float) -> None:
    """Learn what the calendar leaves of a row, and now and then look for a short period and a long one in that."""
    for index in range(2):
        pooling = POOLING if index else 1
        if not observe(baseline.correlograms[index], value, pooling):
            continue
        season, short = baseline.seasons[2 * OTHERS + index], baseline.seasons[2 * OTHERS].period
        rows = pooling * strongest_period(baseline.correlograms[index])
        whole = short if index and short > 0 else 1.0
        if abs(rows - whole * round(rows / whole)) < (SAME_PERIOD / 3 if index else SAME_PERIOD / 20) * rows:
            rows = whole * round(rows / whole)
        if rows < (LAGS * 0.9 if index else 2) or _is_known(baseline, rows):
            continue
        if abs(rows - season.period) < SAME_PERIOD * rows:
            season.period = rows
        elif season.period == 0 or (season.trust < 2 * IN_USE and season.rows > 2 * season.period):
            start_season(season, OTHERS, rows, VOTES)


@helper(counted=False)
def _is_known(baseline: Record, rows: float) -> bool:
    for index in range(2):
        if abs(baseline.seasons[index].period * baseline.rings[CYCLES].pooled - rows) < 3 * SAME_PERIOD * rows:
            return True
    return False


def periods_in_use(baselines: Records) -> Floats:
    """For each baseline, the rows in each of its seasons that has earned its place, and else 0."""
    seasons, rings = baselines["seasons"], baselines["rings"]
    rows = seasons["period"] * np.repeat(rings["pooled"], 2, axis=-1)
    rows[..., 2 * DATES : 2 * OTHERS] *= np.where(rings["by_date"][..., DATES, None], MONTH / MONTH_DAYS / DAY, 1)
    is_yearly = seasons["period"][..., 1] * rings["width"][..., CYCLES] == 52 * WEEK  # which keeps the weekday
    rows[..., 1] *= np.where(is_yearly, YEAR / (52 * WEEK), 1)
    return np.where(seasons["trust"] > IN_USE, rows, 0.0)


def in_use(baselines: Records) -> tuple[float, ...]:
    return tuple(sorted(set(periods_in_use(baselines).ravel().tolist()) - {0.0}))
