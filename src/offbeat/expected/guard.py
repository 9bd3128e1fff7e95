"""The rule that keeps anomalies out of a forecaster, so that they leave no echo, without ever locking it out.

A model forecasts values less the guard's `OFFSET`, and learns only the errors that `admit` hands back.
"""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper

# After these entries come, for each phase of the season, the number of cycles in a row on which it was anomalous.
OFFSET, REACH, PATIENCE, RUN, RUN_TOTAL, PHASE, STREAKS = range(7)

NEW_HABIT = 2
"""What departs at the same phase for this many cycles in a row is part of the season."""


def new_guard(reach: float, patience: int, period: int) -> Floats:
    guard = np.zeros(STREAKS + period)
    guard[:RUN] = np.nan, reach, patience
    return guard


@helper(counted=False)
def admit(guard: Floats, error: float, spread: float) -> float:
    """The error to learn from, or NaN to treat the row as missing. Call it once for every row."""
    period, streak = guard.size - STREAKS, STREAKS + int(guard[PHASE])
    guard[PHASE] = guard[PHASE] + 1 if guard[PHASE] + 1 < period else 0
    if np.isnan(error):
        return error
    if abs(error) <= guard[REACH] * spread:
        guard[RUN] = guard[RUN_TOTAL] = guard[streak] = 0
        return error
    guard[RUN] += 1
    guard[RUN_TOTAL] += error
    guard[streak] += 1
    if guard[RUN] == guard[PATIENCE]:  # A lasting change: move the whole model to the new level at once.
        guard[OFFSET] += guard[RUN_TOTAL] / guard[RUN]
        return np.nan
    habit = guard[streak] >= NEW_HABIT and guard[RUN] < period
    return error if habit or guard[RUN] > guard[PATIENCE] else np.nan
