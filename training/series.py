"""Trains the series scorer, which says whether to raise an alarm on a row, and whether it lies in an incident."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch.nn import functional

from offbeat._core.lanes import WIDTH
from offbeat.detector.hindsight import settings_for
from offbeat.detector.rehearsal import perform
from offbeat.detector.scores.encoding import CODE_UNIT
from offbeat.detector.scores.overview import Overview, overview
from offbeat.detector.scores.unet import BLOCKS, LEVELS, UNET, beside_others, blocks_of
from offbeat.detector.scores.windows.evidence import LINE_ROWS
from training.draws import Draws
from training.examples import Example, example
from training.fitting import fit, generating, rarity_line, report, save

LENGTHS = np.array(
    [
        round(rows / grain) * grain
        for rows in np.geomspace(20, 50_000, 41)
        if (grain := 2 ** max(int(math.log2(rows)) - 4, 0))
    ]
)
SERIES = np.interp(np.log(LENGTHS), np.log([20, 300, 3_000, 10_000, 50_000]), [600, 600, 700, 500, 90])
"""How many series there are of each length."""
BATCH_ROWS, BATCH_SERIES = 40_000, 48
BLOCK_ROWS = 32  # hold at most one false alarm
HEALTHY, EITHER = 0, 1  # a row's mark, unless it is the number of its incident
MOST_MARKS = 256
SHOULDER_ROWS = 60  # rows so near to an incident partly belong to it


@dataclass(frozen=True)
class Batch:
    """Series of one length. Each array has a line for each."""

    rows: torch.Tensor
    windows: list[torch.Tensor]
    whole: torch.Tensor
    salience: torch.Tensor
    marks: torch.Tensor
    shares: torch.Tensor

    def part(self, some: torch.Tensor | slice) -> "Batch":
        windows = [each[some] for each in self.windows]
        return Batch(
            self.rows[some], windows, self.whole[some], self.salience[some], self.marks[some], self.shares[some]
        )


def _labels(case: Example) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mark, and in 255ths how far it belongs to an incident."""
    rows = len(case.task.values)
    marks, shares = np.zeros(rows, np.uint8), np.zeros(rows)
    for incident in case.incidents:
        margin = 1 + min((incident.stop - incident.first) // 3, 40)
        marks[max(incident.first - margin, 0) : incident.over + margin] = EITHER
        shares[incident.first : incident.over] = 0.3
    for mark, incident in enumerate(case.incidents[: MOST_MARKS - 2], EITHER + 1):
        marks[incident.first : incident.stop], shares[incident.first : incident.stop] = mark, 1.0
    if case.incidents:
        reach = min(SHOULDER_ROWS, 1 + rows / 60 / len(case.incidents) ** 0.5)
        shares = np.maximum(shares, 0.5 * (1 - distance_transform_edt(shares < 1) / reach))
    return marks, (255 * shares).astype(np.uint8)


def labelled(seed: tuple[int, ...], *, is_faulty: bool = True) -> tuple[Overview, np.ndarray, np.ndarray]:
    draws, rows = Draws(*seed), seed[-2]
    threshold = math.log10(rows) - draws.chance(0.15) * draws.between(0, rows**0.3 / 10)
    case = example(draws, rows, threshold, waves=4.0, references=0.5, is_faulty=is_faulty)
    values = case.task.values[:, None]
    performance = perform(
        case.task, values, settings_for(case.task, values, np.count_nonzero(~np.isnan(values), axis=0))
    )
    return overview(case.task, performance, 0), *_labels(case)


def stacked(made: list[tuple[Overview, np.ndarray, np.ndarray]]) -> Batch:
    def stack(arrays: Iterable[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(np.stack(list(arrays))).contiguous()

    seen, marks, shares = zip(*made, strict=True)
    windows = [stack(each) for each in zip(*(own.windows for own in seen), strict=True)]
    return Batch(
        stack(own.rows for own in seen),
        windows,
        stack(own.whole for own in seen),
        stack(own.salience.astype(np.float16) for own in seen),
        stack(marks),
        stack(shares),
    )


def _pooled(units: torch.Tensor, size: int) -> torch.Tensor:
    if lacking := -units.shape[1] % size:
        units = torch.cat([units, units[:, -1:].expand(-1, lacking, -1)], 1)
    pooled = [_lines(pool(_planes(units), (1, size))) for pool in (functional.avg_pool2d, functional.max_pool2d)]
    return torch.cat(pooled, 2)


def _planes(units: torch.Tensor) -> torch.Tensor:
    """As images one line high with their channels last, which PyTorch takes without a copy."""
    return units.unsqueeze(1).permute(0, 3, 1, 2)


def _lines(planes: torch.Tensor) -> torch.Tensor:
    return planes.permute(0, 2, 3, 1).squeeze(1)


def _finer(units: torch.Tensor, size: int, lines: int) -> torch.Tensor:
    repeated = units[:, :, None].expand(-1, -1, size, -1).flatten(1, 2)
    return repeated if repeated.shape[1] == lines else repeated[:, :lines]


class Network(torch.nn.Module):
    """The twin of `scores.unet.judge_whole`."""

    def __init__(self) -> None:
        super().__init__()
        self.parts = torch.nn.ParameterDict()
        for name in (name for name in UNET.names or () if name != "calibration"):
            shape = UNET[name].shape
            size = (
                0.0 if "bias" in name else (0.3 if name in ("mix", "far", "whole", "heads") else 1.0) / shape[-2] ** 0.5
            )
            self.parts[name] = size * torch.randn(shape)
        self.parts["head_biases"].data[:2] = -4.0

    def forward(self, batch: Batch) -> torch.Tensor:
        parts = {name: part.unbind() if part.ndim == 3 else part for name, part in self.parts.items()}
        biases = [level.unbind() for level in parts["biases"]]

        def through(units: torch.Tensor, level: int, is_down: bool) -> torch.Tensor:
            for block in blocks_of(level, is_down=is_down):
                even = functional.layer_norm(units, (WIDTH,), eps=1.0)
                start = torch.addmm(biases[level][block], _pooled(even, even.shape[1]).squeeze(1), parts["far"][block])
                kernel = parts["near"][block].view(1, 3, WIDTH, WIDTH).permute(3, 2, 0, 1)
                hidden = _lines(functional.conv2d(_planes(even), kernel, padding=(0, 1)))
                units = units + (hidden + start[:, None]).relu_() @ parts["mix"][block]
            return units

        rows = (
            batch.rows.float() @ (parts["row"] / CODE_UNIT)
            + (batch.whole @ parts["whole"] + parts["row_bias"])[:, None]
        )
        levels: list[torch.Tensor] = []
        while len(levels) < LEVELS and (not levels or levels[-1].shape[1] > 2):
            level = len(levels)
            pooled = _pooled(levels[-1], 2) if levels else _pooled(rows.relu(), LINE_ROWS)
            units = functional.linear(pooled, parts["pool"][min(level, 1)].T, biases[level][BLOCKS])
            for index in (0, 1) if level == 0 else (level + 1,):
                if index < len(batch.windows):
                    units = units + batch.windows[index].float() @ (parts["windows"][min(index, 2)] / CODE_UNIT)
            levels.append(through(units, level, True))
        units = levels.pop()
        while levels:
            units = _finer(units @ parts["lift"][1], 2, levels[-1].shape[1]) + levels[-1]
            levels.pop()
            units = through(units, len(levels), False)
        rows = (rows + _finer(units @ parts["lift"][0], LINE_ROWS, rows.shape[1])).relu_()
        return functional.linear(rows, parts["heads"][:, :2].T, parts["head_biases"][:2]).permute(2, 0, 1).contiguous()

    def arrays(self) -> dict[str, torch.Tensor]:
        arrays = {name: part.detach().clone() for name, part in self.parts.items()}
        arrays["row"], arrays["windows"] = arrays["row"] / CODE_UNIT, arrays["windows"] / CODE_UNIT
        arrays["heads"][:, 2:] = 0.0
        return arrays


def _peaks(alarms: torch.Tensor, marks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The highest alarm in each healthy block, and in each incident: minus infinity where there is none."""
    healthy = functional.max_pool1d(alarms.masked_fill(marks != HEALTHY, -math.inf), BLOCK_ROWS, ceil_mode=True)
    incidents = torch.full((len(marks), int(marks.max()) + 1), -math.inf).scatter_reduce(
        1, marks.long(), alarms, "amax"
    )
    return healthy, incidents[:, EITHER + 1 :]


def _alarms(network: Network, batch: Batch) -> torch.Tensor:
    pairs = zip(network(batch)[0].numpy(), batch.salience.float().numpy(), strict=True)
    return torch.from_numpy(np.stack([beside_others(*pair) for pair in pairs]))


def _loss(network: Network, batch: Batch) -> torch.Tensor:
    alarms, members = network(batch)
    healthy, incidents = _peaks(alarms, batch.marks)
    is_incident = incidents > -math.inf
    missed = functional.softplus(-incidents.masked_fill(~is_incident, math.inf)).sum(1)
    alarming = functional.softplus(healthy).sum(1) + missed / is_incident.sum(1).clamp(min=1) ** 0.4
    shares = batch.shares / 255
    belonging = functional.binary_cross_entropy_with_logits(members, shares, reduction="none").sum(1)
    belonging = belonging / (shares.sum(1) + shares.shape[1] / 300 + 1)
    # A series whose incidents cannot be told from its noise must not outweigh the rest.
    return 4 * (torch.log1p(alarming / 4) + torch.log1p(belonging / 4)).mean()


def learn(groups: list[Batch], steps: int) -> Network:
    network, counts = Network(), [len(group.rows) for group in groups]
    sizes = [min(max(BATCH_ROWS // group.rows.shape[1], 2), BATCH_SERIES) for group in groups]
    odds = torch.tensor([count / size**0.8 for count, size in zip(counts, sizes, strict=True)])

    def loss() -> torch.Tensor:
        which = int(torch.multinomial(odds, 1))
        return _loss(network, groups[which].part(torch.randint(counts[which], (sizes[which],))))

    fit(network, loss, steps, 4e-3, 0.05)
    return network


@torch.no_grad()
def calibration(network: Network, groups: list[Batch]) -> dict[str, torch.Tensor]:
    peaks = torch.cat([_peaks(_alarms(network, group), group.marks)[0].flatten() for group in groups]).numpy()
    series = sum(len(group.rows) for group in groups)
    return {"calibration": torch.tensor(rarity_line(peaks, np.ones(len(peaks)), series, np.arange(-0.5, 4.0)))}


def generated(seed: tuple[int, ...], size: float, workers: int, *, is_faulty: bool) -> list[Batch]:
    with generating(workers) as each:
        make = partial(labelled, is_faulty=is_faulty)
        return [
            stacked(list(each(make, [(*seed, rows, number) for number in range(max(round(size * count), 10))])))
            for rows, count in zip(LENGTHS.tolist(), SERIES, strict=True)
        ]


def train(seed: int, size: float, workers: int) -> None:
    """The alarms are calibrated on series without faults, since beside a fault the network raises few others."""
    groups = generated((seed, 2), 0.9 * size, workers, is_faulty=True)
    report(
        f"{sum(len(group.rows) for group in groups):,} series, {sum(group.marks.numel() for group in groups):,} rows"
    )
    network = learn(groups, round(size * 40_000))
    healthy = generated((seed, 3), 0.15 * size, workers, is_faulty=False)
    save("series", network.arrays() | calibration(network, healthy))
