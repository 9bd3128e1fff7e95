import re
import socket

import pytest
from watch_support import DEPLOY, command

from offbeat._core.options import Options
from offbeat.watch import config, launch, metrics
from offbeat.watch.server import Server
from offbeat.watch.sources import Source

SERVER = '[prometheus]\nurl = "http://127.0.0.1:1"\n'
QUERY = '[[query]]\nname = "cpu"\nexpr = "cpu"\nstep = "1m"\n'
HOOK = '[[webhook]]\nurl = "http://127.0.0.1:1"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("listen = ", "is not valid TOML"),
        (SERVER, "query: is needed"),
        (QUERY, "prometheus.url: is needed"),
        (SERVER + QUERY + 'buget = "1/day"', "query[1].buget: is no key here: did you mean budget?"),
        (SERVER + QUERY + 'budget = "often"', "query[1].budget: "),
        (SERVER + QUERY + 'direction = "left"', "query[1].direction: "),
        (SERVER + QUERY + 'ignore = ["soon..later"]', "query[1].ignore: "),
        (SERVER + QUERY + 'holidays = "XX"', "query[1].holidays: "),
        (SERVER + QUERY + "period = {a = 1}", "query[1].period: "),
        (SERVER + QUERY + 'labels = {"a-b" = "c"}', "query[1].labels: "),
        (SERVER + QUERY + 'history = "1000y"', "query[1]: has a history of more than"),
        (SERVER + QUERY + QUERY, "query[2].name: 'cpu' is taken"),
        (SERVER + QUERY.replace('"1m"', "60"), "query[1].step: must be a duration in quotes"),
        (SERVER + QUERY.replace('"1m"', '"0s"'), "query[1].step: must be greater than 0"),
        (SERVER + QUERY.replace("step", "#"), "query[1].step: is needed"),
        (SERVER + QUERY.replace('name = "cpu"', 'name = "a b"'), "query[1].name: may hold only"),
        (SERVER + QUERY.replace("[[query]]", "[query]"), "write [[query]]"),
        ("max_series = 0\n" + SERVER + QUERY, "max_series: "),
        (SERVER.replace("http://", "") + QUERY, "prometheus.url: must be an address"),
        (SERVER.replace("//", "//me:hunter2@") + QUERY, "prometheus.url: must not hold a password"),
        (SERVER + 'token = "hunter2"\n' + QUERY, "prometheus.token: a secret does not belong"),
        (SERVER + 'token_env = "hunter2"\n' + QUERY, "named in prometheus.token_env is empty or not set"),
        (SERVER + 'token_file = "hunter2"\n' + QUERY, "prometheus.token_file cannot be read"),
        (SERVER + 'username = "me"\n' + QUERY, "prometheus: needs username together with"),
        (SERVER + 'ca_file = "nothing"\n' + QUERY, "prometheus.ca_file cannot be used"),
        (SERVER + QUERY + '[alertmanager]\nurls = ["hunter2"]', "alertmanager.urls[1]: must be an address"),
        (SERVER + QUERY + "[webhook]", "webhook: needs one of url"),
        (SERVER + QUERY + HOOK + 'format = "pagerduty"', "webhook[1]: needs one of key_env and key_file"),
        (SERVER + QUERY + HOOK + 'routing_key = "hunter2"', "use key_env or key_file"),
        (SERVER + QUERY + 'given = "load"', "query[1].given: 'load' must name a query"),
        (SERVER + QUERY + "peers = true\ntotal = true", "query[1]: peers and total cannot be used together"),
        (SERVER + QUERY + 'horizon = "1d"', "query[1]: horizon says how far ahead"),
        (SERVER + QUERY + HOOK + HOOK, "each need a name of their own"),
        (SERVER + QUERY + 'severity = {gaps = "off"}', "query[1].severity: must be one of"),
        (SERVER + QUERY + '[console]\ntoken_env = "hunter2"', "named in console.token_env is empty or not set"),
    ],
)
def test_a_mistake_is_named_by_its_key(tmp_path, capsys, text, message):
    (tmp_path / "offbeat.toml").write_text(text)
    assert command("watch", "--config", tmp_path / "offbeat.toml") == 2
    said = capsys.readouterr().err
    assert message in said
    assert said.count("\n") == 1
    assert "hunter2" not in said
    assert not (tmp_path / "offbeat-state").exists()


def test_the_example_loads_with_its_paths_beside_it():
    example = config.load(DEPLOY / "offbeat.toml")
    assert (example.state, example.listen) == (DEPLOY / "offbeat-state", launch.DEFAULT_LISTEN)
    assert example.query[1].source().options.on_change == "hold"


def test_the_manual_names_every_key_and_metric():
    manual = "".join(page.read_text() for page in (DEPLOY.parent / "docs").glob("watch*.md"))
    sections = (config.Config, config.Prometheus, config.Alertmanager, config.Webhook, config.Console, config.Query)
    names = [key for section in sections for key in section.model_fields]
    names += [
        *metrics.OF_SERIES,
        *metrics.OF_INCIDENTS,
        *metrics.GAUGES,
        *(f"{name}_total" for name in metrics.COUNTERS),
    ]
    assert [name for name in names if not re.search(rf"[`\[](offbeat_)?{name}[`\]]", manual)] == []


def test_a_bare_port_is_on_loopback_and_a_taken_one_is_refused(capsys):
    with Server("0") as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert command("watch", "-", "--listen", taken.getsockname()[1]) == 2
    assert "Cannot listen on" in capsys.readouterr().err


def test_any_labels_come_back_from_a_name():
    source, labels = Source("q", Options(), "x"), {"path": 'C:\\new "a",b="c"}\n\t€', "a": ""}
    assert source.labels_of(source.series_name(labels)) == {"query": "q", **labels}
    assert source.series_name({"a.b": "1", "a_b": "2", "__name__": "y"}) == 'q{a_b="1",exported_a_b="2",metric="y"}'
