"""`since`, `min_duration`, recurring and relative `ignore`, and near misses."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from context_series import assert_chunks_change_nothing, both_ways, live, looking_back
from live_series import at, noise, stamped

from offbeat import Monitor, OffbeatError
from offbeat._core.budget import Budget
from offbeat._core.options import Options
from offbeat.cli import main
from offbeat.io import Clock
from offbeat.preprocess.settings import ignored_ranges


def faulty():
    """A spike, an hour that runs high, and an hour without rows."""
    values = 50 + noise(2000)
    values[700] += 40
    values[1200:1212] += 30
    values[1800:1812] = np.nan
    return stamped(values)


@pytest.mark.parametrize(("since", "kept"), [("1d", 1), (dt.timedelta(days=3), 2), (at(1211), 2), (at(1212), 1)])
def test_since_keeps_the_events_that_reach_past_it(since, kept):
    whole, recent = looking_back(faulty()), looking_back(faulty(), since=since)
    assert recent.events.equals(whole.events.tail(kept))
    assert recent.points.equals(whole.points)


@both_ways
@pytest.mark.parametrize(
    ("least", "starts"), [("30min", [1200, 1800]), (6, [1200, 1800]), ("1h", [1200, 1800]), (13, [])]
)
def test_min_duration_drops_brief_events(run, least, starts):
    assert run(faulty(), min_duration=least).events["start"].to_list() == list(map(at, starts))


@both_ways
def test_spikes_in_quick_succession_do_not_add_up_but_a_faint_stretch_lasts(run):
    values = 50 + noise(3000)
    values[[1500, 1530, 1560, 1590]] += 40
    values[2400:2520] += 2.5
    values[2460] += 10
    events = run(stamped(values), min_duration="1h").events
    assert events.height
    assert events["start"].min() > at(2350)


def test_an_event_is_raised_once_it_has_lasted():
    whole, _ = assert_chunks_change_nothing(faulty(), range(1199, 1215), min_duration="30min")
    assert whole.events["raised"][0] == at(1205)
    monitor = Monitor(min_duration="30min", budget="1/1000000 points")
    assert monitor.update(faulty()[:1205]).events.is_empty()
    assert monitor.open_events().is_empty()


@pytest.mark.parametrize(
    ("text", "zone", "first", "last"),
    [
        ("the last day of each month, 20:00..24:00", None, "2024-02-29 20:00", "2024-02-29 23:59:59.999999"),
        ("day 15", None, "2024-02-15", "2024-02-15 23:59:59.999999"),
        ("first sunday 02:00..04:00", "Europe/Berlin", "2024-02-04 02:00", "2024-02-04 03:59:59.999999"),
        ("Mon-Wed 22:00..06:00", "Asia/Tokyo", "2024-02-05 22:00", "2024-02-06 05:59:59.999999"),
        ("weekends", None, "2024-02-03", "2024-02-03 23:59:59.999999"),
        ("daily 02:00..02:30", "America/New_York", "2024-02-01 02:00", "2024-02-01 02:29:59.999999"),
    ],
)
def test_recurring_ranges_follow_the_calendar(text, zone, first, last):
    clock = Clock("time", zone)
    ranges = ignored_ranges(Options.of(ignore=text), clock)
    assert ranges[ranges[:, 0] >= clock.tick("2024-02-01")][0].tolist() == [clock.tick(first), clock.tick(last)]


@both_ways
def test_a_recurring_range_raises_nothing(run):
    result = run(faulty(), ignore=["wed 10:00..11:00", "fridays"])
    assert result.events["kind"].to_list() == ["gap"]
    assert result.points.filter(status="ignored").height == 12 + 288


def test_a_range_relative_to_now_is_settled_once():
    now = dt.datetime.now(dt.UTC)
    ((first, last),) = Options.of(ignore="now-2h..now").ignore
    assert abs(dt.datetime.fromisoformat(first) - (now - dt.timedelta(hours=2))) < dt.timedelta(minutes=1)
    values = 50 + noise(600)
    values[-5] += 40
    table = stamped(values, start=now.replace(tzinfo=None) - dt.timedelta(minutes=5 * 600))
    assert (live(table).events.height, live(table, ignore=(first, last)).events.height) == (1, 0)


@both_ways
def test_near_misses_name_the_budget_that_reaches_them(run):
    values = 50 + noise(3000)
    values[2500] = 56
    strict = {"budget": "1/1000000000000000 points"}
    result = run(stamped(values), **strict)
    miss = result.near_misses.row(0, named=True)
    assert result.events.is_empty()
    assert miss["start"] <= at(2500) <= miss["end"]
    assert miss["score"] - 0.05 < Budget.parse(miss["budget"]).threshold() < miss["score"]
    assert result.near_misses["score"].is_sorted(descending=True)
    assert run(stamped(values), budget=miss["budget"]).events.filter(pl.lit(at(2500)).is_between("start", "end")).height


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_duration": "1h"}, "needs dates or timestamps"),
        ({"min_duration": -1}, "positive number"),
        ({"ignore": "sundays"}, "needs dates or timestamps"),
        ({"ignore": "sunday 02:00..monday"}, "A recurring range is like"),
        ({"since": "1d"}, "needs dates|no end"),
    ],
)
@both_ways
def test_bad_controls_get_a_sentence(run, options, message):
    with pytest.raises(OffbeatError, match=message):
        run(noise(50), **options)


def test_a_monitor_says_what_it_is():
    monitor = Monitor(budget="1/year")
    assert repr(monitor) == "<Monitor(budget='1/year'): 0 series>"
    monitor.update(faulty()[:1205])
    assert repr(monitor) == "<Monitor(budget='1/year'): 1 series, up to 2024-01-05 04:20:00, 1 open event>"


@both_ways
def test_points_keep_a_pandas_index(run):
    frame = faulty().to_pandas().set_index("time")
    points = run(frame).points
    assert frame.assign(cleaned=points["cleaned"])["cleaned"].iloc[:700].equals(frame["value"].iloc[:700])
    assert len(points.sort_values("time")) == len(frame)


@both_ways
def test_each_channel_of_a_system_has_its_band(run):
    result = run(pl.DataFrame({"a": 50 + noise(500), "b": 900 + noise(500, 1)}), joint=True)
    lower, upper = (result.channels_of(["system"], edge)[100:] for edge in ("lower", "upper"))
    assert 40 < lower["a"].min() < 50 < upper["a"].max() < 60
    assert 890 < lower["b"].min() < 900 < upper["b"].max() < 910
    assert set(result.near_misses["reason"].str.head(6)) <= {"a was ", "b was "}


@pytest.mark.parametrize("online", [[], ["--online"]], ids=str)
def test_a_daily_job_fails_only_on_recent_events(online, tmp_path):
    faulty().write_csv(path := tmp_path / "rows.csv")
    command = ["detect", str(path), "--budget", "1/100years", "--check", *online, "--since"]
    assert (main([*command, "12h"]), main([*command, "1d"])) == (0, 1)
