"""Measure offbeat's accuracy on public labelled series, beside a simple and a random baseline.

    python benchmarks/accuracy.py FOLDER [SET...] [--every N]

docs/datasets.md says where each set comes from, and how to lay out FOLDER. Every detector runs with its defaults.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import offbeat
from offbeat import evaluate
from offbeat._core.arrays import Flags, Floats, Ints, as_floats, runs
from offbeat._core.budget import live_default
from offbeat.evaluate.baselines import trailing_z
from offbeat.evaluate.measures.checks import as_flags, as_scores
from offbeat.evaluate.measures.incidents import flags_of, match

UCR_SLACK = 100
NAB_BUDGETS = (500, 1000, 2000, 5000, 10_000)
"""Rows per false event."""
KPI_TOLERANCE = 5
KPI_UNJUDGED = 5
"""The first of this many parts of a series is left for learning."""
SIGMAS = range(3, 25)
QUIET_ROWS = 30
"""The live baseline pages only after this many rows below its threshold."""
MULTI_BUFFER = 100
MULTI_BUDGET_ROWS = 2000
MULTI_EARLY = 100
"""An event may start this many rows before its incident."""
LEAST_DEVIATION = 1e-3
"""Keeps a channel that was constant in the reference rows from dividing by zero."""


class Series(NamedTuple):
    facts: dict[str, Any]
    table: pl.DataFrame

    @property
    def values(self) -> Floats:
        return as_floats(self.table["value"].to_numpy())

    @property
    def labels(self) -> Flags:
        return as_flags(self.table["label"].cast(pl.Float64).to_numpy(), "labels")

    @property
    def step(self) -> timedelta:
        return self.table["timestamp"].diff().median()


class Row(NamedTuple):
    """One figure for the three detectors, on one series or on a whole set."""

    figure: str
    offbeat: float
    simple: float
    random: float


def load(folder: Path, every: int) -> Iterator[Series]:
    """The series that a set's index lists, one at a time."""
    index = json.loads((folder / "index.json").read_text())[::every]
    for done, facts in enumerate(index, 1):
        if sys.stderr.isatty():
            print(f"{folder.name}: {done} of {len(index)}", end="\033[K\r", file=sys.stderr)
        table = pl.read_csv(folder / f"{facts['name']}.csv.gz", infer_schema_length=None)
        if "timestamp" in table.columns:
            to_seconds = pl.col("timestamp").str.head(len("2000-01-01 00:00:00")).str.replace("T", " ")
            table = table.with_columns(to_seconds.str.to_datetime("%F %T"))
        yield Series(facts, table)


def ranks(scores: Any) -> Floats:
    """Scores with ties broken at random, so that a plateau earns nothing. Unscored rows come last."""
    numbers = as_scores(scores)
    ranked = np.empty(len(numbers))
    ranked[np.lexsort((np.random.default_rng(0).random(len(numbers)), numbers))] = np.arange(len(numbers))
    return ranked


def scores_of(values: Any, **options: Any) -> Floats:
    return ranks(offbeat.detect(values, **options).points["score"])


def raised_rows(series: Series, budget: str | None) -> Ints:
    """The rows on which a Monitor pages. Gaps are not labelled in these sets."""
    events = offbeat.Monitor(budget=budget).update(series.table.select("timestamp", "value")).events
    # A few files step back in time; an event falls on the row at which the clock first reached it.
    clock = series.table["timestamp"].cum_max()
    pages = events.filter(pl.col("kind") != "gap")["raised"].cast(clock.dtype)
    return clock.search_sorted(pages, "left").clip(0, len(clock) - 1).to_numpy().astype(np.int64)


def daily_z(series: Series) -> Floats:
    """The live baseline: the median of the same time on the last seven days, and a trailing MAD."""
    return np.abs(trailing_z(series.values, max(round(timedelta(days=1) / series.step), 1)))


def pages_above(scores: Floats, threshold: float) -> Ints:
    high = np.flatnonzero(scores > threshold)
    return high[np.diff(high, prepend=-np.inf) > QUIET_ROWS]


def tsb(corpus: Iterable[Series], rng: np.random.Generator) -> Iterator[Row]:
    for series in corpus:
        values, labels = series.values, series.labels
        curves = (
            scores_of(values, reference=series.facts["reference"]),
            scores_of(values),
            ranks(evaluate.simple_scores(values)),
            rng.random(len(values)),
        )
        buffer = evaluate.season_buffer(values)
        guided, unguided, *baselines = (evaluate.vus_pr(labels, scores, buffer) for scores in curves)
        yield Row("VUS-PR, with reference rows", guided, *baselines)
        yield Row("VUS-PR, without", unguided, *baselines)


