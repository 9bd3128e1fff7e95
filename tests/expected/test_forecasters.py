import numpy as np
import pytest
from residual_cases import AWKWARD, FIRST_YEAR, NILE, awkward, daily
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from statsmodels.tsa.statespace.structural import UnobservedComponents

from offbeat import OffbeatError
from offbeat.expected import Arima, HoltWinters, Kalman, Lagged, LocalLevel, SeasonalNaive, SeasonalProfile

SEASONAL = {
    "naive": lambda: SeasonalNaive(24),
    "profile": lambda: SeasonalProfile(24),
    "holt-winters": lambda: HoltWinters(24),
    "kalman": lambda: Kalman(24, harmonics=1),
    "lagged": lambda: Lagged(LinearRegression(), [1, 2, 24, 48]),
}
MODELS = SEASONAL | {"level": LocalLevel, "arima": Arima, "ar": lambda: Arima((1, 0, 0)), "holt": HoltWinters}


def series_for(name, rows=1200):
    return daily(rows) if name in SEASONAL else 50 + lfilter([1], [1, -0.6], daily(rows) - daily(rows, noise=0))


def alarms(model, x):
    return np.flatnonzero(np.abs(model.fit(x).update(x).z) > 4.5).tolist()


def test_the_niles_innovations():
    model = LocalLevel().fit(NILE)
    assert model.variances == pytest.approx({"noise": 15099, "level": 1469.1}, rel=1e-3)
    for z in (model.update(NILE).z, LocalLevel(variances={"noise": 15099, "level": 1469.1}).update(NILE).z):
        largest = np.argsort(-np.abs(z))[:3]
        assert (largest + FIRST_YEAR).tolist() == [1913, 1916, 1899]
        assert z[largest].round(2).tolist() == [-2.79, 2.57, -2.50]


def test_the_seasonal_naive_forecast_echoes_unless_anomalies_are_replaced():
    x = daily(240, noise=0.5)
    x[30] += 20
    x[137:140] = 60
    x[190:202] = 50
    plain, guarded = alarms(SeasonalNaive(24, limit=np.inf), x), alarms(SeasonalNaive(24), x)
    assert {30, 54, 137, 161, 198, 222} <= set(plain)
    assert {30, 137, 198} <= set(guarded) <= {30, 137, 138, 139, *range(190, 202)}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("spike", [15, 1e9])
def test_a_spike_is_one_alarm_and_does_not_bend_the_fit(name, spike):
    x = series_for(name)
    clean_noise = MODELS[name]().fit(x).noise
    x[600] += spike
    model = MODELS[name]()
    assert alarms(model, x) == [600]
    assert model.noise == pytest.approx(clean_noise, rel=0.05)


@pytest.mark.parametrize("name", MODELS)
def test_errors_are_standardised_and_gaps_raise_nothing(name):
    x = series_for(name, 2400)
    x[:3] = x[np.random.default_rng(1).random(x.size) < 0.05] = x[1000:1100] = np.nan
    z = MODELS[name]().fit(x).update(x).z
    assert np.array_equal(np.isnan(z[300:]), np.isnan(x[300:]))
    assert np.nanstd(z) == pytest.approx(1, abs=0.08)
    assert np.nanmax(np.abs(z)) < 4.5


@pytest.mark.parametrize("name", MODELS)
def test_a_lasting_step_is_followed_after_one_run_of_alarms(name):
    x = series_for(name)
    model = MODELS[name]().fit(x)
    x[600:] += 100
    assert np.flatnonzero(np.abs(model.update(x).z) > 4.5).tolist() == list(range(600, 630))


@pytest.mark.parametrize("name", ["naive", "profile", "holt-winters"])
def test_a_new_daily_habit_is_learnt(name):
    x = daily(1200)
    model = MODELS[name]().fit(x)
    x[600::24] += 30
    found = np.flatnonzero(np.abs(model.update(x).z) > 4.5)
    assert found[0] == 600
    assert found[-1] <= 600 + 4 * 24


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_series_get_finite_scores(name, case):
    x = awkward(400)[case]
    z = MODELS[name]().fit(x).update(x).z
    assert np.isfinite(z[300:][~np.isnan(x[300:])]).all()


@pytest.mark.parametrize("name", MODELS)
def test_scores_ignore_unit_and_offset(name):
    x = series_for(name, 600)
    wanted = MODELS[name]().fit(x).update(x).z
    for moved in (x * 1e-200, x * 1e200, x + 1e9):
        np.testing.assert_allclose(MODELS[name]().fit(moved).update(moved).z, wanted, atol=0.02)


@pytest.mark.parametrize("name", MODELS)
def test_a_spike_on_a_flat_line_is_one_alarm(name):
    x = np.zeros(1000)
    x[500] = 10
    assert alarms(MODELS[name](), x) == [500]


