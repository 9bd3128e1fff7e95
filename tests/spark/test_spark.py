"""Spark with two real executor processes gives what one machine gives."""

import datetime as dt
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from detection_inputs import DAY, daily, spiked, times
from polars.testing import assert_frame_equal

import offbeat

pyspark = pytest.importorskip("pyspark")
pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java 17, which is not installed"),
    pytest.mark.xdist_group("spark"),
]
ROWS = 4 * DAY
LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    # Executors write their logs into Spark's home, which must not be the installed package.
    home = tmp_path_factory.mktemp("home")
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.executor.memory": "512m",
        "spark.executorEnv.SPARK_LOCAL_IP": LOOPBACK,
        "spark.local.dir": str(folder),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.ui.enabled": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", LOOPBACK)
        patch.setenv("SPARK_LOCAL_HOSTNAME", LOOPBACK)
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # A short-lived JVM starts sooner without its optimising compiler.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        session = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,512]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def fleet():
    """Six hosts across the hour that New York's clocks repeat, each with a spike; the last also has a gap."""
    when = pl.Series(times(ROWS, start="2024-10-31")).dt.replace_time_zone("UTC")
    frames = [
        pl.DataFrame(
            {"host": f"web-{host}", "time": when, "cpu": spiked(daily(ROWS, host), 3 * DAY + 66 + 2 * host, 90)}
        )
        for host in range(6)
    ]
    return pl.concat([*frames[:-1], frames[-1][:400], frames[-1][450:]]).sort("time", "host")


def on_spark(spark, frame, folder):
    frame.write_parquet(folder / "rows.parquet")
    return spark.read.parquet(str(folder / "rows.parquet"))


def collected(events):
    return pl.from_arrow(events.toArrow())


def assert_same(events, expected):
    assert_frame_equal(events.cast(expected.schema).sort("id"), expected.sort("id"), check_exact=True)


def test_batches_equal_one_machine_and_a_failed_series_is_a_row(spark, fleet, tmp_path):
    fleet = fleet.vstack(fleet.head(30).with_columns(host=pl.lit("dead"), cpu=np.nan))
    fleet = fleet.filter((pl.col("host") != "web-0") | (pl.col("time") < fleet["time"].max() - dt.timedelta(hours=5)))
    options = {"by": "host", "budget": "1/week", "budget_for": "all"}
    expected = offbeat.detect(fleet, **options).events
    events = collected(offbeat.spark.detect(on_spark(spark, fleet, tmp_path), **options))
    assert {"gap", "point"} <= set(expected["kind"])
    assert expected.filter(kind="gap", open=True)["series"].to_list() == ["web-0"]
    assert_same(events.filter(pl.col("kind") != "failed"), expected)
    (failed,) = events.filter(kind="failed").rows(named=True)
    assert failed["series"] == "dead"
    assert "no values" in failed["reason"]
    assert np.isnan(failed["score"])
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 1 + 2


@pytest.mark.parametrize(
    ("time", "tz"), [(pl.Date, None), (pl.Datetime("us"), None), (pl.Datetime("us"), "Asia/Tokyo"), (pl.Int64, None)]
)
def test_other_times_and_several_values(spark, time, tz, tmp_path):
    days = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 7, 18), eager=True)
    when = days.dt.epoch("s") if time == pl.Int64 else days.cast(time)
    frame = pl.DataFrame({"site.id": 7, "timestamp": when, "a.b": spiked(daily(200), 100), "empty": np.nan})
    options = {"by": "site.id", "value": ["a.b", "empty"], "tz": tz}
    events = collected(offbeat.spark.detect(on_spark(spark, frame, tmp_path), **options))
    alone = offbeat.detect(frame, **options)
    assert events.filter(kind="failed")["series"].to_list() == alone.failed != []
    assert events["start"].dtype.base_type() == alone.events["start"].dtype.base_type()
    assert alone.events.height
    assert_same(events.filter(pl.col("kind") != "failed"), alone.events)


