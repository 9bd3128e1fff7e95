"""What Spark adds for each series: one task on one core, so that the figures compare with `detect` on one thread."""

import os
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from harness import Job, Timed

WEEK = 2016
STEP = np.timedelta64(5, "m")
START = np.datetime64("2024-01-01", "us")
LOOPBACK = "127.0.0.1"


@cache
def session():
    os.environ.update(SPARK_LOCAL_IP=LOOPBACK, PYSPARK_PYTHON=sys.executable)
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.memory": "2g",
        "spark.sql.shuffle.partitions": "1",
        "spark.ui.enabled": "false",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def write(path, series, rows):
    import polars as pl

    numbers = np.tile(rows, series)
    values = 10 * np.sin(2 * np.pi * numbers / 288) + np.random.default_rng(rows[0]).normal(size=len(numbers))
    hosts = pl.Series([f"host-{number}" for number in range(series)]).gather(np.arange(series).repeat(len(rows)))
    pl.DataFrame({"host": hosts, "time": START + STEP * numbers, "cpu": values}).write_parquet(path)


def week(series):
    write("week.parquet", series, np.arange(WEEK))
    return "week.parquet"


def on_spark(path):
    import offbeat

    return offbeat.spark.detect(session().read.parquet(path), by="host").count()


def alone(path):
    import offbeat

    return len(offbeat.detect(path, by="host", workers=1).events)


def micro_batch(series):
    """One more row for each series, after a week of them."""
    import offbeat

    folder = Path(mkdtemp(dir=".")).absolute()
    (rows := folder / "rows").mkdir()
    write(rows / "0.parquet", series, np.arange(WEEK))
    stream = session().readStream.schema("host string, time timestamp_ntz, cpu double").parquet(str(rows))
    writer = offbeat.spark.monitor(stream, by="host").writeStream.format("noop")
    query = writer.option("checkpointLocation", str(folder / "checkpoint")).start()
    query.processAllAvailable()
    write(folder / "1.parquet", series, np.array([WEEK]))
    began = time.perf_counter()
    (folder / "1.parquet").rename(rows / "1.parquet")
    query.processAllAvailable()
    seconds = time.perf_counter() - began
    query.stop()
    return Timed(seconds)


JOBS = [
    Job("spark detect", (100, 1000), week, on_spark),
    Job("spark detect, without Spark", (100, 1000), week, alone),
    Job("spark micro-batch", (100, 1000), int, micro_batch),
]
