"""The Monitor and the service: a replay, one row at a time, and standard input."""

import shutil
from pathlib import Path

import numpy as np
from harness import Feature
from kinds import as_csv, as_pandas, as_polars, command, times

HOSTS = 100


def replay(data, **options):
    import offbeat

    result = offbeat.Monitor(**options).update(data)
    return result.events, result.points


def row_by_row(rows, table=None):
    """A call for each row. `table` names the part of each result that is read."""
    import offbeat

    monitor = offbeat.Monitor()
    for row in rows:
        result = monitor.update(row)
        if table:
            getattr(result, table)


def each_row(convert):
    def split(values):
        table = convert(values)
        return [table[row : row + 1] for row in range(len(table))]

    return split


def as_hosts(values):
    """A long table in order of time."""
    rows = np.arange(len(values))
    hosts = np.char.add("host-", np.arange(HOSTS).astype(str))[rows % HOSTS]
    turns = values[: len(values) // HOSTS * HOSTS].reshape(HOSTS, -1).T.ravel()
    return as_polars(turns).with_columns(time=times(len(values))[rows // HOSTS], host=hosts)


def as_hosts_csv(values):
    as_hosts(values).write_csv("data.csv", datetime_format="%Y-%m-%d %H:%M:%S", float_precision=4)
    return Path("data.csv")


def as_json_lines(values):
    as_polars(values).write_ndjson("data.jsonl")
    return Path("data.jsonl")


def watch(path):
    shutil.rmtree("state", ignore_errors=True)
    command("watch", "-", "--state", "state", input=path.read_bytes())


def events_of_each(rows):
    row_by_row(rows, "events")


def as_dicts(values):
    return as_polars(values).to_dicts()


FEW_CALLS, MILLION = 10_000, 1_000_000
FEATURES = [
    Feature("Monitor, NumPy", replay),
    Feature("Monitor, pandas", replay, as_pandas),
    Feature("Monitor, Polars", replay, as_polars),
    Feature("Monitor, 100 series", replay, as_hosts),
    Feature("Monitor, command line", lambda path: command("detect", path, "--online"), as_csv),
    Feature("Monitor, a number a call", events_of_each, np.ndarray.tolist, FEW_CALLS),
    Feature("Monitor, a dict a call", events_of_each, as_dicts, FEW_CALLS),
    Feature("Monitor, a dict a call, points", lambda rows: row_by_row(rows, "points"), as_dicts, FEW_CALLS),
    Feature("Monitor, a Polars row a call", events_of_each, each_row(as_polars), FEW_CALLS),
    Feature("Monitor, a pandas row a call", events_of_each, each_row(as_pandas), FEW_CALLS),
    Feature("watch, CSV", watch, as_csv),
    Feature("watch, JSON Lines", watch, as_json_lines, MILLION),
    Feature("watch, 100 series", watch, as_hosts_csv, MILLION),
]
