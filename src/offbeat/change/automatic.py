"""Change points with nothing to tune."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat.change.costs.base import typical
from offbeat.change.noise import noise_changes
from offbeat.change.outliers import without_outliers
from offbeat.change.penalty import Fit, best_fit
from offbeat.change.seasonal import noise_of, seasonal_fit, without_seasons
from offbeat.scale.quantiles import present

_FEWEST_VALUES = 4
_HEADROOM = 64
"""Dividing by this keeps differences from overflowing. Outliers need lie no more ranges out than this."""


class Segmentation(NamedTuple):
    """What `segment` found. `changes` holds the first row of each new regime."""

    changes: list[int]
    cost: str
    """Either "mean", if flat segments fit best, or "linear"."""
    periods: tuple[float, ...]
    """The seasons that were taken off first, in rows."""


def change_points(values: ArrayLike) -> list[int]:
    """Find the lasting changes of level, trend or noise, with nothing to tune.

    Outliers, missing values, seasons, a steady trend and steady autocorrelation are not changes. `segment` also says
    what was chosen, and `pelt` takes a cost and a penalty of your own. About O(n log n).

    Parameters
    ----------
    values
        One series, or a table with one column per channel.

    Returns
    -------
    list[int]
        The first row of each new regime, in order.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=60)
    >>> x[14:] += 5
    >>> change_points(x)
    [14]
    """
    return segment(values).changes


def segment(values: ArrayLike) -> Segmentation:
    """`change_points`, with the cost that it chose and the seasons that it allowed for.

    Parameters
    ----------
    values
        One series, or a table with one column per channel.

    Returns
    -------
    Segmentation
        The `changes`, the `cost` that fitted best, and the `periods` that were taken off.

    Examples
    --------
    >>> segment(np.abs(np.arange(100) - 39.5))
    Segmentation(changes=[40], cost='linear', periods=())
    """
    scaled = [_in_unit_range(channel) for channel in as_floats(values, "values", dimensions=2).T if _varies(channel)]
    scaled = [(raw, cleaned) for raw, cleaned in scaled if _varies(cleaned)]
    if not scaled:
        return Segmentation([], "mean", ())
    picture = np.column_stack([cleaned for _, cleaned in scaled])
    fit = best_fit(picture, picture)
    channels, seasons = zip(*(without_seasons(*channel) for channel in scaled), strict=True)
    adjusted, periods = np.column_stack(channels), tuple(sorted(set().union(*seasons)))
    if periods and (seasonal := seasonal_fit(adjusted, picture, max(periods), fit)):
        fit = seasonal
    else:
        periods = ()
    changes = sorted(fit.changes + _noise_changes(fit, picture - adjusted, periods))
    return Segmentation(changes, "linear" if fit.sloped else "mean", periods)


def _varies(channel: Floats) -> bool:
    values = present(channel)
    return len(values) >= _FEWEST_VALUES and values.min() < values.max()


def _in_unit_range(channel: Floats) -> tuple[Floats, Floats]:
    """With its outliers and without, centred and scaled so that neither the unit nor an offset matters."""
    raw = channel / _HEADROOM
    cleaned = without_outliers(raw)
    centre = typical(present(cleaned))
    unit = np.nanmax(np.abs(cleaned - centre)) or 1.0
    return (raw - centre).clip(-_HEADROOM * unit, _HEADROOM * unit) / unit, (cleaned - centre) / unit


def _noise_changes(fit: Fit, season: Floats, periods: tuple[float, ...]) -> list[int]:
    noise, size = np.full(season.shape, np.nan), len(season)
    for column, channel in enumerate(fit.channels):
        noise[channel.rows, column] = channel.residuals
        noise[:, column] = noise_of(noise[:, column], season[:, column], periods)
    segments = pairwise([0, *fit.changes, size])
    return [start + change for start, stop in segments for change in noise_changes(noise[start:stop], size)]
