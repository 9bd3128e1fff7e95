"""What a Monitor makes of `accept`, and of faults that come while it is young."""

import numpy as np
import polars as pl
import pytest
from live_series import DAY, STRICT, WEEK, noise, stamped, wave

from offbeat import Monitor


def accepted(values, row):
    """The result of the rows from `row` on, after accepting what is open before it."""
    table, monitor = stamped(values), Monitor(on_change="hold", budget=STRICT)
    monitor.update(table[:row])
    monitor.accept("value")
    return monitor.update(table[row:])


@pytest.mark.parametrize("alter", [lambda rows: 1.5 * rows, lambda rows: rows + 50], ids=["times", "plus"])
@pytest.mark.parametrize("waited", [12, 100])
@pytest.mark.parametrize("phase", [0, 72, 200])
def test_an_accepted_rise_of_a_daily_cycle_raises_nothing_more(alter, waited, phase):
    values, first = 100 + 50 * wave(4 * WEEK) + 2 * noise(4 * WEEK), 3 * WEEK + phase
    values[first:] = alter(values[first:])
    result = accepted(values, first + waited)
    assert result.events.is_empty()
    assert (result.points["value"] - result.points["expected"])[DAY:].abs().mean() < 3


def test_an_accepted_spike_does_not_become_the_baseline():
    values = 100 + noise(2 * WEEK)
    values[WEEK] += 300
    assert accepted(values, WEEK + 1).points["expected"][:DAY].to_numpy() == pytest.approx(100, abs=2)


@pytest.mark.parametrize("earlier_spike", [0, 5000])
def test_a_huge_rise_is_raised_in_the_first_minute_of_fast_rows(earlier_spike):
    values = 500 + 100 * noise(600)
    values[150] += earlier_spike
    values[570:] += 6000
    times = np.datetime64("2025-01-06", "us") + np.arange(600) * np.timedelta64(100, "ms")
    assert Monitor().update(pl.DataFrame({"time": times, "value": values})).points["status"][570] == "anomalous"
