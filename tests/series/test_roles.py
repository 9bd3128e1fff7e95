"""Flags that are no keys, empty columns, codes, the parts of a time, and the columns that explain a value."""

import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reader_samples import by_series, read_chunks, read_text

import offbeat
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import Layout, read, read_batches

ROWS = 120
START = datetime(2024, 1, 29)
HOURS = [START + timedelta(hours=row) for row in range(ROWS)]
WORKDAYS = [day for row in range(ROWS * 7 // 5) if (day := START + timedelta(days=row)).weekday() < 5]
VALUES = np.random.default_rng(0).normal(50, 1, ROWS)
FLAGS = {
    "rare": ["E" if row in (17, 18, 90) else "A" for row in range(ROWS)],
    "two blocks": ["A"] * 100 + ["P"] * 20,
    "seasons": [("wet", "dry", "cold")[row // 20 % 3] for row in range(ROWS)],
    "in turn": [("a", "b", "c", "d", "e")[row % 5] for row in range(ROWS)],
    "at random": np.random.default_rng(1).choice(["x", "y"], ROWS).tolist(),
    "with blanks": ["Logged" if row % 31 == 3 else " " for row in range(ROWS)],
}


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("times", [HOURS, HOURS[::-1], WORKDAYS], ids=["hours", "newest first", "workdays"])
@pytest.mark.parametrize("name", ["Estimated?", "crew_name"])
def test_values_that_take_turns_along_one_series_are_no_key(flags, times, name):
    table = pl.DataFrame({"time": times, name: FLAGS[flags], "v": VALUES})
    assert read(table, Options()).names == ["v"]
    assert len(read(table, Options.of(by=name)).names) == len(set(FLAGS[flags]))


@pytest.mark.parametrize("flags", ["rare", "seasons", "at random"])
@pytest.mark.parametrize("name", ["grade", "product"])
@pytest.mark.parametrize("key", ["host", "pump"])
def test_nor_do_they_split_the_series_of_a_long_table(flags, name, key):
    one = pl.DataFrame({"time": HOURS, name: FLAGS[flags], key: "a", "v": VALUES})
    other = one.with_columns(pl.col(name).reverse(), pl.lit("b").alias(key))
    assert read(pl.concat([one, other]).sort("time"), Options()).names == ["a", "b"]


def test_nor_the_series_of_a_folder_where_some_files_have_only_one_of_them(tmp_path):
    table = pl.DataFrame({"time": HOURS, "Estimated?": FLAGS["rare"], "v": VALUES})
    for day, rows in enumerate(table.iter_slices(24)):
        rows.write_csv(tmp_path / f"day-{day}.csv")
    readings = read(tmp_path, Options())
    assert (readings.names, len(readings.values)) == (["v"], ROWS)


@pytest.mark.parametrize("count", [2, 12])
def test_series_that_are_polled_one_after_another_stay_apart(count):
    times = [hour + timedelta(seconds=place) for hour in HOURS[:10] for place in range(count)]
    pumps = [f"p{place}" for place in range(count)]
    assert read({"time": times, "pump": pumps * 10, "v": VALUES[: 10 * count]}, Options()).names == pumps


@pytest.mark.parametrize("flags", ["in turn", "two blocks"])
def test_hosts_that_leave_no_hole_stay_apart(flags):
    assert read({"time": HOURS, "host": FLAGS[flags], "v": VALUES}, Options()).names == sorted(set(FLAGS[flags]))


def test_the_hosts_of_a_log_stay_apart():
    times = [START + timedelta(seconds=second) for second in np.random.default_rng(2).exponential(60, ROWS).cumsum()]
    assert len(read({"time": times, "host": FLAGS["at random"], "v": VALUES}, Options()).names) == 2


@pytest.mark.parametrize("nothing", [None, np.nan, "n/a", " "])
@pytest.mark.parametrize("form", ["memory", "csv", "parquet"])
def test_an_empty_column_is_no_series(tmp_path, nothing, form):
    data = pl.DataFrame({"time": HOURS, "spare": [nothing] * ROWS, "v": VALUES})
    if form != "memory":
        getattr(data, f"write_{form}")(data := tmp_path / "table")
    result = offbeat.detect(data)
    assert (result.failed, set(result.points["series"])) == ([], {"v"})
    assert "Left out the empty column(s) 'spare'." in result.notes


def test_a_column_that_starts_late_in_a_large_file_is_not_empty(tmp_path):
    late = pl.Series([None] * 2500 + [1.0] * 500)
    pl.DataFrame({"step": range(3000), "v": 2.0, "late": late, "never": None}).write_parquet(tmp_path / "a.parquet")
    series = by_series(*read_batches(tmp_path / "a.parquet", Options(), size=1000))
    assert {name: len(rows) for name, rows in series.items()} == {"v": 3000, "late": 3000}


def test_an_empty_column_joins_a_stream_once_it_has_a_value(tmp_path):
    first = read_text(tmp_path, "time,host,cpu,gpu\n2024-01-01,a,1,\n2024-01-02,a,2,\n")
    layout = Layout.from_json(json.loads(json.dumps(first.layout.to_json())))
    later = read({"time": ["2024-01-03"], "host": ["a"], "cpu": [3], "gpu": [4]}, Options(), layout=layout)
    assert (first.names, later.names, later.values.tolist()) == (["a/cpu"], ["a/cpu", "a/gpu"], [3, 4])


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"site_no": 14211720, "time": HOURS}, ["v"]),
        ({"time": HOURS, "meter": "000111"}, ["v"]),
        ({"time": HOURS, "capacity": 500000}, ["capacity", "v"]),
        ({"STN": "  260", "time": HOURS}, ["v"]),
        ({"quota": [500000] * (ROWS - 1) + [0], "time": HOURS}, ["quota", "v"]),
        ({"errors": 0, "time": HOURS}, ["errors", "v"]),
    ],
)
def test_a_serial_number_is_no_series(columns, names):
    assert read(pl.DataFrame(columns | {"v": VALUES}), Options()).names == names


