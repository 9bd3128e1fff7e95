"""What people wait for besides detection: the help text, and the report."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from harness import Job, Timed


def print_help(_):
    return subprocess.run([sys.executable, "-m", "offbeat", "--help"], capture_output=True, check=True).returncode


def spiky(size):
    values = np.random.default_rng(0).normal(size=size)
    values[size // 40 :: size // 20] += 20
    return values


def write_report(values):
    import offbeat

    result = offbeat.detect(values, method="robust-z", period="none")
    start = time.perf_counter()
    result.report("report.html")
    return Timed(time.perf_counter() - start, Path("report.html").stat().st_size)


def fleet(size):
    """Series of 1,000 rows, each with a spike of its own."""
    values = np.random.default_rng(0).normal(size=(size, 1000))
    values[np.arange(size), np.random.default_rng(1).integers(1000, size=size)] += 20
    return {f"pod-{number}": row for number, row in enumerate(values)}


JOBS = [
    Job("offbeat --help", (1,), int, print_help, max_seconds=0.3),
    Job("report", (10_000, 1_000_000), spiky, write_report, max_growth=1.2),
    Job("fleet report", (100, 1000), fleet, write_report, max_growth=1.2),
]
