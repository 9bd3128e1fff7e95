"""What `given`, `peers` and `total` cost beside the plain run, in CPU time on one core.

Run it as `python benchmarks/context.py`. Each figure is the least of a few runs, but the largest group runs once.
"""

import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import offbeat
from offbeat import io
from offbeat._core.options import Options
from offbeat.detection.offline import context

RANDOM = np.random.default_rng(0)
MODES = {
    "detect": lambda table, **options: offbeat.detect(table, workers=1, **options).events,
    "Monitor": lambda table, **options: offbeat.Monitor(**options).update(table).events,
}


def seconds(job, runs=4):
    def once():
        began = time.process_time()
        job()
        return time.process_time() - began

    return min(once() for _ in range(runs))


def times(rows, minutes=5):
    return np.datetime64("2025-01-06", "us") + np.arange(rows) * np.timedelta64(minutes, "m")


def compare(name, table, plain, runs=4, **options):
    for mode, run in MODES.items():
        without, within = (seconds(lambda: run(table, **plain, **more), runs) for more in ({}, options))  # noqa: B023
        print(f"{name}, {mode}: {within:.3f} s against {without:.3f} s, {within / without:.2f} times")


def given():
    for rows in (10_000, 100_000, 1_000_000):
        heat = 17 + 8 * np.sin(np.arange(rows) * np.pi / 144) + RANDOM.normal(0, 2, rows)
        load, running = RANDOM.uniform(0, 1, rows), np.arange(rows) // 100 % 3 > 0
        power = 50 + 5 * np.maximum(heat - 20, 0) + 80 * load * running + RANDOM.normal(0, 2, rows)
        table = pl.DataFrame({"time": times(rows), "power": power, "heat": heat, "load": load, "running": running})
        compare(f"given, {rows:,} rows", table, {"value": "power"}, given=["heat", "load", "running"])


def peers():
    for pods, rows in ((3, 20_000), (100, 2_000), (10_000, 100)):
        load = np.repeat(50 + 20 * np.sin(np.arange(rows) * np.pi / 144), pods)
        names = pl.Series([f"pod-{pod}" for pod in range(pods)]).gather(np.tile(np.arange(pods), rows))
        cpu = load * RANDOM.lognormal(0, 0.03, pods * rows)
        table = pl.DataFrame({"time": np.repeat(times(rows), pods), "pod": names, "cpu": cpu})
        compare(f"peers, {pods:,} series of {rows:,} rows", table, {"by": "pod"}, 1 if pods > 1000 else 4, peers=True)


def total(days=30):
    for shops in (100, 1_000, 4_000):
        keys = {"country": range(25), "device": range(4), "shop": range(shops)}
        leaves = pl.DataFrame(list(product(*keys.values())), schema=list(keys), orient="row").cast(pl.String)
        rates = RANDOM.lognormal(2, 1, len(leaves)) * np.ones((days, 1))
        rates[-3, (leaves["country"] == "7").to_numpy()] *= 0.2
        table = pl.DataFrame({"time": times(days, 1440)}).join(leaves, how="cross", maintain_order="left_right")
        with tempfile.TemporaryDirectory() as folder:
            table.with_columns(orders=RANDOM.poisson(rates).ravel()).write_parquet(
                path := Path(folder) / "orders.parquet"
            )
            report(path, {"by": list(keys), "total": True}, len(leaves))


def report(path, options, leaves):
    explain, spent = context.explained, []

    def timed(*arguments):
        began = time.process_time()
        found = explain(*arguments)
        spent.append(time.process_time() - began)
        return found

    context.explained = timed
    whole = seconds(lambda: offbeat.detect(path, **options), 3)
    context.explained = explain
    reading = seconds(lambda: io.read(path, Options.of(**options)), 3)
    print(
        f"total, {leaves:,} leaves: reading {reading:.3f} s, explaining {min(spent):.3f} s, all of detect {whole:.3f} s"
    )


if __name__ == "__main__":
    for job in sys.argv[1:] or ("given", "peers", "total"):
        {"given": given, "peers": peers, "total": total}[job]()
