"""A system of channels: format 1 kept its latest rows, so today's model learns from the real ones."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.detection.events import Event
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.migration.teaching import learning, rows_of, teach
from offbeat.detection.live.rules import Rules
from offbeat.detection.live.update import BLOCK_ROWS
from offbeat.preprocess.counter import as_rates


def migrate_system(
    fleet: Fleet, rules: Rules, slot: int, saved: Mapping[str, NDArray[Any]], events: Sequence[Event]
) -> None:
    """Judge the saved rows again, at the real threshold, so that the faults among them are not learned as normal."""
    values, ticks, steps = saved["values"], saved["ticks"], fleet.steps(np.array([slot]))
    threshold = float(rules.thresholds(steps, len(fleet.names))[0])
    settings = rules.settings.copy()
    settings["dilution"] = math.log(len(fleet.channels))
    # A change that the user has accepted lies among these rows, and must not be held again.
    is_whole = saved["learning.rows"] == len(ticks) and saved["learning.since"] == 0
    onset = int(np.searchsorted(ticks, events[0].start)) if events else len(ticks)
    size = BLOCK_ROWS // len(fleet.channels) + 1
    for start, stop, holds in ((0, onset, False), (onset, len(ticks), True)):
        lesson = settings.copy() if is_whole else learning(settings)
        lesson["holds"] = holds
        for first in range(start, stop, size):
            block = slice(first, min(first + size, stop))
            rows = rows_of(slot, ticks[block], values[block], int(steps[0]), threshold)
            rows["offset"] = (saved["wall_ticks"][block] - ticks[block])[:, None]
            rows["spacing"] += fleet.parts["clocks"]["sparseness"][slot]
            if not settings["fills_absent"][0]:
                as_rates(fleet.parts["counters"], settings, rows)
            teach(fleet, lesson, rows)
