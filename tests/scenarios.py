"""What people watch, each as a healthy series and its twin with faults that anyone would see in a plot."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import holidays
import numpy as np
import polars as pl

import offbeat

MODES = ("detect", "monitor", "joint-detect", "joint-monitor")
LIVE = ("monitor", "joint-monitor")


class Incident(NamedTuple):
    first: int
    last: int
    deadline: int
    """The last row on which an alarm is in time."""


@dataclass(frozen=True)
class Scenario:
    times: np.ndarray | None
    healthy: np.ndarray
    faulty: np.ndarray
    incidents: tuple[Incident, ...]
    options: dict = field(default_factory=dict)
    kind: str | None = None
    """The kind that an event must have to count, where only one is right."""


def table(mode, values, times=None, seed=0) -> pl.DataFrame:
    """The input of a mode. A joint one gets two channels of plain noise beside `value`."""
    columns = ({} if times is None else {"time": times}) | {"value": np.asarray(values, float)}
    if mode.startswith("joint"):
        noise = np.random.default_rng([seed, 1]).normal(500, 5, (len(values), 2))
        columns |= {"left": noise[:, 0], "right": noise[:, 1]}
    return pl.DataFrame(columns)


def run(mode, values, times=None, *, seed=0, **options) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events and the points of a series in one mode, with `start`, `end` and `raised` as row numbers."""
    data, joint = table(mode, values, times, seed), mode.startswith("joint")
    if mode in LIVE:
        result = offbeat.Monitor(joint=joint, **options).update(data)
    else:
        result = offbeat.detect(data, joint=joint, **options)
    events = result.events
    if times is not None:
        rows = {name: np.searchsorted(times, events[name].to_numpy()) for name in ("start", "end", "raised")}
        events = events.with_columns(**rows)
    return events, result.points


def clock(rows, step, unit, start="2025-01-06"):
    """Even times, by default from a Monday's midnight."""
    return (np.datetime64(start, unit) + np.arange(rows) * np.timedelta64(step, unit)).astype("datetime64[us]")


SCENARIOS: dict[str, Callable[[np.random.Generator], Scenario]] = {}


def _scenario(draw):
    SCENARIOS[draw.__name__] = draw
    return draw


def _with_faults(times, healthy, firsts, rows, fault, grace, **rest):
    """Passes `rows` rows from each of `firsts` through `fault`. An alarm may come `grace` rows after the first."""
    healthy = healthy.astype(float)
    faulty, firsts = healthy.copy(), np.atleast_1d(firsts).tolist()
    for first in firsts:
        faulty[first : first + rows] = fault(healthy[first : first + rows])
    incidents = tuple(Incident(first, first + rows - 1, first + grace) for first in firsts)
    return Scenario(times, healthy, faulty, incidents, **rest)


def _accumulated(rates, restarts=()):
    """The scenario as a counter of its values, which falls back to nothing at each restart."""
    totals = [rates.healthy.cumsum(), rates.faulty.cumsum()]
    for total in totals:
        for row in restarts:
            total[row:] -= total[row - 1]
    return Scenario(rates.times, *totals, rates.incidents)


def _scatter(rng, rows, share):
    return rng.lognormal(0, share, rows)


def _daytime(times):
    """0 at three in the morning and 1 at three in the afternoon."""
    hours = (times - times.astype("datetime64[D]")) / np.timedelta64(1, "h")
    return 0.5 - 0.5 * np.cos(2 * np.pi * (hours - 3) / 24)


def _weekends(times, factor):
    return np.where(np.is_busday(times.astype("datetime64[D]")), 1.0, factor)


def _states(rng, rows, levels, shortest, longest):
    """Stays of random length, each at another level than the one before."""
    stays = rows // shortest + 1
    order = rng.integers(1, len(levels), stays).cumsum() % len(levels)
    return np.repeat(np.asarray(levels, float)[order], rng.integers(shortest, longest + 1, stays))[:rows]


def _nightly_job(rng, days, rows, leeway):
    """Five-minute rows with a job that starts within `leeway` rows of 02:00: the idle load, and the job's."""
    starts = np.arange(days) * 288 + 24 + rng.integers(-leeway, leeway + 1, days)
    job = np.zeros(days * 288)
    for start in starts:
        job[start : start + rows] = rng.normal(60, 2, rows)
    return 10 * _scatter(rng, len(job), 0.08), job


