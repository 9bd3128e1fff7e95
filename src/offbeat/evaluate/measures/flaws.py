"""An audit of a benchmark itself, after Wu and Keogh (2023): is it trivial, dense, or loaded at the end?"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, as_floats, runs
from offbeat._core.reasons import counted, figures
from offbeat.evaluate.measures.checks import labels_and_alarms
from offbeat.evaluate.measures.incidents import flags_of

WINDOWS = (5, 25, 100)
SLACK = 2
"""Rows beside an incident in which a rule may fire: a difference shows a spike on the next row too."""
DENSE_SHARE = 0.1
DENSE_SPACING = 100
"""More than one incident in this many rows is a pattern, not an anomaly."""
LATE = 0.8
"""Incidents whose middle lies past this share of the series are late."""
CHANCE = 0.05


class Audit(NamedTuple):
    one_liner: str | None
    """A rule that fires in every incident and nowhere else. Its threshold is picked with the labels."""
    anomalous_share: float
    incidents: int
    dense: bool
    late_incidents: int
    runs_to_end: bool
    """Whether the last row is labelled, as when a machine is run until it fails."""


def audit(values: ArrayLike, labels: ArrayLike) -> Audit:
    """Check the labels of one series for the flaws that Wu and Keogh describe. O(n) for each channel.

    Parameters
    ----------
    values
        One series, or one column for each channel.
    labels
        A flag for each row: true where it is anomalous.

    Returns
    -------
    Audit
        Whether a `one_liner` solves it, whether the labels are `dense`, and how many incidents come late.

    Examples
    --------
    >>> values = np.random.default_rng(0).random(1000)
    >>> values[990] = 9
    >>> audit(values, values == 9)
    Audit(one_liner='x > 5', anomalous_share=0.001, incidents=1, dense=False, late_incidents=1, runs_to_end=False)
    """
    channels = as_floats(values, "values", dimensions=2)
    truth, _ = labels_and_alarms(labels, np.zeros(len(channels), dtype=bool))
    firsts, stops = runs(truth)
    names = ["x"] if channels.shape[1] == 1 else [f"x[{index}]" for index in range(channels.shape[1])]
    rules = (_one_liner(channel, truth, name) for channel, name in zip(channels.T, names, strict=True))
    return Audit(
        one_liner=next(filter(None, rules), None),
        anomalous_share=float(truth.mean()),
        incidents=len(firsts),
        dense=bool(truth.mean() > DENSE_SHARE or (len(firsts) - 1) * DENSE_SPACING > len(truth)),
        late_incidents=int(np.count_nonzero((firsts + stops) / 2 > LATE * len(truth))),
        runs_to_end=bool(truth[-1]),
    )


class AuditAnswer(NamedTuple):
    """The answer to one of the audit's questions, for a whole benchmark."""

    check: str
    flawed: bool
    detail: str

    @property
    def verdict(self) -> str:
        return self.check if self.flawed else f"not {self.check}"


def findings(audits: Sequence[Audit]) -> list[AuditAnswer]:
    """The three questions, over the series that have incidents."""
    return [_trivial(audits), _dense(audits), _late(audits)]


def _trivial(audits: Sequence[Audit]) -> AuditAnswer:
    rules = [audit.one_liner for audit in audits if audit.one_liner]
    if not rules:
        return AuditAnswer("trivial", False, "None of the one-line rules tried finds every incident and nothing else.")
    solved = "it" if len(audits) == 1 else f"{len(rules):,} of {len(audits):,} series, such as"
    return AuditAnswer("trivial", True, f"A one-line rule, tuned on the labels, solves {solved}: {rules[0]}")


def _dense(audits: Sequence[Audit]) -> AuditAnswer:
    dense, share = sum(audit.dense for audit in audits), np.mean([audit.anomalous_share for audit in audits])
    incidents = counted(sum(audit.incidents for audit in audits), "incident")
    detail = f"{figures(100 * float(share), digits=2)[0]}% of the rows are labelled, in {incidents}"
    if dense:
        detail += f": too dense to be anomalies in {dense:,} of {len(audits):,} series" if len(audits) > 1 else ""
    return AuditAnswer("dense", dense > 0, f"{detail}.")


def _late(audits: Sequence[Audit]) -> AuditAnswer:
    from scipy.special import bdtrc

    late, total = sum(audit.late_incidents for audit in audits), sum(audit.incidents for audit in audits)
    to_end = sum(audit.runs_to_end for audit in audits)
    detail = f"The last fifth holds {late:,} of {counted(total, 'incident')}"
    if to_end:
        detail += f", and the labels run to the last row{f' in {to_end:,} series' if len(audits) > 1 else ''}"
    # A lone late incident is no proof of a bias, but it does reward a detector that favours the end.
    clustered = late == total or bdtrc(late - 1, total, 1 - LATE) < CHANCE
    return AuditAnswer("late", bool(clustered or 2 * to_end > len(audits)), f"{detail}.")


def _one_liner(x: Floats, labels: Flags, name: str) -> str | None:
    firsts, stops = runs(labels)
    during = np.flatnonzero(flags_of((firsts - SLACK, stops + SLACK), len(x)))
    # Each incident must fire on its own account, even where the rows near two of them meet.
    borders = np.searchsorted(during, np.append(0, np.maximum(firsts[1:] - SLACK, stops[:-1])))
    far = {lag: ~flags_of((firsts - SLACK, stops + SLACK + lag), len(x)) for lag in (0, *WINDOWS)}
    for rule, score, lag in _rules(x, name):
        weakest = float(np.fmax.reduceat(score[during], borders).min())
        if math.isnan(weakest) or ((score >= weakest) & far[lag]).any():
            continue
        if (loudest_normal := float(np.fmax.reduce(score[far[lag]], initial=-np.inf))) > -np.inf:
            limit = figures((weakest + loudest_normal) / 2, weakest, loudest_normal, digits=2)[0]
            return f"{rule[1:]} < {_negated(limit)}" if rule.startswith("-") else f"{rule} > {limit}"
    return None


def _negated(number: str) -> str:
    return number[1:] if number.startswith("-") else number if number == "0" else f"-{number}"


def _rules(x: Floats, name: str) -> Iterator[tuple[str, Floats, int]]:
    """Each rule, its value on every row, and the rows for which it remembers an incident. Simplest first."""
    step = np.diff(x, prepend=np.nan)
    yield from [(name, x, 0), (f"-{name}", -x, 0), (f"abs(diff({name}))", np.abs(step), 0)]
    yield from [(f"diff({name})", step, 0), (f"-diff({name})", -step, 0)]
    column = pl.Series(x, nan_to_null=True)
    for window in WINDOWS:
        mean, spread = column.rolling_mean(window).to_numpy(), column.rolling_std(window).to_numpy()
        yield f"abs({name} - movmean({name}, {window}))", np.abs(x - mean), window
        for rule, score in ((f"movstd({name}, {window})", spread), (f"movmean({name}, {window})", mean)):
            yield from [(rule, score, window), (f"-{rule}", -score, window)]
