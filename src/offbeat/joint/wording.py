"""What kind of event a stretch of rows is, and the sentence that says so."""

from typing import NamedTuple

import numpy as np

from offbeat import reasons
from offbeat.arrays import Floats
from offbeat.joint.bands import PLAIN_SIGMAS, Scene
from offbeat.smoothing import median
from offbeat.verdict import Direction, Finding, Kind, direction_of

SHORT_ROWS = 5
STUCK_ROWS, STUCK_SHARE = 9, 0.8
"""Not all of them, as an event may take in a few rows around the stuck ones."""
ONE_SIDED = 0.6
"""A stretch whose mean departure is this share of its root mean square has moved, rather than grown noisy."""
CLEARLY_RELATIVE = 1.5
"""A channel is described by its relations only if it lies this many times further outside their band than its own."""
CHANGED_CORRELATION = 0.5


class Story(NamedTuple):
    """An event as told by its first channel. `peak` counts from the first row of the scene."""

    kind: Kind
    peak: int
    direction: Direction
    value: float
    expected: float
    reason: str

    def finding(self, first: int, last: int, peak: int, score: float, is_open: bool, names: tuple[str, ...]) -> Finding:
        """The story, placed in its series."""
        return Finding(
            self.kind, first, last, peak, score, self.direction, self.value, self.expected, self.reason, is_open, names
        )


def tell(
    scene: Scene, culprits: list[int], names: tuple[str, ...], usual: tuple[float, float], lasting: bool, rows: int = 0
) -> Story:
    """Describe the scene, given the range of the first culprit's usual values and whether the event is a change.

    `rows` is the event's length, if the scene holds only its end.
    """
    first = culprits[0]
    present = ~np.isnan(scene.values[:, first])
    band, z = scene.own, scene.own.sigmas(scene.values)[present, first]
    if scene.implied is not None:
        implied = scene.implied.sigmas(scene.values)[present, first]
        if _size(z) < min(PLAIN_SIGMAS, _size(implied) / CLEARLY_RELATIVE):
            band, z = scene.implied, implied
    values, expected, spread = (part[present, first] for part in (scene.values, *band))
    peak, rows = int(np.argmax(np.abs(z))), rows or len(scene.values)
    value, foreseen = float(values[peak]), float(expected[peak])
    kind: Kind = "change" if lasting else "collective"
    direction, level = direction_of(value, foreseen), median(values)
    if rows <= SHORT_ROWS:
        kind = "contextual" if usual[0] <= value <= usual[1] else "point"
        what = (reasons.point if kind == "point" else reasons.contextual)(value, foreseen)
        if band is scene.implied:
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
        what += ", given the other channels" if band is scene.implied else ""
    else:
        strayed = float(_size(z) * median(spread))
        what = _broken_relation(scene, culprits, names, rows) or reasons.odd_shape(
            strayed, median(spread), reasons.length(rows)
        )
    reason = f"{names[first]} {what}{company([names[channel] for channel in culprits[1:]], what)}"
    return Story(kind, int(np.flatnonzero(present)[peak]), direction, value, foreseen, reason)


def _size(z: Floats) -> float:
    return float(np.sqrt(np.square(z).mean()))


def _broken_relation(scene: Scene, culprits: list[int], names: tuple[str, ...], rows: int) -> str | None:
    """Words for the first culprit's correlation that changed most, if it changed clearly and its spread did not."""
    z = scene.own.sigmas(scene.values)
    z -= z.mean(axis=0)
    first, sizes = culprits[0], np.linalg.norm(z, axis=0)
    if scene.correlation is None or len(z) < STUCK_ROWS or not 0 < _size(z[:, first]) < PLAIN_SIGMAS:
        return None
    diagonal = np.sqrt(np.diag(scene.correlation))
    usual = scene.correlation[first] / diagonal / diagonal[first]
    seen = z[:, first] @ z / np.where(sizes > 0, sizes * sizes[first], np.inf)
    broken = np.abs(seen - usual) * (np.abs(usual) > CHANGED_CORRELATION) * (sizes > 0)
    partner = next((other for other in culprits if broken[other] > CHANGED_CORRELATION), int(np.argmax(broken)))
    if broken[partner] <= CHANGED_CORRELATION:
        return None
    return (
        f"broke from {names[partner]} for {rows:,} rows, "
        f"with a correlation of {seen[partner]:.2f} where {usual[partner]:.2f} is usual"
    )


def company(others: list[str], said: str) -> str:
    """The other culprits, without one that has been named already."""
    others = [name for name in others if not said.startswith(f"broke from {name} for ")]
    return f"; {reasons.listed(others)} also departed" if others else ""
