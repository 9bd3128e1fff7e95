"""Measures that treat each row as a case of its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, runs
from offbeat._core.errors import OffbeatError
from offbeat.evaluate.measures.checks import labels_and_alarms, labels_and_scores


class BestF1(NamedTuple):
    """An upper bound, not a result: the threshold was picked with the labels that it is judged on."""

    f1: float
    threshold: float


class Curve(NamedTuple):
    """What flagging every score at or above each threshold gives, from the highest threshold down."""

    threshold: Floats
    precision: Floats
    recall: Floats

    def area(self) -> float:
        """See `pr_auc`."""
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())

    def best_f1(self) -> BestF1:
        """See `best_f1`."""
        each = 2 * self.precision * self.recall / (self.precision + self.recall)
        return BestF1(float(each.max()), float(self.threshold[each.argmax()]))


def precision(labels: ArrayLike, alarms: ArrayLike) -> float:
    """The share of flagged rows that are labelled.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    alarms
        A flag for each row: true where the detector alarmed.

    Returns
    -------
    float
        From 0 to 1. It is 0 when no row is flagged.

    Examples
    --------
    >>> precision([0, 1, 1, 0], [1, 1, 0, 0])
    0.5
    """
    truth, flagged = labels_and_alarms(labels, alarms)
    return float(truth[flagged].mean()) if flagged.any() else 0.0


def recall(labels: ArrayLike, alarms: ArrayLike) -> float:
    """The share of labelled rows that are flagged.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    alarms
        A flag for each row: true where the detector alarmed.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> recall([0, 1, 1, 0], [0, 1, 0, 0])
    0.5
    """
    truth, flagged = labels_and_alarms(labels, alarms)
    return float(flagged[truth].mean())


def f1(labels: ArrayLike, alarms: ArrayLike) -> float:
    """The harmonic mean of `precision` and `recall`.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    alarms
        A flag for each row: true where the detector alarmed.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> f1([0, 1, 1, 1], [0, 1, 0, 0])
    0.5
    """
    truth, flagged = labels_and_alarms(labels, alarms)
    return float(2 * np.count_nonzero(truth & flagged) / (np.count_nonzero(truth) + np.count_nonzero(flagged)))


def point_adjusted_f1(labels: ArrayLike, alarms: ArrayLike) -> float:
    """F1 after one flagged row has been credited with its whole incident (Xu et al., 2018).

    Random alarms score high on it (Kim et al., 2022), so quote it only beside theirs.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    alarms
        A flag for each row: true where the detector alarmed.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> point_adjusted_f1([0, 1, 1, 1], [0, 1, 0, 0])
    1.0
    """
    truth, flagged = labels_and_alarms(labels, alarms)
    firsts, stops = runs(truth)
    adjusted = flagged.copy()
    adjusted[truth] = np.repeat(np.logical_or.reduceat(truth & flagged, firsts), stops - firsts)
    return f1(truth, adjusted)


def pr_curve(labels: ArrayLike, scores: ArrayLike) -> Curve:
    """Precision and recall at the score of each labelled row, since recall moves only there. O(n log n).

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    scores
        A score for each row, higher for more anomalous.

    Returns
    -------
    Curve
        The arrays `threshold`, `precision` and `recall`, from the highest threshold down.

    Examples
    --------
    >>> pr_curve([0, 1, 0, 1], [1, 2, 3, 4]).recall
    array([0.5, 1. ])
    """
    truth, score = labels_and_scores(labels, scores)
    threshold, counts = np.unique(score[truth], return_counts=True)
    flagged = len(score) - np.searchsorted(np.sort(score), threshold)
    hits = np.cumsum(counts[::-1])
    return Curve(threshold[::-1], hits / flagged[::-1], hits / hits[-1])


def pr_auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The area under the precision-recall curve, in steps: straight lines would flatter (Davis and Goadrich, 2006).

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    scores
        A score for each row, higher for more anomalous.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> pr_auc([1, 0, 0, 1], [1, 2, 3, 4])
    0.75
    """
    return pr_curve(labels, scores).area()


def best_f1(labels: ArrayLike, scores: ArrayLike) -> BestF1:
    """The highest point-wise F1 that any threshold gives on these labels.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    scores
        A score for each row, higher for more anomalous.

    Returns
    -------
    BestF1
        That `f1` and its `threshold`. It is an upper bound, since the labels picked the threshold.

    Examples
    --------
    >>> best_f1([0, 0, 1, 1], [1, 2, 3, 4])
    BestF1(f1=1.0, threshold=3.0)
    """
    return pr_curve(labels, scores).best_f1()


def roc_auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a labelled row outscores a normal one, with ties as halves.

    When anomalies are rare it stays high while precision is unusable.

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    scores
        A score for each row, higher for more anomalous.

    Returns
    -------
    float
        From 0 to 1. Chance gives 0.5.

    Examples
    --------
    >>> roc_auc([0, 1, 0, 1], [1, 2, 3, 4])
    0.75
    """
    truth, score = labels_and_scores(labels, scores)
    normal = np.sort(score[_normal_rows(truth)])
    beaten = np.searchsorted(normal, score[truth], "left") + np.searchsorted(normal, score[truth], "right")
    return float(beaten.mean() / (2 * len(normal)))


def _normal_rows(labels: Flags) -> Flags:
    if labels.all():
        raise OffbeatError("Every label is positive, so there is no normal row to compare with.")
    return ~labels
