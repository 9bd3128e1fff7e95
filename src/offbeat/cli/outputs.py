"""The files that a command writes: checked before the work starts, and written atomically."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from offbeat._core.errors import OffbeatError
from offbeat._core.files import atomic, check_output

if TYPE_CHECKING:
    import polars as pl

TABLE_SUFFIXES = (".parquet", ".csv", ".jsonl", ".ndjson")
_ROWS_PER_PART = 2**19


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written, that is an input, or that is another output. None is skipped."""
    # Standard input may be a file too.
    sources = [Path("/dev/stdin") if str(source) == "-" else source for source in inputs]
    seen = set()
    for output in filter(None, outputs):
        check_output(output, sources)
        place = output.expanduser().resolve()
        if place in seen:
            raise OffbeatError(f"{output} is given for two outputs: choose a name for each.")
        seen.add(place)
        if str(output) == "-":
            raise OffbeatError("Standard output is taken by the results: give each other output a file name.")
        if not place.exists() and not os.access(place.parent, os.W_OK):
            raise OffbeatError(f"Cannot write {output}: its folder is read-only.")
        for folder in (source for source in inputs if source.is_dir()):
            if place.is_relative_to(folder.resolve()) and output.suffix.lower() not in (".html", ".htm"):
                raise OffbeatError(f"{output} lies in the input folder {folder}, among its data: write it elsewhere.")


def check_table_name(path: Path | None) -> None:
    """Refuse a name from which `write_tables` cannot tell the format."""
    if path is not None and path.suffix.lower() not in TABLE_SUFFIXES:
        raise OffbeatError(f"Cannot tell which format {path} should have: end its name in .parquet, .csv or .jsonl.")


def written(*outputs: Path | None) -> list[str]:
    """A note for each output that was asked for."""
    return [f"Wrote {output}." for output in outputs if output]


def write_tables(tables: Iterator["pl.DataFrame"], path: Path) -> None:
    """Write one table or more as one, in the format that the name's ending says, with few in memory at a time."""
    from offbeat.cli.scripts import spreadsheet_safe
    from offbeat.report.portable import json_safe

    first = next(tables)
    parts = (part for table in chain([first], tables) for part in table.iter_slices(_ROWS_PER_PART))
    with atomic(path) as temporary, temporary.open("wb") as file:
        match path.suffix.lower():
            case ".parquet":
                from pyarrow.parquet import ParquetWriter

                # Polars cannot append, and its sink reads far ahead. Measurements rarely repeat, but names do.
                with ParquetWriter(file, first.clear().to_arrow().schema, use_dictionary=["series", "status"]) as out:
                    for part in parts:
                        out.write_table(part.to_arrow())
            case ".csv":
                spreadsheet_safe(first.clear()).write_csv(file)
                for part in parts:
                    spreadsheet_safe(part).write_csv(file, include_header=False)
            case _:
                for part in parts:
                    json_safe(part).write_ndjson(file)
