"""The config file. A mistake is named by its key, and no message repeats a value that may be a secret."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import httpx
import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from offbeat._core import durations
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.context import staging
from offbeat.detection.live.fleet import MAX_SERIES
from offbeat.detection.live.rules import Rules, check
from offbeat.io import Clock
from offbeat.watch.severity import Category, Severity
from offbeat.watch.sources import DEFAULT_MAX_SERIES, FIXED_LABELS, LABEL_NAME, Source

QUERY_OPTIONS = (
    *("budget", "budget_for", "reference", "period", "tz", "holidays"),
    *("direction", "min_change", "ignore", "on_change", "absent", "min_duration"),
    *("joint", "given", "peers", "total", "limit", "horizon"),
)
NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.:-]*$"
MOST_HISTORY_STEPS = 10_000_000
IDLE_STEPS = 100
"""By default a series expires after a day, or after this many steps if that is longer."""


def _duration(given: Any) -> int:
    if not isinstance(given, str):
        raise ValueError("must be a duration in quotes, such as '30s' or '5m'")
    return 0 if re.fullmatch("0[a-z]*", given) else durations.parse(given)


def checked_url(given: str, *, is_base: bool = True) -> str:
    """A base URL is one that we add a path to."""
    try:
        url = httpx.URL(given)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 1 << 16:
        raise ValueError("must be an address such as http://localhost:9090")
    if url.userinfo:
        raise ValueError("must not hold a password: use username with password_env or password_file")
    if is_base and (url.query or url.fragment):
        raise ValueError("must end before any ? or #")
    return given.rstrip("/") if is_base else given


def _labels(labels: dict[str, str]) -> dict[str, str]:
    for name in labels:
        if not LABEL_NAME.fullmatch(name) or name in FIXED_LABELS:
            raise ValueError(f"cannot have a label named {name!r}")
    return labels


def _annotations(annotations: dict[str, str]) -> dict[str, str]:
    for name in annotations:
        if not LABEL_NAME.fullmatch(name) or name.startswith("__"):
            raise ValueError(f"cannot have one named {name!r}")
    return annotations


def _severities(given: Any) -> dict[str, str]:
    """A lone severity is that of anomalies."""
    chosen = given if isinstance(given, dict) else {"anomaly": given}
    if not all(key in get_args(Category) and value in get_args(Severity) for key, value in chosen.items()):
        names = ", ".join(get_args(Severity))
        raise ValueError(f"""must be one of {names}, or a table such as {{anomaly = "critical", gap = "off"}}""")
    return chosen


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (re.fullmatch(r"[A-Za-z0-9_-]+", name) and re.fullmatch(r"[!-~]([ -~]*[!-~])?", value)):
            raise ValueError("must have plain ASCII names and values")
    return headers


def _beside_config(given: Any, info: pydantic.ValidationInfo) -> Path:
    if not isinstance(given, str):
        raise ValueError("must be a path in quotes")
    return Path(info.context or "") / Path(given).expanduser()


Duration = Annotated[int, BeforeValidator(_duration)]
PositiveDuration = Annotated[Duration, Field(gt=0)]
Url = Annotated[str, AfterValidator(checked_url)]
File = Annotated[Path, BeforeValidator(_beside_config)]


class Section(pydantic.BaseModel, extra="forbid", strict=True, hide_input_in_errors=True):
    pass


class Access(Section):
    """How to be let in by a server. Secrets are named here, and read only when a request is made."""

    token_env: str | None = None
    token_file: File | None = None
    username: str | None = None
    password_env: str | None = None
    password_file: File | None = None
    ca_file: File | None = None
    headers: Annotated[dict[str, str], AfterValidator(_headers)] = {}
    timeout: PositiveDuration = 10 * durations.SECOND

    @pydantic.model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        ways = [key for key in ("token_env", "token_file", "password_env", "password_file") if getattr(self, key)]
        if len(ways) > 1:
            raise ValueError(f"has both {ways[0]} and {ways[1]}: keep one")
        if bool(self.username) != bool(self.password_env or self.password_file):
            raise ValueError("needs username together with password_env or password_file")
        return self


class Prometheus(Access):
    url: Url
    timeout: PositiveDuration = 30 * durations.SECOND
    delay: Duration = 30 * durations.SECOND
    partial_wait: Duration = 10 * durations.MINUTE


class Alertmanager(Access):
    urls: Annotated[list[Url], Field(min_length=1)]
    resend: PositiveDuration = 30 * durations.SECOND


class Webhook(Access):
    format: Literal["json", "events", "slack", "teams", "pagerduty"] = "json"
    name: Annotated[str, Field(pattern=NAME)] | None = None
    severities: list[Severity] | None = None
    key_env: str | None = None
    key_file: File | None = None
    url: Annotated[str, AfterValidator(lambda url: checked_url(url, is_base=False))] | None = None
    url_env: str | None = None
    url_file: File | None = None

    @pydantic.model_validator(mode="after")
    def _has_one_url(self) -> Self:
        if sum(map(bool, (self.url, self.url_env, self.url_file))) != 1:
            raise ValueError("needs one of url, url_env and url_file")
        if bool(self.key_env) + bool(self.key_file) != (self.format == "pagerduty"):
            raise ValueError('needs one of key_env and key_file if its format is "pagerduty", and else neither')
        if self.severities is not None and self.format == "events":
            raise ValueError('takes no severities if its format is "events"')
        return self

    @property
    def key(self) -> str:
        """What its waiting messages are kept under."""
        return self.name or ("" if self.format in ("json", "events") else self.format)

    def takes(self, severity: str) -> bool:
        return self.severities is None or severity in self.severities


class Console(Section):
    url: Url | None = None
    hosts: list[str] = []
    token_env: str | None = None
    token_file: File | None = None


class Routing(Section):
    """What alerts carry. A query's own goes before that of the whole config."""

    labels: Annotated[dict[str, str], AfterValidator(_labels)] = {}
    annotations: Annotated[dict[str, str], AfterValidator(_annotations)] = {}
    severity: Annotated[dict[str, str], BeforeValidator(_severities)] = {}

    def routed(self, source: Source) -> Source:
        merged = {key: getattr(self, key) | getattr(source, key) for key in Routing.model_fields}
        return replace(source, **merged)


