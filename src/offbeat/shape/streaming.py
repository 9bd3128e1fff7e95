"""The matrix profile of a stream against its own past."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, Ints, as_floats
from offbeat._core.checks import whole
from offbeat._core.compiled import kernel
from offbeat._core.lanes import FOLDED, WIDTH, fold_into, load, store, tag, tags_from, times, times_plus
from offbeat.shape.matches import Profile, measure, tag_mask, untag
from offbeat.shape.windows import UNMATCHED, Windows, blank_windows, check_window, covariances, describe, new_memory


class StreamingProfile:
    """For the window that ends on each row, the distance to the nearest of the last `history` windows before it.

    Distances are those of `matrix_profile`, and `neighbour` is a window's first row, counted across calls. Both are
    undefined for the first 2 * window - 1 rows.

    The left matrix profile of Zhu et al. (2017), with a bounded past. O(history) time per row, and memory.

    Parameters
    ----------
    window
        The rows in a window.
    history
        The number of earlier windows to search.

    Examples
    --------
    >>> stream = StreamingProfile(window=3)
    >>> stream.update([0, 1, 3, 2, 9, 10]).distance.round(2)
    array([ nan,  nan,  nan,  nan,  nan, 1.02])
    >>> stream.update(12)
    Profile(distance=array([0.]), neighbour=array([0]))
    """

    def __init__(self, window: int, history: int = 10_000) -> None:
        self.window = check_window(window)
        self.history = whole(history, "history")
        self.fit([])

    def fit(self, x: ArrayLike) -> Self:
        """Start again. There is nothing to learn: to give the stream a past, `update` with it.

        Parameters
        ----------
        x
            Not used.

        Returns
        -------
        Self
            This stream, with no past.

        Examples
        --------
        >>> StreamingProfile(window=3).fit([]).update([0, 1, 3]).distance
        array([nan, nan, nan])
        """
        self.covariance = np.zeros(math.ceil(self.history / WIDTH) * WIDTH)
        kept = len(self.covariance) + self.window
        self.past = blank_windows(np.zeros(kept + self.window - 1), kept)
        self.memory = new_memory()
        self.rows_seen = 0
        return self

    def update(self, x: ArrayLike) -> Profile:
        """Match the window that ends on each new row.

        Parameters
        ----------
        x
            The next rows, any number of them.

        Returns
        -------
        Profile
            The `distance` and the `neighbour` for each row.
        """
        values = as_floats(x)
        kept = len(self.past.scale)
        windows = Windows._make(map(np.concatenate, zip(self.past, blank_windows(values, len(values)), strict=True)))
        describe(windows, self.window, len(self.past.values), self.memory)

        best = np.full((len(values), FOLDED), UNMATCHED)
        mask = tag_mask(len(self.covariance))
        _slide(windows, kept, np.flatnonzero(windows.fresh), self.window, self.history, mask, self.covariance, best)
        slot = untag(best.max(axis=1), mask)
        newest = np.arange(kept, kept + len(values)) - self.window
        neighbour = np.where(slot >= 0, newest + 1 - len(self.covariance) + slot, -1)

        def eligible(flags: Flags) -> Ints:
            latest = np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))[newest]
            return np.where(latest > newest - self.history, latest, -1)

        distance, neighbour = measure(windows, kept, windows, neighbour, self.window, eligible)
        neighbour[neighbour >= 0] += self.rows_seen - len(self.past.values)
        self.past = Windows._make(field[len(values) :].copy() for field in windows)
        self.rows_seen += len(values)
        return Profile(distance, neighbour)


@kernel
def _slide(
    windows: Windows, first: int, fresh: Ints, window: int, history: int, mask: int, covariance: Floats, best: Floats
) -> None:
    """Compare each window from `first` on with its past. `covariance` has a slot for each lag, the longest first."""
    slots = len(covariance)
    passed = 0
    for own in range(first, len(windows.scale)):
        oldest = own - window + 1 - slots
        if windows.fresh[own]:
            covariances(windows, own, windows, oldest, window, covariance)
        while passed < len(fresh) and fresh[passed] < oldest:
            passed += 1
        for other in fresh[passed:]:
            if other >= oldest + slots:
                break
            covariances(windows, own, windows, other, window, covariance[other - oldest : other - oldest + 1])
        for slot in range(slots - history):
            covariance[slot] = math.nan

        swing, drift, scale = windows.swing[own], windows.drift[own], windows.scale[own]
        for slot in range(0, slots, WIDTH):
            other = oldest + slot
            running = times_plus(load(windows.drift, other), swing, load(covariance, slot))
            running = times_plus(load(windows.swing, other), drift, running)
            store(covariance, slot, running)
            similarity = times_plus(times(running, load(windows.scale, other)), scale, -1.0)
            fold_into(best, (own - first) * FOLDED, tag(similarity, mask, tags_from(slot)))
