"""The options that compare series with one another or with a limit, in a query and on standard input."""

import json
import math
import time

import numpy as np
import polars as pl
import pytest
from watch_support import START, STEP, Running, StandIn, command, fast_config, feed, log_of, matrix, wait_until

import offbeat
from offbeat.report.portable import json_safe

LOAD = '[[query]]\nname = "load"\nexpr = "load"\nstep = "1s"\n'


def noise(at, seed):
    return np.random.default_rng([round(at * 1000), seed]).normal()


def load(at, seed=0):
    """It jumps about at random, so that only another series can say what to expect."""
    return 500 + 100 * noise(at, 100 + seed)


def follower(seed, fault=lambda _: 0, leader=0):
    return lambda at: load(at, leader) + noise(at, seed) + fault(at)


def since(moment, size):
    return lambda at: size * (at >= moment)


def judged(folder, answer, options, capsys):
    """The log of a watch that is stopped and started once, which `detect --online` must agree with."""
    with StandIn(answer) as server:
        for _ in range(2):
            with Running(folder, fast_config(server.url, query=options)) as watch:
                watch.ready()
                assert watch.failing() == set()
                assert "Ignore a range" in watch.get("/events/1")
        capsys.readouterr()
        assert command("detect", "--config", watch.config, "--query", "cpu", "--online", "--format", "json") == 0
    log, found = log_of(watch.state), map(json.loads, capsys.readouterr().out.splitlines())
    assert log[0]["start"] in [event["start"] for event in found]
    return log


def test_given_takes_the_series_of_another_query_with_the_same_labels(tmp_path, capsys):
    series = {"a": follower(1), "b": follower(2, since(time.time() - 3, 60), leader=1)}
    loads = {"b": lambda at: load(at, 1), "a": load, "other": lambda at: 1e6 * (at > time.time() - 5)}
    log = judged(
        tmp_path,
        lambda request: matrix(request, loads if "=load" in request.body else series),
        f'given = "load"\n{LOAD}',
        capsys,
    )
    assert [event["series"] for event in log] == ['cpu{host="b"}']


def test_peers_blames_the_one_that_leaves_the_others(tmp_path, capsys):
    series = {host: follower(seed) for seed, host in enumerate("abcd")} | {"e": follower(9, since(time.time() - 3, 60))}
    log = judged(tmp_path, lambda request: matrix(request, series), "peers = true", capsys)
    assert [event["series"] for event in log] == ['cpu{host="e"}']


def test_total_judges_the_sum_and_names_its_cause(tmp_path, capsys):
    fall = since(time.time() - 3, -90)
    series = {
        host: lambda at, seed=seed: 100 + noise(at, seed) + fall(at) * (seed == 2) for seed, host in enumerate("abcd")
    }
    (event,) = judged(tmp_path, lambda request: matrix(request, series), "total = true", capsys)
    assert event["series"] == "cpu"
    assert "host=c" in event["reason"]


def test_joint_makes_one_system_and_names_the_channel(tmp_path, capsys):
    series = {"a": follower(1), "b": follower(2, since(time.time() - 3, 6000)), "c": follower(3)}
    with StandIn(lambda request: matrix(request, series)) as server:
        config = fast_config(server.url, query="joint = true").replace(
            "min_change = 10", 'min_change = 1000\nbudget = "1/min"'
        )
        for new in ({}, {"d": load}):
            series |= new
            with Running(tmp_path, config) as watch:
                wait_until(lambda: watch.ready() and watch.failing() == {"labels" for _ in new}, "its health")  # noqa: B023
        assert command("detect", "--config", watch.config, "--query", "cpu", "--online", "--check") == 1
    event = log_of(watch.state)[0]
    assert (event["series"], event["channels"][0]) == ("cpu", 'cpu{host="b"}')


def test_a_limit_is_forecast_below_an_anomaly_and_min_duration_holds_a_spike_back(tmp_path):
    now = time.time()
    series = {
        "disk": lambda at: 80 + (at - now) / 2 + noise(at, 1) / 10,
        "b": lambda at: 20 + noise(at, 2) + 40 * (abs(at - now + 5) < 0.1),
    }
    options = 'limit = 84\nhorizon = "15s"\nmin_duration = "1s"'
    with (
        StandIn(lambda request: matrix(request, series)) as server,
        Running(tmp_path, fast_config(server.url, query=options)) as watch,
    ):
        (alert,) = wait_until(watch.alerts, "the forecast", seconds=20)
        assert "limit" in watch.get("/events/1")
    assert 'category="forecast"' in alert
    assert 'severity="info"' in alert
    assert {event["series"] for event in log_of(watch.state)} == {'cpu{host="disk"}'}


def test_options_that_do_not_fit_a_query_are_its_problem_alone(tmp_path):
    with StandIn(lambda request: matrix(request, {"a": load, "b": math.cos})) as server:
        config = (
            fast_config(server.url)
            + LOAD.replace('name = "load"', 'name = "error_ratio"')
            + 'history = "9s"\ntotal = true'
        )
        with Running(tmp_path, config) as watch:
            wait_until(lambda: "error_ratio cannot be judged" in watch.get("/"), "the problem")
            wait_until(lambda: watch.metrics().get('offbeat_value{query="cpu",host="a"}', 0) > 0, "the other query")


@pytest.mark.parametrize("options", [{"given": "load"}, {"peers": True}, {"total": True}, {"step": "10m"}], ids=str)
def test_standard_input_finds_what_a_monitor_does_across_a_crash(tmp_path, options):
    random, hosts, rows = np.random.default_rng(0), list("abcd"), 700
    loads = random.normal(500, 5, rows).repeat(len(hosts))
    values = loads + random.normal(0, 1, len(loads))
    values[len(hosts) * 600 :: len(hosts)][:12] += 300
    times = [START + row * STEP for row in range(rows) for _ in hosts]
    table = pl.DataFrame({"time": times, "host": hosts * rows, "cpu": values, "load": loads})
    lines, options = table.write_csv().encode().splitlines(keepends=True), options | {"value": "cpu", "min_change": 50}
    expected = json_safe(offbeat.Monitor(**options).update(pl.read_csv(b"".join(lines))).events).to_dicts()
    assert expected
    feed(tmp_path, lines[:2411], size=20_000, ends=False, **options)
    assert feed(tmp_path, lines, **options) == expected
