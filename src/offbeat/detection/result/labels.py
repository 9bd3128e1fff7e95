"""What a series' name says of it: the cells of its `by` columns, or its labels as Prometheus writes them."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.reasons import listed
from offbeat.io.layout import Layout

ALL = "(all)"
"""Stands for any cell in the name of a group."""

_PAIR = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_SELECTOR = re.compile(rf"([^{{]*)\{{(?:{_PAIR.pattern},?)+\}}")
_SLASH = re.compile(r"(?<!\\)/")


@dataclass(frozen=True)
class Labels:
    """For series that were read with these `by` columns and value `columns`.

    >>> labels = Labels(("zone", "pod"), ("cpu", "memory"))
    >>> labels.of("eu/web-1/cpu"), labels.group_of("eu/web-1/cpu", ["zone"])
    ({'zone': 'eu', 'pod': 'web-1'}, 'eu/(all)/cpu')
    >>> Labels().group_of('cpu{pod="web-1",zone="eu"}', ["zone"])
    'cpu{zone="eu"}'
    """

    by: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    @classmethod
    def of_layout(cls, layout: Layout, *, joint: bool = False) -> "Labels":
        return cls(layout.by, () if joint else layout.values + layout.empty)

    def table(self, names: Sequence[str]) -> pl.DataFrame:
        """A row for each series and a column for each key. Without `by`, the columns themselves are the cells."""
        texts = pl.Series("series", names, dtype=pl.String)
        if texts.str.contains(r"\\|\}$").any() or (self.by and len(self.columns) > 1):
            cells = list(map(self.of, names))
            keys = dict.fromkeys(key for own in cells for key in own)
            return pl.DataFrame({key: [own.get(key) for own in cells] for key in keys} or texts).cast(pl.String)
        return (
            texts.str.splitn("/", len(self.by)).struct.rename_fields(self.by).struct.unnest()
            if self.by
            else texts.to_frame()
        )

    def of(self, name: str) -> dict[str, str]:
        if self._selector(name):
            return {key: json.loads(f'"{text}"', strict=False) for key, text in _PAIR.findall(name)}
        return dict(zip(self.by, (cell.replace("\\/", "/") for cell in self._cells(name)), strict=False))

    def group_of(self, name: str, keys: Collection[str] = ()) -> str:
        """The name of the series that have this one's value column and agree with it in `keys`."""
        if selector := self._selector(name):
            kept = ",".join(pair[0] for pair in _PAIR.finditer(name) if pair[1] in keys)
            return f"{selector[1]}{{{kept}}}" if kept else selector[1]
        if unknown := [key for key in keys if key not in self.by]:
            known = f"those are {listed(list(map(repr, self.by)))}" if self.by else "there are none"
            raise OffbeatError(f"peers names {unknown[0]!r}, which is not among the by columns: {known}.")
        cells = [cell if key in keys else ALL for key, cell in zip(self.by, self._cells(name), strict=False)]
        return "/".join(cells if keys else [ALL]) + self._suffix(name)

    def totals_of(self, names: list[str]) -> list[str]:
        """The name of the sum that each series is part of."""
        if len(self.by) > 1 and len(self.columns) == 1:
            return list(self.columns) * len(names)
        return list(map(self._total_of, names))

    def _total_of(self, name: str) -> str:
        if selector := self._selector(name):
            return selector[1]
        return self._suffix(name)[1:] or (self.columns[0] if len(self.columns) == 1 else "total")

    def _selector(self, name: str) -> re.Match[str] | None:
        return _SELECTOR.fullmatch(name) if len(self.by) < 2 and name.endswith("}") else None

    def _suffix(self, name: str) -> str:
        """A name ends in its value column if there are several."""
        ends = [f"/{column}" for column in self.columns] if self.by and len(self.columns) > 1 else []
        return max((end for end in ends if name.endswith(end)), key=len, default="")

    def _cells(self, name: str) -> list[str]:
        key = name.removesuffix(self._suffix(name))
        return _SLASH.split(key, maxsplit=len(self.by) - 1) if len(self.by) > 1 else [key]
