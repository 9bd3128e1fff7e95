"""A result for people: each of a few series in full, or a fleet in a screenful."""

import polars as pl
from rich.text import Text

from offbeat._core.reasons import counted
from offbeat.cli.sketch import print_sketch
from offbeat.cli.tables import EVENT_HEADS, event_cells, fitted, print_events, print_table
from offbeat.cli.terminal import console, print_grid, say
from offbeat.detection.result import Result, overview
from offbeat.report import fleet
from offbeat.report.listing import strongest
from offbeat.report.text import visible
from offbeat.report.track import Track, by_attention, tracks

MOST_IN_FULL = 4
"""With more series than this, they are ranked instead."""
MOST_EVENTS = 40
MOST_RANKED = 15
MOST_INCIDENTS = 5
THE_REST = "--format csv lists every event."


def print_result(result: Result) -> None:
    """Charts and tables on standard output."""
    names = by_attention(result)
    if not names:
        say("No series could be judged.")
    elif len(names) > MOST_IN_FULL:
        unscored = sum(not rows for rows in result.scored.values())
        say(fleet.summary(result.polars_events, len(names) + len(result.failed), unscored + len(result.failed)), "bold")
        _print_fleet(result)
    else:
        for number, track in enumerate(tracks(result, names)):
            if number:
                say()
            _print_series(track)
        _print_incidents(result.polars_incidents)
    if (causes := result.polars_causes).height:
        say()
        say("The segments behind each event", "bold")
        starts = result.polars_events.select("start", event="id")
        shown = starts.join(causes, on="event", maintain_order="left_right", suffix=" ").drop("event").tail(MOST_EVENTS)
        print_table(shown.with_columns(share=pl.format("{}%", (100 * pl.col("share")).round().cast(pl.Int64))))


def print_strongest(events: pl.DataFrame, most: int, *, named: bool = True) -> None:
    """Up to `most` events, and where to find the others."""
    print_events(strongest(events, most), named=named)
    if events.height > most:
        say(f"These are the {most} strongest. {THE_REST}", "dim")


def _print_series(track: Track) -> None:
    summary = fleet.summary(track.events) if track.is_judged else fleet.UNJUDGED
    # The value of a joint series jumps from channel to channel, so only its score makes a line.
    name, column = (track.name, "value") if track.channels is None else (f"{track.name} (score)", "score")
    console().print(Text.assemble((visible(name), "bold"), f"  {summary}"))
    print_sketch(track.points["time"], track.points[column], track.events)
    if track.events.height:
        say()
        print_strongest(track.events, MOST_EVENTS, named=False)


def _print_fleet(result: Result) -> None:
    events = result.polars_events
    _print_incidents(result.polars_incidents)
    if events.is_empty():
        return
    say()
    if events.height <= MOST_RANKED:
        order = {name: rank for rank, name in enumerate(result.polars_ranking["series"])}
        print_events(events.sort(pl.col("series").replace_strict(order), "start"))
        return
    ranking = overview.ranking(_each_incident_once(events, result.polars_incidents.head(MOST_INCIDENTS)))
    counts = dict(result.polars_ranking.select("series", "events").iter_rows())
    say("What needs attention, with the worst event of each series", "bold")
    rows = [
        (fitted(event.series), f"{counts[event.series]:,}", *event_cells(event))
        for _, event in fleet.ranked(events, ranking.head(MOST_RANKED))
    ]
    print_grid(("series", "events", *EVENT_HEADS), rows, right=("events", "score"))
    others = f"{len(counts) - len(rows):,} more series had events. " if len(counts) > len(rows) else ""
    say(others + THE_REST, "dim")


def _each_incident_once(events: pl.DataFrame, incidents: pl.DataFrame) -> pl.DataFrame:
    """Keep only the strongest event of each incident, so that a wide one does not crowd out everything else."""
    followers = incidents["events"].list.slice(1).explode()
    return events.filter(~pl.col("id").is_in(followers.implode()))


def _print_incidents(incidents: pl.DataFrame) -> None:
    if incidents.is_empty():
        return
    say()
    first = f"; the first {MOST_INCIDENTS}" if incidents.height > MOST_INCIDENTS else ""
    say(f"{counted(incidents.height, 'incident')} in which events start together{first}", "bold")
    shown = zip(fleet.together(incidents, MOST_INCIDENTS), incidents["first"], incidents["shared"], strict=False)
    rows = [
        (
            row.start,
            f"{row.series:,}",
            row.score,
            fitted(first),
            row.names + "".join(f"; most have {label}" for label in shared[:2]),
        )
        for row, first, shared in shown
    ]
    print_grid(("start", "series", "score", "first", "among them"), rows, right=("series", "score"))
