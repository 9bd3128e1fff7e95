from itertools import product

import numpy as np
import polars as pl
import pytest
from context_series import assert_chunks_change_nothing, both_ways
from live_series import at, only_event, times

from offbeat import OffbeatError
from offbeat.cli import main
from offbeat.detection.context.causes import Segments

KEYS = {"country": ["DE", "FR", "US", "JP", "BR"], "device": ["ios", "android", "web"], "channel": ["ad", "mail"]}
LEAVES = pl.DataFrame(list(product(*KEYS.values())), schema=list(KEYS), orient="row")
DAY = 24 * 60


def inside(segment):
    return LEAVES.select(
        pl.all_horizontal(pl.col("country") != "", *(pl.col(key) == cell for key, cell in segment.items()))
    ).to_series()


def orders(*faults, size=2000, rows=120, minutes=DAY, profile=1.0):
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.5, 1.5, (len(LEAVES), 1)) * np.full(rows, size) * profile
    for segment, when, factor in faults:
        rates[inside(segment).to_numpy(), when] *= factor
    table = LEAVES.join(pl.DataFrame({"time": times(rows, minutes)}), how="cross", maintain_order="left_right")
    return (
        table.with_columns(orders=rng.poisson(rates).ravel())
        .filter(pl.col("orders") > 0)
        .sort("time", maintain_order=True)
    )


def named(result):
    return {tuple(cell for cell in row if cell) for row in result.causes.select(list(KEYS)).rows()}


@both_ways
def test_the_sum_is_judged_and_its_event_names_the_segment(run):
    table = orders(({"country": "DE", "device": "ios"}, slice(100, 102), 0.1))
    result = run(table, by=list(KEYS), total=True, budget="1/10000 points")  # a hundred rows vouch for no more
    event, (cause,) = only_event(result), result.causes.rows(named=True)
    assert (event["series"], event["start"]) == ("orders", at(100, DAY))
    assert (cause["event"], cause["country"], cause["device"], cause["channel"]) == (event["id"], "DE", "ios", None)
    assert cause["share"] == pytest.approx(1, abs=0.15)
    assert cause["value"] / cause["expected"] == pytest.approx(0.1, abs=0.03)
    assert "; country=DE and device=ios explain " in event["reason"]
    assert (
        result.points["value"].to_list()
        == table.group_by("time", maintain_order=True).agg(pl.sum("orders"))["orders"].to_list()
    )


@both_ways
def test_leaves_without_rows_are_zeros(run):
    result = run(orders(({"device": "web"}, slice(100, 103), 0), size=60), by=list(KEYS), total=True)
    assert named(result) == {("web",)}
    assert result.causes["value"].to_list() == [0]


@both_ways
def test_what_all_segments_share_names_none(run):
    result = run(orders(({}, 100, 0.6)), by=list(KEYS), total=True)
    assert named(result) == {()}
    assert only_event(result)["reason"].endswith("no segment stands out")


@both_ways
def test_shares_follow_the_time_of_day(run):
    hours = np.arange(24 * 21)
    zones = LEAVES["country"].rank("dense").to_numpy()[:, None]
    profile = 1 + 0.8 * np.sin((hours + 2 * zones) * np.pi / 12)
    table = orders(({"channel": "ad"}, slice(440, 442), 0.7), rows=len(hours), minutes=60, profile=profile)
    result = run(table, by=list(KEYS), total=True)
    event = result.events.filter(start=at(440, 60))["id"].item()
    assert result.causes.filter(event=event).select(list(KEYS)).rows() == [(None, None, "ad")]


@both_ways
def test_a_segment_that_has_changed_for_good_is_not_blamed_again(run):
    table = orders(({"country": "US"}, slice(80, None), 0.2), ({"channel": "mail"}, 105, 0.5))
    result = run(table, by=list(KEYS), total=True)
    assert result.causes.select(list(KEYS)).rows() == [("US", None, None), (None, None, "mail")]


def test_two_segments_are_not_taken_for_the_one_around_them():
    expected = np.full(len(LEAVES), 100.0)
    segments = [{"device": "ios", "country": "DE"}, {"device": "ios", "country": "FR"}]
    values = expected * np.where(inside(segments[0]) | inside(segments[1]), 0.3, 1)
    causes = Segments(LEAVES).explain(values, expected)
    assert sorted(cause.cells["country"] for cause in causes) == ["DE", "FR"]
    assert [cause.share for cause in causes] == pytest.approx([0.5, 0.5])


def test_chunks_and_restarts_change_nothing():
    table = orders(({"device": "web"}, slice(100, 104), 0.02), size=60)
    first = table["time"].search_sorted(at(100, DAY))
    whole, parts = assert_chunks_change_nothing(table, range(first - 20, first + 150, 17), by=list(KEYS), total=True)
    assert pl.concat(part.causes for part in parts if part.causes.height).tail(1).equals(whole.causes)


@both_ways
@pytest.mark.parametrize("name", ["conversion_rate", "cpu %", "p99_latency"])
def test_a_total_of_ratios_gets_a_sentence(run, name):
    table = orders().with_columns(pl.col("orders") / 1e4).rename({"orders": name})
    with pytest.raises(OffbeatError, match="a sum of those means nothing"):
        run(table, by=list(KEYS), total=True)


def test_the_terminal_shows_the_segments(tmp_path, capsys):
    orders(({"country": "JP"}, 100, 0.2)).write_csv(path := tmp_path / "orders.csv")
    assert main(["detect", str(path), "--total", "--budget", "1/100years"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:4] == ["2024-04-10", "JP", "-", "-"]
