"""A robust estimate of where the channels lie, how far they stray, and how they move together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.detector.scores.relations import check_channels
from offbeat.joint import kernels
from offbeat.joint.blocks import block_scale, typical

RIDGE = 0.003
"""The share of its variance that every channel is assumed to keep to itself. It makes duplicates harmless."""
LEAST_SCALE = 0.3
"""In units of a channel's typical step, for those that rarely move."""
FIRST_MOVE = 1 / LEAST_SCALE
"""The sigmas credited to a channel that has never moved before, and so has no scale: one typical step."""
LARGEST_Z = 1e12
"""Squares of larger departures could overflow single precision."""


@dataclass(frozen=True)
class Relations:
    """A Gaussian model of the rows."""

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
