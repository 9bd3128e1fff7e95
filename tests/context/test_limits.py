"""`limit`, `horizon` and `forecast`."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from context_series import assert_chunks_change_nothing, both_ways, live, long_table
from live_series import DAY, at, daily, noise, stamped, wave

from offbeat import Monitor, OffbeatError, detect

ROWS, FULL = 12 * DAY, 11 * DAY + 150
WRITTEN = np.random.default_rng(0).gamma(2, 0.5, ROWS) * np.maximum(-wave(ROWS + 72)[72:], 0.05)
FILLING = 60 + 35 * WRITTEN.cumsum() / WRITTEN[: FULL + 1].sum() + 0.01 * noise(ROWS)


def of_limit(result):
    return result.events.filter(pl.col("score").is_nan())


@both_ways
def test_a_disk_that_fills_by_day_is_foretold(run):
    (event,) = of_limit(run(stamped(FILLING[: FULL - 200]), limit=95, horizon="1d")).rows(named=True)
    assert (event["kind"], event["open"], event["direction"], event["expected"]) == ("forecast", True, "up", 95)
    assert abs(event["due"] - at(FULL)) < dt.timedelta(hours=1.5)
    assert abs(event["raised"] - at(FULL - DAY)) < dt.timedelta(hours=2)
    assert event["reason"].startswith("will reach 95 in about 1")


@both_ways
def test_passing_ends_the_forecast_and_is_always_an_event(run):
    events = of_limit(run(stamped(FILLING), limit=95, horizon="1d", min_duration="1w"))
    assert events.select("kind", "open").rows() == [("forecast", False), ("collective", True)]
    assert abs(events["start"][1] - at(FULL)) <= dt.timedelta(minutes=10)
    assert events["due"][1] is None


@both_ways
def test_a_disk_that_is_cleaned_at_night_raises_nothing(run):
    cleaned = 60 + 0.25 * WRITTEN.reshape(-1, DAY).cumsum(axis=1).ravel()
    assert 80 < cleaned.max() < 90
    assert of_limit(run(stamped(cleaned), limit=95, horizon="1d")).is_empty()


@pytest.mark.parametrize(("rise", "rows"), [(1.5, 18), (0.4, 70)])
def test_a_runaway_is_foretold_but_one_large_file_is_not(rise, rows):
    calm = 50 + 0.1 * noise(2000 + rows)
    (event,) = of_limit(live(stamped(calm + rise * np.arange(-2000, rows).clip(0)), limit=95)).rows(named=True)
    assert abs(event["due"] - at(2000 + round(45 / rise))) <= dt.timedelta(minutes=30)
    assert of_limit(live(stamped(calm + 30 * (np.arange(-2000, rows) >= 0)), limit=95)).is_empty()


@pytest.mark.parametrize("after", [lambda used: used - 30, lambda used: used[0]], ids=["cleaned", "stopped"])
def test_the_event_closes_when_the_danger_passes(after):
    used = np.linspace(50, 100, 10 * DAY)
    turn = int(8.6 * DAY)
    used[turn:] = after(used[turn:])
    (event,) = of_limit(live(stamped(used + 0.05 * noise(len(used))), limit=95, horizon="1d")).rows(named=True)
    assert not event["open"]
    assert event["end"] < at(turn + DAY // 2)


@both_ways
@pytest.mark.parametrize(
    "options", [{"limit": 5}, {"limit": (5, 200)}, {"limit": "5.."}, {"limit": 5, "direction": "down"}]
)
def test_a_lower_limit_in_rows(run, options):
    (event,) = of_limit(run(100 - 0.1 * np.arange(920) + 0.1 * noise(920), horizon=50, **options)).rows(named=True)
    assert (event["kind"], event["direction"]) == ("forecast", "down")
    assert abs(event["due"] - 950) <= 3


@both_ways
def test_a_limit_that_is_already_passed_is_said_so(run):
    result = run(97 + 0.1 * noise(200), limit=95)
    assert "already passed" in of_limit(result)["reason"].item()
    assert any("already passed" in note for note in result.notes)


def test_chunks_and_restarts_change_nothing():
    spiked = FILLING.copy()
    spiked[FULL - 100] -= 20
    assert_chunks_change_nothing(long_table({"a": spiked, "b": FILLING - 1}), limit=95, horizon="1d")


def test_a_limit_can_be_given_to_a_running_monitor_and_to_a_named_method():
    monitor = Monitor(method="rolling-z")
    monitor.update(50 + noise(200))
    monitor.configure(limit=60)
    assert of_limit(monitor.update([50.0, 61.0]))["start"].to_list() == [201]
    assert Monitor.from_bytes(monitor.to_bytes()).open_events().filter(pl.col("score").is_nan()).height == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": "full"}, "must be a number"),
        ({"limit": (9, 1)}, "lower limit comes first"),
        ({"horizon": 5}, "give limit too"),
    ],
)
@both_ways
def test_bad_limits_get_a_sentence(run, options, message):
    with pytest.raises(OffbeatError, match=message):
        run(noise(50), **options)


@both_ways
def test_a_forecast_follows_the_season_within_its_band(run):
    table = stamped(daily(8 * DAY))
    ahead, came = run(table[: 7 * DAY]).forecast("1d"), table[7 * DAY :]
    assert ahead.columns == ["series", "time", "expected", "lower", "upper"]
    assert ahead["time"].equals(came["time"])
    assert (ahead["expected"] - came["value"]).abs().mean() < 1.1
    assert came["value"].is_between(ahead["lower"], ahead["upper"]).mean() > 0.97
    assert (ahead["upper"] - ahead["lower"]).mean() < 10


def test_forecasts_of_counters_peers_drivers_and_systems_leave_the_monitor_alone():
    values = daily(5 * DAY)
    counter = detect(stamped(values[: 4 * DAY].cumsum()).rename({"value": "bytes_total"})).forecast(DAY)
    assert counter["expected"][-1] == pytest.approx(values.sum(), rel=0.01)
    series = {f"pod-{size}": size * daily(4 * DAY, size) for size in (1, 2, 3)}
    for table, options in [
        (long_table(series), {"peers": True}),
        (pl.DataFrame(series), {"joint": True, "period": DAY}),
        (stamped(series["pod-3"]).with_columns(load=noise(4 * DAY, 9)), {"given": "load"}),
    ]:
        monitor = Monitor(**options)
        monitor.update(table)
        before, ahead = monitor.to_bytes(), monitor.forecast(DAY).filter(pl.col("series").str.contains("3|value"))
        assert np.abs(ahead["expected"].to_numpy() - 3 * values[4 * DAY :]).mean() < 5
        assert monitor.to_bytes() == before
