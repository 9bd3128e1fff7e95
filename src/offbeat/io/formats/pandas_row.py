"""One more pandas row of a stream, read cell by cell. As a Polars table it would cost more than judging it does."""

from typing import Any

import numpy as np
import pandas as pd

from offbeat.io.columns.extract import long_form, placed
from offbeat.io.columns.keys import series_names
from offbeat.io.columns.ticks import Times
from offbeat.io.layout import Layout
from offbeat.io.readings import Readings

_EXACT_YEARS = range(1678, 2262)  # within which a Timestamp has a `value` in nanoseconds


def read_row(data: Any, layout: Layout, *, joint: bool) -> Readings | None:
    """None unless the row has the layout's own columns, with a timestamp, plain keys and numbers."""
    clock = layout.clock
    if len(layout.time.columns) != 1 or clock.kind != "time" or clock.shown not in ("ms", "us", "ns"):
        return None
    if (cells := _cells(data, layout.header)) is None:
        return None
    time = cells[layout.time.columns[0]]
    keys, numbers = [cells[name] for name in layout.by], [cells[name] for name in layout.values]
    if not (
        type(time) is pd.Timestamp
        and time.year in _EXACT_YEARS
        and (time.tzinfo is None or clock.zone)
        and all(isinstance(key, str | np.integer) for key in keys)
        and all(isinstance(number, float | np.floating | np.integer) for number in numbers)
    ):
        return None
    names, groups = list(series_names([[key] for key in keys])) if keys else [""], np.zeros(1, np.int32)
    times, notes = Times(np.array([time.value // 1000]), None, time.tzinfo is not None, clock), list[str]()
    ticks, layout = placed(times, layout, names, groups, notes)
    readings = long_form(names, groups, ticks, np.array([numbers], np.float64), layout, joint, notes, True)
    readings.index = data.index
    return readings


def _cells(data: Any, header: tuple[str, ...]) -> dict[str, Any] | None:
    """By the names of the header, if they are those of the columns, after that of an index of times."""
    index, is_series = data.index, isinstance(data, pd.Series)
    names = ("value" if data.name is None else data.name,) if is_series else tuple(data.columns)
    if not all(isinstance(name, str) for name in names):
        return None
    if isinstance(index, pd.DatetimeIndex) and header == ("index" if index.name is None else index.name, *names):
        cells = [index[0]]
    elif header == names and index.name is None and index.dtype.kind in "iu":
        cells = []
    else:
        return None
    cells += [data.iat[0]] if is_series else [data.iat[0, column] for column in range(len(names))]
    return dict(zip(header, cells, strict=True))
