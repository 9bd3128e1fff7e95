import json
import random
import signal
import subprocess
import sys
import time
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from watch_support import START, STEP, command, engine_on, feed, log_of, piped, stream, wait_until

import offbeat
from offbeat._core import durations
from offbeat.report.portable import json_safe
from offbeat.watch import group
from offbeat.watch.inputs import stdin

LINES = stream()


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return feed(tmp_path_factory.mktemp("undisturbed"), LINES)


def timeless(lines):
    return [line.partition(b",")[2] for line in lines]


def test_the_log_is_what_a_monitor_finds(tmp_path):
    lines = stream(silent=())
    expected = offbeat.Monitor().update(pl.read_csv(b"".join(lines))).events
    assert expected.height >= 6
    assert feed(tmp_path, lines) == json_safe(expected).to_dicts()


@pytest.mark.parametrize("size", [997, 30_000])
def test_the_size_of_reads_and_of_shards_does_not_matter(tmp_path, undisturbed, size, monkeypatch):
    monkeypatch.setattr(group, "SHARD_SERIES", 2)
    assert feed(tmp_path, LINES, size=size) == undisturbed


def test_a_shared_budget_spans_all_series(tmp_path, monkeypatch):
    monkeypatch.setattr(group, "SHARD_SERIES", 1)
    lines, options = stream(silent=()), {"budget": "10/day", "budget_for": "all"}
    expected = offbeat.Monitor(**options).update(pl.read_csv(b"".join(lines))).events
    assert feed(tmp_path, lines, **options) == json_safe(expected).to_dicts()


@pytest.mark.parametrize("lines", [LINES, timeless(LINES)], ids=["times", "no times"])
def test_crashes_and_replays_lose_and_repeat_nothing(tmp_path, lines):
    for cut in (2, 5, 760, 700, 2150, 2200, 4300):
        feed(tmp_path / "crashed", lines[:cut], size=5000, ends=False)
    whole = feed(tmp_path / "whole", lines)
    assert feed(tmp_path / "crashed", lines) == whole
    assert feed(tmp_path / "crashed", lines) == whole
    assert feed(tmp_path / "crashed", lines[:1000]) == whole


def test_channels_are_judged_jointly_across_a_crash(tmp_path):
    noise = np.random.default_rng(0).normal(size=(1200, 3))
    flow = noise[:, 0] + 0.05 * noise[:, 1] - 2 * noise[:, 0] * (abs(np.arange(1200) - 1000) < 10)
    table = pl.DataFrame({"pump": noise[:, 0], "flow": flow, "heat": noise[:, 2]})
    lines = table.write_csv().encode().splitlines(keepends=True)
    expected = json_safe(offbeat.Monitor(joint=True).update(table).events).to_dicts()
    assert any("flow" in event["channels"] for event in expected)
    feed(tmp_path, lines[:1000], size=20_000, ends=False, joint=True)
    assert command("watch", "-", "--state", tmp_path, "--joint", lines=lines) == 0
    assert log_of(tmp_path) == expected


def test_stray_times_do_not_confirm_each_other_in_a_replay(tmp_path):
    lines = [*LINES[:900], b"2099-01-01 00:00:00,a,1\n", *LINES[900:990], b"2099-01-02 00:00:00,a,1\n", *LINES[990:]]
    feed(tmp_path / "crashed", lines[:2000], ends=False)
    assert feed(tmp_path / "crashed", lines) == feed(tmp_path / "whole", lines)


@pytest.mark.parametrize("lines", [stream(silent=()), timeless(LINES)], ids=["times", "no times"])
def test_input_may_go_on_where_it_stopped(tmp_path, lines):
    feed(tmp_path / "parts", lines[:2001])
    feed(tmp_path / "parts", [lines[0], *lines[2001:3001]])
    assert feed(tmp_path / "parts", lines[3001:]) == feed(tmp_path / "whole", lines)


def test_real_kills_and_a_replay(tmp_path, undisturbed):
    chance = random.Random(0)
    for reached in (1, 3, 5):
        with piped(tmp_path) as (process, write):
            write(LINES[: reached * 900])
            wait_until(lambda: (tmp_path / "state.sqlite").exists() and len(log_of(tmp_path)) >= reached, "events")  # noqa: B023
            write(LINES[reached * 900 :][:400])
            time.sleep(chance.uniform(0, 0.02))
            process.kill()
    assert command("watch", "-", "--state", tmp_path, lines=LINES) == 0
    assert log_of(tmp_path) == undisturbed


def test_a_row_is_judged_as_it_arrives_and_sigterm_saves(tmp_path):
    with piped(tmp_path, "--format", "json", "--budget", "1/year") as (process, write):
        write(LINES[: 1 + 3 * 250 + 1])
        event = json.loads(process.stdout.readline())
        assert (event["id"], event["open"], event["start"]) == ("a#1", True, (START + 250 * STEP).isoformat())
        assert log_of(tmp_path) == [event]
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lock", "state.sqlite"]


def test_json_lines_need_no_extra(tmp_path, undisturbed):
    records = pl.read_csv(b"".join(LINES)).write_ndjson().encode()
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['httpx']));"
        "from offbeat.cli import main; main(['watch', '--config', 'x']); sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "watch", "-", "--state", tmp_path], input=records, capture_output=True
    )
    assert done.returncode == 0
    assert b"[watch]" in done.stderr
    assert b"Listening" not in done.stderr
    assert log_of(tmp_path) == undisturbed


