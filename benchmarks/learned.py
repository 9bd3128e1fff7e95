"""Compare the methods for several channels, learned and not, for accuracy and time.

    python benchmarks/learned.py FOLDER [METHOD...] [--every N]

FOLDER holds the `multi` set, laid out as docs/datasets.md says. Times are CPU seconds on one thread, training included.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from accuracy import LEAST_DEVIATION, MULTI_BUDGET_ROWS, MULTI_BUFFER, load, ranks
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import offbeat
from offbeat import evaluate
from offbeat._core.arrays import Floats

SOURCES = ("asd", "smd", "skab")


def by_offbeat(method: str | None, values: Floats, reference: int) -> Floats:
    options = {"joint": True, "reference": reference, "budget": f"1/{MULTI_BUDGET_ROWS} points"}
    return offbeat.detect(values, method=method, **options).points["score"].to_numpy()


def standardised(values: Floats, reference: int) -> Floats:
    return (values - values[:reference].mean(axis=0)) / (values[:reference].std(axis=0) + LEAST_DEVIATION)


def mean_absolute_z(values: Floats, reference: int) -> Floats:
    return np.abs(standardised(values, reference)).mean(axis=1)


def nearest_neighbour(values: Floats, reference: int) -> Floats:
    z = standardised(values, reference)
    distances = NearestNeighbors(n_neighbors=1).fit(z[:reference]).kneighbors(z[reference:])[0]
    return np.r_[np.zeros(reference), distances[:, 0]]


METHODS: dict[str, Callable[[Floats, int], Floats]] = {
    "default": partial(by_offbeat, None),
    **{name: partial(by_offbeat, name) for name in ("autoencoder", "vae", "gan", "forecaster", "mahalanobis", "pca")},
    "mean-absolute-z": mean_absolute_z,
    "nearest-neighbour": nearest_neighbour,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("methods", nargs="*", metavar="METHOD", help=f"of {', '.join(METHODS)}; all by default")
    parser.add_argument("--every", type=int, default=1, help="use one series in this many")
    arguments = parser.parse_args()
    if unknown := set(arguments.methods) - set(METHODS):
        parser.error(f"no method is called {', '.join(sorted(unknown))}")
    corpus = list(load(arguments.folder / "multi", arguments.every))
    torch.set_num_threads(1)
    print("| Method |", " | ".join(f"`{source}`" for source in SOURCES), "| Seconds |")
    print("|---|" + "---:|" * (len(SOURCES) + 1))
    for name in arguments.methods or METHODS:
        volumes, seconds = defaultdict(list), 0.0
        METHODS[name](np.random.default_rng(0).normal(size=(600, 2)), 400)  # imports and compiles
        for series in corpus:
            values, reference = series.table.drop("label").to_numpy().astype(float), series.facts["reference"]
            with threadpool_limits(1):
                start = time.process_time()
                scores = METHODS[name](values, reference)
                seconds += time.process_time() - start
            volume = evaluate.vus_pr(series.labels[reference:], ranks(scores)[reference:], MULTI_BUFFER)
            volumes[series.facts["source"]].append(volume)
        means = (f"{np.mean(volumes[source]):.2f}" if volumes[source] else "" for source in SOURCES)
        print(f"| {name} |", " | ".join(means), f"| {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
