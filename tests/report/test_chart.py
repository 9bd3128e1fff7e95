import base64
import datetime as dt
import math
import re
import zlib

import numpy as np
import polars as pl
import pytest
from shown_results import beyond_ten, minutes, noise

import offbeat
from offbeat.report import notebook
from offbeat.verdict import Finding, Verdict


def judged(data, **options):
    return offbeat.detect(data, method=beyond_ten, **options)


def trace(figure, name):
    return next(figure.select_traces({"name": name}))


def heights(line):
    return set(line.y[~np.isnan(line.y)])


def test_the_notebook_chart_has_the_values_the_band_the_events_and_the_threshold():
    values = noise(200, {50: 30})
    figure = judged(values, budget="1/1000 points").plot()
    np.testing.assert_array_equal(trace(figure, "value").y, values)
    assert heights(trace(figure, "expected range")) == {-10, 10}
    assert (list(trace(figure, "point").x), list(trace(figure, "point").y)) == ([50], [30])
    assert figure.layout.shapes[-2].y0 == pytest.approx(math.log1p(3))
    assert trace(figure, "score").y[50] == pytest.approx(math.log1p(30), abs=1e-3)


def test_the_chart_shows_the_series_that_need_attention_or_those_asked_for():
    result = judged(pl.DataFrame({f"m{n}": noise(100, {40: 11 + n}) for n in range(6)}))
    titles = [note.text for note in result.plot().layout.annotations if not note.text.startswith("score")]
    assert titles == ["m5", "m4", "m3", "m2", "4 of 6 series: choose others with plot(series=...)"]
    assert list(trace(result.plot(series="m0"), "point").y) == [11]
    with pytest.raises(offbeat.OffbeatError, match="no series 'm9'"):
        result.plot(series="m9")


def test_rows_are_drawn_in_time_order_and_a_stray_time_does_not_squeeze_them():
    times = minutes(300).scatter(7, dt.datetime(1970, 1, 1))
    line = trace(judged(pl.DataFrame({"time": times, "load": noise(300)}).reverse()).plot(), "value")
    assert (line.x[0], line.x[-1]) == ("2025-01-01 00:00:00", "2025-01-01 04:59:00")


def test_a_long_event_has_its_ends_in_full_and_a_one_sided_band_is_drawn():
    def one_long_event(task):
        zero = np.zeros(task.values.size)
        finding = Finding("collective", 50_000, 150_000, 50_000, 9.0, "up", 1.0, 0.0, "ran high")
        return Verdict(zero, zero - np.inf, zero + 3, zero, [finding])

    figure = offbeat.detect(noise(200_000), method=one_long_event).plot()
    assert {*range(49_900, 50_100), *range(149_900, 150_100)} <= set(trace(figure, "value").x)
    assert heights(trace(figure, "expected range")) == {0, 3}


def test_a_row_between_two_missing_ones_is_a_dot():
    values = noise(100, {40: np.nan, 41: 3, 42: np.nan})
    assert list(next(judged(values).plot().select_traces({"mode": "markers"})).y) == [3]


@pytest.mark.parametrize("values", [[1.0], [5.0] * 50, [np.nan] * 50, [1e300, -1e300] * 25], ids=str)
def test_odd_series_still_get_a_chart_and_a_report(values, tmp_path):
    result = judged(pl.DataFrame({"odd": values, "plain": noise(len(values))}), value=["odd", "plain"])
    result.report(tmp_path / "report.html")
    assert len(result.plot().data) >= 4
    assert "<img" in notebook.html(result)
    assert ">plain</span>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_times_of_day_without_dates_are_drawn_as_seconds(tmp_path):
    values = np.random.default_rng(0).normal(size=600) + 20 * (np.arange(600) == 400)
    result = offbeat.detect({"time": [f"{row // 60}:{row % 60:02}" for row in range(600)], "value": values})
    (line,) = (trace for trace in result.plot().data if trace.name == "value")
    assert list(line.x[:2]) == [0, 60]
    result.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("zone", "day"), [("Europe/Berlin", (2025, 10, 25)), ("Australia/Lord_Howe", (2025, 4, 5)), ("UTC", (2025, 1, 1))]
)
def test_the_line_does_not_fold_back_with_the_clocks(zone, day):
    times = minutes(3000, dt.datetime(*day)).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    line = trace(judged(pl.DataFrame({"time": times, "load": noise(3000)})).plot(), "value")
    wall = times.dt.replace_time_zone(None)
    drawn, is_repeated = pl.Series(line.x).str.to_datetime(), wall.is_duplicated()
    assert (drawn.diff().drop_nulls() > dt.timedelta(0)).all()
    assert ((drawn == wall) | is_repeated).all()
    readings = pl.Series(line.text or [""] * 3000).str.extract(r"\d\d:\d\d:\d\d", 0)
    assert readings.drop_nulls().to_list() == wall.filter(is_repeated).dt.to_string("%T").to_list()


@pytest.mark.parametrize("judge", [offbeat.detect, lambda data, **options: offbeat.Monitor(**options).update(data)])
def test_each_joint_channel_is_drawn_over_its_own_expected_value_and_band(judge):
    wave, noises = 10 * np.sin(np.arange(1500) / 8), np.random.default_rng(0).normal(size=(2, 1500))
    result = judge(pl.DataFrame({"low": wave + noises[0], "high": 1000 - wave + noises[1]}), joint=True)
    for line in result.plot().select_traces({"name": "value", "mode": "lines"}):
        expected, band = (
            next(result.plot().select_traces({"name": name, "yaxis": line.yaxis}))
            for name in ("expected", "expected range")
        )
        assert np.nanmedian(np.abs(line.y - expected.y)) < 2
        assert np.nanmedian(band.y) == pytest.approx(np.median(line.y), abs=10)
    assert line.yaxis == "y2"


def test_an_update_without_rows_still_shows_the_gap_that_it_opened(tmp_path):
    monitor = offbeat.Monitor()
    monitor.update(pl.DataFrame({"time": minutes(300), "load": noise(300)}))
    result = monitor.update(now="2025-01-03")
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    listed = zlib.decompress(base64.b64decode(re.search('id="uncharted" data-packed="(.*?)"', page)[1])).decode()
    assert all(result.events["reason"].item() in text for text in (listed, notebook.html(result)))
    assert 'id="rest"' not in page
