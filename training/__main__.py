"""Rebuilds the weights of both scorers from a seed."""

import argparse
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from offbeat.detector import weights
from training import rows, series
from training.fitting import use_folder

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=1.0, help="the share of the series and of the steps to use")
    parser.add_argument("--workers", type=int, default=2, help="the processes that generate series")
    parser.add_argument("--into", type=Path, default=weights.FOLDER, help="the folder for the weights")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    torch.set_num_threads(1)  # so that sums are added in one order
    torch.set_flush_denormal(True)
    torch.manual_seed(options.seed)
    with TemporaryDirectory() as folder:
        use_folder(Path(folder))
        rows.train(options.seed, options.size, options.workers)
        series.train(options.seed, options.size, options.workers)
        shutil.copytree(folder, options.into, dirs_exist_ok=True, copy_function=shutil.copyfile)
