"""Rows that are judged again raise events of their own. Those that the user has been told of take their place."""

import math
from collections.abc import Sequence

import numpy as np

from offbeat._core.records import NORMAL, Record, as_bytes
from offbeat.detection.events import Event
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.migration.teaching import ANYTHING, learning, rows_of
from offbeat.detection.live.rules import Rules
from offbeat.detection.live.wording import as_events
from offbeat.detector.events.extent import TRIM
from offbeat.detector.events.tracking import LASTING_ROWS
from offbeat.detector.loop import run
from offbeat.detector.scores.signals import FAST


def impose(fleet: Fleet, rules: Rules, slot: int, told: Sequence[Event]) -> list[Event]:
    """Make these a series' open events, and no others. Returns those that it cannot take, having no model as yet.

    An event that nobody was told of is followed in silence, and gets a new number if it alarms again.
    """
    trackers, left = fleet.parts["trackers"][slot], []
    found: dict[int, list[Record]] = {}
    for event in (tracker[field] for field in ("main", "side") for tracker in trackers):
        if event["open"] and event["number"]:
            found.setdefault(int(event["number"]), []).append(event)
            event["number"] = 0
    faults = sorted((event for event in told if event.kind != "gap"), key=lambda event: event.raised)
    # An event that was open before the rows were judged again still bears its number.
    same = {
        event.id: found.pop(_number(event))
        for event in faults
        if any(member["raised"] == event.raised for member in found.get(_number(event), ()))
    }
    for event in faults:
        members = same.get(event.id) or (
            found.pop(next(iter(found))) if found else _reopened(fleet, rules, slot, event)
        )
        if fleet.channels and event is faults[-1]:  # The channels of a system share its event.
            members += [member for others in found.values() for member in others]
        for member in members:
            member["number"], member["start"], member["raised"] = _number(event), event.start, event.raised
            member["end"], member["score"] = max(member["end"], event.end), max(member["score"], event.score)
            member["undoes"] = 0
        left += [] if members else [event]
    trackers["side"]["open"] &= trackers["side"]["number"] > 0
    for event in told:
        if event.kind == "gap" and trackers[0]["gap"]["open"]:
            trackers[0]["gap"]["number"] = _number(event)
        elif event.kind == "gap":
            left.append(event)
    fleet.event_counts[slot] = max([fleet.event_counts[slot], *map(_number, told)])
    trackers["former"]["number"] = 0
    if fleet.channels:
        _gather(fleet, rules, slot)
    return left


def _number(event: Event) -> int:
    return int(event.id.rpartition("#")[2])


def _gather(fleet: Fleet, rules: Rules, slot: int) -> None:
    """A system's event closes once all the parts that the fleet knows of have."""
    fleet.members[fleet.names[slot]] = {}
    for field in ("main", "side"):
        events = fleet.parts["trackers"][field][slot]
        events["channel"] = np.arange(len(events))
        as_events(events[events["open"]], fleet, rules.clock)


def _reopened(fleet: Fleet, rules: Rules, slot: int, event: Event) -> list[Record]:
    """Open an event that today's detector does not see. It closes within a few rows, unless they are like its peak."""
    channel = fleet.channels.index(event.channels[0]) if event.channels else 0
    tracker = fleet.parts["trackers"][slot, channel]
    if tracker["main"]["open"] and not tracker["main"]["number"]:
        return [tracker["main"]]
    # A copy of the series is shown such a row, so that the model learns nothing from it.
    copy = {
        key: as_bytes(part)[[slot]].view(part.dtype).reshape(1, *part.shape[1:]) for key, part in fleet.parts.items()
    }
    as_bytes(copy["trackers"])[:] = 0
    clock, settings = fleet.parts["clocks"][slot], learning(rules.settings, holds=True)
    ticks, values = np.array([clock["heard"]]), np.full(max(len(fleet.channels), 1), math.nan)
    rows = rows_of(0, ticks, values, max(int(clock["step"]), 1), ANYTHING)
    rows["offset"] = fleet.parts["latest"]["offset"][slot]
    rows["expected"] = math.nan
    run(copy, settings, rows)
    rows["value"][0, channel] = rows["expected"][0, channel] + event.value - event.expected
    if not math.isfinite(rows["value"][0, channel]):
        return []
    rows["status"][0, channel] = NORMAL
    run(copy, settings, rows)
    raised = copy["trackers"][0, channel]
    if not raised["main"]["open"]:
        return []
    field, course = ("side", "side_course") if tracker["main"]["open"] else ("main", "course")
    tracker[field], tracker[course] = raised["main"], raised["course"]
    own = tracker[field]
    own["series"], own["end"], own["rows"] = slot, event.end, round((event.end - event.start) / own["step"]) + 1
    own["given"] = event.value
    own["value"], own["expected"] = event.value / own["unit"], event.expected / own["unit"]
    own["source"], own["score"], own["lasting"] = FAST, event.score, own["rows"] >= LASTING_ROWS
    # A mean near zero would describe normal rows as well, and the event would run on among them.
    mean = math.copysign(max(abs(own["z"]), TRIM / 2), event.value - event.expected)
    tracker[course]["mean"], tracker[course]["square"] = mean, mean * mean
    return [own]
