"""Looking back, a step that splits the whole series in two (Hinkley, 1970).

The loop learns how far a series wanders from the series itself, so it can take a modest step in a short one for
wandering. Two flat halves with independent errors show that it was not.
"""

import math

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.records import Record
from offbeat._core.smoothing import quantiles, sampled, whiteness
from offbeat.detector.events.extent import EVENT
from offbeat.detector.events.tracking import LN10, SHORT_ROWS
from offbeat.detector.events.wording import reports
from offbeat.detector.rehearsal import tick_step
from offbeat.detector.scores.signals import SLOW
from offbeat.detector.stretches import is_wanted
from offbeat.verdict import Task

SHARE = 0.02  # of the budget
SHORTEST = 0.1  # the share of the rows on either side
LEAST_SIGMAS = 1.0  # a smaller step is no event, however sure
LINE_ODDS = 0.85  # of a straight line's squared errors, which the step's must stay under
STEP_NUMBER = 2**41  # above those of all other events


def splitting_step(task: Task, channel: int, events: list[Record]) -> Record:
    """Its event, or None if there is no such step, or the user has no interest in it, or `events` tell of it."""
    columns = task.values.reshape(len(task.values), -1)
    values, share = columns[:, channel], SHARE / columns.shape[1]
    rows, step = np.flatnonzero(~np.isnan(values)), tick_step(task)
    least, unit = max(int(SHORTEST * len(rows)), SHORT_ROWS + 1), float(np.abs(values[rows]).max())
    if len(rows) < 4 * least or unit == 0 or any(event.lasting for event in events):
        return None
    seen = values[rows] / unit
    low, high = quantiles(sampled(seen), (SHORTEST / 2, 1 - SHORTEST / 2))
    seen = seen.clip(2 * low - high, 2 * high - low)
    centred, sizes = seen - seen.mean(), np.arange(least, len(rows) - least + 1.0)
    gains = np.cumsum(centred)[least - 1 : -least] ** 2 * len(rows) / (sizes * (len(rows) - sizes))
    split, gain, total = least + int(gains.argmax()), gains.max(), centred @ centred
    times, before, after = rows - rows.mean(), seen[:split].mean(), seen[split:].mean()
    left, size = total - gain, abs(after - before)
    left_by_line = total - (times @ centred) ** 2 / (times @ times)
    if not 0 < left < min(LINE_ODDS * left_by_line, size**2 * len(rows) / LEAST_SIGMAS**2):
        return None
    # Errors that move together count as far fewer, so neither a season nor a random walk passes for a step.
    independent = len(rows) * whiteness(np.concatenate([seen[:split] - before, seen[split:] - after])) ** 2
    score = (independent / 2 * math.log1p(gain / left) + math.log(share)) / LN10
    first = _ramp_start(centred, least, split, gain)
    start, before = rows[first] * step, seen[:first].mean()
    is_told = any(event.start <= (rows[split] + 1) * step <= event.end + 2 * step for event in events)
    if score < task.threshold or is_told or not is_wanted(task, after - before, before, unit):
        return None
    is_held = task.hold or 0 < task.reference <= rows[split]
    last = len(rows) - 1 if is_held else split + least - 1
    event = np.zeros(1, EVENT)
    event["active"] = True
    event[["number", "channel", "source"]] = STEP_NUMBER + channel, channel, SLOW
    event[["step", "unit", "score"]] = step, unit, score
    event[["start", "peak", "end", "rows"]] = start, rows[split] * step, rows[last] * step, last + 1 - first
    event[["lasting", "adapted", "open"]] = True, not is_held, is_held
    event[["given", "value", "expected"]] = values[rows[split]], seen[split], before
    event[["mean_value", "mean_expected", "mean_error"]] = after, before, size
    return reports(event)[0]


def _ramp_start(centred: Floats, least: int, split: int, gain: float) -> int:
    """Creep passes for a step at its middle. If a ramp to the last row explains more than `gain`, this is its first."""
    lengths = np.arange(1.0, len(centred) + 1)
    total, squares = np.cumsum(lengths), np.cumsum(lengths**2)
    gains = (np.cumsum(np.cumsum(centred[::-1])) ** 2 / (squares - total**2 / len(centred)))[::-1][least : split + 1]
    return least + int(gains.argmax()) if gains.max() > gain else split
