"""Five signals per channel, each averaged over five window lengths and measured in its own sigmas."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from offbeat.arrays import Flags, Floats
from offbeat.compiled import kernel
from offbeat.joint import baseline
from offbeat.joint.bands import Band, Scene
from offbeat.joint.blocks import block_means, block_scale, typical
from offbeat.joint.kernels import Singles
from offbeat.joint.relations import Relations


class Signal(IntEnum):
    """What is watched in each channel."""

    LEVEL = 0
    """Its departure from its own expected value."""
    WHITENED = 1
    """That departure, less what it shares with the others. The squares add up to a Mahalanobis distance."""
    RELATION = 2
    """Its departure from what the other channels imply."""
    STRAIN = 3
    """The size of that departure, which stays high while a correlation is broken."""
    ROUGHNESS = 4
    """The size of its step from the row before."""


WINDOWS = (1, 3, 9, 27, 81)
"""Each is three of the one before, so a longer window costs two additions and no running sum gathers error."""
CONTEXT = WINDOWS[-1]
"""The earlier rows on which a row's views depend."""
CLIP = 10.0
"""The most sigmas that a window hands on to the next, so that a spike does not pass for a long incident."""
LEAST_SPREAD = np.array([0.1, 0.1, 0.5, 0.5, 0.1])[:, None]
"""By signal. The relations' floor keeps a duplicate quiet while its twin is missing."""
LEAST_GROWTH = 0.7
"""Of a window's spread over that of the one before. Else a rare blip would grow at every step."""
LEVEL_DOUBT = 0.04
"""Each channel's level is known to about this many sigmas, so no relation is trusted more closely."""
WHITENING_RIDGE = 0.1
"""Real relations drift a little, which full whitening would magnify. `Signal.RELATION` watches the tight ones."""
CELLS_AT_ONCE = 1 << 17

BROAD_LEVEL, BROAD_ROUGHNESS = 0, 1
BROAD = 2
"""The first curves weigh all channels: whitened level, then roughness. Each later one is a signal's worst channel."""
CURVES = BROAD + len(Signal)

Product = Callable[[Singles, Singles], Singles]


