"""One value for each place of the grid, however many rows share it."""

import numpy as np

from offbeat._core.arrays import Floats, Ints

_ORDINARY = 0.98
"""The share of places whose rows show how far an ordinary one departs from the place before."""
_WILD = 2
"""A row is wild if it departs this many times as far. For Gaussian noise that is about 7 sigmas."""
_HEADROOM = 8
"""Values are divided by this, so that no difference overflows."""


def merge(values: Floats, places: Ints, size: int) -> Floats:
    """The mean of each place's first rows, as many as places usually have, or else its wild row. Rows are in order.

    A mean of them all would be quieter where rows are denser, and the farthest would be noisier.

    >>> merge(np.array([1, 2, 1, 2, 3, 2, 1, 90, 2.0]), np.array([0, 1, 2, 3, 3, 4, 5, 5, 6]), 8)
    array([ 1.,  2.,  1.,  2.,  2., 90.,  2., nan])
    """
    if values.ndim == 2:
        return np.column_stack([merge(channel, places, size) for channel in values.T])
    present = ~np.isnan(values)
    places, values, merged = places[present], values[present], np.full(size, np.nan)
    firsts = np.flatnonzero(np.diff(places, prepend=-1))
    merged[places[firsts]] = values if len(firsts) == len(values) else _merged(values, firsts)
    return merged


def _merged(values: Floats, firsts: Ints) -> Floats:
    counts, small = np.diff(firsts, append=len(values)), values / _HEADROOM
    place = np.repeat(np.arange(len(firsts)), counts)
    kept = np.minimum(counts, int(np.median(counts)))
    is_kept = np.arange(len(values)) - firsts[place] < kept[place]
    # Summing departures from one of a place's own values keeps exact copies exact.
    shift = np.add.reduceat(is_kept * (small - small[firsts][place]) / kept[place], firsts)
    means = small[firsts] + shift
    merged = np.where(shift == 0, values[firsts], means * _HEADROOM)

    around = np.pad(means, 1, mode="reflect")
    ordinary = np.maximum.reduceat(is_kept * np.abs(small - around[:-2][place]), firsts)
    departure = np.abs(small - np.median([around[:-2], means, around[2:]], axis=0)[place])
    is_farthest = departure == np.maximum.reduceat(departure, firsts)[place]
    wild = is_farthest & (departure > _WILD * np.quantile(ordinary, _ORDINARY, method="lower"))
    merged[place[wild]] = values[wild]
    return merged
