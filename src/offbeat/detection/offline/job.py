"""The few series that one thread or worker process judges at a time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Ints
from offbeat.detection.context.staging import Inputs
from offbeat.detection.offline.plan import Plan
from offbeat.detection.offline.rows import Rows
from offbeat.detection.offline.single import SeriesResult, judge_series


class JobResult(NamedTuple):
    outcomes: list[SeriesResult]
    rows: Rows


class Job(NamedTuple):
    """Series that lie end to end in two arrays, which travel between processes faster than many short ones."""

    plan: Plan
    names: list[str]
    edges: list[int]
    ticks: Ints
    inputs: Inputs

    def judge(self) -> JobResult:
        outcomes, parts = [], []
        for name, (first, stop) in zip(self.names, pairwise(self.edges), strict=True):
            ticks, inputs = np.ascontiguousarray(self.ticks[first:stop]), self.inputs.at(slice(first, stop))
            try:
                outcome, rows = judge_series(name, ticks, inputs, self.plan)
            except Exception as error:  # Whatever one series does to a method, the others must finish.
                if self.plan.is_alone:
                    raise
                outcome, rows = SeriesResult.failed(name, error), Rows.unscored(inputs.values)
            outcomes.append(outcome)
            parts.append(rows)
        return JobResult(outcomes, Rows.joined(parts))
