"""Anomalies injected into a user's own series."""

import numpy as np
import polars as pl
import pytest
from labelled_series import labelled

import offbeat
from offbeat.evaluate import inject
from offbeat.evaluate.faults import KINDS, Fault

CLEAN = labelled().select("time", value=pl.col("value") - 12 * pl.col("label"))


@pytest.fixture(scope="module")
def result():
    return inject(CLEAN, places=4)


def figure(result, kind, size, column="caught", detector="offbeat"):
    return result.caught.filter(budget=result.budgets[0], kind=kind, size=size, detector=detector)[column].item()


def test_large_anomalies_of_every_kind_are_caught_and_small_ones_less(result):
    assert {kind: figure(result, kind, max(facts.sizes)) for kind, facts in KINDS.items()} == dict.fromkeys(KINDS, 1)
    assert figure(result, "point", 3) < 1
    assert figure(result, "point", 15, "delay_rows") == 0 < figure(result, "trend", 8, "delay_rows")
    assert figure(result, "trend", 8, "delay_seconds") == 3600 * figure(result, "trend", 8, "delay_rows")


def test_both_baselines_come_unasked(result):
    assert figure(result, "point", 15, detector="robust z") == 1
    assert figure(result, "point", 15, detector="random") < 0.1


def test_history_counts_what_a_monitor_raises_at_each_budget():
    data, budgets = labelled().select("time", "value"), ["1/100 points", "1/year"]
    history = inject(data, budgets=budgets, places=1).history
    assert history["alarms"].to_list() == [
        len(offbeat.Monitor(budget=budget).update(data).events) for budget in budgets
    ]
    assert history["allowed"][0] == 20


def test_a_method_is_tried_looking_back():
    result = inject(np.random.default_rng(0).normal(size=500), method="robust-z", places=1)
    assert (figure(result, "point", 15, detector="robust-z"), figure(result, "collective", 1, detector="robust-z")) == (
        1,
        0,
    )
    assert "contextual" not in result.caught["kind"]


def test_direction_down_injects_drops():
    result = inject(CLEAN, direction="down", budgets=["1/month"], places=1)
    assert figure(result, "point", 15) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_alters_a_copy_from_its_first_row(kind):
    values = np.random.default_rng(0).normal(size=(400, 1))
    before, size = values.copy(), max(KINDS[kind].sizes)
    changed = np.flatnonzero(Fault(kind, size, 0, 100, 200, 1.0).applied(values) != before)
    assert changed[0] == 100 + (kind == "stuck")
    assert (changed[-1] == 399) == KINDS[kind].lasting
    np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize("online", [None, True])
@pytest.mark.parametrize("rows", [24, 60, 299])
def test_a_short_series_gets_anomalies_that_fit_in_it(rows, online):
    result = inject(np.random.default_rng(0).normal(size=rows), places=2, online=online)
    assert set(result.caught["kind"]) >= set(KINDS) - {"contextual"}
    assert result.caught.filter(kind="gap")["size"].max() == min(50, rows // 3 - 5)
    assert ("looking back" in result.summary) == (online is None)
    assert online or figure(result, "point", 15) == 1


def test_a_tiny_or_constant_series_is_refused():
    with pytest.raises(offbeat.OffbeatError, match="takes at least 24 rows"):
        inject(np.arange(20.0))
    with pytest.raises(offbeat.OffbeatError, match="constant or empty"):
        inject(np.ones(500))
