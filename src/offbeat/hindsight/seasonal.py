"""A series' seasons: their lengths, the clock that they keep, and their part of the expected value."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from offbeat.arrays import Floats
from offbeat.hindsight.changes import Change, season_changes
from offbeat.hindsight.clock import Clock
from offbeat.seasons import cycle_mean, detrended, find_periods, seasonal_part
from offbeat.smoothing import distance, median, quantile, sampled, slow_level
from offbeat.verdict import Task

LEAST_GAIN = 0.05
GAIN_CYCLES = 7
"""One odd cycle disturbs the heights of two, which a median over this many outvotes."""


@dataclass(frozen=True)
class Seasons:
    periods: tuple[float, ...]
    clock: Clock
    on_calendar: bool
    """Whether they keep time. A free cycle, such as a heartbeat, slips now and then without that being news."""
    cyclic: Floats
    """The values less their mean over the longest cycle."""
    rough: Floats
    """A first seasonal part, fitted to `cyclic`."""

    @classmethod
    def find(cls, values: Floats, task: Task) -> Self:
        """The seasons by whichever clock predicts better."""
        bounded = _bounded(values)
        clocks = [np.arange(len(values))] + ([] if task.local_rows is None else [task.local_rows])
        fits = [cls._by_clock(bounded, Clock.of(ticks), task) for ticks in clocks]
        return min(fits, key=lambda fit: distance(fit.cyclic, fit.rough))

    @classmethod
    def _by_clock(cls, values: Floats, clock: Clock, task: Task) -> Self:
        periods = task.periods
        if periods is None:
            periods = find_periods(clock.arranged(values), task.calendar_periods)
        periods = tuple(sorted(period for period in periods if 2 * period <= len(values)))
        on_calendar = bool(periods) and (task.periods is not None or not set(periods).isdisjoint(task.calendar_periods))
        cyclic = detrended(values, max(periods, default=len(values)))
        return cls(periods, clock, on_calendar, cyclic, _profile(cyclic, clock, periods))

    def cyclic_within(self, values: Floats, regimes: list[slice]) -> Floats:
        """`cyclic` with each regime detrended by itself."""
        bounded = _bounded(values)
        return np.concatenate([detrended(bounded[regime], self.periods[-1]) for regime in regimes])

    def part(self, cyclic: Floats, regimes: list[slice], forms: list[slice], window: int) -> Floats:
        """The seasonal part, with a height of its own in each of the `regimes`, and a form in each of the `forms`."""
        gain = self._gain(cyclic, regimes, window)
        even = cyclic / gain
        profile: Floats = np.concatenate(
            [_profile(even[form], self.clock.within(form), self.periods) for form in forms]
        )
        return gain * profile

    def changes(self, cyclic: Floats) -> list[Change]:
        """The changes of the longest season that has cycles enough to show them."""
        period = max((period for period in self.periods if len(cyclic) >= 10 * period), default=self.periods[0])
        found = season_changes(self.clock.arranged(cyclic), period)
        rows = self.clock.rows_at([change.row for change in found])
        return [replace(change, row=row) for change, row in zip(found, rows, strict=True)]

    def _gain(self, cyclic: Floats, regimes: list[slice], window: int) -> Floats:
        """The height of the swing at each row. Where traffic grows or jumps, its season grows or jumps with it."""
        size = np.abs(cyclic)
        if not median(sampled(size)) > 2 * median(np.abs(sampled(cyclic - self.rough))):
            return np.ones(len(cyclic))
        size = np.minimum(size, 2 * quantile(sampled(size), 0.98))
        period = self.periods[-1]
        window = max(window, int(GAIN_CYCLES * period))
        gain = np.concatenate([slow_level(cycle_mean(size[part], period), window) for part in regimes])
        return np.maximum(gain / median(sampled(size)), LEAST_GAIN)


def _bounded(values: Floats) -> Floats:
    """A wild value would drag the mean of its whole cycle along."""
    limit = 10 * max(quantile(np.abs(sampled(values)), 0.99), 1)
    return np.clip(values, -limit, limit)


def _profile(cyclic: Floats, clock: Clock, periods: tuple[float, ...]) -> Floats:
    return clock.by_row(seasonal_part(clock.arranged(cyclic), periods))
