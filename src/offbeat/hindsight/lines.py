"""Whether two neighbouring segments lie on one smooth curve, or on a line that breaks between them."""

import math
from dataclasses import dataclass

import numpy as np

from offbeat.arrays import Flags, Floats, Ints
from offbeat.compiled import kernel

LOPSIDED = 8
"""One side may be this many times as long as the other. The rest of it says nothing about the break."""
MOST_POINTS = 100
LEAST_SIDE = 2
PARAMETER_COST = 6.0
"""In twice the log likelihood, as gains are."""
RIDGE = 1e-12
LEAK = 1e-6
"""Keeps the level of a random walk from being wholly unknown."""

LEVEL, SLOPE, STEP, BEND, SQUARE, CUBE, TARGET = range(7)
SMOOTH = [np.array([LEVEL, SLOPE, SQUARE, CUBE][:terms]) for terms in (1, 2, 3, 4)]
BROKEN = [np.array([LEVEL, *terms]) for terms in ([STEP], [SLOPE, STEP], [SLOPE, BEND], [SLOPE, STEP, BEND])]
TWO_LINES = BROKEN[-1]


@dataclass(frozen=True)
class Break:
    """A step or a bend at `row`, with the lines on either side of it as (value at that row, slope per row)."""

    row: int
    gain: float
    stepped: bool
    before: tuple[float, float]
    after: tuple[float, float]

    @property
    def jump(self) -> float:
        return self.after[0] - self.before[0]


def tested(levels: Floats, first: int, cut: int, stop: int, *, holes: Flags, least_noise: float) -> Break:
    """Compare the best smooth curve with the best broken line, by least squares under AR(1) noise."""
    farthest = LOPSIDED * min(cut - first, stop - cut)
    left, right = min(cut - first, farthest), min(stop - cut, farthest)
    pool = -(-(left + right) // MOST_POINTS)
    left, right = left // pool, right // pool
    cells = slice(cut - left * pool, cut + right * pool)
    terms, lags = _terms(levels[cells], holes[cells], pool, left, centre := float(levels[cut]))
    if not len(terms) > len(TWO_LINES) or not LEAST_SIDE <= terms[:, STEP].sum() <= len(terms) - LEAST_SIDE:
        return Break(cut, 0.0, False, (centre, 0.0), (centre, 0.0))
    plain, points = terms.T @ terms, left + right

    whitened = _whitened(terms, lags, _memory(terms[:, TARGET] - terms @ _fit(plain, TWO_LINES)[0]))
    products = whitened.T @ whitened
    variance = max(_fit(products, TWO_LINES)[1] / (len(terms) - len(TWO_LINES)), least_noise**2)

    def cost(model: Ints) -> float:
        return _fit(products, model)[1] / variance + PARAMETER_COST * len(model)

    broken, best = min((cost(model), index) for index, model in enumerate(BROKEN))
    level, slope, step, bend = _fit(plain, BROKEN[best])[0][:SQUARE].tolist()
    per_cell = 1 / (points * pool)
    before, after = (centre + level, slope * per_cell), (centre + level + step, (slope + bend) * per_cell)
    # A bend that was cut a little early or late looks like a small step too.
    stepped = abs(step) > abs(bend) * min(left, right) / points / 4
    return Break(cut, min(map(cost, SMOOTH)) - broken + PARAMETER_COST, stepped, before, after)


def _memory(residual: Floats) -> float:
    """Four fitted terms and a chosen cut soak up some wander, so the correlation that is left reads too low."""
    seen = float(residual[1:] @ residual[:-1]) / max(float(residual @ residual), 1e-300)
    return min(max(seen + (4 + 20 * max(seen, 0)) / len(residual), 0.0), 1.0)


@kernel
def _terms(levels: Floats, holes: Flags, pool: int, cut: int, centre: float) -> tuple[Floats, Ints]:
    """A row of terms for each `pool` cells that are not mostly holes, and its distance in pools from the one before."""
    points = len(levels) // pool
    terms, lags, count, previous = np.empty((points, TARGET + 1)), np.empty(points, np.int64), 0, 0
    for point in range(points):
        total, lacking = 0.0, 0
        for cell in range(point * pool, (point + 1) * pool):
            total, lacking = total + levels[cell] - centre, lacking + holes[cell]
        if 2 * lacking <= pool:
            time, later = (point - cut + 0.5) / points, 1.0 if point >= cut else 0.0
            for term, value in enumerate(
                (1.0, time, later, later * time, time * time, time * time * time, total / pool)
            ):
                terms[count, term] = value
            lags[count], count, previous = point - previous, count + 1, point
    return terms[:count], lags[:count]


@kernel
def _whitened(terms: Floats, lags: Ints, memory: float) -> Floats:
    """Each row less what the one before foretells of it, in units of one step's noise."""
    whitened, fresh = np.empty(terms.shape), 1 - memory * memory + LEAK
    for row in range(len(terms)):
        carried = memory ** float(lags[row]) if row else 0.0
        weight = math.sqrt(fresh / (1 - carried * carried + LEAK * lags[row]))
        for term in range(terms.shape[1]):
            whitened[row, term] = weight * (terms[row, term] - carried * terms[row - 1, term])
    return whitened


@kernel
def _fit(products: Floats, model: Ints) -> tuple[Floats, float]:
    """Each term's weight (0 outside the model) and the squared error, by Gauss-Jordan elimination."""
    size = len(products)
    table, weights = np.empty((size, size)), np.empty(size)
    for row in range(size):
        weights[row] = 0.0
        for column in range(size):
            table[row, column] = products[row, column] + (RIDGE if row == column != TARGET else 0.0)
    for pivot in model:
        for row in range(size):
            factor = table[row, pivot] / table[pivot, pivot] if row != pivot else 0.0
            for column in range(size):
                table[row, column] -= factor * table[pivot, column]
    for term in model:
        weights[term] = table[term, TARGET] / table[term, term]
    return weights, table[TARGET, TARGET]
