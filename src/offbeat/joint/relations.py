"""A robust estimate of where the channels lie, how far they stray, and how they move together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.arrays import Flags, Floats
from offbeat.detector.scores.relations import check_channels
from offbeat.joint import kernels
from offbeat.joint.blocks import block_means, block_scale, stretches, typical

FAR = 4.0
"""A row with a channel more sigmas than this from expectation weighs only as much as one at this distance."""
TOLERANCES = (3.0, 1.0, 2.0)
"""In each round, stretches this many times odder than the median one are left out. The second keeps just the better
half, so that a long break cannot hide in the correlations that it has bent; the third lets the innocent back in."""
RIDGE = 0.003
"""The share of its variance that every channel is assumed to keep to itself. It makes duplicates harmless."""
LEAST_SCALE = 0.3
"""In units of a channel's typical step, for those that rarely move."""
FIRST_MOVE = 1 / LEAST_SCALE
"""The sigmas credited to a channel that has never moved before, and so has no scale: one typical step."""
LARGEST_Z = 1e12
"""Squares of larger departures could overflow single precision."""
QUIET_ENERGY = 0.1
"""A channel's usual squared departure counts as at least this, or one that seldom moves would make any stretch odd."""


@dataclass(frozen=True)
class Relations:
    """A Gaussian model of the rows, fitted by iterative reweighting (after Maronna, 1976).

    Unlike that estimator it also sets aside whole stretches, since a broken relation is plain in a stretch when no
    single row of it is far out; and it fills in missing values as it goes. Cost: rows x channels².
    """

    centre: Floats
    scale: Floats
    """Zero for a channel that never moved."""
    correlation: Floats
    precision: Floats

    @classmethod
    def independent(cls, values: Floats) -> Self:
        """Only each channel's centre and scale."""
        check_channels(values.shape[1])
        centre = typical(values)
        steps = np.abs(np.diff(values, axis=0))
        step = typical(np.where(steps > 0, steps, np.nan))
        # Dividing before squaring keeps any unit within the range of a float.
        unit = np.where(step > 0, step, 1.0)
        in_steps = ((values - centre) / unit).clip(-LARGEST_Z, LARGEST_Z)
        scale = step * np.maximum(block_scale(in_steps, ~np.isnan(values)), LEAST_SCALE)
        return cls(centre, scale, np.eye(len(centre)), np.eye(len(centre)))

    @classmethod
    def fit(cls, values: Floats) -> Self:
        """Learn from rows in time order, with NaN where a value is missing."""
        model, present = cls.independent(values), ~np.isnan(values)
        for tolerance in TOLERANCES:
            z = model.standardised(values)
            weights = _weights(z @ model.conditional, present, tolerance)
            model = cls(model.centre, model.scale, *_correlation(z, present, weights))
        return model

    @property
    def conditional(self) -> Floats:
        """The matrix that turns sigmas into each channel's departure from what the others imply, in its sigmas."""
        matrix: Floats = self.precision / np.sqrt(np.diag(self.precision))
        return matrix

    def whitener(self, ridge: float) -> Floats:
        """The symmetric matrix that decorrelates sigmas, and so keeps each result closest to its own channel."""
        variances, axes = np.linalg.eigh(self.correlation)
        matrix: Floats = (axes / np.sqrt(variances.clip(0) + ridge)) @ axes.T
        return matrix

    def standardised(self, values: Floats) -> Floats:
        """Sigmas from the centre, with what the other channels imply in place of each missing value."""
        z = np.subtract(values, self.centre, order="C")
        still = self.scale == 0
        z /= np.where(still, 1.0, self.scale)
        z[:, still] = FIRST_MOVE * np.sign(z[:, still])
        z.clip(-LARGEST_Z, LARGEST_Z, out=z)
        if np.isnan(z).any():
            kernels.fill(z, self.precision)
        return z


def _weights(departures: Floats, present: Flags, tolerance: float) -> Floats:
    """Each row's say in the correlations. The departures are overwritten."""
    squares = np.square(departures, out=departures)
    squares *= present
    usual = np.maximum(typical(block_means(squares, present)), 1.0)
    squares /= usual
    weights: Floats = FAR**2 / np.maximum(squares.max(axis=1), FAR**2)
    energy = np.nan_to_num(block_means(squares.clip(max=FAR**2, out=squares), present))
    oddness = (energy / np.maximum(typical(energy), QUIET_ENERGY)).max(axis=1)
    for rows, odd in zip(stretches(len(weights)), oddness > tolerance * np.median(oddness), strict=True):
        weights[rows] *= not odd
    return weights


def _correlation(z: Floats, present: Flags, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted correlations, and their regularised inverse."""
    weights = weights * present.any(axis=1)
    weighted = z * np.sqrt(weights / max(weights.sum(), 1.0))[:, None]
    correlation = weighted.T @ weighted
    # A channel that was all but still says nothing about the others.
    still = np.flatnonzero(np.diag(correlation) < RIDGE)
    correlation[still, still] = 1.0
    channels = z.shape[1]
    ridge = RIDGE + (channels / max(weights.sum(), 1.0)) ** 2
    return correlation, np.linalg.inv(correlation + ridge * np.eye(channels))
