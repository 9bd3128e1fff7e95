"""All the tests of one column in one window, and what they add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from offbeat.drift.categorical import CategoricalReference, MissingReference
from offbeat.drift.columns import Column, is_sort_key
from offbeat.drift.evidence import Evidence
from offbeat.drift.numeric import NumericReference
from offbeat.drift.significance import simes

FEWEST_VALUES = 2
PLAIN_ENOUGH = 0.4
"""A drift is explained by the plainest test that sees this share of the largest effect."""


@dataclass(frozen=True)
class Check:
    """One column in one window. Rows count through the reference and then the current table."""

    column: Column
    reference: slice
    window: slice
    evidence: list[Evidence]
    compared: bool
    """Whether the values were tested, and not only their absence."""
    new_categories: list[int]
    independent: bool

    def of_rows(self, rows: slice) -> "Check":
        """The same tests of other rows."""
        return next(checks_of(self.column, [(self.reference, rows)], independent=self.independent, timed=True))

    def p(self, min_effect: float = 0.0) -> float:
        """For "something changed by at least this much". A test whose effect is smaller has no say."""
        return simes([each.p if each.effect >= min_effect else 1.0 for each in self.evidence])

    def telling(self, level: float) -> list[Evidence]:
        """The tests that are significant alone, or all of them if none is."""
        return [each for each in self.evidence if each.p <= level] or self.evidence

    def lead(self, level: float, min_effect: float) -> Evidence:
        """The test that explains the change."""
        telling = self.telling(level)
        largest = max(each.effect for each in telling)
        enough = max(PLAIN_ENOUGH * largest, min_effect if largest >= min_effect else 0)
        return next(each for each in telling if each.effect >= enough)


class _Reference:
    def __init__(self, column: Column, rows: slice, independent: bool) -> None:
        self.rows, values = rows, column.values[rows]
        self.missing = MissingReference(values, independent=independent)
        self.values: NumericReference | CategoricalReference | None = None
        if np.count_nonzero(~np.isnan(values)) < FEWEST_VALUES:
            return
        if column.kind == "number":
            self.values = NumericReference(values, independent=independent)
        elif column.kind == "category":
            self.values = CategoricalReference(
                values, len(column.categories), column.described, independent=independent
            )


def checks_of(
    column: Column, pairs: Sequence[tuple[slice, slice]], *, independent: bool, timed: bool
) -> Iterator[Check]:
    """Compare each window with its reference."""
    numeric = column.kind == "number"
    if not timed and column.kind in ("number", "category"):
        independent = independent or is_sort_key(column.values[pairs[0][0]], numeric=numeric)
    reference = None
    for rows, window in pairs:
        if reference is None or reference.rows != rows:
            reference = _Reference(column, rows, independent)
        values = column.values[window]
        evidence, new = reference.missing.test(values), []
        compared = reference.values is not None and np.count_nonzero(~np.isnan(values)) >= FEWEST_VALUES
        if compared and reference.values:
            evidence = [*reference.values.test(values), *evidence]
        if isinstance(reference.values, CategoricalReference):
            new = reference.values.unseen(values).tolist()
        yield Check(column, rows, window, evidence, bool(compared), new, independent)
