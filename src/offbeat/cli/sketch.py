"""A small chart of one series for the terminal, in Braille dots, with its events marked underneath."""

import sys

import numpy as np
import polars as pl
from rich.text import Text

from offbeat._core.arrays import Floats, Ints
from offbeat._core.reasons import figures
from offbeat.cli.terminal import console
from offbeat.report.listing import by_strength, time_labels
from offbeat.report.palette import KINDS
from offbeat.report.thinning import holes
from offbeat.report.track import as_numbers

LINES = 5
PIPED_COLUMNS = 80
MOST_COLUMNS = 140
BLANK_BRAILLE = 0x2800
DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
"""Unicode's bit for each dot of a character, which has four rows of two."""


def print_sketch(times: pl.Series, values: pl.Series, events: pl.DataFrame | None = None) -> None:
    """Draw rows that are in time order. `events` needs the columns start, end, kind and score."""
    positions, heights = as_numbers(times), as_numbers(values)
    if np.isnan(heights).all() or positions[0] == positions[-1]:
        return
    screen = console()
    high, low = figures(np.nanmax(heights), np.nanmin(heights))
    margin = max(len(high), len(low))
    columns = max((min(screen.width, MOST_COLUMNS) if sys.stdout.isatty() else PIPED_COLUMNS) - margin - 2, 2)

    ends = times[[0, -1]]
    if events is not None and events.height:  # An open gap may end after the last row.
        ends = pl.concat([ends, events["end"].cast(times.dtype)]).sort()[[0, -1]]
    earliest, latest = as_numbers(ends)

    def across(moments: Floats) -> Ints:
        share = (moments - earliest) / (latest - earliest)
        return np.asarray(np.rint(share.clip(0, 1) * (2 * columns - 1)), dtype=np.int64)

    lines = _braille(_dots(positions, across(positions), heights, 2 * columns))
    marks = Text(" " * columns)
    if events is not None:
        weakest_first = by_strength(events).head(columns).reverse()
        spans = (across(as_numbers(weakest_first[name])) // 2 for name in ("start", "end"))
        for kind, first, last in zip(weakest_first["kind"], *spans, strict=True):
            marks = _marked(lines, marks, kind, int(first), int(last))
    for label, line in zip([high, *[""] * (LINES - 2), low], lines, strict=True):
        screen.print(Text.assemble((f"{label:>{margin}} {'┤' if label else '│'}", "dim"), line), no_wrap=True)
    if marks.plain.strip():
        marks.rstrip()
        screen.print(Text(" " * (margin + 2)) + marks, no_wrap=True)
    start, end = time_labels(ends)
    screen.print(f"{'':{margin + 2}}{start} {end:>{max(columns - len(start) - 1, 0)}}", style="dim", no_wrap=True)


def _dots(positions: Floats, places: Ints, heights: Floats, width: int) -> np.ndarray:
    """A bitmap of the line: each column of dots is filled from its lowest value to its highest."""
    present = np.flatnonzero(~np.isnan(heights))
    places, heights = places[present], heights[present] / 2  # Halved, so that the widest range cannot overflow.
    span = np.ptp(heights)
    depths = (heights.max() - heights) / span if span else np.full(heights.size, 0.5)
    depths = depths * (4 * LINES - 1)
    firsts = np.flatnonzero(np.diff(places, prepend=-1))
    tops, bottoms = np.full(width, np.inf), np.full(width, -np.inf)
    tops[places[firsts]] = np.minimum.reduceat(depths, firsts)
    bottoms[places[firsts]] = np.maximum.reduceat(depths, firsts)
    for row in firsts[1:][~holes(positions, present)[firsts[1:] - 1]]:
        # Join each column to the one before, which for a short series may be several columns away.
        between = slice(places[row - 1], places[row] + 1)
        path = np.linspace(depths[row - 1], depths[row], 2 * (between.stop - between.start) - 1)
        sides = np.pad(path[1::2], 1, constant_values=(path[0], path[-1]))
        tops[between] = np.minimum(tops[between], np.minimum(sides[:-1], sides[1:]))
        bottoms[between] = np.maximum(bottoms[between], np.maximum(sides[:-1], sides[1:]))
    levels = np.arange(4 * LINES)[:, None]
    return np.asarray((levels >= np.rint(tops)) & (levels <= np.rint(bottoms)))


def _braille(dots: np.ndarray) -> list[Text]:
    codes = (dots.reshape(LINES, 4, -1, 2) * DOT_BITS[:, None, :]).sum(axis=(1, 3))
    return [Text("".join(chr(BLANK_BRAILLE + code) if code else " " for code in line).rstrip()) for line in codes]


def _marked(lines: list[Text], marks: Text, kind: str, first: int, last: int) -> Text:
    """Colour an event's columns in `lines`, and return `marks` with its mark. A change is marked where it starts."""
    look = KINDS[kind]
    stop = (last if kind in ("collective", "gap") else first) + 1
    for line in lines:
        line.stylize(look.terminal, first, stop)
    return marks[:first] + Text(look.mark * (stop - first), style=look.terminal) + marks[stop:]
