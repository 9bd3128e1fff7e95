"""The one compiled loop of all four modes. A series on its own is a system of one channel."""

import math

import numpy as np

from offbeat._core.arrays import Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.records import ANOMALOUS, LATE, MISSING, NORMAL, Record, Records, as_bytes
from offbeat._core.running import clip
from offbeat.detector.baseline.band import LARGEST
from offbeat.detector.deciding import decide
from offbeat.detector.events.extent import EVENT
from offbeat.detector.events.tracking import accept, close, follow_gap, succeed
from offbeat.detector.measuring import measure, restarts
from offbeat.detector.scores.learning import make_routine
from offbeat.detector.scores.relations import learn_relations, relate
from offbeat.detector.scores.scorer import INPUTS, SCORER, trained_scorer
from offbeat.detector.scores.signals import FAST
from offbeat.detector.scores.views import OWN_VIEWS, VIEWS
from offbeat.detector.state import MODEL

TOGETHER = 24  # steps: channels whose events are raised so close together share one
_REPORTS_PER_ROW = 6  # a row can close a gap, a main event and a side event, and leave one of each open
_BLANK = np.zeros(1, MODEL)


def run(
    parts: dict[str, Records], settings: Records, rows: Records, inputs: np.ndarray | None = None
) -> tuple[Ints, Records]:
    """Fill in the verdicts of `rows`, which has a column for each channel, as each of `parts` has.

    Returns for each row the channel that departs most, and the channels' events that the rows touched.
    For training, `inputs` has a line for each row, and receives what the scorer was shown of it.
    """
    leads, reports = np.empty(len(rows), np.int64), np.empty(_REPORTS_PER_ROW * rows.size, EVENT)
    state = parts["models"], parts["histories"], parts["trackers"], parts["relations"], parts["latest"]
    scoring = (
        as_bytes(trained_scorer()).copy().view(SCORER)[0],
        np.empty((1, INPUTS + 1), np.float32) if inputs is None else inputs,
    )
    count = _judge(*state, _BLANK, *scoring, settings, rows, np.zeros(rows.shape[1], np.bool_), leads, reports)
    return leads, reports[:count]


@kernel(counted=False)
def _judge(
    all_models: Records,
    histories: Records,
    all_trackers: Records,
    matrices: np.ndarray,
    latest: Records,
    blank: Records,
    scorers: Records,
    inputs: np.ndarray,
    options: Records,
    all_rows: Records,
    is_judged: np.ndarray,
    leads: np.ndarray,
    out: Records,
) -> int:
    channels, count = all_rows.shape[1], 0
    views = VIEWS if channels > 1 else OWN_VIEWS
    for index in range(len(all_rows)):
        rows, lead, shown = all_rows[index], 0, inputs[min(index, len(inputs) - 1)]
        series = rows[0].series
        models, trackers = all_models[series], all_trackers[series]
        if rows[0].in_gap:
            follow_gap(trackers[0], rows[0])
        if rows[0].status != LATE and not rows[0].probe:
            for channel in range(channels):
                if rows[channel].is_ignored and trackers[channel].main.open:
                    _end_events(models[channel], trackers[channel])
                if restarts(models[channel], rows[channel]):
                    _end_events(models[channel], trackers[channel])
                    models[channel] = blank[0]
                cells, settings = histories[series, channel], options[min(channel, len(options) - 1)]
                is_judged[channel] = measure(models[channel], cells, settings, rows[channel])
            if channels > 1:
                relate(matrices[series], models, trackers, is_judged)
            for channel in range(channels):
                tracker, row = trackers[channel], rows[channel]
                if is_judged[channel]:
                    cells, settings = histories[series, channel], options[min(channel, len(options) - 1)]
                    given = tracker.events = trackers[0].events
                    decide(models[channel], cells, tracker, settings, row, views, scorers[0], shown)
                    trackers[0].events = tracker.events - (tracker.events > given and _joins(trackers, channel, row))
                _as_total(row)
            if channels > 1:
                lead = _lead(models, rows, is_judged)
                if rows[lead].status == NORMAL:
                    learn_relations(matrices[series], channels)
            if rows[lead].status != MISSING and not rows[lead].stray:
                latest[series] = rows[lead]
        leads[index] = lead
        count = _report(models, trackers, out, count, False)
    # An event that is still open is reported once, as it stands after the last row.
    for index in range(len(all_rows)):
        series = all_rows[index, 0].series
        if index == 0 or series != all_rows[index - 1, 0].series:
            count = _report(all_models[series], all_trackers[series], out, count, True)
    return count


@helper(counted=False)
def _end_events(model: Record, tracker: Record) -> None:
    close(model, tracker)
    tracker.side.touched |= tracker.side.open
    tracker.side.open, tracker.former.shift = False, 0.0


@helper(counted=False)
def _as_total(row: Record) -> None:
    """Turn a counter's rises per step back into what it reads."""
    if row.elapsed > 0:
        row.value, row.expected = row.total, clip(row.before + row.expected * row.elapsed, LARGEST)
        row.lower = clip(row.before + row.lower * row.elapsed, LARGEST)
        row.upper = clip(row.before + row.upper * row.elapsed, LARGEST)


@helper(counted=False)
def _lead(models: Records, rows: Records, is_judged: np.ndarray) -> int:
    """The channel that departs most. Its row is given the highest score of all."""
    lead, strongest, score = 0, -math.inf, 0.0
    for channel in range(len(rows)):
        row, strength = rows[channel], -1.0 - (rows[channel].status == MISSING)
        if is_judged[channel]:
            strength = min(abs(models[channel].signals.values[FAST]), 1e2) + 1e3 * (row.status == ANOMALOUS) * row.score
            score = max(score, row.score)
        if strength > strongest:
            lead, strongest = channel, strength
    rows[lead].score = score if strongest >= 0 else math.nan
    return lead


@helper(counted=False)
def _joins(trackers: Records, channel: int, row: Record) -> bool:
    """Give a channel's new event the number of another channel's, if that is open and was raised just before."""
    own = trackers[channel]
    event = own.side if own.side.number == own.events else own.main
    for other in range(len(trackers)):
        for rival in (trackers[other].main, trackers[other].side):
            is_recent = row.tick - rival.raised <= TOGETHER * row.step
            if other != channel and rival.open and rival.number > 0 and is_recent:
                event.number = rival.number
                return True
    return False


@helper(counted=False)
def _report(models: Records, trackers: Records, out: Records, count: int, is_last: bool) -> int:
    """An unwanted event is written but not counted, so the next one takes its place."""
    for channel in range(len(trackers)):
        tracker = trackers[channel]
        for event in (tracker.gap, tracker.main, tracker.side):
            if event.touched and (is_last or not event.open):
                event.touched, event.channel = False, channel
                out[count] = event
                count += event.number > 0 or (event.undoes > 0 and not event.open)
        if tracker.side.open and not tracker.main.open:
            succeed(models[channel], tracker)
    return count


@kernel(counted=False)
def accept_event(models: Records, trackers: Records, channel: int) -> None:
    """Take a channel's open event as its new normal; or, if it is one row or over, the like of it as routine."""
    model, tracker = models[channel], trackers[channel]
    event = tracker.main
    is_over = not event.active or event.rows == 1 or (tracker.course.doubt > 0 and not event.lasting)
    if is_over:
        make_routine(model.evidence)
        close(model, tracker)
    else:
        accept(model, tracker)
    tracker.main.touched = False
