"""Numbers as people write them."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reader_samples import by_series, read_chunks, read_text

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import read
from offbeat.io.columns.numbers import is_number, parse_numbers
from offbeat.io.layout import NumberFormat


def parsed(cells, notes=None):
    return parse_numbers(pl.Series("v", cells, pl.String), NumberFormat(), [] if notes is None else notes)[0].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1 234,5", "1\u202f234\xa0567"], [1234.5, 1234567]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["987", "1,234"], [987, 1234]),
        (["2", "1,234"], [2, 1.234]),
        (["13.7 °C", "-2°C", "4"], [13.7, -2, 4]),
        (["45%", "4.5 %"], [45, 4.5]),
        (["$1,200.50", "-$3", "$(4.00)"], [1200.5, -3, -4]),
        (["(12.5)", "3-", "\u22124", "+5", "\uff11\uff12"], [-12.5, -3, -4, 5, 12]),
        (["1,5E+03", "2e-1"], [1500, 0.2]),
        (["900 kB", "1.2 MB", "500 B"], [900, 1200, 0.5]),
        (["1 MiB", "512 KiB"], [1, 0.5]),
        (["500 ms", "1.5 s", "2 min", "250 µs"], [500, 1500, 120_000, 0.25]),
        (["950", "1.2 K", "3 Mil"], [950, 1200, 3e6]),
        (["800 req/s", "1.2K req/s"], [800, 1200]),
        (["TRUE", "false"], [1, 0]),
        (["1", "n/a", "-", "#N/A", "#DIV/0!", "NULL", " ", None], [1, *[None] * 7]),
    ],
)
def test_written_numbers(cells, values):
    notes = []
    assert parsed(cells, notes) == pytest.approx(values)
    assert not any("not numbers" in note for note in notes)


@pytest.mark.parametrize("cell", ["about 5", "<5", "1.2.3", "5-7", "12:30", "0x1F", "1 2", "1h 30m", "(5", "5 or more"])
def test_what_is_no_number_is_missing_and_named(cell):
    notes = []
    assert parsed(["1.5", "2.5", cell], notes) == [1.5, 2.5, None]
    assert repr(cell) in notes[-1]


@pytest.mark.parametrize("cells", [["20 °C", "70 °F"], ["$5", "€5"], ["1 MB", "1 Mb"], ["2", "500m"]])
def test_units_that_do_not_convert_are_refused(cells):
    with pytest.raises(OffbeatError, match="mixes the units"):
        parsed(cells)


def test_each_series_of_a_long_table_has_its_own_unit():
    readings = read({"metric": ["heat", "damp"] * 2, "value": ["13.7 °C", "45%", "14 °C", "46%"]}, Options())
    assert readings.values.tolist() == [13.7, 45, 14, 46]


def test_thousands_points_follow_the_rest_of_the_file(tmp_path):
    assert read_text(tmp_path, "a;b\n1.234;0,5\n2.345;1,5\n").values.tolist() == [1234, 0.5, 2345, 1.5]
    assert read_text(tmp_path, "a;b\n1.234;0.5\n2.345;1.5\n").values.tolist() == [1.234, 0.5, 2.345, 1.5]
    assert read_text(tmp_path, "a;b\n1.234;1\n987;2\n1.002;3\n").values.tolist() == [1234, 1, 987, 2, 1002, 3]
    assert read_text(tmp_path, "a;b\n1,234;1\n2,345;2\n").values.tolist() == [1.234, 1, 2.345, 2]


def test_a_stream_keeps_its_first_unit_and_decimal_mark():
    chunks = read_chunks([{"v": [cell]} for cell in ("900 kB", "1,5 MB", "1,250 MB")])
    assert [value for _, value in by_series(*chunks)["v"]] == [900, 1500, 1250]


@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ".,", " ,", " .", "'.", "\xa0,"]),
    grouped=st.booleans(),
    unit=st.sampled_from(["", "%", " °C", " kWh", " €", "ms"]),
    negative=st.sampled_from(["-{}", "({})", "\u2212{}"]),
)
def test_any_style_round_trips(cents, marks, grouped, unit, negative):
    sizes = [f"{abs(cent) / 100:{',' if grouped else ''}.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    cells = [(negative if cent < 0 else "{}").format(size + unit) for cent, size in zip(cents, sizes, strict=True)]
    assert parsed(cells) == [cent / 100 for cent in cents]
    assert all(map(is_number, cells))


@given(st.lists(st.text("0123456789.,-+ ()eE%kMB$'", max_size=8) | st.text(max_size=5), min_size=1, max_size=5))
def test_any_text_gives_numbers_or_a_clear_error(cells):
    try:
        values = parsed(cells)
    except OffbeatError:
        return
    for cell, value in zip(cells, values, strict=True):
        assert value is None or is_number(cell) or cell.lower() == "nan"
