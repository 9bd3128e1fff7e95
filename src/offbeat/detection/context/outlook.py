"""Where a series is heading: a line through its last rows, corrected by how such a line erred in past cycles.

Lines through windows of several lengths, with each season and with none, are tried on the past at several leads, and
weighed by their errors. The baseline cannot serve here: it holds still during an event, and a leak is one.
"""

import math

from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper
from offbeat._core.durations import DAY, MINUTE, WEEK, YEAR
from offbeat._core.records import Record, record
from offbeat._core.running import insert, memory

CELLS = 8_192  # a power of two
COARSEST, FEWEST_CELLS, MOST_CELLS = 5 * MINUTE, 12, 288  # a cell, and the cells in a horizon
# In horizons: the window of each line and the leads. A line that is flat is only a mean.
WINDOWS, IS_FLAT = (1 / 72, 1 / 18, 1 / 4, 1.0, 4.0, 0.0, 1 / 12), (False,) * 5 + (True,) * 2
LEADS = (1 / 64, 1 / 16, 1 / 4, 1.0)
SEASONS, CYCLES = 3, 7
LINES, SCALES = len(WINDOWS), len(LEADS)
CANDIDATES, STILL = LINES * SEASONS, IS_FLAT.index(True)
TESTS_PER_LEAD = 8
RECENT_TESTS, LASTING_HORIZONS = 6.0, 7.0  # the two memories of a candidate's losses, which count alike
TOUCH, RANGE, SURPRISE = 1.25, 2.5, 4.0  # mean errors
HABIT_HORIZONS, OVERDUE = 4, 1.5  # in which a series' turns make a habit, and after which that is broken
TURN, LEEWAY = 1 / 3, 0.25  # of its range, and of the way from its furthest turn to the bound
SHARPNESS, NEGLIGIBLE = 4.0, 0.1

OUTLOOK = record(
    width=int,  # of a cell, in ticks
    origin=int,
    horizon=int,  # in cells, as are the periods
    periods=(float, SEASONS),
    newest=int,  # the cells so far, the last of which may yet grow
    quantum=float,  # the least move of the values
    last=float,
    total=float,
    rows=int,
    streak=int,  # the cells since a surprise, for which the shortest line has kept beating standing still
    tests=(int, (SCALES, CANDIDATES)),
    recent=(float, (SCALES, CANDIDATES)),  # the mean logarithm of its errors, less that of standing still
    lasting=(float, (SCALES, CANDIDATES)),
    errors=(float, (SCALES, CANDIDATES)),
    weights=(float, CANDIDATES),
    ordered=(float, CYCLES),
    sums=(float, CELLS),  # of the cells' means, up to each
)


@helper(counted=False)
def cell_width(step: int, horizon: int, dated: bool) -> int:
    wanted = max(min(horizon / FEWEST_CELLS, COARSEST if dated else 0), horizon / MOST_CELLS)
    return step * max(math.ceil(wanted / step - 1e-9), 1)


@helper(counted=False)
def start(outlook: Record, settings: Record, tick: int, step: int, horizon: int) -> None:
    width = outlook.width = cell_width(step, horizon, settings.dated)
    outlook.origin, outlook.horizon, outlook.newest = tick - step // 2 - width, max(round(horizon / width), 1), 0
    outlook.sums[0], outlook.streak, count = 0.0, 0, 1
    for season in range(SEASONS):
        outlook.periods[season] = 0.0
    for index in range(len(settings.period_rows)):
        given = settings.period_rows[index] * step + settings.period_ticks[index]
        if count < SEASONS and given >= 2 * width:
            outlook.periods[count], count = given / width, count + 1
    for cycle in (DAY, WEEK, YEAR):
        if count < SEASONS and settings.dated and settings.uses_calendar and cycle >= 2 * width:
            outlook.periods[count], count = cycle / width, count + 1
    for scale in range(SCALES):
        for candidate in range(CANDIDATES):
            outlook.tests[scale, candidate] = 0
            outlook.recent[scale, candidate] = outlook.lasting[scale, candidate] = 0.0


@helper(counted=False)
def add(outlook: Record, tick: int, value: float) -> bool:
    """Add a row, and say whether it begins a cell. Cells without a row lie on the line between their neighbours."""
    cell, newest, sums = (tick - outlook.origin) // outlook.width, outlook.newest, outlook.sums
    if newest and value != outlook.last and not 0 < outlook.quantum < abs(value - outlook.last):
        outlook.quantum = abs(value - outlook.last)
    outlook.last = value
    if cell > newest:
        _test(outlook)
        before = _mean(sums, newest, 1) if newest else value
        for skipped in range(max(newest + 1, cell - CELLS), cell):
            between = before + (value - before) * (skipped - newest) / (cell - newest)
            sums[skipped % CELLS] = sums[(skipped - 1) % CELLS] + between
        outlook.newest, outlook.total, outlook.rows = cell, 0.0, 0
    outlook.total, outlook.rows = outlook.total + value, outlook.rows + 1
    sums[outlook.newest % CELLS] = sums[(outlook.newest - 1) % CELLS] + outlook.total / outlook.rows
    return bool(cell > newest)


