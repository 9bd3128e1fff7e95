"""The default method for several channels."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from offbeat.arrays import Floats, Ints
from offbeat.hindsight.recurring import recurring, routine_notes
from offbeat.joint import baseline
from offbeat.joint.bands import Scene
from offbeat.joint.blame import Cause, blame
from offbeat.joint.blocks import blank_rows
from offbeat.joint.episodes import BLUR
from offbeat.joint.evidence import Calibration
from offbeat.joint.findings import channel_names, verdict
from offbeat.joint.folds import FEWEST_ROWS, cross_fitted_curves, normal_rows
from offbeat.joint.regimes import joined, regimes
from offbeat.joint.relations import check_channels
from offbeat.joint.seasons import Seasons
from offbeat.joint.views import WINDOWS, Views
from offbeat.joint.wording import listed
from offbeat.verdict import Finding, Task, Verdict

FOLLOWS_AFTER = 0.4
"""The share of the level's memory for which an event must last to be a change: by half, the level has followed."""
JUST_UNDER = 0.99
"""The share of the threshold that a row may approach without being an alarm."""
ROOMY_ROWS = 1024
"""An event this long is searched for others within it."""


def judge(task: Task) -> Verdict:
    """Judge the channels of one system together, and say which of them each event is due to.

    Each channel's seasons and level are taken out. What is left is watched over windows of 1 to 81 rows: for its
    Mahalanobis distance (1936), for its roughness, and for each channel's departure from what the others imply
    (Hawkins, 1991). The evidence is calibrated on rows that the model did not see. Cost: rows x channels².

    >>> rng = np.random.default_rng(0)
    >>> values = rng.normal(size=(4000, 1)) + 0.3 * rng.normal(size=(4000, 3))
    >>> values[3000:3100, 2] *= -1
    >>> [event] = judge(Task(values, threshold=4.5, channels=("inflow", "outflow", "level"))).findings
    >>> event.kind, event.channels[0], round(event.first, -1)
    ('collective', 'level', 3000)
    """
    task = replace(task, values=task.values.reshape(len(task.values), -1))
    check_channels(task.values.shape[1])
    found = _judge(task)
    changes = [finding.first for finding in found.findings if finding.kind == "change"]
    if task.hold and not task.reference and changes and changes[0] >= 4 * FEWEST_ROWS:
        # What came before the first change stays the standard.
        found = _judge(replace(task, reference=changes[0]))
    return _without_routine(found, task)


def _without_routine(found: Verdict, task: Task) -> Verdict:
    """Leave out a nightly job, and the alarms on its rows."""
    routine = recurring(found.findings, task.calendar_periods, len(found.score))
    routine &= np.array([finding.kind != "change" for finding in found.findings], np.bool_)
    findings, excused = list(compress(found.findings, ~routine)), np.zeros(len(found.score), np.bool_)
    for finding in compress(found.findings, routine):
        excused[_alarm_rows(finding)] = True
    for finding in findings:
        excused[_alarm_rows(finding)] = False
    np.minimum(found.score, JUST_UNDER * task.threshold, out=found.score, where=excused)
    return replace(found, findings=findings, notes=[*found.notes, *routine_notes(routine)])


def _alarm_rows(finding: Finding) -> slice:
    return slice(max(finding.first - BLUR, 0), finding.last + BLUR + 1)


@dataclass(frozen=True)
class _Witness:
    values: Floats
    expected: Floats
    loudness: Floats
    residuals: Floats
    judges: list[tuple[int, Views]]
    """The first row of each stretch, in order, with the model that judged it."""

    def scene(self, rows: slice) -> Scene:
        return self._judge_of(rows.start).scene(self.values[rows], self.expected[rows], self.loudness[rows])

    def cause(self, first: int, stop: int) -> Cause:
        return blame(self._judge_of(first), self.residuals, first, stop, centred=True)

    def _judge_of(self, row: int) -> Views:
        return next(views for first, views in reversed(self.judges) if first <= row)


def _judge(task: Task, *, nested: bool = False) -> Verdict:
    """A `nested` task is the inside of a long event, which is neither cut into regimes nor searched any deeper."""
    normal = normal_rows(task)
    seasons = Seasons.fit(task)
    clocks = np.arange(len(task.values)), task.local_rows
    expected, loudness = seasons.at(*clocks), seasons.loudness(*clocks)
    changing = [] if nested or task.reference else list(regimes(task, expected, loudness))
    residuals = baseline.residuals(task.values, baseline.with_level(task, expected), loudness)
    score, judges = _scored(task, residuals, normal)
    trailing_score = score
    follows_after = np.full(task.values.shape[1], np.inf if task.reference else FOLLOWS_AFTER * baseline.memory(task))
    if changing:
        loudness = loudness.copy()
        for channel, own_expected, own_loudness, _ in changing:
            expected[:, channel], loudness[:, channel], follows_after[channel] = own_expected, own_loudness, np.inf
        residuals = baseline.residuals(task.values, expected, loudness)
        score, judges = _scored(task, residuals, normal)

    found = verdict(task, score, _Witness(task.values, expected, loudness, residuals, judges), follows_after)
    own = [change for regime in changing for change in regime.changes]
    if own:
        _add_scores(found.score, trailing_score, own, task.threshold)
    inner = [] if nested else [event for finding in found.findings for event in _within(finding, task)]
    findings = joined(own, found.findings + inner)
    return replace(found, findings=findings, periods=seasons.shared(), notes=_notes(task))


def _scored(task: Task, residuals: Floats, normal: Ints) -> tuple[Floats, list[tuple[int, Views]]]:
    """Each row's score, and the models that judged the rows."""
    curves, judges = cross_fitted_curves(residuals, normal, Views.centred_curves)
    present = ~blank_rows(residuals)
    scored = curves if present.all() else curves.compress(present, axis=2)
    return Calibration.fit(scored, len(normal) if task.reference else 0).score(curves), judges


def _add_scores(score: Floats, trailing_score: Floats, findings: list[Finding], threshold: float) -> None:
    """Each change scores on its peak. The rows after it, still far from the old level, rank high without alarming."""
    np.maximum(score, JUST_UNDER * threshold * np.tanh(trailing_score / threshold), out=score)
    for finding in findings:
        score[finding.peak] = np.maximum(score[finding.peak], finding.score)  # An unscored row stays so.


def _within(finding: Finding, task: Task) -> list[Finding]:
    """The events that a long one would hide, found by taking its own rows as the standard."""
    rows = slice(finding.first, finding.last + 1)
    values = task.values[rows]
    if np.count_nonzero(~blank_rows(values)) < ROOMY_ROWS:
        return []
    local_rows = None if task.local_rows is None else task.local_rows[rows]
    holidays = None if task.holidays is None else task.holidays[rows]
    inner = _judge(replace(task, values=values, local_rows=local_rows, holidays=holidays, reference=0), nested=True)
    shift = finding.first
    return [
        replace(event, first=event.first + shift, last=event.last + shift, peak=event.peak + shift)
        for event in inner.findings
        if event.first > WINDOWS[-1] and (finding.open or event.last < len(values) - WINDOWS[-1])
    ]


def _notes(task: Task) -> list[str]:
    """Say which channels can tell nothing, or have no scale to be judged by."""
    normal = task.values[: task.reference or None]
    low, high, names = np.fmin.reduce(normal), np.fmax.reduce(normal), np.array(channel_names(task))
    where = " in the reference" if task.reference else ""
    groups = {f"No values{where}": np.isnan(low), f"Constant{where}": low == high}
    return [f"{what}: {listed(names[flags].tolist())}." for what, flags in groups.items() if flags.any()]
