"""A recipe whose expected values are an array, with one for each row of the input."""

from collections.abc import Sized
from dataclasses import replace
from typing import Any

import numpy as np

from offbeat._core.arrays import as_floats
from offbeat.io.readings import Readings
from offbeat.verdict import Method


def own_methods(method: Any, readings: Readings) -> dict[str, Method]:
    """For each series, the recipe with the forecasts of its own rows. Empty for any other method.

    With several value columns, the array has a column for each.
    """
    if not isinstance(getattr(method, "expected", None), Sized) or not hasattr(method, "on_grid"):
        return {}
    forecasts = np.asarray(method.expected)
    if readings.untimed is not None and len(forecasts) == len(readings.untimed):
        forecasts = forecasts[~readings.untimed]
    if forecasts.size != len(readings.codes) or readings.total_series:
        return {}
    by_series = as_floats(forecasts.ravel(), "expected")[np.argsort(readings.codes, kind="stable")]
    parts = np.split(by_series, np.cumsum(np.bincount(readings.codes)))
    return {name: replace(method, expected=part) for name, part in zip(readings.names, parts, strict=False)}
