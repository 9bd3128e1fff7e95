"""`inject`: what a detector would catch in the user's own series, when nobody has labels."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from offbeat import progress
from offbeat._core.arrays import Floats, Ints
from offbeat._core.budget import Budget
from offbeat._core.checks import spelled_out, whole
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Keywords, Options
from offbeat.detection.result import Result
from offbeat.evaluate import baselines
from offbeat.evaluate.budgets import round_budgets
from offbeat.evaluate.cases import Case, read_corpus
from offbeat.evaluate.detections import Detection, budget_threshold
from offbeat.evaluate.detectors import Detector, detection_of
from offbeat.evaluate.faults import Fault, faults_at, horizon_of
from offbeat.evaluate.sensitivity import Attempt, History, Sensitivity
from offbeat.evaluate.trials import RANDOM, SIMPLE
from offbeat.verdict import Method

FEWEST_TO_INJECT = 24
"""A third of these holds an anomaly of three rows, and the time to catch it."""
LIVE_ROWS = 300
MOST_PLACES = 1000
LEARNING_SHARE = 0.4
"""No anomaly goes into this leading share of a series, from which a live detector is still learning."""
FEWEST_ROWS_PER_EVENT = 100


@spelled_out
def inject(
    data: Any,
    *,
    budgets: Sequence[str] | None = None,
    places: int = 10,
    online: bool | None = None,
    method: Method | str | None = None,
    **options: Unpack[Keywords],
) -> Sensitivity:
    """Put anomalies of each kind and size into the data, one at a time, and see which are caught, and how late.

    Parameters
    ----------
    data
        Anything that `detect` takes. It need not be clean: a place that alarms anyway does not count.
    budgets
        Those to compare. By default `budget` or the detector's own, and live also a looser and a tighter one.
    places
        How many times each kind and size is tried. Several series share them, with at least one each.
    online
        Replay through a Monitor, which is the default unless there is a `method` or every series has under 300 rows.
        Otherwise each anomaly costs a whole run of `detect`.
    method
        As in `detect`.
    **options
        Those of `detect`.

    Returns
    -------
    Sensitivity
        The share `caught` of each kind and size, and the alarms that the untouched `history` raises.

    Examples
    --------
    >>> trial = inject(np.random.default_rng(0).normal(size=100), method="robust-z", places=1)
    >>> "point" in trial.caught["kind"]
    True
    """
    settled = Options.of(**options)
    places = whole(places, "places", 0)
    if not 1 <= places <= MOST_PLACES:
        raise OffbeatError(f"places must be between 1 and {MOST_PLACES:,}, not {places:,}.")
    corpus = read_corpus(data, settled)
    is_short = max(len(case.ticks) for case in corpus.cases) < LIVE_ROWS
    if online is None and method is None and is_short:
        corpus.notes.append("A Monitor would still be learning in so few rows, so detect was tried (see --online).")
    detector = Detector(method=method, online=method is None and not is_short if online is None else online)
    budgets = [budgets] if isinstance(budgets, str) else budgets or _budgets(corpus.cases[0], settled, detector.online)
    shared_by = len(corpus.cases) if settled.budget_for == "all" else 1
    attempts: list[Attempt] = []
    history: list[History] = []
    for case in corpus.cases:
        try:
            injected = _InjectedSeries(case, settled, detector, math.ceil(places / len(corpus.cases)))
            outcomes = [injected.run(Budget.parse(budget), shared_by) for budget in dict.fromkeys(budgets)]
        except OffbeatError as error:
            corpus.fail(case.name, error)
            continue
        for tried, alarms in outcomes:
            attempts += tried
            history += alarms
    corpus.require(history)
    horizons = [horizon_of(len(case.ticks)) for case in corpus.cases if case.name not in corpus.failed]
    span = " to ".join(dict.fromkeys(map(str, (min(horizons), max(horizons)))))
    notes = [*corpus.notes, f"A lasting change has {span} rows in which to be caught."]
    return Sensitivity(attempts, history, notes, corpus.failed, online=detector.online, inputs=corpus.inputs)


def _budgets(case: Case, options: Options, live: bool) -> list[str]:
    """The budget in force, between the nearest round ones that are clearly looser and tighter."""

    def rows(budget: Budget) -> float:
        return budget.rows_per_event(case.step, len(case.ticks))

    own = case.budget(options, live=live)
    others = {text: rows(Budget.parse(text)) for text in round_budgets([case]) if live}
    looser = [text for text in others if FEWEST_ROWS_PER_EVENT <= others[text] <= rows(own) / 2]
    tighter = [text for text in others if others[text] >= 2 * rows(own)]
    return [*looser[-1:], str(own), *tighter[:1]]


class _InjectedSeries:
    """One series, its anomalies, and the baseline's scores, which are the same at every budget."""

    def __init__(self, case: Case, options: Options, detector: Detector, places: int) -> None:
        self.case, self.options, self.detector = case, options, detector
        rows, channels = case.values.shape
        earliest, horizon = max(int(LEARNING_SHARE * rows), case.reference(options)), horizon_of(rows)
        if rows < FEWEST_TO_INJECT or earliest > rows - horizon:
            after = f", with {horizon} after the reference" if rows >= FEWEST_TO_INJECT else ""
            raise OffbeatError(f"Injection takes at least {FEWEST_TO_INJECT} rows{after}, but there are {rows:,}.")
        if not (np.fmax.reduce(case.values) > np.fmin.reduce(case.values)).any():
            raise OffbeatError("The series is constant or empty, so it has no noise by which to size an anomaly.")
        room = (rows - horizon - earliest) / places
        starts = (earliest + room * (np.arange(places) + np.random.default_rng(0).random(places))).astype(int).tolist()
        starts = list(dict.fromkeys(starts))  # A short series has fewer places than were asked for.
        self.periods = baselines.seasons(case.values, case.step)
        sign = -1.0 if options.direction == "down" else 1.0
        self.faults: list[Fault] = []
        for channel in range(min(channels, len(starts))):
            values = np.ascontiguousarray(case.values[:, channel])
            self.faults += faults_at(values, self.periods[channel], channel, starts[channel::channels], sign)
        self.faults.sort(key=lambda fault: fault.first)
        self.simple = baselines.mean_z(case.values, self.periods, live=detector.online)
        self.simple_under = [self._simple_under(fault) for fault in self.faults]

    def run(self, budget: Budget, shared_by: int) -> tuple[list[Attempt], list[History]]:
        case, rows = self.case, len(self.case.ticks)
        rows_per_event = budget.rows_per_event(case.step, rows) * shared_by
        options = replace(self.options, budget=f"1/{rows_per_event} points", budget_for="each")
        untouched = detection_of(self.detector.result(case, options), case)
        limit = budget_threshold(self.simple, rows_per_event, clean=False)
        simple = Detection.of_flags(self.simple > limit)
        alarms, busy = len(untouched.alarms[0]), untouched.flagged

        attempts = []
        results = self._live(options) if self.detector.online else self._looking_back(options)
        for done, (fault, result, scores) in enumerate(zip(self.faults, results, self.simple_under, strict=True)):
            progress.report(f"anomalies at {budget}", done, len(self.faults))
            window = slice(fault.first, fault.deadline)
            if result is None or busy[window].any():
                continue
            by_simple = np.flatnonzero((scores > limit) & ~(self.simple[window] > limit))
            by_chance = -math.expm1(-alarms / rows * (fault.deadline - fault.first))
            outcomes = {self.detector.name: self._delays(fault, result), SIMPLE: by_simple}
            key = (str(budget), fault.kind, fault.size)
            for name, delays in outcomes.items():
                delay = float(delays.min()) if len(delays) else math.nan
                attempts.append(Attempt(*key, name, float(len(delays) > 0), delay, delay * (case.step or math.nan)))
            attempts.append(Attempt(*key, RANDOM, by_chance, math.nan, math.nan))
        return attempts, [History(case.name, str(budget), rows / rows_per_event, alarms, len(simple.alarms[0]))]

    def _live(self, options: Options) -> Iterator[Result | None]:
        """One replay serves all: at each place a copy of the Monitor takes the altered rows.

        None stands for a place at which an event is still open, since an anomaly there would only extend it.
        """
        case, seen, is_open = self.case, 0, False
        monitor = self.detector.monitor(case, options)
        for fault in self.faults:
            if fault.first > seen:
                monitor.update(self._part(seen, fault.first).frame())
                seen, is_open = fault.first, not monitor.open_events().is_empty()
            part = self._part(fault.first, fault.deadline)
            altered = replace(part, values=fault.applied(part.values, fault.first))
            yield None if is_open else copy.deepcopy(monitor).update(altered.frame())

    def _looking_back(self, options: Options) -> Iterator[Result]:
        for fault in self.faults:
            yield self.detector.result(replace(self.case, values=fault.applied(self.case.values)), options)

    def _delays(self, fault: Fault, result: Result) -> Ints:
        is_gap = pl.col("kind") == "gap"
        events = result.polars_events.filter(is_gap if fault.kind == "gap" else ~is_gap)
        raised, ends = self.case.rows_at(events["raised"]), self.case.rows_at(events["end"])
        if not self.detector.online:
            raised = np.maximum(raised, fault.first)[ends >= fault.first]
        return raised[(raised >= fault.first) & (raised < fault.deadline)] - fault.first

    def _simple_under(self, fault: Fault) -> Floats:
        """The baseline's scores over the anomaly, from as many rows before it as the baseline remembers."""
        live = self.detector.online
        start = max(fault.first - max(map(baselines.history_rows, self.periods)), 0) if live else 0
        values = fault.applied(self.case.values[start : fault.deadline if live else None], start)
        return baselines.mean_z(values, self.periods, live=live)[fault.first - start : fault.deadline - start]

    def _part(self, first: int, stop: int) -> Case:
        case, span = self.case, slice(first, stop)
        return replace(case, ticks=case.ticks[span], values=case.values[span], rows=case.rows[span])
