"""Jobs that come every day, but never quite alike."""

import numpy as np
import pytest
from live_series import DAY, WEEK, at, daily, noise, replay, stamped

from offbeat import Monitor

DAYS, JOB_ROW = 28, 40
LAST_JOB = (DAYS - 2) * DAY + JOB_ROW


def with_job(size=100, variety=0.2, rows=3, delay=2):
    rng, values = np.random.default_rng(1), daily(DAYS * DAY)
    for first in np.arange(DAYS) * DAY + JOB_ROW + rng.integers(delay + 1, size=DAYS):
        values[first : first + rows] += size * rng.normal(1, variety)
    return values


def raised_near(values, row):
    raised = replay(stamped(values), budget="1/week").events["raised"]
    return raised.is_between(at(row - 2), at(row + 12)).any()


@pytest.mark.parametrize("size", [-30, 15, 300])
@pytest.mark.parametrize(("variety", "rows", "delay"), [(0.02, 1, 2), (0.3, 1, 0), (0.2, 4, 1)])
def test_a_nightly_job_keeps_the_budget_after_its_first_week(size, variety, rows, delay):
    events = replay(stamped(with_job(size, variety, rows, delay)), budget="1/week").events
    assert (events["start"] > at(WEEK)).sum() <= 2 * 3


@pytest.mark.parametrize(
    ("first", "rows", "change"),
    [(0, 3, 600), (0, 40, 60), (-3, 2, -40), (DAY // 2, 1, 10)],
    ids=["far larger", "far longer", "the other way", "small, at another time"],
)
def test_what_is_unlike_the_job_is_still_raised(first, rows, change):
    values, first = with_job(), LAST_JOB + first
    assert not raised_near(values, first)
    values[first : first + rows] += change
    assert raised_near(values, first)


def test_a_punctual_job_that_fails_to_run_is_raised():
    values = with_job(variety=0.1, delay=0)
    values[LAST_JOB : LAST_JOB + 3] = daily(DAYS * DAY)[LAST_JOB : LAST_JOB + 3]
    assert raised_near(values, LAST_JOB)


def test_a_habit_lapses_after_a_week_without_it():
    values, calm = with_job(), slice(10 * DAY, LAST_JOB - DAY // 2)
    values[calm] = daily(DAYS * DAY)[calm]
    assert raised_near(values, LAST_JOB)


def test_habits_outlive_a_restart():
    table, monitor = stamped(with_job()), Monitor()
    monitor.update(table[: 2 * WEEK])
    later = Monitor.from_bytes(monitor.to_bytes()).update(table[2 * WEEK :])
    assert later.points["score"].equals(Monitor().update(table).points["score"][2 * WEEK :])


def test_a_job_shorter_than_a_cell_of_the_profile_becomes_a_habit():
    rng, values = np.random.default_rng(0), 10 + noise(28 * 1440)
    for first in np.arange(358, len(values) - 9, 360) + rng.integers(3, size=111):
        values[first : first + 4] += rng.gamma(9, 8)
    events = replay(stamped(values, minutes=1), budget="1/week").events
    assert (events["start"] > at(7 * 1440, minutes=1)).sum() <= 2 * 3
