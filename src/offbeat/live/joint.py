"""One system of channels in a Monitor: its events as they open, grow and close, and its saved state."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.arrays import Floats
from offbeat.durations import DAY
from offbeat.joint.findings import LASTING_ROWS, band_sigmas, usual_range, wanted
from offbeat.joint.history import History, Rows
from offbeat.joint.packing import pack, unpack
from offbeat.joint.stream import RECENT_ROWS, STRIDE, Learning, Scored, Stream
from offbeat.joint.tail import LINGER_ROWS
from offbeat.joint.views import CONTEXT
from offbeat.joint.wording import tell
from offbeat.preprocess.settings import calendar_periods
from offbeat.records import Record, Records
from offbeat.verdict import Direction, Finding, Task, Verdict

RELEASE = 1.0
"""An event closes once the score has been this far below the threshold for a while, so that an alert cannot flap."""
UNDATED_OPEN_ROWS = 512
"""How long a change stays open when there are no times to measure a day by."""


@dataclass
class _Tracking:
    """The open event, in rows of the stream, and what outlives it."""

    open: bool = False
    first: int = 0
    first_tick: int = 0
    raised: int = 0
    alarm: int = 0
    """The latest row that reached the threshold."""
    calm: int = 0
    score: float = 0.0
    closed: int = 0
    """The row after the last event."""
    accepted: bool = False
    frozen: bool = False
    """Whether the reference is over."""


class Joint:
    """After each `update`, `raised` maps each finding's first row to its alarm, and `anomalous` flags the rows."""

    def __init__(self, settings: Record, channels: tuple[str, ...]) -> None:
        self._settings, self._stream, self._event = settings, Stream(len(channels)), _Tracking()
        direction: Direction = (
            "both" if settings["rises"] == settings["falls"] else "up" if settings["rises"] else "down"
        )
        limits = float(settings["min_change"]), float(settings["min_share"])
        self._task = Task(
            np.empty(0), 0.0, direction=direction, min_change=limits[0], min_share=limits[1], channels=channels
        )
        self.raised: dict[int, int] = {}
        self.anomalous = np.zeros(0, np.bool_)

    def update(self, values: Floats, rows: Records) -> Verdict:
        """Judge these rows. Findings count rows from the start of the stream, and their `first` never changes."""
        stream, event = self._stream, self._event
        # A holiday raises nothing and teaches nothing.
        taken = Rows(np.where(rows["holiday"][:, None], np.nan, values), rows["tick"], rows["tick"] + rows["offset"])
        scored = Scored(np.empty(len(rows)), np.empty(len(rows), np.int64), *np.empty((2, len(rows))))
        self.raised, self.anomalous = {}, np.zeros(len(rows), np.bool_)
        findings: list[Finding] = []
        start = 0
        while start < len(rows):
            part = slice(start, min(start + stream.room, len(rows)))
            for whole, piece in zip(scored, stream.score(taken.part(part)), strict=True):
                whole[part] = piece
            findings += self._follow(scored.score[part], rows["threshold"][part], self.anomalous[part])
            if stream.room == STRIDE:
                findings += self._learn(rows[part.stop - 1])
            start = part.stop
        if event.open and len(rows):
            findings.append(self._finding(stream.learning.rows, lasting=event.alarm - event.first >= LASTING_ROWS))
        excused = rows["holiday"] & ~np.isnan(values).all(axis=1) & ~np.isnan(scored.expected)
        scored.score[excused] = 0.0
        thresholds, which = np.unique(rows["threshold"], return_inverse=True)
        width = scored.spread * np.array([band_sigmas(level, values.shape[1]) for level in thresholds])[which]
        expected = scored.expected
        return Verdict(expected, expected - width, expected + width, scored.score, findings, channel=scored.channel)

    def accept(self) -> None:
        """Let the open event close as a change, as soon as there are enough rows to learn the new normal from."""
        self._event.accepted = self._event.open

    def state(self) -> dict[str, NDArray[Any]]:
        stream = self._stream
        learning = replace(stream.learning, recent=stream.learning.recent[-RECENT_ROWS:])
        return pack(self._event, "event") | pack(learning, "learning") | stream.kept._asdict()

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._event, self._stream.learning = unpack(_Tracking, arrays, "event"), unpack(Learning, arrays, "learning")
        self._stream.history = History(Rows(*(np.array(arrays[name]) for name in Rows._fields)))

    def _follow(self, scores: Floats, thresholds: Floats, anomalous: NDArray[np.bool_]) -> list[Finding]:
        """Go through the rows just scored, and return the events that they close."""
        event, closed = self._event, []
        if not event.open and not (scores >= thresholds).any():
            return []
        start = self._stream.learning.rows - len(scores)
        for index, (score, threshold) in enumerate(zip(scores.tolist(), thresholds.tolist(), strict=True)):
            if score >= threshold and (event.open or self._opens(start + index)):
                event.alarm, event.calm, event.score = start + index, 0, max(event.score, score)
                anomalous[index] = True
            elif score >= threshold:
                scores[index] = np.nextafter(threshold, 0)
            elif event.open and not score >= threshold - RELEASE:
                event.calm += 1
                if event.calm > LINGER_ROWS:
                    closed.append(self._close(start + index + 1, lasting=False))
        return closed

    def _opens(self, row: int) -> bool:
        """Open an event for the alarm on this row, unless the user has no interest in it."""
        event, stream = self._event, self._stream
        cause, scene = stream.explain(row, row + 1, row + 1)
        if wanted(scene, cause.channels, self._task):
            event.open, event.first, event.raised, event.score = True, max(cause.first, event.closed), row, 0.0
            event.first_tick = int(stream.kept.ticks[event.first - stream.learning.rows])
        return event.open

    def _close(self, seen: int, *, lasting: bool) -> Finding:
        finding = replace(self._finding(seen, lasting=lasting), open=False)
        self._event.open, self._event.accepted, self._event.closed = False, False, finding.last + 1
        return finding

    def _finding(self, seen: int, *, lasting: bool) -> Finding:
        event, stream, names = self._event, self._stream, self._task.channels
        cause, scene = stream.explain(event.raised, event.alarm + 1, seen)
        culprits = wanted(scene, cause.channels, self._task) or cause.channels
        before = stream.history.rows.values[: event.raised - stream.learning.rows or None]
        usual = (
            usual_range(before[-RECENT_ROWS:, culprits[0]]) if seen - event.first < RECENT_ROWS else (np.nan, np.nan)
        )
        last = max(cause.stop - 1, event.first, event.alarm - CONTEXT)
        story = tell(scene, culprits, names, usual, lasting, rows=last - event.first + 1)
        self.raised[event.first] = event.raised
        peak = min(max(cause.first + story.peak, event.first), last)
        return story.finding(event.first, last, peak, event.score, True, tuple(names[channel] for channel in culprits))

    def _learn(self, row: Record) -> list[Finding]:
        """Let the model follow the stream. An open event is learnt whole, as a change, or not at all."""
        event, stream, settings = self._event, self._stream, self._settings
        step = max(int(row["step"]), 1)
        given = [*settings["period_rows"], *settings["period_ticks"] / step]
        periods = None if settings["finds_periods"] else tuple(float(period) for period in given if period)
        task = replace(
            self._task, periods=periods, calendar_periods=calendar_periods(step) if settings["dated"] else ()
        )
        rows = stream.learning.rows
        if not event.open:
            if not event.frozen:
                over = bool(rows >= settings["reference_rows"] or row["tick"] > settings["reference_tick"])
                event.frozen = stream.learn(step, task, now=over) and over
            return []
        ripe = row["tick"] - event.first_tick >= DAY if settings["dated"] else rows - event.first >= UNDATED_OPEN_ROWS
        if not (event.accepted or (ripe and not event.calm and not settings["holds"] and not event.frozen)):
            return []
        finding = replace(self._finding(rows, lasting=True), open=False)
        if not stream.rebase(event.first, step, task):
            return []
        event.open, event.accepted, event.closed = False, False, rows
        return [finding]
