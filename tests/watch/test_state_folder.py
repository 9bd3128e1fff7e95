import gc
import resource
import shutil
import sqlite3
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from watch_support import START, STEP, command, engine_on, feed, log_of, piped, servers, stream, wait_until

import offbeat
from offbeat._core.state import State
from offbeat.watch import feedback
from offbeat.watch.shard import MOST_COMPRESSED
from offbeat.watch.storage import database

LINES = stream()
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    feed(folder := tmp_path_factory.mktemp("saved"), LINES, on_change="hold")
    return folder


@pytest.fixture
def state(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "state")


def refusal(state, capsys, *arguments):
    """What a watch says of a state that it must leave as it is."""
    before = (state / "state.sqlite").read_bytes()
    capsys.readouterr()
    assert command("watch", "-", "--state", state, "--on-change", "hold", *arguments, lines=LINES) == 2
    assert (state / "state.sqlite").read_bytes() == before
    return capsys.readouterr().err


def execute(state, statement):
    with closing(sqlite3.connect(state / "state.sqlite")) as database, database:
        database.execute(statement)


def test_a_second_writer_is_refused(state, capsys):
    with engine_on(state, on_change="hold"):
        assert "Another offbeat watch is using" in refusal(state, capsys)
        assert command("events", "--state", state) == 0


def test_a_newer_format_is_refused(state, capsys):
    execute(state, f"PRAGMA user_version = {database.FORMAT + 1}")
    assert f"is in format {database.FORMAT + 1}" in refusal(state, capsys)
    assert command("events", "--state", state) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"not a database" * 100,
        lambda data: data[:4096] + bytes(len(data) - 4096),
        lambda data: data.replace(b"level rose", b"level ruse"),
        lambda data: data.replace(b"spiked to", b"spiked t0"),
        lambda data: data.replace(b"'models", b"'modals").replace(b"models.npy", b"modals.npy"),
    ],
)
def test_damage_is_refused(state, capsys, damage):
    file = state / "state.sqlite"
    file.write_bytes(damage(file.read_bytes()))
    assert "is damaged" in refusal(state, capsys)


def test_changed_settings_are_named_and_can_be_applied(state, capsys):
    assert "budget was not set and is now '1/year'" in refusal(state, capsys, "--budget", "1/year")
    assert "period was not set" in refusal(state, capsys, "--period", "1d", "--apply-changes")
    before, later = log_of(state), [LINES[0], f"{START + 1500 * STEP},a,500\n".encode()]
    settings = ("--state", state, "--on-change", "hold", "--direction", "down")
    assert command("watch", "-", *settings, "--apply-changes", lines=later) == 0
    assert log_of(state) == before
    assert command("watch", "-", *settings, lines=[LINES[0], f"{START + 1501 * STEP},b,-500\n".encode()]) == 0
    assert [event["series"] for event in log_of(state)[len(before) :]] == ["b"]


def test_a_folder_without_state_is_named(tmp_path, capsys):
    for arguments in (["events"], ["accept", "a"]):
        assert command(*arguments, "--state", tmp_path / "nothing") == 2
        assert "holds no state" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets one process limit another's files.")
def test_a_full_disk_is_reported_and_outlived(tmp_path):
    url = f"127.0.0.1:{servers.free_port()}"
    with piped(tmp_path / "full", "--listen", url) as (process, write):
        write(LINES[:900])
        assert b"a#1" in process.stdout.readline()
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        write(LINES[900:2000])
        assert any(b"spiked" in line and b"a#1" not in line for line in process.stdout)
        assert 'offbeat_failing{part="state"} 1.0' in servers.get(f"http://{url}/metrics")
        with pytest.raises(OSError, match="503"):
            servers.get(f"http://{url}/-/ready")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        wait_until(lambda: servers.get(f"http://{url}/-/ready"), "a save")
        process.kill()
        assert b"The state is not being saved" in process.stderr.read()
    assert feed(tmp_path / "full", LINES) == feed(tmp_path / "whole", LINES)


