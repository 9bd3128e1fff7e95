"""By how much accepted changes have scaled the seasons. A few rows cannot tell, so the doubt is kept too."""

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record

LEAST_GAIN, MOST_GAIN = -0.95, 2.0
SETTLED = 1e-5  # the doubt below which the seasons' own learning takes over

SWING = record(gain=float, doubt=float, pivot=float, height=float)
"""The share that is added to the seasons, and its variance; where it adds nothing, and the row's height above that."""


@helper(counted=False)
def swung(swing: Record, seasonal: float) -> float:
    """What it adds where the seasons add so much to the level."""
    return float(swing.gain * (seasonal - swing.pivot))


@helper(counted=False)
def add_gain(swing: Record, gain: float) -> None:
    """The seasons learn from what the gain leaves of a row. Outside these bounds, the two would chase each other."""
    swing.gain = min(max(swing.gain + gain, LEAST_GAIN), MOST_GAIN)


@helper(counted=False)
def learn_swing(swing: Record, error: float, variance: float) -> None:
    """One step of a Kalman filter, from the slow forecast's error and its usual variance."""
    share = swing.doubt * swing.height / (swing.doubt * swing.height**2 + variance)
    add_gain(swing, share * error)
    swing.doubt *= 1 - share * swing.height
    swing.doubt *= swing.doubt > SETTLED
