"""Arrow streams, and the zones that Arrow allows."""

from datetime import UTC, timedelta

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from reader_samples import HEAT, LOAD, TIMES, WIDE, by_series

import offbeat
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import read

TABLE = pa.table({"time": TIMES, "load": LOAD, "température": HEAT})


class Stream:
    def __init__(self, data):
        self.__arrow_c_stream__ = data.__arrow_c_stream__


def test_anything_that_offers_a_stream_is_data():
    relation = duckdb.from_arrow(TABLE).select("time, load::decimal(9, 2) as load, température")
    for data in (relation, Stream(TABLE), TABLE.to_reader(5), TABLE.to_batches()[0]):
        assert by_series(read(data, Options())) == WIDE
    for data in (Stream(TABLE["load"]), pa.array(LOAD)):
        assert read(data, Options()).values.tolist() == LOAD


def test_a_stream_that_can_be_read_once_is_enough():
    for run in (offbeat.detect, offbeat.Monitor().update):
        assert run(TABLE.to_reader()).points["value"].sum() == sum(LOAD) + sum(HEAT)


def test_intervals_are_seconds_and_a_failing_query_is_named():
    assert read(
        duckdb.sql("select date '2024-01-01' as day, interval 90 seconds as wait"), Options()
    ).values.tolist() == [90]
    with pytest.raises(OffbeatError, match="no such luck"):
        read(duckdb.sql("select error('no such luck') as v from range(3)"), Options())


@pytest.mark.parametrize(("zone", "minutes"), [("+05:30", 330), ("-03:30", -210), ("+01:00", 60), ("+01:23", 0)])
def test_a_zone_may_be_any_offset(tmp_path, capfd, zone, minutes):
    table = TABLE.set_column(0, "time", TABLE["time"].cast(pa.timestamp("us", zone)))
    parquet.write_table(table, tmp_path / "a.parquet")
    parquet.write_table(table, tmp_path / "b.parquet")
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype), tmp_path / "a.parquet", tmp_path):
        time, _ = next(iter(by_series(read(data, Options())).values()))[0]
        assert (time, time.utcoffset()) == (TIMES[0].replace(tzinfo=UTC), timedelta(minutes=minutes))
    assert capfd.readouterr().err == ""


def test_a_file_that_polars_cannot_read_fails_alone_and_in_our_words(tmp_path):
    unknown = TABLE.set_column(0, "time", TABLE["time"].cast(pa.timestamp("us", "Mars/Olympus")))
    parquet.write_table(unknown, tmp_path / "a.parquet")
    parquet.write_table(TABLE, tmp_path / "b.parquet")
    (tmp_path / "c.parquet").write_bytes((tmp_path / "b.parquet").read_bytes()[:-20])
    readings = read(tmp_path, Options())
    assert (by_series(readings), readings.failed) == (WIDE, ["a", "c"])
    assert "c.parquet: The file cannot be read, since it is damaged or cut short" in readings.notes[-1]
    with pytest.raises(OffbeatError, match="The time zone 'Mars/Olympus' is not known"):
        read(unknown, Options())


def test_a_time_beyond_any_calendar_is_left_out():
    times = pl.Series([0, 10**6, 2**62]).cast(pl.Datetime("us", "Europe/Berlin"))
    readings = read(pl.DataFrame({"time": times, "v": 1.0}), Options())
    assert (len(readings.ticks), readings.notes[-1][:17]) == (2, "Left out 1 row(s)")
