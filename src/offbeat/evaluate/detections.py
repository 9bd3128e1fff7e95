"""What a detector said about one series, in the form that every measure reads."""

from dataclasses import dataclass

import numpy as np

from offbeat._core.arrays import Flags, Floats, runs
from offbeat.evaluate.measures.checks import as_scores
from offbeat.evaluate.measures.incidents import Spans, flags_of
from offbeat.threshold import Pareto, conformal, fit_pareto, peaks_over_threshold
from offbeat.threshold.pareto import MIN_PEAKS

# One excursion is one alarm however many rows it has, so the tail is fitted to the maxima of short blocks.
BLOCK = 10
FEWEST_BLOCKS = 20
TAIL_LEVEL = 0.75
DISTRUST = 0.1
"""Outside a calibration period anomalies are among the scores, so this share of the tail counts only as large."""
SHAPES = (0.0, 0.1)
"""A lighter tail is mostly a fluke of the sample, and a heavier one mostly the anomalies themselves."""


@dataclass(frozen=True)
class Detection:
    scores: Floats
    """Minus infinity where a row is unscored."""
    alarms: Spans

    @classmethod
    def of_flags(cls, flags: Flags, scores: Floats | None = None) -> "Detection":
        """Each run of flagged rows is one alarm. Without scores, the flags stand in for them."""
        return cls(as_scores(flags if scores is None else scores), runs(flags))

    @property
    def flagged(self) -> Flags:
        return flags_of(self.alarms, len(self.scores))

    @property
    def onsets(self) -> Flags:
        """The first row of each alarm."""
        return flags_of((self.alarms[0], self.alarms[0] + 1), len(self.scores))

    def after(self, skipped: int) -> "Detection":
        """Without the leading rows."""
        firsts, stops = self.alarms
        kept = stops > skipped
        return Detection(self.scores[skipped:], (np.maximum(firsts[kept] - skipped, 0), stops[kept] - skipped))


def budget_threshold(scores: Floats, rows_per_event: float, *, clean: bool) -> float:
    """The level that normal scores pass once in so many rows, found from their tail and with no label.

    `clean` says that the scores come from a calibration period. A very short series gives its highest score.

    >>> scores = np.random.default_rng(0).exponential(size=100_000)
    >>> round(budget_threshold(scores, 1000, clean=True))
    7
    """
    scored = scores[np.isfinite(scores)]
    if len(scored) < FEWEST_BLOCKS:
        return float(scored.max()) if len(scored) else np.inf
    block = max(min(BLOCK, len(scored) // FEWEST_BLOCKS, int(rows_per_event) // BLOCK), 1)
    maxima = scored[: len(scored) // block * block].reshape(-1, block).max(axis=1)
    p = min(block / rows_per_event, 0.5)
    fitted = peaks_over_threshold(maxima, p, level=TAIL_LEVEL) if clean else _wary_limit(maxima, p)
    # Where the scores themselves reach the budget's rarity, as bounded ones soon do, no fit may ask for more.
    return min(fitted, conformal(maxima, p))


def _wary_limit(maxima: Floats, p: float) -> float:
    """A tail that anomalies cannot fatten: its shape is bounded, and its scale follows the median excess."""
    base = float(np.quantile(maxima, TAIL_LEVEL, method="lower"))
    excesses = maxima[maxima > base] - base
    if len(excesses) < MIN_PEAKS:  # Nearly all the blocks tie, so whatever stands out is an alarm.
        return base
    trusted = np.quantile(excesses, 1 - DISTRUST)
    tail = Pareto(float(np.clip(fit_pareto(np.minimum(excesses, trusted), excesses > trusted).shape, *SHAPES)), 1.0)
    return base + float(np.median(excesses)) * tail.quantile(p * len(maxima) / len(excesses)) / tail.quantile(0.5)


def within_budget(scores: Floats, rows_per_event: float, calibration: int = 0) -> Detection:
    """Alarms for anyone's scores, calibrated on that many leading rows, or else on all of them."""
    clean = np.count_nonzero(np.isfinite(scores[:calibration])) >= FEWEST_BLOCKS
    limit = budget_threshold(scores[:calibration] if clean else scores, rows_per_event, clean=bool(clean))
    return Detection.of_flags(scores > limit, scores)
