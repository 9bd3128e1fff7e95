"""Servers that misbehave. A stand-in plays them, since the real ones cannot be made to."""

import base64
import json
import math
import time

import pytest
from watch_support import (
    Running,
    StandIn,
    command,
    during,
    fast_config,
    log_of,
    matrix,
    noise_at,
    soon,
    stream,
    wait_until,
)

from offbeat.watch import health, overview

BOTH = {"a": noise_at, "b": noise_at}
FAILING, ROWS = 'offbeat_failing{name="cpu",part="query"}', 'offbeat_rows_total{query="cpu"}'
SECRET = "hunter2/hunter2"


def of(name, host):
    return f'offbeat_{name}{{query="cpu",host="{host}"}}'


def caught_up(watch):
    moment = time.time()
    wait_until(lambda: watch.metrics().get(of("data_timestamp_seconds", "a"), 0) > moment, "the newest rows")


def dry_run(folder, text):
    (folder / "offbeat.toml").write_text(text)
    return command("watch", "--config", folder / "offbeat.toml", "--dry-run")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda _: (502, "<html>Bad gateway</html>"), "502 Bad Gateway"),
        (lambda _: (200, "<html>Sign in</html>"), "is not a range of samples"),
        (lambda _: (422, {"status": "error", "error": "too many samples"}), "too many samples"),
        (lambda _: time.sleep(1) or (200, ""), "No answer from Prometheus"),
    ],
)
def test_a_failing_prometheus_is_reported_and_caught_up_with(tmp_path, monkeypatch, capsys, fault, message):
    monkeypatch.setattr(overview, "STALE_SECONDS", 0)
    with StandIn(lambda request: matrix(request, BOTH)) as server:
        with Running(tmp_path, fast_config(server.url, server='timeout = "500ms"')) as watch:
            watch.ready()
            healthy, server.answer = server.answer, fault
            wait_until(lambda: message in watch.get("/-/healthy"), "the problem")
            wait_until(lambda: math.isnan(watch.metrics()[of("score", "a")]), "the verdict to lapse")
            assert watch.metrics()[FAILING] == 1
            assert "problem with the watch" in watch.get("/")
            with pytest.raises(OSError, match="503"):
                watch.get("/-/ready")
            server.answer = healthy
            caught_up(watch)
        assert message in capsys.readouterr().err
        assert log_of(watch.state) == []


def test_downtime_is_caught_up_with_and_its_events_alert(tmp_path):
    spike = []
    with StandIn(lambda request: matrix(request, {"a": during(spike, 0.1, lambda _: 99)})) as server:
        with Running(tmp_path, fast_config(server.url)) as watch:
            watch.ready()
        spike.append(soon())
        time.sleep(2)
        with Running(tmp_path, fast_config(server.url)) as watch:
            caught_up(watch)
            wait_until(lambda: watch.metrics()[of("alerting", "a")] == 1, "the alert")
            assert watch.metrics()[ROWS] < 600
    assert [(event["kind"], event["value"]) for event in log_of(watch.state)] == [("point", 99)]


@pytest.mark.parametrize(
    ("mark", "wait"), [({"warnings": ["store down"]}, "10m"), ({"isPartial": True}, "0s")], ids=["retried", "given up"]
)
def test_absence_from_a_partial_reply_opens_no_gap_and_ends_no_alert(tmp_path, mark, wait):
    rise, later = [], []
    series = {"a": during(later, 0.1, lambda _: 99), "b": during(rise, 1000, lambda at: noise_at(at) + 40)}
    with StandIn(lambda request: matrix(request, series)) as server:
        with Running(
            tmp_path, fast_config(server.url, top='shortest_alert = "0s"', server=f'partial_wait = "{wait}"')
        ) as watch:
            watch.ready()
            rise.append(soon())
            wait_until(lambda: watch.events, "b's event")
            healthy, server.answer = server.answer, lambda request: matrix(request, {"a": series["a"]}, **mark)
            later.append(soon() + 1.5)
            wait_until(lambda: len(watch.events) > 1, "a's event, which the partial replies show")
            assert watch.metrics()[of("alerting", "b")] == watch.metrics()[FAILING] == 1
            server.answer = healthy
            watch.ready()
            caught_up(watch)
        log = log_of(watch.state)
    assert [(event["id"], event["kind"] == "gap") for event in log] == [
        ('cpu{host="b"}#1', False),
        ('cpu{host="a"}#1', False),
    ]
    assert log[0]["open"]


