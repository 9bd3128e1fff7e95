"""The default joint method, through `detect`."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from joint_systems import DAY, KINDS, flipped_pair, system, table

import offbeat


def events(values, **options):
    found = offbeat.detect(table(values), joint=True, **options).events
    return found.filter(pl.col("kind") != "gap").to_dicts()


@pytest.mark.parametrize("reference", [None, 4000])
@pytest.mark.parametrize("kind", KINDS)
def test_clean_data_keeps_the_budget_and_spends_some_of_it(kind, reference):
    found = sum(
        len(events(system(kind, 12_000, 6, seed), budget="1/1000 points", reference=reference)) for seed in range(3)
    )
    assert 0.2 * 36 <= found <= 1.5 * 36


@pytest.mark.parametrize(("channels", "rows"), [(50, 10_000), (500, 5000)])
def test_many_channels_keep_the_budget(channels, rows):
    assert 1 <= len(events(system("plain", rows, channels), budget="1/500 points")) <= 1.5 * rows / 500


@pytest.mark.parametrize("reference", [None, 3000])
@pytest.mark.parametrize("channels", [2, 40])
def test_a_flipped_correlation_is_one_event_of_its_pair(channels, reference):
    [event] = events(flipped_pair(6000, channels, 4000, 4300), reference=reference)
    assert sorted(event["channels"]) == ["c0", "c1"]
    assert event["kind"] == "collective"
    assert (event["start"], event["end"]) == pytest.approx((4000, 4299), abs=15)
    assert re.search("stopped moving with the other channels|which the other channels do not explain", event["reason"])


@pytest.mark.parametrize("reference", [None, 3000])
def test_a_correlation_that_stays_flipped_is_a_change(reference):
    [event] = events(flipped_pair(8000, 6, 6000, 8000), reference=reference)
    assert (event["kind"], event["open"], sorted(event["channels"])) == ("change", True, ["c0", "c1"])
    assert event["start"] == pytest.approx(6000, abs=15)


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_channels_that_wander_from_the_reference_raise_no_storm_and_hide_no_spike(seed):
    values = (system("plain", 16_000, 12, seed) - 50).cumsum(axis=0)
    values[15_000, 3] += 20 * values[:, 3].std()
    found = events(values, reference=6000, budget="1/8000 points")
    assert len(found) <= 15
    worst = max(found, key=lambda event: event["score"])
    assert worst["channels"] == ["c3"]
    assert worst["start"] <= 15_000 <= worst["end"]


def test_a_nightly_job_is_routine_but_a_larger_run_is_not():
    rng, values = np.random.default_rng(0), system("seasonal", 42 * DAY, 6)
    sizes = 30 * values[:, :3].std(axis=0)
    for day in range(42):
        first = day * DAY + 200 + rng.integers(4)
        values[first : first + 12, :3] += sizes * (6 if day == 30 else rng.normal(1, 0.2))
    times = np.datetime64("2025-01-06", "ms") + np.arange(len(values)) * np.timedelta64(5, "m")
    result = offbeat.detect(table(values).with_columns(time=times), joint=True)
    days = set(result.events["start"].dt.date())
    assert date(2025, 2, 5) in days
    assert len(days) <= 5
    assert set(result.points.filter(status="anomalous")["time"].dt.date()) == days
    assert "routine" in " ".join(result.notes)


def test_a_fault_in_one_channel_of_hundreds():
    values = system("plain", 4000, 200)
    values[3000:3060, 77] += 2 * values[:, 77].std()
    [event] = events(values)
    assert (event["channels"], event["direction"]) == (["c77"], "up")
    assert (event["start"], event["end"]) == pytest.approx((3000, 3059), abs=5)


def test_a_spike_is_one_row_and_names_only_its_channel():
    values = system("seasonal", 5000, 5)
    values[2222, 3] -= 10 * values[:, 3].std()
    result = offbeat.detect(table(values), joint=True)
    [event] = result.events.to_dicts()
    assert (event["kind"], event["start"], event["end"], event["channels"]) == ("point", 2222, 2222, ["c3"])
    assert event["reason"].startswith("c3 dropped to ")
    point = result.points.row(2222, named=True)
    assert point["value"] == event["value"] == values[2222, 3]
    assert point["value"] < point["lower"] < point["expected"] < point["upper"]
    assert "season of 288 rows" in " ".join(result.notes)


def test_a_usual_value_at_the_wrong_time_is_contextual():
    values = system("seasonal", 5000, 5)
    trough = 10 * DAY + int(np.argmin(values[:, 0].reshape(-1)[: 17 * DAY].reshape(17, DAY).mean(axis=0)))
    values[trough : trough + 3, 0] = np.quantile(values[:, 0], 0.8)
    [event] = events(values)
    assert (event["kind"], event["channels"][0]) == ("contextual", "c0")


def test_a_stuck_channel_is_called_stuck():
    values = system("plain", 6000, 5)
    values[4000:4200, 2] = np.median(values[:, 2])
    [event] = events(values)
    assert event["reason"].startswith("c2 stuck at ")


def test_a_huge_spike_hides_no_other_event():
    values = system("plain", 6000, 5)
    values[1000, 1] = 1e15
    values[4000:4050, 1] += 3 * values[2000:, 1].std()
    assert [event["start"] for event in events(values)] == pytest.approx([1000, 4000], abs=3)


def test_awkward_channels_leave_a_fault_plain_to_see():
    values = system("mixed", 6000, 8)
    values[:, 7] = np.nan
    values[5000:5040, 5] += 2 * np.nanstd(values[:, 5])
    values[700:705] = np.nan
    result = offbeat.detect(table(values), joint=True)
    assert result.events.filter(pl.col("kind") != "gap")["channels"].to_list() == [["c5"]]
    assert np.flatnonzero(np.isnan(result.points["score"].to_numpy())).tolist() == list(range(700, 705))
    assert "Constant: c0." in " ".join(result.notes)


def test_a_constant_channel_that_moves_is_an_event():
    values = system("plain", 4000, 5)
    values[:, 0] = 0.3
    values[3000:3010, 0] = 0.31
    [event] = events(values, reference=2000)
    assert (event["channels"], event["start"], event["end"]) == (["c0"], 3000, 3009)


def test_constant_data_has_finite_scores_and_no_event():
    result = offbeat.detect(table(np.full((500, 3), 7.1)), joint=True)
    assert result.events.is_empty()
    assert np.isfinite(result.points["score"].to_numpy()).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_events_do_not_depend_on_the_unit(unit):
    values = flipped_pair(3000, 4, 2000, 2200)
    plain, scaled = events(values), events(values * [unit, 1, -unit, 1] + [0, 1e4, 0, 0])
    assert [(event["start"], event["end"]) for event in scaled] == [(event["start"], event["end"]) for event in plain]
    assert scaled[0]["score"] == pytest.approx(plain[0]["score"], rel=0.01)


@pytest.mark.parametrize(("rows", "channels"), [(8, 3), (32, 3), (60, 100), (200, 1)])
def test_short_and_wide_tables_are_scored(rows, channels):
    score = offbeat.detect(table(system("plain", rows, channels)), joint=True).points["score"].to_numpy()
    assert (score >= 0).all()


def test_too_few_rows_are_unscored_and_the_number_needed_is_told():
    result = offbeat.detect(table(system("plain", 7, 3)), joint=True)
    assert result.points["score"].is_nan().all()
    assert "at least 8 values" in " ".join(result.notes)


@pytest.fixture
def shifted():
    values = system("plain", 8000, 5, seed=1)
    values[4000:, 2] += 4 * values[:, 2].std()
    values[6500, 4] += 15 * values[:, 4].std()
    return values


def test_a_lasting_shift_is_one_change_and_then_normal(shifted):
    result = offbeat.detect(table(shifted), joint=True)
    assert result.events.select("kind", "start").rows() == [("change", 4000), ("point", 6500)]
    assert result.events["reason"][0].startswith("c2 level rose from ")
    assert result.points["score"][5000:6400].median() < 2


@pytest.mark.parametrize("options", [{"reference": 3000}, {"on_change": "hold"}])
def test_a_held_shift_keeps_its_score_and_hides_no_other_event(shifted, options):
    result = offbeat.detect(table(shifted), joint=True, **options)
    assert result.events.select("kind", "start", "open").rows() == [("change", 4000, True), ("point", 6500, False)]
    assert "reference" in options or result.points["score"][4100:7950].min() > 5


@pytest.mark.parametrize(
    ("options", "starts"),
    [
        ({}, [2000, 4000]),
        ({"direction": "up"}, [2000]),
        ({"direction": "down"}, [4000]),
        ({"min_change": 30}, [4000]),
        ({"min_change": "30%"}, [4000]),
        ({"ignore": [(1990, 2030)]}, [4000]),
    ],
)
def test_options_choose_the_events(options, starts):
    values = system("plain", 6000, 5)
    values = 100 + (values - values.mean(axis=0)) / values.std(axis=0)
    values[2000:2020, 1] += 10
    values[4000:4020, 3] -= 50
    assert [event["start"] for event in events(values, **options)] == starts


def test_a_holiday_raises_nothing():
    hours = np.arange(24 * 70)
    values = 100 + 30 * np.sin(2 * np.pi * hours / 24)[:, None] + system("plain", len(hours), 3) / 10
    values[24 * 50 : 24 * 51] *= 0.4
    frame = table(values).with_columns(time=pl.Series([datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in hours]))
    assert len(offbeat.detect(frame, joint=True, budget="1/30000 points").events) == 1
    assert offbeat.detect(frame, joint=True, budget="1/30000 points", holidays=[date(2024, 2, 20)]).events.is_empty()


def test_a_clock_change_raises_nothing_for_people_or_for_cron():
    time = pl.datetime_range(datetime(2024, 2, 20), datetime(2024, 4, 20), "30m", time_zone="Europe/Berlin", eager=True)
    clocks = time.dt.hour(), time.dt.convert_time_zone("UTC").dt.hour()
    busy = np.column_stack([hour.is_between(9, 16).to_numpy() for hour in clocks])
    frame = table(40 * busy + np.random.default_rng(0).normal(size=busy.shape)).with_columns(time=time)
    result = offbeat.detect(frame, joint=True)
    assert result.events.is_empty()
    assert (result.points["upper"] - result.points["lower"]).max() < 15


ROWS = np.arange(6000)


@pytest.mark.parametrize(("kind", "sigmas"), [("plain", 10), ("plain", 1000), ("seasonal", 1000)])
def test_several_steps_of_one_channel_do_not_hide_each_other(kind, sigmas):
    values = system(kind, 6000, 3)
    sigma = np.diff(values[:, 1]).std()
    values[:, 1] += sigmas * sigma * ((ROWS >= 1500) + 1.5 * (ROWS >= 3000) - (ROWS >= 4500))
    values[5200, 1] += 12 * sigma
    found = [(event["kind"] == "change", event["start"], event["channels"]) for event in events(values)]
    assert found == [(True, 1500, ["c1"]), (True, 3000, ["c1"]), (True, 4500, ["c1"]), (False, 5200, ["c1"])]


def test_steps_that_channels_take_together_are_one_event_each():
    values = system("plain", 6000, 3)
    values[:, :2] += 30 * values[:, :2].std(axis=0) * (ROWS // 2000)[:, None]
    found = [(event["start"], sorted(event["channels"])) for event in events(values)]
    assert found == [(2000, ["c0", "c1"]), (4000, ["c0", "c1"])]


def test_a_long_dip_is_one_event_without_an_echo():
    values = system("plain", 6000, 3)
    values[2300:2760, 0] -= 1000 * values[:, 0].std()
    found = [(event["kind"], event["start"], event["end"], event["channels"]) for event in events(values)]
    assert found == [("collective", 2300, 2759, ["c0"])]


@pytest.mark.parametrize(("what", "slack"), [("trend", 30), ("noise", 15)])
def test_a_change_that_holds_for_most_of_the_rows_is_dated_and_named(what, slack):
    values = system("plain", 6000, 3)
    values -= values.mean(axis=0)
    values[1900:, 0] += {"trend": 0.1 * values[:, 0].std() * ROWS[:4100], "noise": 5 * values[1900:, 0]}[what]
    [event] = events(values)
    assert (event["kind"], event["start"]) == ("change", pytest.approx(1900, abs=slack))
    assert event["reason"].startswith(f"c0 {what}")


def test_the_rows_after_a_step_rank_high_but_are_normal():
    values = system("plain", 6000, 3)
    values[3000:, 0] += 20 * values[:, 0].std()
    points = offbeat.detect(table(values), joint=True).points
    assert points["score"].arg_max() == 3000
    assert points["score"][3001:3300].min() > points["score"][:2900].quantile(0.99)
    assert (points["status"][3001:] == "normal").all()


def test_a_shift_that_is_undone_is_one_event_and_its_return_is_none():
    values = system("plain", 16_000, 3)
    values[3000:4500, 0] += 50 * values[:, 0].std()
    found = [(event["kind"], event["start"], event["end"], event["direction"]) for event in events(values)]
    assert found == [("collective", 3000, 4499, "up")]
    assert [event["start"] for event in events(values, direction="up")] == [3000]
