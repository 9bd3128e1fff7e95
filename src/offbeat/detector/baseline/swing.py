"""By how much accepted changes have scaled the seasons. A few rows cannot tell, so the doubt is kept too."""

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record

SETTLED = 1e-5  # the doubt below which the seasons' own learning takes over

SWING = record(gain=float, doubt=float, pivot=float, height=float)
"""The share that is added to the seasons, and its variance; where it adds nothing, and the row's height above that."""


@helper(counted=False)
def swung(swing: Record, seasonal: float) -> float:
    """What it adds where the seasons add so much to the level."""
    return float(swing.gain * (seasonal - swing.pivot))


@helper(counted=False)
def learn_swing(swing: Record, error: float, variance: float) -> None:
    """One step of a Kalman filter, from the slow forecast's error and its usual variance."""
    share = swing.doubt * swing.height / (swing.doubt * swing.height**2 + variance)
    swing.gain += share * error
    swing.doubt *= 1 - share * swing.height
    swing.doubt *= swing.doubt > SETTLED
