import datetime as dt

import numpy as np
import pandas as pd
import pytest
from detection_inputs import Plain, noise, said, spans, table, times

from offbeat import detect


def office(weeks, frequency="5min", zone=None):
    when = pd.date_range("2024-03-04", periods=2, freq=f"{7 * weeks}D", tz=zone)
    when = pd.date_range(*when, freq=frequency, inclusive="left")
    when = when[(when.day_of_week < 5) & (when.hour >= 9) & (when.hour < 17)]
    return pd.Series(noise(len(when)), when)


@pytest.mark.parametrize("absent", [False, True])
def test_a_long_run_is_one_gap_and_a_short_one_is_none(absent):
    values, when = noise(2000), times(2000)
    values[[5, 50, 51, *range(300, 309), *range(1000, 1072)]] = np.nan
    result = detect(table(values).drop_nans() if absent else table(values), method=Plain())
    assert spans(result) == [("gap", when[1000].item(), when[1071].item())]
    assert result.events.select("reason", "open").row(0) == ("no data for 6 hours (72 rows)", False)
    assert said(result, "84 absent rows" if absent else "no value in 84 rows")


def test_a_gap_at_the_end_is_open_and_a_late_start_is_none():
    values = noise(500)
    values[:100] = values[450:] = np.nan
    assert detect(values, method=Plain()).events.select("start", "end", "open").rows() == [(450, 499, True)]


def test_outages_close_together_are_each_a_gap():
    values = noise(3000)
    starts = [500, 545, 590, *range(1000, 2900, 200)]
    for start in starts:
        values[start : start + 40] = np.nan
    assert detect(values, method=Plain()).events["start"].to_list() == starts


@pytest.mark.parametrize("kept", [0.9, 0.5, 0.1])
def test_rows_lost_at_random_make_no_gap(kept):
    keep = np.random.default_rng(1).random(20_000) < kept
    assert detect(table(noise(20_000)).filter(keep), method=Plain()).events.is_empty()


def test_rows_at_random_times_make_no_gap():
    when = np.datetime64("2024-01-01", "us") + np.random.default_rng(0).exponential(6e7, 5000).cumsum().astype(int)
    assert detect(table(noise(5000), when), method=Plain()).events.is_empty()


def test_a_change_of_pace_makes_no_gap():
    when = np.concatenate([times(240, minutes=60), times(5000, minutes=1, start="2024-01-18")])
    assert detect(table(noise(len(when)), when), method=Plain()).events.is_empty()


def test_regular_bursts_make_no_gap_but_a_missed_one_does():
    seconds = np.concatenate([burst * 1000 + np.arange(100) for burst in range(30) if burst != 20])
    when = np.datetime64("2024-01-01", "us") + seconds * 1_000_000
    assert detect(table(noise(len(when)), when), method=Plain()).events["kind"].to_list() == ["gap"]


@pytest.mark.parametrize("frequency", ["1min", "5min", "h"])
@pytest.mark.parametrize(("weeks", "zone"), [(1, None), (2, None), (6, "Europe/London")])
def test_nights_and_weekends_are_no_gaps(weeks, frequency, zone):
    result = detect(office(weeks, frequency, zone), method=Plain())
    assert result.events.empty
    assert said(result, "certain hours")


def test_an_office_day_without_rows_is_a_gap_unless_it_is_a_holiday():
    series = office(6)
    series = series[series.index.normalize() != "2024-03-13"]
    assert detect(series, method=Plain()).events["kind"].tolist() == ["gap"]
    assert detect(series, method=Plain(), holidays=["2024-03-13"]).events.empty


def test_a_budget_by_time_counts_the_rows_that_a_week_has():
    result = detect(office(12), method=Plain(), budget="1/week")
    assert 10 ** result.thresholds["value"] == pytest.approx(5 * 8 * 12, rel=0.05)


def test_an_outage_of_most_of_the_series_is_a_gap():
    frame = table(noise(20_000))
    result = detect(frame[:3000].vstack(frame[19_000:]), method=Plain())
    assert spans(result) == [("gap", frame["time"][3000], frame["time"][18_999])]


def test_the_hour_that_wall_clocks_skip_is_no_gap_even_without_a_zone():
    when = pd.date_range("2024-03-30", "2024-04-01", freq="min", tz="Europe/Berlin").tz_localize(None)
    result = detect(pd.Series(noise(len(when)), when), method=Plain())
    assert result.events.empty
    assert said(result, f"{dt.datetime(2024, 3, 31, 2)} looks like a clock change")


def test_nights_that_change_with_the_season_are_no_gaps_but_a_dark_afternoon_is():
    when = pd.date_range("2024-01-01", "2024-08-01", freq="5min")
    when = when[abs(when.hour + when.minute / 60 - 12) < 6 - 2 * np.cos(when.day_of_year / 58)]
    when = when[(when < "2024-03-05 12:00") | (when > "2024-03-06")]
    events = detect(pd.Series(noise(len(when)), when), method=Plain()).events
    assert events["start"].tolist() == [pd.Timestamp("2024-03-05 12:00")]


def test_outages_on_four_nights_running_are_no_habit():
    values = noise(30 * 288)
    for night in (10, 11, 12, 13):
        values[night * 288 : night * 288 + 24] = np.nan
    result = detect(table(values), method=Plain())
    assert result.events["kind"].to_list() == ["gap"] * 4
    assert not said(result, "certain hours")


def test_the_lulls_of_a_log_are_no_gaps():
    when = np.datetime64("2024-01-01", "us") + (np.random.default_rng(0).pareto(1, 3000) * 1e6).cumsum().astype(int)
    assert detect(table(noise(3000), when), method=Plain()).events.is_empty()


def test_two_rows_after_a_long_silence_are_a_return_and_no_strays():
    when = np.concatenate([times(500, minutes=1), times(2, minutes=1, start="2024-01-10")])
    result = detect(table(noise(502), when), method=Plain())
    assert result.events["kind"].to_list() == ["gap"]
    assert (result.points["status"] == "normal").all()


def test_weeks_of_silence_in_an_office_are_not_one_more_night():
    when = pd.date_range("2024-01-08", periods=24 * 120, freq="h")
    when = when[(when.hour >= 9) & (when.hour < 17) & ~((when >= "2024-02-10") & (when < "2024-03-22"))]
    ((kind, start, end),) = spans(detect(table(noise(len(when)), when.to_numpy()), method=Plain()))
    assert (kind, start, end) == ("gap", dt.datetime(2024, 2, 9, 17), dt.datetime(2024, 3, 22, 8))
