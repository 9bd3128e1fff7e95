"""The colours of every chart, and what each kind of event looks like."""

from typing import NamedTuple

INK = "#1f2937"
MUTED = "#64748b"
GRID = "#e8ecf1"
LINE = "#27496d"
EXPECTED = "#6aa6d6"
BAND = "rgba(106, 166, 214, 0.3)"
ALERT = "#d6336c"
SERIES = (LINE, "#e8590c", "#0c8f7f", "#7048e8", ALERT, "#b08900", MUTED)
"""For several lines on one chart."""


class Look(NamedTuple):
    """A kind's colour and Plotly marker, its colour and mark on a terminal, and its meaning."""

    colour: str
    marker: str
    terminal: str
    mark: str
    meaning: str


KINDS = {
    "point": Look(ALERT, "circle", "red", "▲", "outside every usual value"),
    "contextual": Look("#e8590c", "diamond", "yellow", "◆", "usual, but not at that time"),
    "collective": Look("#7048e8", "square", "magenta", "━", "an unusual stretch"),
    "change": Look("#0c8f7f", "triangle-right", "cyan", "▶", "a lasting change"),
    "forecast": Look("#8a6100", "triangle-up", "bright_red", "↗", "a limit will be reached"),
    "gap": Look(MUTED, "x", "blue", "░", "the data stopped"),
}
