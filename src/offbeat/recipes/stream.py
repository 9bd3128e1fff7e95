"""A causal method over a whole series, or live: warming up, then judging chunk by chunk."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.errors import OffbeatError
from offbeat.recipes.seasons import AMPLE_CYCLES, single_series
from offbeat.recipes.tracker import Tracker
from offbeat.verdict import Task, Verdict

MIN_WARM_UP = 300
MEASURED_CYCLES = 8
MAX_HISTORY = 1 << 18
LONGEST_AWAITED = 1440
"""Unless it is given, a live method waits for no season longer than a day of minutes."""


class FittedMethod(ABC):
    """A method fitted to one series, which it then takes from the first row, in any chunks."""

    tracker: Tracker

    @abstractmethod
    def update(self, values: Floats) -> Verdict:
        """The verdict on these rows. Its findings are those that they open, extend or close, in rows of the series."""


class Causal(ABC):
    """A method that, once fitted, can judge each row by those before it."""

    @property
    def looks_ahead(self) -> bool:
        return False

    @abstractmethod
    def fit(self, task: Task) -> FittedMethod:
        """Learn from the task's values, or from its reference rows if it has some."""

    def check(self, task: Task) -> None:
        """Refuse options that no amount of history would make right.

        Parameters
        ----------
        task
            One series on its grid, with the options, as `detect` passes it.

        Examples
        --------
        >>> from offbeat import Recipe
        >>> Recipe().check(Task(np.zeros(100), threshold=4))
        """
        single_series(task)

    def __call__(self, task: Task, /) -> Verdict:
        self.check(task)
        return self.fit(task).update(task.values)


class Stream:
    """One series, live. The first rows go unscored, and fit the method. If they will not do, twice as many are."""

    def __init__(self, method: Causal, task: Task) -> None:
        method.check(task)
        self._method, self._task = method, task
        awaited = task.periods or [period for period in task.calendar_periods if period <= LONGEST_AWAITED]
        self._wanted = task.reference or max(round((AMPLE_CYCLES + 1) * max(awaited, default=0)), MIN_WARM_UP)
        self._history = np.empty(0)
        self._first_row = 0
        self._watch: FittedMethod | None = None

    def update(self, x: Floats) -> Verdict:
        """The verdict on these rows. Its findings count rows from the start of the stream, and keep their `first`."""
        values, unscored, notes = as_floats(x), 0, []
        while self._watch is None and unscored < values.size:
            taken = values[unscored : unscored + self._wanted - self._history.size]
            self._history, unscored = np.append(self._history, taken), unscored + taken.size
            if self._history.size == self._wanted:
                notes += self._try_to_fit()
        blank = np.full(unscored, np.nan)
        if self._watch is None:
            return Verdict(blank, blank.copy(), blank.copy(), blank.copy(), [], notes=notes)
        verdict, shift = self._watch.update(values[unscored:]), self._first_row
        columns = [np.append(blank, part) for part in (verdict.expected, verdict.lower, verdict.upper, verdict.score)]
        findings = [
            replace(found, first=found.first + shift, last=found.last + shift, peak=found.peak + shift)
            for found in verdict.findings
        ]
        return Verdict(columns[0], columns[1], columns[2], columns[3], findings, verdict.periods, notes)

    def state(self) -> dict[str, np.ndarray]:
        """Plain arrays, from which `restore` carries on exactly."""
        saved = {"history": self._history, "rows": np.array([self._wanted, self._first_row])}
        return saved | {path: np.array(getattr(owner, name)) for path, owner, name in _numbers(self._watch, "watch")}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Carry on from the `state` of a stream with the same method and task."""
        self._history = np.array(state["history"])
        self._wanted, self._first_row = state["rows"].tolist()
        if self._history.size == self._wanted:
            self._try_to_fit()  # Fitting again rebuilds whatever is not an array, such as a regressor.
        places = list(_numbers(self._watch, "watch"))
        if {"history", "rows", *(path for path, _, _ in places)} != set(state):
            raise OffbeatError("This state was saved by a different method.")
        for path, owner, name in places:
            setattr(owner, name, np.array(state[path]) if state[path].ndim else state[path].item())

    def _try_to_fit(self) -> list[str]:
        try:
            watch = self._method.fit(replace(self._task, values=self._history, reference=self._history.size))
            self._check_seasons(watch.update(self._history).periods)
        except OffbeatError as error:
            if self._wanted < MAX_HISTORY:
                self._wanted *= 2
            else:
                dropped = self._wanted // 2
                self._history, self._first_row = self._history[dropped:], self._first_row + dropped
            return [f"Still warming up. {error}"]
        watch.tracker.forget()
        self._watch = watch
        return []

    def _check_seasons(self, periods: tuple[float, ...]) -> None:
        """A length measured on a few cycles is rough, and would be kept for good."""
        task = self._task
        measured = [period for period in periods if period not in task.calendar_periods]
        if task.periods is None and not task.reference and MEASURED_CYCLES * max(measured, default=0) > self._wanted:
            raise OffbeatError(f"The season needs {MEASURED_CYCLES} cycles to be measured, unless given as period.")


def _numbers(owner: Any, path: str) -> Iterator[tuple[str, Any, str]]:
    """Every array and number among the attributes of one of our objects, and of those that it holds."""
    if not type(owner).__module__.startswith("offbeat.") or isinstance(owner, Task | tuple):
        return
    for name, value in vars(owner).items():
        if isinstance(value, np.ndarray | np.number | int | float):
            yield f"{path}.{name}", owner, name
        else:
            yield from _numbers(value, f"{path}.{name}")
