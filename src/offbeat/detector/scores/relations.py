"""What the other channels of a system imply for each: the conditional law of a Gaussian (Hawkins, 1991).

It rests on the channels' own slow residuals. The loops are written out, since BLAS adds in an order of its own.
"""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.errors import OffbeatError
from offbeat._core.records import Records
from offbeat._core.running import clip
from offbeat.detector.events.extent import is_displaced
from offbeat.detector.scores.signals import RELATION, SLOW, STRAIN, set_error, set_size

MEMORY = 8_000.0  # rows
FIRST_FIT = 64  # rows
REFIT = 0.15  # once the rows have grown by this share of those in the memory
RIDGE = 0.01  # the share of its variance that every channel keeps to itself, which makes duplicates harmless
FAR = 4.5  # sigmas: a channel further off is at fault itself, and implies nothing for the others
RELATED = 1.2  # a channel has relations if they divide its variance by this
SWEEPS = 3


ROWS, WEIGHT, FITTED, HEAD = range(4)
"""A system's state is one array, whose size the compiler need not know: three numbers, two lines, two matrices."""


MOST_CHANNELS = 4000
"""A fit takes time by the cube of the channels, and memory by their square."""


def check_channels(count: int) -> None:
    """Refuse more channels than can be related to each other in minutes."""
    if count > MOST_CHANNELS:
        raise OffbeatError(
            f"A system can have {MOST_CHANNELS:,} channels, not {count:,}: choose fewer, or judge each without joint."
        )


def relations_size(channels: int) -> int:
    return HEAD + 2 * channels * (channels + 1)


@helper(counted=False, fastmath={"reassoc"})
def _pull(state: np.ndarray, channels: int, channel: int) -> float:
    line, total = np.uint64(HEAD + channels * (2 + channels + channel)), np.float32(0)
    for other in range(np.uint64(channels)):
        total += state[line + other] * state[np.uint64(HEAD) + other]
    return float(total)


@helper(counted=False)
def relate(state: np.ndarray, models: Records, trackers: Records, is_judged: np.ndarray) -> None:
    """Set the signals of each channel that has been measured."""
    channels = len(models)
    for channel in range(channels):
        own = models[channel].signals.values[SLOW] if is_judged[channel] else math.nan
        is_absent = not abs(own) < FAR or is_displaced(trackers[channel].main)
        state[HEAD + channel], state[HEAD + channels + channel] = 0.0 if is_absent else own, is_absent
    # An absent channel takes the value that the others imply, so that it breaks no relation.
    for sweep in range((SWEEPS + 1) * (state[FITTED] > 0)):
        for channel in range(channels):
            precision = state[HEAD + channels * (2 + channels + channel) + channel]
            if state[HEAD + channels + channel]:
                state[HEAD + channel] -= _pull(state, channels, channel) / precision if sweep < SWEEPS else 0.0
            elif sweep == SWEEPS and precision > RELATED:
                departure = _pull(state, channels, channel) / math.sqrt(precision)
                set_error(models[channel].signals, RELATION, departure)
                set_size(models[channel].signals, STRAIN, abs(departure), 0.0)


@helper(counted=False)
def _add(state: np.ndarray, target: int, source: int, count: int, factor: float) -> None:
    """Add a multiple of one line to another."""
    to, of, times = np.uint64(target), np.uint64(source), np.float32(factor)
    for place in range(np.uint64(count)):
        state[to + place] += times * state[of + place]


@helper(counted=False)
def learn_relations(state: np.ndarray, channels: int) -> None:
    """Learn the row that was last related, and now and then invert what has been learned."""
    for channel in range(channels):
        _add(state, HEAD + channels * (2 + channel), HEAD, channel + 1, clip(state[HEAD + channel], FAR))
    state[ROWS] += 1
    state[WEIGHT] += 1
    if state[ROWS] >= max(REFIT * state[WEIGHT], FIRST_FIT, channels):
        _invert(state, channels)


@helper(counted=False)
def _invert(state: np.ndarray, channels: int) -> None:
    """Gauss-Jordan elimination of the correlations, which the ridge keeps well conditioned."""
    sums, matrix = HEAD + 2 * channels, HEAD + channels * (2 + channels)
    ridge, keep = RIDGE + channels / state[WEIGHT], min(MEMORY / state[WEIGHT], 1.0)
    for one in range(channels):
        for two in range(one):
            size = math.sqrt((state[sums + one * channels + one] + 1.0) * (state[sums + two * channels + two] + 1.0))
            correlation = state[sums + one * channels + two] / size / (1 + ridge)
            state[matrix + one * channels + two] = state[matrix + two * channels + one] = correlation
        state[matrix + one * channels + one] = 1.0
    for pivot in range(channels):
        line = matrix + pivot * channels
        scale, state[line + pivot] = 1 / state[line + pivot], 1.0
        for place in range(line, line + channels):
            state[place] *= scale
        for other in range(matrix, matrix + channels * channels, channels):
            if other != line:
                factor, state[other + pivot] = state[other + pivot], 0.0
                _add(state, other, line, channels, -factor)
    for place in range(sums, matrix):
        state[place] *= keep
    state[ROWS], state[WEIGHT], state[FITTED] = 0, keep * state[WEIGHT], 1
