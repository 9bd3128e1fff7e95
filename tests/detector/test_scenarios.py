"""Every scenario in every mode, with default settings. `benchmarks/scenarios.py` prints the same figures."""

import numpy as np
import pytest
from scenario_figures import false_events, told
from scenarios import LIVE, MODES, SCENARIOS
from scipy.stats import poisson

SEEDS = range(3)

pytestmark = pytest.mark.parametrize("name", SCENARIOS)


def test_the_twins_are_alike_until_the_first_incident_and_differ_in_each(name):
    scenario = SCENARIOS[name](np.random.default_rng(0))
    differs = scenario.faulty != scenario.healthy
    assert not differs[: scenario.incidents[0].first].any()
    for first, last, deadline in scenario.incidents:
        assert differs[first : min(last, deadline) + 1].any()
        assert max(last, deadline) < len(differs)


@pytest.mark.parametrize("mode", MODES)
def test_most_faults_are_told_in_time(name, mode):
    assert told(name, mode, SEEDS) >= 2 / 3


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode not in LIVE])
def test_looking_back_a_healthy_series_has_at_most_one_event_on_average(name, mode):
    count, _ = false_events(name, mode, SEEDS)
    assert count <= len(SEEDS)


@pytest.mark.parametrize("mode", LIVE)
def test_live_a_healthy_series_stays_within_twice_its_budget(name, mode):
    count, allowed = false_events(name, mode, SEEDS)
    # So few events are a Poisson count. A monitor at exactly twice its budget stays within this 95 times in 100, and
    # one that keeps its budget far more often.
    assert count <= poisson.ppf(0.95, 2 * allowed)
