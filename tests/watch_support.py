"""Streams, running watches and stand-in servers for the tests of `offbeat watch`."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pytest

from offbeat._core.options import Options
from offbeat.cli import main
from offbeat.report.portable import json_safe
from offbeat.watch.engine import Engine
from offbeat.watch.health import Health
from offbeat.watch.inputs.stdin import StandardInput
from offbeat.watch.launch import Watch
from offbeat.watch.sources import STDIN, Source
from offbeat.watch.storage.log import read_log, table_of
from offbeat.watch.storage.store import Store

DEPLOY = Path(__file__).parents[1] / "deploy"
sys.path.append(str(DEPLOY / "demo"))

import local_servers as servers  # noqa: E402

START, STEP = datetime(2025, 1, 6), timedelta(minutes=5)
OFFBEAT = [sys.executable, "-m", "offbeat"]
needs_servers = pytest.mark.skipif(not servers.are_installed(), reason=f"To test with real servers, {servers.INSTALL}.")
wait_until = servers.wait_until


def stream(rows=1500, hosts="abc", silent=range(700, 760)):
    """Lines of CSV. Host a spikes every 300 rows, b is silent for a while, and c rises for good at row 1400."""
    noise, lines = np.random.default_rng(0).normal(50, 1, (rows, len(hosts))), [b"time,host,cpu\n"]
    for row in range(rows):
        for host, value in zip(hosts, noise[row], strict=True):
            value += 40 * (host == "a" and row % 300 == 250) + 25 * (host == "c" and row >= 1400)
            if not (host == "b" and row in silent):
                lines.append(f"{START + row * STEP},{host},{value:.2f}\n".encode())
    return lines


def until_now(lines, ago=timedelta(0)):
    """The lines of `stream`, moved so that the last is dated now, in UTC."""
    times = [datetime.fromisoformat(line[:19].decode()) for line in lines[1:]]
    shift = datetime.now(UTC).replace(microsecond=0) - ago - times[-1].replace(tzinfo=UTC)
    return [lines[0], *(f"{time + shift}Z".encode() + line[19:] for time, line in zip(times, lines[1:], strict=True))]


@contextmanager
def engine_on(state, expire=10**18, **options):
    """An engine and its input. Leaving saves nothing more, as in a crash."""
    with closing(Store(state)) as store:
        engine = Engine(store, [Source(STDIN, Options.of(**options), expire=expire)], Health())
        yield engine, StandardInput(engine)


def feed(state, lines, *, size=10**9, ends=True, **settings):
    """Judge lines in reads of `size` bytes, and return the log."""
    data = b"".join(lines)
    with engine_on(state, **settings) as (engine, source):
        for first in range(0, len(data), size):
            source.take(data[first : first + size])
            engine.commit()
        if ends:
            source.end()
            engine.finish()
    return log_of(state)


def log_of(state):
    with closing(Store(state, writing=False)) as store:
        return json_safe(table_of(*read_log(store))).to_dicts()


def command(*arguments, lines=()):
    """Run a command in this process, with lines on standard input."""
    with tempfile.TemporaryFile() as file:
        file.writelines(lines)
        file.seek(0)
        original = os.dup(0)
        os.dup2(file.fileno(), 0)
        try:
            return main([str(word) for word in arguments])
        finally:
            os.dup2(original, 0)
            os.close(original)


@contextmanager
def piped(state, *arguments, **settings):
    """`offbeat watch -` as a process, with a function that writes lines to it."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with servers.running([*OFFBEAT, "watch", "-", "--state", state, *arguments], **pipes, **settings) as process:

        def write(lines):
            process.stdin.writelines(lines)
            process.stdin.flush()

        yield process, write


class Running:
    """A watch on a thread: of a config's queries, or with `options` of what is given to `write`.

    `events` are those that it has announced.
    """

    def __init__(self, folder, text="", options=None, **settings):
        self.config, port = folder / "offbeat.toml", servers.free_port()
        self.config.write_text(text)
        self.state, self.events, self.url = folder / "offbeat-state", [], f"http://127.0.0.1:{port}"
        watch = Watch(options, self.config, listen=str(port), **settings)
        reading, writing = os.pipe()
        watch.descriptor, self._ends = reading, (open(writing, "wb"), open(reading, "rb"))  # noqa: PTH123, SIM115
        self._stopping, self.reloading = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=watch.run, args=(self._announce, self._stopping, self.reloading))

    def __enter__(self):
        self._thread.start()
        wait_until(lambda: not self._thread.is_alive() or self.get("/-/healthy"), "the watch to start")
        assert self._thread.is_alive()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        for end in self._ends:
            end.close()

    def write(self, lines):
        """Returns once they have all been taken."""

        def taken():
            return sum(
                value
                for name, value in self.metrics().items()
                if re.match("offbeat_(late_rows|rows|bad_lines)_total", name)
            )

        goal = taken() + sum(not line.startswith((b"time", b"cpu")) for line in lines)
        self._ends[0].writelines(lines)
        self._ends[0].flush()
        wait_until(lambda: taken() >= goal, "the lines to be taken")

    def alerts(self):
        """The labels of each, as text."""
        return [name for name in self.metrics() if name.startswith("offbeat_incident{")]

    def failing(self):
        names = (name for name, value in self.metrics().items() if value and name.startswith("offbeat_failing"))
        return {re.search(r'part="(\w+)"', name)[1] for name in names}

    def _announce(self, table):
        self.events += table.to_dicts()

    def get(self, path):
        return servers.get(self.url + path)

    def metrics(self):
        pairs = (line.rsplit(" ", 1) for line in self.get("/metrics").split("\n") if line and line[0] != "#")
        return {name: float(value) for name, value in pairs}

    def ready(self):
        return wait_until(lambda: self.get("/-/ready"), "the watch to be ready")


class StandIn(ThreadingHTTPServer):
    """For what a real server cannot be made to do. `answer(request)` gives a status, a body and perhaps headers."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.requests, self.url = answer, [], f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def handle_error(self, *_):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*_)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.respond(self.path.partition("?")[2])

    def do_POST(self):
        self.respond(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def respond(self, sent):
        self.body = sent
        self.server.requests.append(self)
        status, body, *headers = self.server.answer(self)
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


def noise_at(seconds):
    return 50 + np.random.default_rng(round(seconds * 1000)).normal()


def matrix(request, series, shift=0, **more):
    """Prometheus' answer to a range query. `series` maps each host to a function of time, which may give None."""
    asked = {key: float(text) for key, text in parse_qsl(request.body) if key != "query"}
    count = round((asked["end"] - asked["start"]) / asked["step"]) + 1
    times = [round(asked["start"] + index * asked["step"] + shift, 3) for index in range(count)]
    points = {host: [[at, str(value)] for at in times if (value := of(at)) is not None] for host, of in series.items()}
    result = [{"metric": {"host": host}, "values": values} for host, values in points.items() if values]
    return 200, {"status": "success", "data": {"resultType": "matrix", "result": result}, **more}


def fast_config(url, *, top="", server="", query=""):
    """Ten steps a second, so that a test sees many."""
    return f"""{top}
        [prometheus]
        url = "{url}"
        delay = "0s"
        {server}
        [[query]]
        name = "cpu"
        expr = "cpu"
        step = "100ms"
        history = "60s"
        min_change = 10
        {query}
    """


def during(first, seconds, inside, outside=noise_at):
    """A series that is otherwise for a while. `first` is a list that holds the start, once it is known."""
    return lambda at: inside(at) if first and first[0] <= at < first[0] + seconds else outside(at)


def soon():
    return time.time() + 0.2
