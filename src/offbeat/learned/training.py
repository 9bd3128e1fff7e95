"""The one training loop, and running a trained network over a series."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from offbeat import progress
from offbeat._core.arrays import Floats
from offbeat.learned.networks import Network

BATCH = 64
BATCHES_PER_EPOCH = 50
"""An epoch draws this many batches, so that its cost does not grow with the series."""
LEARNING_RATE = 2e-3
PATIENCE = 5
"""Training stops after this many epochs without a gain of `LEAST_GAIN` on the held-out rows."""
LEAST_GAIN = 0.005
MOST_HELD_OUT_WINDOWS = 1024
CELLS_AT_ONCE = 1 << 20


def device() -> torch.device:
    """The GPU if there is one."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def train(network: Network, taught: Floats, held_out: Floats, window: int, epochs: int) -> list[float]:
    """Leave the network with the weights that did best on the held-out rows, and return each epoch's error there."""
    network.to(device())
    examples, tests = _windows(taught, window), _windows(held_out, window)
    tests = tests[:: math.ceil(len(tests) / MOST_HELD_OUT_WINDOWS)]
    players = [(torch.optim.Adam(weights, LEARNING_RATE, fused=True), loss) for weights, loss in network.players()]
    errors: list[float] = []
    best, best_weights = 0, {}
    for epoch in range(epochs):
        progress.report("epochs", epoch, epochs)
        for batch in torch.randint(len(examples), (BATCHES_PER_EPOCH, BATCH), generator=network.generator):
            windows = examples[batch]
            for optimiser, loss in players:
                optimiser.zero_grad()
                torch.autograd.backward(loss(windows))
                optimiser.step()
        with torch.no_grad():
            errors.append(network.error(tests).item())
        if epoch == 0 or errors[-1] < (1 - LEAST_GAIN) * errors[best]:
            best, best_weights = epoch, copy.deepcopy(network.state_dict())
        elif epoch - best >= PATIENCE:
            break
    progress.report("epochs", epochs, epochs)
    network.load_state_dict(best_weights)
    return errors


@torch.no_grad()
def predict(network: Network, rows: Floats, window: int) -> tuple[Floats, Floats]:
    """Each row's expected values and suspicion, averaged over the windows that speak of it. NaN if none does."""
    network.to(device())
    windows = _windows(rows, window)
    covered = network(windows[:1]).shape[1]
    starts = np.unique(np.r_[0 : len(windows) : max(covered // 4, 1), len(windows) - 1])
    expected, suspicion, votes = np.zeros(rows.shape), np.zeros(len(rows)), np.zeros(len(rows))
    for part in np.array_split(starts, math.ceil(len(starts) * windows[0].numel() / CELLS_AT_ONCE)):
        batch = windows[torch.from_numpy(part)]
        outputs, doubts = network(batch).cpu().numpy(), network.suspicion(batch).cpu().numpy()
        for offset in range(covered):
            at = part + window - covered + offset
            expected[at] += outputs[:, offset]
            suspicion[at] += doubts
            votes[at] += 1
    votes[votes == 0] = np.nan
    return expected / votes[:, None], suspicion / votes


def _windows(rows: Floats, window: int) -> Tensor:
    """Every window, as a view that copies nothing."""
    return torch.from_numpy(rows.astype(np.float32)).to(device()).unfold(0, window, 1).transpose(1, 2)
