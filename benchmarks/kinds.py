"""Kinds of data for the sweep, chosen to be awkward, and the forms in which users hand them over."""

import subprocess
import sys
from pathlib import Path

import numpy as np

START = np.datetime64("2010-01-04", "us")
STEP = np.timedelta64(1, "m")
DAY = 1440


def walk(rows, random):
    return random.normal(size=rows).cumsum()


def rare_counts(rows, random):
    return random.poisson(0.05, rows).astype(float)


def setpoints(rows, random):
    """A few exact levels, each held for hundreds of rows."""
    return random.integers(5, size=rows + 1)[(random.random(rows) < 1 / 300).cumsum()] * 12.5


def spiky(rows, random):
    return random.standard_cauchy(rows)


def steps(rows, random):
    """A new level in noise about every thousand rows."""
    return (random.normal(0, 8, rows) * (random.random(rows) < 1 / 1000)).cumsum() + random.normal(size=rows)


def growing(rows, random):
    """A daily season and its noise, both of which grow tenfold."""
    day = 2 + np.sin(2 * np.pi * np.arange(rows) / DAY)
    return np.geomspace(100, 1000, rows) * day * random.lognormal(0, 0.05, rows)


def patchy(rows, random):
    """A sawtooth that lacks a fifth of its rows, and now and then an hour."""
    values = np.arange(rows) % 97.3 + random.normal(size=rows)
    hours = (random.random(rows // 60 + 1) < 0.02).repeat(60)[:rows]
    return np.where(hours | (random.random(rows) < 0.2), np.nan, values)


KINDS = {kind.__name__: kind for kind in (walk, steps, spiky, growing, patchy, setpoints, rare_counts)}


def times(rows):
    return START + STEP * np.arange(rows)


def as_polars(values):
    import polars as pl

    return pl.DataFrame({"time": times(len(values)), "value": values}).fill_nan(None)


def as_pandas(values):
    import pandas as pd

    return pd.DataFrame({"time": times(len(values)), "value": values})


def as_csv(values):
    as_polars(values).write_csv("data.csv", datetime_format="%Y-%m-%d %H:%M:%S", float_precision=4)
    return Path("data.csv")


def command(*arguments, **settings):
    """Run `offbeat` as a whole process, and return what it prints. Settings go to `subprocess.run`."""
    done = subprocess.run([sys.executable, "-m", "offbeat", *map(str, arguments)], capture_output=True, **settings)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return done.stdout
