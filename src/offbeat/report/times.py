"""Times on a chart's axis. Plotly has neither zones nor durations, so it gets the wall clock, or seconds."""

import datetime as dt
from typing import Any

import numpy as np
import polars as pl

from offbeat.report import palette

_QUARTER = dt.timedelta(minutes=15)
"""Clocks change on a quarter of an hour."""


def plotly_times(times: pl.Series) -> list[Any]:
    """Dates are text, as Plotly would read a number as a time in the browser's zone."""
    if times.dtype == pl.Duration:
        return times.dt.total_seconds(fractional=True).to_list()
    if times.dtype == pl.Datetime:
        return _unfolded(times).dt.to_string("%F %T%.f").to_list()
    return (times.dt.to_string("%F") if times.dtype == pl.Date else times).to_list()


def clock_readings(times: pl.Series) -> list[str] | None:
    """For tooltips: the true time of each row that the axis had to move, if there is any."""
    if not (zone := getattr(times.dtype, "time_zone", None)):
        return None
    repeated = _is_repeated(times.dt.replace_time_zone(None), zone)
    if not repeated.any():
        return None
    readings = "<br>at " + times.dt.to_string("%T %Z") + ", as the clocks went back"
    return pl.select(pl.when(repeated).then(readings).otherwise(pl.lit(""))).to_series().to_list()


def time_axis(dtype: pl.DataType) -> dict[str, Any]:
    """The settings of an axis for `plotly_times`."""
    axis = {"spikecolor": palette.MUTED, "spikethickness": 1, "spikedash": "dot"}
    if dtype not in (pl.Date, pl.Datetime):
        return axis | {"type": "linear", "exponentformat": "none", "hoverformat": ".12~r"}
    zone = getattr(dtype, "time_zone", None)
    return axis | {"type": "date", "title": {"text": zone, "font": {"size": 11}, "standoff": 4}}


def _unfolded(times: pl.Series) -> pl.Series:
    """The wall clock. The two passes through an hour that it repeats get half of that hour each, to stay in order.

    >>> night = pl.datetime_range(dt.datetime(2025, 10, 26, 0), dt.datetime(2025, 10, 26, 2), "30m", eager=True)
    >>> _unfolded(night.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris")).dt.to_string("%R").to_list()
    ['02:00', '02:15', '02:30', '02:45', '03:00']
    """
    wall, zone = times.dt.replace_time_zone(None), getattr(times.dtype, "time_zone", None)
    rows = np.flatnonzero(_is_repeated(wall, zone).to_numpy()) if zone else np.empty(0, np.int64)
    if not zone or not rows.size:
        return wall
    start = wall[rows].dt.truncate(_QUARTER)
    while (is_later := _is_repeated(start - _QUARTER, zone)).any():
        start = (start - _QUARTER).zip_with(is_later, start)
    elapsed = times[rows] - start.dt.replace_time_zone(zone, ambiguous="earliest")
    return wall.scatter(rows, start + elapsed / 2)


def _is_repeated(wall: pl.Series, zone: str) -> pl.Series:
    first = wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return (first != wall.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")).fill_null(False)
