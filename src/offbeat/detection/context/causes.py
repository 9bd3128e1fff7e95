"""The fewest segments that account for a total's departure.

A segment is the leaves that agree in some keys. As in Squeeze and RiskLoc, a true cause moves all of its leaves in
proportion, so no wider or narrower segment gathers as much of the misfit. As in Adtributor, each segment must earn
its place: a set is worth the misfit that it gathers, less a price for each of its segments.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from offbeat._core.arrays import Flags, Floats, Ints

MOST = 5
_CANDIDATES = 64  # one for each bit of a word
_PER_COMBINATION = 12
_STARTS = 12
_PRICE = 0.03  # of the misfit that the best segment gathers
_ALL_COMBINATIONS, _DEEPEST = 6, 3  # with more keys than the first, a segment names at most the second, or all


class SegmentShare(NamedTuple):
    cells: dict[str, str]
    share: float
    value: float
    expected: float


class Segments:
    """`keys` has a row for each leaf, and a column of text for each key."""

    def __init__(self, keys: pl.DataFrame) -> None:
        self._keys = keys
        # The sum of these tells sets of leaves apart.
        self._marks: Floats = np.floor(np.sqrt(np.arange(keys.height) + 2.5) % 1 * 2.0**31)
        self._cells: dict[tuple[int, ...], Ints] = {(): np.zeros(keys.height, np.int64)}
        codes = [column.rank("dense").fill_null(0).to_numpy().astype(np.int64) for column in keys]
        depths = [depth for depth in range(1, keys.width + 1) if keys.width <= _ALL_COMBINATIONS or depth <= _DEEPEST]
        for chosen in (each for depth in depths for each in combinations(range(keys.width), depth)):
            cells = self._cells[chosen[:-1]] * (codes[chosen[-1]].max() + 1) + codes[chosen[-1]]
            self._cells[chosen] = np.unique(cells, return_inverse=True)[1] if cells.max() > 2 * len(cells) else cells
        self._cells.setdefault(tuple(range(keys.width)), np.arange(keys.height))

    def explain(self, values: Floats, expected: Floats) -> list[SegmentShare]:
        """From each leaf's value and what was expected of it. The largest share comes first."""
        unit = max(np.abs(values).max(), np.abs(expected).max()) or 1.0
        errors, sizes = values / unit - expected / unit, np.abs(values / unit) + np.abs(expected / unit)
        if not (whole := errors.sum()):
            return []
        errors *= np.sign(whole)
        candidates = self._candidates(errors, sizes)
        words = np.zeros(len(values), np.uint64)
        for chosen in dict.fromkeys(chosen for chosen, _ in candidates):
            bits = np.zeros(self._cells[chosen].max() + 1, np.uint64)
            for bit, (own, cell) in enumerate(candidates):
                bits[cell if own == chosen else 0] |= np.uint64((own == chosen) << bit)
            words |= bits[self._cells[chosen]]
        # Leaves that lie in the same candidates are one atom to the search.
        atoms, atom_of = np.unique(words, return_inverse=True)
        holds = (atoms >> np.arange(len(candidates), dtype=np.uint64)[:, None]) & np.uint64(1) > 0
        misfit, leaves = float(_gains(np.abs(errors), sizes).sum()), np.count_nonzero(sizes)
        picked = _search(holds, _sums(atom_of, errors), _sums(atom_of, sizes), misfit, int(leaves))
        causes, is_free = [], np.ones(len(values), np.bool_)
        for chosen, cell in [candidates[each] for each in picked] or [((), 0)]:
            inside = self._cells[chosen] == cell
            row = self._keys.row(int(inside.argmax()))
            cells = {self._keys.columns[key]: row[key] for key in chosen if row[key] is not None}
            share = float(errors[inside & is_free].sum() / abs(whole))
            causes.append(SegmentShare(cells, share, float(values[inside].sum()), float(expected[inside].sum())))
            is_free &= ~inside
        return sorted(causes, key=lambda cause: -cause.share)

    def _candidates(self, errors: Floats, sizes: Floats) -> list[tuple[tuple[int, ...], int]]:
        """The keys and the cell of the segments that gather most. Of several with the same leaves, the plainest."""
        found: dict[int, tuple[float, tuple[int, ...], int]] = {}
        for chosen, cells in self._cells.items():
            sums = _sums(cells, errors), _sums(cells, sizes)
            gains, marks = _gains(*sums), _sums(cells, self._marks)
            for cell in np.argpartition(-gains, min(_PER_COMBINATION, len(gains) - 1))[:_PER_COMBINATION].tolist():
                found.setdefault(int(marks[cell]), (gains[cell], chosen, cell))
        return [(chosen, cell) for _, chosen, cell in sorted(found.values(), key=lambda each: -each[0])[:_CANDIDATES]]


def _gains(errors: Floats, sizes: Floats) -> Floats:
    """The triangular discrimination, a chi-square that allows zeros, of those that moved as the total did."""
    return np.asarray(errors.clip(min=0) ** 2 / np.maximum(sizes, 1e-300))


def _sums(cells: Ints, numbers: Floats) -> Floats:
    return np.asarray(np.bincount(cells, numbers), np.float64)


def _search(holds: Flags, errors: Floats, sizes: Floats, misfit: float, leaves: int) -> list[int]:
    """Greedy sets from several first choices, since the best segment alone may merely lie around two better ones."""
    best, best_worth, firsts = list[int](), 0.0, _gains(holds @ errors, holds @ sizes)
    for first in range(min(_STARTS, len(holds))):
        picked, gains, is_free = [first], [firsts[first]], ~holds[first]
        while len(picked) < MOST and (left := _gains(holds @ (errors * is_free), holds @ (sizes * is_free))).max() > 0:
            picked.append(int(left.argmax()))
            gains.append(left.max())
            is_free &= ~holds[picked[-1]]
        # What no segment gathers is noise, of which the largest of many segments gathers some too.
        noise = max(misfit - sum(gains), 0.0) / max(leaves - len(picked), 1)
        price = max(_PRICE * firsts[0], 2 * math.log(leaves + 1) * noise)
        worths = np.cumsum(gains) - price * np.arange(len(gains))
        if worths.max() > best_worth:
            best, best_worth = picked[: int(worths.argmax()) + 1], worths.max()
    return best


def sentence(causes: list[SegmentShare]) -> str:
    """What an event's reason says of them.

    >>> sentence([SegmentShare({"country": "DE", "device": "ios"}, 0.94, 10, 300)])
    'country=DE and device=ios explain 94%'
    """
    names = [" and ".join(f"{key}={cell}" for key, cell in cause.cells.items()) for cause in causes]
    if not names[0]:
        return "no segment stands out"
    return ", ".join(
        f"{name or 'the rest'} explain{'s' * (len(cause.cells) < 2)} {min(cause.share, 1):.0%}"
        for name, cause in zip(names, causes, strict=True)
    )
