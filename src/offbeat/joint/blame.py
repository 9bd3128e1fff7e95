"""Which channels are responsible for an alarm, and which of its rows."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from offbeat.arrays import Flags, Floats
from offbeat.joint.blocks import running_median
from offbeat.joint.kernels import Singles
from offbeat.joint.tail import LINGER_ROWS
from offbeat.joint.views import CLIP, CONTEXT, WINDOWS, Signal, Views, magnitudes, padded

LEAST_SHARE = 0.25
"""A channel is named if its strength is at least this share of the first one's."""
PLAIN_SHARE = 0.05
"""A channel is plainly at fault if this much of its strength owes nothing to the others."""
SPIKE_ROWS = 7
CORE_PASSES = 4
"""The height of a boxcar and its place are each found from the other. That settles in a few turns."""
NOISE_SIGMAS = 2.0
"""Only what a view shows beyond this counts against a channel."""


class Cause(NamedTuple):
    first: int
    stop: int
    channels: list[int]
    """The strongest first."""


def cause_in(first: int, strengths: Floats, trace: Floats, blur: int) -> Cause:
    """Rank the channels, and trim up to `blur` rows from each end of a stretch down to where `trace` is high."""
    order = np.argsort(-strengths, kind="stable")
    named = max(int(np.count_nonzero(strengths > LEAST_SHARE * strengths[order[0]])), 1)
    start, stop = _core(trace)
    return Cause(first + min(start, blur), first + max(stop, len(trace) - blur), order[:named].tolist())


def blame(views: Views, residuals: Floats, first: int, stop: int, *, centred: bool) -> Cause:
    """The cause of the alarms on these rows, whose windows are centred on them or trail them."""
    offset = max(first - 2 * CONTEXT, 0)
    after = CONTEXT // 2 if centred else 0
    rows = padded(residuals[offset : stop + after], stop + after - offset)
    first, stop, last = first - offset, stop - offset, len(residuals) - offset
    leads = [window // 2 if centred else 0 for window in WINDOWS]
    ladder = views.sigmas(rows)
    singles = next(ladder)
    windows = zip(chain([singles], ladder), leads, strict=True)
    peaks = np.array([_extreme(sigmas[first + lead : stop + lead]) for sigmas, lead in windows])
    strengths = _strengths(peaks, np.isfinite(rows[first:stop]).sum(axis=0) > 0)
    top = np.argmax(strengths)
    index, signal = np.unravel_index(np.argmax(magnitudes(peaks)[:, :, top]), peaks.shape[:2])

    # The fault may reach past its alarms, most of all if it took a long window to see.
    reach = min(max(2 * WINDOWS[index], stop - first, LINGER_ROWS), CONTEXT)
    near = slice(max(first - reach, 0), min(stop + min(reach, after), last))
    sizes = np.abs(singles[:, : Signal.STRAIN]).max(axis=1)
    trace = singles[near, signal, top] * np.sign(peaks[index, signal, top]) if index else sizes[near, top] - 1
    # One spike must not outweigh the fault around it, but a severe stretch may stand out from a mild one.
    trace = np.minimum(trace, np.maximum(CLIP, running_median(trace, SPIKE_ROWS)), dtype=np.float64)
    cause = cause_in(offset + near.start, strengths, trace, len(trace))
    if np.isnan(residuals[cause.first : cause.stop, top]).all():
        return Cause(offset + first, offset + stop, cause.channels)
    plain = offset + first + np.flatnonzero(sizes[first:stop, cause.channels].max(axis=1) > CLIP)
    return Cause(int(plain.min(initial=cause.first)), int(plain.max(initial=cause.stop - 1)) + 1, cause.channels)


def _strengths(peaks: Singles, present: Flags) -> Floats:
    """How much speaks against each channel, from the peaks of all its views."""
    by_signal = np.square((magnitudes(peaks) - NOISE_SIGMAS).clip(0), dtype=np.float64).sum(axis=0)
    total, own = by_signal.sum(axis=0), by_signal[[Signal.LEVEL, Signal.ROUGHNESS]].sum(axis=0)
    top = np.argmax(np.where(present, total, -1.0))
    # A channel that is plainly at fault makes its partners look odd too. They are named only on their own showing.
    if own[top] > PLAIN_SHARE * total[top]:
        total = np.where(own > LEAST_SHARE * own[top], total, 0.0)
    return np.where(present, total, -1.0)


def _extreme(sigmas: Singles) -> Singles:
    """The value furthest from zero along the first axis."""
    high, low = sigmas.max(axis=0), sigmas.min(axis=0)
    extreme: Singles = np.where(high >= -low, high, low)
    return extreme


def _core(trace: Floats) -> tuple[int, int]:
    """The run of rows that best separates a raised mean from zero: the likeliest place of a boxcar."""
    start, stop = 0, len(trace)
    for _ in range(CORE_PASSES):
        totals = np.r_[0.0, np.cumsum(trace - max(trace[start:stop].mean(), 0.0) / 2)]
        stop = int(np.argmax(totals[1:] - np.minimum.accumulate(totals[:-1]))) + 1
        start = int(np.argmin(totals[:stop]))
    return start, stop
