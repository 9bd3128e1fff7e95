"""One incident is one notification, and it can be routed."""

import json
import re
import signal
import subprocess
import time
from datetime import timedelta

import pytest
from watch_support import (
    OFFBEAT,
    Running,
    StandIn,
    command,
    fast_config,
    log_of,
    matrix,
    noise_at,
    servers,
    soon,
    stream,
    until_now,
    wait_until,
)

from offbeat.detection.events import Event
from offbeat.watch import health, inbox
from offbeat.watch.alerting import bodies
from offbeat.watch.severity import severity_of

SECOND_QUERY = '[[query]]\nname = "db"\nexpr = "db"\nstep = "100ms"\nhistory = "60s"\nmin_change = 10\n'
ODD = "<!channel> *[a](http://b)* & é" + "x" * 5000


def posted(server):
    return [json.loads(request.body) for request in server.requests]


def taking():
    return StandIn(lambda _: (200, ""))


def risen(start, lag=0.0):
    return lambda at: noise_at(at) + 400 * bool(start and at >= start[0] + lag)


def run_on(folder, config, lines):
    (folder / "offbeat.toml").write_text(config)
    assert command("watch", "-", "--config", folder / "offbeat.toml", "--min-change", 10, lines=lines) == 0


@pytest.mark.parametrize("lag", [0, 0.3])
def test_an_incident_across_queries_is_one_message_that_names_its_first_mover(tmp_path, lag):
    start = []
    pods = {f"web-{pod}": risen(start, lag * (1 + pod % 2)) for pod in range(12)}

    def answer(request):
        return matrix(request, {"orders": risen(start)} if "query=db" in request.body else pods)

    with StandIn(answer) as server, taking() as hook:
        top = f'severity = "error"\nannotations = {{runbook_url = "https://wiki/db"}}\n[webhook]\nurl = "{hook.url}"'
        with Running(tmp_path, fast_config(server.url, top=top) + SECOND_QUERY) as watch:
            watch.ready()
            start.append(soon())
            wait_until(
                lambda: "moved first of 13 series, mostly with query=cpu" in watch.get("/metrics"), "all to join"
            )
            wait_until(lambda: hook.requests, "the message")
            assert len(watch.alerts()) == 1
            assert sum(value for name, value in watch.metrics().items() if name.startswith("offbeat_alerting")) == 13
            (message,) = posted(hook)
            assert "Incident 1: 13 series" in servers.get(message["link"])
    assert (message["status"], message["first"], message["severity"]) == ("firing", 'db{host="orders"}', "error")
    assert message["annotations"]["runbook_url"] == "https://wiki/db"
    assert {event["incident"] for event in log_of(watch.state)} == {1}


def test_an_incident_goes_on_across_a_restart(tmp_path):
    lines = stream(rows=210, hosts="defgh")
    lines = until_now(
        [
            line.replace(b"\n", b"e1\n") if number > 1030 + 3 * (b",h," in line) * 5 else line
            for number, line in enumerate(lines)
        ]
    )
    with taking() as hook:
        for end in (1041, len(lines)):
            run_on(tmp_path, f'severity = "error"\n[webhook]\nurl = "{hook.url}"', lines[:end])
    assert [message["status"] for message in posted(hook)] == ["firing"]
    assert [event["incident"] for event in log_of(tmp_path / "offbeat-state")] == [1] * 5


def test_severity_follows_the_score_and_ranks_gaps_and_forecasts_lower():
    def severity(kind, score, **chosen):
        return severity_of(Event("a#1", "a", kind, 0, 0, 0, True, score, "up", 2, 1, (), ""), 3.3, chosen)

    assert [severity("point", score) for score in (3.4, 9)] == ["warning", "critical"]
    assert severity("gap", float("nan")) == severity("forecast", float("nan")) == "info"
    assert (severity("point", 9, anomaly="info"), severity("gap", 0, anomaly="critical")) == ("info", "info")


