import numpy as np
import polars as pl
from context_series import assert_chunks_change_nothing, both_ways, live, long_table
from live_series import STRICT, at, noise

from offbeat import Monitor
from offbeat.detection.events import Event
from offbeat.detection.result.incidents import REMEMBERED, Incidents


def cascade(starts, rows=600, length=8):
    series = {name: 50 + noise(rows, seed) for seed, name in enumerate(starts)}
    for name, start in starts.items():
        series[name][start : start + length] += 40
    return long_table(series, key="pod").with_columns(zone=pl.col("pod").str.head(2))


STARTS = {"db": 500, **{f"eu-{number}": 501 + 2 * number for number in range(8)}, "us-1": 300, "us-2": 9999}


@both_ways
def test_a_cascade_is_one_incident_led_by_the_first(run):
    result = run(cascade(STARTS), by=["zone", "pod"])
    (incident,) = result.incidents.rows(named=True)
    assert (incident["first"], incident["shared"], incident["start"]) == ("db/db", ["zone=eu"], at(500))
    assert len(incident["series"]) == 9
    assert dict(result.events.select("series", "incident").rows())["us/us-1"] is None
    assert sorted(result.events.filter(incident=incident["incident"])["id"]) == sorted(incident["events"])


def test_chunks_and_restarts_change_no_incident_in_either_order_of_rows():
    table = cascade(STARTS, length=1)
    assert_chunks_change_nothing(table, range(5_490, 5_700, 9), by="pod")
    whole, _ = assert_chunks_change_nothing(table.sort("pod", "time"), by="pod")
    assert whole.incidents["first"].to_list() == ["db"]


def test_a_late_joiner_brings_the_whole_incident_and_the_event_that_was_alone():
    table, monitor = cascade({"a": 500, "b": 507}, length=1), Monitor(by="pod", budget=STRICT)
    alone = monitor.update(table.filter(pl.col("time") < at(507)))
    assert (alone.events.select("open", "incident").rows(), alone.incidents.height) == ([(False, None)], 0)
    joined = monitor.update(table.filter(pl.col("time") >= at(507)))
    assert joined.events.select("id", "incident").rows() == [("a#1", 1), ("b#1", 1)]
    assert joined.incidents["first"].to_list() == ["a"]


def test_one_series_makes_no_incident():
    values = 50 + noise(600)
    values[[500, 505]] += 60, -60
    assert live(values).incidents.is_empty()


def event(series, number, start):
    return Event(f"{series}#{number}", series, "point", start, start, start, False, 5.0, "up", 1.0, 0.0, (), "")


def test_unrelated_events_seldom_form_one_and_memory_is_bounded():
    rng, formed = np.random.default_rng(0), 0
    for _ in range(20):
        incidents = Incidents()
        incidents.span = 0, 0
        starts = np.sort(rng.integers(20_000, size=300)).tolist()
        found = incidents.add((event(f"s{rng.integers(20)}", *each) for each in enumerate(starts)), 1)
        formed += len({each.incident for each in found} - {None})
        assert len(incidents.to_json()["events"]) <= 20 * REMEMBERED
    assert formed <= 10
