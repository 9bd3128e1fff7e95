"""The JSON that time-series servers return."""

import json
from datetime import UTC, datetime

import pytest
from reader_samples import by_series, read_text

from offbeat._core.options import Options
from offbeat.io import read

EPOCHS = [1715558400 + 300 * row for row in range(4)]
MOMENTS = [datetime.fromtimestamp(epoch, UTC) for epoch in EPOCHS]
STAMPS = [f"{moment:%FT%TZ}" for moment in MOMENTS]
# The second is as large as an epoch time, and rises as evenly.
VALUES = {"a": [1.5, None, 3.0, 2.25], "b": [1.7e9, 1.7e9 + 5, 1.7e9 + 9, 1.7e9 + 20]}
ROWS = [[epoch, *values] for epoch, *values in zip(EPOCHS, *VALUES.values(), strict=True)]


def pairs(*columns):
    return [list(pair) for pair in zip(*columns, strict=True)]


def each(series):
    return [series(name, values) for name, values in VALUES.items()]


def prometheus(name, values):
    samples = pairs(EPOCHS, ["NaN" if value is None else str(value) for value in values])
    return {"metric": {"__name__": "load", "code": "200", "instance": name}, "values": samples}


def cloudwatch(name, values):
    return {"Id": name, "Label": "cpu", "Timestamps": STAMPS[::-1], "Values": values[::-1], "StatusCode": "Complete"}


RESPONSES = {
    "Prometheus": ("load/200/{}", {"status": "success", "data": {"resultType": "matrix", "result": each(prometheus)}}),
    "CloudWatch": ("{}/cpu", {"MetricDataResults": each(cloudwatch), "Messages": []}),
    "Graphite": (
        "{}",
        each(lambda name, values: {"target": name, "tags": {"name": name}, "datapoints": pairs(values, EPOCHS)}),
    ),
    "Netdata": ("{}", {"labels": ["time", "a", "b"], "data": ROWS[::-1]}),
    "Netdata, wrapped": (
        "{}",
        {
            "dimension_names": ["a", "b"],
            "latest_values": [1.7e9, 2],
            "result": {"labels": ["time", "a", "b"], "data": [[time, [a, 0, 0], [b, 0, 0]] for time, a, b in ROWS]},
        },
    ),
    "InfluxDB": (
        "cpu/{}",
        {
            "results": [
                {
                    "statement_id": 0,
                    "series": each(
                        lambda name, values: {
                            "name": "cpu",
                            "tags": {"host": name},
                            "columns": ["time", "mean"],
                            "values": pairs(STAMPS, values),
                        }
                    ),
                }
            ]
        },
    ),
    "pairs by name": ("{}", {name: pairs(STAMPS, values) for name, values in VALUES.items()}),
    "records by number": (
        "{}",
        each(lambda name, values: {"id": name, "points": [{"at": at, "y": y} for at, y in pairs(STAMPS, values)]}),
    ),
}


@pytest.mark.parametrize("server", RESPONSES)
def test_a_response_is_read_from_a_file_and_from_memory(tmp_path, server):
    name, document = RESPONSES[server]
    expected = {name.format(key): list(zip(MOMENTS, values, strict=True)) for key, values in VALUES.items()}
    for readings in (read_text(tmp_path, json.dumps(document, indent=2)), read(document, Options())):
        assert {key: sorted(rows) for key, rows in by_series(readings).items()} == expected


def test_labels_are_columns_to_choose_from_and_never_values():
    assert read(RESPONSES["Prometheus"][1], Options.of(by="instance")).names == ["a", "b"]


@pytest.mark.parametrize("values", [[1.7e9] * 4, VALUES["b"]])
def test_the_time_of_a_pair_is_told_from_a_value_of_its_size(values):
    for samples in (pairs(values, EPOCHS), pairs(EPOCHS, values)):
        assert read([{"target": "a", "datapoints": samples}], Options()).values.tolist() == values


def test_a_series_without_samples_is_named():
    readings = read([{"target": "a", "datapoints": []}, {"target": "b", "datapoints": [[1, EPOCHS[0]]]}], Options())
    assert (readings.names, readings.notes[0]) == (["b"], "The series 'a' has no samples.")


def test_a_large_export_with_a_series_on_each_line(tmp_path):
    lines = (
        {"metric": {"pod": f"p{pod}"}, "values": [1] * 4, "timestamps": EPOCHS, "job": "x" * 500} for pod in range(2000)
    )
    assert len(read_text(tmp_path, "\n".join(map(json.dumps, lines))).values) == 8000
