"""The kernels against slow, obvious twins."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from offbeat._core.compiled import kernel
from offbeat.detector.baseline.history import CELL, RING, place_in_months
from offbeat.detector.baseline.seasons import BALLOT, MOST_VOTES, SEASON, vote
from offbeat.detector.baseline.transform import KNEES, TRANSFORM, backward, choose, forward, start_transform, steepness
from offbeat.detector.events.extent import EARLIER_ODDS, GAP_STEPS, MOMENT, RECENT_ROWS, WANDERING, onset
from offbeat.detector.scores.relations import FIRST_FIT, HEAD, RIDGE, learn_relations, relations_size
from offbeat.detector.scores.signals import FAST, SLOW
from offbeat.detector.scores.states import EXEMPLARS, FRESH, GAINS, STATES, distance
from offbeat.detector.scores.windows import descriptions, evidence, heights
from offbeat.detector.scores.windows.neighbours import Search

VALUES = np.random.default_rng(0).normal(size=1500).cumsum() / 10
SUMS = np.r_[0.0, np.cumsum(VALUES)]


def slow_outlines(starts, length):
    pooled = np.array([VALUES[start : start + length].reshape(min(length, 16), -1).mean(axis=1) for start in starts])
    return pooled - pooled.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("length", [8, 64])
def test_outlines(length):
    starts = np.array([0, 7, 1000])
    plain = slow_outlines(starts, length)
    scaled = plain / np.sqrt(np.mean(plain**2, axis=1, keepdims=True) + 0.01)
    assert descriptions.outlines(SUMS, starts, length, 0.0) == pytest.approx(plain, abs=1e-5)
    assert descriptions.outlines(SUMS, starts, length, 0.1) == pytest.approx(scaled, abs=1e-5)


def test_statistics():
    padded = np.pad(VALUES, 1, mode="edge")
    slopes, bends = np.abs(np.diff(padded))[:-1], np.abs(np.diff(padded, 2))
    for length, fast in zip([8, 16, 32], descriptions.statistics(VALUES, [8, 16, 32]), strict=True):
        value, slope, bend = (sliding_window_view(part, length)[:: length // 4] for part in (VALUES, slopes, bends))
        slow = [
            value.mean(1),
            value.min(1),
            value.max(1),
            value.std(1),
            slope.mean(1),
            bend.mean(1),
            slope.max(1),
            bend.max(1),
        ]
        assert fast == pytest.approx(np.transpose(slow), abs=1e-9)


@pytest.mark.parametrize("length", [8, 64])
def test_nearest_neighbours_never_overlap(length):
    starts, others = np.arange(0, 1400, length // 4), np.arange(0, 1400, 3)
    search = Search(length, len(starts), lambda rows: descriptions.outlines(SUMS, rows, length, 0.0))
    distances, neighbours = search.nearest(others)
    table = np.linalg.norm(slow_outlines(starts, length)[:, None] - slow_outlines(others, length), axis=2)
    table[np.abs(starts[:, None] - others) < length] = np.inf
    assert distances == pytest.approx(table.min(axis=1), rel=0.005, abs=1e-3)
    assert table[np.arange(len(starts)), neighbours // 3] == pytest.approx(distances, rel=0.005, abs=1e-3)


def test_a_coarse_curve_is_interpolated_onto_a_fine_one():
    fine, coarse = VALUES[:41].copy(), VALUES[100:120]
    slow = fine + np.interp(np.arange(41), 2 * np.arange(20) + 0.5, coarse)
    evidence._spread_onto(fine, coarse)
    assert fine == pytest.approx(slow)


def test_a_stretch_has_the_mean_height_of_the_windows_over_it():
    values = np.where(np.arange(77) % 9 == 4, np.nan, VALUES[:77])
    height, peaks = np.empty(80), np.empty(heights.PARTS)
    heights._heights(values, 0.3, height, peaks)
    slow = sliding_window_view(np.pad(np.nan_to_num(values - 0.3), 3, mode="edge"), 4).mean(axis=1)
    assert height == pytest.approx(slow)
    assert peaks == pytest.approx(slow.reshape(heights.PARTS, -1).max(axis=1))


def blank(dtype):
    return np.zeros(1, dtype).view(np.recarray)[0]


def test_a_day_is_placed_in_its_month_as_numpy_dates_it():
    days = np.arange("1890-03-01", "2110-03-01", dtype="datetime64[D]")
    months = days.astype("datetime64[M]")
    since_first, until_next = (days - months).astype(int), (months + 1 - days).astype(int)
    slow = 31 * (months - np.datetime64("0000-03")).astype(int) + np.where(
        since_first < 25, since_first, 31 - until_next
    )
    assert [place_in_months(day) for day in days.astype(int).tolist()] == slow.tolist()


@kernel
def hold_vote(season, ring, cells, foresees, ballot):
    vote(season, ring, cells, ring.slot, foresees, ballot)


def slow_vote(values, flags, drifts, weights):
    """From each cycle's values, the nearest cycle first: the trimmed mean, the votes, and those left out."""
    present = ~np.isnan(values)
    reached = np.array([present[:nearer].sum() < len(values) for nearer in range(len(values))])
    asked = present & reached[:, None]
    barred = asked & flags if (asked & flags).sum() <= 0.8 * asked.sum() else np.zeros_like(flags)
    votes = np.sort(values[asked & ~barred]) - np.average(drifts[reached], weights=weights[reached])
    trim = 2 if len(votes) >= 7 else 1 if len(votes) >= 3 else 0
    return votes[trim : len(votes) - trim].mean(), votes, barred.sum()


