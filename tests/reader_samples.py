"""Small inputs, and plain views of readings, for the reader's tests."""

from datetime import datetime, timedelta

import numpy as np

from offbeat._core.options import Options
from offbeat.io import read

TIMES = [datetime(2024, 1, 30) + timedelta(hours=6 * row) for row in range(12)]
LOAD = [1200.5 + 37 * row for row in range(12)]
HEAT = [-2.25 + row for row in range(12)]


def wide_csv(separator=",", number=str, time=str, header=("time", "load", "température")):
    rows = [header, *((time(t), number(a), number(b)) for t, a, b in zip(TIMES, LOAD, HEAT, strict=True))]
    return "".join(separator.join(row) + "\n" for row in rows if row)


WIDE = {"load": list(zip(TIMES, LOAD, strict=True)), "température": list(zip(TIMES, HEAT, strict=True))}


def by_series(*chunks):
    """Each series' times and values, with None for a missing value."""
    series = {}
    for readings in chunks:
        times = readings.clock.times(readings.ticks).to_list()
        for code, time, value in zip(readings.codes, times, readings.values.tolist(), strict=True):
            series.setdefault(readings.names[code], []).append((time, None if np.isnan(value).all() else value))
    return series


def read_text(folder, content, name="data.csv", **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read(path, Options.of(**options))


def read_chunks(chunks, **options):
    """Read as a Monitor does."""
    layout, results = None, []
    for chunk in chunks:
        results.append(read(chunk, Options.of(**options), layout=layout))
        layout = results[-1].layout
    return results
