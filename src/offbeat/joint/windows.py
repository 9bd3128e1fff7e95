"""Any scikit-learn or PyOD outlier detector as a method, on windows of rows."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offbeat._core.arrays import Floats
from offbeat._core.errors import OffbeatError
from offbeat._core.smoothing import bridged
from offbeat.joint.bands import Band
from offbeat.joint.classics import by_medians
from offbeat.joint.plain import cross_fitted
from offbeat.joint.relations import Relations
from offbeat.verdict import Task, Verdict

MOST_TRAINING_WINDOWS = 4096
CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class OnWindows:
    """Scores each row by what `detector` makes of the `window` rows around it, in robust sigmas and side by side.

    The detector is copied and fitted four times, so that no row is scored by a copy that has seen it. Its own threshold
    and `contamination` play no part: the budget decides.

    Parameters
    ----------
    detector
        An outlier detector from scikit-learn or PyOD.
    window
        The rows that it sees at once.

    Examples
    --------
    >>> from sklearn.neighbors import LocalOutlierFactor
    >>> values = np.random.default_rng(0).normal(size=(2000, 2))
    >>> values[1500:1510, 1] += 6
    >>> [event] = OnWindows(LocalOutlierFactor(), window=4)(Task(values, threshold=4)).findings
    >>> event.first, event.last, event.channels
    (1500, 1509, ('1',))
    """

    detector: Any
    window: int = 8

    def __post_init__(self) -> None:
        if not isinstance(self.window, int | np.integer) or self.window < 1:
            raise OffbeatError(f"window must be a whole number of rows, at least 1, not {self.window!r}.")
        if isinstance(self.detector, type) or not hasattr(self._copy(), "decision_function"):
            raise OffbeatError(
                f"{self.detector!r} is no outlier detector: pass an instance that has fit and decision_function."
            )

    def __call__(self, task: Task) -> Verdict:
        return cross_fitted(task, self._fit, self.window)

    def _copy(self) -> Any:
        detector = copy.deepcopy(self.detector)
        # Otherwise a local outlier factor scores only the rows that it was fitted to.
        if hasattr(_last_step(detector), "novelty"):
            _last_step(detector).novelty = True
        return detector

    def _fit(self, values: Floats) -> "_Fitted":
        fitted = _Fitted(self._copy(), by_medians(values), self.window)
        windows = fitted.windows(values)
        examples = windows[:: math.ceil(len(windows) / MOST_TRAINING_WINDOWS)]
        fitted.detector.fit(examples.reshape(len(examples), -1))
        return fitted


@dataclass(frozen=True)
class _Fitted:
    detector: Any
    units: Relations
    window: int

    def windows(self, values: Floats) -> Floats:
        """One centred on each row, with missing values bridged and the ends mirrored."""
        z = self.units.standardised(np.column_stack([bridged(column) for column in values.T]))
        z[:, np.isnan(values).all(axis=0)] = 0.0
        z = np.pad(z, ((self.window // 2, (self.window - 1) // 2), (0, 0)), mode="reflect")
        return sliding_window_view(z, self.window, axis=0)

    def assess(self, values: Floats) -> tuple[Floats, list[Band]]:
        windows = self.windows(values)
        parts = np.array_split(windows, min(math.ceil(windows.size / CELLS_AT_ONCE), len(windows)))
        decisions = np.concatenate([self.detector.decision_function(part.reshape(len(part), -1)) for part in parts])
        # PyOD gives outliers the higher values, and scikit-learn the lower.
        sign = 1.0 if hasattr(_last_step(self.detector), "decision_scores_") else -1.0
        return sign * decisions, [Band(self.units.centre, self.units.scale)]


def _last_step(detector: Any) -> Any:
    return detector.steps[-1][1] if hasattr(detector, "steps") else detector
