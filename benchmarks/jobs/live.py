"""The live monitor: a replay, one row at a time, a fleet's tick and checkpoint, and the first compilation."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from harness import Job, Peer, Timed

DAY = 288
STEP = np.timedelta64(5, "m")
START = np.datetime64("2024-01-01", "us")
HISTORY = 400  # rows of each series before a fleet is timed, so that all of them are being judged
TICKS = 32  # as many as lie between two searches for a season


def metric(size: int) -> np.ndarray:
    """A daily cycle in noise, with a spike in the middle of its second half."""
    values = 50 + 10 * np.sin(2 * np.pi * np.arange(size) / DAY) + np.random.default_rng(0).normal(size=size)
    values[3 * size // 4] += 100
    return values


def replay(values: np.ndarray) -> int:
    import polars as pl

    import offbeat

    result = offbeat.Monitor().update(pl.DataFrame({"time": START + STEP * np.arange(len(values)), "value": values}))
    assert len(result.events) > 0
    return int(np.nanargmax(result.points["score"].to_numpy()))


def row_by_row(values: np.ndarray) -> int:
    import offbeat

    monitor = offbeat.Monitor()
    return sum(len(monitor.update(value).events) for value in values.tolist())


def river(values: np.ndarray) -> int:
    from river import anomaly, time_series

    forecaster = time_series.HoltWinters(alpha=0.05, beta=0.0001, gamma=0.1, seasonality=DAY)
    detector = anomaly.PredictiveAnomalyDetection(forecaster, horizon=1, n_std=3.5, warmup_period=2 * DAY)
    scores = []
    for row, value in enumerate(values.tolist()):
        if row <= DAY:  # it cannot forecast before it has seen a season
            forecaster.learn_one(value)
            scores.append(0.0)
        else:
            scores.append(detector.score_one(None, value))
            detector.learn_one(None, value)
    return scores[3 * len(values) // 4]


def _fleet(series: int):
    """A warm monitor, and a function that makes the table of a range of ticks."""
    import polars as pl

    import offbeat

    random, hosts = np.random.default_rng(0), pl.Series([f"host-{number}" for number in range(series)])

    def ticks(first: int, stop: int) -> pl.DataFrame:
        rows = np.repeat(np.arange(first, stop), series)
        values = 10 * np.sin(2 * np.pi * rows / DAY) + random.normal(size=len(rows))
        host = hosts.gather(np.tile(np.arange(series), stop - first))
        return pl.DataFrame({"time": START + STEP * rows, "host": host, "value": values})

    monitor = offbeat.Monitor(by="host")
    monitor.update(ticks(0, HISTORY))
    return monitor, ticks


def slowest_tick(series: int) -> Timed:
    monitor, ticks = _fleet(series)
    seconds = []
    for tick in range(HISTORY, HISTORY + TICKS):
        table, start = ticks(tick, tick + 1), time.perf_counter()
        monitor.update(table, now=START + STEP * tick)
        seconds.append(time.perf_counter() - start)
    return Timed(max(seconds))


def checkpoint(series: int) -> Timed:
    monitor, _ = _fleet(series)
    start = time.perf_counter()
    monitor.save("monitor.state")
    return Timed(time.perf_counter() - start)


def first_run(size: int) -> None:
    with tempfile.TemporaryDirectory() as empty:
        script = f"import numpy, offbeat; offbeat.Monitor().update(numpy.zeros({size})).points"
        subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": empty}, check=True)


def both_see_the_spike(highest_row: int, river_score: float) -> bool:
    return highest_row in (7_500, 750_000) and river_score == 1


JOBS = [
    Job(
        "monitor replay",
        (10_000, 1_000_000),
        metric,
        replay,
        peers=(Peer("River Holt-Winters", river),),
        agree=both_see_the_spike,
        min_ratio=1,
    ),
    Job("monitor, one row a call", (10_000,), metric, row_by_row, max_seconds=1),
    Job("monitor fleet, slowest tick", (100, 10_000), int, slowest_tick, max_seconds=0.1),
    Job("monitor fleet, checkpoint", (100, 10_000), int, checkpoint, max_seconds=10),
    Job("monitor, first run", (1_000,), int, first_run, max_seconds=20),
]
