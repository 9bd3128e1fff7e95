"""What is wrong now, what has been counted, and the log lines that say so. Any thread may use it."""

import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from offbeat.report.text import visible

QUIET_SECONDS = 60
ALIKE_LINES = 5
"""Lines that differ only in their numbers and quotes are logged this often within QUIET_SECONDS."""
TROUBLE_SECONDS = 300
"""A problem of our own becomes an alert after this long."""
_OUTPUTS = ("alertmanager", "webhook")
_PARTICULARS = re.compile(r"'[^']*'|[0-9][0-9,.]*")


class Component(NamedTuple):
    """Something that can fail: its kind, such as "query" or "state", and which one of that kind."""

    kind: str
    name: str = ""

    @property
    def severity(self) -> str:
        """Ignoring everything may be meant, and under a refused config the earlier one goes on."""
        return "warning" if self.kind in ("ignored", "config") else "critical"

    @property
    def labels(self) -> dict[str, str]:
        """Those of its alert."""
        return {"alertname": "OffbeatUnwell", "severity": self.severity, "part": self.kind, "name": self.name}


class Failure(NamedTuple):
    text: str
    since: float


class Health:
    """`stamped` puts the time before each log line, as a service should and a filter in a pipe need not."""

    def __init__(self, *, stamped: bool = False) -> None:
        self.heartbeat = self._started = time.monotonic()
        self.gauges: dict[tuple[str, str], float] = {}
        """By metric and source."""
        self.counts: Counter[tuple[str, str]] = Counter()
        self.failures: Counter[Component] = Counter()
        self.starting: set[str] = set()
        """The sources that are still reading history."""
        self._stamped = stamped
        self._parts: dict[Component, Failure | None] = {}
        self._said: Counter[str] = Counter()
        self._said_since = time.monotonic()
        self._lock = threading.RLock()

    def parts(self) -> dict[Component, Failure | None]:
        with self._lock:
            return dict(self._parts)

    def problems(self) -> dict[Component, Failure]:
        return {part: problem for part, problem in self.parts().items() if problem}

    def lasting(self) -> dict[Component, Failure]:
        """The problems that have become alerts."""
        return {part: each for part, each in self.problems().items() if time.time() - each.since >= TROUBLE_SECONDS}

    @property
    def is_young(self) -> bool:
        """Whether a problem that was there from the start may not yet count as lasting."""
        return time.monotonic() - self._started < 2 * TROUBLE_SECONDS

    def is_ready(self) -> bool:
        """Whether it sees and saves. Other problems must not take it out of service, where it could not report them."""
        return not (self.starting or any(part.kind in ("query", "state") for part in self.problems()))

    def fail(self, part: Component, text: str) -> None:
        """Logged when it starts or changes, and again every so often while it lasts."""
        with self._lock:
            earlier = self._parts.get(part)
            self._parts[part] = Failure(text, earlier.since if earlier else time.time())
            self.failures[part] += 1
            self.note(text, most=1 if earlier else ALIKE_LINES)

    def recover(self, part: Component, text: str = "") -> None:
        with self._lock:
            if self._parts.get(part) and text:
                self.note(text)
            self._parts[part] = None

    def update(self, part: Component, text: str | None) -> None:
        """For what is looked at again and again, rather than tried: it counts and is logged when it begins and ends."""
        with self._lock:
            if (earlier := self._parts.get(part)) and text:
                self._parts[part] = Failure(text, earlier.since)
            elif text:
                self.fail(part, text)
            else:
                self.recover(part, f"This no longer holds: {earlier.text}" if earlier else "")

    def keep(self, kind: str, names: Collection[str]) -> None:
        """Forget the other parts of this kind."""
        with self._lock:
            self._parts = {part: each for part, each in self._parts.items() if part.kind != kind or part.name in names}

    def forget(self, source: str) -> None:
        with self._lock:
            self._parts = {
                part: each for part, each in self._parts.items() if part.name != source or part.kind in _OUTPUTS
            }
            self.gauges = {key: value for key, value in dict(self.gauges).items() if key[1] != source}
            self.starting.discard(source)

    def note(self, text: str, *, most: int = ALIKE_LINES) -> None:
        """Log a line, unless many like it have just been."""
        with self._lock:
            if time.monotonic() - self._said_since > QUIET_SECONDS:
                self._said, self._said_since = Counter(), time.monotonic()
            likeness = _PARTICULARS.sub("", text)
            self._said[likeness] += 1
            if self._said[likeness] <= most:
                is_last = self._said[likeness] == ALIKE_LINES
                self.log(text + " More lines like this are left out for a minute." * is_last)

    def log(self, text: str) -> None:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ ", time.gmtime()) if self._stamped else ""
        with suppress(OSError):  # The log may be on the disk that is full.
            sys.stderr.write(f"{stamp}{visible(text)}\n")
            sys.stderr.flush()
