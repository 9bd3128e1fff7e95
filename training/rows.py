"""Trains the row scorer.

An incident needs one alarm, and a healthy stretch none. So rows are taken in bags, each judged by its highest verdict
(multiple-instance learning). The verdicts decide what the baseline learns, so each round's examples are made with the
weights of the round before.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from offbeat.detector.baseline.periods import LIVE_CELLS
from offbeat.detector.calibration.ranks import BLOCK_ROWS
from offbeat.detector.hindsight import settings_for
from offbeat.detector.rehearsal import go_over, perform
from offbeat.detector.scores.scorer import EVIDENCE_INPUTS, INPUTS, NARROW, RAREST, SALIENCE, WIDE
from offbeat.detector.state import part_types
from training.draws import Draws
from training.examples import Example, example
from training.fitting import fit, generating, rarity_line, report, save

BAG = 6  # rows: those of the highest rarity in their stretch
FIRST_ROWS = 3  # an incident is also a bag of only these, so that it is told soon
USUAL_ROWS = 3_000


@dataclass(frozen=True)
class Bags:
    inputs: np.ndarray
    is_incident: np.ndarray
    weights: np.ndarray
    exposure: float
    """The healthy rows, weighed as their bags are."""

    @classmethod
    def joined(cls, parts: list["Bags"]) -> "Bags":
        arrays = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("inputs", "is_incident", "weights")
        )
        return cls(*arrays, sum(part.exposure for part in parts))


def _shown(case: Example, looks_back: bool) -> tuple[np.ndarray, np.ndarray]:
    """The scorer's inputs on each row, NaN where it was not asked; and the rows that lay in an event."""
    task, values = case.task, case.task.values[:, None]
    inputs, present = (
        np.full((len(values), INPUTS + 1), np.nan, np.float32),
        np.count_nonzero(~np.isnan(values), axis=0),
    )
    if looks_back:
        return inputs, perform(task, values, settings_for(task, values, present), inputs).flagged[:, 0]
    settings = settings_for(task, np.full_like(values[:1], np.nan), present)
    settings[["foresees", "finds_periods", "seed_rows", "ripe_rows"]] = False, True, 0, 0
    parts = {name: np.zeros(1, dtype) for name, dtype in part_types(1, LIVE_CELLS).items()}
    return inputs, go_over(task, values, len(values), parts, settings, inputs=inputs).flagged[:, 0]


def bags(seed: tuple[int, ...]) -> Bags:
    draws = Draws(*seed)
    rows = draws.count(*draws.one_of({(20, 300): 3.0, (300, 2_000): 3.5, (2_000, 8_000): 3.0, (8_000, 30_000): 0.6}))
    case = example(draws, rows, draws.between(2.4, 4.4), waves=0.4, references=0.0)
    inputs, flagged = _shown(case, draws.chance(0.22))
    # Once an event has been open for a few rows, it no longer matters whether a row would have raised it.
    rarity = np.where(np.convolve(flagged, np.ones(5))[:rows] == 5, np.nan, inputs[:, RAREST])
    is_healthy = ~case.within(1)
    healthy = np.pad(np.where(is_healthy, rarity, np.nan), (0, -rows % BLOCK_ROWS), constant_values=np.nan)
    tops = np.fmax.reduce(healthy.reshape(-1, BLOCK_ROWS), axis=1)
    # Long series have no more incidents than short ones, but a Monitor's age must not make them less likely.
    tilt, odds = math.sqrt(rows / USUAL_ROWS), (np.nan_to_num(tops) / 0.5).clip(0, 1) ** 6
    stretches = [
        (healthy, block * BLOCK_ROWS, (block + 1) * BLOCK_ROWS, False, 1 / odds[block] / tilt)
        for block in np.flatnonzero(draws.rng.random(len(odds)) < odds)
    ]
    for incident in case.incidents:
        weight = tilt / len(case.incidents) ** 0.4
        stretches += [(rarity, incident.first, incident.stop, True, 0.75 * weight)]
        stretches += [(rarity, incident.first, min(incident.first + FIRST_ROWS, incident.stop), True, 0.25 * weight)]
    chosen, kept = [], []
    for curve, first, stop, is_incident, weight in stretches:
        if asked := np.count_nonzero(~np.isnan(curve[first:stop])):
            chosen.append(first + np.resize(np.argsort(-curve[first:stop])[:asked], BAG))
            kept.append((is_incident, weight))
    labels, weights = np.reshape(kept, (-1, 2)).T
    places = np.array(chosen, np.int64).reshape(-1, BAG)
    return Bags(inputs[places].astype(np.float16), labels > 0, weights, is_healthy.sum() / tilt)


