"""From alarms on rows to findings, under the user's options, in any chunks."""

import math

import numpy as np

from offbeat._core import reasons
from offbeat._core.arrays import Flags, Floats
from offbeat._core.checks import signs
from offbeat.verdict import Finding, Kind, Task, direction_of

FIRST, LAST, PEAK, SCORE, VALUE, EXPECTED, ALARMS, VALUES, EXPECTATIONS = range(9)

QUIET_ROWS = 5
"""Alarms with no more quiet rows than this between them are one event."""
BRIEF = 3
"""More alarms than this make a stretch."""
USUAL_QUANTILES = (0.001, 0.999)


class Tracker:
    """Holds the one event that may still grow. One of `lasting` alarms or more is a change of level."""

    def __init__(self, task: Task, normal: Floats, *, quiet: int = QUIET_ROWS, lasting: float = math.inf) -> None:
        self._task, self._quiet, self._lasting = task, quiet, lasting
        self._usual = np.nanquantile(normal, USUAL_QUANTILES) if np.isfinite(normal).any() else np.zeros(2)
        self.rows = 0
        self.forget()

    def forget(self) -> None:
        """Drop the open event."""
        self._event = np.empty(0)

    def matters(self, values: Floats, expected: Floats, row: int) -> Flags:
        """Which departures, from this row on, the options let through. On a holiday, any usual value will do."""
        task, departure = self._task, values - expected
        allowed = np.abs(departure) >= np.maximum(task.min_change, task.min_share * np.abs(expected))
        if task.direction != "both":
            allowed &= signs(task.direction)[0] * departure > 0
        if task.holidays is not None and row + values.size <= task.holidays.size:
            allowed &= ~task.holidays[row : row + values.size] | (values < self._usual[0]) | (values > self._usual[1])
        return allowed

    def settle(self, score: Floats, alarm: Flags) -> Floats:
        """Scores that reach the threshold on the alarms, and nowhere else."""
        threshold = self._task.threshold
        # The margin survives a score's being stored in fewer bits.
        return np.where(alarm, np.maximum(score, threshold), np.minimum(score, threshold * (1 - 1e-6)))

    def update(self, values: Floats, expected: Floats, score: Floats, alarm: Flags) -> tuple[Floats, list[Finding]]:
        """The settled scores, and the findings that these rows open, extend or close."""
        alarm = alarm & self.matters(values, expected, self.rows)
        score = self.settle(score, alarm)
        rows, findings = np.flatnonzero(alarm), []
        for group in np.split(rows, np.flatnonzero(np.diff(rows) > self._quiet + 1) + 1) if rows.size else ():
            first, peak = self.rows + group[0], group[score[group].argmax()]
            if self._event.size and first - self._event[LAST] > self._quiet + 1:
                findings.append(self._close())
            if not self._event.size:
                self._event = np.array([first, first, first, -np.inf, 0, 0, 0, 0, 0])
            if score[peak] > self._event[SCORE]:
                self._event[PEAK:ALARMS] = self.rows + peak, score[peak], values[peak], expected[peak]
            self._event[LAST] = self.rows + group[-1]
            self._event[ALARMS:] += group.size, values[group].sum(), expected[group].sum()
        self.rows += values.size
        if self._event.size and self.rows - self._event[LAST] > self._quiet + 1:
            findings.append(self._close())
        elif rows.size:
            findings.append(self._finding(still_open=True))
        return score, findings

    def _close(self) -> Finding:
        finding = self._finding(still_open=False)
        self.forget()
        return finding

    def _finding(self, *, still_open: bool) -> Finding:
        first, last, peak, score, value, expected, alarms, total, expected_total = self._event.tolist()
        mean, usual, rows = total / alarms, expected_total / alarms, int(last - first) + 1
        kind: Kind
        if alarms >= self._lasting:
            kind, reason = "change", reasons.change("level", usual, mean)
        elif alarms > BRIEF and abs(mean - usual) > abs(value - expected) / 3:
            kind, reason = "collective", reasons.sustained(mean, usual, reasons.length(rows))
        elif alarms > BRIEF:
            seen, normal = reasons.figures(value, expected)
            kind, reason = "collective", f"swung for {rows:,} rows, as far as {seen} where {normal} was expected"
        elif self._usual[0] < value < self._usual[1]:
            kind, reason = "contextual", reasons.contextual(value, expected)
        else:
            kind, reason = "point", reasons.point(value, expected)
        way = direction_of(value, expected)
        return Finding(kind, int(first), int(last), int(peak), score, way, value, expected, reason, still_open)
