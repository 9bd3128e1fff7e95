"""Discords: the windows least like any other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import as_floats
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat.shape.profile import matrix_profile
from offbeat.shape.windows import check_window


class Discord(NamedTuple):
    """The `window` rows from `start`. They lie at `distance` from their nearest match, which starts on `neighbour`."""

    start: int
    window: int
    distance: float
    neighbour: int
    excess: float
    """How far the distance exceeds the median for its length, as a share of the greatest distance possible."""


def discords(
    x: ArrayLike, window: int | Sequence[int], k: int = 1, reference: ArrayLike | None = None
) -> list[Discord]:
    """Find the windows that lie furthest from their nearest neighbours.

    Distances grow with the length, and noise alone sets short windows far apart, so lengths compete by `excess`. Every
    series has discords: they are a ranking, not a test.

    Keogh, Lin and Fu (2005). One matrix profile for each length.

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    window
        One length or several, in rows.
    k
        The most discords to find.
    reference
        A normal series in which to look for neighbours. By default they are the windows of `x` that do not overlap.

    Returns
    -------
    list[Discord]
        The strongest first. No two overlap.

    Examples
    --------
    >>> x = np.sin(np.arange(600) * 2 * np.pi / 30)
    >>> x[300:330] = np.abs(x[300:330])
    >>> (found,) = discords(x, window=30)
    >>> found.start < 330 and found.start + found.window > 315
    True
    """
    values, k = as_floats(x), whole(k, "k")
    lengths = sorted({check_window(length, x=values) for length in np.ravel(window).tolist()})
    if not lengths:
        raise OffbeatError("window must name at least one length.")
    profiles = [matrix_profile(values, length, reference) for length in lengths]
    excess = np.full((len(lengths), len(values)), -np.inf)
    for row, length, profile in zip(excess, lengths, profiles, strict=True):
        scored = np.flatnonzero(profile.neighbour >= 0)
        if len(scored):
            row[scored] = (profile.distance[scored] - np.median(profile.distance[scored])) / (2 * np.sqrt(length))

    found: list[Discord] = []
    while len(found) < k and (strongest := float(excess.max())) > -np.inf:
        which, start = divmod(int(excess.argmax()), len(values))
        distance, neighbour = profiles[which]
        found.append(Discord(start, lengths[which], float(distance[start]), int(neighbour[start]), strongest))
        for row, length in zip(excess, lengths, strict=True):
            row[max(start - length + 1, 0) : start + lengths[which]] = -np.inf
    return found
