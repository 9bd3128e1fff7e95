"""The parts that the pages are made of: sources, incidents, events, series and feedback, as people read them."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from offbeat._core import durations
from offbeat._core.reasons import figures
from offbeat.report import listing
from offbeat.watch.alerting.alerts import Alerts
from offbeat.watch.alerting.outline import Outline
from offbeat.watch.engine import Engine
from offbeat.watch.feedback.actions import can_accept
from offbeat.watch.feedback.ledger import Feedback
from offbeat.watch.group import Group
from offbeat.watch.overview import overview
from offbeat.watch.selectors import Exemption
from offbeat.watch.severity import RANKS, severity_of, urgency
from offbeat.watch.storage.log import Entry

TONES = {"critical": "bad", "error": "bad", "warning": "warn"}
_CLOSED_BY = {"dismiss": "dismissed", "accept": "accepted", "ignore": "ignored"}


class EventLine(NamedTuple):
    """An event in a list. `answer` says what feedback did to it."""

    entry: Entry
    shown: listing.ListedEvent
    answer: str
    can_accept: bool


class Card(NamedTuple):
    """An incident, or an event on its own."""

    first: EventLine
    outline: Outline
    severity: str
    going: int
    can_accept: bool
    can_dismiss: bool


def lines(engine: Engine, entries: Sequence[Entry]) -> list[EventLine]:
    shown = [line for table in engine.tables(entries) for line in listing.listed_events(table)]
    dismissed = dismissed_ids(engine)
    return [
        EventLine(entry, line, _answer(entry, dismissed), can_accept(entry))
        for entry, line in zip(entries, shown, strict=True)
    ]


def dismissed_ids(engine: Engine) -> set[str]:
    return {key for each in engine.ledger.items.values() if each.action == "dismiss" for key in each.events}


def _answer(entry: Entry, dismissed: set[str]) -> str:
    if entry.event.id in dismissed:
        return "dismissed"
    return _CLOSED_BY[entry.closed_by] if entry.closed_by in ("accept", "ignore") else ""


def by_incident(entries: Iterable[Entry]) -> list[list[Entry]]:
    found: dict[Any, dict[int, Entry]] = {}
    for entry in entries:
        found.setdefault(entry.incident or entry.event.id, {})[entry.serial] = entry
    return [list(members.values()) for members in found.values()]


def weight(engine: Engine, members: Sequence[Entry]) -> tuple[int, bool, int, float]:
    """What incidents are ranked by: severity, then width, then the worst event."""
    groups = engine.groups
    going = [entry for entry in members if entry.event.open] or members
    rank = max(
        RANKS[severity_of(entry.event, group.threshold, group.source.severity)] if group else 0
        for entry, group in ((entry, groups.get(entry.source)) for entry in going)
    )
    is_open, worst = max(urgency(entry.event) for entry in going)
    return rank, is_open, round(math.log10(len(going))), worst


def cards(engine: Engine, incidents: Sequence[Sequence[Entry]]) -> list[Card]:
    outlines = [Outline.of(members, engine.groups) for members in incidents]
    dismissed = dismissed_ids(engine)
    return [
        Card(
            first,
            outline,
            list(RANKS)[weight(engine, members)[0]],
            sum(entry.event.open for entry in members),
            any(map(can_accept, members)),
            any(entry.event.id not in dismissed for entry in members),
        )
        for members, outline, first in zip(
            incidents, outlines, lines(engine, [outline.first for outline in outlines]), strict=True
        )
    ]


def standings(engine: Engine, alerts: Alerts, groups: Iterable[Group]) -> pl.DataFrame:
    """Every series of some sources, the most urgent first."""
    with engine.lock:
        going = sorted((entry.event for entry in engine.log.open.values()), key=urgency)
    ranks = {event.series: rank for rank, event in enumerate(going, start=1)}
    table = pl.concat(
        overview(engine, alerts, group).with_columns(source=pl.lit(group.source.name)) for group in groups
    )
    rank = pl.col("series").replace_strict(ranks, default=0, return_dtype=pl.Int64)
    return table.sort(rank, "alerting", pl.col("value").is_nan(), "series", descending=[True, True, True, False])


def standing(row: dict[str, Any]) -> dict[str, str]:
    if math.isnan(row["value"]):
        state, tone = "no data", "warn"
    elif row["alerting"] or row["open_events"]:
        state, tone = "alerting" if row["alerting"] else "open event", "bad"
    else:
        state, tone = ("not judged", "") if math.isnan(row["score"]) else ("normal", "good")
    numbers = {name: figures(row[name])[0] if math.isfinite(row[name]) else "" for name in ("value", "expected")}
    score = listing.score_label(row["score"]).strip("-")
    return {"name": row["series"], "state": state, "tone": tone, "score": score, **numbers}


def source_line(engine: Engine, group: Group, table: pl.DataFrame) -> dict[str, Any]:
    """`table` has the standings of its series."""
    name, health = group.source.name, engine.health
    parts = [part.kind for part in health.problems() if part.name == name and part.kind != "webhook"]
    if parts:
        state, tone = ", ".join("failing" if kind == "query" else kind for kind in parts), "bad"
    elif name in health.starting or not table.height:
        state, tone = "reading history" if name in health.starting else "no series yet", "warn"
    else:
        state, tone = "live", "good"
    counts = {"series": table.height, "missing": table["value"].is_nan().sum()}
    title, age = group.source.title.removeprefix("query "), _data_age(engine, group, table)
    return {"title": title, "state": state, "tone": tone, "age": age, **counts}


def _data_age(engine: Engine, group: Group, table: pl.DataFrame) -> str:
    """Of the newest value. Without a zone its age is not known, so its time is given, and when it came."""
    if not table.height:
        return "none yet"
    with engine.lock:
        clock, tick = group.layout.clock, group.newest
    tick = max(table["heard"].filter(table["heard"] <= tick), default=tick)
    if clock.zone:
        return ago(tick / durations.SECOND)
    arrived = engine.health.gauges.get(("last_success_timestamp_seconds", group.source.name))
    moment = f"{'row ' * (clock.kind == 'rows')}{listing.time_labels(clock.times([tick]))[0]}"
    return f"{moment}, read {ago(arrived) if arrived else 'before this start'}"


def ago(moment: float) -> str:
    """Of a Unix time, in whole units."""
    ticks = round(time.time() - moment) * durations.SECOND
    units = (durations.DAY, durations.HOUR, durations.MINUTE, durations.SECOND)
    unit = next((unit for unit in units if abs(ticks) >= 2 * unit), None)
    if unit is None:
        return "just now"
    return f"{durations.describe(abs(ticks) // unit * unit)} {'ago' if ticks > 0 else 'ahead'}"


def feedback_for(engine: Engine, names: Sequence[str] | None = None) -> list[Feedback]:
    """That which is in force for any of some series, or for all, newest first."""
    every = list(engine.ledger.items.values())[::-1]
    return every if names is None else [each for each in every if _applies(engine, each, names)]


def _applies(engine: Engine, feedback: Feedback, names: Sequence[str]) -> bool:
    if feedback.action != "ignore":
        return not set(feedback.series).isdisjoint(names)
    for group in filter(None, map(engine.groups.get, feedback.queries)):
        own = [name for name in names if name in group.homes]
        if own and Exemption(group.exemption(feedback), group.layout.clock).selects(own, group.labels).any():
            return True
    return False
