from functools import partial

import numpy as np
import pytest
from residual_cases import daily
from sklearn.linear_model import Ridge

import offbeat
from offbeat import OffbeatError, Recipe, expected, scale, threshold
from offbeat.verdict import Task

BUDGET = "1/100000 points"


def spans(x, recipe, **options):
    events = offbeat.detect(x, method=recipe, **{"budget": BUDGET, **options}).events
    return events.select("kind", "start", "end").rows()


def three_anomalies():
    """A spike, a peak-time value at night, and half a day without the cycle."""
    x = daily(720, noise=0.5)
    x[270] += 20
    x[377:380] = 60
    x[433:444] = 50
    return x


def test_the_global_median_sees_only_the_spike():
    assert spans(three_anomalies(), Recipe(threshold=2.5)) == [("point", 270, 270)]


@pytest.mark.parametrize(
    "baseline",
    [
        expected.seasonal_profile,
        expected.stl,
        expected.mstl,
        partial(expected.stl, period=24, seasonal=15),
        expected.SeasonalNaive,
        expected.SeasonalProfile(24),
        expected.HoltWinters,
        partial(expected.Kalman, harmonics=1),
        daily(720, noise=0),
        lambda values, period: np.resize(values[:period], values.size),
    ],
)
def test_a_seasonal_baseline_sees_all_three_and_no_echo(baseline):
    found = spans(three_anomalies(), Recipe(baseline))
    assert [kind for kind, _, _ in found] == ["point", "contextual", "collective"]
    np.testing.assert_allclose([rows for _, *rows in found], [(270, 270), (377, 379), (433, 443)], atol=1)


def test_an_unguarded_forecast_echoes():
    starts = [start for _, start, _ in spans(three_anomalies(), Recipe(expected.SeasonalNaive(24, limit=np.inf)))]
    assert {270, 294, 377, 401} <= set(starts)


def test_a_regressor_plugs_in():
    x = daily(2000)
    x[1500] += 12
    assert [start for _, start, _ in spans(x, Recipe(expected.Lagged(Ridge(), 24)))] == [1500]


@pytest.mark.parametrize("estimator", [scale.mad, scale.qn, scale.sn, scale.iqr, np.std, scale.RollingZ(2000), 2.0])
def test_a_score_is_the_log_of_the_rows_between_such_values(estimator):
    score = Recipe(scale=estimator)(Task(np.random.default_rng(0).normal(0, 2, 100_000), 5)).score
    assert [np.mean(score >= level) * 10**level for level in (1, 2, 3)] == pytest.approx([1, 1, 1], rel=0.3)


@pytest.mark.parametrize("rule", [threshold.conformal, threshold.peaks_over_threshold, threshold.Spot])
@pytest.mark.parametrize("direction", ["both", "down"])
def test_learnt_thresholds_keep_the_budget_on_heavy_tails(rule, direction):
    x = np.random.default_rng(1).standard_t(3, 200_000)
    verdict = Recipe(threshold=rule)(Task(x, 3, reference=50_000, direction=direction))
    assert [np.mean(verdict.score >= level) * 10**level for level in (2, 3)] == pytest.approx([1, 1], rel=0.3)
    assert np.array_equal(verdict.score >= 3, (x < verdict.lower) | ((x > verdict.upper) & (direction == "both")))


def test_a_rolling_scale_follows_the_noise():
    x = np.random.default_rng(2).normal(size=8000) * np.geomspace(1, 100, 8000)
    x[1000] = 20
    assert spans(x, Recipe(np.zeros(8000), scale.RollingZ(300)), budget="1/10000000 points") == [
        ("contextual", 1000, 1000)
    ]


@pytest.mark.parametrize(
    "rows", [np.r_[:100, 101:400], np.r_[399:-1:-1], np.r_[:400, 7, 8]], ids=["hole", "back", "twice"]
)
def test_an_array_of_forecasts_has_one_for_each_input_row(rows):
    rng = np.random.default_rng(3)
    forecasts = rng.uniform(0, 1000, 400)
    values = forecasts + rng.normal(size=400) + 30 * (np.arange(400) == 300)
    table = {"day": np.datetime64("2024-01-01") + rows, "v": values[rows]}
    result = offbeat.detect(table, method=Recipe(forecasts[rows]), budget="1/1000000 points")
    assert result.points["expected"].to_numpy() == pytest.approx(forecasts[rows], abs=0.5)
    assert result.events["value"].to_list() == [values[300]]


def test_forecasts_follow_their_rows_among_several_series_and_rows_without_a_time():
    rng = np.random.default_rng(4)
    forecasts, days = rng.uniform(0, 1000, 400), np.datetime64("2024-01-01") + np.r_[:50, 51:201].repeat(2)
    days[7] = np.datetime64("NaT", "D")
    table = {"day": days, "shop": ["a", "b"] * 200, "v": forecasts + rng.normal(size=400)}
    points = offbeat.detect(table, method=Recipe(forecasts)).points
    assert points["expected"].to_numpy() == pytest.approx(np.delete(forecasts, 7), abs=0.5)


def test_direction_min_change_and_holidays_filter_events():
    x = daily(960)
    x[[294, 498, 690]] += [-12, 12, -25]
    recipe = Recipe(expected.seasonal_profile)

    def starts(**options):
        verdict = recipe(Task(x, 5, **options))
        assert np.flatnonzero(verdict.score >= 5).tolist() == [found.first for found in verdict.findings]
        return [found.first for found in verdict.findings]

    assert starts() == [294, 498, 690]
    assert starts(direction="up") == [498]
    assert starts(min_change=20) == starts(min_share=0.5) == starts(holidays=np.ones(960, bool)) == [690]


def test_a_step_is_one_change_or_stays_open_if_held():
    x = daily(1200)
    x[900:] += 30
    recipe = Recipe(expected.SeasonalProfile)
    assert spans(x, recipe) == [("change", 900, 929)]
    assert offbeat.detect(x, method=recipe, budget=BUDGET, on_change="hold").events["start", "end", "open"].rows() == [
        (900, 1199, True)
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Recipe("stl"), "expected must be"),
        (lambda: Recipe(scale=0), "scale must be"),
        (lambda: Recipe(scale=partial(scale.rolling_mad, window=9)), "RollingZ"),
        (lambda: Recipe(threshold=threshold.Spot()), "class Spot"),
        (lambda: spans(daily(99), Recipe([1, 2])), "99 steps"),
        (lambda: spans(daily(99, period=1), Recipe(expected.stl)), "needs a season"),
        (lambda: spans(daily(999), Recipe(threshold=threshold.conformal)), "as reference"),
        (lambda: spans(daily(999), Recipe(threshold=threshold.conformal), reference=500), "100,000 normal rows"),
    ],
)
def test_bad_input_gets_a_sentence(call, words):
    with pytest.raises(OffbeatError, match=words):
        call()
