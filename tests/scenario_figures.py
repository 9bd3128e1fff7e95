"""How a mode does on a scenario: the faults told in time, and the events on the healthy twin."""

import numpy as np
import polars as pl
from scenarios import LIVE, SCENARIOS, Incident, Scenario, run


def told(name: str, mode: str, seeds: range) -> float:
    """The share of the incidents that were told in time."""
    answers = []
    for seed in seeds:
        scenario = SCENARIOS[name](np.random.default_rng(seed))
        events, _ = run(mode, scenario.faulty, scenario.times, seed=seed, **scenario.options)
        answers += [_is_told(incident, scenario, events, mode) for incident in scenario.incidents]
    return float(np.mean(answers))


def false_events(name: str, mode: str, seeds: range) -> tuple[int, float]:
    """The events on the healthy twins, and the number that the default budget allows.

    A monitor cannot foresee a first weekend or month end, so its first two fifths are left out of both.
    """
    count, allowed = 0, 0.0
    for seed in seeds:
        scenario = SCENARIOS[name](np.random.default_rng(seed))
        events, _ = run(mode, scenario.healthy, scenario.times, seed=seed, **scenario.options)
        rows = len(scenario.healthy)
        learning = 2 * rows // 5 if mode in LIVE else 0
        count += int((events["raised"] >= learning).sum())
        allowed += (rows - learning) / _rows_per_live_event(scenario.times) if mode in LIVE else 0.2
    return count, allowed


def _is_told(incident: Incident, scenario: Scenario, events: pl.DataFrame, mode: str) -> bool:
    # One flapping event may tell several incidents, but one from before the first of them tells none. Looking back,
    # a start may be dated as much too early as an alarm may be late.
    onset = scenario.incidents[0]
    earliest = onset.first if mode in LIVE else onset.first - (onset.deadline - onset.first)
    return any(
        earliest <= event["raised"] <= incident.deadline
        and event["end"] >= incident.first
        and scenario.kind in (None, event["kind"])
        and (not mode.startswith("joint") or "value" in event["channels"])
        for event in events.iter_rows(named=True)
    )


def _rows_per_live_event(times: np.ndarray | None) -> float:
    if times is None:
        return 10_000
    return max(np.timedelta64(7, "D") / (times[1] - times[0]), 200)