def test_a_silent_series_opens_a_gap_before_it_resumes(tmp_path):
    (gap,) = (event for event in feed(tmp_path, LINES[: 1 + 3 * 700 + 2 * 20]) if event["kind"] == "gap")
    assert (gap["series"], gap["open"], gap["start"]) == ("b", True, (START + 700 * STEP).isoformat())


def test_series_that_come_in_turns_are_not_silent(tmp_path):
    rows = stream(silent=())[1:]
    turns = [
        line for first in range(0, len(rows), 300) for host in range(3) for line in rows[first + host : first + 300 : 3]
    ]
    assert "gap" not in {event["kind"] for event in feed(tmp_path, [LINES[0], *turns], size=4000)}


def test_a_host_with_a_wrong_clock_silences_no_other(tmp_path):
    lines = stream(rows=600, hosts="abdefghxyz")
    lines = [line.replace(b"2025-", b"2026-") if line.split(b",")[1] in b"xyz" else line for line in lines]
    assert "gap" not in {event["kind"] for event in feed(tmp_path, lines, expire=durations.DAY)}


def test_a_stalled_stream_opens_a_gap(tmp_path):
    rows = [f"{datetime(2025, 1, 1) + row * timedelta(milliseconds=20)},{row % 7}\n" for row in range(50)]
    with engine_on(tmp_path) as (engine, source):
        source.take("".join(["time,flow\n", *rows]).encode())
        wait_until(lambda: source.idle() or engine.log.open, "the gap", seconds=20)
        assert [entry.event.kind for entry in engine.log.open.values()] == ["gap"]
        source.take(b"2025-01-01 00:00:01.000,1\n2025-01-01 00:00:01.020,2\n")
        engine.commit()
    (gap,) = log_of(tmp_path)
    assert (gap["open"], gap["end"], gap["reason"]) == (False, gap["start"], "data came late, but none was missing")


@pytest.mark.parametrize("size", [2000, 10**9])
def test_an_idle_series_expires_and_its_ids_go_on(tmp_path, size):
    lines = stream(rows=1700, silent=[*range(300, 900), *range(1600, 1700)])
    first, second = (
        event for event in feed(tmp_path, lines, size=size, expire=durations.DAY) if event["kind"] == "gap"
    )
    assert (first["id"], first["open"], second["open"]) == ("b#1", False, True)
    assert first["end"] < (START + 650 * STEP).isoformat()
    assert second["id"] != first["id"]


def test_malformed_lines_cost_only_themselves(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(stdin, "LONGEST_LINE", 5000)
    lines = stream(silent=())
    junk = [b"\xff\xfe\x00\n", b"never,a,1\n", b'2025-01-07,"a\n', b"1,2,3,4,5\n", b"x" * 20_000 + b"\n"]
    log = feed(tmp_path / "dirty", [*lines[:500], *junk, *lines[500:]], size=3000)
    assert "left out" in capsys.readouterr().err.lower()
    assert [event for event in log if event["series"] in "abc"] == feed(tmp_path / "clean", lines)


def test_series_beyond_the_cap_are_named_and_the_rest_go_on(tmp_path, capsys):
    assert command("watch", "-", "--state", tmp_path, "--max-series", 2, lines=LINES) == 0
    assert "Not watching 1 series of standard input, such as 'c': the cap of 2" in capsys.readouterr().err
    assert {event["series"] for event in log_of(tmp_path)} == {"a", "b"}


def test_a_dry_run_counts_and_saves_nothing(tmp_path, capsys, undisturbed):
    assert command("watch", "-", "--state", tmp_path / "state", "--dry-run", lines=LINES) == 0
    assert f"would have raised {len(undisturbed)} alerts" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_events_lists_and_filters(tmp_path, capsys, undisturbed):
    def listed(*arguments):
        assert command("events", "--state", tmp_path, "--format", "json", *arguments) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    feed(tmp_path, LINES)
    assert listed() == undisturbed
    assert [event["series"] for event in listed("--open")] == ["c"]
    assert listed("--series", "b") == [event for event in undisturbed if event["series"] == "b"]
    assert listed("--since", "2025-01-10") == [event for event in undisturbed if event["end"] >= "2025-01-10"]
    assert command("events", "--state", tmp_path, "--check") == 1


def test_names_stay_text_on_the_terminal(tmp_path, capsys):
    lines = [line.replace(b",a,", b",\x1b[31m[bold]a,") for line in LINES[:900]]
    assert command("watch", "-", "--state", tmp_path, lines=lines) == 0
    assert r"\x1b[31m[bold]a#1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say what to watch"),
        (["data.csv"], "offbeat watch - < data.csv"),
        (["--config", "x", "--budget", "1/day"], "set budget under [[query]]"),
        (["-", "--value", "nothing"], "no column 'nothing'"),
        (["-", "--listen", "here"], "listen must be a port"),
    ],
)
def test_bad_usage_gets_a_sentence(capsys, arguments, message):
    assert command("watch", *arguments, lines=LINES) == 2
    assert message in capsys.readouterr().err
