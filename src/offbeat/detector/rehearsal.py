"""Looking back, the loop goes over a series three times, so that its first row is judged by all that is known.

The first time is a Monitor's: it chooses the transform and finds the incidents. The second hears later cycles as well,
and gathers the peaks of the errors that then remain. The third judges. Before each of those, the first rows are run
backwards, which brings the level and the noise to where the series starts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import kernel
from offbeat._core.records import ANOMALOUS, MISSING, ROW, VERDICT, Record, Records
from offbeat.detector.baseline.adapting import rescale_noise
from offbeat.detector.baseline.history import move
from offbeat.detector.baseline.periods import RINGS, SEASONS
from offbeat.detector.baseline.seasons import MOST_VOTES
from offbeat.detector.baseline.smoothers import reposition
from offbeat.detector.baseline.transform import forward, in_units
from offbeat.detector.calibration.routine import is_established
from offbeat.detector.events.wording import reports
from offbeat.detector.loop import run
from offbeat.detector.scores.learning import refit_view
from offbeat.detector.scores.states import disown
from offbeat.detector.scores.views import TOPS, VIEWS
from offbeat.detector.state import part_types
from offbeat.verdict import Task

REHEARSED_ROWS = 20_000  # by then a Monitor knows all that it will
TRUSTED_ROWS = 4_200
OUTRAGEOUS = 50.0  # beyond the threshold: such as a code for no reading, which must never be learned
RUN_IN_ROWS = 1_000
CELLS_AT_ONCE = 8_192  # few enough to stay in the cache


_KEPT = {name: ROW[name] for name in (*VERDICT, "slow", "departure", "surprise", "verdict", "is_routine")}


@dataclass(frozen=True)
class Performance:
    """What the loop has found: fields of its rows, by row and channel; each row's leading channel; and the events."""

    fields: dict[str, np.ndarray]
    flagged: Flags
    leads: Ints
    events: list[Record]
    models: Records
    first_impressions: Sequence[Record] = ()
    """The events of the first pass, each of which was judged before any later one could make it look common."""

    def of_leads(self, name: str) -> Floats:
        return np.take_along_axis(self.fields[name], self.leads[:, None], axis=1)[:, 0]


