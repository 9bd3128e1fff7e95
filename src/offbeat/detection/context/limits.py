"""`limit` and `horizon`: an event while a series is on course to reach a limit, and another while it is past it."""

import math

import numpy as np

from offbeat._core import durations, reasons
from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper, kernel
from offbeat._core.options import Options
from offbeat._core.records import NORMAL, Record, Records, record
from offbeat.detection.context.episodes import EPISODE, FORECAST, FULFILLED, PASSED, PASSED_AT_FIRST, begin, report
from offbeat.detection.context.outlook import OUTLOOK, add, cell_width, crossings, is_within_reach, start, turns_back
from offbeat.io.times.clock import Clock
from offbeat.preprocess.settings import length_ticks

DEFAULT_HORIZON, DEFAULT_ROWS = durations.DAY, 30
FAR_ABOVE = 2.0  # a lone limit is a lower one for a series that starts at more than this many times it
LOOKS = 96  # in a horizon
AGREEING_LOOKS, CLOSING_LOOKS, CLOSING_ROWS = 2, 4, 6
WILD = 1e4  # times the size of the limit and the first value: no value counts for more

LIMITS = record(lower=float, upper=float, is_either=bool, ticks=int, rows=float)
LIMITED = record(rows=int, first=float, looks=int, forecast=EPISODE, passed=EPISODE, outlook=OUTLOOK)


def limits_of(options: Options, clock: Clock) -> Records:
    """The options as the kernel reads them."""
    limits, limit = np.zeros(1, LIMITS), options.limit
    lower, upper = (
        limit if isinstance(limit, tuple) else (limit, None) if options.direction == "down" else (None, limit)
    )
    limits["lower"], limits["upper"] = -math.inf if lower is None else lower, math.inf if upper is None else upper
    limits["is_either"] = not isinstance(limit, tuple) and options.direction == "both"
    if options.horizon is None:
        limits["ticks"], limits["rows"] = DEFAULT_HORIZON * (clock.kind == "time"), DEFAULT_ROWS
    else:
        limits["ticks" if isinstance(options.horizon, str) else "rows"] = length_ticks(options, "horizon", clock, 1)
    return limits


def is_lower(first: float, limit: float) -> bool:
    """Whether a lone limit lies so far below a series' first value that it is meant to be fallen to."""
    return first > FAR_ABOVE * max(limit, 0.0) or first > limit < 0


def limit_notes(options: Options, firsts: Floats) -> list[str]:
    """What was assumed of a lone limit, for series with these first values."""
    limit = options.limit
    if not isinstance(limit, float) or options.direction != "both":
        return []
    shown, above = (
        reasons.figures(limit, digits=6)[0],
        [is_lower(first, limit) for first in firsts[firsts > limit].tolist()],
    )
    notes = [f"The limit of {shown} is taken as a lower one for a series that starts far above it."] * any(above)
    if not all(above):
        notes.append(
            f"The limit of {shown} was already passed on the first row; a lower limit is written '{limit:g}..'."
        )
    return notes


_is_lower = helper(counted=False)(is_lower)


@kernel(counted=False)
def guard(states: Records, given: Records, options: Records, rows: Records, out: Records) -> int:
    """Write the episodes that these rows open, extend or close, and return their number."""
    limits, settings, count = given[0], options[0], 0
    for index in range(len(rows)):
        row = rows[index]
        state = states[row.series]
        for episode in (state.forecast, state.passed):
            if row.is_ignored and episode.open and not row.probe:
                episode.open = False
                count = report(episode, rows, index, out, count)
        if row.status != NORMAL or row.probe:
            continue
        state.first, state.rows = state.first if state.rows else row.value, state.rows + 1
        lower, upper, forecast = limits.lower, limits.upper, state.forecast
        if limits.is_either and _is_lower(state.first, upper):
            lower, upper = upper, math.inf
        is_past = not lower < row.value < upper
        if forecast.open and is_past:
            forecast.open, forecast.fate, forecast.end, forecast.value = False, FULFILLED, row.tick, row.value
            count = report(forecast, rows, index, out, count)
        if is_past or state.passed.open:
            _pass(state, row, lower, upper, is_past)
            count = report(state.passed, rows, index, out, count)
        if row.unpaced:
            continue
        outlook, horizon = state.outlook, max(limits.ticks, int(limits.rows * row.step))
        width = cell_width(row.step, horizon, settings.dated)
        if outlook.width != width or outlook.horizon != max(round(horizon / width), 1):
            start(outlook, settings, row.tick + row.offset, row.step, horizon)
        size = WILD * (abs(state.first) + abs(upper if upper < math.inf else lower) + 1e-300)
        is_new = add(outlook, row.tick + row.offset, min(max(row.value - state.first, -size), size))
        is_due = is_new and outlook.newest % max(outlook.horizon // LOOKS, 1) == 0 and not state.passed.open
        if is_due and _look(state, row, lower, upper):
            count = report(forecast, rows, index, out, count)
    return count


@helper(counted=False)
def _pass(state: Record, row: Record, lower: float, upper: float, is_past: bool) -> None:
    """A series that hovers about its limit has one event."""
    episode = state.passed
    if not episode.open:
        begin(episode, PASSED if state.rows > 1 else PASSED_AT_FIRST, row, row.value >= upper)
        episode.value, episode.expected, state.looks = row.value, upper if episode.rises else lower, 0
    episode.quiet_rows, episode.step = 0 if is_past else episode.quiet_rows + 1, row.step
    episode.open = episode.quiet_rows < CLOSING_ROWS
    if is_past:
        episode.end, episode.value = (
            row.tick,
            max(episode.value, row.value) if episode.rises else min(episode.value, row.value),
        )


@helper(counted=False)
def _look(state: Record, row: Record, lower: float, upper: float) -> bool:
    """Open, renew or close the forecast, and say whether there was one. It closes only well beyond the horizon."""
    outlook, episode, due = state.outlook, state.forecast, math.inf
    soonest = latest = limit = math.inf
    for side, bound in ((1.0, upper), (-1.0, lower)):
        if abs(bound) < math.inf and is_within_reach(outlook, bound - state.first, side):
            found = crossings(outlook, bound - state.first, side)
            if found[0] < due:
                (due, soonest, latest), limit = found, bound
    state.looks = state.looks + 1 if due <= outlook.horizon else 0
    if not episode.open:
        if state.looks < AGREEING_LOOKS or turns_back(outlook, limit - state.first, 1.0 if limit == upper else -1.0):
            return False
        begin(episode, FORECAST, row, limit == upper)
    episode.quiet_rows = 0 if due < math.inf else episode.quiet_rows + 1
    episode.open = episode.quiet_rows < CLOSING_LOOKS
    if due < math.inf:
        episode.end, episode.value, episode.expected, episode.rises = row.tick, row.value, limit, limit == upper
        episode.due = row.tick + max(round(due * outlook.width / row.step), 1) * row.step
        episode.earliest = min(row.tick + int(soonest * outlook.width), episode.due)
        episode.latest = max(row.tick + int(latest * outlook.width), episode.due) if latest < math.inf else row.tick
    return True
