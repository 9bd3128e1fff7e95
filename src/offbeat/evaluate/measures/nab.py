"""The score of the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, Ints, runs
from offbeat._core.errors import OffbeatError
from offbeat.evaluate.measures.checks import as_flags, as_scores, choose, same_length


class NabProfile(NamedTuple):
    """What a false alarm and a missed window cost, where the earliest possible hit earns 1."""

    false_alarm: float
    miss: float


PROFILES = {"standard": NabProfile(0.11, 1.0), "low-fp": NabProfile(0.22, 1.0), "low-fn": NabProfile(0.11, 2.0)}

# The benchmark's own constants.
PROBATION_SHARE = 0.15
LONGEST_PROBATION = 750
STEEPNESS = 5.0
LATEST_MERCY = 3.0
"""An alarm more than this many window lengths after a window pays the full price."""


def nab_score(labels: ArrayLike, alarms: ArrayLike, profile: str = "standard") -> float:
    """The score of the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015), in O(n).

    Only the earliest alarm in a window counts, every flagged row outside one costs, and the first 15% of the rows (at
    most 750) are not scored.

    Parameters
    ----------
    labels
        A flag for each row, or the first and last row of each window.
    alarms
        A flag for each row: true where the detector alarmed.
    profile
        The costs of errors: "standard", "low-fp" or "low-fn".

    Returns
    -------
    float
        0 for silence, 100 for one alarm on the first row of each window, and below 0 for many false alarms.

    Examples
    --------
    >>> nab_score([(50, 59)], np.arange(100) == 50)
    100.0
    """
    return nab_corpus_score([(labels, as_flags(alarms, "alarms"))], threshold=1.0, profile=profile)


def nab_corpus_score(
    series: Iterable[tuple[ArrayLike, ArrayLike]], threshold: float | None, profile: str = "standard"
) -> float:
    """`nab_score` over several series, with one threshold for all.

    Parameters
    ----------
    series
        A pair of labels and scores for each series.
    threshold
        The lowest score that alarms. None takes the best one, as the scoreboard does, which uses the test labels.
    profile
        The costs of errors: "standard", "low-fp" or "low-fn".

    Returns
    -------
    float
        The pooled score, at most 100.

    Examples
    --------
    >>> nab_corpus_score([([(50, 59)], np.arange(100) == 50), ([(20, 29)], np.zeros(100))], threshold=0.5)
    50.0
    """
    parts = [_worth(labels, as_scores(scores), profile) for labels, scores in series]
    perfect = sum(part.perfect for part in parts)
    if not perfect:
        raise OffbeatError("No label is positive, so the NAB score is undefined.")
    scores, gains = np.concatenate([part.scores for part in parts]), np.concatenate([part.gains for part in parts])
    if threshold is not None:
        return float(100 * gains[scores >= threshold].sum() / perfect)
    _, level = np.unique(-scores, return_inverse=True)
    return float(100 * np.cumsum(np.bincount(level, gains)).max(initial=0) / perfect)


def nab_points(labels: ArrayLike, alarms: ArrayLike, profile: str = "standard") -> tuple[float, float]:
    """What one series earns over silence, and the most that it could. A corpus's score is the ratio of their sums."""
    flags = as_flags(alarms, "alarms")
    worth = _worth(labels, flags.astype(np.float64), profile, rows=np.flatnonzero(flags))
    return float(worth.gains.sum()), worth.perfect


class _Gains(NamedTuple):
    scores: Floats
    gains: Floats
    """What each row adds once the threshold falls to its score."""
    perfect: float


def _worth(labels: ArrayLike, scores: Floats, profile: str, rows: Ints | None = None) -> _Gains:
    """Of the `rows` that can be alarms, by default all."""
    costs = choose(PROFILES, profile, "The NAB profile")
    firsts, stops = _windows(labels, len(scores))
    rows = np.arange(len(scores)) if rows is None else rows
    rows = rows[rows >= min(int(PROBATION_SHARE * len(scores)), LONGEST_PROBATION)]
    scores, passed = scores[rows], np.searchsorted(stops, rows, "right")
    inside = np.searchsorted(firsts, rows, "right") > passed
    gains = np.where(inside, 0.0, costs.false_alarm * _outside(rows, passed, firsts, stops))

    # Only a row that outscores all before it can be its window's earliest alarm. It displaces the next such row.
    leaders = np.flatnonzero(inside)[_records(scores[inside], passed[inside])]
    window = passed[leaders]
    credit = _sigmoid((rows[leaders] - stops[window]) / (stops - firsts)[window]) / _sigmoid(np.array(-1.0))
    gains[leaders] = credit - np.where(np.diff(window, append=-1) == 0, np.roll(credit, -1), -costs.miss)
    return _Gains(scores, gains, len(firsts) * (1 + costs.miss))


def _records(scores: Floats, groups: Ints) -> Flags:
    """Whether each score is above all before it in its group. The groups' numbers never fall."""
    ranks = np.unique(scores, return_inverse=True)[1] + len(scores) * groups
    return np.diff(np.maximum.accumulate(ranks), prepend=-1) > 0


def _outside(rows: Ints, passed: Ints, firsts: Ints, stops: Ints) -> Floats:
    """From -1 to 0: a false alarm costs less the sooner it follows the last of the windows that have `passed`."""
    cost, later = np.full(len(rows), -1.0), np.flatnonzero(passed)
    window = passed[later] - 1
    with np.errstate(divide="ignore"):
        lateness = (rows[later] - stops[window] + 1) / (stops - firsts - 1)[window]
    near = lateness <= LATEST_MERCY
    cost[later[near]] = _sigmoid(lateness[near])
    return cost


def _sigmoid(position: Floats) -> Floats:
    return np.asarray(2 / (1 + np.exp(STEEPNESS * position)) - 1)


def _windows(labels: ArrayLike, rows: int) -> tuple[Ints, Ints]:
    array = np.asarray(labels)
    if array.size and array.ndim == 1:
        same_length(len(array), rows, "rows")
        return runs(as_flags(array, "labels"))
    if array.size and (array.shape[1:] != (2,) or array.dtype.kind not in "iu"):
        raise OffbeatError("NAB's labels must be a flag per row, or pairs of first and last row numbers.")
    pairs = array.reshape(-1, 2).astype(np.int64)
    firsts, lasts = pairs[np.argsort(pairs[:, 0])].T
    if (firsts < 0).any() or (lasts < firsts).any() or (lasts >= rows).any() or (firsts[1:] <= lasts[:-1]).any():
        raise OffbeatError(f"Each window must run forwards within the {rows:,} rows, and overlap no other.")
    return firsts, lasts + 1
