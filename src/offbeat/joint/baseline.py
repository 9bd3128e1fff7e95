"""What each channel is expected to do on its own: its seasons and trend, on top of its recent level."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.arrays import Floats, runs
from offbeat.joint.blocks import stretches
from offbeat.smoothing import bridged, cells, median, middles
from offbeat.verdict import Task

MEMORY = 1024
"""The level is the median of this many earlier rows, so it follows a change after half of them."""
CELLS = 16
CELL_TRIM, LEVEL_TRIM = 0.25, 0.4
"""The shares cut from each end before averaging. Plain medians would stick to counts and rounded values."""
LEAST_PRESENT = 1 / 8
"""With a smaller share of its latest values, a live channel keeps the level that it had."""
ROUNDING = 1e-13
"""A residual below this share of the value is left by arithmetic, not by the data."""


def memory(task: Task) -> int:
    """The rows behind the level."""
    return min(MEMORY, task.reference or len(task.values) // 2)


def with_level(task: Task, expected: Floats) -> Floats:
    """Add each channel's level to its seasons and trend, in place. It learns nothing after the reference."""
    rows = np.arange(len(task.values))
    holidays = np.zeros(len(rows), np.bool_) if task.holidays is None else task.holidays
    width = max(memory(task) // CELLS, 1)
    for values, column in zip(task.values.T, expected.T, strict=True):
        season = column.copy()
        levels = cell_levels(np.where(holidays, np.nan, values - season)[: task.reference or None], width)
        trailing = middles(sliding_window_view(levels, min(CELLS, len(levels))), LEVEL_TRIM)
        level = trailing[(rows // width - CELLS).clip(0, len(trailing) - 1)]
        if task.reference:
            level[task.reference :] = _final_level(levels, trailing[-1])
        column += level
        for first, stop in zip(*runs(holidays), strict=True):
            column[first:stop] = _holiday(values[first:stop], season[first:stop])
    return expected


def recent_level(values: Floats) -> Floats:
    """The level that `with_level` gives the row after these `memory` rows. NaN for a channel with few values."""
    width = max(len(values) // CELLS, 1)
    table = values[-CELLS * width :].T.reshape(-1, width)
    level = middles(middles(table, CELL_TRIM).reshape(values.shape[1], -1), LEVEL_TRIM)
    return np.where(np.count_nonzero(~np.isnan(values), axis=0) >= LEAST_PRESENT * len(values), level, np.nan)


def residuals(values: Floats, expected: Floats, loudness: Floats) -> Floats:
    """The difference, evened out for the season of the noise, and with exact zeros for a constant channel."""
    departures = np.subtract(values, expected, order="C")
    for rows in stretches(len(values), len(values) // MEMORY + 1):  # in parts, to spare memory
        departures[rows][np.abs(departures[rows]) < ROUNDING * np.abs(expected[rows])] = 0.0
    departures /= loudness
    return departures


def cell_levels(values: Floats, width: int) -> Floats:
    """The level of each `width` rows."""
    return bridged(middles(cells(values, width), CELL_TRIM))


def _final_level(levels: Floats, latest: float) -> float:
    """The level of the whole reference, which is the more exact, unless the channel has clearly moved on from it."""
    overall = float(middles(levels[None], CELL_TRIM)[0])
    return overall if abs(latest - overall) <= median(np.abs(np.diff(levels))) else latest


def _holiday(values: Floats, season: Floats) -> Floats:
    """A holiday has its own level and its own share of the season. Spikes and broken relations still show."""
    values = bridged(values)
    wave = season - season.mean()
    share = np.clip(np.linalg.lstsq(wave[:, None], values - values.mean())[0][0], 0.0, 2.0)
    expected: Floats = share * wave + median(values - share * wave)
    return expected
