"""The features of a row: a broken line for each number, a level for each category, and how pairs of them interact.

A number that takes only a few values is a category. One that is often exactly zero has a level for that, as a
stopped machine is not merely a slow one.
"""

import math

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat.detection.context.drivers.cells import MOST_DRIVERS

FEATURES = 96
ACTIVE = 1 + 2 * MOST_DRIVERS + MOST_DRIVERS * (MOST_DRIVERS - 1)  # the most that are not zero on one row
KNOTS, MOVES_PER_KNOT = 10, 16  # a setting that is held for many rows counts once
LEVELS, FEW_VALUES = 48, 4
OFTEN = 0.05
COARSE = 3  # the knots of a curve that one level adds to the common one
KNOWN, MISSING, UNSEEN = range(3)

DRIVER = record(
    is_level=bool,
    has_zero=bool,
    count=int,  # of the points: its knots or levels, in rising order
    points=(float, LEVELS),
    first=int,  # of its features
    steepest=float,
    pairs=("i4", MOST_DRIVERS),  # the first feature of its interaction with each earlier driver, or 0
    # The current row: its level or -1, its place from -1 to 1, and how far it lies beyond the knots.
    level=int,
    place=float,
    beyond=float,
)
BASIS = record(size=int, drivers=(DRIVER, MOST_DRIVERS), knowledge=int)


@helper
def lay_out(basis: Record, cells: Floats, is_category: Flags) -> None:
    """Choose the features from a sample. Feature 0 is the constant."""
    width, size = len(is_category), 1
    for index in range(width):
        driver, column = basis.drivers[index], np.sort(cells[:, index])
        distinct, counts, kinds, zeros = np.empty(len(column)), np.zeros(len(column)), 0, 0
        for cell in column:
            kinds += kinds == 0 or cell != distinct[kinds - 1]
            distinct[kinds - 1], counts[kinds - 1], zeros = cell, counts[kinds - 1] + 1, zeros + (cell == 0)
        driver.is_level = is_category[index] or kinds <= FEW_VALUES
        driver.has_zero = not driver.is_level and zeros > OFTEN * len(column)
        room = min(FEATURES - size - (width - 1 - index) * (FEW_VALUES + 2), LEVELS)
        if driver.is_level:
            _keep_commonest(driver, distinct[:kinds], counts[:kinds], room)
        else:
            moves = 0
            for row in range(1, len(cells)):
                moves += cells[row, index] != cells[row - 1, index]
            room = min((FEATURES - size) // (width - index) - 1, KNOTS, moves // MOVES_PER_KNOT)
            _place_knots(driver, distinct[:kinds], max(room, 2))
        driver.first, size = size, size + driver.count + driver.has_zero
    for index in range(width):
        for other in range(index):
            one, two = basis.drivers[index], basis.drivers[other]
            needed = (one.count if one.is_level else 1) * (two.count if two.is_level else 1)
            needed *= COARSE if one.is_level != two.is_level else 1
            one.pairs[other] = size if size + needed <= FEATURES else 0
            size += needed * (one.pairs[other] > 0)
    basis.size = size


@helper
def _keep_commonest(driver: Record, distinct: Floats, counts: Floats, room: int) -> None:
    least, driver.count = np.sort(counts)[-room - 1] if len(counts) > room else 0.0, 0
    for kind in range(len(counts)):
        if counts[kind] > least:
            driver.points[driver.count] = distinct[kind]
            driver.count += 1


@helper
def _place_knots(driver: Record, distinct: Floats, count: int) -> None:
    """Half way between even spacing and the quantiles. What lies far from the rest, as a code does, stays outside."""
    kinds = 0
    for cell in distinct:
        distinct[kinds], kinds = cell, kinds + (cell != 0 or not driver.has_zero)
    first, last, trim = 0, kinds - 1, (kinds + 10) // 20
    reach = (distinct[last - trim] - distinct[trim]) / 2
    while distinct[first] < distinct[trim] - reach:
        first += 1
    while distinct[last] > distinct[kinds - 1 - trim] + reach:
        last -= 1
    driver.count = min(count, last - first + 1)
    for knot in range(driver.count):
        share = knot / (driver.count - 1)
        even = (1 - share) * distinct[first] + share * distinct[last]
        driver.points[knot] = even / 2 + distinct[first + int(share * (last - first) + 0.5)] / 2


@helper(counted=False)
def features(basis: Record, cells: Floats, places: Ints, weights: Floats) -> int:
    """Write the features that are not zero, and return their number. A driver that is not known has none."""
    places[0], weights[0], count, basis.knowledge = 0, 1.0, 1, KNOWN
    for index in range(len(cells)):
        driver, cell = basis.drivers[index], cells[index]
        driver.level, driver.place, driver.beyond, points, knot = -1, math.nan, 0.0, driver.points, 0
        if math.isnan(cell):
            basis.knowledge = max(basis.knowledge, MISSING)
        elif driver.is_level:
            for level in range(driver.count):
                driver.level = level if points[level] == cell else driver.level
            places[count], weights[count] = driver.first + max(driver.level, 0), 1.0
            count += driver.level >= 0
            basis.knowledge = UNSEEN if driver.level < 0 else basis.knowledge
        elif driver.has_zero and cell == 0:
            places[count], weights[count], count, driver.place = driver.first + driver.count, 1.0, count + 1, 0.0
        else:
            within = min(max(cell, points[0]), points[driver.count - 1])
            for inner in range(1, driver.count - 1):
                knot += within > points[inner]
            share = (within - points[knot]) / (points[knot + 1] - points[knot])
            count = _between(driver.first + knot, share, places, weights, count)
            driver.beyond = abs(cell - within)
            driver.place = 2 * (within - points[0]) / (points[driver.count - 1] - points[0]) - 1
        for other in range(index):
            count = _interact(driver.pairs[other], driver, basis.drivers[other], places, weights, count)
    return count


@helper(counted=False)
def _between(first: int, share: float, places: Ints, weights: Floats, count: int) -> int:
    places[count], places[count + 1], weights[count], weights[count + 1] = first, first + 1, 1 - share, share
    return count + 2


@helper(counted=False)
def _interact(first: int, one: Record, two: Record, places: Ints, weights: Floats, count: int) -> int:
    if first == 0 or (one.level < 0 and math.isnan(one.place)) or (two.level < 0 and math.isnan(two.place)):
        return count
    if one.is_level != two.is_level:
        level, place = (one.level, two.place) if one.is_level else (two.level, one.place)
        return _between(first + COARSE * level + (place > 0), place + (place <= 0), places, weights, count)
    places[count] = first + (one.level * two.count + two.level if one.is_level else 0)
    weights[count] = 1.0 if one.is_level else one.place * two.place
    return count + 1


@helper(counted=False)
def state_of(cells: Floats, is_category: Flags) -> int:
    """A code for the row's categories, and for which of its flags and numbers are zero."""
    state = 0
    for index in range(len(cells)):
        cell = cells[index]
        state = (31 * state + (int(cell) if is_category[index] and not math.isnan(cell) else cell == 0)) % 2**31
    return state
