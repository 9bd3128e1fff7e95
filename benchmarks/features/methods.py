"""The building blocks, the named methods and `offbeat segment`."""

import time
from functools import partial
from importlib import import_module

from harness import Feature, Timed
from kinds import as_csv, as_pandas, as_polars, command

MILLION = 1_000_000
PERIOD, WINDOW = 7, 32
HISTORY, UPDATES = 2000, 200
GAPLESS = ("walk", "steps", "spiky", "growing", "setpoints", "rare_counts")
"""For methods that need whole windows."""


def find(name):
    family, _, member = name.partition(".")
    return getattr(import_module(f"offbeat.{family}"), member)


def block(name, *arguments, up_to=MILLION, kinds=(), **settings):
    def run(values):
        return find(name)(values, *arguments, **settings)

    return Feature(f"{name}, NumPy", run, up_to=up_to, kinds=kinds)


def search(name, cost, up_to=MILLION):
    def run(values):
        return find(name)(values, 30.0, cost)

    return Feature(f"{name} ({cost}), NumPy", run, up_to=up_to)


def streaming(name, *arguments, up_to=MILLION, **settings):
    """A replay in one call, fit included, and the time for one more row after a history."""

    def replay(values):
        return find(name)(*arguments, **settings).fit(values).update(values)

    def one_row(values):
        model = find(name)(*arguments, **settings).fit(values[:HISTORY])
        model.update(values[:HISTORY])
        rows, start = values[-UPDATES:].tolist(), time.perf_counter()
        for value in rows:
            model.update(value)
        return Timed((time.perf_counter() - start) / len(rows))

    return [
        Feature(f"{name}, NumPy", replay, up_to=up_to),
        Feature(f"{name}, one row", one_row, up_to=10_000, kinds=("steps", "patchy")),
    ]


def named(method, up_to=MILLION, kinds=()):
    def run(values):
        return import_module("offbeat").detect(values, method=method, period=PERIOD)

    return Feature(f"method {method}, NumPy", run, up_to=up_to, kinds=kinds)


def change_points(values):
    return find("change.change_points")(values)


FEATURES = [
    Feature("change_points, NumPy", change_points, up_to=MILLION),
    Feature("change_points of steps, NumPy", change_points, kinds=("steps",)),
    Feature("change_points, pandas", change_points, lambda values: as_pandas(values)["value"], up_to=10_000),
    Feature("change_points, Polars", change_points, lambda values: as_polars(values)["value"], up_to=10_000),
    Feature("segment, command", partial(command, "segment"), as_csv, up_to=MILLION),
    search("change.pelt", "mean", 10 * MILLION),
    *(search("change.pelt", cost) for cost in ("linear", "variance", "median")),
    search("change.binary_segmentation", "mean", 10 * MILLION),
    search("change.binary_segmentation", "linear"),
    *streaming("change.Cusum"),
    *streaming("change.Bocpd"),
    *(block(f"scale.{name}", up_to=10 * MILLION) for name in ("mad", "qn", "sn")),
    block("scale.rolling_mad", 1001),
    *streaming("scale.RollingZ", 1000),
    block("expected.stl", PERIOD),
    block("expected.mstl", [PERIOD, 24]),
    *streaming("expected.SeasonalProfile", PERIOD),
    *streaming("expected.HoltWinters", PERIOD),
    *streaming("expected.Arima"),
    *streaming("expected.Kalman", PERIOD, up_to=10_000),
    *streaming("threshold.Spot", level=0.9),
    block("outliers.seasonal_esd", PERIOD),
    block("shape.matrix_profile", WINDOW, up_to=10_000),
    *streaming("shape.StreamingProfile", WINDOW, up_to=10_000),
    *(named(method) for method in ("robust-z", "mstl", "s-h-esd", "holt-winters", "dspot", "cusum", "pelt")),
    named("isolation-forest", kinds=GAPLESS),
]
