"""`offbeat watch`: a tick through the whole service, saving, a scrape, standard input, and kills at random moments."""

import gc
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Job, Remark, Timed

MINUTE = 60_000_000
LEARNED_ROWS = 160
"""Past the warm-up, so that every row is scored."""
TICKS = 5
CALM_TICKS = 16
"""Enough for an event to close."""
FIRST_SECOND = 1_735_689_600
EVENTS_AT_ONCE = 1000
MOST_BYTES_PER_SERIES = 128_000
KILLED_HOSTS = 20
PIECE_LINES, MOST_PIECES = 100, 40
OFFBEAT = [sys.executable, "-m", "offbeat"]


class Replying(BaseHTTPRequestHandler):
    """Sends a reply that is ready, so that Prometheus' own time is left out."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.reply)

    def log_message(self, *_):
        pass


class Bench:
    """A service with one query of one-minute series that it has learned."""

    def __init__(self, store, server, size):
        from offbeat.cli.watching import Announcer
        from offbeat.series import Readings
        from offbeat.watch import config, engine, health, polling, prometheus, service

        source = config.Query(name="cpu", expr="cpu", step="1m").source()
        settings = config.Prometheus(url=f"http://127.0.0.1:{server.server_port}")
        self.engine = engine.Engine(store, [source], health.Health())
        self.service = service.Service(self.engine, Announcer("table"))
        self.service.configure([], service.Outputs(url="http://127.0.0.1"))
        self.poller, self.reader = (
            polling.Poller(self.engine, source, settings),
            prometheus.RangeReader(settings, source),
        )
        self.server, self.random, self.now = server, np.random.default_rng(0), self.reader.edge(time.time())
        self.labels = [
            {"instance": f"10.0.{n // 250}.{n % 250}:9100", "job": "node", "zone": "eu"} for n in range(size)
        ]
        group, ticks = self.engine.groups["cpu"], self.now - MINUTE * np.arange(LEARNED_ROWS)[::-1]
        names, codes = list(map(source.series_name, self.labels)), np.arange(size, dtype=np.int32).repeat(len(ticks))
        values = self.random.normal(50, 1, len(codes))
        self.engine.update(group, Readings(names, codes, np.tile(ticks, size), values, group.layout))
        self.service.settle()

    def tick(self, level=50):
        """The seconds to ask, parse, judge, commit and print."""
        self.now += MINUTE
        values = self.random.normal(level, 1, len(self.labels)).tolist()
        result = [
            {"metric": labels, "values": [[self.now // 10**6, str(value)]]}
            for labels, value in zip(self.labels, values, strict=True)
        ]
        self.server.reply = json.dumps({"data": {"resultType": "matrix", "result": result}}).encode()
        del result
        began = time.perf_counter()
        self.poller.take(self.reader.read(self.now, self.now), is_final=True, is_newest=True)
        self.service.settle()
        return time.perf_counter() - began


@contextmanager
def bench(size):
    from offbeat.cli import OBJECTS_PER_COLLECTION
    from offbeat.watch.store import Store

    gc.set_threshold(OBJECTS_PER_COLLECTION)  # as the command does
    with (
        TemporaryDirectory(dir=".") as folder,
        closing(Store(Path(folder))) as store,
        HTTPServer(("127.0.0.1", 0), Replying) as server,
        Path(os.devnull).open("w") as nowhere,
        redirect_stdout(nowhere),
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Bench(store, server, size)
        server.shutdown()


def tick(size):
    with bench(size) as ready:
        return Timed(float(np.median([ready.tick() for _ in range(TICKS)])))


def storm(size):
    """The slowest tick of an incident that hits every series: it opens, grows, and closes."""
    with bench(size) as ready:
        ready.tick()
        seconds = [ready.tick(level=1000), ready.tick(level=1000)]
        opened = len(ready.engine.log.open)
        seconds += [ready.tick() for _ in range(CALM_TICKS)]
        if opened < size or len(ready.engine.log.open) > size / 10:
            raise SystemExit(f"{opened:,} events opened, and {len(ready.engine.log.open):,} stayed open")
        return Timed(max(seconds))


def full_save(size):
    """A snapshot of every shard in a row. In use, they are spread out between ticks."""
    with bench(size) as ready:
        ready.tick()
        began = time.perf_counter()
        ready.engine.finish(np.inf)
        seconds = time.perf_counter() - began
        used = sum(file.stat().st_size for file in ready.engine.store.folder.iterdir()) / size
        if used > MOST_BYTES_PER_SERIES:
            raise SystemExit(f"{used:,.0f} bytes of state per series")
        return Timed(seconds, Remark(f"{used:,.0f} bytes per series"))


def minute(size):
    """All that a minute asks for: a tick, two scrapes, and snapshots of as many shards as fall due."""
    from offbeat.watch import journal, metrics

    with bench(size) as ready:
        ready.tick()
        shards = ready.engine.groups["cpu"].shards
        for shard in shards[:: journal.MOST_ENTRIES]:
            shard.journal.needs_snapshot = True
        seconds, began = ready.tick(), time.perf_counter()
        for _ in range(2):
            metrics.render(ready.engine, ready.service.alerts)
        return Timed(seconds + time.perf_counter() - began)


def long_log(events):
    """A start and a row that opens an event, with this many closed events in the log."""
    from offbeat.watch.store import Store

    lines = lines_of(200 * KILLED_HOSTS)
    piped(b"".join(lines))
    with closing(Store(Path("state"))) as store:
        entry = next(saved for saved in store.events() if not saved["event"]["open"])
        for _ in range(events // EVENTS_AT_ONCE):
            for serial, _ in store.new_events([entry["event"]["series"]] * EVENTS_AT_ONCE):
                store.put_event(entry | {"serial": serial})
            with store.transaction():
                pass
    began = time.perf_counter()
    if b"spiked" not in watch("state", lines[0] + f"{FIRST_SECOND + 300 * 200},host-0,900\n".encode()):
        raise SystemExit("the spike was not announced")
    return Timed(time.perf_counter() - began)


def lines_of(rows):
    """Hosts with spikes, and now and then a silence."""
    random, steps = np.random.default_rng(1), rows // KILLED_HOSTS
    values = random.normal(50, 1, (steps, KILLED_HOSTS)) + 30 * (random.random((steps, KILLED_HOSTS)) < 0.002)
    silent = (random.random((steps // 40 + 1, KILLED_HOSTS)) < 0.01).repeat(40, axis=0)
    return [b"time,host,cpu\n"] + [
        f"{FIRST_SECOND + 300 * step},host-{host},{values[step, host]:.2f}\n".encode()
        for step in range(steps)
        for host in range(KILLED_HOSTS)
        if not silent[step, host]
    ]


def watch(state, data):
    return subprocess.run(
        [*OFFBEAT, "watch", "-", "--state", state], input=data, capture_output=True, check=True
    ).stdout


def logged(state, data):
    """The log after a run to the end of the data."""
    watch(state, data)
    return subprocess.check_output([*OFFBEAT, "events", "--state", state, "--format", "json"]).splitlines()


def piped(data):
    shutil.rmtree("state", ignore_errors=True)
    watch("state", data)


def kill_often(count, seed):
    """Each run replays the input from its first line, gets further than the last, and dies while it has work.

    One in ten dies while it starts instead, and one in ten while it saves at the end of its input.
    """
    random, reach = np.random.default_rng(seed), 200 * KILLED_HOSTS
    lines = lines_of(2 * reach + count * MOST_PIECES * PIECE_LINES)
    with TemporaryDirectory(dir=".") as folder:
        command = [*OFFBEAT, "watch", "-", "--state", f"{folder}/killed"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        for number in range(count):
            with subprocess.Popen(command, **pipes) as process:
                if number % 10 == 5:
                    time.sleep(random.uniform(0, 1))
                else:
                    process.stdin.write(b"".join(lines[:reach]))
                    process.stdin.flush()
                    process.stderr.readline()  # It has started, and has passed over what it knew.
                    for _ in range(random.integers(MOST_PIECES)):
                        process.stdin.write(b"".join(lines[reach : (reach := reach + PIECE_LINES)]))
                        process.stdin.flush()
                        time.sleep(random.exponential(0.005))
                if number % 10 == 9:
                    process.stdin.close()
                    time.sleep(random.exponential(0.02))
                if process.poll() not in (None, 0):
                    raise SystemExit(f"run {number} ended by itself, with status {process.returncode}")
                process.kill()
        killed, undisturbed = (logged(f"{folder}/{name}", b"".join(lines)) for name in ("killed", "undisturbed"))
    if killed != undisturbed or len(killed) < count:
        different = set(killed) ^ set(undisturbed)
        raise SystemExit(f"{len(killed)} events after kills, {len(undisturbed)} without; {different}")
    return len(killed)


def kills(count):
    """Half of them on each of two states, side by side."""
    with ThreadPoolExecutor() as pool:
        return sum(pool.map(kill_often, [count // 2] * 2, [count, count + 1]))


JOBS = [
    Job("watch tick", (1000, 10_000), int, tick, max_seconds=1),
    Job("watch tick, all jump", (1000, 10_000), int, storm, max_seconds=1),
    Job("watch full save", (1000, 10_000), int, full_save, max_seconds=30),
    Job("watch, a minute's work", (1000, 100_000), int, minute, max_seconds=15),
    Job("watch start, long log", (1000, 1_000_000), int, long_log, max_seconds=3),
    Job("watch standard input", (10_000, 1_000_000), lambda rows: b"".join(lines_of(rows)), piped, max_growth=1.2),
    Job("watch kills", (2, 100), int, kills),
]
