"""How each series of a fleet fared, in one line, so that silence can be told from not having been judged."""

from typing import NamedTuple

from offbeat._core.reasons import counted
from offbeat.report import fleet
from offbeat.report.listing import ListedEvent
from offbeat.report.text import visible
from offbeat.report.track import ShownResult


class SeriesState(NamedTuple):
    """`tone` is a class of the style sheet."""

    tone: str
    status: str
    detail: str


def standings(outcome: ShownResult) -> dict[str, SeriesState]:
    """Every series: those with events as they are ranked, then those that were not judged, then the quiet ones."""
    found = {
        worst.series: SeriesState(worst.kind, counted(count, "event"), _described(worst))
        for count, worst in fleet.ranked(outcome.polars_events, outcome.polars_ranking)
    }
    found |= {
        name: SeriesState("bad", "failed", visible(f"Not judged. {why}")) for name, why in outcome.failures.items()
    }
    quiet = {name: outcome.scored.get(name, 0) for name in outcome.thresholds if name not in found}
    found |= {
        name: SeriesState("warn", "not judged", "No row has a score.") for name, rows in quiet.items() if not rows
    }
    return found | {
        name: SeriesState("good", "no events", f"Judged on {counted(rows)}.") for name, rows in quiet.items() if rows
    }


def _described(event: ListedEvent) -> str:
    facts = [event.start + (", ongoing" if event.end == "ongoing" else ""), event.kind]
    facts += [] if event.score == "-" else [f"score {event.score}"]
    return visible(" · ".join([*facts, event.reason]))
