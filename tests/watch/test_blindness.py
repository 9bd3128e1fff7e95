"""A watch never looks well while it judges nothing of the present, and does not alert on the past."""

import json
import subprocess
import time
from datetime import datetime, timedelta
from email.utils import formatdate
from urllib.parse import parse_qsl

import pytest
from watch_support import (
    DEPLOY,
    Running,
    StandIn,
    command,
    during,
    fast_config,
    feed,
    log_of,
    matrix,
    needs_servers,
    noise_at,
    soon,
    stream,
    until_now,
    wait_until,
)

from offbeat.watch import inbox
from offbeat.watch.alerting import alertmanager, blindness
from offbeat.watch.inputs import polling

CALM = stream(rows=240, silent=())
STRICT = {"budget": "1/year", "min_change": 10}


def is_named(watch, part, words):
    wait_until(lambda: watch.failing() == {part}, f"the problem {part}", seconds=20)
    assert "1 problem with the watch" in watch.get("/")
    return words in watch.get("/") and words in watch.get("/metrics")


@pytest.mark.parametrize("at_once", [False, True])
def test_lines_that_are_all_rejected_are_a_problem_until_a_row_comes(tmp_path, at_once):
    lines = until_now(CALM)
    parts = lines[:-30], [line.replace(b",", b";") for line in lines[-30:-3]]
    with Running(tmp_path, options=STRICT) as watch:
        for part in [parts[0] + parts[1]] if at_once else parts:
            watch.write(part)
        assert is_named(watch, "unreadable", "could not be read")
        watch.write(lines[-3:])
        wait_until(lambda: not watch.failing(), "recovery")


def test_a_clock_that_was_set_back_is_a_problem_until_it_catches_up(tmp_path):
    lines = until_now(CALM)
    with Running(tmp_path, options=STRICT) as watch:
        watch.write(lines[:-3] + lines[-60:-30])
        assert is_named(watch, "late", "from before times already seen")
        watch.write(lines[-3:])
        wait_until(lambda: not watch.failing(), "recovery")


def test_a_clock_that_stands_still_is_a_problem(tmp_path, monkeypatch):
    monkeypatch.setattr(blindness, "STUCK_SECONDS", 0.2)
    monkeypatch.setattr(blindness, "STALE_STEPS", 0)
    lines = until_now(CALM)
    with Running(tmp_path, options=STRICT) as watch:
        watch.write(lines)
        time.sleep(0.3)
        watch.write(lines[-3:])
        assert is_named(watch, "late", "their time stands at")


@pytest.mark.parametrize(("days", "words"), [(3, "the present is not being judged"), (-3, "ahead of this machine")])
def test_rows_that_are_not_of_the_present_are_a_problem(tmp_path, days, words):
    with Running(tmp_path, options=STRICT) as watch:
        watch.write(until_now(CALM, timedelta(days=days)))
        assert is_named(watch, "stale", words)


def test_ignoring_everything_is_a_problem(tmp_path):
    with Running(tmp_path, options=STRICT | {"ignore": "2020-01-01..2100-01-01"}) as watch:
        watch.write(until_now(CALM))
        assert is_named(watch, "ignored", "is in an ignored range")


def test_a_query_whose_series_have_all_gone_is_a_problem(tmp_path):
    stopped = time.time() - 20
    with (
        StandIn(lambda request: matrix(request, {"a": lambda at: noise_at(at) if at < stopped else None})) as server,
        Running(tmp_path, fast_config(server.url)) as watch,
    ):
        assert is_named(watch, "silent", "has data any more")


@pytest.mark.parametrize("seconds", [-600, 600])
def test_a_wrong_clock_is_a_problem_and_no_future_is_judged(tmp_path, monkeypatch, seconds):
    def answer(request):
        return matrix(request, {"a": lambda at: noise_at(at) if at < time.time() + seconds else None})

    monkeypatch.setattr("watch_support._Handler.date_time_string", lambda _: formatdate(time.time() + seconds))
    with StandIn(answer) as server, Running(tmp_path, fast_config(server.url).replace("60s", "700s")) as watch:
        watch.ready()
        assert is_named(watch, "clock", "ahead of that" if seconds < 0 else "behind that")
    assert log_of(watch.state) == []


@needs_servers
def test_the_shipped_rules_alert_on_each_problem_with_its_text(tmp_path):
    parts = {
        "late": "critical",
        "stale": "critical",
        "unreadable": "critical",
        "webhook": "critical",
        "ignored": "warning",
    }
    samples, alerts = [], []
    for part, severity in parts.items():
        labels = f'part="{part}",name="-"'
        for series in (f"offbeat_failing{{{labels}}}", f'offbeat_problem_info{{{labels},text="Why {part}."}}'):
            samples.append({"series": series, "values": "1x10"})
        texts = {"summary": f"offbeat has a problem: {part} -", "description": f"Why {part}."}
        alerts.append({"exp_labels": {"part": part, "name": "-", "severity": severity}, "exp_annotations": texts})
    case = {"eval_time": "6m", "alertname": "OffbeatUnwell", "exp_alerts": alerts}
    tests = [{"interval": "1m", "input_series": samples, "alert_rule_test": [case]}]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(DEPLOY / "rules.yml")], "tests": tests}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


