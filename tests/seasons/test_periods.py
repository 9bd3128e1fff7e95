"""Which seasons are found, and the profile against a slow twin."""

import numpy as np
import pytest
from hindsight_series import CLEAN, DAY, WEEK

from offbeat.seasons import find_periods
from offbeat.seasons.cycles import REACH, other_cycles


@pytest.mark.parametrize("calendar", [(), (12.0, DAY, WEEK)])
@pytest.mark.parametrize(
    ("kind", "periods"),
    [("daily", (DAY,)), ("rising", (DAY,)), ("weekdays", (DAY, WEEK)), ("heavy tails", ()), ("autocorrelated", ())],
)
def test_none_one_or_several(kind, periods, calendar):
    assert find_periods(CLEAN[kind](np.random.default_rng(0), 8 * WEEK), calendar) == periods


def test_two_seasons_that_do_not_divide_and_one_of_no_whole_length():
    rows = np.arange(6000)
    values = (
        np.sin(2 * np.pi * rows / 17.4) + np.sin(2 * np.pi * rows / 250) + np.random.default_rng(0).normal(0, 0.3, 6000)
    )
    assert find_periods(values) == pytest.approx((17.4, 250), rel=0.01)


def test_random_walks_seldom_seem_seasonal():
    rng = np.random.default_rng(0)
    assert sum(bool(find_periods(rng.normal(size=rows).cumsum())) for rows in [100, 500, 3000] * 30) <= 5


@pytest.mark.parametrize("period", [2.0, 7.5, 300.0])
@pytest.mark.parametrize("outvote", [False, True])
def test_other_cycles_equal_their_twin(period, outvote):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(700) < 0.2, np.nan, rng.normal(size=700))
    slow = []
    for row, own in enumerate(values):
        others = [row + side * round(cycle * period) for cycle in range(1, 2 * REACH + 1) for side in (-1, 1)]
        votes = [values[other] for other in others if 0 <= other < 700 and not np.isnan(values[other])][: 2 * REACH]
        if outvote:
            votes += [extra for extra in (own, 0.0) if not np.isnan(extra)][: max(3 - len(votes), 0)]
        slow.append(np.mean(sorted(votes)[len(votes) // 3 : len(votes) - len(votes) // 3] or 0.0))
    assert other_cycles(values, period, outvote) == pytest.approx(slow)


def test_large_steps_do_not_shift_the_length_of_a_season():
    rows = np.arange(6000)
    values = 5 * np.sin(2 * np.pi * rows / 288) + np.random.default_rng(0).normal(size=6000)
    assert find_periods(values + np.repeat([0, 14, 35, 21], 1500)) == (pytest.approx(288, abs=1),)
