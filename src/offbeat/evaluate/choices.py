"""Sets of options side by side, each with what it found: as a Polars table, and as text for people."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from offbeat.evaluate.remarks import MOSTLY_ON
from offbeat.evaluate.runs import Changes, Counts
from offbeat.evaluate.scorecard import MEASURES
from offbeat.evaluate.wording import written
from offbeat.report.flags import flags


class Choice(NamedTuple):
    """`remark` says what is special about it, such as being in use."""

    options: Changes
    counts: Counts
    remark: str = ""

    @property
    def flags(self) -> str:
        return flags(self.options)


def merit(counts: Counts) -> tuple[float, float, float]:
    """Event F1, then incidents found, then few false alarms. An alarm that is mostly on has no merit."""
    is_vain = counts.flagged_rows > MOSTLY_ON * counts.normal_rows
    return -1 if is_vain else 0 if math.isnan(counts.f1) else counts.f1, counts.found, -counts.false_alarms


def table(choices: Sequence[Choice], options: Sequence[str]) -> pl.DataFrame:
    """With a column for each of the named options, as text."""
    rows = [
        {name: None if name not in choice.options else str(choice.options[name]) for name in options}
        | choice.counts.figures()
        for choice in choices
    ]
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(options, pl.String)).fill_nan(None)


def grid(choices: Sequence[Choice], *, live: bool) -> tuple[list[str], list[list[str]]]:
    """A header, and the figures of each choice. Only a live run has a delay that means anything."""
    timed = all(choice.counts.normal_days for choice in choices)
    measures = ["false_per_day" if timed else "false_per_1000", "event_f1"]
    measures += ["delay_seconds" if timed else "delay_rows"] if live else []
    rows = []
    for choice in choices:
        figures = choice.counts.figures()
        rows.append(
            [
                f"{figures['found']:,} of {figures['incidents']:,}",
                f"{figures['false_alarms']:,}",
                *(written(name, None if math.isnan(figures[name]) else figures[name]) for name in measures),
            ]
        )
    titles = [MEASURES[name].title.removeprefix("False alarms ") for name in measures]
    return ["Found", "False alarms", *titles], rows
