"""A result in a notebook: a picture and its events, with no script, so that it shows wherever the notebook does."""

import base64

from offbeat.report import fleet
from offbeat.report.figure import MOST_STACKED, strips_of
from offbeat.report.listing import listed_events, strongest
from offbeat.report.page import render
from offbeat.report.still import still
from offbeat.report.track import ShownResult, by_attention, tracks

PICTURE_ROWS = 4000
"""Four to a pixel."""
MOST_LISTED = 30


def html(outcome: ShownResult) -> str:
    """What `Result._repr_html_` returns."""
    names, events = by_attention(outcome), outcome.polars_events
    shown = tracks(outcome, names[:MOST_STACKED])
    panels = [panel for _, panel in strips_of(shown, PICTURE_ROWS, named=len(names) > 1)]
    numbers = {mark.id: mark.label for track in shown for mark in track.marks}
    chosen = strongest(events, MOST_LISTED)
    return render(
        "notebook.html",
        summary=fleet.headline(outcome),
        picture=base64.b64encode(still(panels).encode()).decode() if panels else None,
        drawn=len(shown),
        series=len(names),
        events=events.height,
        rows=[(numbers.get(id, ""), entry) for id, entry in zip(chosen["id"], listed_events(chosen), strict=True)],
        misses=[mark for track in shown for mark in track.misses],
        notes=[fleet.method(outcome), *outcome.notes],
    )
