"""Change points with nothing to tune."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat.arrays import Floats, as_floats
from offbeat.change.costs.base import typical
from offbeat.change.noise import noise_changes
from offbeat.change.outliers import without_outliers
from offbeat.change.penalty import ROUNDING, Fit, best_fit, fitted
from offbeat.scale.quantiles import present
from offbeat.seasons import detrended, find_periods, seasonal_part

_FEWEST_VALUES = 4


class Segmentation(NamedTuple):
    changes: list[int]
    cost: str
    """Either "mean", if flat segments fit best, or "linear"."""
    periods: tuple[float, ...]
    """The seasons that were taken off first, in rows."""


def change_points(values: ArrayLike) -> list[int]:
    """The first row of each new regime of level, trend or noise, in one series or in one column per channel.

    Outliers, missing values, seasons, a steady trend and steady autocorrelation are not changes. `segment` also says
    what was chosen, and `pelt` takes a cost and a penalty of your own. About O(n log n).

    >>> x = np.random.default_rng(0).normal(size=60)
    >>> x[14:] += 5
    >>> change_points(x)
    [14]
    """
    return segment(values).changes


def segment(values: ArrayLike) -> Segmentation:
    """`change_points`, with the cost that it chose and the seasons that it allowed for.

    >>> segment(np.abs(np.arange(100) - 39.5))
    Segmentation(changes=[40], cost='linear', periods=())
    """
    channels = [_in_unit_range(channel) for channel in as_floats(values, "values", dimensions=2).T]
    channels = [channel for channel in channels if _varies(channel)]
    if not channels:
        return Segmentation([], "mean", ())
    picture = np.column_stack(channels)
    fit = best_fit(picture, picture)
    adjusted, periods = _without_seasons(channels)
    if periods and (fit.sloped or _explains_more(adjusted, fit)):
        fit = best_fit(adjusted, picture)
    else:
        periods = ()
    changes = sorted(fit.changes + _noise_changes(fit, len(picture)))
    return Segmentation(changes, "linear" if fit.sloped else "mean", periods)


def _varies(channel: Floats) -> bool:
    values = present(channel)
    return len(values) >= _FEWEST_VALUES and values.min() < values.max()


def _in_unit_range(channel: Floats) -> Floats:
    """Without outliers, then centred and scaled, so that neither the unit nor an offset matters."""
    if not _varies(channel):
        return channel
    cleaned = without_outliers(channel / 4)  # So that no difference overflows.
    cleaned -= typical(present(cleaned))
    return cleaned / (np.nanmax(np.abs(cleaned)) or 1.0)


def _without_seasons(channels: list[Floats]) -> tuple[Floats, tuple[float, ...]]:
    adjusted, found = [], set()
    for channel in channels:
        periods = []
        for period in find_periods(channel):
            cyclic = detrended(channel, period)
            season = seasonal_part(cyclic, (period,))
            # A wandering series can seem to repeat in the sample that is searched, but not over its whole length.
            if np.nanmean(np.abs(cyclic - season)) < np.nanmean(np.abs(cyclic)):
                channel = channel - season
                periods.append(period)
        adjusted.append(without_outliers(channel) if periods else channel)
        found.update(periods)
    return np.column_stack(adjusted), tuple(sorted(found))


def _explains_more(adjusted: Floats, steps: Fit) -> bool:
    """A level that switches back and forth at even intervals repeats too, but then its steps alone fit as well."""
    ratios = fitted(adjusted, steps.changes, sloped=False).unexplained / np.maximum(steps.unexplained, ROUNDING**2)
    return bool(ratios.mean() < 1)


def _noise_changes(fit: Fit, size: int) -> list[int]:
    residuals = np.full((size, len(fit.channels)), np.nan)
    for column, channel in enumerate(fit.channels):
        residuals[channel.rows, column] = np.round(channel.residuals / ROUNDING)
    segments = pairwise([0, *fit.changes, size])
    return [start + change for start, stop in segments for change in noise_changes(residuals[start:stop], size)]
