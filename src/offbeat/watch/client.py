"""Requests to the user's servers. No secret leaves by a message, a redirect or a proxy named in the environment."""

import base64
import os
import re
import ssl
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus

import httpx

from offbeat._core import durations
from offbeat._core.errors import OffbeatError
from offbeat.watch.config import Access

LONGEST_REPLY = 1 << 29
QUOTED_CHARACTERS = 300
LONGEST_WAIT_SECONDS = 600.0
_SHORTEST_GUESSED_SECRET = 8


class Response(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]

    @property
    def date(self) -> float | None:
        """The server's clock as a Unix time, rounded down to a second."""
        return _unix_time(self.headers.get("Date", ""))

    @property
    def wait(self) -> float:
        """The seconds that the server wants to be left alone."""
        asked = self.headers.get("Retry-After", "")
        seconds = float(asked) if asked.isdecimal() else (_unix_time(asked) or 0) - time.time()
        return min(max(seconds, 0.0), LONGEST_WAIT_SECONDS)


def _unix_time(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return None


class TooMuchError(OffbeatError):
    """A request that might succeed if it asked for less."""


class BusyError(OffbeatError):
    """A request that might succeed after some seconds."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def secret(key: str, variable: str | None, file: Path | None) -> str | None:
    """From the environment or a file, afresh each time, as tokens are rotated. `key` is its name in the config."""
    if variable is None and file is None:
        return None
    # A mistaken config may hold the secret itself where its name or path belongs, so neither is repeated.
    where = f"The file in {key}_file" if file else f"The environment variable named in {key}_env"
    try:
        text = (file.read_text(errors="replace") if file else os.environ.get(variable or "", "")).strip()
    except OSError as error:
        raise OffbeatError(f"{where} cannot be read: {error.strerror}.") from None
    if not text:
        raise OffbeatError(f"{where} is empty or not set.")
    if not text.isprintable() or not (text.isascii() or key.endswith("password")):
        raise OffbeatError(f"{where} must hold one line of plain text.")
    return text


class Client:
    """For one server and one thread. `section` is the server's name in the config."""

    def __init__(self, section: str, url: str, access: Access) -> None:
        self._section, self._url, self._access = section, url, access
        self.host = httpx.URL(url).netloc.decode()
        self.title = f"{'the webhook' if section == 'webhook' else section.title()} at {self.host}"
        # The rest of a webhook's address is often its password.
        parts = re.split("[/?&=]", httpx.URL(url).raw_path.decode()) if section == "webhook" else []
        self._secrets = {text for text in (*parts, *access.headers.values()) if len(text) >= _SHORTEST_GUESSED_SECRET}
        self._authorization()
        self._client = httpx.Client(timeout=access.timeout / durations.SECOND, verify=self._trust(), trust_env=False)

    def request(
        self, method: str, path: str = "", *, headers: Mapping[str, str] | None = None, **content: Any
    ) -> Response:
        """`content` is httpx's `params`, `data` or `json`. The whole exchange must fit in the time-out."""
        patience = self._access.timeout
        deadline = time.monotonic() + patience / durations.SECOND
        sent = {"User-Agent": "offbeat", **self._access.headers, **self._authorization(), **(headers or {})}
        too_slow = TooMuchError(f"No answer from {self.title} within {durations.describe(patience)}.")
        try:
            with self._client.stream(method, self._url + path, headers=sent, **content) as response:
                body = bytearray()
                for piece in response.iter_bytes():
                    body += piece
                    if time.monotonic() > deadline:
                        raise too_slow
                    if len(body) > LONGEST_REPLY:
                        raise TooMuchError(f"The reply from {self.title} is over {LONGEST_REPLY >> 20} MB.")
        except httpx.TimeoutException:
            raise too_slow from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise OffbeatError(f"Cannot reach {self.title}: {self.quoted(str(error) or 'no reply')}.") from None
        if 300 <= response.status_code < 400:
            raise OffbeatError(f"A redirect from {self.title} was not followed: give the address that it leads to.")
        return Response(response.status_code, bytes(body), response.headers)

    def refusal(self, answer: Response, reason: str = "") -> str:
        """A sentence about a bad status. A proxy's page may echo the request, so a body is never quoted whole."""
        status = f"{answer.status} {httpx.codes.get_reason_phrase(answer.status)}".strip()
        hint = "check the token or password" if answer.status in (401, 403) else self.quoted(reason)
        return f"Got {status} from {self.title}{': ' * bool(hint)}{hint}."

    def quoted(self, text: str) -> str:
        """A server's words, short and without any secret that they may echo."""
        for known in sorted(self._secrets, key=len, reverse=True):
            for spelling in (known, quote(known, safe=""), quote_plus(known), repr(known)[1:-1]):
                text = text.replace(spelling, "<secret>")
        return " ".join(text.split())[:QUOTED_CHARACTERS].rstrip(".")

    def hide(self, text: str) -> str:
        """Note a secret that goes into a request's body."""
        self._secrets.add(text)
        return text

    def _authorization(self) -> dict[str, str]:
        access = self._access
        if token := secret(f"{self._section}.token", access.token_env, access.token_file):
            self._secrets.add(token)
            return {"Authorization": f"Bearer {token}"}
        if password := secret(f"{self._section}.password", access.password_env, access.password_file):
            pair = base64.b64encode(f"{access.username}:{password}".encode()).decode()
            self._secrets |= {password, pair}
            return {"Authorization": f"Basic {pair}"}
        return {}

    def _trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._access.ca_file)
        except OSError as error:
            raise OffbeatError(f"{self._section}.ca_file cannot be used: {error.strerror or error}.") from None
