"""From the rarity of the rarest view to the score.

The views overlap, and by how much differs among series, so the rarest is less rare than it claims. How much less is
measured: clusters are counted at a near and a far rarity, and compared with what was claimed. Both corrections start
from a prior and are bounded, so that a series full of incidents never goes deaf.
"""

import math

from offbeat.compiled import helper
from offbeat.records import Record, record

NEAR = 6.0  # as natural logarithms of rows
FAR = 9.0
CLUSTER_ROWS = 12  # rare rows this close together count once
MEMORY = 16_384.0  # rows
NEAR_PRIOR = 1.5  # clusters for each one claimed
NEAR_WEIGHT = 4.0  # the clusters that the prior is worth
FAR_PRIOR = 1.6  # further to the near correction
FAR_WEIGHT = 4.0
LEAST_RATIO, MOST_RATIO = 0.6, 6.0  # the bounds of each correction
MARGIN = 0.25  # a budget is a ceiling, so aim this far below it

CALIBRATION = record(
    rows=int,
    exposure=float,  # the rows within the memory
    near_clusters=float,
    near_row=int,  # the last that was so rare
    near_correction=float,
    far_clusters=float,
    far_row=int,
    far_correction=float,
)


@helper(counted=False)
def score(calibration: Record, rarity: float) -> float:
    """log10 of the normal rows between events in which some view is this rare."""
    farness = min(max((rarity - NEAR) / (FAR - NEAR), 0.0), 1.0)
    corrected = rarity - calibration.near_correction - farness * calibration.far_correction - MARGIN
    return float(max(corrected, 0.0) / math.log(10.0))


@helper(counted=False)
def calibrate(calibration: Record, rarity: float) -> None:
    """Learn the rarity of a row."""
    if calibration.rows % CLUSTER_ROWS == 0:
        keep = 1.0 - CLUSTER_ROWS / MEMORY
        calibration.near_clusters *= keep
        calibration.far_clusters *= keep
        calibration.exposure = keep * calibration.exposure + CLUSTER_ROWS
        claimed = calibration.exposure * math.exp(-NEAR)
        near = _bounded((calibration.near_clusters + NEAR_WEIGHT * NEAR_PRIOR) / (claimed + NEAR_WEIGHT))
        claimed *= near * math.exp(NEAR - FAR)
        far = _bounded((calibration.far_clusters + FAR_WEIGHT * FAR_PRIOR) / (claimed + FAR_WEIGHT))
        calibration.near_correction, calibration.far_correction = math.log(near), math.log(far)
    calibration.rows += 1
    if rarity > NEAR:
        calibration.near_clusters += calibration.rows - calibration.near_row > CLUSTER_ROWS
        calibration.near_row = calibration.rows
    if rarity > FAR:
        calibration.far_clusters += calibration.rows - calibration.far_row > CLUSTER_ROWS
        calibration.far_row = calibration.rows


@helper(counted=False)
def _bounded(ratio: float) -> float:
    return min(max(ratio, LEAST_RATIO), MOST_RATIO)
