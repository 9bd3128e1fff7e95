"""Each scenario in each mode: the share of faults told in time, and the events on its healthy twin. Prints Markdown.

The second figure is events per series when looking back, and a multiple of the budget when live.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from offbeat import OffbeatError

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from scenario_figures import false_events, told
from scenarios import LIVE, MODES, SCENARIOS


def figures(name: str, mode: str, seeds: range) -> tuple[float, float]:
    try:
        count, allowed = false_events(name, mode, seeds)
    except OffbeatError as refusal:
        print(f"{name}, {mode}: {refusal}", file=sys.stderr)
        return 0.0, 0.0
    return told(name, mode, seeds), count / (allowed if mode in LIVE else len(seeds))


def show(label: str, pairs: np.ndarray) -> None:
    print(f"| {label} |", " | ".join(f"{found:.2f}; {false:.1f}" for found, false in pairs), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="?", default=10)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), metavar="SCENARIO")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    asked = parser.parse_args()
    print("| Told; false |", " | ".join(asked.modes), "|\n|---|" + "--:|" * len(asked.modes))
    rows = []
    for name in asked.only:
        rows.append(np.array([figures(name, mode, range(asked.seeds)) for mode in asked.modes]))
        show(f"`{name}`", rows[-1])
    show("Mean", np.mean(rows, axis=0))
    show("Worst", np.column_stack([np.min(rows, axis=0)[:, 0], np.max(rows, axis=0)[:, 1]]))


if __name__ == "__main__":
    main()