def perform(task: Task, values: Floats, settings: Records, inputs: np.ndarray | None = None) -> Performance:
    """`values` and `settings` have a column for each channel. `inputs` is as for `run`, in the last pass."""
    count, channels = values.shape
    cells = RINGS * (count + min(count, REHEARSED_ROWS) + 800)
    parts = {name: np.zeros(1, dtype) for name, dtype in part_types(channels, cells).items()}
    rehearsed = min(count, REHEARSED_ROWS + int(np.argmax(~np.isnan(values).all(axis=1))))
    first = go_over(task, values, rehearsed, parts, settings, trusted=min(count // 3, TRUSTED_ROWS))
    settings["chooses"] = False
    _run_in(task, values, first, parts, settings, collects=True)
    second = go_over(task, values, rehearsed, parts, settings)
    _run_in(task, values, second, parts, settings, collects=False)
    return replace(go_over(task, values, count, parts, settings, inputs=inputs), first_impressions=first.events)


def _rows(task: Task, values: Floats, numbers: Ints) -> Records:
    rows, step = np.zeros((len(numbers), values.shape[1]), ROW), tick_step(task)
    rows["value"] = own = values[numbers]
    rows["tick"], rows["step"], rows["threshold"] = numbers[:, None] * step, step, task.threshold
    rows["status"] = np.isnan(own) * MISSING
    rows["expected"] = rows["lower"] = rows["upper"] = rows["score"] = rows["departure"] = np.nan
    offset = 0 if task.local_rows is None else (task.local_rows[numbers] - numbers) * step
    if task.wall_times is not None:
        rows["offset"] = np.reshape(offset, (-1, 1))
        rows["skew"] = (task.wall_times[numbers] - numbers * step - offset)[:, None]
    if task.implied is not None:
        rows["is_implied"] = np.isfinite(implied := task.implied[numbers].reshape(len(numbers), -1))
        rows["implied"] = implied
        rows["vagueness"] = 0.0 if task.vagueness is None else task.vagueness[numbers].reshape(len(numbers), -1)
    if task.states is not None:
        rows["state"] = task.states[numbers, None]
    if task.holidays is not None:
        rows["holiday"] = task.holidays[numbers, None]
    return rows


def tick_step(task: Task) -> int:
    """The loop is given even times: a row's number times this."""
    return 1 if task.step is None else max(round(task.step), 1)


def rows_of(event: Record, step: int) -> slice:
    return slice(max(event.start, 0) // step, event.end // step + 1)


def go_over(
    task: Task,
    values: Floats,
    count: int,
    parts: dict[str, Records],
    settings: Records,
    trusted: int = 0,
    inputs: np.ndarray | None = None,
) -> Performance:
    """The `trusted` first rows raise only what is outrageous."""
    shape, size = (count, values.shape[1]), max(CELLS_AT_ONCE // values.shape[1], 16)
    fields = {name: np.empty(shape, dtype) for name, dtype in _KEPT.items()}
    leads, flagged = np.empty(count, np.int64), np.empty(shape, np.bool_)
    events: dict[tuple[int, int, int], Record] = {}
    for first in range(0, count, size):
        block = slice(first, min(first + size, count))
        rows = _rows(task, values, np.arange(block.start, block.stop))
        rows["threshold"][: max(trusted - first, 0)] = task.threshold + OUTRAGEOUS
        leads[block], touched = run(parts, settings, rows, None if inputs is None else inputs[block])
        for name, field in fields.items():
            field[block] = rows[name]
        flagged[block] = rows["status"] == ANOMALOUS
        events |= {(event.number, event.channel, event.raised): event for event in reports(touched)}
    return Performance(fields, flagged, leads, list(events.values()), parts["models"][0])


def _run_in(
    task: Task, values: Floats, last: Performance, parts: dict[str, Records], settings: Records, *, collects: bool
) -> None:
    present = ~np.isnan(values[: len(last.leads)])
    start = int(np.argmax(present.any(axis=1)))
    numbers = np.arange(start + min((len(present) - start) // 3, RUN_IN_ROWS), start, -1)
    rows = _rows(task, values, numbers)
    is_unfit = last.flagged[numbers] | rows["holiday"]
    for event in last.events:
        if event.lasting:
            since = max(event.start, (start + len(numbers) // 4) * event.step)
            is_unfit[numbers * tick_step(task) >= since, event.channel] = True
    rows["status"][is_unfit], rows["rehearsal"] = MISSING, True
    openings = rows["value"][(rows["status"] == MISSING).argmin(axis=0), np.arange(values.shape[1])]
    parts["trackers"].view(np.uint8)[:] = 0
    _rewind(parts["models"][0], parts["histories"][0], openings, int(rows["tick"][0, 0]), collects)
    run(parts, settings, rows)
    parts["models"]["baseline"]["bank"]["slopes"] *= -1
    parts["models"]["evidence"]["views"]["mean"] = parts["models"]["evidence"]["views"]["peak"] = 0.0


@kernel(counted=False)
def _rewind(models: Records, histories: Records, openings: Floats, tick: int, collects: bool) -> None:
    """Keep what holds for the whole series, and forget where it ended."""
    for channel in range(len(models)):
        baseline, evidence = models[channel].baseline, models[channel].evidence
        if baseline.step == 0:
            models[channel].seed.rows = 0
            continue
        rescale_noise(baseline, math.exp(-baseline.loudness))
        baseline.shift = baseline.drift = baseline.doubt = baseline.time = baseline.swing.gain = (
            baseline.swing.doubt
        ) = 0.0
        baseline.offset = baseline.clock = baseline.other_clock = baseline.rows = models[channel].excused = 0
        models[channel].returns = 0
        baseline.tick, baseline.line.xy, baseline.noise.rows = tick, 0.0, min(baseline.noise.rows, evidence.rows)
        evidence.age, evidence.recent_age, models[channel].states.bar = evidence.rows, 0, 0.0
        disown(models[channel].states, -(2**31), evidence.row)
        if not (math.isnan(openings[channel]) or baseline.is_implied):
            baseline.line.y = forward(baseline.transform, in_units(baseline.transform, openings[channel]))
        reposition(baseline.bank, 0.0, 0.0)
        for index in range(RINGS):
            ring = baseline.rings[index]
            if ring.cells > 0:
                move(ring, histories[channel], ring.slot)
                ring.oldest = max(ring.born, ring.newest + 1 - ring.cells)
        for index in range(SEASONS):
            for voter in range(2 * MOST_VOTES):
                baseline.seasons[index].looks[voter] = 0
            baseline.seasons[index].slots = 0
        for index in range(VIEWS):
            refit_view(evidence, index, True)
            view = evidence.views[index]
            view.mean = view.peak = 0.0
            for side in range(2 * collects):
                tail, routine = view.tails[side], view.routines[side]
                tail.excursions = tail.kept = 0
                for place in range(TOPS):
                    view.largest[side, place] = 0.0
                if not is_established(routine, evidence.habit):
                    routine.count = routine.since = 0
        if collects:
            evidence.ranks.kept, evidence.ranks.span, evidence.incidents = 0, 0.0, 0.0
        evidence.habit.until = evidence.routine_row = 0
        evidence.fitted_until, evidence.taught_until, evidence.row = evidence.row, evidence.row * (not collects), 0
