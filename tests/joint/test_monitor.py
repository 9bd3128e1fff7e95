"""The joint method live, through `Monitor`."""

from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from joint_systems import KINDS, flipped_pair, system, table

import offbeat

RARELY = "1/100000 points"


def stamped(values):
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2025, 1, 1), timedelta(minutes=5), eager=True)
    return table(values).with_columns(time=times[: len(values)])


def events(data, **options):
    return offbeat.Monitor(joint=True, **options).update(data).events.filter(pl.col("kind") != "gap")


@pytest.mark.parametrize("kind", KINDS)
def test_clean_data_keeps_the_budget_and_spends_some_of_it(kind):
    found = sum(len(events(stamped(system(kind, 10_000, 6, seed)), budget="1/600 points")) for seed in range(2))
    assert 0.15 * 33 <= found <= 1.5 * 33


def test_many_channels_keep_the_budget():
    assert 1 <= len(events(table(system("plain", 6000, 50)), budget="1/400 points")) <= 1.5 * 15


@pytest.mark.parametrize("channels", [2, 30])
def test_a_flipped_correlation_is_raised_soon_and_closed(channels):
    [event] = events(table(flipped_pair(4000, channels, 3000, 3200)), budget=RARELY).to_dicts()
    assert (event["kind"], event["open"], sorted(event["channels"])) == ("collective", False, ["c0", "c1"])
    assert event["start"] <= event["raised"] <= 3081  # within the longest window
    assert (event["start"], event["end"]) == pytest.approx((3000, 3199), abs=25)


def test_chunks_and_restarts_change_nothing(tmp_path):
    values = system("mixed", 3000, 7)
    values[1500:1560, 5] += 3 * np.nanstd(values[:, 5])
    values[2200:, 6] += 4 * np.nanstd(values[:, 6])
    data, rng = stamped(values), np.random.default_rng(0)
    whole = offbeat.Monitor(joint=True, budget="1/500 points").update(data)
    monitor, parts, latest = offbeat.Monitor(joint=True, budget="1/500 points"), [], {}
    cuts = np.unique([0, 1, 2, *range(1495, 1510), *rng.integers(len(data), size=120), len(data)]).tolist()
    for first, stop in pairwise(cuts):
        result = monitor.update(data[first:stop])
        parts.append(result.points)
        for event in result.events.to_dicts():
            assert event["id"] in latest or data["time"][first] <= event["raised"] <= data["time"][stop - 1]
            latest[event["id"]] = event
        if rng.random() < 0.3:
            monitor.save(tmp_path / "state")
            monitor = offbeat.Monitor.load(tmp_path / "state")
    assert pl.concat(parts).equals(whole.points)
    assert latest == {event["id"]: event for event in whole.events.to_dicts()}
    assert {"collective", "change"} <= set(whole.events["kind"])


@pytest.fixture
def shifted():
    values = system("plain", 5000, 4)
    values[2500:, 2] += 5 * values[:, 2].std()
    values[4500, 0] += 20 * values[:, 0].std()
    return stamped(values)


def test_a_change_stays_open_for_a_day_and_is_then_normal(shifted):
    found = events(shifted, budget=RARELY)
    assert found.select("kind", "open", "channels").rows() == [("change", False, ["c2"]), ("point", False, ["c0"])]
    assert timedelta(days=1) <= found["end"][0] + timedelta(minutes=5) - found["start"][0] < timedelta(hours=30)


@pytest.mark.parametrize("options", [{"on_change": "hold"}, {"reference": 2000}])
def test_a_held_change_stays_open(shifted, options):
    result = offbeat.Monitor(joint=True, budget=RARELY, **options).update(shifted)
    assert result.events.select("kind", "open").row(0) == ("change", True)
    assert (result.points["status"][2600:] == "anomalous").mean() > 0.95


def test_only_the_wanted_direction_raises():
    values = system("plain", 3000, 4)
    values[2000:2010, 1] += 10 * values[:, 1].std()
    values[2500:2510, 3] -= 10 * values[:, 3].std()
    assert events(table(values), budget=RARELY, direction="down")["start"].to_list() == [2500]


def test_unscored_rows_do_not_read_as_normal():
    values = system("plain", 600, 3)
    values[500] = np.nan
    points = offbeat.Monitor(joint=True).update(table(values)).points
    assert points["status"].gather([5, 499, 500]).to_list() == ["warming_up", "normal", "missing"]
    assert np.isnan(points["score"].gather([5, 500]).to_numpy()).all()
