"""Fleets beyond one machine. Spark groups the rows by series, and each group goes through the library as it is."""

# ruff: noqa: E402
from offbeat._core import lazy

lazy.require("spark", "pyspark", "pandas", "pyarrow", purpose="use Spark")

import pyspark

from offbeat._core.errors import OffbeatError

if pyspark.__version__.startswith(("2.", "3.")):
    raise OffbeatError(
        f"offbeat needs Spark 4 or later, and this is Spark {pyspark.__version__}: upgrade pyspark and the cluster."
    )

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import pandas as pd
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.streaming.state import GroupState

from offbeat._core import durations
from offbeat._core.budget import LOOKING_BACK, Budget
from offbeat._core.checks import spelled_out
from offbeat._core.options import Options, UngroupedKeywords
from offbeat.detection import offline
from offbeat.detection.context import staging
from offbeat.detection.result import Result
from offbeat.io.ending import common_end
from offbeat.preprocess.settings import since_tick
from offbeat.spark.job import SparkJob
from offbeat.verdict import Method

__all__ = ["detect", "monitor"]

MOST_SHARING = 1_000
"""The series of a stream that can share a budget. Their state is one value, of up to 128 KB for each."""


@spelled_out
def detect(
    frame: DataFrame,
    by: str | Iterable[str],
    *,
    method: Method | str | None = None,
    until: Any = None,
    **options: Unpack[UngroupedKeywords],
) -> DataFrame:
    """Run `offbeat.detect` on each series of a long Spark table.

    It looks through the times at once, for what depends on the whole fleet. Each series must fit in the memory of one
    executor, and so must each group of `peers` and all leaves of a `total`.

    Parameters
    ----------
    frame
        The table.
    by
        The columns that name a series.
    method, until
        As in `offbeat.detect`.
    **options
        The other options of `offbeat.detect`.

    Returns
    -------
    DataFrame
        A table like `Result.events`. A series that failed is a row of kind "failed".

    Examples
    --------
    >>> import offbeat.spark
    >>> events = offbeat.spark.detect(spark.read.parquet("metrics/"), by="host", budget="1/week")  # doctest: +SKIP
    """
    job = SparkJob.of(frame, Options.of(by=by, **options))
    staging.check(job.options, method)
    summary = job.rows(frame).groupBy(*job.keys).agg(sql.min(job.stamp), sql.max(job.stamp), sql.count(job.stamp))
    *_, first, last, sizes = pl.DataFrame(summary.toArrow())
    settled, extents = job.options, None
    if len(sizes):
        job, ticks = job.having_seen(pl.concat([first, last]))
        if len(ticks) == 2 * len(sizes):  # Else some time could not be read.
            starts, ends = ticks.reshape(2, -1)
            extents = starts, ends, sizes.to_numpy() - 1
            if until is None and (end := common_end(starts, ends, sizes.to_numpy())) is not None:
                until = job.clock.times([end])[0]
        if durations.is_duration(settled.since):  # It counts back from the end of all series.
            last_tick = max(int(ticks.max()), int(ticks.max()) if until is None else job.clock.tick(until))
            settled = replace(settled, since=job.clock.times([since_tick(settled, job.clock, last_tick)])[0])
    if settled.budget_for == "all" and not job.is_whole:
        budget = Budget.parse(settled.budget) if settled.budget else LOOKING_BACK
        count = len(sizes) * (1 if settled.joint else len(job.values) or 1)
        settled = replace(settled, budget=budget.part(count), budget_for="each")
    look_back = partial(offline.detect, method=method, until=until, workers=1, **settled.to_json())

    def judge(rows: pa.Table) -> pa.Table:
        return job.events(pl.DataFrame(rows), look_back)

    def group(events: pa.Table) -> pa.Table:
        return events if extents is None else job.with_incidents(events, extents)

    events = job.rows(frame).groupBy(*job.groups).applyInArrow(judge, job.schema)
    return job.finished(events if job.is_whole else events.groupBy(sql.lit("all")).applyInArrow(group, job.schema))


@spelled_out
def monitor(
    stream: DataFrame, by: str | Iterable[str], *, method: str | None = None, **options: Unpack[UngroupedKeywords]
) -> DataFrame:
    """Run a `Monitor` on each series of a Spark stream, and keep it in Spark's checkpointed state.

    A shared budget depends on how many series have been seen, so under `budget_for="all"` one Monitor has them all.

    Parameters
    ----------
    stream
        A streaming table.
    by
        The columns that name a series.
    method
        The name of a method that does not look ahead, in place of the default.
    **options
        The other options of `Monitor`.

    Returns
    -------
    DataFrame
        A stream of the events that each micro-batch opens, extends or closes, to be written in "append" mode.

    Examples
    --------
    >>> import offbeat.spark
    >>> events = offbeat.spark.monitor(stream, by="host")  # doctest: +SKIP
    >>> query = events.writeStream.option("checkpointLocation", "checkpoint/").start("alerts/")  # doctest: +SKIP
    """
    from offbeat.detection.live import Monitor

    job = SparkJob.of(stream, Options.of(by=by, **options))
    settings, is_shared = job.options.to_json(), job.options.budget_for == "all"
    job = replace(job, is_shared=is_shared)
    Monitor(method=method, **settings)  # Refuses bad options here, rather than for each series on an executor.

    def update(table: pl.DataFrame, state: GroupState) -> Result:
        watcher = Monitor.from_bytes(state.get[0]) if state.exists else Monitor(method=method, **settings)
        # The query may have been started again with other settings.
        if watcher.method != method:
            raise OffbeatError("The method cannot change in a running stream: use a new checkpoint.")
        if watcher.options != job.options:
            watcher.configure(**settings)
        if is_shared and not job.options.total and len({*watcher.series, *job.names(table)}) > MOST_SHARING:
            raise OffbeatError(
                f"At most {MOST_SHARING:,} series of a stream can share a budget: divide it by their number instead."
            )
        if job.options.peers and len({*watcher.series, *job.names(table)}) > MOST_SHARING:
            raise OffbeatError(
                f"A group of peers in a stream has at most {MOST_SHARING:,} series: give peers a column."
            )
        result = watcher.update(table)
        state.update((watcher.to_bytes(),))
        return result

    def judge(key: Any, chunks: Iterable[pd.DataFrame], state: GroupState) -> Iterator[pd.DataFrame]:
        events = job.events(pl.from_pandas(pd.concat(chunks)), partial(update, state=state))
        if len(events):
            yield events.to_pandas(types_mapper=pd.ArrowDtype).astype(object)

    rows = job.rows(stream)
    groups = rows.withColumn("fleet", sql.lit(0)).groupBy("fleet") if job.is_whole else rows.groupBy(*job.groups)
    return job.finished(groups.applyInPandasWithState(judge, job.schema, "monitor binary", "append", "NoTimeout"))
