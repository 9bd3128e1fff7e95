"""The audit of a benchmark, and the baselines."""

import numpy as np
import pytest

from offbeat import evaluate
from offbeat.evaluate.baselines import history_rows, random_twins, trailing_z
from offbeat.evaluate.detections import Detection
from offbeat.evaluate.measures.flaws import findings

ROWS = np.arange(2000)
WAVE = np.sin(ROWS * 2 * np.pi / 50) + np.random.default_rng(0).normal(0, 0.02, 2000)


def within(first, stop):
    return (first <= ROWS) & (stop > ROWS)


@pytest.mark.parametrize(
    ("values", "labels", "rule"),
    [
        (WAVE - 5 * within(500, 503), within(500, 503), "x < -"),
        (WAVE + 0.5 * within(500, 503), within(500, 503), "abs(diff(x)) > "),
        (np.where(within(500, 550), 0, WAVE), within(500, 550), "movstd(x, 5) < "),
        (np.column_stack([WAVE, WAVE + 5 * within(500, 503)]), within(500, 503), "x[1] > "),
    ],
)
def test_the_audit_names_a_rule_that_solves_the_series(values, labels, rule):
    assert evaluate.audit(values, labels).one_liner.startswith(rule)


def test_a_rule_must_find_every_incident_and_nothing_else():
    spiked = WAVE + 5 * within(500, 501)
    assert evaluate.audit(spiked, within(500, 501) | within(1200, 1203)).one_liner is None
    assert evaluate.audit(spiked + 6 * within(900, 901), within(500, 501)).one_liner is None


def test_density_and_position_are_flagged_only_when_they_are_there():
    def flaws(*labels):
        return {each.check for each in findings([evaluate.audit(WAVE, own) for own in labels]) if each.flawed}

    assert flaws(within(300, 305), within(700, 705), within(1900, 1903)) == set()
    assert "dense" in flaws(within(300, 900))
    assert "dense" in flaws(ROWS % 45 == 7)
    assert "late" in flaws(within(300, 305), *(within(first, first + 3) for first in (1700, 1800, 1850, 1900)))


def test_the_random_detector_keeps_the_alarm_rate():
    detection = Detection.of_flags(within(0, 300) | within(1000, 1001))
    twins = list(random_twins(detection, 20, np.random.default_rng(0)))
    assert {twin.flagged.sum() for twin in twins} == {301}
    assert np.mean([twin.flagged[:300].mean() for twin in twins]) == pytest.approx(0.15, abs=0.03)


def test_the_live_baseline_equals_its_definition():
    values, period = WAVE[:400], 10
    residual = [np.nan] * period + [
        values[t] - np.median(values[t - period :: -period][:7]) for t in range(period, 400)
    ]
    slow = [residual[t] / (1.4826 * np.nanmedian(np.abs(residual[max(t - 70, 0) : t]))) for t in range(20, 400)]
    assert trailing_z(values, period)[20:] == pytest.approx(slow, rel=1e-4)


@pytest.mark.parametrize("period", [None, 10])
def test_the_live_baseline_sees_no_later_row_and_forgets_as_it_says(period):
    values = np.random.default_rng(0).normal(size=3000)
    whole = trailing_z(values, period)
    np.testing.assert_array_equal(trailing_z(values[:2500], period), whole[:2500])
    np.testing.assert_array_equal(
        trailing_z(values[2500 - history_rows(period) :], period)[history_rows(period) :], whole[2500:]
    )
