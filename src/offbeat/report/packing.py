"""Data for a page's scripts, as compressed JSON in an attribute. `unpacked` in charts.js reads it."""

import base64
import zlib
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats

DIGITS = 7
"""Kept of every number, as tooltips show that many."""
DIGITS_OF_NOISE = 3
"""Kept of the usual step from row to row, however small it is beside the values."""


def packed(data: Any) -> str:
    from plotly.io.json import to_json_plotly

    return base64.b64encode(zlib.compress(to_json_plotly(data).encode(), level=3)).decode()


def packed_figure(figure: dict[str, Any]) -> str:
    """Without the digits that nobody could see, which would take half of the page."""
    traces = [
        {key: _rounded(part) if isinstance(part, np.ndarray) else part for key, part in trace.items()}
        for trace in figure["data"]
    ]
    return packed(figure | {"data": traces})


def _rounded(values: Floats) -> list[float | None]:
    """
    >>> _rounded(np.array([1 / 3, np.nan, 2 / 3])), _rounded(1e9 + np.array([1 / 3, 2 / 3]))
    ([0.3333333, None, 0.6666667], [1000000000.333, 1000000000.667])
    """
    numbers = pl.Series(values, dtype=pl.Float64, nan_to_null=True)
    with np.errstate(all="ignore"):
        ratios = np.abs(values[1:] / np.diff(values))
    ratios = ratios[np.isfinite(ratios)]
    needed = DIGITS_OF_NOISE + int(np.ceil(np.log10(np.median(ratios) + 1))) if ratios.size else DIGITS
    return (numbers.round_sig_figs(max(needed, DIGITS)) if needed < 15 else numbers).to_list()
