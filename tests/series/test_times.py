"""Times in every form, zones and clock changes."""

import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reader_samples import by_series, read_chunks, read_text

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import Layout, read
from offbeat.io.times import stamps
from offbeat.io.times.stamps import parse_stamps, stamp_kind

BERLIN = ZoneInfo("Europe/Berlin")
MOMENT = datetime(2024, 1, 31, 14, 30)
IN_UTC = MOMENT.replace(tzinfo=UTC)


def times_of(cells, name="time", **options):
    readings = read({name: cells, "value": np.ones(len(cells))}, Options.of(**options))
    return readings.clock.times(readings.ticks).to_list()


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *[
            (text, MOMENT)
            for text in (
                *("2024-01-31T14:30", "2024/1/31 14:30:00", "31.01.2024 14:30", "31.01.24, 14:30", "1/31/24 2:30 PM"),
                *("31-Jan-2024 14:30", "Jan 31st, 2024 at 2:30pm", "Wed Jan 31 14:30:00 2024", "31. Januar 2024 14:30"),
                *("20240131T143000", "2024年1月31日 14:30", "Jan 31, 2024 @ 14:30:00.000", "31JAN2024:14:30:00"),
                *("31.1.2024 14.30", "2024-01-31 14:30:00,000", " 2024-01-31  14:30 ", "2024-01-31_14-30-00"),
                *(202401311430, 20240131143000, 45322.604167, "45322,604167"),
            )
        ],
        *[
            (text, IN_UTC)
            for text in (
                *("2024-01-31T14:30:00Z", "2024-01-31 15:30:00+01", "2024-01-31T20:00:00.000+0530"),
                *("Wed, 31 Jan 2024 14:30:00 GMT", "31/Jan/2024:09:30:00 -0500", "2024-01-31 14:30:00 +0000 UTC"),
                *("Wed Jan 31 2024 15:30:00 GMT+0100 (Central European Time)", "2024-01-31 06:30 PST"),
                *(1706711400, 1706711400.0, "1706711400000", 1706711400 * 10**6, 1706711400 * 10**9),
            )
        ],
        *[(text, datetime(2024, 4, 1)) for text in ("2024-04", "Apr 2024", "Apr-24", "2024Q2", "Q2 2024", "2024M04")],
        *[(text, datetime(2024, 4, 1)) for text in ("04/2024", "2024-W14", 20240401, "2024-03-31 24:00", "1 Apr 24")],
        ("2024-01-31 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        ("14:30:05", timedelta(hours=14, minutes=30, seconds=5)),
        (date(2024, 1, 31), date(2024, 1, 31)),
        (1871, 1871),
        (0.25, 0.25),
    ],
)
def test_forms_of_time(cell, moment):
    assert times_of([cell]) == [moment]


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": ["31/01/2024"], "Time": ["14:30"]},
        {"time": [MOMENT.time()], "day": [MOMENT.date()]},
        {"date": [20240131], "time": ["2:30 PM"]},
        {"date": ["2024-01-31"], "time": [1430]},
        {"date": [45322], "time": [0.6041666667]},
        {"date": ["2024-01-31"], "hour": [14], "minute": [30]},
        {"year": [2024], "month": [1], "day": [31], "hour": [14], "minute": [30]},
        {"year": [2024], "month": ["Jan"], "day": [31], "time": ["14:30"]},
        {"date": ["2024-01-31"], "timestamp": [MOMENT], "hour": [14]},
    ],
)
def test_time_in_several_columns(columns):
    assert by_series(read(columns | {"v": [1.0]}, Options())) == {"v": [(MOMENT, 1.0)]}


def test_the_whole_column_settles_the_date_order():
    assert times_of(["03/04/2024"] * 5000 + ["13/04/2024"])[0] == datetime(2024, 4, 3)
    assert times_of(["03/04/2024", "03/14/2024"])[0] == datetime(2024, 3, 4)
    assert times_of([f"01/{month % 12 + 1}/{2020 + month // 12}" for month in range(24)])[1] == datetime(2020, 2, 1)
    assert times_of(["03/04/2024"], date_order="mdy") == [datetime(2024, 3, 4)]
    for cells in (["03/04/2024", "04/04/2024"], ["13/04/2024", "04/14/2024"]):
        with pytest.raises(OffbeatError, match="date_order"):
            times_of(cells)


def test_a_wrong_date_order_is_refused_rather_than_losing_rows():
    with pytest.raises(OffbeatError, match="13/01/2024"):
        times_of([f"{day}/01/2024" for day in range(1, 14)], date_order="mdy")


def autumn(minutes=30, hosts=("a", "b")):
    instants = [datetime(2024, 10, 26, 23, tzinfo=UTC) + timedelta(minutes=minutes * row) for row in range(9)]
    frame = pl.DataFrame([{"time": time, "host": host, "v": 1.0} for time in instants for host in hosts])
    return frame["time"], frame.with_columns(pl.col("time").dt.convert_time_zone(BERLIN.key).dt.replace_time_zone(None))


@pytest.mark.parametrize("minutes", [20, 30, 60])
@pytest.mark.parametrize("rows", [1, 5, 100])
def test_a_repeated_hour_follows_row_order_across_chunks_and_saves(minutes, rows):
    instants, frame = autumn(minutes)
    layout, ticks = None, []
    for chunk in frame.iter_slices(rows):
        readings = read(chunk, Options(tz=BERLIN.key), layout=layout)
        layout = Layout.from_json(json.loads(json.dumps(readings.layout.to_json())))
        assert layout == readings.layout
        ticks += readings.ticks.tolist()
    assert ticks == instants.to_physical().to_list()


def test_a_repeated_hour_with_the_newest_row_first():
    instants, frame = autumn()
    assert read(frame.reverse(), Options(tz=BERLIN.key)).ticks.tolist() == instants.reverse().to_physical().to_list()


