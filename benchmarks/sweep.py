"""Time every feature through every interface, from 100 rows to ten million, and print the slowest kind of data.

Each module in features/ lists its own in `FEATURES`, and each feature runs in a process and a folder of its own. At
each size the kinds of data take turns, the slowest so far first, until that size's allowance of time is spent.
"""

import argparse
import math
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Feature
from kinds import KINDS
from worker import peak_megabytes, time_once

SIZES = (100, 10_000, 1_000_000, 10_000_000)
ALLOWANCE = 2.0
"""Seconds for one feature at one size. At least one kind of data always runs."""
REPEATS, REPEAT_SECONDS = 5, 0.05


def discover() -> list[tuple[str, Feature]]:
    modules = [path.stem for path in sorted((Path(__file__).parent / "features").glob("[!_]*.py"))]
    return [(module, feature) for module in modules for feature in import_module(f"features.{module}").FEATURES]


def best_time(feature: Feature, kind: str, rows: int) -> float:
    data = feature.data(KINDS[kind](rows, np.random.default_rng(rows)))
    deadline = time.perf_counter() + REPEAT_SECONDS
    times = [time_once(feature.run, data).seconds]
    while len(times) < REPEATS and time.perf_counter() < deadline:
        times.append(time_once(feature.run, data).seconds)
    return min(times)


def sweep(name: str, folder: str, sizes: list[int], allowance: float) -> tuple[dict[int, dict[str, float]], float]:
    """The seconds for each size and kind of data, and the peak memory."""
    os.chdir(folder)
    (feature,) = (feature for _, feature in discover() if feature.name == name)
    kinds, seconds = list(feature.kinds or KINDS), {}
    best_time(feature, kinds[0], min(feature.up_to, SIZES[1]))  # Imports and compiles.
    for rows in (rows for rows in sizes if rows <= feature.up_to):
        seconds[rows], deadline = {}, time.perf_counter() + allowance
        for kind in kinds:
            seconds[rows][kind] = best_time(feature, kind, rows)
            if time.perf_counter() > deadline:
                break
        kinds.sort(key=lambda kind: -seconds[rows].get(kind, 0))
    return seconds, peak_megabytes()


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.2g}'):g} {unit}"


def rows_of(name: str, seconds: dict[int, dict[str, float]], megabytes: float, sizes: list[int], each: bool) -> str:
    """A row of a Markdown table, and with `each` one more for every kind of data."""
    slowest = {rows: max(found.values()) for rows, found in seconds.items()}
    largest = seconds[max(seconds)] if seconds else {}
    lines = [(name, slowest, max(largest, key=largest.get, default=""), f"{megabytes:,.0f}")]
    for kind in KINDS if each else ():
        lines.append(("", {rows: found[kind] for rows, found in seconds.items() if kind in found}, kind, ""))
    return "\n".join(
        "| " + " | ".join([label, *(duration(cells[rows]) if rows in cells else "" for rows in sizes), *rest]) + " |"
        for label, cells, *rest in lines
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FEATURE", help="the start of its name, or a file in features/")
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, metavar="ROWS")
    parser.add_argument("--each", action="store_true", help="run and print every kind of data, however long it takes")
    arguments = parser.parse_args()
    sizes, allowance = sorted(arguments.sizes), math.inf if arguments.each else ALLOWANCE
    chosen = [
        feature.name
        for module, feature in discover()
        if any(feature.name.startswith(name) or module == name for name in arguments.names or [""])
    ]
    if not chosen:
        parser.error(f"no such feature; choose from {'; '.join(feature.name for _, feature in discover())}")
    print("| Feature |", *(f"{rows:,} |" for rows in sizes), "Slowest kind | MB |")
    print("|---|" + "--:|" * len(sizes) + "---|--:|")
    failed = False
    for name in chosen:
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
            future = process.submit(sweep, name, folder, sizes, allowance)
            if error := future.exception():
                failed = True
                print(f"{name} failed: {error.__cause__ or error}", file=sys.stderr)
            else:
                print(rows_of(name, *future.result(), sizes, arguments.each), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