def test_an_alert_that_worsens_takes_the_place_of_the_milder_one(tmp_path):
    lines = stream(rows=205, hosts="de")
    lines = until_now(
        [
            line.replace(b"\n", b"e1\n") if number > 402 + 4 * (b",e," in line) else line
            for number, line in enumerate(lines)
        ]
    )
    with taking() as manager, taking() as hook:
        outputs = f'[alertmanager]\nurls = ["{manager.url}"]\n[webhook]\nurl = "{hook.url}"\nformat = "slack"\n'
        with Running(tmp_path, f'severity = "info"\n{outputs}severities = ["critical"]', {"min_change": 10}) as watch:
            watch.write(lines[:405])
            wait_until(lambda: any(posted(manager)), "the mild alert")
            watch.config.write_text(watch.config.read_text().replace('"info"', '"critical"'))
            watch.reloading.set()
            wait_until(lambda: 'offbeat_failing{part="config"}' in watch.metrics(), "the reload")
            assert hook.requests == []
            watch.write(lines[405:])
            wait_until(lambda: hook.requests and watch.metrics()["offbeat_undelivered_alerts"] == 0, "the severe one")
            (alert,) = watch.alerts()
    last = {alert["labels"]["severity"]: alert["endsAt"] for batch in posted(manager) for alert in batch}
    assert last["info"] < time.strftime("%Y-%m-%dT%H:%M:%S.999", time.gmtime()) < last["critical"]
    assert 'severity="critical"' in alert
    assert [message["text"][:9] for message in posted(hook)] == ["CRITICAL:"]


@pytest.mark.parametrize(("setting", "alerts"), [("", 1), ('severity = {gap = "off"}', 0)])
def test_gaps_have_an_alert_of_their_own_or_none(tmp_path, setting, alerts):
    with Running(tmp_path, setting, {"min_change": 99}) as watch:
        watch.write(until_now(stream(rows=730)))
        wait_until(lambda: watch.events, "the gap")
        time.sleep(0.5)
        wait_until(lambda: len(watch.alerts()) == alerts, "the alerts")
        assert all('category="gap"' in each and 'severity="info"' in each for each in watch.alerts())


def test_what_opens_and_closes_within_a_read_still_fires_and_the_past_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "0123456789abcdef0123456789abcdef")
    with taking() as plain, taking() as pager, taking() as each:
        config = f"""
            [[webhook]]
            url = "{plain.url}"
            [[webhook]]
            url = "{pager.url}"
            format = "pagerduty"
            key_env = "KEY"
            [[webhook]]
            url = "{each.url}"
            format = "events"
            name = "archive"
        """
        run_on(tmp_path, config, until_now(stream(rows=560, hosts="a")))
    told = [(message["id"], message["status"]) for message in posted(plain)]
    assert told == [("a#1", "resolved"), ("a#2", "firing"), ("a#2", "resolved")]
    assert [(message["id"], message["status"]) for message in posted(each)] == [told[0], told[2]]
    trigger, resolve = posted(pager)
    assert (trigger["event_action"], resolve["event_action"]) == ("trigger", "resolve")
    assert trigger["dedup_key"] == resolve["dedup_key"]
    assert b"0123456789abcdef" not in (tmp_path / "offbeat-state" / "state.sqlite").read_bytes()


@pytest.fixture
def message():
    texts = {
        "summary": ODD,
        "description": f"{ODD}\nother: fell",
        "runbook_url": "https://wiki/a?b=1&c=2",
        "team": "web",
    }
    link, labels = "http://127.0.0.1:1/events/1", {"host": ODD}
    return {"status": "firing", "severity": "critical", "fingerprint": "f", "link": link, "first": ODD} | {
        "labels": labels,
        "annotations": texts,
    }


def test_a_slack_body_keeps_to_block_kit(message):
    body = bodies.slack(message)
    assert body["text"].startswith("CRITICAL: &lt;!channel&gt;")
    *sections, context = body["blocks"]
    for block in sections:
        assert (block["type"], block["text"]["type"]) == ("section", "plain_text")
        assert 1 <= len(block["text"]["text"]) <= 3000
    assert sections[1]["text"]["text"] == "other: fell\nteam: web"
    links = [element["text"] for element in context["elements"]]
    assert links == ["<http://127.0.0.1:1/events/1|Open in offbeat>", "<https://wiki/a?b=1&amp;c=2|runbook_url>"]


