import contextlib
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offbeat import OffbeatError
from offbeat._core import durations
from offbeat._core.budget import Budget, live_default
from offbeat._core.durations import DAY, HOUR, MINUTE, MONTH, SECOND, WEEK, YEAR

UNITS = {"ms": 1000, "s": SECOND, "min": MINUTE, "m": MINUTE, "Hours": HOUR, "d": DAY, "weeks": WEEK, "mo": MONTH}
PIECES = [*"0159./ -,_eM²٣\n\x00", "per", "week", "points", "series", "h", "inf", "nan", "1e999", "9" * 400]
noise = st.one_of(st.text(max_size=20), st.lists(st.sampled_from(PIECES), max_size=8).map("".join))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1/week", 2016),
        ("3/day", 96),
        ("1/4weeks", 8064),
        (" 2 per 1h30m ", 9),
        ("0.5 events per Day", 576),
        ("1/5000 points", 5000),
        ("1 in 10,000 rows", 10_000),
        ("1/1e6points", 1e6),
        ("0.2/series", 500),
    ],
)
def test_rows_per_event_at_five_minutes(text, rows):
    assert Budget.parse(text).rows_per_event(5 * MINUTE, rows=100) == pytest.approx(rows)


@pytest.mark.parametrize(
    "text", ["", "week", "1", 1, "1/", "0/day", "-1/day", "1/0 points", "1/5000", "1,5/day", "1/3M"]
)
def test_malformed_budgets_are_named(text):
    with pytest.raises(OffbeatError, match="budget"):
        Budget.parse(text)


def test_budgets_that_do_not_suit_the_rows():
    with pytest.raises(OffbeatError, match="needs dates"):
        Budget.parse("1/week").rows_per_event(None)
    with pytest.raises(OffbeatError, match="no end"):
        Budget.parse("1/series").rows_per_event(MINUTE)


@pytest.mark.parametrize(("step", "rows"), [(MINUTE, 10_080), (HOUR, 200), (YEAR, 200), (None, 10_000)])
def test_live_default(step, rows):
    assert live_default(step).rows_per_event(step) == rows


@given(st.lists(st.tuples(st.integers(1, 999), st.sampled_from(["", " "]), st.sampled_from(list(UNITS))), min_size=1))
def test_durations_add_up(parts):
    text = " ".join(f"{count}{space}{unit}" for count, space, unit in parts)
    assert durations.parse(text) == sum(count * UNITS[unit] for count, _, unit in parts)


@given(st.floats(0, 16))
def test_a_described_duration_reads_back(exponent):
    length = round(10**exponent)
    assert durations.parse(durations.describe(length).replace(",", "")) == pytest.approx(length, rel=0.006)


@settings(max_examples=500)
@given(noise)
def test_any_text_is_a_duration_or_is_refused(text):
    with contextlib.suppress(OffbeatError):
        assert 1 <= durations.parse(text) <= durations.LONGEST


@settings(max_examples=500)
@given(st.sampled_from(["", "1/", "2 per "]), noise)
def test_any_text_is_a_budget_or_is_refused(start, rest):
    with contextlib.suppress(OffbeatError):
        assert 0 <= Budget.parse(start + rest).threshold(MINUTE, 1000) < math.inf
