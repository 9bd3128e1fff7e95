"""The generated data behind each kept file, so that a test can go on from where the file was saved."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from live_series import DAY, WEEK, daily, noise, stamped, times, wave

FIXTURES = Path(__file__).parent / "watch" / "fixtures"
SAVED = 3 * WEEK + DAY + 100
"""The rows that most monitors have seen."""
ROWS = SAVED + 4 * WEEK


@dataclass
class Case:
    frame: pl.DataFrame
    saved: int = SAVED
    options: dict = field(default_factory=dict)

    @property
    def later(self):
        return self.frame[self.saved :]


def shifted(values, first, stop, by):
    return values + by * ((np.arange(len(values)) >= first) & (np.arange(len(values)) < stop))


def system(fault=0.0):
    shared = daily(3 * WEEK) + 2 * noise(3 * WEEK, 1)
    a, b, c = (shared + noise(3 * WEEK, seed) for seed in (2, 3, 4))
    return pl.DataFrame({"time": times(3 * WEEK), "a": a, "b": shifted(b, 960, 1060, fault), "c": c}).with_columns(
        pl.col("a", "b", "c").round(1)
    )


def cases():
    rows = np.arange(ROWS)
    change = shifted(daily(ROWS), SAVED - 60, SAVED + 100, 25)
    totals = np.cumsum(np.random.default_rng(0).poisson(200 + 100 * wave(ROWS))).astype(float)
    return {
        "weekly": Case(stamped(daily(ROWS) - 15 * (rows // DAY % 7 >= 5))),
        "constant": Case(stamped(np.full(ROWS, 3.0))),
        "counter": Case(stamped(totals)),
        "minutes": Case(stamped(50 + 10 * wave(8 * WEEK, 5 * DAY) + noise(8 * WEEK), minutes=1), 6 * WEEK),
        "undated": Case(pl.DataFrame({"value": 50 + 10 * wave(ROWS, 24) + noise(ROWS)}), options={"period": 24}),
        "newborn": Case(stamped(daily(WEEK)), 5),
        "young": Case(stamped(daily(WEEK)), 100),
        "reference": Case(stamped(shifted(daily(ROWS), 1600, ROWS, 25)), 1400, {"reference": 1500}),
        "change": Case(stamped(change)),
        "side": Case(stamped(shifted(change, SAVED - 2, SAVED + 2, 60))),
        "stuck": Case(stamped(np.where((rows >= SAVED - 40) & (rows < SAVED + 40), 57.3, daily(ROWS)))),
        "gap": Case(stamped(np.where((rows >= SAVED - 40) & (rows < SAVED + 40), np.nan, daily(ROWS)))),
        "method": Case(
            stamped(shifted(50 + noise(WEEK), 597, 603, 40)), 600, {"method": "rolling-z", "budget": "1/day"}
        ),
        "joint": Case(system(), 1000, {"joint": True}),
        "joint-fault": Case(system(fault=30), 1000, {"joint": True}),
    }


def journal_lines():
    """Lines of CSV, of which a watch has read `JOURNAL_ROWS` rows when it crashes.

    Every series has a trouble of its own, and the last 100 rows or so are only in the journal.
    """
    count = 1600
    rows, calm = np.arange(count), [50 + noise(count, seed) for seed in range(5)]
    hosts = {
        "spikes": calm[0] + 40 * np.isin(rows, (400, 950, 1300)),
        "shift": shifted(calm[1], 960, 1100, 25),
        "early": shifted(calm[2], 850, 1100, 25),
        "adopted": shifted(calm[3], 690, count, 25),
        "silent": np.where((rows >= 950) & (rows < 1100), np.nan, calm[4]),
    }
    stamps = times(count).astype("M8[s]")
    return [
        [f"{stamps[row]},{host},{values[row]:.2f}\n".encode() for host, values in hosts.items() if values[row] > 0]
        for row in range(count)
    ]


JOURNAL_ROWS = 1000
HEADER = b"time,host,cpu\n"


def learned_rows():
    return wave(600, 24) + noise(600) / 10
