"""Peaks of evidence, told as events."""

import numpy as np

from offbeat import reasons
from offbeat.hindsight.evidence import Evidence
from offbeat.hindsight.extents import Span
from offbeat.hindsight.model import Model
from offbeat.hindsight.units import Units
from offbeat.smoothing import quantiles, sampled
from offbeat.verdict import Finding, Kind, Task, direction_of

BRIEF_ROWS = 4
"""An event longer than this is collective."""


class Narrator:
    """Words events in the user's units."""

    def __init__(self, task: Task, units: Units, model: Model, evidence: Evidence, spans: list[Span]) -> None:
        self._task, self._units, self._model, self._evidence = task, units, model, evidence
        usual = model.values.copy()
        for span in spans:
            usual[span.first : span.last + 1] = np.nan
        self._usual_range = quantiles(sampled(usual), (0.01, 0.99))
        self._last_row = int(np.flatnonzero(~np.isnan(task.values))[-1])

    def passing(self, span: Span) -> Finding:
        model, rows = self._model, slice(span.first, span.last + 1)
        expected = model.expected[rows] + (self._evidence.local[rows] if span.sudden else 0)
        residual = model.values[rows] - expected
        offset = int(np.nanargmax(np.abs(residual) / model.scale[rows]))
        peak, length = span.first + offset, len(residual)
        value, usual = float(self._task.values[peak]), self._units.value(expected[offset])
        drift, straying = float(np.nanmean(residual)), float(np.sqrt(np.nanmean(residual**2)))
        kind: Kind = "collective"
        if length <= BRIEF_ROWS:
            low, high = self._usual_range
            kind = "contextual" if low < model.values[peak] < high else "point"
            reason = (reasons.point if kind == "point" else reasons.contextual)(value, usual)
        elif abs(drift) > straying / 2:
            mean = float(np.nanmean(model.values[rows]))
            reason = reasons.sustained(self._units.value(mean), self._units.value(mean - drift), length)
        else:
            spread = self._units.spread
            reason = reasons.odd_shape(straying * spread, float(model.scale[rows].mean()) * spread, length)
        direction = direction_of(value, usual)
        is_open = span.last >= self._last_row
        return Finding(kind, span.first, span.last, peak, span.score, direction, value, usual, reason, is_open)
