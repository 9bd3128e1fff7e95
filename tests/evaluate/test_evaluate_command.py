"""`offbeat evaluate`, its reports, and the accuracy benchmark."""

import gzip
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browser_pages import DARK, PHONE, chromium, faint_texts, off_screen, opened_in
from labelled_series import INCIDENTS, labelled
from playwright.sync_api import expect

from offbeat.cli import main

HOSTILE = "<script>alert(1)</script>\x1b[31m"


@pytest.fixture
def data(tmp_path):
    labelled().write_csv(tmp_path / "data.csv")
    return str(tmp_path / "data.csv")


def test_the_table_shows_both_baselines_and_the_audit(data, capsys):
    assert main(["evaluate", data, "--labels", "label", "--alarms", "alarm", "--scores", "score"]) == 0
    out, err = capsys.readouterr()
    assert "alarm found 2 of 3 incidents with 1 false alarm" in out
    assert all(text in out for text in ("robust z", "random", "VUS-PR", "picked with the test labels", "trivial"))
    assert "Point-adjusted" not in out
    assert "as given" in err


def test_json_and_csv_hold_the_same_figures(data, capsys):
    arguments = ["evaluate", data, "--labels", "label", "--scores", "score", "--threshold", "5", "--point-adjusted"]
    arguments += ["--roc-auc", "--alpha", "1", "--cardinality", "reciprocal", "--nab-profile", "low-fn"]
    assert main([*arguments, "--format", "json"]) == 0
    figures = {
        (row["measure"], row["detector"]): row["value"] for row in json.loads(capsys.readouterr().out)["figures"]
    }
    assert figures["range_recall", "score"] == pytest.approx(2 / 3)
    assert main([*arguments, "--format", "csv"]) == 0
    table = pl.read_csv(capsys.readouterr().out.encode())
    assert {(measure, detector): value for measure, detector, value, *_ in table.rows()} == pytest.approx(figures)


def test_the_events_that_detect_prints_can_be_judged(data, tmp_path, capsys):
    main(["detect", data, "--value", "value", "--format", "csv"])
    (tmp_path / "events.csv").write_text(capsys.readouterr().out)
    assert (
        main(["evaluate", data, "--value", "value", "--labels", "label", "--alarms", str(tmp_path / "events.csv")]) == 0
    )
    assert "found 3 of 3 incidents" in capsys.readouterr().out


def test_without_labels_it_injects(data, capsys):
    assert main(["evaluate", data, "--value", "value", "--places", "1", "--budgets", "1/month"]) == 0
    assert re.search(r"point, 15 sigma +100% +100%", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--scores", "score"], "--scores needs --labels"),
        (["--labels", "label", "--places", "3"], "cannot go with --labels"),
        (["--tune"], "--tune needs --labels"),
        (["--labels", "label", "--tune", "--scores", "score"], "leave out --scores"),
        (["--labels", "label", "--alarms", "alarm", "--budgets", "1/day"], "leave out budgets"),
        (["--labels", "label", "--since", "1d"], "cannot take since"),
        (["--labels", "value"], "must be 0 or 1"),
    ],
)
def test_bad_usage_is_one_sentence(data, capsys, arguments, cause):
    assert main(["evaluate", data, *arguments]) == 2
    out, err = capsys.readouterr()
    assert (out, cause in err) == ("", True)


def test_a_report_never_replaces_the_labels(data, tmp_path):
    labels = tmp_path / "labels.json"
    labels.write_text("[[600, 609]]")
    assert main(["evaluate", data, "--labels", str(labels), "--report", str(labels)]) == 2
    assert labels.read_text() == "[[600, 609]]"


def test_a_failed_series_gives_status_3(data, tmp_path):
    (tmp_path / "other.csv").write_text("time,value\n2024-01-01,1\n")
    assert main(["evaluate", str(tmp_path), "--labels", "label", "--alarms", "alarm"]) == 3


def test_reports_draw_offline_and_keep_names_as_text(tmp_path, capsys):
    parts = [labelled(seed, "Europe/Berlin").with_columns(host=pl.lit(f"{HOSTILE}{seed}")) for seed in (0, 1)]
    pl.concat(parts).rename({"score": HOSTILE}).write_parquet(tmp_path / "long.parquet")
    start = ["evaluate", str(tmp_path / "long.parquet"), "--value", "value", "--report"]
    assert main([*start, str(tmp_path / "labelled.html"), "--labels", "label", "--scores", HOSTILE]) == 0
    assert main([*start, str(tmp_path / "injected.html"), "--places", "1", "--budgets", "1/month"]) == 0
    assert "\x1b" not in "".join(capsys.readouterr())
    with chromium() as browser:
        with opened_in(browser, tmp_path / "labelled.html", viewport={"width": 1280, "height": 3000}) as page:
            page.wait_for_selector(".figure >> nth=3 >> .scatterlayer .trace")
            expect(page.locator(".curves .figure .scatterlayer")).to_have_count(2)
            assert "<script>alert(1)</script>" in page.inner_text("#series")
        with opened_in(browser, tmp_path / "injected.html", **PHONE, **DARK) as page:
            assert (off_screen(page), faint_texts(page)) == ([], [])
            assert "100%" in page.inner_text("#caught")


def test_the_accuracy_benchmark_runs_every_set(tmp_path, monkeypatch, capsys):
    table = labelled().rename({"time": "timestamp"}).with_columns(other=np.random.default_rng(1).normal(size=2000))
    sets = {
        "tsb": (["value", "label"], {"reference": 500}),
        "ucr": (["value"], {"reference": 1400, "first": 1500, "last": 1500}),
        "nab": (["timestamp", "value"], {"windows": [[first - 5, last + 20] for first, last in INCIDENTS]}),
        "kpi": (["timestamp", "value", "label"], {}),
        "multi": (["value", "other", "label"], {"source": "made", "reference": 500, "causes": [[600, 609, ["value"]]]}),
        "tcpd": (["other"], {"annotations": [[], []]}),
    }
    for name, (columns, facts) in sets.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "index.json").write_text(json.dumps([{"name": "one", **facts}]))
        own = table.select(value="other") if name == "tcpd" else table.select(columns)
        (tmp_path / name / "one.csv.gz").write_bytes(gzip.compress(own.write_csv().encode()))
    monkeypatch.setattr(sys, "argv", ["accuracy.py", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "accuracy.py"), run_name="__main__")
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    first_rows = {row[0].removeprefix("| "): row for row in reversed(rows)}
    first_figures = {name: (float(row[2]), float(row[4])) for name, row in first_rows.items()}
    assert set(first_figures) == set(sets)
    assert first_figures.pop("tcpd")[0] == 1
    assert all(ours > chance for ours, chance in first_figures.values())
