"""A generated service metric, with incidents planted at known times."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import polars as pl

START = dt.datetime(2025, 3, 3)
STEP = dt.timedelta(minutes=15)
DAYS = 35
BUSIEST_HOUR = 14
NOISE = 0.025
"""As a share of the level."""


class Planted(NamedTuple):
    """An incident that multiplies the metric by `factor`, from `start` until just before `stop`."""

    label: str
    start: dt.datetime
    stop: dt.datetime
    factor: float


def _planted(label: str, day: int, hour: int, hours: float, factor: float) -> Planted:
    start = START + dt.timedelta(days=day, hours=hour)
    return Planted(label, start, start + dt.timedelta(hours=hours), factor)


PLANTED = (
    _planted("a spike", day=8, hour=13, hours=0.25, factor=1.45),
    _planted("daytime load at night", day=12, hour=3, hours=0.25, factor=2.2),
    _planted("a partial outage", day=16, hour=11, hours=5, factor=0.6),
    _planted("lost data", day=22, hour=6, hours=12, factor=np.nan),
    _planted("a lasting rise", day=28, hour=10, hours=24 * DAYS, factor=1.25),
)


def requests(seed: int = 0) -> pl.DataFrame:
    """Five weeks of requests per second, busy by day and quieter at weekends, with every incident of `PLANTED`.

    >>> requests().shape
    (3360, 2)
    """
    times = pl.datetime_range(START, START + dt.timedelta(days=DAYS), STEP, closed="left", eager=True)
    hours = (times.dt.hour() + times.dt.minute() / 60).to_numpy()
    daytime = (1 + np.cos(2 * np.pi * (hours - BUSIEST_HOUR) / 24)) / 2
    is_weekend = (times.dt.weekday() >= 6).to_numpy()
    level = 300 + np.where(is_weekend, 450, 700) * daytime**1.5
    values = level * np.random.default_rng(seed).normal(1, NOISE, times.len())
    for incident in PLANTED:
        values[times.is_between(incident.start, incident.stop, closed="left").to_numpy()] *= incident.factor
    return pl.DataFrame({"time": times, "requests": values.round()})
