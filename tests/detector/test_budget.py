"""False events on clean series, simulated and bounded; and that the budget does not make the detector deaf."""

import numpy as np
import pytest
from hindsight_series import CLEAN, WEEK, judged

ROWS = 6 * WEEK


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_series_keep_to_the_budget(kind):
    rng = np.random.default_rng(1)
    scores = np.array([found.score for _ in range(12) for found in judged(CLEAN[kind](rng, ROWS), 400).findings])
    for rows_per_event in (400, 3000):
        allowed = 12 * ROWS / rows_per_event
        assert 0 < np.count_nonzero(scores >= np.log10(rows_per_event)) < 1.4 * allowed
    assert np.count_nonzero(scores >= np.log10(5 * ROWS)) <= 5


@pytest.mark.parametrize("kind", CLEAN)
def test_many_incidents_do_not_hide_each_other(kind):
    values = CLEAN[kind](np.random.default_rng(2), ROWS)
    rows = np.arange(500, ROWS - 300, 777) + np.random.default_rng(2).integers(300, size=15)
    values[rows] += 2.5 * np.ptp(values)
    assert set(rows) <= {found.peak for found in judged(values, 4 * WEEK).findings}


def test_only_rows_of_events_reach_the_threshold_and_the_budget_keeps_their_order():
    values = CLEAN["daily"](np.random.default_rng(3), WEEK)
    values[900] += 500
    loose, strict = judged(values, 1e5).score, judged(values, 1e7).score
    assert np.flatnonzero(loose >= 5).tolist() == np.flatnonzero(strict >= 7).tolist() == [900]
    assert np.array_equal(np.argsort(loose), np.argsort(strict))


def test_a_far_value_in_light_tailed_noise_passes_a_strict_budget():
    for seed in range(895, 905):
        values = np.random.default_rng(seed).normal(size=WEEK)
        values[500] += 15
        assert [found.first for found in judged(values, 500 * WEEK).findings] == [500]


def test_the_score_rises_with_the_spike_without_limit():
    values = np.random.default_rng(4).normal(size=500)
    scores = [judged(np.where(np.arange(500) == 300, size, values)).score[300] for size in (5, 10, 100, 1e4, 1e8)]
    assert np.all(np.diff(scores) > 0)
    assert scores[1] > np.log10(5 * 500)


def test_the_band_holds_nearly_every_clean_row_and_leans_with_the_skew():
    values = CLEAN["skewed"](np.random.default_rng(5), ROWS)
    verdict = judged(values, 1000)
    assert 1 <= np.count_nonzero((values < verdict.lower) | (values > verdict.upper)) <= 1.5 * 0.003 * ROWS
    assert np.all(verdict.upper - verdict.expected > 3 * (verdict.expected - verdict.lower))
