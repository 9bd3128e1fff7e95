"""Looking back, the series scorer has the last word: it scores the rows, keeps or drops events, and adds others."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from offbeat._core.arrays import Flags, Floats
from offbeat._core.records import Record
from offbeat.detector.events.tracking import LN10, SHORT_ROWS
from offbeat.detector.masking import masked_stretches
from offbeat.detector.opinion import Opinion
from offbeat.detector.rehearsal import Performance, rows_of, tick_step
from offbeat.detector.scores.consensus import system_odds
from offbeat.detector.scores.overview import overview
from offbeat.detector.scores.signals import NOVELTY, RELATION
from offbeat.detector.steps import splitting_step
from offbeat.detector.stretches import FIRST_NUMBER, stretch_event
from offbeat.verdict import Task

NEAR_ROWS = 2  # an alarm so near to an event is its own
SLOPE = 0.5  # of the rows' scores against their log odds
SHOULDER = 1.0  # scores further than this below the threshold are left as they are
ECHO = 9.0  # a stretch after a change is the new normal unless its mean squared error, in sigmas, is so large


@dataclass(frozen=True)
class Review:
    events: list[Record]
    score: Floats
    """Ranks the rows."""
    alarms: Floats
    """The threshold at which each row would have raised an event."""


def reviewed(task: Task, performance: Performance, events: list[Record]) -> Review:
    is_judged, channels = ~np.isnan(performance.fields["departure"]), performance.flagged.shape[1]

    def review(channel: int) -> tuple[Opinion, list[Record]]:
        seen = overview(task if channels == 1 else replace(task, threads=1), performance, channel)
        verdicts = performance.fields["verdict"][:, channel].astype(np.float64)
        is_routine = performance.fields["is_routine"][:, channel]
        own = [event for event in events if event.channel == channel]
        opinion = Opinion.of_scorers(seen, verdicts, is_judged[:, channel], is_routine, len(own)).diluted(channels)
        kept = _borne_out(task, own, opinion)
        if task.implied is None:
            kept += filter(None, [splitting_step(task, channel, kept)])
        kept += _unmasked(task, performance, kept, channel)
        return opinion, kept + _untold(task, performance, kept, opinion, channel)

    kept: list[Record] = []
    alarms, odds, chances = np.zeros((3, len(is_judged)))
    with ThreadPoolExecutor(task.threads) as pool:
        for opinion, own in (pool.map if channels > 1 else map)(review, np.flatnonzero(is_judged.any(axis=0)).tolist()):
            kept, alarms, odds = kept + own, np.maximum(alarms, opinion.alarms), opinion.odds
            chances += np.logaddexp(0.0, odds / 3) if channels > 1 else 0.0
    if channels > 1:
        odds = system_odds(task, performance.fields["departure"].astype(np.float64), chances)
        opinion = Opinion.by_rank(odds, odds - odds.max(), is_judged.any(axis=1)).diluted(2)
        kept = _in_systems(kept + _untold(task, performance, kept, opinion, None))
        alarms = np.maximum(alarms, opinion.alarms)
    score = np.logaddexp(0.0, alarms.max() + SLOPE * (odds - odds.max())) / LN10
    score[~is_judged.any(axis=1)] = np.nan
    return Review(kept, _in_step(score, kept, task), alarms / LN10)


def _borne_out(task: Task, events: list[Record], opinion: Opinion) -> list[Record]:
    """Those of a channel's events that reach the threshold, with their scores."""
    kept = []
    for event in events:
        rows = _near(event, task)
        rarity = opinion.alarms[rows].max()
        # The series scorer sees no holidays, states or relations, and a change only where it has made a difference.
        is_unseen = event.source >= (NOVELTY if event.rows > 2 * SHORT_ROWS else RELATION)
        if event.lasting or is_unseen or (task.holidays is not None and task.holidays[rows].any()):
            rarity = max(rarity, LN10 * event.score)
        if rarity >= LN10 * task.threshold:
            kept.append(event._replace(score=rarity / LN10))
    return kept


def _unmasked(task: Task, performance: Performance, told: list[Record], channel: int) -> list[Record]:
    """An event for each stretch that only other incidents have hidden."""
    is_told, added = _told(task, performance, told, channel) | performance.fields["is_routine"][:, channel], []
    for rows, score in masked_stretches(task, performance, channel):
        if score >= task.threshold and not is_told[rows].any():
            is_told[rows] = True
            added.append(stretch_event(task, performance, channel, rows, score))
    return [event for event in added if event]


def _told(task: Task, performance: Performance, events: list[Record], channel: int | None) -> Flags:
    """The rows near these events, or near a return from a change."""
    returns = [event for event in performance.events if event.undoes and channel in (None, event.channel)]
    return _within([_near(event, task) for event in events + returns], len(performance.leads))


def _untold(
    task: Task, performance: Performance, told: list[Record], opinion: Opinion, channel: int | None
) -> list[Record]:
    """An event for each alarm that has none, on this channel or else on the one that departs most."""
    is_told, added = _told(task, performance, told, channel), []
    changed = min((event.end for event in told if event.adapted), default=math.inf) / tick_step(task)
    for rows in opinion.cores(LN10 * task.threshold):
        errors = np.nan_to_num([performance.fields[name][rows] for name in ("departure", "surprise")])
        squares = np.square(errors, dtype=np.float64).mean(axis=1).max(axis=0)
        own = int(squares.argmax()) if channel is None else channel
        if not is_told[rows].any() and (rows.start < changed or squares[own] > ECHO):
            added.append(stretch_event(task, performance, own, rows, opinion.alarms[rows].max() / LN10))
    return [event for event in added if event]


def _in_systems(events: list[Record]) -> list[Record]:
    """An event that the loop did not raise joins one of another channel that it starts in, or that starts in it."""
    joined: list[Record] = []
    going: list[Record] = []
    for event in sorted(events, key=lambda event: event.start):
        going = [other for other in going if other.end >= event.start]
        for other in going:
            if other.channel != event.channel and max(other.number, event.number) >= FIRST_NUMBER and not other.lasting:
                event = event._replace(number=other.number)
                break
        joined.append(event)
        going.append(event)
    return joined


def _near(event: Record, task: Task) -> slice:
    rows = rows_of(event, tick_step(task))
    return slice(max(rows.start - NEAR_ROWS, 0), rows.stop + NEAR_ROWS)


def _within(spans: list[slice], count: int) -> Flags:
    inside = np.zeros(count, np.bool_)
    for span in spans:
        inside[span] = True
    return inside


def _in_step(score: Floats, events: list[Record], task: Task) -> Floats:
    """Every event has a row that reaches the threshold, and no row outside one does. Their order stays."""
    spans, threshold = [rows_of(event, tick_step(task)) for event in events], task.threshold
    is_held = [task.hold and event.open and event.lasting for event in events]
    highest = score.max(where=~_within(spans, len(score)) & ~np.isnan(score), initial=0.0)
    if highest >= threshold > 0:
        knee = max(threshold - SHOULDER, 0.0)
        pressed = (score > knee) & (score <= highest)
        score[pressed] = knee + 0.99 * (threshold - knee) * (score[pressed] - knee) / (highest - knee)
    for event, span, holds in zip(events, spans, is_held, strict=True):
        if holds:
            score[span] = np.maximum(score[span], threshold + score[span] / 1000)
        if not (score[span] >= threshold).any():
            score[event.peak // tick_step(task)] = threshold + score[event.peak // tick_step(task)] / 1000
    return score