# Growth and seasons


@_scenario
def growing_signups(rng):
    """Daily signups grow tenfold in two years. A broken form loses most of them for two days."""
    times = clock(730, 1, "D")
    signups = np.geomspace(200, 2000, 730) * _weekends(times, 0.7) * _scatter(rng, 730, 0.04)
    return _with_faults(times, signups, 7 * rng.integers(70, 100) + 1, 2, lambda v: 0.35 * v, 1)


@_scenario
def shop_traffic(rng):
    """The day, the week and the noise all multiply. One afternoon has the traffic of an early morning."""
    times = clock(35 * 96, 15, "m")
    visits = 900 * 12 ** _daytime(times) * _weekends(times, 1.5) * _scatter(rng, len(times), 0.06)
    return _with_faults(times, visits, 96 * rng.integers(28, 33) + 56, 8, lambda v: 0.3 * v, 2)


@_scenario
def gateway_outage(rng):
    """Requests by the minute, with bursts, fall to almost nothing for 40 minutes of a night."""
    times = clock(8 * 1440, 1, "m")
    bursts = np.exp(0.05 * rng.standard_t(5, len(times)))
    requests = (30_000 + 50_000 * _daytime(times)) * bursts
    return _with_faults(times, requests, 1440 * rng.integers(5, 8) + 200, 40, lambda v: 0.01 * v, 2)


# Counts and shares


@_scenario
def rare_errors(rng):
    """Most rows count no error. For half an hour there are about a dozen in each."""
    errors = rng.poisson(0.2, 4032)
    return _with_faults(clock(4032, 5, "m"), errors, rng.integers(2500, 3900), 6, lambda v: rng.poisson(12, 6), 2)


@_scenario
def hourly_orders(rng):
    """No orders is usual at night, but not for four hours of an afternoon."""
    times = clock(56 * 24, 1, "h")
    orders = rng.poisson(0.4 + 45 * _daytime(times) ** 2)
    return _with_faults(times, orders, 24 * rng.integers(35, 55) + 13, 4, np.zeros_like, 1)


@_scenario
def failure_share(rng):
    """One request in a thousand fails, and for an hour two in a hundred do."""
    share = rng.binomial(3000, 0.001, 4032) / 3000
    first = rng.integers(2500, 3900)
    return _with_faults(clock(4032, 5, "m"), share, first, 12, lambda v: rng.binomial(3000, 0.02, 12) / 3000, 2)


@_scenario
def availability(rng):
    """A percentage that is often exactly 100 loses two points for 40 minutes."""
    percent = 100 - rng.binomial(2000, 0.0005, 3024) / 20
    return _with_faults(clock(3024, 10, "m"), percent, rng.integers(1900, 2900), 4, lambda v: v - 2, 2)


# Machines


@_scenario
def compressor_at_half_load(rng):
    """A compressor is on or off at no fixed times. For half an hour it draws half its power."""
    power = _states(rng, 7200, [2, 40], 15, 70) + rng.normal(0, 0.4, 7200)
    return _with_faults(clock(7200, 1, "m"), power, rng.integers(4500, 7000), 30, lambda v: rng.normal(21, 0.4, 30), 10)


@_scenario
def fan_overspeed(rng):
    """A fan with three speeds runs above the highest, by less than the step between two."""
    speed = _states(rng, 4032, [600, 1200, 1800], 10, 60) + rng.normal(0, 12, 4032)
    return _with_faults(clock(4032, 5, "m"), speed, rng.integers(2500, 3900), 10, lambda v: rng.normal(2200, 12, 10), 3)


@_scenario
def pump_between_speeds(rng):
    """A pump with three speeds, logged without times, hangs between two of them."""
    flow = _states(rng, 5000, [20, 50, 90], 20, 80) + rng.normal(0, 0.8, 5000)
    return _with_faults(None, flow, rng.integers(3000, 4800), 40, lambda v: rng.normal(70, 0.8, 40), 12)


@_scenario
def reactor_batches(rng):
    """Batches heat, hold and cool, with pauses of any length. One sags in the middle of its hold."""
    batch = np.concatenate([np.linspace(25, 85, 15), np.full(40, 85.0), np.linspace(85, 25, 20)])
    parts = [np.concatenate([batch, np.full(pause, 25.0)]) for pause in rng.integers(10, 50, 50)]
    heat = np.concatenate(parts)
    heat += rng.normal(0, 0.5, len(heat))
    first = sum(map(len, parts[: rng.integers(32, 48)])) + 25
    return _with_faults(None, heat, first, 20, lambda v: v - 30 * np.hanning(22)[1:-1], 19)


