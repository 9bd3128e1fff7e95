"""How the threads that wait for input hand their work to the one that judges."""

import queue
import threading
from collections.abc import Callable, Iterator
from functools import partial

Work = Callable[[], None]
FIRST_DELAY, LONGEST_DELAY = 0.5, 30.0


def retry_delays() -> Iterator[float]:
    """The seconds to wait after each failure in a row."""
    delay = FIRST_DELAY
    while True:
        yield delay
        delay = min(2 * delay, LONGEST_DELAY)


class Inbox:
    """It holds one piece of work, so a source that is ahead waits instead of filling the memory."""

    def __init__(self, stopping: threading.Event | None = None) -> None:
        self.stopping = stopping or threading.Event()
        self.running = 0
        """The sources that have not ended."""
        self._queue: queue.Queue[Work] = queue.Queue(maxsize=1)

    @property
    def has_work(self) -> bool:
        return not self._queue.empty()

    def put(self, work: Work) -> None:
        self._queue.put(work)

    def get(self, timeout: float) -> Work | None:
        try:
            return self._queue.get(timeout=timeout)
        except queue.Empty:
            return None

    def start(self, task: Work, *, is_source: bool = False) -> None:
        """Run a task on a thread. If it fails, so does the service: it must not go on half dead."""

        def run() -> None:
            try:
                task()
            except Exception as error:
                self.put(partial(_raise, error))
            if is_source:
                self.put(self._count_ended)

        self.running += is_source
        threading.Thread(target=run, daemon=True).start()

    def _count_ended(self) -> None:
        self.running -= 1


def _raise(error: Exception) -> None:
    raise error
