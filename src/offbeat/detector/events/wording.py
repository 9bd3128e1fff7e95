"""From an event as the kernels keep it to its kind, its numbers and its reason."""

import math
from collections import namedtuple
from typing import NamedTuple

from offbeat._core import durations, reasons
from offbeat._core.records import Record, Records
from offbeat.detector.baseline.band import LARGEST
from offbeat.detector.events.extent import EVENT, is_stuck
from offbeat.detector.events.tracking import SHORT_ROWS
from offbeat.detector.scores.signals import NOISE, NOVELTY, RELATION, STRAIN
from offbeat.verdict import Direction, Kind, direction_of

ONE_SIDED = 0.4  # the share of the mean square that the mean must hold, for a stretch to be high or low

# Plain tuples are read many times faster than NumPy's records.
Report = namedtuple("Report", EVENT.names)  # type: ignore[arg-type, misc]


class Explanation(NamedTuple):
    kind: Kind
    direction: Direction
    value: float
    expected: float
    reason: str


def reports(records: Records) -> list[Record]:
    return list(map(Report._make, records.tolist()))


def explain(event: Record, dated: bool) -> Explanation:
    """Its value and expected value are those at its peak."""
    kind, direction, reason = _told(event, dated)
    value, expected = event.given, _own(event, event.expected)
    if event.elapsed > 0:
        reason = reasons.counter_reason(reason, event.step if dated else None, value, event.before, event.total)
        value, expected = event.total, min(event.before + expected * event.elapsed, LARGEST)
    return Explanation(kind, direction, value, expected, reason + "; taken as the new normal" * event.adapted)


def _own(event: Record, number: float) -> float:
    """In the user's unit. What arithmetic adds to a round number is rounded off."""
    return max(min(float(f"{number * event.unit:.15g}"), LARGEST), -LARGEST)


def _told(event: Record, dated: bool) -> tuple[Kind, Direction, str]:
    value = event.given
    expected, mean, usual, error, usual_error = (
        _own(event, number)
        for number in (
            event.expected,
            event.mean_value,
            event.mean_expected,
            event.mean_error,
            event.usual_error,
        )
    )
    steps, direction = round((event.end - event.start) / event.step) + 1, direction_of(value, expected)
    length = reasons.length(steps, event.step if dated else None)
    is_one_sided = event.z**2 > ONE_SIDED * max(event.square, 0.5) or abs(mean - usual) > 0.9 * error > usual_error
    is_one_sided &= mean != usual
    is_still = is_stuck(event)
    kind: Kind = "change" if event.lasting else "collective"
    if event.bursts > 1 and not event.lasting:
        return kind, direction, reasons.flapping(event.bursts, length, value, expected)
    if is_still and not (event.lasting and is_one_sided and event.source < NOISE):
        return "collective", direction, reasons.stuck(_own(event, event.last_value), length)
    if event.source == STRAIN:
        return kind, direction, reasons.unrelated(length)
    if event.source == RELATION:
        return "contextual" if event.rows <= SHORT_ROWS else kind, direction, reasons.implausible(mean, length)
    if event.rows <= SHORT_ROWS and not event.adapted:
        if event.usual_value:
            return "contextual", direction, reasons.contextual(value, expected)
        return "point", direction, reasons.point(value, expected)
    if event.source >= NOVELTY:
        return kind, direction, reasons.unfamiliar(mean, length)
    if event.slope != event.new_slope:
        per = durations.DAY / event.step if dated and event.step < durations.DAY else 1.0
        name = "row" if not dated else durations.describe(per * event.step).removeprefix("1 ")
        return _change(f"trend per {name}", _own(event, per * event.slope), _own(event, per * event.new_slope))
    if is_one_sided and event.lasting:
        return _change("level", usual, mean, " and stuck there" if is_still else "")
    if is_one_sided:
        return "collective", direction_of(mean, usual), reasons.sustained(mean, usual, length)
    if event.swing:
        return _change("seasonal swing", _own(event, event.swing), _own(event, event.new_swing))
    spread, usual_spread = (min(size * math.sqrt(math.pi / 2), LARGEST) for size in (error, usual_error))
    if event.lasting:
        return _change("noise", usual_spread, spread)
    return "collective", direction, reasons.odd_shape(spread, usual_spread, length)


def _change(what: str, before: float, after: float, remark: str = "") -> tuple[Kind, Direction, str]:
    return "change", direction_of(after, before), reasons.change(what, before, after) + remark
