"""The text of /metrics. Polars writes the lines of the series, as there may be a million of them."""

from collections.abc import Mapping

import polars as pl

from offbeat._core.durations import SECOND
from offbeat.watch.alerting.alerts import Alerts
from offbeat.watch.engine import Engine
from offbeat.watch.group import Group
from offbeat.watch.overview import overview
from offbeat.watch.recent import NUMBERS
from offbeat.watch.sources import STDIN, label_text

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

OF_SERIES = {
    "value": "The newest value, or NaN if there is no current one.",
    "expected": "The value that was expected.",
    "lower": "The bottom of the usual band.",
    "upper": "The top of the usual band.",
    "score": "log10 of the normal rows to expect between events this strong, or NaN if the row was not judged.",
    "threshold": "The score from which an event is raised.",
    "open_events": "The events that are going on, gaps included.",
    "alerting": "1 while a live event is open, and at least for the hold.",
    "data_timestamp_seconds": "The time of the newest value.",
}
COUNTERS = {
    "rows": "Rows judged, missing ones included.",
    "late_rows": "Rows set aside because their time had been seen.",
    "bad_lines": "Lines that could not be read.",
    "expired_series": "Series forgotten for being idle.",
    "events": "Live events raised.",
    "dropped_messages": "Webhook messages that were given up.",
}
GAUGES = {
    "ready": "1 if history has been read, queries are answered and the state is being saved.",
    "series": "Series being watched.",
    "missing_series": "Series without a current value.",
    "refused_series": "Series not being watched because of max_series.",
    "step_seconds": "The query's step.",
    "last_success_timestamp_seconds": "When the last complete reply or the last row came.",
    "judged_timestamp_seconds": "When the query last caught up with the clock.",
    "tick_duration_seconds": "How long the last reply took to judge.",
    "last_save_timestamp_seconds": "When the state was last committed.",
    "save_duration_seconds": "How long that took.",
    "undelivered_alerts": "Alerts that an Alertmanager has yet to take.",
    "undelivered_messages": "Messages that the webhook has yet to take.",
}


OF_INCIDENTS = {
    "incident": "1 for each alert, under its labels.",
    "incident_info": "The texts of the alert with this fingerprint.",
}


def render(engine: Engine, alerts: Alerts, watch: str = "") -> str:
    """`watch` tells this service from a replica."""
    health = engine.health
    gauges = dict(health.gauges) | {("ready", ""): health.is_ready()}
    counts = {(name, source): 0 for name in ("rows", "events", "bad_lines") for source in engine.groups}
    counts |= {("dropped_messages", ""): 0} | dict(health.counts)
    tables = []
    for name, group in engine.groups.items():
        table = overview(engine, alerts, group)
        gauges["series", name], gauges["missing_series", name] = table.height, int(table["value"].is_nan().sum())
        tables.append(_labelled(table, group))
    lines = []
    for known, kind, suffix, samples in ((GAUGES, "gauge", "", gauges), (COUNTERS, "counter", "_total", counts)):
        for name, meaning in known.items():
            values = {_braced(query=source): value for (metric, source), value in samples.items() if metric == name}
            lines += _family(name + suffix, kind, meaning, values)
    parts = {_braced(part=part.kind, name=part.name): (part, problem) for part, problem in health.parts().items()}
    failing = {labels: problem is not None for labels, (_, problem) in parts.items()}
    failures = {labels: health.failures[part] for labels, (part, _) in parts.items()}
    lines += _family("failing", "gauge", "1 while a part has a problem, which problem_info describes.", failing)
    lines += _family("failures_total", "counter", "Failed attempts of a part.", failures)
    texts = {_braced(part=part.kind, name=part.name, text=each.text): 1 for part, each in parts.values() if each}
    lines += _family("problem_info", "gauge", "What is wrong with a failing part.", texts, always=True)
    lines += _incidents(alerts, watch)
    every = pl.concat(tables)
    for name, meaning in OF_SERIES.items():
        line = pl.format(f"offbeat_{name}{{}} {{}}", "labels", pl.col(name).cast(pl.String).str.replace("^inf", "+Inf"))
        if text := every.select(line.str.join("\n")).item():
            lines += [*_family(name, "gauge", meaning, {}, always=True), text]
    return "\n".join([*lines, ""])


def _incidents(alerts: Alerts, watch: str) -> list[str]:
    """The texts change, and so stand apart from the labels that a rule makes an alert's identity."""
    identities, texts = {}, {}
    with alerts.lock:
        for alert in alerts.active():
            keys = {"fingerprint": alert.fingerprint or str(alert.members[0].serial), "watch": watch}
            # Under honor_labels an empty label keeps the scrape's own out, which would differ between replicas.
            labels = {"job": "", "instance": "", "severity": alert.severity} | alert.labels | keys
            identities[f"{{{label_text({name: labels[name] for name in labels if name != 'alertname'})}}}"] = 1
            annotations = {name: text for name, text in alerts.annotations(alert).items() if name not in NUMBERS}
            texts[_braced(**{"link": alerts.link(alert) or ""} | annotations | keys)] = 1
    families = zip(OF_INCIDENTS.items(), (identities, texts), strict=True)
    return [
        line for (name, meaning), samples in families for line in _family(name, "gauge", meaning, samples, always=True)
    ]


def _labelled(table: pl.DataFrame, group: Group) -> pl.DataFrame:
    source = group.source
    if source.name == STDIN:
        labels = pl.Series([_braced(series=name) for name in table["series"]], dtype=pl.String)
    else:
        own = table["series"].str.strip_prefix(source.name).str.strip_prefix("{")
        labels = f'{{query="{source.name}"' + ("," + own).replace(",", "}")
    is_instant = group.layout.clock.kind == "time"
    seconds = pl.col("heard") / SECOND if is_instant else pl.lit(None, pl.Float64)
    return table.with_columns(pl.col("alerting").cast(pl.Int8), labels=labels, data_timestamp_seconds=seconds)


def _braced(**labels: str) -> str:
    text = label_text({name: value for name, value in labels.items() if value})
    return f"{{{text}}}" if text else ""


def _family(name: str, kind: str, meaning: str, samples: Mapping[str, float], *, always: bool = False) -> list[str]:
    lines = [f"offbeat_{name}{labels} {float(value)!r}" for labels, value in samples.items()]
    return [f"# HELP offbeat_{name} {meaning}", f"# TYPE offbeat_{name} {kind}", *lines] if lines or always else []