def test_the_profile_is_the_median_of_the_last_values_at_its_phase():
    x = awkward(300)["missing"]
    earlier = [[value for value in x[row % 7 : row : 7] if not np.isnan(value)][-3:] for row in range(300)]
    wanted = [np.median(values) if values else np.nan for values in earlier]
    np.testing.assert_allclose(SeasonalProfile(7, cycles=3, limit=np.inf).fit(x).update(x).expected, wanted, atol=1e-12)


def test_holt_winters_matches_statsmodels_once_its_start_is_forgotten():
    x = daily(3000, period=6) + np.linspace(0, 40, 3000)
    ours = HoltWinters(6, alpha=0.3, beta=0.1, gamma=0.2, limit=np.inf).fit(x).update(x).expected
    peer = ExponentialSmoothing(x, trend="add", seasonal="add", seasonal_periods=6, initialization_method="heuristic")
    theirs = peer.fit(smoothing_level=0.3, smoothing_trend=0.1, smoothing_seasonal=0.2, optimized=False).fittedvalues
    np.testing.assert_allclose(ours[1000:], theirs[1000:], atol=1e-6)


def test_exponential_smoothing_finds_the_gain_that_made_the_series():
    x = lfilter([1, -0.7], [1, -1], np.random.default_rng(0).normal(size=5000))
    assert HoltWinters(trend=False).fit(x).gains[0] == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("order", [(2, 0, 1), (1, 1, 1), (0, 2, 1), (0, 0, 2)])
def test_arima_matches_statsmodels(order):
    x = lfilter([1, 0.4], [1, -0.5, 0.2], np.random.default_rng(0).normal(size=800))
    for _ in range(order[1]):
        x = x.cumsum()
    x[300:305] = np.nan
    x -= np.nanmean(x)
    ours, theirs = Arima(order).fit(x), ARIMA(x, order=order, trend="n").fit()
    np.testing.assert_allclose([*ours.ar, *ours.ma, ours.noise**2], theirs.params, atol=0.01)
    np.testing.assert_allclose(ours.update(x).z[20:300], theirs.standardized_forecasts_error[0, 20:300], atol=0.02)


def test_the_structural_filter_and_its_fit_match_statsmodels():
    shocks = np.random.default_rng(0).normal(size=(3, 600))
    x = daily(600, period=12.5) + (0.3 * shocks[0] + 0.02 * shocks[1].cumsum()).cumsum()
    x += 0.2 * shocks[2].cumsum() * np.sin(2 * np.pi * np.arange(600) / 12.5)
    x[200:230] = np.nan
    ours = Kalman(12.5, trend=True, harmonics=2).fit(x)
    peer = UnobservedComponents(x, "local linear trend", freq_seasonal=[{"period": 12.5, "harmonics": 2}])
    theirs = peer.filter(list(ours.variances.values()))
    forecast = ours.update(x)
    np.testing.assert_allclose(forecast.expected[30:], theirs.forecasts[0, 30:], atol=1e-4)
    np.testing.assert_allclose(forecast.sigma[30:] ** 2, theirs.forecasts_error_cov[0, 0, 30:], rtol=1e-4)
    assert theirs.llf > peer.fit(disp=False).llf - 0.01


def test_a_regressor_sees_the_lags_that_it_was_given():
    x = lfilter([1], [1, -0.5, 0, 0.3], np.random.default_rng(0).normal(size=2000))
    features = np.column_stack([x[2:-1], x[:-3]])
    wanted = LinearRegression().fit(features, x[3:]).predict(features)
    np.testing.assert_allclose(Lagged(LinearRegression(), [1, 3], limit=9).fit(x).update(x).expected[3:], wanted)


def test_a_regressor_that_overfits_still_knows_its_error():
    x = daily(1200)
    z = Lagged(DecisionTreeRegressor(random_state=0), 24).warm(x[:600]).update(x[600:]).z
    assert z.std() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: LocalLevel().update([1]), "Call fit"),
        (lambda: LocalLevel().fit([]), "has 0 values"),
        (lambda: HoltWinters(24).fit(daily(50)), "72 rows to warm up"),
        (lambda: HoltWinters(alpha=2), "between 0 and 1"),
        (lambda: SeasonalNaive(2.5), "period"),
        (lambda: SeasonalNaive(2, limit=0), "limit"),
        (lambda: Arima((1, 1)), "order"),
        (lambda: LocalLevel(variances={"noise": 1}), "noise and level"),
        (lambda: Lagged(LinearRegression(), [0]), "lag"),
    ],
)
def test_bad_input_gets_a_sentence(call, words):
    with pytest.raises(OffbeatError, match=words):
        call()


def test_parameters_come_from_the_first_values_of_a_long_history(monkeypatch):
    monkeypatch.setattr("offbeat.expected.forecaster.AMPLE_VALUES", 2000)
    shocks = np.random.default_rng(0).normal(size=6001)
    x = np.concatenate([np.full(3000, np.nan), shocks[1:2001] + 0.5 * shocks[:2000], shocks[2001:]])
    assert Arima((0, 0, 1)).fit(x).ma == pytest.approx([0.5], abs=0.06)
