"""The few numbers by which windows are compared."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel

Points = NDArray[np.float32]

STEPS = 4
"""Windows of one length start this many times per length."""
OUTLINE_SIZE = 16
FAINT_SHARE, LEAST_SIZE = 0.03, 1e-4
"""Sizes below this share of their mean, or below this many spreads of the series, are all alike."""
COLUMNS = 8
MEAN, LOWEST, HIGHEST, SPREAD, SLOPE, BEND, STEEPEST, SHARPEST = range(COLUMNS)


def stride_of(length: int) -> int:
    """The rows from the start of one window to that of the next."""
    return max(length // STEPS, 1)


def statistics(values: Floats, lengths: list[int]) -> Iterator[Floats]:
    """For each length, doubling, the amplitude and roughness of every window: one column per name above."""
    summary, width = np.empty((len(values) // 2, COLUMNS)), 2
    _pairs(values, summary)
    for length in lengths:
        while width < stride_of(length):
            summary, width = _merged(summary, 2, 2), 2 * width
        windows = _merged(summary, STEPS, 1)
        variance = windows[:, SPREAD] - windows[:, MEAN] ** 2
        np.sqrt(variance.clip(min=0, out=variance), out=windows[:, SPREAD])
        yield windows


@kernel
def _pairs(values: Floats, summary: Floats) -> None:
    """Each two rows as a window. `SPREAD` holds the mean square until the windows are whole."""
    for pair in range(len(summary)):
        one, two = values[2 * pair], values[2 * pair + 1]
        previous, following = values[max(2 * pair - 1, 0)], values[min(2 * pair + 2, len(values) - 1)]
        into, within = abs(one - previous), abs(two - one)
        bend, next_bend = abs(previous - 2 * one + two), abs(one - 2 * two + following)
        summary[pair, MEAN], summary[pair, SPREAD] = (one + two) / 2, (one * one + two * two) / 2
        summary[pair, LOWEST], summary[pair, HIGHEST] = min(one, two), max(one, two)
        summary[pair, SLOPE], summary[pair, STEEPEST] = (into + within) / 2, max(into, within)
        summary[pair, BEND], summary[pair, SHARPEST] = (bend + next_bend) / 2, max(bend, next_bend)


def _merged(summary: Floats, count: int, stride: int) -> Floats:
    """The summaries of `count` neighbours at a time."""
    _merge(summary, count, stride, merged := np.empty(((len(summary) - count) // stride + 1, COLUMNS)))
    return merged


@kernel
def _merge(summary: Floats, count: int, stride: int, merged: Floats) -> None:
    for index in range(len(merged)):
        for column in range(COLUMNS):
            merged[index, column] = np.inf if column == LOWEST else -np.inf if column == HIGHEST else 0.0
        for part in range(index * stride, index * stride + count):
            merged[index, LOWEST] = min(merged[index, LOWEST], summary[part, LOWEST])
            for column in (HIGHEST, STEEPEST, SHARPEST):
                merged[index, column] = max(merged[index, column], summary[part, column])
            for column in (MEAN, SPREAD, SLOPE, BEND):
                merged[index, column] += summary[part, column] / count


def character(windows: Floats) -> Points:
    """Statistics made comparable. Sizes count by their logarithms, so that too quiet is as far off as too wild."""
    points = np.ascontiguousarray(windows.T, dtype=np.float32)
    sizes = points[SPREAD:]
    sizes += FAINT_SHARE * sizes.mean(axis=1, keepdims=True) + LEAST_SIZE
    np.log(sizes, out=sizes)
    points -= points.mean(axis=1, keepdims=True)
    points /= np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64) / len(windows))[:, None] + LEAST_SIZE
    return np.ascontiguousarray(points.T)


def outlines(sums: Floats, starts: Ints, length: int, floor: float) -> Points:
    """Windows pooled to a few values less their mean, from the series' running sums.

    With a `floor` above zero they are scaled to one size as well, unless they are fainter than that.
    """
    _outline(sums, starts, length, floor, points := np.empty((len(starts), min(length, OUTLINE_SIZE)), np.float32))
    return points


@kernel
def _outline(sums: Floats, starts: Ints, length: int, floor: float, points: Points) -> None:
    size = min(length, OUTLINE_SIZE)
    width = length // size
    per_row = 1 / width
    for index, start in enumerate(starts):
        mean, power = (sums[start + length] - sums[start]) / length, 0.0
        for part in range(size):
            first = start + part * width
            value = (sums[np.uint64(first + width)] - sums[np.uint64(first)]) * per_row - mean
            points[index, part] = value
            power += value * value
        if floor > 0:
            gain = 1 / np.sqrt(power / size + floor * floor)
            for part in range(size):
                points[index, part] *= gain