@pytest.mark.parametrize("header", ["", "Tag,v\n", "YYYYMMDD,v\n"])
@pytest.mark.parametrize("point", ["", ".0"])
def test_a_first_column_of_digits_is_a_date(tmp_path, header, point):
    (rows,) = by_series(read_text(tmp_path, f"{header}20210131{point},5\n20210201{point},6\n")).values()
    assert rows == [(datetime(2021, 1, 31), 5), (datetime(2021, 2, 1), 6)]


@pytest.mark.parametrize(
    "parts",
    [
        {"Van datum": "31-01-2024", "Van tijdstip": "14:30:00"},
        {"Uhr": "14:30", "Tag": "31.01.2024"},
        {"#YY": 2024, "MM": 1, "DD": 31, "hh": 14, "mm": 30},
        {"yy": "24", "mo": "01", "dy": "31", "hrmn": "1430"},
        {"Tag": 31, "Monat": "Januar", "Jahr": 2024, "Zeit": "14:30"},
        {"day": 31, "month": 1, "year": 2024, "h": 14.5},
        {"Year": 2024, "DoY": 31, "Hour": 14.5},
        {"dag": 20240131, "uur": 14, "min": 30},
        {"d": 45322, "t": 0.6041666667},
        {"d": "2024-01-31", "slot": "14:30-15:00"},
        {"d": "2024-01-30", "t": "38:30"},
        {"d": datetime(2024, 1, 31), "t": timedelta(hours=14.5)},
        {"d": "01/31/2024", "t": "2:30", "half": "PM"},
    ],
    ids=str,
)
def test_time_names_the_parts_of_any_split_date(parts):
    first = read(pl.DataFrame(parts | {"until": "2024-02-01", "v": 1.0}), Options.of(time=list(parts)))
    layout = Layout.from_json(json.loads(json.dumps(first.layout.to_json())))
    assert by_series(first) == {"v": [(datetime(2024, 1, 31, 14, 30), 1)]}
    assert layout == first.layout


@pytest.mark.parametrize(
    ("parts", "day"), [({"J": 2024, "M": 4}, 1), ({"year": 2024, "week": 15}, 8), ({"year": 2024, "quarter": "Q2"}, 1)]
)
def test_time_names_a_year_and_its_part(parts, day):
    readings = read(pl.DataFrame(parts | {"v": 1.0}), Options.of(time=list(parts)))
    assert by_series(readings) == {"v": [(datetime(2024, 4, day), 1)]}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"a": ["2024-01-01"] * 96, "b": [*range(1, 49)] * 2}, "'b' holds no time of day"),
        ({"a": ["2024-01-01"], "b": ["2024-01-02"]}, "Both 'a' and 'b' hold dates"),
        ({"a": ["10:00"], "b": ["11:00"]}, "must hold a date"),
        ({"a": ["x"], "b": ["y"]}, "no readable time"),
    ],
)
def test_parts_that_make_no_time_are_refused(parts, message):
    with pytest.raises(OffbeatError, match=message):
        read(pl.DataFrame(parts).with_columns(v=1.0), Options.of(time=list(parts)))


def test_given_columns_come_with_each_entry_in_any_chunks_and_from_several_files(tmp_path):
    table = pl.DataFrame(
        {
            "time": HOURS[:3],
            "a": 1.0,
            "b": 2.0,
            "heat": ["1,5 °C", "-", "3 °C"],
            "product": [None, "x", "7"],
            "on": True,
        }
    )
    options = {"given": ["heat", "Product", "on"]}
    expected = pl.DataFrame({"heat": [1.5, np.nan, 3], "product": [None, "x", "7"], "on": True})[[0, 0, 1, 1, 2, 2]]
    for number, row in enumerate(table.iter_slices(1)):
        row.write_parquet(tmp_path / f"{number}.parquet")
    whole, chunks = read(table, Options.of(**options)), read_chunks(table.iter_slices(1), **options)
    assert whole.names == ["a", "b"]
    assert whole.given.equals(expected)
    assert pl.concat([chunk.given.fill_nan(None) for chunk in chunks], how="vertical_relaxed").equals(
        expected.fill_nan(None)
    )
    assert read(tmp_path, Options.of(**options)).given["heat"].equals(expected["heat"])


def test_rows_are_counted_without_a_column_of_values():
    log = {"time": [START] * 3, "host": ["a", "b", "a"], "path": ["/", "/x", "/y"]}
    assert by_series(read(log, Options.of(aggregate="count", step="1h"))) == {"a": [(START, 1)] * 2, "b": [(START, 1)]}


def test_the_pandas_index_is_that_of_the_rows_read():
    table = pd.DataFrame({"time": [START, None, HOURS[1]], "v": [1, 2, 3]}, index=[7, 8, 9])
    assert read(table, Options()).index.tolist() == [7, 9]
