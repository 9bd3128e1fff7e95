"""Averages and quantiles over rows, all of which skip missing values."""

import math

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel

SAMPLE_SIZE = 8192
GOLDEN_RATIO = (1 + 5**0.5) / 2


def moving_mean(values: Floats, reach: int) -> Floats:
    """The mean of the rows within `reach` of each row."""
    _moving_mean(values, reach, means := np.empty(len(values)))
    return means


@kernel
def _moving_mean(values: Floats, reach: int, means: Floats) -> None:
    rows = len(values)
    total, count = 0.0, 0
    for entering in range(rows + reach):
        if entering < rows and not np.isnan(values[entering]):
            total += values[entering]
            count += 1
        leaving = entering - 2 * reach - 1
        if leaving >= 0 and not np.isnan(values[leaving]):
            total -= values[leaving]
            count -= 1
        if entering >= reach:
            means[entering - reach] = total / count if count else np.nan


def running_sums(values: Floats) -> Floats:
    """The sum of the values before each row, and then of all."""
    sums = np.zeros(len(values) + 1)
    values.cumsum(out=sums[1:])
    return sums


def cells(values: Floats, width: int) -> Floats:
    """The values as rows of `width`, the last of them padded with NaN."""
    return np.concatenate([values, np.full(-len(values) % width, np.nan)]).reshape(-1, width)


def middles(table: Floats, trim: float = 0.5) -> Floats:
    """Each row's mean without its lowest and highest shares `trim`: by default, its median."""
    ordered = np.array(table, np.float64, order="C")
    ordered.sort()
    return _inner_means(ordered, trim)


@kernel
def _inner_means(ordered: Floats, trim: float) -> Floats:
    means = np.empty(len(ordered))
    for row in range(len(ordered)):
        count, total = ordered.shape[1], 0.0
        while count and np.isnan(ordered[row, count - 1]):
            count -= 1
        cut = max(min(int(count * trim), (count - 1) // 2), 0)
        for rank in range(cut, count - cut):
            total += ordered[row, rank]
        means[row] = total / (count - 2 * cut)
    return means


def median(values: Floats) -> float:
    """The median of the values that are present, or 0."""
    return quantile(values, 0.5)


def quantile(values: Floats, share: float) -> float:
    """A quantile of the values that are present, or 0."""
    return quantiles(values, (share,))[0]


def quantiles(values: Floats, shares: tuple[float, ...]) -> list[float]:
    """Quantiles of the values that are present, or zeros. For short arrays it is many times quicker than NumPy's."""
    ordered = values.flatten()
    ordered.sort()
    count = len(ordered)
    if count and math.isnan(ordered[-1]):
        count = int(ordered.searchsorted(np.nan))
    found = []
    for share in shares if count else ():
        below, part = divmod(share * (count - 1), 1)
        found.append(float(ordered[int(below)] * (1 - part) + ordered[int(below) + (part > 0)] * part))
    return found or [0.0] * len(shares)


def sampled(values: Floats) -> Floats:
    """Enough of the values for a central quantile, spread over all rows and all phases."""
    return values if len(values) <= 2 * SAMPLE_SIZE else values.take(scattered(len(values), SAMPLE_SIZE))


@kernel
def scattered(rows: int, count: int) -> Ints:
    """One row from each of `count` equal parts. The golden ratio moves it about, so that no season aliases."""
    chosen = np.empty(min(rows, count), np.int64)
    for part in range(len(chosen)):
        turns = part * GOLDEN_RATIO
        chosen[part] = int((part + (turns - int(turns))) * (rows / count)) if rows > count else part
    return chosen


def autocorrelation(values: Floats) -> float:
    """The correlation of each value with the one before, unswayed by a few wild ones."""
    present = values[~np.isnan(values)]
    centre = median(sampled(present))
    limit = 2 * quantile(np.abs(sampled(present) - centre), 0.95)
    bounded = present.clip(centre - limit, centre + limit, out=present)
    whole = variance(bounded, np.inf) if len(bounded) > 2 else 0.0
    return 1 - variance(bounded[1:] - bounded[:-1], np.inf) / (2 * whole) if whole > 0 else 0.0


@kernel(fastmath={"reassoc"})
def variance(values: Floats, ceiling: float) -> float:
    """That of the values cut off at `ceiling`, without the copies or the fixed cost of `np.var`."""
    total, squares = 0.0, 0.0
    for row in range(len(values)):
        total += min(values[row], ceiling)
    for row in range(len(values)):
        squares += (min(values[row], ceiling) - total / len(values)) ** 2
    return squares / len(values)


@kernel(fastmath={"reassoc"})
def distance(values: Floats, others: Floats) -> float:
    """The sum of the absolute differences, where both are present."""
    total = 0.0
    for row in range(len(values)):
        difference = abs(values[row] - others[row])
        total += 0.0 if np.isnan(difference) else difference
    return total


def whiteness(values: Floats) -> float:
    """1 if each value is independent of the one before, and near 0 if they move together."""
    return 1 - max(autocorrelation(values), 0.0)


def bridged(values: Floats) -> Floats:
    """The values with straight lines across what is missing, or zeros if all are."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    if missing.all():
        return np.zeros(len(values))
    filled = values.copy()
    filled[missing] = np.interp(np.flatnonzero(missing), np.flatnonzero(~missing), values[~missing])
    return filled
