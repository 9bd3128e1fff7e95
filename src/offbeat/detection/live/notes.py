"""What a monitor has assumed and what it has set aside, in sentences."""

import math
from collections import Counter

import numpy as np

from offbeat._core import durations, reasons
from offbeat._core.arrays import Ints
from offbeat._core.reasons import counted
from offbeat.detection.context.limits import limit_notes
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.rules import Rules
from offbeat.detector.baseline.periods import periods_in_use
from offbeat.detector.state import SEED_ROWS
from offbeat.io.times.clock import Clock
from offbeat.preprocess.notes import examples, named_times

_LOOK_ROWS = 144
_COMMONEST = 3  # the steps and the seasons of a fleet that are named


def set_aside(late: int, strays: list[int], zeros: int, clock: Clock) -> list[str]:
    """The rows of one update that were not judged, and those that were added."""
    notes = []
    if late:
        notes.append(f"{counted(late)} came at or before a time already seen; the first row for each time counts.")
    if strays:
        times = named_times(np.array(strays), clock)
        notes.append(f"Not judged, as too far ahead to believe before more rows follow: {times}.")
    if zeros:
        notes.append(f"Read {counted(zeros, 'absent row')} as zero.")
    return notes


class Assumptions:
    """Tells what is assumed when that changes, and all of it after a large update."""

    def __init__(self) -> None:
        self._told: list[str] = []

    def news(self, fleet: Fleet, rules: Rules, slots: Ints, rows: int, *, by_default: bool) -> list[str]:
        """After an update of so many `rows` in these `slots`."""
        if not rows:
            return []
        seen, each = fleet.parts["clocks"]["rows"][slots[0]], math.ceil(rows / len(slots))
        # Looking costs more than judging a row, so a stream is looked at first and then once in so many rows.
        if each < seen and seen % _LOOK_ROWS >= each:
            return []
        told, self._told = self._told, _assumed(fleet, rules, by_default=by_default)
        return [note for note in self._told if note not in told or each >= _LOOK_ROWS]


def _assumed(fleet: Fleet, rules: Rules, *, by_default: bool) -> list[str]:
    """The step, the seasons and the budget, and the series that are out of the ordinary."""
    count = len(fleet.names)
    steps = fleet.parts["clocks"]["step"][:count]
    steps = steps[steps > 0]
    lengths = Counter(steps.tolist() if rules.dated else []).most_common(_COMMONEST)
    notes = _tally([(f"Step: {durations.describe(step)}", series) for step, series in lengths], count)
    if "limited" in fleet.parts:
        limited = fleet.parts["limited"][:count]
        notes += limit_notes(rules.options, limited["first"][limited["rows"] > 0])
    if by_default:
        notes += _learned(fleet, rules)
    return [*notes, _budget(rules, int(np.median(steps)), count)] if len(steps) else notes


def _learned(fleet: Fleet, rules: Rules) -> list[str]:
    count = len(fleet.names)
    baselines = fleet.parts["models"]["baseline"][:count]
    warm, ticks = (baselines["step"] > 0).any(axis=1), baselines["step"][..., None] if rules.dated else 1
    periods = (periods_in_use(baselines) * ticks).max(axis=1)[warm]
    kinds = Counter(map(tuple, periods.tolist())).most_common(_COMMONEST)
    notes = _tally([(_seasons(kind, rules), series) for kind, series in kinds], count)
    remarks = {
        f"Still warming up, as {SEED_ROWS} rows are needed before the first verdict": ~warm,
        "So far constant": warm & (baselines["noise"]["quantum"] == 0).all(axis=1),
        "Some departures were taken for routine, as their like came from the start or for two weeks": (
            fleet.parts["models"]["excused"][:count].any(axis=1)
        ),
        "Raised nothing for a return to the level before a change": fleet.parts["models"]["returns"][:count].any(
            axis=1
        ),
        "Judged by its rate, as a counter": fleet.parts["counters"]["active"][:count].any(axis=1),
    }
    for remark, holds in remarks.items():
        if holds.any():
            names = fleet.names_at(np.flatnonzero(holds))
            notes.append(f"{remark}: {examples(names, len(names))}.")
    return notes


def _seasons(periods: tuple[float, ...], rules: Rules) -> str:
    used = sorted(period for period in set(periods) if period)
    names = [durations.describe(period) if rules.dated else f"{period:,.5g} rows" for period in used]
    return f"Season{'s' * (len(names) > 1)}: {' and '.join(names) or 'none'}"


def _tally(statements: list[tuple[str, int]], series: int) -> list[str]:
    return [f"{text}." if count == series else f"{text} ({count:,} series)." for text, count in statements]


def _budget(rules: Rules, step: int, series: int) -> str:
    budget = rules.budget(step)
    if series == 1:
        return f"Budget: {budget}."
    if rules.options.budget_for == "all":
        return f"Budget: {budget}, shared by {series:,} series."
    total = reasons.figures(budget.events * series)[0]
    per = str(budget).partition(" per ")[2]
    return f"Budget: {budget} for each series, so expect at most {total} false events per {per} over all {series:,}."
