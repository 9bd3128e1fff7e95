"""A window of values kept in order, for kernels that need its median or MAD after every row.

`ordered[:count]` holds the values that are not missing. Unsigned indexes spare Numba its check for negative ones,
which lets the shifts run as block moves.
"""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper
from offbeat.scale.quantiles import MAD_TO_SIGMA

NARROW = 2000
"""Up to this count, rewriting every slot without a branch is quicker than searching for the few to shift."""


@helper(counted=False)
def _position(ordered: Floats, count: int, value: float) -> int:
    """The number of values below this one, by a search with no branch to mispredict."""
    first = 0
    while count > 0:
        half = count >> 1
        first += (count - half) * (ordered[np.uint64(first + half)] < value)
        count = half
    return first


@helper(counted=False)
def exchange(ordered: Floats, count: int, leaving: float, entering: float) -> int:
    """Take one value out and put one in, either of which may be NaN for none. Returns the new count."""
    if np.isnan(leaving) and np.isnan(entering):
        return count
    if count <= NARROW and not np.isnan(leaving) and not np.isnan(entering):
        below = -np.inf
        for slot in range(count - 1):
            here, above = ordered[slot], ordered[slot + 1]
            kept = here if here < leaving else above
            ordered[slot], below = max(below, min(kept, entering)), kept
        ordered[count - 1] = max(below, entering)
        return count
    hole = count if np.isnan(leaving) else _position(ordered, count, leaving)
    place = count if np.isnan(entering) else _position(ordered, count, entering)
    if place > hole:
        place -= 1
        for slot in range(hole, place):
            ordered[np.uint64(slot)] = ordered[np.uint64(slot + 1)]
    else:
        for slot in range(hole, place, -1):
            ordered[np.uint64(slot)] = ordered[np.uint64(slot - 1)]
    ordered[place] = entering
    return count + int(np.isnan(leaving)) - int(np.isnan(entering))


@helper(counted=False)
def window_median(ordered: Floats, count: int) -> float:
    return float(ordered[(count - 1) >> 1] / 2 + ordered[count >> 1] / 2)


@helper(counted=False)
def window_mad(ordered: Floats, count: int) -> float:
    """The half of the values nearest to the median is a run, so one binary search finds it."""
    centre = window_median(ordered, count)
    size = (count + 1) >> 1
    first, choices = 0, count - size
    while choices > 0:
        half = choices >> 1
        start = first + half
        first += (choices - half) * (centre - ordered[np.uint64(start)] > ordered[np.uint64(start + size)] - centre)
        choices = half
    distance = max(centre - ordered[first], ordered[first + size - 1] - centre)
    if count % 2 == 0:
        next_below = centre - ordered[first - 1] if first else np.inf
        next_above = ordered[first + size] - centre if first + size < count else np.inf
        distance = distance / 2 + min(next_below, next_above) / 2
    return float(MAD_TO_SIGMA * distance)
