"""What `assess` returns."""

import math
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat._core.files import check_output
from offbeat._core.reasons import counted
from offbeat.evaluate import choices
from offbeat.evaluate.budgets import typed
from offbeat.evaluate.choices import Choice, merit
from offbeat.evaluate.intervals import estimate
from offbeat.evaluate.measures.checks import choose
from offbeat.evaluate.measures.flaws import Audit, AuditAnswer, findings
from offbeat.evaluate.measures.incidents import ratio
from offbeat.evaluate.runs import RunCache
from offbeat.evaluate.scorecard import MEASURES
from offbeat.evaluate.trials import RANDOM, SIMPLE, Trial
from offbeat.evaluate.wording import written

TUNED = "*"
BOLD = "Bold marks the best detector on a measure, unless another reads the same."
HEADLINE = ("event_recall", "alarm_precision", "false_per_1000", "f1", "vus_pr", "change_f1", "change_cover")
"""The measures that the report lists for each series."""


class MeasureRow(NamedTuple):
    """One measure as people read it, with an entry for each detector."""

    group: str
    title: str
    values: list[str]
    intervals: list[str]
    best: int | None


class Evaluation:
    """What `assess` found: a detector's figures beside its baselines', and an audit of the labels. Tables are Polars.

    Examples
    --------
    >>> import tempfile
    >>> from offbeat.evaluate import assess
    >>> labels = [row // 10 == 60 for row in range(1000)]
    >>> result = assess({"score": [float(label) for label in labels]}, labels, scores="score", threshold=0.5)
    >>> result.value("event_recall"), "figures" in result.to_json()
    (1.0, True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.report(f"{folder}/evaluation.html")
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        notes: list[str],
        failed: list[str],
        *,
        threshold: float | str | None,
        runs: RunCache | None,
        inputs: list[Path],
    ) -> None:
        self.trials = trials
        self.notes = notes
        self.failed = failed
        """The series that could not be judged. The notes say why."""
        names = dict.fromkeys(name for trial in trials for name in trial.tallies)
        self.detectors = sorted(names, key=lambda name: name == RANDOM)
        """The detector on trial, then its baselines."""
        self._threshold, self._runs, self._inputs = threshold, runs, inputs

    @cached_property
    def figures(self) -> pl.DataFrame:
        """One row for each measure and detector. Over several series, `low` and `high` bound a 95% interval."""
        rows = []
        for measure, facts in MEASURES.items():
            for detector in self.detectors:
                tallies = [trial.tallies.get(detector, {}) for trial in self.trials]
                if pairs := [tally[measure] for tally in tallies if measure in tally]:
                    tuned = measure == "best_f1" or (self._threshold == "best" and facts.uses_threshold)
                    rows.append((measure, detector, *estimate(*np.array(pairs, dtype=np.float64).T), tuned))
        columns = ["measure", "detector", "value", "low", "high", "used_test_labels"]
        return pl.DataFrame(rows, schema=columns, orient="row").fill_nan(None)

    @cached_property
    def series(self) -> pl.DataFrame:
        """One row for each series and detector, with a column for each measure."""
        rows = [
            {"series": trial.case.name, "detector": detector} | {name: ratio(*pair) for name, pair in tally.items()}
            for trial in self.trials
            for detector, tally in trial.tallies.items()
        ]
        return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)

    @cached_property
    def audit(self) -> pl.DataFrame:
        """One row for each series that has incidents."""
        rows = [(trial.case.name, *trial.audit) for trial in self.trials if trial.audit]
        return pl.DataFrame(rows, schema=["series", *Audit._fields], orient="row", infer_schema_length=None)

    @cached_property
    def budgets(self) -> pl.DataFrame:
        """One row for each budget and detector, from a real run. The runs are made when this is first read."""
        tables = [
            choices.table(own, ["budget"]).insert_column(1, pl.lit(name).alias("detector"))
            for name, own in self._at_budgets.items()
        ]
        return pl.concat(tables) if tables else pl.DataFrame(schema={"budget": pl.String, "detector": pl.String})

    @property
    def choices(self) -> list[Choice]:
        """The detector's rows of `budgets`."""
        return self._at_budgets.get(self.detectors[0], [])

    @property
    def best_choice(self) -> Choice:
        """Of budgets that tie, the loosest, since it would miss the least."""
        return max(self.choices, key=lambda choice: merit(choice.counts))

    def budget_grid(self) -> tuple[list[str], list[list[str]]]:
        """The figures of `choices` as text."""
        return choices.grid(self.choices, live=bool(self._runs and self._runs.protocol.detector.online))

    @property
    def budget_footnote(self) -> str:
        """How to read `budget_grid`."""
        tuning = "" if self._runs is None or self._runs.protocol.detector.is_outside else ", which --tune allows for"
        return f"Bold marks the best event F1. Choosing it by these labels flatters it{tuning}."

    @cached_property
    def _at_budgets(self) -> dict[str, list[Choice]]:
        if (runs := self._runs) is None:
            return {}
        protocol = runs.protocol
        in_force = {typed(case.budget(protocol.options, live=protocol.detector.online)) for case in runs.cases}
        own = [protocol.options.budget or in_force.pop()] if len(in_force) == 1 else []
        remarks = dict.fromkeys(own, "in use") if self._threshold is None else {}
        tried = [{"budget": budget} for budget in runs.in_order([*own, *runs.budgets])]
        found = {self.detectors[0]: [Choice(at, runs.total(at), remarks.get(at["budget"], "")) for at in tried]}
        simple = [Choice(at, counts) for at in tried if (counts := runs.baseline(at["budget"]))]
        return found | ({SIMPLE: simple} if simple else {})

    @cached_property
    def findings(self) -> list[AuditAnswer]:
        """The audit in three sentences."""
        audits = [trial.audit for trial in self.trials if trial.audit]
        return findings(audits) if audits else []

    def value(self, measure: str, detector: str | None = None) -> float:
        """Look up one figure.

        Parameters
        ----------
        measure
            Its name, such as "event_f1" or "vus_pr".
        detector
            A name from `figures`, such as "robust z". By default the detector on trial.

        Returns
        -------
        float
            The figure, or NaN where there was nothing to count.
        """
        name = choose({name: name for name in self.detectors}, detector or self.detectors[0], "detector")
        own = self.figures.filter(detector=name)
        value: float | None = choose(dict(own.select("measure", "value").rows()), measure, "measure")
        return math.nan if value is None else float(value)

    @property
    def summary(self) -> str:
        """The result in a sentence or two."""
        judged = f"{counted(sum(len(trial.truth.labels) for trial in self.trials), 'row')}"
        judged += f" in {len(self.trials):,} series" if len(self.trials) > 1 else ""
        if self.trials[0].truth.annotations is not None:
            found = sum(len(trial.detections[self.detectors[0]].alarms[0]) for trial in self.trials)
            return f"{self.detectors[0]} found {counted(found, 'change point')} in {judged}."
        sentence = f"Over {judged}, {self._found(self.detectors[0])}"
        return f"{sentence}; the {self._found(SIMPLE)}." if SIMPLE in self.detectors else f"{sentence}."

    @property
    def footnote(self) -> str:
        """What the mark in `lines` means, if any has it."""
        return (
            f"{TUNED} The threshold was picked with the test labels." if self.figures["used_test_labels"].any() else ""
        )

    def lines(self) -> list[MeasureRow]:
        """The figures as text, for a terminal or a page."""
        lines = []
        for (measure,), part in self.figures.group_by("measure", maintain_order=True):
            facts, rows = MEASURES[measure], {row["detector"]: row for row in part.iter_rows(named=True)}
            values, lows, highs = (
                [rows.get(name, {}).get(key) for name in self.detectors] for key in ("value", "low", "high")
            )
            texts = [written(measure, value) for value in values]
            intervals = [
                "" if low is None else f"{written(measure, low)} to {written(measure, high)}"
                for low, high in zip(lows, highs, strict=True)
            ]
            title = facts.title + (TUNED if part["used_test_labels"].any() else "")
            lines.append(
                MeasureRow(facts.group, title, texts, intervals, _winner(values, texts, facts.higher_is_better))
            )
        return lines

    def to_json(self) -> dict[str, Any]:
        """Everything but `budgets`, as plain data.

        Returns
        -------
        dict[str, Any]
            The keys `summary`, `figures`, `series`, `audit`, `findings`, `notes` and `failed`.
        """
        tables = {name: getattr(self, name).to_dicts() for name in ("figures", "series", "audit")}
        found = [finding._asdict() for finding in self.findings]
        return {"summary": self.summary, **tables, "findings": found, "notes": self.notes, "failed": self.failed}

    def report(self, path: str | PathLike[str], *, title: str = "Evaluation") -> None:
        """Write one HTML file that works offline.

        Parameters
        ----------
        path
            The file to write.
        title
            The page's heading.
        """
        from offbeat.evaluate import charts
        from offbeat.report.page import write_page

        check_output(path, self._inputs)
        drawn = charts.of_evaluation(self.trials, self.detectors, self._at_budgets)
        context: dict[str, Any] = {"evaluation": self, "charts": drawn, "written": written, "bold": BOLD}
        write_page(
            path,
            "evaluation.html",
            package="offbeat.evaluate",
            title=title,
            headline=HEADLINE,
            measures=MEASURES,
            **context,
        )

    def _found(self, detector: str) -> str:
        events = [
            trial.truth.events(trial.detections[detector]) for trial in self.trials if detector in trial.detections
        ]
        incidents = counted(sum(each.incidents for each in events), "incident")
        false = counted(sum(each.false_alarms for each in events), "false alarm")
        return f"{detector} found {sum(each.found for each in events):,} of {incidents} with {false}"

    def __repr__(self) -> str:
        rows = [(line.title, *line.values) for line in self.lines()]
        table = pl.DataFrame(rows, schema=[" ", *self.detectors], orient="row")
        details = (finding.detail for finding in self.findings)
        with pl.Config(tbl_rows=-1, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return "\n".join([self.summary, str(table), self.footnote, *details, *self.notes])


def _winner(values: list[float | None], texts: list[str], higher_is_better: bool | None) -> int | None:
    """The place of the best value, unless another reads the same."""
    known = [value for value in values if value is not None]
    if higher_is_better is None or not known:
        return None
    best = values.index(max(known) if higher_is_better else min(known))
    return best if texts.count(texts[best]) == 1 else None