def test_a_teams_body_is_an_adaptive_card_without_markdown(message):
    message["annotations"] |= {"summary": "😀" * 9000, "description": "😁" * 9000}
    body = bodies.teams(message)
    (attachment,) = body["attachments"]
    assert (body["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    card = attachment["content"]
    assert (card["type"], card["version"]) == ("AdaptiveCard", "1.2")
    assert {(block["type"], block["inlines"][0]["type"]) for block in card["body"]} == {("RichTextBlock", "TextRun")}
    assert [(action["type"], action["url"]) for action in card["actions"]][1] == (
        "Action.OpenUrl",
        "https://wiki/a?b=1&c=2",
    )
    assert len(json.dumps(body)) < 28_000


def test_a_pagerduty_body_is_an_event_of_version_2(message):
    body = bodies.pagerduty(message, "key")
    assert set(body) <= {
        "routing_key",
        "event_action",
        "dedup_key",
        "payload",
        "client",
        "client_url",
        "links",
        "images",
    }
    assert (body["routing_key"], body["event_action"], body["payload"]["severity"]) == ("key", "trigger", "critical")
    assert len(body["payload"]["summary"]) <= 1024
    assert all(1 <= len(text) <= 255 for text in (body["dedup_key"], body["payload"]["source"]))
    assert [set(link) for link in body["links"]] == [{"href", "text"}] * 2


def test_a_webhook_that_refuses_all_is_a_problem_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "FIRST_DELAY", 0.001)
    with (
        StandIn(lambda _: (400, "no_text")) as hook,
        Running(tmp_path, f'[webhook]\nurl = "{hook.url}"', {"min_change": 10}) as watch,
    ):
        watch.write(until_now(stream(rows=900, hosts="a")))
        wait_until(lambda: len(hook.requests) > 7, "several tries")
        assert watch.failing() == {"webhook"}
        assert "no_text" in watch.get("/")
        assert watch.metrics()["offbeat_dropped_messages_total"] == 0
        # Once it takes the others, one that it still refuses is at fault itself.
        hook.answer = lambda request: (400 if "a#1" in request.body else 200, "")
        wait_until(lambda: watch.metrics()["offbeat_undelivered_messages"] == 0, "the rest", seconds=30)
        assert (watch.failing(), watch.metrics()["offbeat_dropped_messages_total"]) == (set(), 1)


def test_a_pager_hears_when_the_watch_is_blind(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "TROUBLE_SECONDS", 0)
    lines = until_now(stream(rows=200, hosts="d"))
    with (
        taking() as hook,
        Running(tmp_path, f'[webhook]\nurl = "{hook.url}"\nformat = "slack"', {"min_change": 10}) as watch,
    ):
        watch.write([*lines[:-1], *[b"junk\n"] * 5])
        wait_until(lambda: hook.requests, "the problem")
        watch.write(lines[-1:])
        wait_until(lambda: len(hook.requests) == 2, "its end")
    assert [re.match(r"\w+: The last lines", body["text"])[0][:8] for body in posted(hook)] == ["CRITICAL", "RESOLVED"]


def test_sighup_reloads_the_config_and_a_bad_one_leaves_the_old_running(tmp_path):
    port, config = servers.free_port(), tmp_path / "offbeat.toml"

    def shown(path="/metrics"):
        return servers.get(f"http://127.0.0.1:{port}{path}")

    def reload(text, expected, path="/metrics"):
        config.write_text(text)
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: expected in shown(path), expected, seconds=30)

    with StandIn(lambda request: matrix(request, {"a": noise_at})) as server:
        config.write_text(first := fast_config(server.url, top=f'listen = "{port}"'))
        with servers.running([*OFFBEAT, "watch", "--config", config], stderr=subprocess.DEVNULL) as process:
            wait_until(lambda: shown("/-/ready"), "the start")
            reload(first + "buget = 1", "did you mean budget?", "/-/ready")
            reload(first.replace('expr = "cpu"', 'expr = "other"'), "--apply-changes", "/-/ready")
            reload(first + 'budget = "1/1000 points"\n' + SECOND_QUERY, 'offbeat_threshold{query="cpu",host="a"} 3')
            wait_until(
                lambda: 'offbeat_value{query="db"' in shown() and shown("/-/ready") == "Ready.\n", "the new query"
            )
        assert process.returncode == 0


def test_the_log_keeps_events_for_its_retention_and_their_ids_for_good(tmp_path):
    lines = until_now(stream(rows=1460, hosts="a"), timedelta(hours=2))
    for part in (lines[:1200], lines):
        assert command("watch", "-", "--state", tmp_path, "--min-change", 10, "--retention", "36h", lines=part) == 0
    assert command("watch", "-", "--state", tmp_path, "--min-change", 10, "--retention", "36h", lines=lines) == 0
    assert [event["id"] for event in log_of(tmp_path)] == ["a#4", "a#5"]
