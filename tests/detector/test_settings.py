"""The options that the default method honours itself, and that no input breaks it."""

import numpy as np
import pytest
from hindsight_series import CLEAN, DAY, WEEK, daily, judged, told
from hypothesis import given
from hypothesis import strategies as st

AT = 2 * WEEK


@pytest.fixture
def up_and_down():
    values = daily(np.random.default_rng(0))
    values[[1000, 5000]] += 20, -60
    return values


@pytest.fixture
def shifted():
    values = daily(np.random.default_rng(0))
    values[AT:] += 5
    return values


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, [1000, 5000]),
        ({"direction": "up"}, [1000]),
        ({"direction": "down"}, [5000]),
        ({"min_change": 30}, [5000]),
        ({"min_share": 0.2}, [5000]),
        ({"min_share": 0.5}, []),
    ],
)
def test_direction_and_least_change(up_and_down, options, rows):
    assert [found.first for found in judged(up_and_down, **options).findings] == rows


def test_a_given_period_replaces_the_search(up_and_down):
    assert judged(up_and_down).periods == (DAY,)
    assert judged(up_and_down, periods=(WEEK,)).periods == (WEEK,)
    assert judged(up_and_down, periods=()).periods == ()


def test_by_default_a_change_becomes_the_new_normal(shifted):
    verdict = judged(shifted, 1e5)
    assert [found.open for found in verdict.findings] == [False]
    assert verdict.score[AT + DAY :].max() < 5


@pytest.mark.parametrize("options", [{"hold": True}, {"reference": WEEK}])
def test_a_held_change_stays_open_and_lets_other_events_through(shifted, options):
    shifted[9000] += 40
    verdict = judged(shifted, 1e5, **options)
    assert told(verdict) == [("change", AT, len(shifted) - 1), ("point", 9000, 9000)]
    assert verdict.findings[0].open
    assert verdict.score[AT] >= 5 > verdict.score[: AT - DAY].max()


def test_under_hold_every_row_of_a_change_reaches_the_threshold(shifted):
    assert judged(shifted, 1e5, hold=True).score[AT:].min() >= 5


def test_a_held_change_ends_when_it_is_undone(shifted):
    shifted[AT + WEEK :] -= 5
    verdict = judged(shifted, hold=True)
    assert told(verdict) == [("collective", AT, AT + WEEK - 1)]
    assert not verdict.findings[0].open


edits = st.tuples(st.floats(0, 1), st.floats(0, 1), st.sampled_from([np.nan, 0.0, 50.0, -1e9, 1e300]))


@pytest.mark.filterwarnings("error")
@given(st.sampled_from(list(CLEAN)), st.integers(8, 1500), st.lists(edits, max_size=3), st.floats(0, 1), st.booleans())
def test_every_value_gets_a_verdict_and_every_event_lies_on_values(kind, rows, edits, reference, hold):
    values = CLEAN[kind](np.random.default_rng(rows), rows)
    for start, share, value in edits:
        values[8 + int(start * rows) :][: 1 + int(share**3 * rows)] = value
    verdict = judged(values, 50, reference=int(reference * rows), hold=hold)
    present = ~np.isnan(values)
    assert np.array_equal(np.isfinite(verdict.score), present)
    assert np.all(verdict.lower <= verdict.upper)
    for found in verdict.findings:
        assert found.first <= found.peak <= found.last
        assert present[[found.first, found.peak, found.last]].all()
        assert "nan" not in found.reason


def test_threads_do_not_change_the_verdict(up_and_down):
    alone, shared = (judged(up_and_down, threads=threads) for threads in (1, 3))
    assert np.array_equal(alone.score, shared.score)
    assert alone.findings == shared.findings


def test_a_level_of_zero_is_told_as_zero():
    (found,) = judged(np.repeat([29.3, 0.0], [700, 300])).findings
    assert found.reason == "level fell from 29.3 to 0"


def test_a_huge_code_for_no_reading_is_told_as_it_is_and_hides_no_other_change():
    values = np.repeat([1, 0, -3.4e38], [500, 1465, 35])
    reasons = [found.reason for found in judged(values).findings]
    assert reasons == ["level fell from 1 to 0", "level fell from 0 to -3.4e+38"]
