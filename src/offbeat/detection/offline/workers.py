"""The threads and worker processes that share the series of a fleet.

Kernels release the GIL, so threads suit long series. A short series spends most of its time in Python, where
threads only hinder each other, so a fleet that will take a while gets worker processes too. This process carries on
while they start, and without them if they cannot.
"""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue

from offbeat.detection.offline.job import Job, Judged
from offbeat.verdict import THREAD_ROWS

_PROCESS_ROWS = 500_000
"""Series longer than this gain nothing more from processes."""
_SECONDS_PER_PROCESS = 0.5
"""The work that must remain for each new worker process, which takes nearly that long to start."""
_SECONDS_PER_IDLE_PROCESS = 0.03
"""The same for a worker process that an earlier call has left waiting."""
_TIMED_JOBS = 3
"""The latest jobs from which the seconds per series are estimated."""
_WARM_UP_ROWS = 5_000
_IDLE_SECONDS = 10
_ORPHAN_SECONDS = 0.1
_OBJECTS_PER_COLLECTION = 100_000
"""A worker process would otherwise spend a quarter of its start searching the libraries that it imports for garbage."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


def _warm_up(job: Job) -> None:
    """Make a worker process import what it needs and load its kernels, before any real job waits on it."""
    job.judge()
    # loky collects garbage every second, and would walk all of Numba's objects each time.
    gc.freeze()


class WorkerPool:
    """Runs jobs on at most `size` cores. A job waits for a slot: 0 is here, and slot n moves to process n."""

    _idle = (0, 0.0)
    """How many worker processes the last pool left waiting, and until when."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = ThreadPoolExecutor(2 * size - 1, thread_name_prefix="offbeat")
        self._slots: SimpleQueue[int] = SimpleQueue()
        self._slots.put(0)
        self._is_threaded = False
        self._may_start = True
        self._processes: Executor | None = None
        self._ready = 0
        self._series_seconds: deque[float] = deque(maxlen=_TIMED_JOBS)

    def submit(self, job: Job) -> Future[Judged]:
        """Wait for a slot, and start the job on it."""
        if self._size == 1 or job.plan.is_alone:
            done: Future[Judged] = Future()
            done.set_result(job.judge())
            return done
        rows_each = len(job.ticks) / len(job.names)
        if self._processes is None and not self._is_threaded and rows_each >= THREAD_ROWS:
            self._is_threaded = True
            for slot in range(1, self._size):
                self._slots.put(slot)
        future = self._threads.submit(self._run, job, self._slots.get())
        # A user's own method may keep state, which would stay behind in a worker process.
        if self._may_start and rows_each <= _PROCESS_ROWS and job.plan.is_built_in and (wanted := self._wanted(job)):
            self._start_processes(wanted, job.sample(_WARM_UP_ROWS))
        return future

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        if self._ready:
            WorkerPool._idle = self._ready, time.monotonic() + _IDLE_SECONDS

    def _run(self, job: Job, slot: int) -> Judged:
        began = time.perf_counter()
        try:
            if self._processes and 0 < slot <= self._ready:
                with suppress(Exception):  # A worker process that died leaves its job to this process.
                    return self._processes.submit(job.judge).result()
            return job.judge()
        finally:
            self._series_seconds.append((time.perf_counter() - began) / len(job.names))
            self._slots.put(slot)

    def _wanted(self, job: Job) -> int:
        """The worker processes that the rest of the fleet is worth."""
        # The first jobs also load or compile the kernels, so one slow job proves nothing.
        if len(timings := list(self._series_seconds)) < _TIMED_JOBS:
            return 0
        seconds = min(timings) * job.remaining
        idle, until = WorkerPool._idle
        at_hand = idle if time.monotonic() < until and seconds >= _SECONDS_PER_IDLE_PROCESS else 0
        return min(max(int(seconds / _SECONDS_PER_PROCESS), at_hand), self._size - 1)

    def _start_processes(self, wanted: int, sample: Job) -> None:
        """Call from the user's thread: loky keeps one pool for each thread, and a later call can then reuse it."""
        from loky import get_reusable_executor

        self._may_start = False
        # Some processes, such as those of a multiprocessing pool, may have no children.
        with suppress(Exception), _quiet_children():
            self._processes = processes = get_reusable_executor(
                wanted,
                timeout=_IDLE_SECONDS,
                env=_ONE_THREAD,
                initializer=_prepare,
                initargs=(os.getpid(),),
            )
            for _ in range(wanted):
                processes.submit(_warm_up, sample).add_done_callback(self._add_slots)

    def _add_slots(self, warm_up: Future[None]) -> None:
        if warm_up.exception() is None:
            self._ready += 1
            # Two slots, so that a worker process's next job is already there when it finishes one.
            for _ in range(1 if self._is_threaded else 2):
                self._slots.put(self._ready)
