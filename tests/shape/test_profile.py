import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from offbeat import OffbeatError
from offbeat.shape import StreamingProfile, matrix_profile, window_features


def normalised(x, window):
    windows = sliding_window_view(np.where(np.isfinite(x), x, np.nan).astype(np.longdouble), window)
    centred = windows - windows[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    sd = centred.std(axis=1, keepdims=True)
    return (centred / np.where(sd == 0, 1, sd)).astype(float)


def all_distances(x, window, reference):
    others = normalised(reference, window)
    return np.array([np.linalg.norm(others - row, axis=1) for row in normalised(x, window)])


def lags(table):
    return np.arange(len(table))[:, None] - np.arange(len(table))


def assert_nearest(profile, table):
    nearest = np.fmin.reduce(table, axis=1)
    np.testing.assert_allclose(profile.distance, nearest, atol=1e-6)
    np.testing.assert_array_equal(profile.neighbour < 0, np.isnan(nearest))
    found = np.flatnonzero(profile.neighbour >= 0)
    np.testing.assert_allclose(table[found, profile.neighbour[found]], nearest[found], atol=1e-6)


def awkward(kind, size=400, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=size)
    third = size // 3
    match kind:
        case "walk":
            x = x.cumsum()
        case "missing":
            x[[0, third, third + 1, size - 1]] = [np.nan, np.inf, np.nan, -np.inf]
        case "flat stretches":
            x[:third] = 0.1
            x[-size // 8 :] = 7.3
        case "one flat window":
            x[third : third + 20] = 0.1
        case "constant":
            x[:] = 0.1
        case "offset":
            x = np.round(x * 10) + 1e15
        case "burst":
            x[third : third + 10] *= 1e12
        case "step":
            x[third:] += 1e10
        case "fading":
            x *= 0.8 ** np.arange(size)
        case "sparse counts":
            x = random.poisson(0.05, size).astype(float)
        case "repeating":
            x = np.resize(x[:37], size)
        case "all missing":
            x[:] = np.nan
    return x


KINDS = [
    *("noise", "walk", "missing", "flat stretches", "one flat window", "constant", "offset", "burst", "step"),
    *("fading", "sparse counts", "repeating", "all missing"),
]


def check_self_join(x, window, **options):
    table = all_distances(x, window, x)
    table[abs(lags(table)) < window] = np.nan
    assert_nearest(matrix_profile(x, window, **options), table)


@pytest.mark.parametrize("kind", KINDS)
def test_self_join_matches_every_pair(kind):
    check_self_join(awkward(kind), 20)


@given(st.sampled_from(KINDS), st.integers(3, 40), st.integers(3, 130), st.integers(0, 99))
def test_any_window_and_length(kind, window, extra, seed):
    check_self_join(awkward(kind, window + extra, seed), window)


@pytest.mark.parametrize("kind", KINDS)
def test_against_a_reference(kind):
    x, reference = awkward(kind, 300), awkward(kind, 211, seed=1)
    assert_nearest(matrix_profile(x, 20, reference), all_distances(x, 20, reference))


@pytest.mark.parametrize("history", [1, 50, 64, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_streaming_matches_every_past_pair_in_any_chunks(kind, history):
    x, window = awkward(kind, 250), 20
    table = all_distances(x, window, x)
    table[(lags(table) < window) | (lags(table) >= window + history)] = np.nan
    whole = StreamingProfile(window, history).update(x)
    assert_nearest(whole, np.vstack([np.full((window - 1, len(table)), np.nan), table]))
    stream = StreamingProfile(window, history)
    parts = [stream.update(chunk) for chunk in np.split(x, [0, 1, 2, 30, 31, 100, 100, 249])]
    np.testing.assert_array_equal(np.hstack(parts), whole)


def test_a_long_series_is_exact_on_any_number_of_threads():
    x, window = awkward("walk", 20_000), 50
    one, three = matrix_profile(x, window, threads=1), matrix_profile(x, window, threads=3)
    np.testing.assert_array_equal(one, three)
    live = StreamingProfile(window, history=len(x)).update(x)
    shapes = normalised(x, window)
    for start in [60, 8191, 8192, 8193, 16_384, 19_950]:
        distances = np.linalg.norm(shapes - shapes[start], axis=1)
        distances[start - window + 1 : start + window] = np.inf
        assert one.distance[start] == pytest.approx(distances.min())
        assert live.distance[start + window - 1] == pytest.approx(distances[:start].min())


def test_identical_windows_are_at_exactly_zero():
    assert not matrix_profile(awkward("repeating") + 1e6, 25).distance.any()


@pytest.mark.parametrize("unit", [1e-250, 1e250])
def test_the_unit_does_not_matter(unit):
    x = awkward("walk")
    np.testing.assert_allclose(matrix_profile(x * unit, 20), matrix_profile(x, 20))


def test_agrees_with_stumpy():
    # STUMPY takes half a minute to compile. Its zone is ceil(window / denominator): 11 rows bar every overlap.
    script = """
import json, sys, numpy as np, stumpy
stumpy.config.STUMPY_EXCL_ZONE_DENOM = 1.1
x, reference = map(np.array, json.load(sys.stdin))
joins = stumpy.stump(x, 12), stumpy.stump(x, 12, reference, ignore_trivial=False)
print(json.dumps([join[:, 0].tolist() for join in joins]))
"""
    x, reference = awkward("flat stretches", 150), awkward("walk", 100, seed=1)
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        input=json.dumps([x.tolist(), reference.tolist()]),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        text=True,
    )
    alone, against = json.loads(output)
    np.testing.assert_allclose(matrix_profile(x, 12).distance, alone, atol=1e-6)
    np.testing.assert_allclose(matrix_profile(x, 12, reference).distance, against, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2, 3, 4], 2), "at least 3"),
        (([1, 2, 3, 4], 3.5), "whole number"),
        (([], 3), "x has only 0"),
        (([1, 2, 3, 4], 4, [1, 2]), "reference has only 2"),
        ((np.ones((9, 2)), 3), "dimension"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(OffbeatError, match=message):
        matrix_profile(*arguments)


def test_too_many_pairs_are_refused():
    x = np.zeros(4_100_000)
    for call in (lambda: matrix_profile(x, 50), lambda: matrix_profile(x, 50, x[:2_000_000])):
        with pytest.raises(OffbeatError, match=r"limit is 8e\+12"):
            call()
    with pytest.raises(OffbeatError, match="shorten the window"):
        window_features(x, 2_000_000)