@dataclass(frozen=True)
class Views:
    """What is usual for every signal, window and channel. Windows trail, and missing values count as usual."""

    relations: Relations
    mixing: Singles
    """Turns sigmas into the whitened and the relation signal, side by side."""
    centres: Singles
    spreads: Singles

    @classmethod
    def fit(cls, residuals: Floats) -> Self:
        """Learn from rows that are mostly normal."""
        relations = Relations.fit(residuals)
        mixing = np.hstack([relations.whitener(WHITENING_RIDGE), relations.conditional]).astype(np.float32)
        sums, present = _signals(residuals, relations, mixing, np.matmul)
        centres = typical(block_means(sums, present)).astype(np.float32)
        spreads = np.empty((len(WINDOWS), *centres.shape), np.float32)
        sums -= centres
        sums *= present
        material = np.zeros(centres.shape)
        material[[Signal.RELATION, Signal.STRAIN]] = LEVEL_DOUBT * np.sqrt(np.diag(relations.precision))
        for index, window in enumerate(WINDOWS):
            least = material * math.sqrt(window) / spreads[:index].prod(axis=0)
            least = np.maximum(least, LEAST_GROWTH if index else LEAST_SPREAD)
            spreads[index] = np.maximum(block_scale(sums, present), least)
            if window < WINDOWS[-1]:
                sums /= spreads[index]
                sums = _tripled(sums, window)
        return cls(relations, mixing, centres, spreads)

    def sigmas(self, residuals: Floats, product: Product = np.matmul) -> Iterator[Singles]:
        """For each window length, an array of rows by signals by channels."""
        sums, present = _signals(residuals, self.relations, self.mixing, product)
        sums -= self.centres
        sums *= present
        for window, spread in zip(WINDOWS, self.spreads, strict=True):
            sums /= spread
            yield sums
            if window < WINDOWS[-1]:
                sums = _tripled(sums, window)

    def curves(self, residuals: Floats, first: int, stop: int, product: Product = np.matmul) -> Singles:
        """The sigmas of these rows, summed up over channels: an array of windows by `CURVES` by rows."""
        curves = np.empty((len(WINDOWS), CURVES, stop - first), np.float32)
        size = max(CELLS_AT_ONCE // residuals.shape[1], 8 * CONTEXT)
        for start in range(first, stop, size):
            rows = residuals[max(start - CONTEXT, 0) : min(start + size, stop)]
            for own, sigmas in zip(curves, self.sigmas(rows, product), strict=True):
                _summarise(sigmas[min(CONTEXT, start) :], own, start - first)
        return curves

    def centred_curves(self, residuals: Floats, first: int, stop: int) -> Singles:
        """`curves`, from windows that are centred on their rows."""
        lead, reach = min(CONTEXT, first), CONTEXT // 2
        rows = padded(residuals[first - lead : stop + reach], lead + stop - first + reach)
        curves = self.curves(rows, lead, len(rows))
        return np.stack([own[:, window // 2 :][:, : stop - first] for own, window in zip(curves, WINDOWS, strict=True)])

    def scene(self, values: Floats, expected: Floats, loudness: Floats, product: Product = np.matmul) -> Scene:
        """The bands that each channel's own past, and then the other channels, set for these rows."""
        relations = self.relations
        z = relations.standardised(baseline.residuals(values, expected, loudness))
        surprise = product(z.astype(np.float32), np.ascontiguousarray(self.mixing[:, z.shape[1] :]))
        sigma, tightness = loudness * relations.scale, np.sqrt(np.diag(relations.precision))
        own = Band(expected + loudness * relations.centre, sigma * self.spreads[0, Signal.LEVEL])
        implied = own.expected + sigma * (z - surprise / tightness)
        spread = sigma * (self.spreads[0, Signal.RELATION] / tightness)
        return Scene(values, own, Band(implied, spread), relations.correlation)


def magnitudes(sigmas: Singles) -> Singles:
    """How far each view is from usual. Less strain is no fault: it is what a missing partner brings."""
    sizes = np.abs(sigmas)
    sizes[:, Signal.STRAIN] = np.maximum(sigmas[:, Signal.STRAIN], 0)
    return sizes


# The loops over channels vectorise only if sums may be reordered and sigmas are known to be numbers, as they are.
@kernel(fastmath={"reassoc", "nnan", "nsz"})
def _summarise(sigmas: Singles, curves: Singles, offset: int) -> None:
    """Write each row's curves, from the `magnitudes` of one window's sigmas, starting `offset` rows along."""
    rows, signals, channels = sigmas.shape
    for row in range(rows):
        for signal in range(signals):
            total = squares = worst = np.float32(0)
            for channel in range(channels):
                sigma = sigmas[row, signal, channel]
                size = sigma if signal == Signal.STRAIN else abs(sigma)
                total, squares, worst = total + size, squares + size * size, np.fmax(worst, size)
            curves[BROAD + signal, offset + row] = worst
            if signal == Signal.WHITENED:
                curves[BROAD_LEVEL, offset + row] = math.sqrt(squares / channels)
            elif signal == Signal.ROUGHNESS:
                curves[BROAD_ROUGHNESS, offset + row] = total / channels


def padded(residuals: Floats, rows: int) -> Floats:
    """The residuals, and missing rows after them if they are fewer than `rows`."""
    if len(residuals) >= rows:
        return residuals
    return np.pad(residuals, ((0, rows - len(residuals)), (0, 0)), constant_values=np.nan)


def _signals(residuals: Floats, relations: Relations, mixing: Singles, product: Product) -> tuple[Singles, Flags]:
    """Rows by signals by channels, and which of them rest on values that are present."""
    z = relations.standardised(residuals).astype(np.float32)
    rows, channels = z.shape
    signals = np.zeros((rows, len(Signal), channels), np.float32)
    signals[:, Signal.LEVEL] = z
    signals[:, Signal.WHITENED : Signal.RELATION + 1] = product(z, mixing).reshape(rows, 2, channels)
    signals[:, Signal.STRAIN] = np.abs(signals[:, Signal.RELATION])
    signals[1:, Signal.ROUGHNESS] = np.abs(z[1:] - z[:-1])
    present = np.repeat(~np.isnan(residuals)[:, None], len(Signal), axis=1)
    present[1:, Signal.ROUGHNESS] &= present[:-1, Signal.LEVEL]
    present[0, Signal.ROUGHNESS] = False
    return signals, present


def _tripled(sigmas: Singles, window: int) -> Singles:
    """The sum of each window and the two before it, scaled so that independent noise keeps its spread."""
    clipped = sigmas.clip(-CLIP, CLIP)
    clipped *= np.float32(3**-0.5)
    sums = clipped.copy()
    sums[window:] += clipped[:-window]
    sums[2 * window :] += clipped[: -2 * window]
    return sums
