"""Events that are raised beside the detector's own: of a newcomer, and of a limit."""

import math

import numpy as np

from offbeat._core import durations, reasons
from offbeat._core.compiled import helper
from offbeat._core.records import Record, Records, record
from offbeat.detection.events import Event, event_id
from offbeat.detector.events.tracking import SHORT_ROWS
from offbeat.verdict import Direction, Kind

NEWCOMER, FORECAST, PASSED, PASSED_AT_FIRST = range(4)
GOING, ADOPTED, FULFILLED = range(3)

EPISODE = record(
    series=int,
    number=int,  # 0 until the caller gives it one
    sort=int,
    fate=int,
    open=bool,
    rises=bool,
    row=int,  # the first that reported it in this call
    place=int,  # among the reports
    start=int,
    end=int,
    raised=int,
    step=int,
    rows=int,
    quiet_rows=int,  # the rows since it last held
    score=float,
    value=float,
    expected=float,
    due=int,  # of a forecast, with the range of that; `latest` is 0 ticks after `end` if it has no end
    earliest=int,
    latest=int,
)


@helper(counted=False)
def begin(episode: Record, sort: int, row: Record, rises: bool) -> None:
    episode.step, episode.sort, episode.rises, episode.fate = row.step, sort, rises, GOING
    episode.start = episode.end = episode.raised = row.tick
    episode.number = episode.rows = episode.quiet_rows = 0
    episode.open, episode.score = True, math.nan


@helper(counted=False)
def report(episode: Record, rows: Records, row: int, out: Records, count: int) -> int:
    """Write the episode as it stands after a row, over what this call has written of it before."""
    episode.series = rows[row].series
    earlier = out[min(episode.place, max(count - 1, 0))]
    if (
        count == 0
        or earlier.series != episode.series
        or earlier.sort != episode.sort
        or earlier.raised != episode.raised
    ):
        episode.place, episode.row, count = count, row, count + 1
    out[episode.place] = episode
    return count


def room(rows: Records) -> Records:
    """For the reports of some rows."""
    return np.empty(2 * len(rows) + 1, EPISODE)


def as_event(episode: Record, name: str, dated: bool) -> Event:
    start, end, raised, step = (int(episode[field]) for field in ("start", "end", "raised", "step"))
    value, expected, is_open = float(episode["value"]), float(episode["expected"]), bool(episode["open"])
    rows, direction = round((end - start) / step) + 1, _direction(episode)
    kind: Kind = "point" if rows <= SHORT_ROWS else "change" if episode["fate"] == ADOPTED else "collective"
    (seen, usual), length = reasons.figures(value, expected), reasons.length(rows, step if dated else None)
    limit, due = reasons.figures(expected, digits=6)[0], None
    if episode["sort"] == NEWCOMER:
        reason = f"was unlike its peers for {length} after it joined, furthest at {seen} where {usual} was expected"
        reason += "; taken as its normal" * bool(episode["fate"] == ADOPTED)
    elif episode["sort"] == FORECAST:
        kind, due, reason = "forecast", int(episode["due"]), _foretold(episode, limit, length, dated)
    else:
        side = "above" if episode["rises"] else "below"
        reason = f"was at or {side} the limit of {limit} for {length}, furthest at {seen}"
        reason += "; it had already passed it on its first row" * bool(episode["sort"] == PASSED_AT_FIRST)
    identity, score = event_id(name, int(episode["number"])), float(episode["score"])
    return Event(identity, name, kind, start, end, raised, is_open, score, direction, value, expected, (), reason, due)


def _direction(episode: Record) -> Direction:
    return "up" if episode["rises"] else "down"


def _foretold(episode: Record, limit: str, length: str, dated: bool) -> str:
    if episode["fate"] == FULFILLED:
        return f"reached {limit}, as foretold for {length}"
    if not episode["open"]:
        return f"was on course to reach {limit} for {length}, and no longer is"
    ahead = [int(episode[field] - episode["end"]) for field in ("due", "earliest", "latest")]
    units = (durations.DAY, durations.HOUR, durations.MINUTE, durations.SECOND)
    unit = next((unit for unit in units if ahead[0] >= 2 * unit), units[-1]) if dated else int(episode["step"])
    due, earliest, latest = (max(round(ticks / unit), 1) for ticks in ahead)
    noun = durations.describe(unit).removeprefix("1 ") if dated else "row"
    span = f"{earliest:,} at the soonest" if not ahead[2] else f"{earliest:,} to {latest:,}"
    return f"will reach {limit} in about {reasons.counted(due, noun)}" + f" ({span})" * (
        not ahead[2] or earliest < latest
    )
