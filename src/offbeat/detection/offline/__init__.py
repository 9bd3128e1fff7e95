"""`detect`: look back over whole series."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from typing import Any

from offbeat import io
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Absent, Aggregate, BudgetFor, DateOrder, OnChange, Options, Period, Time
from offbeat._core.workers import cores
from offbeat.detection.context import staging
from offbeat.detection.context.resampling import step_ticks
from offbeat.detection.offline import steps
from offbeat.detection.offline.fleet import FleetRun
from offbeat.detection.offline.plan import Plan, resolve_method
from offbeat.detection.result import Result
from offbeat.io.ending import end_of_table
from offbeat.verdict import Direction, Method

__all__ = ["detect"]


def detect(
    data: Any,
    *,
    budget: str | None = None,
    budget_for: BudgetFor = "each",
    time: str | Iterable[str] | None = None,
    value: str | Iterable[str] | None = None,
    by: str | Iterable[str] | None = None,
    joint: bool = False,
    reference: Time | None = None,
    period: Period | Iterable[Period] | None = None,
    tz: str | None = None,
    holidays: str | Iterable[str | date] | None = None,
    direction: Direction = "both",
    min_change: float | str | None = None,
    ignore: str | tuple[Time, Time] | Iterable[str | tuple[Time, Time]] | None = None,
    on_change: OnChange = "adapt",
    date_order: DateOrder | None = None,
    absent: Absent = "missing",
    sheet: str | int | None = None,
    given: str | Iterable[str] | None = None,
    peers: bool | str | Iterable[str] = False,
    total: bool = False,
    limit: float | tuple[float | None, float | None] | None = None,
    horizon: Period | None = None,
    since: Time | timedelta | None = None,
    min_duration: Period | None = None,
    aggregate: Aggregate | None = None,
    step: Period | None = None,
    method: Method | str | None = None,
    until: Time | None = None,
    workers: int | None = None,
    keep_points: bool | None = None,
    **unknown: object,
) -> Result:
    """Find the anomalies, lasting changes and gaps in one series or many. A verdict may use any row.

    Parameters
    ----------
    data
        A path or several, a NumPy array or list, or a pandas, Polars or PyArrow table or series.
    budget
        The most false events to expect per series, such as "1/week" or "1/5000 points". The default is 0.2 over the
        whole series, so that clean data usually gives no event.
    budget_for
        Whether "each" series has that budget, or "all" of them share it.
    time
        The time column, or its parts from the largest down, such as a date and a time of day. This and the next two are
        inferred when there is one sensible reading.
    value
        The value columns, each a series of its own.
    by
        The columns that name a series in a long table.
    joint
        Treat the value columns as channels of one system.
    reference
        A number of leading rows, or a time, up to which the data is mostly normal.
    period
        Season lengths, as rows or durations such as "1d", or "none". They are found by default.
    tz
        The zone of times that carry none.
    holidays
        A country code such as "US" or "DE-BY", or dates.
    direction
        Report only departures "up" or "down", or "both".
    min_change
        The smallest departure that matters, in the data's unit or as a share such as "5%".
    ignore
        Ranges that raise nothing and teach nothing, each a pair of times or the text "FIRST..LAST". They may recur, as
        "sunday 02:00..04:00" does, or be relative, as "now-2h..now" is.
    on_change
        "adapt" to a lasting change, or "hold" it open for as long as it lasts.
    date_order
        "dmy" or "mdy", for dates such as 03/04/2024 when the column does not settle it.
    absent
        Whether times without a row are "missing", or "zero" as in a table of counts.
    sheet
        The sheet of a workbook.
    given
        Columns that explain the value, such as a temperature, a flag or a category. They are not judged.
    peers
        Judge each series against its group: all series if True, or those that agree in these `by` columns.
    total
        Judge the sum over the `by` columns, and name the segments behind each event in `Result.causes`.
    limit
        A value that must not be reached, or a lower and an upper one.
    horizon
        How far ahead to warn of the limit, as a duration or rows. The default is a day, or 30 rows if longer.
    since
        Report only the events that reach past this time, or this duration before the data's end.
    min_duration
        Report only the events that last this long, as a duration or rows.
    aggregate
        How rows that share a step combine: "mean", "sum", "count", "min" or "max".
    step
        The step of the grid, where it should not be inferred.
    method
        A recipe, its name, or any function from a `Task` to a `Verdict`, in place of the default.
    until
        The time up to which rows should have come, so that a series that ends well before it has an open gap. The
        default is the time at which the series of a fleet end together, if they do.
    workers
        The most cores to use. The default is all of them.
    keep_points
        Whether `points` is kept, or computed again from the files when it is asked for. By default it is kept unless
        the files hold a large fleet.

    Returns
    -------
    Result
        The events, a verdict on every row, and notes. Tables are pandas if pandas went in, else Polars.

    Raises
    ------
    OffbeatError
        If the data or an option cannot be used. One series that fails among several does not raise: it is named in
        `Result.failed` and in the notes.

    Examples
    --------
    >>> import numpy as np
    >>> values = np.random.default_rng(1).normal(100, 1, 1000)
    >>> values[600] = 130
    >>> detect(values, budget="1/100000 points").events.select("kind", "start").rows()
    [('point', 600)]
    """
    options = Options.of(
        budget=budget,
        budget_for=budget_for,
        time=time,
        value=value,
        by=by,
        joint=joint,
        reference=reference,
        period=period,
        tz=tz,
        holidays=holidays,
        direction=direction,
        min_change=min_change,
        ignore=ignore,
        on_change=on_change,
        date_order=date_order,
        absent=absent,
        sheet=sheet,
        given=given,
        peers=peers,
        total=total,
        limit=limit,
        horizon=horizon,
        since=since,
        min_duration=min_duration,
        aggregate=aggregate,
        step=step,
        **unknown,
    )
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise OffbeatError(f"workers must be a whole number above zero, not {workers!r}.")
    staging.check(options, method)
    resolve_method(method)  # Refuses a wrong one before any file is read.
    workers = workers or cores()
    settle = partial(Plan.settle, options=options, method=method, workers=workers, until=until)
    if not staging.is_wanted(options):
        return FleetRun(lambda: io.read_batches(data, options, workers=workers), settle).run(keep_points=keep_points)
    stage = staging.Stage(options)
    staged = _staged(io.read(data, options, workers=workers), stage, options, until)
    return FleetRun(lambda: [staged], settle).run(keep_points=True, totals=stage.totals)


def _staged(readings: io.Readings, stage: staging.Stage, options: Options, until: Time | None) -> staging.Staged:
    """Series that are judged together are read at once."""
    if not readings.names:
        raise OffbeatError("No series could be judged; the data has no rows.")
    clock, staged, uncovered = readings.clock, stage.resampled(readings), readings.ticks[:0]
    step = step_ticks(options, clock)
    if step and options.aggregate in ("sum", "count"):
        uncovered = steps.partial_steps(readings.ticks, step, clock, None if until is None else clock.tick(until))
    if options.total:  # Leaves stay sparse, while the zeros of peers count.
        staged = stage.grouped(staged, whole=True, live=False)
    if step:
        staged = steps.filled(staged, step, uncovered, zeros=options.fills_absent)
    if options.peers:
        staged = stage.grouped(staged, whole=True, live=False)
    return replace(staged, common_end=int(staged.ticks.max()) if options.peers else end_of_table(staged))
