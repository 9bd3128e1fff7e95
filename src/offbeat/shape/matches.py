"""From each window's best similarity to its exact distance."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import kernel
from offbeat.shape.windows import UNMATCHED, Windows


class Profile(NamedTuple):
    """For each window, the z-normalised distance to its nearest neighbour, and where that is."""

    distance: Floats
    """From 0 to 2 sqrt(window). NaN if the window has a missing value, or nothing to be compared with."""
    neighbour: Ints
    """The first row of the nearest window, or -1."""


def tag_mask(count: int) -> int:
    """The low bits that can number `count` windows."""
    return (1 << count.bit_length()) - 1


def untag(similarity: Floats, mask: int) -> Ints:
    return np.where(similarity > UNMATCHED, similarity.view(np.int64) & mask, -1)


def measure(
    own: Windows, first: int, others: Windows, neighbour: Ints, window: int, eligible: Callable[[Flags], Ints]
) -> Profile:
    """The profile of the windows from `first` on, given each one's nearest neighbour that is not flat.

    `eligible` names, for each of those windows, one of the flagged others that it may match, or -1.
    """
    distance = np.full(len(neighbour), np.nan)
    _distances(own, first, others, neighbour, np.empty(window), distance)
    rows = slice(first, first + len(neighbour))
    flat, shaped = own.flat[rows], ~np.isnan(own.scale[rows])
    if flat.any() or others.flat.any():
        # A flat window normalises to zeros, which lie sqrt(window) from any shape.
        apart, any_flat = math.sqrt(window), eligible(others.flat)
        offers = [(shaped, any_flat, apart), (flat, eligible(~np.isnan(others.scale)), apart), (flat, any_flat, 0.0)]
        for takers, partner, offered in offers:
            better = takers & (partner >= 0) & ~(distance <= offered)
            distance[better], neighbour[better] = offered, partner[better]
    return Profile(distance, neighbour)


@kernel
def _distances(own: Windows, first: int, others: Windows, neighbours: Ints, gaps: Floats, out: Floats) -> None:
    window = len(gaps)
    for index in range(len(neighbours)):
        i, j = first + index, neighbours[index]
        if j < 0:
            continue
        a, b = own.values[i : i + window], others.values[j : j + window]
        a_lift, a_scale, b_lift, b_scale = own.lift[i], own.scale[i], others.lift[j], others.scale[j]
        a_first, b_first = a[0], b[0]
        for row in range(window):
            gaps[row] = ((a[row] - a_first) - a_lift) * a_scale - ((b[row] - b_first) - b_lift) * b_scale
        out[index] = math.sqrt(window * _sum_of_squares(gaps))


@kernel(fastmath={"contract", "reassoc"})
def _sum_of_squares(gaps: Floats) -> float:
    """Apart from its caller, whose subtractions must not be reordered."""
    total = 0.0
    for row in range(len(gaps)):
        total += gaps[row] * gaps[row]
    return total
