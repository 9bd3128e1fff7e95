"""How much an event matters: its category, its severity, and its place among others."""

import math
from collections.abc import Mapping
from typing import Literal, get_args

from offbeat.detection.events import Event

Category = Literal["anomaly", "gap", "forecast"]
Severity = Literal["off", "info", "warning", "error", "critical"]
RANKS = {name: rank for rank, name in enumerate(get_args(Severity))}
CRITICAL_MARGIN = 2.0
"""Of the score over the threshold: a hundred times rarer than the budget asks."""
_LEAST_SHARE = 0.01


def category_of(event: Event) -> str:
    return event.kind if event.kind in ("gap", "forecast") else "anomaly"


def severity_of(event: Event, threshold: float, chosen: Mapping[str, str]) -> str:
    """`chosen` are the user's, by category."""
    category = category_of(event)
    if category in chosen:
        return chosen[category]
    if category != "anomaly":
        return "info"
    return "warning" if event.score < threshold + CRITICAL_MARGIN else "critical"  # A passed limit has no score.


def urgency(event: Event) -> tuple[bool, float]:
    """Open events first, led by gaps and passed limits. A score only says how sure a departure is, so size counts."""
    if math.isnan(event.score):
        return event.open, math.inf if event.open and event.kind != "forecast" else 0.0
    share = abs(event.value - event.expected) / (max(abs(event.value), abs(event.expected)) or 1)
    return event.open, math.log1p(max(event.score, 0)) * (min(share, 1.0) if share > _LEAST_SHARE else _LEAST_SHARE)
