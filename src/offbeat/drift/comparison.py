"""`compare`: two tables, or the successive windows of one."""

from typing import Any, Literal

from offbeat import progress
from offbeat._core.checks import fraction, within
from offbeat._core.errors import OffbeatError
from offbeat._core.options import DateOrder, Options
from offbeat.drift.checks import Check, checks_of
from offbeat.drift.columns import column_of
from offbeat.drift.result import Drift
from offbeat.drift.sides import chosen_columns, named_like, side_of
from offbeat.drift.significance import LARGEST_EFFECT
from offbeat.drift.verdicts import ColumnVerdict, verdicts_of
from offbeat.drift.windows import cut_up, settled_window, split
from offbeat.io.columns.roles import listing
from offbeat.io.formats.sources import as_paths, list_files


def compare(
    data: Any,
    current: Any = None,
    *,
    window: int | str | None = None,
    reference: Any = None,
    against: Literal["reference", "previous"] = "reference",
    fdr: float = 0.05,
    min_effect: float = 0.2,
    independent: bool = False,
    time: str | None = None,
    value: Any = None,
    tz: str | None = None,
    date_order: DateOrder | None = None,
    sheet: str | int | None = None,
) -> Drift:
    """Find the columns whose distribution changed, the largest change first.

    Parameters
    ----------
    data
        The reference, in any form that `detect` takes. Without `current`, one table to be cut into windows.
    current
        The table to compare with it.
    window
        Rows, or a duration such as "1d", by which to cut the current rows. One table has a default.
    reference
        For one table, its leading rows, or the time up to which it is the reference. The first window by default.
    against
        Compare each window with the "reference", or with the "previous" one.
    fdr
        The share of false discoveries to expect among the drifts reported, over all columns and windows.
    min_effect
        The smallest change that counts, on a scale where a shift of 0.2 standard deviations is 0.2.
    independent
        The order of the rows means nothing. Otherwise rows that resemble their neighbours count for less.
    time
        The time column.
    value
        The columns to compare. All by default.
    tz
        The zone of times that carry none.
    date_order
        "dmy" or "mdy".
    sheet
        The sheet of a workbook.

    Returns
    -------
    Drift
        The verdict on each column, and on each window.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> before = {"age": rng.normal(40, 10, 2000), "income": rng.normal(50, 5, 2000)}
    >>> after = {"age": rng.normal(40, 10, 2000), "income": rng.normal(55, 5, 2000)}
    >>> compare(before, after).drifted
    ['income']
    """
    options = Options.of(time=time, value=value, tz=tz, date_order=date_order, sheet=sheet, reference=reference)
    window = settled_window(window)
    fraction(fdr, "fdr")
    min_effect = within(min_effect, "min_effect", 0, LARGEST_EFFECT)
    if against not in ("reference", "previous"):
        raise OffbeatError(f"against must be 'reference' or 'previous', not {against!r}.")
    if current is None:
        before, after, window = split(side_of(data, options, "table"), options.reference, window)
    elif reference is None:
        before, after = side_of(data, options, "reference"), side_of(current, options, "current table")
        after = named_like(before, after)
    else:
        raise OffbeatError("With two tables the first is the reference, so reference cannot be given too.")

    offset = before.table.height
    windows = [slice(offset + part.start, offset + part.stop) for part in cut_up(after, window)]
    references = [slice(0, offset), *(windows[:-1] if against == "previous" else [slice(0, offset)] * len(windows))]
    pairs = list(zip(references, windows, strict=False))

    names = chosen_columns(before, after, options)
    had, has = set(before.table.columns), set(after.table.columns)
    shared = [name for name in names if name in had and name in has]
    if not shared:
        raise OffbeatError(
            f"The tables share no column to compare: they have {listing(before.table.columns)} "
            f"and {listing(after.table.columns)}."
        )
    checks: list[Check] = []
    for done, name in enumerate(shared):
        progress.report("columns", done, len(shared))
        column = column_of(before.table[name], after.table[name])
        checks += checks_of(column, pairs, independent=independent, timed=bool(before.time))
    verdicts = verdicts_of(checks, fdr, min_effect)
    verdicts += [_one_sided(name, gone=name in had) for name in names if (name in had) != (name in has)]
    inputs = [file for given in (data, current) for file in list_files(as_paths(given) or [])]
    return Drift(verdicts, before, after, window, fdr=fdr, min_effect=min_effect, inputs=inputs)


def _one_sided(name: str, *, gone: bool) -> ColumnVerdict:
    reason = "the current table lacks this column" if gone else "the reference lacks this column"
    return ColumnVerdict(name, "absent", "drifted", LARGEST_EFFECT, None, None, reason, [])
