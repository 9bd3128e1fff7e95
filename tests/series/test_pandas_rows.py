"""A single pandas row is read without a table, and must give what the table would."""

import numpy as np
import pandas as pd
import pytest

from offbeat import OffbeatError
from offbeat._core.options import Options
from offbeat.io import read
from offbeat.io.formats.memory import from_memory
from offbeat.io.formats.pandas_row import read_row

TIMES = pd.date_range("2024-10-27 01:00", periods=8, freq="30min")  # Berlin's clocks go back at 03:00
TABLE = pd.DataFrame({"time": TIMES, "cpu": [1.5, 2, 3, 4, np.nan, np.inf, 7, 8]})
FORMS = {
    "columns": (TABLE, {}),
    "index": (TABLE.set_index("time"), {}),
    "series": (pd.Series(TABLE["cpu"].to_numpy(), TIMES), {}),
    "seconds": (TABLE.assign(time=TIMES.as_unit("s")), {}),
    "nanoseconds before 1970": (TABLE.assign(time=TIMES.as_unit("ns") - pd.Timedelta(20_000 * 86400 * 10**9 + 1)), {}),
    "zoned": (TABLE.assign(time=TIMES.tz_localize("UTC").tz_convert("Asia/Kolkata")), {}),
    "a repeated hour": (TABLE.assign(time=TIMES[[0, 1, 2, 3, 2, 3, 4, 5]]), {"tz": "Europe/Berlin"}),
    "keys": (TABLE.assign(host=" a/b", rack=np.arange(8) % 2), {"by": ["host", "rack"]}),
    "wide": (TABLE.assign(disk=np.arange(8), load=np.arange(8, dtype=np.float32) / 3), {}),
    "joint": (TABLE.assign(disk=np.arange(8) ** 2), {"joint": True}),
}


def told(readings):
    arrays = (readings.codes, readings.ticks, readings.values)
    facts = (readings.names, readings.channels, readings.notes, readings.layout, readings.pandas, list(readings.index))
    return *facts, *((array.dtype, array.shape, array.tobytes()) for array in arrays)


@pytest.mark.parametrize("form", FORMS)
def test_a_row_reads_as_its_table_does(form):
    data, options = FORMS[form][0], Options.of(**FORMS[form][1])
    layout = read(data.iloc[:4], options).layout
    for row in (data.iloc[number : number + 1] for number in range(4, 8)):
        slow = read(from_memory(row, layout.header), options, layout=layout)
        assert told(read_row(row, layout, joint=options.joint)) == told(slow)
        layout = slow.layout


def test_an_odd_row_is_left_to_the_table():
    layout, row = read(TABLE, Options()).layout, TABLE[:1]
    assert read(row.assign(cpu="2.5"), Options(), layout=layout).values.tolist() == [2.5]
    assert read(row[["cpu", "time"]], Options(), layout=layout).values.tolist() == [1.5]
    assert "without a readable time" in read(row.assign(time=pd.NaT), Options(), layout=layout).notes[0]
    with pytest.raises(OffbeatError, match="now has a time zone"):
        read(row.assign(time=TIMES[:1].tz_localize("UTC")), Options(), layout=layout)
