"""Reading the files of a folder on several cores, before their turn."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from offbeat._core.errors import OffbeatError
from offbeat._core.workers import Pool, ProcessPool, ThreadPool
from offbeat.io.columns.table import POLARS_FAILURES
from offbeat.io.formats.sources import STANDARD_INPUT, is_parquet
from offbeat.io.readings import Readings

_THREAD_BYTES = 2**19
"""A smaller file spends most of its time in Python, finding its header and the roles of its columns."""
_MOST_BYTES = 2**24
"""Polars shares a larger file among the cores itself, and several at once would take much memory."""
_FILES_PER_PROCESS = 200
"""About this many small files are read while a worker process starts."""
_FILES_PER_TASK = 16


def plan_reading(files: list[Path], workers: int) -> tuple[Pool, list[list[Path]]]:
    """The pool that suits these files, and the files of each of its tasks."""
    singly = [[path] for path in files]
    sizes = [size for size in map(_size, files) if size] if workers > 1 else []
    if len(sizes) > 1 and sum(sizes) >= _THREAD_BYTES * len(sizes):
        return ThreadPool(workers), singly
    if processes := min(workers - 1, len(sizes) // _FILES_PER_PROCESS):
        starts = range(0, len(files), _FILES_PER_TASK)
        return ProcessPool(processes), [files[start : start + _FILES_PER_TASK] for start in starts]
    return Pool(), singly


def ahead(files: list[Path], read: Callable[[Path], Readings]) -> Callable[[], list[Readings | None]]:
    """A task that gives each file's readings, or None for one that must be read in its turn."""
    # A worker process has a working folder and open files of its own.
    return partial(_read_each, [path if path == STANDARD_INPUT else path.resolve() for path in files], read)


def _read_each(files: list[Path], read: Callable[[Path], Readings]) -> list[Readings | None]:
    wholes: list[Readings | None] = [None] * len(files)
    for number, path in enumerate(files):
        # A file that fails here is read again in its turn, where the error is reported or the other files mend it.
        with suppress(OffbeatError, OSError, *POLARS_FAILURES):
            wholes[number] = read(path) if _size(path) else None
    return wholes


def _size(path: Path) -> int:
    """Of a file that can be read ahead, else 0. A pipe can be read only once, and Parquet is read in pieces."""
    with suppress(OSError):
        if path != STANDARD_INPUT and path.is_file() and (size := path.stat().st_size) <= _MOST_BYTES:
            return 0 if is_parquet(path) else size
    return 0
