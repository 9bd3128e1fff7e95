import json
import math
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import polars as pl
import pytest
from watch_support import (
    DEPLOY,
    Running,
    StandIn,
    command,
    during,
    fast_config,
    log_of,
    matrix,
    needs_servers,
    noise_at,
    servers,
    soon,
    stream,
    until_now,
    wait_until,
)

from offbeat.watch import metrics

pytestmark = needs_servers

STEPS = 12_000
ODD = '<script>alert(1)</script> "\\ é'


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """Its URL, and the time of a's spike. The other series stops and returns. History runs on past the tests."""
    now = int(time.time()) // 60 * 60
    times, spike = range(now - 60 * (STEPS + 10), now + 1800, 60), now - 60 * 11_500
    history = {
        'cpu{host="a",job="web"}': [(at, noise_at(at) + 40 * (at == spike)) for at in times],
        f"cpu{{host={json.dumps(ODD, ensure_ascii=False)}}}": [
            (at, noise_at(at + 1)) for at in times if not now - 6000 < at < now - 3000
        ],
    }
    with servers.prometheus(tmp_path_factory.mktemp("prometheus"), history) as url:
        yield url, spike


def config_for(url, more=""):
    return f"""
        [prometheus]
        url = "{url}"
        [[query]]
        name = "cpu"
        expr = "cpu"
        step = "1m"
        history = "{STEPS}m"
        min_change = 10
        {more}
    """


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_database_and_its_pods_give_one_notification_by_each_route():
    demo = subprocess.run([sys.executable, DEPLOY / "demo" / "run.py", "--step", "0.5"], capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    for route in ("direct post", "Prometheus' rules"):
        assert demo.stdout.count(f"by {route}: FIRING") == 1
        assert re.search(
            f"by {route}: FIRING critical: database{{.*MENDED.*by {route}: RESOLVED", demo.stdout, re.DOTALL
        )


def test_history_is_back_filled_as_a_dry_run_and_detect_read_it(prometheus, tmp_path, capsys):
    url, spike = prometheus
    with Running(tmp_path, config_for(url)) as watch:
        watch.ready()
        figures = watch.metrics()
    log = log_of(watch.state)
    assert figures['offbeat_rows_total{query="cpu"}'] >= 2 * STEPS
    assert [event["kind"] for event in log] == ["point", "gap"]
    assert log[0]["start"] == time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(spike))
    assert watch.events == []
    assert not any(value for name, value in figures.items() if name.startswith("offbeat_alerting"))

    def essence(events):
        return [(event["id"], event["start"], event["end"]) for event in events]

    config = tmp_path / "offbeat.toml"
    assert command("watch", "--config", config, "--dry-run", "--format", "json") == 0
    assert essence(printed(capsys)) == essence(log)
    assert command("detect", "--config", config, "--query", "cpu", "--online", "--format", "json") == 0
    assert essence(printed(capsys)) == essence(log)
    assert command("watch", "--config", config, "--dry-run") == 0
    assert "would have raised 2 alerts" in capsys.readouterr().out


def test_detect_reads_a_query(prometheus, tmp_path, capsys):
    url, spike = prometheus
    asked = ("detect", "--prometheus", url, "--step", "1m", "--history", "400m", "--end", spike + 6000)
    assert command(*asked, "--query", 'cpu{host="a"}', "--points", tmp_path / "points.csv", "--format", "json") == 0
    assert max(printed(capsys), key=lambda event: event["score"])["value"] == noise_at(spike) + 40
    assert pl.read_csv(tmp_path / "points.csv").height == 401
    for query, message in (
        ("cpu{" + " " * 2000 + "a", "400 Bad Request.*parse error"),
        ("nothing", "returned no series"),
    ):
        assert command(*asked, "--query", query) == 2
        assert re.search(message, capsys.readouterr().err)


