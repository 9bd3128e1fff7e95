"""Inputs that break other tools, through `detect` with its default method."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from detection_inputs import DAY, daily, noise, said, spans, spiked, table, times
from hypothesis import given, settings
from hypothesis import strategies as st

from offbeat import OffbeatError, detect

STRICT = "0.002/series"
"""For tests over many seeds, on one of which the default budget would rightly allow a false event."""
few = settings(max_examples=15)
seeds = st.integers(0, 1000)


def at(row):
    return times(row + 1)[row].item()


def test_a_constant_series():
    result = detect(np.full(1000, 7.0))
    assert result.events.is_empty()
    assert result.points["score"].is_finite().all()
    assert said(result, "constant")


def test_one_value_among_zeros_leaves_no_echo():
    result = detect(spiked(np.zeros(5001), 2000, by=10), period=1440)
    assert spans(result) == [("point", 2000, 2000)]
    assert result.points.filter(status="anomalous")["time"].to_list() == [2000]


@pytest.mark.parametrize("make", [noise, daily])
def test_a_frozen_metric_is_stuck(make):
    values = make(14 * DAY)
    values[2000:2072] = values[2000]
    ((kind, reason),) = detect(table(values), budget=STRICT).events.select("kind", "reason").rows()
    assert kind == "collective"
    assert "stuck" in reason


def test_sparse_counts():
    counts = np.random.default_rng(0).poisson(0.105, 5000).clip(0, 2)
    assert detect(counts).events.is_empty()
    assert spans(detect(spiked(counts, 3000, by=30))) == [("point", 3000, 3000)]


def test_missing_values_and_infinities():
    values = daily(14 * DAY)
    values[[10, 500, 501, 502, *range(2000, 2100)]] = np.nan
    values[[700, 900]] = np.inf, -np.inf
    result = detect(table(values), budget=STRICT)
    assert np.array_equal(result.points["status"] == "missing", ~np.isfinite(values))
    assert np.array_equal(result.points["score"].is_finite(), np.isfinite(values))
    assert np.abs(result.points["cleaned"].to_numpy() - daily(14 * DAY)).max() < 6
    assert spans(result) == [("gap", at(2000), at(2099))]


def test_data_stops_and_resumes():
    frame = table(daily(14 * DAY))
    assert spans(detect(frame[:2000].vstack(frame[2400:]), budget=STRICT)) == [("gap", at(2000), at(2399))]


def test_a_counter_of_daily_traffic():
    totals = np.cumsum(daily(14 * DAY))
    totals[1500:] -= totals[1500]
    totals[3000:] -= 20_000
    result = detect(table(totals).rename({"value": "requests_total"}), budget=STRICT)
    assert [start for _, start, _ in spans(result)] == [at(3000)]
    assert said(result, "counter")


@pytest.mark.parametrize("kind", ["huge", "float32"])
def test_other_number_types_equal_their_float64_values(kind):
    values = spiked(noise(1000), 600)
    values = 10**18 + (values * 1e6).astype(np.int64) if kind == "huge" else values.astype(np.float32)
    result, twin = detect(values), detect(values.astype(np.float64))
    assert result.points.equals(twin.points)
    assert ("point", 600, 600) in spans(result)


@pytest.mark.parametrize("rows", [1, 2, 5, 17])
@pytest.mark.parametrize("timed", [False, True])
def test_a_handful_of_rows(rows, timed):
    result = detect(table(noise(rows)) if timed else noise(rows))
    assert result.points.height == rows
    assert result.events.is_empty()
    assert said(result, "no season")


def test_no_rows():
    with pytest.raises(OffbeatError, match=r"no (rows|values)|empty"):
        detect([])


def test_faint_noise_on_an_idle_stretch():
    rng = np.random.default_rng(0)
    is_busy = np.arange(14 * DAY) % DAY > 100
    values = np.where(is_busy, rng.normal(50, 2, 14 * DAY), 0.0)
    values[7 * DAY + 10 : 7 * DAY + 90] += rng.normal(0, 1e-4, 80)
    assert detect(table(values), budget=STRICT).events.is_empty()


def test_a_public_holiday():
    when = pd.date_range("2024-06-03", "2024-07-28", freq="h")
    is_off = (when.day_of_week >= 5) | when.normalize().isin(pd.to_datetime(["2024-06-19", "2024-07-04"]))
    signups = pd.Series(noise(len(when)) + np.where(is_off, 10, 60) * np.sin(np.pi * when.hour / 24), when)
    assert len(detect(signups, budget=STRICT).events) == 2
    assert detect(signups, holidays="US", budget=STRICT).events.empty


@pytest.mark.parametrize(("unit", "step"), [("m", "15 minutes"), ("s", "15 seconds")])
def test_uneven_samples(unit, step):
    offsets = (np.arange(300)[:, None] * 60 + [5, 15, 30, 55]).ravel()
    when = np.datetime64("2024-01-01", "us") + offsets.astype(f"timedelta64[{unit}]")
    result = detect(table(spiked(noise(1200), 803), when), budget=STRICT)
    assert said(result, f"Step of {step}")
    assert spans(result) == [("point", when[803].item(), when[803].item())]


def test_months_have_a_season_of_twelve():
    values = noise(144) + 15 * np.sin(2 * np.pi * np.arange(144) / 12)
    result = detect(pd.Series(values, pd.date_range("2010-01-01", periods=144, freq="MS")), budget=STRICT)
    assert said(result, "season of 1 year (12 rows)")
    assert result.events.empty


def test_office_hours():
    when = pd.date_range("2024-01-08", "2024-02-05", freq="5min")
    when = when[(when.day_of_week < 5) & (when.hour >= 9) & (when.hour < 17)]
    values = spiked(
        noise(len(when)) + 30 * np.sin(np.pi * (when.hour + when.minute / 60 - 9) / 8).to_numpy(), 1000, by=12
    )
    assert detect(pd.Series(values, when), budget=STRICT).events["start"].tolist() == [when[1000]]


def test_newest_row_first():
    frame = table(spiked(daily(7 * DAY), 1000))
    forward, backward = detect(frame), detect(frame.reverse())
    assert forward.events.height > 0
    assert backward.events.equals(forward.events)
    assert backward.points.equals(forward.points.reverse())


@pytest.mark.parametrize("start", ["2024-03-11", "2024-10-07"])
@pytest.mark.parametrize("follows", ["Europe/Berlin", "UTC"])
@pytest.mark.parametrize("zoned", [True, False])
def test_clock_changes(start, follows, zoned):
    when = pd.date_range(start, periods=35 * 96, freq="15min", tz="Europe/Berlin")
    hour = when.tz_convert(follows).hour
    values = spiked(noise(len(when)) + 50 * ((hour >= 8) & (hour < 18)), 3000, by=100)
    series = pd.Series(values, when if zoned else when.tz_localize(None))
    result = detect(series, tz=None if zoned else "Europe/Berlin", budget=STRICT)
    assert result.events["start"].tolist() == [when[3000]]
    assert str(result.events["start"].dt.tz) == "Europe/Berlin"


def test_an_impossible_local_time_is_named():
    result = detect(table(noise(3 * DAY), times(3 * DAY, start="2024-03-30")), tz="Europe/Berlin", budget=STRICT)
    assert said(result, "2024-03-31 02:00")
    assert result.events.is_empty()


@pytest.mark.parametrize("stray", ["1970-01-01", "2099-01-01"])
def test_a_stray_time(stray):
    when = times(2000, minutes=1)
    when[900] = stray
    result = detect(table(spiked(noise(2000), 1500), when), budget=STRICT)
    assert said(result, stray)
    assert spans(result) == [("point", when[1500].item(), when[1500].item())]


@pytest.mark.parametrize(
    "columns",
    [
        *({"timestamp": pl.col("time").dt.epoch(unit)} for unit in ("s", "ms", "us")),
        {"date": pl.col("time").dt.epoch("s") / 86400 + 25569},
        {"date": pl.col("time").dt.strftime("%Y-%m-%d"), "time": pl.col("time").dt.strftime("%H:%M")},
        {"time": pl.col("time").dt.strftime("%d/%m/%Y %H:%M")},
    ],
    ids=["seconds", "milliseconds", "microseconds", "excel", "two columns", "day first"],
)
def test_forms_of_time(columns):
    result = detect(table(spiked(noise(7 * DAY), 1000)).select("value", **columns), budget=STRICT)
    assert [start.replace(tzinfo=None) for start in result.events["start"]] == [at(1000)]
    assert said(result, "Step of 5 minutes")


def test_plain_years():
    result = detect(pl.DataFrame({"year": range(1900, 2000), "flow": spiked(noise(100), 50)}))
    assert ("point", 1950, 1950) in spans(result)


def test_dates_that_could_be_either_order_are_asked_about():
    frame = table(noise(DAY), times(DAY, start="2024-04-03")).with_columns(pl.col("time").dt.strftime("%d/%m/%Y %H:%M"))
    with pytest.raises(OffbeatError, match=r"date.order"):
        detect(frame)
    assert detect(frame, date_order="dmy").points["time"][0] == dt.datetime(2024, 4, 3)


@few
@given(seeds, st.sampled_from([1e-9, 0.37, 1024, 1e12]))
def test_events_do_not_depend_on_the_unit(seed, unit):
    values = spiked(daily(7 * DAY, seed), [400, *range(1500, 1540)], by=12)
    plain, converted = detect(table(values)), detect(table(values * unit))
    assert spans(converted) == spans(plain) != []


@few
@given(seeds, st.integers(0, 7 * DAY - 1), st.sampled_from([-1e6, -60, 15, 60, 1e9]), st.sampled_from([noise, daily]))
def test_one_spike_is_one_event(seed, row, size, make):
    ((_, start, end),) = spans(detect(table(spiked(make(7 * DAY, seed), row, size)), budget=STRICT))
    assert start == end == at(row)


@few
@given(st.lists(st.floats() | st.none(), min_size=1, max_size=40), st.integers(1, 30))
def test_one_bad_series_never_stops_the_others(bad, repeats):
    good = table(spiked(noise(300), 200)).with_columns(host=pl.lit("good"))
    other = table(pl.Series(bad * repeats, dtype=pl.Float64)).with_columns(host=pl.lit("bad"))
    result = detect(other.vstack(good), by="host")
    assert result.events.filter(series="good").equals(detect(good, by="host").events)
    assert result.points.height == other.height + good.height
