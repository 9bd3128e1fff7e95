"""From the events of the channels, as the kernels keep them, to the rows of the events table."""

import math
from collections.abc import Callable, Iterable

from offbeat._core.records import Record, Records
from offbeat.detection.events import Event, event_id
from offbeat.detection.live.fleet import Fleet
from offbeat.detector.events.systems import explain_system, ranked
from offbeat.detector.events.wording import reports
from offbeat.io import Clock
from offbeat.preprocess.gaps import gap_reason


def as_events(
    records: Records, fleet: Fleet, clock: Clock, told: Callable[[Event, int], Event] | None = None
) -> list[Event]:
    """The events that these are part of. The fleet keeps the parts of a system's event until all have closed.

    `told` may reword each, given the tick of its peak.
    """
    touched: dict[tuple[str, int], dict[tuple[int, int], Record]] = {}
    for report in reports(records):
        if report.number:
            name = fleet.names[report.series]
            kept = fleet.members.setdefault(name, {}) if fleet.channels else {}
            members = touched.setdefault((name, report.number), kept.setdefault(report.number, {}))
            members[report.channel, report.raised] = report
    events = [_as_event(list(members.values()), name, fleet, clock) for (name, _), members in touched.items()]
    for (name, number), event in zip(touched, events, strict=True):
        if fleet.channels and not event.open:
            del fleet.members[name][number]
    if told and not fleet.channels:
        return [
            told(event, [*members.values()][-1].peak) for event, members in zip(events, touched.values(), strict=True)
        ]
    return events


def in_raising_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.raised, event.series))


def _as_event(members: list[Record], series: str, fleet: Fleet, clock: Clock) -> Event:
    first, dated = members[0], clock.kind == "time"
    identity, course = event_id(series, first.number), (first.start, first.end, first.raised, first.open)
    if first.gap:
        steps = round((first.end - first.start) / first.step) + 1
        reason = gap_reason(steps, first.step if dated else None, ongoing=first.open)
        return Event(identity, series, "gap", *course, math.nan, None, math.nan, math.nan, (), reason)
    score = first.score
    if len(members) > 1:
        raised, is_open = min(member.raised for member in members), any(member.open for member in members)
        score, members = max(member.score for member in members), ranked(members)
        course = (
            min(raised, *(member.start for member in members)),
            max(member.end for member in members),
            raised,
            is_open,
        )
    (kind, direction, value, expected, reason), channels = explain_system(members, fleet.channels, dated)
    return Event(identity, series, kind, *course, score, direction, value, expected, channels, reason)