# Jobs


@_scenario
def backup_at_noon(rng):
    """A backup of 15 minutes starts within 45 minutes of its time, and once also runs at noon."""
    idle, job = _nightly_job(rng, 28, 3, 9)
    return _with_faults(clock(len(job), 5, "m"), idle + job, 288 * rng.integers(20, 28) + 144, 3, lambda v: v + 60, 2)


@_scenario
def backup_did_not_run(rng):
    """The same backup is skipped, which is known only once its latest start has passed."""
    idle, job = _nightly_job(rng, 28, 3, 9)
    due = 288 * int(rng.integers(20, 27)) + 24
    ran = np.abs(np.arange(len(job)) - due) > 144
    return Scenario(clock(len(job), 5, "m"), idle + job, idle + job * ran, (Incident(due - 9, due + 11, due + 24),))


@_scenario
def export_did_not_run(rng):
    """An export of two hours starts within a quarter of an hour of its time, and is skipped once."""
    idle, job = _nightly_job(rng, 28, 24, 3)
    due = 288 * int(rng.integers(20, 27)) + 24
    ran = np.abs(np.arange(len(job)) - due) > 144
    return Scenario(clock(len(job), 5, "m"), idle + job, idle + job * ran, (Incident(due - 3, due + 26, due + 12),))


@_scenario
def uneven_job_did_not_run(rng):
    """A job of about half an hour, whose start, length and size all vary a little, is skipped once."""
    job = np.zeros((28, 288))
    for day, start in zip(job, 60 + rng.integers(4, size=28), strict=True):
        day[start : start + rng.integers(6, 9)] = rng.normal(50, 5)
    idle, night = 8 * _scatter(rng, job.size, 0.15), int(rng.integers(20, 27))
    ran, due = np.arange(job.size) // 288 != night, 288 * night + 60
    job = job.ravel()
    return Scenario(clock(len(job), 5, "m"), idle + job, idle + job * ran, (Incident(due, due + 11, due + 11),))


# The calendar


@_scenario
def missed_billing_day(rng):
    """Payments triple on the 15th of each month, and one month they do not."""
    times = clock(1096, 1, "D", "2022-01-01")
    billing = pl.Series(times).dt.day().to_numpy() == 15
    payments = 4000 * np.where(billing, 3, 1) * _scatter(rng, 1096, 0.05)
    return _with_faults(times, payments, rng.choice(np.flatnonzero(billing)[24:]), 1, lambda v: v / 3, 1)


@_scenario
def month_end_load_in_mid_month(rng):
    """Postings surge on each month's last day. The same surge in the middle of one is a double import."""
    times = clock(1096, 1, "D", "2022-01-01")
    tomorrow = pl.Series(times + np.timedelta64(1, "D")).dt.day().to_numpy()
    postings = 1500 * np.where(tomorrow == 1, 2.5, 1) * _scatter(rng, 1096, 0.05)
    return _with_faults(times, postings, rng.choice(np.flatnonzero(tomorrow == 13)[24:]), 1, lambda v: 2.5 * v, 0)


@_scenario
def grounded_on_a_holiday(rng):
    """Every holiday has a third fewer flights. One has none."""
    times = clock(1461, 1, "D", "2021-01-01")
    dates = np.array(sorted(holidays.country_holidays("US", years=range(2021, 2025))), "datetime64[us]")
    off = np.isin(times, dates)
    flights = np.round(950 * _weekends(times, 0.85) * np.where(off, 0.67, 1) * _scatter(rng, 1461, 0.02))
    first = rng.choice(np.flatnonzero(off)[-12:])
    return _with_faults(times, flights, first, 1, np.zeros_like, 0, options={"holidays": "US"})


# Creep. Each deadline is where the rise has reached about five times the noise.


def _creep(times, healthy, first, rise, grace):
    rows = len(healthy) - first
    return _with_faults(times, healthy, first, rows, lambda v: rise(v, np.arange(rows) / rows), grace, kind="change")


