"""Looking back, one more view: a curve over the whole series, of its windows or of its channels' consensus.

It is calibrated like any other. Its peaks lend their scores to the events that they lie on, and are otherwise events
of their own.
"""

import math

import numpy as np

from offbeat.arrays import Flags, Floats, Ints
from offbeat.compiled import kernel
from offbeat.detector.calibration.tail import TAIL, offer, rarity, refit
from offbeat.detector.events.extent import EVENT, TRIM
from offbeat.detector.events.tracking import LN10, SHORT_ROWS
from offbeat.detector.events.wording import reports
from offbeat.detector.rehearsal import Performance, is_wanted, rows_of, tick_step
from offbeat.detector.scores.signals import NOISE
from offbeat.detector.steps import STEP_NUMBER
from offbeat.records import Record, Records
from offbeat.smoothing import quantiles, sampled
from offbeat.verdict import Task

SHARE = 0.4  # of the budget
DIP = 1.5  # two peaks are two if the curve between them falls by this factor below both
ROUNDS = 3
PROMINENT = 0.55  # of the highest peak: no lower one is an event of its own
ORDINARY = 10.0  # the most that an event loses of its score where the curve finds nothing in it
KNOWING_ROWS = 2_000  # on so many rows the curve has half of that say
EXACT = 0.1  # sigmas: rows that all lie this near their forecast differ by arithmetic alone
SHOULDER = 1.0  # scores further than this below the threshold are left as they are


