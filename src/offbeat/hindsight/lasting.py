"""Lasting changes, told as events."""

import numpy as np

from offbeat import reasons
from offbeat.arrays import Floats
from offbeat.hindsight.breaks import FARTHEST, LEAST_GAIN
from offbeat.hindsight.changes import Change, returns
from offbeat.hindsight.extents import Span
from offbeat.hindsight.model import Model
from offbeat.hindsight.tail import STEEPNESS, proven_score
from offbeat.hindsight.units import Units
from offbeat.smoothing import median
from offbeat.verdict import Finding, Task, direction_of

NAMES = {"level": "level", "season": "seasonal swing", "noise": "noise", "trend": "trend per row"}
"""When several aspects change at once, the first of these names the event."""
SAME_SWING = 1.25
"""A season whose swing changes by less than this factor has changed its form, not its size."""
FAINT_SEASON = 0.5
"""A season is faint if it explains less than this share."""
SMOOTH_WAVE = 0.05
"""A residual less white than this is a wave, not noise."""
DOUBT = 8.0
"""What a change's gain is divided by under a model that is not trusted."""
LEAST_STEEPNESS = 0.3
PLAIN_SIGMAS = 5.0
"""A change that is not held spans the rows that it takes to add up to this many sigmas."""


def lasting_findings(task: Task, units: Units, model: Model) -> list[tuple[Finding, bool]]:
    """One event for each change, and whether its rows go on counting as a departure."""
    last_row = int(np.flatnonzero(~np.isnan(task.values))[-1])
    changes = _distinct([change for change in model.changes if _is_news(change, task.reference, model)], model.stay)
    findings, undoing = [], set()
    for index, change in enumerate(changes):
        if change in undoing:
            continue
        departed = task.hold or _leaves_reference(change, task.reference, model)
        last = min(change.row + _rows_to_show(change, model) - 1, last_row)
        if departed:
            undoing.add(back := returns(change, changes[index + 1 :]))
            last = back.row - 1 if back else last_row
        findings.append((_finding(change, last, departed and last == last_row, task.values, units, model), departed))
    return findings


def excursion_spans(model: Model) -> list[Span]:
    """Shifts of the level that were soon undone. Wavy noise makes weak ones by itself."""
    proven = (away for away in model.excursions if away.gain > LEAST_GAIN * (2 - model.whiteness))
    return [Span(away.first, away.stop - 1, _score(away.gain, model)) for away in proven]


def _score(gain: float, model: Model) -> float:
    """The test for a break assumes simple noise, so its margin counts for little where the noise is not."""
    return proven_score(gain / LEAST_GAIN, len(model.values), LEAST_STEEPNESS + STEEPNESS * model.whiteness**2)


def _keeps_swing(change: Change) -> bool:
    return change.aspect == "season" and change.before / SAME_SWING < change.after < change.before * SAME_SWING


def _distinct(changes: list[Change], stay: int) -> list[Change]:
    """One change for each group that happen together, in order."""
    kept: list[Change] = []
    for aspect in NAMES:
        rows = np.array([change.row for change in kept])
        kept += [change for change in changes if change.aspect == aspect and np.all(np.abs(rows - change.row) > stay)]
    return sorted(kept, key=lambda change: change.row)


def _is_news(change: Change, reference: int, model: Model) -> bool:
    """A faint season may vary, a free cycle may slip, and a series may do again what it did within its reference."""
    if change.aspect == "season" and model.seasonal_share < FAINT_SEASON:
        return False
    # Where the residual is a smooth wave that no model follows, it is no noise, and its calming down is no harm.
    if change.aspect == "noise" and change.after < change.before and model.whiteness < SMOOTH_WAVE:
        return False
    if _keeps_swing(change) and not model.seasons.on_calendar:
        return False
    seen = (other for other in model.changes if other.row < reference <= change.row and other.aspect == change.aspect)
    return abs(change.after - change.before) > 2 * max((abs(other.after - other.before) for other in seen), default=0)


def _leaves_reference(change: Change, reference: int, model: Model) -> bool:
    """Less noise stays inside the reference's band. Under a doubtful model only a shift of a whole spread leaves."""
    if not 0 < reference <= change.row or (change.aspect == "noise" and change.after < change.before):
        return False
    return model.trusted or abs(change.after - change.before) > 1


def _rows_to_show(change: Change, model: Model) -> int:
    if change.aspect != "level":
        return model.stay
    sigmas = abs(change.after - change.before) / model.scale[change.row]
    return int(min(np.ceil((PLAIN_SIGMAS / sigmas) ** 2), model.stay))


def _finding(change: Change, last: int, is_open: bool, values: Floats, units: Units, model: Model) -> Finding:
    before, after = change.before * units.spread, change.after * units.spread
    if change.aspect == "level":
        before = _level(change.before, values[max(change.row - model.stay // 2, 0) : change.row], units)
        after = _level(change.after, values[change.row : change.row + model.stay // 2], units)
    # Under a doubtful model the residual holds the signal too, whose size and form vary for many reasons.
    score = _score(change.gain / (1 if model.trusted or change.aspect == "level" else DOUBT), model)
    reason = reasons.new_season(after) if _keeps_swing(change) else reasons.change(NAMES[change.aspect], before, after)
    direction = direction_of(after, before)
    return Finding("change", change.row, last, change.row, score, direction, after, before, reason, is_open)


def _level(fitted: float, nearby: Floats, units: Units) -> float:
    """A level that was cut off, such as a logger's code for no reading, is told as the rows have it."""
    return units.value(fitted) if abs(fitted) < FARTHEST / 2 else median(nearby)
