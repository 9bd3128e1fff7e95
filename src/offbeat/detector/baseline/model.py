"""The baseline as a whole: `expect` a row, and then `learn` it.

A value passes through three scales: the user's; units, in which nothing overflows; and the even scale, which is the
transform less all accepted changes and less what drivers or peers imply. So the model never has to unlearn: a change
only moves the way in.
"""

import math

from offbeat._core.compiled import helper
from offbeat._core.durations import DAY, HOUR, MINUTE
from offbeat._core.records import Record, Records, record
from offbeat._core.running import AGEING, LINE, MEAN_DEVIATION, add_point, carried, clip, memory, slope_of, straightness
from offbeat.detector.baseline.correlogram import CORRELOGRAM
from offbeat.detector.baseline.history import RING, gather, move, slot_at
from offbeat.detector.baseline.holidays import HOLIDAYS
from offbeat.detector.baseline.jobs import WINDOW, look_ahead, may_run, overdue
from offbeat.detector.baseline.noise import NOISE, PHASES, WORST, learn_noise, notice, sigma_now
from offbeat.detector.baseline.periods import CYCLES, OTHERS, RINGS, SEASONS, search
from offbeat.detector.baseline.retransform import retransform
from offbeat.detector.baseline.seasons import PROVEN, SEASON, appraise, blend, turn, vote
from offbeat.detector.baseline.smoothers import BANK, reposition, smooth
from offbeat.detector.baseline.swing import SWING, learn_swing, swung
from offbeat.detector.baseline.transform import TRANSFORM, backward, forward, in_units, likeliest, steepness

SLOW_ROWS = 3_000.0  # the memory of the slow line
LONGEST_SKIP = 1_000.0  # steps over which the trend and the doubt are carried on without a row
JITTER = 15 * MINUTE  # by which a job may be early or late
REACH_SIGMAS = 1.5  # the sigmas that the reach of a season's votes is worth
ORDINARY = 2.0  # sigmas
USUAL_STRAY = 3.0  # sigmas of the distance between the two forecasts, beyond which it is a shift and no wandering
ECHO = 0.9  # the share of it that is left after a row
RAW_ROWS = 8_000.0  # the memory of the error in units
CLOCK_TRIAL = 3 * DAY
CLOCK_LEAD = 6.0  # sigmas by which the other clock must have fitted better

BASELINE = record(
    rows=int,
    step=int,
    tick=int,
    time=float,  # in steps
    is_signed=bool,
    is_frozen=bool,  # by an event
    record=float,  # the highest value in no event, in units
    lowest=float,  # the recent range of those values
    highest=float,
    raw_error=float,  # their mean error
    transform=TRANSFORM,
    shift=float,  # of all the accepted changes together, and the logarithm of what they did to the noise
    loudness=float,
    drift=float,  # what they add to the shift with every step
    swing=SWING,
    is_implied=bool,  # by drivers or peers: where they put the current row on the even scale, and the sigma of that
    implied=float,
    implied_sigma=float,
    lift=float,  # the same of that and the swing together
    vagueness=float,
    line=LINE,
    bank=BANK,
    noise=NOISE,
    slow_square=float,  # the mean squared error of the slow forecast, and of the fast one
    fast_square=float,
    unseen=float,  # the steps since the smoothers last learned, and the variance that those have added
    doubt=float,
    echo=float,  # what the fast forecast owes to surprises, each of which may have been a spike or a step
    # After a clock change, the seasons may follow the wall clock or not.
    offset=int,
    clock=int,  # from the ticks to the seasons' own clock
    other_clock=int,  # from there to the one on trial, or 0
    trial_end=int,
    lead=float,
    other_forecast=float,
    # The current row, on the even scale.
    even=float,
    slow=float,
    fast=float,
    low=float,  # the range that is as good as expected
    high=float,
    sigma=float,
    above=float,  # how much further the seasons have seen usual values reach
    below=float,
    quantum=float,
    value=float,  # in units, as the next
    expected=float,
    bases=(float, RINGS),  # what the rings before each have explained
    holidays=HOLIDAYS,
    jobs=(WINDOW, RINGS),
    rings=(RING, RINGS),
    seasons=(SEASON, SEASONS),
    correlograms=(CORRELOGRAM, 2),
)


