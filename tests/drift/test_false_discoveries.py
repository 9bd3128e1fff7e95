"""Simulations that bound the false discovery rate, and the tests against SciPy."""

import numpy as np
import pytest
from scipy import signal, stats

from offbeat.change import Cusum
from offbeat.drift import compare
from offbeat.drift.dating import _highest_climb
from offbeat.drift.dependence import inflation
from offbeat.drift.significance import Moments, count_test, mean_test, q_values

RATE = 0.1


def autoregressive(rng, rows, memory):
    return signal.lfilter([1], [1, -memory], rng.normal(size=rows + 500))[500:]


def in_runs(rng, rows):
    return np.repeat(rng.choice(list("abcdef"), rows), rng.geometric(0.1, rows))[:rows]


INDEPENDENT = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "skewed": lambda rng, rows: rng.lognormal(0, 2, rows),
    "ties": lambda rng, rows: rng.poisson(8, rows),
    "mostly zero": lambda rng, rows: (rng.random(rows) < 0.05) * rng.exponential(size=rows),
    "flags": lambda rng, rows: rng.random(rows) < 0.02,
    "rare categories": lambda rng, rows: np.char.add("c", rng.zipf(1.6, rows).astype(str)),
    "even categories": lambda rng, rows: rng.choice(list("abcdefgh"), rows),
    "gaps": lambda rng, rows: np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
}
DEPENDENT = {
    "short memory": lambda rng, rows: autoregressive(rng, rows, 0.5),
    "long memory": lambda rng, rows: autoregressive(rng, rows, 0.95),
    "faint memory": lambda rng, rows: 0.1 * autoregressive(rng, rows, 0.95) + rng.normal(size=rows),
    "seasonal": lambda rng, rows: np.sin(np.arange(rows) / 20 + 7 * rng.random()) + rng.normal(0, 0.3, rows),
    "runs": in_runs,
    "outages": lambda rng, rows: np.where(autoregressive(rng, rows, 0.9) > 2.5, np.nan, rng.random(rows)),
}


def tables(rng, kinds, before, after):
    columns = {name: draw(rng, before + after) for name, draw in kinds.items()}
    return ({name: cells[part] for name, cells in columns.items()} for part in (slice(before), slice(before, None)))


@pytest.mark.parametrize(
    ("kinds", "before", "after"),
    [(INDEPENDENT, 12, 12), (INDEPENDENT, 150, 150), (INDEPENDENT, 1000, 15), (INDEPENDENT, 25, 1000)]
    + [(DEPENDENT, 2000, after) for after in (200, 2000)],
    ids=lambda value: value if isinstance(value, int) else next(iter(value)),
)
def test_tables_that_do_not_differ_rarely_drift(kinds, before, after):
    """With nothing to find, the false discovery rate is the chance of any discovery. No effect is too small here."""
    rng, runs = np.random.default_rng(0), 60
    wrong = sum(bool(compare(*tables(rng, kinds, before, after), fdr=RATE, min_effect=0).drifted) for _ in range(runs))
    assert wrong <= stats.binom.ppf(0.975, runs, RATE)


def test_among_real_drifts_the_share_of_false_ones_keeps_to_the_rate():
    rng, shares, found = np.random.default_rng(0), [], []
    for _ in range(20):
        before, after = ({f"x{index}": rng.normal(size=300) for index in range(40)} for _ in range(2))
        real = {f"x{index}" for index in range(10)}
        drifted = set(compare(before, after | {name: after[name] + 0.4 for name in real}, fdr=RATE).drifted)
        shares.append(len(drifted - real) / max(len(drifted), 1))
        found.append(len(drifted & real) / len(real))
    assert np.mean(shares) <= RATE
    assert np.mean(found) > 0.9


def test_the_rate_holds_over_all_windows_together():
    rng, runs = np.random.default_rng(0), 40
    wrong = sum(bool(compare(rng.normal(size=(1200, 2)), window=100, fdr=RATE).drifted) for _ in range(runs))
    assert wrong <= stats.binom.ppf(0.975, runs, RATE)


def test_dependent_rows_would_drift_all_the_time_if_taken_as_independent():
    rng = np.random.default_rng(0)
    assert sum(bool(compare(*tables(rng, DEPENDENT, 2000, 200), independent=True).drifted) for _ in range(10)) >= 9


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_inflation_is_that_of_the_theory(memory):
    rng = np.random.default_rng(0)
    levels = np.linspace(-4, 4, 200) / np.sqrt(1 - memory**2)
    cells = (np.digitize(autoregressive(rng, 20_000, memory), levels[1:]).astype(np.uint8) for _ in range(20))
    mean = np.mean([inflation(each, levels[None]) for each in cells])
    assert mean == pytest.approx((1 + memory) / (1 - memory), rel=0.15)


def test_the_start_is_where_a_cusum_last_left_zero():
    for seed in range(20):
        x = np.random.default_rng(seed).normal(size=300).round() + (np.arange(300) >= 10 * seed)
        sums = Cusum(k=0.5, h=1e9, direction="up").update(x)
        peak = sums.statistic.argmax()
        assert _highest_climb(x, 1.0) == (sums.start[peak], peak + 1)


def test_the_tests_agree_with_scipy():
    rng = np.random.default_rng(0)
    p = rng.random(50) ** 3
    assert q_values(p) == pytest.approx(stats.false_discovery_control(p))
    x = rng.normal(size=5000)
    assert mean_test(Moments.of(x), Moments.of(x + 0.03), 1).p == pytest.approx(
        stats.ttest_ind(x, x + 0.03).pvalue, 1e-3
    )
    # Each of the two parts is doubled, and the exact one again for each of the two cells.
    counts = np.array([[500, 500], [560, 440]])
    assert count_test(*counts, 1)[0].p == pytest.approx(2 * stats.chi2_contingency(counts, correction=False).pvalue)
    assert count_test(np.array([1000, 0]), np.array([992, 8]), 1)[0].p == pytest.approx(
        4 * stats.binomtest(8, 8).pvalue
    )
