"""The expected value and the noise about it: a slow level, and each season that predicts better than those before."""

import math

from offbeat.compiled import helper
from offbeat.durations import DAY
from offbeat.live.kernels.correlogram import CORRELOGRAM
from offbeat.live.kernels.season import CELL, CELLS, IN_USE, SEASON, predict
from offbeat.records import MAX_PERIODS, Record, record
from offbeat.running import LINE, clip, insert

SEED_ROWS = 15  # their median starts the level, so that a wild first value does no harm
QUANTUM_SHARE = 0.3  # rounding alone adds this much noise
FAINTEST = 0.01  # of the series' own swing: fainter noise is not worth an alarm
LEAST_SIGMA = 1e-4  # units
LARGEST = 1e15  # units
FURTHEST_TREND = 1_000.0  # steps over which a trend is carried on without a row
SETTLING_ROWS = 300  # beyond two cycles, for which a new season is still improving
DOUBT = 2 * DAY  # for so long after a clock change, both clocks are tried
IQR_SIGMAS = 0.75  # a Gaussian's sigma, in distances between its quartiles
HIGHEST = 3.0  # swings: the noise is tilted no further than at this height
REPEATED = 2  # sigmas from which a repeated surprise shows that last cycle's errors were no peaks

# What `recovery` keeps of the model, besides the cells.
FORMER = record(
    until=int,  # the row from which it is forgotten
    errors=LINE,  # its own, against those of the present model
    compared=int,  # the rows in them
    level=float,
    noise=float,
    swing=float,
    tilt=float,
    lowest=float,
    highest=float,
    seasons=(record(kept=bool, level=float, total=float, trust=float, loss=float, rival_loss=float), MAX_PERIODS),
)

BASELINE = record(
    rows=int,
    origin=float,  # values are kept as (value - origin) / unit, so that no unit overflows the cells
    unit=float,
    level=float,
    level_rows=int,  # the rows that the level has learned from, as `noise_rows` for the noise
    slope=float,  # per step; 0 unless the series is nearly a straight line
    has_sloped=bool,
    is_bent=bool,  # the slope is that of an accepted change, and not of the series as a whole
    tick=int,
    steps=float,  # the time so far
    trend=LINE,  # of the value against `steps`
    noise=float,  # the overall sigma, before the phase and the height have their say
    noise_rows=int,
    swing=float,  # the mean distance of the expected value from the level
    tilt=float,  # how the noise grows with the expected value
    quantum=float,  # the smallest move seen
    previous=float,  # value
    lowest=float,  # the recent range of usual values
    highest=float,
    # After a clock change, the seasons may have followed the wall clock or not.
    offset=int,
    shift=int,  # from the ticks to the seasons' own clock
    doubt=int,  # the change of offset that is still undecided
    doubt_until=int,
    wall_lead=float,  # how much better the wall clock has fitted since
    # The open event's errors: their recent mean and distance from it, and their lines on the seasons and on time.
    event_rows=int,
    departure=float,
    wobble=float,
    errors=LINE,
    course=LINE,
    # The current row.
    time=int,  # by the seasons' clock
    expected=float,
    sigma=float,
    improving=bool,  # a season is being taken up, so the errors are shrinking
    height=float,  # of the expected value within the swing
    repeated_period=int,  # the rows since the surprise that this row repeats, if any
    seasons=(SEASON, MAX_PERIODS),
    former=FORMER,
    seed=(float, SEED_ROWS),
    correlograms=(CORRELOGRAM, 2),
    cells=(CELL, CELLS),
)


@helper(counted=False)
def seed(baseline: Record, value: float) -> None:
    """Collect one of the first rows, and after the last start the level and the noise from them."""
    values = baseline.seed
    insert(values, baseline.rows, value)
    baseline.rows += 1
    if baseline.rows == SEED_ROWS:
        baseline.origin = values[SEED_ROWS // 2]
        baseline.unit = IQR_SIGMAS * values[-1 - SEED_ROWS // 4] - IQR_SIGMAS * values[SEED_ROWS // 4]
        baseline.noise = 1.0 if baseline.unit > 0 else 0.0
        baseline.level_rows = baseline.noise_rows = SEED_ROWS // 2


@helper(counted=False)
def normalised(baseline: Record, value: float) -> float:
    """The value in the baseline's own unit. For a series that starts out constant, that is its first departure."""
    if baseline.unit == 0:
        if abs(value - baseline.origin) <= abs(value) / LARGEST:  # only rounding error
            return 0.0
        baseline.unit = abs(value - baseline.origin)
    return clip((value - baseline.origin) / baseline.unit, LARGEST)


@helper(counted=False)
def advance(baseline: Record, row: Record) -> None:
    """Carry the trend on to a row's time, notice a clock change, and later adopt the clock that has fitted better."""
    steps = clip((row.tick - baseline.tick) / row.step, FURTHEST_TREND)
    baseline.tick = row.tick
    baseline.steps += steps
    if baseline.slope != 0:
        baseline.level += baseline.slope * steps
        baseline.lowest += baseline.slope * steps
        baseline.highest += baseline.slope * steps
        for index in range(MAX_PERIODS):
            baseline.seasons[index].level += baseline.slope * steps
    if baseline.doubt != 0 and (row.tick > baseline.doubt_until or row.offset != baseline.offset):
        baseline.shift += baseline.doubt if baseline.wall_lead >= 0 else 0
        baseline.doubt = 0
    if row.offset != baseline.offset:
        baseline.doubt, baseline.offset = row.offset - baseline.offset, row.offset
        baseline.doubt_until, baseline.wall_lead = row.tick + DOUBT, 0.0


@helper(counted=False)
def expect(baseline: Record, tick: int, value: float) -> None:
    """Set the expected value and its sigma. After a clock change, both clocks are tried against `value`."""
    time = tick + baseline.shift
    _expect_at(baseline, time, value)
    if baseline.doubt != 0:
        miss, sigma = abs(value - baseline.expected), baseline.sigma
        _expect_at(baseline, time + baseline.doubt, value)
        if not math.isnan(value):
            baseline.wall_lead += (miss - abs(value - baseline.expected)) / sigma
        if baseline.wall_lead < 0:
            _expect_at(baseline, time, value)


@helper(counted=False)
def _expect_at(baseline: Record, time: int, value: float) -> None:
    """Start from the level, and let each season in turn improve on those before it."""
    expected, noise, shape = baseline.level, baseline.noise, 0.0
    baseline.repeated_period, baseline.improving = 0, False
    for index in range(MAX_PERIODS):
        season = baseline.seasons[index]
        if season.period > 0:
            # An event that has gone on for most of a cycle must not be excused for repeating itself.
            excusable = value if 2 * baseline.event_rows < season.period_rows else math.nan
            expected = predict(season, baseline.cells, time, expected, shape, excusable)
            if season.known:
                shape += season.trust * (season.expected - season.level - season.total / season.cells - shape)
            noise *= 1.0 + season.trust * season.spreads[season.spread_bin]
            baseline.improving |= season.trust > IN_USE and season.loss_rows < 2 * season.period_rows + SETTLING_ROWS
            if abs(season.repeat) > REPEATED * baseline.noise:
                baseline.repeated_period = int(season.period_rows)
    baseline.time, baseline.expected = time, expected
    baseline.height = clip((expected - baseline.level) / (baseline.swing + baseline.noise + LEAST_SIGMA), HIGHEST)
    floor = max(max(QUANTUM_SHARE * baseline.quantum, FAINTEST * baseline.swing), LEAST_SIGMA)
    baseline.sigma = max(noise * math.exp(baseline.tilt * baseline.height), floor)
