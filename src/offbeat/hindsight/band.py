"""The band of usual values."""

import numpy as np

from offbeat.arrays import Floats
from offbeat.hindsight.tail import Tail, peak_rows

EVIDENCE_PER_SIGMA = 6.0
"""About what a lone residual adds to the evidence in plain noise, which puts it on the scale that `Tail` expects."""
CAUTION = 0.3
"""The two sides share the budget."""


def band_edge(z: Floats, side: int, threshold: float) -> float:
    """The residual, in sigmas towards `side`, that a lone row passes as seldom as the budget allows."""
    outward = side * EVIDENCE_PER_SIGMA * z
    outward.clip(min=0, out=outward)
    tail = Tail.fit(outward[peak_rows(outward)], int(np.count_nonzero(~np.isnan(z))))
    return side * tail.level(threshold + CAUTION) / EVIDENCE_PER_SIGMA
