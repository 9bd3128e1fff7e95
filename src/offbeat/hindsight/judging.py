"""From one series to its verdict."""

from dataclasses import replace
from itertools import compress

import numpy as np

from offbeat.arrays import Flags, Floats
from offbeat.hindsight.band import band_edge
from offbeat.hindsight.evidence import Evidence, weigh
from offbeat.hindsight.extents import Span, joined, peak_spans
from offbeat.hindsight.findings import Narrator
from offbeat.hindsight.lasting import excursion_spans, lasting_findings
from offbeat.hindsight.model import Model, fit
from offbeat.hindsight.reconcile import reconcile
from offbeat.hindsight.recurring import recurring, routine_notes
from offbeat.hindsight.stuck import stuck_stretches
from offbeat.hindsight.sustained import sustained_spans
from offbeat.hindsight.tail import Tail, peak_rows, prior_cost
from offbeat.hindsight.units import LEAST_NOISE, Units
from offbeat.smoothing import bridged
from offbeat.verdict import Finding, Task, Verdict

FEWEST_ROWS = 8
EVIDENCE_PER_SCORE = 2.0
"""Less evidence than this per unit of the threshold is never an event, however regular the rest of the series is."""
NEARBY_ROWS = 12
ROUNDING_STEPS = 2.3
"""Two steps, and the blur that `Units` adds."""
SEASONAL_ERROR = 1e-3
"""In spreads: what the seasonal fit may miss on a series without any noise."""


def judge(task: Task) -> Verdict:
    """Fit what is normal, weigh the evidence against it, and tell what stands out by more than the budget allows."""
    present = ~np.isnan(task.values)
    units = Units.of(task.values)
    if np.count_nonzero(present) < FEWEST_ROWS:
        return _flat(task, units, np.nan, f"Judged nothing: that takes at least {FEWEST_ROWS} values.")
    if not units.spread:
        return _flat(task, units, 0.0, "The series is constant.")
    model = fit(units.standard(task.values), task)
    evidence = weigh(model, task.reference, task.threads)
    score, spans = _scored(model, evidence, task.threshold)

    periods, expected = model.seasons.periods, units.original(model.expected)
    narrator = Narrator(task, units, model, evidence, spans)
    passing = [found for found in map(narrator.passing, spans) if not _is_trifling(found, units, bool(periods))]
    routine = recurring(passing, task.calendar_periods, len(score))
    lasting = lasting_findings(task, units, model)
    stuck = stuck_stretches(task.values, expected, max(periods, default=0), task.reference)
    findings = _merged([*(found for found, _ in lasting), *stuck], list(compress(passing, ~routine)))
    findings = [_on_present_rows(found, present) for found in findings if present[found.first :].any()]
    findings = [found for found in findings if found.score >= task.threshold and _matters(found, task)]
    departures = {found.first for found, departed in lasting if departed}
    reconcile(
        score,
        findings,
        [found for found in findings if found.kind == "change" and found.first in departures],
        task.threshold,
    )

    edges = (band_edge(evidence.z, side, task.threshold) for side in (-1, 1))
    lower, upper = (units.original(model.expected + edge * model.scale) for edge in edges)
    if not present.all():
        # A row that is missing most likely strayed as its neighbours did.
        expected[~present] = units.original(model.expected + bridged(evidence.local))[~present]
    return Verdict(expected, lower, upper, score, findings, periods, routine_notes(routine))


def _scored(model: Model, evidence: Evidence, threshold: float) -> tuple[Floats, list[Span]]:
    """Each row's score, and the stretches that may be events. Proven incidents are left out of the tail's fit."""
    proven = excursion_spans(model) + (sustained_spans(evidence.z) if model.trusted else [])
    present = ~np.isnan(evidence.z)
    ordinary = present.copy()
    for span in proven:
        # The evidence of a stretch may peak just outside it.
        margin = (span.last - span.first) // 4
        ordinary[max(span.first - margin, 0) : span.last + margin + 1] = False
    total = np.where(present, evidence.total, np.nan)
    peaks = peak_rows(total)
    rows, cost = int(np.count_nonzero(present)), prior_cost(evidence.z, model.whiteness)
    score = Tail.fit(total[peaks[ordinary[peaks]]], rows, cost).score(total)
    peaks = peaks[(score[peaks] >= threshold) & (total[peaks] >= EVIDENCE_PER_SCORE * threshold)]
    spans = joined(proven + peak_spans(evidence, peaks, score))
    return score, [span for span in spans if present[span.first : span.last + 1].any()]


def _on_present_rows(found: Finding, present: Flags) -> Finding:
    """A window, or a change, may begin or end where there is no value; an event does not."""
    if present[found.first] and present[found.last] and present[found.peak]:
        return found
    first = found.first + int(np.argmax(present[found.first :]))
    last = max(found.last - int(np.argmax(present[found.last :: -1])), first)
    return replace(found, first=first, last=last, peak=found.peak if present[found.peak] else first)


def _flat(task: Task, units: Units, score: float, note: str) -> Verdict:
    level = np.full(len(task.values), units.centre)
    return Verdict(level, level, level, np.where(np.isnan(task.values), np.nan, score), [], notes=[note])


def _is_trifling(found: Finding, units: Units, seasonal: bool) -> bool:
    """A count of 2 among zeros and ones is no news, however rare; nor is the model's own error on noiseless data."""
    least = SEASONAL_ERROR if seasonal else 3 * LEAST_NOISE
    if found.kind != "collective":
        least = max(least, ROUNDING_STEPS * units.resolution)
    return abs(found.value - found.expected) < least * units.spread


def _merged(named: list[Finding], passing: list[Finding]) -> list[Finding]:
    """Changes and stuck values also show as odd stretches. Each takes in those that it explains, and their scores."""
    findings = list(named)
    firsts = np.array([found.first for found in named])
    lasts = np.array([found.first if found.kind == "change" else found.last for found in named])
    for found in passing:
        slack = max(found.last - found.first + 1, NEARBY_ROWS)
        causes = np.flatnonzero((found.first - slack <= lasts) & (found.last + slack >= firsts))
        if len(causes):
            cause = findings[causes[0]]
            findings[causes[0]] = replace(cause, score=max(cause.score, found.score))
        else:
            findings.append(found)
    return sorted(findings, key=lambda found: found.first)


def _matters(found: Finding, task: Task) -> bool:
    least = max(task.min_change, task.min_share * abs(found.expected))
    return task.direction in ("both", found.direction) and abs(found.value - found.expected) >= least
