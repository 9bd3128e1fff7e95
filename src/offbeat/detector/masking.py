"""Looking back, several incidents mask each other: each makes the others look common. Two things still tell them."""

import math
from collections.abc import Iterator

import numpy as np

from offbeat._core.arrays import Floats
from offbeat.detector.calibration.routine import EARLY, FEWEST_LOOKING_BACK, NOTABLE
from offbeat.detector.calibration.tail import COMPARED, widest_break
from offbeat.detector.events.tracking import LN10, SHORT_ROWS
from offbeat.detector.rehearsal import Performance, rows_of, tick_step
from offbeat.verdict import Task

OFF = 1.0  # sigmas from the slow forecast, beyond which a stretch begins
BODY = 0.4  # of a stretch's peak, down to which its rows belong to it
MOST_APART = 60
UNEXPLAINED = 1.5  # sigmas, by which a stretch still lies to one side of the slow forecast


def masked_stretches(task: Task, performance: Performance, channel: int) -> Iterator[tuple[slice, float]]:
    """Those that together stand apart, and those that were raised before later ones could mask them; with scores."""
    departures, channels = np.nan_to_num(performance.fields["departure"][:, channel]), performance.flagged.shape[1]
    for sizes in _sizes(departures):
        stretches, rarity = _apart(sizes)
        for rows in _not_routine(stretches, performance.models["horizons"]["routine"][channel]):
            yield rows, (rarity - math.log(channels)) / LN10
    # Only the calendar keeps time so well that a first impression can be trusted.
    for event in performance.first_impressions if task.step is not None else ():
        rows, is_stretch = rows_of(event, tick_step(task)), event.number > 0 and event.rows > SHORT_ROWS
        if event.channel == channel and is_stretch and abs(departures[rows].mean()) > UNEXPLAINED:
            yield rows, event.score


def _sizes(departures: Floats) -> Iterator[Floats]:
    """Of what lasts for some rows, and of each row; where there may be several incidents."""
    notable = np.count_nonzero(np.abs(departures) >= NOTABLE)
    if notable > SHORT_ROWS:
        from scipy.ndimage import median_filter

        yield np.abs(median_filter(departures, SHORT_ROWS + 2))
    if notable > 1:
        yield np.abs(departures)


def _apart(sizes: Floats) -> tuple[list[slice], float]:
    """The stretches that stand apart from all others, in order, and the rarity of that in a healthy series."""
    edges = np.flatnonzero(np.diff(sizes > OFF, prepend=False, append=False))
    peaks = np.maximum.reduceat(sizes, edges[::2])
    order, most = np.argsort(-peaks)[: MOST_APART + COMPARED + 1], min(int(np.sum(peaks >= NOTABLE)), MOST_APART)
    count, sureness = widest_break(np.log(peaks[order], dtype=np.float64), len(order), most)
    stretches = []
    for hill in np.sort(order[:count]):
        first, stop = edges[2 * hill : 2 * hill + 2]
        rows = first + np.flatnonzero(sizes[first:stop] > BODY * peaks[hill])
        stretches.append(slice(int(rows[0]), int(rows[-1]) + 1))
    return stretches, sureness + math.log(len(sizes) / max(most * count, 1))


def _not_routine(stretches: list[slice], lasting: float) -> list[slice]:
    """Many of them are routine if they came from the start, or once they have come for so many rows."""
    if len(stretches) < FEWEST_LOOKING_BACK:
        return stretches
    first = stretches[0].start
    is_early = first <= EARLY * (stretches[-1].start - first) / (len(stretches) - 1)
    return [] if is_early else [rows for rows in stretches if rows.start < first + lasting]
