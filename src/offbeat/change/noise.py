"""Changes in the size of the noise, within segments whose level is settled."""

import math

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.change.exact import pelt
from offbeat.change.pieces import Pieces, correlation_time
from offbeat.change.problem import Problem
from offbeat.scale.quantiles import present

_PENALTY = 3.0
"""Times log n and the long-run variance. Ranks are bounded, so they need less than values do."""
_CLIMB = 1.25
_SHORTEST = 5
_LEAST_LENGTH = 24
"""In correlation times. A shorter segment's residuals may be misfit rather than noise."""
_LEAST_ROUGHNESS = 0.1
"""The steps' variance over the residuals'. Smoother ones, correlated above 0.95, are misfit too."""


def noise_changes(residuals: Floats, series_size: int) -> list[int]:
    """The changes of spread in one segment's residuals, which have a column for each channel.

    Looks for steps in Conover's squared ranks, which no heavy tail can upset, then places each by the Gaussian
    likelihood, which is sharper.
    """
    scores = [_squared_ranks(channel) for channel in residuals.T if _is_noise(present(channel))]
    if not scores:
        return []
    # Channels may move together, so they count as one between them.
    together = np.column_stack(scores)
    together /= np.nanstd(together, axis=0) * math.sqrt(len(scores))
    base = _PENALTY * math.log(series_size)
    # Sparse counts have few distinct ranks, and one event must not pay for two changes.
    penalty = max(base, 2 * float(np.nanmax(np.abs(together - np.nanmean(together, axis=0))) ** 2))
    while changes := pelt(together, penalty):
        left = [Pieces(channel, changes, sloped=False).residuals for channel in together.T]
        needed = base * sum(channel.var() * correlation_time(channel) for channel in left)
        if needed <= penalty:
            break
        penalty = max(needed, _CLIMB * penalty)
    edges = [0, *changes, len(residuals)]
    for index in range(1, len(edges) - 1):
        start, stop = edges[index - 1], edges[index + 1]
        edges[index] = start + _likeliest_split(residuals[start:stop], edges[index] - start)
    return edges[1:-1]


def _likeliest_split(residuals: Floats, guess: int) -> int:
    problem = Problem(residuals, 0.0, "variance", 1)
    if problem.size < 2 * _SHORTEST:
        return guess
    totals = problem.costs([0, problem.size], _SHORTEST, problem.size - _SHORTEST + 1).sum(axis=0)
    return problem.rows([_SHORTEST + int(totals.argmin())])[0]


def _is_noise(residuals: Floats) -> bool:
    if len(residuals) < _LEAST_LENGTH or np.ptp(np.abs(residuals)) == 0:
        return False
    is_rough = np.diff(residuals).var() > _LEAST_ROUGHNESS * residuals.var()
    return bool(is_rough) and len(residuals) >= _LEAST_LENGTH * correlation_time(residuals)


def _squared_ranks(residuals: Floats) -> Floats:
    sizes = np.abs(residuals)
    _, which, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - counts / 2
    return np.where(np.isnan(sizes), np.nan, ranks[which] ** 2)
