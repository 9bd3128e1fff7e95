"""What the kernels pass to one another: the settings, and one record for each row."""

from typing import Any

import numpy as np

from offbeat.events import Status

Record = Any
"""One element of a structured array. Kernels read and write its fields as attributes."""
Records = np.ndarray[Any, np.dtype[np.void]]

NEVER, FOREVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max
MAX_PERIODS = 4

NORMAL, ANOMALOUS, WARMING_UP = int(Status.NORMAL), int(Status.ANOMALOUS), int(Status.WARMING_UP)
MISSING, IGNORED, LATE = int(Status.MISSING), int(Status.IGNORED), int(Status.LATE)


def record(**fields: Any) -> np.dtype[np.void]:
    """A structured type. All zeros is the state of a series that has seen nothing.

    >>> record(level=float, recent=("f4", 3)).itemsize
    24
    """
    return np.dtype(list(fields.items()), align=True)


SETTINGS = record(
    dated=bool,  # ticks are microseconds
    numbered=bool,  # ticks are plain numbers from a column, such as years
    fills_absent=bool,  # absent rows are zeros
    finds_periods=bool,
    holds=bool,  # a change stays open until it is accepted
    rises=bool,  # the directions that raise events
    falls=bool,
    min_change=float,
    min_share=float,
    reference_rows=int,  # the reference ends at one of these two, and the other is FOREVER
    reference_tick=int,
    now=int,  # the latest time that the caller has vouched for
    period_rows=(float, MAX_PERIODS),  # each given period is in one of these two; 0 where unused
    period_ticks=(float, MAX_PERIODS),
)

ROW = record(
    # What came in.
    series=int,
    tick=int,
    offset=int,  # of the wall clock from the tick
    value=float,
    threshold=float,
    excused=int,  # the ticks up to this one that lie in ignored ranges
    # What the clock found.
    step=int,
    absent=int,  # the rows to be read as zero before this one
    gap_start=int,  # of the gap that this row finds going on or over, if `in_gap`
    gap_end=int,
    spacing=float,  # the mean steps between values, by which a counter tells an absence
    total=float,  # for a counter, its reading; `value` is then its rise per step
    before=float,  # the reading from which that was measured
    elapsed=float,  # the steps since; 0 for anything but a counter
    # The verdict.
    expected=float,
    lower=float,
    upper=float,
    score=float,
    status="i1",
    # Flags, last so that they pack.
    holiday=bool,
    probe=bool,  # not a row at all: `now`, asking whether the series has gone silent
    unpaced=bool,  # the step is not known yet
    stray=bool,  # too far ahead to be judged
    in_gap=bool,
    gap_over=bool,
    restart=bool,  # the values are of another kind from here on
)
VERDICT = ("expected", "lower", "upper", "score")
