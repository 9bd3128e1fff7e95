"""What the training of both scorers shares."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch

from offbeat._core.arrays import Floats
from offbeat.detector import weights

_STARTED = time.monotonic()


def report(text: str) -> None:
    print(f"{time.monotonic() - _STARTED:5.0f} s  {text}", flush=True)


@contextmanager
def generating(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` over seeds, whose result does not depend on the workers. They read the weights saved so far."""
    with ProcessPoolExecutor(workers, get_context("spawn"), initializer=use_folder, initargs=(weights.FOLDER,)) as pool:
        yield partial(pool.map, chunksize=8)


def fit(network: torch.nn.Module, loss: Callable[[], torch.Tensor], steps: int, pace: float, decay: float) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), pace, betas=(0.9, 0.98), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, pace, total_steps=steps, pct_start=0.08, cycle_momentum=False
    )
    losses = []
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        (value := loss()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(value.item())
        if step % (steps // 5) == 0:
            report(f"step {step:,}: loss {np.mean(losses):.4f}")
            losses.clear()


def rarity_line(peaks: Floats, counts: Floats, exposure: float, rarities: Floats) -> tuple[float, float]:
    """The slope and the intercept that turn a logit into the logarithm of the `exposure` for each healthy peak so high.

    Each of the `peaks` stands for so many `counts`. The line is fitted at these `rarities`.
    """
    order = np.argsort(-peaks)
    logits = np.interp(exposure * np.exp(-rarities), np.cumsum(counts[order]), peaks[order])
    slope, intercept = np.polyfit(logits, rarities, 1)
    report(f"rarities {rarities.round(1)} lie at logits {logits.round(1)}")
    return float(slope), float(intercept)


def save(name: str, arrays: dict[str, torch.Tensor]) -> None:
    np.savez_compressed(
        weights.FOLDER / f"{name}.npz", **{key: value.detach().numpy() for key, value in arrays.items()}
    )


def use_folder(folder: Path) -> None:
    """Keep the weights that are being trained apart from those in use."""
    weights.FOLDER = folder