@helper(counted=False)
def to_even(baseline: Record, value: float) -> float:
    return float(forward(baseline.transform, value) - baseline.shift - baseline.lift)


@helper(counted=False)
def from_even(baseline: Record, even: float) -> float:
    return backward(baseline.transform, baseline.shift + baseline.lift + even)


@helper(counted=False)
def cycle_rows(baseline: Record) -> float:
    """Of the shortest season, or 0."""
    return float(baseline.seasons[0].period * baseline.rings[0].pooled)


@helper(counted=False)
def imply(baseline: Record, implied: float, vagueness: float) -> None:
    """From here on, model the departure from this value. Both numbers are in the user's unit."""
    transform = baseline.transform
    level = in_units(transform, implied)
    baseline.is_implied, baseline.implied = True, forward(transform, level)
    baseline.lift = baseline.implied
    baseline.implied_sigma = min(in_units(transform, vagueness) * steepness(transform, level), 1e30)


@helper(counted=False)
def take(baseline: Record, value: float, is_new: bool) -> None:
    """Make one of the user's values the current one. It `is_new` unless a rehearsal has seen it."""
    baseline.value = in_units(baseline.transform, value)
    notice(baseline.noise, baseline.value, is_new)


@helper(counted=False)
def expect(baseline: Record, cells: Records, settings: Record, tick: int, offset: int, wall: int) -> None:
    """Move on to a row's time, and set the slow and the fast forecast and the noise about them."""
    _advance(baseline, tick, offset)
    line = baseline.line
    level = forecast = line.y + carried(line, baseline.time)
    above = below = other = missed = 0.0
    is_first, baseline.noise.phase = True, 0
    for index in range(RINGS):
        ring = baseline.rings[index]
        if ring.cells == 0:
            continue
        slot = slot_at(ring, tick + baseline.clock, wall)
        moves = slot != ring.slot or ring.newest < slot
        if moves:
            move(ring, cells, slot)
        base = baseline.bases[index] = 0.0 if is_first else forecast
        jitters = not ring.by_date and (ring.pooled > 1 or (settings.dated and ring.width <= JITTER))
        for place in range(2 * index, 2 * index + 2):
            season = baseline.seasons[place]
            if season.period == 0:
                continue
            season.is_outlasted = baseline.is_frozen and baseline.unseen > season.period * ring.pooled
            if moves:
                turn(season, ring, cells, settings.foresees)
            moved = base + blend(season, ring, forecast - base, jitters) - forecast
            forecast += moved
            # Where the cycles of a shorter season disagree, as days of the week do, a proven one tells them apart.
            if season.trust > PROVEN and season.ballots[1].votes > 2:
                above, below = above - 2 * abs(moved), below - 2 * abs(moved)
            else:
                above, below = above - moved * (above > 0), below + moved * (below > 0)
            above, below = max(above, season.above), max(below, season.below)
            if is_first and place % 2 == 0:
                baseline.noise.phase = int(slot / season.period % 1.0 * min(season.period, PHASES) + 1e-6) % PHASES
            if place % 2 == 0 and not ring.by_date:
                job, sigma = baseline.jobs[index], baseline.noise.sigma
                if moves and jitters:
                    look_ahead(job, season, ring, cells, settings.foresees, sigma)
                if may_run(job):
                    above = max(above, base + job.high - forecast)
                if moves and not baseline.is_frozen and baseline.other_clock == 0:
                    missed = max(missed, overdue(job, season, ring, cells, settings.foresees, sigma))
            if index == CYCLES and baseline.other_clock != 0 and season.ballots[1].votes > 0:
                there = slot + round(baseline.other_clock / ring.width)
                vote(season, ring, cells, there, settings.foresees, season.other_clock)
                if season.other_clock.votes > 0:
                    other += max(season.weight, 0.5) * (season.other_clock.centre - season.ballots[1].centre - other)
        is_first = False
    baseline.slow, baseline.other_forecast = forecast + missed, other
    swing = baseline.swing
    swing.height = forecast - level - swing.pivot
    baseline.lift = baseline.implied + swung(swing, forecast - level)
    baseline.vagueness = math.sqrt(baseline.implied_sigma**2 + swing.doubt * swing.height**2)
    baseline.even = to_even(baseline, baseline.value)
    baseline.above = max(above, other)
    baseline.below = max(below, -other)
    baseline.fast = baseline.slow + baseline.bank.forecast
    baseline.expected = from_even(baseline, baseline.fast)
    per_unit = steepness(baseline.transform, baseline.expected)
    baseline.quantum = baseline.noise.quantum * per_unit
    baseline.sigma = sigma_now(baseline.noise, baseline.quantum, baseline.fast)


