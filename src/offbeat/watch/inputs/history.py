"""A stretch of a query's history as a table, for `offbeat detect`."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pydantic

from offbeat import progress
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import Clock, Layout, Readings, limits
from offbeat.watch import config as configs
from offbeat.watch.inputs.drivers import Drivers
from offbeat.watch.inputs.prometheus import RangeReader
from offbeat.watch.inputs.ticks import Ticks
from offbeat.watch.sources import Source

ENVIRONMENT = "OFFBEAT_PROMETHEUS"
DEFAULT_STEP = "5m"
DEFAULT_NAME = "query"


def fetch(
    query: str, options: dict[str, Any], *, prometheus: str | None, config: Path | None, end: str | None, **span: Any
) -> tuple[pl.DataFrame, dict[str, Any], list[str]]:
    """The table, the options to judge it with, and notes. `span` may hold `step` and `history`."""
    if taken := [name for name in ("time", "value", "by", "given", "sheet") if name in options]:
        raise OffbeatError(f"--{taken[0]} is for files: each label set of a query is a series.")
    settings, asked, source = _settled(query, prometheus, config, {key: text for key, text in span.items() if text})
    options = {name: getattr(asked, name) for name in configs.QUERY_OPTIONS} | options
    clock = Clock("time", Options.of(tz=options["tz"]).tz or "UTC")
    reader, drivers = RangeReader(settings, source), Drivers(settings, source)
    last = reader.edge(time.time()) if end is None else clock.tick(end) // source.step * source.step
    first = tick = max(last - source.history // source.step * source.step, 0)
    known: dict[str, None] = {}
    tables, notes, count = [], [], 0
    while tick <= last:
        reply = drivers.read(reader.read_patiently(tick, last), patiently=True)
        if reply.partial:
            raise OffbeatError(f"The reply was partial, so gaps and dips in it could be false: {reply.partial}.")
        if reply.histograms:
            notes = ["Native histograms were left out: wrap them in histogram_quantile or histogram_count."]
        grid = Ticks.of(reply, source.step, known, absent_is_zero=options["absent"] == "zero")
        tables.append(_table(drivers.beside(grid.readings(slice(None), Layout(clock=clock)), reply)))
        known |= dict.fromkeys(reply.names)
        tick, count = reply.last + source.step, count + tables[-1].height
        limits.check(count, limits.MAX_VALUES, "values")
        progress.report("steps", (tick - first) // source.step, (last - first) // source.step + 1)
    if not known:
        raise OffbeatError(" ".join(["The query returned no series for that time.", *notes]))
    if options["joint"]:
        return pl.concat(tables).pivot("series", index="time"), options | {"time": "time", "value": list(known)}, notes
    return pl.concat(tables), options | {"time": "time", "value": "value", "by": "series"}, notes


def _table(readings: Readings) -> pl.DataFrame:
    names = pl.Series(readings.names, dtype=pl.String).gather(readings.codes.astype(np.uint32))
    table = pl.DataFrame({"series": names, "time": readings.clock.times(readings.ticks), "value": readings.values})
    return table.with_columns(*([] if readings.given is None else readings.given))


def _settled(
    query: str, url: str | None, path: Path | None, span: dict[str, str]
) -> tuple[configs.Prometheus, configs.Query, Source]:
    config = configs.load(path) if path else configs.Config()
    named = next((each for each in config.query if each.name == query), None)
    try:
        settings = config.prometheus if path else configs.Prometheus.model_validate({"url": url, **_access()})
        own = configs.Query.model_validate({"name": DEFAULT_NAME, "expr": query, "step": DEFAULT_STEP} | span)
    except pydantic.ValidationError as error:
        raise OffbeatError(configs.first_mistake(error)) from None
    if settings is None:
        raise OffbeatError(f"{path} has no [prometheus] section.")
    asked = named.model_copy(update={key: getattr(own, key) for key in span}) if named else own
    return settings, asked, config.source(asked)


def _access() -> dict[str, str]:
    """The way in that the environment gives, in the config's terms."""
    access = {}
    for name in ("token", "password"):
        variable = f"{ENVIRONMENT}_{name.upper()}"
        if os.environ.get(variable):
            access[f"{name}_env"] = variable
        if file := os.environ.get(f"{variable}_FILE"):
            access[f"{name}_file"] = file
    if username := os.environ.get(f"{ENVIRONMENT}_USERNAME"):
        access["username"] = username
    return access