@_scenario
def bearing_wear(rng):
    """Vibration, logged without times, grows ever faster."""
    return _creep(None, rng.normal(2.4, 0.08, 4000), 2800, lambda v, age: v + 1.6 * age**2, 600)


@_scenario
def memory_leak(rng):
    """Memory that had followed the day's load climbs for five days."""
    times = clock(21 * 144, 10, "m")
    megabytes = 2000 + 150 * _daytime(times) + rng.normal(0, 15, len(times))
    return _creep(times, megabytes, 16 * 144, lambda v, age: v + 450 * age, 120)


@_scenario
def slow_latency(rng):
    """Hourly latency doubles over three weeks."""
    times = clock(63 * 24, 1, "h")
    milliseconds = (110 + 25 * _daytime(times)) * _scatter(rng, len(times), 0.05)
    return _creep(times, milliseconds, 42 * 24, lambda v, age: v * (1 + age), 144)


# Faults that repeat or last


@_scenario
def repeated_outages(rng):
    """After two quiet weeks, a link drops for a quarter of an hour 16 times in four days."""
    times = clock(19 * 288, 5, "m")
    megabits = (400 + 300 * _daytime(times)) * _scatter(rng, len(times), 0.04)
    return _with_faults(times, megabits, 14 * 288 + 72 * np.arange(16) + rng.integers(0, 50, 16), 3, np.zeros_like, 2)


@_scenario
def same_fault_six_days_running(rng):
    """After three quiet weeks, a queue backs up at ten on six mornings in a row."""
    times = clock(28 * 144, 10, "m")
    waiting = (40 + 30 * _daytime(times)) * _scatter(rng, len(times), 0.06)
    return _with_faults(times, waiting, 144 * np.arange(21, 27) + 60, 4, lambda v: 3 * v, 2)


@_scenario
def frozen_sensor(rng):
    """A thermometer repeats an ordinary reading to the end."""
    times = clock(4032, 5, "m")
    degrees = np.round(19 + 3 * _daytime(times) + rng.normal(0, 0.25, 4032), 2)
    first = int(rng.integers(3200, 3600))
    return _with_faults(times, degrees, first, 4032 - first, lambda v: v[0], 24)


# The newest row, and short series


@_scenario
def yesterdays_revenue(rng):
    """The newest of four months of days is less than half of what it should be."""
    times = clock(122, 1, "D")
    revenue = 52_000 * _weekends(times, 0.6) * _scatter(rng, 122, 0.04)
    return _with_faults(times, revenue, 121, 1, lambda v: 0.4 * v, 0)


@_scenario
def monthly_sales(rng):
    """Four years of growing sales that peak each December, and a summer month that loses half."""
    season = np.tile([0.85, 0.85, 0.95, 1, 1, 1, 0.95, 0.95, 1, 1.05, 1.15, 1.4], 4)
    sales = np.geomspace(800, 1100, 48) * season * _scatter(rng, 48, 0.02)
    return _with_faults(clock(48, 1, "M", "2021-01"), sales, rng.integers(40, 45), 1, lambda v: 0.5 * v, 0)


@_scenario
def quarterly_costs(rng):
    """Seven years of quarters, one of which is booked twice."""
    costs = np.linspace(300, 360, 28) * np.tile([0.95, 1, 0.97, 1.1], 7) * _scatter(rng, 28, 0.015)
    return _with_faults(clock(28, 3, "M", "2018-01"), costs, rng.integers(20, 27), 1, lambda v: 2 * v, 0)


# Counters


@_scenario
def stalled_request_counter(rng):
    """A counter whose process restarts now and then stands still for four hours of a day."""
    times = clock(7 * 288, 5, "m")
    requests = rng.poisson(600 + 600 * _daytime(times))
    rates = _with_faults(times, requests, 288 * rng.integers(4, 6) + 150, 48, np.zeros_like, 3)
    return _accumulated(rates, restarts=np.array([300, 800, 1800]) + rng.integers(0, 100, 3))


@_scenario
def burst_pipe_on_a_meter(rng):
    """A water meter that is read each hour runs ten times as fast for half a day."""
    times = clock(28 * 24, 1, "h")
    used = (0.2 + 0.4 * _daytime(times)) * _scatter(rng, len(times), 0.15)
    return _accumulated(_with_faults(times, used, rng.integers(450, 620), 12, lambda v: v + 4, 2))
