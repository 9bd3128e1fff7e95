"""The same rows, as other programs write them."""

import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from reader_samples import HEAT, LOAD, TIMES, WIDE, by_series, read_text, wide_csv

from offbeat._core.options import Options
from offbeat.io import read

TABLE = pd.DataFrame({"time": TIMES, "load": LOAD, "température": HEAT})
ROWS = [{"time": str(time), "load": load, "température": heat} for time, load, heat in TABLE.to_numpy()]
TEXTS = {
    "each row as one cell": "".join(f'"{line}"\r\n' for line in wide_csv().splitlines()),
    "numbers kept as text": wide_csv(number='="{}"'.format),
    "hours alone": wide_csv(time="{:%Y-%m-%dT%H}".format),
    "hours of the afternoon": wide_csv(time="{:%m/%d/%Y %I %p}".format),
    "French hours": wide_csv(time="{:%d/%m/%Y %Hh%M}".format),
    "Oracle": wide_csv(time="{:%d-%b-%y %I.%M.%S.000000 %p}".format),
    "jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}


def ods():
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        if isinstance(value, float):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        return f'<table:table-cell office:value-type="date" office:date-value="{value.isoformat()}"/>'

    rows = [TABLE.columns, *zip(TIMES, LOAD, HEAT, strict=True)]
    cells = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="data">{cells}</table:table>'
        archive.writestr("content.xml", f"<office:document-content>{sheet}</office:document-content>")
    return content.getvalue()


@pytest.mark.parametrize("form", TEXTS)
def test_text(tmp_path, form):
    assert by_series(read_text(tmp_path, TEXTS[form])) == WIDE


def test_old_excel_and_opendocument_workbooks(tmp_path):
    assert by_series(read(Path(__file__).with_name("wide.xls"), Options())) == WIDE
    assert by_series(read_text(tmp_path, ods())) == WIDE


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("table", [TABLE, TABLE.set_index("time")], ids=["time as a column", "time as the index"])
def test_json_from_pandas(tmp_path, table, orient):
    assert by_series(read_text(tmp_path, table.to_json(orient=orient, date_format="iso"))) == WIDE


def test_the_leftover_index_in_a_parquet_file_from_pandas_is_no_metric(tmp_path):
    content = TABLE.set_axis([7 * row % 12 for row in range(12)]).to_parquet()
    assert by_series(read_text(tmp_path, content)) == WIDE


def test_dictionaries_keep_their_times(tmp_path):
    by_time = dict(zip(TIMES, LOAD, strict=True))
    as_json = json.dumps({str(time): load for time, load in by_time.items()})
    assert by_series(read(by_time, Options())) == by_series(read_text(tmp_path, as_json)) == {"value": WIDE["load"]}
    assert by_series(read(dict(TABLE.set_index("time").items()), Options())) == WIDE
