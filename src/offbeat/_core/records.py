"""What the kernels pass to one another: the settings, and one record for each row."""

import json
import math
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

Record = Any
"""One element of a structured array. Kernels read and write its fields as attributes."""
Records = np.ndarray[Any, np.dtype[np.void]]

NEVER, FOREVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max
MAX_PERIODS = 4


class Status(IntEnum):
    """A row's status as kernels and arrays hold it. The tables show the name, in lower case."""

    NORMAL = 0
    ANOMALOUS = 1
    WARMING_UP = 2
    MISSING = 3
    IGNORED = 4
    LATE = 5


NORMAL, ANOMALOUS, WARMING_UP = int(Status.NORMAL), int(Status.ANOMALOUS), int(Status.WARMING_UP)
MISSING, IGNORED, LATE = int(Status.MISSING), int(Status.IGNORED), int(Status.LATE)


def record(**fields: Any) -> np.dtype[np.void]:
    """A structured type. All zeros is the state of a series that has seen nothing.

    >>> record(level=float, recent=("f4", 3)).itemsize
    24
    """
    return np.dtype(list(fields.items()), align=True)


def as_bytes(records: np.ndarray) -> np.ndarray:
    """One row of bytes for each row. NumPy copies nested records field by field, a hundred times more slowly."""
    return records.view(np.uint8).reshape(len(records), records.itemsize * math.prod(records.shape[1:]))


@cache
def described(dtype: np.dtype[Any]) -> str:
    """Where each field of a type lies, by name, as JSON."""
    return json.dumps([dtype_to_descr(dtype.base), dtype.shape], separators=(",", ":"))


def from_bytes(content: np.ndarray, description: str, dtype: np.dtype[Any]) -> np.ndarray:
    """Rows of bytes, saved as `described` says, in today's type. A field that is new is zero.

    >>> old, new = record(rows=int, level=float), record(level=float, slope=float)
    >>> from_bytes(as_bytes(np.array([(3, 0.5)], old)), described(old), new).tolist()
    [(0.5, 0.0)]
    """
    if description == described(dtype):
        return content.reshape(-1).view(dtype.base).reshape(len(content), *dtype.shape)
    fields, shape = json.loads(description)
    saved = content.reshape(-1).view(descr_to_dtype(fields)).reshape(len(content), *shape)
    copy_fields(saved, converted := np.zeros(len(content), dtype))
    return converted


def copy_fields(source: np.ndarray, target: np.ndarray) -> None:
    """Copy the fields that have the same name and shape in both."""
    if target.dtype.names is None or source.dtype.names is None:
        if source.shape == target.shape and source.dtype.names == target.dtype.names:
            target[...] = source
        return
    for name in set(source.dtype.names) & set(target.dtype.names):
        copy_fields(source[name], target[name])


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
    min_ticks=int,  # an event is reported once it has lasted both of these
    min_rows=int,
    reference_rows=int,  # the reference ends at one of these two, and the other is FOREVER
    reference_tick=int,
    uses_calendar=bool,  # offers the calendar's seasons
    chooses=bool,  # may change its transform
    foresees=bool,  # looks back over a whole series, so later cycles vote too
    dilution=float,  # the natural logarithm of the channels that share the budget
    seed_rows=int,  # 0 for the default, as the next
    ripe_rows=int,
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
    implied=float,  # by the series' drivers or peers, if `is_implied`, and the sigma of that
    vagueness=float,
    state=int,  # a code for its drivers' flags and categories, such as whether a machine runs
    threshold=float,
    skew=int,  # of the true time from the tick, where a grid has evened that out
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
    slow=float,  # the slow forecast
    departure="f4",  # from that, in its sigmas; and from the fast one
    surprise="f4",
    verdict="f4",  # the row scorer's own
    status="i1",
    # Flags, last so that they pack.
    holiday=bool,
    is_implied=bool,
    is_ignored=bool,  # it lies in an ignored range
    is_routine=bool,
    rehearsal=bool,  # to be learned without being judged
    probe=bool,  # not a row at all: `now`, asking whether the series has gone silent
    unpaced=bool,  # the step is not known yet
    stray=bool,  # too far ahead to be judged
    in_gap=bool,
    gap_over=bool,
    restart=bool,  # the values are of another kind from here on
)
VERDICT = ("expected", "lower", "upper", "score")
