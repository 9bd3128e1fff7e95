import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from offbeat import OffbeatError, change_points
from offbeat.change import regimes, segment
from offbeat.change.pieces import correlation_time
from offbeat.cli import main
from offbeat.demo import NILE
from offbeat.seasons import find_periods


def background(kind, size, seed):
    """A series with no change, and noise of about 1."""
    random, rows = np.random.default_rng(seed), np.arange(size)
    x = random.normal(size=size)
    match kind:
        case "heavy tails":
            x = random.standard_t(3, size)
        case "counts":
            x = random.poisson(0.5, size).astype(float)
        case "autocorrelated":
            x = lfilter([0.87], [1, -0.5], x)
        case "trend":
            x += 20 * rows / size
        case "season":
            x += 3 * np.sin(rows * 2 * np.pi / 12)
        case "outliers":
            x[random.integers(0, size, size // 50)] += random.choice([-40, 8, 1e9], size // 50)
        case "missing":
            x[random.random(size) < 0.2] = np.nan
    return x


KINDS = ["noise", "heavy tails", "counts", "autocorrelated", "trend", "season", "outliers", "missing"]


def test_the_nile_changes_in_1899():
    assert change_points(NILE) == [28]


@pytest.mark.parametrize("noise", [0, 0.01, 0.15])
def test_a_step_at_row_14_of_60(noise):
    assert change_points((np.arange(60) >= 14) + noise * background("noise", 60, 0)) == [14]


@pytest.mark.parametrize("size", [300, 3000])
@pytest.mark.parametrize("kind", KINDS)
def test_steady_series_rarely_change_and_steps_in_them_are_found(kind, size):
    quiet = found = 0
    for seed in range(10):
        x = background(kind, size, seed)
        quiet += change_points(x) == []
        x[size // 3 :] += 5
        x[size // 2 :] -= 4
        found += change_points(x) == pytest.approx([size // 3, size // 2], abs=3)
    assert min(quiet, found) >= 9


def test_slow_wandering_is_not_chopped_up():
    noise = background("noise", 20_000, 0)
    assert change_points(lfilter([1], [1, -0.95], noise)) == []
    assert len(change_points(noise.cumsum())) <= 4


@pytest.mark.parametrize(
    ("signal", "expected", "within"),
    [
        (np.repeat(np.arange(10) % 2 * 5, 100), list(range(100, 1000, 100)), 1),
        (np.repeat([0, 1000, 1004], 200), [200, 400], 1),
        (np.repeat([0, 10, 0], [1000, 10, 1000]), [1000, 1010], 0),
        (np.maximum(np.arange(400) - 250, 0) * 0.2, [250], 12),
        (np.repeat(np.random.default_rng(0).choice([-6, 6], 400).cumsum(), 25), list(range(25, 10_000, 25)), 2),
    ],
    ids=["back and forth", "a small step beside a huge one", "a brief regime", "a bend", "hundreds of steps"],
)
def test_shapes_of_change(signal, expected, within):
    assert change_points(signal + background("noise", len(signal), 1)) == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("size", [1000, 30_000])
def test_noiseless_bends_are_all_found(size):
    bends = (np.array([0.11, 0.3, 0.37, 0.62, 0.9]) * size).astype(int)
    x = np.interp(np.arange(size), [0, *bends, size], [0.3, 7.1, 8.3, 30.7, 33.1, 70.9, 71.3])
    assert change_points(x) == pytest.approx(bends, abs=1)


@pytest.mark.parametrize("noise", [0, 0.001, 0.05])
@pytest.mark.parametrize("size", [200, 6000])
@pytest.mark.parametrize(("slope", "period"), [(2, np.inf), (0, 12), (2, 12)])
def test_clean_steps_on_a_trend_or_a_season_are_one_change_each(slope, period, size, noise):
    rows, steps = np.arange(size), [size // 4 + 1, size // 2 + 4, 3 * size // 4 + 7]
    x = slope * rows / size + np.sin(rows * 2 * np.pi / period) / 2 + noise * background("noise", size, 0)
    x += np.repeat([0, 1, 2.5, 1.5], np.diff([0, *steps, size]))
    x[size // 8] += 1
    assert change_points(x) == steps


@pytest.mark.parametrize("size", [200, 1000])
def test_what_a_season_of_fractional_length_leaves_is_no_change(size):
    assert change_points(np.sin(np.arange(size) * 2 * np.pi / 13.37) + 0.002 * background("noise", size, 0)) == []


def test_what_a_growing_season_leaves_is_no_change():
    rows = np.arange(20_000)
    for seed in range(3):
        noise = np.exp(0.05 * background("noise", len(rows), seed))
        assert len(change_points(10 ** (rows / len(rows)) * (2 + np.sin(rows * 2 * np.pi / 1440)) * noise)) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_a_few_bends_are_no_season(seed):
    knots = [751, 1186, 4030, 5653, 7648, 8273, 9757, 13104, 13160, 14303, 15419, 17311]
    heights = [20, 3, -23, 23, -61, -61, 46, 15, -3, 14, 4, -17]
    x = np.interp(np.arange(20_000), knots, heights) + background("noise", 20_000, seed)
    assert find_periods(x)
    # A bend b that is misplaced by n rows costs about b² n³, so it is placed to within a multiple of b ** (-2 / 3).
    bends = np.abs(np.diff([0, *np.diff(heights) / np.diff(knots), 0]))
    np.testing.assert_array_less(np.abs(np.subtract(change_points(x), knots)), 6 * bends ** (-2 / 3))


def test_a_noiseless_sawtooth_is_a_season():
    assert change_points(np.arange(20_000) % 1000) == []


def test_a_brief_regime_in_a_long_trend():
    x = background("trend", 50_000, 0)
    x[5003:5014] += 10
    assert segment(x) == ([5003, 5014], "linear", ())


@pytest.mark.parametrize("memory", [0, 0.5, 0.99])
def test_the_correlation_time_of_a_long_series(memory):
    x = lfilter([1], [1, -memory], background("noise", 400_000, 0))
    assert correlation_time(x) == pytest.approx((1 + memory) / (1 - memory), rel=0.15)


def test_changes_of_noise_and_of_a_sparse_rate():
    assert change_points(background("noise", 900, 0) * np.repeat([1, 4, 0], 300)) == pytest.approx([300, 600], abs=3)
    assert change_points(np.random.default_rng(0).poisson(np.repeat([0.02, 0.2], 2000))) == pytest.approx(
        [2000], abs=40
    )


def test_channels_share_their_changes():
    x = np.column_stack([background(kind, 600, seed) for seed, kind in enumerate(["noise", "season", "missing"])])
    x[200:, 0] += 4
    x[450:, 2] += 4
    x = np.column_stack([x * [1e-6, 1, 1e6], np.ones(600), np.full(600, np.nan)])
    assert change_points(x) == pytest.approx([200, 450], abs=2)
    assert change_points(np.tile(background("noise", 600, 0), (30, 1)).T) == []


@given(st.sampled_from([1e-200, -3, 1e200]), st.sampled_from([0, 1e6]), st.sampled_from(KINDS), st.integers(0, 99))
def test_neither_unit_nor_offset_matters(unit, offset, kind, seed):
    x = background(kind, 200, seed) + np.repeat([0, 3.3], 100)
    assert change_points((x + offset) * unit) == change_points(x)


@given(st.lists(st.sampled_from([0, 1, 2.5, -1e300, 1e-300, np.nan, np.inf]) | st.floats(-9, 9), max_size=80))
def test_any_values_give_rising_rows(values):
    changes = change_points(values)
    assert changes == sorted(set(changes))
    assert all(0 < change < len(values) and np.isfinite(values[change]) for change in changes)


@pytest.mark.parametrize(
    "x", [[], [1], [np.nan] * 30, [0.1] * 100, np.arange(100) * 0.1, [0] * 50 + [9] + [0] * 50, np.sin(range(999))]
)
def test_nothing_changes(x):
    assert change_points(x) == []


def test_segment_says_what_it_chose():
    assert segment(background("season", 600, 0) + np.arange(600) / 50) == ([], "linear", (12,))


def test_regimes_name_what_changed():
    x = background("noise", 800, 0) * np.repeat([1, 1, 1, 5], 200)
    x[200:] += 10 + np.maximum(np.arange(600) - 200, 0) / 2
    found = regimes(x, [200, 400, 600], sloped=True)
    assert [regime.reason.split(" from")[0] for regime in found] == ["", "level rose", "trend rose", "noise rose"]
    assert (found[3].slope, found[3].noise) == pytest.approx((0.5, 5), rel=0.1)
    assert regimes(x[:200], [100])[1].reason == ""
    with pytest.raises(OffbeatError, match="rising row numbers"):
        regimes(x, [400, 200])


@pytest.fixture
def nile_file(tmp_path):
    path = tmp_path / "nile.csv"
    path.write_text("year,flow\n" + "".join(f"{1871 + row},{flow}\n" for row, flow in reversed([*enumerate(NILE)])))
    return str(path)


def test_the_command_shows_the_niles_regimes(nile_file, capsys):
    assert main(["segment", nile_file]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:4] == ["1899", "1970", "72", "850"]
    assert main(["segment", nile_file, "--penalty", "1500", "--cost", "median", "--format", "json"]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["end"], first["mean"], second["reason"]) == (1898, 1097.75, "level fell from 1,098 to 850")


def test_the_command_refuses_a_cost_without_a_penalty(nile_file, capsys):
    assert main(["segment", nile_file, "--cost", "linear"]) == 2
    assert "--penalty" in capsys.readouterr().err
    assert main(["segment", nile_file, "--penalty", "1", "--min-size", "500"]) == 2
    assert "only 100" in capsys.readouterr().err


def test_the_command_goes_on_past_a_bad_series_and_joins_channels(tmp_path, capsys):
    path = tmp_path / "plant.csv"
    rows = (f"2024-01-01T00:{row:02}:00,{row // 30},{5 * (row >= 45)}\n" for row in range(60))
    path.write_text("time,a,b\n" + "".join(rows))
    assert main(["segment", str(path), "--joint", "--format", "json"]) == 0
    found = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(row["series"], row["start"][14:16]) for row in found if row["reason"]] == [("a", "30"), ("b", "45")]

    path.write_text("time,host,cpu\n" + "".join(f"{row},a,{row // 20}\n{row},b,\n" for row in range(1980, 2020)))
    assert main(["segment", str(path), "--format", "csv"]) == 3
    captured = capsys.readouterr()
    assert len(captured.out.splitlines()) == 3
    assert "b: The series has no values." in captured.err
