"""The series scorer: a U-Net (Ronneberger et al., 2015) that sees a whole series at once, at every length.

It is trained on generated series alone. On the way down each level has half the lines of the one before, and takes in
the windows of its length. On the way up it hands on what it has found. Each block also hears the mean and the maximum
of its whole level, so a stretch is judged against the rest of its series.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat._core.lanes import WIDTH, store, times_plus
from offbeat._core.lanes import load as load_lanes
from offbeat._core.records import Record, record
from offbeat.detector.scores.encoding import Codes
from offbeat.detector.scores.overview import ROW_INPUTS, WHOLE_INPUTS, Overview
from offbeat.detector.scores.windows.evidence import LINE_ROWS, WINDOW_INPUTS
from offbeat.detector.weights import load

Units = NDArray[np.float32]

LEVELS = 10
BLOCKS = 6  # one down and one up for the first level, and two of each that all other levels share
ROWS_AT_ONCE = 4_096
ALARM_SALIENCE, ODDS_SALIENCE, MOST_LOST = 4.5, 12.0, 4.0
LIKELY = -1.0  # the log odds from which an alarm is a rival to others

UNET = record(
    whole=("f4", (WHOLE_INPUTS, WIDTH)),
    row=("f4", (ROW_INPUTS, WIDTH)),
    row_bias=("f4", WIDTH),
    windows=("f4", (3, WINDOW_INPUTS, WIDTH)),  # of 8 rows, of 16, and of any more
    pool=("f4", (2, 2 * WIDTH, WIDTH)),  # from the rows, and from a level
    lift=("f4", (2, WIDTH, WIDTH)),  # to the rows, and to a level
    near=("f4", (BLOCKS, 3 * WIDTH, WIDTH)),
    far=("f4", (BLOCKS, 2 * WIDTH, WIDTH)),
    mix=("f4", (BLOCKS, WIDTH, WIDTH)),
    biases=("f4", (LEVELS, BLOCKS + 1, WIDTH)),  # of each block, and then of the way in
    heads=("f4", (WIDTH, WIDTH)),  # of which the first two are used
    head_biases=("f4", WIDTH),
    calibration=("f4", 2),  # the slope and the intercept from an alarm's log odds to its rarity
)


@cache
def trained_unet() -> dict[str, Units]:
    weights: Record = load("series", UNET)[0]
    return {name: weights[name] for name in UNET.names or ()}


def blocks_of(level: int, *, is_down: bool) -> tuple[int, ...]:
    return ((0,), (1,))[not is_down] if level == 0 else ((2, 3), (4, 5))[not is_down]


def judge_whole(seen: Overview) -> tuple[Floats, Floats]:
    """For each row: how rare an alarm there is, as the logarithm of the healthy series for each; and its log odds of
    lying in an incident.
    """
    weights, count = trained_unet(), len(seen.rows)
    start = weights["row_bias"] + (seen.whole[:, None] * weights["whole"]).sum(axis=0)
    chunks = [slice(first, first + ROWS_AT_ONCE) for first in range(0, count, ROWS_AT_ONCE)]
    pooled = np.concatenate(
        [_pooled(_dense(seen.rows[chunk], weights["row"], start).clip(0), LINE_ROWS) for chunk in chunks]
    )
    levels: list[Units] = []
    while len(levels) < LEVELS and (not levels or len(levels[-1]) > 2):
        level = len(levels)
        pooled = _pooled(levels[-1], 2) if levels else pooled
        units = _dense(pooled, weights["pool"][min(level, 1)], weights["biases"][level, BLOCKS])
        for index in (0, 1) if level == 0 else (level + 1,):
            if index < len(seen.windows):
                _add_product(seen.windows[index], weights["windows"][min(index, 2)], units)
        levels.append(_through(units, weights, level, is_down=True))
    units = levels.pop()
    while levels:
        levels[-1] += _dense(units, weights["lift"][1]).repeat(2, axis=0)[: len(levels[-1])]
        units = _through(levels.pop(), weights, len(levels), is_down=False)
    units, outputs = _dense(units, weights["lift"][0]), np.empty((2, count))
    for chunk in chunks:
        rows = _dense(seen.rows[chunk], weights["row"], start)
        rows += units[chunk.start // LINE_ROWS : chunk.stop // LINE_ROWS].repeat(LINE_ROWS, axis=0)[: len(rows)]
        outputs[:, chunk] = _dense(rows.clip(0), weights["heads"], weights["head_biases"])[:, :2].T
    slope, intercept = weights["calibration"]
    return slope * beside_others(outputs[0], seen.salience) + intercept, outputs[1] + ODDS_SALIENCE * seen.salience


def beside_others(alarms: Floats, salience: Units) -> Floats:
    """An alarm loses some of its log odds if another is more salient, as in the row scorer."""
    rival = salience.max(where=alarms > LIKELY, initial=salience.min())
    return np.asarray(alarms + (ALARM_SALIENCE * (salience - rival)).clip(-MOST_LOST, 0))


def _dense(inputs: Units | Codes, weights: Units, bias: Units | float = 0.0) -> Units:
    units = np.full((len(inputs), WIDTH), bias, np.float32)
    _add_product(inputs, weights, units)
    return units


def _through(units: Units, weights: dict[str, Units], level: int, *, is_down: bool) -> Units:
    for block in blocks_of(level, is_down=is_down):
        _block(
            units, weights["near"][block], weights["far"][block], weights["mix"][block], weights["biases"][level, block]
        )
    return units


@kernel
def _block(units: Units, near: Units, far: Units, mix: Units, bias: Units) -> None:
    """Add to each line what it makes of itself, its two neighbours and the whole level."""
    count = len(units)
    even, hidden = np.zeros((count + 2, WIDTH), np.float32), np.empty((count, WIDTH), np.float32)
    _normalise(units, even[1:-1])
    start = bias.copy().reshape(1, WIDTH)
    _add_product(_pooled(even[1:-1], count), far, start)
    for line in range(count):
        for unit in range(WIDTH):
            hidden[line, unit] = start[0, unit]
    for neighbour in range(3):
        _add_product(even[neighbour:], near[neighbour * WIDTH : (neighbour + 1) * WIDTH], hidden)
    flat = hidden.ravel()
    for place in range(len(flat)):
        flat[place] = max(flat[place], np.float32(0))
    _add_product(hidden, mix, units)


@kernel(fastmath={"reassoc"})
def _normalise(units: Units, even: Units) -> None:
    """A layer norm that leaves small values small."""
    for line in range(len(units)):
        mean = square = np.float32(0)
        for unit in range(WIDTH):
            mean += units[line, unit] / np.float32(WIDTH)
            square += units[line, unit] * units[line, unit] / np.float32(WIDTH)
        factor = np.float32(1) / np.sqrt(max(square - mean * mean, np.float32(0)) + np.float32(1))
        for unit in range(WIDTH):
            even[line, unit] = (units[line, unit] - mean) * factor


@kernel
def _add_product(inputs: Units | Codes, weights: Units, units: Units) -> None:
    """Add the product of two matrices to `units`. Two lines share each load."""
    matrix, sums, last = weights.ravel(), units.ravel(), len(units) - 1
    for line in range(0, len(units), 2):
        other = min(line + 1, last)
        one, two = load_lanes(sums, line * WIDTH), load_lanes(sums, other * WIDTH)
        for place in range(len(weights)):
            row = load_lanes(matrix, place * WIDTH)
            one = times_plus(row, np.float32(inputs[np.uint64(line), np.uint64(place)]), one)
            two = times_plus(row, np.float32(inputs[np.uint64(other), np.uint64(place)]), two)
        store(sums, line * WIDTH, one)
        store(sums, other * WIDTH, two)


@kernel
def _pooled(units: Units, size: int) -> Units:
    """The means and then the maxima of every `size` lines. The last line makes up for any that are lacking."""
    pooled = np.empty((-(-len(units) // size), 2 * WIDTH), np.float32)
    for line in range(len(pooled)):
        means, highest = pooled[line, :WIDTH], pooled[line, WIDTH:]
        for unit in range(WIDTH):
            means[unit], highest[unit] = 0.0, -np.inf
        for part in range(line * size, (line + 1) * size):
            own = units[min(part, len(units) - 1)]
            for unit in range(WIDTH):
                means[unit] += own[unit] / np.float32(size)
                highest[unit] = max(highest[unit], own[unit])
    return pooled
