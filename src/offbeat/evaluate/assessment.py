"""`assess`: a detector against labels, beside its baselines."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Unpack

import numpy as np
import polars as pl

from offbeat._core.checks import spelled_out
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Keywords, Options
from offbeat.evaluate.cases import Case, Corpus, read_corpus
from offbeat.evaluate.detectors import Detector, Flagging
from offbeat.evaluate.evaluation import Evaluation
from offbeat.evaluate.marks import Marks
from offbeat.evaluate.measures import ranges
from offbeat.evaluate.remarks import remarks
from offbeat.evaluate.runs import RunCache
from offbeat.evaluate.scorecard import MeasureSettings, Truth
from offbeat.evaluate.sources import Source, file_of, source_of
from offbeat.evaluate.trials import TrialSetup
from offbeat.verdict import Method

RANDOM_ROWS = 1_000_000
"""The random detector is drawn until it has seen about this many rows, within the bounds of DRAWS."""
DRAWS = (3, 20)
SHORTEST_SERIES = 5000
"""A shorter series counts as this many rows, since a draw on it costs as much."""


@spelled_out
def assess(
    data: Any,
    labels: Any,
    *,
    scores: Any = None,
    alarms: Any = None,
    threshold: float | Literal["best"] | None = None,
    method: Method | str | None = None,
    online: bool = False,
    budgets: Sequence[str] | None = None,
    changes: bool = False,
    tolerance: int | str | None = None,
    buffer: int | None = None,
    alpha: float = 0.0,
    bias: str | ranges.Bias = "flat",
    cardinality: str | ranges.Cardinality = "one",
    nab_profile: str = "standard",
    point_adjusted: bool = False,
    roc_auc: bool = False,
    **options: Unpack[Keywords],
) -> Evaluation:
    """Judge a detector against labels, beside a robust z-score and a random detector, and audit the labels.

    Parameters
    ----------
    data
        Anything that `detect` takes. Each file of a folder is read on its own.
    labels
        A column's name, a flag for each row, pairs of start and end, a table with those columns, a dictionary from
        series to pairs, or a file that holds any of these.
    scores
        Someone else's scores, higher for more anomalous: a column's name, an array, or a table or file, whose rows are
        matched by time if it has times.
    alarms
        Someone else's alarms, in any of the forms of `labels`. Without these two, offbeat itself is judged.
    threshold
        The lowest score that alarms. By default it comes from the budget, and from the `reference` rows if there are
        any. "best" picks it with the labels, and every figure that rests on it then says so.
    method
        As in `detect`.
    online
        Replay the rows through a Monitor, and keep the baseline to earlier rows too.
    budgets
        Those to compare in `Evaluation.budgets`. By default, round ones from loose to rare.
    changes
        The labels mark change points, to be judged by F1 and cover.
    tolerance
        The rows or the duration by which an alarm may miss an incident: 0, or 5 rows for `changes`.
    buffer
        The largest buffer of VUS-PR. By default the season, as in TSB-AD, or 100 rows for several channels.
    alpha
        The weight of existence in range recall.
    bias
        Which rows of a range matter most: "flat", "front", "middle" or "back".
    cardinality
        "one", or "reciprocal" to discount a range that is covered in pieces.
    nab_profile
        "standard", "low-fp" or "low-fn".
    point_adjusted
        Add point-adjusted F1, which flatters.
    roc_auc
        Add ROC-AUC, which flatters.
    **options
        Those of `detect`. The `reference` rows calibrate, and count in no figure.

    Returns
    -------
    Evaluation
        The figures of the detector and its baselines, and the audit.

    Examples
    --------
    >>> labels = np.arange(1000) // 10 == 60
    >>> scores = np.random.default_rng(0).normal(size=1000) + 9 * labels
    >>> assess({"score": scores}, labels, scores="score", threshold=5).value("event_recall")
    1.0
    """
    protocol, corpus, truths = prepare(
        data,
        labels,
        scores=scores,
        alarms=alarms,
        threshold=threshold,
        method=method,
        online=online,
        changes=changes,
        tolerance=tolerance,
        buffer=buffer,
        rules=MeasureSettings(alpha, bias, cardinality, nab_profile, point_adjusted, roc_auc),
        options=options,
    )
    has_budget = alarms is None and not changes
    if budgets and not has_budget:
        raise OffbeatError("No budget bears on alarms that are given or on change points, so leave out budgets.")
    trials = corpus.surviving(truths, protocol.trial)
    _settle(protocol.detector.alarms, corpus.notes)
    _settle(protocol.detector.scores, corpus.notes)
    notes = [*corpus.notes, *remarks(protocol, trials)]
    judged = [(trial.case, trial.truth) for trial in trials]
    runs = RunCache(protocol, judged, [budgets] if isinstance(budgets, str) else budgets) if has_budget else None
    return Evaluation(trials, notes, corpus.failed, threshold=threshold, runs=runs, inputs=corpus.inputs)


def prepare(
    data: Any,
    labels: Any,
    *,
    scores: Any = None,
    alarms: Any = None,
    threshold: float | Literal["best"] | None = None,
    method: Method | str | None,
    online: bool,
    changes: bool = False,
    tolerance: int | str | None,
    buffer: int | None = None,
    rules: MeasureSettings | None = None,
    options: Keywords,
) -> tuple[TrialSetup, Corpus, list[tuple[Case, Truth]]]:
    """Read the data and settle its labels, so that a mismatch shows before any detector has run."""
    settled = Options.of(**options)
    given = {"labels": labels, "scores": scores, "alarms": alarms}
    _check(labels, scores is not None, alarms is not None, threshold, method)
    sources = {
        what: source_of(source, what, settled, changes=changes) for what, source in given.items() if source is not None
    }
    files = [file for source in given.values() if (file := file_of(source))]
    columns = [source for source in sources.values() if isinstance(source, str)]
    corpus = read_corpus(data, settled, columns=columns, files=files, outside=len(sources) > 1)
    corpus.inputs += files
    placed = {what: _placed(source, what, settled, corpus.cases) for what, source in sources.items()}

    detector = Detector(placed.get("scores"), placed.get("alarms"), threshold, method, online)
    rules = replace(rules or MeasureSettings(), alarm_once=not detector.is_outside)
    draws = int(np.clip(RANDOM_ROWS // sum(max(len(case.ticks), SHORTEST_SERIES) for case in corpus.cases), *DRAWS))
    shared_by = len(corpus.cases) if settled.budget_for == "all" else 1
    protocol = TrialSetup(placed["labels"], detector, settled, rules, changes, tolerance, buffer, draws, shared_by)

    truths = corpus.surviving([(case,) for case in corpus.cases], lambda case: (case, protocol.truth(case)))
    _settle(placed["labels"], corpus.notes)
    if not any(truth.labels.any() for _, truth in truths):
        after = " after the reference rows" if settled.reference is not None else ""
        raise OffbeatError(
            f"No label is positive{after}, so there is nothing to find; leave the labels out to inject some."
        )
    return protocol, corpus, truths


def _check(labels: Any, scores: bool, alarms: bool, threshold: object, method: object) -> None:
    if labels is None:
        raise OffbeatError("Judging a detector needs labels; without any, use inject.")
    if threshold not in (None, "best") and not (isinstance(threshold, Real) and not math.isnan(threshold)):
        raise OffbeatError(f"threshold must be a number or 'best', not {threshold!r}.")
    if threshold is not None and alarms:
        raise OffbeatError("Alarms have been thresholded already: give scores with a threshold, or alarms without.")
    if method is not None and (scores or alarms):
        raise OffbeatError("One evaluation judges one detector: give a method, or scores and alarms.")


def _placed(source: Source, what: str, options: Options, cases: Sequence[Case]) -> Flagging:
    if isinstance(source, pl.DataFrame):
        return Marks(source, what, options, cases)
    if isinstance(source, pl.Series) and len({case.path for case in cases}) > 1:
        raise OffbeatError(
            f"One list of {what} cannot serve several files: use a column, or times and a series column."
        )
    return source


def _settle(source: Flagging | None, notes: list[str]) -> None:
    if isinstance(source, Marks):
        source.settle(notes)
