"""A fleet at a glance: which series need attention, and which events belong together."""

import math
from collections.abc import Iterable

import numpy as np
import polars as pl

from offbeat.detection.events import Event, TimeScale
from offbeat.detection.result.incidents import first_of, shared_labels, strength
from offbeat.detection.result.labels import Labels


def ranking(events: pl.DataFrame) -> pl.DataFrame:
    """One row per series with events, describing its worst. Open events come first, then higher scores."""
    # A gap has no score, but a series that is silent now matters more than any that still reports.
    urgency = pl.col("score").fill_nan(pl.when("open").then(math.inf).otherwise(0.0))
    worst_first = events.sort("open", urgency, descending=True, maintain_order=True)
    return worst_first.group_by("series", maintain_order=True).agg(
        pl.len().cast(pl.Int64).alias("events"), pl.first("open", "score", "kind", "start", "reason")
    )


def incidents(events: Iterable[Event], clock: TimeScale, labels: Labels) -> pl.DataFrame:
    """One row for each incident that the events are in, the widest first."""
    groups: dict[int, list[Event]] = {}
    for event in sorted(events, key=lambda event: (-strength(event), event.start, event.id)):
        if event.incident:
            groups.setdefault(event.incident, []).append(event)
    names = {number: list(dict.fromkeys(event.series for event in members)) for number, members in groups.items()}
    numbers = sorted(groups, key=lambda number: (-len(names[number]), number))
    members, texts = [groups[number] for number in numbers], pl.List(pl.String)
    return pl.DataFrame(
        {
            "incident": pl.Series(numbers, dtype=pl.Int64),
            "start": clock.times(np.array([min(event.start for event in each) for each in members], np.int64)),
            "end": clock.times(np.array([max(event.end for event in each) for each in members], np.int64)),
            "score": pl.Series([each[0].score for each in members], dtype=pl.Float64),
            "series": pl.Series([names[number] for number in numbers], dtype=texts),
            "events": pl.Series([[event.id for event in each] for each in members], dtype=texts),
            "first": pl.Series(list(map(first_of, members)), dtype=pl.String),
            "shared": pl.Series(
                [shared_labels(list(map(labels.of, names[number]))) for number in numbers], dtype=texts
            ),
        }
    )
