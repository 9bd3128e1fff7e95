"""From rows that reach the threshold to stretches with one cause each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Floats, Ints, runs
from offbeat.joint.blame import Cause
from offbeat.joint.tail import LINGER_ROWS

RELEASE = 0.3
"""An event is over once the score has been this far below the threshold for more than `LINGER_ROWS`."""
ORDINARY = 2.0
"""Until the score is below this again, a trouble goes on, and further alarms that are no worse belong to it."""
STANDS_OUT = 1.0
"""Within one run of alarms, a cause has an event to itself only if its score is this much the higher."""
BLUR = 40
"""A centred window can raise an alarm this many rows from its cause."""


class Episode(NamedTuple):
    """A run of alarms, from row `start` up to `stop`, and what raised them."""

    start: int
    stop: int
    cause: Cause


def episodes(score: Floats, threshold: float, cause_of: Callable[[int, int], Cause]) -> list[Episode]:
    """In order and without overlap. An outage within another channel's milder trouble is an event of its own."""
    alarms = score >= threshold
    found: list[Episode] = []
    for start, stop in _runs_of_alarms(score, threshold):
        cause, rows = cause_of(start, stop), start + np.flatnonzero(alarms[start:stop])
        before, own, after = np.split(rows, np.searchsorted(rows, [cause.first - BLUR, cause.stop + BLUR]))
        parts = [_rest(rest, cause_of) for rest in (before, after) if len(rest)]
        if len(own):
            parts.append(Episode(int(own[0]), int(own[-1]) + 1, cause))
        for index, episode in enumerate(sorted(parts, key=lambda episode: episode.start)):
            _append(found, episode, score, same_run=index > 0 or _flaps(found, episode, score))
    return found


def _flaps(found: list[Episode], later: Episode, score: Floats) -> bool:
    """Whether it is just the latest episode's trouble again, which hovers around the threshold."""
    if not found or not (score[found[-1].stop : later.start] >= ORDINARY).all():
        return False
    return _lead(found[-1], later, score) >= -STANDS_OUT


def _lead(earlier: Episode, later: Episode, score: Floats) -> float:
    return float(np.nanmax(score[earlier.start : earlier.stop]) - np.nanmax(score[later.start : later.stop]))


def _runs_of_alarms(score: Floats, threshold: float) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for first, stop in zip(*(edges.tolist() for edges in runs(score >= threshold)), strict=True):
        if spans and np.count_nonzero(~(score[spans[-1][1] : first] >= threshold - RELEASE)) <= LINGER_ROWS:
            first = spans.pop()[0]
        spans.append((first, stop))
    return spans


def _rest(alarms: Ints, cause_of: Callable[[int, int], Cause]) -> Episode:
    """Alarms that the strongest cause of their run leaves unexplained. Their own cause must cover them all."""
    start, stop = int(alarms[0]), int(alarms[-1]) + 1
    first, last, channels = cause_of(start, stop)
    return Episode(start, stop, Cause(min(first, start + BLUR), max(last, stop - BLUR), channels))


def _append(found: list[Episode], later: Episode, score: Floats, *, same_run: bool) -> None:
    """Join it to the episode before if they are one event, and else let the weaker give way."""
    if not found or not (same_run or later.cause.first <= found[-1].cause.stop):
        found.append(later)
        return
    earlier = found.pop()
    old, new = earlier.cause, later.cause
    lead = _lead(earlier, later, score)
    leads = lead >= 0
    border = max(old.stop, new.first) if leads else new.first
    if old.channels[0] != new.channels[0] and abs(lead) > STANDS_OUT and old.first < border < new.stop:
        found.append(earlier._replace(cause=old._replace(stop=min(old.stop, border))))
        found.append(later._replace(cause=new._replace(first=border)))
    else:
        cause = Cause(min(old.first, new.first), max(old.stop, new.stop), (old if leads else new).channels)
        found.append(Episode(earlier.start, later.stop, cause))
