"""`offbeat evaluate`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from offbeat._core.errors import OffbeatError
from offbeat.cli.options import EVERY, Files, Format, ReportOption, source, with_options
from offbeat.cli.outputs import check_outputs, written
from offbeat.cli.status import ExitStatus
from offbeat.cli.terminal import note, print_grid, say
from offbeat.cli.working import working
from offbeat.report.text import visible

if TYPE_CHECKING:
    from offbeat.evaluate import Evaluation, Sensitivity, Tuning
    from offbeat.evaluate.choices import Choice


def _option(metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


@with_options(*EVERY)
def command(
    files: Files,
    labels: Annotated[
        str | None, _option("COLUMN|FILE", "A 0/1 column, a table of start and end times, or NAB's JSON.")
    ] = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="Choose the budget, direction, min-change and min-duration by the labels.")
    ] = False,
    scores: Annotated[str | None, _option("COLUMN|FILE", "Judge someone else's scores.")] = None,
    alarms: Annotated[str | None, _option("COLUMN|FILE", "Judge someone else's alarms, given as labels are.")] = None,
    threshold: Annotated[
        str | None, _option("SCORE|best", "The lowest score that alarms. From the budget by default.")
    ] = None,
    method: Annotated[str | None, _option("NAME", "Judge a named method instead of the default.")] = None,
    online: Annotated[
        bool | None,
        _option(None, "Replay live (the default without labels), or look back.", "--online/--looking-back"),
    ] = None,
    changes: Annotated[bool | None, _option(None, "The labels mark change points.", "--changes")] = None,
    tolerance: Annotated[str | None, _option("ROWS|TIME", "How far an alarm may miss, such as 3 or 15min.")] = None,
    buffer: Annotated[int | None, _option("ROWS", "VUS-PR's largest buffer. The season by default.")] = None,
    alpha: Annotated[float | None, _option("SHARE", "Range recall's credit for any overlap (default: 0).")] = None,
    bias: Annotated[
        Literal["flat", "front", "middle", "back"] | None, _option(None, "Which rows of a range matter most.")
    ] = None,
    cardinality: Annotated[
        Literal["one", "reciprocal"] | None, _option(None, "Whether a range covered in pieces earns less.")
    ] = None,
    nab_profile: Annotated[
        Literal["standard", "low-fp", "low-fn"] | None, _option(None, "The costs in the NAB score.")
    ] = None,
    point_adjusted: Annotated[
        bool | None, _option(None, "Add point-adjusted F1, which flatters.", "--point-adjusted")
    ] = None,
    roc_auc: Annotated[bool | None, _option(None, "Add ROC-AUC, which flatters.", "--roc-auc")] = None,
    budgets: Annotated[list[str] | None, _option("RATE", "A budget to compare; may be repeated.")] = None,
    places: Annotated[int | None, _option("COUNT", "Without labels: the tries of each anomaly (default: 10).")] = None,
    format: Annotated[
        Format, typer.Option("--format", help="A table, one JSON object, or the figures as CSV.")
    ] = "table",
    report: ReportOption = None,
    *,
    options: dict[str, Any],
) -> ExitStatus:
    """Honest figures for a detector, beside random and simple baselines.

    Without --labels, it injects anomalies into your own series and shows which would be caught, and how late.
    """
    from offbeat import evaluate
    from offbeat.cli.tables import print_table

    labelled = _given(
        scores=scores, alarms=alarms, threshold=_threshold(threshold), changes=changes, tolerance=tolerance
    )
    labelled |= _given(buffer=buffer, alpha=alpha, bias=bias, cardinality=cardinality, nab_profile=nab_profile)
    labelled |= _given(point_adjusted=point_adjusted, roc_auc=roc_auc)
    unlabelled = _given(places=places)
    if misplaced := next(iter(_given(tune=tune or None) | labelled if labels is None else unlabelled), None):
        need = "needs --labels" if labels is None else "is for injected anomalies, so it cannot go with --labels"
        raise OffbeatError(f"--{misplaced.replace('_', '-')} {need}.")
    if tune and (misplaced := next((name for name in labelled if name != "tolerance"), None)):
        raise OffbeatError(f"--tune runs offbeat and goes by event F1, so leave out --{misplaced.replace('_', '-')}.")
    check_outputs([report], [*files, *(Path(name) for name in (labels, scores, alarms) if name)])

    options |= _given(method=method, online=online, budgets=budgets)
    result: Evaluation | Sensitivity | Tuning
    with working():
        if labels is None:
            result = evaluate.inject(source(files), **unlabelled, **options)
            table = result.caught
        elif tune:
            result = evaluate.tune(source(files), labels, **labelled, **options)
            table = result.figures
        else:
            result = evaluate.assess(source(files), labels, **labelled, **options)
            table = result.budgets if budgets else result.figures
        if report:
            result.report(report, title=f"{'Tuning on' if tune else 'Evaluation of'} {_subject(files)}")
    if format == "json":
        more = {"budgets": table.to_dicts()} if budgets and isinstance(result, evaluate.Evaluation) else {}
        print(json.dumps(result.to_json() | more))
    elif format == "csv":
        print_table(table, format)
    elif isinstance(result, evaluate.Sensitivity):
        _print_sensitivity(result)
    elif isinstance(result, evaluate.Tuning):
        _print_tuning(result)
    else:
        _print_evaluation(result, with_budgets=bool(budgets or report))
    note(*result.notes, *written(report))
    return ExitStatus.PARTLY_FAILED if result.failed else ExitStatus.DONE


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _subject(files: list[Path]) -> str:
    """What was read, for a title."""
    if len(files) == 1:
        return "standard input" if str(files[0]) == "-" else files[0].absolute().name
    folder = Path(os.path.commonpath([file.absolute() for file in files])).name
    things = "files and folders" if any(file.is_dir() for file in files) else "files"
    return f"{len(files):,} {things}{f' in {folder}' if folder else ''}"


def _threshold(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _print_evaluation(evaluation: "Evaluation", *, with_budgets: bool) -> None:
    from rich.text import Text

    from offbeat.evaluate.evaluation import BOLD

    say(evaluation.summary)
    say()
    rows: list[list[str | Text]] = []
    group = None
    for line in evaluation.lines():
        if line.group != group:
            group = line.group
            rows.append([Text(group, style="dim"), *[""] * len(line.values)])
        cells = [Text(value, style="bold" if index == line.best else "") for index, value in enumerate(line.values)]
        rows.append([f"  {line.title}", *cells])
        if any(line.intervals):
            rows.append(["", *(Text(interval, style="dim") for interval in line.intervals)])
    print_grid(["", *evaluation.detectors], rows, right=evaluation.detectors)
    if evaluation.figures["low"].count():
        say("Under each figure is its 95% interval, from a bootstrap over series.", "dim")
    say(f"{BOLD} {evaluation.footnote}".rstrip(), "dim")
    if with_budgets and evaluation.choices:
        say()
        _print_choices(evaluation.choices, *evaluation.budget_grid(), best=evaluation.best_choice)
        say(evaluation.budget_footnote, "dim")
    if evaluation.findings:
        say()
        audit = [
            (Text(each.verdict, style="yellow" if each.flawed else ""), each.detail) for each in evaluation.findings
        ]
        print_grid(["Audit", "of the labels"], audit)


def _print_tuning(tuning: "Tuning") -> None:
    from offbeat.evaluate.choices import grid

    say(tuning.summary)
    say()
    _print_choices(tuning.choices, *grid(tuning.choices, live=tuning.is_live))


def _print_choices(
    choices: Sequence["Choice"], header: list[str], rows: list[list[str]], best: "Choice | None" = None
) -> None:
    from rich.text import Text

    lines = (
        [Text(cell, style="bold" if choice is best else "") for cell in (choice.remark, *row, visible(choice.flags))]
        for choice, row in zip(choices, rows, strict=True)
    )
    print_grid(["", *header, "Options"], lines, right=header)


def _print_sensitivity(sensitivity: "Sensitivity") -> None:
    say(sensitivity.summary)
    say()
    header, lines = sensitivity.grid()
    print_grid(["", *header], ([title, *(cell.text for cell in cells)] for title, cells in lines), right=header)
    say(sensitivity.footnote, "dim")
