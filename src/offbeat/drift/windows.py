"""Cutting a table into the stretches that are compared."""

from itertools import pairwise
from typing import Any

import numpy as np

from offbeat._core import durations
from offbeat._core.errors import OffbeatError
from offbeat.drift.sides import Side

MOST_WINDOWS = 1000
USUAL_WINDOWS = 30
"""By default a window is the shortest of CALENDAR that gives at most this many, or else a tenth of the rows."""
CALENDAR = (durations.MINUTE, durations.HOUR, durations.DAY, durations.WEEK, durations.MONTH, durations.YEAR)
FEWEST_WINDOWS = 4
FEWEST_PER_WINDOW = 30
"""In a window that was not asked for."""


def split(whole: Side, reference: Any, window: int | str | None) -> tuple[Side, Side, int | str]:
    """One table as a reference and the rest, and the window: the reference is the first unless it is given."""
    window = window or _usual_window(whole)
    if reference is None:
        # The first window of the calendar may hold only its last moments, so the reference is a whole length.
        length = _length(window, whole)
        cut = length if isinstance(window, int) else int(np.searchsorted(whole.ticks, whole.ticks[0] + length))
        starts = [part.start for part in cut_up(whole, window)]
        cut = next((start for start in starts if start >= 0.5 * cut and start), len(whole.ticks))
    else:
        from offbeat.preprocess.layout import Grid  # late, as it loads Numba
        from offbeat.preprocess.settings import reference_rows

        cut = reference_rows(reference, Grid(whole.clock, 1, whole.ticks, np.empty(0)))
    if not 0 < cut < len(whole.ticks):
        raise OffbeatError(
            f"The reference takes {cut:,} of the {len(whole.ticks):,} rows, so there is nothing to compare."
        )
    return whole.part(0, cut), whole.part(cut), window


def cut_up(side: Side, window: int | str | None) -> list[slice]:
    """So many rows at a time, or the calendar's own days, weeks or months. Empty windows are left out."""
    rows = len(side.ticks)
    if window is None:
        return [slice(0, rows)]
    length = _length(window, side)
    if isinstance(window, int):
        numbers = np.arange(rows) // length
    elif length % durations.MONTH == 0:
        months = side.clock.local(side.ticks).astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
        numbers = months // (length // durations.MONTH)
    else:
        to_monday = 3 * durations.DAY if length % durations.WEEK == 0 else 0  # 1970 began on a Thursday
        numbers = np.maximum.accumulate((side.clock.local(side.ticks) + to_monday) // length)
    edges = np.flatnonzero(np.diff(numbers)) + 1
    if len(edges) >= MOST_WINDOWS:
        raise OffbeatError(f"That gives {len(edges) + 1:,} windows, and the limit is {MOST_WINDOWS:,}: lengthen them.")
    return [slice(first, stop) for first, stop in pairwise([0, *edges.tolist(), rows])]


def settled_window(window: object) -> int | str | None:
    """Rows as a number, and a duration as text."""
    if isinstance(window, str) and not window.strip().isdecimal():
        durations.parse(window)
        return window
    if window is not None and (not isinstance(window, str | int | np.integer) or int(window) < 2):
        raise OffbeatError(f"window must be at least 2 rows, or a duration such as '1d', not {window!r}.")
    return None if window is None else int(window)


def _length(window: int | str, side: Side) -> int:
    if isinstance(window, str) and side.clock.kind != "time":
        raise OffbeatError(
            f"The window {window!r} needs dates or timestamps: name them in time (--time), or give it in rows."
        )
    return window if isinstance(window, int) else durations.parse(window)


def _usual_window(side: Side) -> int | str:
    rows, span = len(side.ticks), int(side.ticks[-1] - side.ticks[0])
    for length in CALENDAR if side.clock.kind == "time" else ():
        if FEWEST_WINDOWS <= span / length <= min(USUAL_WINDOWS, rows / FEWEST_PER_WINDOW):
            return durations.describe(length)
    return max(-(-rows // 10), min(FEWEST_PER_WINDOW, rows // 2), 2)
