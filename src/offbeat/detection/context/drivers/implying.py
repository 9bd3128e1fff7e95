"""What a fit implies for a row and how vague that is: row by row, or over a whole series."""

import math
from functools import cache
from typing import Any

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.reasons import counted
from offbeat._core.records import IGNORED, LATE, NORMAL, ROW, Record, Records, record
from offbeat.detection.context.drivers.basis import ACTIVE, KNOWN, MISSING, features, state_of
from offbeat.detection.context.drivers.fitting import (
    CELLS,
    FIT,
    STATES,
    TIME,
    VALUE,
    WEIGHT,
    phase_at,
    refit,
    transformed,
    weight_of,
)
from offbeat.detection.events import BANDS
from offbeat.detector.events.extent import RECENT_ROWS

SAMPLES, SAMPLES_LOOKING_BACK = 1_024, 3_000
RAREST = 16  # one row in so many is kept however long the series, so old samples give way
GROWTH, SLOWEST = 1.6, 8_192  # a fit is made again once the rows have grown by this factor, or by so many
NOVEL_ROWS, HASTE, PATIENCE = 3, 0.02, 256  # or after a few novel ones, once they have grown by a share or so many
MOST_NOVEL, MOST_FUTILE = 32, 5  # the first counts those that are kept for one fit
UNSEEN = 3.0  # the vagueness at a level never seen, in the size of the values
VAGUE = 3.0  # times the noise
IS_VAGUE, IS_STILL = 1, 2
ANCHORS, RIPE_ROWS = 48, 128
ROUNDS_LOOKING_BACK = 4

DRIVEN = record(
    fit=FIT,
    rows=int,
    kept=int,
    fitted=int,  # the rows at the last fit, and the novel ones since
    novel=int,
    futile=int,  # the fits in a row that have left their row as vague as before, as at a code for no reading
    # The current row, transformed.
    centre=float,
    doubt=float,
    noise=float,
    recent=int,  # the rows whose drivers were noted
)


@cache
def part_types(drivers: int) -> dict[str, np.dtype[np.void]]:
    """Of one series' row in the arrays that `follow` takes."""
    samples, recent = (SAMPLES, CELLS + drivers), (RECENT_ROWS, drivers)
    notes = record(ticks=(int, RECENT_ROWS), cells=(float, recent))
    return {"driven": DRIVEN, "samples": np.dtype((float, samples)), "recent_drivers": notes}


@helper(counted=False)
def _imply(state: Record, row: Record, cells: Floats, is_category: Flags, places: Ints, weights: Floats) -> None:
    fit, centre, variance, beyond = state.fit, 0.0, 0.0, 0.0
    count = features(fit.basis, cells, places, weights)
    for one in range(count):
        line, total = fit.covariance[places[one]], 0.0
        for two in range(one):
            total += weights[two] * line[places[two]]
        centre += weights[one] * fit.coefficients[places[one]]
        variance += weights[one] * (2 * total + weights[one] * line[places[one]])
    for index in range(len(cells)):
        driver = fit.basis.drivers[index]
        if driver.beyond > 0:
            beyond += driver.beyond * (
                driver.steepest + fit.spread / (driver.points[driver.count - 1] - driver.points[0])
            )
    row.is_implied, row.state = True, state_of(cells, is_category)
    state.centre, state.noise = centre, fit.sigmas[row.state % STATES]
    state.doubt = math.sqrt(max(variance, 0.0) * state.noise**2 + min(beyond, 1e6) ** 2)
    # The baseline knows one noise, so a state that has more than the others gets the rest as vagueness.
    vagueness = math.sqrt(state.doubt**2 + max(state.noise**2 - fit.sigma**2, 0.0))
    level = math.exp(min(centre, 30.0)) if fit.is_log else 1.0
    row.implied = fit.unit * (level - fit.floor if fit.is_log else centre + fit.centre)
    row.implied = max(row.implied, 0.0) if fit.lowest >= 0 else row.implied
    row.vagueness = fit.unit * level * (math.expm1(min(vagueness, 4.0)) if fit.is_log else vagueness)
    if fit.basis.knowledge != KNOWN:
        row.implied, state.doubt = min(max(row.implied, fit.lowest), fit.highest), math.inf
        row.vagueness = max(fit.highest - fit.lowest, 2 * abs(row.implied))
        row.vagueness = row.vagueness if fit.basis.knowledge == MISSING else UNSEEN * fit.unit


