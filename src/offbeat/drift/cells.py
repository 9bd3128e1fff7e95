"""Passes over a long column, made in slabs that stay in the processor's cache. That keeps their cost per row level."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats, Ints

Cells = NDArray[np.uint8]
"""The bin or the category of each row."""
SLAB_VALUES = 2**15


def slabs(table: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views of successive rows."""
    rows = max(SLAB_VALUES * len(table) // max(table.size, 1), 1)
    return (table[first : first + rows] for first in range(0, len(table), rows))


def binned(values: Floats, edges: Floats) -> tuple[Cells, Ints]:
    """The number of edges that each value reaches, and the count of values in each such bin.

    For a few edges, a vectorised pass for each is several times quicker than a binary search.

    >>> binned(np.array([5.0, 0, 1, 7]), edges=np.array([1.0, 4]))
    (array([2, 0, 1, 2], dtype=uint8), array([1, 1, 2]))
    """
    bins, reaching = np.zeros(len(values), np.uint8), np.zeros(len(edges) + 2, np.int64)
    reaching[0] = len(values)
    for slab, own in zip(slabs(values), slabs(bins), strict=True):
        for index, edge in enumerate(edges.tolist(), start=1):
            reached = slab >= edge
            own += reached.view(np.uint8)
            reaching[index] += np.count_nonzero(reached)
    return bins, reaching[:-1] - reaching[1:]


def counts_by_block(blocks: Cells, size: int) -> Ints:
    """How often each of `size` cells occurs in each row of a table.

    >>> counts_by_block(np.array([[0, 0, 1], [1, 1, 1]], np.uint8), size=2).tolist()
    [[2, 1], [0, 3]]
    """
    counts = []
    for slab in slabs(blocks):
        places = slab + size * np.arange(len(slab))[:, None]
        counts.append(np.bincount(places.ravel(), minlength=size * len(slab)))
    return np.concatenate(counts).reshape(-1, size)


def without_missing(column: Floats) -> Floats:
    """The values that are there. This may be the column itself, so never write to it."""
    missing = np.isnan(column)
    return column[~missing] if missing.any() else column
