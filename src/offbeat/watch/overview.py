"""Every series as it stands now, in one table, for the metrics and the page."""

import time
from collections import Counter

import numpy as np
import polars as pl

from offbeat._core.durations import SECOND
from offbeat.watch.alerting.alerts import Alerts
from offbeat.watch.engine import Engine
from offbeat.watch.group import Group
from offbeat.watch.recent import NUMBERS, Recent

STALE_STEPS = 3
"""A query's verdicts lapse when its last reply is this many steps old, and this many seconds."""
STALE_SECONDS = 30


def overview(engine: Engine, alerts: Alerts, group: Group) -> pl.DataFrame:
    """A series without a current value has NaN for its value and score, never its last ones."""
    with engine.lock:
        tables = [_columns(shard.recent) for shard in group.shards] or [_columns(Recent())]
        events = [entry.event for entry in engine.log.open.values() if entry.source == group.source.name]
        cursor = group.position.get("cursor")
    counts = Counter(event.series for event in events)
    series = pl.col("series")
    is_missing = series.is_in([event.series for event in events if event.kind == "gap"]) | pl.col("value").is_nan()
    if cursor is not None:
        is_missing |= _is_stale(engine, group) | (pl.col("tick") < cursor - group.source.step)
    return pl.concat(tables).with_columns(
        *(pl.when(is_missing).then(np.nan).otherwise(name).alias(name) for name in ("value", "score")),
        open_events=series.replace_strict(counts, default=0, return_dtype=pl.Int64),
        alerting=series.is_in(list(alerts.alerting_series())),
    )


def _is_stale(engine: Engine, group: Group) -> bool:
    name, allowed = group.source.name, max(STALE_STEPS * group.source.step / SECOND, STALE_SECONDS)
    if name in engine.health.starting:
        return True
    return time.time() - engine.health.gauges.get(("judged_timestamp_seconds", name), 0) > allowed


def _columns(recent: Recent) -> pl.DataFrame:
    table = recent.table
    return pl.DataFrame(
        {
            "series": pl.Series(recent.names, dtype=pl.String),
            **{name: table["latest"][name].copy() for name in ("tick", *NUMBERS)},
            **{name: table[name].copy() for name in ("heard", "threshold")},
        }
    )
