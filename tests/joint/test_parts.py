"""The parts of the textbook methods against slow, obvious twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbeat import Monitor
from offbeat._core.errors import OffbeatError
from offbeat.detector.hindsight import judge
from offbeat.joint import Mahalanobis, kernels
from offbeat.joint.blocks import block_means, stretches
from offbeat.joint.tail import Tail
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


@pytest.mark.parametrize("rows", [1, 20, 203])
def test_block_means_skip_what_is_absent(rows):
    values = np.random.default_rng(0).normal(size=(rows, 3))
    values[values > 0.5] = np.nan
    for power in (1, 2):
        plain = [np.ma.masked_invalid(values[part] ** power).mean(axis=0).filled(np.nan) for part in stretches(rows)]
        np.testing.assert_allclose(block_means(values, ~np.isnan(values), squared=power == 2), plain)


@pytest.mark.parametrize(
    "start", [lambda x: judge(Task(x, 4.0)), Mahalanobis().fit, lambda x: Monitor(joint=True).update(x)]
)
def test_too_many_channels_are_refused_at_once(start):
    with pytest.raises(OffbeatError, match="4,000 channels, not 4,001"):
        start(np.zeros((40, 4001)))


def test_the_tail_of_exponential_noise_is_known():
    tail = Tail.fit(np.random.default_rng(0).exponential(size=200_000))
    assert tail.score(np.log([1e4, 1e5])) == pytest.approx([4, 5], abs=0.25)
