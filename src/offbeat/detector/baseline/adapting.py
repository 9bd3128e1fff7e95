"""What a lasting change does to the baseline, once it is taken for the new normal."""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, Records
from offbeat._core.running import carried
from offbeat.detector.baseline.history import cell_at
from offbeat.detector.baseline.periods import CYCLES, SEASONS
from offbeat.detector.baseline.swing import swung

YOUNG_ROWS = 24


@helper(counted=False)
def take_back(baseline: Record, cells: Records, shift: float, swing: Record, since: int) -> None:
    """Undo a change that was accepted at this slot. The history then holds it as the event that it was, or weekend."""
    baseline.shift -= shift
    ring = baseline.rings[CYCLES]
    for slot in range(max(since, ring.oldest), ring.slot if ring.cells > 0 else since):
        cell = cells[cell_at(ring, slot)]
        seasonal = cell.value - baseline.line.y
        cell.value += shift + swung(baseline.swing, seasonal) - swung(swing, seasonal)
        cell.flagged = True
    baseline.swing = swing


@helper(counted=False)
def rescale_noise(baseline: Record, ratio: float) -> None:
    baseline.noise.sigma *= ratio
    baseline.noise.roughness *= ratio
    baseline.slow_square *= ratio * ratio
    baseline.fast_square *= ratio * ratio
    baseline.loudness += math.log(ratio)


@helper(counted=False)
def rejuvenate(baseline: Record) -> None:
    """After a change, learn as quickly as at the start."""
    line = baseline.line
    line.y, line.x = line.y + carried(line, baseline.time), baseline.time
    line.xy, line.yy, line.xx = (
        line.xy * YOUNG_ROWS**2 / 12 / max(line.xx, 1.0),
        baseline.slow_square,
        YOUNG_ROWS**2 / 12,
    )
    line.yy += line.xy * line.xy / line.xx
    baseline.rows, baseline.noise.rows = min(baseline.rows, YOUNG_ROWS), min(baseline.noise.rows, YOUNG_ROWS)
    baseline.bank.rows = min(baseline.bank.rows, 4 * YOUNG_ROWS)
    for index in range(SEASONS):
        season = baseline.seasons[index]
        season.slots = min(season.slots, int(2 * season.period))