def ucr(corpus: Iterable[Series], rng: np.random.Generator) -> Iterator[Row]:
    for series in corpus:
        values, facts = series.values, series.facts
        reference = facts["reference"]
        near = flags_of(
            (np.array([facts["first"] - UCR_SLACK]), np.array([facts["last"] + UCR_SLACK + 1])), len(values)
        )
        curves = scores_of(values, reference=reference), ranks(evaluate.simple_scores(values))
        hits = (near[reference + scores[reference:].argmax()] for scores in curves)
        yield Row("Highest score is at the anomaly", *hits, near[reference:].mean())


def nab(corpus: Iterable[Series], rng: np.random.Generator) -> Iterator[Row]:
    corpus = list(corpus)

    def score(pages: Iterable[Ints]) -> float:
        alarms = (np.bincount(rows, minlength=series.table.height) for rows, series in zip(pages, corpus, strict=True))
        return evaluate.nab_corpus_score(zip((series.facts["windows"] for series in corpus), alarms, strict=True), 1)

    def beside_chance(budget: str | None) -> tuple[float, float]:
        pages = [raised_rows(series, budget) for series in corpus]
        chance = (rng.integers(series.table.height, size=len(rows)) for rows, series in zip(pages, corpus, strict=True))
        return score(pages), score(chance)

    def gaussian_limit(series: Series) -> float:
        step = series.step / timedelta(microseconds=1)
        return offbeat.threshold.gaussian(1 / live_default(step).rows_per_event(step))

    simple = [daily_z(series) for series in corpus]
    ours, chance = beside_chance(None)
    yield Row("NAB score, default budget", ours, score(map(pages_above, simple, map(gaussian_limit, corpus))), chance)
    ours, chance = max(beside_chance(f"1/{rows} points") for rows in NAB_BUDGETS)
    best_simple = max(score(pages_above(scores, sigmas) for scores in simple) for sigmas in SIGMAS)
    yield Row("NAB score, budget picked with the labels", ours, best_simple, chance)


def kpi(corpus: Iterable[Series], rng: np.random.Generator) -> Iterator[Row]:
    ours, chance, simple = [], [], defaultdict(list)
    for series in corpus:
        pages, scores = raised_rows(series, "1/week"), daily_z(series)
        ours.append(paging_figures(series, pages))
        chance.append(paging_figures(series, rng.integers(len(scores), size=len(pages))))
        for sigmas in SIGMAS:
            simple[sigmas].append(paging_figures(series, pages_above(scores, sigmas)))
    means = {sigmas: np.nanmean(figures, axis=0) for sigmas, figures in simple.items()}
    quiet = [sigmas for sigmas, (_, _, per_week) in means.items() if per_week <= 1] or [SIGMAS[-1]]
    best = max(quiet, key=lambda sigmas: means[sigmas][1])
    for index, figure in enumerate(("Event F1", "Incidents found", "Unlabelled events a week")):
        own, random = (np.nanmean(figures, axis=0)[index] for figures in (ours, chance))
        yield Row(f"{figure}; baseline at 3 sigma", own, means[SIGMAS[0]][index], random)
        yield Row(f"{figure}; baseline at its best within the budget", own, means[best][index], random)


def paging_figures(series: Series, pages: Ints) -> tuple[float, float, float]:
    """Event F1, recall and false alarms a week. Incidents that touch once they are widened count as one."""
    rows, (firsts, stops) = series.table.height, runs(series.labels)
    start = rows // KPI_UNJUDGED
    firsts, stops = runs(flags_of((firsts - KPI_TOLERANCE, stops + KPI_TOLERANCE), rows))
    pages = pages[pages >= start]
    events = match((firsts[stops > start], stops[stops > start]), (pages, pages + 1), rows)
    weeks = (series.table["timestamp"][-1] - series.table["timestamp"][start]) / timedelta(weeks=1)
    return events.f1 if events.incidents else np.nan, events.recall, events.false_alarms / weeks


