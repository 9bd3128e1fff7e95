"""Which requests are answered. A page on another site can make a browser send any request, even to loopback."""

import ipaddress
import secrets
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email.message import Message
from urllib.parse import urlsplit

from offbeat._core.errors import OffbeatError

_FORWARDED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


class RefusedError(OffbeatError):
    """A request that is not let through."""


class TokenNeededError(RefusedError):
    """One that would be, with the token."""


@dataclass(frozen=True)
class Guard:
    """`url` and `hosts` are the names that it is reached by. `token` reads the one that is configured, if any."""

    url: str | None = None
    hosts: Sequence[str] = ()
    token: Callable[[], str | None] = lambda: None

    def check_host(self, headers: Message) -> None:
        """A stranger's name that has been pointed at this address must not make its pages readable."""
        host = _hostname(f"//{headers.get('Host', '')}")
        known = ("localhost", socket.gethostname(), _hostname(self.url or ""), *self.hosts)
        if not (_address(host) or (host and host in map(str.lower, known))):
            raise RefusedError(f"This watch is not known as {host!r}: add that name to hosts under [console].")

    def check_action(self, headers: Message, offered: str, *, is_loopback: bool) -> None:
        """`offered` is the token in a form, and `is_loopback` says where the server listens."""
        host, origin = headers.get("Host", "").lower(), headers.get("Origin")
        own = [f"http://{host}", f"https://{host}"]
        own += ["{}://{}".format(*urlsplit(self.url.lower()))] if self.url else []
        if (origin is not None and origin.lower() not in own) or headers.get("Sec-Fetch-Site") in (
            "cross-site",
            "same-site",
        ):
            raise RefusedError("Actions are taken only from the console's own pages.")
        if token := self.token():
            offered = offered or headers.get("Authorization", "").removeprefix("Bearer ")
            if not secrets.compare_digest(offered.strip().encode(errors="replace"), token.encode()):
                raise TokenNeededError(
                    "That is not the console's token." if offered else "Actions need the console's token."
                )
        # Behind a proxy, a loopback port is reached from elsewhere.
        elif not (is_loopback and is_local(_hostname(f"//{host}")) and not any(name in headers for name in _FORWARDED)):
            raise RefusedError("Beyond loopback, actions need a token: set token_env or token_file under [console].")


def is_local(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
