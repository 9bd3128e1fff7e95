"""Labels, alarms and scores as plain arrays, refused with the cause when they cannot be compared."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Floats, as_floats
from offbeat._core.errors import OffbeatError

Choice = TypeVar("Choice")


def as_flags(values: ArrayLike, name: str) -> Flags:
    """Zeros and ones as booleans. A missing entry counts as a zero.

    >>> as_flags([0, 1, None], "labels")
    array([False,  True, False])
    """
    if isinstance(values, np.ndarray) and values.dtype == np.bool_ and values.ndim == 1:
        return values
    numbers = as_floats(values, f"The {name}")
    flags: Flags = numbers == 1
    other = ~flags & (numbers != 0) & ~np.isnan(numbers)
    if other.any():
        row = int(other.argmax())
        raise OffbeatError(f"The {name} must be 0 or 1, but row {row:,} holds {numbers[row]:g}.")
    return flags


def as_scores(values: ArrayLike) -> Floats:
    """Scores in which an unscored row ranks last. Unlike a value, a score may be infinite. Never write to them."""
    try:
        scores = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise OffbeatError(f"The scores must hold numbers: {error}.") from None
    if scores.shape[1:] == (1,):
        scores = scores[:, 0]
    if scores.ndim != 1:
        raise OffbeatError(f"The scores must be one number per row, but their shape is {scores.shape}.")
    unscored = np.isnan(scores)
    return np.where(unscored, -np.inf, scores) if unscored.any() else scores


def labels_and_alarms(labels: ArrayLike, alarms: ArrayLike) -> tuple[Flags, Flags]:
    """Both as booleans of one length, with at least one anomalous row."""
    flags = as_flags(alarms, "alarms")
    return _labels(labels, len(flags), "alarms"), flags


def labels_and_scores(labels: ArrayLike, scores: ArrayLike) -> tuple[Flags, Floats]:
    """Both of one length, with at least one anomalous row and one scored row."""
    numbers = as_scores(scores)
    flags = _labels(labels, len(numbers), "scores")
    if numbers.max() == -np.inf:
        raise OffbeatError("Every score is missing, so there is nothing to rank.")
    return flags, numbers


def same_length(labels: int, rows: int, other: str, what: str = "labels") -> None:
    """Refuse a number of labels that differs from the number of rows."""
    if labels != rows:
        raise OffbeatError(f"The lengths differ: there are {labels:,} {what} but {rows:,} {other}.")


def choose(choices: Mapping[str, Choice], key: str, name: str) -> Choice:
    """The entry that a user asked for by name."""
    if key not in choices:
        raise OffbeatError(f"{name} must be one of {', '.join(choices)}, not {key!r}.")
    return choices[key]


def _labels(labels: ArrayLike, rows: int, other: str) -> Flags:
    flags = as_flags(labels, "labels")
    same_length(len(flags), rows, other)
    if not flags.any():
        raise OffbeatError("No label is positive, so there is nothing to find and recall is undefined.")
    return flags