def with_stretches(
    task: Task, values: Floats, performance: Performance, events: list[Record], curve: Floats, plainness: float
) -> tuple[Floats, list[Record]]:
    """Each row's score, and the events: without those that the curve refutes, and with those that only it shows.

    The curve has a say as far as the residuals lack `plainness`, since the baseline then misses what the series does.
    """
    step, own = tick_step(task), performance.verdicts["score"]
    rows, spans = (
        int(np.count_nonzero(~np.isnan(own))),
        [rows_of(event, step) for event in events],
    )
    curve = np.where(np.isnan(own), 0.0, curve)
    middle, high = quantiles(sampled(curve[~np.isnan(own)]), (0.5, 0.84))
    heights, score = curve / max(high - middle, 0.5 * middle, 1e-9), np.empty(len(curve))
    peaks, edges = _hills(heights)
    _calibrate(np.zeros(1, TAIL), heights, peaks[~_covered(spans, edges)], rows, score)
    say, tallest, usual = (1 - plainness) * rows / (rows + KNOWING_ROWS), heights.max(), math.log10(5 * rows)
    kept: list[Record] = []
    inside: list[slice] = []
    ranking = score.copy()
    for event, span in zip(events, spans, strict=True):
        near = slice(max(span.start - 2, 0), span.stop + 2)
        shown = max(heights[near].max() / (PROMINENT * tallest + 1e-9), 10 ** (min(score[near].max() - usual, 0) / 2))
        excess = event.score - task.threshold
        # Windows know nothing of the calendar, so they cannot refute a stretch that is odd for its time.
        is_sure = event.number == STEP_NUMBER or (
            task.step is not None and (event.lasting or event.rows > 2 * SHORT_ROWS)
        )
        excess -= 0 if is_sure else say * ORDINARY * max(1 - shown, 0)
        if excess >= 0:
            event = event._replace(score=max(task.threshold + _tempered(excess, say), score[span].max()))
            kept.append(event)
            inside.append(span)
    for hill in np.flatnonzero(
        (score[peaks] >= task.threshold)
        & ~_covered(inside, edges)
        & ~np.maximum.reduceat(performance.excused, edges[:-1])
    ).tolist():
        peak, span = int(peaks[hill]), slice(edges[hill], edges[hill + 1])
        tops = span.start + np.flatnonzero(heights[span] >= heights[peak] / DIP)
        span = slice(int(tops[0]), int(tops[-1]) + 1)
        if heights[peak] >= PROMINENT * tallest and (
            event := _stretch(task, values, performance, span, score[peak], hill)
        ):
            kept.append(event)
            inside.append(span)
    ranking[np.isnan(own)] = np.nan
    holds = task.hold or task.reference > 0
    if not (holds and any(event.open and event.lasting for event in kept)):
        _press(ranking, inside, task.threshold)
    for event, span in zip(kept, inside, strict=True):
        if holds and event.open and event.lasting:
            ranking[span] = np.maximum(ranking[span], task.threshold + ranking[span] / 1000)
        if not (ranking[span] >= event.score).any():
            ranking[event.peak // step] = event.score
    return ranking, kept


def _tempered(excess: float, say: float) -> float:
    """A score's excess over the threshold, which counts for less as the baseline's word does."""
    return (1 - say) ** 2 * excess + 0.1 * math.log1p(excess)


def _covered(spans: list[slice], edges: Ints) -> Flags:
    """Whether each hill touches any of the spans."""
    inside = np.zeros(edges[-1], np.bool_)
    for span in spans:
        inside[span] = True
    return np.maximum.reduceat(inside, edges[:-1])


def _press(score: Floats, spans: list[slice], threshold: float) -> None:
    """Rows beside an event share its windows. They are pressed under the threshold with all lower ones, in order."""
    outside = ~_covered(spans, np.arange(len(score) + 1)) & ~np.isnan(score)
    highest, knee = score.max(where=outside, initial=0.0), max(threshold - SHOULDER, 0.0)
    if highest >= threshold > 0:
        pressed = (score > knee) & (score <= highest)
        score[pressed] = knee + 0.99 * (threshold - knee) * (score[pressed] - knee) / (highest - knee)


def _stretch(task: Task, values: Floats, performance: Performance, rows: slice, score: float, count: int) -> Record:
    """The event of these rows, on the channel that departs most. None if the user has no interest in it."""
    z = np.nan_to_num(performance.departures[rows])
    channel = int(np.argmax(np.einsum("ij,ij->j", z, z)))
    numbers = rows.start + np.flatnonzero((performance.leads[rows] == channel) & ~np.isnan(values[rows, channel]))
    if not len(numbers) or np.abs(z).max() < EXACT:
        return None
    z, seen = z[numbers - rows.start, channel].clip(-TRIM, TRIM), values[numbers, channel]
    expected, lower, upper = (performance.verdicts[name][numbers] for name in ("expected", "lower", "upper"))
    unit, step, peak = max(np.abs(seen).max(), np.abs(expected).max()) or 1.0, tick_step(task), int(np.abs(z).argmax())
    seen, expected = seen / unit, expected / unit
    if not is_wanted(task, seen[peak] - expected[peak], expected[peak], unit):
        return None
    baseline, event = performance.models["baseline"][channel], np.zeros(1, EVENT)
    with np.errstate(over="ignore"):
        usual_error = float(np.mean(upper / unit - lower / unit)) / 7.5
    fields = {
        "number": 2**40 + count,
        "channel": channel,
        "source": NOISE,
        "start": rows.start * step,
        "end": (rows.stop - 1) * step,
        "peak": numbers[peak] * step,
        "step": step,
        "open": rows.stop == len(values),
        "score": score,
        "unit": unit,
        "rows": rows.stop - rows.start,
        "given": values[numbers[peak], channel],
        "value": seen[peak],
        "expected": expected[peak],
        "usual_value": baseline["lowest"]
        <= seen[peak] * (unit / (baseline["transform"]["unit"] or 1))
        <= baseline["highest"],
        "mean_value": seen.mean(),
        "mean_expected": expected.mean(),
        "mean_error": np.abs(seen - expected).mean(),
        "usual_error": usual_error,
        "z": z.mean(),
        "square": np.square(z).mean(),
    }
    for name, value in fields.items():
        event[name] = value
    return reports(event)[0]


def _hills(heights: Floats) -> tuple[Ints, Ints]:
    """The top of each hill, and the edges between the hills."""
    peaks, edges = np.zeros((2, len(heights) // 2 + 2), np.int64)
    count = _find_hills(heights, peaks, edges)
    return peaks[:count], edges[: count + 1]


@kernel
def _find_hills(heights: Floats, peaks: Ints, edges: Ints) -> int:
    count, top, bottom, climbing = 0, 0, 0, True
    for row, height in enumerate(heights):
        if climbing and height > heights[top]:
            top = row
        elif climbing and height * DIP < heights[top]:
            peaks[count] = top
            count, bottom, climbing = count + 1, row, False
        elif not climbing and height < heights[bottom]:
            bottom = row
        elif not climbing and height > heights[bottom] * DIP:
            edges[count], top, climbing = bottom, row, True
    peaks[count] = top
    count += climbing
    edges[count] = len(heights)
    return count


@kernel
def _calibrate(tails: Records, heights: Floats, peaks: Ints, rows: int, score: Floats) -> None:
    """Each round sets aside the peaks that the fit of the round before finds apart."""
    tail = tails[0]
    tail.own = 1
    for round in range(ROUNDS):
        tail.kept, tail.excursions = 0, 0.0
        for peak in peaks:
            offer(tail, heights[peak], 1, math.inf if round == 0 else rows, rows / 4)
        refit(tail, rows, rows, 1.0, 2.5)
    for row, height in enumerate(heights):
        found = rarity(tail, height, rows / 4) + math.log(SHARE)
        score[row] = (max(found, 0.0) + math.log1p(math.exp(-abs(found)))) / LN10  # above zero, and in order