@helper(counted=False)
def _excuse(state: Record, row: Record) -> int:
    """Why the detector need not see a row. A vague one would teach it a false offset, and a still one look stuck."""
    if row.value == state.fit.still[row.state % STATES]:
        return IS_STILL
    return IS_VAGUE if state.doubt > VAGUE * state.noise and abs(row.value - row.implied) < 2 * row.vagueness else 0


def excused(columns: Any, values: Floats, excuses: np.ndarray) -> None:
    """Give a score to the rows that the detector did not see, but whose band it has drawn. `columns` are by name."""
    is_excused = (excuses > 0) & ~np.isnan(columns["expected"])
    columns["score"][is_excused] = 0.0
    is_still = is_excused & (excuses == IS_STILL)
    for name in BANDS:
        columns[name][is_still] = values[is_still]


@kernel
def follow(
    states: Records,
    samples: np.ndarray,
    dated: bool,
    rows: Records,
    cells: Floats,
    is_category: Flags,
    excuses: np.ndarray,
) -> None:
    """Give each row what the rows before it imply, and then learn it. One that has an excuse is ignored."""
    _follow(
        states, samples, dated, rows, cells, is_category, excuses, np.empty(ACTIVE + 1, np.int64), np.empty(ACTIVE + 1)
    )


@helper(counted=False)
def _follow(
    states: Records,
    samples: np.ndarray,
    dated: bool,
    rows: Records,
    cells: Floats,
    is_category: Flags,
    excuses: np.ndarray,
    places: Ints,
    weights: Floats,
) -> None:
    for index in range(len(rows)):
        row, own = rows[index], cells[index]
        state = states[row.series]
        if row.probe or row.stray or row.status == LATE:
            continue
        if row.restart:
            state.rows = state.kept = state.fitted = 0
        is_usable = row.status == NORMAL
        for cell in own:
            is_usable &= not math.isnan(cell)
        if state.fitted:
            _imply(state, row, own, is_category, places, weights)
            excuses[index] = _excuse(state, row) * (row.status == NORMAL)
        elif is_usable:
            # The baseline starts afresh, as it has so far followed the value itself.
            state.doubt, excuses[index], row.restart = math.inf, IS_VAGUE, True
        row.status = IGNORED if excuses[index] else row.status
        if is_usable and _keep(state, samples[row.series], row, own, row.step * dated):
            _refit(state, samples[row.series], own, is_category, row.step * dated, places, weights)


@helper(counted=False)
def _keep(state: Record, samples: Floats, row: Record, cells: Floats, step: int) -> bool:
    """Keep the row as a sample if it is novel, or by lot. Say whether a fit is due."""
    fit, wall, is_novel = state.fit, float(row.tick + row.offset), not state.doubt < state.noise / 2
    state.rows, state.novel = state.rows + 1, state.novel + (not state.doubt < state.noise)
    lot = state.rows * 0.6180339887498949 % 1.0  # the golden ratio keeps in step with no season
    if (is_novel and state.novel <= MOST_NOVEL) or lot * min(state.rows / SAMPLES, RAREST) < 1:
        sample = samples[state.kept if state.kept < SAMPLES else (state.kept * 2_654_435_761 >> 7) % SAMPLES]
        sample[TIME], sample[VALUE], sample[WEIGHT], state.kept = wall, row.value, 1.0, state.kept + 1
        if state.doubt < math.inf:
            error = (
                transformed(fit, row.value, fit.is_log) - state.centre - fit.level - fit.phases[phase_at(wall, step)]
            )
            sample[WEIGHT] = weight_of(error / math.hypot(state.noise, state.doubt))
        for index in range(len(cells)):
            sample[CELLS + index] = cells[index]
    waited = state.rows - state.fitted
    is_pressing = state.novel >= NOVEL_ROWS and waited >= min(HASTE * state.rows, PATIENCE) * 2**state.futile
    return bool(is_pressing or waited >= min((GROWTH - 1) * state.fitted, SLOWEST))


