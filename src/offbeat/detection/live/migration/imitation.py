"""Rows that a model of format 1 would have found typical. The same model always gives the same rows."""

import math
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import kernel
from offbeat._core.records import Record
from offbeat._core.running import MEAN_DEVIATION

_LARGEST = np.finfo(float).max
_FEW_COUNTS = 10  # below this mean, counts are too lopsided to be rounded noise
_HEAVIER = 1.25  # by which the saved tail was widened
_FEWEST_FOR_A_LINE = 24  # rows of an event

_SIGMAS = np.arange(0, 6.1, 0.25)
_RARITIES = -np.log([math.erfc(sigmas / math.sqrt(2)) for sigmas in _SIGMAS])
_BODY = int(np.searchsorted(_SIGMAS, 2.0)) + 1

# The size of the jumps of a first-order autoregression, in its own sigmas, falls as its correlation rises.
_CORRELATIONS = np.linspace(0.999, 0, 200)
_JUMPS = np.sqrt(1 + ((1 + 7 / 8 * _CORRELATIONS) / 15 - _CORRELATIONS / 4) / (1 - 7 / 8 * _CORRELATIONS))


class OldForecast(NamedTuple):
    """In the old model's own unit."""

    expected: Floats
    sigma: Floats
    seen: Flags
    """False at the times of day or week at which the series has never had a row."""