def test_series_come_go_silent_and_expire(tmp_path):
    moment = []
    series = {
        "a": noise_at,
        "b": during(moment, 1000, lambda _: None),
        "c": during(moment, 1000, noise_at, lambda _: None),
    }
    with (
        StandIn(lambda request: matrix(request, series, infos=["harmless"])) as server,
        Running(tmp_path, fast_config(server.url, query='expire = "2s"')) as watch,
    ):
        watch.ready()
        moment.append(soon())
        wait_until(lambda: any(not event["open"] for event in watch.events), "b to expire")
        figures = watch.metrics()
    (gap,) = log_of(watch.state)
    assert (gap["series"], gap["kind"]) == ('cpu{host="b"}', "gap")
    assert of("value", "c") in figures
    assert of("value", "b") not in figures


def test_a_query_that_goes_empty_keeps_its_gaps(tmp_path):
    stopped = time.time() - 20
    with (
        StandIn(lambda request: matrix(request, {"a": lambda at: noise_at(at) if at < stopped else None})) as server,
        Running(tmp_path, fast_config(server.url, query='expire = "2s"')) as watch,
    ):
        wait_until(lambda: watch.events, "the gap")
        assert math.isnan(watch.metrics()[of("value", "a")])
        assert watch.metrics()[of("alerting", "a")] == 1
    assert [(event["kind"], event["open"]) for event in log_of(watch.state)] == [("gap", True)]


def test_no_series_and_too_many_are_not_healthy(tmp_path):
    with (
        StandIn(lambda request: matrix(request, {})) as server,
        Running(tmp_path, fast_config(server.url, top="max_series = 1")) as watch,
    ):
        wait_until(lambda: "returns no series" in watch.get("/-/healthy"), "the problem")
        server.answer = lambda request: matrix(request, BOTH)
        wait_until(lambda: "the cap of 1 is reached" in watch.get("/-/healthy"), "the cap")
        figures = watch.metrics()
    assert figures['offbeat_refused_series{query="cpu"}'] == figures['offbeat_series{query="cpu"}'] == 1
    assert figures['offbeat_failing{name="cpu",part="cap"}'] == 1


@pytest.mark.parametrize("shift", [-0.07, 0.03])
def test_shifted_times_are_used_as_they_come(tmp_path, capsys, shift):
    spike = [round(time.time()) - 10]
    with (
        StandIn(lambda request: matrix(request, {"a": during(spike, 0.1, lambda _: 99)}, shift)) as server,
        Running(tmp_path, fast_config(server.url)) as watch,
    ):
        caught_up(watch)
    (event,) = log_of(watch.state)
    assert event["start"].endswith(".030+00:00")


