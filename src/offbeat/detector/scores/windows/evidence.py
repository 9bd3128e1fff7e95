"""All views, weighed and added up to one measure of how unusual each row is."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat._core.smoothing import bridged, quantiles, running_sums, sampled
from offbeat.detector.scores.encoding import Codes, encode
from offbeat.detector.scores.windows.comparisons import Curve, Windows, all_windows, window_means
from offbeat.detector.scores.windows.descriptions import stride_of
from offbeat.detector.scores.windows.heights import add_squares, height_count
from offbeat.verdict import THREAD_ROWS

WINDOW_INPUTS, LINE_ROWS = 32, 4
WILDEST = 30.0
"""No error counts for more sigmas in a window's mean."""
PLAIN = 0.8
"""With residuals at least this white, the baseline has left nothing but noise, and shapes are sought in that."""
RESIDUAL_WEIGHT = 80.0
SHAPE_WEIGHTS = {
    "character": 1.5,
    "unique character": 0.7,
    "unique outline": 1.6,
    "unique form": 2.5,
    "quiet": 0.5,
    "calm outline": 1.0,
    "calm character": 1.0,
}
MIDDLE_LENGTH = 64
HALVING_OCTAVES = 2.5**0.5
"""A length this many doublings from the middle one counts half."""
OUTLIER_SIGMAS = 2.5
OUTLIER_WEIGHT = 600.0
OUTLIER_HALF = 14.0
"""An outlier has half of its full weight when its squared excess over `OUTLIER_SIGMAS` is this."""
LARGEST_SQUARE = 1e6
"""Caps the evidence that tells calm stretches from others, so that its running sums stay exact."""


def unusualness(seen: Floats, z: Floats, white: float, reference: int, threads: int) -> tuple[Floats, list[Codes]]:
    """The sum of all views, and each length's views as the series scorer is shown them.

    `seen` is standardised, and its slow residuals in sigmas are NaN where a row is to be passed over. Each length is
    one thread's job, so the sums are the same however many there are.
    """
    plainness, is_absent = white**4, np.isnan(z)
    weights = SHAPE_WEIGHTS | {"residual": RESIDUAL_WEIGHT * plainness}
    by_length = {1: _outliers(z, plainness)}
    add_squares(by_length[1], Curve("residual", 1, np.abs(z)), weights["residual"], reference)
    windows = all_windows(bridged(standardised(z)) if white > PLAIN else seen, is_absent.astype(np.float64))
    errors = np.where(is_absent, 0.0, z).clip(-WILDEST, WILDEST)
    codes = {group.length: _described(group, errors) for group in windows}

    def add(curves: Iterable[Curve]) -> None:
        for curve in curves:
            total = by_length.setdefault(curve.length, np.zeros(height_count(curve)))
            height, units = add_squares(total, curve, weights[curve.view] * _length_weight(curve.length), reference)
            first = len(units) * list(SHAPE_WEIGHTS).index(curve.view)
            for column, unit in enumerate(units, first):
                encode(_by_line(height, curve.length), 1 / unit, codes[curve.length][:, column])

    with ThreadPoolExecutor(threads) as pool:
        for_each = pool.map if threads > 1 and len(z) >= THREAD_ROWS else map
        list(for_each(add, [group.among_all(reference) for group in windows]))
        unrest = running_sums(np.minimum(_summed(by_length), LARGEST_SQUARE))
        list(for_each(add, [group.among_calm(unrest, reference) for group in windows]))
    return np.sqrt(_summed(by_length)), list(codes.values())


def _described(group: Windows, errors: Floats) -> Codes:
    """The character and the mean error of the window about each line, with room before them for the views."""
    lines = -(-len(errors) // max(stride_of(group.length), LINE_ROWS))
    codes, means = np.zeros((lines, WINDOW_INPUTS), np.int16, order="F"), window_means(errors, group.length)
    sizes = quantiles(np.abs(sampled(means)), (0.9, 1.0))
    columns = [(own, 1.0) for own in group.characters.T.astype(np.float64)]
    columns += [(means, 1 / (sizes[0] + 1e-3)), (means, 4 / (sizes[1] + 1e-3)), (np.ones(len(means)), 1.0)]
    for column, (values, factor) in enumerate(columns, WINDOW_INPUTS - len(columns)):
        centred = np.concatenate([values[:1], values[:1], values, values[-1:], values[-1:]])
        encode(_by_line(centred, group.length), factor, codes[:, column])
    return codes


def _by_line(values: Floats, length: int) -> Floats:
    """The shortest windows start twice in a line, and the higher counts."""
    return values if stride_of(length) >= LINE_ROWS else np.maximum(values[:-1:2], values[1::2])


def standardised(values: Floats) -> Floats:
    """In half ranges from the median, and cut off where their squares would no longer add up exactly."""
    halves = values / 2  # so that no difference overflows
    lowest, low, centre, high, highest = quantiles(sampled(halves), (0, 0.02, 0.5, 0.98, 1))
    with np.errstate(over="ignore"):
        return np.clip(2 * ((halves - centre) / (high - low or highest - lowest or 1.0)), -1e12, 1e12)


def _outliers(z: Floats, plainness: float) -> Floats:
    """In plain noise a far row counts, up to a limit, even where such rows are too many to stand out."""
    excess: Floats = np.fmax(np.abs(z) - OUTLIER_SIGMAS, 0) ** 2
    return OUTLIER_WEIGHT * plainness * excess / (excess + OUTLIER_HALF)


def _length_weight(length: int) -> float:
    """The shortest windows are the noisiest, and the longest blur an event the most."""
    return 1.0 if length == 1 else 1 / (1 + (math.log2(length / MIDDLE_LENGTH) / HALVING_OCTAVES) ** 2)


def _summed(by_length: dict[int, Floats]) -> Floats:
    """The sum over all lengths, spread from the coarsest down to single rows."""
    total, *finer = (by_length[length] for length in sorted(by_length, reverse=True))
    for share in finer:
        coarse, total = total, share.copy()
        _spread_onto(total, coarse)
    return total


@kernel
def _spread_onto(fine: Floats, coarse: Floats) -> None:
    """Add a curve with half as many values, by interpolation."""
    last = len(coarse) - 1
    for index in range(len(fine)):
        nearest = index // 2
        next_nearest = nearest + 1 if index % 2 else max(nearest - 1, 0)
        fine[index] += 0.75 * coarse[min(nearest, last)] + 0.25 * coarse[min(next_nearest, last)]
