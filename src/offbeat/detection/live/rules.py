"""The options, turned into what the kernels read: one record of settings, and a few fields of each row."""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.budget import Budget, live_default
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.records import FOREVER, IGNORED, MAX_PERIODS, NEVER, SETTINGS, Records
from offbeat.detection.context.limits import limits_of
from offbeat.detection.context.resampling import step_ticks
from offbeat.detection.events import Event, once_lasting
from offbeat.io.times.clock import FIRST_EPOCH, Clock
from offbeat.preprocess.holidays import holiday_flags
from offbeat.preprocess.settings import ignored_ranges, length_ticks, period_rows, since_tick

_YEARS = range(1500, 2500)  # among plain numbers, a reference of this size is a year and not a count of rows

Ignored = Callable[[Ints, Ints], Flags]
"""Says which rows to ignore, from their series' slots and their ticks."""


def check(options: Options) -> None:
    """Refuse what no data could make right, before any arrives."""
    if options.budget is not None:
        Budget.parse(options.budget).rows_per_event(durations.MINUTE)
    if durations.is_duration(options.since):
        raise OffbeatError("A live series has no end to count back from, so give since as a time.")
    if len(options.period or ()) > MAX_PERIODS:
        raise OffbeatError(f"A monitor follows at most {MAX_PERIODS} periods.")
    if options.holidays:
        holiday_flags(np.zeros(1, np.int64), options.holidays)


def _length(period: float | str) -> float:
    return durations.parse(period) if isinstance(period, str) else period


class Rules:
    """The options as they apply to data with this clock."""

    def __init__(self, options: Options, clock: Clock, now: int = NEVER) -> None:
        self.options, self.clock, self.dated = options, clock, clock.kind == "time"
        if options.holidays and not self.dated:
            raise OffbeatError("holidays needs dates or timestamps, and these rows have none.")
        self._threshold = cache(lambda step: self.budget(step).threshold(step if self.dated else None))
        # Both refuse a duration for rows without times, which must not wait until some have been learned.
        period_rows(options, 1 if self.dated else None)
        self._threshold(1)
        length_ticks(options, "min_duration", clock, 1)
        self._since, ranges = since_tick(options, clock, 0), ignored_ranges(options, clock)
        self._firsts, self._lengths = ranges[:, 0], ranges[:, 1] - ranges[:, 0] + 1
        self._earlier = np.cumsum(self._lengths) - self._lengths
        self.step, self.limits = step_ticks(options, clock), limits_of(options, clock)
        self.also_ignored: Ignored | None = None
        self.settings = self._settings()
        self.now = now

    @property
    def now(self) -> int:
        """The latest time that the caller has vouched for."""
        return int(self.settings["now"][0])

    @now.setter
    def now(self, tick: int) -> None:
        self.settings["now"] = tick

    def budget(self, step: int) -> Budget:
        if self.options.budget is None:
            return live_default(step if self.dated else None)
        return Budget.parse(self.options.budget)

    def thresholds(self, steps: Ints, series: Ints | int) -> Floats:
        """The budget as a score at each step, while the monitor has that many series."""
        if len(steps) == 1 or (len(steps) and (steps == steps[0]).all()):
            each = np.full(len(steps), self._threshold(int(steps[0])))
        else:
            distinct, which = np.unique(steps, return_inverse=True)
            each = np.array([self._threshold(step) for step in distinct.tolist()])[which]
        return each + np.log10(series) if self.options.budget_for == "all" and len(each) else each

    def mark(self, rows: Records) -> None:
        """Fill in what the calendar and the ignored ranges say about each row's time."""
        ticks = rows["tick"]
        if self.clock.zone or self.options.holidays:
            local = self.clock.local(ticks)
            rows["offset"] = local - ticks
            if self.options.holidays:
                rows["holiday"] = holiday_flags(local, self.options.holidays)
        if len(self._firsts):
            rows["excused"] = excused = self.excused(ticks)
            rows["is_ignored"] = excused > self.excused(ticks - 1)
        if self.also_ignored:
            rows["is_ignored"] |= self.also_ignored(rows["series"], rows["tick"])
        if len(self._firsts) or self.also_ignored:
            rows["status"][rows["is_ignored"]] = IGNORED

    def reported(self, events: Iterable[Event], step_of: Callable[[str], int] | None) -> list[Event]:
        """Those that reach past `since`, and that have lasted long enough if their steps are given."""
        kept = [event for event in events if event.end >= self._since]
        if not self.options.min_duration or step_of is None:
            return kept
        steps = [step_of(event.series) for event in kept]
        leasts = [length_ticks(self.options, "min_duration", self.clock, step) for step in steps]
        return list(filter(None, map(once_lasting, kept, leasts, steps)))

    def excused(self, ticks: Ints) -> Ints:
        """The ticks up to each that lie in ignored ranges."""
        if not len(self._firsts):
            return np.zeros(len(ticks), np.int64)
        last = np.maximum(np.searchsorted(self._firsts, ticks, side="right") - 1, 0)
        excused: Ints = self._earlier[last] + np.clip(ticks - self._firsts[last] + 1, 0, self._lengths[last])
        return excused

    def _settings(self) -> Records:
        options, settings = self.options, np.zeros(1, SETTINGS)
        settings["dated"], settings["numbered"] = self.dated, self.clock.kind == "number"
        settings["fills_absent"] = options.fills_absent
        settings["finds_periods"] = settings["uses_calendar"] = options.period is None
        settings["chooses"] = True
        settings["holds"] = options.on_change == "hold"
        settings["rises"], settings["falls"] = options.direction != "down", options.direction != "up"
        settings["min_change"], settings["min_share"] = options.min_absolute, options.min_share
        if isinstance(options.min_duration, str):
            settings["min_ticks"] = durations.parse(options.min_duration)
        else:
            settings["min_rows"] = math.ceil(options.min_duration or 0)
        settings["reference_rows"], settings["reference_tick"] = self._reference()
        # Periods in rows come first, as they are likelier to be the shorter.
        for index, period in enumerate(sorted(options.period or (), key=_length)):
            if isinstance(period, str):
                settings["period_ticks"][0, index] = durations.parse(period)
            else:
                settings["period_rows"][0, index] = period
        return settings

    def _reference(self) -> tuple[int, int]:
        """The rows in the reference and its last tick, one of which is without end."""
        reference = self.options.reference
        if reference is None or reference == 0:
            return FOREVER, FOREVER
        is_year = self.clock.kind == "number" and reference in _YEARS
        if isinstance(reference, str) or reference >= FIRST_EPOCH or is_year:
            return FOREVER, self.clock.tick(reference)
        if reference < 0 or not float(reference).is_integer():
            raise OffbeatError(f"reference must be a whole number of leading rows, or a time, not {reference}.")
        return int(reference), FOREVER
