"""A state folder that release 0.1.0 left behind in a crash. `fixtures/make.py` wrote it with that release."""

import json
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest
from kept_states import FIXTURES, HEADER, JOURNAL_ROWS, journal_lines
from live_series import at
from watch_support import command, engine_on, feed, log_of

from offbeat.watch.alerting.alerts import Alerts
from offbeat.watch.storage import database

LINES = journal_lines()


@pytest.fixture
def state(tmp_path):
    with zipfile.ZipFile(FIXTURES / "journal-1.zip") as archive:
        archive.extractall(tmp_path / "state")
    return tmp_path / "state"


def go_on(state, first, stop):
    return feed(state, [HEADER, *(line for row in LINES[first:stop] for line in row)], on_change="hold")


def query(state, statement):
    with closing(sqlite3.connect(state / database.FILE_NAME)) as connection, connection:
        return connection.execute(statement).fetchall()


def identities(log):
    return [(event["id"], event["start"], event["raised"]) for event in log]


def test_the_log_is_read_without_an_upgrade(state):
    assert {event["series"] for event in log_of(state) if event["open"]} == {"early", "shift", "silent"}
    assert query(state, "PRAGMA user_version") == [(1,)]
    assert query(state, "SELECT count(*) FROM pieces WHERE NOT is_snapshot")[0][0] > 0


def test_the_upgrade_leaves_the_log_as_it_was_and_announces_nothing(state):
    before = log_of(state)
    with engine_on(state, on_change="hold") as (engine, _):
        assert engine.changes + engine.log.postponed() == []
    assert log_of(state) == before
    assert query(state, "PRAGMA user_version") == [(database.FORMAT,)]


def test_open_events_go_on_and_close_and_none_comes_twice(state):
    before = log_of(state)
    during = go_on(state, JOURNAL_ROWS, 1100)
    assert identities(during) == identities(before)
    assert [event["open"] for event in during] == [event["open"] for event in before]
    after = go_on(state, 1100, 1310)
    assert identities(after[:-1]) == identities(before)
    for old, new in zip(before, after, strict=False):
        assert new == old or (old["open"] and not new["open"] and new["end"] == at(1099).isoformat())
    assert not any(event["open"] for event in after)
    spikes = sum(event["series"] == "spikes" for event in before)
    assert (after[-1]["id"], after[-1]["start"]) == (f"spikes#{spikes + 1}", at(1300).isoformat())


def test_its_ignored_ranges_are_listed_and_its_alerts_keep_their_labels(state):
    def put(kind, key, value):
        with closing(sqlite3.connect(state / database.FILE_NAME)) as connection, connection:
            row = kind, key, json.dumps(value), database.checksum(json.dumps(value))
            connection.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", row)

    ((source,),) = query(state, "SELECT value FROM records WHERE kind = 'source'")
    ((serial,),) = query(state, "SELECT serial FROM events WHERE open AND series = 'shift'")
    labels = {"alertname": "OffbeatAnomaly", "series": "shift", "event": "1"}
    put("source", "-", json.loads(source) | {"ignored": [["2030-01-01", "2030-01-02"]]})
    times = {"starts": 1.0, "raised": 1.0, "fired": {"pager": 2.0}, "resolved": {}, "shown": True}
    put("alert", "shift#1", {"labels": labels, "serial": serial, **times})
    with engine_on(state, on_change="hold") as (engine, _):
        assert [each.subject for each in engine.ledger.items.values()] == ["2030-01-01 to 2030-01-02 for all series"]
        assert [(alert.labels, alert.fired) for alert in Alerts(engine).active()] == [(labels, {"pager": 2.0})]


def without_its_journal(state):
    """Today's detector then knows nothing of the events that opened in it, as if it saw none in those rows."""
    query(state, "DELETE FROM pieces WHERE NOT is_snapshot")


def test_an_event_that_only_the_log_knows_lasts_as_long_as_its_fault(state):
    without_its_journal(state)
    (before,) = (event for event in log_of(state) if event["series"] == "shift" and event["open"])
    assert [event["open"] for event in go_on(state, JOURNAL_ROWS, 1100) if event["id"] == before["id"]] == [True]
    later = [event for event in go_on(state, 1100, 1120) if event["series"] == "shift" and event["kind"] != "gap"]
    assert identities(later[-1:]) == identities([before])
    assert (later[-1]["open"], later[-1]["end"]) == (False, at(1099).isoformat())


def test_an_event_that_no_monitor_can_take_is_closed_and_announced(state):
    without_its_journal(state)
    with engine_on(state, on_change="hold") as (engine, _):
        assert [(each.entry.event.kind, each.entry.event.open) for each in engine.log.postponed()] == [("gap", False)]


def test_a_change_that_the_log_has_closed_is_not_raised_again(state):
    without_its_journal(state)
    before = [event for event in log_of(state) if event["series"] == "adopted"]
    assert [event for event in go_on(state, 900, 1100) if event["series"] == "adopted"] == before


def test_a_crash_during_the_upgrade_changes_nothing(state, tmp_path):
    undisturbed, pieces = shutil.copytree(state, tmp_path / "copy"), query(state, "SELECT * FROM pieces")
    script = (
        "import os, sys; from offbeat.cli import main; from offbeat.watch.storage.store import Store;"
        "Store._write = lambda *_: os._exit(9); main(['reset', 'spikes', '--state', sys.argv[1]])"
    )
    assert subprocess.run([sys.executable, "-c", script, state], check=False).returncode == 9
    assert query(state, "PRAGMA user_version") == [(1,)]
    assert query(state, "SELECT * FROM pieces") == pieces
    assert go_on(state, JOURNAL_ROWS, 1400) == go_on(undisturbed, JOURNAL_ROWS, 1400)


def test_a_refusal_upgrades_nothing(state, capsys):
    assert command("watch", "-", "--state", state, "--budget", "1/year") == 2
    query(state, "UPDATE pieces SET content = x'00' WHERE NOT is_snapshot")
    assert command("watch", "-", "--state", state, "--on-change", "hold") == 2
    assert "is damaged" in capsys.readouterr().err
    assert query(state, "PRAGMA user_version") == [(1,)]