@pytest.mark.parametrize(("zone", "year"), [("America/Vancouver", 2026), ("Europe/Berlin", 2200)])
def test_short_and_long_chunks_use_one_database_of_zones(zone, year):
    """Databases of different ages disagree on the first, and Polars' has no summer time in the second."""
    walls = pl.datetime_range(datetime(year, 1, 1, 12), datetime(year + 1, 3, 1), "1d", eager=True)
    frame = pl.DataFrame({"time": walls, "v": 1.0})
    whole, chunks = read(frame, Options(tz=zone)), read_chunks(frame.iter_slices(20), tz=zone)
    assert np.concatenate([chunk.ticks for chunk in chunks]).tolist() == whole.ticks.tolist()
    assert (
        np.concatenate([chunk.clock.local(chunk.ticks) for chunk in chunks]).tolist() == walls.to_physical().to_list()
    )
    assert whole.clock.times(whole.ticks).dt.replace_time_zone(None).to_list() == walls.to_list()


def test_an_impossible_time_is_named():
    readings = read({"time": ["2024-03-31 01:30", "2024-03-31 02:30"], "v": [1, 2]}, Options(tz=BERLIN.key))
    assert "2024-03-31 02:30:00 does not exist" in readings.notes[-1]
    assert np.diff(readings.ticks).tolist() == [3_600_000_000]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Adelaide", "Asia/Kolkata"])
def test_offsets_in_text_come_back_as_written(zone):
    written = [(IN_UTC + timedelta(hours=7 * row)).astimezone(ZoneInfo(zone)).isoformat() for row in range(400)]
    assert [time.isoformat() for time in times_of(written)] == written


@pytest.mark.parametrize(
    "dtype", [pl.Date, pl.Datetime("ms"), pl.Datetime("ns", "Asia/Tokyo"), pl.Datetime("us", "UTC")]
)
def test_typed_times_come_back_in_their_own_type(dtype):
    column = pl.Series("time", [MOMENT, MOMENT + timedelta(days=1)]).cast(dtype)
    readings = read(
        pl.DataFrame({"time": column, "v": [1, 2]}),
        Options(tz=BERLIN.key if column.dtype != pl.Datetime("ms") else None),
    )
    assert readings.clock.times(readings.ticks).equals(column, check_dtypes=True)


def test_the_clock_places_a_users_times():
    clock = read({"time": [IN_UTC], "v": [1]}, Options(tz=BERLIN.key)).clock
    tick = 1706711400 * 10**6
    given = ["2024-01-31 15:30", "2024-01-31T14:30Z", IN_UTC, np.datetime64("2024-01-31T15:30"), 1706711400]
    assert [clock.tick(time) for time in given] == [tick] * len(given)
    assert clock.local([tick]).tolist() == [tick + 3_600_000_000]
    with pytest.raises(OffbeatError, match="Cannot place 'soon'"):
        clock.tick("soon")


def test_rows_without_a_time_are_counted_and_many_are_refused(tmp_path):
    good = "time,v\n" + "2024-01-31 10:00,1\n" * 5
    assert "Left out 1 row(s)" in read_text(tmp_path, good + "2024-02-30 10:00,1\n").notes[-1]
    assert "Left out 1 row(s)" in read_text(tmp_path, good + "0001-01-01 00:00,1\n").notes[-1]
    with pytest.raises(OffbeatError, match="no readable time in 'time', such as 'soon'"):
        read_text(tmp_path, good + "soon,1\n" * 6)


def test_times_of_day_run_on_past_midnight_in_any_chunks():
    frame = pl.DataFrame({"time": ["23:00", "23:30", "00:00", "00:30"], "v": [1, 2, 3, 4]})
    expected = {"v": [(timedelta(hours=23 + row / 2), row + 1) for row in range(4)]}
    assert by_series(read(frame, Options())) == by_series(*read_chunks(frame.iter_slices(1))) == expected


STYLES = ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %B %Y, %H:%M:%S", "%Y%m%dT%H%M%S"]


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=5), st.sampled_from(STYLES)
)
def test_any_time_round_trips(moments, style):
    style = style.replace("%S", "%S.%f")
    order = "mdy" if style.startswith("%m") else "dmy"
    assert times_of([moment.strftime(style) for moment in moments], date_order=order) == moments


@given(st.lists(st.text("0123456789-/.: TZ+apmJanQW", max_size=22) | st.text(max_size=8), min_size=1, max_size=4))
def test_any_text_is_a_time_in_both_parsers_or_null(cells):
    walls = parse_stamps(pl.Series("time", cells), "dmy").walls
    assert all(wall is None or stamp_kind(cell) for cell, wall in zip(cells, walls, strict=True))


@pytest.mark.parametrize(
    "style",
    ["%d.%m.%Y %H:%M", "%-m/%-d/%Y %-I:%M:%S %p", "%a %b %d %T %z %Y", "%d/%b/%Y:%T %z", "%Y年%m月%d日 %T", "%D %T%.f"],
)
def test_a_long_column_is_read_as_its_parts_are(style):
    seconds = pl.int_range(3000, eager=True) * 1237 + 1_711_000_000
    instants = (seconds * 1000 + 250).cast(pl.Datetime("ms", "Europe/Berlin"))
    texts = instants.dt.to_string(style).scatter(7, None)
    whole = stamps.parse_stamps(texts, None)
    halves = [stamps.parse_stamps(half, whole.order) for half in (texts[:1500], texts[1500:])]
    assert whole.walls.null_count() == 1
    assert whole.walls.equals(pl.concat(half.walls for half in halves))
    if "%z" in style:
        assert whole.offsets.equals(pl.concat(half.offsets for half in halves))
