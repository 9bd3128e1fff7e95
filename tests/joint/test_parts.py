"""The kernels and views against slow, obvious twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joint_systems import system

from offbeat.errors import OffbeatError
from offbeat.joint import Mahalanobis, baseline, judge, kernels
from offbeat.joint.blocks import block_means, stretches
from offbeat.joint.relations import Relations
from offbeat.joint.seasons import Seasons, _wave
from offbeat.joint.stream import Stream
from offbeat.joint.tail import Tail
from offbeat.joint.views import WINDOWS, Signal, Views, magnitudes
from offbeat.verdict import Task


@given(seed=st.integers(0, 999), channels=st.integers(1, 8), share=st.floats(0, 1))
def test_fill_is_the_gaussian_conditional_mean(seed, channels, share):
    rng = np.random.default_rng(seed)
    covariance = np.atleast_2d(np.cov(rng.normal(size=(channels, 30))))
    z = rng.normal(size=(20, channels))
    z[np.repeat(rng.random((10, channels)) < share, 2, axis=0)] = np.nan
    expected = z.copy()
    for row in expected:
        absent = np.isnan(row)
        row[absent] = covariance[absent][:, ~absent] @ np.linalg.solve(covariance[~absent][:, ~absent], row[~absent])
    kernels.fill(z, np.linalg.inv(covariance))
    np.testing.assert_allclose(z, expected, atol=1e-9)


def test_product_matches_blas_and_ignores_its_neighbours():
    rng = np.random.default_rng(0)
    rows, matrix = rng.normal(size=(50, 37)).astype(np.float32), rng.normal(size=(37, 74)).astype(np.float32)
    whole = kernels.product(rows, matrix)
    np.testing.assert_allclose(whole, rows @ matrix, atol=1e-4)
    np.testing.assert_array_equal(whole[7:8], kernels.product(rows[7:8], matrix))


def test_windows_are_plain_trailing_sums_in_their_own_sigmas():
    values = system("plain", 5000, 3)
    views = Views.fit(values)
    ladder = [sigmas[:, Signal.LEVEL, 0] for sigmas in views.sigmas(values)]
    for window, sigmas in zip(WINDOWS, ladder, strict=True):
        plain = np.convolve(ladder[0], np.ones(window))[:5000]
        np.testing.assert_allclose(sigmas, plain / np.sqrt(np.mean(plain**2)), atol=1e-3)


@pytest.mark.parametrize("channels", [1, 3, 37])
def test_curves_sum_up_the_sigmas_over_channels(channels):
    values = system("heavy", 700, channels)
    values[::7, 0] = np.nan
    views = Views.fit(values)
    for own, sigmas in zip(views.curves(values, 200, 650), views.sigmas(values), strict=True):
        sizes = magnitudes(sigmas[200:650])
        broad = np.sqrt(np.square(sizes[:, Signal.WHITENED]).mean(axis=1)), sizes[:, Signal.ROUGHNESS].mean(axis=1)
        np.testing.assert_allclose(own, [*broad, *sizes.max(axis=2).T], atol=1e-4)


@pytest.mark.parametrize("rows", [1, 20, 203])
def test_block_means_skip_what_is_absent(rows):
    values = np.random.default_rng(0).normal(size=(rows, 3))
    values[values > 0.5] = np.nan
    for power in (1, 2):
        plain = [np.ma.masked_invalid(values[part] ** power).mean(axis=0).filled(np.nan) for part in stretches(rows)]
        np.testing.assert_allclose(block_means(values, ~np.isnan(values), squared=power == 2), plain)


@pytest.mark.parametrize("start", [lambda x: judge(Task(x, 4.0)), Mahalanobis().fit, lambda x: Stream(x.shape[1])])
def test_too_many_channels_are_refused_at_once(start):
    with pytest.raises(OffbeatError, match="4,000 channels, not 4,001"):
        start(np.zeros((40, 4001)))


def test_correlations_survive_spikes_a_broken_stretch_and_holes():
    rng = np.random.default_rng(0)
    values = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 8000)
    values[1000:2500, 1] *= -1
    values[4000:4020, 0] = 1e6
    values[rng.random(values.shape) < 0.05] = np.nan
    (first, shared), (_, second) = Relations.fit(values).correlation
    assert shared / np.sqrt(first * second) == pytest.approx(0.9, abs=0.03)


def test_a_fractional_season_is_carried_far_past_the_reference():
    rows = np.arange(20_000)
    wave = 10 * np.sin(2 * np.pi * rows / 100.15)
    values = np.column_stack([wave, 0 * wave]) + np.random.default_rng(0).normal(size=(len(rows), 2))
    seasons = Seasons.fit(Task(values, 4.0, reference=3000))
    assert seasons.channel.tolist() == [0]
    assert np.abs(seasons.at(rows)[:, 0] - wave).max() < 0.6


@pytest.mark.parametrize("period", [7, 7.3])
def test_a_wave_interpolates_round_its_profile(period):
    profile, clock = np.random.default_rng(0).normal(size=7), np.arange(-80, 80)
    plain = np.interp(clock, np.arange(7) * period / 7, profile, period=period)
    np.testing.assert_allclose(_wave(profile, clock, period), plain, atol=1e-12)


def test_the_live_level_is_the_one_that_was_calibrated():
    values = system("autocorrelated", 4097, 3)
    levels = baseline.with_level(Task(values, 4.0), np.zeros(values.shape))
    np.testing.assert_allclose(baseline.recent_level(values[-1025:-1]), levels[-1])


def test_the_tail_of_exponential_noise_is_known():
    tail = Tail.fit(np.random.default_rng(0).exponential(size=200_000))
    assert tail.score(np.log([1e4, 1e5])) == pytest.approx([4, 5], abs=0.25)
