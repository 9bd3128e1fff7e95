"""The kernels against slow, obvious twins."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.hindsight import descriptions, evidence, heights, lines
from offbeat.hindsight.extents import grow
from offbeat.hindsight.neighbours import Search

VALUES = np.random.default_rng(0).normal(size=1500).cumsum() / 10
SUMS = np.r_[0.0, np.cumsum(VALUES)]


def slow_outlines(starts, length):
    pooled = np.array([VALUES[start : start + length].reshape(min(length, 16), -1).mean(axis=1) for start in starts])
    return pooled - pooled.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("length", [8, 64])
def test_outlines(length):
    starts = np.array([0, 7, 1000])
    plain = slow_outlines(starts, length)
    scaled = plain / np.sqrt(np.mean(plain**2, axis=1, keepdims=True) + 0.01)
    assert descriptions.outlines(SUMS, starts, length, 0.0) == pytest.approx(plain, abs=1e-5)
    assert descriptions.outlines(SUMS, starts, length, 0.1) == pytest.approx(scaled, abs=1e-5)


def test_statistics():
    padded = np.pad(VALUES, 1, mode="edge")
    slopes, bends = np.abs(np.diff(padded))[:-1], np.abs(np.diff(padded, 2))
    for length, fast in zip([8, 16, 32], descriptions.statistics(VALUES, [8, 16, 32]), strict=True):
        value, slope, bend = (sliding_window_view(part, length)[:: length // 4] for part in (VALUES, slopes, bends))
        slow = [
            value.mean(1),
            value.min(1),
            value.max(1),
            value.std(1),
            slope.mean(1),
            bend.mean(1),
            slope.max(1),
            bend.max(1),
        ]
        assert fast == pytest.approx(np.transpose(slow), abs=1e-9)


@pytest.mark.parametrize("length", [8, 64])
def test_nearest_neighbours_never_overlap(length):
    starts, others = np.arange(0, 1400, length // 4), np.arange(0, 1400, 3)
    search = Search(length, len(starts), lambda rows: descriptions.outlines(SUMS, rows, length, 0.0))
    distances, neighbours = search.nearest(others)
    table = np.linalg.norm(slow_outlines(starts, length)[:, None] - slow_outlines(others, length), axis=2)
    table[np.abs(starts[:, None] - others) < length] = np.inf
    assert distances == pytest.approx(table.min(axis=1), rel=0.005, abs=1e-3)
    assert table[np.arange(len(starts)), neighbours // 3] == pytest.approx(distances, rel=0.005, abs=1e-3)


@pytest.mark.parametrize("side", [-1.0, 0.0, 1.0])
def test_grow_finds_the_best_stretch_around_its_anchor(side):
    z = np.random.default_rng(1).normal(size=40) + np.repeat([0, 2 * side or 2, 0], [10, 15, 15])
    gains = np.minimum(side * z if side else np.abs(z), 5) - 1
    best = max((gains[first : last + 1].sum(), first, last) for first in range(18) for last in range(17, 40))
    assert grow(z, 17, 1.0, side)[1:] == best[1:]


@pytest.mark.parametrize("model", [*lines.SMOOTH, *lines.BROKEN], ids=str)
def test_lines_are_fitted_by_least_squares(model):
    terms, _ = lines._terms(VALUES[:80], np.zeros(80, dtype=bool), 1, 30, 0.0)
    weights, error = lines._fit(terms.T @ terms, model)
    slow, (slow_error,), *_ = np.linalg.lstsq(terms[:, model], VALUES[:80])
    assert weights[model] == pytest.approx(slow, abs=1e-6)
    assert not np.delete(weights, model).any()
    assert error == pytest.approx(slow_error)


def test_a_coarse_curve_is_interpolated_onto_a_fine_one():
    fine, coarse = VALUES[:41].copy(), VALUES[100:120]
    slow = fine + np.interp(np.arange(41), 2 * np.arange(20) + 0.5, coarse)
    evidence._spread_onto(fine, coarse)
    assert fine == pytest.approx(slow)


def test_a_stretch_has_the_mean_height_of_the_windows_over_it():
    values = np.where(np.arange(77) % 9 == 4, np.nan, VALUES[:77])
    height, peaks = np.empty(80), np.empty(heights.PARTS)
    heights._heights(values, 0.3, height, peaks)
    slow = sliding_window_view(np.pad(np.nan_to_num(values - 0.3), 3, mode="edge"), 4).mean(axis=1)
    assert height == pytest.approx(slow)
    assert peaks == pytest.approx(slow.reshape(heights.PARTS, -1).max(axis=1))
