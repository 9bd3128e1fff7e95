"""Any number of series, batch by batch, gathered into one Result."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing

from offbeat import progress
from offbeat._core.workers import Pool, ProcessPool, ThreadPool, in_order
from offbeat.detection.context.totals import Totals
from offbeat.detection.offline.batch import LEAST_COST_ROWS, Batch, Positions
from offbeat.detection.offline.builder import ResultBuilder
from offbeat.detection.offline.job import JobResult
from offbeat.detection.offline.plan import Plan
from offbeat.detection.offline.point_spill import PointSpill
from offbeat.detection.offline.points import Points
from offbeat.detection.offline.single import SeriesResult
from offbeat.detection.result import Result
from offbeat.io.readings import Readings
from offbeat.verdict import THREAD_ROWS

_KEPT_ENTRIES, _KEPT_SERIES = 2_000_000, 4
"""Files drop their points by default once they have more of both."""
_PROCESS_ROWS = 20_000
"""Longer series spend so little of their time in Python that threads do as well as processes."""
_ROWS_PER_PROCESS = 100_000
"""The default detector judges about this many rows while a worker process starts."""

Submitted = tuple[tuple[Batch, Positions], Future[JobResult | None]]


class FleetRun:
    """One call to `detect`. `read` gives the batches of its input afresh each time, and the first settles the plan."""

    def __init__(self, read: Callable[[], Iterable[Readings]], settle: Callable[[Readings], Plan]) -> None:
        self._read = read
        self._settle = settle
        self._plan: Plan | None = None

    def run(self, *, keep_points: bool | None, totals: Totals | None = None) -> Result:
        builder, spill, entries = ResultBuilder(), PointSpill(), 0
        kept: list[Batch] | None = []
        for batch in self._batches(builder.add):
            readings = batch.readings
            builder.add_input(readings)
            entries += len(readings.codes)
            is_large = entries > _KEPT_ENTRIES and readings.series_count > _KEPT_SERIES
            can_read_again = bool(readings.inputs)
            if keep_points and readings.positions is not None:
                spill.add(batch)
            elif can_read_again and (is_large if keep_points is None else not keep_points):
                kept = None
            elif kept is not None:
                kept.append(batch)
            del batch, readings
        if kept is None:
            points = Points.recomputed(lambda only: self._batches(only=only), builder.inputs)
        else:
            points = Points(lambda only: kept or spill.batches())
        assert self._plan is not None
        again = (lambda: [batch.readings for batch in kept]) if kept else self._read
        return builder.result(self._plan, points, kept[0] if kept else None, again, totals)

    def _batches(
        self, heard: Callable[[SeriesResult], None] = lambda outcome: None, only: Collection[str] | None = None
    ) -> Iterator[Batch]:
        """Each batch once it is judged. The next is begun meanwhile, so that no core waits for the last job of one."""
        done = 0
        with ExitStack() as cleanup:
            for (batch, entries), judged in in_order(self._submitted(cleanup, only)):
                if judged is None:
                    yield batch
                    continue
                batch.fill(entries, judged.rows)
                for outcome in judged.outcomes:
                    heard(outcome)
                    done += 1
                    progress.report("series", done, batch.readings.series_count if only is None else len(only))

    def _submitted(self, cleanup: ExitStack, only: Collection[str] | None) -> Iterator[Submitted]:
        """Each job as it is submitted. A result of None follows the last job of each batch."""
        begun, pool = 0, None
        for readings in self._read():
            self._plan = self._plan or self._settle(readings)
            batch, total = Batch(readings), readings.series_count if only is None else len(only)
            if pool is None:
                pool = cleanup.enter_context(closing(_pool(self._plan, readings, total)))
                progress.report("series", 0, total)
            for entries, job in batch.jobs(self._plan, begun, total, only):
                begun += len(job.names)
                yield (batch, entries), pool.submit(job.judge)
            yield (batch, slice(0)), Pool().submit(lambda: None)
            del batch, readings


def _pool(plan: Plan, first: Readings, series: int) -> Pool:
    """Kernels release the GIL, so threads suit long series. A short one spends most of its time in Python."""
    if plan.workers == 1 or series <= 1:
        return Pool()
    rows = len(first.codes) // max(len(first.names), 1)
    processes = min(plan.workers - 1, series * max(rows, LEAST_COST_ROWS) // _ROWS_PER_PROCESS)
    # A user's own method may keep state, which would stay behind in a worker process.
    if processes and rows < _PROCESS_ROWS and plan.is_built_in:
        return ProcessPool(processes)
    return ThreadPool(plan.workers) if rows >= THREAD_ROWS else Pool()
