"""From a score and what was expected of each channel to a verdict. Every textbook and learned method ends here."""

from functools import cache
from statistics import NormalDist
from typing import Protocol

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.smoothing import quantile
from offbeat.joint.bands import PLAIN_SIGMAS, Band, Excerpt
from offbeat.joint.blame import Cause
from offbeat.joint.blocks import blank_rows
from offbeat.joint.episodes import episodes
from offbeat.joint.tail import LINGER_ROWS
from offbeat.joint.wording import describe
from offbeat.verdict import Task, Verdict

CELLS_AT_ONCE = 1 << 17
LASTING_ROWS = 100
"""An event this long that has not ended is a change."""
BAND_HOLDS = 0.999
"""Where noise is heavier than Gaussian, the band widens to hold this share of the normal rows."""
WILD_SHARE, WILD_ROWS = 0.002, 3
"""The extreme values that do not count towards a channel's usual range, on each side: a share, and a few more."""


class Explainer(Protocol):
    """What a method can say about any stretch of rows."""

    def excerpt(self, rows: slice) -> Excerpt: ...

    def cause(self, first: int, stop: int) -> Cause: ...


def channel_names(task: Task) -> tuple[str, ...]:
    """The user's names, or numbers."""
    return task.channels or (tuple(map(str, range(task.values.shape[1]))) if task.values.ndim > 1 else ("value",))


def verdict(task: Task, score: Floats, explainer: Explainer) -> Verdict:
    """Find the events, and the band of each row."""
    values = task.values.reshape(len(score), -1)
    score = np.where(blank_rows(values), np.nan, score)
    names, is_joint = channel_names(task), task.values.ndim > 1
    usual = cache(lambda channel: usual_range(values[: task.reference or None, channel]))
    channel, expected, spread = _leading_channels(explainer, *values.shape)
    sizes = np.abs(Band(expected, spread).sigmas(values[np.arange(len(score)), channel]))
    width = spread * max(band_sigmas(task.threshold, len(names)), quantile(sizes[score < task.threshold], BAND_HOLDS))
    findings, end = [], int(np.flatnonzero(~np.isnan(score)).max(initial=0)) + 1
    for start, stop, cause in episodes(score, task.threshold, explainer.cause):
        excerpt = explainer.excerpt(slice(cause.first, cause.stop))
        culprits = [culprit for culprit in cause.channels if not np.isnan(excerpt.values[:, culprit]).all()]
        culprits = wanted(excerpt, culprits, task)
        if not culprits:
            score[start:stop] = np.minimum(score[start:stop], np.nextafter(task.threshold, 0))
            continue
        rows = cause.stop - cause.first
        ongoing = end - cause.stop <= min(LINGER_ROWS, rows // 4)
        lasting = ongoing and rows >= LASTING_ROWS
        described = describe(excerpt, culprits, names, usual(culprits[0]), lasting)
        named = tuple(names[culprit] for culprit in culprits) if is_joint else ()
        place = cause.first, cause.stop - 1, cause.first + described.peak
        findings.append(described.finding(*place, float(np.nanmax(score[start:stop])), ongoing, named))
    lower, upper = expected - width, expected + width
    return Verdict(expected, lower, upper, score, findings, channel=channel if is_joint else None)


def band_sigmas(threshold: float, channels: int) -> float:
    """How far the worst channel of a row strays, with Gaussian noise, as often as the budget allows."""
    return -NormalDist().inv_cdf(min(10**-threshold / channels / 2, 0.1))


def wanted(excerpt: Excerpt, culprits: list[int], task: Task) -> list[int]:
    """The culprits that departed in the direction that matters, and far enough."""
    if task.direction == "both" and not task.min_change and not task.min_share:
        return culprits
    # Apart from the first, a channel that only seems odd beside a faulty one must not stand in for it.
    band = excerpt.band()
    kept = []
    for channel in culprits:
        values = excerpt.values[:, channel]
        expected, spread = (part[:, channel] for part in (band if channel == culprits[0] else excerpt.own))
        moves = np.nan_to_num(values - expected)
        moves = {"both": np.abs(moves), "up": moves, "down": -moves}[task.direction]
        least = np.maximum(task.min_change, task.min_share * np.abs(expected))
        if channel != culprits[0]:
            least = np.maximum(least, PLAIN_SIGMAS * spread)
        if ((moves > 0) & (moves >= least) & (moves >= np.abs(moves).max() / 2)).any():
            kept.append(channel)
    return kept


def _leading_channels(explainer: Explainer, rows: int, channels: int) -> tuple[Ints, Floats, Floats]:
    """On each row: the channel that departs most, its expected value and its spread."""
    size = max(CELLS_AT_ONCE // channels, 1)
    parts = [leading(explainer.excerpt(slice(first, min(first + size, rows)))) for first in range(0, rows, size)]
    channel, expected, spread = map(np.concatenate, zip(*parts, strict=True))
    return channel, expected, spread


def leading(excerpt: Excerpt) -> tuple[Ints, Floats, Floats]:
    """On each row of an excerpt: the channel that departs most, its expected value and its spread."""
    band = excerpt.band()
    channel = np.where(np.isnan(excerpt.values), -1.0, excerpt.sizes()).argmax(axis=1)
    rows = np.arange(len(channel))
    return channel, band.expected[rows, channel], band.spread[rows, channel]


def usual_range(values: Floats) -> tuple[float, float]:
    """The range of a channel without its few most extreme values, which may be anomalies."""
    share = min(WILD_SHARE + WILD_ROWS / len(values), 0.25)
    return quantile(values, share), quantile(values, 1 - share)
