"""One season's profile: the usual value at each phase, in a fixed number of cells.

Each cell is smoothed over the cycles as in Holt-Winters, but learns only a clipped error, so that an anomaly leaves no
echo. A large surprise is remembered instead, and adopted if the next cycle repeats it.
"""

import math

import numpy as np

from offbeat.compiled import helper
from offbeat.records import Record, Records, record
from offbeat.running import clip, memory

CELLS = 3_072  # for all the seasons of a series
CYCLES = 8.0  # the memory of a cell
SURPRISE = 3.0  # sigmas: a cell learns no more at once
MATCH = 0.5  # a value repeats a surprise if that explains all but this share of it
MOST_FLUKES = 0.4  # where more surprises than this fail to recur, as among bursts, a single repeat is chance
SURE_STREAK = 3  # but this many running are not
FLUKE_MEMORY = 10.0  # surprises
TRIAL_ROWS = 16  # before a season can earn any trust
LOSS_CYCLES, LOSS_ROWS = 2.0, 256  # together, the memory of a season's errors
TRUST_AT_PAR = 0.3  # the weight of a season that predicts just as well as what came before it
TRUST_SLOPE = 3.0  # what it gains for each share of the error that it saves
IN_USE = 0.6  # the trust from which a season counts as real
UNSEEN_LEEWAY = 4.0  # mean errors that are excused at a phase never seen
SPREAD_BINS = 24  # the parts of a cycle that each have their own noise
SPREAD_GAIN = 0.05  # for each cycle
NARROWEST, WIDEST = 0.25, 16.0  # times the overall noise

CELL = record(
    mean="f4",
    former="f4",  # the mean before a change shrank it
    surprise="f4",  # what the last cycle showed and the mean did not learn, else 0
    looks="u1",  # the cycles seen, up to `CYCLES`
    streak="u1",  # the cycles in a row that repeated the surprise
    recurring=bool,  # holds an adopted surprise, so it is believed even where the season as a whole is not
)

SEASON = record(
    period=float,  # in ticks; 0 for an unused season
    period_rows=float,
    origin=float,  # a tick at which a cycle starts
    first_cell=int,
    cells=int,
    stacked=bool,  # adds to the shape of the seasons before it, rather than standing in for them
    total=float,  # of the cells' means
    level=float,
    level_rows=int,
    loss=float,  # its mean error, and that of the seasons before it on the same rows
    rival_loss=float,
    loss_rows=int,
    trust=float,  # its weight in the expected value, from 0 to 1
    flukes=float,  # the share of surprises that did not recur
    surprises=int,
    departure=float,  # the mean error during the open event
    lead=float,  # sums from which follows how far the series runs ahead of a period that was measured
    lead_weight=float,
    lead_rows=int,
    # The current row.
    cell=int,
    spread_bin=int,
    known=bool,  # whether its cell has been seen
    rival=float,  # what the seasons before it expect
    expected=float,
    repeat=float,  # the surprise of the first cycle, if this row repeats it
    # The rows since the phase entered the current cell.
    visited=int,
    visit_rows=int,
    visit_error=float,
    visit_rival=float,
    visit_sigma=float,
    visit_calm=bool,
    spreads=("f4", SPREAD_BINS),  # by what share the noise at each phase exceeds the overall noise
)


@helper(counted=False)
def predict(season: Record, cells: Records, time: int, rival: float, shape: float, value: float) -> float:
    """Blend this season into `rival`, as far as it has earned trust.

    `shape` is the part of `rival` that swings with its seasons.
    Where it has seen too little to know, `value` gets the benefit of the doubt. It may be NaN.
    """
    cycles = (time - season.origin) / season.period
    position = (cycles - math.floor(cycles)) * season.cells
    index = min(int(position), season.cells - 1)
    season.cell = season.first_cell + index
    season.spread_bin = index * min(SPREAD_BINS, season.cells) // season.cells
    cell = cells[season.cell]
    season.rival, season.known, season.repeat = rival, cell.looks > 0, 0.0
    season.expected = season.level + cell.mean + shape * season.stacked
    if not season.known:
        if not math.isnan(value):
            season.rival += clip(value - rival, UNSEEN_LEEWAY * season.rival_loss * max(2.0 * season.trust - 1.0, 0.0))
        return float(season.rival)
    before = cells[season.cell - 1 if index > 0 else season.first_cell + season.cells - 1]
    after = cells[season.cell + 1 if index < season.cells - 1 else season.first_cell]
    # The gentler of the two slopes follows a smooth curve within the cell, and leaves a step sharp.
    rise, next_rise = cell.mean - before.mean, after.mean - cell.mean
    if rise * next_rise > 0 and before.looks > 0 and after.looks > 0:
        season.expected += (rise if abs(rise) < abs(next_rise) else next_rise) * (position - index - 0.5)
    blend = rival + (1.0 if cell.recurring else season.trust) * (season.expected - rival)
    # One cycle cannot tell an anomaly from a habit, so the second may go either way.
    miss = abs(value - season.expected - cell.surprise)
    if cell.looks == 1 and miss < MATCH * abs(cell.surprise) and miss < MATCH * abs(value - blend):
        season.repeat = cell.surprise
        return float(season.expected + cell.surprise)
    return float(blend)


