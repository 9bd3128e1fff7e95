"""Queries to SQLite, and to a PostgreSQL server that the tests start."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import pytest
from reader_samples import by_series

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.cli import main
from offbeat.io import read
from offbeat.io.formats.database import query_table

PASSWORD = "hunter@2/secret?word"
SCHEMA = """
create type pump as enum ('north', 'south');
create table readings as select
    timestamptz '2024-01-01 00:00+00' + n * interval '5 minutes' as time,
    pump,
    (50 + sin(n * n) + case when n = 400 and pump = 'south' then 40 else 0 end)::numeric(9, 3) as flow
from generate_series(0, 599) n, unnest(enum_range(null::pump)) pump;
"""


@pytest.fixture(scope="module")
def server():
    """The host and port of a server with a password, on loopback."""
    programs = os.pathsep.join([os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
    if not (initdb := shutil.which("initdb", path=programs)):
        pytest.skip("PostgreSQL is not installed.")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        free.close()
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)

        def run(program, *arguments, **settings):
            command = [Path(initdb).resolve().with_name(program), *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL, **settings)

        run(
            "initdb",
            "-D",
            "data",
            "-U",
            "reader",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "-E",
            "UTF8",
        )
        run("postgres", "--single", "-D", "data", "postgres", input=" ".join(SCHEMA.split()).encode())
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture
def url(server):
    return f"postgresql://reader:{quote(PASSWORD, safe='')}@{server}/postgres"


def test_postgresql_gives_times_names_and_exact_numbers(url):
    series = by_series(read(query_table(url, "select * from readings order by time, pump;"), Options()))
    assert list(series) == ["north", "south"]
    assert series["north"][1] == (datetime(2024, 1, 1, 0, 5, tzinfo=UTC), 50.841)


def test_the_command_finds_the_event_and_shows_no_password(url, tmp_path, capsys):
    report = tmp_path / "report.html"
    query = ["detect", "--database", url, "--sql", "select * from readings", "--budget", "1/1000000 points"]
    assert main([*query, "--format", "json", "--report", str(report), "--check"]) == 1
    printed = capsys.readouterr()
    events = [(event["series"], event["start"]) for event in map(json.loads, printed.out.splitlines())]
    assert ("south", "2024-01-02T09:20:00+00:00") in events
    assert main([*query[:4], "select nothing"]) == 2
    assert "hunter" not in "".join([*printed, *capsys.readouterr(), report.read_text(encoding="utf-8")])


def test_rarer_types_and_repeated_names(url):
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    table = query_table(url, f"select '{key}'::uuid as id, interval '1 day 2 s' as wait, 1 as wait, '{{}}'::jsonb as j")
    assert by_series(read(table, Options.of(by="id", value=["wait", "wait_2"]))) == {
        f"{key}/wait": [(0, 86402)],
        f"{key}/wait_2": [(0, 1)],
    }


def test_the_password_may_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert query_table(f"postgres://reader@{server}/postgres", "select count(*) from readings").item() == 1200


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select * from nowhere", 'relation "nowhere" does not exist'),
        ("select 1 / (600 - n) from generate_series(1, 600) n", "division by zero"),
        ("delete from readings returning flow", "read-only"),
    ],
)
def test_a_query_that_fails_or_writes_is_refused(url, sql, message):
    with pytest.raises(OffbeatError, match=f"The query failed: .*{message}"):
        query_table(url, sql)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("postgresql://reader:hunter-secret@{}/postgres", "password authentication failed"),
        ("postgresql://reader@{}/postgres?password=hunter-secret", "password authentication failed"),
        ("postgresql://reader@{}/postgres?password=hunter&secret", "URL cannot be read"),
        ("postgresql://reader:hunter%secret@{}/postgres", "URL cannot be read"),
        ("postgresql://reader:hunter@secret@{}/postgres", "URL cannot be read"),
        ("postgresql://reader:hunter/secret@{}/postgres", "URL cannot be read"),
        ("mysql://reader:hunter-secret@{}/postgres", "URL cannot be read"),
    ],
)
def test_no_failure_shows_any_part_of_the_password(server, written, message, capfd):
    with pytest.raises(OffbeatError, match=message) as failure:
        query_table(written.format(server), "select 1")
    shown = "".join([str(failure.value), str(failure.value.__cause__), *capfd.readouterr()])
    assert "hunter" not in shown
    assert "secret" not in shown


def test_sqlite_is_read_whatever_each_cell_holds_and_never_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = [None] * 2000 + [1, 2.5, "3"]
    with closing(sqlite3.connect("a b.db")) as connection, connection:
        connection.execute("create table readings (v)")
        connection.executemany("insert into readings values (?)", zip(values, strict=True))
    for url in ("sqlite:///a b.db", f"sqlite://{tmp_path}/a%20b.db", f"sqlite:///{tmp_path}/a b.db"):
        assert read(query_table(url, "select * from readings"), Options()).values[-3:].tolist() == [1, 2.5, 3]
    with pytest.raises(OffbeatError, match="readonly"):
        query_table("sqlite:///a b.db", "delete from readings")
    with pytest.raises(OffbeatError, match=r"There is no database file b\.db"):
        query_table("sqlite:///b.db", "select 1")
