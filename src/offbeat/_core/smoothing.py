"""Averages and robust lines over rows, all of which skip missing values."""

from statistics import NormalDist

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import kernel

CELLS_PER_WINDOW = 15
"""A slow level is fitted to this many cells per window: enough for a median, and few enough to cost nothing."""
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
    count = int(ordered.searchsorted(np.nan))
    found = []
    for share in shares if count else ():
        below, part = divmod(share * (count - 1), 1)
        found.append(float(ordered[int(below)] * (1 - part) + ordered[int(below) + (part > 0)] * part))
    return found or [0.0] * len(shares)


def sigma_of(residuals: Floats, share: float) -> float:
    """The sigma of the Gaussian noise that would match the residuals' sizes at this quantile."""
    return quantile(np.abs(residuals), share) / NormalDist().inv_cdf((1 + share) / 2)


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


def memory(values: Floats) -> float:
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
    return 1 - max(memory(values), 0.0)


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


def cell_levels(values: Floats, width: int) -> Floats:
    """The robust mean of each whole cell of `width` rows. One that a gap cuts into would lean to a side, and is NaN."""
    table = values[: len(values) // width * width].reshape(-1, width)
    levels, missing = middles(table, trim=0.25), np.isnan(table)
    if missing.any():
        counts = width - missing.sum(axis=1)
        usual = median(counts[counts > 0].astype(np.float64))
        thin = np.concatenate([[False], counts < usual / 2, [False]])
        levels[(counts < usual) & (thin[:-2] | thin[1:-1] | thin[2:])] = np.nan
    return levels


def slow_level(values: Floats, window: int) -> Floats:
    """A robust local line, which ignores excursions shorter than half of `window` and follows a trend to the ends."""
    rows = len(values)
    width = max(min(window, rows) // CELLS_PER_WINDOW, 1)
    levels = bridged(cell_levels(values, width))
    span = min(max(window // width, 3) | 1, len(levels))
    if span < 3:
        return np.full(rows, median(values))
    level = _local_lines(levels, span)
    if len(levels) >= 3 * span:
        # Lines fall short of a trend that curves, most of all at the ends, so its overall curve is taken out first.
        powers = np.vander(np.linspace(-1, 1, len(levels)), 4)
        inner = slice(span // 2, -(span // 2))
        curve = powers @ np.linalg.solve(powers[inner].T @ powers[inner], powers[inner].T @ level[inner])
        curved = curve + _local_lines(levels - curve, span)
        level = min(level, curved, key=lambda fit: distance(levels, fit))
    _through_cells(level, width, line := np.empty(rows))
    return line


@kernel
def _through_cells(levels: Floats, width: int, line: Floats) -> None:
    """Straight lines between the middles of the cells, which go on past the first and the last."""
    for row in range(len(line)):
        place = (row + 0.5) / width - 0.5
        cell = min(int(max(place, 0.0)), len(levels) - 2)
        line[row] = levels[cell] + (place - cell) * (levels[cell + 1] - levels[cell])


def _local_lines(levels: Floats, span: int) -> Floats:
    windows = levels[np.arange(len(levels) - span + 1)[:, None] + np.arange(span)]
    lag = max(span // 4, 1)
    steps = windows[:, lag:] - windows[:, :-lag]
    typical = middles(steps)
    # A slope that the steps do not agree on is noise, and would only swing the ends about.
    doubt = middles(np.abs(steps - typical[:, None]))
    overall = median(typical)
    slopes = np.where(np.abs(typical) > doubt, typical, overall if abs(overall) > median(doubt) else 0.0) / lag
    offsets = np.arange(span) - span // 2
    centres = middles(windows - slopes[:, None] * offsets, trim=0.4)
    first, last = centres[0] + slopes[0] * offsets[offsets < 0], centres[-1] + slopes[-1] * offsets[offsets > 0]
    return np.concatenate([first, centres, last])
