"""Generated systems of correlated channels, with no anomaly in them."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

DAY = 288
KINDS = ("plain", "seasonal", "autocorrelated", "heavy", "bursty", "growing", "mixed", "shifts")


def system(kind="plain", rows=8000, channels=5, seed=0):
    """A few shared factors plus noise of each channel's own, in units that differ by channel."""
    rng = np.random.default_rng(seed)
    factors = max(channels // 10, 2)
    draw = (lambda size: rng.standard_t(3, size)) if kind == "heavy" else rng.standard_normal
    loadings = rng.normal(size=(factors, channels))
    values = draw((rows, factors)) @ (loadings / np.linalg.norm(loadings, axis=0)) + 0.5 * draw((rows, channels))
    if kind == "autocorrelated":
        values = lfilter([0.44], [1, -0.9], values, axis=0)
    if kind == "bursty":
        values /= np.sqrt(rng.chisquare(4, (rows, 1)) / 4)
    if kind == "shifts":
        busy = np.arange(rows)[:, None] % DAY < DAY / 3
        values = np.where(busy, 20 + 4 * values, values)
    if kind in ("seasonal", "autocorrelated", "growing", "mixed"):
        values += 5 * np.sin(2 * np.pi * (np.arange(rows)[:, None] / DAY + rng.random(channels)))
    if kind == "growing":
        values += np.arange(rows)[:, None] * rng.uniform(0, 0.002, channels)
    values = 50 + values * rng.uniform(0.5, 20, channels)
    if kind == "mixed":
        values[:, 0] = 0.1
        values[:, 1] = rng.random(rows) < 0.05
        values[:, 2] = values[:, 3]
        values[rng.random(values.shape) < 0.03] = np.nan
        values[rows // 2 : rows // 2 + rows // 10, 3] = np.nan
    return values


def flipped_pair(rows, channels, first, stop, seed=0):
    """A system whose first two channels have a correlation of 0.9, but of -0.9 on the given rows."""
    rng = np.random.default_rng(seed)
    values = system("plain", rows, channels, seed + 1000)
    sign = np.ones(rows)
    sign[first:stop] = -1
    values[:, 0] = rng.normal(size=rows)
    values[:, 1] = 0.9 * sign * values[:, 0] + np.sqrt(1 - 0.9**2) * rng.normal(size=rows)
    return values


def table(values):
    """The channels as columns c0, c1 and so on."""
    return pl.DataFrame(values, schema=[f"c{channel}" for channel in range(values.shape[1])], orient="row")
