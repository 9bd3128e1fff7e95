"""The baseline models the departure from what drivers or peers imply."""

import numpy as np
import pytest

from offbeat.detector.hindsight import judge
from offbeat.verdict import Task

ROWS, FAULT = 3000, 2400


def driven(combine):
    rng = np.random.default_rng(0)
    implied, noise = rng.uniform(100, 400, ROWS), rng.normal(0, 1, ROWS)
    return implied, implied * np.exp(0.02 * noise) * 1.2 if combine == "ratio" else implied + 30 + 3 * noise


@pytest.mark.parametrize("combine", ["ratio", "difference"])
def test_a_fault_within_the_usual_range_is_told_in_the_users_unit(combine):
    implied, values = driven(combine)
    healthy = values[FAULT]
    values[FAULT] *= 0.7
    verdict = judge(Task(values, 6.0, implied=implied))
    (found,) = verdict.findings
    assert (found.first, found.last, found.value) == (FAULT, FAULT, values[FAULT])
    assert found.expected == pytest.approx(healthy, rel=0.06)
    assert np.median(verdict.upper - verdict.lower) < 60


def test_a_vague_row_has_a_wide_band_and_raises_nothing():
    implied, values = driven("difference")
    vagueness = np.zeros(ROWS)
    implied[FAULT], vagueness[FAULT] = implied[FAULT] + 100, 100
    verdict = judge(Task(values, 6.0, implied=implied, vagueness=vagueness))
    assert not verdict.findings
    assert verdict.lower[FAULT] < values[FAULT] < verdict.upper[FAULT]
