"""What the default detector promises about scores, bands, events and reasons, whichever mode it runs in."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import LIVE, MODES, SCENARIOS, clock, run, table

import offbeat

LEVEL, SIGMA = 500, 5
"""Those of the joint modes' other channels too, so that any channel's band has the same width."""
DAY, ROWS, FIRST = 288, 2016, 1500
TIMES = clock(ROWS, 5, "m")
RARE = "1/100000 points"
"""A budget for the tests that count events, so that none comes by chance."""
LARGEST = 1.797e308
FIGURE = r"(-?[\d,]*\.?\d+)"

every_mode = pytest.mark.parametrize("mode", MODES)
live_modes = pytest.mark.parametrize("mode", LIVE)
with_and_without_times = pytest.mark.parametrize("times", [TIMES, None], ids=["times", "rows"])


def noise(rows=ROWS, seed=0):
    return np.random.default_rng(seed).normal(LEVEL, SIGMA, rows)


def shifted(by, rows, first=FIRST):
    values = noise()
    values[first : first + rows] += by
    return values


def only_event(mode, values, times=TIMES):
    events, _ = run(mode, values, times, budget=RARE)
    assert len(events) == 1, events["reason"].to_list()
    return events.row(0, named=True)


def own_rows(points, values):
    """The scored points that show this series, since a joint mode shows the channel that departs most."""
    rows = points.with_row_index("row").filter(pl.Series(values) == points["value"], pl.col("score").is_not_nan())
    assert len(rows) > len(values) / 20
    return rows.with_columns(width=pl.col("upper") - pl.col("lower"))


def figures_in(event, wording):
    found = re.search(wording.replace("#", FIGURE), event["reason"])
    assert found, event["reason"]
    return [float(figure.replace(",", "")) for figure in found.groups()]


def as_written(value):
    """Reasons round to three digits or more, which is to a whole number near `LEVEL`."""
    return pytest.approx(value, abs=0.5)


def as_estimated(level):
    return pytest.approx(level, abs=SIGMA / 2)


# Scores


@every_mode
@pytest.mark.parametrize("sign", [1, -1], ids=["up", "down"])
@pytest.mark.parametrize(("first", "rows"), [(500, 1), (500, 6), (699, 1)], ids=["row", "stretch", "newest"])
@settings(max_examples=10)
@given(powers=st.lists(st.floats(0.6, 4), min_size=3, max_size=3, unique=True), seed=st.integers(0, 99))
def test_a_larger_departure_never_scores_lower(mode, sign, first, rows, powers, seed):
    scores = []
    for sigmas in 10 ** np.sort(powers):
        values = noise(700, seed)
        values[first : first + rows] += sign * sigmas * SIGMA
        scores.append(run(mode, values, TIMES[:700])[1]["score"].to_numpy()[first : first + rows].max())
    assert (np.diff(scores) >= -1e-9).all(), scores


@every_mode
@pytest.mark.parametrize("unit", [1e-9, 1e-3, 7.3, 1e9])
def test_events_do_not_depend_on_the_unit(mode, unit):
    values = noise() * (1 + 0.3 * np.sin(2 * np.pi * np.arange(ROWS) / DAY))
    values[1200] *= 1.5
    values[1600:1612] *= 0.5
    plain, scaled = (run(mode, values * by, TIMES)[0].select("kind", "start", "end", "raised") for by in (1, unit))
    assert len(plain) >= 2
    assert scaled.rows() == plain.rows()


@live_modes
def test_a_monitor_scores_from_its_thirteenth_row_on(mode):
    _, points = run(mode, noise(400), TIMES[:400])
    assert np.isfinite(points["score"].to_numpy()[12:]).all()
    assert "warming_up" not in points["status"][12:].to_list()


# Bands


@live_modes
def test_a_monitors_band_is_wider_while_it_knows_little(mode):
    tables = [run(mode, noise(600, seed), TIMES[:600], seed=seed)[1] for seed in range(5)]
    widths = np.array([(points["upper"] - points["lower"]).to_numpy() for points in tables])
    assert np.median(widths[:, 12:18]) > np.median(widths[:, 500:])


@every_mode
@pytest.mark.parametrize("name", ["rare_errors", "hourly_orders", "failure_share", "shop_traffic"])
def test_the_band_of_a_series_that_is_never_negative_stays_at_or_above_zero(mode, name):
    scenario = SCENARIOS[name](np.random.default_rng(0))
    _, points = run(mode, scenario.faulty, scenario.times)
    assert (own_rows(points, scenario.faulty)["lower"].to_numpy() >= 0).all()


@every_mode
def test_the_band_of_a_percentage_stays_within_100(mode):
    scenario = SCENARIOS["availability"](np.random.default_rng(0))
    _, points = run(mode, scenario.faulty, scenario.times)
    assert (own_rows(points, scenario.faulty)["upper"].to_numpy() <= 100).all()


@every_mode
@pytest.mark.parametrize("name", ["memory_leak", "shop_traffic", "hourly_orders", "bearing_wear"])
def test_the_band_covers_99_in_100_healthy_rows(mode, name):
    scenario = SCENARIOS[name](np.random.default_rng(0))
    points = run(mode, scenario.healthy, scenario.times)[1].filter(pl.col("score").is_not_nan())
    assert len(points) > len(scenario.healthy) / 2
    covered = points["value"].is_between(points["lower"], points["upper"]).mean()
    assert covered >= 0.99 - 3 * np.sqrt(0.99 * 0.01 / len(points))  # three standard errors of the share


@every_mode
@pytest.mark.parametrize("fault", ["high", "low", "wild"])
def test_the_band_does_not_widen_during_a_fault(mode, fault):
    values = shifted({"high": 150, "low": -150, "wild": np.random.default_rng(1).normal(0, 80, 48)}[fault], 48)
    rows = own_rows(run(mode, values, TIMES)[1], values)
    before = rows.filter(pl.col("row").is_between(FIRST - DAY, FIRST - 1))["width"]
    during = rows.filter(pl.col("row").is_between(FIRST, FIRST + 47))["width"]
    assert during.max() <= 1.1 * before.max()  # a tenth for the estimate's own wandering


# Extent


@every_mode
@pytest.mark.parametrize("by", [100, -100])
@pytest.mark.parametrize("rows", [1, 5, 24, 100])
def test_an_event_spans_the_faulty_rows(mode, by, rows):
    event = only_event(mode, shifted(by, rows))
    assert (event["start"], event["end"], event["open"]) == (FIRST, FIRST + rows - 1, False)


@live_modes
@pytest.mark.parametrize("by", [60, -400, 1e6])
def test_one_bad_row_closes_as_a_point_within_six_rows(mode, by):
    event = only_event(mode, shifted(by, 1)[: FIRST + 7], TIMES[: FIRST + 7])
    assert (event["kind"], event["start"], event["end"], event["open"]) == ("point", FIRST, FIRST, False)


@every_mode
@pytest.mark.parametrize("at", [501.25, 0.0])
def test_a_flatline_to_the_end_is_one_event(mode, at):
    values = noise()
    values[1000:] = at
    event = only_event(mode, values)
    assert (event["start"], event["end"], event["open"]) == (1000, ROWS - 1, True)


# Reasons


@every_mode
@pytest.mark.parametrize(("by", "verb"), [(100, "spiked"), (-100, "dropped")])
def test_a_spike_is_told_with_its_value_and_the_expected_one(mode, by, verb):
    values = shifted(by, 1)
    event = only_event(mode, values)
    seen, expected = figures_in(event, f"{verb} to # where # was expected")
    assert seen == as_written(values[FIRST])
    assert expected == as_written(event["expected"])
    assert expected == as_estimated(LEVEL)


@every_mode
@with_and_without_times
@pytest.mark.parametrize(("by", "side"), [(100, "high"), (-100, "low")])
def test_a_stretch_is_told_with_its_length_and_its_mean(mode, times, by, side):
    values, length = shifted(by, 24), "24 rows" if times is None else "2 hours"
    mean, usual = figures_in(only_event(mode, values, times), f"ran {side} for {length}, averaging # instead of #")
    assert mean == as_written(values[FIRST : FIRST + 24].mean())
    assert usual == as_estimated(LEVEL)


@every_mode
@with_and_without_times
def test_a_stuck_value_is_told_with_its_length(mode, times):
    values, length = noise(), "72 rows" if times is None else "6 hours"
    values[FIRST : FIRST + 72] = 501.25
    assert figures_in(only_event(mode, values, times), f"stuck at # for {length}") == [501.25]


@every_mode
@pytest.mark.parametrize(("by", "verb"), [(60, "rose"), (-60, "fell")])
def test_a_change_is_told_with_the_levels_before_and_after(mode, by, verb):
    event = only_event(mode, shifted(by, ROWS, first=1200))
    assert (event["kind"], event["start"]) == ("change", 1200)
    assert figures_in(event, f"level {verb} from # to #") == [as_estimated(LEVEL), as_estimated(LEVEL + by)]


# Lasting changes

WEEK_OF_HOURS = 168
HOURS = clock(ROWS, 1, "h")


@every_mode
def test_a_change_that_the_model_adapted_to_closes_as_the_new_normal(mode):
    event = only_event(mode, shifted(60, ROWS, first=8 * WEEK_OF_HOURS), HOURS)
    assert (event["kind"], event["open"]) == ("change", False)
    assert "new normal" in event["reason"]


@every_mode
@pytest.mark.parametrize("weeks", [1, 3])
def test_the_return_to_the_former_level_is_no_new_event(mode, weeks):
    event = only_event(mode, shifted(60, weeks * WEEK_OF_HOURS, first=7 * WEEK_OF_HOURS), HOURS)
    assert (event["start"], event["open"]) == (7 * WEEK_OF_HOURS, False)


def collapsed(days):
    """A week at the usual level, then some days at a two-hundredth of it, in 14 days of rows."""
    values = noise(2 * ROWS)
    values[ROWS : ROWS + days * DAY] /= 200
    return values, clock(2 * ROWS, 5, "m")


@every_mode
def test_a_fall_to_almost_nothing_stays_open_for_days(mode):
    event = only_event(mode, *collapsed(7))
    assert (event["start"], event["end"], event["open"]) == (ROWS, 2 * ROWS - 1, True)


@every_mode
def test_a_fall_to_almost_nothing_ends_when_the_series_recovers(mode):
    event = only_event(mode, *collapsed(5))
    assert (event["start"], event["end"], event["open"]) == (ROWS, ROWS + 5 * DAY - 1, False)
    assert "new normal" not in event["reason"]


@live_modes
def test_a_fall_to_almost_nothing_ends_when_it_is_accepted(mode):
    data, accepted = table(mode, *collapsed(7)), ROWS + 4 * DAY
    monitor = offbeat.Monitor(joint=mode.startswith("joint"), budget=RARE)
    monitor.update(data[:accepted])
    assert len(monitor.open_events()) == 1
    monitor.accept(monitor.open_events()["series"][0])
    assert set(monitor.update(data[accepted:]).points["status"]) == {"normal"}
    assert monitor.open_events().is_empty()


# The largest values


@every_mode
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first", [0, 600])
@pytest.mark.parametrize(
    "huge", [[LARGEST], [-LARGEST], [LARGEST, -LARGEST] * 3, [1e160] * 3], ids=["up", "down", "both", "unsquarable"]
)
def test_an_ordinary_spike_is_found_long_after_the_largest_values(mode, first, huge):
    values = noise(2 * ROWS)
    values[first : first + len(huge)] = huge
    values[3800] += 100
    events, points = run(mode, values, clock(2 * ROWS, 5, "m"))
    assert 3800 in events["raised"].to_list()
    assert points["expected"][3800] == as_estimated(LEVEL)


@every_mode
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("low", "high"), [(0.9, 1), (-1, -0.9), (-1, 1)])
def test_a_series_made_of_the_largest_values_is_scored(mode, low, high):
    _, points = run(mode, np.random.default_rng(0).uniform(low, high, ROWS) * LARGEST, TIMES)
    assert np.isfinite(points.select("score", "expected").to_numpy()[ROWS // 2 :]).all()