def test_promtool_accepts_what_we_ship_and_serve(prometheus, tmp_path):
    subprocess.run(["promtool", "check", "config", DEPLOY / "prometheus.yml"], check=True)
    with Running(tmp_path, config_for(prometheus[0])) as watch:
        watch.ready()
        subprocess.run(["promtool", "check", "metrics"], input=watch.get("/metrics").encode(), check=True)
        figures, served = watch.metrics(), set(re.findall(r"# TYPE (\w+)", watch.get("/metrics")))
    series = {name: figures[f'offbeat_{name}{{query="cpu",host="a",job="web"}}'] for name in metrics.OF_SERIES}
    assert series["value"] == noise_at(series["data_timestamp_seconds"])
    assert series["lower"] < series["expected"] < series["upper"]
    assert math.isfinite(series["score"])
    for name in ("rules.yml", "grafana.json"):
        assert set(re.findall(r"offbeat_\w+", (DEPLOY / name).read_text())) <= served
    for panel in json.loads((DEPLOY / "grafana.json").read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$query", ".*").replace("$__range", "1h")
            # A filter on the labels of series would leave nothing of a metric that lacks them.
            assert all(name in metrics.OF_SERIES for name in re.findall(r"offbeat_(\w+)\{[^}]*\$filter", query))
            for chosen in ("", 'host="a"') if "$filter" in query else ("",):
                subprocess.run(
                    ["promtool", "query", "instant", prometheus[0], query.replace("$filter", chosen)], check=True
                )
    assert '"adhoc"' not in (DEPLOY / "grafana.json").read_text()  # Grafana would add it to every selector.


def test_a_changed_query_is_refused_until_applied(prometheus, tmp_path, capsys):
    text = config_for(prometheus[0])
    with Running(tmp_path, text) as watch:
        watch.ready()
    before = log_of(watch.state)
    for changed, message in (
        (text.replace('"1m"', '"2m"'), "step was 1 minute and is now 2 minutes"),
        (text.replace('name = "cpu"', 'name = "other"'), "which the config no longer has"),
    ):
        (tmp_path / "offbeat.toml").write_text(changed)
        assert command("watch", "--config", tmp_path / "offbeat.toml", "--listen", "0") == 2
        assert message in capsys.readouterr().err
    assert command("watch", "-", "--state", watch.state) == 2
    assert "holds the state of query cpu" in capsys.readouterr().err
    with Running(tmp_path, text.replace('expr = "cpu"', 'expr = "+cpu"'), apply_changes=True) as watch:
        watch.ready()
    after = [event | {"incident": None} for event in log_of(watch.state)]
    assert all(event in after for event in before)


def test_undelivered_alerts_survive_a_restart(tmp_path, monkeypatch):
    """The event opens and closes while nobody listens. Afterwards it is delivered, held, and resolved."""
    monkeypatch.setattr("offbeat.watch.service.LAST_DELIVERY_SECONDS", 0)
    port, config = servers.free_port(), tmp_path / "offbeat.toml"
    config.write_text(f'shortest_alert = "3s"\n[alertmanager]\nurls = ["http://127.0.0.1:{port}"]\nresend = "200ms"')
    assert command("watch", "-", "--config", config, "--min-change", 10, lines=until_now(stream(rows=260))) == 0
    assert [event["open"] for event in log_of(tmp_path / "offbeat-state")] == [False]
    arguments = [sys.executable, "-m", "offbeat", "watch", "-", "--config", config, "--min-change", "10"]
    with (
        StandIn(lambda _: (200, "")) as pager,
        servers.alertmanager(tmp_path, pager.url, port),
        servers.running(arguments, stdin=subprocess.PIPE),
    ):
        wait_until(lambda: len(pager.requests) == 2, "two notifications")
    firing, resolved = (json.loads(request.body)["alerts"][0] for request in pager.requests)
    assert (firing["status"], resolved["status"]) == ("firing", "resolved")
    assert firing["labels"] == resolved["labels"]
    assert firing["labels"] == {
        "alertname": "OffbeatAnomaly",
        "category": "anomaly",
        "severity": "critical",
        "series": "a",
    }
    assert firing["annotations"]["kind"] == "point"


def test_two_replicas_give_one_notification(tmp_path):
    """They have read different histories, and so number their events differently."""
    rise, earlier = [], during([time.time() - 45], 3, lambda _: None)
    series = {"a": during(rise, 1000, lambda at: noise_at(at) + 40, earlier)}
    with (
        StandIn(lambda request: matrix(request, series)) as source,
        StandIn(lambda _: (200, "")) as pager,
        servers.alertmanager(tmp_path, pager.url) as alertmanager,
        ExitStack() as stack,
    ):
        config, replicas = (
            fast_config(source.url, top=f'severity = "critical"\n[alertmanager]\nurls = ["{alertmanager}"]'),
            [],
        )
        for history in ("60s", "30s"):
            (tmp_path / history).mkdir()
            replicas.append(stack.enter_context(Running(tmp_path / history, config.replace("60s", history))))
            replicas[-1].ready()
        rise.append(soon())
        for watch in replicas:
            wait_until(lambda: watch.metrics()['offbeat_alerting{query="cpu",host="a"}'], "the alert")  # noqa: B023
            wait_until(lambda: watch.metrics()["offbeat_undelivered_alerts"] == 0, "its delivery")  # noqa: B023
        (alert,) = json.loads(servers.get(f"{alertmanager}/api/v2/alerts"))
        assert "Dismiss" in servers.get(alert["generatorURL"])
        wait_until(lambda: pager.requests, "the notification")
    assert [watch.events[0]["id"][-2:] for watch in replicas] == ["#2", "#1"]
    assert len(pager.requests) == 1


def test_a_hint_is_no_partial_reply(prometheus, tmp_path):
    """From 2.48 to 2.53, Prometheus warns of a rate of what is not named as a counter."""
    with Running(tmp_path, config_for(prometheus[0]).replace('expr = "cpu"', 'expr = "rate(cpu[5m])"')) as watch:
        watch.ready()
    assert "gap" in [event["kind"] for event in log_of(watch.state)]


@pytest.mark.skipif(not shutil.which("victoria-metrics"), reason="Install Debian's victoria-metrics to test with it.")
def test_a_fast_clock_loses_no_point_of_victoriametrics(tmp_path):
    """It hides its newest 30 seconds. A delay that is a little shorter is as a clock that is a little fast."""
    now = int(time.time())
    history = {'cpu{host="a"}': [(at, noise_at(at)) for at in range(now - 400, now + 300)]}
    with servers.victoriametrics(tmp_path, history) as url:
        text = fast_config(url).replace('"0s"', '"29750ms"').replace("100ms", "1s").replace("60s", "200s")
        with Running(tmp_path, text) as watch:
            watch.ready()
            seen, goal = {}, time.time() - 26

            def has_gone_on():
                figures = watch.metrics()
                at, value = (
                    figures[f'offbeat_{name}{{query="cpu",host="a"}}'] for name in ("data_timestamp_seconds", "value")
                )
                seen[at] = value
                return at > goal

            wait_until(has_gone_on, "live points", seconds=60)
    live = sorted(seen)[1:]
    assert len(live) >= 2
    assert [seen[at] for at in live] == pytest.approx([noise_at(at) for at in live])
