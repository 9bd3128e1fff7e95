"""One series, from the user's rows to its events and back."""

from dataclasses import dataclass, field, replace

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import counted
from offbeat.detection.context.limits import limit_notes
from offbeat.detection.context.resampling import step_ticks
from offbeat.detection.context.staging import Inputs
from offbeat.detection.events import Event, event_id, lasting_rows
from offbeat.detection.offline import context
from offbeat.detection.offline.lasting import without_brief
from offbeat.detection.offline.plan import Plan
from offbeat.detection.offline.rates import Rates
from offbeat.detection.offline.rows import Rows
from offbeat.detection.result import near_misses
from offbeat.preprocess import calendar, settings
from offbeat.preprocess.counter_names import names_counter
from offbeat.preprocess.gaps import SHORTEST_GAP, Gap, find_gaps, overdue_rows
from offbeat.preprocess.holidays import holiday_flags
from offbeat.preprocess.layout import Grid, has_value, lay_out
from offbeat.preprocess.notes import Note
from offbeat.verdict import Finding, Method, Task, Verdict

_CYCLE_TOLERANCE = 0.005
"""A season this near to an hour, a day, a week or a year is called so."""


@dataclass(frozen=True)
class SeriesResult:
    """What is kept of a series once its rows are no longer needed."""

    name: str
    error: str | None = None
    events: list[Event] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    threshold: float = np.nan
    false_events: float = 0.0
    """The most that the budget allows this series."""
    extent: tuple[int, int, int] = (0, 0, 0)
    """The first tick, the last, and the steps between."""
    scored: int = 0
    misses: list[near_misses.NearMiss] = field(default_factory=list)

    @classmethod
    def failed(cls, name: str, error: Exception) -> "SeriesResult":
        return cls(name, str(error) if isinstance(error, OffbeatError) else f"{type(error).__name__}: {error}")


def judge_series(name: str, ticks: Ints, inputs: Inputs, plan: Plan) -> tuple[SeriesResult, Rows]:
    options, values = plan.options, np.ascontiguousarray(inputs.values)
    if options.step is None:
        grid = lay_out(ticks, values, plan.clock, absent_is_zero=options.fills_absent)
    else:
        grid = Grid(plan.clock, step_ticks(options, plan.clock), ticks, values)
    present, inputs = has_value(grid.values), context.on_grid(inputs, grid)
    size, count = len(present), int(np.count_nonzero(present))
    if count == 0:
        raise OffbeatError("The series has no values.")
    # Where an absent row is a zero, a series that ends early has merely had nothing more to count.
    overdue = 0 if options.fills_absent else overdue_rows(grid, plan.until)
    end = max(int(grid.ticks[-1]), plan.until or int(grid.ticks[-1]))
    ranges = plan.ignored[(plan.ignored[:, 1] >= grid.ticks[0]) & (plan.ignored[:, 0] <= end)].tolist()
    gaps, silent, notes = find_gaps(grid, present, overdue, ranges, options.holidays)
    gaps = context.missed(gaps, inputs, grid.ticks)

    # Where rows are sparse, a week of budget is spread over fewer of them.
    steps = size if grid.places is None else int(grid.places[-1]) + 1
    spacing = grid.duration and grid.duration * (steps - silent - int(present.argmax())) / count
    threshold = plan.budget.threshold(spacing, count, shared_by=plan.shared_by)
    ignored = _ignored(grid, ranges)
    named = [names_counter(channel) for channel in plan.channels] or [names_counter(name, plan.column)]
    heeded = grid.values if ignored is None else _without(grid.values, ignored)
    rates = Rates(heeded, grid, named)
    task = _task(rates.values, grid, threshold, plan)
    if ignored is not None and ignored[present].all():
        blank = np.full(size, np.nan)
        verdict = Verdict(blank, blank, blank, blank, [], notes=["Every row is ignored."])
    else:
        verdict = _verdict(_method(plan.own_methods.get(name, plan.method), grid), task, rates, grid, inputs, plan)
    if options.min_duration:
        least = lasting_rows(settings.length_ticks(options, "min_duration", plan.clock, grid.step), grid.step)
        verdict = without_brief(verdict, _shown(grid, verdict), least, threshold)
        gaps = [gap for gap in gaps if round((gap.end - gap.start) / grid.step) + 1 >= least]

    notes = [_assumptions(grid, verdict.periods), *grid.notes, *notes, *rates.notes(plan.channels)]
    if count < size and (missing := int(np.count_nonzero(~has_value(values)))):
        notes.append(Note("missing", f"Found no value in {counted(missing)}.", missing))
    notes += [Note.free(text) for text in verdict.notes]
    events = _events(name, verdict.findings, gaps, grid.ticks)
    if options.limit is not None:
        events += context.limit_events(name, heeded, grid, plan)
        notes += [Note("limit", text) for text in limit_notes(options, heeded[~np.isnan(heeded)][:1])]
    if context.is_member(inputs) and (end - grid.ticks[present][-1]) / grid.step > SHORTEST_GAP:  # It has retired.
        events = [replace(event, open=False) for event in events]
    events.sort(key=lambda event: (event.start, event.end))
    events = [replace(event, id=event_id(name, number)) for number, event in enumerate(events, start=1)]
    extent = int(grid.ticks[0]), int(grid.ticks[-1]), steps - 1
    rows = Rows.judged(values, grid, verdict, threshold, ignored, rates.rateless)
    scored = int(np.count_nonzero(~np.isnan(rows.score)))
    misses = _near_misses(name, grid, verdict, threshold, plan, settings.since_tick(options, plan.clock, end))
    return SeriesResult(name, None, events, notes, threshold, count * 10**-threshold, extent, scored, misses), rows


