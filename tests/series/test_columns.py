"""Data in memory, the roles of columns, and reading in chunks."""

import json
from datetime import timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reader_samples import HEAT, LOAD, TIMES, WIDE, by_series, read_chunks, wide_csv

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import LineReader, read

COLUMNS = {"time": TIMES, "load": LOAD, "température": HEAT}
ROWS = range(len(TIMES))
TWICE = [time for time in TIMES[:6] for _ in range(2)]


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pl.DataFrame(COLUMNS).to_dicts(),
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS, index=[7 * row for row in ROWS]),
        pd.DataFrame(COLUMNS).set_index("time").rename_axis(None),
        pd.DataFrame(COLUMNS).set_index("time", drop=False),
        pd.DataFrame(COLUMNS).set_index("time").to_period("h"),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS).astype(object),
        pd.DataFrame(COLUMNS).astype(str),
        pd.DataFrame(COLUMNS).to_records(index=False),
    ],
)
def test_tables_in_memory(data):
    readings = read(data, Options())
    assert by_series(readings) == WIDE
    assert readings.pandas == isinstance(data, pd.DataFrame)


@pytest.mark.parametrize(
    "data",
    [
        [1, None, 3],
        (1.0, float("inf"), 3),
        [Decimal(1), None, Decimal(3)],
        ["1", "n/a", 3],
        np.array([1, np.nan, 3], dtype=np.float32),
        np.array([1, np.nan, 3], dtype=">f8"),
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        pl.Series([1, None, 3]),
        pd.Series([1, None, 3], dtype="Int64"),
        pa.chunked_array([[1, None], [3]]),
    ],
)
def test_series_in_memory(data):
    assert [by_series(it) for it in read_chunks([data, data])] == [{"value": [(0, 1), (1, None), (2, 3)]}] * 2


