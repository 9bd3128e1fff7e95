"""The measures on plain arrays, against slow twins, scikit-learn and worked examples."""

import measure_twins as twins
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from offbeat import OffbeatError, evaluate
from offbeat.evaluate.measures.incidents import match


@st.composite
def cases(draw):
    """Labels in runs with both classes, alarms in runs, and scores that may tie."""
    rng, rows = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(4, 300))
    labels, alarms = (np.cumsum(rng.random(rows) < draw(st.sampled_from([0.02, 0.3]))) % 2 == 1 for _ in range(2))
    labels[rng.choice(rows, 2, replace=False)] = True, False
    return labels, alarms, np.round(rng.normal(size=rows) + labels, draw(st.sampled_from([0, 1, 6])))


def test_point_adjustment_lifts_a_random_detector_from_008_to_09():
    labels = np.zeros(1000, bool)
    labels[400:600] = True
    draws = np.random.default_rng(0).random((200, 1000)) < 0.05
    assert np.mean([evaluate.f1(labels, alarms) for alarms in draws]) == pytest.approx(0.08, abs=0.005)
    assert np.mean([evaluate.point_adjusted_f1(labels, alarms) for alarms in draws]) == pytest.approx(0.9, abs=0.02)


def test_point_adjustment_credits_only_the_incident_that_was_hit():
    assert evaluate.point_adjusted_f1([1, 1, 0, 1, 1], [0, 0, 1, 0, 1]) == pytest.approx(4 / 7)


@given(cases())
def test_pointwise_measures_equal_scikit_learn(case):
    labels, alarms, scores = case
    theirs = metrics.precision_recall_fscore_support(labels, alarms, average="binary", zero_division=0)[:3]
    assert [measure(labels, alarms) for measure in (evaluate.precision, evaluate.recall, evaluate.f1)] == pytest.approx(
        theirs
    )
    assert evaluate.pr_auc(labels, scores) == pytest.approx(metrics.average_precision_score(labels, scores))
    assert evaluate.roc_auc(labels, scores) == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert evaluate.best_f1(labels, scores).f1 == pytest.approx(max(evaluate.f1(labels, scores >= s) for s in scores))


@given(cases(), st.sampled_from([0, 0.4, 1]), st.sampled_from(["flat", "front", "middle", "back"]), st.booleans())
def test_range_measures_equal_their_twin(case, alpha, bias, reciprocal):
    labels, alarms, _ = case
    settings = {"alpha": alpha, "bias": bias, "cardinality": "reciprocal" if reciprocal else "one"}
    recall, precision = twins.range_recall(labels, alarms, **settings), twins.range_recall(alarms, labels, **settings)
    assert evaluate.range_recall(labels, alarms, **settings) == pytest.approx(recall)
    assert evaluate.range_precision(labels, alarms, **settings) == pytest.approx(precision)


def test_range_measures_take_a_users_own_functions():
    own = {"bias": lambda position, length: position**2, "cardinality": lambda pieces: 0.5 ** (pieces - 1)}
    assert evaluate.range_recall([1, 1, 1], [1, 0, 1], **own) == pytest.approx(0.5 * 10 / 14)


@given(cases(), st.integers(0, 15))
def test_vus_pr_equals_its_twin(case, max_buffer):
    labels, _, scores = case
    scores = np.round(scores, 1)  # the twin takes one pass for each distinct threshold
    assert evaluate.vus_pr(labels, scores, max_buffer) == pytest.approx(twins.vus_pr(labels, scores, max_buffer))


def test_vus_pr_takes_250_thresholds_and_a_buffer_longer_than_the_series():
    rng = np.random.default_rng(1)
    for rows, max_buffer in ((600, 4), (12, 40)):
        labels, scores = np.arange(rows) % 50 == 7, rng.random(rows)
        assert evaluate.vus_pr(labels, scores, max_buffer) == pytest.approx(twins.vus_pr(labels, scores, max_buffer))


def test_unscored_rows_rank_last_and_infinite_scores_first():
    labels, scores = [0, 1, 0, 1, 0], [np.nan, np.inf, -5, 2, None]
    assert (
        evaluate.pr_auc(labels, scores) == evaluate.roc_auc(labels, scores) == evaluate.vus_pr(labels, scores, 0) == 1
    )


