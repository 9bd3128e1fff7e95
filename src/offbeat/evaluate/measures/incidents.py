"""The figures that matter to whoever is paged: incidents found, alarms that were right, and how late they came."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Flags, Ints, runs
from offbeat._core.checks import whole
from offbeat.evaluate.measures.checks import as_flags, same_length

Spans = tuple[Ints, Ints]
"""The first row of each stretch, and the row after its last."""


@dataclass(frozen=True)
class EventFigures:
    """Alarms matched with incidents. A figure with nothing to count is NaN, not 0."""

    incidents: int
    alarms: int
    false_alarms: int
    normal_rows: int
    found_from: Ints
    """The first row of each incident that was found."""
    found_at: Ints
    """The row on which each of those was first flagged, or its first row if the alarm came early."""

    @property
    def found(self) -> int:
        """The number of incidents with an alarm."""
        return len(self.found_at)

    @property
    def recall(self) -> float:
        """The share of incidents with an alarm."""
        return ratio(self.found, self.incidents)

    @property
    def precision(self) -> float:
        """The share of alarms that touch an incident."""
        return ratio(self.alarms - self.false_alarms, self.alarms)

    @property
    def f1(self) -> float:
        """Counts an incident's alarms once, so that repeating a true alarm cannot hide the false ones."""
        return ratio(2 * self.found, self.found + self.false_alarms + self.incidents)

    @property
    def delay(self) -> float:
        """The mean number of rows from an incident's start to its first alarm, over those found."""
        return ratio(int((self.found_at - self.found_from).sum()), self.found)

    @property
    def false_per_1000(self) -> float:
        """False alarms per 1,000 normal rows."""
        return ratio(1000 * self.false_alarms, self.normal_rows)


def event_figures(labels: ArrayLike, alarms: ArrayLike, tolerance: int = 0) -> EventFigures:
    """Match alarms with incidents, where each is a run of flagged or labelled rows. O(n).

    Parameters
    ----------
    labels
        A flag for each row: true where it is anomalous.
    alarms
        A flag for each row: true where the detector alarmed.
    tolerance
        The rows by which an incident reaches further each way.

    Returns
    -------
    EventFigures
        The counts, with `recall`, `precision`, `f1`, `delay` and `false_per_1000`.

    Examples
    --------
    >>> figures = event_figures([0, 1, 1, 1, 0, 0, 0, 1], [0, 0, 0, 1, 0, 1, 0, 0])
    >>> figures.recall, figures.precision, figures.delay, figures.false_per_1000
    (0.5, 0.5, 2.0, 250.0)
    """
    truth, flagged = as_flags(labels, "labels"), as_flags(alarms, "alarms")
    same_length(len(truth), len(flagged), "alarms")
    return match(runs(truth), runs(flagged), len(truth), whole(tolerance, "tolerance", 0))


def match(incidents: Spans, alarms: Spans, rows: int, tolerance: int = 0) -> EventFigures:
    """`event_figures` for alarms that may touch or overlap, as a detector's events can. Incidents are in order."""
    firsts, stops = incidents
    earliest, latest = firsts - tolerance, stops + tolerance
    order = np.argsort(alarms[0], kind="stable")
    raised, cleared = alarms[0][order], alarms[1][order]

    # The first alarm to end after an incident begins is the first that can touch it, and the same holds in reverse.
    candidate = np.searchsorted(np.maximum.accumulate(cleared), earliest, "right")
    first_alarm = np.append(raised, rows + tolerance)[candidate]
    found = first_alarm < latest
    true = np.append(earliest, rows)[np.searchsorted(latest, raised, "right")] < cleared
    return EventFigures(
        incidents=len(firsts),
        alarms=len(raised),
        false_alarms=int(np.count_nonzero(~true)),
        normal_rows=rows - int((stops - firsts).sum()),
        found_from=firsts[found],
        found_at=np.maximum(first_alarm, firsts)[found],
    )


def flags_of(spans: Spans, rows: int) -> Flags:
    """The rows that lie in any of the spans, which may overlap and may reach beyond the series.

    >>> flags_of((np.array([-1, 3]), np.array([1, 9])), 5)
    array([ True, False, False,  True,  True])
    """
    firsts, stops = (np.sort(edge.clip(0, rows)) for edge in spans)
    # Sorted apart, the edges cover the same rows. Each span then starts no sooner than the one before it stops.
    firsts[1:] = np.maximum(firsts[1:], stops[:-1])
    lengths = np.diff(np.concatenate([[0], np.column_stack([firsts, stops]).ravel(), [rows]]))
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def ratio(part: float, total: float) -> float:
    """NaN when there is nothing to count."""
    return part / total if total else math.nan
