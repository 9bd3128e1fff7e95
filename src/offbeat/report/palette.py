"""The colours of every chart and page in both themes, and what each kind of event looks like.

Each colour that text may have keeps a contrast of 4.5 on the page, on a card, and on its own tint.
"""

from typing import NamedTuple

PAGE = "#f5f7fa"
CARD = "#ffffff"
INK = "#1f2937"
MUTED = "#566376"
GRID = "#e8ecf1"
LINK = "#1d5fa8"
LINE = "#27496d"
EXPECTED = "#4f94cd"
BAND = "rgba(106, 166, 214, 0.3)"
ALERT = "#c2255c"
HEAT = "#f06595"
"""The deepest fill of a cell that has text on it."""
ORANGE = "#b4450a"
GREEN = "#08705f"
VIOLET = "#6741d9"
OCHRE = "#825c00"
SERIES = (LINE, ORANGE, GREEN, VIOLET, ALERT, OCHRE, MUTED)
"""For several lines on one chart."""

DARK = {
    PAGE: "#10151c",
    CARD: "#19212c",
    INK: "#e4e9f0",
    MUTED: "#a0adbf",
    GRID: "#2b3645",
    LINK: "#82b8f5",
    LINE: "#c9def5",
    EXPECTED: "#5596d0",
    BAND: "rgba(85, 150, 208, 0.3)",
    ALERT: "#ff8ab0",
    HEAT: "#b02a5b",
    ORANGE: "#ffa066",
    GREEN: "#4fd1b8",
    VIOLET: "#b9a3ff",
    OCHRE: "#e8c24f",
}
"""What each colour becomes in the dark theme."""

VARIABLES = {
    "page": PAGE,
    "card": CARD,
    "ink": INK,
    "muted": MUTED,
    "rule": GRID,
    "link": LINK,
    "line": LINE,
    "expected": EXPECTED,
    "band": BAND,
    "bad": ALERT,
    "warn": ORANGE,
    "good": GREEN,
}
"""The names by which style sheets know them."""


class KindStyle(NamedTuple):
    """A kind's colour and Plotly marker, its colour and mark on a terminal, and its meaning."""

    colour: str
    marker: str
    terminal: str
    mark: str
    meaning: str


KINDS = {
    "point": KindStyle(ALERT, "circle", "red", "▲", "outside every usual value"),
    "contextual": KindStyle(ORANGE, "diamond", "yellow", "◆", "usual, but not at that time"),
    "collective": KindStyle(VIOLET, "square", "magenta", "━", "an unusual stretch"),
    "change": KindStyle(GREEN, "triangle-right", "cyan", "▶", "a lasting change"),
    "forecast": KindStyle(OCHRE, "triangle-up", "bright_red", "↗", "a limit will be reached"),
    "gap": KindStyle(MUTED, "x", "blue", "░", "the data stopped"),
}
NEAR_MISS = "near miss"
MARKS = KINDS | {NEAR_MISS: KindStyle(MUTED, "circle-open", "dim", "○", "under the threshold")}
"""All that a chart marks."""
