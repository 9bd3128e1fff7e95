"""What each regime between changes is like, and how it differs from the one before."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core import reasons
from offbeat._core.arrays import as_floats
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat.change.pieces import Pieces

_PLAIN_SHARE = 0.25
"""Of the noise's variance: what a step of one standard deviation explains. More is named even if the noise changed."""
_CHANCE = 9.0
"""Twice the log of a likelihood ratio: a difference of three standard errors."""


class Regime(NamedTuple):
    """One segment between changes, from row `start` up to row `stop`."""

    start: int
    stop: int
    """The row after its last."""
    rows: int
    """Those that hold a value."""
    mean: float
    slope: float
    """Per row."""
    noise: float
    """The standard deviation about the mean, or about the line."""
    reason: str
    """The greatest difference from the regime before. Empty for the first, or if it is within chance."""


def regimes(x: ArrayLike, changes: Sequence[int], *, sloped: bool = False) -> list[Regime]:
    """Describe the segments between the changes of one series.

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    changes
        The first row of each new segment, in order.
    sloped
        Describe each segment as a straight line, and not as flat.

    Returns
    -------
    list[Regime]
        One for each segment, with its `mean`, `slope`, `noise`, and the `reason` that sets it apart from the one
        before.

    Examples
    --------
    >>> [(regime.start, regime.mean, regime.reason) for regime in regimes([9, 11, 10, 4, 6, 5], [3])]
    [(0, 10.0, ''), (3, 5.0, 'level fell from 10 to 5')]
    """
    values = as_floats(x)
    changes = [whole(change, "Each change", 0) for change in changes]
    edges = list(pairwise([0, *changes, len(values)]))
    if any(start >= stop for start, stop in edges):
        raise OffbeatError(f"changes must be rising row numbers within the {len(values):,} rows of x.")
    pieces = Pieces(values, changes, sloped=sloped)
    columns = zip(pieces.counts.tolist(), pieces.means.tolist(), pieces.slopes.tolist(), strict=True)
    return [
        Regime(start, stop, *fitted, float(np.sqrt(pieces.variances[index])), _reason(pieces, index, start))
        for index, ((start, stop), fitted) in enumerate(zip(edges, columns, strict=True))
    ]


def _reason(pieces: Pieces, index: int, start: int) -> str:
    pair = slice(index - 1, index + 1)
    counts, slopes, variances = pieces.counts[pair], pieces.slopes[pair], pieces.variances[pair]
    if index == 0 or not counts.all():
        return ""
    levels = pieces.means[pair] + slopes * (start - 0.5 - pieces.centres[pair])
    # Each change as the mean square that it explains. A line's end is four times as uncertain as a mean.
    jump = np.ptp(levels) ** 2 / np.sum(1 / counts) / (4 if slopes.any() else 1) / counts.sum()
    bend = np.ptp(slopes) ** 2 / np.sum(12 / counts.astype(float) ** 3) / counts.sum()
    pooled = np.average(variances, weights=counts)
    if pooled > 0 and (share := max(jump, bend) / pooled) < _PLAIN_SHARE:
        spreads = np.where(counts > 2, variances / pooled, 1.0).clip(np.finfo(float).tiny)
        by_noise, by_line = -np.average(np.log(spreads), weights=counts), np.log1p(share)
        if max(by_noise, by_line) * counts.sum() < _CHANCE:
            return ""
        if by_noise > by_line:
            return reasons.change("noise", *np.sqrt(variances))
    if bend > jump:
        return reasons.change("trend", *slopes) + " a row"
    return reasons.change("level", *levels) if jump else ""
