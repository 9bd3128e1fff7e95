"""Each network is trained for real, on small data."""

import pickle
import sys

import numpy as np
import pytest
import torch
from joint_systems import system, table
from kept_states import FIXTURES, learned_rows

import offbeat
from offbeat import learned, progress
from offbeat._core.state import State

MODELS = [learned.Autoencoder, learned.VariationalAutoencoder, learned.Gan, learned.Forecaster]
SMALL = {"window": 8, "hidden": 24, "epochs": 4}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    return request.param(**SMALL).fit(table(system("seasonal", 24_000, 4)[:8000]))


def test_it_learns_more_than_the_mean(fitted):
    assert min(fitted.history) < 0.1  # always expecting the mean would give about 0.5


def test_it_keeps_the_budget_on_new_rows(fitted):
    later = table(system("seasonal", 24_000, 4)[8000:])
    assert 2 <= len(offbeat.detect(later, joint=True, method=fitted, budget="1/500 points").events) <= 1.5 * 32


def test_a_fault_is_an_event_of_its_channel(fitted):
    values = system("seasonal", 24_000, 4)[8000:10_000]
    values[1000:1020, 2] += 5 * values[:, 2].std()
    values[::50, 0] = np.nan
    event = offbeat.detect(table(values), joint=True, method=fitted).events.sort("score").row(-1, named=True)
    assert event["channels"][0] == "c2"
    assert event["start"] == pytest.approx(1000, abs=8)
    errors = fitted.errors(values)
    assert np.nanmax(np.abs(errors[990:1030]), axis=0).argmax() == 2
    assert np.isnan(errors[::50, 0]).all()


def test_it_is_the_same_after_saving(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded, data = learned.load(tmp_path / "model"), table(system("seasonal", 600, 4))
    assert loaded == fitted
    scores = [offbeat.detect(data, joint=True, method=model).points["score"].to_numpy() for model in (fitted, loaded)]
    np.testing.assert_array_equal(*scores)


def test_other_channels_are_refused(fitted):
    with pytest.raises(offbeat.OffbeatError, match="fitted to the channels c0, c1, c2, c3"):
        offbeat.detect(table(system("plain", 100, 4)).select("c1", "c0", "c2", "c3"), joint=True, method=fitted)
    with pytest.raises(offbeat.OffbeatError, match="8 rows of 4 channel"):
        fitted.errors(np.zeros((100, 3)))


@pytest.mark.parametrize("model", MODELS)
def test_the_seed_alone_decides(model):
    values = system("plain", 300, 2)
    before = torch.get_rng_state()
    first, again, other = (model(window=4, epochs=1, seed=seed).fit(values).errors(values) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other, equal_nan=True)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("name", ["autoencoder", "vae", "gan", "forecaster"])
def test_a_name_finds_a_spike_in_a_single_series(name):
    values = np.sin(np.arange(1500) / 5) + np.random.default_rng(0).normal(0, 0.1, 1500)
    values[1300] += 5
    events = offbeat.detect(values, method=name, reference=1200).events
    assert events.select("kind", "start", "end").rows() == [("point", 1300, 1300)]


def test_training_stops_early_and_reports_progress():
    heard = []
    with progress.listening(lambda *said: heard.append(said)):
        model = learned.Forecaster(window=4, epochs=100).fit(np.random.default_rng(0).normal(size=300))
    assert len(model.history) < 30
    assert (heard[0], heard[-1]) == (("epochs", 0, 100), ("epochs", 100, 100))


def test_an_unfitted_model_stays_unfitted_after_judging():
    model = learned.Autoencoder(window=4, epochs=1)
    offbeat.detect(system("plain", 200, 1)[:, 0], method=model)
    with pytest.raises(offbeat.OffbeatError, match="Call fit"):
        model.errors(np.zeros(50))


def test_only_a_saved_model_loads(tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps({"model": "Gan"}))
    State({"model": "Gan", "settings": {}}, {}).save(tmp_path / "hollow")
    with pytest.raises(offbeat.OffbeatError, match="not saved by offbeat"):
        learned.load(tmp_path / "pickled")
    with pytest.raises(offbeat.OffbeatError, match="does not hold a learned model"):
        learned.load(tmp_path / "hollow")


def test_without_torch_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(offbeat.OffbeatError, match=r'pip install "\.\[deep\]"'):
        offbeat.detect(np.arange(500.0) % 7, method="gan")


def test_bad_settings_and_short_series_are_refused():
    with pytest.raises(offbeat.OffbeatError, match="window must be a whole number"):
        learned.Gan(window=1)
    with pytest.raises(offbeat.OffbeatError, match="at least 256 rows"):
        learned.Gan().fit(np.arange(100))


def test_the_model_that_release_0_1_0_saved_gives_the_same_errors():
    errors = learned.load(FIXTURES / "model-1.npz").errors(learned_rows()[:40])
    np.testing.assert_allclose(errors, np.load(FIXTURES / "model-1-errors.npy"), atol=1e-4)
