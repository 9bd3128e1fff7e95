"""Stretches that stay to one side of the expected value for far longer than the noise ever does.

A mean of bounded residuals is nearly Gaussian, whatever their own tails. So these are known to be incidents without
a fitted tail, even in a series so full of them that its tail would take them for normal.
"""

import numpy as np

from offbeat.arrays import Floats
from offbeat.compiled import kernel
from offbeat.hindsight.descriptions import stride_of
from offbeat.hindsight.extents import MOST_TOLL, Span, grow
from offbeat.hindsight.tail import peak_rows, proven_score
from offbeat.hindsight.views import window_means
from offbeat.smoothing import median, memory, sampled, sigma_of

LENGTHS = (32, 64, 128, 256, 512, 1024)
FEWEST_WINDOWS = 24
BOUND = 5.0
SHOCK_SIGMAS = 4.0
LEAST_SHOCK_SIGMA, LEAST_SIGMA = 0.1, 0.7
"""Floors for the sigmas of a row's fresh shock, and of the rows behind a mean, where most residuals are nearly 0."""
LEAST_KNOWN_SHARE = 0.25
TOLL = 0.6
"""A stretch grows while its rows average this share of its window's mean."""
MARGIN = 1.7
"""How far beyond the largest Gaussian mean that so many windows should hold."""


def sustained_spans(z: Floats) -> list[Span]:
    filled, carried = np.nan_to_num(z), max(memory(z), 0.0)
    shock = SHOCK_SIGMAS * max(sigma_of(sampled(filled[1:] - carried * filled[:-1]), 0.95), LEAST_SHOCK_SIGMA)
    _without_shocks(filled, carried, shock, bounded := np.zeros(len(z)))
    bounded.clip(-BOUND, BOUND, out=bounded)
    known = (~np.isnan(z)).astype(np.float64)
    spans = []
    for length in (length for length in LENGTHS if FEWEST_WINDOWS * length <= known.sum()):
        stride, windows = stride_of(length), len(z) / length
        means = np.where(window_means(known, length) > LEAST_KNOWN_SHARE, window_means(bounded, length), np.nan)
        means -= median(sampled(means))
        sigma = max(sigma_of(sampled(means), 0.6), LEAST_SIGMA / np.sqrt(length))
        # With few windows sigma is itself uncertain.
        excess = np.abs(means) / sigma / (MARGIN * np.sqrt(2 * np.log(windows)) + 30 / windows)
        peaks = peak_rows(excess)
        for peak in peaks[excess[peaks] > 1].tolist():
            side, first = np.sign(means[peak]), peak * stride
            anchor = first + int(np.argmax(side * bounded[first : first + length]))
            toll = TOLL * abs(means[peak])
            _, first, last = grow(z, anchor, toll, side)
            if last - first >= stride:
                # A short, steep departure gives its window a low mean, and so lets in the noise beside it.
                size = side * float(np.nanmean(z[first : last + 1]))
                _, first, last = grow(z, anchor, max(toll, min(size / 2, MOST_TOLL)), side)
                spans.append(Span(first, last, proven_score(excess[peak], len(z))))
    return _strongest(spans, len(z))


@kernel
def _without_shocks(z: Floats, carried: float, limit: float, calmed: Floats) -> None:
    """The residuals with each fresh shock cut to `limit`, so that one wild step and its slow decay are no stretch."""
    for row in range(1, len(z)):
        calmed[row] = carried * calmed[row - 1] + min(max(z[row] - carried * z[row - 1], -limit), limit)


def _strongest(spans: list[Span], rows: int) -> list[Span]:
    """Of the lengths that see one stretch, the one that sees it best."""
    claimed, kept = np.zeros(rows, dtype=np.bool_), []
    for span in sorted(spans, key=lambda span: -span.score):
        if not claimed[span.first : span.last + 1].any():
            claimed[span.first : span.last + 1] = True
            kept.append(span)
    return kept
