import numpy as np
import pytest
from residual_cases import AWKWARD, awkward, daily
from statsmodels.tsa.seasonal import MSTL, STL

from offbeat import OffbeatError
from offbeat.expected import global_median, mstl, seasonal_profile, stl


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    ("rows", "period", "options"),
    [
        (485, 24, {}),
        (480, 7, {"seasonal": 13, "trend": 31, "low_pass": 9}),
        (100, 12, {"seasonal": 35, "trend": 201}),
        (9000, 5, {"seasonal": 15}),
        (500, 24, {"seasonal_deg": 0, "trend_deg": 0, "low_pass_deg": 0}),
        (1001, 24, {"seasonal_jump": 2, "trend_jump": 5, "low_pass_jump": 3}),
        (700, 12, {"seasonal": 11, "seasonal_jump": 9, "trend_jump": 40, "low_pass_jump": 1000}),
    ],
)
def test_stl_matches_statsmodels(rows, period, options, robust):
    x = daily(rows, period=period) + np.linspace(0, 20, rows)
    x[rows // 3] += 12
    ours, theirs = stl(x, period, robust, **options), STL(x, period, robust=robust, **options).fit()
    for part, wanted in zip(ours, (theirs.trend, theirs.seasonal, theirs.resid, theirs.weights), strict=False):
        np.testing.assert_allclose(part, wanted, atol=1e-6)


@pytest.mark.parametrize("robust", [False, True])
def test_mstl_matches_statsmodels(robust):
    x = daily(700, period=6) + daily(700, seed=1, period=42)
    jumps = {"seasonal_jump": 1, "trend_jump": 1, "low_pass_jump": 1}
    options = {"inner_iter": 2, "outer_iter": 15, "firm": False, **jumps} if robust else {}
    ours, theirs = mstl(x, [42, 6], robust, **options), MSTL(x, periods=[6, 42], stl_kwargs={"robust": robust}).fit()
    np.testing.assert_allclose(np.transpose(ours.seasons), theirs.seasonal, atol=1e-6)
    np.testing.assert_allclose(ours.remainder, theirs.resid, atol=1e-6)


@pytest.mark.parametrize("spike", [10, 1e9])
def test_robust_mstl_finds_the_seasons_under_spikes_of_any_size(spike):
    truth = daily(3000, noise=0) + 6 * (np.arange(3000) % 168 > 120)
    x = truth + np.random.default_rng(0).normal(size=3000)
    x[::211] += spike
    assert np.abs(mstl(x, [24, 168]).expected - truth).max() < 3


@pytest.mark.parametrize("case", AWKWARD)
def test_the_parts_add_up_to_the_series(case):
    x = awkward(200)[case]
    for fit in (stl(x, 10), mstl(x, [5, 20])):
        assert np.isfinite(fit.expected).all()
        np.testing.assert_allclose(fit.expected + fit.remainder, x, atol=1e-14 * np.nanmax(np.abs(x)))


def test_stl_ignores_unit_and_offset():
    x = daily(480)
    np.testing.assert_allclose(stl(x * 1e-20, 24).remainder * 1e20, stl(x, 24).remainder, atol=1e-8)
    np.testing.assert_allclose(stl(x + 1e12, 24, False).remainder, stl(x, 24, False).remainder, atol=1e-3)


def test_missing_rows_get_the_value_that_they_should_have_had():
    truth = daily(1200, noise=0) + np.linspace(0, 30, 1200)
    x = truth + np.random.default_rng(0).normal(0, 0.2, 1200)
    x[np.random.default_rng(1).random(1200) < 0.2] = x[500:800] = np.nan
    for fit in (stl(x, 24), mstl(x, [24, 168])):
        assert np.abs(fit.expected - truth).max() < 1.5
        assert np.array_equal(np.isnan(fit.remainder), np.isnan(x))


@pytest.mark.parametrize("seasonal", [7, "periodic"])
@pytest.mark.parametrize("spike", [100, 1e9])
def test_a_firm_fit_leaves_any_spike_in_the_remainder(spike, seasonal):
    for seed in range(10):
        x = daily(485, seed)
        x[200] += spike
        remainder = stl(x, 24, seasonal=seasonal, firm=True).remainder
        assert remainder[200] == pytest.approx(spike, abs=6)
        assert np.abs(np.delete(remainder, 200)).max() < 8


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("period", [1, 7, 6.5, 40, 100])
@pytest.mark.parametrize("leave_out", [False, True])
def test_the_profile_is_the_median_of_each_phase(case, period, leave_out):
    x, rows = awkward(60)[case], np.arange(60)
    phases = np.floor(rows % period)
    groups = [x[(phases == phases[row]) & ~np.isnan(x) & ((rows != row) | (not leave_out))] for row in rows]
    wanted = [np.median(group) if group.size else np.nan for group in groups]
    np.testing.assert_allclose(seasonal_profile(x, period, leave_out=leave_out), wanted, rtol=1e-14)


def test_the_profile_can_follow_another_clock():
    assert seasonal_profile([1, 5, 1, 1, 5], 2, rows=np.array([0, 1, 2, 4, 5])).tolist() == [1, 5, 1, 1, 5]
    assert global_median([1, np.nan, 3]).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: stl(daily(40), 24), "two full periods"),
        (lambda: stl([np.nan] * 99, 4), "0 values"),
        (lambda: stl(daily(99), 1), "period"),
        (lambda: stl(daily(99), 4, seasonal=8), "odd"),
        (lambda: stl(daily(99), 4, trend_jump=0), "trend_jump"),
        (lambda: stl(daily(99), 4, trend_deg=2), "0 or 1"),
        (lambda: mstl(daily(99), []), "at least one period"),
        (lambda: seasonal_profile(daily(99), 0), "period"),
    ],
)
def test_bad_input_gets_a_sentence(call, words):
    with pytest.raises(OffbeatError, match=words):
        call()
