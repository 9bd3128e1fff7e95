"""Any number of series, batch by batch, gathered into one Result."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing

from offbeat import progress
from offbeat.detection.context.totals import Totals
from offbeat.detection.offline.batch import Batch, Entries
from offbeat.detection.offline.job import Judged
from offbeat.detection.offline.plan import Plan
from offbeat.detection.offline.points import Points
from offbeat.detection.offline.single import Outcome
from offbeat.detection.offline.store import Store
from offbeat.detection.offline.tally import Tally
from offbeat.detection.offline.workers import WorkerPool
from offbeat.detection.result import Result
from offbeat.io.readings import Readings

_KEPT_ENTRIES, _KEPT_SERIES = 2_000_000, 4
"""Files drop their points by default once they have more of both."""

Started = tuple[Batch, Entries, Future[Judged]]


class Fleet:
    """One call to `detect`. `read` gives the batches of its input afresh each time, and the first settles the plan."""

    def __init__(self, read: Callable[[], Iterable[Readings]], settle: Callable[[Readings], Plan], cores: int) -> None:
        self._read = read
        self._settle = settle
        self._cores = cores
        self._plan: Plan | None = None

    def run(self, *, keep_points: bool | None, totals: Totals | None = None) -> Result:
        tally, store, entries = Tally(), Store(), 0
        kept: list[Batch] | None = []
        for batch in self._batches(tally.add):
            readings = batch.readings
            tally.add_input(readings)
            entries += len(readings.codes)
            is_large = entries > _KEPT_ENTRIES and readings.series_count > _KEPT_SERIES
            can_read_again = bool(readings.inputs)
            if keep_points and readings.positions is not None:
                store.add(batch)
            elif can_read_again and (is_large if keep_points is None else not keep_points):
                kept = None
            elif kept is not None:
                kept.append(batch)
            del batch, readings
        if kept is None:
            points = Points.recomputed(lambda only: self._batches(only=only), tally.inputs)
        else:
            points = Points(lambda only: kept or store.batches())
        assert self._plan is not None
        again = (lambda: [batch.readings for batch in kept]) if kept else self._read
        return tally.result(self._plan, points, kept[0] if kept else None, again, totals)

    def _batches(
        self, heard: Callable[[Outcome], None] = lambda outcome: None, only: Collection[str] | None = None
    ) -> Iterator[Batch]:
        """Each batch once it is judged. The next is begun meanwhile, so that no core waits for the last job of one."""
        done = 0
        with closing(WorkerPool(self._cores)) as pool:
            for step in _in_order(self._started(pool, only)):
                if isinstance(step, Batch):
                    yield step
                    continue
                batch, entries, future = step
                outcomes, rows = future.result()
                batch.fill(entries, rows)
                for outcome in outcomes:
                    heard(outcome)
                    done += 1
                    progress.report("series", done, batch.readings.series_count if only is None else len(only))

    def _started(self, pool: WorkerPool, only: Collection[str] | None) -> Iterator[Started | Batch]:
        """Each job as it starts, and each batch after its last job."""
        begun = 0
        for readings in self._read():
            self._plan = self._plan or self._settle(readings)
            batch, total = Batch(readings), readings.series_count if only is None else len(only)
            if not begun:
                progress.report("series", 0, total)
            for entries, job in batch.jobs(self._plan, begun, total, only):
                begun += len(job.names)
                yield batch, entries, pool.submit(job)
            yield batch
            del batch, readings


def _in_order(steps: Iterable[Started | Batch]) -> Iterator[Started | Batch]:
    """The same steps, each held back until it is done or there are no more to start."""
    waiting: deque[Started | Batch] = deque()
    for step in steps:
        waiting.append(step)
        while waiting and (isinstance(waiting[0], Batch) or waiting[0][-1].done()):
            yield waiting.popleft()
    yield from waiting