def multi(corpus: Iterable[Series], rng: np.random.Generator) -> Iterator[Row]:
    for series in corpus:
        reference, channels = series.facts["reference"], series.table.drop("label")
        result = offbeat.detect(channels, joint=True, reference=reference, budget=f"1/{MULTI_BUDGET_ROWS} points")
        values = channels.to_numpy().astype(np.float64)
        z = np.abs(values - values[:reference].mean(axis=0)) / (values[:reference].std(axis=0) + LEAST_DEVIATION)
        simple, labels = z.mean(axis=1), series.labels[reference:]
        curves = ranks(result.points["score"]), simple, rng.random(len(values))
        yield Row(
            f"VUS-PR, {series.facts['source']}", *(evaluate.vus_pr(labels, c[reference:], MULTI_BUFFER) for c in curves)
        )
        if not (incidents := series.facts["causes"]):
            continue

        events = result.events.filter(pl.col("kind") != "gap")
        ours = events.select("start", "end", pl.col("channels").list.first()).rows()
        limit = np.quantile(simple[:reference], 1 - 1 / MULTI_BUDGET_ROWS)
        by_z = [
            (first, stop - 1, channels.columns[z[first + simple[first:stop].argmax()].argmax()])
            for first, stop in zip(*runs(simple > limit), strict=True)
        ]
        moves = rng.integers(len(values), size=len(ours))
        chance = sorted(
            (at, at + end - start, rng.choice(channels.columns))
            for at, (start, end, _) in zip(moves, ours, strict=True)
        )
        found, right = zip(*(attribution(alarms, incidents) for alarms in (ours, by_z, chance)), strict=True)
        yield Row("Incidents found", *found)
        yield Row("First channel is a labelled cause", *right)


def attribution(alarms: list[tuple[int, int, str]], incidents: list[Any]) -> tuple[float, float]:
    """The share of incidents with an alarm, and the share of those whose first alarm names a cause first."""
    right = []
    for first, last, causes in incidents:
        blamed = (channel for start, end, channel in alarms if first - MULTI_EARLY <= start <= last and end >= first)
        if (channel := next(blamed, None)) is not None:
            right.append(channel in causes)
    return len(right) / len(incidents), float(np.mean(right)) if right else np.nan


def tcpd(corpus: Iterable[Series], rng: np.random.Generator) -> Iterator[Row]:
    for series in corpus:
        rows, truth = series.table.height, series.facts["annotations"]
        found = offbeat.change_points(series.values)
        answers = found, [], rng.choice(rows, len(found), replace=False).tolist()
        yield Row("F1", *(evaluate.change_f1(truth, points) for points in answers))
        yield Row("Cover", *(evaluate.change_cover(truth, points, rows) for points in answers))


class Benchmark(NamedTuple):
    protocol: Callable[[Iterable[Series], np.random.Generator], Iterator[Row]]
    baseline: str


SETS = {
    "tsb": Benchmark(tsb, "robust z on seasonal residuals"),
    "ucr": Benchmark(ucr, "robust z on seasonal residuals"),
    "nab": Benchmark(nab, "daily median and trailing MAD"),
    "kpi": Benchmark(kpi, "daily median and trailing MAD"),
    "multi": Benchmark(multi, "mean absolute z"),
    "tcpd": Benchmark(tcpd, "no change"),
}


def markdown(name: str, folder: Path, every: int) -> Iterator[str]:
    """A set's lines of the table. A figure that is given for each series is their mean."""
    figures = defaultdict(list)
    for figure, *values in SETS[name].protocol(load(folder / name, every), np.random.default_rng(0)):
        figures[figure].append(values)
    for figure, values in figures.items():
        means = np.ma.masked_invalid(np.array(values, dtype=np.float64)).mean(axis=0).filled(np.nan)
        cells = ("-" if np.isnan(mean) else f"{mean:.{1 if name == 'nab' else 3}f}" for mean in means)
        yield f"| {' | '.join([name, figure, *cells, SETS[name].baseline])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"{', '.join(SETS)}; by default, all that FOLDER has")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take one series in N")
    arguments = parser.parse_args()
    present = [name for name in SETS if (arguments.folder / name / "index.json").is_file()]
    if absent := [name for name in arguments.sets or present or SETS if name not in present]:
        parser.error(f"{arguments.folder} has no set {absent[0]!r} with an index.json; see docs/datasets.md")
    if arguments.every < 1:
        parser.error("--every must be at least 1")
    print("| Set | Figure | offbeat | Simple | Random | The simple baseline |\n|---|---|--:|--:|--:|---|")
    for name in arguments.sets or present:
        try:
            print(*markdown(name, arguments.folder, arguments.every), sep="\n", flush=True)
        except (OSError, offbeat.OffbeatError) as error:
            parser.exit(2, f"{name}: {error}\n")


if __name__ == "__main__":
    main()
