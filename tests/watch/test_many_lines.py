"""Many plain lines are read at once, and must come out as they do a few at a time."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from offbeat.io import LineReader

CSV = ["time,host,cpu", *(f"{1_700_000_000 + row},web {row % 3},{row / 4 if row % 7 else ''}" for row in range(1, 600))]
JSON = [f'{{"time": {1_700_000_000 + row}, "host": "é{row % 3}", "cpu": {row / 4}}}' for row in range(600)]
ODD_CSV = ['1,"a,b",2', "1, a,2", "1,a", "1,a,2,3", "", ",,", "# a, b, c", "sep=,,", CSV[0], '1,"a,2', "1,a\rb,2"]
ODD_JSON = ["{}", "", "null", "{", '{"cpu": NaN}', '{"cpu": null}', '{"a": {"cpu": 1}}', '{"cpu": 1},', '{"new": 1}']


def read(lines, size):
    reader = LineReader()
    tables = [reader.feed(lines[first : first + size]) for first in range(0, len(lines), size)]
    frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed").fill_nan(None)
    return frame, [note for table in tables for note in table.notes]


@pytest.mark.parametrize(
    "lines",
    [
        CSV,
        JSON,
        [line.replace(",", "|") for line in CSV],
        *([*CSV[:400], odd, *CSV[400:]] for odd in ODD_CSV),
        *([*JSON[:400], odd, *JSON[400:]] for odd in ODD_JSON),
    ],
)
def test_the_size_of_a_read_changes_nothing(lines):
    (frame, notes), (expected, expected_notes) = read(lines, 301), read(lines, 50)
    assert_frame_equal(frame, expected, check_exact=True)
    assert notes == expected_notes
