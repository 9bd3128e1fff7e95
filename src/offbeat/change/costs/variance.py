"""The cost of a constant mean and variance."""

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat.change.costs.mean import Mean
from offbeat.scale.quantiles import at_unit_scale, present
from offbeat.scale.zero import ARITHMETIC_SHARE, sigma


class Variance(Mean):
    """The rows times the log of their variance: twice the Gaussian's negative log-likelihood, up to a constant.

    It has no unit, so neither has its penalty. Equal values would fit infinitely well, so the variance of rounding
    to the data's own resolution is added.
    """

    min_size = 2

    def __init__(self, values: Floats, times: Ints) -> None:
        values = at_unit_scale(values)
        super().__init__(values, times)
        gaps = np.diff(np.unique(present(values)))
        gaps = gaps[gaps > ARITHMETIC_SHARE * sigma(values)]  # Values such as 0.3 and 0.1 + 0.2 are meant to be equal.
        resolution = np.quantile(gaps, 0.25) if len(gaps) else 1.0
        self.least_variance = max(resolution**2 / 12, np.finfo(np.float64).tiny)
        self.rounding /= self.least_variance

    def add(self, anchors: Ints, first: int, table: Floats) -> None:
        squares = np.zeros_like(table)
        super().add(anchors, first, squares)
        counts = np.abs(self.counts[first : first + table.shape[1]] - self.counts[anchors, None])
        table += counts * np.log1p(squares / (np.maximum(counts, 1) * self.least_variance))