def _verdict(method: Method, task: Task, rates: Rates, grid: Grid, inputs: Inputs, plan: Plan) -> Verdict:
    if inputs.cells is not None and plan.drivers:
        return rates.restore(context.with_drivers(method, task, grid, inputs.cells, plan.drivers))
    # The totals of counters cannot be compared, so a counter is judged alone.
    if inputs.peers is None or not context.is_member(inputs) or rates.rateless is not None:
        return rates.restore(method(task))
    task = replace(task, implied=inputs.peers["implied"].copy(), vagueness=inputs.peers["vagueness"].copy())
    if np.isnan(inputs.peers["rarity"]).all():
        return method(task)
    newcomer = context.Newcomer(task, grid, inputs.peers, plan)
    return newcomer.completed(method(newcomer.task))


def _method(method: Method, grid: Grid) -> Method:
    """A method that holds a number for each of the user's rows needs them on the grid."""
    placing = getattr(method, "on_grid", None)
    return method if placing is None or grid.rows is None else placing(grid.rows, len(grid.values))


def _shown(grid: Grid, verdict: Verdict) -> Floats:
    """The values that the verdict's band is about."""
    if grid.values.ndim == 1:
        return grid.values
    return np.asarray(grid.values[np.arange(len(grid.values)), 0 if verdict.channel is None else verdict.channel])


def _near_misses(
    name: str, grid: Grid, verdict: Verdict, threshold: float, plan: Plan, since: int
) -> list[near_misses.NearMiss]:
    in_event = np.zeros(len(grid.ticks), np.bool_)
    for found in verdict.findings:
        in_event[found.first : found.last + 1] = True
    values, shown = _shown(grid, verdict), verdict.channel if plan.channels else None
    score = verdict.score if verdict.alarms is None else np.where(np.isnan(verdict.score), np.nan, verdict.alarms)
    rows = near_misses.ScoredRows(
        grid.ticks, values, verdict.expected, np.where(grid.ticks < since, 0.0, score), in_event
    )
    misses = near_misses.find(
        name, rows, threshold, plan.budget, None if shown is None else lambda row: plan.channels[shown[row]]
    )
    return list(misses)


def _ignored(grid: Grid, ranges: list[tuple[int, int]]) -> Flags | None:
    if not ranges:
        return None
    flags = np.zeros(len(grid.ticks), dtype=np.bool_)
    for first, last in ranges:
        flags[np.searchsorted(grid.ticks, first) : np.searchsorted(grid.ticks, last, side="right")] = True
    return flags


def _without(values: Floats, ignored: Flags) -> Floats:
    kept = values.copy()
    kept[ignored] = np.nan
    return kept


def _task(values: Floats, grid: Grid, threshold: float, plan: Plan) -> Task:
    options = plan.options
    return Task(
        np.require(values, requirements=["C", "W"]),
        threshold,
        periods=settings.period_rows(options, grid.duration),
        calendar_periods=settings.calendar_periods(grid.duration, grid.longest_cycle),
        local_rows=calendar.local_rows(grid.ticks, grid.step, grid.clock),
        holidays=holiday_flags(grid.clock.local(grid.ticks), options.holidays) if options.holidays else None,
        reference=settings.reference_rows(options.reference, grid),
        direction=options.direction,
        min_change=options.min_absolute,
        min_share=options.min_share,
        hold=options.on_change == "hold",
        channels=plan.channels,
        threads=plan.threads,
        step=grid.duration,
        wall_times=None if grid.duration is None else grid.clock.local(grid.ticks),
    )


def _assumptions(grid: Grid, periods: tuple[float, ...]) -> Note:
    """The step and the seasons, in words."""
    if grid.week is not None:
        step = f"1 day, on {grid.week.sum()} days of the week"
    elif grid.duration is not None:
        step = durations.describe(grid.duration)
    else:
        step = f"{grid.step / grid.clock.ticks_per_unit:g}" if grid.clock.kind == "number" else "1 row"
    seasons = " and ".join(_season(period, grid.duration) for period in periods)
    found = f"season{'s' * (len(periods) > 1)} of {seasons}" if periods else "no season"
    return Note("step", f"Step of {step}; {found}.")


def _season(period: float, step: float | None) -> str:
    rows = f"{period:,.1f}".removesuffix(".0") + " rows"
    if step is None:
        return rows
    near = [cycle for cycle in settings.CYCLES if abs(period * step / cycle - 1) < _CYCLE_TOLERANCE]
    return f"{durations.describe(near[0] if near else period * step)} ({rows})"


def _events(name: str, findings: list[Finding], gaps: list[Gap], ticks: Ints) -> list[Event]:
    spans: list[tuple[int, int, Finding | Gap]] = [(gap.start, gap.end, gap) for gap in gaps]
    spans += [(int(ticks[found.first]), int(ticks[found.last]), found) for found in findings]
    events = []
    for start, end, found in spans:
        if isinstance(found, Gap):
            found = Finding("gap", 0, 0, 0, np.nan, "both", np.nan, np.nan, found.reason, found.open)
        events.append(
            Event(
                id="",
                series=name,
                kind=found.kind,
                start=start,
                end=end,
                raised=start,
                open=bool(found.open),
                score=float(found.score),
                direction=None if found.kind == "gap" else found.direction,
                value=float(found.value),
                expected=float(found.expected),
                channels=found.channels,
                reason=found.reason,
            )
        )
    return events
