"""Several like incidents must not make each other look common."""

import numpy as np
import pytest
from live_series import stamped
from scipy.signal import lfilter

from offbeat import Monitor, detect
from offbeat.detector.calibration.tail import widest_break

DAY, DAYS = 48, 210
ROWS = np.arange(DAY * DAYS)
BAD_DAYS = [5, 60, 110, 148, 176, 184, 203]


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def rides(rng, bad_days):
    """Half-hourly demand that wanders by 6%, and sinks smoothly to about half on the bad days."""
    values = (3 + 2 * np.sin(2 * np.pi * ROWS / DAY)) * np.where(ROWS // DAY % 7 < 5, 1000, 800)
    values *= np.exp(lfilter([0.02], [1, -0.95], rng.normal(size=len(ROWS))))
    for day in bad_days:
        values *= 1 - rng.uniform(0.45, 0.65) * np.exp(-(((ROWS - DAY * (day + 0.5)) / 18) ** 4))
    return stamped(values, minutes=30)


def flagged_days(result):
    return set(np.flatnonzero((result.points["status"] == "anomalous").to_numpy()) // DAY)


def test_looking_back_each_of_seven_bad_days_is_an_event(rng):
    result = detect(rides(rng, BAD_DAYS))
    assert flagged_days(result) >= set(BAD_DAYS)
    assert len(result.events) <= len(BAD_DAYS) + 1


def test_a_bad_day_is_stated_against_a_good_one(rng):
    """The fast forecast follows so smooth a fall, and would make it read as no fall at all."""
    reasons = detect(rides(rng, BAD_DAYS)).events["reason"].str.replace_all(",", "")
    figures = reasons.str.extract_groups(r"averaging ([\d.]+) instead of ([\d.]+)").struct.unnest().drop_nulls()
    shares = figures["1"].cast(float) / figures["2"].cast(float)
    assert shares.is_between(0.3, 0.75).sum() > len(BAD_DAYS) / 2
    assert not shares.is_between(0.95, 1.05).any()


def test_live_a_bad_day_in_the_first_week_hides_no_later_one(rng):
    assert flagged_days(Monitor().update(rides(rng, BAD_DAYS))) >= set(BAD_DAYS[1:])


def test_a_break_is_found_below_the_incidents():
    peaks = np.log(np.r_[12.0, 11.5, 11, 9, np.linspace(3.5, 2.5, 30)])
    count, sureness = widest_break(peaks, len(peaks), 10)
    assert count == 4
    assert sureness > 10


@pytest.mark.parametrize("power", [1, 3])
def test_a_power_law_has_a_break_no_more_often_than_its_sureness_says(power):
    draws = np.random.default_rng(0).exponential(1 / power, (2_000, 40))
    sureness = np.array([widest_break(-np.sort(-peaks), 40, 11)[1] for peaks in draws])
    assert (sureness > np.log(10 / 0.05)).mean() == pytest.approx(0.05, abs=3 * np.sqrt(0.05 / 2_000))
