"""VUS-PR: the volume under the precision-recall surface (Paparrizos et al., 2022), as TSB-AD computes it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, Ints, as_floats, runs
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat.evaluate.measures.checks import labels_and_scores
from offbeat.evaluate.measures.incidents import flags_of

# TSB-AD's settings. Its published figures hold for these alone.
THRESHOLDS = 250
SEASON_ROWS = 20_000
SEARCHED_LAGS = np.arange(4, 400)
ACCEPTED_LAGS = range(6, 304)
FALLBACK_BUFFER = 125

LARGEST_BUFFER = 10_000
"""The cost grows with the square of the buffer, and benchmarks use a few hundred rows."""


class _Margin(NamedTuple):
    """The normal rows near an incident."""

    rows: Ints
    incident: Ints
    nearest: Ints
    """The distance to that incident."""
    second: Ints
    """The distance to the next nearest."""


def vus_pr(labels: ArrayLike, scores: ArrayLike, max_buffer: int) -> float:
    """The mean area under the precision-recall curve, as labels blur by each buffer from 0 to `max_buffer` rows.

    A normal row within half a buffer of an incident is a partial hit, and recall is scaled by the share of incidents
    that were touched. Equal to the definition, but each row is counted once, by threshold and by distance from its
    incident, so the cost is O(n log n + max_buffer²) and not a pass over the rows for each buffer and threshold.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    scores
        A score for each row, higher for more anomalous.
    max_buffer
        The widest blur, in rows, at most 10,000. `season_buffer` gives TSB-AD's.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 0, 0, 0]
    >>> vus_pr(labels, labels, max_buffer=2)
    1.0
    """
    truth, score = labels_and_scores(labels, scores)
    max_buffer = whole(max_buffer, "max_buffer", 0)
    if max_buffer > LARGEST_BUFFER:
        raise OffbeatError(f"max_buffer can be at most {LARGEST_BUFFER:,} rows, not {max_buffer:,}.")
    ranked = np.sort(score)
    thresholds = ranked[::-1][np.linspace(0, len(score) - 1, THRESHOLDS).astype(np.int64)]
    flagged = len(score) - np.searchsorted(ranked, thresholds)
    hits = np.bincount(_levels(score[truth], thresholds), minlength=THRESHOLDS).cumsum()

    partial, touched = _blurred(truth, score, thresholds, max_buffer)
    recall = np.minimum((hits + partial) / (hits[-1] + partial / 2), 1) * touched
    return float((np.diff(recall, prepend=0) * (hits + partial) / flagged).sum()) / (max_buffer + 1)


def season_buffer(values: ArrayLike) -> int:
    """The `max_buffer` that TSB-AD takes for a series.

    Parameters
    ----------
    values
        One series.

    Returns
    -------
    int
        The lag of its highest autocorrelation peak, or else 125.

    Examples
    --------
    >>> season_buffer(np.sin(np.arange(2000) * 2 * np.pi / 48))
    48
    """
    head = as_floats(values, "values")[:SEASON_ROWS]
    if np.isnan(head).all():
        return FALLBACK_BUFFER
    centred = np.nan_to_num(head - np.nanmean(head))
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(head))) ** 2)
    lags = SEARCHED_LAGS[: np.searchsorted(SEARCHED_LAGS, len(head) - 1)]
    peaks = lags[covariance[lags] > np.maximum(covariance[lags - 1], covariance[lags + 1])]
    highest = int(peaks[covariance[peaks].argmax()]) if len(peaks) else 0
    return highest if highest in ACCEPTED_LAGS else FALLBACK_BUFFER


def _blurred(labels: Flags, scores: Floats, thresholds: Floats, max_buffer: int) -> tuple[Floats, Floats]:
    """The partial hits, and the share of incidents touched, as arrays of buffers by thresholds."""
    firsts, stops = runs(labels)
    widest = max_buffer // 2
    margin = _margin(firsts, stops, len(labels), widest)
    level = _levels(scores[margin.rows], thresholds)
    lengths = stops - firsts
    first_touch = _levels(np.maximum.reduceat(scores[labels], lengths.cumsum() - lengths), thresholds)
    spacing = firsts - np.append(-np.inf, stops[:-1] - 1)

    partial, touched = np.empty((2, max_buffer + 1, THRESHOLDS))
    by_distance, full = np.zeros((widest + 1, THRESHOLDS)), np.zeros(THRESHOLDS)
    distances, divisors = np.arange(widest + 1), np.arange(max_buffer + 1).clip(1)[:, None]
    groups = zip(_grouped(margin.nearest, widest), _grouped(margin.second, widest), strict=True)
    for reach, (reached, reached_twice) in enumerate(groups):
        by_distance[reach] = np.bincount(level[reached], minlength=THRESHOLDS)
        np.minimum.at(first_touch, margin.incident[reached], level[reached])
        if len(reached_twice):
            # Each incident lends a row more than half a hit, so a row within reach of two is a whole one.
            np.subtract.at(by_distance, (margin.nearest[reached_twice], level[reached_twice]), 1.0)
            full += np.bincount(level[reached_twice], minlength=THRESHOLDS)
        buffers = slice(2 * reach, 2 * reach + 2)
        partial[buffers] = np.sqrt(1 - distances[: reach + 1] / divisors[buffers]) @ by_distance[: reach + 1] + full
        # Incidents whose buffers meet count as one.
        merged = np.minimum.reduceat(first_touch, (spacing > 2 * reach).nonzero()[0])
        touched[buffers] = np.bincount(merged, minlength=THRESHOLDS) / len(merged)
    return partial.cumsum(axis=1), touched.cumsum(axis=1)


def _margin(firsts: Ints, stops: Ints, length: int, reach: int) -> _Margin:
    rows = np.flatnonzero(flags_of((firsts - reach, stops + reach), length) ^ flags_of((firsts, stops), length))

    # Two incidents beyond reach at each end give every row two neighbours on each side.
    following = np.searchsorted(firsts, rows)
    lasts = np.append([-reach - 1] * 2, stops - 1)
    firsts = np.append(firsts, [length + reach] * 2)
    behind, further_behind = rows - lasts[following + 1], rows - lasts[following]
    ahead, further_ahead = firsts[following] - rows, firsts[following + 1] - rows
    second = np.minimum(np.maximum(behind, ahead), np.minimum(further_behind, further_ahead))
    return _Margin(rows, following - (behind < ahead), np.minimum(behind, ahead), second)


def _grouped(distances: Ints, largest: int) -> list[Ints]:
    """The positions that hold each distance from 0 to `largest`."""
    narrow = np.minimum(distances, largest + 1).astype(np.uint16)  # NumPy sorts 16-bit keys in linear time
    order = np.argsort(narrow, kind="stable")
    ends = np.bincount(narrow, minlength=largest + 1)[: largest + 1].cumsum().tolist()
    return [order[first:stop] for first, stop in pairwise([0, *ends])]


def _levels(scores: Floats, thresholds: Floats) -> Ints:
    """The first of the falling thresholds that each score reaches."""
    return THRESHOLDS - np.searchsorted(thresholds[::-1], scores, "right")
