"""The report of a result: one series with its chart, or a fleet with its incidents and a list to search."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

from markupsafe import Markup

from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import counted
from offbeat.report import fleet
from offbeat.report.figure import MOST_ROWS, chosen
from offbeat.report.incidents import IncidentCharts
from offbeat.report.listing import listed_misses
from offbeat.report.packing import packed
from offbeat.report.page import render, write_page
from offbeat.report.sections import section
from offbeat.report.standings import standings
from offbeat.report.text import visible
from offbeat.report.track import ShownResult, Track, by_attention, tracks

MOST_BYTES = 20_000_000
"""Of the incidents, the list and the charts. Plotly adds 5 MB."""
MOST_CHARTS = 1000
FEWEST_CHARTS = 24
"""Series without events are drawn only until the page has this many charts."""
MOST_UNFOLDED = 4
"""With more series than this, only the first starts open."""
PAGE_ROWS = 240_000
FEWEST_DRAWN = 700
"""A chart gets its share of PAGE_ROWS, but at least this many."""
LOADED_ROWS = 5_000_000
"""About this many points are in memory at a time."""


def write(
    path: str | PathLike[str],
    outcome: ShownResult,
    *,
    title: str | None = None,
    series: str | Sequence[str] | None = None,
    skip: int = 0,
    command: str | None = None,
) -> None:
    """Write one HTML file that works offline.

    It charts the named `series`, or else those that most need attention, after the first `skip`. `command` is the
    command line that gave the result, for the page to say how to draw more.
    """
    names, skip = by_attention(outcome), whole(skip, "skip", 0)
    wanted = names if series is None else chosen(series, names)
    if skip and skip >= len(wanted):
        raise OffbeatError(f"Skipping {skip:,} leaves nothing to draw of the {counted(len(wanted), 'series')}.")
    context: dict[str, Any] = {
        "title": title or (names[0] if len(names) == 1 else "Events"),
        "summary": fleet.headline(outcome),
        "method": fleet.method(outcome),
        "notes": outcome.notes,
    }
    # An update of a Monitor may have events of a series without any of its rows, and those need the list.
    if len(names) == 1 and not outcome.failed and (lone := tracks(outcome, names)):
        write_page(path, "report.html", sections=list(map(section, lone)), **context)
    else:
        owed = outcome.polars_ranking.height if series is None else len(wanted)
        write_page(path, "fleet.html", **context, **_fleet(outcome, wanted, owed, skip, command))


def write_examples(path: str | PathLike[str], title: str, examples: Sequence[tuple[str, str, ShownResult]]) -> None:
    """A report of unrelated results, each given with a heading and a sentence on where its data is from."""
    sections = [
        section(track)._replace(name=heading, caption=caption)
        for heading, caption, outcome in examples
        for track in tracks(outcome, by_attention(outcome))
    ]
    notes = [f"{heading}: {note}" for heading, _, outcome in examples for note in outcome.notes]
    summary = f"{counted(sum(each.events for each in sections), 'event')} in {len(sections)} series"
    write_page(path, "report.html", title=title, summary=summary, sections=sections, notes=notes)


def _fleet(outcome: ShownResult, wanted: list[str], owed: int, skip: int, command: str | None) -> dict[str, Any]:
    """The first `owed` of the `wanted` series must get a chart, here or on a page whose command this one gives."""
    noted = owed + outcome.polars_near_misses.height
    names = wanted[skip:][: min(max(noted - skip, FEWEST_CHARTS), MOST_CHARTS)]
    states, incidents = standings(outcome), IncidentCharts(outcome)
    rows = min(max(PAGE_ROWS // max(len(names), 1), FEWEST_DRAWN), MOST_ROWS)
    places = {name: place for place, name in enumerate(names)}
    charts: dict[str, Markup] = {}
    size = 0
    for track in _loaded(outcome, list(dict.fromkeys([*names, *incidents.drawn]))):
        incidents.add(track)
        if track.name in places and (size <= MOST_BYTES or len(charts) == 1):
            place = places[track.name]
            shown: dict[str, Any] = {"number": place + 1, "is_open": not place or len(states) <= MOST_UNFOLDED}
            page = render("folded.html", section=section(track, rows), standing=states[track.name], **shown)
            charts[track.name] = Markup(page)
            size += len(page.encode())

    def directory(charted: Sequence[str]) -> str:
        drawn = set(charted)
        return packed([(visible(name), *state) for name, state in states.items() if name not in drawn])

    overlays = incidents.rendered()
    size += len(directory([])) + sum(len(each.encode()) for each in overlays)
    reached = skip + len(names)
    while size > MOST_BYTES and len(charts) > 1:
        name, page = charts.popitem()
        size, reached = size - len(page.encode()), skip + places[name]
    rest = f"{counted(owed - reached, 'more series')} did not fit on this page. To draw them:"
    one = f"{command} --report one.html --report-series NAME" if command else 'result.report("one.html", series=NAME)'
    more = f"{command} --report more.html --report-skip {reached}" if command else None
    return {
        "sections": charts.values(),
        "directory": directory(list(charts)),
        "misses": listed_misses(outcome.polars_near_misses),
        "incidents": overlays,
        "incident_count": outcome.polars_incidents.height,
        "rest": rest if owed > reached else None,
        "command_for_rest": more or f'result.report("more.html", skip={reached})',
        "command_for_one": one if len(charts) < len(outcome.thresholds) else None,
    }


def _loaded(outcome: ShownResult, names: list[str]) -> Iterator[Track]:
    """The tracks of any number of series, a few million rows at a time."""
    batch: list[str] = []
    rows = 0
    for place, name in enumerate(names, start=1):
        batch.append(name)
        rows += outcome.scored.get(name, 0)
        if rows >= LOADED_ROWS or place == len(names):
            yield from tracks(outcome, batch)
            batch, rows = [], 0
