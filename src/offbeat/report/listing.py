"""Events and times in words, the same on a terminal and on a page."""

import math
from typing import NamedTuple

import polars as pl

from offbeat._core.reasons import counted, figures
from offbeat.report.flags import flags
from offbeat.report.palette import NEAR_MISS

NAMED_CHANNELS = 3


class ListedEvent(NamedTuple):
    """One event as people read it. `end` is empty for a single row, and leaves out what it shares with `start`."""

    series: str
    start: str
    end: str
    kind: str
    score: str
    reason: str


class ListedMiss(NamedTuple):
    """A near miss, and the option that would report it."""

    entry: ListedEvent
    budget: str


class ListedCause(NamedTuple):
    """A segment behind an event of a total. `share` is its part of the departure."""

    segment: str
    share: float
    value: str
    expected: str


def listed_causes(causes: pl.DataFrame) -> list[ListedCause]:
    """One entry per row of `causes`, whose keys lie between its first column and its last three."""
    keys = causes.columns[1:-3]
    return [
        ListedCause(
            ", ".join(f"{key}={label}" for key, label in zip(keys, labels, strict=True) if label is not None) or "all",
            share,
            *figures(value, expected),
        )
        for _, *labels, share, value, expected in causes.iter_rows()
    ]


def listed_misses(misses: pl.DataFrame) -> list[ListedMiss]:
    """One entry per row of `near_misses`."""
    events = misses.with_columns(raised="start", open=False, kind=pl.lit(NEAR_MISS), channels=None)
    return [
        ListedMiss(entry, flags({"budget": budget.replace(" per ", "/")}))
        for entry, budget in zip(listed_events(events), misses["budget"], strict=True)
    ]


def listed_events(events: pl.DataFrame) -> list[ListedEvent]:
    """One entry per row of an events table."""
    count = events.height
    labels = time_labels(pl.concat([events["start"], events["end"], events["raised"]]))
    moments = zip(labels[:count], labels[count : 2 * count], labels[2 * count :], strict=True)
    return [
        ListedEvent(
            event["series"],
            start,
            "ongoing" if event["open"] else _end_label(start, end),
            event["kind"],
            score_label(event["score"]),
            _with_channels(event["reason"], event["channels"] or []) + _lateness(start, raised),
        )
        for event, (start, end, raised) in zip(events.iter_rows(named=True), moments, strict=True)
    ]


def by_strength(events: pl.DataFrame) -> pl.DataFrame:
    """The highest score first, and gaps, which have none, last."""
    return events.sort(pl.col("score").fill_nan(None), descending=True, nulls_last=True, maintain_order=True)


def strongest(events: pl.DataFrame, count: int) -> pl.DataFrame:
    """At most `count` events, in time order."""
    return by_strength(events).head(count).sort("start", maintain_order=True)


def score_label(score: float | None) -> str:
    """A gap has no score.

    >>> score_label(4.26), score_label(1234.5), score_label(float("nan"))
    ('4.3', '1,234', '-')
    """
    if score is None or math.isnan(score):
        return "-"
    return f"{score:.1f}" if abs(score) < 100 else f"{score:,.0f}" if abs(score) < 1e6 else f"{score:.0e}"


def time_labels(times: pl.Series) -> list[str]:
    """Times by their own wall clock, no more finely than any of them needs.

    >>> time_labels(pl.Series(["2024-03-01T00:00:00", "2024-03-01T09:30:00"]).str.to_datetime())
    ['2024-03-01 00:00', '2024-03-01 09:30']
    """
    if times.dtype == pl.Datetime:
        times = times.dt.replace_time_zone(None)
        patterns = {"1d": "%F", "1m": "%F %R", "1s": "%F %T", "1ms": "%F %T%.3f"}
        exact = (pattern for unit, pattern in patterns.items() if (times.dt.truncate(unit) == times).all())
        times = times.dt.to_string(next(exact, "%F %T%.6f"))
    return ["-" if time is None else f"{time:.12g}" if isinstance(time, float) else str(time) for time in times]


def extent(times: pl.Series) -> str:
    """How many rows there are, and when, for times in order."""
    first, last = time_labels(times[[0, -1]])
    zone = getattr(times.dtype, "time_zone", None)
    return f"{counted(times.len(), 'row')}, {first} to {last}{f' ({zone})' if zone else ''}"


def _end_label(start: str, end: str) -> str:
    if end == start:
        return ""
    day, _, hour = end.partition(" ")
    if hour and start.startswith(day):
        return hour
    year = day[: len("2024-")]
    return end.removeprefix(year) if hour and start.startswith(year) else end


def _lateness(start: str, raised: str) -> str:
    return "" if raised == start else f" (raised at {_end_label(start, raised)})"


def _with_channels(reason: str, channels: list[str]) -> str:
    leading = channels[:NAMED_CHANNELS]
    if all(channel in reason for channel in leading):
        return reason
    return f"{reason} ({', '.join(leading)}{', …' if len(channels) > NAMED_CHANNELS else ''})"
