"""Every way of saving one table gives the same readings."""

import gzip
import io
import json
import os
import subprocess
import sys
from datetime import datetime, time, timedelta

import polars as pl
import pytest
import xlsxwriter
from reader_samples import HEAT, LOAD, TIMES, WIDE, by_series, read_text, wide_csv

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import read, read_table
from offbeat.io.formats.text import as_utf8

CLEAN = wide_csv()
HEADER, BODY = CLEAN.split("\n", 1)
RECORDS = [{"time": t.isoformat(), "load": a, "température": b} for t, a, b in zip(TIMES, LOAD, HEAT, strict=True)]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean": CLEAN,
    "semicolons": wide_csv(";", german, lambda t: f"{t:%d.%m.%Y %H:%M}"),
    "tabs": wide_csv("\t"),
    "bars": wide_csv("|"),
    "spaces": wide_csv("   ", time=lambda t: t.isoformat()),
    "space after separator": wide_csv(", "),
    "space before quotes": wide_csv(", ", lambda x: f'"{x:,}"'),
    "quoted decimal commas": wide_csv(",", lambda x: f'"{german(x)}"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": ("sep=\t\r\n" + wide_csv("\t")).encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + wide_csv("\t")).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "sep line": "sep=;\n" + wide_csv(";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "titles": "Plant report\n\n" + CLEAN,
    "padded titles": "Plant report,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-02-02 10:00\nRows,12\nSite,North,Hall 2\n\n" + CLEAN,
    "dates in the details": "Report,,\n2024-01-30,2024-02-02,\nBy,us,\n" + CLEAN,
    "details like the data": "2024-01-30 00:00,1,1\n2024-02-02 00:00,2,2\n" + CLEAN,
    "a table of details": "From,Rows,Site\n2024-01-30 00:00,12,7\n\n" + CLEAN,
    "header and units in comments": f"# a note\n#{HEADER}\n#UTC,kW,°C\n{BODY}".replace("#", "# "),
    "a remark among the rows": CLEAN.replace("\n2024-01-30 12", "\nshift,change,here\n2024-01-30 12"),
    "a column for each time of day": "day,site,00:00,06:00,12:00,18:00,sum\n"
    + "".join(
        f"{TIMES[row]:%F},{name},{','.join(map(str, values[row : row + 4]))},1\n"
        for row in (0, 4, 8)
        for name, values in (("load", LOAD), ("température", HEAT))
    ),
    "long preamble": "".join(f"Setting {n},{n}\n" for n in range(30)) + CLEAN,
    "comments": "# from the logger\n" + CLEAN + "# end, at last, of, the file\n",
    "header in a comment": "# " + CLEAN,
    "units row": f"{HEADER}\n,kW,°C\n{BODY}",
    "full units row": f"{HEADER}\n[UTC],[kW],[°C]\n{BODY}",
    "rare units": f"{HEADER}\n,Nm³/h,mmH2O\n{BODY}",
    "logger's header": f"TOA5,North,CR1000\n{HEADER.replace('time', 'TIMESTAMP')}\nTS,Watts,Deg C\n,Min,Avg\n{BODY}",
    "footer": CLEAN + "\nSource: the plant, the grid, the weather, and others\n" + "A note\n" * 20,
    "short years first": wide_csv(time=lambda t: f"{t:%y-%m-%d %H:%M}"),
    "sideways": "".join(
        ",".join(column) + "\n" for column in zip(*(it.split(",") for it in CLEAN.splitlines()), strict=True)
    ),
    "group row": ",Boiler,Outside\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,\n  \n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "total": CLEAN + "Total,16848,39\n",
    "header again": CLEAN + HEADER + "\n",
    "row numbers": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "row names of R": HEADER + "\n" + "".join(f'"{n}",{line}\n' for n, line in enumerate(BODY.splitlines(), 1)),
    "unnamed time": CLEAN.removeprefix("time"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "json lines": JSON_LINES,
    "json array": json.dumps(RECORDS, indent=1),
    "json as typed": f"```json\n// ours\n{json.dumps(RECORDS, indent=1)[:-2]},\n]\n```\n",
    "json envelope": json.dumps({"status": "ok", "data": RECORDS}),
    "json columns": json.dumps({key: [record[key] for record in RECORDS] for key in RECORDS[0]}),
    "json nested": "\n".join(json.dumps({"time": it["time"], "fields": dict(list(it.items())[1:])}) for it in RECORDS),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(tmp_path, form):
    assert by_series(read_text(tmp_path, FORMS[form])) == WIDE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "name", ["Temp °C", "Größe", "µm", "coût €", "año", "Zürich Süd", "débit m³", "±°µ²³§½" * 40, "charset=latin-1 é"]
)
def test_names_survive_each_encoding(tmp_path, encoding, name):
    readings = read_text(tmp_path, wide_csv(header=("time", "load", name)).encode(encoding))
    assert readings.names == ["load", name]
    assert any("Windows-1252" in note for note in readings.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_last_line_of_a_large_file_counts_towards_its_encoding(encoding):
    text = "north,1.5\n" * 1_100_000 + "Süd,2.5\n"
    assert as_utf8(text.encode(encoding), []) == text.encode()


def test_a_row_of_widths_and_types_is_no_data(tmp_path):
    readings = read_text(tmp_path, f"{HEADER}\n20d,14s,10n\n{BODY}")
    assert (by_series(readings), len(readings.notes)) == (WIDE, 1)


def test_a_row_of_widths_and_types_above_spreadsheet_dates(tmp_path):
    body = "".join(f"A,{45425 + hour / 24},{hour}.5\n" for hour in range(30))
    plain = by_series(read_text(tmp_path, f"site,datetime,flow\n{body}"))
    assert by_series(read_text(tmp_path, f"site,datetime,flow\n5s,20d,14n\n{body}")) == plain


def test_no_header(tmp_path):
    assert list(by_series(read_text(tmp_path, BODY)).values()) == list(WIDE.values())


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("1\n2\n3\n", [1, 2, 3]),
        ("flow\n1,5\n2\n3,25\n", [1.5, 2, 3.25]),
        ("Report\n\nflow\nn/a\n2\n\n3\n\n\n", [None, 2, None, 3]),
        ("flow\n1 234,5\n13\n", [1234.5, 13]),
        ("```\nflow\n1\n2\n```\n", [1, 2]),
        ("0\n1\n0\n", [0, 1, 0]),
        (",0\n0,1.5\n1,2.5\n", [1.5, 2.5]),
        ("remark,flow\na1,1\nb2,2\nc3,3\nd4,4\nTotal,10\n", [1, 2, 3, 4]),
        ("[1, 2.5, null]", [1, 2.5, None]),
    ],
)
def test_rows_without_times(tmp_path, content, values):
    assert list(by_series(read_text(tmp_path, content)).values()) == [list(enumerate(values))]


