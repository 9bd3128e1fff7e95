"""Choosing the cost and the penalty from the data.

No one penalty serves. Against the noise, a smooth or wandering series changes everywhere. Against the whole picture,
a long series of clear steps changes nowhere. So the penalty starts at the noise and climbs until the segments that it
gives can be trusted, but never beyond what a change that stands out in the whole picture would save.
"""

import math
from dataclasses import dataclass

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.change.outliers import largest_excursion
from offbeat.change.pieces import Pieces, correlation_time
from offbeat.change.shortlist import Shortlisting

# Penalties in units of log n times a variance, where the textbook's is 3 for a line. The noise's long-run variance is
# estimated after the fit, which shrinks it, so its penalty is the higher.
_AGAINST_NOISE = 8.0
_AGAINST_PICTURE = 4.0
_PICTURE_SHARE = 1 / 6
"""A change stands out if it saves this share of all that one straight line leaves unexplained."""
_FLAT_DISCOUNT = 0.75
"""A flat segment has one parameter fewer than a line."""
_FIRST_SLOPE = 0.5
"""A line mimics three quarters of a step, so it must cost nearly as much, or faint steps would read as trends."""
_TRUSTED_LENGTH = 12
"""In correlation times. Pieces fitted to a wandering series span about half as many, whatever the penalty."""
_LEAST_CYCLES = 1.2
"""Lines that span no more than a cycle may only trace what is left of a season that grows or shifts."""
_PLAIN = 2.0
"""Steps that survive this many times the penalty that the noise calls for are beyond doubt."""
_FIRST_CLIMB, _ACCELERATION = 2.0, 1.5
"""A wandering series never settles, so the climb speeds up."""
_SLACK = 1.2
"""The noise is estimated anew for each fit, so a penalty may fall short of it by this factor."""
ROUNDING = 1e-13
"""Residuals smaller than this share of a channel's range are no noise."""
SEASON_ERROR = 1e-5
"""The same once a season is taken off, since its fit only converges on a noiseless one."""


@dataclass(frozen=True)
class Fit:
    changes: list[int]
    sloped: bool
    channels: list[Pieces]

    @property
    def unexplained(self) -> Floats:
        """Each channel's mean squared residual."""
        return np.array([channel.residuals @ channel.residuals / len(channel.residuals) for channel in self.channels])

    def cost(self, units: Floats) -> float:
        """The penalised cost, where one sloping change costs one unit of each channel."""
        squares = [channel.residuals @ channel.residuals for channel in self.channels]
        charges = len(self.changes) + _FIRST_SLOPE if self.sloped else len(self.changes) * _FLAT_DISCOUNT
        return float(np.sum(squares / units) + charges)


def fitted(values: Floats, changes: list[int], *, sloped: bool) -> Fit:
    return Fit(changes, sloped, [Pieces(channel, changes, sloped=sloped) for channel in values.T])


def best_fit(values: Floats, picture: Floats, cycle: float = 0.0) -> Fit:
    """Segment the columns of `values`.

    `picture` is the same series as it is seen, with any season, of up to `cycle` rows, still in it.
    """
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    floor = (SEASON_ERROR if cycle else ROUNDING) ** 2 * counts * np.nanvar(picture, axis=0)
    stands_out = np.maximum(
        _PICTURE_SHARE * counts * fitted(picture, [], sloped=True).unexplained,
        _AGAINST_PICTURE * np.log(counts) * fitted(values, [], sloped=True).unexplained,
    )
    ceiling = np.maximum(stands_out, floor)
    # From the start, no brief excursion can pay for the two changes that would make it a regime.
    excursions = np.array([largest_excursion(channel) for channel in values.T])
    penalties = np.clip(2 * excursions**2, floor, ceiling)
    weight, climb = _channel_weight(values), _FIRST_CLIMB
    levels, lines = Shortlisting(values, sloped=False), Shortlisting(values, sloped=True)
    while True:
        units = penalties * weight
        flat = fitted(values, levels.changes(units, _FLAT_DISCOUNT), sloped=False)
        sloped = fitted(values, lines.changes(units, 1.0), sloped=True)
        fit = sloped if sloped.cost(units) < flat.cost(units) else flat
        long_run_variance = fit.unexplained * [correlation_time(channel.residuals) for channel in fit.channels]
        # Where changes are many, one more is less of a surprise.
        needed = _AGAINST_NOISE * np.log1p(counts / max(len(fit.changes), 1)) * long_run_variance
        significant = penalties * _SLACK >= needed
        # Short segments cannot show that their noise is steady, but steps far above it need no such proof.
        plain_steps = (penalties >= _PLAIN * needed) & (not fit.sloped)
        settled = (penalties >= ceiling) | plain_steps
        for index in np.flatnonzero(significant & ~settled):
            settled[index] = _is_long(fit.channels[index], _LEAST_CYCLES * cycle * fit.sloped)
        if settled.all():
            return fit
        penalties = np.where(settled, penalties, np.minimum(np.maximum(climb * penalties, needed), ceiling))
        climb *= _ACCELERATION


def _is_long(pieces: Pieces, least: float) -> bool:
    # Rounding errors may follow a pattern, but they are no wandering.
    is_exact = np.nanmedian(pieces.variances) < ROUNDING**2
    memory = 1.0 if is_exact else correlation_time(pieces.standardised())
    return bool(np.median(pieces.counts) >= max(_TRUSTED_LENGTH * memory, least))


def _channel_weight(values: Floats) -> float:
    """How many times one channel's chance savings all of them make: more if they move together."""
    if values.shape[1] == 1:
        return 1.0
    steps = np.nan_to_num(np.diff(values, axis=0))
    steps /= np.maximum(np.linalg.norm(steps, axis=0), np.finfo(float).tiny)
    return max(math.sqrt(values.shape[1]), float(np.linalg.eigvalsh(steps.T @ steps)[-1]))
