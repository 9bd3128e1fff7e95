"""The ways in which a row or a window can be unusual. Each view is a curve that is high where it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.smoothing import median, quantile, quantiles, running_sums, sampled, scattered
from offbeat.detector.scores.windows import descriptions
from offbeat.detector.scores.windows.descriptions import BEND, SPREAD, STEPS, stride_of
from offbeat.detector.scores.windows.neighbours import Search

LENGTHS = (8, 16, 32, 64, 128, 256, 512)
ALIGNMENTS = 32
"""A neighbour may start at this many places per length, so that outlines line up."""
MOST_CANDIDATES = 1 << 18
"""Far more than any search draws from them, even after most are ruled out."""
FAINT = 0.01
"""The noise floor of shapes, in spreads of the series: fainter wiggles all look flat."""
CALM_SHARE = 0.75
CALM_ROWS = 128
"""Calm is judged over at least this many rows, so that it keeps every phase of a short cycle."""
CALM_WINDOWS = 512
WILD = 5.0
"""Values begin to be tamed this many usual ranges outside the usual range."""


@dataclass(frozen=True)
class Curve:
    """One value per window of `length` rows, or per row if that is 1. NaN where there is nothing to judge."""

    view: str
    length: int
    values: Floats


def lengths_for(rows: int) -> list[int]:
    """A window needs a handful of others to be unusual among."""
    return [length for length in LENGTHS if 6 * length <= rows]


def window_means(values: Floats, length: int) -> Floats:
    """The mean of each window of `length` rows, `STEPS` of which start per length."""
    stride = stride_of(length)
    parts = values[: len(values) // stride * stride].reshape(-1, stride)
    return np.convolve(np.einsum("ij->i", parts), np.full(STEPS, 1 / length), "valid")


def all_windows(signal: Floats, lacking: Floats) -> list["Windows"]:
    """The windows of every length. `lacking` is 1 on the rows of the signal that are made up."""
    signal = _tamed(signal)
    sums, lengths = running_sums(signal), lengths_for(len(signal))
    statistics = descriptions.statistics(signal, lengths)
    return [Windows(length, sums, next(statistics), window_means(lacking, length)) for length in lengths]


def _tamed(values: Floats) -> Floats:
    """Values far outside the usual range grow only logarithmically, so that one of them cannot drown all else."""
    low, high = quantiles(sampled(values), (0.005, 0.995))
    reach = WILD * max(high - low, 1.0)
    inside = np.clip(values, low, high)
    wild = np.flatnonzero(values != inside)
    inside[wild] += reach * np.arcsinh((values[wild] - inside[wild]) / reach)
    return inside


class Windows:
    """The windows of one length, and the views that compare them with one another."""

    def __init__(self, length: int, sums: Floats, statistics: Floats, lacking: Floats) -> None:
        self.length, self._stride, self._sums = length, stride_of(length), sums
        self._fine_stride = max(length // ALIGNMENTS, 1)
        # A window that lacks clearly more rows than most do is largely made up, and proves nothing.
        self._holes = lacking > 2 * quantile(sampled(lacking), 0.2) + 0.05
        self.characters = descriptions.character(statistics)
        self._floor = FAINT + 0.1 * median(sampled(statistics[:, SPREAD]))
        self._roughness = statistics[:, BEND] / (statistics[:, BEND].mean() + 1e-4)

    def among_all(self, reference: int) -> Iterator[Curve]:
        """Windows like no other: in character, in outline, or in form (outline whatever its size); and flat ones."""
        whole, aligned = self._candidates(self._stride), self._candidates(self._fine_stride)
        uncommon, unique = self._by_character().distances(whole)
        normal = self._candidates(self._stride, reference)
        yield self._curve("character", self._by_character().nearest(normal)[0] if len(normal) > 3 * STEPS else uncommon)
        yield self._curve("unique character", unique)
        yield self._curve("unique outline", self._by_outline(0.0).distances(aligned)[1])
        yield self._curve("unique form", self._by_outline(self._floor).distances(aligned)[1])
        yield self._curve("quiet", 1 / (self._roughness + 0.05))

    def among_calm(self, unrest: Floats, reference: int) -> Iterator[Curve]:
        """Windows unlike those of the calmest stretches, by the running sums `unrest` of the evidence so far.

        Anomalies that recur are each other's nearest neighbours, so only this reveals them.
        """

        def calm(starts: Ints) -> Ints:
            reach = max(self.length, CALM_ROWS)
            first = np.clip(starts + (self.length - reach) // 2, 0, max(len(unrest) - 1 - reach, 0))
            load = unrest[np.minimum(first + reach, len(unrest) - 1)] - unrest[first]
            return starts[load <= quantile(sampled(load), CALM_SHARE)]

        aligned = calm(self._candidates(self._fine_stride))
        yield self._curve("calm outline", self._by_outline(0.0).nearest(aligned, CALM_WINDOWS)[0])
        if reference < 4 * self.length:
            whole = calm(self._candidates(self._stride))
            yield self._curve("calm character", self._by_character().nearest(whole, CALM_WINDOWS)[0])

    def _candidates(self, stride: int, stop: float = np.inf) -> Ints:
        """The starts of windows that may serve as neighbours, and that end by the row `stop`."""
        last = int(min((len(self._holes) - 1) * self._stride, stop - self.length))
        starts = scattered(max(last // stride + 1, 0), MOST_CANDIDATES) * stride
        return starts[~self._holes[starts // self._stride]] if self._holes.any() else starts

    def _by_character(self) -> Search:
        return Search(self.length, len(self._holes), lambda starts: self.characters[starts // self._stride])

    def _by_outline(self, floor: float) -> Search:
        length = self.length
        return Search(length, len(self._holes), lambda starts: descriptions.outlines(self._sums, starts, length, floor))

    def _curve(self, view: str, values: Floats) -> Curve:
        values[self._holes] = np.nan
        return Curve(view, self.length, values)
