"""The tail against the laws that its peaks were drawn from."""

import numpy as np
import pytest
from scipy import stats

from offbeat._core.compiled import kernel
from offbeat.detector.calibration.tail import BAND_RARITY, KEPT, TAIL, band_edge, offer, rarity, refit

ROWS, FREEDOM, POWER_LAW = 20_000, 1e6, 2.0


@kernel
def learn(tail, values):
    """Each value is an excursion of its own."""
    for row, value in enumerate(values):
        offer(tail, value, row, row + 1.0, FREEDOM)
        if row % 100 == 99:
            refit(tail, row + 1.0, tail.excursions, 1.0, POWER_LAW)


@kernel
def rarity_of(tail, value):
    return rarity(tail, value, FREEDOM)


@kernel
def edge_of(tail):
    return band_edge(tail, FREEDOM, 0.0)


def fitted(values, own=False):
    tail = np.zeros(1, TAIL).view(np.recarray)[0]
    tail.own = own
    learn(tail, values)
    return tail


@pytest.mark.parametrize("law", [stats.norm(), stats.laplace(), stats.t(5)], ids=["normal", "laplace", "t"])
@pytest.mark.parametrize("own", [False, True], ids=["live", "looking back"])
@pytest.mark.parametrize("rows_per_peak", [1000, 10_000])
def test_a_tail_predicts_the_law_that_it_was_drawn_from(law, own, rows_per_peak, request):
    if own and law.dist.name == "t" and rows_per_peak == 10_000:
        request.applymarker(pytest.mark.xfail(reason="a power law's highest peaks pass for incidents", strict=True))
    rng, level = np.random.default_rng(6), law.isf(1 / rows_per_peak)
    rarities = [rarity_of(fitted(law.rvs(ROWS, random_state=rng), own), level) for _ in range(50)]
    assert np.median(rarities) == pytest.approx(np.log(rows_per_peak), rel=0.12)


def test_the_edge_of_the_band_is_the_inverse_of_rarity():
    tail = fitted(np.random.default_rng(7).gamma(4, 0.5, 5000))
    assert tail["base"] > 0
    assert rarity_of(tail, edge_of(tail)) == pytest.approx(BAND_RARITY)


def test_a_higher_value_is_always_rarer():
    tail = fitted(np.random.default_rng(8).standard_t(5, ROWS))
    assert np.all(np.diff([rarity_of(tail, value) for value in np.logspace(-2, 100, 5000)]) >= 0)
    assert rarity_of(tail, 1e100) > rarity_of(tail, 1e50) > rarity_of(tail, 100.0) > np.log(ROWS)


def test_the_highest_peaks_are_kept_but_for_one_that_stands_apart():
    values = np.random.default_rng(9).normal(size=ROWS)
    highest = np.argsort(-values)[:KEPT]
    tail = fitted(np.append(values, 50.0))
    assert tail.born.tolist() == highest.tolist()
    assert np.exp(tail.peaks) == pytest.approx(values[highest])
