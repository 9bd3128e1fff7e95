"""Pools that share tasks among the cores: threads for work in compiled code, and processes for work in Python."""

import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from offbeat._core.errors import OffbeatError

Key = TypeVar("Key")
Value = TypeVar("Value")

_TASKS_PER_PROCESS = 3
"""One runs, and the others keep the worker busy while the caller runs a task of its own."""
_IDLE_SECONDS = 10
_ORPHAN_SECONDS = 0.1
_OBJECTS_PER_COLLECTION = 100_000
"""A worker process would otherwise spend a quarter of its start searching the libraries that it imports for garbage."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Runs each task at once, in the calling thread."""

    def submit(self, task: Callable[[], Value]) -> Future[Value]:
        done: Future[Value] = Future()
        done.set_result(task())
        return done

    def close(self) -> None:
        """Let its threads go. Worker processes stay for a while, for the next call."""


class ThreadPool(Pool):
    """`submit` waits for a free thread, so that tasks and their data do not pile up."""

    def __init__(self, threads: int) -> None:
        self._size = threads
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix="offbeat")
        self._running: set[Future[Any]] = set()

    def submit(self, task: Callable[[], Value]) -> Future[Value]:
        if len(self._running) >= self._size:
            self._running = wait(self._running, return_when=FIRST_COMPLETED).not_done
        self._running.add(future := self._executor.submit(task))
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)


class ProcessPool(Pool):
    """A task goes to a worker process if one has room, and otherwise runs in the caller.

    The caller runs the first task, which compiles the kernels once for all. Each worker then repeats that task to load
    its libraries, and takes no other before. So the caller never waits for a worker to start.
    """

    def __init__(self, processes: int) -> None:
        self._size = processes
        self._executor: Executor | None = None
        self._warm_ups: list[Future[None]] = []
        self._running: list[Future[Any]] = []

    def submit(self, task: Callable[[], Value]) -> Future[Value]:
        self._running = [future for future in self._running if not future.done()]
        if self._executor and len(self._running) < _TASKS_PER_PROCESS * self._ready():
            with _reporting_deaths():
                self._running.append(future := self._executor.submit(task))
            return future
        done = super().submit(task)
        if self._size and not self._executor:
            self._start(task)
        return done

    def _start(self, task: Callable[[], Any]) -> None:
        from multiprocessing import current_process

        from loky import get_reusable_executor

        if current_process().daemon:  # A worker of a multiprocessing pool may have no children.
            self._size = 0
            return
        try:
            with _quiet_children():
                self._executor = get_reusable_executor(
                    self._size, timeout=_IDLE_SECONDS, env=_ONE_THREAD, initializer=_prepare, initargs=(os.getpid(),)
                )
                self._warm_ups = [self._executor.submit(_warm_up, task) for _ in range(self._size)]
        except (OSError, NotImplementedError, RuntimeError) as error:  # such as a host without semaphores
            self._do_without(error)

    def _ready(self) -> int:
        """The number of workers that have started."""
        done = [future for future in self._warm_ups if future.done()]
        if error := next(filter(None, (future.exception() for future in done)), None):
            self._do_without(error)
        return min(len(done), self._size)

    def _do_without(self, error: BaseException) -> None:
        self._size, self._executor = 0, None
        message = f"offbeat's worker processes could not start, so it goes on with one core: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def in_order(submitted: Iterable[tuple[Key, Future[Value]]]) -> Iterator[tuple[Key, Value]]:
    """Each key with its task's result. While the next in turn is not done, further tasks are submitted."""
    waiting: deque[tuple[Key, Future[Value]]] = deque()

    def first() -> tuple[Key, Value]:
        key, future = waiting.popleft()
        with _reporting_deaths():
            return key, future.result()

    for each in submitted:
        waiting.append(each)
        while waiting and waiting[0][1].done():
            yield first()
    while waiting:
        yield first()


@contextmanager
def _reporting_deaths() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise OffbeatError(
            "A worker process was killed, perhaps for lack of memory; set workers (--workers) lower."
        ) from error


@contextmanager
def _quiet_children() -> Iterator[None]:
    """Processes that start here say nothing when the run is stopped.

    A worker would print a traceback for a Ctrl-C that comes before `_prepare`, and loky's tracker a warning as it
    tidies up after a killed run.
    """
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as loky_tracker

    with ExitStack() as undo:
        sys.warnoptions.append("ignore:resource_tracker")
        undo.callback(sys.warnoptions.pop)
        if hasattr(signal, "pthread_sigmask"):
            for tracker in (loky_tracker, resource_tracker):  # Starting one later would lift the mask.
                tracker.ensure_running()
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _prepare(parent: int) -> None:
    """Make a worker process leave Ctrl-C to its parent, and end with it, even if that is killed."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(_ORPHAN_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    threading.Thread(target=follow, daemon=True).start()


def _warm_up(task: Callable[[], Any]) -> None:
    task()
    # loky collects garbage every second, and would walk all of Numba's objects each time.
    gc.freeze()