@pytest.mark.parametrize("ago", [timedelta(0), timedelta(days=3)])
def test_what_is_long_over_in_a_file_is_logged_but_no_alert(tmp_path, monkeypatch, ago):
    """The file is read in small pieces, so that each spike is open at the end of one."""
    monkeypatch.setattr("offbeat.watch.inputs.stdin.READ_BYTES", 100)
    monkeypatch.setattr(alertmanager, "LOOK_SECONDS", 0.01)
    lines = until_now(stream(rows=860, hosts="a"), ago)
    with StandIn(lambda _: (200, "")) as manager:
        (tmp_path / "offbeat.toml").write_text(f'[alertmanager]\nurls = ["{manager.url}"]')
        assert command("watch", "-", "--config", tmp_path / "offbeat.toml", "--min-change", 10, lines=lines) == 0
    alerted = {alert["annotations"]["id"] for request in manager.requests for alert in json.loads(request.body)}
    assert len(log_of(tmp_path / "offbeat-state")) == 3
    assert alerted == (set() if ago else {"a#3"})


@pytest.mark.parametrize("separator", [b",", b";"])
@pytest.mark.parametrize("size", [700, 10**9])
def test_a_rotated_file_may_have_its_columns_in_another_order(tmp_path, separator, size):
    rows = [line.strip().split(b",") for line in stream(rows=900, hosts="a")]
    rows = [
        [b"time", b"cpu", b"memory"],
        *([at, cpu, b"5%d" % (number % 7)] for number, (at, _, cpu) in enumerate(rows[1:])),
    ]
    plain = [b",".join(row) + b"\n" for row in rows]
    turned = [separator.join(row[::-1]) + b"\n" for row in rows]
    rotated, expected = [*plain[:400], turned[0], *turned[400:]], feed(tmp_path / "plain", plain)
    assert feed(tmp_path / "rotated", rotated, size=size) == expected
    feed(tmp_path / "replayed", rotated[:600], ends=False)
    assert feed(tmp_path / "replayed", rotated) == expected


def test_gaps_are_found_again_after_a_stream_was_years_ahead(tmp_path):
    lines = stream()
    lines[900:960] = [line.replace(b"2025-", b"2035-") for line in lines[900:960]]
    log = feed(tmp_path, lines[: 1 + 3 * 700 + 2 * 30], size=2000)
    assert [event["series"] for event in log if event["open"] and event["kind"] == "gap"] == ["b"]
    assert any(event["series"] == "a" and event["start"].startswith("2025-01-07T21:50") for event in log)


@pytest.mark.parametrize("others", [{}, {"a": noise_at}])
def test_a_label_set_that_appears_was_zero_before(tmp_path, others):
    burst = []
    series = others | {"new": during(burst, 1000, lambda at: 100 * noise_at(at), lambda _: None)}
    with (
        StandIn(lambda request: matrix(request, series)) as server,
        Running(tmp_path, fast_config(server.url, query='absent = "zero"')) as watch,
    ):
        watch.ready()
        burst.append(soon())
        wait_until(watch.alerts, "the alert", seconds=20)
    (event,) = log_of(watch.state)
    assert (event["series"], event["direction"]) == ('cpu{host="new"}', "up")
    assert 0 <= datetime.fromisoformat(event["raised"]).timestamp() - burst[0] < 0.11


def test_so_was_a_series_that_appears_on_standard_input(tmp_path):
    lines = [line for number, line in enumerate(stream(rows=220, hosts="ab")) if b",b," not in line or number > 400]
    assert [(event["series"], event["expected"]) for event in feed(tmp_path, lines, absent="zero", **STRICT)] == [
        ("b", 0)
    ]


def test_a_hint_is_not_taken_for_a_partial_reply(tmp_path):
    hints = ["PromQL info: metric might not be a counter", "PromQL warning: quantile value should be between 0 and 1"]
    series = {"a": noise_at, "b": during([time.time() - 10], 1000, lambda _: None)}
    with (
        StandIn(lambda request: matrix(request, series, warnings=hints)) as server,
        Running(tmp_path, fast_config(server.url)) as watch,
    ):
        watch.ready()
    assert [event["kind"] for event in log_of(watch.state)] == ["gap"]


@pytest.mark.parametrize("refusal", [(400, {"status": "error", "errorType": "bad_data"}), (429, "slow down")])
def test_a_refused_range_is_asked_for_in_smaller_ones(tmp_path, monkeypatch, refusal):
    def answer(request):
        asked = dict(parse_qsl(request.body))
        return refusal if float(asked["end"]) - float(asked["start"]) > 4 else matrix(request, {"a": noise_at})

    monkeypatch.setattr("offbeat.watch.inputs.prometheus.FIRST_DELAY", 0.01)
    monkeypatch.setattr(inbox, "FIRST_DELAY", 0.01)
    with StandIn(answer) as server, Running(tmp_path, fast_config(server.url)) as watch:
        watch.ready()
        assert watch.metrics()['offbeat_rows_total{query="cpu"}'] >= 600
        assert command("watch", "--config", watch.config, "--dry-run") == 0


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(tmp_path):
    moments = []

    def answer(request):
        moments.append(time.monotonic())
        return (429, "", ("Retry-After", "1")) if len(moments) == 1 else matrix(request, {"a": noise_at})

    with StandIn(answer) as server, Running(tmp_path, fast_config(server.url)) as watch:
        watch.ready()
    assert moments[1] - moments[0] >= 1


def test_samples_that_come_after_the_delay_are_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(polling, "GRACE_STEPS", 30)
    began = time.time() + 1

    def late(at):
        return noise_at(at) if at < max(time.time() - 0.25, began) else None

    with (
        StandIn(lambda request: matrix(request, {"a": late})) as server,
        Running(tmp_path, fast_config(server.url)) as watch,
    ):
        heard = 'offbeat_data_timestamp_seconds{query="cpu",host="a"}'
        wait_until(lambda: watch.metrics().get(heard, 0) > began + 1.5, "live points", seconds=20)
    assert log_of(watch.state) == []
