"""Channels that plainly change on their own, in level, trend or noise.

A trailing level lags each such change by hundreds of rows. A few of them would set the channel's scale, and so hide
each other. Those channels are therefore fitted by the method for one series, whose model follows a change at once.
Clean channels almost never pass both a first look and that method, so this takes no share of the budget.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offbeat import hindsight, reasons
from offbeat.arrays import Floats
from offbeat.joint import baseline
from offbeat.joint.bands import PLAIN_SIGMAS
from offbeat.joint.blocks import FEWEST_BLOCK_ROWS
from offbeat.joint.findings import channel_names
from offbeat.joint.tail import LINGER_ROWS
from offbeat.joint.wording import company
from offbeat.smoothing import bridged, median
from offbeat.verdict import Finding, Task, direction_of

PLAIN_MOVE = 8.0
"""In median moves of a channel's cells. Those of noise or of a random walk reach about 5."""
LONG_SHARE = 0.25
"""An excursion that lasts this share of the level's memory begins to drag the level along."""


class Regime(NamedTuple):
    """One such channel, with what is expected of it and the size of its noise on each row."""

    channel: int
    expected: Floats
    loudness: Floats
    changes: list[Finding]


def regimes(task: Task, seasonal: Floats, loudness: Floats) -> Iterator[Regime]:
    """Given each channel's seasons and trend, and the season of its noise."""
    memory, names = baseline.memory(task), channel_names(task)
    width = max(memory // baseline.CELLS, FEWEST_BLOCK_ROWS)
    for channel, values in enumerate(task.values.T):
        if not _is_suspect(values - seasonal[:, channel], loudness[:, channel], width):
            continue
        alone = hindsight.judge(replace(task, values=values.copy(), hold=False))
        expected = alone.expected
        findings = _lasting(alone.findings, values, expected, memory)
        if findings:
            band = bridged(alone.upper - alone.lower)
            own_loudness = band / band.min() if band.min() > 0 else np.ones(len(band))
            wanted = (found for found in findings if task.direction in ("both", found.direction))
            changes = [replace(found, channels=(names[channel],)) for found in wanted if found.kind == "change"]
            yield Regime(channel, expected, own_loudness, changes)


def _lasting(findings: list[Finding], values: Floats, expected: Floats, memory: int) -> list[Finding]:
    """The changes and long excursions. Empty if one outlasts the memory and is no shift, as that would never end."""
    lasting = []
    for found in findings:
        if found.kind != "change" and found.last - found.first > memory:
            if not (changes := _as_two_changes(found, values, expected)):
                return []
            lasting += changes
        elif found.kind == "change" or found.last - found.first >= LONG_SHARE * memory:
            lasting.append(found)
    return lasting


def _as_two_changes(excursion: Finding, values: Floats, expected: Floats) -> list[Finding]:
    """The start and end of a plain shift, with which `expected` then moves."""
    rows = slice(excursion.first, excursion.last + 1)
    departures = values[rows] - expected[rows]
    shift = median(departures)
    if abs(shift) <= PLAIN_SIGMAS * median(np.abs(departures - shift)):
        return []
    changes = []
    for row, move in ((rows.start, shift), (rows.stop, -shift)):
        if 0 < row < len(values):
            old = float(expected[row]) + (shift if row == rows.stop else 0)
            new, reason = old + move, reasons.change("level", old, old + move)
            changes.append(Finding("change", row, row, row, excursion.score, direction_of(new, old), new, old, reason))
    expected[rows] += shift
    return changes


def joined(own: list[Finding], others: list[Finding]) -> list[Finding]:
    """What begins together is one event, which the strongest of the regimes' `own` changes tells."""
    groups: list[list[Finding]] = []
    for found in sorted(own, key=lambda found: found.first):
        if not groups or found.first > groups[-1][0].first + LINGER_ROWS:
            groups.append([])
        groups[-1].append(found)
    firsts, events = np.array([group[0].first for group in groups]), []
    for group in groups:
        group.sort(key=lambda found: -found.score)
    for found in others:
        if len(near := np.flatnonzero(np.abs(firsts - found.first) <= LINGER_ROWS)):
            groups[near[0]].append(found)
        else:
            events.append(found)
    for group in groups:
        lead = group[0]
        channels = tuple(dict.fromkeys(name for found in group for name in found.channels))
        whole = replace(lead, first=min(found.first for found in group), last=max(found.last for found in group))
        reason = f"{channels[0]} {lead.reason}{company(list(channels[1:]), lead.reason)}"
        events.append(replace(whole, score=max(found.score for found in group), channels=channels, reason=reason))
    return sorted(events, key=lambda found: found.first)


def _is_suspect(departures: Floats, loudness: Floats, width: int) -> bool:
    """A quick look at the level and the noise of each `width` rows, which spares most channels a full fit."""
    noise = baseline.cell_levels(np.abs(departures[1:] - departures[:-1]) / loudness[1:], width)
    # The square root keeps loud stretches from setting the usual move, and unlike a logarithm it takes zeros.
    return _moves_plainly(baseline.cell_levels(departures, width)) or _moves_plainly(np.sqrt(noise))


def _moves_plainly(levels: Floats) -> bool:
    """Net of a trend: across two cells, as a step blurs the one that holds it, or across a quarter, for a bend."""
    lag = max(len(levels) // 4, 2)
    near, far = (np.abs(moves - median(moves)) for moves in (levels[2:] - levels[:-2], levels[lag:] - levels[:-lag]))
    return bool(max(near.max(initial=0), far.max(initial=0) / math.sqrt(lag / 2)) > PLAIN_MOVE * median(near))
