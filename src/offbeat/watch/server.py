"""The HTTP server: /metrics, /-/healthy, /-/ready and the console. Only a POST changes anything."""

import gzip
import secrets
import socket
import socketserver
import sys
import threading
import time
from collections import deque
from functools import cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlencode

from offbeat._core.errors import OffbeatError
from offbeat.watch import metrics
from offbeat.watch.console.guard import Guard, RefusedError, TokenNeededError, is_local
from offbeat.watch.console.pages import ADDRESS, NotFoundError, Pages
from offbeat.watch.service import Service

LOOPBACK = "127.0.0.1"
STUCK_SECONDS = 300
ACTIONS = ("dismiss", "accept", "ignore", "undo")
LONGEST_FORM = 1 << 16
_FOR_MACHINES = ("metrics", "-/healthy", "-/ready")
_TEXT, _HTML = "text/plain; charset=utf-8", "text/html; charset=utf-8"
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
}
_WORTH_COMPRESSING = 1 << 16


class Server(socketserver.ThreadingTCPServer):
    """Takes its port at once, so that a clash shows before any work is done, and answers from `start` on."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 64
    service: Service

    def __init__(self, listen: str) -> None:
        host, _, port = listen.rpartition(":")
        if not (port.isascii() and port.isdigit() and int(port) < 1 << 16):
            raise OffbeatError(f"listen must be a port or HOST:PORT, such as 127.0.0.1:9753, not {listen!r}.")
        host = host.strip("[]") or LOOPBACK
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, int(port)), _Handler)
        except OSError as error:
            raise OffbeatError(f"Cannot listen on {listen}: {error.strerror}. Choose another with --listen.") from None
        bound, port = self.socket.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self.public_url = f"http://{socket.gethostname()}:{port}" if bound in ("0.0.0.0", "::") else self.url
        self.name = f"{socket.gethostname()}:{port}"
        """Tells it from a replica."""
        self.is_loopback, self.guard = is_local(bound), Guard()
        self.said: deque[tuple[str, str]] = deque(maxlen=100)
        """What the last actions answered, by a key. An address that held the text could be made to say anything."""

    def start(self, service: Service) -> None:
        self.service = service
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client that leaves is no fault.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        address, service = path.removeprefix("/"), self.server.service
        asked = dict(parse_qsl(query))
        said = dict(self.server.said).get(asked.get("said", ""), "")
        pages = Pages(service.engine, service.alerts, address, asked, said)
        try:
            # On a network, scrapers and probes come under names that nobody lists.
            if self.server.is_loopback or address not in _FOR_MACHINES:
                self.server.guard.check_host(self.headers)
        except RefusedError as error:
            self._send(HTTPStatus.FORBIDDEN, _TEXT, f"{error}\n")
            return
        try:
            if self.command == "POST":
                self._act(pages)
            else:
                self._show(pages)
        except OffbeatError as error:
            statuses = {NotFoundError: HTTPStatus.NOT_FOUND, RefusedError: HTTPStatus.FORBIDDEN}
            self._send(statuses.get(type(error), HTTPStatus.BAD_REQUEST), _HTML, pages.refusal(str(error)))

    do_HEAD = do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each scrape would bury the ones that matter."""

    def _show(self, pages: Pages) -> None:
        health = pages.engine.health
        problems = [problem.text for problem in health.problems().values()]
        match pages.address:
            case "metrics":
                self._send(
                    HTTPStatus.OK, metrics.CONTENT_TYPE, metrics.render(pages.engine, pages.alerts, self.server.name)
                )
            case "-/healthy":
                # A restart mends no other server, so only a stuck process fails this.
                is_alive = time.monotonic() - health.heartbeat < STUCK_SECONDS
                self._send_verdict(is_alive, ["Running." if is_alive else "Stuck.", *problems])
            case "-/ready":
                problems += [f"Query {name} is still reading history." for name in sorted(health.starting)]
                is_ready = health.is_ready()
                self._send_verdict(is_ready, ["Ready." if is_ready else "Not ready.", *problems])
            case "plotly.js":
                self._send(
                    HTTPStatus.OK, "text/javascript; charset=utf-8", _plotly(), {"Cache-Control": "max-age=86400"}
                )
            case action if action in ACTIONS:
                self._send(HTTPStatus.METHOD_NOT_ALLOWED, _TEXT, "An action takes a POST.\n", {"Allow": "POST"})
            case _:
                self._send(HTTPStatus.OK, _HTML, pages.render())

    def _act(self, pages: Pages) -> None:
        length = self.headers.get("Content-Length", "0")
        if not (length.isascii() and length.isdigit() and len(length) < 10 and int(length) <= LONGEST_FORM):
            raise OffbeatError(f"A form holds at most {LONGEST_FORM:,} bytes.")
        form = dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))
        if pages.address not in ACTIONS:
            self._send(HTTPStatus.METHOD_NOT_ALLOWED, _TEXT, "This is no action.\n", {"Allow": "GET, HEAD"})
            return
        try:
            self.server.guard.check_action(self.headers, form.pop("token", ""), is_loopback=self.server.is_loopback)
        except TokenNeededError as error:
            self._send(HTTPStatus.FORBIDDEN, _HTML, pages.refusal(str(error), retry=form))
            return
        # The pages name an event by its place in the log, since its id may hold characters that a form would alter.
        target = pages.entry(form["event"]).event.id if "event" in form else form.get("target", "")
        request = {"action": pages.address, "target": target, "selector": form.get("selector", "")}
        answer = self.server.service.ask(request | {"incident": "incident" in form})
        if "error" in answer:
            raise OffbeatError(answer["error"])
        self.server.said.append((key := secrets.token_hex(4), answer["done"]))
        address, _, query = form.get("back", "").partition("?")
        back = f"./{address if ADDRESS.fullmatch(address) else ''}?{urlencode([*parse_qsl(query), ('said', key)])}"
        self._send(HTTPStatus.SEE_OTHER, _TEXT, f"{answer['done']}\n", {"Location": back})

    def _send_verdict(self, is_well: bool, lines: list[str]) -> None:
        self._send(HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, "\n".join([*lines, ""]))

    def _send(self, status: HTTPStatus, kind: str, text: str, headers: dict[str, str] | None = None) -> None:
        body, headers = text.encode(errors="replace"), _HEADERS | (headers or {})
        if len(body) > _WORTH_COMPRESSING and "gzip" in self.headers.get("Accept-Encoding", ""):
            body, headers["Content-Encoding"] = gzip.compress(body, compresslevel=1), "gzip"
        self.send_response(status)
        for name, value in (headers | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


@cache
def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())
