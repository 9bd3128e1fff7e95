"""Rows go through the detector's own loop, so that the migration need not know how it keeps what it learns."""

import math

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.records import FOREVER, MISSING, ROW, Records
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.update import BLOCK_ROWS
from offbeat.detector.loop import run

NOTHING, ANYTHING = math.inf, 0.0
"""The thresholds that raise no event, and one on any row."""


def rows_of(slot: int, ticks: Ints, values: Floats, step: int, threshold: float = NOTHING) -> Records:
    """With a column for each channel."""
    values = values.reshape(len(ticks), -1)
    rows = np.zeros(values.shape, ROW)
    rows["series"], rows["tick"], rows["value"] = slot, ticks[:, None], values
    rows["step"], rows["spacing"], rows["threshold"] = step, 1.0, threshold
    rows["status"][np.isnan(values)] = MISSING
    return rows


def learning(settings: Records, *, holds: bool = False) -> Records:
    """The settings without a reference, whose end would stop the lesson halfway."""
    settings = settings.copy()
    settings["reference_rows"] = settings["reference_tick"] = FOREVER
    settings["holds"] = holds
    return settings


def teach(fleet: Fleet, settings: Records, rows: Records) -> None:
    size = BLOCK_ROWS // rows.shape[1] + 1
    for first in range(0, len(rows), size):
        run(fleet.parts, settings, rows[first : first + size])
