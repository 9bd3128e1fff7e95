"""How near `due` comes on generated disks and leaks, beside a straight line through the last hours.

Run it as `python benchmarks/limits.py`. Each series is cut 3, 9 and 18 hours before it reaches its limit. A forecast
that is absent, or further off than a day, counts as a day.
"""

import argparse

import numpy as np
import polars as pl

import offbeat

DAY, LIMIT, LEADS = 288, 95.0, (3, 9, 18)
LINES = (1, 6, 24)  # the hours that a line goes through
START = np.datetime64("2025-01-06", "us")


def activity(rows):
    """Busy by day, and less so at weekends."""
    hours = np.arange(rows) % DAY / 12
    return (0.1 + np.exp(-(((hours - 14) / 4) ** 2))) * np.where(np.arange(rows) // DAY % 7 > 4, 0.5, 1)


def reaching(growth, row, start):
    return start + (LIMIT - start) * growth / growth[row]


def series(rng):
    """Each kind's name, its values, and whether it ever reaches the limit."""
    row = int(rng.integers(15 * DAY, 28 * DAY))
    rows, ticks = row + 2 * DAY, np.arange(row + 2 * DAY)
    written, jitter = rng.gamma(2, 0.5, rows) * activity(rows), rng.normal(size=rows)
    daily = written[: rows // DAY * DAY].reshape(-1, DAY).cumsum(axis=1).ravel()
    daily = np.append(daily, written[len(daily) :].cumsum()) / (DAY * written.mean())
    yield "disk that fills by day", reaching(written.cumsum(), row, 40) + 0.02 * jitter, True
    yield "disk with logs rotated at night", reaching(ticks, row, 30) + 8 * daily + 0.02 * jitter, True
    yield "disk in whole percents", np.floor(reaching(written.cumsum(), row, 5)), True
    yield "noisy leak", reaching(ticks, row, 10) + 0.3 * jitter, True
    yield "leak under daily load", reaching(ticks, row, 10) + 6 * activity(rows) + 0.15 * jitter, True
    yield (
        "leak since a release",
        reaching((ticks - row + 2 * DAY).clip(0), row, 50) + 3 * activity(rows) + 0.3 * jitter,
        True,
    )
    yield (
        "leak since a restart",
        30 + 65 * np.where(ticks < row - 3 * DAY, ticks % 700, ticks - row + 3 * DAY) / (3 * DAY) + 0.3 * jitter,
        True,
    )
    yield "disk cleaned at night", 60 + 22 * daily, False
    yield "heap collected at 85", 50 + 35 * (written.cumsum() / 40 % 1) + 0.3 * jitter, False
    yield "busy but steady", 60 + 22 * activity(rows) + 1.5 * jitter, False
    yield "wandering", 75 + 3 * np.convolve(jitter, 0.14 * 0.99 ** np.arange(500))[:rows], False


def table(values):
    return pl.DataFrame({"time": START + np.arange(len(values)) * np.timedelta64(5, "m"), "used": values})


def line_error(values, hours, left):
    slope, level = np.polyfit(np.arange(1 - 12 * hours, 1), values[-12 * hours :], 1)
    return min(abs((LIMIT - level) / slope - left) / 12, 24) if slope > 0 else 24


def trial(rng):
    for kind, values, reaches in series(rng):
        monitor, given, fed = offbeat.Monitor(limit=LIMIT, horizon="1d"), table(values), 0
        if not reaches:
            yield {"kind": kind, "false forecasts": monitor.update(given).events.filter(kind="forecast").height}
            continue
        full = int(np.argmax(values >= LIMIT))
        for lead in LEADS[::-1]:
            monitor.update(given[fed : (fed := full - 12 * lead + 1)])
            due = monitor.open_events().filter(kind="forecast")["due"]
            error = min(abs((due[0] - given["time"][full]).total_seconds()) / 3600, 24) if len(due) else 24
            lines = {f"line of {hours}h": line_error(values[:fed], hours, 12 * lead) for hours in LINES}
            yield {"kind": kind, "due": error, **lines}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    random = np.random.default_rng(asked.seed)
    found = pl.DataFrame([row for _ in range(asked.trials) for row in trial(random)], infer_schema_length=None)
    with pl.Config(tbl_rows=20, tbl_width_chars=140, float_precision=2, fmt_str_lengths=40):
        print("Mean error in hours", found.group_by("kind", maintain_order=True).mean(), found.mean(), sep="\n")
