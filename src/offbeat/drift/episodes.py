"""One verdict for a whole column: when its worst drift began and ended, and what changed in those rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offbeat._core.reasons import counted
from offbeat.drift.checks import Check
from offbeat.drift.dating import onset
from offbeat.drift.evidence import share_change
from offbeat.drift.sentinels import sentinel_name, sentinels
from offbeat.drift.significance import count_test
from offbeat.drift.verdicts import ColumnVerdict, rank, reason_of, status_alone


def episode(windows: Sequence[ColumnVerdict], fdr: float, min_effect: float) -> ColumnVerdict:
    """A column's most urgent verdict. If it is a drift, its figures are those of the rows from its start to its end."""
    worst = min(windows, key=rank)
    if worst.check is None or worst.status in ("steady", "skipped"):
        return worst
    if worst.start is None:
        return _worded(worst, worst.check, fdr, min_effect)
    check, last = worst.check, windows[-1].check or worst.check
    later = [each.start for each in windows if each.start is not None and each.start > worst.start]
    if last.reference != (windows[0].check or last).reference:
        # Against the previous window a drift is one step, which has no end.
        rows, end = slice(max(worst.start, check.window.start), check.window.stop), None
    else:
        end = _end(check, slice(worst.start, min(later, default=last.window.stop)), fdr, min_effect)
        rows = slice(worst.start, end or last.window.stop)
    since = check if rows == check.window else check.of_rows(rows)
    if since.evidence and since.compared == check.compared:
        check = since
    effect = max(each.effect for each in check.telling(fdr))
    verdict = _worded(worst._replace(effect=effect), check, fdr, min_effect)
    if end is None:
        return verdict
    again = f"it ended, but drifted again in {counted(len(later), 'later window')}"
    return verdict._replace(end=end - 1, reason=f"{verdict.reason}; {again if later else 'it has ended'}")


def _end(check: Check, rows: slice, fdr: float, min_effect: float) -> int | None:
    """The row after a drift, which is its start when read backwards, if what follows is like the reference."""
    lead = check.lead(fdr, min_effect)
    end: int = rows.stop - onset(lead.departure(check.column.values[rows])[::-1], lead.inflation)
    if end == rows.stop:
        return None
    after = check.of_rows(slice(end, rows.stop))
    return end if not after.evidence or status_alone(after, fdr, min_effect) in ("steady", "slight") else None


def _worded(verdict: ColumnVerdict, check: Check, fdr: float, min_effect: float) -> ColumnVerdict:
    """A sentinel is named, and then the other values are judged without it."""
    verdict = verdict._replace(check=check, reason=reason_of(check, verdict.status, fdr, min_effect))
    if check.column.kind != "number" or not check.compared:
        return verdict
    sides = check.column.values[check.reference], check.column.values[check.window]
    codes = sentinels(np.concatenate(sides))
    parts = []
    for code in codes:
        before, after = (np.bincount(side == code, minlength=2) for side in sides)
        if count_test(before, after, inflation=1)[0].p <= fdr:
            parts.append(
                share_change(f"the value {sentinel_name(code)}", before[1] / before.sum(), after[1] / after.sum())
            )
    if not parts or verdict.status == "unclear":
        return verdict._replace(reason="; ".join([*parts, verdict.reason]))

    values = check.column.values
    rest = replace(check, column=replace(check.column, values=np.where(np.isin(values, codes), np.nan, values)))
    rest = rest.of_rows(check.window)
    rest = replace(rest, evidence=[each for each in rest.evidence if not each.about_missing])
    if rest.p(min_effect) <= fdr:
        parts.append(f"without {'it' if len(codes) == 1 else 'those'}, {rest.lead(fdr, min_effect).reason()}")
    parts += [each.reason() for each in check.evidence if each.about_missing and each.p <= fdr]
    return verdict._replace(reason="; ".join(parts))
