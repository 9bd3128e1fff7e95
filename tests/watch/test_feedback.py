"""Dismiss, accept and ignore, from the command line: what each does, and that each is listed and can be undone."""

import json

import numpy as np
import pytest
from watch_support import START, STEP, Running, command, engine_on, feed, log_of, until_now, wait_until

from offbeat.watch.feedback import requests

OPTIONS = {"min_change": 10, "on_change": "hold"}


def hosts(rows, **faults):
    """Lines for hosts d and e. `faults` give each a list of first row, length and size."""
    values = np.random.default_rng(0).normal(50, 1, (rows, 2))
    for column, host in enumerate("de"):
        for first, length, size in faults.get(host, ()):
            values[first : first + length, column] += size
    lines = (
        f"{START + row * STEP},{host},{values[row, 'de'.index(host)]:.2f}\n" for row in range(rows) for host in "de"
    )
    return [b"time,host,cpu\n", *map(str.encode, lines)]


def go_on(state, lines, rows):
    return [(event["series"], event["start"], event["open"]) for event in feed(state, lines[: 1 + 2 * rows], **OPTIONS)]


def at(row):
    return (START + row * STEP).isoformat()


def listed(state, capsys):
    capsys.readouterr()
    assert command("feedback", "--state", state, "--format", "json") == 0
    return [(row["number"], row["action"], row["on"]) for row in map(json.loads, capsys.readouterr().out.splitlines())]


@pytest.mark.parametrize("told_at", [2001, 2100], ids=["open", "closed"])
def test_a_dismissed_event_closes_and_only_its_like_on_its_series_is_kept_back(tmp_path, capsys, told_at):
    faults = [(2000, 3, 40), (2500, 3, 42), (3000, 3, 400), (3500, 3, -40), (4000, 60, 40)]
    lines = hosts(4100, d=faults, e=[(2700, 3, 40)])
    go_on(tmp_path, lines, told_at)
    assert command("dismiss", "d#1", "--state", tmp_path) == command("dismiss", "d#1", "--state", tmp_path) == 0
    assert not log_of(tmp_path)[0]["open"]
    assert listed(tmp_path, capsys) == [(1, "dismiss", "d#1")]
    found = [(series, start) for series, start, _ in go_on(tmp_path, lines, 4100)]
    assert found == [("d", at(2000)), ("e", at(2700)), ("d", at(3000)), ("d", at(3500)), ("d", at(4000))]


@pytest.mark.parametrize(
    "arguments",
    [("dismiss", "d#1"), ("accept", "d"), ("ignore", "1d", "--match", "host=d"), ("ignore", f"{at(600)}..{at(900)}")],
    ids=["dismiss", "accept", "ignore some", "ignore all"],
)
def test_feedback_ends_an_event_until_it_is_undone(tmp_path, capsys, arguments):
    lines = hosts(800, d=[(600, 200, 40)])
    assert go_on(tmp_path, lines, 640) == [("d", at(600), True)]
    assert command(*arguments, "--state", tmp_path) == 0
    assert not log_of(tmp_path)[0]["open"]
    assert go_on(tmp_path, lines, 700) == [("d", at(600), False)]
    assert [action for _, action, _ in listed(tmp_path, capsys)] == [arguments[0]]
    assert command("undo", 1, "--state", tmp_path) == 0
    assert listed(tmp_path, capsys) == []
    assert [is_open for _, _, is_open in go_on(tmp_path, lines, 800)] == [False, True]
    assert command("undo", 1, "--state", tmp_path) == 2


def test_an_ignored_range_holds_for_its_series_alone_and_what_outlasts_it_is_raised(tmp_path):
    lines = hosts(900, d=[(700, 200, 40)], e=[(710, 2, 40)])
    lines = [line for number, line in enumerate(lines) if not (b",d," in line and 1450 < number < 1550)]
    feed(tmp_path, lines[:1200], **OPTIONS)
    assert command("ignore", f"{at(690)}..{at(800)}", "--match", '{host=~"c|d"}', "--state", tmp_path) == 0
    log = feed(tmp_path, lines, size=500, **OPTIONS)
    assert [(event["series"], event["start"]) for event in log] == [("e", at(710)), ("d", at(801))]