@helper(counted=False)
def _advance(baseline: Record, tick: int, offset: int) -> None:
    steps = clip((tick - baseline.tick) / baseline.step, LONGEST_SKIP)
    baseline.tick, baseline.time = tick, baseline.time + steps
    baseline.shift += baseline.drift * steps
    for _ in range(int(abs(steps) - 0.5)):
        coast(baseline)
    if offset != baseline.offset and baseline.step <= HOUR:
        baseline.other_clock, baseline.trial_end, baseline.lead = offset - baseline.offset, tick + CLOCK_TRIAL, 0.0
    elif tick > baseline.trial_end:
        baseline.other_clock = 0
    elif baseline.lead > CLOCK_LEAD:
        baseline.clock, baseline.other_clock = baseline.clock + baseline.other_clock, -baseline.other_clock
        baseline.lead = -baseline.lead
    baseline.offset = offset


@helper(counted=False)
def coast(baseline: Record) -> None:
    """Pass a step without learning. The fast forecast grows doubtful, but never more so than the slow one.

    As it does, it falls back on the slow one, like any forecast of what wanders about a mean.
    """
    bank, sigma = baseline.bank, baseline.sigma
    smooth(bank, 0.0, 1.0, False)
    baseline.unseen += 1
    response = (bank.persistence + bank.bending * baseline.unseen) * sigma
    most = max(baseline.slow_square - baseline.fast_square, baseline.doubt)
    added = response * response * max(baseline.noise.square, 1.0)
    baseline.doubt = min(baseline.doubt + added, most)
    if bank.forecast**2 < USUAL_STRAY**2 * most:
        reposition(bank, math.sqrt(1 - min(added / most, 0.5)), 0.0)


@helper(counted=False)
def spread(baseline: Record, error: float) -> float:
    """The sigma on this error's side of the forecast."""
    reach = (baseline.above if error > 0 else baseline.below) / REACH_SIGMAS
    return math.sqrt(baseline.sigma * baseline.sigma + reach * reach + baseline.vagueness * baseline.vagueness)


@helper(counted=False)
def remember(baseline: Record, even: float, flagged: bool) -> None:
    """Give the seasons a row. Even one in an event says what they are worth, or a weekend could never be learned."""
    for index in range(RINGS):
        ring = baseline.rings[index]
        if ring.cells > 0:
            value = clip(even - baseline.bases[index], 1e30)
            gather(ring, value, flagged, baseline.fast - baseline.bases[index])
            for place in range(2 * index, 2 * index + 2):
                season = baseline.seasons[place]
                if season.period > 0 and not (season.is_outlasted or math.isnan(season.addition)):
                    appraise(season, ring, value, baseline.sigma, flagged)
    if baseline.other_clock != 0:
        error = even - baseline.fast
        baseline.lead += (abs(error) - abs(error - baseline.other_forecast)) / baseline.sigma


@helper(counted=False)
def fill_in(baseline: Record) -> None:
    """Give the seasons the forecast in place of a row. It says nothing of what they are worth."""
    for index in range(RINGS):
        if baseline.rings[index].cells > 0:
            forecast = baseline.slow - baseline.bases[index]
            gather(baseline.rings[index], forecast, False, forecast)


