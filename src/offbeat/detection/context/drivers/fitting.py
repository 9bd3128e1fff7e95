"""Penalised least squares, reweighted so that faults count for little, on the values or their logarithms.

The calendar and a slow trend are fitted beside the drivers and then left out. The baseline has them anyway, but
without them the daily heat would get the credit for the daily work.
"""

import math

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import helper
from offbeat._core.durations import DAY, HOUR
from offbeat._core.records import Record, record
from offbeat._core.running import MEAN_DEVIATION
from offbeat.detection.context.drivers.basis import ACTIVE, BASIS, FEATURES, KNOWN, features, lay_out, state_of

TIME, VALUE, WEIGHT, CELLS = range(4)
"""The columns of a sample."""
TREND, PHASES, STATES = 8, 48, 7
ROWS_PER_TERM = 4  # that the calendar needs, and eight times as many for the trend
# What is likely beforehand, in the spread of the values: of a level, of a bend, and of any further term.
LEVEL, BEND, TERM = 3.0, 0.3, 0.4
SOFT = 3.0  # sigmas, at which a row has a quarter of its weight
FLOOR = 0.01  # of the mean value: added before the logarithm where there are zeros
POOLING = 4.0  # rows that the common noise is worth in that of a state
STILL = 0.9
LOYALTY = 1.03  # by which the other transform must fit better
SETTLED = 0.8  # a noise that falls less than to this share needs no further round

FIT = record(
    basis=BASIS,
    is_log=bool,
    unit=float,
    centre=float,
    floor=float,
    lowest=float,  # of the values
    highest=float,
    spread=float,  # of the transformed values, as are the next
    sigma=float,
    sigmas=(float, STATES),
    still=(float, STATES),  # the one value of a state that has only one, such as a stopped machine's 0; else NaN
    level=float,  # of the trend at its end
    phases=(float, PHASES),
    coefficients=(float, FEATURES),
    covariance=("f4", (FEATURES, FEATURES)),  # in units of the noise's variance
)


@helper(counted=False)
def transformed(fit: Record, value: float, is_log: bool) -> float:
    return float(math.log(max(value / fit.unit + fit.floor, 1e-12)) if is_log else value / fit.unit - fit.centre)


