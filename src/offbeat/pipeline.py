"""A scikit-learn transformer, which puts scores and cleaned values into a pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from offbeat._core.arrays import Floats, Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.live import Monitor
from offbeat.io import Readings, read
from offbeat.io.columns.roles import listing
from offbeat.io.formats.memory import from_memory
from offbeat.io.layout import Layout
from offbeat.verdict import Method

__all__ = ["AnomalyTransformer"]

OUTPUTS = ("score", "cleaned", "expected", "lower", "upper")
_OPENING_ENTRIES = 32
"""Rows without times that begin with as many of the same values as the fitted ones are those rows again."""


class AnomalyTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives each row's score and cleaned value, for each value column. No row's output depends on a later row.

    `fit` teaches a `Monitor`. `transform` judges rows as the sequel to the fitted ones, and leaves the transformer as
    it was. Rows that are no sequel, such as the fitted ones themselves, are judged from the start by a new monitor.

    Parameters
    ----------
    outputs
        Which columns of `points` to give: "score", "cleaned", "expected", "lower" or "upper".
    unscored
        The score of a row that has none, such as the first few. Give a number for a model that takes no NaN.
    budget, time, value, by, direction, min_change, method
        As in `Monitor`.
    options
        Any other options of `Monitor`, except `joint`, `total`, `step` and `aggregate`.

    Examples
    --------
    >>> values = np.random.default_rng(0).normal(50, 1, (1000, 1))
    >>> cleaner = AnomalyTransformer(["cleaned"]).fit(values)
    >>> (usual,), (spike,) = cleaner.transform(np.array([[50.5], [90.0]]))
    >>> print(usual, round(spike))
    50.5 50
    """

    def __init__(
        self,
        outputs: Sequence[str] = ("score", "cleaned"),
        *,
        unscored: float = np.nan,
        budget: str | None = None,
        time: str | Sequence[str] | None = None,
        value: str | Sequence[str] | None = None,
        by: str | Sequence[str] | None = None,
        direction: str = "both",
        min_change: float | str | None = None,
        method: Method | str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.outputs = outputs
        self.unscored = unscored
        self.budget = budget
        self.time = time
        self.value = value
        self.by = by
        self.direction = direction
        self.min_change = min_change
        self.method = method
        self.options = options

    def fit(self, X: Any, y: Any = None) -> Self:  # noqa: N803
        """Teach the monitor.

        Parameters
        ----------
        X
            An array or a table, with or without times.
        y
            Not used.

        Returns
        -------
        Self
            This transformer.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:  # noqa: N803
        """As `fit` and then `transform`, in one pass.

        Parameters
        ----------
        X
            An array or a table, with or without times.
        y
            Not used.

        Returns
        -------
        Floats
            One row for each row of `X`, with the columns of `get_feature_names_out`.

        Examples
        --------
        >>> AnomalyTransformer().fit_transform(np.random.default_rng(0).normal(size=(100, 3))).shape
        (100, 6)
        """
        monitor = self._new_monitor()
        for name in set(self._outputs).difference(OUTPUTS):
            raise OffbeatError(f"There is no output {name!r}: choose from {', '.join(OUTPUTS)}.")
        if monitor.options.joint or monitor.options.total or monitor.options.resamples:
            raise OffbeatError("A transformer judges each value as it is: leave out joint, total, step and aggregate.")
        readings = _read(X, monitor.options)
        found = self._judged(monitor, readings)
        self.state_, self._layout = monitor.to_bytes(), readings.layout
        self._opening = readings.values[:_OPENING_ENTRIES].copy()
        return found

    def transform(self, X: Any) -> Floats:  # noqa: N803
        """Judge rows as the sequel to the fitted ones.

        Parameters
        ----------
        X
            An array or a table, with or without times.

        Returns
        -------
        Floats
            One row for each row of `X`, in the same order, with the columns of `get_feature_names_out`.
        """
        check_is_fitted(self)
        monitor = Monitor.from_bytes(self.state_, method=None if isinstance(self.method, str) else self.method)
        readings = _read(X, monitor.options, self._layout)
        return self._judged(monitor if self._is_sequel(readings, monitor) else self._new_monitor(), readings)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the output's columns.

        Parameters
        ----------
        input_features
            Not used.

        Returns
        -------
        Any
            An array with a name for each value column and output.

        Examples
        --------
        >>> AnomalyTransformer().fit({"load": np.random.default_rng(0).normal(size=100)}).get_feature_names_out()
        array(['load_score', 'load_cleaned'], dtype=object)
        """
        check_is_fitted(self)
        return np.array([f"{name}_{output}" for name in self._layout.values for output in self._outputs], dtype=object)

    @property
    def _outputs(self) -> Sequence[str]:
        return [self.outputs] if isinstance(self.outputs, str) else self.outputs

    def _new_monitor(self) -> Monitor:
        named = {name: getattr(self, name) for name in ("budget", "time", "value", "by", "direction", "min_change")}
        return Monitor(method=self.method, **named | dict(self.options or {}))

    def _is_sequel(self, readings: Readings, monitor: Monitor) -> bool:
        if readings.clock.kind == "rows":
            return not np.array_equal(readings.values[: len(self._opening)], self._opening, equal_nan=True)
        latest = dict(monitor.latest().select("series", "time").iter_rows())
        firsts = np.full(len(readings.names), np.iinfo(np.int64).max)
        np.minimum.at(firsts, readings.codes, readings.ticks)
        starts = zip(readings.names, readings.clock.times(firsts), strict=True)
        return all(name not in latest or start > latest[name] for name, start in starts)

    def _judged(self, monitor: Monitor, readings: Readings) -> Floats:
        """A monitor needs the rows in order of time, and a split may have shuffled them."""
        order: Ints = np.argsort(readings.ticks, kind="stable")
        parts: dict[str, Any] = {name: getattr(readings, name) for name in ("codes", "ticks", "values", "given")}
        in_order = replace(readings, **{name: part[order] for name, part in parts.items() if part is not None})
        points = monitor.update(in_order).polars_points
        points = points.with_columns(points["score"].fill_nan(self.unscored))
        found = np.empty((len(order), len(self._outputs)))
        found[order] = points.select(self._outputs).to_numpy()
        return found.reshape(-1, len(readings.layout.values) * len(self._outputs))


def _read(data: Any, options: Options, fitted: Layout | None = None) -> Readings:
    """A monitor puts up with columns that come and go and with rows that have no time, but a pipeline cannot."""
    table, readings = from_memory(data).frame, read(data, options, layout=fitted)
    if not readings.names:
        raise OffbeatError("The data has no rows.")
    if fitted and (readings.layout.values != fitted.values or table.width < len(fitted.header)):
        raise OffbeatError(f"The fitted columns were {listing(fitted.header)}, but these are {listing(table.columns)}.")
    if len(readings.ticks) != table.height * len(readings.layout.values):
        raise OffbeatError("Some rows have no time, and a transformer must give a row for each: drop them first.")
    return readings
