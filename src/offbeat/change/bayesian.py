"""Bayesian online change-point detection."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.checks import above, fraction, whole
from offbeat._core.compiled import helper, kernel
from offbeat.change.power import power
from offbeat.change.standard import Standardising

# A run's fields: its probability, first row and count of values; its posterior's mean and beta; and the ratio
# gamma(alpha + 1/2) / gamma(alpha) in its predictive density.
_WEIGHT, _START, _COUNT, _MEAN, _BETA, _GAMMAS = range(6)
# Slot 0 holds the one run that may outlive the bound. The others are a ring.
_ELDER = 0
# Smaller probabilities become 0, since arithmetic on the tiniest floats is slow.
_NEGLIGIBLE = 1e-140


class Runs(NamedTuple):
    probability: Floats
    """That the current run began after the last alarm. NaN on a missing row."""
    alarm: Flags
    start: Ints
    """The likeliest first row of the current run; at an alarm, of the new one. -1 on a missing row."""
    run_length: Ints
    """The number of values in that run, this one included."""


class Bocpd(Standardising):
    """Bayesian online change-point detection: the probability that the mean or the variance has changed.

    Adams and MacKay (2007). A run is the rows since the last change, and each run is Gaussian. Time per row and memory
    are O(max_run_length).

    Parameters
    ----------
    hazard
        The prior probability of a change on each row.
    max_run_length
        Longer runs are merged into the likeliest of them, not dropped, so a long steady stretch raises no alarm.
    confidence
        The probability of a change above which it alarms.
    kappa, alpha, beta
        The normal-inverse-gamma prior of each run, in standardised units. Its mean is 0.

    Examples
    --------
    >>> z = np.random.default_rng(0).normal(size=200) + np.repeat([0, 4], 100)
    >>> runs = Bocpd().update(z)
    >>> np.flatnonzero(runs.alarm), runs.start[runs.alarm]
    (array([101]), array([100]))
    """

    def __init__(
        self,
        hazard: float = 1e-3,
        max_run_length: int = 1000,
        confidence: float = 0.95,
        *,
        kappa: float = 1.0,
        alpha: float = 1.0,
        beta: float = 1.0,
    ) -> None:
        self.hazard, self.confidence = fraction(hazard, "hazard"), fraction(confidence, "confidence")
        self.max_run_length = whole(max_run_length, "max_run_length", least=2)
        self.kappa, self.alpha, self.beta = above(kappa, "kappa"), above(alpha, "alpha"), above(beta, "beta")
        self._rewind()

    def _rewind(self) -> None:
        gammas = math.exp(math.lgamma(self.alpha + 0.5) - math.lgamma(self.alpha))
        self.newborn = np.array([0.0, 0.0, 0.0, 0.0, self.beta, gammas])
        self.runs = np.repeat(self.newborn[:, None], self.max_run_length + 1, axis=1)
        self.rows_seen = self.values_seen = self.last_alarm = 0

    def update(self, z: ArrayLike) -> Runs:
        """Judge the next rows. Row numbers count across calls.

        Parameters
        ----------
        z
            The next z-scores, or the next raw values after `fit`.

        Returns
        -------
        Runs
            For each row: the `probability` of a change since the last alarm, `alarm`, and the likeliest `start` and
            `run_length` of the current run.
        """
        z = self._standardise(z)
        out = Runs(np.full(len(z), np.nan), np.zeros(len(z), np.bool_), np.full(len(z), -1), np.zeros(len(z), np.int64))
        settings = (self.hazard, self.confidence, self.kappa, self.alpha)
        counters = (self.rows_seen, self.values_seen, self.last_alarm)
        self.values_seen, self.last_alarm = _filter(z, settings, counters, self.newborn, self.runs, out)
        self.rows_seen += len(z)
        return out


@kernel(fastmath={"contract", "reassoc"})
def _filter(
    z: Floats, settings: tuple[float, ...], counters: tuple[int, ...], newborn: Floats, runs: Floats, out: Runs
) -> tuple[int, int]:
    hazard, confidence, kappa, alpha = settings
    first_row, seen, last_alarm = counters
    weights, starts, ring = runs[_WEIGHT], runs[_START], runs.shape[1] - 1
    for row in range(len(z)):
        if math.isnan(z[row]):
            continue
        slot = 1 + seen % ring
        _retire(runs, slot, newborn)
        # The older runs' weights add up to 1, so these are the odds of a change.
        weights[slot], starts[slot] = hazard / (1 - hazard), first_row + row
        if seen == 0:
            last_alarm = first_row + row
        seen += 1
        used = min(seen, ring) + 1
        _learn(runs, used, z[row], kappa, alpha)

        out.probability[row] = _normalise(weights[:used], starts, last_alarm)
        out.alarm[row] = out.probability[row] > confidence
        likeliest = _likeliest(weights[:used], starts, last_alarm if out.alarm[row] else -1)
        out.start[row], out.run_length[row] = starts[likeliest], runs[_COUNT, likeliest]
        if out.alarm[row]:
            last_alarm = first_row + row
    return seen, last_alarm


@helper
def _retire(runs: Floats, slot: int, newborn: Floats) -> None:
    """Merge the run in `slot` with the elder, and put a new one in its place."""
    merged = runs[_WEIGHT, slot] + runs[_WEIGHT, _ELDER]
    succeeds = runs[_WEIGHT, slot] > runs[_WEIGHT, _ELDER]
    for field in range(len(newborn)):
        if succeeds:
            runs[field, _ELDER] = runs[field, slot]
        runs[field, slot] = newborn[field]
    runs[_WEIGHT, _ELDER] = merged


@helper
def _learn(runs: Floats, used: int, value: float, prior_kappa: float, prior_alpha: float) -> None:
    """Weigh each run by the Student's t density that it gives the value, then add the value to it."""
    weights, counts, means, betas, gammas = runs[_WEIGHT], runs[_COUNT], runs[_MEAN], runs[_BETA], runs[_GAMMAS]
    for run in range(used):
        alpha, share = prior_alpha + counts[run] / 2, 1 / (prior_kappa + counts[run] + 1)
        surprise = value - means[run]
        precision = (1 - share) / betas[run]
        growth = 1 + precision * surprise * surprise / 2
        weights[run] *= gammas[run] * math.sqrt(precision) * power(growth, -alpha - 0.5)
        counts[run] += 1
        means[run] += surprise * share
        betas[run] *= growth
        gammas[run] = alpha / gammas[run]


@helper
def _normalise(weights: Floats, starts: Floats, after: int) -> float:
    """Make the weights add up to 1, and return the share of the runs that began after a row."""
    total = later = 0.0
    for run in range(len(weights)):
        total += weights[run]
        later += weights[run] * (starts[run] > after)
    scale = 1 / total
    for run in range(len(weights)):
        weight = weights[run] * scale
        weights[run] = weight if weight > _NEGLIGIBLE else 0.0
    return min(later * scale, 1.0)


@helper
def _likeliest(weights: Floats, starts: Floats, after: int) -> int:
    """The slot of the likeliest run that began after a row."""
    # Positive floats order as their bits do, and a maximum of integers vectorises. The low bits make room for the slot.
    mask = 1
    while mask < len(weights):
        mask = 2 * mask + 1
    best = 0
    for run in range(len(weights)):
        best = max(best, ((np.float64(weights[run]).view(np.int64) & ~mask) | run) * (starts[run] > after))
    return best & mask
