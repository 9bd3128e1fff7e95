"""The records that hold all that the detector knows of a series. All zeros is a series that has seen nothing."""

from functools import cache

import numpy as np

from offbeat._core.records import ROW, record
from offbeat.detector.baseline.history import CELL
from offbeat.detector.baseline.model import BASELINE
from offbeat.detector.events.tracking import TRACKER
from offbeat.detector.horizons import HORIZONS
from offbeat.detector.scores.relations import relations_size
from offbeat.detector.scores.signals import SIGNALS
from offbeat.detector.scores.states import STATES
from offbeat.detector.scores.views import EVIDENCE

SEED_ROWS = 12

MODEL = record(
    seed=record(
        rows=int,
        ticks=(int, SEED_ROWS),
        values=(float, SEED_ROWS),
        ordered=(float, SEED_ROWS),
        implied=(float, SEED_ROWS),
        vagueness=(float, SEED_ROWS),
    ),
    excused=int,  # the rows that would have raised an event, had they not been routine
    returns=int,  # to a former level, which raised none either
    horizons=HORIZONS,
    signals=SIGNALS,
    baseline=BASELINE,
    evidence=EVIDENCE,
    states=STATES,
)


@cache
def part_types(channels: int, cells: int) -> dict[str, np.dtype[np.void]]:
    """The type of one series' row in each of the arrays that the loop takes."""
    return {
        "models": np.dtype((MODEL, (channels,))),
        "histories": np.dtype((CELL, (channels, cells))),
        "trackers": np.dtype((TRACKER, (channels,))),
        "relations": np.dtype((np.float32, (relations_size(channels),))),
        "latest": ROW,
    }
