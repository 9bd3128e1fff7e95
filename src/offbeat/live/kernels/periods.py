"""Which seasons a series is given: the user's, or else the calendar's and those that its rows reveal."""

import math

from offbeat.compiled import helper
from offbeat.durations import DAY, WEEK, YEAR
from offbeat.live.kernels.correlogram import LAGS, observe, shows, strongest_period
from offbeat.live.kernels.season import CELLS, IN_USE, SPREAD_BINS
from offbeat.records import MAX_PERIODS, Record
from offbeat.running import clip

DAY_CELLS = 288  # of five minutes
WEEK_CELLS = 7 * DAY_CELLS
YEAR_CELLS = 52
EARLIER_SHARE = 3  # a given period that is not the longest gets one in this many of the cells left
MONDAY = 4 * DAY  # the first after the epoch
FIRST_FOUND = 2  # the calendar has the seasons before this one
COARSE_POOLING = 8  # rows to a sample, in the search for long periods
COARSE_FROM = 0.9 * LAGS  # rows; it overlaps the search for short ones a little
SAME_PERIOD = 0.04  # two periods within this share are one
SAME_MULTIPLE = 0.01  # and one within this share of a multiple of another is that multiple
WHOLE_PERIOD = 0.002  # a measured period this close to a whole number of rows is taken to be that
WHOLE_ROWS = 8.0  # or closer than this over the rows seen
SHORT_PERIOD = 48.0  # the correlogram holds enough multiples of a shorter period to measure it finely
HOPELESS = 1.5  # a season whose errors are this many times its rival's is dropped
SLOPE_PARTS = 16  # the slope of a profile is taken over this part of it, to either side
LOCK_CLIP = 4  # mean errors
LOCK_SIGNIFICANCE = 5.0  # the lead that is acted on, in its own mean errors
PHASE_GAIN, PERIOD_GAIN = 0.8, 0.3  # the shares of it that go to each
YOUNG_CYCLES = 3.0
ROUNDING_ERROR = 1e-6  # cycles


@helper(counted=False)
def lay_out(baseline: Record, settings: Record, row: Record) -> None:
    """Start the seasons, once the step is known. Given periods come in rising order."""
    baseline.offset = baseline.shift = row.offset
    baseline.tick = row.tick
    # Cells are centred on the rows, so that jitter never moves a row into its neighbour's cell.
    half, step = row.step // 2, row.step
    origin = MONDAY + (row.tick + row.offset - MONDAY + half) % step - half - 0.5 * step
    seasons, unclaimed = baseline.seasons, 0
    for index in range(MAX_PERIODS):
        seasons[index].period = settings.period_ticks[index] + settings.period_rows[index] * step
    if settings.finds_periods and settings.dated:
        seasons[0].period = DAY if 2 * step <= DAY else WEEK if 2 * step <= WEEK else YEAR
        seasons[1].period = WEEK if 2 * step <= DAY else YEAR if 2 * step <= WEEK else 0
    for index in range(MAX_PERIODS):
        season = seasons[index]
        if season.period < 2 * step:
            season.period = 0.0
            continue
        if settings.finds_periods:
            room = YEAR_CELLS if season.period == YEAR else WEEK_CELLS if index else DAY_CELLS
        else:
            is_last = index == MAX_PERIODS - 1 or seasons[index + 1].period == 0
            room = (CELLS - unclaimed) // (1 if is_last else EARLIER_SHARE)
        season.origin, season.period_rows = origin, season.period / step
        season.first_cell, season.cells = unclaimed, min(int(season.period_rows + 0.5), room)
        season.level = baseline.level
        season.stacked = _adds_to_others(baseline, index, 0.0)
        unclaimed += season.cells


@helper(counted=False)
def _adds_to_others(baseline: Record, index: int, least_trust: float) -> bool:
    """Whether a season's cells cannot hold some earlier season, as a year's cannot hold the week."""
    season = baseline.seasons[index]
    for earlier in range(index):
        other = baseline.seasons[earlier]
        if other.period > 0 and other.trust >= least_trust:
            cycles = season.period / other.period
            if abs(cycles - int(cycles + 0.5)) > ROUNDING_ERROR or 2 * cycles > season.cells:
                return True
    return False


@helper(counted=False)
def _empty(baseline: Record, index: int) -> None:
    season, baseline.former.seasons[index].kept = baseline.seasons[index], False
    season.level, season.trust, season.total = baseline.level, 0.0, 0.0
    season.level_rows = season.loss_rows = season.visit_rows = 0
    for place in range(SPREAD_BINS):
        season.spreads[place] = 0.0
    for place in range(season.first_cell, season.first_cell + season.cells):
        cell = baseline.cells[place]
        cell.mean, cell.surprise, cell.looks, cell.recurring = 0.0, 0.0, 0, False


