"""All views, weighed and added up to one measure of how unusual each row is."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from offbeat.arrays import Floats
from offbeat.compiled import kernel
from offbeat.hindsight import views
from offbeat.hindsight.descriptions import stride_of
from offbeat.hindsight.heights import add_squares, height_count
from offbeat.hindsight.model import LOCAL_ROWS, Model
from offbeat.hindsight.views import Curve, Windows
from offbeat.scale import rolling_median
from offbeat.smoothing import memory, running_sums, sampled, sigma_of
from offbeat.verdict import THREAD_ROWS

SHAPE_WEIGHTS = {
    "character": 1.5,
    "unique character": 0.7,
    "unique outline": 1.6,
    "unique form": 2.5,
    "quiet": 0.5,
    "calm outline": 1.0,
    "calm character": 1.0,
}
MIDDLE_LENGTH = 64
HALVING_OCTAVES = 2.5**0.5
"""A length this many doublings from the middle one counts half."""
OUTLIER_SIGMAS = 2.5
OUTLIER_WEIGHT = 600.0
OUTLIER_HALF = 14.0
"""An outlier has half of its full weight when its squared excess over `OUTLIER_SIGMAS` is this."""
LEAST_SUDDEN_SIGMA = 0.01
LARGEST_SQUARE = 1e6
"""Caps the evidence that tells calm stretches from others, so that its running sums stay exact."""


@dataclass(frozen=True)
class Evidence:
    """How unusual each row is, and the residuals from which an event's extent is told."""

    total: Floats
    by_length: dict[int, Floats]
    """Each length's share of the squared total: one value per row for length 1, else `STEPS` per length."""
    z: Floats
    local: Floats
    """The median residual of the rows nearby."""
    sudden: Floats
    """The residual less `local`, in sigmas of such differences."""

    def length_at(self, row: int) -> int:
        """The window length that finds this row most unusual."""
        shares = self.by_length
        return max(shares, key=lambda length: shares[length][min(row // stride_of(length), len(shares[length]) - 1)])


def weigh(model: Model, reference: int, threads: int) -> Evidence:
    """Each window length is one thread's job, so the sums are the same however many there are."""
    residual = model.values - model.expected
    z = residual / model.scale
    local = rolling_median(residual, LOCAL_ROWS, centred=True)
    sudden = (residual - local) / model.scale
    sudden /= max(sigma_of(sampled(sudden), 0.9), LEAST_SUDDEN_SIGMA)

    weights = SHAPE_WEIGHTS | _residual_weights(model, z)
    by_length = {1: _outliers(z, model)}

    def add(curves: Iterable[Curve]) -> None:
        for curve in curves:
            if curve.length not in by_length:
                by_length[curve.length] = np.zeros(height_count(curve))
            add_squares(by_length[curve.length], curve, weights[curve.view] * _length_weight(curve.length), reference)

    add(views.residual_views(z, sudden))
    windows: list[Windows] = views.all_windows(model.signal, _lacking(model))
    with ThreadPoolExecutor(threads) as pool:
        for_each = pool.map if threads > 1 and len(z) >= THREAD_ROWS else map
        list(for_each(add, [group.among_all(reference) for group in windows]))
        unrest = running_sums(np.minimum(_summed(by_length), LARGEST_SQUARE))
        list(for_each(add, [group.among_calm(unrest, reference) for group in windows]))
    return Evidence(np.sqrt(_summed(by_length)), by_length, z, local, sudden)


def _outliers(z: Floats, model: Model) -> Floats:
    """In plain noise a far row counts, up to a limit, even where such rows are too many to stand out."""
    excess: Floats = np.fmax(np.abs(z) - OUTLIER_SIGMAS, 0) ** 2
    return OUTLIER_WEIGHT * model.plainness * excess / (excess + OUTLIER_HALF)


def _length_weight(length: int) -> float:
    """The shortest windows are the noisiest, and the longest blur an event the most."""
    return 1.0 if length == 1 else 1 / (1 + (math.log2(length / MIDDLE_LENGTH) / HALVING_OCTAVES) ** 2)


def _lacking(model: Model) -> Floats:
    """1 on the rows that are filled in. A clock change breaks every window across it, so it counts for far more."""
    lacking = (~model.known).astype(np.float64)
    lacking[model.seasons.clock.jumps] = views.LENGTHS[-1]
    return lacking


def _residual_weights(model: Model, z: Floats) -> dict[str, float]:
    """Residuals mean most where they are plain noise, and their steps do where those are; shapes serve elsewhere.

    The weights are large because one curve has to balance six views at seven lengths.
    """
    plain_steps = (1 - abs(memory(np.diff(z)))) ** 8
    return {
        "residual": max(80 * model.plainness, 4 * model.seasonal_share**2),
        "sudden": 0.2 + 8 * plain_steps,
        "unrest": 2 * model.plainness,
    }


def _summed(by_length: dict[int, Floats]) -> Floats:
    """The sum over all lengths, spread from the coarsest down to single rows."""
    total, *finer = (by_length[length] for length in sorted(by_length, reverse=True))
    for share in finer:
        coarse, total = total, share.copy()
        _spread_onto(total, coarse)
    return total


@kernel
def _spread_onto(fine: Floats, coarse: Floats) -> None:
    """Add a curve with half as many values, by interpolation."""
    last = len(coarse) - 1
    for index in range(len(fine)):
        nearest = index // 2
        next_nearest = nearest + 1 if index % 2 else max(nearest - 1, 0)
        fine[index] += 0.75 * coarse[min(nearest, last)] + 0.25 * coarse[min(next_nearest, last)]
