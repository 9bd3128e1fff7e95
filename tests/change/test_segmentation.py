from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offbeat import OffbeatError
from offbeat.change import Cost, binary, binary_segmentation, exact, pelt, shortlist
from offbeat.change.problem import Problem
from offbeat.change.stretches import halving_savings

COSTS = ["mean", "variance", "linear", "median"]
KINDS = ["steps", "noise", "walk", "counts", "missing", "offset", "mixed scales", "outlier", "constant", "channels"]


def generated(kind, size, seed=0):
    random = np.random.default_rng(seed)
    noise = random.normal(size=size)
    x = noise + random.normal(0, 3, size)[np.cumsum(random.random(size) < 4 / size).clip(max=size - 1)]
    match kind:
        case "noise":
            x = noise
        case "walk":
            x = noise.cumsum()
        case "counts":
            x = random.poisson(np.abs(x - noise)).astype(float)
        case "missing":
            x[random.random(size) < 0.2] = np.nan
        case "offset":
            x += 1e12
        case "mixed scales":
            x[size // 3 : size // 2] += 1e9
        case "outlier":
            x[size // 4] = 1e10
        case "constant":
            x[:] = 0.1
        case "channels":
            x = np.column_stack([x, generated("missing", size, seed + 1), np.full(size, np.nan)])
    return x


def obvious_cost(x, cost):
    """The cost of the rows from start up to stop, straight from its definition."""
    channels = x.reshape(len(x), -1).T

    def one_channel(channel, start, stop):
        rows = start + np.flatnonzero(~np.isnan(channel[start:stop]))
        if len(rows) < 2:
            return 0.0
        values = channel[rows] - channel[rows[0]]
        if cost == "median":
            return np.abs(values - np.median(values)).sum()
        values -= values.mean()
        if cost == "variance":
            gaps = np.diff(np.unique(channel[~np.isnan(channel)]))
            least = np.quantile(gaps, 0.25) ** 2 / 12 if len(gaps) else 1
            return len(rows) * np.log1p(values.var() / least)
        if cost == "linear":
            times = rows - rows.mean()
            values -= times * (times @ values) / (times @ times)
        return values @ values

    return cache(lambda start, stop: sum(one_channel(channel, start, stop) for channel in channels))


def unpruned(problem):
    """Dynamic programming over every start, on a table of every segment's cost."""
    table = problem.costs(np.arange(problem.size + 1), 0, problem.size + 1).astype(np.longdouble)
    best = np.full(problem.size + 1, np.inf, dtype=np.longdouble)
    best[0], changes = 0, {0: []}
    for stop in range(problem.min_size, problem.size + 1):
        totals = (best + table[:, stop])[: stop - problem.min_size + 1]
        start = int(totals.argmin())
        best[stop], changes[stop] = totals[start] + problem.penalty, [*changes[start], start]
    return problem.rows(changes[problem.size][1:])


def assert_optimal(x, penalty, cost, min_size):
    found, expected = pelt(x, penalty, cost, min_size), unpruned(Problem(x, penalty, cost, min_size))
    if found != expected:  # Ties are free to differ.
        ours, theirs = ({*pairwise([0, *changes, len(x)])} for changes in (found, expected))
        measure = obvious_cost(x, cost)
        totals = [sum(measure(*segment) + penalty for segment in only) for only in (ours - theirs, theirs - ours)]
        assert totals[0] <= totals[1] * (1 + 1e-12) + 1e-6
    assert np.diff([0, *found, len(x)]).min() >= min_size


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_cost_matches_its_definition(kind, cost):
    x = generated(kind, 24)
    problem, measure = Problem(x, 1.0, cost, 1), obvious_cost(x, cost)
    edges = [*problem.times, len(x)]
    expected = [[measure(min(a, b), max(a, b)) for b in edges] for a in edges]
    table = problem.costs(np.arange(len(edges)), 0, len(edges))
    np.testing.assert_allclose(table, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("kind", KINDS)
def test_pelt_equals_unpruned_dynamic_programming(kind, cost):
    for penalty, min_size in [(12.0, 1), (3.0, 7), (20.0, 90)]:
        assert_optimal(generated(kind, 600), penalty, cost, min_size)


@given(st.sampled_from(KINDS), st.sampled_from(COSTS), st.integers(0, 999), st.integers(1, 12), st.floats(0.1, 30))
def test_pelt_is_exact_however_deeply_its_stretches_nest(kind, cost, seed, min_size, penalty):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "_BLOCK", 3)
        patch.setattr(exact, "_PARTS", 3)
        patch.setattr(exact, "_STARTS_AT_ONCE", 16)
        assert_optimal(generated(kind, 150, seed), penalty, cost, min_size)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_functional_pruning_is_exact_at_any_penalty(kind):
    for seed, penalty in enumerate([0, 0.01, 0.5, 1, 2, 2, 4, 4, 8, 16, 100, 1e4]):
        assert_optimal(generated(kind, 200, seed), penalty, "mean", 1)


@pytest.mark.parametrize("kind", ["steps", "counts", "walk"])
def test_functional_pruning_skips_no_change_however_brief_or_faint(kind):
    for seed, penalty in enumerate([3, 6, 9, 14, 30] * 2):
        blips = np.random.default_rng(seed).choice([0, 0, 0, 1, -2, 5], 1500).repeat(seed * 3 + 1)
        x = generated(kind, 1500, seed) + blips[:1500]
        changes = [
            pelt(values, penalty) for values in (x, np.column_stack([x, 0 * x]))
        ]  # Two channels go the long way.
        measure = obvious_cost(x, "mean")
        ours, best = (sum(measure(*part) + penalty for part in pairwise([0, *found, len(x)])) for found in changes)
        assert ours == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("sloped", [False, True])
@pytest.mark.parametrize("kind", ["steps", "walk", "missing", "channels"])
def test_a_shortlist_comes_close_to_the_best_segmentation(kind, sloped, monkeypatch):
    monkeypatch.setattr(shortlist, "EXACT_UP_TO", 0)
    monkeypatch.setattr(shortlist, "_GRID", 8)
    x, cost = generated(kind, 1000).reshape(1000, -1), "linear" if sloped else "mean"
    found = shortlist.Shortlisting(x, sloped=sloped).changes(np.full(x.shape[1], 40.0), 1.0)
    measure, best = obvious_cost(x, cost), pelt(x, 40, cost)
    ours, least = (sum(measure(*part) + 40 for part in pairwise([0, *rows, len(x)])) for rows in (found, best))
    assert found == best or (kind == "walk" and ours < 1.05 * least)


@pytest.mark.parametrize("cost", ["mean", "linear"])
def test_halving_savings_match_their_definition(cost):
    x, savings = generated("missing", 43), np.zeros(44)
    halving_savings(x, np.arange(43), cost == "linear", savings)
    measure = obvious_cost(x, cost)

    def most(middle):
        half = middle & -middle
        own = measure(middle - half, middle + half) - measure(middle - half, middle) - measure(middle, middle + half)
        return max(own, most(middle - half // 2), most(middle + half // 2)) if half > 1 else own

    assert savings[1:-1] == pytest.approx([most(middle) for middle in range(1, 43)], abs=1e-9)


def test_binary_segmentation_that_only_peels_gives_way_to_the_exact_search(monkeypatch):
    x = 4 * np.sin(np.arange(4000) / 4) + generated("noise", 4000)
    assert binary_segmentation(x, 15) != pelt(x, 15)
    monkeypatch.setattr(binary, "_FREE_ROWS", 0)
    assert binary_segmentation(x, 15) == pelt(x, 15)


def test_binary_segmentation_refuses_values_whose_squares_overflow():
    assert binary_segmentation([0, 0, 1e30, 1, 1, 1, 5, 5, 5], 2) == [2, 3, 6]
    with pytest.raises(OffbeatError, match="too wide a range"):
        binary_segmentation([0, 0, 1e200, 1, 1, 1, 5, 5, 5], 2)


def test_rounding_errors_are_not_the_resolution_of_the_variance_cost():
    readings = np.round(generated("noise", 600) * np.repeat([1, 5], 300), 1)
    assert pelt(np.diff(readings.cumsum(), prepend=0), 40, "variance", 5) == pelt(readings, 40, "variance", 5) != []
    assert pelt(np.sin(np.arange(20_000) * np.pi / 6), 40, "variance", 24) == []


def test_a_noiseless_trend_is_too_much_for_functional_pruning_but_still_exact():
    assert_optimal(np.arange(1200.0) ** 1.1, 1e8, "mean", 1)


def test_a_huge_outlier_does_not_drown_later_changes():
    x = np.random.default_rng(0).normal(size=900) + np.repeat([0, 2, 0], 300)
    later = pelt(x, 20, min_size=5)
    x[50] = 1e12
    assert pelt(x, 20, min_size=5)[2:] == later == pytest.approx([300, 600], abs=5)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("kind", ["steps", "walk", "missing", "offset", "mixed scales", "constant", "channels"])
def test_binary_segmentation_takes_the_best_split_each_time(kind, cost):
    x, penalty, min_size = generated(kind, 50), 6.0, 3
    measure = obvious_cost(x, cost)
    edges = [*np.flatnonzero(~np.isnan(x.reshape(len(x), -1)).all(axis=1)), len(x)]

    def assert_greedy(edges, changes):
        start, stop = edges[0], edges[-1]
        saved = {at: measure(start, stop) - measure(start, at) - measure(at, stop) for at in edges[min_size:-min_size]}
        if not changes:
            assert max(saved.values(), default=0) <= penalty
            return
        at = max(changes, key=lambda change: saved[change])
        assert saved[at] == pytest.approx(max(saved.values()))
        assert saved[at] > penalty
        assert_greedy([edge for edge in edges if edge <= at], [change for change in changes if change < at])
        assert_greedy([edge for edge in edges if edge >= at], [change for change in changes if change > at])

    assert_greedy(edges, binary_segmentation(x, penalty, cost, min_size))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("cost", "model"), [("mean", "l2"), ("median", "l1"), ("variance", "normal")])
@pytest.mark.parametrize(("ours", "theirs"), [(pelt, "Pelt"), (binary_segmentation, "Binseg")])
def test_agrees_with_ruptures(ours, theirs, cost, model):
    theirs = getattr(pytest.importorskip("ruptures", reason="It has no release for this Python."), theirs)
    x = np.random.default_rng(3).normal(size=120) + np.repeat([0, 4, -1, 3], 30)
    assert ours(x, 12, cost, 4) == theirs(model=model, min_size=4, jump=1).fit(x).predict(pen=12)[:-1] != []


@pytest.mark.parametrize("search", [pelt, binary_segmentation])
def test_a_cost_of_your_own(search):
    class Poisson(Cost):
        def __init__(self, values, times):
            self.sums = np.append(0, values.cumsum())

        def add(self, anchors, first, table):
            others = np.arange(first, first + table.shape[1])
            events, rows = abs(self.sums[others] - self.sums[anchors, None]), abs(others - anchors[:, None])
            table -= 2 * events * np.log(np.maximum(events, 1) / np.maximum(rows, 1))

    x = np.random.default_rng(0).poisson(np.repeat([0.2, 3, 0.2], 400))
    assert search(x, 20, Poisson) == pytest.approx([400, 800], abs=3)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("search", [pelt, binary_segmentation])
def test_nothing_to_split(search, cost):
    for x in [[], [1.0], [np.nan] * 9, [0.1] * 300]:
        assert search(x, 1, cost) == []


@pytest.mark.parametrize("search", [pelt, binary_segmentation])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2, 3], 1, "mean", 4), "series has only 3"),
        (([1, 2, 3], 1, "mean", 0), "min_size must"),
        (([1, 2, 3], -1), "penalty must"),
        (([1, 2, 3], np.nan), "penalty must"),
        (([1, 2, 3], 1, "l2"), "mean, variance, linear, median"),
        (([0, 0, 1, 1e30, 2, 0], 1, "linear"), "too wide a range"),
        (([0, 0, 1, 1e300, 2, 0], 1, "variance"), "too wide a range"),
    ],
)
def test_bad_input_is_named(search, arguments, message):
    with pytest.raises(OffbeatError, match=message):
        search(*arguments)