@helper(counted=False)
def restart_young(baseline: Record) -> None:
    """Empty the seasons that have seen little, because what they took for their shape was a trend."""
    for index in range(MAX_PERIODS):
        if baseline.rows < YOUNG_CYCLES * baseline.seasons[index].period_rows:
            _empty(baseline, index)


@helper(counted=False)
def search(baseline: Record, value: float, step: int) -> None:
    """Look for a short and a long period in what the seasons before each leave unexplained."""
    explained = baseline.expected
    for index in range(MAX_PERIODS - 1, FIRST_FOUND - 1, -1):
        season, gram = baseline.seasons[index], baseline.correlograms[index - FIRST_FOUND]
        explained = season.rival if season.period > 0 else explained
        if season.period_rows >= SHORT_PERIOD:
            _lock_phase(baseline, season, value, step)
        is_coarse = index > FIRST_FOUND
        pooling = COARSE_POOLING if is_coarse else 1
        # The level follows a long cycle in part, so it stays in.
        if not observe(gram, value - explained + baseline.level * is_coarse, pooling):
            continue
        is_tried = season.loss_rows > season.period_rows > 0
        if is_tried and (season.loss > HOPELESS * season.rival_loss or not shows(gram, season.period_rows / pooling)):
            season.period = season.period_rows = season.trust = 0.0
        rows = strongest_period(gram) * pooling
        if rows >= (COARSE_FROM if is_coarse else 2.0):
            _take_up(baseline, index, _tidy(baseline, index, rows), step)


@helper(counted=False)
def _take_up(baseline: Record, index: int, rows: float, step: int) -> None:
    """Refine a season by a period just measured, or replace it if it has had its chance."""
    season = baseline.seasons[index]
    if abs(rows - season.period_rows) < SAME_PERIOD * rows:
        if rows < SHORT_PERIOD or season.loss_rows < season.period_rows or season.trust < IN_USE:
            _retime(season, baseline.time, rows, step, 0.0)
    elif rows > 0 and (season.period == 0 or (season.trust < 1 and season.loss_rows > season.period_rows)):
        season.period, season.period_rows, season.origin = rows * step, rows, baseline.time - 0.5 * step
        season.first_cell, season.cells = CELLS - (MAX_PERIODS - index) * LAGS, min(int(rows + 0.5), LAGS)
        season.stacked = _adds_to_others(baseline, index, IN_USE)
        _empty(baseline, index)


@helper(counted=False)
def _lock_phase(baseline: Record, season: Record, value: float, step: int) -> None:
    """Correct a measured period by how far the series runs ahead of it, as a phase-locked loop does.

    Running ahead shows as errors in proportion to the profile's slope.
    """
    reach, index = max(season.cells // SLOPE_PARTS, 1), season.cell - season.first_cell + season.cells
    before = baseline.cells[season.first_cell + (index - reach) % season.cells]
    after = baseline.cells[season.first_cell + (index + reach) % season.cells]
    if before.looks == 0 or after.looks == 0 or season.trust < IN_USE or baseline.event_rows > 0:
        return
    slope = (after.mean - before.mean) * season.cells / (2 * reach)  # per cycle
    season.lead += slope * clip(value - season.expected, LOCK_CLIP * season.loss)
    season.lead_weight += slope * slope
    season.lead_rows += 1
    if season.lead_rows >= season.period_rows:
        if abs(season.lead) > LOCK_SIGNIFICANCE * season.loss * math.sqrt(season.lead_weight):
            lead = clip(season.lead / season.lead_weight, 1 / SLOPE_PARTS)
            rows = season.period_rows * (1 - PERIOD_GAIN * lead)
            _retime(season, baseline.time, rows, step, PHASE_GAIN * lead)
        season.lead, season.lead_weight, season.lead_rows = 0.0, 0.0, 0


@helper(counted=False)
def _retime(season: Record, time: int, rows: float, step: int, lead: float) -> None:
    """Change the period but keep the profile, and the present phase but for `lead` cycles."""
    cycles = (time - season.origin) / season.period + lead
    season.period, season.period_rows = rows * step, rows
    season.origin = time - (cycles - math.floor(cycles)) * season.period


@helper(counted=False)
def _tidy(baseline: Record, index: int, rows: float) -> float:
    """A measured period as a multiple of an earlier one or a whole number, if it is nearly that; 0 if it is not new."""
    whole = float(int(rows + 0.5))
    tidied = whole if abs(rows - whole) < WHOLE_PERIOD * rows + WHOLE_ROWS / baseline.rows else rows
    for earlier in range(index):
        known = baseline.seasons[earlier].period_rows
        cycles = int(rows / known + 0.5) if known > 0 else 0
        if abs(rows - known) < SAME_PERIOD * rows:
            return 0.0
        if abs(rows - cycles * known) < SAME_MULTIPLE * rows:
            tidied = cycles * known
    return tidied
