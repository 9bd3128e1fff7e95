import dataclasses
import json

import polars as pl
import pytest
from shown_results import beyond_ten, minutes, noise

import offbeat
from offbeat._core.options import Options
from offbeat.cli import main
from offbeat.cli.options import EVERY


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"time": minutes(600), "load": 50 + noise(600, {400: 30})}).write_csv("spike.csv")
    # Without noise, as the budget allows a false event now and then.
    pl.DataFrame({"time": minutes(600), "load": 50.0}).write_csv("clean.csv")


@pytest.fixture
def run(capsys):
    def run_command(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return run_command


def test_results_go_to_standard_output_and_notes_to_standard_error(run):
    status, out, err = run("detect spike.csv")
    assert status == 0
    assert out.startswith("load  1 event: 1 point\n")
    assert out.splitlines()[-1].startswith("2025-01-01 06:40")
    assert all(note in err and note not in out for note in offbeat.detect("spike.csv").notes)


@pytest.mark.parametrize("mode", ["", "--online"])
def test_json_is_the_events_table(run, mode):
    _, out, _ = run(f"detect spike.csv --format json {mode}")
    (event,) = map(json.loads, out.splitlines())
    same = offbeat.Monitor().update("spike.csv") if mode else offbeat.detect("spike.csv")
    assert list(event) == same.events.columns
    assert (event["start"], event["score"]) == ("2025-01-01T06:40:00", same.events["score"].item())


def test_no_events_is_a_sentence_no_json_lines_or_a_csv_header(run):
    assert run("detect clean.csv")[1].startswith("load  No events\n")
    assert run("detect clean.csv --format json")[1] == ""
    assert run("detect clean.csv --format csv")[1] == ",".join(offbeat.detect("clean.csv").events.columns) + "\n"


@pytest.mark.parametrize("series", [1, 30])
def test_rows_that_were_never_scored_do_not_read_as_normal(run, tmp_path, series):
    pl.DataFrame({"time": minutes(12)} | {f"m{n}": noise(12, seed=n) for n in range(series)}).write_csv("short.csv")
    printed = run("detect short.csv --online --report out.html")[1]
    for shown in printed, (tmp_path / "out.html").read_text(encoding="utf-8"):
        assert "Not judged" in shown
        assert "No events" not in shown


def test_check_fails_only_on_events(run):
    assert run("detect spike.csv --check")[0] == 1
    assert run("detect clean.csv --check")[0] == 0


def test_a_failed_series_gives_status_3_and_the_others_their_events(run, monkeypatch):
    def failing(task):
        if task.values[0] < 0:
            raise ArithmeticError("negative")
        return beyond_ten(task)

    monkeypatch.setattr("offbeat.recipes.named", lambda name: failing)
    pl.DataFrame({"good": noise(100, {0: 1, 9: 20}), "bad": noise(100, {0: -1})}).write_csv("two.csv")
    status, out, err = run("detect two.csv --method failing --check")
    assert (status, "reached 20" in out, "bad" in err) == (3, True, True)


def test_every_option_of_python_is_on_the_command_line():
    assert set(EVERY) == {field.name for field in dataclasses.fields(Options)}


@pytest.mark.parametrize(
    "options",
    [
        "--direction down",
        "--min-change 90%",
        "--ignore 2025-01-01T06:30..2025-01-01T06:50",
        "--ignore 2025-01-01T06:40 --ignore 2025-01-01T01:00",
    ],
)
def test_options_reach_the_detector(run, options):
    assert run("detect spike.csv --check --budget 1/year")[0] == 1
    assert run(f"detect spike.csv --check --budget 1/year {options}")[0] == 0


def test_two_lone_times_to_ignore_are_not_one_range(run):
    assert run("detect spike.csv --check --ignore 2025-01-01T01:00 --ignore 2025-01-01T09:00")[0] == 1


@pytest.mark.parametrize(
    ("name", "read"), [("parquet", pl.read_parquet), ("csv", pl.read_csv), ("jsonl", pl.read_ndjson)]
)
def test_points_are_written(run, name, read):
    assert run(f"detect spike.csv --points points.{name}")[0] == 0
    points = read(f"points.{name}")
    assert (points.height, points["status"][400]) == (600, "anomalous")


def test_the_report_is_named_after_the_file(run, tmp_path):
    assert run("detect spike.csv --report out.html")[0] == 0
    assert "<h1>spike.csv</h1>" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("detect absent.csv", "absent.csv"),
        ("detect spike.csv --value lode", "lode"),
        ("detect spike.csv --budget often", "often"),
        ("detect spike.csv --method wizard", "wizard"),
        ("detect spike.csv --format xml", "xml"),
        ("detect spike.csv --bugdet 1/day", "--budget"),
        ("detect", "FILE"),
        ("detekt spike.csv", "detect"),
        ("detect spike.csv --points spike.csv", "is an input"),
        ("detect spike.csv --report link.html", "is an input"),
        ("detect . --points clean.csv", "input folder"),
        ("detect spike.csv --points out.csv --report ./out.csv", "two outputs"),
        ("detect spike.csv --points out.doc", ".parquet"),
        ("detect spike.csv --report -", "Standard output"),
        ("detect spike.csv --points out.csv --report nowhere/out.html", "nowhere"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_and_changes_no_file(run, tmp_path, line, names):
    (tmp_path / "link.html").symlink_to("spike.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert names in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
