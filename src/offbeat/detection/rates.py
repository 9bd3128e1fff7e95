"""Counters go to a method as rates, and its verdict comes back in the totals that the user knows."""

from dataclasses import replace

import numpy as np

from offbeat import durations, reasons
from offbeat.arrays import Floats
from offbeat.preprocess.counters import Counter
from offbeat.preprocess.layout import Grid
from offbeat.preprocess.notes import Note
from offbeat.reasons import counted
from offbeat.verdict import Finding, Task, Verdict

_FALL_MARGIN = 1.0
"""No chance explains a counter that falls, so it scores at least this far above the threshold."""


class Rates:
    """The counters among the channels of one series. A plain series is channel 0."""

    def __init__(self, values: Floats, grid: Grid) -> None:
        self._totals = values.reshape(len(values), -1)
        # Totals by the day or year, such as a population, rise for reasons of their own.
        needs_reset = grid.duration >= durations.DAY if grid.duration else grid.clock.kind == "number"
        self._counters = {
            channel: counter
            for channel, column in enumerate(self._totals.T)
            if (counter := Counter.recognise(column, grid.ticks, grid.step, needs_reset=needs_reset))
        }
        self._per = "row" if grid.duration is None else durations.describe(grid.duration).removeprefix("1 ")
        self.values = values
        """The values to judge."""
        if self._counters:
            self.values = values.copy()
            for channel, counter in self._counters.items():
                self.values.reshape(self._totals.shape)[:, channel] = counter.rate

    def notes(self, channels: tuple[str, ...]) -> list[Note]:
        notes = []
        for channel, counter in self._counters.items():
            name, judged = channels[channel] if channels else "This", f"so its rate per {self._per} was judged"
            if counter.is_habitual:
                notes.append(Note("counter", f"{name} nearly always rises, {judged}, falls included."))
            else:
                resets = counted(counter.resets, "reset") if counter.resets else "no reset"
                notes.append(Note("counter", f"{name} is a counter, {judged}; it had {resets}."))
        return notes

    def restore(self, verdict: Verdict, task: Task) -> Verdict:
        """The verdict on the rates, as a verdict on the totals."""
        for channel, counter in self._counters.items():
            verdict = self._restore(verdict, task, channel, counter)
        return verdict

    def _restore(self, verdict: Verdict, task: Task, channel: int, counter: Counter) -> Verdict:
        totals = self._totals[:, channel]
        is_shown = np.ones(len(totals), dtype=np.bool_) if verdict.channel is None else verdict.channel == channel
        # A first row, a reset or a return has no rate to doubt.
        rateless = is_shown & np.isnan(counter.rate) & ~np.isnan(totals)
        expected, lower, upper = (
            np.where(rateless, totals, np.where(is_shown, counter.total(rate), rate))
            for rate in (verdict.expected, verdict.lower, verdict.upper)
        )
        score = np.where(rateless & np.isnan(verdict.score), 0.0, verdict.score)
        findings = [
            replace(
                finding,
                value=float(totals[finding.peak]),
                expected=float(expected[finding.peak]),
                reason=f"rate per {self._per}: {finding.reason}",
            )
            if is_shown[finding.peak]
            else finding
            for finding in verdict.findings
        ]
        for row in counter.falls.tolist() if task.direction != "up" and not counter.is_habitual else ():
            before, after = float(counter.previous[row]), float(totals[row])
            if before - after < max(task.min_change, task.min_share * before):
                continue
            score[row] = np.fmax(score[row], task.threshold + _FALL_MARGIN)
            reason = "counter fell from {} to {}, which is no reset".format(*reasons.figures(before, after))
            names = task.channels[channel : channel + 1]
            fall = Finding("point", row, row, row, float(score[row]), "down", after, before, reason, channels=names)
            findings = _with_fall(findings, fall)
        return replace(verdict, expected=expected, lower=lower, upper=upper, score=score, findings=findings)


def _with_fall(findings: list[Finding], fall: Finding) -> list[Finding]:
    """The findings with this fall among them, taking in those that touch it, such as the rise that undoes it."""
    kept = []
    for other in findings:
        if other.kind != "change" and other.first - 1 <= fall.peak <= other.last + 1:
            first, last = min(other.first, fall.first), max(other.last, fall.last)
            fall = replace(fall, first=first, last=last, score=max(other.score, fall.score))
        else:
            kept.append(other)
    return [*kept, fall]