def test_ignore_and_dismiss_end_an_alert_at_once(tmp_path):
    lines = until_now(hosts(700, d=[(600, 100, 40)], e=[(660, 40, 40)]))
    with Running(tmp_path, options=OPTIONS) as watch:
        watch.write(lines)
        wait_until(lambda: len(watch.alerts()) == 2, "two alerts")
        assert command("ignore", "2h", "--match", "host=d", "--state", watch.state) == 0
        assert ['series="e"' in alert for alert in watch.alerts()] == [True]
        assert command("dismiss", "e", "--state", watch.state) == 0
        assert watch.alerts() == []


def test_a_whole_incident_is_answered_at_once(tmp_path, capsys):
    go_on(tmp_path, hosts(640, d=[(600, 40, 40)], e=[(601, 40, 40)]), 640)
    for number, action in enumerate(("accept", "dismiss"), start=1):
        assert command(action, "e", "--incident", "--state", tmp_path) == 0
        assert not any(event["open"] for event in log_of(tmp_path))
        assert command("undo", number, "--state", tmp_path) == 0
        assert sorted(event["series"] for event in log_of(tmp_path) if event["open"]) == ["d", "e"]


def test_mistaken_feedback_gets_a_sentence_and_changes_nothing(tmp_path, capsys):
    before = go_on(tmp_path, hosts(601, d=[(600, 1, 400)]), 601)
    for arguments, message in (
        (["accept", "d"], "too brief so far to be a new normal"),
        (["dismiss", "d#7"], "There is no event 'd#7'"),
        (["dismiss", "e"], "e has no open event"),
        (["ignore", "99999y"], "at most 100 years"),
        (["ignore", "2h", "--match", "host=x"], "No series matches"),
        (["ignore", "2h", "--match", 'host=~"("'], "is not a label selector"),
        (["ignore", "2h", "--match", "host"], "is not a label selector"),
    ):
        assert command(*arguments, "--state", tmp_path) == 2
        assert message in capsys.readouterr().err
    assert (go_on(tmp_path, [], 0), listed(tmp_path, capsys)) == (before, [])


def test_a_request_that_was_saved_but_not_answered_is_not_carried_out_again(tmp_path, capsys):
    go_on(tmp_path, hosts(640, d=[(600, 40, 40)]), 640)
    answers = []
    for _ in range(2):
        with engine_on(tmp_path, **OPTIONS) as (engine, _):
            answers.append(requests.answer(engine, {"action": "accept", "target": "d"}, engine.commit, "key"))
    assert answers[0] == answers[1]
    assert listed(tmp_path, capsys) == [(1, "accept", "d#1")]


def test_feedback_is_replayed_from_the_journal_after_a_crash(tmp_path):
    lines = hosts(900, d=[(600, 300, 40)], e=[(650, 3, 40), (700, 3, 40), (800, 3, 40)])
    asked = {
        640: {"action": "accept", "target": "d"},
        645: {"action": "ignore", "target": "1h", "selector": "host=e"},
        660: {"action": "undo", "target": "1"},
        720: {"action": "dismiss", "target": "e#1"},
    }

    def run(state, stops):
        for first, stop in stops:
            with engine_on(state, **OPTIONS) as (engine, source):
                source.take(b"".join(lines[: 1 + 2 * first]))
                for row in range(first, stop, 5):
                    source.take(b"".join(lines[1 + 2 * row :][:10]))
                    engine.commit()
                    if row + 5 in asked:
                        assert "done" in requests.answer(engine, asked[row + 5], engine.commit)
        return log_of(state)

    whole = run(tmp_path / "whole", [(600, 900)])
    assert [event["id"] for event in whole] == ["d#1", "d#2", "e#1"]
    assert run(tmp_path / "crashed", [(600, 640), (640, 645), (645, 660), (660, 720), (720, 900)]) == whole