@pytest.mark.parametrize("foresees", [False, True])
@pytest.mark.parametrize("voters", [2, 5, 8, MOST_VOTES])
@pytest.mark.parametrize("flagged_share", [0, 0.3, 1])
def test_a_vote_is_a_trimmed_mean_of_the_nearest_cycles_outside_events_less_the_drift(foresees, voters, flagged_share):
    rng, period, slot, cells = np.random.default_rng(0), 10.3, 1000, np.zeros(400, CELL)
    season, ring, ballot = blank(SEASON), blank(RING), blank(BALLOT)
    ring.cells, ring.slot, ring.cell, ring.oldest, ring.newest = 400, slot, slot % 400, slot - 200, slot + 199
    season.period, season.voters, season.trend = period, voters, 0.2
    lags = np.floor(period * np.arange(1, voters + 1) + 0.5).astype(int)
    places = (slot + np.outer(lags, [-1, 1][: 1 + foresees])) % 400
    for _ in range(20):
        cells["value"], cells["flagged"] = rng.normal(size=400), rng.random(400) < flagged_share
        cells["value"][places[1:][rng.random(places[1:].shape) < 0.1]] = np.nan
        season.offsets, season.looks = rng.normal(size=2 * MOST_VOTES), rng.integers(1, 6, 2 * MOST_VOTES)
        offsets = season.offsets.reshape(2, -1).T[:voters, : 1 + foresees]
        drifts = offsets[:, 0] - season.trend * np.arange(1, voters + 1)
        weights = np.minimum(season.looks[:voters] + 1e-3, period / 4)
        centre, votes, barred = slow_vote(cells["value"][places] + offsets, cells["flagged"][places], drifts, weights)
        hold_vote(season, ring, cells, foresees, ballot)
        assert (ballot.votes, ballot.flagged) == (len(votes), barred)
        reach = votes[[1, -2] if len(votes) >= 3 else [0, -1]]
        assert (ballot.centre, ballot.low, ballot.high, ballot.top) == pytest.approx((centre, *reach, votes[-1]))


@kernel
def distance_from(memory, value, row):
    return distance(memory, value, row)


