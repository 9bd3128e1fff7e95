"""Values and seasons that break other tools."""

import re

import numpy as np
import polars as pl
import pytest
from live_series import DAY, WEEK, at, daily, kinds, noise, only_event, replay, stamped, times, wave

from offbeat import Monitor


def test_a_constant_series_has_finite_scores_and_a_note():
    result = Monitor().update(np.full(1000, 7.0))
    assert kinds(result) == []
    assert np.isfinite(result.points["score"][150:].to_numpy()).all()
    assert "constant" in " ".join(result.notes)


@pytest.mark.parametrize("row", [700, 2000, 3100])
def test_one_blip_among_zeros_has_no_echo(row):
    values = np.zeros(5000)
    values[row] = 10
    event = only_event(Monitor(period=1440).update(values))
    assert (event["start"], event["end"]) == (row, row)
    assert np.isfinite(event["score"])


def small_counts(rows, seed):
    return np.minimum(np.random.default_rng(seed).poisson(0.1, rows), 2).astype(float)


@pytest.mark.parametrize("dated", [True, False])
def test_among_sparse_counts_a_burst_is_an_event_and_the_rest_keeps_the_budget(dated):
    others = 0
    for seed in range(40):
        values = small_counts(3000, seed)
        values[2500] = 30
        starts = Monitor().update(stamped(values) if dated else values).events["start"].to_list()
        assert (at(2500) if dated else 2500) in starts
        others += len(starts) - 1
    assert others <= 40 * 3000 / (WEEK if dated else 10_000)


def test_among_sparse_counts_twice_the_highest_is_found_at_a_rare_budget():
    rows, found = np.arange(3 * WEEK, 12 * WEEK, 937), []
    for seed in range(10):
        values = small_counts(12 * WEEK, seed)
        values[rows] += 4
        found.append(replay(stamped(values), budget="1/4weeks").points["status"].to_numpy()[rows] == "anomalous")
    assert np.mean(found) >= 0.95


def test_small_counts_that_come_far_more_often_are_a_change():
    values = np.append(small_counts(4000, 0), np.random.default_rng(1).integers(3, size=400))
    event = only_event(Monitor().update(stamped(values)))
    assert (event["kind"], event["direction"]) == ("change", "up")


@pytest.mark.parametrize("rows", [0, 1, 5, 12])
def test_a_few_rows_are_only_warming_up(rows):
    result = Monitor().update(noise(rows))
    assert result.points["status"].to_list() == ["warming_up"] * rows
    assert result.points["score"].is_nan().all()
    assert result.events.columns == Monitor().update(noise(200)).events.columns


@pytest.mark.parametrize("joint", [False, True])
def test_the_thirteenth_row_is_judged(joint):
    frame = pl.DataFrame({name: noise(17, seed) for seed, name in enumerate("ab" if joint else "a")})
    assert Monitor(joint=joint).update(frame).points["status"].to_list() == ["warming_up"] * 12 + ["normal"] * 5


def test_missing_values_are_unscored_and_a_long_run_is_one_gap():
    values = noise(2000)
    values[[300, 400, 401]] = np.nan, np.inf, -np.inf
    values[1000:1100] = np.nan
    result = replay(values)
    event = only_event(result)
    assert (event["kind"], event["start"], event["end"], event["open"]) == ("gap", 1000, 1099, False)
    assert ((result.points["status"] == "missing").to_numpy() == ~np.isfinite(values)).all()
    assert (result.points["score"].is_nan().to_numpy() == ~np.isfinite(values))[150:].all()
    assert np.isfinite(result.points["cleaned"][150:].to_numpy()).all()


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_other_number_types_are_judged_as_their_float64_values(dtype):
    values = (1e18 + 1e13 * noise(600)).astype(dtype)
    assert replay(values).points.equals(replay(values.astype(float)).points)


@pytest.mark.parametrize("first", [1e12, -1e300])
def test_a_wild_first_value_does_no_harm(first):
    values = noise(1500)
    values[[0, 1000]] = first, 20
    assert only_event(replay(values))["start"] == 1000


def test_a_counter_is_judged_by_its_rate_and_a_reset_is_no_event():
    rises = np.random.default_rng(0).poisson(100, 4000).astype(float)
    rises[3000] = 400
    totals = np.cumsum(rises)
    totals[1500:] -= totals[1499]
    totals[2500:] -= totals[2499]
    totals[3500:] -= 150
    result = replay(stamped(totals).rename({"value": "requests_total"}))
    assert result.events["start"].to_list() == times(4000)[[3000, 3500]].tolist()
    assert "counter" in " ".join(result.notes)
    assert (result.points["value"].to_numpy() == totals).all()
    assert abs(result.points["expected"][2000] - totals[2000]) < 50


def test_a_smooth_climb_is_no_counter():
    result = replay(100 + 50 * wave(3000, 1000))
    assert "counter" not in " ".join(result.notes)


@pytest.mark.parametrize("period", [7, 50, 101.3, 288, 1440])
def test_a_season_in_rows_without_times_is_found(period):
    rows = int(max(12 * period, 2000))
    values = 10 * wave(rows, period) + noise(rows)
    trough = int((rows // period - 1.25) * period)
    values[trough] += 16
    result = replay(values, budget="1/20000 points")
    assert trough in result.events["start"]
    assert (result.points["value"] - result.points["expected"])[rows // 2 :].abs().median() < 1


def test_a_week_on_top_of_a_day_is_found_without_times():
    rows = 8 * WEEK
    values = daily(rows) - 15 * (np.arange(rows) % WEEK >= 5 * DAY)
    result = replay(values, budget=None)
    day = re.search(r"Seasons: ([.0-9]+) rows and 2,0[012]", " ".join(result.notes))[1]
    assert float(day) == pytest.approx(DAY, rel=0.01)
    assert (result.points["value"] - result.points["expected"])[-WEEK:].abs().median() < 1.5


def test_daily_rows_have_a_week_and_a_year():
    rows = 5 * 365
    values = 100 + 30 * wave(rows, 365.2425) + 10 * (np.arange(rows) % 7 < 5) + noise(rows)
    result = replay(stamped(values, minutes=24 * 60))
    assert "1 week and 1 year" in " ".join(result.notes)
    assert (result.points["value"] - result.points["expected"])[-365:].std() < 2.5


def test_monthly_rows_have_a_year_and_no_gaps():
    months = np.arange("1990-01", "2020-01", dtype="datetime64[M]").astype("datetime64[D]")
    values = 100 + 20 * wave(360, 12) + noise(360)
    values[333] += 25
    result = replay(pl.DataFrame({"month": months, "value": values}), budget="1/5000 points")
    assert only_event(result)["start"] == months[333].item()
    assert {"Step: 1 month.", "Season: 1 year."} <= set(result.notes)
