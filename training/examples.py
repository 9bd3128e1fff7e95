"""Generated series as the detector is asked about them."""

from dataclasses import dataclass

import numpy as np

from offbeat.preprocess.settings import calendar_periods
from offbeat.verdict import Task
from training.draws import Draws
from training.faults import Incident, with_faults
from training.healthy import healthy


@dataclass(frozen=True)
class Example:
    task: Task
    incidents: list[Incident]

    def within(self, margin: int) -> np.ndarray:
        """The rows on which an alarm is no false one."""
        flags = np.zeros(len(self.task.values), np.bool_)
        for incident in self.incidents:
            flags[max(incident.first - margin, 0) : incident.over + margin + 1] = True
        return flags


def example(
    draws: Draws, rows: int, threshold: float, *, waves: float, references: float, is_faulty: bool = True
) -> Example:
    series = healthy(draws, rows, waves)
    reference = int(rows * draws.between(0.08, 0.5)) if rows > 800 and draws.chance(references) else 0
    earliest = max(reference, min(rows // 3, draws.count(14, rows / 4)))
    values, incidents = with_faults(draws, series, earliest, is_faulty=is_faulty)
    if draws.chance(0.08):
        for first in draws.rng.integers(rows, size=draws.count(1, rows / 40)):
            if not any(incident.first <= first + 8 and first < incident.stop for incident in incidents):
                values[first : first + draws.count(1, min(rows / 12, 8))] = np.nan
    times = None if series.step is None else (np.arange(rows) * series.step).astype(np.int64)
    task = Task(
        values,
        threshold,
        calendar_periods=calendar_periods(series.step),
        reference=reference,
        step=series.step,
        wall_times=times,
    )
    return Example(task, incidents)
