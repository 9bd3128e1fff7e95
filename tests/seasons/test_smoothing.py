"""Averages and robust lines against NumPy and pandas."""

import numpy as np
import pandas as pd
import pytest

from offbeat._core.smoothing import (
    autocorrelation,
    bridged,
    cells,
    distance,
    middles,
    moving_mean,
    quantiles,
    variance,
)

RNG = np.random.default_rng(0)
HOLED = np.where(RNG.random(500) < 0.3, np.nan, RNG.normal(size=500))


@pytest.mark.parametrize("reach", [0, 3, 600])
def test_moving_mean(reach):
    slow = pd.Series(HOLED).rolling(2 * reach + 1, center=True, min_periods=1).mean()
    assert moving_mean(HOLED, reach) == pytest.approx(slow.to_numpy(), nan_ok=True)


def test_medians_and_quantiles_skip_missing_values():
    assert middles(cells(HOLED, 30)) == pytest.approx(np.nanmedian(cells(HOLED, 30), axis=1))
    assert quantiles(HOLED, (0, 0.37, 1)) == pytest.approx(np.nanquantile(HOLED, (0, 0.37, 1)))


def test_holes_are_bridged_by_lines():
    assert bridged(np.array([np.nan, 1, np.nan, np.nan, 4])).tolist() == [1, 1, 2, 3, 4]


def test_the_autocorrelation_is_unswayed_by_a_wild_value():
    values = np.convolve(np.random.default_rng(2).normal(size=5000), [1, 1], "valid")
    values[100] = 1e9
    assert autocorrelation(values) == pytest.approx(0.5, abs=0.05)


def test_spreads_and_distances():
    noise = np.random.default_rng(3).normal(1e6, 2, 20_000)
    assert variance(noise, 1e6 + 1) == pytest.approx(noise.clip(max=1e6 + 1).var())
    assert distance(HOLED, HOLED[::-1].copy()) == pytest.approx(np.nansum(np.abs(HOLED - HOLED[::-1])))