def forecast(baseline: Record, ticks: Ints, step: int, *, in_event: bool = False) -> OldForecast:
    """What the model, as it stands, says of these times. Those `in_event` are told without what the event left."""
    expected, noise = np.full(len(ticks), baseline["level"]), np.full(len(ticks), baseline["noise"])
    shape, seen = np.zeros(len(ticks)), np.ones(len(ticks), np.bool_)
    for index, season in enumerate(baseline["seasons"]):
        if season["period"] == 0:
            continue
        count, first = int(season["cells"]), int(season["first_cell"])
        cells = baseline["cells"][first : first + count]
        cycles = (ticks + baseline["shift"] - season["origin"]) / season["period"]
        position = (cycles - np.floor(cycles)) * count
        place = np.minimum(position.astype(np.int64), count - 1)
        # A phase that has been seen once is given as it came, or a first weekend would be lost.
        once = (cells["looks"] == 1) & (cells["surprise"] != 0) & (not in_event)
        means = cells["mean"] + np.where(once, cells["surprise"], 0.0).astype(float)
        known = cells["looks"] > 0
        weights = np.where(cells["recurring"] | once, 1.0, season["trust"]) * known
        own = means[place] + shape * season["stacked"]
        if count < season["period_rows"]:
            own += _slopes(means, known)[place] * (position - place - 0.5)
        expected += weights[place] * (season["level"] + own - expected)
        shape += season["trust"] * known[place] * (own - season["total"] / count - shape)
        bins = len(season["spreads"])
        noise *= 1 + season["trust"] * season["spreads"][place * min(bins, count) // count]
        if index < 2 and baseline["steps"] > 2 * season["period_rows"]:
            seen &= known[place]
    height = ((expected - baseline["level"]) / (baseline["swing"] + baseline["noise"] + 1e-4)).clip(-3, 3)
    expected += baseline["slope"] * ((ticks - baseline["tick"]) / step)
    return OldForecast(expected, noise * np.exp(baseline["tilt"] * height), seen)


def usual_values(model: Record, usual: OldForecast, *, ends_now: bool) -> Floats:
    """With noise of the saved size, memory and tail. Where the rows end now, they lead up to the last real value."""
    baseline, random = model["baseline"], np.random.default_rng(0)
    typical = MEAN_DEVIATION * usual.sigma.mean()
    jump = model["evidence"]["usual_jump"] / typical if typical > 0 else 0.0
    correlation = float(np.interp(jump, _JUMPS, _CORRELATIONS)) if jump > 0 else 0.0
    shocks = _shocks(model["evidence"]["tail"], len(usual.sigma), random)
    values = usual.expected + usual.sigma * _correlated(shocks, correlation)
    if ends_now:
        values += (baseline["previous"] - values[-1]) * correlation ** np.arange(len(values), 0, -1)
    values = _like_its_own(baseline, usual, values, random)
    moves, own_moves = model["evidence"]["moves"], np.count_nonzero(np.diff(values)) / len(values)
    if 0 < moves < 0.9 * own_moves:  # it is read more often than it is measured
        fresh = random.random(len(values)) < moves / own_moves
        values = values[np.maximum.accumulate(np.arange(len(values)) * fresh)]
    return values


def event_values(model: Record, followed: int, ticks: Ints, step: int) -> Floats:
    """The latest rows of the open event, which has been `followed` for so many."""
    baseline, random = model["baseline"], np.random.default_rng(1)
    usual = forecast(baseline, ticks, step, in_event=True)
    errors, scatter = np.full(len(ticks), baseline["departure"]), usual.sigma
    if followed >= _FEWEST_FOR_A_LINE:
        in_season, in_time = baseline["errors"], baseline["course"]
        line, along = in_time, baseline["steps"] + (ticks - baseline["tick"]) / step
        if _explained(in_season) > _explained(in_time):
            line, along = in_season, usual.expected - baseline["level"]
        slope = line["xy"] / line["xx"] if _explained(line) > 0.2 * line["yy"] else 0.0
        errors = line["y"] + slope * (along - line["x"])
        scatter = np.full(len(ticks), math.sqrt(max(line["yy"] - slope * line["xy"], 0.0)))
    moved = OldForecast(usual.expected + errors, scatter, usual.seen)
    return _like_its_own(baseline, moved, moved.expected + scatter * random.normal(size=len(ticks)), random)


def in_users_unit(baseline: Record, values: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        given: Floats = np.clip(baseline["origin"] + baseline["unit"] * values, -_LARGEST, _LARGEST)
    return given


def _like_its_own(baseline: Record, usual: OldForecast, values: Floats, random: np.random.Generator) -> Floats:
    """In the user's unit, rounded as the series is, and not below zero unless it has been."""
    if baseline["unit"] == 0:
        return in_users_unit(baseline, values)
    zero, quantum = -baseline["origin"] / baseline["unit"], baseline["quantum"]
    leeway = max(usual.sigma.mean(), quantum)
    is_signed = baseline["seed"][0] < 0 or min(usual.expected.min() + 3 * leeway, baseline["previous"]) < zero
    if quantum > 0:
        # Rounding at random keeps the mean, and so the rare moves of a series that mostly stands still.
        values = np.floor(values / quantum + random.random(len(values))) * quantum
        counts = np.maximum(usual.expected - zero, 0) / quantum
        is_few = (counts < 1) | ((counts < _FEW_COUNTS) & ((usual.sigma / quantum) ** 2 > counts / 2))
        if not is_signed and is_few.mean() > 0.1:
            values[is_few] = zero + quantum * random.poisson(counts[is_few])
    given = in_users_unit(baseline, values)
    return given if is_signed else np.abs(given)


def _explained(line: Record) -> float:
    """The variance that a straight line explains."""
    return float(line["xy"] ** 2 / line["xx"]) if line["xx"] > 0 else 0.0


def _slopes(means: Floats, known: Flags) -> Floats:
    """Within each cell: the gentler of those to its neighbours, which leaves a step sharp."""
    before, after = means - np.roll(means, 1), np.roll(means, -1) - means
    is_smooth = (before * after > 0) & np.roll(known, 1) & np.roll(known, -1)
    return np.where(is_smooth, np.where(np.abs(before) < np.abs(after), before, after), 0.0)


def _shocks(tail: Record, count: int, random: np.random.Generator) -> Floats:
    """Gaussian up to two sigmas, and from there on as heavy as the saved tail."""
    signed = random.laplace(size=count)
    rarities = np.abs(signed)
    sizes = np.interp(rarities, _RARITIES, _SIGMAS)
    if tail["shape"] > 0 and tail["base_rarity"] > _RARITIES[_BODY]:
        knots = [*_RARITIES[:_BODY], tail["base_rarity"], tail["base_rarity"] + 20]
        heights = [*_SIGMAS[:_BODY], tail["base"], tail["base"] + 20 * tail["scale"] / _HEAVIER]
        sizes = np.maximum(sizes, np.interp(rarities, knots, heights))
    shocks: Floats = np.copysign(sizes, signed)
    return shocks


@kernel
def _correlated(shocks: Floats, correlation: float) -> Floats:
    noise, share = shocks.copy(), math.sqrt(1 - correlation * correlation)
    for row in range(1, len(noise)):
        noise[row] = correlation * noise[row - 1] + share * shocks[row]
    return noise
