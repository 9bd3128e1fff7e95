"""The ways in which a source can be read without fault, and yet nothing of the present be judged."""

import time
from collections import Counter

import numpy as np

from offbeat._core import durations
from offbeat._core.reasons import counted
from offbeat.report.listing import time_labels
from offbeat.watch.engine import Engine
from offbeat.watch.group import Group
from offbeat.watch.health import Component

LATE_ROWS = 3
"""In a row. One or two are only out of order."""
STALE_STEPS, STALE_SECONDS = 10, 3600
"""Rows are stale if they are older than both of these when they arrive."""
STUCK_SECONDS = 60


def survey(engine: Engine) -> None:
    """Report the problems that hold now, and the end of those that no longer do."""
    gaps = Counter(entry.source for entry in engine.log.open.values() if entry.event.kind == "gap")
    for name, group in engine.groups.items():
        if group.homes and name not in engine.health.starting:
            arrived = engine.health.gauges.get(("last_success_timestamp_seconds", name))
            found = {
                "late": _late(group) or _stuck(group, arrived),
                "stale": _stale(group, arrived or time.time()),
                "ignored": _ignored(group),
            }
            for kind, text in (found | {"silent": _silent(group, gaps[name])}).items():
                engine.health.update(Component(kind, name), text)


def _late(group: Group) -> str | None:
    if not len(behind := np.flatnonzero(group.column("behind") >= LATE_ROWS)):
        return None
    name = [name for shard in group.shards for name in shard.recent.slots][behind[0]]
    reached = _shown(group, int(group.column("tick")[behind[0]]))
    return (
        f"The rows of {counted(len(behind), 'series')} of {group.source.title} come from before times already seen, "
        f"and are not judged: {name!r} has reached {reached}. "
        "If its clock was set back, `offbeat reset` starts it afresh."
    )


def _stuck(group: Group, arrived: float | None) -> str | None:
    allowed = max(STALE_STEPS * group.step / durations.SECOND, STUCK_SECONDS)
    if group.source.expr or not group.is_dated or (arrived or 0) - group.advanced <= allowed:
        return None
    return f"Rows of {group.source.title} keep coming, but their time stands at {_shown(group, group.newest)}."


def _stale(group: Group, arrived: float) -> str | None:
    """A source that goes silent after fresh rows is left to the gaps, which know its usual pauses."""
    if group.source.expr or (age := group.age(group.newest)) is None:
        return None
    allowed = max(STALE_STEPS * group.step / durations.SECOND, STALE_SECONDS)
    newest = f"The newest row of {group.source.title} is dated {_shown(group, group.newest)}"
    if age < -allowed:
        return f"{newest}, which is ahead of this machine's clock."
    return f"{newest}, so the present is not being judged." if age - (time.time() - arrived) > allowed else None


def _ignored(group: Group) -> str | None:
    newest = group.newest
    if all(shard.ignores_all(newest) for shard in group.shards):
        return f"Every series of {group.source.title} is in an ignored range, so none is being judged."
    return None


def _silent(group: Group, gaps: int) -> str | None:
    is_silent = gaps >= len(group.pools or group.homes) and group.source.severity.get("gap") != "off"
    return f"No series of {group.source.title} has data any more." if is_silent else None


def _shown(group: Group, tick: int) -> str:
    return time_labels(group.layout.clock.times([tick]))[0]
