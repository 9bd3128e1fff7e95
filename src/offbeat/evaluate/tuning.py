"""`tune`: the options that suit some labelled data, and what they would have found."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from offbeat._core.checks import spelled_out
from offbeat._core.files import check_output
from offbeat._core.options import Keywords
from offbeat._core.reasons import counted
from offbeat.evaluate import choices
from offbeat.evaluate.assessment import prepare
from offbeat.evaluate.budgets import rows_per_event, typed
from offbeat.evaluate.cases import Case
from offbeat.evaluate.choices import Choice, merit
from offbeat.evaluate.runs import BLOCKS, Changes, Counts, RunCache
from offbeat.evaluate.scorecard import Truth
from offbeat.evaluate.search import best_options, filters_of
from offbeat.report.flags import flags
from offbeat.verdict import Method

TUNED = ("budget", "direction", "min_change", "min_duration")
FEW_INCIDENTS = 10
LISTED_RUNS = 15


@spelled_out
def tune(
    data: Any,
    labels: Any,
    *,
    budgets: Sequence[str] | None = None,
    online: bool = False,
    method: Method | str | None = None,
    tolerance: int | str | None = None,
    **options: Unpack[Keywords],
) -> "Tuning":
    """Run the detector over budgets, `direction`, `min_change` and `min_duration`, and choose by event F1.

    The choice is cross-validated in time: each fifth of the rows is judged under the options that the labels of the
    other four choose. If that does worse than the options that were given, those are kept.

    Parameters
    ----------
    data
        Anything that `detect` takes. All its series get the same options.
    labels
        As in `assess`.
    budgets
        Those to try. By default the one in force, and round ones from loose to rare.
    online
        Tune a Monitor, and not `detect`.
    method
        As in `detect`.
    tolerance
        The rows or the duration by which an alarm may miss an incident.
    **options
        Those of `detect`. Only the budget is ever replaced.

    Returns
    -------
    Tuning
        The `options` to pass to `detect` or `Monitor`, and the figures behind them.

    Examples
    --------
    >>> import numpy as np
    >>> rows = np.arange(2000)
    >>> values = np.random.default_rng(0).normal(size=2000) + 30 * (rows % 400 == 300) - 30 * (rows % 400 == 150)
    >>> tune(values, rows % 400 == 300, method="robust-z").options["direction"]
    'up'
    """
    protocol, corpus, truths = prepare(data, labels, method=method, online=online, tolerance=tolerance, options=options)

    def judgeable(case: Case, truth: Truth) -> tuple[Case, Truth]:
        protocol.detection(case, truth)
        return case, truth

    judged = corpus.surviving(truths, judgeable)
    runs = RunCache(protocol, judged, [budgets] if isinstance(budgets, str) else budgets)
    given = {name: value for name, value in {**options, "method": method}.items() if value is not None}
    return Tuning(runs, given, corpus.notes, corpus.failed, only_these=bool(budgets), inputs=corpus.inputs)


class Tuning:
    """What `tune` chose: the options to use, and what they would have found. Tables are Polars.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from offbeat.evaluate import tune
    >>> labels = np.arange(500) == 300
    >>> tuning = tune(np.random.default_rng(0).normal(size=500) + 30 * labels, labels, method="robust-z")
    >>> tuning.options["method"], "runs" in tuning.to_json()
    ('robust-z', True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tuning.report(f"{folder}/tuning.html")
    """

    def __init__(
        self,
        runs: RunCache,
        given: dict[str, Any],
        notes: list[str],
        failed: list[str],
        *,
        only_these: bool,
        inputs: list[Path],
    ) -> None:
        self._runs, self._inputs, self.failed = runs, inputs, failed
        self.is_live = runs.protocol.detector.online
        rate, before = _as_rate(runs), runs.blocks({})
        budgets = runs.budgets if only_these else runs.in_order([*runs.budgets, rate])
        # Among series of many lengths, no one rate stands for a budget per series.
        start = {"budget": rate} if runs.blocks({"budget": rate}) == before else {}
        self._can_validate = sum(block.incidents > 0 for block in before) > 1
        filters, every = filters_of(runs) if self._can_validate else {}, range(BLOCKS)
        best = best_options(runs, budgets, filters, every)
        self.choices = [Choice(start, Counts.total(before), "as given"), Choice(best, runs.total(best), "tuned")]
        """The options as given, the best ones, and the figures of the search on held-out time."""
        self._folds: list[Choice] = []
        if self._can_validate:
            for held in every:
                chosen = best_options(runs, budgets, filters, set(every) - {held})
                self._folds.append(Choice(chosen, runs.blocks(chosen)[held], f"part {held + 1} of {BLOCKS}"))
            self.choices.append(Choice({}, Counts.total(fold.counts for fold in self._folds), "held out"))

        own, tuned, fair = (merit(self.choices[place].counts) for place in (0, 1, -1))
        self._is_kept = not only_these and (tuned <= own or fair[0] < own[0])
        self.changes: Changes = start if self._is_kept else best
        """The options that were chosen."""
        self.options: dict[str, Any] = given | dict(self.changes)
        """To pass to `detect` or `Monitor`: those that were given, and those that were chosen."""
        self.notes = [*notes, *self._remarks()]

    @cached_property
    def figures(self) -> pl.DataFrame:
        """A row for each `choice`: "as given", "tuned", and "held out" if the search could be cross-validated."""
        names = pl.Series("choice", [choice.remark for choice in self.choices])
        return choices.table(self.choices, TUNED).insert_column(0, names)

    @cached_property
    def folds(self) -> pl.DataFrame:
        """For each fifth of the time: the options that the others chose, and what those found in it."""
        return choices.table(self._folds, TUNED) if self._folds else self.figures.drop("choice").clear()

    @cached_property
    def runs(self) -> pl.DataFrame:
        """Every run that was made, the best first."""
        return choices.table(self._tried, TUNED)

    @property
    def flags(self) -> str:
        """`changes` for the command line."""
        return flags(self.changes)

    @property
    def summary(self) -> str:
        """The result in a few sentences."""
        own, tuned, fair = (self.choices[place].counts for place in (0, 1, -1))
        if self._is_kept:
            why = "No other options did better" if merit(tuned) <= merit(own) else "Tuning did worse on held-out time"
            return f"Keep {self.flags or 'what you have'}, which finds {own}. {why}."
        checked = f" On held-out time, tuning found {fair}." if self._can_validate else ""
        return f"Use {self.flags}, which finds {tuned}. The options as given find {own}.{checked}"

    def to_json(self) -> dict[str, Any]:
        """Everything, as plain data.

        Returns
        -------
        dict[str, Any]
            The keys `summary`, `options` (those that were chosen), `figures`, `folds`, `runs`, `notes` and `failed`.
        """
        tables = {name: getattr(self, name).to_dicts() for name in ("figures", "folds", "runs")}
        return {"summary": self.summary, "options": self.changes, **tables, "notes": self.notes, "failed": self.failed}

    def report(self, path: str | PathLike[str], *, title: str = "Tuning") -> None:
        """Write one HTML file that works offline.

        Parameters
        ----------
        path
            The file to write.
        title
            The page's heading.
        """
        from offbeat.evaluate.charts import of_tuning
        from offbeat.report.page import write_page

        check_output(path, self._inputs)
        context: dict[str, Any] = {"folds": self._folds, "tried": self._tried[:LISTED_RUNS], "grid": choices.grid}
        chart = of_tuning(self._tried, self.choices[:2])
        write_page(path, "tuning.html", package="offbeat.evaluate", title=title, tuning=self, chart=chart, **context)

    @property
    def _tried(self) -> list[Choice]:
        tried = [Choice(dict(options), Counts.total(blocks)) for options, blocks in self._runs.done.items() if options]
        return sorted(tried, key=lambda choice: (merit(choice.counts), -len(choice.options)), reverse=True)

    def _remarks(self) -> list[str]:
        detector = "a Monitor" if self.is_live else "detect (for a Monitor, use online or --online)"
        remarks = [f"Chose by event F1 among {counted(len(self._tried), 'run')} of {detector}."]
        if not self._can_validate:
            remarks.append("All incidents lie in one fifth of the time, so only the budget was tuned, and unchecked.")
        else:
            remarks.append(
                'The "tuned" figures flatter, as the labels chose them. Expect those that were "held out": each fifth '
                "of the time, under the options that the other four chose."
            )
        if (incidents := int(self.choices[0].counts.incidents)) < FEW_INCIDENTS:
            remarks.append(f"With {counted(incidents, 'incident')}, every figure is rough.")
        if narrowing := [name for name in TUNED[1:] if name in self.changes]:
            remarks.append(f"An incident unlike the labelled ones may be hidden by {' or '.join(narrowing)}.")
        return remarks

    def __repr__(self) -> str:
        header, rows = choices.grid(self.choices, live=self.is_live)
        lines = [(choice.remark, *row, choice.flags) for choice, row in zip(self.choices, rows, strict=True)]
        table = pl.DataFrame(lines, schema=[" ", *header, "Options"], orient="row")
        with pl.Config(fmt_str_lengths=100, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return "\n".join([self.summary, str(table), *self.notes])


def _as_rate(runs: RunCache) -> str:
    """The budget in force. One per series becomes one per rows, which a Monitor takes too."""
    options = runs.protocol.options
    budget = runs.cases[0].budget(options, live=runs.protocol.detector.online)
    if budget.unit == "series":
        return f"1/{max(rows_per_event(str(budget), runs.cases), 1):.0f} points"
    return options.budget or typed(budget)
