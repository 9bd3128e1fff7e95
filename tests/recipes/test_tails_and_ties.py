"""Named methods on the series that fool a fitted scale or tail."""

import numpy as np
import pytest

import offbeat
from offbeat import OffbeatError, Recipe, scale, threshold

METHODS = ["holt-winters", "arima", "local-level", "kalman", "spot", "dspot"]


def starts(values, method):
    return offbeat.detect(values, method=method).events["start"].to_list()


@pytest.mark.parametrize("method", METHODS)
def test_among_sparse_counts_only_a_burst_is_an_event(method):
    counts = np.random.default_rng(3).poisson(0.1, 2000)
    counts[1500] = 30
    assert starts(counts, method) == [1500]


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_spike_on_a_flat_line_is_one_event(method):
    assert starts(10.0 * (np.arange(5000) == 3500), method) == [3500]


@pytest.mark.parametrize("method", ["spot", "dspot"])
def test_an_extreme_value_threshold_keeps_to_the_default_budget(method):
    runs = 20
    events = sum(len(starts(np.random.default_rng(seed).normal(size=100_000), method)) for seed in range(runs))
    assert events <= 1.5 * 0.2 * runs


@pytest.mark.parametrize("rule", [threshold.peaks_over_threshold, threshold.prediction_interval])
def test_a_long_incident_does_not_hide_itself_or_a_spike(rule):
    values = np.random.default_rng(0).normal(size=3000).clip(-3, 3)  # so that the budget buys no false event
    values[1900] += 30
    values[2400:2440] -= 17
    assert starts(values, Recipe(threshold=rule)) == [1900, 2400]


@pytest.mark.parametrize("part", [{"scale": scale.robust_z}, {"threshold": lambda scores, p: scores}])
def test_a_part_that_gives_an_array_is_named(part):
    with pytest.raises(OffbeatError, match=f"{next(iter(part))} must give one number"):
        starts(np.random.default_rng(0).normal(size=100), Recipe(**part))
