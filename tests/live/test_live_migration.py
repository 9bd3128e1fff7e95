"""Monitors that release 0.1.0 saved. `tests/watch/fixtures/make.py` wrote them with that release."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from kept_states import FIXTURES, SAVED, cases
from live_series import DAY, WEEK, at
from scipy.stats import poisson

from offbeat import Monitor, OffbeatError
from offbeat._core.state import State

CASES = cases()
CALM = ["weekly", "constant", "counter", "minutes", "undated", "young", "joint"]


def kept(name):
    with zipfile.ZipFile(FIXTURES / "monitors-1.zip") as archive:
        return archive.read(name)


def opened(name):
    return Monitor.from_bytes(kept(f"{name}.npz"))


def identities(events):
    return json.loads(events.select("id", "start", "raised").write_json())


@pytest.mark.parametrize("name", CASES)
def test_options_clocks_and_open_events_are_kept(name):
    monitor, case = opened(name), CASES[name]
    fresh = Monitor(**case.options)
    fresh.update(case.frame[: case.saved])
    assert (monitor.options, monitor.method, monitor.series) == (fresh.options, fresh.method, fresh.series)
    assert monitor.latest()["time"].equals(fresh.latest()["time"])
    assert identities(monitor.open_events()) == json.loads(kept(f"{name}.json"))
    if "time" in case.frame.columns:
        assert monitor.update(case.frame[case.saved - 1]).points["status"].to_list() == ["late"]


@pytest.mark.parametrize("name", CASES)
def test_the_migration_is_repeatable_and_its_result_can_be_saved(name):
    later, again = CASES[name].later[:300], Monitor.from_bytes(opened(name).to_bytes())
    ours, theirs = opened(name).update(later), again.update(later)
    assert ours.points.equals(theirs.points)
    assert ours.events.equals(theirs.events)


@pytest.mark.parametrize("name", CALM)
def test_the_next_row_is_judged(name):
    assert opened(name).update(CASES[name].later[0]).points["status"].to_list() == ["normal"]


@pytest.mark.parametrize("name", CALM)
def test_a_spike_on_the_next_row_is_found(name):
    row = CASES[name].later[0]
    spike = row.with_columns(pl.col(row.columns[-1]) + (500 if name == "counter" else 40))
    assert opened(name).update(spike).points["status"].to_list() == ["anomalous"]


@pytest.mark.parametrize("name", CALM)
def test_the_following_weeks_keep_to_the_budget(name):
    later = CASES[name].later
    allowed = len(later) / {"minutes": 5 * WEEK, "undated": 10_000}.get(name, WEEK)
    assert len(opened(name).update(later).events) <= poisson.ppf(0.99, allowed)


def test_the_day_and_the_week_are_known():
    points = opened("weekly").update(CASES["weekly"].later[:WEEK]).points
    weekend = points.filter(pl.col("time").dt.weekday() >= 6)
    # The noise has a sigma of 1, and the weekend lies 15 lower.
    assert (weekend["value"] - weekend["expected"]).abs().max() < 7.5


def test_a_series_that_had_hardly_begun_keeps_its_rows():
    later, fresh = CASES["newborn"].later[:DAY], Monitor().update(CASES["newborn"].frame[:DAY]).points[5:]
    result = opened("newborn").update(later)
    assert (result.points["status"] == "warming_up").sum() == (fresh["status"] == "warming_up").sum() > 0
    assert result.events.is_empty()


def test_a_reference_ends_where_it_would_have():
    """A change that comes 100 rows after it is held, and not taken as the new normal after a day."""
    monitor = opened("reference")
    monitor.update(CASES["reference"].later[: 200 + 3 * DAY])
    assert at(1600) in monitor.open_events()["start"]


@pytest.mark.parametrize(
    ("name", "last"), [("change", SAVED + 99), ("stuck", SAVED + 39), ("gap", SAVED + 39), ("joint-fault", 1059)]
)
def test_an_open_event_lasts_as_long_as_its_fault(name, last):
    monitor, case, (before,) = opened(name), CASES[name], json.loads(kept(f"{name}.json"))
    during = monitor.update(case.frame[case.saved : last + 1]).events
    assert identities(during) == [before]
    assert during["open"].all()
    after = monitor.update(case.frame[last + 1 : last + 50]).events
    assert identities(after) == [before]
    assert after.select("open", "end").row(0) == (False, at(last))


def test_an_event_within_a_change_closes_first():
    monitor, before = opened("side"), json.loads(kept("side.json"))
    events = monitor.update(CASES["side"].later[:20]).events
    assert identities(events) == before
    assert events["open"].to_list() == [True, False]
    assert events["end"][1] == at(SAVED + 1)


def test_an_open_change_can_be_accepted():
    monitor = opened("change")
    assert identities(monitor.accept(monitor.series[0])) == json.loads(kept("change.json"))
    assert monitor.update(CASES["change"].later[:100]).events.is_empty()


@pytest.mark.parametrize("name", ["change", "gap", "joint-fault"])
def test_a_new_event_gets_the_next_number(name):
    monitor, later, (before,) = opened(name), CASES[name].later, json.loads(kept(f"{name}.json"))
    monitor.update(later[:150])
    (identity,) = monitor.update(later[150].with_columns(pl.col(later.columns[-1]) + 100)).events["id"]
    series, _, number = before["id"].rpartition("#")
    assert identity == f"{series}#{int(number) + 1}"


def test_a_named_method_goes_on_exactly():
    case, fresh = CASES["method"], Monitor(**CASES["method"].options)
    fresh.update(case.frame[: case.saved])
    ours, theirs = opened("method").update(case.later), fresh.update(case.later)
    assert ours.points.equals(theirs.points)
    assert len(ours.events) > 0
    assert ours.events.equals(theirs.events)


def test_parts_of_both_formats_can_be_joined():
    other = Monitor()
    other.update(CASES["weekly"].frame[:50].rename({"value": "other"}))
    monitor = Monitor.from_bytes(other.to_bytes(), kept("change.npz"))
    assert monitor.series == ["other", "value"]
    assert identities(monitor.open_events()) == json.loads(kept("change.json"))


def test_an_unreleased_layout_of_format_1_is_refused():
    facts, arrays = State.from_bytes(kept("young.npz"), "")
    for state in (State(facts | {"records": 1}, arrays), State(facts, {**arrays, "models": np.zeros((1, 8), "u1")})):
        with pytest.raises(OffbeatError, match="does not fit this version"):
            Monitor.from_bytes(state.to_bytes())