@helper(counted=False)
def visit(season: Record, cells: Records, value: float, sigma: float, calm: bool) -> None:
    """Learn a row. A cell changes only once the phase has left it, so that it never predicts a row from its own."""
    if season.visit_rows > 0 and season.cell != season.visited:
        _settle(season, cells[season.visited])
    if season.visit_rows == 0:
        season.visited, season.visit_calm, season.visit_error, season.visit_rival = season.cell, True, 0.0, 0.0
    season.visit_rows += 1
    season.visit_calm &= calm
    season.visit_error += value - season.expected
    season.visit_rival += season.rival - season.expected
    season.visit_sigma = sigma


@helper(counted=False)
def _settle(season: Record, cell: Record) -> None:
    """Teach a cell its visit: all of a surprise that has recurred, or else a clipped share of the error."""
    error, rival = season.visit_error / season.visit_rows, season.visit_rival / season.visit_rows
    surprise, reach = np.float64(cell.surprise), SURPRISE * season.visit_sigma
    season.visit_rows = 0
    season.total -= cell.mean
    is_news = abs(rival) < MATCH * abs(error)  # to the seasons before it as well
    cell.recurring &= abs(error - rival) >= abs(error)
    if cell.looks == 0:
        cell.mean += rival
        error -= rival
    surprising = abs(error) > reach
    matches_first = cell.looks == 1 and abs(error - surprise) < MATCH * abs(surprise)
    repeated = matches_first or (surprising and error * surprise > 0)
    if abs(surprise) > reach:
        season.surprises += 1
        season.flukes += (1.0 - repeated - season.flukes) / memory(season.surprises, FLUKE_MEMORY)
    cell.streak = cell.streak + 1 if repeated else 0
    if repeated and (cell.looks == 1 or season.flukes < MOST_FLUKES or cell.streak >= SURE_STREAK):
        cell.mean += clip(error, abs(surprise))
        cell.surprise, cell.recurring = 0.0, surprising and is_news
    else:
        learned = clip(error, reach) / memory(cell.looks + 1.0, CYCLES) if season.visit_calm else 0.0
        cell.mean += learned
        cell.surprise = error - learned if surprising or cell.looks == 0 else 0.0
    season.total += cell.mean
    cell.looks += cell.looks < CYCLES


@helper(counted=False)
def appraise(season: Record, error: float, rival_error: float, excess: float) -> None:
    """Trust a season as far as it predicts better than those before it, and learn the noise at this phase.

    `excess` is the share by which the row's error was larger than usual.
    """
    season.loss_rows += 1
    gain = 1.0 / memory(season.loss_rows, LOSS_CYCLES * season.period_rows + LOSS_ROWS)
    season.loss += gain * (error - season.loss)
    season.rival_loss += gain * (rival_error - season.rival_loss)
    if season.loss_rows >= TRIAL_ROWS and season.rival_loss > 0:
        trust = TRUST_AT_PAR * (not season.stacked) + TRUST_SLOPE * (1.0 - season.loss / season.rival_loss)
        season.trust = min(max(trust, 0.0), 1.0)
    gain = season.trust * SPREAD_GAIN / max(season.period_rows / SPREAD_BINS, 2.0)
    spread = (1.0 + season.spreads[season.spread_bin]) * (1.0 + gain * excess)
    season.spreads[season.spread_bin] = min(max(spread, NARROWEST), WIDEST) - 1.0