class Query(Routing):
    name: Annotated[str, Field(pattern=NAME)]
    expr: Annotated[str, Field(pattern=r"\S")]
    step: PositiveDuration
    history: Duration = 2 * durations.WEEK
    expire: PositiveDuration | None = None
    budget: Any = None
    budget_for: Any = None
    reference: Any = None
    period: Any = None
    tz: Any = None
    holidays: Any = None
    direction: Any = None
    min_change: Any = None
    ignore: Any = None
    on_change: Any = None
    absent: Any = None
    min_duration: Any = None
    joint: Any = None
    given: Any = None
    peers: Any = None
    total: Any = None
    limit: Any = None
    horizon: Any = None

    @pydantic.field_validator("step")
    @classmethod
    def _is_whole_milliseconds(cls, step: int) -> int:
        if step % 1000:
            raise ValueError("must be a whole number of milliseconds")
        return step

    @pydantic.field_validator(*QUERY_OPTIONS)
    @classmethod
    def _is_valid_option(cls, given: Any, info: pydantic.ValidationInfo) -> Any:
        options = Options.of(**{str(info.field_name): given})
        check(options)
        Rules(options, Clock("time", info.data.get("tz") or "UTC"))
        return given

    @pydantic.model_validator(mode="after")
    def _has_bounded_history(self) -> Self:
        if self.history // self.step > MOST_HISTORY_STEPS:
            raise ValueError(f"has a history of more than {MOST_HISTORY_STEPS:,} steps: shorten it, or lengthen step")
        staging.check(self.source().options, None)
        return self

    def source(self) -> Source:
        options = Options.of(**{name: getattr(self, name) for name in QUERY_OPTIONS})
        expire = self.expire or max(durations.DAY, IDLE_STEPS * self.step)
        return self.routed(Source(self.name, options, self.expr.strip(), self.step, self.history, expire))


