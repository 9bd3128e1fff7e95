"""The seasons that a classic method is given, since none of them finds its own."""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.errors import OffbeatError
from offbeat.expected import seasonal_profile
from offbeat.scale import rolling_median
from offbeat.seasons import find_periods
from offbeat.verdict import Task

AMPLE_CYCLES = 4
MIN_LEVEL_ROWS = 101


def single_series(task: Task) -> Floats:
    if task.values.ndim != 1:
        raise OffbeatError("This method judges one series at a time; drop joint, or choose a method such as 'pca'.")
    return task.values


def periods_of(task: Task, values: Floats, *, required: bool = False) -> tuple[float, ...]:
    """The user's seasons, or those that the values show, shortest first. One that is required may be the calendar's."""
    periods = tuple(sorted(find_periods(values, task.calendar_periods) if task.periods is None else task.periods))
    if periods or not required:
        return periods
    calendar = [period for period in task.calendar_periods if AMPLE_CYCLES * period <= values.size]
    if not calendar:
        raise OffbeatError("This method needs a season, and none was found; give its length as period.")
    return (max(calendar),)


def main_period(periods: tuple[float, ...], rows: int) -> float:
    """For a method that takes one season: the longest with cycles enough to learn, as it contains the shorter ones."""
    return max((period for period in periods if AMPLE_CYCLES * period <= rows), default=periods[0])


def main_season(task: Task, values: Floats) -> tuple[float, ...]:
    """The `main_period` alone, or nothing if there is no season."""
    periods = periods_of(task, values)
    return (main_period(periods, values.size),) if periods else ()


def steady_season(values: Floats, periods: tuple[float, ...], *, leave_out: bool) -> Floats:
    """The seasonal part of each row, or zeros, for a method that assumes a level. Steps in level do not bend it."""
    if not periods:
        return np.zeros(values.size)
    period = main_period(periods, values.size)
    rough = seasonal_profile(values - rolling_median(values, round(period) * AMPLE_CYCLES, centred=True), period)
    level = rolling_median(values - rough, max(round(period), MIN_LEVEL_ROWS), centred=True)
    return np.nan_to_num(seasonal_profile(values - level, period, leave_out=leave_out))