def test_odd_values_histograms_and_repeats_are_explained(tmp_path, capsys):
    def answer(request):
        odd = during(
            [time.time() - 5], 0.3, lambda at: "+Inf" if at * 10 % 2 < 1 else "NaN", lambda at: noise_at(at // 0.3)
        )
        status, content = matrix(request, {"a": odd})
        content["data"]["result"].append({"metric": {"host": "h"}, "histograms": [[1, {"count": "1"}]]})
        return status, content

    with StandIn(answer) as server:
        assert dry_run(tmp_path, fast_config(server.url)) == 0
    said = capsys.readouterr().err
    assert "native histograms" in said
    assert "finer than the scrapes" in said


@pytest.mark.parametrize(
    ("keys", "header"),
    [
        ('token_env = "THE_SECRET"', f"Bearer {SECRET}"),
        ('token_file = "secret"', f"Bearer {SECRET}"),
        ('username = "me"\npassword_file = "secret"', f"Basic {base64.b64encode(f'me:{SECRET}'.encode()).decode()}"),
    ],
)
def test_secrets_are_sent_and_never_shown(tmp_path, monkeypatch, capsys, keys, header):
    monkeypatch.setenv("THE_SECRET", SECRET)
    (tmp_path / "secret").write_text(f"{SECRET}\n")
    with (
        StandIn(lambda request: matrix(request, BOTH)) as server,
        Running(tmp_path, fast_config(server.url, server=keys)) as watch,
    ):
        watch.ready()
        server.answer = lambda request: (500, {"error": f"bad {request.headers['Authorization']} {SECRET}"})
        wait_until(lambda: "<secret>" in watch.get("/-/healthy"), "the echo")
        shown = "".join(map(watch.get, ("/", "/metrics", "/-/healthy")))
    assert {request.headers["Authorization"] for request in server.requests} == {header}
    shown += "".join(capsys.readouterr()) + (watch.state / "state.sqlite").read_text("latin-1")
    assert "hunter2" not in shown
    assert header.split()[1] not in shown


def test_a_redirect_is_not_followed(monkeypatch, capsys):
    monkeypatch.setenv("OFFBEAT_PROMETHEUS_TOKEN", SECRET)
    with StandIn(lambda _: (200, "")) as other, StandIn(lambda _: (307, "", ("Location", other.url))) as server:
        assert command("detect", "--prometheus", server.url, "--query", "cpu") == 2
    assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert other.requests == []
    assert "was not followed" in capsys.readouterr().err


def test_alerts_are_resent_to_every_alertmanager_while_queries_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "TROUBLE_SECONDS", 0)
    rise = []

    def posted(server, name):
        alerts = [alert for request in server.requests for alert in json.loads(request.body)]
        return [alert for alert in alerts if alert["labels"]["alertname"] == name]

    with (
        StandIn(lambda request: matrix(request, {"a": during(rise, 1000, lambda at: noise_at(at) + 40)})) as server,
        StandIn(lambda _: (200, "")) as well,
        StandIn(lambda _: (500, "")) as broken,
    ):
        top = f'[alertmanager]\nurls = ["{broken.url}", "{well.url}"]\nresend = "200ms"'
        with Running(tmp_path, fast_config(server.url, top=top, query='labels = {team = "web"}')) as watch:
            caught_up(watch)
            rise.append(soon())
            wait_until(lambda: posted(well, "OffbeatAnomaly"), "the alert")
            wait_until(lambda: watch.metrics()["offbeat_undelivered_alerts"] == 1, "one to be waiting")
            server.answer, broken.answer, before = broken.answer, well.answer, len(posted(well, "OffbeatAnomaly"))
            wait_until(lambda: len(posted(well, "OffbeatAnomaly")) > before + 2, "the alert again")
            wait_until(lambda: watch.metrics()["offbeat_undelivered_alerts"] == 0, "the other delivery")
            wait_until(
                lambda: any(alert["labels"]["part"] == "query" for alert in posted(well, "OffbeatUnwell")), "ours"
            )
    alerts = posted(well, "OffbeatAnomaly")
    labels = {"alertname": "OffbeatAnomaly", "category": "anomaly", "severity": "critical"}
    labels |= {"query": "cpu", "host": "a", "team": "web"}
    assert all((alert["labels"], alert["startsAt"]) == (labels, alerts[0]["startsAt"]) for alert in alerts)
    assert alerts[-1]["endsAt"] > alerts[0]["endsAt"] > alerts[0]["startsAt"]


def test_the_webhook_is_retried_in_order_and_across_a_restart(tmp_path, monkeypatch, capsys):
    config, lines = tmp_path / "offbeat.toml", stream(rows=551, hosts="a")
    config.write_text('[webhook]\nurl_env = "HOOK"')
    with StandIn(lambda _: (503, "")) as hook:
        monkeypatch.setenv("HOOK", f"{hook.url}/hunter2hunter2")
        with monkeypatch.context() as patch:
            patch.setattr("offbeat.watch.service.LAST_DELIVERY_SECONDS", 1)
            assert command("watch", "-", "--config", config, "--min-change", 10, lines=lines) == 0
        statuses, taken = iter([500, 200, 200]), []
        hook.answer = lambda request: (status := next(statuses), (status == 200 and taken.append(request)) or "")
        monkeypatch.setattr("offbeat.watch.service.LAST_DELIVERY_SECONDS", 60)
        for _ in range(2):
            assert command("watch", "-", "--config", config, "--min-change", 10, lines=lines) == 0
    messages = [json.loads(request.body) for request in taken]
    assert [(message["id"], message["status"]) for message in messages] == [("a#1", "resolved"), ("a#2", "firing")]
    assert taken[1].headers["Idempotency-Key"] == "a%232%3Afiring"
    assert "hunter2" not in "".join(capsys.readouterr()) + (tmp_path / "offbeat-state/state.sqlite").read_text(
        "latin-1"
    )
