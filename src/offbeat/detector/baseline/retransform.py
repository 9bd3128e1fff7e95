"""Carrying what has been learned over to another transform, when that has proved likelier."""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, Records
from offbeat._core.running import carried, clip
from offbeat.detector.baseline.periods import RINGS
from offbeat.detector.baseline.seasons import MOST_VOTES
from offbeat.detector.baseline.smoothers import reposition
from offbeat.detector.baseline.transform import backward, choose, forward, steepness


@helper(counted=False)
def retransform(baseline: Record, cells: Records, candidate: int) -> None:
    """The first ring is converted exactly, and the rest by the slope at the present level."""
    transform, line, former = baseline.transform, baseline.line, baseline.transform.chosen
    trend = carried(line, baseline.time)
    line.y += trend
    level, is_first = backward(transform, baseline.shift + baseline.implied + line.y), not baseline.is_implied
    factor, unshifted = 1 / steepness(transform, level), backward(transform, line.y)
    implied = backward(transform, baseline.implied)
    choose(transform, candidate)
    factor *= steepness(transform, level)
    shift, centre = forward(transform, level) - forward(transform, unshifted), forward(transform, unshifted)
    if baseline.is_implied:  # all that it holds are departures. The shift makes up for what the slope misses
        baseline.implied = baseline.lift = forward(transform, implied)
        shift, centre = forward(transform, level) - baseline.implied - factor * line.y, factor * line.y
    baseline.swing.pivot, baseline.drift = factor * baseline.swing.pivot, factor * baseline.drift
    baseline.swing.doubt += baseline.swing.gain**2  # which may only have made up for the wrong scale
    line.y, line.xy, line.yy = centre - factor * trend, factor * line.xy, factor * factor * line.yy
    for index in range(RINGS):
        ring = baseline.rings[index]
        for slot in range(ring.oldest, ring.newest + 1 if ring.cells > 0 else ring.oldest):
            cell = cells[ring.first_cell + slot % ring.cells]
            cell.value = (
                _converted(baseline, cell.value, former, candidate) - shift if is_first else factor * cell.value
            )
        if ring.rows > 0:
            mean = ring.total / ring.rows
            ring.total = ring.rows * (
                _converted(baseline, mean, former, candidate) - shift if is_first else factor * mean
            )
        for place in range(2 * index, 2 * index + 2):
            _rescale(baseline.seasons[place], factor)
            for neighbour in range(3):
                ballot = baseline.seasons[place].ballots[neighbour]
                centre = (
                    _converted(baseline, ballot.centre, former, candidate) - shift
                    if is_first
                    else factor * ballot.centre
                )
                ballot.bottom = ballot.top = ballot.low = ballot.high = ballot.least = ballot.most = ballot.centre = (
                    centre
                )
        is_first, baseline.jobs[index].left = is_first and ring.cells == 0, 0
    baseline.shift = shift
    reposition(baseline.bank, factor, 0.0)
    baseline.noise.sigma *= factor
    baseline.noise.roughness *= factor
    baseline.slow_square *= factor * factor
    baseline.fast_square *= factor * factor


@helper(counted=False)
def _converted(baseline: Record, even: float, former: int, candidate: int) -> float:
    choose(baseline.transform, former)
    value = backward(baseline.transform, baseline.shift + even)
    choose(baseline.transform, candidate)
    return clip(forward(baseline.transform, value), 1e30) if not math.isnan(even) else math.nan


@helper(counted=False)
def _rescale(season: Record, factor: float) -> None:
    for voter in range(2 * MOST_VOTES):
        season.offsets[voter] *= factor
    season.growth *= factor
    season.trend *= factor
    season.wobble *= factor
    season.error *= factor
    season.reach *= factor
    season.mean_miss *= factor
    season.mean_addition *= factor
    season.usual_detail *= factor
    season.usual_addition *= factor
    season.covariance *= factor * factor
    season.variance *= factor * factor
