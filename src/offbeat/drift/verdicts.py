"""From the checks of all columns and windows to a status, a start and a sentence for each."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from offbeat._core.reasons import counted
from offbeat.drift.checks import Check
from offbeat.drift.dating import onset
from offbeat.drift.significance import q_values

DriftStatus = Literal["drifted", "unclear", "slight", "steady", "skipped"]

STRIKING = 0.5
"""An effect this large that is not significant must not read as steady."""
FEWEST_STEADY = 10
"""Fewer rows cannot vouch that nothing changed."""
REMEMBERED_WINDOWS = 2
"""A drift keeps its start across one window in which it is not significant."""
NAMED_CATEGORIES = 3
LISTED_CATEGORIES = 100
WHY_SKIPPED = {
    "id": "an id or free text, so only its missing values are compared",
    "time": "a time or a counter, so only its missing values are compared",
    "other": "neither numbers nor categories, so only its missing values are compared",
}


class ColumnVerdict(NamedTuple):
    """On one column in one window. A column that only one table has needs no check."""

    column: str
    kind: str
    status: DriftStatus
    effect: float | None
    q_value: float | None
    start: int | None
    """The row on which the drift began, counted through both tables."""
    reason: str
    new_categories: list[str]
    end: int | None = None
    """The last row of a drift that has ended."""
    check: Check | None = None


def rank(verdict: ColumnVerdict) -> tuple[int, float]:
    """The most urgent first."""
    return get_args(DriftStatus).index(verdict.status), -(verdict.effect or 0)


def verdicts_of(checks: Sequence[Check], fdr: float, min_effect: float) -> list[ColumnVerdict]:
    """Checks come column by column, with each column's windows in order.

    Small effects are dropped before false discoveries are controlled, so the rate holds for what is called drifted.
    """
    tested = np.array([bool(check.evidence) for check in checks], dtype=bool)
    matters, exists = np.ones(len(checks)), np.ones(len(checks))
    for rates, least in ((matters, min_effect), (exists, 0.0)):
        rates[tested] = q_values(np.array([check.p(least) for check in checks])[tested])

    verdicts: list[ColumnVerdict] = []
    for check, q_matters, q_exists in zip(checks, matters.tolist(), exists.tolist(), strict=True):
        recent = [verdict for verdict in verdicts[-REMEMBERED_WINDOWS:] if verdict.column == check.column.name]
        status = _status(check, q_matters <= fdr, q_exists <= fdr, fdr, min_effect)
        start = _start(check, recent, fdr, min_effect) if status == "drifted" else None
        effect = None if status == "skipped" else max(each.effect for each in check.telling(fdr))
        q = None if status == "skipped" else q_matters if status == "drifted" else q_exists
        new = [check.column.categories[index] for index in check.new_categories[:LISTED_CATEGORIES]]
        reason = reason_of(check, status, fdr, min_effect)
        column = check.column
        verdicts.append(ColumnVerdict(column.name, column.kind, status, effect, q, start, reason, new, check=check))
    return verdicts


def status_alone(check: Check, fdr: float, min_effect: float) -> DriftStatus:
    """As if there were no other checks."""
    return _status(check, check.p(min_effect) <= fdr, check.p() <= fdr, fdr, min_effect)


def _status(check: Check, matters: bool, exists: bool, fdr: float, min_effect: float) -> DriftStatus:
    if matters:
        return "drifted"
    if not check.compared and not exists:
        return "skipped"
    effect = max(each.effect for each in check.telling(fdr))
    if exists and effect < min_effect:
        return "slight"
    if exists or effect >= max(STRIKING, min_effect):
        return "unclear"
    return "steady" if _fewest_rows(check) >= FEWEST_STEADY else "skipped"


def _fewest_rows(check: Check) -> int:
    return int(min(part.stop - part.start for part in (check.reference, check.window)))


def _start(check: Check, recent: list[ColumnVerdict], fdr: float, min_effect: float) -> int | None:
    for earlier in recent:
        if earlier.status == "drifted" and earlier.check and earlier.check.reference == check.reference:
            return earlier.start
    # A drift may have begun too late in the window before to be significant there.
    first: int = (recent[-1].check or check).window.start if recent else check.window.start
    lead = check.lead(fdr, min_effect)
    departure = lead.departure(check.column.values[first : check.window.stop])
    return first + onset(departure, lead.inflation, was_steady=bool(recent) and recent[-1].status == "steady")


def reason_of(check: Check, status: DriftStatus, fdr: float, min_effect: float) -> str:
    parts = []
    if status == "skipped":
        parts.append(WHY_SKIPPED.get(check.column.kind, "too few values to compare"))
    elif status != "steady":
        lead, last = check.lead(fdr, min_effect), check.evidence[-1]
        parts.append(lead.reason())
        if last is not lead and last.about_missing and last.p <= fdr:
            parts.append(last.reason())
        if status == "unclear":
            rows = _fewest_rows(check)
            worth = f", which depend on each other and count as {max(rows / lead.inflation, 1):,.0f}"
            parts[-1] += f", but that may be chance in {counted(rows, 'row')}{worth if lead.inflation >= 2 else ''}"
    if new := check.new_categories:
        named = ", ".join(check.column.described(index) for index in new[:NAMED_CATEGORIES])
        more = f" and {len(new) - NAMED_CATEGORIES:,} more" if len(new) > NAMED_CATEGORIES else ""
        parts.append(f"new: {named}{more}")
    return "; ".join(parts)