def test_pandas_indexes():
    index = pd.MultiIndex.from_product([["a", "b"], TIMES[:2]])
    assert read(pd.Series([1, 2, 3, 4], index), Options()).names == ["a", "b"]
    assert read(pd.Series([1, 2, 3], [1871, 1872, 1873]), Options()).ticks.tolist() == [1871, 1872, 1873]
    assert read(pd.Series([1, 2, 3], range(1871, 1874)), Options()).ticks.tolist() == [1871, 1872, 1873]
    zoned = pd.DatetimeIndex(TIMES).tz_localize(timezone(timedelta(hours=5, minutes=30)))
    assert by_series(read(pd.Series(LOAD, zoned), Options()))["value"][0][0].isoformat() == zoned[0].isoformat()


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"time": TIMES, "v": LOAD, "label": [0, 1] * 6, "is_anomaly": [False] * 12}, ["v"]),
        ({"time": TIMES, "v": LOAD, "request_id": [row * 7 % 12 for row in ROWS], "Unnamed: 0": ROWS}, ["v"]),
        (
            {"time": TIMES, "up": [1, 0] * 6, "bytes_total": [1_700_000_000 + row for row in ROWS]},
            ["up", "bytes_total"],
        ),
        ({"bytes_total": [1_700_000_000 + row for row in ROWS], "count": ROWS}, ["bytes_total", "count"]),
        ({"time": TIMES, "response_time": LOAD, "comment": [f"note {row}" for row in ROWS]}, ["response_time"]),
        ({"time": TIMES, "v": [None, *LOAD[1:]], "status": ["ok", "bad"] * 6, "hour": [0, 6, 12, 18] * 3}, ["v"]),
        ({"T": HEAT, "time_ms": LOAD[::2] + LOAD[1::2][::-1]}, ["T", "time_ms"]),
        ({"time": TWICE, "host": ["a", "b"] * 6, "v": LOAD}, ["a", "b"]),
        ({"time": TWICE, "pump": ["a", "b"] * 6, "unit": ["kW"] * 12, "v": LOAD}, ["a", "b"]),
        ({"time": TWICE, "store": [1, 2] * 6, "sales": ROWS}, ["1", "2"]),
        ({"time": TWICE, "sensor_id": [7, 9] * 6, "site": ["x"] * 12, "v": LOAD}, ["7/x", "9/x"]),
        ({"time": TWICE, "host": ["a", "b"] * 6, "cpu": LOAD, "mem": HEAT}, ["a/cpu", "a/mem", "b/cpu", "b/mem"]),
        ({"time": TWICE, "code": ["2xx", "5xx"] * 6, "v": LOAD}, ["2xx", "5xx"]),
        ({"time": TWICE, "host": ["a", None] * 6, "v": LOAD}, ["a", "(blank)"]),
        ({"time": TIMES, "valve": ["ON", "OFF"] * 6, "v": LOAD}, ["v"]),
        ({"time": TIMES, "country": ["NA"] * 12, "v": LOAD}, ["NA"]),
        ({"end": TIMES[::-1], "start": TIMES, "v": LOAD}, ["v"]),
        ({"tstamp": [1_700_000_000 + row for row in ROWS], "v": LOAD}, ["v"]),
        ({"time": TIMES, "queue": [0] * 12, "v": LOAD}, ["queue", "v"]),
        ({"time": TWICE, "sensor": [1, 2] * 6, "value": LOAD}, ["1", "2"]),
        ({"time": TIMES, "host": list("abcdefghijkl"), "v": LOAD}, list("abcdefghijkl")),
        ({"series": ["a"] * 6 + ["b"] * 6, "v": LOAD}, ["a", "b"]),
        ({"year": [1871 + row for row in ROWS], "flow": LOAD}, ["flow"]),
    ],
)
def test_the_first_row_chooses_as_the_whole_table_does(columns, names):
    frame = pl.DataFrame(columns)
    whole, chunks = read(frame, Options()), read_chunks([frame.clear(), *frame.iter_slices(1), frame.clear()])
    assert whole.names == names
    assert chunks[1].layout == whole.layout
    if whole.clock.kind != "rows":
        assert by_series(*chunks) == by_series(whole)


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"time": TIMES, "id": ROWS, "v": LOAD}, ["v"]),
        ({"time": TWICE, "id": [4, 5] * 6, "v": LOAD}, ["4", "5"]),
        ({"time": TWICE, "pump": [1, 2] * 6, "v": LOAD}, ["1", "2"]),
        ({"time": TWICE, "status": ["ok", "bad"] * 6, "v": LOAD}, ["ok", "bad"]),
        ({"time": TWICE, "label": ["cpu", "mem"] * 6, "v": LOAD}, ["cpu", "mem"]),
        ({"time": TWICE, "a": ROWS, "b": LOAD}, ["a", "b"]),
        ({"time": TIMES, "weather": ["sun"] * 9 + ["rain"] * 3, "v": LOAD}, ["v"]),
        ({"time": TIMES, "sensor": [row % 5 for row in ROWS], "v": LOAD}, ["sensor", "v"]),
        ({"year": ROWS, "anomaly": HEAT, "faults": ROWS}, ["anomaly", "faults"]),
        ({"time": TIMES, "phase": ["before"] * 6 + ["after"] * 6, "v": LOAD}, ["v"]),
        ({"time": TIMES[::2] + TIMES[1::2], "pump": ["a"] * 6 + ["b"] * 6, "v": LOAD}, ["a", "b"]),
        ({"time": TWICE, "where": ["1 North", "2 North"] * 6, "v": LOAD}, ["1 North", "2 North"]),
        ({"seconds": [5 * row for row in ROWS], "v": LOAD}, ["v"]),
        ({"time": TIMES, "user_id": [*range(11), 0], "v": LOAD}, ["v"]),
        ({"time": TWICE, "id": ROWS, "host": ["a", "b"] * 6, "v": LOAD}, ["a", "b"]),
        (
            {"time": sorted(TIMES[:3] * 4), "store": [1, 1, 2, 2] * 3, "dept": [1, 2] * 6, "v": LOAD},
            ["1/1", "1/2", "2/1", "2/2"],
        ),
        ({"date": TIMES, "index": LOAD}, ["index"]),
    ],
)
def test_the_rows_decide_what_names_leave_open(columns, names):
    assert read(pl.DataFrame(columns), Options()).names == names


def test_notes_say_what_was_chosen_and_left_out():
    notes = read({"time": TIMES, "host": ["a"] * 12, "v": LOAD, "label": [0] * 12}, Options()).notes
    assert notes[0] == "Read time from 'time', values from 'v', a series for each 'host'."
    assert notes[1].startswith("Not scored: 'label'")


