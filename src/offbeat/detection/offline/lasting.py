"""`min_duration`, looking back."""

from dataclasses import replace

import numpy as np

from offbeat._core.arrays import Floats, runs
from offbeat.verdict import Finding, Verdict

_BAND_SIGMAS = 3.0
_PLAIN = 5.0  # sigmas: a row that needs no others to stand out
_NOISY = 2.0  # the mean square of rows that are not normal either


def without_brief(verdict: Verdict, values: Floats, least: int, threshold: float) -> Verdict:
    """The rows of a finding that is too short stay under the threshold, as those of any unwanted one do."""
    score, kept = verdict.score.copy(), []
    for found in verdict.findings:
        if _rows(found, verdict, values) >= least:
            kept.append(found)
        else:
            score[found.first : found.last + 1] = score[found.first : found.last + 1].clip(max=0.99 * threshold)
    return replace(verdict, score=score, findings=kept)


def _rows(found: Finding, verdict: Verdict, values: Floats) -> int:
    """How long it lasted. Bursts with only normal rows between and around them last as long as the longest."""
    own = slice(found.first, found.last + 1)
    with np.errstate(all="ignore"):
        errors = values[own] - verdict.expected[own]
        edges = np.where(errors > 0, verdict.upper[own], verdict.lower[own])
        z = _BAND_SIGMAS * errors / np.abs(edges - verdict.expected[own])
    rest = z[np.abs(z) <= _BAND_SIGMAS]
    if not len(rest) or not (np.abs(z) > _PLAIN).any():
        return len(z)
    if abs(rest.sum()) > _BAND_SIGMAS * np.sqrt(len(rest)) or np.mean(rest**2) > _NOISY:
        return len(z)
    # One ordinary row does not break a burst.
    is_out = ~(np.abs(z) <= _BAND_SIGMAS)
    is_out[1:-1] |= is_out[:-2] & is_out[2:]
    firsts, stops = runs(is_out)
    return int((stops - firsts).max())
