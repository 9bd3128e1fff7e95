"""Each window's distance to the most similar other window, at a cost that is linear in the rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel
from offbeat._core.lanes import WIDTH, aligned, larger, larger_outside, load, plus, store, tag_alike, times_plus
from offbeat._core.smoothing import moving_mean, scattered
from offbeat.detector.scores.windows.descriptions import Points, stride_of

SAMPLE_WINDOWS = 1024
"""Every window is compared with this many. Whatever is common has a match among them."""
INDEX_BITS = 15
"""The windows that found no good match are compared again, with up to 2 ** INDEX_BITS."""
SECOND_LOOKS = 512
SECOND_LOOK_SHARE = 0.02
WINDOWS_AT_ONCE = 16_384
LOOSENESS_DAMPING, LEAST_LOOSENESS = 0.6, 1e-3
"""Keep a neighbour that happens to have a perfect match from inflating the ratio."""
INDEX_MASK = (1 << INDEX_BITS) - 1


@dataclass(frozen=True)
class Search:
    """Windows of one length and description."""

    length: int
    count: int
    """The windows to be scored start at row 0, and `STEPS` times per length."""
    describe: Callable[[Ints], Points]

    def nearest(self, candidates: Ints, sample: int = SAMPLE_WINDOWS, only: Ints | None = None) -> tuple[Floats, Ints]:
        """The distance to the nearest of `sample` of the candidates that does not overlap, and where that starts."""
        count, others = self.count if only is None else len(only), candidates[scattered(len(candidates), sample)]
        described = self.describe(others)
        block = aligned((described.shape[1] + 1) * WIDTH, np.float32)
        distances, neighbours = np.empty(count), np.empty(count, np.int64)
        for first in range(0, count, WINDOWS_AT_ONCE):
            some = slice(first, min(first + WINDOWS_AT_ONCE, count))
            starts = (np.arange(some.start, some.stop) if only is None else only[some]) * stride_of(self.length)
            points = self.describe(starts)
            _nearest(points, starts, described, others, self.length, block, distances[some], neighbours[some])
        return distances, neighbours

    def distances(self, candidates: Ints) -> tuple[Floats, Floats]:
        """How uncommon each window is, and how unique.

        The first is the distance to a sample. The second looks harder, and is divided by the neighbour's own
        distance: a loose match means little among windows that all match loosely (Breunig et al., 2000).
        """
        uncommon, neighbour = self.nearest(candidates)
        unique = uncommon.copy()
        looks = max(SECOND_LOOKS, int(SECOND_LOOK_SHARE * len(unique)))
        if len(candidates) > SAMPLE_WINDOWS:
            worst = np.sort(np.argpartition(uncommon, max(len(unique) - looks, 0))[-looks:])
            unique[worst], neighbour[worst] = self.nearest(candidates, INDEX_MASK + 1, worst)
        neighbour //= stride_of(self.length)
        own = moving_mean(uncommon, 1).take(neighbour, mode="clip")
        own += LOOSENESS_DAMPING * own.sum() / len(own) + LEAST_LOOSENESS
        return uncommon, np.divide(unique, own, out=unique)


@kernel
def _nearest(
    points: Points,
    starts: Ints,
    others: Points,
    other_starts: Ints,
    length: int,
    block: Points,
    distances: Floats,
    neighbours: Ints,
) -> None:
    """`block` is room for `WIDTH` points and their squares, axis by axis. `starts` must ascend.

    Nearness is minus the squared distance, with the neighbour's index in its lowest bits, so one maximum finds both.
    """
    axes, last = points.shape[1], len(others) - 1
    mask, overlapping = np.int32(INDEX_MASK), np.int32(2 * length - 1)
    squares = np.empty(len(others), np.float32)
    for other in range(len(others)):
        square = np.float32(0)
        for axis in range(axes):
            square -= others[other, axis] * others[other, axis]
        squares[other] = square
    block_starts, best = np.empty(WIDTH, np.int32), np.empty(WIDTH, np.float32)
    for top in range(0, len(points), WIDTH):
        for lane in range(WIDTH):
            point, square = min(top + lane, len(points) - 1), np.float32(0)
            for axis in range(axes):
                block[axis * WIDTH + lane] = 2 * points[point, axis]
                square -= points[point, axis] * points[point, axis]
            block[axes * WIDTH + lane], block_starts[lane], best[lane] = square, starts[point], -np.inf
        found, earliest, latest = load(best, 0), starts[top] - length, block_starts[-1] + length
        # Two others at a time share each load of the block. Three would not fit into the registers of AVX2.
        for index in range(0, len(others), 2):
            one, two = np.uint64(index), np.uint64(min(index + 1, last))
            own = load(block, axes * WIDTH)
            to_one, to_two = plus(own, squares[one]), plus(own, squares[two])
            for axis in range(axes):
                column = load(block, axis * WIDTH)
                to_one = times_plus(column, others[one, axis], to_one)
                to_two = times_plus(column, others[two, axis], to_two)
            for which, nearness in ((one, to_one), (two, to_two)):
                rival, start = tag_alike(nearness, mask, np.int32(which)), other_starts[which]
                if earliest < start < latest:
                    found = larger_outside(
                        found, rival, load(block_starts, 0), np.int32(start - length + 1), overlapping
                    )
                else:
                    found = larger(found, rival)
        store(best, 0, found)
        for lane in range(min(WIDTH, len(points) - top)):
            bits = np.float32(best[lane]).view(np.int32)
            square = -np.int32(bits & ~mask).view(np.float32)
            # Rounding can take an exact match a little below zero. Infinity means that all others overlap.
            distances[top + lane] = np.sqrt(np.float64(square)) if 0 < square < np.inf else 0.0
            neighbours[top + lane] = other_starts[bits & mask]
