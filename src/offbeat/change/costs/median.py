"""The robust cost of a constant median."""

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat.change.costs.base import Cost, centred
from offbeat.change.costs.wide import PRECISION, Wide, between, cross, running_products


class Median(Cost):
    """The sum of absolute deviations from the segment's median.

    A wavelet matrix (Claude and Navarro, 2012) finds any segment's median, and the sum of the values below it, in
    O(log n). It holds the values once for each bit of their ranks, partitioned by the bits above.
    """

    def __init__(self, values: Floats, times: Ints) -> None:
        deviations, weights = centred(values)
        self.positions = np.append(0, np.cumsum(weights)).astype(np.int64)
        deviations = deviations[weights > 0]
        self.totals = running_products(deviations, np.ones(len(deviations)))
        self.rounding = PRECISION * float(np.abs(deviations).sum())
        distinct, ranks = np.unique(deviations, return_inverse=True)
        bits = len(distinct).bit_length()
        self.low_counts = np.zeros((bits, len(ranks) + 1), dtype=np.int32)
        self.low_sums = np.empty((bits, 2, len(ranks) + 1))
        for level in range(bits):
            low = (ranks >> (bits - 1 - level)) % 2 == 0
            self.low_counts[level, 1:] = np.cumsum(low)
            self.low_sums[level] = running_products(distinct[ranks], low.astype(np.float64))
            ranks = np.concatenate([ranks[low], ranks[~low]])
        self.bottom = distinct[ranks]

    def add(self, anchors: Ints, first: int, table: Floats) -> None:
        starts, stops = self.positions[anchors], self.positions[first : first + table.shape[1]]
        _add_absolute_deviations(self.totals, self.low_counts, self.low_sums, self.bottom, starts, stops, table)


@kernel
def _add_absolute_deviations(
    totals: Floats, low_counts: np.ndarray, low_sums: Floats, bottom: Floats, starts: Ints, stops: Ints, table: Floats
) -> None:
    for index in range(len(starts)):
        for column in range(len(stops)):
            start, stop = min(starts[index], stops[column]), max(starts[index], stops[column])
            count = stop - start
            if count < 2:
                continue
            # The cost is the upper half less the lower half: the total, less twice the lower half, less a middle value.
            cost = between(totals, start, stop)
            wanted = count // 2
            for level in range(len(low_counts)):
                low_before, low_until = low_counts[level, start], low_counts[level, stop]
                if wanted < low_until - low_before:
                    start, stop = low_before, low_until
                else:
                    cost = _less(cost, 2.0, between(low_sums[level], start, stop))
                    wanted -= low_until - low_before
                    all_low = low_counts[level, -1]
                    start, stop = all_low + start - low_before, all_low + stop - low_until
            table[index, column] += _less(cost, 2.0 * wanted + count % 2, (bottom[start], 0.0))[0]


@helper
def _less(total: Wide, multiple: float, part: Wide) -> Wide:
    return cross(total, (1.0, 0.0), part, (multiple, 0.0))