@helper(counted=False)
def follow(baseline: Record, even: float) -> None:
    """Teach the smoothers a row. After steps unseen it counts for more, as in a Kalman filter."""
    error, sigma = even - baseline.fast, baseline.sigma
    # What the seasons have seen before teaches little. Ordinary errors always count, or a one-sided reach would bias.
    ordinary = clip(error, ORDINARY * sigma)
    error = ordinary + (error - ordinary) * (sigma / spread(baseline, error)) ** 2
    echo = baseline.echo
    if baseline.doubt > 0:
        share = baseline.doubt / (baseline.doubt + sigma * sigma)
        reposition(baseline.bank, 1.0, share * error)
        baseline.echo += share * (error - clip(error, WORST * sigma))
        error *= 1 - share
    if echo * error < 0 and abs(error) > WORST * sigma:
        undone = clip(error, abs(baseline.echo))
        reposition(baseline.bank, 1.0, undone)
        baseline.echo, error = baseline.echo + undone, error - undone
    baseline.echo = ECHO * baseline.echo + baseline.bank.persistence * (error - clip(error, WORST * sigma))
    baseline.unseen = baseline.doubt = 0.0
    smooth(baseline.bank, error, sigma, True)


@helper(counted=False)
def learn(baseline: Record, cells: Records, settings: Record, even: float) -> None:
    """Learn a normal row."""
    error = even - baseline.fast
    sigma = math.sqrt(spread(baseline, error) ** 2 + baseline.doubt)
    baseline.rows += 1
    if baseline.swing.doubt > 0:
        learn_swing(baseline.swing, even - baseline.slow, baseline.slow_square + baseline.sigma**2)
    remember(baseline, even, False)
    follow(baseline, even)
    value = baseline.value
    baseline.is_signed |= value < 0
    baseline.record = max(baseline.record, value)
    value = value if abs(error) < WORST * sigma else from_even(baseline, even)
    fading = (baseline.highest - baseline.lowest) / SLOW_ROWS / 8
    baseline.lowest, baseline.highest = min(baseline.lowest + fading, value), max(baseline.highest - fading, value)
    weight = WORST * sigma / max(abs(error), WORST * sigma)
    raw = abs(value - from_even(baseline, baseline.slow)) / MEAN_DEVIATION
    raw = min(raw, 10 * baseline.raw_error) if baseline.rows > 12 and baseline.raw_error > 0 else raw
    baseline.raw_error += (raw - baseline.raw_error) / memory(baseline.rows, RAW_ROWS)
    add_point(baseline.line, baseline.time, even, 1 / memory(baseline.rows, SLOW_ROWS))
    # As far as the line has to undo the drift, that was mistaken or is over. A shorter line follows the season.
    if baseline.drift != 0 and baseline.rows > 2 * cycle_rows(baseline) * baseline.seasons[0].trust:
        undone = min(max(-slope_of(baseline.line) / baseline.drift, 0.0), 1.0) * straightness(baseline.line)
        baseline.drift *= 1 - undone / memory(baseline.rows / AGEING, SLOW_ROWS)
    most, gain = 25 * max(baseline.slow_square, sigma * sigma), 1 / memory(1 + baseline.rows / AGEING, SLOW_ROWS)
    baseline.slow_square += gain * (min((even - baseline.slow) ** 2, most) - baseline.slow_square)
    baseline.fast_square += gain * (min(error * error, most) - baseline.fast_square)
    surprise = max(abs(error) * baseline.sigma / sigma, min(abs(error), baseline.sigma))
    learn_noise(baseline.noise, surprise, even - baseline.slow, baseline.sigma)
    if settings.finds_periods:
        search(baseline, even - baseline.bases[OTHERS])
    if settings.chooses and (baseline.rows < SLOW_ROWS / 8 or baseline.rows % 7 == 0):
        implied = backward(baseline.transform, baseline.implied) if baseline.is_implied else math.nan
        candidate = likeliest(baseline.transform, value, baseline.expected, weight, baseline.is_signed, implied)
        # A recent change may yet be taken back, and that only works on the scale on which it was made.
        if candidate != baseline.transform.chosen and (baseline.shift == 0 or baseline.rows > 2 * cycle_rows(baseline)):
            retransform(baseline, cells, candidate)
