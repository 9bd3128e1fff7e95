import numpy as np
import polars as pl
import pytest
from context_series import assert_chunks_change_nothing, both_ways, live, long_table
from live_series import STRICT, at, noise, only_event, stamped

from offbeat import Monitor, OffbeatError, detect
from offbeat.cli import main

ROWS = 1500


def pods(count=8, sizes=None):
    """All follow one wandering load."""
    load = 100 * np.exp(0.03 * np.convolve(noise(ROWS + 99, 99), 0.95 ** np.arange(100), "valid"))
    sizes = np.linspace(0.95, 1.05, count) if sizes is None else sizes
    return {f"pod-{pod}": size * load * np.exp(0.01 * noise(ROWS, pod)) for pod, size in enumerate(sizes)}


@both_ways
@pytest.mark.parametrize("sizes", [[1, 1, 1], [1, 3, 10, 30, 100], np.linspace(0.9, 1.1, 12)], ids=len)
def test_what_one_does_is_its_own_and_what_all_do_is_the_groups(run, sizes):
    series = pods(sizes=sizes)
    series["pod-1"][1000:1020] *= 1.3
    for own in series.values():
        own[1200:1210] *= 4
    table = long_table(series)
    result = run(table, peers=True)
    assert sorted(result.events.select("series", "start").rows()) == [("(all)", at(1200)), ("pod-1", at(1000))]
    assert result.points.select("series", "time").rows() == table.select("host", "time").rows()
    assert result.points_of("(all)").height == ROWS


def rollout():
    series = pods(12)
    for pod in (0, 1, 2):
        series[f"pod-{pod}"][1000:] = np.nan
        series[f"pod-{pod + 5}"][:1000] = np.nan
    series["pod-6"] *= 4
    series["pod-9"][600:650] = np.nan
    return long_table(series)


@both_ways
def test_newcomers_are_judged_at_once_and_retiring_is_no_gap(run):
    result = run(rollout(), peers=True)
    told = sorted(result.events.select("series", "kind", "start", "open").rows())
    assert told == [("pod-6", "change", at(1000), False), ("pod-9", "gap", at(600), False)]
    assert result.events.filter(series="pod-6")["raised"][0] == at(1000)
    first = result.points_of("pod-5").head(12)
    assert first["status"].to_list() == ["normal"] * 12
    assert (first["value"] / first["expected"] - 1).abs().max() < 0.1


@both_ways
def test_a_silent_group_is_one_gap(run):
    series = pods()
    for own in series.values():
        own[900:950] = np.nan
    event = only_event(run(long_table(series), peers=True))
    assert (event["series"], event["kind"]) == ("(all)", "gap")


@both_ways
def test_the_event_of_a_member_ends_when_it_retires(run):
    series = pods()
    series["pod-1"][1300:] *= 2
    series["pod-1"][1320:] = np.nan
    assert not only_event(run(long_table(series), peers=True))["open"]


@both_ways
def test_keys_make_groups_and_times_may_differ_within_a_step(run):
    eu, us = pods(4), {name: own[::-1].copy() for name, own in pods(4).items()}
    us["pod-2"][1000:1005] *= 1.5
    for own in eu.values():
        own[1200:1205] *= 4
    table = pl.concat(
        long_table(series).with_columns(zone=pl.lit(zone)) for zone, series in {"eu": eu, "us": us}.items()
    )
    table = table.with_columns(pl.col("time") + pl.duration(seconds=20 * pl.col("host").str.tail(1).cast(int)))
    assert sorted(run(table, by=["zone", "host"], peers="zone").events["series"]) == ["eu/(all)", "us/pod-2"]


@both_ways
def test_the_columns_of_a_wide_table_are_a_group(run):
    series = pods()
    series["pod-3"][1000] *= 1.3
    assert only_event(run(pl.DataFrame(series), peers=True))["series"] == "pod-3"


def test_chunks_and_restarts_change_nothing():
    table = rollout()
    first = table["time"].search_sorted(at(1000))
    assert_chunks_change_nothing(table, range(first - 5, first + 60, 4), peers=True)


def test_a_round_waits_for_its_members_or_for_the_time_to_pass():
    table, monitor = long_table(pods(4)), Monitor(peers=True, budget=STRICT)
    assert monitor.update(table[:400]).points.height == 400
    assert monitor.update(table[400:402]).points.is_empty()
    assert monitor.update(table[402:404]).points.height == 4
    assert monitor.update(table[404:406], now=at(101)).points.is_empty()
    assert monitor.update(now=at(102)).points.height == 2
    assert monitor.update(table[406:408]).points["status"].to_list() == ["normal"] * 2
    monitor.forget("pod-0")
    assert monitor.update(table[408:420]).points.filter(series="pod-1")["status"].to_list() == ["normal"] * 3


def test_too_few_series_get_a_sentence():
    with pytest.raises(OffbeatError, match="at least 3 series"):
        detect(long_table(pods(2)), peers=True)
    with pytest.raises(OffbeatError, match="needs several series"):
        live(noise(100), peers=True)
    with pytest.raises(OffbeatError, match="not among the by columns"):
        live(long_table(pods(3)), peers="zone")
    assert any("Too few series" in note for note in live(long_table(pods(1)), by="host", peers=True).notes)


def test_files_are_a_group_on_the_command_line(tmp_path, capsys):
    series = pods(4)
    series["pod-3"][1000] *= 1.3
    for name, own in series.items():
        stamped(own).write_csv(tmp_path / f"{name}.csv")
    assert main(["detect", str(tmp_path), "--peers", "--budget", STRICT, "--format", "csv"]) == 0
    assert [line.split(",")[1] for line in capsys.readouterr().out.splitlines()[1:]] == ["pod-3"]


def test_the_consensus_is_near_the_median_of_members_at_one_scale():
    series = pods(sizes=[1, 2, 4, 8, 16])
    twin = np.median([own / own.mean() for own in series.values()], axis=0)
    ratios = live(long_table(series), peers=True).points_of("(all)")["value"].to_numpy() / twin
    assert np.abs(ratios[200:] / np.median(ratios) - 1).max() < 0.005
