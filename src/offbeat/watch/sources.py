"""Where series come from, and how a series' name and its labels stand for each other."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from offbeat._core.options import Options
from offbeat.detection.live.core import ADJUSTABLE

STDIN = "-"
DEFAULT_MAX_SERIES = 100_000
EXPIRY_CHECKS = 8
"""How often idle series are looked for within each `expire`."""
TUNABLE = tuple(name for name in ADJUSTABLE if name != "budget_for")
"""The options that can change in a saved state. `budget_for` decides how series are dealt into shards."""
LABEL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
FIXED_LABELS = ("query", "event")
"""Unlike "alertname", a query's `labels` cannot replace these."""
OWN_LABELS = ("alertname", *FIXED_LABELS)

_PAIR = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


@dataclass(frozen=True)
class Source:
    """Standard input, or one query. Durations are in microseconds."""

    name: str
    options: Options
    expr: str = ""
    step: int = 0
    history: int = 0
    expire: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    """Both are added to its alerts."""
    severity: Mapping[str, str] = field(default_factory=dict)
    """By category, where it is not the default."""
    given: tuple["Source", ...] = ()
    """The queries that its option `given` names."""

    @property
    def title(self) -> str:
        return "standard input" if self.name == STDIN else f"query {self.name}"

    def settings(self) -> dict[str, Any]:
        """All that the saved state depends on, as it comes back from JSON."""
        settings: dict[str, Any] = json.loads(json.dumps(self.options.to_json()))
        if self.expr and self.given:
            settings["given"] = {each.name: each.expr for each in self.given}
        return settings | ({"expr": self.expr, "step": self.step} if self.expr else {"expr": ""})

    @classmethod
    def from_settings(cls, name: str, settings: Mapping[str, Any]) -> "Source":
        options = dict(settings)
        expr = options.pop("expr")
        # A query's step is in ticks, and that of standard input is an option. Format 1 has 0 for that.
        step = options.pop("step", 0) if expr or not options.get("step") else 0
        exprs = options.get("given") if expr else None
        given = tuple(cls(key, Options(), text) for key, text in (exprs or {}).items())
        return cls(name, Options.from_json(options), expr, step or 0, given=given)

    def series_name(self, metric: Mapping[str, str]) -> str:
        """The query's name with a label set. Labels that we or Alertmanager could not carry are renamed.

        >>> source = Source("load", Options(), "node_load1")
        >>> source.series_name({"__name__": "node_load1", "k8s.pod": "a", "query": "b"})
        'load{exported_query="b",k8s_pod="a"}'
        """
        labels: dict[str, str] = {}
        for key, value in sorted(metric.items()):
            if key == "__name__":
                if self.expr.partition("{")[0].strip() == value:
                    continue
                key = "metric"
            elif not (key.isascii() and key.isidentifier()):
                key = re.sub(r"[^a-zA-Z0-9_]|^(?=[0-9])|^$", "_", key)
            while key in labels or key in OWN_LABELS or key.startswith("__"):
                key = f"exported_{key}"
            labels[key] = value
        return f"{self.name}{{{label_text(labels)}}}" if labels else self.name

    def labels_of(self, series: str) -> dict[str, str]:
        """The labels under which a series is exposed.

        >>> Source("load", Options()).labels_of('load{host="a"}')
        {'query': 'load', 'host': 'a'}
        """
        if self.name == STDIN:
            return {"series": series}
        pairs = _PAIR.findall(series.removeprefix(self.name))
        return {"query": self.name} | {key: _unescaped(value) for key, value in pairs}


def label_text(labels: Mapping[str, str]) -> str:
    """Labels as Prometheus writes them between braces."""
    return ",".join([f'{key}="{_escaped(value)}"' for key, value in sorted(labels.items())])


def _escaped(value: str) -> str:
    return value.translate(_ESCAPES) if '"' in value or "\\" in value or "\n" in value else value


def _unescaped(value: str) -> str:
    return str(json.loads(f'"{value}"', strict=False)) if "\\" in value else value
