"""`step` and `aggregate`."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from context_series import assert_chunks_change_nothing, both_ways, live, looking_back
from live_series import START, at, noise, only_event, stamped

from offbeat import Monitor, OffbeatError


def log(hours=300, outage=range(250, 253)):
    """A row for each order, about 200 an hour."""
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.uniform(0, hours * 3600, hours * 200))
    seconds = seconds[~np.isin(seconds // 3600, outage)]
    times = np.datetime64(START, "us") + (seconds * 1e6).astype("timedelta64[us]")
    return pl.DataFrame(
        {"time": times, "shop": rng.choice(list("abc"), len(times)), "amount": rng.uniform(5, 15, len(times))}
    )


@both_ways
@pytest.mark.parametrize("way", ["mean", "sum", "count", "min", "max"])
def test_rows_combine_as_polars_combines_them(run, way):
    table = log(50).drop("shop")
    twin = table.group_by_dynamic("time", every="1h").agg(value=getattr(pl.col("amount"), way)())
    points = run(table, value="amount", step="1h", aggregate=way).points.head(49)
    assert points["time"].equals(twin["time"].head(49))
    assert points["value"].to_numpy() == pytest.approx(twin["value"].head(49).to_numpy())


@both_ways
def test_an_hour_without_rows_counts_as_zero(run):
    event = only_event(run(log().select("time"), step="1h", aggregate="count"))
    assert (event["start"], event["end"], event["value"]) == (at(250, 60), at(252, 60), 0)


def test_a_step_that_is_not_over_is_not_judged():
    table = log(outage=()).filter(pl.col("time") < at(299, 60) + dt.timedelta(minutes=10)).drop("shop")
    result = looking_back(table, step="1h", aggregate="sum")
    assert (result.events.height, result.points["time"][-1]) == (0, at(298, 60))
    assert any("cover only in part" in note for note in result.notes)
    monitor = Monitor(step="1h", aggregate="sum", budget="1/1000000 points")
    assert monitor.update(table).events.is_empty()
    assert monitor.update(now=at(300, 60)).events["start"].to_list() == [at(299, 60)]


@both_ways
@pytest.mark.parametrize(("step", "every"), [("1d", "1d"), ("1w", "1w"), ("1mo", "1mo"), ("6h", "6h")])
def test_steps_follow_the_wall_clock(run, step, every):
    table = stamped(noise(24 * 130), 60).with_columns(
        pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
    )
    starts = table["time"].dt.truncate(every).unique(maintain_order=True)
    assert run(table, step=step).points["time"].head(len(starts) - 1).to_list() == starts[:-1].to_list()


@both_ways
def test_rows_of_one_time_combine_without_a_step(run):
    table = pl.concat([stamped(np.full(50, 1.0)), stamped(np.full(50, 2.0))]).sort("time")
    assert set(run(table, aggregate="sum").points["value"]) == {3.0}


@pytest.mark.parametrize("options", [{}, {"total": True}, {"peers": True}], ids=str)
def test_chunks_and_restarts_change_nothing(options):
    table = log().filter(~((pl.col("shop") == "b") & pl.col("time").is_between(at(200, 60), at(204, 60))))
    assert_chunks_change_nothing(table, by="shop", step="1h", aggregate="sum", **options)


def test_a_stray_time_does_not_make_the_rest_late():
    table = log(30).drop("shop")
    stray = table[3000].with_columns(pl.col("time").dt.offset_by("30y"))
    points = live(pl.concat([table[:3000], stray, table[3000:]]), step="1h").points
    assert points.filter(pl.col("status") == "normal")["time"].max() == at(28, 60)


@both_ways
@pytest.mark.parametrize(
    ("data", "step", "message"), [(noise(50), "1h", "need a time column"), (stamped(noise(50)), 5, "as a duration")]
)
def test_bad_steps_get_a_sentence(run, data, step, message):
    with pytest.raises(OffbeatError, match=message):
        run(data, step=step)
