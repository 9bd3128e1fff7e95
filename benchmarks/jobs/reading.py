"""Reading files, and chunks of a stream."""

import time
from pathlib import Path

import numpy as np
from harness import Job, Peer, Timed

CHUNKS = 2000


def seconds_since_2024(count):
    return np.datetime64("2024-01-01", "us") + np.arange(count) * np.timedelta64(1, "s")


def clean_csv(rows):
    import polars as pl

    path = Path(f"clean-{rows}.csv")
    if not path.exists():
        values = np.random.default_rng(0).normal(100, 10, rows).round(3)
        frame = pl.DataFrame({"timestamp": seconds_since_2024(rows), "value": values})
        frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def our_csv(path):
    from offbeat._core.options import Options
    from offbeat.io import read

    readings = read(path, Options())
    return readings.ticks[-1], readings.values[-1], len(readings.values)


def bare_polars(path):
    import polars as pl

    frame = pl.read_csv(path, try_parse_dates=True)
    return frame["timestamp"].dt.epoch("us")[-1], frame["value"][-1], frame.height


def one_row_each(series):
    import polars as pl

    hosts = [f"host-{number}" for number in range(series)]
    return pl.DataFrame({"time": seconds_since_2024(1).repeat(series), "host": hosts, "value": np.ones(series)})


def one_chunk(frame):
    """The time of a chunk after the first, as a Monitor reads it."""
    from offbeat._core.options import Options
    from offbeat.io import read

    options, count = Options(), max(20, CHUNKS // frame.height)
    layout = read(frame, options).layout
    start = time.perf_counter()
    for _ in range(count):
        read(frame, options, layout=layout)
    return Timed((time.perf_counter() - start) / count)


JOBS = [
    Job(
        "read-csv",
        (100_000, 10_000_000),
        clean_csv,
        our_csv,
        (Peer("polars.read_csv", bare_polars),),
        np.array_equal,
        min_ratio=0.5,
    ),
    Job("read-one-row", (1,), one_row_each, one_chunk, max_seconds=50e-6),
    Job("read-fleet-tick", (1000, 10_000), one_row_each, one_chunk, max_seconds=0.01),
]
