"""A column of categories, or the missing values of any column: have their shares changed?"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat.drift.cells import Cells, without_missing
from offbeat.drift.dependence import inflation, local_inflation
from offbeat.drift.evidence import Evidence, share_change
from offbeat.drift.significance import FEWEST_IN_CELL, count_test

CODINGS = np.random.default_rng(0).normal(size=(3, 32))
"""Categories have no order, so their dependence is measured under a few arbitrary numberings, which repeat."""


class CategoricalReference:
    """The counts of the reference. A column holds their numbers, as floats, and NaN where it is missing."""

    def __init__(self, column: Floats, size: int, name: Callable[[int], str], *, independent: bool = False) -> None:
        self._size, self._name = size, name
        self._codings = CODINGS[: 0 if independent else size - 1, :size]
        self._counts, codes = self._counted(column)
        self._inflation = float(inflation(codes, self._codings).max(initial=1.0))

    def test(self, column: Floats) -> list[Evidence]:
        """One test over all the categories, worded by the one that changed most."""
        counts, codes = self._counted(column)
        slowest = float(local_inflation(codes, self._codings).max(initial=self._inflation))
        (p, effect), cell = count_test(self._counts, counts, slowest)
        cells = np.flatnonzero(self._counts + counts < FEWEST_IN_CELL) if cell is None else np.array([cell])
        before, after = self._counts[cells].sum() / self._counts.sum(), counts[cells].sum() / len(codes)
        what = "rare categories" if cell is None else self._name(cell)
        return [
            Evidence(
                p,
                effect,
                slowest,
                lambda: share_change(what, before, after),
                lambda x: np.where(np.isnan(x), np.nan, np.isin(x, cells)) - before,
                cell,
            )
        ]

    def unseen(self, column: Floats) -> Ints:
        """The categories that the reference lacks, the most frequent first."""
        if self._counts.all():
            return np.empty(0, np.int64)
        codes = without_missing(column).astype(np.int64)
        new, counts = np.unique(codes[(self._counts == 0)[codes]], return_counts=True)
        return new[np.argsort(-counts, kind="stable")]

    def _counted(self, column: Floats) -> tuple[Ints, Cells]:
        """The count of each category, and each row's place in `CODINGS`."""
        codes = without_missing(column).astype(np.int64)
        return np.bincount(codes, minlength=self._size), codes.astype(np.uint8) % CODINGS.shape[1]


class MissingReference:
    """Missing or not, as two categories."""

    def __init__(self, column: Floats, *, independent: bool = False) -> None:
        self._column, self._independent = column, independent
        self._share = np.count_nonzero(np.isnan(column)) / len(column)

    @cached_property
    def _flags(self) -> CategoricalReference:
        return CategoricalReference(_missing(self._column), 2, str, independent=self._independent)

    def test(self, column: Floats) -> list[Evidence]:
        """No test at all if nothing is missing on either side, or everything."""
        before, after = float(self._share), float(np.count_nonzero(np.isnan(column)) / len(column))
        if before == after and after in (0, 1):
            return []
        (evidence,) = self._flags.test(_missing(column))
        return [
            evidence._replace(
                reason=lambda: share_change("missing values", before, after),
                departure=lambda x: _missing(x) - before,
                about_missing=True,
            )
        ]


def _missing(column: Floats) -> Floats:
    return np.isnan(column).astype(np.float64)
