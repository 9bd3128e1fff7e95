"""Cross-fitting: each row is judged by a model that has not seen it, so normal rows old and new look alike."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat.joint.blocks import blank_rows, stretches
from offbeat.verdict import Task

FOLDS = 4
FEWEST_TO_FOLD = 32
MOST_TRAINING_ROWS = 16_384
"""More would cost time and change nothing."""


def normal_rows(task: Task, fewest: int = FEWEST_TO_FOLD) -> Ints:
    """The rows to learn from: those of the reference, or all, that hold a value."""
    known = task.values[: task.reference or None]
    rows = np.flatnonzero(~blank_rows(known.reshape(len(known), -1)))
    if len(rows) < fewest:
        holder = "the reference" if task.reference else "the series"
        raise OffbeatError(f"This method needs at least {fewest:,} rows with values, but {holder} has {len(rows):,}.")
    return rows


def folds(normal: Ints, rows: int) -> Iterator[tuple[Ints, list[slice]]]:
    """The rows on which to fit each model, and the stretches that it is to judge.

    Rows after the last normal one go to the first model, which has seen the latest.
    """
    cuts = [len(normal) * fold // FOLDS for fold in range(FOLDS + 1)]
    edges = [0, *normal[cuts[1:-1]].tolist(), int(normal[-1]) + 1]
    for (low, high), (first, stop) in zip(pairwise(cuts), pairwise(edges), strict=True):
        later = [slice(edges[-1], rows)] if low == 0 and edges[-1] < rows else []
        yield _thinned(np.delete(normal, slice(low, high))), [slice(first, stop), *later]


def _thinned(rows: Ints) -> Ints:
    """At most `MOST_TRAINING_ROWS`, in unbroken runs spread evenly over all."""
    parts = stretches(len(rows))
    return np.concatenate([rows[part][: MOST_TRAINING_ROWS // len(parts)] for part in parts])
