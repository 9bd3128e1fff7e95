import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from detection_inputs import DAY, Plain, noise, said, spans, spiked, table, times
from hypothesis import given
from hypothesis import strategies as st

from offbeat import OffbeatError, detect
from offbeat.preprocess.merging import merge

SECOND = np.timedelta64(1_000_000, "us")


def judged(frame, **options):
    method = Plain()
    return detect(frame, method=method, **options), method.task


@pytest.mark.parametrize("jitter", [0.5, 5, 100])
@pytest.mark.parametrize("seed", range(3))
def test_jitter_leaves_each_row_its_own_place(jitter, seed):
    when = times(1000) + np.random.default_rng(seed).uniform(-jitter, jitter, 1000) * SECOND
    values = spiked(noise(1000), 600)
    result, task = judged(table(values, when))
    assert np.array_equal(task.values, values)
    assert said(result, "Step of 5 minutes")
    assert spans(result) == [("point", when[600].item(), when[600].item())]
    assert np.array_equal(result.points["time"].to_numpy(), when)


def test_a_restart_that_shifts_the_phase_by_half_a_step_merges_nothing():
    when = times(1000) + (np.random.default_rng(0).uniform(-3, 3, 1000) + 150 * (np.arange(1000) > 400)) * SECOND
    _, task = judged(table(noise(1000), when))
    assert np.count_nonzero(~np.isnan(task.values)) == 1000
    assert len(task.values) <= 1001


def test_a_slow_clock_keeps_the_day_in_phase():
    when = np.datetime64("2024-01-01", "us") + np.arange(5000) * 60.4 * SECOND
    _, task = judged(table(noise(5000), when + np.random.default_rng(0).uniform(-1, 1, 5000) * SECOND))
    assert len(task.values) / task.calendar_periods[1] == pytest.approx(5000 * 60.4 / 86400, abs=0.002)