@pytest.mark.parametrize("row", [40, 1000])
def test_a_state_is_as_far_as_the_nearest_exemplar_of_another_episode(row):
    rng, memory, fresh = np.random.default_rng(0), blank(STATES), min(FRESH, row // 4)
    assert distance_from(memory, 0.5, row) == -1
    memory.means, memory.exemplars = rng.normal(size=len(GAINS)), rng.normal(size=memory.exemplars.shape)
    memory.rows = born = rng.integers(1, 2 * row, EXEMPLARS) * rng.integers(-1, 2, EXEMPLARS)
    vouches = np.where(born > 0, np.abs(row - born) > fresh, (born < 0) & (row > fresh - born))
    for value in 3 * rng.normal(size=50):
        state = memory.means + np.array(GAINS) * (value - memory.means)
        slow = np.linalg.norm(memory.exemplars.T - state, axis=1)
        assert distance_from(memory, value, row) == pytest.approx(slow[vouches].min(), rel=1e-5)
        assert memory.nearest == pytest.approx(slow[born != 0].min(), rel=1e-5)


@kernel
def learn_rows(state, rows):
    for row in rows:
        for channel in range(len(row)):
            state[HEAD + channel] = row[channel]
        learn_relations(state, len(row))


@pytest.mark.parametrize("channels", [1, 2, 7, 37])
def test_the_relations_are_the_inverse_of_the_ridged_correlations(channels):
    rng, state = np.random.default_rng(0), np.zeros(relations_size(channels), np.float32)
    rows = (0.8 * rng.normal(size=(FIRST_FIT, 1)) + 0.5 * rng.normal(size=(FIRST_FIT, channels))).clip(-4, 4)
    rows[:, -1] = rows[:, 0]
    learn_rows(state, rows)
    sums = rows.T @ rows
    sizes = np.sqrt(np.diag(sums) + 1)
    correlation = sums / np.outer(sizes, sizes) / (1 + RIDGE + channels / len(rows))
    np.fill_diagonal(correlation, 1)
    assert state[-(channels**2) :].reshape(channels, -1) == pytest.approx(np.linalg.inv(correlation), abs=1e-3)


@kernel
def onset_in(recent, newest, available, source, side, step):
    return onset(recent, newest, available, source, side, step)


def explained(signal, shape):
    """The squares that a multiple of the shape explains, if that multiple is positive."""
    return max(signal[-len(shape) :] @ shape, 0) ** 2 / (shape @ shape)


@pytest.mark.parametrize("source", [FAST, SLOW])
@pytest.mark.parametrize("side", [-1.0, 1.0])
@pytest.mark.parametrize(
    "fault", [[9], [0, 3, 5], np.full(30, 2), np.linspace(0, 5, 120)], ids=["spike", "rise", "step", "ramp"]
)
@pytest.mark.parametrize("available", [50, 500])
@pytest.mark.parametrize("pause", [1, GAP_STEPS, GAP_STEPS + 1])
def test_the_onset_is_that_of_the_best_step_or_ramp_since_a_gap(source, side, fault, available, pause):
    signal, recent, newest = np.random.default_rng(0).normal(size=RECENT_ROWS), np.zeros(RECENT_ROWS, MOMENT), 1000
    signal[-len(fault) :] += fault
    recent["slow_z" if source == SLOW else "z"] = np.roll(side * signal, newest + 1)
    step, steps, since_pause = 60, np.ones(RECENT_ROWS, int), 20
    steps[-since_pause] = pause
    recent["tick"] = np.roll(step * steps.cumsum(), newest + 1)
    counts = range(2, min(available, since_pause if pause > GAP_STEPS else RECENT_ROWS) + 1)
    fits = [(explained(signal, np.ones(count)), count) for count in counts]
    if source == SLOW:
        fits += [(explained(signal, np.arange(1, count + 1)), count) for count in counts if count > 2 * WANDERING]
    fits.append((explained(signal, np.ones(1)) + EARLIER_ODDS, 1))
    assert onset_in(recent, newest, available, source, side, step) == max(fits)[1]


@kernel
def there_and_back(transform, candidate, values):
    start_transform(transform, 40.0, 2.0, True)
    choose(transform, candidate)
    found = np.empty((3, len(values)))
    for index, value in enumerate(values):
        found[0, index] = even = forward(transform, value)
        found[1, index], found[2, index] = backward(transform, even), steepness(transform, value)
    return found


@pytest.mark.parametrize("candidate", range(len(KNEES)))
def test_a_transform_is_a_bent_logarithm_and_is_undone(candidate):
    sizes = np.r_[20.0, np.logspace(-6, 299, 306)]
    values, knee = np.r_[sizes, 0.0, -sizes], 20 * KNEES[candidate]
    even, back, slopes = there_and_back(blank(TRANSFORM), candidate, values)
    bent = np.sign(values) * np.log1p(np.abs(values) / knee)
    assert even == pytest.approx((20 + knee) * (bent - bent[0]), rel=1e-9, abs=1e-12)
    assert back == pytest.approx(values, rel=1e-9, abs=1e-12)
    assert (even[0], slopes[0]) == (0, 1)
    nearby = there_and_back(blank(TRANSFORM), candidate, values[:14] + 1e-5)[0]
    assert (nearby - even[:14]) / 1e-5 == pytest.approx(slopes[:14], rel=1e-3, abs=1e-8)
