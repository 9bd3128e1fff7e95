"""Many series in a few lines, the same on a terminal and on a page."""

from typing import NamedTuple

import polars as pl

from offbeat._core.reasons import counted
from offbeat.preprocess.notes import examples
from offbeat.recipes.names import CLASSICS
from offbeat.report.listing import ListedEvent, listed_events, score_label, time_labels
from offbeat.report.palette import KINDS
from offbeat.report.track import ShownResult, by_attention

UNJUDGED = "Not judged: no row has a score"


class RankedSeries(NamedTuple):
    """A series in the ranking."""

    events: int
    worst: ListedEvent


class FleetIncident(NamedTuple):
    """An incident: events that start together in several series."""

    start: str
    series: int
    score: str
    names: str


def summary(events: pl.DataFrame, series: int = 1, unjudged: int = 0) -> str:
    """How many events there are, and of which kinds.

    >>> summary(pl.DataFrame({"series": ["a", "a", "b"], "kind": ["gap", "point", "point"]}), series=40)
    '3 events in 2 of 40 series: 2 point, 1 gap'
    """
    if unjudged == series and events.is_empty():
        return UNJUDGED
    failures = f"; {unjudged:,} series could not be judged" if unjudged else ""
    if events.is_empty():
        return ("No events" if series <= 1 else f"No events in {series:,} series") + failures
    counts = dict(events["kind"].value_counts().iter_rows())
    kinds = ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS if kind in counts)
    where = f" in {events['series'].n_unique():,} of {series:,} series" if series > 1 else ""
    return f"{counted(events.height, 'event')}{where}: {kinds}{failures}"


def headline(outcome: ShownResult) -> str:
    """The `summary` of a whole result."""
    names, eventful = by_attention(outcome), set(outcome.polars_ranking["series"])
    unscored = sum(name not in eventful and not outcome.scored.get(name) for name in names)
    return summary(outcome.polars_events, len(names) + len(outcome.failed), unscored + len(outcome.failed))


def method(outcome: ShownResult) -> str:
    """What judged the rows, in a sentence."""
    name, classic = outcome.method, CLASSICS.get(outcome.method)
    what = "offbeat's default detector" if name == "default" else f"the method {name}"
    what += f" ({classic.summary[0].lower()}{classic.summary[1:]})" if classic else ""
    return f"Judged by {what}, {'live: no verdict used a later row' if outcome.live else 'looking back'}."


def ranked(events: pl.DataFrame, ranking: pl.DataFrame) -> list[RankedSeries]:
    """Each series of a ranking, with the event for which it is ranked."""
    keys = ["series", "start", "kind"]
    worst = ranking.select("events", *keys).join(events, on=keys, maintain_order="left")
    worst = worst.unique("series", keep="first", maintain_order=True)
    return list(map(RankedSeries, worst["events"], listed_events(worst)))


def together(incidents: pl.DataFrame, most: int) -> list[FleetIncident]:
    """The first incidents of a result."""
    first = incidents.head(most)
    return [
        FleetIncident(start, len(names), score_label(score), examples(names, len(names)))
        for start, names, score in zip(
            time_labels(first["start"]), first["series"].to_list(), first["score"], strict=True
        )
    ]
