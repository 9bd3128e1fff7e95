"""A Monitor with a named method, when the step changes."""

import tracemalloc

import numpy as np
import polars as pl

from offbeat import Monitor

SECONDS = np.concatenate([np.arange(350), 86_400 * np.arange(1, 2451)])
VALUES = np.random.default_rng(0).normal(50, 1, len(SECONDS)) + 40 * (np.arange(len(SECONDS)) == 2780)
TABLE = pl.DataFrame({"time": np.datetime64("2024-01-01", "ms") + 1000 * SECONDS, "v": VALUES})


def monitor():
    return Monitor(method="rolling-z", budget="1/100000 points")


def test_a_step_that_grows_takes_little_memory_and_the_series_is_learned_anew_in_any_chunks():
    chunked = monitor()
    parts = [chunked.update(chunk).points for chunk in TABLE.iter_slices(37)]
    tracemalloc.start()
    whole = monitor().update(TABLE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert whole.points.equals(pl.concat(parts))
    assert whole.points["status"][[340, 500, 2770, 2780]].to_list() == ["normal", "warming_up", "normal", "anomalous"]