class Config(Routing):
    state: File | None = None
    listen: str | None = None
    max_series: Annotated[int, Field(gt=0, le=MAX_SERIES)] = DEFAULT_MAX_SERIES
    shortest_alert: Duration | None = None
    incident_wait: Duration = 0
    retention: PositiveDuration | None = None
    console: Console = Console()
    prometheus: Prometheus | None = None
    alertmanager: Alertmanager | None = None
    webhook: Annotated[list[Webhook], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)] = []
    query: list[Query] = []

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        names = [query.name for query in self.query]
        for number, name in enumerate(names):
            if name in names[:number]:
                raise ValueError(f"query[{number + 1}].name: {name!r} is taken by an earlier query")
        given = {query.name: query.source().options.given or () for query in self.query}
        for number, name in enumerate(names, start=1):
            for other in given[name]:
                if other not in names or given[other]:
                    raise ValueError(f"query[{number}].given: {other!r} must name a query that is itself given none")
        if len({webhook.key for webhook in self.webhook}) < len(self.webhook):
            raise ValueError("webhook: several of one format each need a name of their own")
        if names and self.prometheus is None:
            raise ValueError("prometheus.url: is needed, under [prometheus]")
        return self

    def sources(self) -> list[Source]:
        """Those that are judged, which a query that only explains another is not."""
        sources = [self.source(query) for query in self.query]
        drivers = {driver.name for source in sources for driver in source.given}
        return [source for source in sources if source.name not in drivers]

    def source(self, query: Query) -> Source:
        source, queries = self.routed(query.source()), {each.name: each for each in self.query}
        return replace(source, given=tuple(queries[name].source() for name in source.options.given or ()))


_SECTIONS: dict[str, type[Section]] = {
    "prometheus": Prometheus,
    "alertmanager": Alertmanager,
    "webhook": Webhook,
    "console": Console,
    "query": Query,
}


def load(path: Path) -> Config:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise OffbeatError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OffbeatError(f"{path} is not valid TOML: {error}.") from None
    try:
        return Config.model_validate(written, context=path.parent)
    except pydantic.ValidationError as error:
        mistake = first_mistake(error)
        is_lone = isinstance(written.get("webhook"), dict)
        raise OffbeatError(f"{path}: {mistake.replace('webhook[1]', 'webhook') if is_lone else mistake}") from None


def first_mistake(error: pydantic.ValidationError) -> str:
    """An unknown key comes first, as it is often the reason that another is missing."""
    mistake = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in mistake["loc"]).lstrip(".")
    text = _explained(mistake)
    return f"{key}{': ' * bool(key)}{text}{'' if text.endswith(('.', '?')) else '.'}"


def _explained(mistake: Mapping[str, Any]) -> str:
    *section, key = mistake["loc"] or ("",)
    match mistake["type"]:
        case "extra_forbidden" if key in ("token", "password", "bearer_token", "key", "routing_key"):
            name = key.rpartition("_")[2]
            return f"a secret does not belong in this file: use {name}_env or {name}_file"
        case "extra_forbidden":
            known = list((_SECTIONS[section[0]] if section else Config).model_fields)
            close = difflib.get_close_matches(key, known, n=1)
            return "is no key here: " + (f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}")
        case "missing":
            return "is needed"
        case "string_pattern_mismatch":
            return "may hold only letters, digits and _ . : -" if key == "name" else "is empty"
        case "list_type" if key == "query":
            return "write [[query]], with two pairs of brackets, before each query"
        case "model_type":
            return f"must be a section, such as [{key}]"
    return str(mistake["msg"]).removeprefix("Value error, ").replace("Input should", "must")
