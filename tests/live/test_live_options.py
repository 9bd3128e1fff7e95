"""What each option does to a monitor, and what can be done to one that is running."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from live_series import DAY, STRICT, WEEK, at, daily, kinds, noise, only_event, replay, stamped

from offbeat import Monitor, OffbeatError


def spiky():
    values = 100 + noise(3000)
    values[[1000, 1500, 2000]] += 12, -30, 30
    return values


def shifted():
    values = daily(4 * WEEK)
    values[2 * WEEK :] += 20
    return stamped(values)


@pytest.mark.parametrize(
    ("options", "starts"),
    [
        ({}, [1000, 1500, 2000]),
        ({"direction": "up"}, [1000, 2000]),
        ({"direction": "down"}, [1500]),
        ({"min_change": 20}, [1500, 2000]),
        ({"min_change": "20%"}, [1500, 2000]),
        ({"ignore": [(990, 1010), (2000, 2000)]}, [1500]),
    ],
)
def test_options_choose_among_events(options, starts):
    events = replay(spiky(), **options).events
    assert events["start"].to_list() == starts
    assert events["id"].to_list() == [f"value#{number + 1}" for number in range(len(starts))]


@pytest.mark.parametrize("options", [{"direction": "up"}, {"min_change": 40}])
def test_an_unwanted_change_is_followed_in_silence(options):
    values = 100 + noise(4000)
    values[2000:] -= 30
    values[2200] += 45 if "direction" in options else 0
    values[3000] += 45
    result = replay(values, **options)
    assert result.events["start"].to_list() == ([2200, 3000] if "direction" in options else [3000])
    assert result.points["expected"][-1] == pytest.approx(70, abs=0.3)


def test_an_ignored_range_teaches_nothing_and_is_no_gap():
    values = daily(2 * WEEK)
    wild = values.copy()
    wild[2000:2600] = 1e6
    options = {"ignore": (at(2000), at(2599))}
    result = replay(stamped(wild), **options)
    assert set(result.points["status"][2000:2600]) == {"ignored"}
    assert result.points["score"].equals(replay(stamped(values), **options).points["score"])
    assert kinds(replay(stamped(values).filter(~pl.col("time").is_between(*options["ignore"])), **options)) == []


@pytest.mark.parametrize("options", [{"on_change": "hold"}, {"reference": WEEK}, {"reference": at(WEEK)}])
def test_a_held_change_stays_open_and_keeps_its_score(options):
    result = replay(shifted(), **options)
    event = only_event(result)
    assert (event["kind"], event["open"], event["end"]) == ("change", True, at(4 * WEEK - 1))
    assert set(result.points["status"][2 * WEEK :]) == {"anomalous"}
    assert result.points["score"][-DAY:].median() > 0.8 * result.points["score"][2 * WEEK :][:DAY].median()


def test_a_held_change_ends_when_the_series_returns():
    values = daily(4 * WEEK)
    values[2 * WEEK : 3 * WEEK] += 20
    event = only_event(replay(stamped(values), on_change="hold"))
    assert (event["open"], event["end"]) == (False, at(3 * WEEK - 1))


def test_accepting_a_held_change_makes_it_normal():
    frame, monitor = shifted(), Monitor(budget=STRICT, on_change="hold")
    held = monitor.update(frame[: 3 * WEEK]).events
    assert monitor.open_events().equals(held)
    assert monitor.accept("value").equals(
        held.with_columns(open=False, reason=pl.col("reason") + "; taken as the new normal")
    )
    assert monitor.open_events().is_empty()
    assert kinds(monitor.update(frame[3 * WEEK :])) == []
    with pytest.raises(OffbeatError, match="no open change"):
        monitor.accept("value")


@pytest.mark.parametrize("holidays", ["US", [date(2024, 1, 15)]])
def test_a_quiet_holiday_is_no_event_but_a_huge_spike_on_it_is(holidays):
    values = daily(3 * WEEK)
    values[14 * DAY : 15 * DAY] *= 0.3
    start = date(2024, 1, 1)
    assert kinds(replay(stamped(values, start=start))) != []
    assert kinds(replay(stamped(values, start=start), holidays=holidays)) == []
    values[14 * DAY + 100] = 500
    assert kinds(replay(stamped(values, start=start), holidays=holidays)) == ["point"]


@pytest.mark.parametrize("period", [37, "185min"])
def test_a_given_period_is_used(period):
    values = np.tile(10 * noise(37, 1), 20) + noise(740)
    result = replay(stamped(values), period=period)
    assert (result.points["value"] - result.points["expected"])[-200:].std() < 1.5


def test_a_shared_budget_raises_each_threshold():
    frame = pl.DataFrame(noise(3000).reshape(-1, 10), schema=[f"cpu_{letter}" for letter in "abcdefghij"])
    each, shared = replay(frame, budget="1/1000 points"), replay(frame, budget="1/1000 points", budget_for="all")
    assert set(each.thresholds.values()) == {3}
    assert set(shared.thresholds.values()) == {4}
    assert "10 false events" in each.notes[-1]


def test_a_running_monitor_takes_new_options_and_ranges():
    values, monitor = spiky(), Monitor(budget=STRICT)
    monitor.update(values[:900])
    monitor.ignore(990, 1010)
    monitor.configure(direction="up")
    assert only_event(Monitor.from_bytes(monitor.to_bytes()).update(values[900:]))["start"] == 2000
    with pytest.raises(OffbeatError, match="period cannot change"):
        monitor.configure(period=7)


def test_reset_and_forget_close_events_and_never_reuse_an_id():
    values = np.append(noise(500), 50)
    frame, monitor = pl.DataFrame({"a": values, "b": values, "c": noise(501)}), Monitor(budget=STRICT)
    monitor.update(frame)
    assert monitor.reset("a").select("id", "open").rows() == [("a#1", False)]
    assert monitor.forget("b").select("id", "open").rows() == [("b#1", False)]
    assert monitor.series == ["a", "c"]
    result = monitor.update(frame)
    assert sorted(result.events["id"]) == ["a#2", "b#2"]
    assert result.points["status"][:3].to_list() == ["warming_up", "warming_up", "normal"]
    with pytest.raises(OffbeatError, match="no series named 'd'"):
        monitor.forget("d")


def test_latest_is_each_series_last_verdict():
    monitor = Monitor(budget="1/1000 points")
    points = monitor.update(pl.DataFrame({"a": noise(300), "b": noise(300, 1)})).points
    assert monitor.latest().equals(points[-2:].with_columns(threshold=3.0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": "often"}, "not a number of events"),
        ({"budget": "1/series"}, "no end"),
        ({"budget": "1/week"}, "needs dates"),
        ({"period": "1d"}, "needs dates"),
        ({"period": [2, 3, 5, 7, 11]}, "at most 4"),
        ({"holidays": "US"}, "needs dates"),
        ({"reference": 2.5}, "whole number"),
        ({"method": "stl"}, "cannot run live"),
        ({"bugdet": "1/week"}, "did you mean"),
    ],
)
def test_bad_options_get_one_sentence(options, message):
    with pytest.raises(OffbeatError, match=message):
        Monitor(**options).update(noise(10))


def test_a_slow_drift_from_the_reference_is_found():
    values = noise(4000) + np.maximum(np.arange(4000) - 1000, 0) / 500
    last = replay(values, reference=1000).events.row(-1, named=True)
    assert (last["kind"], last["open"]) == ("change", True)
    assert last["raised"] < 2000