@helper
def _refit(
    state: Record, samples: Floats, cells: Floats, is_category: Flags, step: int, places: Ints, weights: Floats
) -> None:
    """A ripe fit goes on from the level of the last, since the baseline has learned the offset from that."""
    fit, kept, row = state.fit, samples[: min(state.kept, SAMPLES)], np.zeros(1, ROW)[0]
    anchors, shifts, count = kept[:: max(len(kept) // ANCHORS, 1)], np.empty(2 * ANCHORS), 0
    anchors = anchors[: ANCHORS * 2 * (state.fitted >= RIPE_ROWS)]
    for anchor in range(len(anchors)):
        _imply(state, row, anchors[anchor][CELLS:], is_category, places, weights)
        shifts[anchor] = row.implied if state.doubt < state.noise else math.nan
    refit(fit, kept, is_category, step, 1)
    for anchor in range(len(anchors)):
        _imply(state, row, anchors[anchor][CELLS:], is_category, places, weights)
        if not math.isnan(shifts[anchor]) and state.doubt < math.inf:
            shifts[count], count = transformed(fit, shifts[anchor], fit.is_log) - state.centre, count + 1
    shift = np.sort(shifts[:count])[count // 2] if count else 0.0
    fit.coefficients[0], fit.level = fit.coefficients[0] + shift, fit.level - shift
    _imply(state, row, cells, is_category, places, weights)
    state.futile = min(state.futile + 1, MOST_FUTILE) * (state.doubt > VAGUE * state.noise)
    state.fitted, state.novel = state.rows, 0


@kernel(counted=False)
def note(states: Records, recent: Records, rows: Records, cells: Floats) -> None:
    """Keep the drivers of as many rows as an event can be dated back."""
    for index in range(len(rows)):
        row = rows[index]
        if row.is_implied:
            state, own = states[row.series], recent[row.series]
            state.recent += 1
            own.ticks[state.recent % RECENT_ROWS] = row.tick
            for driver in range(cells.shape[1]):
                own.cells[state.recent % RECENT_ROWS, driver] = cells[index, driver]


def looking_back(
    walls: Ints, step: int, values: Floats, cells: Floats, is_category: Flags, reference: int
) -> tuple[Floats, Floats, Ints, Floats] | None:
    """For each row what is implied, its vagueness, its state and its excuse. None if no row has all its drivers."""
    usable = np.flatnonzero(~np.isnan(values) & ~np.isnan(cells).any(axis=1))
    if len(trusted := usable[usable < reference]) >= RIPE_ROWS:
        usable = trusted
    if not len(usable):
        return None
    lots = np.arange(len(usable)) * 0.6180339887498949 % 1.0 * len(usable) / SAMPLES_LOOKING_BACK
    state, out, chosen = np.zeros(1, DRIVEN), np.empty((5, len(values))), lots < 1
    for _ in range(2):  # the second time with the rows that the first found novel
        rows, out[4] = usable[chosen], values
        samples = np.column_stack([walls[rows], values[rows], np.ones(len(rows)), cells[rows]])
        _over_all(state, samples, step, np.require(cells, requirements=["C", "W"]), is_category, np.zeros(1, ROW), out)
        is_novel = (out[3, usable] > 0) & ~chosen
        if not is_novel.any():
            break
        chosen |= is_novel & (lots * is_novel.mean() < 1)
    return out[0], out[1], out[2].astype(np.int64), out[4]


@kernel
def _over_all(
    states: Records, samples: Floats, step: int, cells: Floats, is_category: Flags, rows: Records, out: Floats
) -> None:
    state, row, places, weights = states[0], rows[0], np.empty(ACTIVE + 1, np.int64), np.empty(ACTIVE + 1)
    refit(state.fit, samples, is_category, step, ROUNDS_LOOKING_BACK)
    for index in range(len(cells)):
        _imply(state, row, cells[index], is_category, places, weights)
        out[0, index], out[1, index], out[2, index] = row.implied, row.vagueness, row.state
        row.value, out[3, index] = out[4, index], not state.doubt < state.noise
        out[4, index] = _excuse(state, row)


def vague_note(rows: int) -> str:
    return f"On {counted(rows)} a driver was missing or outside its known range, so the band was wide."