def test_numeric_names_and_a_dirty_first_row(tmp_path):
    assert read_text(tmp_path, wide_csv(header=("time", "101", "102"))).names == ["101", "102"]
    assert by_series(read_text(tmp_path, "a,b\nerror,1\n2,3\n4,5\n6,7\n"))["b"] == list(enumerate([1, 3, 5, 7]))


def test_a_late_word_among_plain_numbers_is_missing_and_named(tmp_path):
    readings = read_text(tmp_path, "v\n" + "1.5\n" * 500 + "broken\n2.5\n")
    assert by_series(readings)["v"][-2:] == [(500, None), (501, 2.5)]
    assert "'broken'" in readings.notes[0]


def test_keys_stay_text(tmp_path):
    names = ["#1 pump", "a|b,c", "007", "7", "NA", "=1+1", "<script>x</script>", "[red]", "\x1b[31m", 'five" pipe']
    rows = "".join(f"{name};{t};1\n" for t in TIMES for name in names)
    readings = read_text(tmp_path, "series;time;value\n" + rows)
    assert readings.names == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (CLEAN + "2024-03-01 00:00:00,1,234.5,3\n", "Line 14 has 4 cells"),
        (wide_csv(number=german), "Line 2 has 5 cells"),
        ("a,b\nx,y\n", "No column holds numbers"),
        ("date,worked\n2024-01-01,26:30\n2024-01-02,8:15\n", "'worked' holds hours and minutes"),
        (JSON_LINES + '{"time": \n', "Line 13"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (b"PK\x03\x04 and so on", "not a workbook"),
        (b"PAR1 and so on", "cannot be read"),
        (bytes(range(256)) * 4, "not a"),
        (CLEAN.encode("utf-32"), "nor text in UTF-8"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(OffbeatError, match=f"data.csv: .*{message}"):
        read_text(tmp_path, content)


def workbook(sheets, **settings):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm", **settings}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return content.getvalue()


SHEET = [["time", "load", "température"], *zip(TIMES, LOAD, HEAT, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        workbook({"Notes": [["Made by the plant"]], "Data": [["Report"], [], *SHEET, ["Total", 1, 2]]}),
        workbook({"Data": SHEET}, date_1904=True),
        workbook({"Data": [["date", *SHEET[0]], *([t.date(), time(t.hour), a, b] for t, a, b in SHEET[1:])]}),
    ],
    ids=["cover and titles", "1904 dates", "date and time apart"],
)
def test_workbooks(tmp_path, content):
    assert by_series(read_text(tmp_path, content, "data.xlsx")) == WIDE


@pytest.mark.parametrize(
    ("slots", "first"),
    [
        ("00:00-06:00,06:00-12:00,12:00-18:00,18:00-00:00", 0),
        ("6:00,12:00,18:00,24:00", 6),
        ("06:00,12:00,18:00,00:00", 6),
        ("12 AM,6 AM,12 PM,6 PM", 0),
        ("kWh_00:00:00,kWh_06:00:00,kWh_12:00:00,kWh_18:00:00", 0),
        ("0000,0600,1200,1800", 0),
        ("00.00-06.00,06.00-12.00,12.00-18.00,18.00-24.00", 0),
    ],
)
@pytest.mark.parametrize("day", ["2024-01-3{}", "2024013{}", "3{}.01.2024"])
def test_a_row_for_each_day_is_one_series(tmp_path, slots, first, day):
    text = f"Day,{slots},Total\n{day.format(0)},0.5,1.5,2.5,3.5,8\n{day.format(1)},4.5,5.5,6.5,7.5,24\n"
    expected = [(datetime(2024, 1, 30, first) + timedelta(hours=6 * row), row + 0.5) for row in range(8)]
    assert by_series(read_text(tmp_path, text)) == {"value": expected}


@pytest.mark.parametrize(("name", "series"), [("Hour {1}", 1), ("{0}h", 1), ("{0:02}-{1:02}", 1), ("pump {1}", 24)])
def test_columns_may_count_the_hours_of_a_day(tmp_path, name, series):
    header, cells = ",".join(name.format(hour, hour + 1) for hour in range(24)), ",".join(["1.5"] * 24)
    readings = read_text(tmp_path, f"date,{header}\n2024-01-30,{cells}\n2024-01-31,{cells}\n")
    times = readings.clock.times(readings.ticks)
    assert (len(readings.names), times.n_unique(), times[0]) == (series, 48 // series, TIMES[0])


def test_a_date_and_a_value_between_spaces_are_no_time_of_day(tmp_path):
    assert read_text(tmp_path, "20240130 12.35\n20240131 12.71\n20240201 12.05\n").values.tolist() == [
        12.35,
        12.71,
        12.05,
    ]


@pytest.mark.parametrize("settings", [{}, {"date_1904": True}], ids=["1900", "1904"])
def test_a_workbooks_times_go_on_past_24_hours(tmp_path, settings):
    lengths = [timedelta(hours=6 * row) for row in range(300)]
    sheet = [["elapsed", "v"], *((length, 1.5) for length in lengths)]
    content = workbook({"A": sheet}, default_date_format="[h]:mm", **settings)
    assert by_series(read_text(tmp_path, content)) == {"v": [(length, 1.5) for length in lengths]}


def test_a_workbooks_day_may_end_at_24_hours_and_its_dates_begin_in_1900(tmp_path):
    ends, expected = [timedelta(hours=hour) for hour in (6, 12, 18, 24)], [(time, 1.5) for time in TIMES[1:5]]
    for sheet in (
        [["date", "time", "value"], *((TIMES[0], end, 1.5) for end in ends)],
        [["day", *ends], [TIMES[0], *[1.5] * 4]],
    ):
        assert by_series(read_text(tmp_path, workbook({"A": sheet}))) == {"value": expected}
    years = [(datetime(year, 6, 1), 1.5) for year in range(1900, 1910)]
    assert by_series(read_text(tmp_path, workbook({"A": [["date", "v"], *years]}))) == {"v": years}


def test_workbook_numbers_keep_every_digit(tmp_path):
    values = [1.234e-12, 0.1234567890123, 1e15 + 1, 3.0, 1.234]
    assert read_text(tmp_path, workbook({"A": [["v"], *zip(values, strict=True)]})).values.tolist() == values


def test_two_full_sheets_need_a_choice(tmp_path):
    content = workbook({"North": SHEET[:-1], "South": SHEET})
    with pytest.raises(OffbeatError, match=r"'North', 'South'.*--sheet"):
        read_text(tmp_path, content)
    assert by_series(read_text(tmp_path, content, sheet="south")) == by_series(read_text(tmp_path, content, sheet=2))
    assert by_series(read_text(tmp_path, content, sheet=2)) == WIDE


def test_parquet_under_a_name_like_a_pattern(tmp_path):
    pl.DataFrame(RECORDS).write_parquet(tmp_path / "data [1].parquet")
    assert by_series(read(tmp_path / "data [1].parquet", Options())) == WIDE


def test_large_json_lines_match_small_ones(tmp_path):
    last = '{"time": "2025-01-01T00:00:00", "load": "n/a", "température": 1}\n'
    series = by_series(read_text(tmp_path, JSON_LINES * 1500 + last))
    assert series["load"][:-1] == WIDE["load"] * 1500
    assert series["load"][-1][1] is None


def test_read_table_types_every_column_and_keeps_the_rows_of_read(tmp_path):
    (tmp_path / "a.csv").write_text("date;flow;label;site\n31.01.2024;1,5;0;x\n01.02.2024;-;1;x\nSum;1,5;;\n")
    table = read_table(tmp_path / "a.csv", Options())
    assert table.dtypes == [pl.Datetime("us"), pl.Float64, pl.Int64, pl.String]
    assert table["flow"].to_list() == [1.5, None]


def test_standard_input_in_any_locale_and_zone_without_heavy_imports():
    script = (
        "import sys; from offbeat.io import read; from offbeat._core.options import Options; r = read('-', Options());"
        "print(ascii(r.names), r.ticks[0], {'numba', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    host = {"TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    content = gzip.compress(wide_csv(time=lambda t: f"{t:%d %b %Y %H:%M}").encode())
    run = subprocess.run([sys.executable, "-c", script], input=content, env=os.environ | host, capture_output=True)
    assert run.stdout.decode().strip() == r"['load', 'temp\xe9rature'] 1706572800000000 set()", run.stderr


@pytest.mark.parametrize(
    "text", ["1.5 2\n3.5 4\n5.5 6\n", "  1.5   2 \r\n 3.5 \t4\r\n5.5 6 ", "1.5 2\n3.5 4\n# 1\n5.5 6"]
)
def test_any_run_of_spaces_parts_two_cells(tmp_path, text):
    assert read_text(tmp_path, "load heat\n" + text).values.tolist() == [1.5, 2, 3.5, 4, 5.5, 6]


def test_a_cell_behind_a_closing_separator_is_not_lost(tmp_path):
    with pytest.raises(OffbeatError, match="has 3 cells"):
        read_text(tmp_path, "load,heat\n" + "1.5,2,\n" * 300 + "1.5,2,7\n")