def test_options_match_names_in_any_case_and_override_inference():
    data = {"Start Time": TIMES, "end": TIMES[::-1], "Label": [0, 1] * 6, "v": LOAD}
    assert by_series(read(data, Options.of(time="start_time", value="label")))["Label"][1] == (TIMES[1], 1)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"opened": TIMES, "closed": TIMES[::-1], "v": LOAD}, {}, "'opened' or 'closed'"),
        ({"time": TIMES, "label": [0] * 12}, {}, "labels or ids"),
        (COLUMNS, {"value": "lode"}, "no column 'lode'.*'load'"),
        (COLUMNS, {"value": "time"}, "does not hold numbers"),
        (COLUMNS, {"value": "load", "by": "load"}, "two of"),
        (pl.DataFrame({"tags": [["a"]], "v": 1.0}), {"by": "tags"}, "'tags' holds lists"),
        ({"a": [1, 2], "b": [1]}, {}, "equally long"),
        (np.zeros((2, 2, 2)), {}, "shape"),
        ([[1, 2], [3]], {}, "No column holds numbers|Cannot read"),
        (np.array([1j]), {}, "Complex"),
        (None, {}, "must be a path"),
        ("no-such-file.csv", {}, "no-such-file.csv: No such file"),
    ],
)
def test_questions_and_refusals(data, options, message):
    with pytest.raises(OffbeatError, match=message):
        read(data, Options.of(**options))


def test_joint_keeps_rows_and_takes_a_flat_chunk_as_one_row():
    first, second = read_chunks([np.arange(6).reshape(2, 3), [6.0, 7.0, 8.0]], joint=True)
    assert first.channels == second.channels == ["column_0", "column_1", "column_2"]
    assert (first.values.tolist(), second.values.tolist()) == ([[0, 1, 2], [3, 4, 5]], [[6, 7, 8]])


def test_a_large_long_table_names_its_series_as_a_small_one_does():
    frame = pl.DataFrame({"host": ["b", " a", None, "a"], "job": ["x/y"] * 4, "v": [1.0] * 4})
    options = Options.of(by=["host", "job"])
    small, large = read(frame, options), read(pl.concat([frame] * 6000), options)
    assert small.names == large.names == ["b/x/y", "a/x/y", "(blank)/x/y"]
    assert large.codes.tolist() == small.codes.tolist() * 6000


def test_later_chunks_may_lack_or_add_a_value_but_not_lack_the_time():
    chunks = [{"time": TIMES[0], "a": 1, "b": 2}, {"time": TIMES[1], "b": 3}, {"time": TIMES[2], "c": 4, "a": 5}]
    series = by_series(*read_chunks(chunks))
    assert [value for _, value in series["a"]] == [1, None, 5]
    assert series["c"] == [(TIMES[2], 4)]
    with pytest.raises(OffbeatError, match="Earlier rows had a column 'time'"):
        read_chunks([chunks[0], {"a": 1}])


@pytest.mark.parametrize(
    "text",
    [
        wide_csv(),
        "\ufeffPlant report\nExported;2024-02-02\n\n" + wide_csv(";", lambda x: str(x).replace(".", ",")),
        "".join(json.dumps(row, default=str) + "\n" for row in pl.DataFrame(COLUMNS).to_dicts()),
    ],
)
@pytest.mark.parametrize("count", [1, 5, 100])
def test_lines_of_a_stream(text, count):
    reader, lines = LineReader(), text.splitlines(keepends=True)
    assert by_series(*read_chunks(reader.feed(lines[at : at + count]) for at in range(0, len(lines), count))) == WIDE


@pytest.mark.parametrize(
    "lines", [["a,b", "1,2", "3,4,5", "a,b", "6,7"], ['{"a":1,"b":2}', "", '{"a":', "", '{"a":6,"b":7}']]
)
def test_a_broken_line_is_named_and_the_stream_goes_on(lines):
    reader = LineReader()
    chunks = read_chunks(reader.feed([line]) for line in lines)
    assert [value for _, value in by_series(*chunks)["b"]] == [2, 7]
    assert chunks[2].notes[0].startswith("Line 3 ")
