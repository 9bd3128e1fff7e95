"""CUSUM and BOCPD as methods: each watches the present regime, and starts afresh when it ends."""

import math
from abc import abstractmethod
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from offbeat._core import reasons
from offbeat._core.arrays import Floats
from offbeat._core.errors import OffbeatError
from offbeat.change import Bocpd, Cusum
from offbeat.expected import LocalLevel
from offbeat.recipes.baselines import FOR_EVER
from offbeat.recipes.limits import RAREST, chance
from offbeat.recipes.seasons import main_season, steady_season
from offbeat.recipes.segments import MIN_VALUES, local_noise, long_run_noise, refuse_hold
from offbeat.recipes.stream import Causal, FittedMethod
from offbeat.recipes.tracker import Tracker
from offbeat.scale.quantiles import present
from offbeat.threshold import gaussian
from offbeat.verdict import Finding, Task, Verdict, direction_of

FIRST_BLOCK, BLOCK = 32, 1024
"""Rows judged ahead of knowing whether the regime lasts: few while it is young, as those past its end are wasted."""
REMEMBERED = 1024
"""Rows kept to describe a change."""
FURTHEST_Z = 3.5
"""Clipping here keeps a lone spike from passing for a change."""
LEAST_SCORE = 1.0
SUREST_RUN_LENGTH = 12
"""The log10 of the longest run length that the Markov chain is trusted to give."""
HAZARDS = (1e-100, 0.02)
"""Outside these, BOCPD's newest run would underflow, or its runs would be too short to learn a level."""


class RegimeWatch(FittedMethod):
    """Feeds a chart with each row's distance from the mean of its regime so far, as in Hawkins (1987).

    Those distances are independent however young the regime is, so the chart's false-alarm rate holds throughout.
    """

    def __init__(self, task: Task) -> None:
        history = task.values[: task.reference or None]
        if np.count_nonzero(~np.isnan(history)) < MIN_VALUES:
            raise OffbeatError(f"A chart needs at least {MIN_VALUES} values, to learn their noise.")
        self._task, self._threshold = task, max(task.threshold, LEAST_SCORE)
        self._periods = main_season(task, history)
        cycle = math.ceil(max(self._periods, default=1))
        self._season = steady_season(history, self._periods, leave_out=False)[:cycle]
        self._noise = self._measure_noise(history - steady_season(history, self._periods, leave_out=True))
        self._recent = np.empty((2, 0))
        self.tracker = Tracker(task, history)
        self._fresh_chart = self._new_chart()
        self._restart(0)

    @abstractmethod
    def _measure_noise(self, values: Floats) -> float: ...

    @abstractmethod
    def _new_chart(self) -> Any: ...

    @abstractmethod
    def _score(self, result: Any) -> Floats: ...

    def _restart(self, row: int) -> None:
        self._level = LocalLevel(variances={"noise": self._noise**2, "level": 0}, patience=FOR_EVER)
        self._chart, self._regime_start = deepcopy(self._fresh_chart), row

    def update(self, values: Floats) -> Verdict:
        offset = self.tracker.rows
        season = self._season[((offset + np.arange(values.size)) % max(self._periods, default=1)).astype(np.int64)]
        expected, score = np.empty((2, values.size))
        alarm, findings, row = np.zeros(values.size, np.bool_), [], 0
        while row < values.size:
            block = slice(row, row + min(FIRST_BLOCK + 4 * (offset + row - self._regime_start), BLOCK))
            plain = values[block] - season[block]
            forecast = self._level.update(plain)
            result = self._chart.update(np.clip(forecast.z, -FURTHEST_Z, FURTHEST_Z))
            expected[block], score[block] = forecast.expected + season[block], self._score(result)
            taken = int(result.alarm.argmax()) + 1 if result.alarm.any() else result.alarm.size
            self._recent = np.hstack([self._recent, [plain[:taken], forecast.expected[:taken]]])[:, -REMEMBERED:]
            row += taken
            if result.alarm.any():
                first = self._regime_start + int(result.start[taken - 1])
                strength = max(float(score[row - 1]), self._task.threshold)
                found = self._describe(first, offset + row - 1, strength, values[row - 1], expected[row - 1])
                alarm[row - 1] = bool(found)
                findings += found
                self._restart(offset + row)
        self.tracker.rows += values.size
        reach = self._noise * gaussian(chance(self._threshold))
        score[np.isnan(score) & ~np.isnan(values)] = 0.0  # A regime's first row sets its level, and is no evidence.
        score = self.tracker.settle(score, alarm)
        return Verdict(expected, expected - reach, expected + reach, score, findings, self._periods)

    def _describe(self, first: int, last: int, score: float, value: float, expected: float) -> list[Finding]:
        recent, levels = self._recent[:, -(last - first + 1) :]
        before = float(present(levels)[0])
        errors = present(recent) - before
        shift, spread = float(errors.mean()), math.sqrt(np.mean(errors * errors))
        if isinstance(self._chart, Bocpd) and abs(shift) < spread / 2:
            what, before, after = "noise", self._noise, spread or self._noise
            self._noise = after
            matters = self._task.direction in ("both", direction_of(after, before))
            matters &= abs(after - before) >= self._task.min_change
        else:
            what, after = "level", before + shift
            matters = bool(self.tracker.matters(np.array([after]), np.array([before]), last)[0])
        reason, way = reasons.change(what, before, after), direction_of(after, before)
        return [Finding("change", first, last, last, score, way, value, expected, reason)] if matters else []


@lru_cache
def _cusum_h(threshold: float) -> float:
    return Cusum(arl0=10.0**threshold).h


class CusumWatch(RegimeWatch):
    def _measure_noise(self, values: Floats) -> float:
        return long_run_noise(values)

    def _new_chart(self) -> Cusum:
        return Cusum(h=_cusum_h(min(self._threshold, SUREST_RUN_LENGTH)))

    def _score(self, result: Any) -> Floats:
        # Each unit of the sum multiplies the rows between false alarms by exp(2k).
        slope = 2 * self._chart.k / math.log(10)
        return np.asarray(np.maximum(self._threshold + slope * (result.statistic - self._chart.h), 0.0))


class BocpdWatch(RegimeWatch):
    """The odds of a change, over the hazard, are at most the rows to expect between false alarms (Shiryaev, 1963)."""

    ODDS = 19.0

    def _measure_noise(self, values: Floats) -> float:
        return local_noise(values)

    def _new_chart(self) -> Bocpd:
        hazard = float(np.clip(self.ODDS * 10.0**-self._threshold, *HAZARDS))
        return Bocpd(hazard, confidence=self.ODDS / (1 + self.ODDS))

    def _score(self, result: Any) -> Floats:
        changed = np.clip(result.probability, RAREST, 1 - 1e-16)
        return np.asarray(np.maximum(self._threshold + np.log10(changed / (1 - changed) / self.ODDS), 0.0))


@dataclass(frozen=True)
class ControlChart(Causal):
    watch: type[RegimeWatch]

    def check(self, task: Task) -> None:
        super().check(task)
        refuse_hold(task)

    def fit(self, task: Task) -> FittedMethod:
        return self.watch(task)
