"""What a call to `detect` settles once, for all of its series."""

from dataclasses import dataclass

from offbeat._core.arrays import Ints
from offbeat._core.budget import LOOKING_BACK, Budget
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.context.drivers.cells import DriverEncoding
from offbeat.detection.context.staging import Staged
from offbeat.detection.offline.forecasts import own_methods
from offbeat.detection.result.labels import Labels
from offbeat.io.readings import Readings
from offbeat.io.times.clock import Clock
from offbeat.preprocess import settings
from offbeat.preprocess.holidays import holiday_days
from offbeat.verdict import Method

_ANY_YEAR = 2000


@dataclass(frozen=True)
class Plan:
    options: Options
    method: Method
    named: Method | str | None
    """The method as the user gave it."""
    own_methods: dict[str, Method]
    """The method of each series, where it holds forecasts for that series' rows."""
    drivers: DriverEncoding | None
    clock: Clock
    budget: Budget
    shared_by: int
    """The number of series that have equal parts of the budget."""
    ignored: Ints
    labels: Labels
    channels: tuple[str, ...]
    column: str
    """The name of the column of values, if all series share one."""
    until: int | None
    """The tick up to which every series should have rows."""
    workers: int
    threads: int
    """The cores that a method may use for one series."""
    is_alone: bool
    """Whether there is one series, whose failure is then that of the call."""

    @property
    def is_built_in(self) -> bool:
        return not self.own_methods and getattr(self.method, "__module__", "").startswith("offbeat.")

    @classmethod
    def settle(
        cls, readings: Readings, options: Options, method: Method | str | None, workers: int, until: object
    ) -> "Plan":
        """Options that suit no series are refused here, rather than failing each series in turn."""
        clock = readings.clock
        budget = LOOKING_BACK if options.budget is None else Budget.parse(options.budget)
        finest_step = 1 if clock.kind == "time" else None
        budget.rows_per_event(finest_step, rows=1)
        settings.period_rows(options, finest_step)
        for name in ("min_duration", "horizon"):
            settings.length_ticks(options, name, clock, 1)
        settings.since_tick(options, clock, 0)
        if isinstance(options.reference, str):
            clock.tick(options.reference)
        if options.holidays:
            if clock.kind != "time":
                raise OffbeatError("holidays needs dates or timestamps, and these rows have none.")
            holiday_days(options.holidays, _ANY_YEAR)
        count = max(readings.series_count, 1)
        return cls(
            options,
            resolve_method(method),
            method,
            own_methods(method, readings),
            readings.drivers if isinstance(readings, Staged) else None,
            clock,
            budget,
            shared_by=count if options.budget_for == "all" else 1,
            ignored=settings.ignored_ranges(options, clock),
            labels=Labels.of_layout(readings.layout, joint=options.joint),
            channels=tuple(readings.channels),
            column=readings.layout.values[0] if len(readings.layout.values) == 1 else "",
            until=readings.common_end if until is None else clock.tick(until),
            workers=workers,
            threads=max(workers // count, 1),
            is_alone=count == 1 and not readings.failed,
        )


def resolve_method(method: Method | str | None) -> Method:
    """The method that was given or named, or the default. Each is imported only when it is wanted."""
    if isinstance(method, str):
        from offbeat import recipes

        return recipes.named(method)
    if method is None:
        from offbeat.detector.hindsight import judge

        return judge
    if not callable(method):
        raise OffbeatError(f"method must be a name, a Recipe or a function from a Task to a Verdict, not {method!r}.")
    return method
