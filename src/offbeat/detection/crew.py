"""The threads and helper processes that share the series of a fleet.

Kernels release the GIL, so threads suit long series. A short series spends most of its time in Python, where
threads only hinder each other, so a fleet that will take a while gets helper processes too. This process carries on
while they start, and without them if they cannot.
"""

import gc
import os
import time
from collections import deque
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from offbeat.detection.job import Job, Judged
from offbeat.verdict import THREAD_ROWS

_HELPER_ROWS = 500_000
"""Series longer than this gain nothing more from processes."""
_SECONDS_PER_HELPER = 0.5
"""The work that must remain for each new helper, which takes nearly that long to start."""
_SECONDS_PER_IDLE_HELPER = 0.03
"""The same for a helper that an earlier call has left waiting."""
_PACES = 3
"""The latest jobs from which the seconds per series are estimated."""
_REHEARSAL_ROWS = 5_000
_IDLE_SECONDS = 10
_OBJECTS_PER_COLLECTION = 100_000
"""A helper would otherwise spend a quarter of its start searching the libraries that it imports for garbage."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _rehearse(job: Job) -> None:
    """Make a helper import what it needs and load its kernels, before any real job waits on it."""
    job.judge()
    # loky collects garbage every second, and would walk all of Numba's objects each time.
    gc.freeze()


class Crew:
    """Runs jobs on at most `size` cores. A job waits for a seat: 0 is here, and seat n moves to the nth helper."""

    _idle = (0, 0.0)
    """How many helpers the last crew left waiting, and until when."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = ThreadPoolExecutor(2 * size - 1, thread_name_prefix="offbeat")
        self._seats: SimpleQueue[int] = SimpleQueue()
        self._seats.put(0)
        self._is_threaded = False
        self._may_hire = True
        self._helpers: Executor | None = None
        self._ready = 0
        self._paces: deque[float] = deque(maxlen=_PACES)

    def submit(self, job: Job) -> Future[Judged]:
        """Wait for a seat, and start the job on it."""
        if self._size == 1 or job.plan.is_alone:
            done: Future[Judged] = Future()
            done.set_result(job.judge())
            return done
        rows_each = len(job.ticks) / len(job.names)
        if self._helpers is None and not self._is_threaded and rows_each >= THREAD_ROWS:
            self._is_threaded = True
            for seat in range(1, self._size):
                self._seats.put(seat)
        future = self._threads.submit(self._run, job, self._seats.get())
        # A user's own method may keep state, which would stay behind in a helper.
        if self._may_hire and rows_each <= _HELPER_ROWS and job.plan.is_built_in and (wanted := self._wanted(job)):
            self._hire(wanted, job.sample(_REHEARSAL_ROWS))
        return future

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        if self._ready:
            Crew._idle = self._ready, time.monotonic() + _IDLE_SECONDS

    def _run(self, job: Job, seat: int) -> Judged:
        began = time.perf_counter()
        try:
            if self._helpers and 0 < seat <= self._ready:
                with suppress(Exception):  # A helper that died leaves its job to this process.
                    return self._helpers.submit(job.judge).result()
            return job.judge()
        finally:
            self._paces.append((time.perf_counter() - began) / len(job.names))
            self._seats.put(seat)

    def _wanted(self, job: Job) -> int:
        """The helpers that the rest of the fleet is worth."""
        # The first jobs also load or compile the kernels, so one slow job proves nothing.
        if len(paces := list(self._paces)) < _PACES:
            return 0
        seconds = min(paces) * job.remaining
        idle, until = Crew._idle
        at_hand = idle if time.monotonic() < until and seconds >= _SECONDS_PER_IDLE_HELPER else 0
        return min(max(int(seconds / _SECONDS_PER_HELPER), at_hand), self._size - 1)

    def _hire(self, wanted: int, rehearsal: Job) -> None:
        """Call from the user's thread: loky keeps one pool for each thread, and a later call can then reuse it."""
        from loky import get_reusable_executor

        self._may_hire = False
        with suppress(Exception):  # Some processes, such as those of a multiprocessing pool, may have no children.
            self._helpers = helpers = get_reusable_executor(
                wanted,
                timeout=_IDLE_SECONDS,
                env=_ONE_THREAD,
                initializer=gc.set_threshold,
                initargs=(_OBJECTS_PER_COLLECTION,),
            )
            for _ in range(wanted):
                helpers.submit(_rehearse, rehearsal).add_done_callback(self._welcome)

    def _welcome(self, rehearsal: Future[None]) -> None:
        if rehearsal.exception() is None:
            self._ready += 1
            # Two seats, so that a helper's next job is already there when it finishes one.
            for _ in range(1 if self._is_threaded else 2):
                self._seats.put(self._ready)
