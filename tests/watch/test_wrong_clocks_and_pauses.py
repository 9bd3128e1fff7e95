"""The live clock, through a `Monitor`: it recovers from wrong times, and knows a series' usual pauses."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from live_series import DAY, STRICT, at, daily, noise, stamped

from offbeat import Monitor, detect

TEN_YEARS = timedelta(days=3653)


def moved(frame, first, count, by):
    is_wrong = pl.int_range(pl.len()).is_between(first, first + count - 1)
    return frame.with_columns(time=pl.when(is_wrong).then(pl.col("time") + by).otherwise("time"))


def gaps(values, **settings):
    events = Monitor(budget=STRICT).update(stamped(values, **settings)).events
    return events.filter(kind="gap")


@pytest.mark.parametrize("count", [2, 3])
def test_a_few_rows_years_ahead_cost_only_themselves(count):
    frame = stamped(daily(6 * DAY))
    result = Monitor(budget=STRICT).update(moved(frame, 5 * DAY, count, TEN_YEARS))
    assert result.events.height == 0
    assert set(result.points["status"][5 * DAY + count :]) == {"normal"}


@pytest.mark.parametrize(
    ("first", "count", "by"),
    [(600, 4, TEN_YEARS), (600, 100, TEN_YEARS), (600, 2, timedelta(days=2)), (0, 2, TEN_YEARS), (0, 30, TEN_YEARS)],
)
@pytest.mark.parametrize("absent", ["missing", "zero"])
def test_right_times_are_judged_again_after_a_leap(first, count, by, absent):
    values = 50 + noise(1200)
    values[1000] += 60
    if absent == "zero" and by != TEN_YEARS:
        by = timedelta(days=5)  # Nearer, and the rows between are its zeros.
    frame = moved(stamped(values), first, count, by)
    whole = Monitor(budget=STRICT, absent=absent).update(frame)
    assert whole.points["status"].to_list().count("late") <= max(3, count * (first == 0))
    assert at(1000) in whole.events["start"]
    monitor = Monitor(budget=STRICT, absent=absent)
    assert pl.concat(monitor.update(part).points for part in frame.iter_slices(7)).equals(whole.points)


def test_a_replay_of_rows_around_a_real_gap_is_late():
    frame = stamped(noise(3000))
    frame, monitor = pl.concat([frame[:500], frame[2500:]]), Monitor(budget=STRICT)
    monitor.update(frame)
    assert set(monitor.update(frame).points["status"]) == {"late"}


def ratio_with_empty_nights(days, seed):
    """NaN wherever no request came, so each night begins and ends raggedly."""
    rate = 6 * np.maximum(np.sin(2 * np.pi * (np.arange(days * DAY) / DAY - 0.2)) + 0.35, 0) ** 3
    return np.where(np.random.default_rng(seed).poisson(rate) > 0, noise(days * DAY), np.nan)


@pytest.mark.parametrize("seed", range(4))
def test_ragged_nights_are_gaps_only_at_first(seed):
    assert gaps(ratio_with_empty_nights(40, seed))["start"].max() < at(4 * DAY)


@pytest.mark.parametrize(("hour", "hours_later"), [(10, 1.5), (22, 9)])
def test_an_outage_is_found_all_the_same_once_data_is_due(hour, hours_later):
    values, stop = ratio_with_empty_nights(22, 0), 20 * DAY + hour * 12
    values[stop:] = np.nan
    assert at(stop) < gaps(values).filter("open")["raised"].item() <= at(stop + round(hours_later * 12))


@pytest.mark.parametrize("seed", range(2))
def test_so_are_those_whose_rows_are_absent(seed):
    events = Monitor(budget=STRICT).update(stamped(ratio_with_empty_nights(40, seed)).drop_nans()).events
    assert events.filter(kind="gap")["start"].max() < at(4 * DAY)


@pytest.mark.parametrize(("burst", "pause"), [(10, 50), (30, 30), (100, 40)])
def test_a_bursty_feed_has_few_gaps_until_it_stops(burst, pause):
    lengths = np.random.default_rng(0).geometric([1 / burst, 1 / pause], (300, 2)).ravel()
    values = np.where(np.repeat(np.arange(600) % 2, lengths), np.nan, noise(lengths.sum()))
    values = np.append(values, np.full(20 * pause, np.nan))
    for found in (gaps(values, minutes=1), detect(stamped(values, minutes=1)).events.filter(kind="gap").sort("start")):
        assert found.height <= 10  # of some 250 pauses that would be gaps in a steady feed
        assert found["open"][-1]


def test_outages_now_and_then_do_not_become_usual():
    values, starts = noise(40 * DAY), [1000, 2100, 3130, 4300, 5500, 6900, 8000]
    for start in starts:
        values[start : start + 24] = np.nan
    assert gaps(values)["start"].to_list() == [at(start) for start in starts]


def test_an_ignored_range_ends_a_gap_that_now_has_opened():
    monitor = Monitor(budget=STRICT)
    monitor.update(stamped(noise(500)), now=at(530))
    monitor.ignore(at(531), at(600))
    assert monitor.update(now=at(540)).events["open"].to_list() == [False]
    assert monitor.update(now=at(599)).events.height == 0
    assert monitor.update(now=at(620)).events["open"].to_list() == [True]
