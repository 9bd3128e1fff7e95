"""A forked process inherits Polars' pool without its threads, and would wait for them for ever."""

import os
import re
from contextlib import suppress
from pathlib import Path

from offbeat._core.errors import OffbeatError

_POOL_THREAD = re.compile(r"polars-\d|async-executor")
_had_pool = _lost_pool = False


def check() -> None:
    """Refuse to work in a process that was forked while the pool ran."""
    if _lost_pool:
        raise OffbeatError(
            "This process was forked after Polars had started its threads, so it would hang: make the pool with "
            'multiprocessing.get_context("spawn"), or pass all the series to one call, which uses every core.'
        )


def _look_for_pool() -> None:
    """Polars does not tell, but Linux lists the threads by name. Elsewhere, pools do not fork by default."""
    global _had_pool
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # a thread may end meanwhile
            _had_pool = _had_pool or bool(_POOL_THREAD.match(name.read_text(errors="replace")))


def _lose_pool() -> None:
    global _lost_pool
    _lost_pool = _had_pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_pool, after_in_child=_lose_pool)
