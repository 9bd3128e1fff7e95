"""What kind of event a stretch of rows is, and the sentence that says so."""

from typing import NamedTuple

import numpy as np

from offbeat._core import reasons
from offbeat._core.arrays import Floats
from offbeat._core.smoothing import median
from offbeat.joint.bands import PLAIN_SIGMAS, Excerpt
from offbeat.verdict import Direction, Finding, Kind, direction_of

SHORT_ROWS = 5
STUCK_ROWS, STUCK_SHARE = 9, 0.8
"""Not all of them, as an event may take in a few rows around the stuck ones."""
ONE_SIDED = 0.6
"""A stretch whose mean departure is this share of its root mean square has moved, rather than grown noisy."""
CLEARLY_RELATIVE = 1.5
"""A channel is described by its relations only if it lies this many times further outside their band than its own."""


class Description(NamedTuple):
    """An event as described by its first channel. `peak` counts from the first row of the excerpt."""

    kind: Kind
    peak: int
    direction: Direction
    value: float
    expected: float
    reason: str

    def finding(self, first: int, last: int, peak: int, score: float, is_open: bool, names: tuple[str, ...]) -> Finding:
        """The event, placed in its series."""
        return Finding(
            self.kind, first, last, peak, score, self.direction, self.value, self.expected, self.reason, is_open, names
        )


def describe(
    excerpt: Excerpt, culprits: list[int], names: tuple[str, ...], usual: tuple[float, float], lasting: bool
) -> Description:
    """Describe the excerpt, given the range of the first culprit's usual values and whether the event is a change."""
    first = culprits[0]
    present = ~np.isnan(excerpt.values[:, first])
    band, z = excerpt.own, excerpt.own.sigmas(excerpt.values)[present, first]
    if excerpt.implied is not None:
        implied = excerpt.implied.sigmas(excerpt.values)[present, first]
        if _size(z) < min(PLAIN_SIGMAS, _size(implied) / CLEARLY_RELATIVE):
            band, z = excerpt.implied, implied
    values, expected, spread = (part[present, first] for part in (excerpt.values, *band))
    peak, rows = int(np.argmax(np.abs(z))), len(excerpt.values)
    value, foreseen = float(values[peak]), float(expected[peak])
    kind: Kind = "change" if lasting else "collective"
    direction, level = direction_of(value, foreseen), median(values)
    if rows <= SHORT_ROWS:
        kind = "contextual" if usual[0] <= value <= usual[1] else "point"
        what = (reasons.point if kind == "point" else reasons.contextual)(value, foreseen)
        if band is excerpt.implied:
            what = "was {} where the other channels implied {}".format(*reasons.figures(value, foreseen))
        elif kind == "contextual":
            what = f"at {what}"
    elif len(values) >= STUCK_ROWS and np.mean(values == level) > STUCK_SHARE and usual[0] < level < usual[1]:
        kind, what = "collective", reasons.stuck(level, reasons.length(rows))
    elif abs(z.mean()) > ONE_SIDED * _size(z):
        direction = direction_of(z.mean(), 0.0)
        seen, normal = float(values.mean()), float(expected.mean())
        what = (
            reasons.change("level", normal, seen) if lasting else reasons.sustained(seen, normal, reasons.length(rows))
        )
        what += ", given the other channels" if band is excerpt.implied else ""
    else:
        strayed = float(_size(z) * median(spread))
        what = reasons.odd_shape(strayed, median(spread), reasons.length(rows))
    others = [names[channel] for channel in culprits[1:]]
    reason = f"{names[first]} {what}" + (f"; {reasons.listed(others)} also departed" if others else "")
    return Description(kind, int(np.flatnonzero(present)[peak]), direction, value, foreseen, reason)


def _size(z: Floats) -> float:
    return float(np.sqrt(np.square(z).mean()))