def streamed(spark, chunks, folder):
    """The events of a query that is stopped after each chunk, and started again with the next one's options."""
    (folder / "in").mkdir()
    for number, (chunk, options) in enumerate(chunks):
        chunk.reverse().write_parquet(folder / "in" / f"{number}.parquet")
        stream = spark.readStream.schema(spark.read.parquet(str(folder / "in")).schema).parquet(str(folder / "in"))
        writer = offbeat.spark.monitor(stream, by="host", **options).writeStream
        query = writer.option("checkpointLocation", str(folder / "checkpoint")).start(str(folder / "out"))
        query.processAllAvailable()
        query.stop()
    return collected(spark.read.parquet(str(folder / "out")))


def test_a_restarted_stream_equals_one_monitor_and_takes_a_new_budget(spark, fleet, tmp_path):
    monitor = offbeat.Monitor(by="host")
    before = monitor.update(fleet[:4000]).events
    monitor.configure(budget="12/day")
    after = monitor.update(fleet[4000:]).events
    assert after["series"].n_unique() == 6 < after.height
    events = streamed(spark, [(fleet[:4000], {}), (fleet[4000:], {"budget": "12/day"})], tmp_path)
    assert_same(events, pl.concat([before, after]).with_columns(incident=pl.lit(None, pl.Int64)))


def test_a_stream_shares_a_budget_and_gives_its_numbers_back(spark, fleet, tmp_path):
    fleet, options = fleet.with_columns(pl.col("time").dt.epoch("ms")), {"budget": "6/day", "budget_for": "all"}
    expected = offbeat.Monitor(by="host", **options).update(fleet).events
    assert expected.height < offbeat.Monitor(by="host", budget="6/day").update(fleet).events.height
    expected = expected.with_columns(pl.col("start", "end", "raised", "due").dt.epoch("ms"))
    assert_same(streamed(spark, [(fleet, options)], tmp_path), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"given": ["load", "busy", "shift"], "limit": 85, "min_duration": 1, "since": "4d"},
        {"peers": "zone", "value": "cpu"},
        {"total": True, "value": "cpu", "step": "10min", "aggregate": "max"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_series_in_context_equal_one_machine(spark, fleet, tmp_path, options):
    hour, number = pl.col("time").dt.hour(), pl.col("host").str.tail(1).cast(int)
    fleet = fleet.with_columns(
        zone=(number % 2).cast(str), load=hour, busy=hour > 12, shift=(hour // 8).cast(str) + "th"
    )
    expected = offbeat.detect(fleet, by=["zone", "host"], **options).events
    assert expected.height
    assert_same(
        collected(offbeat.spark.detect(on_spark(spark, fleet, tmp_path), by=["zone", "host"], **options)), expected
    )


def test_a_restarted_stream_of_peers_equals_one_monitor(spark, fleet, tmp_path):
    monitor = offbeat.Monitor(by="host", peers=True)
    expected = pl.concat(monitor.update(part).events for part in (fleet[:4003], fleet[4003:]))
    assert expected["series"].n_unique() >= 6
    assert_same(streamed(spark, [(fleet[:4003], {"peers": True}), (fleet[4003:], {"peers": True})], tmp_path), expected)


def test_mistakes_are_caught_on_the_driver(spark, fleet, tmp_path):
    frame = on_spark(spark, fleet, tmp_path)
    with pytest.raises(offbeat.OffbeatError, match="no column 'machine'"):
        offbeat.spark.detect(frame, by="machine")
    with pytest.raises(offbeat.OffbeatError, match="no order"):
        offbeat.spark.detect(frame.drop("time"), by="host")
    with pytest.raises(offbeat.OffbeatError, match="Cast the column"):
        offbeat.spark.detect(frame.withColumn("time", frame["time"].cast("string")), by="host", time="time")
    with pytest.raises(offbeat.OffbeatError, match="has no end"):
        offbeat.spark.monitor(frame, by="host", budget="1/series")
