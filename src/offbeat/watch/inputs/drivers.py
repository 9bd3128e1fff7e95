"""The queries that a query is `given`: each is read over the same range, and matched to its series by labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat._core.arrays import Ints
from offbeat.io import Readings
from offbeat.watch.config import Prometheus
from offbeat.watch.inputs.prometheus import RangeReader, Reply
from offbeat.watch.inputs.ticks import Ticks
from offbeat.watch.sources import Source

UNMATCHED = -1
_NOT_COMPARED = ("query", "metric")


class Drivers:
    def __init__(self, settings: Prometheus, source: Source) -> None:
        self._source = source
        self._readers = [RangeReader(settings, replace(each, step=source.step)) for each in source.given]
        self._matched: dict[str, tuple[list[str], list[str], Ints]] = {}
        self.unmatched: dict[str, str] = {}
        """For a driver, a series that had no one series of it in the last rows."""

    def read(self, reply: Reply, *, patiently: bool) -> Reply:
        """The reply with those of its drivers. It is partial if any of those is."""
        given: list[list[Reply]] = []
        for reader in self._readers:
            read, parts, first = reader.read_patiently if patiently else reader.read, [], reply.first
            while first <= reply.last:
                parts.append(read(first, reply.last))
                first = parts[-1].last + self._source.step
            given.append(parts)
        partial = next((each.partial for parts in ([reply], *given) for each in parts if each.partial), None)
        return replace(reply, given=given, partial=partial)

    def beside(self, readings: Readings, reply: Reply) -> Readings:
        """The readings with the value of each driver, which is missing where no one series of it matches."""
        columns, step = {}, self._source.step
        for driver, parts in zip(self._source.given, reply.given, strict=True):
            names = list(dict.fromkeys(name for part in parts for name in part.names))
            is_zero, slots = driver.options.absent == "zero", {name: slot for slot, name in enumerate(names)}
            places = self._places(driver, readings.names, names)
            values = np.full(len(readings.codes), 0.0 if is_zero else np.nan)
            for grid in (Ticks.of(part, step, slots, absent_is_zero=is_zero) for part in parts):
                rows = np.round((readings.ticks - grid.ticks[0]) / step).astype(np.int64)
                found = (rows >= 0) & (rows < len(grid.ticks)) & (places != UNMATCHED)[readings.codes]
                own = np.argsort([slots[name] for name in grid.names])
                values[found] = grid.values[rows[found], own[places[readings.codes[found]]]]
            columns[driver.name] = pl.Series(values, nan_to_null=True)
            lacking = readings.codes[(places == UNMATCHED)[readings.codes] & ~np.isnan(readings.values)]
            self.unmatched.pop(driver.name, None)
            if len(lacking) and not is_zero:
                self.unmatched[driver.name] = readings.names[lacking[0]]
        return replace(readings, given=pl.DataFrame(columns))

    def _places(self, driver: Source, names: list[str], offered: list[str]) -> Ints:
        """The next reply has mostly the same series."""
        if self._matched.get(driver.name, ())[:2] != (names, offered):
            wanted, labels = list(map(self._source.labels_of, names)), list(map(driver.labels_of, offered))
            self._matched[driver.name] = names, offered, matched(wanted, labels)
        return self._matched[driver.name][2]


def matched(wanted: Sequence[Mapping[str, str]], offered: Sequence[Mapping[str, str]]) -> Ints:
    """For each wanted label set, the one offered that agrees with it in all the labels that both have.

    >>> matched([{"pod": "a", "zone": "eu"}, {"pod": "b", "zone": "asia"}, {}], [{"zone": "us"}, {"zone": "eu"}])
    array([ 1, -1, -1])
    """
    indexes: dict[frozenset[str], dict[tuple[str, ...], dict[tuple[str, ...], list[int]]]] = {}
    places = np.full(len(wanted), UNMATCHED)
    for number, labels in enumerate(wanted):
        if (keys := frozenset(labels).difference(_NOT_COMPARED)) not in indexes:
            indexes[keys] = {}
            for place, other in enumerate(offered):
                common = tuple(sorted(keys.intersection(other)))
                indexes[keys].setdefault(common, {}).setdefault(tuple(other[key] for key in common), []).append(place)
        found = [index.get(tuple(labels[key] for key in common), []) for common, index in indexes[keys].items()]
        if sum(map(len, found)) == 1:
            places[number] = max(found)[0]
    return places
