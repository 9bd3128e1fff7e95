"""What the methods with one curve of evidence share: cross-fitting, calibration and blame by plain errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.joint.bands import Band, Excerpt
from offbeat.joint.blame import Cause, cause_in
from offbeat.joint.findings import verdict
from offbeat.joint.folds import FEWEST_TO_FOLD, folds, normal_rows
from offbeat.joint.rarity import Rarity
from offbeat.verdict import Task, Verdict


class Assessor(Protocol):
    """A fitted model."""

    def assess(self, values: Floats) -> tuple[Floats, list[Band]]:
        """Each row's evidence, then each channel's own band and perhaps the one that the other channels imply."""


@dataclass(frozen=True)
class Errors:
    """Blames the channels that lie furthest outside their bands."""

    whole: Excerpt
    blur: int = 0
    """The most rows by which the method's windows widen an event on each side."""

    def excerpt(self, rows: slice) -> Excerpt:
        bands = (band and Band(band.expected[rows], band.spread[rows]) for band in (self.whole.own, self.whole.implied))
        return Excerpt(self.whole.values[rows], *bands)  # type: ignore[arg-type]

    def cause(self, first: int, stop: int) -> Cause:
        first, stop = max(first - self.blur, 0), stop + self.blur
        excerpt = self.excerpt(slice(first, stop))
        sizes = excerpt.sizes()
        strengths = np.where(np.isnan(excerpt.values).all(axis=0), -1.0, np.square((sizes - 1).clip(0)).sum(axis=0))
        return cause_in(first, strengths, sizes[:, np.argmax(strengths)] - 1, 2 * self.blur)


def cross_fitted(task: Task, fit: Callable[[Floats], Assessor], window: int = 1) -> Verdict:
    """Judge each row by a model that was fitted to other rows, and looks at `window` rows around it."""
    values = task.values.reshape(len(task.values), -1)
    normal = normal_rows(task, max(FEWEST_TO_FOLD, 4 * window))
    evidence = np.empty(len(values))
    bands: list[Band] = []
    for training, parts in folds(normal, len(values)):
        model = fit(values[training])
        for part in parts:
            lead = min(part.start, window - 1)
            own = slice(lead, lead + part.stop - part.start)
            found, found_bands = model.assess(values[part.start - lead : part.stop + window - 1])
            evidence[part] = found[own]
            bands = bands or [Band(np.empty(values.shape), np.empty(values.shape)) for _ in found_bands]
            for band, found_band in zip(bands, found_bands, strict=True):
                for whole, piece in zip(band, found_band, strict=True):
                    whole[part] = piece if piece.ndim == 1 else piece[own]
    score = Rarity.fit(evidence[normal]).score(evidence)
    return verdict(task, score, Errors(Excerpt(values, *bands), window // 2))
