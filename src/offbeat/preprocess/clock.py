"""Each series' own clock: its step, the rows that come late or far too early, and its silences."""

import math

from offbeat._core.compiled import helper, kernel
from offbeat._core.durations import MONTH
from offbeat._core.records import IGNORED, LATE, MISSING, NORMAL, Record, Records, record
from offbeat._core.running import insert
from offbeat.preprocess.gaps import SHORTEST_GAP, shortest_gap
from offbeat.preprocess.pauses import PAUSE_FIELDS, forget_pauses, is_usual_pause, remember_pause
from offbeat.preprocess.steps import ROUND_DURATIONS

SPACINGS = 13  # the step is the median of this many, and is first guessed from half as many
OTHER_STEP = 1.5  # a step this many times longer or shorter is adopted
OTHER_STEP_VOTES = 4  # once this many medians in a row show it
SPACING_ROWS = 64  # the memory of the mean spacing
FAR_STEPS = 1_000  # a row further ahead than this is not even judged until others confirm it
MOST_ZEROS = 1_000_000  # the same, where absent rows are zeros
CLOCK_VOTES = 4  # rows in order that make a far time believed, or take a leap back
LEAPS = 4  # the last so many can be taken back
LEAST_MISSED = -0.5  # steps; rows that come early offset the late ones, but no further than this

_shortest_gap = helper(counted=False)(shortest_gap)

CLOCK = record(
    rows=int,
    started=bool,
    latest=int,  # the newest time that is believed
    previous=int,  # the one before it
    earliest=int,
    doubtful=bool,  # whether a later time, `ahead`, awaits a second row
    doubts=int,  # the rows that it awaits before that one, if it is far
    furthest=int,  # the newest time among those
    ahead=int,
    ahead_heard=bool,
    ahead_excused=int,
    heard=int,  # the newest time with a value
    heard_excused=int,  # as a row's `excused`, for that time
    step=int,
    is_given=bool,  # the step is the user's
    other_step_votes=int,
    sparseness=float,  # the mean steps between values, less one
    paced=int,  # the values since the step was set
    spacings=(int, SPACINGS),  # in order of size
    spacings_seen=int,
    leap_starts=(int, LEAPS),  # the last long moves of `latest`, and `rows` at each
    leap_ends=(int, LEAPS),
    leap_rows=(int, LEAPS),
    leaps=int,
    resumed=int,  # the late rows in a row that go on from before a leap, and the time of the last
    resumed_tick=int,
    **PAUSE_FIELDS,
    silent=bool,  # whether a gap is open
)


