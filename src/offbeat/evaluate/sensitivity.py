"""What `inject` returns."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from offbeat._core import durations
from offbeat._core.files import check_output
from offbeat._core.reasons import counted, figures
from offbeat.evaluate.faults import KINDS
from offbeat.evaluate.trials import RANDOM, SIMPLE
from offbeat.evaluate.wording import roughly


class Attempt(NamedTuple):
    """One anomaly at one place. For the random detector, `caught` is a probability."""

    budget: str
    kind: str
    size: float
    detector: str
    caught: float
    delay_rows: float
    delay_microseconds: float


class History(NamedTuple):
    """The alarms on one untouched series. Real incidents are among them."""

    series: str
    budget: str
    allowed: float
    alarms: int
    robust_z_alarms: int


class Cell(NamedTuple):
    text: str
    share: float


class Sensitivity:
    """What `inject` found: what is caught at each budget, how late, and with how many alarms. Tables are Polars.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from offbeat.evaluate import inject
    >>> result = inject(np.random.default_rng(0).normal(size=100), method="robust-z", places=1)
    >>> list(result.to_json())
    ['summary', 'caught', 'history', 'notes', 'failed']
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.report(f"{folder}/injected.html")
    """

    def __init__(
        self,
        attempts: Sequence[Attempt],
        history: Sequence[History],
        notes: list[str],
        failed: list[str],
        *,
        online: bool,
        inputs: list[Path],
    ) -> None:
        types = [pl.String, pl.String, pl.Float64, pl.String, pl.Float64, pl.Float64, pl.Float64]
        schema = dict(zip(Attempt._fields, types, strict=True))
        tried = pl.DataFrame(attempts, schema=schema, orient="row").fill_nan(None)
        self.caught = (
            tried.group_by("budget", "kind", "size", "detector", maintain_order=True)
            .agg(
                tried=pl.len(),
                caught=pl.col("caught").mean(),
                delay_rows=pl.col("delay_rows").median(),
                delay_seconds=pl.col("delay_microseconds").median() / durations.SECOND,
            )
            .sort(pl.col("kind").cast(pl.Enum(list(KINDS))), "size", maintain_order=True)
        )
        """For each budget, kind, size and detector: the share caught, and the median delay of those."""
        self.history = pl.DataFrame(history, schema=History._fields, orient="row")
        """For each series and budget: the false events allowed, and the alarms on the data as it is."""
        self.failed = failed
        self.notes = [
            *notes,
            "A sigma is the noise around each series' own season.",
            "A place where the untouched data alarms is not counted. Alarms in history include real incidents.",
        ]
        self._online, self._inputs = online, inputs

    @property
    def budgets(self) -> list[str]:
        return self.history["budget"].unique(maintain_order=True).to_list()

    @property
    def summary(self) -> str:
        """What was done, in a sentence."""
        series = counted(self.history["series"].n_unique(), "series")
        how = "share caught live, +median delay" if self._online else "share found looking back"
        return f"Anomalies injected into {series}: {how}."

    def grid(self) -> tuple[list[str], list[tuple[str, list[Cell]]]]:
        """A header and rows for people: the detector at each budget, then the baselines at the middle one."""
        rows = {(row["budget"], row["kind"], row["size"], row["detector"]): row for row in self.caught.to_dicts()}
        own = self.caught["detector"][0] if rows else ""
        columns = [*((budget, own) for budget in self.budgets), (self._middle, SIMPLE), (self._middle, RANDOM)]
        lines = [
            (
                f"{kind}, {size:g} {KINDS[kind].unit}",
                [self._cell(rows.get((at, kind, size, name))) for at, name in columns],
            )
            for kind, size in self.caught.select("kind", "size").unique(maintain_order=True).rows()
        ]
        totals = {row["budget"]: row for row in self.history.drop("series").group_by("budget").sum().to_dicts()}
        raised = [f"{totals[at]['robust_z_alarms' if name == SIMPLE else 'alarms']:,}" for at, name in columns]
        allowed = [figures(totals[at]["allowed"], digits=2)[0] for at, _ in columns]
        lines.append(("Alarms in history", [Cell(text, 0) for text in raised]))
        lines.append(("False alarms allowed", [Cell(text, 0) for text in allowed]))
        return [*(budget.replace(" per ", "/") for budget in self.budgets), SIMPLE, RANDOM], lines

    @property
    def footnote(self) -> str:
        """How to read `grid`."""
        return f"The baselines are at {self._middle}. A delay without a unit is in rows."

    @property
    def _middle(self) -> str:
        return self.budgets[(len(self.budgets) - 1) // 2]

    def to_json(self) -> dict[str, Any]:
        """Everything, as plain data.

        Returns
        -------
        dict[str, Any]
            The keys `summary`, `caught`, `history`, `notes` and `failed`.
        """
        tables = {"caught": self.caught.to_dicts(), "history": self.history.to_dicts()}
        return {"summary": self.summary, **tables, "notes": self.notes, "failed": self.failed}

    def report(self, path: str | PathLike[str], *, title: str = "Injected anomalies") -> None:
        """Write one HTML file that works offline.

        Parameters
        ----------
        path
            The file to write.
        title
            The page's heading.
        """
        from offbeat.report.page import write_page

        check_output(path, self._inputs)
        write_page(path, "sensitivity.html", package="offbeat.evaluate", title=title, sensitivity=self, faults=KINDS)

    def _cell(self, row: dict[str, Any] | None) -> Cell:
        if row is None:
            return Cell("-", 0)
        text, rows, seconds = f"{row['caught']:.0%}", row["delay_rows"], row["delay_seconds"]
        if self._online and rows:
            text += f" +{roughly(seconds) if seconds else f'{rows:.0f}'}"
        return Cell(text, row["caught"])

    def __repr__(self) -> str:
        header, lines = self.grid()
        rows = [(title, *(cell.text for cell in cells)) for title, cells in lines]
        with pl.Config(tbl_rows=-1, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return "\n".join(
                [self.summary, str(pl.DataFrame(rows, schema=["anomaly", *header], orient="row")), self.footnote]
            )
