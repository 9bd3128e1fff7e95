"""A causal method of the user's choice, as a Monitor runs it on one series."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.records import FOREVER, Record, Records
from offbeat.preprocess.settings import calendar_periods, period_rows
from offbeat.recipes.stream import Stream
from offbeat.verdict import Task, Verdict


class StreamedMethod:
    """Its step and threshold are those of `first`, the first row that it is given."""

    def __init__(self, start: Callable[[Task], Stream], options: Options, settings: Record, first: Record) -> None:
        step = int(first["step"]) if settings["dated"] else None
        reference = int(settings["reference_rows"])
        if settings["reference_tick"] != FOREVER:
            reference = max(int(settings["reference_tick"] - first["tick"]) // int(first["step"]) + 1, 0)
        task = Task(
            np.empty(0),
            float(first["threshold"]),
            periods=period_rows(options, step),
            calendar_periods=calendar_periods(step),
            reference=0 if reference == FOREVER else reference,
            direction=options.direction,
            min_change=options.min_absolute,
            min_share=options.min_share,
        )
        self._stream = start(task)
        self.raised: dict[int, int] = {}
        self.anomalous = np.zeros(0, np.bool_)

    def update(self, values: Floats, rows: Records) -> Verdict:
        verdict = self._stream.update(np.where(rows["holiday"], np.nan, values))
        self.raised = {finding.first: finding.first for finding in verdict.findings}
        self.anomalous = verdict.score >= rows["threshold"]
        return replace(verdict, score=np.where(rows["holiday"] & ~np.isnan(verdict.expected), 0.0, verdict.score))

    def accept(self) -> None:
        raise OffbeatError("Only the default method holds a change until it is accepted.")

    def state(self) -> dict[str, NDArray[Any]]:
        return self._stream.state()

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._stream.restore(dict(arrays))
