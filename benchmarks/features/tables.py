"""What surrounds the statistics of `detect`: reading, the time grid, fleets, outputs and charts."""

import gzip
import time
from pathlib import Path

import numpy as np
from harness import Feature, Timed
from kinds import as_csv, as_polars, command

MILLION = 1_000_000
KINDS = ("walk", "patchy")
"""Reading cares only whether values are missing."""
SHORT = 100
"""The rows of each series of a fleet."""


def unjudged(task):
    from offbeat.verdict import Verdict

    return Verdict(task.values, task.values, task.values, np.zeros(len(task.values)), [])


def read(data):
    """All of `detect` but the method."""
    import offbeat

    return offbeat.detect(data, method=unjudged).points


def detect(data):
    import offbeat

    return offbeat.detect(data).events


def written(name, write):
    def data(values):
        write(as_polars(values), name)
        return Path(name)

    return data


def write_local(table, name):
    table.write_csv(name, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M", float_precision=3)


def write_gzip(table, name):
    Path(name).write_bytes(gzip.compress(table.write_csv(float_precision=4).encode(), compresslevel=1))


def write_workbook(table, name):
    table.to_pandas().to_excel(name, index=False)


def shuffled(values):
    return as_polars(values).sample(fraction=1, shuffle=True, seed=0)


def irregular(values):
    """Rows that arrive at random, a minute apart on average."""
    import polars as pl

    ticks = np.random.default_rng(0).exponential(60e6, len(values)).cumsum().astype(np.int64)
    return as_polars(values).with_columns(time=pl.Series(ticks).cast(pl.Datetime("us")))


def zoned(values):
    import polars as pl

    return as_polars(values).with_columns(pl.col("time").dt.convert_time_zone("Europe/Berlin"))


def text_times(values):
    import polars as pl

    return as_polars(values).with_columns(pl.col("time").dt.to_string("%b %-d, %Y %-I:%M %p")).to_pandas()


def long_table(values, rows=SHORT):
    """Hosts that take turns, as a scraper writes them."""
    import polars as pl

    rows = min(rows, len(values))
    table = as_polars(values[:rows]).select("time")
    hosts = pl.select(host=pl.format("web-{}", pl.int_range(len(values) // rows)))
    return table.join(hosts, how="cross", maintain_order="left_right").with_columns(
        value=values.reshape(-1, rows).T.ravel()
    )


def long_parquet(values):
    long_table(values, rows=10_000).write_parquet("fleet.parquet")
    return Path("fleet.parquet")


def wide_table(values):
    import pandas as pd

    columns = values.reshape(-1, SHORT).T
    return pd.DataFrame(columns, pd.date_range("2025-01-06", periods=SHORT, freq="min")).add_prefix("sensor ")


def folder(values):
    """A file for each thousand rows."""
    path = Path(f"folder-{len(values)}")
    path.mkdir(exist_ok=True)
    for number, part in enumerate(np.split(values, max(len(values) // 1000, 1))):
        as_polars(part).write_csv(path / f"web-{number}.csv")
    return path


def quickly_judged(data):
    """Events in one row of a thousand, found at little cost."""
    import offbeat

    return offbeat.detect(data, method="robust-z", period="none", budget="1/1000 points")


def showing(show):
    """Times what follows `detect`."""

    def run(data):
        result = quickly_judged(data)
        start = time.perf_counter()
        show(result)
        return Timed(time.perf_counter() - start)

    return run


def write_points(name):
    def write(result):
        from offbeat.cli.outputs import write_tables

        write_tables(result.iter_points(), Path(name))

    return showing(write)


def events_as(format):
    arguments = "--method", "robust-z", "--period", "none", "--budget", "1/100 points", "--format", format
    return lambda path: command("detect", path, *arguments)


def reading(what, data, up_to=10 * MILLION):
    return Feature(f"reading, {what}", read, data, up_to, KINDS)


FEATURES = [
    reading("CSV", as_csv),
    reading("CSV with local dates and decimal commas", written("local.csv", write_local), MILLION),
    reading("gzipped CSV", written("data.csv.gz", write_gzip), MILLION),
    reading("JSON Lines", written("data.jsonl", lambda table, name: table.write_ndjson(name)), MILLION),
    reading("Parquet", written("data.parquet", lambda table, name: table.write_parquet(name))),
    reading("xlsx", written("data.xlsx", write_workbook), 10_000),
    reading("a folder of CSV files of 1,000 rows", folder, MILLION),
    reading("shuffled times", shuffled),
    reading("irregular times", irregular),
    reading("zoned times", zoned),
    reading("text times in pandas", text_times, MILLION),
    reading("a long table in Parquet", long_parquet),
    reading("a long table of 100-row series", long_table),
    reading("a wide table of 100 rows in pandas", wide_table, MILLION),
    Feature("detect on 100-row series, Polars", detect, long_table, MILLION),
    Feature("--points, Parquet", write_points("points.parquet"), as_polars, kinds=KINDS),
    Feature("--points, CSV", write_points("points.csv"), as_polars, MILLION, KINDS),
    Feature("--format json, command line", events_as("json"), as_csv, MILLION, ("spiky",)),
    Feature("--format csv, command line", events_as("csv"), as_csv, MILLION, ("spiky",)),
    Feature("report, zoned times", showing(lambda result: result.report("out.html")), zoned, kinds=("patchy", "spiky")),
    Feature("report, 100-row series", showing(lambda result: result.report("out.html")), long_table, MILLION, KINDS),
    Feature("plot()", showing(lambda result: result.plot()), as_polars, kinds=("patchy", "spiky")),
]
