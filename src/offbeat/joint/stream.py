"""The default method for several channels, row by row as they arrive."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offbeat.arrays import Floats, Ints
from offbeat.joint import baseline, kernels
from offbeat.joint.bands import Scene
from offbeat.joint.blame import Cause, blame
from offbeat.joint.blocks import blank_rows
from offbeat.joint.findings import leading
from offbeat.joint.history import History, Model, Rows
from offbeat.joint.relations import check_channels
from offbeat.joint.views import CONTEXT
from offbeat.verdict import Task

STRIDE = 64
"""The model changes only after a multiple of this many rows, so how the rows are chunked cannot matter."""
WARM_UP_ROWS = 5 * STRIDE
FEWEST_ROWS = 2 * STRIDE
"""What a fit needs when it cannot wait: at the end of a reference, or after a change."""
REFIT_GROWTH = 0.4
"""The model is refitted after this share of the rows that it rests on."""
HISTORY_CELLS, HISTORY_ROWS = 1 << 21, (8192, 32_768)
"""The values remembered, and the limits on the rows that hold them."""
CAUTION = 0.2
"""Taken off each score: a model ages between refits, which its calibration cannot see."""
RECENT_ROWS = 1024
"""The latest rows, whose expected values are kept so that an event can be described."""


class Scored(NamedTuple):
    """On each row: the score, and the channel that departs most with its expected value and spread."""

    score: Floats
    channel: Ints
    expected: Floats
    spread: Floats


@dataclass
class Learning:
    """All that a stream knows besides its history."""

    level: Floats
    recent: Floats
    """The expected values of the latest rows."""
    model: Model | None = None
    rows: int = 0
    since: int = 0
    """The first row after the latest lasting change."""
    due: int = WARM_UP_ROWS
    memory: int = 0


class Stream:
    """Scores rows by a model of earlier ones. Memory is bounded, and a row costs about channels² on average."""

    def __init__(self, channels: int) -> None:
        check_channels(channels)
        none = np.empty(0, np.int64)
        self.history = History(Rows(np.empty((0, channels)), none, none))
        self.learning = Learning(np.zeros(channels), np.empty((0, channels)))
        self.capacity = int(np.clip(HISTORY_CELLS // channels, *HISTORY_ROWS))

    @property
    def room(self) -> int:
        """The most rows that `score` may take before `learn` has its turn."""
        return STRIDE - self.learning.rows % STRIDE

    @property
    def kept(self) -> Rows:
        """The rows remembered."""
        return self.history.rows.part(slice(-self.capacity, None))

    def score(self, rows: Rows) -> Scored:
        """Take up to `room` rows. Scores are NaN while there is no model, and for rows with no value."""
        state, count = self.learning, len(rows.ticks)
        self.history.append(rows, self.capacity)
        state.rows += count
        if state.model is None:
            return Scored(np.full(count, np.nan), np.zeros(count, np.int64), *np.full((2, count), np.nan))
        expected = state.model.seasons.at(*state.model.clocks(rows)) + state.level
        state.recent = np.concatenate([state.recent[-RECENT_ROWS:], expected])
        values, recent, loudness = self._latest(state.model, count + CONTEXT)
        residuals, views = baseline.residuals(values, recent, loudness), state.model.views
        curves = views.curves(residuals, len(residuals) - count, len(residuals), kernels.product)
        score = np.where(blank_rows(rows.values), np.nan, state.model.calibration.score(curves) - CAUTION)
        scene = views.scene(rows.values, expected, loudness[-count:], kernels.product)
        return Scored(score.clip(0), *leading(scene))

    def learn(self, step: int, task: Task, *, now: bool = False) -> bool:
        """Follow the level, and refit if that is due or asked for `now`. Says whether it refitted."""
        state, history = self.learning, self.kept
        current = min(state.rows - state.since, len(history.ticks))
        refits = now or state.rows >= state.due
        if refits:
            present = int(np.count_nonzero(~blank_rows(history.values[-current:])))
            refits = present >= (FEWEST_ROWS if now or state.model else WARM_UP_ROWS)
        if refits:
            state.model, expected = Model.fit(history, current, step, task)
            state.recent, state.memory = expected[-RECENT_ROWS:], baseline.memory(Task(expected, task.threshold))
            state.due = state.rows + int(REFIT_GROWTH * current)
        if state.model is not None:
            rows = history.part(slice(-state.memory, None))
            level = baseline.recent_level(rows.values - state.model.seasons.at(*state.model.clocks(rows)))
            state.level = np.where(np.isnan(level), state.level, level)
        return refits

    def rebase(self, since: int, step: int, task: Task) -> bool:
        """Take the rows from `since` on as the new normal, if there are enough of them. Says whether there were."""
        before, self.learning.since = self.learning.since, since
        if not self.learn(step, task, now=True):
            self.learning.since = before
        return self.learning.since == since

    def explain(self, first: int, stop: int, seen: int) -> tuple[Cause, Scene]:
        """The cause of the alarms on these rows, as the latest of the stream's first `seen` rows show it."""
        state = self.learning
        assert state.model is not None
        start = max(state.rows - len(state.recent), seen - RECENT_ROWS + STRIDE, min(first, stop - 1) - 2 * CONTEXT)
        values, expected, loudness = (part[: seen - start] for part in self._latest(state.model, state.rows - start))
        residuals = baseline.residuals(values, expected, loudness)
        stop = max(stop - start, 1)
        cause = blame(state.model.views, residuals, min(max(first - start, 0), stop - 1), stop, centred=False)
        rows = slice(cause.first, cause.stop)
        scene = state.model.views.scene(values[rows], expected[rows], loudness[rows])
        return Cause(start + cause.first, start + cause.stop, cause.channels), scene

    def _latest(self, model: Model, count: int) -> tuple[Floats, Floats, Floats]:
        """The values, expected values and loudness of up to `count` rows."""
        expected = self.learning.recent[-count:]
        rows = self.history.rows.part(slice(-len(expected), None))
        return rows.values, expected, model.seasons.loudness(*model.clocks(rows))