@helper(counted=False)
def _mean(sums: Floats, last: int, count: int) -> float:
    return float((sums[last & (CELLS - 1)] - sums[(last - count) & (CELLS - 1)]) / count)


@helper(counted=False)
def _window(outlook: Record, line: int) -> int:
    return max(int(WINDOWS[line] * outlook.horizon) // 2 * 2, 1 if IS_FLAT[line] else 2 << line)


@helper(counted=False)
def _line(sums: Floats, now: int, window: int, is_flat: bool, lead: int) -> float:
    if is_flat:
        return _mean(sums, now, window)
    half, near = window // 2, max(window // 8, 1)
    slope = (_mean(sums, now, half) - _mean(sums, now - half, half)) / half
    return _mean(sums, now, near) + slope * (lead + (near - 1) / 2)


@helper(counted=False)
def _predict(outlook: Record, candidate: int, now: int, lead: int) -> float:
    """From the cells up to `now`. NaN if they are too few for this candidate."""
    line, period, sums = candidate % LINES, outlook.periods[candidate // LINES], outlook.sums
    window, oldest = _window(outlook, line), max(outlook.newest + 1 - CELLS, 0)
    if now - window < oldest or (candidate >= LINES and period == 0):
        return math.nan
    ahead, count, blur = _line(sums, now, window, IS_FLAT[line], lead), 0, lead // 32
    if candidate < LINES:
        return ahead
    nearest = math.ceil((lead + blur) / period)
    for cycles in range(nearest, nearest + CYCLES):
        then = now - int(cycles * period + 0.5)
        if then - window < oldest:
            break
        came = _mean(sums, then + lead + blur, 2 * blur + 1)
        insert(outlook.ordered, count, came - _line(sums, then, window, IS_FLAT[line], lead))
        count += 1
    trim, total = (count + 1) // 4, 0.0
    for vote in range(trim, count - trim):
        total += outlook.ordered[vote]
    return ahead + total / (count - 2 * trim) if count else math.nan


@helper(counted=False)
def _lead(outlook: Record, scale: int) -> int:
    return max(int(LEADS[scale] * outlook.horizon), 1 << scale // 2)


@helper(counted=False)
def _test(outlook: Record) -> None:
    """Compare the newest cell with what each candidate said of it, at each lead."""
    for scale in range(SCALES):
        lead = _lead(outlook, scale)
        every, now = max(min(lead // TESTS_PER_LEAD, outlook.horizon // 24), 1), outlook.newest - lead
        if outlook.newest % every or now < 1:
            continue
        value = _mean(outlook.sums, outlook.newest, 1)
        still = abs(value - _predict(outlook, STILL, now, lead))
        # Where errors can be exactly zero, as in whole percents, they are compared with the usual one.
        floor = 0.1 * max(outlook.errors[scale, STILL], still) + outlook.quantum + 1e-12 * abs(value) + 1e-300
        usual, least = _noise(outlook), math.inf
        for candidate in range(CANDIDATES):
            error = abs(value - _predict(outlook, candidate, now, lead))
            if not math.isnan(error):
                least = min(least, error)
                tests = outlook.tests[scale, candidate] = outlook.tests[scale, candidate] + 1
                loss, gain = (
                    math.log((error + floor) / (still + floor)),
                    1 / memory(tests + 1, RECENT_TESTS * (1 + scale)),
                )
                outlook.recent[scale, candidate] += gain * (loss - outlook.recent[scale, candidate])
                gain = 1 / memory(tests + 1, LASTING_HORIZONS * outlook.horizon / every)
                outlook.lasting[scale, candidate] += gain * (loss - outlook.lasting[scale, candidate])
                outlook.errors[scale, candidate] += (error - outlook.errors[scale, candidate]) / memory(tests, 48.0)
        if scale == 0:
            goes_on = outlook.streak > 0 and 2 * abs(value - _predict(outlook, 0, now, lead)) < still
            outlook.streak = outlook.streak + 1 if goes_on or least > SURPRISE * usual + outlook.quantum else 0


@helper(counted=False)
def _noise(outlook: Record) -> float:
    """The mean error of the best candidate at the shortest lead."""
    noise = math.inf
    for candidate in range(CANDIDATES):
        noise = min(noise, outlook.errors[0, candidate]) if outlook.tests[0, candidate] else noise
    return noise


@helper(counted=False)
def _weigh(outlook: Record, scale: int) -> None:
    """By the losses at this lead and at all shorter ones, which are the first to show a new course."""
    least = math.inf
    for candidate in range(CANDIDATES):
        loss = 0.0 if outlook.tests[0, candidate] else math.inf
        for shorter in range(scale + 1):
            loss += outlook.recent[shorter, candidate] + outlook.lasting[shorter, candidate] / 2
        outlook.weights[candidate], least = loss, min(least, loss)
    for candidate in range(CANDIDATES):
        outlook.weights[candidate] = math.exp(SHARPNESS * (least - outlook.weights[candidate]))


@helper(counted=False)
def crossings(outlook: Record, bound: float, side: float) -> tuple[float, float, float]:
    """In how many cells the series reaches a bound that lies to this side: likeliest, soonest and latest.

    Each is infinite if that is beyond two horizons, or further than so short a past can tell.
    """
    due = soonest = latest = math.inf
    now, period = outlook.newest, outlook.periods[1]
    reach = min(2 * outlook.horizon, max(now / 8, now - period) if period else now / 2)
    bound -= side * max(
        TOUCH * _noise(outlook), outlook.quantum / 2
    )  # A noisy or rounded series touches it before its mean does.
    lead, scale, before, last = 0, -1, side * (_mean(outlook.sums, now, 1) - bound), 0
    while lead < reach and latest == math.inf:
        lead += max(lead // 16, 1)
        # A new course has no record at longer leads yet. It is believed for twice as long as it has held.
        is_new = outlook.streak > 2 * _lead(outlook, 0) + 1 and lead <= 2 * outlook.streak
        while scale < 0 or (scale < SCALES - 1 and lead > 2 * _lead(outlook, scale) and not is_new):
            scale += 1
            _weigh(outlook, scale)
        total = error = weights = 0.0
        for candidate in range(CANDIDATES):
            weight = outlook.weights[candidate]
            ahead = _predict(outlook, candidate, now, lead) if weight > NEGLIGIBLE else math.nan
            if not math.isnan(ahead):
                tested = scale
                while not outlook.tests[tested, candidate]:
                    tested -= 1
                error += weight * outlook.errors[tested, candidate] * (lead / _lead(outlook, tested)) ** 0.75
                total, weights = total + weight * ahead, weights + weight
        if not weights:
            continue
        past, doubt = side * (total / weights - bound), RANGE * error / weights
        if past >= 0 and due == math.inf:
            due = last + (lead - last) * (-before / (past - before) if before < 0 else 0.0)
        soonest = min(soonest, min(due, float(lead)) if past + doubt >= 0 else math.inf)
        latest, before, last = lead if past - doubt >= 0 else math.inf, past, lead
    return due, soonest, latest


@helper(counted=False)
def is_within_reach(outlook: Record, bound: float, side: float) -> bool:
    """A quick look: whether any line gets there, were it to gain the most that a cycle has ever added."""
    now, swing = outlook.newest, 0.0
    for scale in range(SCALES):
        swing = max(swing, outlook.errors[scale, STILL])
    for back in range(0, min(now, CELLS - 1), max(outlook.horizon // 4, 1) * 2 + 1):
        swing = max(swing, abs(_mean(outlook.sums, now - back, 1) - _mean(outlook.sums, now, 1)) / 4)
    for line in range(LINES):
        if side * (_predict(outlook, line, now, 2 * outlook.horizon) - bound) + 8 * swing >= 0:
            return True
    return False


@helper(counted=False)
def turns_back(outlook: Record, bound: float, side: float) -> bool:
    """Whether the series keeps turning short of the bound, as a collected heap does, and has not gone further now.

    A turn gives up a good part of its recent range. One is enough in a past too short for two.
    """
    now = outlook.newest
    first = max(now - min(HABIT_HORIZONS * outlook.horizon, CELLS - 2), 1)
    lowest, peak = math.inf, -math.inf
    for cell in range(first, now + 1):
        lowest, peak = min(lowest, side * _mean(outlook.sums, cell, 1)), max(peak, side * _mean(outlook.sums, cell, 1))
    fall, turns, is_rising, turned = TURN * (peak - lowest), 0, True, first
    ceiling, reached, value, extreme = -math.inf, first, -math.inf, -math.inf
    for cell in range(first, now + 1):
        value = side * _mean(outlook.sums, cell, 1)
        if is_rising and value < extreme - fall:
            ceiling, reached = (extreme, cell) if extreme > ceiling else (ceiling, reached)
            turns, is_rising, turned = turns + 1, False, cell
        elif not is_rising and value > extreme + fall:
            is_rising, extreme = True, value
        extreme = max(extreme, value) if is_rising else min(extreme, value)
    # The turns themselves may be climbing towards it.
    span = min(int(LASTING_HORIZONS), min(now, CELLS - 1) // 2 // outlook.horizon) * outlook.horizon
    risen = side * (_mean(outlook.sums, now, span) - _mean(outlook.sums, now - span, span)) - TURN * fall
    growth = risen / span if span else 0.0
    room = side * bound - ceiling
    is_habit = turns > (now > 3 * outlook.horizon) and now - turned < OVERDUE * outlook.horizon
    return bool(is_habit and room > growth * (now - reached + 2 * outlook.horizon) and value < ceiling + LEEWAY * room)
