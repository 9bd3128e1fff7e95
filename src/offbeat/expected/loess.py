"""The smoothers inside STL: local lines under tricube weights, fitted every `jump` rows and joined up."""

from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import helper, kernel

# The cut-offs of Cleveland's original program, kept so that results agree with it to rounding.
NEAR, FAR = 0.001, 0.999
REORDER_SUMS = {"reassoc", "contract"}


class Smoother(NamedTuple):
    span: int
    degree: int
    jump: int


@helper(counted=False)
def _tricube(taps: Floats, size: int, offset: int, excess_span: int) -> None:
    """The weights of a window for a fit at `offset` rows from its start."""
    reach = max(offset, size - 1 - offset) + excess_span // 2
    for tap in range(size):
        distance = abs(tap - offset)
        closeness = 1 - (distance / reach) * (distance / reach) * (distance / reach)
        weight = closeness * closeness * closeness if distance <= FAR * reach else 0.0
        taps[tap] = 1.0 if distance <= NEAR * reach else weight


@helper
def _line_at_zero(mass: float, lever: float, inertia: float, total: float, moment: float, least_spread: float) -> float:
    """The weighted least-squares line from its sums, or the weighted mean where the rows are too bunched for one."""
    share = 1 / mass
    centre, mean = lever * share, total * share
    spread = inertia * share - centre * centre
    return mean - centre * (moment * share - centre * mean) / spread if spread > least_spread else mean


@helper
def _least_spread(smoother: Smoother, rows: int) -> float:
    return (NEAR * (rows - 1)) * (NEAR * (rows - 1)) if smoother.degree else np.inf


@kernel(fastmath=REORDER_SUMS)
def smooth(values: Floats, weights: Floats, weighted: bool, smoother: Smoother, taps: Floats, out: Floats) -> None:
    """Loess along a series. `taps` is room to work in, and `weights` must be ones unless `weighted`."""
    rows = values.size
    size, jump = min(smoother.span, rows), min(smoother.jump, rows - 1)
    least_spread = _least_spread(smoother, rows)
    taps_offset, mass = -1, 0.0
    for knot in range(0, rows - 1 + jump, jump):
        row = min(knot, rows - 1)
        first = max(min((knot if knot == row else knot - jump) - size // 2, rows - size), 0)
        offset = row - first
        if offset == taps_offset and 2 * offset == size - 1 and not weighted:
            # Under the same symmetric weights as the last fit, the line passes through a plain weighted mean.
            total = 0.0
            for tap in range(size):
                total += taps[tap] * values[np.uint64(first + tap)]
            out[row] = total / mass
        else:
            if offset != taps_offset:
                _tricube(taps, size, offset, smoother.span - size)
                taps_offset = offset
            mass, lever, inertia, total, moment = 0.0, 0.0, 0.0, 0.0, 0.0
            for tap in range(size):
                weight = taps[tap] * weights[np.uint64(first + tap)]
                value, arm = values[np.uint64(first + tap)], float(tap - offset)
                mass, lever, inertia = mass + weight, lever + weight * arm, inertia + weight * arm * arm
                total, moment = total + weight * value, moment + weight * arm * value
            out[row] = _line_at_zero(mass, lever, inertia, total, moment, least_spread) if mass > 0 else values[row]
        if jump > 1 and knot:
            last = knot - jump
            start, slope = out[last], (out[row] - out[last]) / (row - last)
            for step in range(1, row - last):
                out[np.uint64(last + step)] = start + slope * step


@kernel
def smooth_phases(
    values: Floats, weights: Floats, period: int, smoother: Smoother, taps: Floats, sums: Floats, out: Floats
) -> None:
    """Loess along each phase of a season, carried one cycle past both ends, so `out` is two periods longer.

    Phases with as many cycles share their tricube weights, so they are smoothed side by side, in vector registers.
    """
    whole_cycles, longer_phases = divmod(values.size, period)
    for start, width, cycles in (
        (0, longer_phases, whole_cycles + 1),
        (longer_phases, period - longer_phases, whole_cycles),
    ):
        size, jump = min(smoother.span, cycles), max(min(smoother.jump, cycles - 1), 1)
        least_spread = _least_spread(smoother, cycles)
        knots = (cycles - 2 + jump) // jump + 1
        taps_offset = -2
        for index in range(knots + 2 if width else 0):
            beyond = index >= knots
            cycle = min(index * jump, cycles - 1) if not beyond else -1 if index == knots else cycles
            first = max(min((cycle if beyond else cycle - cycle % jump) - size // 2, cycles - size), 0)
            if cycle - first != taps_offset:
                taps_offset = cycle - first
                _tricube(taps, size, taps_offset, smoother.span - size)
            _sum_window(values, weights, start + first * period, width, period, taps[:size], taps_offset, sums)
            fits = out[start + (cycle + 1) * period :]
            # Where every weight is zero, a row keeps its value, and an extension repeats the fit beside it.
            fallback = out[start + max(cycle, 1) * period :] if beyond else values[start + cycle * period :]
            for phase in range(width):
                mass, lever, inertia = sums[0, phase], sums[1, phase], sums[2, phase]
                fit, kept = (
                    _line_at_zero(mass, lever, inertia, sums[3, phase], sums[4, phase], least_spread),
                    fallback[phase],
                )
                fits[phase] = fit if mass > 0 else kept
            if index and not beyond:
                _join_cycles(
                    out[start + ((index - 1) * jump + 1) * period :], width, period, cycle - (index - 1) * jump
                )


@helper(counted=False)
def _sum_window(
    values: Floats, weights: Floats, start: int, width: int, period: int, taps: Floats, offset: int, sums: Floats
) -> None:
    for kind in range(len(sums)):
        for phase in range(width):
            sums[kind, phase] = 0.0
    for tap in range(taps.size):
        closeness, arm, first = taps[tap], float(tap - offset), start + tap * period
        for phase in range(width if closeness else 0):
            weight = closeness * weights[np.uint64(first + phase)]
            weighted = weight * values[np.uint64(first + phase)]
            sums[0, phase] += weight
            sums[1, phase] += weight * arm
            sums[2, phase] += weight * arm * arm
            sums[3, phase] += weighted
            sums[4, phase] += weighted * arm


@helper(counted=False)
def _join_cycles(fits: Floats, width: int, period: int, cycles: int) -> None:
    for cycle in range(1, cycles):
        share = cycle / cycles
        for phase in range(width):
            start, end = fits[phase], fits[np.uint64(cycles * period + phase)]
            fits[np.uint64(cycle * period + phase)] = start + share * (end - start)


@kernel
def average_out_season(extended: Floats, period: int, out: Floats) -> None:
    """Moving averages of `period`, `period` and 3 rows, in one pass. `out` needs as much room as `extended`."""
    once, twice, previous, before_that = 0.0, 0.0, 0.0, 0.0
    trailing, share = 0.0, 1 / (3.0 * period * period)
    for row in range(extended.size):
        middle = extended[np.uint64(row - period)] if row >= period else 0.0
        oldest = extended[np.uint64(row - 2 * period)] if row >= 2 * period else 0.0
        once += extended[row] - middle
        trailing += middle - oldest
        twice += once - trailing
        if row >= 2 * period:
            out[np.uint64(row - 2 * period)] = (twice + previous + before_that) * share
        previous, before_that = twice, previous
