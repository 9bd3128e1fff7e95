"""`detect` on many series and on a very long one: growth of time and memory, and the gain from a second core."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import Job, Remark

WEEK = 2016
"""Rows of five minutes."""
SERIES_PER_FILE = 500
SHARED_SERIES = 3000
LEAST_GAIN = 1.7
MOST_BYTES_PER_ROW = 400

# A process of its own, so that making the input does not count towards its memory.
LONG_SERIES = """
import resource, sys, numpy, offbeat
values = numpy.load(sys.argv[1])
offbeat.detect(values[:10_000]).points
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
offbeat.detect(values).points
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * (1 if sys.platform == "darwin" else 1024))
"""


def traffic(rows: int, series: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    day = np.sin(2 * np.pi * np.arange(rows) / 288)
    return 100 + rng.uniform(0, 30, (series, 1)) * day + rng.standard_t(5, (series, rows))


def folder(series: int, rows: int = WEEK) -> Path:
    """A long table of hosts, in Parquet files."""
    import polars as pl

    path = Path(f"fleet-{series}")
    path.mkdir(exist_ok=True)
    times = np.datetime64("2025-01-06", "us") + np.arange(rows) * np.timedelta64(5, "m")
    for first in range(0, series, SERIES_PER_FILE):
        count = min(SERIES_PER_FILE, series - first)
        hosts = pl.Series([f"host-{first + number}" for number in range(count)]).gather(np.arange(count).repeat(rows))
        table = {"host": hosts, "time": np.tile(times, count), "value": traffic(rows, count, first).ravel()}
        pl.DataFrame(table).write_parquet(path / f"part-{first:06}.parquet")
    return path


def events(path: Path, workers: int = 1) -> Remark:
    import offbeat

    return Remark(f"{len(offbeat.detect(path, workers=workers).events):,} events")


def long_series(rows: int) -> tuple[str, int]:
    np.save("values.npy", traffic(rows, 1, 0)[0])
    return "values.npy", rows


def bytes_per_row(data: tuple[str, int]) -> Remark:
    path, rows = data
    used = int(subprocess.check_output([sys.executable, "-c", LONG_SERIES, path])) / rows
    if used > MOST_BYTES_PER_ROW:
        raise SystemExit(f"{used:.0f} bytes per row, over {MOST_BYTES_PER_ROW}")
    return Remark(f"{used:.0f} bytes per row")


JOBS = [
    Job("fleet of weeks", sizes=(1000, 10_000), data=folder, ours=events, max_growth=1.2),
    Job(
        "fleet of short series", sizes=(1000, 10_000), data=lambda size: folder(size, 100), ours=events, max_growth=1.2
    ),
    # The size is the number of cores, for one fleet. With half the time, the time per core would fall to a quarter.
    Job(
        "fleet on 1 and 2 cores",
        sizes=(1, 2),
        data=lambda cores: (folder(SHARED_SERIES), cores),
        ours=lambda data: events(*data),
        max_growth=1 / (2 * LEAST_GAIN),
    ),
    Job("detect memory", sizes=(1_000_000, 10_000_000), data=long_series, ours=bytes_per_row, max_growth=1.2),
]