@helper(counted=False)
def phase_at(wall: float, step: int) -> int:
    """The hour of a weekday or of a weekend, or else the day of the week. `step` is 0 without dates."""
    day = int(wall // DAY + 3) % 7
    return 0 if not 0 < step < 2 * DAY else day if 2 * step > DAY else int(wall % DAY // HOUR) + 24 * (day > 4)


@helper(counted=False)
def weight_of(z: float) -> float:
    """It falls fast, but never so far that a whole level could be lost for good."""
    return min(max(1 / (1 + (z / SOFT) ** 2) ** 2, 0.05 / abs(z)), 1.0) if z else 1.0


@helper
def refit(fit: Record, samples: Floats, is_category: Flags, step: int, rounds: int) -> None:
    """Fit in at least so many rounds. The samples' weights carry on from one fit to the next."""
    rows, basis = len(samples), fit.basis
    lay_out(basis, samples[:, CELLS:], is_category)
    targets = _targets(fit, samples[:, VALUE])
    phases = phase_at(6.99 * DAY - 3 * DAY, step) + 1
    phases = phases if rows >= ROWS_PER_TERM * phases else 1
    knots = min(max(rows // (8 * ROWS_PER_TERM), 2), TREND)
    own, size = phases + knots, phases + knots + basis.size
    places, weights, counts, states = _design(basis, samples, is_category, step * (phases > 1), phases, knots)
    matrix, solutions, errors = np.empty((size, size)), np.empty((2, size)), np.empty((2, rows))
    for done in range(rounds + 4):
        before = fit.sigma if fit.sigma > 0 else fit.spread / 2
        _accumulate(places, weights, counts, samples[:, WEIGHT], targets, matrix, solutions, own)
        _penalise(basis, len(is_category), matrix, phases, own, min(max((before / fit.spread) ** 2, 1e-7), 1.0))
        _factorise(matrix)
        for which in range(2):
            _solve(matrix, solutions[which])
        _reweigh(fit, samples, places, weights, counts, states, targets, solutions, errors)
        if done + 1 >= rounds and SETTLED * before < fit.sigma < before / SETTLED:
            break
    solution = solutions[int(fit.is_log)]
    for place in range(PHASES):
        fit.phases[place] = solution[min(place, phases - 1)]
    for place in range(basis.size):
        fit.coefficients[place] = solution[own + place]
    fit.level = solution[own - 1]
    _invert(matrix, own, fit.covariance)
    _find_still(fit, samples, states)
    for index in range(len(is_category)):
        driver, slopes = basis.drivers[index], fit.coefficients[basis.drivers[index].first :]
        driver.steepest = 0.0
        for knot in range(0 if driver.is_level else driver.count - 1):
            slope = abs(slopes[knot + 1] - slopes[knot]) / (driver.points[knot + 1] - driver.points[knot])
            driver.steepest = max(driver.steepest, slope)


@helper(counted=False)
def _find_still(fit: Record, samples: Floats, states: Ints) -> None:
    """Each state's commonest value, by Boyer and Moore's vote, if nearly all of its rows have it and others do not."""
    for state in range(STATES):
        common, lead, rows = 0.0, 0, 0
        for row in range(len(states)):
            if states[row] == state:
                common = common if lead else samples[row, VALUE]
                lead, rows = lead + (1 if samples[row, VALUE] == common else -1), rows + 1
        fit.still[state] = common if 2 < rows < len(states) and lead >= STILL * rows else math.nan


@helper
def _targets(fit: Record, values: Floats) -> Floats:
    """The values and their logarithms. Those far from all others are brought nearer."""
    ordered = np.sort(values)
    trim, last = len(values) // 100, len(values) - 1
    reach = 10 * (ordered[last - trim] / 2 - ordered[trim] / 2) or math.inf
    fit.lowest, fit.highest = max(ordered[0], ordered[trim] - reach), min(ordered[last], ordered[last - trim] + reach)
    unit = max(abs(fit.lowest), abs(fit.highest)) or 1.0
    fit.sigma *= fit.unit / unit if not fit.is_log else 1.0
    fit.unit, fit.centre, fit.floor = unit, ordered[last // 2] / unit, FLOOR * (fit.lowest <= 0)
    fit.is_log &= fit.lowest >= 0
    targets = np.empty((2, len(values)))
    for row in range(len(values)):
        for which in range(2):
            targets[which, row] = transformed(fit, min(max(values[row], fit.lowest), fit.highest), which == 1)
    fit.spread = _deviation(targets[int(fit.is_log)])
    return targets


@helper(counted=False)
def _deviation(values: Floats) -> float:
    mean = total = 0.0
    for value in values:
        mean += value / len(values)
    for value in values:
        total += abs(value - mean)
    return max(total / len(values) / MEAN_DEVIATION, 1e-12)


@helper
def _design(
    basis: Record, samples: Floats, is_category: Flags, step: int, phases: int, knots: int
) -> tuple[Ints, Floats, Ints, Ints]:
    """Each row's features, after those of its phase and the trend. A row that lies outside the basis has none."""
    rows, width = len(samples), 3 + min(ACTIVE, 1 + len(is_category) * (len(is_category) + 1))
    places, weights = np.empty((rows, width + 1), np.int64), np.empty((rows, width + 1))
    counts, states, first, last = np.empty(rows, np.int64), np.empty(rows, np.int64), math.inf, -math.inf
    for row in range(rows):
        first, last = min(first, samples[row, TIME]), max(last, samples[row, TIME])
    for row in range(rows):
        counts[row] = 3 + features(basis, samples[row, CELLS:], places[row, 3:], weights[row, 3:])
        for entry in range(3, counts[row]):
            places[row, entry] += phases + knots
        place = (samples[row, TIME] - first) / max(last - first, 1.0) * (knots - 1) * (1 - 1e-9)
        places[row, 0], places[row, 1] = phase_at(samples[row, TIME], step), phases + int(place)
        places[row, 2], weights[row, 0], weights[row, 1], weights[row, 2] = (
            places[row, 1] + 1,
            1.0,
            1 - place % 1,
            place % 1,
        )
        states[row] = state_of(samples[row, CELLS:], is_category) % STATES
        for index in range(len(is_category)):
            span = basis.drivers[index].points[basis.drivers[index].count - 1] - basis.drivers[index].points[0]
            counts[row] *= basis.knowledge == KNOWN and basis.drivers[index].beyond <= 1e-6 * abs(span)
    return places, weights, counts, states


@helper
def _accumulate(
    places: Ints, weights: Floats, counts: Ints, trust: Floats, targets: Floats, matrix: Floats, sums: Floats, own: int
) -> None:
    """The lower triangle of the normal equations. The first `own` terms are held to a mean of zero."""
    matrix[:], sums[:] = 0.0, 0.0
    for row in range(len(counts)):
        for one in range(counts[row]):
            place, weight = places[row, one], weights[row, one] * trust[row]
            sums[0, place] += weight * targets[0, row]
            sums[1, place] += weight * targets[1, row]
            for two in range(one + 1):
                matrix[max(place, places[row, two]), min(place, places[row, two])] += weight * weights[row, two]
    for one in range(own):
        for two in range(one + 1):
            matrix[one, two] += matrix[own, one] * matrix[own, two] / max(matrix[own, own], 1e-9)


@helper(counted=False)
def _penalise(basis: Record, width: int, matrix: Floats, phases: int, own: int, noise: float) -> None:
    """`noise` is its variance as a share of that of the values."""
    for place in range(len(matrix)):
        matrix[place, place] += noise / TERM**2 if place != own else noise / 1e4
    for index in range(width):
        driver = basis.drivers[index]
        first, points = own + driver.first, driver.points
        for place in range(first, first + driver.count + driver.has_zero):
            matrix[place, place] += noise / LEVEL**2 - noise / TERM**2
        for knot in range(1, 0 if driver.is_level else driver.count - 1):
            share = (points[knot] - points[knot - 1]) / (points[knot + 1] - points[knot - 1])
            bend = (1 - share, -1.0, share)
            for one in range(3):
                for two in range(one + 1):
                    matrix[first + knot - 1 + one, first + knot - 1 + two] += noise / BEND**2 * bend[one] * bend[two]


@helper(counted=False, fastmath={"reassoc", "contract"})
def _dot(one: Floats, two: Floats) -> float:
    total = 0.0
    for place in range(len(one)):
        total += one[place] * two[place]
    return total


@helper(counted=False)
def _factorise(matrix: Floats) -> None:
    """Cholesky's, in place. Numba's own would load SciPy's algebra into every run."""
    for row in range(len(matrix)):
        own = matrix[row]
        for column in range(row):
            own[column] = (own[column] - _dot(own[:column], matrix[column])) / matrix[column, column]
        own[row] = math.sqrt(max(own[row] - _dot(own[:row], own), 1e-12))


@helper(counted=False)
def _solve(factor: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        sums[row] = (sums[row] - _dot(sums[:row], factor[row])) / factor[row, row]
    for row in range(len(sums) - 1, -1, -1):
        sums[row] /= factor[row, row]
        for column in range(row):
            sums[column] -= factor[row, column] * sums[row]


@helper
def _invert(factor: Floats, own: int, covariance: np.ndarray) -> None:
    """The block of the inverse that belongs to the drivers, which come last and so need only their own block."""
    size = len(factor) - own
    columns = np.zeros((size, size))
    for one in range(size):
        for row in range(one, size):
            known = _dot(columns[one, one:row], factor[own + row, own + one :])
            columns[one, row] = ((row == one) - known) / factor[own + row, own + row]
        for two in range(one + 1):
            covariance[one, two] = covariance[two, one] = _dot(columns[one, one:], columns[two, one:])


@helper
def _reweigh(
    fit: Record,
    samples: Floats,
    places: Ints,
    weights: Floats,
    counts: Ints,
    states: Ints,
    targets: Floats,
    solutions: Floats,
    errors: Floats,
) -> None:
    """Choose the likelier transform, measure its noise in each state, and weigh each sample by its error."""
    sizes, trust, mean_log = np.zeros((2, STATES)), np.zeros(STATES), 0.0
    for row in range(len(counts)):
        weight = samples[row, WEIGHT] * (counts[row] > 0)
        for which in range(2):
            errors[which, row] = targets[which, row]
            for entry in range(counts[row]):
                errors[which, row] -= weights[row, entry] * solutions[which, places[row, entry]]
            sizes[which, states[row]] += weight * abs(errors[which, row])
        trust[states[row]] += weight
        mean_log += weight * targets[1, row]
    rows, plain, logged = max(trust.sum(), 1e-9), sizes[0].sum(), sizes[1].sum()
    bias = 1 / LOYALTY if fit.is_log else LOYALTY
    fit.is_log = fit.lowest >= 0 and bias * logged * math.exp(mean_log / rows) < plain
    which = int(fit.is_log)
    # Errors look smaller than they are by what the fit has taken up, and by the weights themselves.
    factor = 1.15 / MEAN_DEVIATION / math.sqrt(max(1 - len(solutions[0]) / (2 * rows), 0.25))
    fit.spread = _deviation(targets[which])
    fit.sigma = max(factor * sizes[which].sum() / rows, 1e-6 * fit.spread)
    for state in range(STATES):
        fit.sigmas[state] = (factor * sizes[which, state] + POOLING * fit.sigma) / (trust[state] + POOLING)
    for row in range(len(counts)):
        if counts[row]:
            samples[row, WEIGHT] = weight_of(errors[which, row] / fit.sigmas[states[row]])