@kernel(counted=False)
def admit(clocks: Records, options: Records, rows: Records) -> int:
    """Give each row its step and a first status, and mark the gaps. Count the strays."""
    settings, strays = options[0], 0
    for index in range(len(rows)):
        row = rows[index]
        clock = clocks[row.series]
        row.expected = row.lower = row.upper = row.score = math.nan
        row.is_ignored = row.status == IGNORED
        if row.status == NORMAL and math.isnan(row.value):
            row.status = MISSING
        is_vouched = row.probe or row.tick - clock.step <= settings.now
        if clock.doubtful and row.tick > clock.ahead and (is_vouched or clock.doubts == 0):
            clock.doubtful = False
            _advance(clock, settings, row, clock.ahead, clock.ahead_excused, clock.ahead_heard)
        if row.probe:
            _probe(clock, settings, row)
        elif clock.doubtful and row.tick > clock.ahead:
            clock.doubts -= row.tick > clock.furthest
            clock.furthest = max(clock.furthest, row.tick)
            _set_aside(row)
        elif _is_believed(clock, settings, row):
            if settings.fills_absent and clock.step > 0:
                row.absent = min(max((row.tick - clock.latest + clock.step // 2) // clock.step - 1, 0), MOST_ZEROS)
            _advance(clock, settings, row, row.tick, row.excused, row.status != MISSING)
        row.step, row.unpaced = max(clock.step, 1), clock.step == 0
        row.spacing = 1.0 + clock.sparseness
        strays += row.stray
    return strays


@helper(counted=False)
def _is_believed(clock: Record, settings: Record, row: Record) -> bool:
    """Whether the row moves the clock. One that does not is late, or so far ahead that it awaits another."""
    if not clock.started:
        clock.started = True
        clock.latest = clock.heard = clock.earliest = row.tick
        clock.heard_excused = row.excused
        return True
    # Until the step is known, a stray time shows only by the rows that go on from before it.
    if clock.step == 0 and clock.latest - row.tick > FAR_STEPS * float(row.tick - clock.previous) > 0:
        clock.latest = clock.heard = clock.previous
    if row.tick <= clock.latest and _resumes(clock, row.tick):
        _rewind(clock, row)
    if row.tick <= clock.latest or (clock.doubtful and row.tick == clock.ahead):
        row.status = LATE
        clock.previous = row.tick if clock.spacings_seen == 0 else clock.previous
        return False
    clock.doubtful, clock.resumed = False, 0
    if clock.step == 0 or row.tick - clock.step <= settings.now:
        return True
    steps = (row.tick - clock.latest) / clock.step
    if settings.fills_absent:
        far = clock.doubtful = steps > MOST_ZEROS
    else:
        clock.doubtful = _is_gap(clock, settings, row.tick - clock.latest)
        far = clock.doubtful and steps > FAR_STEPS
    clock.ahead, clock.ahead_excused, clock.ahead_heard = row.tick, row.excused, row.status != MISSING
    clock.doubts, clock.furthest = (CLOCK_VOTES - 2) * far, row.tick
    if far or (clock.doubtful and row.status == MISSING):  # nothing to judge is not worth moving the model ahead for
        _set_aside(row)
    return not clock.doubtful


@helper(counted=False)
def _set_aside(row: Record) -> None:
    row.status, row.stray = IGNORED if row.status == NORMAL else row.status, True


@helper(counted=False)
def _resumes(clock: Record, tick: int) -> bool:
    """Count a late row, and say whether enough in a row now show that a leap of the clock was wrong.

    A wrong clock runs on as the right one does, so right times resume some way into the leap.
    """
    needed = 0
    for index in range(min(clock.leaps, LEAPS)):
        start, passed = clock.leap_starts[index], (clock.rows - clock.leap_rows[index]) * float(clock.step)
        if start < tick < clock.leap_ends[index] - clock.step and tick - float(start) >= passed / 2:
            needed = CLOCK_VOTES
    # Where the very first times were wrong there is no leap to show it, and the right ones must outnumber them.
    spacing = clock.step if clock.step > 0 else clock.spacings[0]
    if needed == 0 and clock.earliest - float(tick) > FAR_STEPS * float(spacing) > 0:
        needed = max(CLOCK_VOTES, clock.rows + 1)
    is_in_order = clock.resumed > 0 and tick >= clock.resumed_tick
    clock.resumed = 0 if needed == 0 else clock.resumed + (tick > clock.resumed_tick) if is_in_order else 1
    if 0 < needed <= clock.resumed:
        return True
    clock.resumed_tick = tick
    return False


@helper(counted=False)
def _rewind(clock: Record, row: Record) -> None:
    """Go back to the late row before this one. A model that has been far ahead has lost its seasons."""
    row.restart = clock.latest - float(row.tick) > FAR_STEPS * float(clock.step)
    clock.latest = clock.heard = clock.resumed_tick
    clock.heard_excused, clock.doubtful = row.excused, False
    for index in range(LEAPS):
        if clock.leap_ends[index] > row.tick:
            clock.leap_ends[index] = clock.leap_starts[index]
    forget_pauses(clock, row.tick)


@helper(counted=False)
def _advance(clock: Record, settings: Record, row: Record, tick: int, excused: int, heard: bool) -> None:
    """Move the clock to a time that has a value if `heard`, and mark on the row any gap that this reveals or ends."""
    if tick > clock.latest:
        if 0 < (FAR_STEPS if settings.fills_absent else SHORTEST_GAP) * float(clock.step) < tick - clock.latest:
            place, clock.leaps = clock.leaps % LEAPS, clock.leaps + 1
            clock.leap_starts[place], clock.leap_ends[place], clock.leap_rows[place] = clock.latest, tick, clock.rows
        _learn_step(clock, settings, tick - clock.latest)
    clock.previous, clock.latest, clock.earliest = clock.latest, tick, min(clock.earliest, tick)
    clock.rows += 1
    silence = tick - clock.heard - (excused - clock.heard_excused)
    was_filled = settings.fills_absent and heard and not clock.silent
    if clock.step > 0 and not was_filled:
        if clock.silent or _is_gap(clock, settings, silence + (0 if heard else clock.step)):
            row.gap_start, row.gap_end = clock.heard + clock.step, tick - clock.step if heard else tick
            row.in_gap, row.gap_over, clock.silent = True, heard, not heard
        if heard:
            _learn_silence(clock, silence)
    if heard:
        clock.heard, clock.heard_excused = tick, excused


@helper(counted=False)
def _learn_silence(clock: Record, silence: int) -> None:
    """Learn how far apart the values come, and remember a silence that was long enough for a gap."""
    limit = _shortest_gap(1.0 + clock.sparseness)
    missed = min(max(silence / clock.step - 1.0, LEAST_MISSED), limit)
    clock.paced += 1
    clock.sparseness = max(clock.sparseness + (missed - clock.sparseness) / min(clock.paced, SPACING_ROWS), 0.0)
    if missed == limit:
        remember_pause(clock, silence)


@helper(counted=False)
def _probe(clock: Record, settings: Record, row: Record) -> None:
    """Open or extend a gap if the series has been silent up to the row's time, or else note its absent zeros."""
    if clock.step == 0 or row.in_gap:
        return
    due = (row.tick - clock.latest) // clock.step
    if settings.fills_absent and due <= MOST_ZEROS:
        row.absent = max(due - 1, 0)  # the newest row may be on its way
        clock.latest += row.absent * clock.step
        clock.heard = clock.latest
        row.tick = clock.latest + clock.step
    elif due > 0 and row.status == IGNORED:  # as an ignored row would, it ends the silence
        end = clock.latest + due * clock.step
        row.gap_start, row.gap_end, row.in_gap, row.gap_over = clock.heard + clock.step, end, clock.silent, clock.silent
        clock.heard, clock.heard_excused, clock.silent = end, row.excused, False
    elif due > 0 and _is_gap(clock, settings, row.tick - clock.heard - (row.excused - clock.heard_excused)):
        row.gap_start, row.gap_end = clock.heard + clock.step, clock.latest + due * clock.step
        row.in_gap = clock.silent = True


@helper(counted=False)
def _is_gap(clock: Record, settings: Record, silence: int) -> bool:
    """Whether a silence since the last value is long, and no usual pause."""
    limit = (_shortest_gap(1.0 + clock.sparseness) + 0.5) * clock.step
    return bool(silence > limit and not is_usual_pause(clock, silence, limit, settings.dated))


@helper(counted=False)
def _learn_step(clock: Record, settings: Record, spacing: int) -> None:
    """The step is the median spacing, or the least where absent rows are zeros, and so are many."""
    if clock.is_given:
        return
    spacings = clock.spacings
    insert(spacings, clock.spacings_seen % SPACINGS, spacing)
    clock.spacings_seen += 1
    if clock.spacings_seen % SPACINGS and clock.spacings_seen != SPACINGS // 2:
        return
    middle = 0 if settings.fills_absent else min(clock.spacings_seen, SPACINGS) // 2
    step = spacings[middle]
    is_exact = step in (spacings[middle + 1], spacings[max(middle - 1, 0)]) and step < MONTH // 2
    if settings.dated and not is_exact:
        step = _rounded(step)
    differs = step * OTHER_STEP <= clock.step or (step >= clock.step * OTHER_STEP and not settings.fills_absent)
    clock.other_step_votes = clock.other_step_votes + 1 if differs else 0
    if clock.spacings_seen <= SPACINGS or clock.other_step_votes >= (1 if settings.fills_absent else OTHER_STEP_VOTES):
        clock.step, clock.other_step_votes, clock.sparseness, clock.paced = step, 0, 0.0, SPACINGS // 2


@helper(counted=False)
def _rounded(step: int) -> int:
    """The nearest step that a person would have chosen, if there is one near."""
    nearest, distance = step, math.log(OTHER_STEP)
    for index in range(len(ROUND_DURATIONS)):
        away = abs(math.log(ROUND_DURATIONS[index] / step))
        if away < distance:
            nearest, distance = int(ROUND_DURATIONS[index]), away
    return nearest
