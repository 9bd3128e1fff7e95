"""What was expected of each channel on some rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.joint.relations import LARGEST_Z

PLAIN_SIGMAS = 3.0
"""A channel this far from its own expected value is described by that, rather than by its relations."""


class Band(NamedTuple):
    """Expected values and their usual error, as rows by channels."""

    expected: Floats
    spread: Floats

    def sigmas(self, values: Floats) -> Floats:
        """Departures in spreads. Zero where a value is missing or a constant channel stays so."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            z = (values - self.expected) / self.spread
        return z if np.isfinite(z).all() else np.nan_to_num(z, posinf=LARGEST_Z, neginf=-LARGEST_Z)


@dataclass(frozen=True)
class Excerpt:
    """Some rows, with what each channel was expected to do on its own and, if the method knows, given the others."""

    values: Floats
    own: Band
    implied: Band | None = None

    def sizes(self) -> Floats:
        """How far each value lies outside both bands together, since a fault puts its partners outside one."""
        own = self.own.sigmas(self.values)
        return np.abs(own) if self.implied is None else np.hypot(own, self.implied.sigmas(self.values)) / np.sqrt(2)

    def band(self) -> Band:
        """For each value, the band that tells more about it."""
        if self.implied is None:
            return self.own
        own = np.abs(self.own.sigmas(self.values))
        relative = (own < PLAIN_SIGMAS) & (own < np.abs(self.implied.sigmas(self.values)))
        return Band(*(np.where(relative, *sides) for sides in zip(self.implied, self.own, strict=True)))
