"""From an event as the kernels keep it to its kind and its reason."""

import math
from collections import namedtuple
from collections.abc import Iterable, Sequence

from offbeat import reasons
from offbeat.events import Event, event_id
from offbeat.live.kernels.tracking import EVENT, SHORT_ROWS, STRETCH
from offbeat.preprocess.counter_words import rate_name
from offbeat.preprocess.gaps import gap_reason
from offbeat.records import Record, Records
from offbeat.series import Clock
from offbeat.verdict import Direction, Kind, direction_of

_ONE_SIDED = 0.4  # the share of the mean square that the mean must hold, for a stretch to be high or low
_LEAST_SQUARE = 0.5  # below this the stretch is too quiet, whichever side it is on

# Plain tuples are read many times faster than NumPy's records.
_Report = namedtuple("_Report", EVENT.names)  # type: ignore[arg-type, misc]
_Body = namedtuple("_Body", STRETCH.names)  # type: ignore[arg-type, misc]


def as_events(records: Records, series: Sequence[str], clock: Clock) -> list[Event]:
    """`series` has the name of each record's series."""
    reports = map(_Report._make, records.tolist())
    return [_as_event(report, name, clock) for report, name in zip(reports, series, strict=True)]


def in_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.raised, event.series))


def _as_event(event: Record, series: str, clock: Clock) -> Event:
    body: Record = _Body._make(event.body)
    steps = round((event.end - body.start) / event.step) + 1
    kind: Kind
    if event.gap:
        kind, direction, score, value, expected = "gap", None, math.nan, math.nan, math.nan
        reason = gap_reason(steps, event.step if clock.kind == "time" else None, ongoing=event.open)
    else:
        score, value, expected = event.score, event.value, event.expected
        kind, direction, reason = _explained(event, body, steps)
        reason = f"{rate_name(event.step if clock.kind == 'time' else None)}: {reason}" if event.counter else reason
    course = body.start, event.end, event.raised, event.open
    return Event(event_id(series, event.number), series, kind, *course, score, direction, value, expected, (), reason)


def _explained(event: Record, body: Record, steps: int) -> tuple[Kind, Direction, str]:
    rows, direction = body.rows, direction_of(event.value, event.expected)
    if event.stuck or (event.frozen and not event.lasting):
        return "collective", direction, reasons.stuck(event.value, steps)
    if rows <= SHORT_ROWS and event.usual_value:
        return "contextual", direction, reasons.contextual(event.value, event.expected)
    if rows <= SHORT_ROWS:
        return "point", direction, reasons.point(event.value, event.expected)
    if event.slope != event.new_slope:
        return _change("the trend per row", event.slope, event.new_slope)
    mean, usual, sigma = body.value / rows, body.expected / rows, body.sigma / rows
    if body.z**2 > _ONE_SIDED * max(body.square, _LEAST_SQUARE * rows) * rows:
        if event.lasting:
            return _change("level", usual, mean, " and stuck there" if event.frozen else "")
        return "collective", direction_of(mean, usual), reasons.sustained(mean, usual, rows)
    if event.swing:
        return _change("the seasonal swing", event.swing, event.new_swing)
    spread = sigma * math.sqrt(body.error_square / rows)
    if event.lasting:
        return _change("noise", sigma, spread)
    return "collective", direction, reasons.odd_shape(spread, sigma, rows)


def _change(what: str, before: float, after: float, remark: str = "") -> tuple[Kind, Direction, str]:
    return "change", direction_of(after, before), reasons.change(what, before, after) + remark
