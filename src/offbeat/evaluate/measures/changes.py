"""F1 and cover for change points (van den Burg and Williams, 2020). A change point is a segment's first row."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from offbeat._core.arrays import Ints
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError

MARGIN = 5
"""The paper's distance, in rows, within which a change point counts as found."""

Annotations = Sequence[int] | Sequence[Sequence[int]]
"""The true change points, or one list of them for each annotator."""


def change_f1(truth: Annotations, found: Iterable[int], margin: int = MARGIN) -> float:
    """F1 in which each true change point claims the nearest unclaimed detection within `margin` rows.

    Precision is against all annotators' points together, and recall is the mean over annotators. Row 0 counts as a
    change point on both sides, so finding nothing scores well above 0: compare with `change_f1(truth, [])`.

    Parameters
    ----------
    truth
        The true change points, as rows, or a list of them for each annotator.
    found
        The rows of the changes that were detected.
    margin
        The rows by which a detection may miss.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> change_f1([28], [30]), change_f1([[28], []], [])
    (1.0, 0.8571428571428571)
    """
    margin = whole(margin, "margin", 0)
    annotators, detections = _annotators(truth), _starts(found)
    precision = _claimed(np.unique(np.concatenate(annotators)), detections, margin) / len(detections)
    recall = sum(_claimed(points, detections, margin) / len(points) for points in annotators) / len(annotators)
    return 2 * precision * recall / (precision + recall)


def change_cover(truth: Annotations, found: Iterable[int], rows: int) -> float:
    """Each true segment's best Jaccard index with a found one, weighted by length and averaged over annotators.

    Parameters
    ----------
    truth
        The true change points, as rows, or a list of them for each annotator.
    found
        The rows of the changes that were detected.
    rows
        The length of the series.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> change_cover([50], [50], rows=100), change_cover([50], [], rows=100)
    (1.0, 0.5)
    """
    rows = whole(rows, "rows", 0)
    detections = _starts(found)
    return float(np.mean([_cover(points, detections, rows) for points in _annotators(truth)]))


def _annotators(truth: Iterable[Any]) -> list[Ints]:
    entries = list(truth)
    several = bool(entries) and all(isinstance(entry, Iterable) for entry in entries)
    return [_starts(points) for points in (entries if several else [entries])]


def _starts(points: Iterable[int]) -> Ints:
    return np.unique([0, *(whole(point, "A change point", 0) for point in points)])


def _claimed(truth: Ints, found: Ints, margin: int) -> int:
    free = found.tolist()
    for point in truth.tolist():
        near = range(bisect_left(free, point - margin), bisect_right(free, point + margin))
        if near:
            del free[near[np.argmin([abs(free[index] - point) for index in near])]]
    return len(found) - len(free)


def _cover(truth: Ints, found: Ints, rows: int) -> float:
    if (last := max(truth[-1], found[-1])) > rows or not rows:
        raise OffbeatError(f"The change point at row {last:,} lies beyond the {rows:,} rows.")
    truth, found = truth[truth < rows], found[found < rows]
    # Cutting at both sets of points leaves one piece for each pair of segments that overlap.
    pieces = np.union1d(truth, found)
    shared = np.diff(pieces, append=rows)
    true_lengths, found_lengths = np.diff(truth, append=rows), np.diff(found, append=rows)
    both = true_lengths[np.searchsorted(truth, pieces, "right") - 1]
    both += found_lengths[np.searchsorted(found, pieces, "right") - 1]
    best = np.maximum.reduceat(shared / (both - shared), np.searchsorted(pieces, truth))
    return float(true_lengths @ best / rows)
