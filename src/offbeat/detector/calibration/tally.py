"""From the rarity of the rarest view to that of an event.

The views overlap, and real noise is wilder than its tails. So clusters of rare rows are counted at a near and a far
rarity, and compared with what was claimed. Both corrections are bounded, so a series full of incidents never goes deaf.
"""

import math

from offbeat.compiled import helper
from offbeat.records import Record, record

NEAR, FAR = 5.5, 8.5
NEAR_PRIOR = 6.0  # the clusters that the claim is worth
FAR_PRIOR = 3.0
LEAST_RATIO = 0.4
MOST_RATIO = 5.0
FAR_RATIO = 1.3  # that is expected of the far count
FURTHEST = 2.0  # the far correction goes on growing up to so many times itself
CAUTION = 1.5  # the rarity that a heavy tail loses, from `CAUTIOUS` on
CAUTIOUS = 8.5
CLUSTER_ROWS = 12  # rare rows this close together count once
MEMORY = 16_384.0  # rows

TALLY = record(rows=float, heaviness=float, counts=(float, 2), last=(int, 2), corrections=(float, 2))


@helper(counted=False)
def corrected(tally: Record, rarity: float) -> float:
    farness = min(max((rarity - NEAR) / (FAR - NEAR), 0.0), FURTHEST)
    # The heavier a tail, the less sure is its fit, and the error on the heavy side is the costlier.
    caution = CAUTION * tally.heaviness * min(max((rarity - CAUTIOUS) / 3, 0.0), 1.0)
    return float(rarity - tally.corrections[0] - farness * tally.corrections[1] - caution)


@helper(counted=False)
def count(tally: Record, rarity: float, row: int) -> None:
    for index in range(2):
        if rarity > (FAR if index else NEAR):
            tally.counts[index] += abs(row - tally.last[index]) > CLUSTER_ROWS
            tally.last[index] = row
    tally.rows += 1
    if row % CLUSTER_ROWS == 0:
        keep = min(MEMORY / tally.rows, 1.0)
        tally.rows, tally.counts[0], tally.counts[1] = keep * tally.rows, keep * tally.counts[0], keep * tally.counts[1]
        claimed = tally.rows * math.exp(-NEAR)
        near = min(max((tally.counts[0] + NEAR_PRIOR) / (claimed + NEAR_PRIOR), LEAST_RATIO), MOST_RATIO)
        claimed *= near * math.exp(NEAR - FAR)
        far = min(max((tally.counts[1] + FAR_RATIO * FAR_PRIOR) / (claimed + FAR_PRIOR), 1.0), MOST_RATIO)
        tally.corrections[0], tally.corrections[1] = math.log(near), math.log(far)
