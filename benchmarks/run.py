"""Time offbeat beside its fastest peers, and check that their results agree.

The ratio is the peer's time over ours. The exit status is 1 if a job fails, disagrees or misses a target.
"""

import argparse
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from harness import Job, Remark
from worker import OURS

HERE = Path(__file__).resolve().parent
PEERS_PYTHON = HERE.parent / ".venv-peers" / "bin" / "python"
ROW = "{:<34} {:>11} {:>10} {:>6}  {:<22} {:>10} {:>6} {:>8}  {}"


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    result: Any

    def cells(self) -> tuple[str, str]:
        return f"{self.seconds:.3g}", f"{self.megabytes:,.0f}"


def discover() -> list[tuple[str, Job]]:
    modules = [f"jobs.{path.stem}" for path in sorted((HERE / "jobs").glob("[!_]*.py"))]
    return [(module, job) for module in modules for job in import_module(module).JOBS]


def measure(module: str, job: Job, side: str, size: int) -> Measurement:
    python = sys.executable if side == OURS else PEERS_PYTHON
    with TemporaryDirectory() as folder:
        output = Path(folder) / "measurement"
        command = [python, HERE / "worker.py", module, job.name, side, str(size), output]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return Measurement(*pickle.loads(output.read_bytes()))


def run(module: str, job: Job, sizes: tuple[int, ...]) -> list[str]:
    """Print a row for each size and peer, and return what went wrong."""
    faults, seconds, ratios = [], {}, {}
    for size in sizes:
        ours = measure(module, job, OURS, size)
        seconds[size] = ours.seconds
        cells = (job.name, f"{size:,}", *ours.cells())
        peers = [peer for peer in job.peers if size <= peer.up_to]
        if not peers:
            remark = ours.result if isinstance(ours.result, Remark) else f"{size / ours.seconds:,.0f}/s"
            print(ROW.format(*cells, "-", "-", "-", "-", remark), flush=True)
        for peer in peers:
            theirs = measure(module, job, peer.name, size)
            ratio, agree = theirs.seconds / ours.seconds, job.agree(ours.result, theirs.result)
            ratios[size] = min(ratio, ratios.get(size, ratio))
            verdict = "agree" if agree else "DIFFER"
            print(ROW.format(*cells, peer.name, *theirs.cells(), f"{ratio:,.1f}x", verdict), flush=True)
            if not agree:
                faults.append(f"differs from {peer.name} at {size:,}")
    return faults + (missed_targets(job, seconds, ratios) if sizes == job.sizes else [])


def missed_targets(job: Job, seconds: dict[int, float], ratios: dict[int, float]) -> list[str]:
    small, large = job.sizes[0], job.sizes[-1]
    growth = (seconds[large] / large) / (seconds[small] / small)
    missed = []
    if job.min_ratio and ratios[max(ratios)] < job.min_ratio:
        missed.append(f"{ratios[max(ratios)]:.2f}x the fastest peer, short of {job.min_ratio:g}x")
    if job.max_seconds and seconds[large] > job.max_seconds:
        missed.append(f"{seconds[large]:.3g} s, over {job.max_seconds:g} s")
    if job.max_growth and growth > job.max_growth:
        missed.append(f"time per unit grew {growth:.2f}-fold, over {job.max_growth:g}")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="the start of a job's name, or a file in jobs/")
    parser.add_argument("--small", action="store_true", help="run each job's smallest size only, without targets")
    arguments = parser.parse_args()
    everything = discover()
    chosen = [
        (module, job)
        for module, job in everything
        if any(job.name.startswith(name) or module == f"jobs.{name}" for name in arguments.jobs or [""])
    ]
    if not chosen:
        parser.error(f"no such job; choose from {', '.join(job.name for _, job in everything)}")
    print(ROW.format("job", "size", "seconds", "MB", "peer", "seconds", "MB", "ratio", "result"))
    faults = []
    for module, job in chosen:
        try:
            found = run(module, job, job.sizes[:1] if arguments.small else job.sizes)
        except subprocess.CalledProcessError as error:
            found = [f"failed with status {error.returncode}\n{error.stderr}"]
        faults += [f"{job.name}: {fault}" for fault in found]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
