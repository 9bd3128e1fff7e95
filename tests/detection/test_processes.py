"""A run that is stopped leaves no process behind, and a forked one does not hang."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import offbeat

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Processes and threads are listed in /proc.")

FLEET = """
import sys
from offbeat import cli
from offbeat._core import workers

def announced(self, *call, original=workers.ProcessPool.{moment}):
    result = original(self, *call)
    if result != 0:  # no worker is ready yet
        workers.ProcessPool.{moment} = original
        print("now", flush=True)
    return result

workers.ProcessPool.{moment} = announced
sys.argv[1:] = ["detect", "fleet.csv", "--workers", "2"]
sys.exit(cli.main())
"""
FORKED = """
import multiprocessing, numpy, offbeat

def rows(data):
    return offbeat.detect(data).points.height

def in_pool(data):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(rows, [data]).get(100))
        except offbeat.OffbeatError as error:
            print(error)

rows(numpy.arange(100.0) % 7)
in_pool("fleet.csv")
rows("fleet.csv")
in_pool("fleet.csv")
"""


def write_fleet(folder, series):
    values = np.random.default_rng(0).normal(size=(100, series))
    np.savetxt(folder / "fleet.csv", values, "%.2f", ",")
    offbeat.detect(values[:, 0])  # Compiles here, once, for the processes below.


def living(group):
    def is_member(stat):
        try:
            state, _, own = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            return False
        return state != "Z" and int(own) == group

    return list(filter(is_member, Path("/proc").glob("[0-9]*/stat")))


@pytest.mark.parametrize(
    ("moment", "send", "number", "status"),
    [
        ("_start", os.killpg, signal.SIGINT, 130),
        ("_ready", os.killpg, signal.SIGINT, 130),
        ("_ready", os.kill, signal.SIGTERM, -signal.SIGTERM),
    ],
    ids=["Ctrl-C while they start", "Ctrl-C", "SIGTERM"],
)
def test_a_fleet_that_is_stopped_leaves_nothing_behind(tmp_path, moment, send, number, status):
    write_fleet(tmp_path, 10_000)
    command = [sys.executable, "-c", FLEET.format(moment=moment)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as run:
        try:
            assert run.stdout.readline() == "now\n"
            assert len(living(run.pid)) > 1
            send(run.pid, number)
            # The pipes close once every process has let go of them.
            assert (run.communicate(timeout=60)[1], run.returncode) == ("", status)
            time.sleep(0.5)
            assert living(run.pid) == []
        finally:
            if living(run.pid):
                os.killpg(run.pid, signal.SIGKILL)


def test_a_worker_that_is_killed_ends_the_run_with_a_message(tmp_path):
    write_fleet(tmp_path, 10_000)
    command = [sys.executable, "-c", FLEET.format(moment="_ready")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as run:
        assert run.stdout.readline() == "now\n"
        (worker,) = (
            stat.parent for stat in living(run.pid) if b"LokyProcess" in stat.with_name("cmdline").read_bytes()
        )
        os.kill(int(worker.name), signal.SIGKILL)
        assert "A worker process was killed" in run.communicate(timeout=60)[1]
        assert run.returncode == 2


def test_a_forked_pool_works_or_names_the_remedy(tmp_path):
    write_fleet(tmp_path, 2)
    done = subprocess.run([sys.executable, "-c", FORKED], cwd=tmp_path, capture_output=True, text=True)
    before, after = done.stdout.splitlines()
    assert before == "200"
    assert 'get_context("spawn")' in after
