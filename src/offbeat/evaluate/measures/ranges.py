"""Range-based precision and recall (Tatbul et al., 2018)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Ints, runs
from offbeat._core.checks import within
from offbeat.evaluate.measures.checks import choose, labels_and_alarms

Bias = Callable[[Ints, Ints], ArrayLike]
"""The weight of each row, from its position in its range (counted from 1) and that range's length."""
Cardinality = Callable[[Ints], ArrayLike]
"""The share of its credit that a range keeps, from the number of pieces (1 or more) that cover it."""

BIASES: dict[str, Bias] = {
    "flat": lambda position, length: np.ones(len(position)),
    "front": lambda position, length: length - position + 1,
    "middle": lambda position, length: np.minimum(position, length - position + 1),
    "back": lambda position, length: position,
}
CARDINALITIES: dict[str, Cardinality] = {
    "one": lambda pieces: np.ones(len(pieces)),
    "reciprocal": lambda pieces: 1 / pieces,
}


def range_recall(
    labels: ArrayLike,
    alarms: ArrayLike,
    alpha: float = 0.0,
    *,
    bias: str | Bias = "flat",
    cardinality: str | Cardinality = "one",
) -> float:
    """How well the alarms cover each labelled range, averaged over ranges. O(n).

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    alarms
        A flag for each row: true where the detector alarmed.
    alpha
        The credit that a range earns for being hit at all. It earns the rest by the size of the overlap.
    bias
        Which rows of a range matter most: "flat", "front", "middle" or "back". Or a function that weighs each row,
        given its position from 1 and the range's length.
    cardinality
        "one", or "reciprocal" to discount a range that is covered in pieces. Or a function from the number of pieces to
        the share of credit kept.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> range_recall([1, 1, 1, 1, 0], [1, 0, 0, 0, 0])
    0.25
    >>> range_recall([1, 1, 1, 1, 0], [1, 0, 0, 0, 0], alpha=0.5, bias="front")
    0.7
    """
    truth, flagged = labels_and_alarms(labels, alarms)
    return _coverage(truth, flagged, alpha, bias, cardinality)


def range_precision(
    labels: ArrayLike,
    alarms: ArrayLike,
    alpha: float = 0.0,
    *,
    bias: str | Bias = "flat",
    cardinality: str | Cardinality = "one",
) -> float:
    """`range_recall` with the roles swapped: how well the labels cover each run of alarms.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    alarms
        A flag for each row: true where the detector alarmed.
    alpha, bias, cardinality
        As in `range_recall`. The paper keeps `alpha` at 0 here.

    Returns
    -------
    float
        From 0 to 1. It is 0 when no row is flagged.

    Examples
    --------
    >>> range_precision([0, 1, 1, 0, 0], [0, 1, 0, 0, 1])
    0.5
    """
    truth, flagged = labels_and_alarms(labels, alarms)
    return _coverage(flagged, truth, alpha, bias, cardinality)


def _coverage(ranges: Flags, cover: Flags, alpha: float, bias: str | Bias, cardinality: str | Cardinality) -> float:
    alpha = within(alpha, "alpha", 0, 1)
    weigh = bias if callable(bias) else choose(BIASES, bias, "bias")
    discount = cardinality if callable(cardinality) else choose(CARDINALITIES, cardinality, "cardinality")
    firsts, stops = runs(ranges)
    if not len(firsts):
        return 0.0

    rows, lengths = np.flatnonzero(ranges), stops - firsts
    weight = np.asarray(weigh(rows - np.repeat(firsts, lengths) + 1, np.repeat(lengths, lengths)), dtype=np.float64)
    offsets = np.cumsum(lengths) - lengths
    overlap = np.add.reduceat(weight * cover[rows], offsets) / np.add.reduceat(weight, offsets)

    piece_firsts, _ = runs(ranges & cover)
    pieces = np.diff(np.searchsorted(piece_firsts, stops), prepend=0)
    kept = np.asarray(discount(np.maximum(pieces, 1)))
    return float(np.mean(alpha * (pieces > 0) + (1 - alpha) * kept * overlap))
