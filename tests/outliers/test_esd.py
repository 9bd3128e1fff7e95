import numpy as np
import pytest
from residual_cases import awkward, daily
from scipy import stats

from offbeat import OffbeatError
from offbeat.outliers import generalised_esd, seasonal_esd
from offbeat.outliers.esd import critical_values


def slow_esd(x, most, alpha, direction, robust):
    rows, removed, found = list(np.flatnonzero(~np.isnan(x))), [], 0
    for step in range(most):
        left, count = x[rows] - np.median(x[rows]), len(rows)
        z = left / (1.482602218505602 * np.median(np.abs(left))) if robust else stats.zscore(left, ddof=1)
        z = {"both": np.abs(z), "up": z, "down": -z}[direction]
        t = stats.t.isf(alpha / count / (2 if direction == "both" else 1), count - 2)
        if z.max() > (count - 1) * t / np.sqrt((count - 2 + t * t) * count):
            found = step + 1
        removed.append(rows.pop(z.argmax()))
    return sorted(removed[:found])


@pytest.mark.parametrize("case", ["gaussian", "missing", "huge offset", "mixed scales"])
@pytest.mark.parametrize("direction", ["both", "up", "down"])
@pytest.mark.parametrize("robust", [False, True])
def test_the_test_matches_its_definition(case, direction, robust):
    x = awkward(150)[case]
    x[:8] += [4, -4.5, 5, 6, -7, 3.5, 1e15, -1e14]
    wanted = slow_esd(x, 20, 0.05, direction, robust)
    assert wanted or (direction != "both" and not robust)
    assert generalised_esd(x, 20, 0.05, direction, robust=robust).tolist() == wanted


def test_critical_values_match_rosners_table():
    assert critical_values(np.array([54, 53, 52]), 0.025) == pytest.approx([3.159, 3.151, 3.144], abs=1e-3)


def test_clean_samples_fail_about_as_often_as_alpha():
    samples = np.random.default_rng(0).normal(size=(1500, 100))
    assert np.mean([generalised_esd(x, 5).size > 0 for x in samples]) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("robust", [False, True])
def test_flat_and_tiny_samples(robust):
    for x in ([], [1], [1, 9], [np.nan] * 9, [3] * 50):
        assert generalised_esd(x, 10, robust=robust).size == 0
    assert generalised_esd([0] * 500 + [10], 10, robust=robust).tolist() == [500]


def test_the_seasonal_test_finds_what_is_unusual_for_its_phase():
    # Gaussian noise would hold an outlier of its own as often as alpha allows.
    x = daily(2400, noise=0) + np.random.default_rng(0).normal(size=2400).clip(-3, 3)
    x[[18, 1206, 1500]] += [15, -15, 1e9]
    x[300:340] = np.nan
    assert seasonal_esd(x, 24).tolist() == [18, 1206, 1500]
    assert seasonal_esd(x, 24, direction="down").tolist() == [1206]
    assert seasonal_esd(x, 24, max_share=1 / 2000).tolist() == [1500]


def test_the_seasonal_test_on_series_without_noise():
    x = np.zeros(5000)
    assert seasonal_esd(x, 1440).size == 0
    x[2000] = 10
    assert seasonal_esd(x, 1440).tolist() == [2000]
    assert seasonal_esd(daily(480, noise=0), 24).size == 0


def test_anomalies_must_be_a_minority():
    with pytest.raises(OffbeatError, match="minority"):
        seasonal_esd(daily(480), 24, max_share=0.6)