def test_state_and_memory_stay_flat_over_a_year(tmp_path):
    lines, sizes = stream(rows=365 * 288, hosts="a"), []
    with engine_on(tmp_path) as (engine, source):
        for month, first in enumerate(range(0, len(lines), len(lines) // 12 + 1)):
            if month == 9:
                tracemalloc.start()
            source.take(b"".join(lines[first : first + len(lines) // 12 + 1]))
            engine.changes.clear()
            engine.commit(idle=True)
            gc.collect()
            memory, snapshot = tracemalloc.get_traced_memory()[0], engine.groups["-"].shards[0].snapshot()
            assert len(snapshot) < 128_000
            sizes.append((memory, len(State.from_bytes(snapshot, "The snapshot").to_bytes())))
        tracemalloc.stop()
    assert sizes[-1][0] - sizes[-2][0] < 100_000
    assert sizes[-1][1] < sizes[0][1] + 100


@pytest.mark.parametrize(("series", "ends"), [(40, False), (40, True), (MOST_COMPRESSED + 1, True)])
def test_a_fleet_takes_at_most_128_kb_a_series(tmp_path, series, ends):
    hosts = [f"host-{number}" for number in range(series)]
    feed(tmp_path, stream(rows=600, hosts=hosts), size=20_000, ends=ends)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 128_000 * len(hosts)


def test_even_a_lone_series_with_events_takes_at_most_128_kb(tmp_path):
    assert len(feed(tmp_path, stream(rows=4000, hosts="a"), size=10_000)) >= 6
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 128 * 1024


def test_the_kept_state_folder_goes_on(tmp_path):
    """`python tests/watch/fixtures/make.py` wrote it. If this fails, users' states no longer load either."""
    state = shutil.copytree(FIXTURES / "state-1", tmp_path / "state")
    before, lines = log_of(state), stream(hosts="a")
    assert before[-1]["open"]
    assert command("watch", "-", "--state", state, lines=lines) == 0
    spikes = [event["start"] for event in log_of(state) if event["kind"] == "point"]
    assert spikes == [(START + row * STEP).isoformat() for row in range(250, 1500, 300)]


def test_the_kept_monitor_goes_on():
    monitor = offbeat.Monitor.load(FIXTURES / "monitor-1.npz")
    points = monitor.update({"time": [START + 1000 * STEP, START + 1001 * STEP], "cpu": [50.0, 90.0]}).points
    assert points["status"].to_list() == ["normal", "anomalous"]


def test_feedback_works_with_no_watch_running(state, capsys):
    assert command("accept", "c", "--state", state) == 0
    assert "c has a new normal. Closed c#" in capsys.readouterr().out
    assert not any(event["open"] for event in log_of(state))
    for expected in (1, 0):
        assert command("watch", "-", "--state", state, "--on-change", "hold") == 0
        assert capsys.readouterr().out.count("closed") == expected
    for arguments, message in (
        (["accept", "c"], "no open change"),
        (["reset", "z"], "There is no series 'z'"),
        (["ignore", "soon..later"], "Cannot place 'soon'"),
        (["ignore", "2025-02-01..2025-01-01"], "ends before it starts"),
        (["ignore", "2025-01-01", "--query", "x"], "There is no query 'x'"),
    ):
        assert command(*arguments, "--state", state) == 2
        assert message in capsys.readouterr().err


def test_feedback_reaches_a_running_watch_and_survives_a_kill(state):
    more = stream(rows=1800)[len(LINES) :]
    with piped(state, "--on-change", "hold") as (process, write):
        write(LINES)
        assert any(b"Passed over" in line for line in process.stderr)
        assert command("accept", "c", "--state", state) == 0
        assert process.stdout.readline().startswith(b"closed")
        assert command("ignore", f"{START + 1745 * STEP}..{START + 1755 * STEP}", "--state", state) == 0
        assert command("reset", "b", "--state", state) == 0
        process.kill()
    before = log_of(state)
    spike = f"{START + 1500 * STEP},b,500\n".encode()
    after = feed(state, [LINES[0], spike, *more], on_change="hold")
    assert not any(event["open"] for event in before)
    assert not [event for event in after[len(before) :] if event["score"] > 6]
    assert sorted(path.name for path in state.iterdir()) == ["lock", "state.sqlite"]


def test_feedback_is_carried_out_although_the_watch_stops_before_taking_it(state):
    with ThreadPoolExecutor(1) as pool:
        with closing(database.lock(state)):
            answer = pool.submit(feedback.give, state, action="accept", target="c")
            wait_until(lambda: list(state.glob("*.request")), "the request")
        assert "c has a new normal" in answer.result()
    assert not list(state.glob("*.request"))