@given(cases(), st.sampled_from([("standard", 0.11, 1), ("low-fp", 0.22, 1), ("low-fn", 0.11, 2)]))
def test_nab_score_equals_its_twin(case, profile):
    labels, alarms, _ = case
    assert evaluate.nab_score(labels, alarms, profile[0]) == pytest.approx(
        twins.nab_score(labels, alarms, *profile[1:])
    )


@given(cases())
def test_nab_without_a_threshold_takes_the_best_one(case):
    labels, _, scores = case
    scores = np.round(scores, 1)
    best = max(evaluate.nab_score(labels, scores >= threshold) for threshold in [*set(scores), np.inf])
    assert evaluate.nab_corpus_score([(labels, scores)], threshold=None) == pytest.approx(best)


def test_nab_keeps_touching_windows_apart():
    assert evaluate.nab_score([(40, 49), (50, 59)], np.arange(100) == 40) == pytest.approx(50)


@given(cases(), st.integers(0, 8))
def test_event_figures_equal_their_twin(case, tolerance):
    labels, alarms, _ = case
    figures = evaluate.event_figures(labels, alarms, tolerance)
    delays = (figures.found_at - figures.found_from).tolist()
    assert (delays, figures.false_alarms) == twins.event_counts(labels, alarms, tolerance)


def test_an_alarm_inside_a_longer_one_is_matched_on_its_own():
    figures = match((np.array([20]), np.array([25])), (np.array([5, 0]), np.array([6, 22])), rows=30)
    assert (figures.found, figures.false_alarms, figures.delay) == (1, 1, 0)


def test_silence_has_no_precision_and_no_delay():
    figures = evaluate.event_figures([0, 1, 0], [0, 0, 0])
    assert figures.recall == figures.f1 == 0
    assert np.isnan([figures.precision, figures.delay]).all()


@given(st.lists(st.integers(0, 60), max_size=8), st.lists(st.integers(0, 60), max_size=8))
def test_cover_equals_its_twin(truth, found):
    assert evaluate.change_cover(truth, found, 60) == pytest.approx(twins.change_cover(truth, found, 60))


def test_finding_no_change_in_the_nile_scores_as_published():
    annotators = [[], [28], [], [28], [28]]
    assert evaluate.change_f1(annotators, []) == pytest.approx(0.824, abs=5e-4)
    assert evaluate.change_cover(annotators, [], 100) == pytest.approx(0.758, abs=5e-4)


def test_one_detection_answers_one_change_point():
    assert evaluate.change_f1([50, 53], [51]) == pytest.approx(2 * (2 / 3) / (1 + 2 / 3))
    assert evaluate.change_f1([50], [56]) == 0.5
    assert evaluate.change_f1([50], [55]) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: evaluate.f1([0, 1], [0, 1, 0]), "2 labels but 3 alarms"),
        (lambda: evaluate.range_recall([0, 0], [0, 1]), "No label is positive"),
        (lambda: evaluate.vus_pr([], [], 3), "No label is positive"),
        (lambda: evaluate.recall([1, -1], [0, 1]), "row 1 holds -1"),
        (lambda: evaluate.precision([1, 0], [0.7, 0.1]), "alarms must be 0 or 1"),
        (lambda: evaluate.pr_auc([1, 0], [np.nan, np.nan]), "Every score is missing"),
        (lambda: evaluate.roc_auc([1, 1], [1, 2]), "no normal row"),
        (lambda: evaluate.vus_pr([1, 0], [1, 2], -1), "whole number"),
        (lambda: evaluate.vus_pr([1, 0], [1, 2], 10**9), "at most 10,000"),
        (lambda: evaluate.range_recall([1], [1], alpha=2), "between 0 and 1"),
        (lambda: evaluate.range_recall([1], [1], bias="left"), "flat, front, middle, back"),
        (lambda: evaluate.nab_score([(3, 12)], np.zeros(10)), "within the 10 rows"),
        (lambda: evaluate.nab_score([], np.zeros(10)), "No label is positive"),
        (lambda: evaluate.change_cover([120], [], 100), "beyond the 100 rows"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(OffbeatError, match=cause):
        call()
