"""How rare a scorer's verdict is among the series' own, whatever their law: a rank, as in conformal prediction.

Incidents stay among the peaks. So a quiet series spends its budget on its oddest rows, and one that has had incidents
spends nothing here. Beyond the highest peaks the tail is exponential, with the doubt of its scale (a Lomax law).
"""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat.detector.calibration.tail import keep, prune

KEPT = 96  # peaks
FITTED, FEWEST_FITTED = 12, 3
LEAST_SCALE = 0.6  # of that tail, since peaks may tie
BLOCK_ROWS = 16  # have one peak, as has a whole event
MEMORY = 16_384  # rows
SHARE = 0.55  # of the budget. The rest is for what the scorer takes for an incident in any series

RANKS = record(highest=float, rows=int, span=float, kept=int, peaks=("f4", KEPT), born=("i4", KEPT))
"""The `highest` verdict in the `rows` of the open block, or 0; and the peaks of the last `span` rows."""


@helper(counted=False)
def ranked_rarity(peaks: np.ndarray, count: int, rows: float, verdict: float) -> float:
    """From the first `count` of the `peaks` of so many rows, the highest first."""
    fitted = min(FITTED, count - 1)
    if fitted < FEWEST_FITTED or verdict <= peaks[count - 1]:
        return -math.inf
    if verdict >= peaks[fitted]:
        excess = 0.0
        for rank in range(fitted):
            excess += peaks[rank] - peaks[fitted]
        return math.log(SHARE * rows / (fitted + 1)) + fitted * math.log1p(
            (verdict - peaks[fitted]) / max(excess, fitted * LEAST_SCALE)
        )
    above, below = fitted, count - 1
    while below - above > 1:
        middle = (above + below) // 2
        above, below = (middle, below) if peaks[middle] > verdict else (above, middle)
    return math.log(SHARE * rows / (above + 1 + (peaks[above] - verdict) / (peaks[above] - peaks[below])))


@helper(counted=False)
def rank(ranks: Record, verdict: float, row: int, in_event: bool, keeps_all: bool) -> None:
    """Learn a row's verdict, which is 0 if the scorer had nothing to weigh."""
    if verdict != 0 and (verdict > ranks.highest or ranks.highest == 0):
        ranks.highest = verdict
    ranks.rows += 1
    if ranks.rows >= BLOCK_ROWS and not in_event:
        ranks.span = ranks.span + BLOCK_ROWS if keeps_all else min(ranks.span + BLOCK_ROWS, MEMORY)
        if not keeps_all:
            prune(ranks, row - MEMORY)
        if ranks.highest != 0:
            keep(ranks, ranks.highest, row)
        ranks.highest, ranks.rows = 0.0, 0