@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.floats(90, 110) | st.none()), min_size=2, max_size=60),
    st.integers(0, 9),
)
def test_every_row_at_any_times_keeps_its_value_and_gets_a_verdict(rows, power):
    rows += [(10**6 + 1, 100.0)] * 3 + [(10**6 + 2, 100.0), (10**6 // 2, 100.0)]
    ticks, values = zip(*rows, strict=True)
    frame = table(pl.Series(values, dtype=pl.Float64), (np.array(ticks) * 10**power).astype("datetime64[us]"))
    result, _ = judged(frame)
    points = result.points
    assert points["time"].equals(frame["time"])
    assert points["value"].fill_nan(None).equals(frame["value"])
    ignored = points["status"] == "ignored"
    assert ignored.any() == said(result, "far from all")
    assert (points["score"].is_nan() == (frame["value"].is_null() | ignored)).all()


def test_the_first_of_a_few_duplicates_is_judged_and_they_are_counted():
    frame = table(noise(100))
    result, task = judged(pl.concat([frame, frame[[3, 7]].with_columns(pl.col("value") + 2)]))
    assert task.values[[3, 4]] == pytest.approx(noise(100)[[3, 4]])
    assert said(result, "Merged 2 duplicate rows")
    assert said(result, "Sorted 1 row")
    assert result.points["score"][100] == result.points["score"][3]


def test_rows_that_always_come_in_pairs_are_averaged_and_copies_are_exact():
    frame = table(noise(100))
    assert np.array_equal(judged(pl.concat([frame] * 3))[1].values, noise(100))
    other = frame.with_columns(pl.col("value") + 50)
    assert judged(pl.concat([frame, other]))[1].values == pytest.approx(noise(100) + 25)


def with_fine_stretch(hours):
    """Hourly times, with a row a minute for some hours from the 1,500th."""
    hourly = times(4000, minutes=60)
    return np.union1d(hourly, hourly[1500] + np.arange(60 * hours) * np.timedelta64(1, "m"))


@pytest.mark.parametrize("hours", [1, 40])
def test_a_finer_stretch_is_as_noisy_as_the_rest_and_keeps_a_wild_row(hours):
    when = with_fine_stretch(hours)
    values = noise(len(when))
    result, task = judged(table(values, when))
    assert said(result, "Step of 1 hour")
    assert hours == 1 or task.values[1500:1540].std() == pytest.approx(1, abs=0.35)
    assert detect(table(values, when), budget="0.01/series").events.is_empty()
    values[1517] = 130
    (reason,) = detect(table(values, when), budget="0.01/series").events["reason"]
    assert "130" in reason


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("copies", [1, 2])
def test_the_largest_values_can_share_a_place(copies):
    largest, places = np.finfo(float).max, np.sort(np.r_[np.tile(np.arange(200), copies), 50, 150])
    values = noise(len(places))
    values[places == 50], values[places == 150] = largest, [-largest, largest, largest][: copies + 1]
    merged = merge(values, places, 200)
    assert (merged[50], abs(merged[150])) == (largest, largest)
    assert np.abs(np.delete(merged, [50, 150]) - 100).max() < 5


def test_rows_that_all_share_one_time_are_refused():
    with pytest.raises(OffbeatError, match="same time"):
        detect(table(noise(50), times(50, minutes=0)), time="time")


@pytest.mark.parametrize(
    ("frequency", "step", "periods"),
    [
        ("MS", "1 month", (12,)),
        ("ME", "1 month", (12,)),
        ("BME", "1 month", (12,)),
        ("QS", "1 quarter", (4,)),
        ("YE", "1 year", ()),
        ("W", "1 week", (52.1775,)),
        ("28D", "4 weeks", (13.044375,)),
        ("B", "1 day, on 5 days", (5, 260.8875)),
        ("D", "1 day;", (7, 365.2425)),
    ],
)
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_calendar_steps(frequency, step, periods, zone):
    result, task = judged(pd.Series(noise(120), pd.date_range("1990-01-01", periods=120, freq=frequency, tz=zone)))
    assert np.array_equal(task.values, noise(120))
    assert task.calendar_periods == pytest.approx(periods)
    assert said(result, f"Step of {step}")
    assert result.events.empty


@pytest.mark.parametrize("frequency", ["MS", "ME", "QE", "B", "D"])
def test_a_gap_in_calendar_rows_has_the_dates_that_are_absent(frequency):
    when = pd.date_range("1990-01-01", periods=200, freq=frequency, tz="Europe/Berlin")
    result, _ = judged(pd.Series(noise(200), when).drop(when[50:100]))
    assert spans(result) == [("gap", when[50], when[99])]


def test_a_slow_column_has_its_own_step():
    slow = np.where(np.arange(2400) % 12 == 5, spiked(noise(2400), 605), np.nan)
    result, task = judged(table(slow))
    assert said(result, "Step of 1 hour")
    assert np.array_equal(task.values[~np.isnan(task.values)], slow[5::12])
    assert spans(result) == [("point", times(2400)[605].item(), times(2400)[605].item())]


@pytest.mark.parametrize("strays", [["1970-01-01"], ["2099-01-01"], ["1970-01-01", "1999-01-01", "2099-01-01"]])
def test_stray_times_do_not_stretch_the_grid(strays):
    when = times(1000, minutes=1)
    when[300 : 300 + len(strays)] = np.array(strays, dtype="datetime64[us]")
    result, task = judged(table(spiked(noise(1000), 700), when))
    assert len(task.values) == 1000
    assert said(result, strays[0])
    assert result.points["status"].value_counts(sort=True).rows()[0] == ("normal", 999 - len(strays))
    assert result.points["status"][300] == "ignored"
    assert spans(result) == [("point", when[700].item(), when[700].item())]


def test_a_long_pause_is_cut_by_whole_weeks_and_keeps_its_true_ends():
    when = np.concatenate([times(2000, minutes=1), times(2000, minutes=1, start="2027-05-04")])
    result, task = judged(table(spiked(noise(4000), 3000), when))
    minute = dt.timedelta(minutes=1)
    assert len(task.values) < 15_000
    assert (len(task.values) - 1 - (when[-1] - when[0]) // np.timedelta64(1, "m")) % (7 * 1440) == 0
    assert spans(result) == [
        ("gap", when[1999].item() + minute, when[2000].item() - minute),
        ("point", when[3000].item(), when[3000].item()),
    ]


def test_too_large_a_grid_is_refused():
    when = np.concatenate([np.datetime64(f"{year}-01-01", "us") + np.arange(500) * SECOND for year in (2001, 2024)])
    with pytest.raises(OffbeatError, match="coarser step"):
        detect(table(noise(1000), when), absent="zero")


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_absent_rows_can_be_zero(share):
    counts = np.random.default_rng(0).poisson(share, 5000).astype(float)
    counts[[0, -1]] = 1
    result, task = judged(table(counts).filter(pl.col("value") > 0), absent="zero")
    assert np.array_equal(task.values, counts)
    assert said(result, f"{np.sum(counts == 0):,} absent rows as zero")
    assert result.events.is_empty()


def test_ignored_rows_raise_nothing_and_teach_nothing():
    values = spiked(noise(4 * DAY), [DAY + 5, 2 * DAY - 1, 2 * DAY])
    values[3 * DAY : 3 * DAY + 50] = np.nan
    result, task = judged(table(values), ignore=["2024-01-09", (dt.datetime(2024, 1, 11), "2024-01-11 04:00")])
    assert np.isnan(task.values[DAY : 2 * DAY]).all()
    assert spans(result) == [("point", dt.datetime(2024, 1, 10), dt.datetime(2024, 1, 10))]
    day = result.points[DAY : 2 * DAY]
    assert (day["status"] == "ignored").all()
    assert day["score"].is_nan().all()
    assert np.array_equal(day["cleaned"], values[DAY : 2 * DAY])


def test_options_become_rows():
    frame = table(noise(4 * DAY)).filter(~pl.int_range(pl.len()).is_between(10, 14))
    _, task = judged(frame, reference=100, period=["1h", 288], holidays=["2024-01-09"], budget="1/288 points")
    assert (task.reference, task.periods, 10**task.threshold) == (105, (12, 288), pytest.approx(288))
    assert np.array_equal(np.flatnonzero(task.holidays), np.arange(DAY, 2 * DAY))
    assert judged(frame, reference="2024-01-08 01:55")[1].reference == 24
    years = pl.DataFrame({"year": range(1871, 1971), "flow": noise(100)})
    assert [judged(years, reference=reference)[1].reference for reference in (1898, 28)] == [28, 28]


def test_holidays_and_the_day_follow_the_wall_clock():
    when = pd.date_range("2024-03-29", "2024-04-03", freq="h", tz="Europe/Berlin")
    _, task = judged(pd.Series(noise(len(when)), when), holidays="DE")
    assert np.array_equal(task.local_rows % 24, when.hour)
    assert np.array_equal(task.holidays, when.day.isin([29, 1]))


def test_the_default_budget_is_a_fifth_of_an_event():
    assert 10 ** judged(noise(1000))[1].threshold == pytest.approx(5000)


@pytest.mark.parametrize(
    ("timed", "options", "message"),
    [
        (False, {"budget": "1/week"}, "needs dates"),
        (False, {"period": "1d"}, "give it in rows"),
        (False, {"holidays": "US"}, "needs dates"),
        (True, {"holidays": "Narnia"}, "No holidays are known"),
        (True, {"period": "5min"}, "shorter than two steps"),
        (True, {"ignore": "2024-02-01..2024-01-01"}, "ends before it starts"),
        (True, {"reference": "soon"}, "soon"),
        (True, {"reference": -1}, "whole number"),
        (True, {"min_chnage": 1}, "did you mean 'min_change'"),
        (True, {"workers": 0}, "workers"),
        (True, {"method": 3}, "method must be"),
    ],
)
def test_options_that_do_not_suit_the_data(timed, options, message):
    with pytest.raises(OffbeatError, match=message):
        detect(table(noise(100)) if timed else noise(100), **options)


def test_two_scrapers_of_one_metric_share_its_step():
    result, task = judged(table(noise(2000), np.sort(np.concatenate([times(1000), times(1000) + SECOND // 5]))))
    assert task.values == pytest.approx(noise(2000).reshape(-1, 2).mean(axis=1))
    assert said(result, "Step of 5 minutes")


def test_rounded_times_of_a_fast_sensor_merge_nothing():
    _, task = judged(pl.DataFrame({"time": np.round(np.arange(50_000) / 360, 3), "volts": noise(50_000)}))
    assert np.array_equal(task.values, noise(50_000))


def test_a_series_that_is_all_ignored():
    result = detect(table(noise(100)), ignore="2024-01-01..2024-02-01")
    assert set(result.points["status"]) == {"ignored"}
    assert said(result, "Every row is ignored")
