"""Real runs at several budgets, and tuning from labels."""

import json
import shlex

import numpy as np
import polars as pl
import pytest
from browser_pages import DARK, PHONE, chromium, draw_all, faint_texts, off_screen, opened_in
from labelled_series import labelled

import offbeat
from offbeat._core.arrays import runs
from offbeat.cli import main
from offbeat.evaluate import assess, tune
from offbeat.verdict import Finding, Verdict

ROWS = np.arange(3000)
LABELS = (ROWS % 300 >= 200) & (ROWS % 300 < 208)
NOISE = np.random.default_rng(0).normal(100, 1, 3000)
NUISANCES = {
    "direction": np.where((ROWS % 300 >= 60) & (ROWS % 300 < 68), -30, 0),
    "min_change": np.where((ROWS % 300 >= 60) & (ROWS % 300 < 68), 12, 0),
    "min_duration": np.where(ROWS % 300 == 60, 60, 0),
}


def by_size(task):
    """Reports each run of rows more than 8 from 100. The budget has no say, so only the right filter can help."""
    size = task.values - 100
    wanted = {"up": size, "down": -size, "both": np.abs(size)}[task.direction] > max(8, task.min_change)
    spans = zip(*runs(wanted), strict=True)
    found = [Finding("point", a, b - 1, a, 9.0, "up", task.values[a], 100.0, "far") for a, b in spans]
    return Verdict(size * 0 + 100, size * 0 + 92, size * 0 + 108, np.abs(size), found)


@pytest.mark.parametrize("settings", [{}, {"online": True}, {"scores": "score"}], ids=str)
def test_each_budget_of_an_evaluation_is_what_that_option_gives(settings):
    data = labelled().with_columns(pl.col("value") - 8 * pl.col("label"))
    table = assess(data, "label", value="value", **settings).budgets
    assert table["false_alarms"].n_unique() > 1
    for budget in table["budget"].unique(maintain_order=True)[::3]:
        rerun = assess(data, "label", value="value", budget=budget, **settings)
        for row in table.filter(budget=budget).iter_rows(named=True):
            for measure in ("event_f1", "false_per_day", "false_per_1000"):
                assert row[measure] == pytest.approx(rerun.value(measure, row["detector"]))


@pytest.mark.parametrize("option", NUISANCES)
def test_tuning_finds_the_option_that_removes_a_nuisance(option):
    values = NOISE + 30 * LABELS + NUISANCES[option]
    tuning = tune(values, LABELS, method=by_size)
    assert set(tuning.options) == {"method", "budget", option}
    assert tuning.figures.select("found", "false_alarms").rows() == [(10, 10), (10, 0), (10, 0)]
    assert assess(values, LABELS, **tuning.options).value("event_f1") == 1


def test_a_part_s_own_labels_have_no_say_in_its_options_and_what_fails_there_is_not_recommended():
    """The incidents are drops in the first two fifths and rises later, and the nuisances are the reverse."""
    sign = np.where(ROWS < 1200, -1, 1)
    values = NOISE + sign * (30 * LABELS + NUISANCES["direction"])
    tuning = tune(values, LABELS, method=by_size, min_change=1, min_duration=1)
    assert tuning.folds["direction"].to_list()[:2] == ["up", "up"]
    assert tuning.folds["found"].to_list()[:2] == [0, 0]
    assert "direction" not in tuning.options
    assert tuning.summary.startswith("Keep --budget '1/15000 points'")


def test_options_that_were_given_stay_and_one_incident_tunes_only_the_budget():
    values = NOISE + 30 * LABELS + NUISANCES["direction"]
    assert tune(values, LABELS, method=by_size, direction="down").options["direction"] == "down"
    tuning = tune(values, LABELS & (ROWS < 300), method=by_size)
    assert (tuning.folds.height, tuning.figures.height, set(tuning.changes)) == (0, 2, {"budget"})


@pytest.mark.parametrize("online", [False, True])
def test_the_real_detector_does_what_tuning_says(online):
    data = labelled()
    tuning = tune(data, "label", value="value", online=online)
    chosen = {name: str(value) for name, value in tuning.changes.items()}
    (claimed,) = tuning.figures[:2].filter(**chosen)["event_f1"].unique()
    assert assess(data, "label", online=online, **tuning.options).value("event_f1") == claimed >= 0.8
    assert offbeat.Monitor(**tuning.options).update(data).events.height >= 3


def test_the_command_prints_options_that_it_takes_and_both_reports_can_be_read(tmp_path, capsys):
    for part in range(14):
        values = NOISE + 30 * LABELS + NUISANCES["direction"]
        pl.DataFrame({"value": values, "label": LABELS})[:900].write_csv(tmp_path / f"{part}.csv")
    files = sorted(map(str, tmp_path.glob("*.csv")))
    start = ["--labels", "label", "--method", "robust-z", "--period", "none"]
    assert main(["evaluate", files[0], *start, "--tune", "--report", str(tmp_path / "tuning.html")]) == 0
    options = shlex.split(capsys.readouterr().out.removeprefix("Use ").partition(", which finds")[0])
    assert options[-2:] == ["--direction", "up"]
    arguments = [*files, *start, *options, "--budgets", "1/500 points", "--format", "json"]
    assert main(["evaluate", *arguments, "--report", str(tmp_path / "budgets.html")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert "found 42 of 42 incidents with 0 false alarms" in printed["summary"]
    assert {row["budget"] for row in printed["budgets"]} == {"1/500 points", options[1]}

    with chromium() as browser:
        with opened_in(browser, tmp_path / "budgets.html", **PHONE) as page:
            draw_all(page)
            assert (off_screen(page), faint_texts(page)) == ([], [])
            assert page.inner_text("h1") == f"Evaluation of 14 files in {tmp_path.name}"
            assert "--budget '1/500 points'" in page.inner_text("#budgets")
            assert "the other 2" in page.inner_text("#undrawn")
            assert "Bold marks" in page.inner_text("#figures")
        with opened_in(browser, tmp_path / "tuning.html", **PHONE, **DARK) as page:
            draw_all(page)
            assert (off_screen(page), faint_texts(page)) == ([], [])
            assert shlex.split(page.locator("#choices code").first.inner_text()) == options
