from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from offbeat.report.thinning import BREAK, thinned


def drawn(values, details=(), budget=2000, positions=None):
    return thinned(np.arange(float(len(values))) if positions is None else positions, values, details, budget)


def test_a_million_rows_keep_their_extremes_and_every_row_around_events():
    values = np.random.default_rng(0).normal(size=1_000_003)
    values[[17, 654_321]] = -40, 40
    rows = drawn(values, [(500_000, 500_300), (999_900, 1_000_003)])
    assert len(rows) <= 2000
    assert {0, 17, 654_321, *range(500_000, 500_300), *range(999_900, 1_000_003)} <= set(rows)


def test_missing_and_absent_rows_break_the_line():
    positions = np.delete(np.arange(40.0), 30)
    values = np.ones(39)
    values[10:13] = np.nan
    assert drawn(values, positions=positions).tolist() == [*range(10), BREAK, *range(13, 30), BREAK, *range(30, 39)]


def test_weekends_and_long_months_are_no_breaks():
    days = np.arange("2024-01-01", "2025-01-01", dtype="M8[D]")
    for times in days[np.is_busday(days)], np.arange("2020-01", "2025-01", dtype="M8[M]").astype("M8[D]"):
        assert BREAK not in drawn(np.ones(times.size), positions=times.astype(float))


def test_rows_that_are_often_absent_break_the_line_and_uneven_ones_do_not():
    random = np.random.default_rng(0)
    positions = np.flatnonzero(random.random(1000) > 0.3).astype(float)
    breaks = drawn(np.ones(positions.size), positions=positions).tolist().count(BREAK)
    assert breaks == np.count_nonzero(np.diff(positions) > 1)
    assert BREAK not in drawn(np.ones(1000), positions=np.cumsum(random.uniform(0.2, 1.8, 1000)))


def test_a_wide_hole_keeps_its_edges_among_many_narrow_ones():
    values = np.random.default_rng(0).normal(size=200_000)
    values[::10] = values[100_000:110_000] = np.nan
    rows = drawn(values, [(5_001, 5_020)]).tolist()
    assert rows[rows.index(99_999) :][:3] == [99_999, BREAK, 110_001]
    assert rows[rows.index(5_009) :][:3] == [5_009, BREAK, 5_011]


@given(st.integers(0, 5000), st.floats(0, 1), st.integers(0, 30), st.integers(0, 2**16))
def test_rows_are_in_order_present_within_the_budget_and_never_joined_across_a_hole(size, missing, events, seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random(size) < missing, np.nan, random.normal(size=size))
    rows = drawn(values, np.sort(random.integers(0, size + 1, (events, 2))).tolist(), budget=400)
    joined = [pair for pair in pairwise(rows) if BREAK not in pair]
    assert not any(np.isnan(values[first:last]).any() for first, last in joined)
    rows = rows[rows != BREAK]
    assert (np.diff(rows) > 0).all()
    assert np.isfinite(values[rows]).all()
    assert len(rows) <= 600
    if np.isfinite(values).any():
        assert {np.nanargmin(values), np.nanargmax(values)} <= set(rows)