class Network(torch.nn.Module):
    """The twin of `scores.scorer.verdict`, on standardised inputs."""

    def __init__(self, sample: torch.Tensor) -> None:
        super().__init__()
        self.centre, self.spread = sample.mean(0), sample.std(0) + 0.1
        self.first = torch.nn.Parameter(torch.randn(INPUTS, WIDE) * 0.12)
        self.second = torch.nn.Parameter(torch.rand(WIDE, NARROW) ** 4 * 0.3)
        self.last = torch.nn.Parameter(torch.rand(NARROW) * 0.1)
        self.biases = torch.nn.ParameterList([torch.zeros(WIDE), torch.zeros(NARROW), torch.tensor(-2.0)])

    def keep_monotone(self) -> None:
        for part in (self.first[:EVIDENCE_INPUTS], self.second, self.last):
            part.data.clamp_(min=0)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        units = (inputs[..., :INPUTS] - self.centre) / self.spread
        for weights, bias in zip((self.first, self.second), self.biases, strict=False):
            sides = torch.tensor([1.0, -1.0]).repeat_interleave(len(bias) // 2)
            units = sides * functional.relu(sides * (units @ weights + bias))
        return units @ self.last + self.biases[2]

    def arrays(self, slope: float, intercept: float) -> dict[str, torch.Tensor]:
        first = self.first / self.spread[:, None]
        return {
            "first": first,
            "first_bias": self.biases[0] - self.centre @ first,
            "second": self.second,
            "second_bias": self.biases[1],
            "last": slope * self.last,
            "salience": torch.tensor(slope),
            "last_bias": slope * self.biases[2] + intercept,
        }


def _start() -> None:
    """Weights that go by the rarest view alone."""
    first, second, last = torch.zeros(INPUTS, WIDE), torch.zeros(WIDE, NARROW), torch.zeros(NARROW)
    first[RAREST, 0], second[0, 0], last[0] = 1.0, 1.0, 30.0
    save("rows", {"first": first, "second": second, "last": last, "last_bias": torch.tensor(-10.0)})


def learn(made: Bags, steps: int) -> None:
    inputs, labels = torch.from_numpy(made.inputs), torch.from_numpy(made.is_incident).float()
    # Bags are drawn by a root of their weight, so that the many easy ones do not take all the time.
    weights = torch.from_numpy(made.weights).float()
    odds = (weights**0.3).double().cumsum(0)
    weights = weights**0.7 / (weights**0.7).mean()
    network = Network(inputs[::16, 0, :INPUTS].float())

    def loss() -> torch.Tensor:
        network.keep_monotone()
        some = torch.searchsorted(odds, odds[-1] * torch.rand(768))
        highest = network(inputs[some].float()).amax(1)
        return 10 * functional.binary_cross_entropy_with_logits(highest, labels[some], weights[some])

    fit(network, loss, steps, 6e-3, 0.02)
    network.keep_monotone()
    with torch.no_grad():
        peaks = torch.cat(
            [(network(part.float()) + part[..., SALIENCE]).amax(1) for part in inputs.split(8192)]
        ).numpy()
    is_healthy = ~made.is_incident
    slope, intercept = rarity_line(peaks[is_healthy], made.weights[is_healthy], made.exposure, np.arange(6.5, 11.0))
    found = [
        np.average(slope * peaks + intercept > rarity, weights=made.weights * made.is_incident) for rarity in (7, 9, 11)
    ]
    report(f"incidents found at rarities 7, 9 and 11: {np.round(found, 3)}")
    save("rows", network.arrays(slope, intercept))


def train(seed: int, size: float, workers: int) -> None:
    _start()
    for round, (series, steps) in enumerate([(3_000, 3_000), (24_000, 20_000)]):
        with generating(workers) as each:
            made = Bags.joined(list(each(bags, [(seed, round, number) for number in range(int(size * series))])))
        report(f"{len(made.weights):,} bags of rows, {made.is_incident.sum():,} of them incidents")
        learn(made, int(size * steps))
