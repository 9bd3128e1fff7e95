"""The incidents of a fleet's report. Each opens to its members: overlaid, and listed in the order they moved."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from markupsafe import Markup

from offbeat._core.arrays import Floats
from offbeat.report import fleet
from offbeat.report.listing import listed_events
from offbeat.report.overlay import Trace, line_of, overlay
from offbeat.report.page import render
from offbeat.report.track import ShownResult, Track, as_numbers

MOST_INCIDENTS = 50
MOST_LINES = 5000
"""Over all the incidents of a page. Each has at least an equal share."""
PAGE_ROWS = 120_000
LINE_ROWS = 400
MOST_DESCRIBED = 50
"""The later members of an incident are only named."""


@dataclass
class _Incident:
    members: pl.DataFrame
    """The first event of each series, the earliest first."""
    starts: Floats
    lines: dict[int, Trace] = field(default_factory=dict)


class IncidentCharts:
    """Takes the track of each series that is `drawn`, in any order, and keeps only what it draws of them."""

    def __init__(self, outcome: ShownResult) -> None:
        self._table = outcome.polars_incidents.head(MOST_INCIDENTS)
        self._incidents = []
        for ids in self._table["events"]:
            events = outcome.polars_events.filter(pl.col("id").is_in(ids.implode()))
            members = events.sort("start", -pl.col("score").fill_nan(0), maintain_order=True)
            members = members.unique("series", keep="first", maintain_order=True)
            self._incidents.append(_Incident(members, as_numbers(members["start"])))

        self.drawn: dict[str, list[tuple[_Incident, int, dict[str, Any]]]] = defaultdict(list)
        room = MOST_LINES
        for done, incident in enumerate(sorted(self._incidents, key=lambda each: each.members.height)):
            members = incident.members.head(room // (len(self._incidents) - done))
            room -= members.height
            for place, event in enumerate(members.iter_rows(named=True)):
                self.drawn[event["series"]].append((incident, place, event))
        self._rows = min(PAGE_ROWS // max(MOST_LINES - room, 1), LINE_ROWS)

    def add(self, track: Track) -> None:
        for incident, place, event in self.drawn.get(track.name, ()):
            incident.lines[place] = line_of(track, event, incident.starts, self._rows)

    def rendered(self) -> list[Markup]:
        pages = []
        headings = fleet.together(self._table, MOST_INCIDENTS)
        for heading, facts, incident in zip(headings, self._table.to_dicts(), self._incidents, strict=True):
            members, lines = incident.members, [incident.lines[place] for place in sorted(incident.lines)]
            page = render(
                "incident.html",
                incident=heading,
                first=facts["first"],
                with_first=int((incident.starts == incident.starts[0]).sum()) - 1,
                shared=facts["shared"],
                figure=overlay(lines, members["start"][:1]),
                undrawn=members.height - len(lines),
                entries=listed_events(members.head(MOST_DESCRIBED)),
                others=members["series"][MOST_DESCRIBED:].to_list(),
            )
            pages.append(Markup(page))
        return pages
