"""What cutting a stretch of rows in two saves, from moments that are merged (Chan, Golub and LeVeque, 1983)."""

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel

Stretch = tuple[float, float, float, float, float]
"""A count of values, their mean time and mean value, and the sums of squared times and of products about those."""
_EMPTY = (0.0, 0.0, 0.0, 0.0, 0.0)


@kernel
def halving_savings(values: Floats, times: Ints, sloped: bool, savings: Floats) -> None:
    """For each boundary, the most that is saved by halving the stretch that it halves, or any part of that stretch.

    Stretches are 2, 4, 8 ... rows long. Like the digits of a binary counter, at most one of each length is waiting.
    """
    waiting, greatest = [_EMPTY], [0.0]
    row = 0
    while row < len(values) or len(waiting) > 2:
        stretch, most = _single(values[row], times[row]) if row < len(values) else _EMPTY, 0.0
        half = 1
        while row & half:
            stretch, saving = _merged(waiting.pop(), stretch, sloped)
            most = max(max(most, greatest.pop()), saving)
            if row + 1 - half < len(values):
                savings[row + 1 - half] = most
            half *= 2
        waiting.append(stretch)
        greatest.append(most)
        row += 1


@kernel
def move_to_best(channels: Floats, times: Ints, sloped: bool, units: Floats, edges: Ints, costs: Floats) -> None:
    """Move each inner edge in turn to the best boundary between its neighbours. `costs` is room for each boundary."""
    for index in range(1, len(edges) - 1):
        start, stop = edges[index - 1], edges[index + 1]
        for boundary in range(start, stop + 1):
            costs[boundary] = 0.0
        for channel in range(len(channels)):
            before = after = _EMPTY
            cost_before = cost_after = 0.0
            for done in range(stop - start):
                early, late = start + done, stop - 1 - done
                before, added = _merged(before, _single(channels[channel, early], times[early]), sloped)
                cost_before += added / units[channel]
                after, added = _merged(after, _single(channels[channel, late], times[late]), sloped)
                cost_after += added / units[channel]
                costs[early + 1] += cost_before
                costs[late] += cost_after
        for boundary in range(start + 1, stop):
            if costs[boundary] < costs[edges[index]]:
                edges[index] = boundary


@helper
def _single(value: float, time: int) -> Stretch:
    return _EMPTY if np.isnan(value) else (1.0, float(time), value, 0.0, 0.0)


@helper
def _merged(one: Stretch, other: Stretch, sloped: bool) -> tuple[Stretch, float]:
    """Both as one stretch, and how much more its level, or its line, leaves unexplained than their own two."""
    count, time, value, squares, products = one
    other_count, other_time, other_value, other_squares, other_products = other
    share = other_count / max(count + other_count, 1.0)
    weight, lag, rise = count * share, other_time - time, other_value - value
    all_squares = squares + other_squares + weight * lag * lag
    all_products = products + other_products + weight * lag * rise
    slope = all_products / all_squares if sloped and all_squares else 0.0
    added = weight * (rise - slope * lag) * (rise - slope * lag)
    if sloped:
        added += _tilting(squares, products, slope) + _tilting(other_squares, other_products, slope)
    return (count + other_count, time + lag * share, value + rise * share, all_squares, all_products), added


@helper
def _tilting(squares: float, products: float, slope: float) -> float:
    """The cost of giving a stretch this slope in place of its own."""
    return (products - slope * squares) * (products - slope * squares) / squares if squares else 0.0
