"""What the matrix profile needs to know of each window.

The covariance of windows i and j follows from that of i - 1 and j - 1 by adding
swing[i] * drift[j] + drift[i] * swing[j] (Zimmerman et al., 2019). Every term is computed from differences within
its own window, so an offset costs no precision.
"""

import math
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Flags, Floats
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat._core.errors import OffbeatError

UNMATCHED = -8.0
"""Below any similarity. A similarity is a correlation less 1, so that close matches keep their precision."""

MAX_PAIRS = 8e12
"""Those of a self-join of four million rows, which takes minutes. Ten times the rows would take most of a day."""

# A running covariance keeps the rounding error of the loudest window that it has passed. So it is computed afresh
# once windows are this many times quieter, and after a run of windows long enough to make that cheap.
_QUIETER = 256.0
_RUN, _RUN_PER_ROW = 8192, 16


class Windows(NamedTuple):
    """One entry per window, but for `values`."""

    values: Floats
    """The series, with the last value seen in place of each missing one."""
    lift: Floats
    """The window's mean less its first value."""
    scale: Floats
    """One over the norm of the centred window. NaN if it is flat or incomplete, so that it matches nothing."""
    swing: Floats
    drift: Floats
    fresh: Flags
    """Where covariances are computed afresh. Swing and drift are 0 there."""
    flat: Flags


def check_window(window: int, **series: Floats) -> int:
    """The window as an int, if it is long enough to have a shape and fits in each named series."""
    window = whole(window, "window", least=3)
    for name, values in series.items():
        if len(values) < window:
            raise OffbeatError(f"window is {window} rows, but {name} has only {len(values)}.")
    return window


def check_work(pairs: int, advice: str) -> None:
    """Refuse a job that would pair so many windows with each other, or with the rows in them."""
    if pairs > MAX_PAIRS:
        raise OffbeatError(f"This would take {pairs:.2g} comparisons, and the limit is {MAX_PAIRS:.0g}; {advice}.")


def blank_windows(values: Floats, count: int) -> Windows:
    """`count` windows that match nothing."""
    lift, swing, drift = np.zeros((3, count))
    fresh, flat = np.zeros((2, count), dtype=np.bool_)
    return Windows(values, lift, np.full(count, np.nan), swing, drift, fresh, flat)


def new_memory() -> Floats:
    """What `describe` carries from row to row: the loudest norm and the windows since a fresh one; the rows in hand."""
    return np.array([0.0, np.inf, 0.0])


@kernel(fastmath={"contract", "reassoc"})
def _moments(rows: Floats) -> tuple[float, float]:
    """The mean less the first value, and the norm about the mean."""
    total = squares = 0.0
    for row in range(len(rows)):
        step = rows[row] - rows[0]
        total += step
        squares += step * step
    # The first value is itself one of the rows, so this difference loses no more than a factor of their number.
    return total / len(rows), math.sqrt(squares - total * total / len(rows))


@kernel
def describe(windows: Windows, window: int, first_row: int, memory: Floats) -> None:
    """Fill in the missing values from `first_row` on, and the blank windows that end on those rows."""
    values, lift = windows.values, windows.lift
    loudest, age, in_hand = memory[0], memory[1], memory[2]
    for row in range(first_row, len(values)):
        in_hand += 1
        if math.isnan(values[row]):
            values[row] = values[row - 1] if row else 0.0
            in_hand = 0.0
        start = row - window + 1
        if start < 0:
            continue
        lift[start], norm = _moments(values[start : row + 1])
        usable = in_hand >= window and 0 < norm < math.inf
        windows.flat[start] = in_hand >= window and norm == 0
        if usable:
            windows.scale[start] = 1 / norm
        if age >= max(_RUN, _RUN_PER_ROW * window) or (usable and norm * _QUIETER < loudest):
            windows.fresh[start] = True
            loudest = age = 0.0
        else:
            windows.swing[start] = (values[row] - values[start - 1]) / 2
            windows.drift[start] = (values[row] - values[start]) - lift[start] - lift[start - 1]
        loudest = max(loudest, norm) if norm < math.inf else math.inf
        age += 1
    memory[0], memory[1], memory[2] = loudest, age, in_hand


@kernel(fastmath={"contract", "reassoc"})
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for row in range(len(a)):
        total += a[row] * (b[row] - b[0])
    return total


@kernel
def covariances(one: Windows, start: int, others: Windows, first: int, window: int, out: Floats) -> None:
    """The covariance, times `window`, of one window with each of the others from `first` on."""
    centred = np.empty(window)
    for row in range(window):
        centred[row] = (one.values[start + row] - one.values[start]) - one.lift[start]
    for index in range(len(out)):
        out[index] = _dot(centred, others.values[first + index : first + index + window])
