"""A slow database and the 200 pods behind it, from their metrics to one notification: `python deploy/demo/run.py`.

Starts Prometheus with generated history, `offbeat watch`, and an Alertmanager for each of the two routes: Prometheus'
rules on offbeat's /metrics, and offbeat's direct posts. All are on loopback and in a temporary folder.
"""

import argparse
import json
import math
import random
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import local_servers as servers

HISTORY_STEPS = 600
HEAD_START_SECONDS = 10
"""History reaches this far ahead, to cover the time until Prometheus first scrapes."""
PODS = 200
DATABASE = 'db_query_seconds{database="orders"}'
LAGS = {DATABASE: 0} | {
    f'request_seconds{{pod="web-{pod:03}",service="shop",zone="{"eu" if pod % 4 else "us"}"}}': 1 + pod % 3
    for pod in range(PODS)
}
"""The steps by which each series follows the database."""
ROUTES = {"/rules": "Prometheus' rules", "/direct": "direct post"}
CONFIG = """
listen = "{listen}"
shortest_alert = "5s"
annotations = {{ runbook_url = "https://wiki.example.com/slow-shop" }}

[prometheus]
url = "{prometheus}"
delay = "1s"

[alertmanager]
urls = ["{alertmanager}"]
"""
QUERY = """
[[query]]
name = "{name}"
expr = "{expr}"
step = "{step}s"
history = "{history}s"
min_change = "50%"
"""


class Shop(ThreadingHTTPServer):
    """The service that Prometheus scrapes, and the pager that Alertmanager notifies."""

    def __init__(self, step):
        super().__init__(("127.0.0.1", 0), ShopHandler)
        self.step, self.address = step, f"127.0.0.1:{self.server_port}"
        self.slow_from = self.slow_until = math.inf
        self.pages = {route: [] for route in ROUTES}
        """The status and the summary of each notification."""
        self.identities = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def seconds(self, series, when):
        is_slow = self.slow_from <= when - LAGS[series] * self.step < self.slow_until
        return round((0.02 if series == DATABASE else 0.1) * random.gauss(1, 0.03) + 0.4 * is_slow, 5)

    def history(self):
        end = time.time() + HEAD_START_SECONDS
        times = [end - self.step * back for back in range(HISTORY_STEPS + 100, -1, -1)]
        scraped = {series: series.replace("}", ',job="shop",instance="shop"}') for series in LAGS}
        return {name: [(when, self.seconds(series, when)) for when in times] for series, name in scraped.items()}

    def page(self, route, alert):
        status, texts = alert["status"], alert["annotations"]
        link = texts.get("link") or alert["generatorURL"]
        headline = f"{status.upper()} {alert['labels']['severity']}: {texts['summary']}"
        say(f"Notification by {ROUTES[route]}: {headline} {link}")
        self.pages[route].append((status, texts["summary"]))
        # Replicas agree because the labels say nothing of who sent them, or by which route.
        self.identities.add(frozenset(pair for pair in alert["labels"].items() if pair[0] != "fingerprint"))

    def have_all(self, status):
        return all(pages and pages[-1][0] == status for pages in self.pages.values())


class ShopHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        now = time.time()
        self.answer("".join(f"{series} {self.server.seconds(series, now)}\n" for series in LAGS))

    def do_POST(self):
        for alert in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]:
            self.server.page(self.path, alert)
        self.answer("")

    def answer(self, text):
        with suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def say(text):
    print(f"\n>>> {text}", flush=True)


def prometheus_config(shop, listen, alertmanager):
    scraped_shop = {"targets": [shop.address], "labels": {"instance": "shop"}}
    return {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(Path(__file__).resolve().parents[1] / "rules.yml")],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.removeprefix("http://")]}]}]},
        "scrape_configs": [
            {"job_name": "shop", "scrape_interval": f"{shop.step * 1000:.0f}ms", "static_configs": [scraped_shop]},
            {"job_name": "offbeat", "honor_labels": True, "static_configs": [{"targets": [listen]}]},
        ],
    }


def play(stack, step):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="offbeat-demo-")))
    shop, listen = stack.enter_context(Shop(step)), f"127.0.0.1:{servers.free_port()}"
    stack.callback(shop.shutdown)
    say(f"Starting two Alertmanagers, and Prometheus with the history of a database and {PODS} pods.")
    by_rules, direct = (
        stack.enter_context(servers.alertmanager(folder / route[1:], f"http://{shop.address}{route}"))
        for route in ROUTES
    )
    config, history = prometheus_config(shop, listen, by_rules), shop.history()
    prometheus = stack.enter_context(servers.prometheus(folder, history, config))
    settings = CONFIG.format(listen=listen, prometheus=prometheus, alertmanager=direct)
    for name, expr in (("pods", "request_seconds"), ("database", "db_query_seconds")):
        settings += QUERY.format(
            name=name, expr=f"max without (job, instance) ({expr})", step=step, history=HISTORY_STEPS * step
        )
    (folder / "offbeat.toml").write_text(settings)
    say("Running: offbeat watch --config offbeat.toml")
    command = [sys.executable, "-m", "offbeat", "watch", "--config", folder / "offbeat.toml"]
    stack.enter_context(servers.running(command, stdout=stack.enter_context((folder / "events.txt").open("w"))))

    def holds(check):
        return json.loads(servers.get(f"{prometheus}/api/v1/query?query={quote(check)}"))["data"]["result"]

    calm = ("offbeat_ready == 1", "sum(offbeat_open_events + offbeat_alerting) == 0", 'up{job="shop"} == 1')
    servers.wait_until(
        lambda: time.time() > history[next(iter(history))][-1][0] and all(map(holds, calm)), "a calm start"
    )
    say(f"Console: http://{listen}   Prometheus: {prometheus}   Alertmanagers: {by_rules} {direct}")
    say(f"INCIDENT: the database slows down, and within three steps so do the {PODS} pods.")
    shop.slow_from = time.time()
    servers.wait_until(lambda: holds(f"sum(offbeat_alerting) == {len(LAGS)}") and shop.have_all("firing"), "the alert")
    say(f"All {len(LAGS)} series have an open event. MENDED: the database is quick again.")
    shop.slow_until = time.time()
    servers.wait_until(lambda: not holds("offbeat_incident") and shop.have_all("resolved"), "the alert to resolve")
    for route, pages in shop.pages.items():
        if [status for status, _ in pages] != ["firing", "resolved"] or not pages[0][1].startswith("database{"):
            sys.exit(f"By {ROUTES[route]} there should have been one notification that names the database: {pages}")
    if len(shop.identities) > 1:
        sys.exit(f"The routes should have given the alert the same labels: {shop.identities}")
    say(f"{len(LAGS)} series gave one notification by each route, which named the database, and one of its end.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=float, default=1, help="seconds between rows")
    parser.add_argument("--stay", action="store_true", help="leave everything running until Ctrl-C")
    arguments = parser.parse_args()
    if not servers.are_installed():
        sys.exit(f"The demo needs Prometheus and Alertmanager: {servers.INSTALL}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        play(stack, arguments.step)
        if arguments.stay:
            say("Everything is still running. Ctrl-C stops it.")
            threading.Event().wait()


if __name__ == "__main__":
    main()
