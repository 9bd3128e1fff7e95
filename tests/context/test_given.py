import numba
import numpy as np
import polars as pl
import pytest
from context_series import assert_chunks_change_nothing, both_ways, live, looking_back
from live_series import at, noise, only_event, times

from offbeat import OffbeatError
from offbeat.detection.context.drivers.fitting import _factorise, _invert, _solve

ROWS = 3000


def building(seed=0):
    """Hourly power that rises in heat and in cold, and in office hours."""
    hours = np.arange(ROWS)
    heat = 17 + 4 * np.sin(hours * np.pi / 12) + np.convolve(noise(ROWS + 199, seed), 0.985 ** np.arange(200), "valid")
    office = (hours % 168 < 120) & (abs(hours % 24 - 13) < 5)
    power = 200 + 12 * np.maximum(heat - 20, 0) + 6 * np.maximum(12 - heat, 0) + 60 * office + 3 * noise(ROWS, seed + 1)
    return pl.DataFrame({"time": times(ROWS, 60), "power": power, "heat": heat})


def machine(stopped=0.05):
    """Vibration by speed while running, in runs of 60 rows."""
    runs = np.arange(ROWS) // 60
    running, speed = runs % 2 == 0, np.random.default_rng(0).uniform(0.5, 1, 50)[runs]
    shaking = np.where(running, 0.5 + 2 * speed**2, stopped) * np.exp(0.03 * noise(ROWS))
    return pl.DataFrame({"time": times(ROWS), "shaking": shaking, "running": running, "speed": speed * running})


def changed(table, column, rows, change):
    values = table[column].to_numpy().copy()
    values[rows] = change(values[rows])
    return table.with_columns(pl.Series(column, values))


@both_ways
def test_a_fault_is_told_at_its_drivers_and_the_heat_is_none(run):
    table = changed(building(), "power", 2500, lambda power: power + 60)
    result = run(table, given="heat")
    late = result.events.filter(pl.col("start") > at(1000, 60))
    assert late["start"].to_list() == [at(2500, 60)]
    assert late["reason"][0].endswith(f" at heat={table['heat'][2500]:.3g}")
    errors = (result.points["value"] - result.points["expected"]).abs()[1500:]
    assert errors.median() < 3
    assert list(result.thresholds) == ["power"]


@both_ways
@pytest.mark.parametrize("stopped", [0.05, 0.0])
def test_a_stopped_machine_is_a_state_and_pauses_a_fault(run, stopped):
    table = machine(stopped)
    rows = np.flatnonzero(table["running"].to_numpy() & (np.arange(ROWS) >= 2520))
    event = only_event(run(changed(table, "shaking", rows, lambda value: 1.6 * value), given=["running", "speed"]))
    assert (event["start"], event["direction"]) == (at(2520), "up")
    assert event["end"] >= at(2930)
    assert "running=true and speed=" in event["reason"]


@both_ways
def test_categories_interact_with_numbers(run):
    rng = np.random.default_rng(0)
    product, load = rng.choice(["a", "b", "c"], ROWS), rng.uniform(0, 10, ROWS)
    value = 100 + np.select([product == "a", product == "b"], [5 * load, -5 * load], 20) + noise(ROWS)
    value[2800] += 20
    table = pl.DataFrame({"value": value, "product": product, "load": load})
    event = only_event(run(table, given=["product", "load"]))
    assert event["start"] == 2800
    assert f"product={product[2800]} and load=" in event["reason"]


@both_ways
@pytest.mark.parametrize("heat", [np.nan, -999.0, 60.0])
def test_a_missing_or_unknown_driver_widens_the_band_and_raises_nothing(run, heat):
    rows = slice(2400, 2430)
    table = changed(building(), "heat", rows, lambda _: heat)
    if heat == 60:
        hotter = 12 * (60 - building()["heat"][rows].clip(20)) - 6 * (12 - building()["heat"][rows]).clip(0)
        table = changed(table, "power", rows, lambda power: power + hotter.to_numpy())
    result = run(changed(table, "power", 2700, lambda power: power + 60), given="heat")
    assert result.events.filter(pl.col("start") > at(1000, 60))["start"].to_list() == [at(2700, 60)]
    width = result.points["upper"] - result.points["lower"]
    assert width[2400] > 3 * width[2399]


def test_a_new_category_raises_nothing():
    offer = np.where(np.arange(600) % 50 == 49, "sale", "none").astype(object)
    offer[500:503] = "clearance"
    lift = np.select([offer == "sale", offer == "clearance"], [2.0, 3.0], 1.0)
    lift[549] = 1.0
    table = pl.DataFrame({"orders": 400 * lift * np.exp(0.02 * noise(600)), "offer": offer.tolist()})
    assert only_event(live(table, given="offer"))["start"] == 549


def test_chunks_and_restarts_change_nothing():
    one = changed(machine(), "shaking", slice(2530, 2560), lambda value: 2 * value)
    table = pl.concat(one.with_columns(pl.col("shaking") * size, site=pl.lit(f"s{size}")) for size in (1, 2))
    table = table.with_columns(mode=pl.when("running").then(pl.lit("on")).otherwise(pl.lit("off"))).drop("running")
    assert_chunks_change_nothing(table.sort("time"), range(5055, 5130, 7), by="site", given=["mode", "speed"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value": "power", "given": "power"}, "cannot explain itself"),
        ({"given": "wind"}, "no column 'wind'"),
        ({"given": "heat", "method": "rolling-z"}, "only with the default method"),
        ({"given": "heat", "joint": True}, "cannot be used together"),
    ],
)
@both_ways
def test_bad_drivers_get_a_sentence(run, options, message):
    with pytest.raises(OffbeatError, match=message):
        run(building()[:100], **options)


@both_ways
@pytest.mark.parametrize("heat", [np.nan, 20.0, 1e300])
def test_a_driver_that_says_nothing_does_not_crash_or_pass_as_normal(run, heat):
    table = pl.DataFrame({"value": 50 + noise(500), "heat": np.full(500, heat)})
    assert only_event(run(changed(table, "value", 400, lambda value: value + 30), given="heat"))["start"] == 400


def test_looking_back_follows_rows_in_any_order():
    table = changed(building(), "power", 2500, lambda power: power + 60)
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    assert looking_back(shuffled, given="heat").events.equals(looking_back(table, given="heat").events)


def test_the_solver_and_the_covariance_are_numpys():
    factors = np.random.default_rng(0).normal(size=(20, 9))
    matrix, sums, covariance = factors.T @ factors, noise(9), np.zeros((6, 6), np.float32)

    @numba.njit
    def solve(matrix, sums, covariance):
        _factorise(matrix)
        _solve(matrix, sums)
        _invert(matrix, 3, covariance)

    solve(np.tril(matrix), solution := sums.copy(), covariance)
    assert solution == pytest.approx(np.linalg.solve(matrix, sums))
    assert covariance == pytest.approx(np.linalg.inv(matrix)[3:, 3:], abs=1e-6)
