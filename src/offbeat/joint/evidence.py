"""From the curves of the views to a few lines of evidence, and from those to one score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.arrays import Flags, Floats, Ints
from offbeat.joint.blocks import running_median
from offbeat.joint.kernels import Singles
from offbeat.joint.tail import Tail, positive
from offbeat.joint.views import BROAD, BROAD_LEVEL, BROAD_ROUGHNESS, CONTEXT, WINDOWS
from offbeat.smoothing import quantiles, scattered

LEAST_SPREAD = 0.02
"""For curves that hardly vary, as those of constant channels do."""
YARDSTICK_ROWS = 2**16
"""More rows would not move a median or a 90th percentile."""
CONSENSUS_SHARE, NARROW_SHARE = 0.62, 0.02
"""Of the budget. Single channels blip all the time, and a real fault in one clears the higher bar with ease."""
LONELINESS = 1.0
"""A single channel's score loses this times the logarithm of its lead over the consensus, which therefore still
ranks the rows of a lasting fault."""
NARROW_KNEE = 10.0
"""Past any budget in use, a single channel's score grows only as its logarithm."""
SPIKY_WINDOWS = 2
"""The shortest windows, in which one spike still shows despite clipping."""
ALL, LONG_WINDOWS = slice(None), slice(-2, None)
LEVEL_SAY = 0.4
"""In telling an incident from noise. It is small, since autocorrelated noise keeps its level up after a jump."""
SHARP_ROWS, SHARP_EXCESS = 5, 1.2
LASTING = (CONTEXT, 2.3), (4 * CONTEXT, 1.7)
"""An incident stays this far out on most of this many rows: in its roughness, or in any long window."""


@dataclass(frozen=True)
class Calibration:
    """Each curve's median on normal rows, the distance from there to its 90th percentile, and the evidence's tails."""

    middle: Floats
    spread: Floats
    tails: Floats

    @classmethod
    def fit(cls, curves: Singles, known: int = 0) -> Self:
        """Learn from rows in time order, of which the first `known` are a reference."""
        normal = np.arange(curves.shape[2])[: known or None]
        calm = calm_rows(_severity(_Excess(curves, *_wary_yardstick(curves, normal))), len(normal))
        middle, spread = _yardstick(curves, normal[calm[normal]])
        consensus, *narrow = _lines(_Excess(curves, middle, spread))
        # What single channels did in the reference is their habit, however far it stands from the rest.
        habitual = calm | (np.arange(len(calm)) < known - CONTEXT // 2)
        tails = [Tail.fit(consensus[calm]), *(Tail.fit(line[habitual], widest=np.inf) for line in narrow)]
        return cls(middle, spread, np.array(tails))

    def score(self, curves: Singles) -> Floats:
        """The score of the consensus or of the worst channel, each held to its share of the budget."""
        lines = _lines(_Excess(curves, self.middle, self.spread))
        consensus, *each = (Tail(*tail).score(line) for tail, line in zip(self.tails, lines, strict=True))
        consensus = consensus + np.log10(CONSENSUS_SHARE)
        narrow = np.max(each, axis=0) + np.log10(NARROW_SHARE)
        narrow = np.minimum(narrow, NARROW_KNEE) + np.log1p(np.maximum(narrow - NARROW_KNEE, 0))
        lead = np.maximum(narrow - consensus, 0)
        return positive(consensus + lead - LONELINESS * np.log1p(lead))


def _yardstick(curves: Singles, rows: Ints) -> tuple[Floats, Floats]:
    rows = rows[scattered(len(rows), YARDSTICK_ROWS)]
    found = np.array([[quantiles(curve.take(rows), (0.5, 0.9)) for curve in own] for own in curves])
    middle, high = found[:, :, 0], found[:, :, 1]
    return middle, np.maximum(high - middle, LEAST_SPREAD)


def _wary_yardstick(curves: Singles, rows: Ints) -> tuple[Floats, Floats]:
    """One that holds when an incident fills up to half of the rows: it is checked against the calmer quarters."""
    middle, spread = _yardstick(curves, rows)
    calmer = np.sort([_yardstick(curves, quarter)[1] for quarter in np.array_split(rows, 4)], axis=0)[1]
    return middle, np.minimum(spread, 2 * calmer)


class _Excess:
    """How far the curves lie above their yardsticks."""

    def __init__(self, curves: Singles, middle: Floats, spread: Floats) -> None:
        self._parts = curves, middle[:, :, None].astype(np.float32), spread[:, :, None].astype(np.float32)

    def highest(self, windows: int | slice, curves: int | slice) -> Floats:
        """On each row, of the chosen curves.

        Logarithms let several curves that agree outweigh one that is extreme, and turn a heavy tail into a light one.
        """
        values, middle, spread = (part[windows, curves] for part in self._parts)
        excess = values - middle
        excess /= spread
        logarithms: Floats = np.log1p(excess.reshape(-1, excess.shape[-1]).max(axis=0, initial=0), dtype=np.float64)
        return logarithms


def _lines(excess: _Excess) -> list[Floats]:
    """The consensus of the broad curves, each at its clearest window, then the worst channel at each window."""
    consensus = excess.highest(ALL, BROAD_LEVEL) + excess.highest(ALL, BROAD_ROUGHNESS)
    worst = [excess.highest(index, slice(BROAD, None)) for index in range(len(WINDOWS))]
    # Clipping has already lightened the tails of the longer windows, for which a logarithm would be too much.
    return [consensus, *worst[:SPIKY_WINDOWS], *(2 * np.exp(line / 2) for line in worst[SPIKY_WINDOWS:])]


def _severity(excess: _Excess) -> Floats:
    """Above 1 in an incident. Noise, however heavy its tails, jumps only now and then; an incident persists."""
    jumps = excess.highest(0, BROAD_ROUGHNESS) + LEVEL_SAY * excess.highest(0, BROAD_LEVEL)
    sharp = running_median(jumps, SHARP_ROWS) / SHARP_EXCESS
    return np.maximum(sharp, lasting(excess.highest(LONG_WINDOWS, ALL)))


def lasting(excess: Floats) -> Floats:
    """Above 1 where the excess stays high for long."""
    severity: Floats = np.max([running_median(excess, rows) / limit for rows, limit in LASTING], axis=0)
    return severity


def calm_rows(severity: Floats, normal: int) -> Flags:
    """The rows that no incident reaches, so that none fattens a tail. At least half of the `normal` leading rows."""
    from scipy.ndimage import maximum_filter1d

    nearby = maximum_filter1d(severity, min(2 * CONTEXT - 1, max(normal // 4, 1)))
    calm: Flags = nearby <= max(1.0, np.median(nearby[:normal]))
    return calm
