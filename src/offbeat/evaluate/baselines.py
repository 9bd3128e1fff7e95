"""The detectors that any other has to beat: chance, and a robust z-score on seasonal residuals."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat.evaluate.detections import Detection
from offbeat.expected import seasonal_profile
from offbeat.preprocess.settings import calendar_periods
from offbeat.scale import MAD_TO_SIGMA, robust_z, rolling_median
from offbeat.seasons import find_periods

PAST_CYCLES = 7
FEWEST_CYCLES = 3
"""The median of fewer cannot outvote an anomaly."""
LEVEL_ROWS = 1000
"""Without a season, the expected value is the median of this many rows."""
SHORTEST_WINDOW = 30
TINY = 1e-9
"""Stands in for a scale of zero, so that any departure from a flat line is large."""


def random_twins(detection: Detection, draws: int, rng: np.random.Generator) -> Iterator[Detection]:
    """Detectors with uniform scores, and the same alarms turned round the series by a random number of rows.

    That keeps the alarms' rate, lengths and clustering, and breaks only their tie to the data.
    """
    rows, (firsts, stops) = len(detection.scores), detection.alarms
    # One turn from each of several even stretches makes the mean of a few draws steady.
    for turn in ((np.arange(draws) + rng.random(draws)) * rows / draws).astype(np.int64):
        moved = (firsts + turn) % rows
        ends = moved + stops - firsts
        wrapped = ends[ends > rows] - rows
        yield Detection(rng.random(rows), (np.append(moved, 0 * wrapped), np.append(np.minimum(ends, rows), wrapped)))


def simple_scores(values: ArrayLike, step: float | None = None, *, live: bool = False) -> Floats:
    """The absolute robust z-score of each row's seasonal residual; for several channels, the mean of those.

    The season is found from the whole series, even when `live`.

    Parameters
    ----------
    values
        One series, or one column for each channel.
    step
        The microseconds between rows, if known.
    live
        Compare each row only with earlier ones.

    Returns
    -------
    Floats
        A score for each row.

    Examples
    --------
    >>> values = np.tile([0.0, 5, 10, 5], 50) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> values[100] = 5
    >>> int(simple_scores(values).argmax())
    100
    """
    channels = as_floats(values, "values", dimensions=2)
    return mean_z(channels, seasons(channels, step), live=live)


def seasons(channels: Floats, step: float | None) -> list[int | None]:
    """For each channel, the longest season that repeats often enough for a median."""
    found = (find_periods(as_floats(channel), calendar_periods(step)) for channel in channels.T)
    longest = len(channels) / FEWEST_CYCLES
    return [max((round(period) for period in periods if period <= longest), default=None) for periods in found]


def mean_z(channels: Floats, periods: Sequence[int | None], *, live: bool) -> Floats:
    """`simple_scores` for seasons that are known."""
    scorer = trailing_z if live else seasonal_z
    each = np.abs([scorer(as_floats(channel), period) for channel, period in zip(channels.T, periods, strict=True)])
    counts = np.count_nonzero(~np.isnan(each), axis=0)
    return np.asarray(np.nansum(each, axis=0) / np.where(counts, counts, np.nan))


def history_rows(period: int | None) -> int:
    """The rows on which `trailing_z` depends: a window of residuals, each of which has a window of its own."""
    return 2 * (PAST_CYCLES * period if period else LEVEL_ROWS)


def seasonal_z(values: Floats, period: int | None) -> Floats:
    """Looking back: the `seasonal_residual` in robust sigmas."""
    return robust_z(seasonal_residual(values, period))


def seasonal_residual(values: Floats, period: int | None) -> Floats:
    """What is left after a slow running median, and the median of each phase in the other cycles."""
    if period is None:
        window = min(LEVEL_ROWS, len(values) // FEWEST_CYCLES + SHORTEST_WINDOW)
        return values - rolling_median(values, window, centred=True)
    # The level is taken from what the season leaves, since a part of a cycle would bend it at each end.
    window = max(FEWEST_CYCLES * period, SHORTEST_WINDOW)
    level = rolling_median(values - seasonal_profile(values, period), window, centred=True)
    return values - level - seasonal_profile(values - level, period, leave_out=True)


def trailing_z(values: Floats, period: int | None) -> Floats:
    """Live: the departure from the median of the same phase in the last seven cycles, over a trailing MAD."""
    if period is None:
        residual = values - _delayed(rolling_median(values, LEVEL_ROWS, min_rows=SHORTEST_WINDOW), 1)
        window, fewest = LEVEL_ROWS, SHORTEST_WINDOW
    else:
        # One pass serves all phases: they are laid end to end, with enough missing rows between to keep them apart.
        cycles = np.pad(values, (0, -len(values) % period + PAST_CYCLES * period), constant_values=np.nan)
        by_phase = rolling_median(cycles.reshape(-1, period).T.ravel(), PAST_CYCLES)
        expected = by_phase.reshape(period, -1).T.ravel()[: len(values)]
        residual = values - _delayed(expected, period)
        window, fewest = PAST_CYCLES * period, period
    scale = MAD_TO_SIGMA * _delayed(rolling_median(np.abs(residual), window, min_rows=fewest), 1)
    return residual / (scale + TINY)


def _delayed(values: Floats, rows: int) -> Floats:
    return np.append(np.full(rows, np.nan), values)[: len(values)]
