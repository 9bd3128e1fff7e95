"""`offbeat watch`: a tick through the whole service, saving, a scrape, standard input, and kills at random moments."""

import gc
import json
import os
import shutil
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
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
SHIFT_STEPS = 30
HOLD = ("--on-change", "hold", "--min-change", "20")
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
        from offbeat.io import Readings
        from offbeat.watch import config, engine, health, service
        from offbeat.watch.inputs import polling, prometheus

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
        self.prepare(level)
        began = time.perf_counter()
        self.judge()
        return time.perf_counter() - began

    def prepare(self, level):
        self.now += MINUTE
        values = self.random.normal(level, 1, len(self.labels)).tolist()
        result = [
            {"metric": labels, "values": [[self.now // 10**6, str(value)]]}
            for labels, value in zip(self.labels, values, strict=True)
        ]
        self.server.reply = json.dumps({"data": {"resultType": "matrix", "result": result}}).encode()

    def judge(self):
        self.poller.take(self.reader.read(self.now, self.now), is_final=True, is_newest=True)
        self.service.settle()


@contextmanager
def bench(size):
    from offbeat.cli import OBJECTS_PER_COLLECTION
    from offbeat.watch.storage.store import Store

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


def pages(size):
    """The most that a page takes beyond a tick, if it is asked for as one begins and every series is in trouble."""
    from offbeat.watch.server import Server

    def fetched(address):
        began = time.perf_counter()
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{server.url}/{address}").read()
        return time.perf_counter() - began

    with bench(size) as ready, Server("0") as server, ThreadPoolExecutor(1) as pool:
        server.start(ready.service)
        for level in (50, 1000):
            ready.tick(level)
        name = urllib.parse.quote(next(iter(ready.engine.groups["cpu"].homes)))
        beyond = {}
        for address in ("", "?q=10.0.3", "incidents/1", "series", f"series?name={name}", "log", "feedback", "metrics"):
            fetched(address)  # The first time, it compiles its template.
            alone = ready.tick(1000)
            ready.prepare(1000)
            answer = pool.submit(fetched, address)
            ready.judge()
            beyond[address] = answer.result() - alone
        server.shutdown()
    slowest = max(beyond, key=beyond.get)
    return Timed(max(beyond[slowest], 1e-3), Remark(f"/{slowest}"))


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
    from offbeat.watch import metrics
    from offbeat.watch.storage import journal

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
    from offbeat.watch.storage.store import Store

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


def watch(state, data, *options):
    return subprocess.run(
        [*OFFBEAT, "watch", "-", "--state", state, *options], input=data, capture_output=True, check=True
    ).stdout


def logged(state, data, *options):
    """The log after a run to the end of the data."""
    watch(state, data, *options)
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


def kill_during_feedback(count, seed):
    """A watch dies at a random moment after each piece of feedback has been sent. The twin's never does."""
    from offbeat.watch.feedback import give

    random, lines = np.random.default_rng(seed), shifting_lines(count)
    with TemporaryDirectory(dir=".") as folder, ThreadPoolExecutor(1) as pool:
        states, answers = [Path(folder, name) for name in ("killed", "undisturbed")], ([], [])
        for number in range(count):
            known, host = (
                b"".join(lines[: 1 + KILLED_HOSTS * (LEARNED_ROWS + SHIFT_STEPS * (number + 1) - 1)]),
                f"host-{number % KILLED_HOSTS:02}",
            )
            request = [
                {"action": "dismiss", "target": host},
                {"action": "accept", "target": host},
                {"action": "undo", "target": str(number - number // 4)},
                {"action": "ignore", "target": "3h", "selector": f"host={host}"},
            ][number % 4]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([*OFFBEAT, "watch", "-", "--state", states[0], *HOLD], **pipes) as process:
                process.stdin.write(known)
                process.stdin.flush()
                while lines_read(states[0]) < known.count(b"\n"):
                    time.sleep(0.02)
                answer = pool.submit(give, states[0], **request)
                time.sleep(random.uniform(0, 0.2))  # A watch looks for requests ten times a second.
                process.kill()
            answers[0].append(answer.result())
            watch(states[1], known, *HOLD)
            answers[1].append(give(states[1], **request))
        killed, undisturbed = (logged(state, b"".join(lines), *HOLD) for state in states)
    if (killed, answers[0]) != (undisturbed, answers[1]):
        raise SystemExit(f"feedback differs after kills: {set(killed + answers[0]) ^ set(undisturbed + answers[1])}")
    return len(killed)


def shifting_lines(count):
    """The hosts take turns to move far from wherever they were, for good."""
    values = np.random.default_rng(2).normal(50, 1, (LEARNED_ROWS + SHIFT_STEPS * (count + 1), KILLED_HOSTS))
    for number in range(count):
        values[LEARNED_ROWS + SHIFT_STEPS * number :, number % KILLED_HOSTS] += 100 * 5 ** (number // KILLED_HOSTS)
    return [b"time,host,cpu\n"] + [
        f"{FIRST_SECOND + 300 * step},host-{host:02},{value:.2f}\n".encode()
        for (step, host), value in np.ndenumerate(values)
    ]


def lines_read(state):
    from offbeat.watch.storage.store import Store

    if not (state / "state.sqlite").exists():
        return 0
    with closing(Store(state, writing=False)) as store:
        return store.records("source").get("-", {}).get("position", {}).get("trail", {}).get("lines", 0)


def kills(count):
    """Half of them while it judges and half while it takes feedback, side by side."""
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(kill, count // 2, count) for kill in (kill_often, kill_during_feedback)]
        return sum(run.result() for run in runs)


JOBS = [
    Job("watch tick", (1000, 10_000), int, tick, max_seconds=1),
    Job("watch tick, all jump", (1000, 10_000), int, storm, max_seconds=1),
    Job("watch page, beyond a tick", (1000, 10_000), int, pages, max_seconds=0.5),
    Job("watch full save", (1000, 10_000), int, full_save, max_seconds=30),
    Job("watch, a minute's work", (1000, 100_000), int, minute, max_seconds=15),
    Job("watch start, long log", (1000, 1_000_000), int, long_log, max_seconds=3),
    Job("watch standard input", (10_000, 1_000_000), lambda rows: b"".join(lines_of(rows)), piped, max_growth=1.2),
    Job("watch kills", (2, 100), int, kills),
]
