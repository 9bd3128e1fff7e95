"""Counters go to a method as rates, and its verdict comes back in the totals that the user knows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Flags, Floats
from offbeat._core.reasons import counted, counter_reason, rate_name
from offbeat._core.smoothing import median
from offbeat.preprocess.counter import COUNTER, LARGEST, is_coarse, whole_rates
from offbeat.preprocess.layout import Grid, has_value
from offbeat.preprocess.notes import Note
from offbeat.verdict import Finding, Verdict


class _Counter(NamedTuple):
    rate: Floats
    before: Floats
    """The reading from which each rate was measured, `elapsed` steps earlier."""
    elapsed: Floats
    resets: int
    falls: int

    @classmethod
    def recognise(cls, values: Floats, grid: Grid, named: bool) -> "_Counter | None":
        counters, out = np.zeros(1, COUNTER), np.empty((3, len(values)))
        counters["named"] = named
        values, ticks = np.require(values, requirements=["C", "W"]), np.require(grid.ticks, requirements=["C", "W"])
        missing, step = np.isnan(values), float(grid.step)
        spacing = median(np.diff(ticks[~missing]) / step) if missing.any() else 1.0
        coarse = is_coarse(step, grid.clock.kind == "time", grid.clock.kind == "number")
        if not whole_rates(counters, values, ticks, step, spacing, coarse, out):
            return None
        tally = counters[0]
        resets = int(tally["resets"]) if tally["named"] else 0
        return cls(out[0], out[1], out[2], resets, int(tally["falls"] + tally["resets"]) - resets)

    def total(self, rate: Floats) -> Floats:
        """What the counter would read on each row had it grown at this rate. An endless band stays so."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(np.isinf(rate), rate, np.clip(self.before + rate * self.elapsed, -LARGEST, LARGEST))


class Rates:
    """The counters among the channels of one series, each `named` as one or not. A plain series is channel 0."""

    def __init__(self, values: Floats, grid: Grid, named: Sequence[bool]) -> None:
        self._totals, self._step = values.reshape(len(values), -1), grid.duration
        self._counters = {
            channel: counter
            for channel, column in enumerate(self._totals.T)
            if (counter := _Counter.recognise(column, grid, named[channel]))
        }
        self.values = values
        """The values to judge."""
        self.rateless: Flags | None = None
        """The rows that have a reading, but nothing to judge."""
        if self._counters:
            self.values = values.copy()
            for channel, counter in self._counters.items():
                self.values.reshape(self._totals.shape)[:, channel] = counter.rate
            self.rateless = has_value(values) & ~has_value(self.values)

    def notes(self, channels: tuple[str, ...]) -> list[Note]:
        notes = []
        for channel, counter in self._counters.items():
            name = channels[channel] if channels else "This"
            had = counted(counter.resets, "reset") if counter.resets else "no reset"
            had += f", and fell {counted(counter.falls, 'time')} without one" if counter.falls else ""
            text = f"{name} is a counter, so its {rate_name(self._step)} was judged; it had {had}."
            notes.append(Note("counter", text))
        return notes

    def restore(self, verdict: Verdict) -> Verdict:
        """The verdict on the rates, as a verdict on the totals."""
        for channel, counter in self._counters.items():
            verdict = self._restore(verdict, self._totals[:, channel], channel, counter)
        return verdict

    def _restore(self, verdict: Verdict, totals: Floats, channel: int, counter: _Counter) -> Verdict:
        is_shown = np.ones(len(totals), dtype=np.bool_) if verdict.channel is None else verdict.channel == channel
        rateless = is_shown & np.isnan(counter.rate)
        expected, lower, upper = (
            np.where(rateless, totals, np.where(is_shown, counter.total(rate), rate))
            for rate in (verdict.expected, verdict.lower, verdict.upper)
        )

        def reworded(found: Finding) -> Finding:
            rate, before, total = (float(array[found.peak]) for array in (counter.rate, counter.before, totals))
            reason = counter_reason(found.reason, self._step, rate, before, total)
            return replace(found, value=total, expected=float(expected[found.peak]), reason=reason)

        if verdict.bands is not None:
            verdict.bands[:, :, channel] = counter.total(verdict.bands[:, :, channel])
        findings = [reworded(found) if is_shown[found.peak] else found for found in verdict.findings]
        return replace(verdict, expected=expected, lower=lower, upper=upper, findings=findings)
