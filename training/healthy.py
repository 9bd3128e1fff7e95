"""Series in which nothing is wrong, however untidy they are. A new kind of normal behaviour belongs here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel
from offbeat._core.durations import DAY, MINUTE, MONTH, WEEK
from training.draws import Draws, along, standard


@dataclass(frozen=True)
class Healthy:
    values: Floats
    step: float | None = None
    """In microseconds, if the rows have times."""
    cycle: float = 0.0
    """The rows of its main cycle, if it has one."""
    quantum: float = 0.0
    """What its values are rounded to."""
    kind: Literal["metric", "machine", "wave"] = "metric"
    """Which faults it can have."""
    is_untidy: bool = False
    """Whether it has excursions of all sizes, of which its owner would want the very largest told."""


def _step(draws: Draws, rows: int) -> int:
    """One at which so many rows span from a few days to most of a year."""
    odds = {1: 2.0, 2: 0.3, 5: 4.0, 10: 0.7, 15: 1.0, 30: 1.0, 60: 3.0}
    return MINUTE * draws.one_of(
        {minutes: share if 3 < rows * minutes / 1440 < 300 else 1e-3 for minutes, share in odds.items()}
    )


def _daily(draws: Draws, rows: int, day: float, unsteady: float) -> Floats:
    """From about 0 to 1. Weekends may differ, and an `unsteady` day also in its size, its timing and its shape."""
    days = np.arange(rows) / day
    phase = days + unsteady * 0.05 * draws.drift(rows, day)
    load = along(draws.profile(), phase)
    if draws.chance(0.45):
        is_weekend = (days.astype(int) + draws.rng.integers(7)) % 7 >= 5
        weekend = gaussian_filter1d(1.0 * is_weekend, draws.scale(0.01, 0.1 * day))
        other = draws.between(0, 0.5) * draws.chance(0.5)
        load += weekend * (
            draws.between(0.2, 1.2) * ((1 - other) * load + other * along(draws.profile(), phase)) - load
        )
    return load * np.exp(unsteady * draws.wander(rows, day * draws.scale(0.2, 3)))


def textbook(draws: Draws, rows: int) -> Healthy:
    """Plain noise, perhaps on a steady season and a trend."""
    step = _step(draws, rows)
    values, cycle = draws.noise(rows), 0.0
    if draws.chance(0.6):
        cycle = DAY / step if draws.chance(0.8) else draws.scale(6, rows / 8)
        values += draws.scale(1, 60) * _daily(draws, rows, cycle, 0.0)
    values += draws.chance(0.25) * draws.sign() * draws.scale(1, 100) * np.arange(rows) / rows
    if draws.chance(0.12):
        rates = draws.scale(0.02, 5) * np.exp(draws.chance(0.4) * (cycle > 0) * 0.5 * standard(values))
        return Healthy(draws.rng.poisson(rates).astype(float), step if draws.chance(0.7) else None, cycle, 1.0)
    values += draws.chance(0.85) * (draws.scale(3, 500) - values.min())
    quantum = draws.chance(0.15) * draws.scale(0.3, 3)
    return Healthy(values, step if draws.chance(0.7) else None, cycle, quantum)


def service(draws: Draws, rows: int) -> Healthy:
    """Traffic, latency or load, with the bursts, jobs and small shifts that nobody would call an incident."""
    step, cycle, level = _step(draws, rows), 0.0, np.ones(rows)
    if draws.chance(0.75):
        cycle, depth = DAY / step, draws.between(0.1, 1.0)
        level = 1.02 - depth + depth * _daily(draws, rows, cycle, draws.scale(0.01, 0.25))
    spread = draws.scale(0.008, 0.6)
    level = level * np.exp(draws.scale(0.003, 0.2) * draws.wander(rows, draws.scale(10, rows)))
    level *= np.exp(draws.chance(0.15) * draws.rng.normal(0, 0.5) * np.arange(rows) / rows)
    if draws.chance(0.2):  # releases
        shifts = (draws.rng.random(rows) < draws.scale(6, 60) / rows) * draws.rng.laplace(size=rows)
        level *= np.exp(lfilter([draws.scale(0.2, 2) * min(spread, 0.05)], [1, draws.scale(1e-4, 0.02) - 1], shifts))
    noise = spread * draws.noise(rows)
    values = (
        level * np.exp(noise.clip(-4, 2.5))
        if draws.chance(0.65)
        else level + noise * level ** draws.between(0, 0.6) / 2
    )
    for _ in range(draws.one_of({0: 4, 1: 4.5, 2: 1.5})):
        bursts = spread * draws.scale(3, 25) * draws.bursts(rows, draws.scale(12, min(500, rows / 12)))
        values = values * np.exp(-bursts / 2) if draws.chance(0.25) else values + bursts * level ** draws.between(0, 1)
    if draws.chance(0.2):
        period = DAY / step / draws.one_of({1: 3, 4: 0.5, 24: 2})
        values += (period >= 4) * spread * draws.scale(4, 100) * draws.jobs(rows, max(period, 4))
    values, quantum = values.clip(0), 0.0
    form = draws.one_of({"plain": 6, "counts": 2, "share": 0.6, "percent": 0.7, "rounded": 0.6, "queue": 0.5})
    if form == "counts":
        values, quantum = draws.rng.poisson(values * draws.scale(0.02, 300)).astype(float), 1.0
    elif form == "share":
        tries = 1 + draws.rng.poisson(draws.scale(1e3, 1e5) * level)
        values = draws.rng.binomial(tries, (values * draws.scale(1e-4, 0.02)).clip(0, 1)) / tries
        values = 100 - 100 * values if draws.chance(0.3) else values
    elif form == "percent":
        values = np.minimum(values / np.quantile(values, draws.between(0.6, 1.0)).clip(1e-9), 1.0) * 100
    elif form == "queue":
        backlog = np.cumsum(values / np.quantile(values, draws.between(0.95, 0.999)).clip(1e-9) - 1)
        values, quantum = draws.scale(20, 2000) * (backlog - np.minimum.accumulate(backlog)), 1.0
    elif form == "rounded":
        quantum = spread * draws.scale(0.2, 3)
    return Healthy(values, step if draws.chance(0.7) else None, cycle, quantum, is_untidy=True)


def rare_failures(draws: Draws, rows: int) -> Healthy:
    """The share of tries that fail, where few do. At a quiet hour, two or three by chance tower over the rest."""
    step, depth = _step(draws, rows), draws.between(0.2, 0.95)
    load = draws.scale(100, 1e5) * (1 - depth + depth * _daily(draws, rows, DAY / step, draws.scale(0.01, 0.2)).clip(0))
    tries = 1 + draws.rng.poisson(load)
    shares = draws.rng.binomial(tries, min(draws.scale(0.03, 60) / load.mean(), 0.2)) / tries
    return Healthy(100 - 100 * shares if draws.chance(0.2) else shares, step, DAY / step)


def idle(draws: Draws, rows: int) -> Healthy:
    """Next to nothing for most of the time, between bursts of work."""
    step = _step(draws, rows)
    floor = draws.chance(0.6) * draws.scale(0.002, 0.3) * np.exp(draws.scale(0.02, 0.6) * draws.noise(rows).clip(-5, 5))
    work, cycle = draws.bursts(rows, draws.scale(8, min(300, rows / 12))), 0.0
    if draws.chance(0.3):
        cycle = DAY / step if draws.chance(0.7) else draws.scale(10, rows / 10)
        work = draws.jobs(rows, cycle)
    return Healthy(floor + work * draws.chance(0.85), step if draws.chance(0.7) else None, cycle, is_untidy=True)


def machine(draws: Draws, rows: int) -> Healthy:
    """It switches between levels, runs batches, fills and empties, or queues."""
    stay, form = (
        draws.scale(5, min(rows / 25, 400)),
        draws.one_of({"levels": 4, "batches": 2, "sawtooth": 1.3, "queue": 0.8}),
    )
    states, stays = draws.count(2, 5) + 2 * (form == "batches"), int(8 * rows / stay) + 8
    is_ordered = form == "batches" or draws.chance(0.4)
    order = (np.arange(stays) if is_ordered else draws.rng.integers(1, states, stays).cumsum()) % states
    lengths = stay * draws.rng.uniform(0.4, 1.6, states)[order] * draws.rng.lognormal(0, draws.scale(0.01, 0.7), stays)
    ends, levels = np.ceil(lengths).cumsum(), draws.rng.permutation(np.append(0, draws.rng.uniform(0.2, 1, states - 1)))
    which, loudness = ends.searchsorted(np.arange(rows)).clip(0, stays - 1), np.ones(rows)
    if form == "levels":
        values = (levels[order] * draws.rng.lognormal(0, draws.chance(0.4) * draws.scale(0.01, 0.2), stays))[which]
        lag = draws.scale(1, stay / 2) if draws.chance(0.4) else 1.0
        values = lfilter([1 / lag], [1, 1 / lag - 1], values - values[0]) + values[0]
        loudness = draws.rng.lognormal(0, 0.7, states)[order][which]
    elif form == "batches":
        values = np.interp(np.arange(rows), ends, levels[order // 2 * 2])
    elif form == "sawtooth":
        pace = 1 + draws.between(0, 1) * draws.drift(rows, stay * draws.scale(2, 20)).clip(-0.9, 2)
        values = draws.sign(0.8) * (np.cumsum(pace * draws.rng.gamma(4, 0.25, rows)) / stay % 1) + 1
    else:
        backlog = np.cumsum(draws.noise(rows) - draws.scale(0.3, 2))
        return Healthy(5 * (backlog - np.minimum.accumulate(backlog)), _step(draws, rows), quantum=1.0)
    values = values + draws.scale(0.02, 3) + draws.chance(0.9) * draws.scale(0.002, 0.08) * loudness * draws.noise(rows)
    return Healthy(values, _step(draws, rows) if draws.chance(0.5) else None, kind="machine")


def business(draws: Draws, rows: int) -> Healthy:
    """Sales or visits by the day, the week, the month or the quarter."""
    step = draws.one_of({DAY: 3, WEEK: 0.6 * (rows < 900), MONTH: 3 * (rows < 600), 3 * MONTH: 1.5 * (rows < 150)})
    cycle, number = {DAY: 7, WEEK: 52, MONTH: 12, 3 * MONTH: 4}[step], np.arange(rows)
    spread = draws.scale(0.008, 0.3)
    season = (
        draws.rng.normal(size=cycle)
        if cycle < 52 and draws.chance(0.5)
        else standard(along(draws.profile(), np.arange(cycle) / cycle))
    )
    if cycle == 7 and draws.chance(0.6):
        season = 0.2 * season + 2 * draws.sign(0.25) * ((np.arange(7) + draws.rng.integers(7)) % 7 > 4)
    season = draws.chance(0.8) * draws.scale(0.02, 0.5) * season[number % cycle]
    logs = season * (1 + draws.scale(0.01, 0.3) * draws.drift(rows, cycle * draws.scale(2, 10)))
    logs += draws.chance(0.6) * draws.rng.normal(0.3, 0.7) * number / rows
    logs += spread * draws.scale(0.1, 6) * draws.wander(rows, draws.scale(4, rows))
    logs += (
        spread
        * draws.scale(0.15, 1)
        * draws.noise(rows)
        * draws.rng.lognormal(0, draws.between(0, 0.4), cycle)[number % cycle]
    )
    if step == DAY:
        logs += draws.chance(0.5) * draws.scale(0.03, 0.8) * along(draws.profile(), number / 365.25)
        dates = (number + draws.rng.integers(2)).astype("datetime64[D]")
        logs += draws.chance(0.15) * draws.scale(0.1, 1) * (dates == dates.astype("datetime64[M]"))
        if draws.chance(0.35):  # holidays and offers that nobody has named
            logs += draws.sign(0.4) * spread * draws.scale(2, 8) * draws.bursts(rows, draws.scale(12, 50))
    values = np.exp(logs.clip(-5, 5)) if draws.chance(0.75) else logs + draws.chance(0.6) * (1 - logs.min())
    if draws.chance(0.12) and values.min() > 0:
        return Healthy(draws.rng.poisson(values * draws.scale(2, 300)).astype(float), step, cycle, 1.0)
    return Healthy(values, step if draws.chance(0.9) else None, cycle)


def beats(draws: Draws, rows: int) -> Healthy:
    """A heart, a stride or a press: one shape again and again, never quite alike nor quite on time."""
    cycle = draws.scale(14, min(600, rows / 14))
    count = int(3 * rows / cycle) + 4
    unsteady = draws.scale(0.001, 0.12) * draws.lingering(draws.rng.normal(size=count), draws.scale(1, 20))
    starts = np.cumsum(cycle * np.exp(unsteady)) - 2 * cycle
    phase = np.interp(np.arange(rows), starts, np.arange(count))
    values = standard(along(draws.profile(), phase)) * np.exp(
        draws.scale(0.004, 0.25) * draws.drift(rows, cycle * draws.scale(0.8, 12))
    )
    for _ in range(draws.count(1, 4) - 1):
        values += (
            standard(along(draws.profile(), phase))
            * draws.scale(0.01, 0.3)
            * draws.drift(rows, cycle * draws.scale(0.6, 15))
        )
    if draws.chance(0.3):  # breathing, or a slower round of the machine
        slower = phase / draws.count(2, 8) if draws.chance(0.5) else np.arange(rows) / cycle / draws.scale(2, 9)
        values += draws.scale(0.1, 1) * standard(along(draws.profile(), slower))
    values += draws.scale(0.005, 0.7) * draws.drift(rows, cycle * draws.scale(0.6, 25))
    values += draws.chance(0.4) * draws.scale(0.01, 0.25) * draws.drift(rows, draws.scale(2, cycle / 3))
    loudness = draws.scale(0.002, 0.25)
    values += (
        loudness * draws.noise(rows) * (1 + draws.chance(0.25) * draws.scale(1, 5) * along(draws.profile(), phase))
    )
    if draws.chance(0.25):
        wobbles = draws.bursts(rows, draws.scale(cycle, rows / 12)) * draws.scale(0.05, 0.5)
        values += wobbles * (draws.rng.normal(size=rows) if draws.chance(0.5) else draws.sign())
    values += draws.chance(0.5) * (draws.scale(0.1, 30) - values.min())
    return Healthy(values, None, cycle, draws.chance(0.2) * draws.scale(0.005, 0.15), kind="wave")


def physical(draws: Draws, rows: int) -> Healthy:
    """What rings, wanders, or is chaotic."""
    form, cycle = (
        draws.one_of({"ringing": 3, "chaos": 1.5, "walk": 2.5, "weather": 3}),
        draws.scale(6, min(200, rows / 10)),
    )
    if form == "ringing":
        kept = 1 - draws.scale(0.02, 1.5) / cycle
        values = lfilter([1], [1, -2 * kept * np.cos(2 * np.pi / cycle), kept**2], draws.rng.normal(size=rows + 2000))[
            2000:
        ]
    elif form == "chaos":
        _delayed_feedback(values := draws.rng.uniform(0.8, 1.3, rows + 1000), draws.count(15, 28))
        values, cycle = values[1000:], 50.0
    elif form == "walk":
        values, cycle = np.cumsum(draws.shocks(rows)), 0.0
    else:
        values = draws.wander(rows, draws.scale(20, 500)) + draws.scale(0.02, 0.7) * draws.wander(
            rows, draws.scale(2, 30)
        )
        cycle = 24.0 * draws.one_of({1: 3, 2: 1, 4: 1, 12: 1})
        values += draws.chance(0.7) * draws.scale(0.5, 5) * _daily(draws, rows, cycle, draws.scale(0.05, 0.5))
        spells = gaussian_filter1d(draws.bursts(rows, rows / draws.scale(6, 40)), draws.scale(1, rows / 200 + 1))
        values += draws.chance(0.5) * draws.sign() * draws.scale(2, 10) * spells / (spells.max() + 1e-9)
    values = standard(values) + draws.scale(0.001, 0.3) * draws.noise(rows)
    values += draws.chance(0.6) * (draws.scale(0.1, 30) - values.min())
    step = DAY / cycle if form == "weather" else _step(draws, rows) if form == "walk" and draws.chance(0.5) else None
    return Healthy(
        values, step, cycle, kind="wave" if form in ("ringing", "chaos") else "metric", is_untidy=form == "weather"
    )


@kernel
def _delayed_feedback(values: Floats, delay: int) -> None:
    """Mackey and Glass (1977)."""
    for row in range(delay + 1, len(values)):
        past = values[row - 1 - delay]
        values[row] = 0.905 * values[row - 1] + 0.19 * past / (1 + past**10)


def healthy(draws: Draws, rows: int, waves: float) -> Healthy:
    """`waves` weighs the kinds whose shape matters, which a scorer that sees no windows can learn little from."""
    odds: dict[Callable[[Draws, int], Healthy], float] = {business: 8.0 if rows < 400 else 2.0 if rows < 3000 else 0.0}
    if rows >= 100:
        odds |= {textbook: 2.2, service: 4.0, physical: 1.0}
    if rows >= 400:
        odds |= {idle: 0.8, rare_failures: 0.6, machine: 1.1, beats: waves * min(rows / 4000, 1.5)}
    return draws.one_of(odds)(draws, rows)
