"""The two trained scorers: their kernels against the networks that were trained, and what the weights must keep to."""

import numpy as np
import pytest
import torch

from offbeat._core.compiled import kernel
from offbeat.detector.calibration.ranks import SHARE, ranked_rarity
from offbeat.detector.scores import unet
from offbeat.detector.scores.scorer import EVIDENCE_INPUTS, INPUTS, SCORER, trained_scorer, verdict
from offbeat.detector.weights import FOLDER
from training import rows, series
from training.draws import Draws
from training.examples import example


@kernel
def verdicts(scorers, inputs):
    return np.array([verdict(scorers[0], line) for line in inputs])


@kernel
def rarity_among(peaks, rows, value):
    return ranked_rarity(peaks, len(peaks), rows, value)


def test_the_row_scorer_computes_what_was_trained():
    torch.manual_seed(0)
    inputs = torch.randn(200, INPUTS + 1)
    network, scorer = rows.Network(inputs[:, :INPUTS]), np.zeros(1, SCORER)
    for name, array in network.arrays(0.9, 3.0).items():
        scorer[name] = array.detach().numpy()
    expected = 0.9 * (network(inputs) + inputs[:, -1]) + 3.0
    assert verdicts(scorer, inputs.numpy()) == pytest.approx(expected.detach().numpy(), abs=1e-3)


@pytest.mark.parametrize("length", [21, 333, 5003])
def test_the_series_scorer_computes_what_was_trained(length, monkeypatch):
    torch.manual_seed(0)
    network, made = series.Network(), series.labelled((1, length, 0))
    monkeypatch.setattr(
        unet, "trained_unet", lambda: {"calibration": (1.0, 0.0)} | {k: v.numpy() for k, v in network.arrays().items()}
    )
    alarms, odds = network(series.stacked([made]))[:, 0].detach().numpy()
    found, salience = unet.judge_whole(made[0]), made[0].salience
    assert found[0] == pytest.approx(unet.beside_others(alarms, salience), abs=1e-3)
    assert found[1] == pytest.approx(odds + unet.ODDS_SALIENCE * salience, abs=1e-3)


def test_more_evidence_never_lowers_the_row_scorers_verdict():
    rng, scorer = np.random.default_rng(0), trained_scorer().copy()
    inputs = rng.normal(size=(2000, INPUTS + 1)).astype(np.float32)
    more = inputs.copy()
    more[np.arange(2000), rng.integers(EVIDENCE_INPUTS, size=2000)] += 1
    gains = verdicts(scorer, more) - verdicts(scorer, inputs)
    assert gains.min() > -1e-4
    assert gains.mean() > 0.01


def test_the_weights_stay_under_a_megabyte():
    assert 0 < sum(path.stat().st_size for path in FOLDER.iterdir()) < 1e6


@pytest.mark.parametrize("law", ["exponential", "gumbel"])
@pytest.mark.parametrize("rows_per_event", [100, 1000, 10_000])
def test_ranks_spend_their_share_of_the_budget(law, rows_per_event):
    draw, alarms = getattr(np.random.default_rng(0), law), 0
    for _ in range(300):
        peaks = -np.sort(-draw(size=500))
        levels = np.linspace(peaks[-1], 30, 600)
        least = levels[np.argmax([rarity_among(peaks, 8000, level) >= np.log(rows_per_event) for level in levels])]
        alarms += np.count_nonzero(draw(size=5000) > least)
    assert alarms / (300 * 80_000 / rows_per_event) == pytest.approx(SHARE, rel=0.25)


def test_generated_series_follow_from_their_seed_and_are_finite():
    incidents = 0
    for seed in range(150):
        one, two = (example(Draws(seed), 20 + 20 * seed, 3.0, waves=3.0, references=0.5) for _ in range(2))
        np.testing.assert_array_equal(one.task.values, two.task.values)
        assert not np.isinf(one.task.values).any()
        assert all(one.task.reference <= each.first < each.stop <= len(one.task.values) for each in one.incidents)
        incidents += len(one.incidents)
    assert incidents > 100
