"""The console's pages. Their links are relative, so that a proxy may serve them under any path."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np
import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.records import NEVER
from offbeat.report import page
from offbeat.report.figure import MOST_ROWS, stacked
from offbeat.report.panels import series_panel
from offbeat.report.sections import SeriesSection, section
from offbeat.report.track import CONTEXT_ROWS, MOST_EVENTS, Track
from offbeat.watch.alerting.alerts import Alerts
from offbeat.watch.console import views
from offbeat.watch.engine import Engine
from offbeat.watch.group import Group
from offbeat.watch.recent import DRAWN
from offbeat.watch.severity import urgency
from offbeat.watch.sources import label_text
from offbeat.watch.storage.log import Entry, table_of
from offbeat.watch.storage.store import MOST_SEARCHED

SHOWN_INCIDENTS, SHOWN_CLOSED, SHOWN_SERIES, SHOWN_ROWS = 20, 5, 20, 100
LATEST_EVENTS = 500
"""Among these the overview looks for incidents that have closed."""
ADDRESS = re.compile(r"(|series|log|feedback|(?:events|incidents)/[0-9]{1,18})")
"""Of a page, without the leading slash."""


class NotFoundError(OffbeatError):
    """There is no such page."""


@dataclass
class Pages:
    """For one request. `asked` is its query string, and `said` what an action has just answered."""

    engine: Engine
    alerts: Alerts
    address: str
    asked: Mapping[str, str]
    said: str = ""

    def render(self) -> str:
        match self.address.split("/") if ADDRESS.fullmatch(self.address) else None:
            case [""]:
                return self._overview()
            case ["series"]:
                return self._one_series(self.asked["name"]) if "name" in self.asked else self._all_series()
            case ["log"]:
                return self._log()
            case ["feedback"]:
                return self._filled("feedback.html", feedback=views.feedback_for(self.engine))
            case [kind, number]:
                return self._incident(kind, number)
        raise NotFoundError("There is no such page.")

    def refusal(self, text: str, retry: Mapping[str, str] | None = None) -> str:
        """With `retry`, the fields of the form that was sent, it asks for the token."""
        return self._filled("refusal.html", text=text, retry=retry)

    def entry(self, serial: str) -> Entry:
        """While the disk is full, the log on it is behind the open events and the alerts."""
        number = int(serial) if re.fullmatch("[0-9]{1,18}", serial) else 0
        with self.engine.store.reader() as store:
            entries = self.engine.log.current(store.events_at([number]))
        if not (entry := next((each for each in entries or self._active() if each.serial == number), None)):
            raise NotFoundError(f"The log has no event {serial}. It may have passed its retention.")
        return entry

    def _active(self) -> list[Entry]:
        with self.engine.lock:
            entries = list(self.engine.log.open.values())
        return entries + [entry for alert in self.alerts.active() for entry in alert.members]

    @property
    def _search(self) -> str:
        return self.asked.get("q", "").strip()

    def _overview(self) -> str:
        engine, search = self.engine, self._search
        table = views.standings(engine, self.alerts, engine.groups.values())
        active = views.by_incident(entries := self._active())
        with engine.store.reader() as store:
            latest = views.by_incident(engine.log.current(store.latest_events(LATEST_EVENTS, pattern=_like(search))))
            numbers, serials = {entry.incident for entry in entries} - {None}, {entry.serial for entry in entries}
            over = [each for each in latest if each[0].incident not in numbers and each[0].serial not in serials]
            closed = [
                engine.log.current(store.incident(each[0].incident)) if each[0].incident else each
                for each in over[:SHOWN_CLOSED]
            ]
        found = [members for members in active if self._matching(members)]
        found.sort(key=lambda members: views.weight(engine, members), reverse=True)
        return self._filled(
            "overview.html",
            sources=[
                views.source_line(engine, group, table.filter(source=name)) for name, group in engine.groups.items()
            ],
            starting=bool(engine.health.starting),
            count=table.height,
            missing=table["value"].is_nan().sum(),
            unjudged=table.height - table["score"].is_not_nan().sum(),
            active=len(active),
            incidents=views.cards(engine, found[:SHOWN_INCIDENTS]),
            unshown=len(found[SHOWN_INCIDENTS:]),
            closed=views.cards(engine, closed),
            feedback=len(engine.ledger.items),
            **self._listed(table, SHOWN_SERIES),
        )

    def _all_series(self) -> str:
        table = views.standings(self.engine, self.alerts, self.engine.groups.values())
        return self._filled("all_series.html", **self._listed(table, SHOWN_ROWS))

    def _listed(self, table: pl.DataFrame, count: int) -> dict[str, Any]:
        found = table.filter(pl.col("series").str.to_lowercase().str.contains(self._search.lower(), literal=True))
        rows = found.slice(self._number("skip"), count).iter_rows(named=True)
        return {"series": list(map(views.standing, rows)), "found": found.height, "skip": self._number("skip")}

    def _log(self) -> str:
        with self.engine.store.reader() as store:
            before = min(self._number("before") or store.serial + 1, store.serial + 1)
            entries = self.engine.log.current(store.latest_events(SHOWN_ROWS + 1, before, _like(self._search)))
        older = entries[SHOWN_ROWS].serial + 1 if len(entries) > SHOWN_ROWS else max(before - MOST_SEARCHED, 0)
        return self._filled("log.html", lines=views.lines(self.engine, entries[:SHOWN_ROWS]), older=older)

    def _incident(self, kind: str, number: str) -> str:
        """An event's address shows the incident that it has come to be part of."""
        engine, members = self.engine, [self.entry(number)] if kind == "events" else []
        if incident := members[0].incident if members else int(number):
            with engine.store.reader() as store:
                members = engine.log.current(store.incident(incident)) or members
        if not members:
            raise NotFoundError(f"The log has no incident {number}. It may have passed its retention.")
        (card,) = views.cards(engine, [members])
        first, skip = card.outline.first, self._number("skip")
        found = sorted(self._matching(members), key=lambda entry: urgency(entry.event), reverse=True)
        names = list({entry.event.series for entry in members})
        own = [entry for entry in members if entry.event.series == first.event.series]
        group = engine.groups.get(first.source)
        return self._filled(
            "incident.html",
            card=card,
            chart=self._chart(group, first.event.series, own, is_close=True),
            lines=views.lines(engine, found[skip : skip + SHOWN_ROWS]),
            found=len(found),
            skip=skip,
            events=len(members),
            annotations=dict(group.source.annotations) if group else {},
            selector=_selector(group, first.event.series, card.outline.shared),
            feedback=views.feedback_for(engine, names),
        )

    def _one_series(self, name: str) -> str:
        engine = self.engine
        group = next((group for group in engine.groups.values() if name in group.homes), None)
        with engine.store.reader() as store:
            saved = engine.log.current(store.latest_events(MOST_EVENTS, pattern=_escaped(name)))
        with engine.lock:
            every = {entry.serial: entry for entry in (*saved, *engine.log.open.values()) if entry.event.series == name}
        if group is None and not every:
            raise NotFoundError(f"There is no series {name!r}.")
        entries = sorted(every.values(), key=lambda entry: entry.event.raised, reverse=True)
        chart, lines = self._chart(group, name, entries), views.lines(engine, entries)
        drawn = {row.id for row in chart.rows} if chart else set()
        rows = views.standings(engine, self.alerts, [group]).filter(series=name).to_dicts() if group else []
        return self._filled(
            "one_series.html",
            name=name,
            now=views.standing(rows[0]) if rows else None,
            chart=chart,
            by_id={line.entry.event.id: line for line in lines},
            lines=[line for line in lines if line.entry.event.id not in drawn],
            selector=_selector(group, name, []),
            feedback=views.feedback_for(engine, [name]),
        )

    def _chart(
        self, group: Group | None, name: str, entries: Sequence[Entry], *, is_close: bool = False
    ) -> SeriesSection | None:
        """With those of the events that lie within the history that is kept: all of it, or what is close to them."""
        with self.engine.lock:
            if group is None or not group.has_rows(name):
                return None
            shard, clock = group.shard_of(name), group.layout.clock
            rows = shard.recent.rows(name, shard.monitor.fleet.step_of(name), dated=group.is_dated)
        if not len(rows):
            return None
        entries = [entry for entry in entries if entry.event.end >= rows["tick"][0]]
        if is_close and entries:
            ends = min(entry.event.start for entry in entries), max(entry.event.end for entry in entries)
            first, last = np.searchsorted(rows["tick"], ends)
            rows = rows[max(first - CONTEXT_ROWS, 0) : last + CONTEXT_ROWS]
        if (end := max((entry.event.end for entry in entries if entry.event.open), default=NEVER)) > rows["tick"][-1]:
            rows = np.append(rows, np.array((end, *[np.nan] * len(DRAWN)), rows.dtype))  # A gap that goes on.
        points = pl.DataFrame([clock.times(rows["tick"]), *(pl.Series(key, rows[key], pl.Float64) for key in DRAWN)])
        # Scores are not kept. The row that departs most stands in for the peak.
        points = points.with_columns(score=(pl.col("value") - pl.col("expected")).abs())
        limits = limit if isinstance(limit := group.source.options.limit, tuple) else (limit,)
        track = Track(name, points, table_of(entries, clock), None, has_marked_holes=True, limits=limits)
        return section(track)._replace(figure=stacked([(track, series_panel(track, MOST_ROWS))]))

    def _matching(self, entries: Sequence[Entry]) -> list[Entry]:
        search = self._search.lower()
        return [entry for entry in entries if search in entry.event.series.lower()]

    def _number(self, key: str) -> int:
        text = self.asked.get(key, "")
        return int(text) if re.fullmatch("[0-9]{1,15}", text) else 0

    def _filled(self, template: str, **context: Any) -> str:
        kept = {key: text for key, text in self.asked.items() if key != "said"}
        zones = {group.layout.clock.zone for group in self.engine.groups.values()}
        return page.render(
            template,
            package="offbeat.watch.console",
            root="../" * self.address.count("/") or "./",
            address=self.address,
            back=f"{self.address}?{urlencode(kept)}",
            linked=lambda **changes: f"?{urlencode(kept | changes)}",
            quoted=lambda name: quote(name, safe="", errors="replace"),
            search=self._search,
            said=self.said,
            problems=[(problem.text, views.ago(problem.since)) for problem in self.engine.health.problems().values()],
            zone=zones.pop() if len(zones) == 1 else None,
            tones=views.TONES,
            ago=views.ago,
            **context,
        )


def _escaped(text: str) -> str:
    return re.sub(r"[%_\\]", r"\\\g<0>", text)


def _like(search: str) -> str:
    """SQLite ignores the case of ASCII letters alone, so any other letter that has one matches any character."""
    letters = (each if each.isascii() or each.lower() == each.upper() else "_" for each in _escaped(search))
    return f"%{''.join(letters)}%"


def _selector(group: Group | None, name: str, shared: Sequence[str]) -> str:
    """What the form for ignoring suggests."""
    if shared:
        return f"{{{label_text(dict(pair.split('=', 1) for pair in shared))}}}"
    return name if group and group.source.expr and "{" in name else f"{{{label_text({'series': name})}}}"
