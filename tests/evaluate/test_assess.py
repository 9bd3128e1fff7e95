"""Whole evaluations: the figures, the baselines, and every form that labels take."""

import json
import math

import numpy as np
import polars as pl
import pytest
from labelled_series import INCIDENTS, ROWS, labelled, windows

from offbeat import OffbeatError, evaluate
from offbeat.evaluate import assess
from offbeat.evaluate.detections import budget_threshold

TABLE = labelled()
BARE = TABLE.select("time", "value", "alarm")
OWN = TABLE.select("time", "value", "label")


def found_labels(evaluation, index=0):
    return evaluation.trials[index].truth.labels.tolist()


def test_a_vendors_alarms_get_the_figures_worked_by_hand():
    result = assess(TABLE, "label", alarms="alarm", scores="score", buffer=10, alpha=0.5, bias="front")
    labels, alarms, scores = (TABLE[name] for name in ("label", "alarm", "score"))
    expected = {
        "event_recall": 2 / 3,
        "alarm_precision": 2 / 3,
        "event_f1": 2 / 3,
        "delay_rows": 1.5,
        "delay_seconds": 5400,
        "false_per_day": 24 / (ROWS - 16),
        "false_per_1000": 1000 / (ROWS - 16),
        "precision": 3 / 4,
        "recall": 3 / 16,
        "nab": evaluate.nab_score(labels, alarms),
        "range_recall": evaluate.range_recall(labels, alarms, alpha=0.5, bias="front"),
        "vus_pr": evaluate.vus_pr(labels, scores, 10),
    }
    assert {name: result.value(name) for name in expected} == pytest.approx(expected)
    assert result.detectors == ["alarm", "robust z", "random"]
    assert result.value("flagged", "random") == pytest.approx(result.value("flagged"))
    assert result.value("event_recall", "random") < 0.2 < 0.9 < result.value("vus_pr", "robust z")


def test_flattering_measures_come_only_on_request_and_beside_chance():
    labels, alarms = np.arange(1000) // 200 == 2, np.random.default_rng(0).random(1000) < 0.05
    values = np.random.default_rng(1).normal(size=1000)
    assert not {"point_adjusted_f1", "roc_auc"} & set(assess(values, labels, alarms=alarms).figures["measure"])
    asked = assess(values, labels, alarms=alarms, point_adjusted=True, roc_auc=True)
    assert asked.value("f1", "random") == pytest.approx(0.08, abs=0.02)
    assert asked.value("point_adjusted_f1", "random") == pytest.approx(0.9, abs=0.03)
    assert asked.value("roc_auc", "random") == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("settings", [{}, {"online": True}, {"method": "profile"}], ids=str)
def test_our_own_detectors_are_judged(settings):
    result = assess(OWN, "label", **settings)
    assert result.value("event_recall") == 1
    assert result.value("false_per_1000") < 5
    assert result.value("pr_auc") > 5 * result.value("pr_auc", "random")


def test_the_order_of_rows_and_the_kind_of_table_do_not_matter():
    plain = assess(TABLE, "label", alarms="alarm").figures
    assert assess(TABLE.reverse(), "label", alarms="alarm").figures.equals(plain)
    assert assess(TABLE.to_pandas().set_index("time"), "label", alarms="alarm").figures.equals(plain)


def test_thresholds_never_see_the_labels_unless_asked_to():
    def alarms(labels, **settings):
        result = assess(TABLE.drop("label"), labels, scores="score", **settings)
        tuned = set(result.figures.filter("used_test_labels")["measure"])
        return result.trials[0].detections["score"].flagged.tolist(), tuned

    first, other = TABLE["label"], TABLE["label"].reverse()
    assert alarms(first, budget="1/month") == alarms(other, budget="1/month")
    assert alarms(first)[1] == {"best_f1"}
    assert alarms(first, threshold="best")[0] != alarms(other, threshold="best")[0]
    assert {"f1", "event_recall", "nab"} <= alarms(first, threshold="best")[1]
    assert "vus_pr" not in alarms(first, threshold="best")[1]


def test_a_calibration_period_sets_the_threshold_and_counts_in_no_figure():
    louder = TABLE.with_columns(pl.col("score") + 100 * (pl.int_range(ROWS) >= 1000))
    result = assess(louder, "label", scores="score", reference=500)
    assert len(found_labels(result)) == ROWS - 500
    assert result.value("flagged") > 1000 / 1500
    assert any("touches incidents by accident" in note for note in result.notes)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "random"])
def test_a_threshold_from_the_budget_keeps_to_it(draw):
    calibration, later = getattr(np.random.default_rng(0), draw)(size=(2, 200_000))
    assert 100 < np.count_nonzero(later > budget_threshold(calibration, 1000, clean=True)) < 300


def test_incidents_among_the_scores_do_not_raise_the_threshold_above_themselves():
    scores = np.abs(np.random.default_rng(0).normal(size=10_000))
    normal_peak = scores.max()
    scores[::250] = np.geomspace(12, 1e6, 40)
    assert normal_peak < budget_threshold(scores, 50_000, clean=False) < 12


@pytest.mark.parametrize(("tolerance", "recall"), [(0, 0), (2, 0), (3, 1 / 3), ("3", 1 / 3), ("3h", 1 / 3)])
def test_tolerance_is_rows_or_a_duration(tolerance, recall):
    result = assess(OWN, "label", alarms=np.arange(ROWS) == 1503, tolerance=tolerance)
    assert result.value("event_recall") == recall


def write(path, text):
    path.write_text(text)
    return path


PAIRS = [[str(start), str(end)] for start, end in windows(TABLE)]
FORMS = {
    "array": lambda folder: TABLE["label"].to_numpy(),
    "list": lambda folder: TABLE["label"].cast(bool).to_list(),
    "pandas series": lambda folder: TABLE.to_pandas().set_index("time")["label"],
    "words": lambda folder: TABLE["label"].replace_strict({0: "Normal", 1: "Attack"}),
    "datetimes": lambda folder: windows(TABLE),
    "row numbers": lambda folder: np.array(INCIDENTS),
    "table": lambda folder: pl.DataFrame(windows(TABLE), schema=["start", "end"], orient="row"),
    "csv": lambda folder: write(folder / "l.csv", "Start time,End time\n" + "\n".join(map(",".join, PAIRS))),
    "csv of rows": lambda folder: write(folder / "l.csv", TABLE.select("label").write_csv()),
    "csv of times": lambda folder: write(folder / "l.csv", TABLE.select("time", "label").reverse().write_csv()),
    "times alone": lambda folder: TABLE.filter(label=1)["time"].to_list(),
    "described": lambda folder: {
        "from": [start for start, _ in PAIRS],
        "to": [end for _, end in PAIRS],
        "label": ["disk", None, "deploy"],
    },
    "dismissed": lambda folder: {"start": [600, 800, 1200, 1500], "end": [609, 900, 1204, None], "label": [1, 0, 1, 1]},
    "json pairs": lambda folder: str(write(folder / "l.json", json.dumps(PAIRS))),
    "by series": lambda folder: {"value": PAIRS, "other": [["2024-01-02", "2024-01-03"]]},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_labels_means_the_same_rows(form, tmp_path):
    assert found_labels(assess(BARE, FORMS[form](tmp_path), alarms="alarm")) == TABLE["label"].cast(bool).to_list()


def test_labels_in_another_zone_meet_the_same_instants():
    berlin = labelled(zone="Europe/Berlin").select(BARE.columns)
    in_utc = [[f"{start}Z", f"{end}Z"] for start, end in PAIRS]
    epochs = [[int(time.timestamp()) for time in pair] for pair in windows(berlin)]
    local = [[time.replace(tzinfo=None) for time in pair] for pair in windows(berlin)]
    expected = TABLE["label"].cast(bool).to_list()
    assert found_labels(assess(berlin, in_utc, alarms="alarm")) == expected
    assert found_labels(assess(berlin, epochs, alarms="alarm")) == expected
    assert found_labels(assess(berlin, local, alarms="alarm", tz="Europe/Berlin")) == expected
    assert found_labels(assess(BARE, in_utc, alarms="alarm", tz="UTC")) == expected


def test_a_date_labels_its_whole_day_and_strays_are_noted():
    result = assess(BARE, [("2024-01-03", "2024-01-03"), ("2031-01-01", "2031-01-02")], alarms="alarm")
    assert np.flatnonzero(found_labels(result)).tolist() == list(range(48, 72))
    assert any("1 of the labels" in note for note in result.notes)


def test_scores_alone_are_judged_without_the_baseline_that_needs_values():
    result = assess(TABLE.select("time", "label", "score"), "label", scores="score", threshold=5)
    assert result.detectors == ["score", "random"]
    assert result.value("event_recall") == 2 / 3
    assert any("robust z-score needs" in note for note in result.notes)


def test_each_series_of_a_long_table_gets_its_own_labels():
    long = pl.concat([labelled(seed).select(BARE.columns).with_columns(host=pl.lit(f"web-{seed}")) for seed in (0, 1)])
    labels = pl.DataFrame({"host": ["web-1"], "start": [PAIRS[0][0]], "end": [PAIRS[0][1]]})
    result = assess(long.sort("time"), labels, alarms="alarm")
    by_series = result.series.filter(detector="alarm")
    assert dict(by_series.select("series", "event_recall").rows()) == {"web-0": None, "web-1": 1}
    assert result.value("alarm_precision") == 1 / 6


def test_channels_are_series_of_their_own_unless_joint():
    wide = OWN.with_columns(other=labelled(1)["value"])
    assert assess(wide, "label", method="profile").series["series"].unique().sort().to_list() == ["other", "value"]
    joint = assess(wide, "label", joint=True)
    assert (len(joint.trials), joint.value("event_recall")) == (1, 1)


def test_a_folder_with_nabs_windows_gives_intervals_and_survives_a_bad_file(tmp_path):
    (tmp_path / "real").mkdir()
    for seed in range(4):
        labelled(seed).select(BARE.columns).write_csv(tmp_path / "real" / f"{seed}.csv")
    write(tmp_path / "real" / "empty.csv", "")
    labels = write(tmp_path / "windows.json", json.dumps({f"real/{seed}.csv": PAIRS[seed:] for seed in range(4)}))
    result = assess(tmp_path, labels, alarms="alarm")
    recall = result.figures.filter(measure="event_recall", detector="alarm").row(0, named=True)
    assert recall["low"] < recall["value"] == 3 / 6 < recall["high"]
    assert [name.rpartition("/")[2] for name in result.failed] == ["empty.csv"]
    assert json.loads(json.dumps(result.to_json(), allow_nan=False))["failed"] == result.failed


def test_files_of_one_name_keep_their_own_labels(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        BARE.write_csv(tmp_path / folder / "cpu.csv")
    result = assess(tmp_path, {"a/cpu": PAIRS}, alarms="alarm")
    assert (sum(found_labels(result, 0)), sum(found_labels(result, 1))) == (16, 0)


def test_a_live_events_delay_counts_from_the_row_that_raised_it():
    events = {"start": [600, 1200], "end": [609, 1201], "raised": [604, 1204]}
    assert assess(OWN, "label", alarms=events).value("delay_rows") == 4


def test_change_points_are_judged_against_each_annotator():
    values = np.random.default_rng(0).normal(size=200) + 5 * (np.arange(200) >= 80)
    result = assess(values, {"value": {"first": [81], "second": []}}, changes=True)
    assert result.value("change_f1") == 1
    assert result.value("change_cover") == pytest.approx(evaluate.change_cover([[81], []], [80], 200))
    assert result.value("change_f1", "no change") == pytest.approx(evaluate.change_f1([[81], []], []))
    assert assess(values, [[81], []], changes=True).figures.equals(result.figures)
    assert assess(values, [80], changes=True, alarms=[82, 150]).value("change_f1") == pytest.approx(0.8)
    assert assess(values, np.arange(200) == 80, changes=True, alarms=np.arange(200) == 90).value("change_f1") == 0.5


def test_silence_is_explained_and_has_no_precision():
    result = assess(OWN, "label", alarms=np.zeros(ROWS))
    assert math.isnan(result.value("alarm_precision"))
    assert any("raised no alarm" in note for note in result.notes)


@pytest.mark.parametrize(
    ("data", "labels", "settings", "cause"),
    [
        (OWN, [0, 1, 0], {}, "3 labels but 2,000 rows"),
        (OWN, "label", {"scores": [1.0, 2.0]}, "2 scores but 2,000 rows"),
        (OWN, "lable", {}, "no column 'lable'"),
        (OWN, np.zeros(ROWS), {}, "No label is positive"),
        (OWN, [], {}, "No label is positive"),
        (OWN, np.ones(ROWS), {}, "Every label is positive"),
        (OWN, "label", {"reference": 1900}, "No label is positive after the reference"),
        (OWN, "label", {"reference": ROWS}, "leaves none to judge"),
        (TABLE, "score", {}, "must be 0 or 1"),
        (OWN, [("2024-01-26 00:00+01:00", "2024-01-26 09:00+01:00")], {}, "labels have a time zone and the data"),
        (labelled(zone="Asia/Tokyo"), PAIRS, {}, "in Asia/Tokyo and the labels have no time zone"),
        (OWN, [("2019-01-01", "2019-01-02")], {}, "None of the labels falls within the data: they run from 2019"),
        (OWN, [(5000, 5010)], {}, "its 2,000 rows from 0 to 1999"),
        (OWN, [PAIRS[0][::-1]], {}, "ends before it starts"),
        (OWN, [("soon", "later")], {}, "'soon' among the labels is not a time"),
        (OWN["value"], PAIRS, {}, "are times, such as .* but the data has none"),
        (OWN, {"cpu": PAIRS}, {}, "are for 'cpu', but the data's series are"),
        (OWN, "absent.csv", {}, "absent.csv"),
        (OWN, "label", {"alarms": "label", "threshold": 3}, "thresholded already"),
        (OWN, "label", {"threshold": "high"}, "a number or 'best'"),
        (OWN, "label", {"scores": np.full(ROWS, np.nan)}, "Every score is missing"),
        (OWN, "label", {"scores": "time"}, "must be numbers"),
        (OWN, "label", {"alarms": "label", "alpha": 3}, "alpha"),
        (OWN["value"], OWN["label"], {"tolerance": "1h"}, "needs times"),
        (OWN.select("time", "label"), "label", {}, "No column holds numbers"),
        (OWN.clear(), "label", {}, "no rows"),
    ],
)
def test_labels_that_do_not_match_name_the_cause(data, labels, settings, cause):
    with pytest.raises(OffbeatError, match=cause):
        assess(data, labels, **settings)


@pytest.mark.parametrize("online", [False, True])
def test_drivers_and_steps_reach_the_detector(online):
    rng, label = np.random.default_rng(0), np.arange(4000) // 8 == 400
    table = pl.DataFrame({"time": np.datetime64("2025-01-01", "us") + np.arange(4000) * np.timedelta64(15, "m")})
    table = table.with_columns(heat=rng.uniform(0, 100, 4000), noise=rng.normal(size=4000), label=label)
    settings = {"online": online, "budget": "1/10years", "value": "power"}
    driven = table.with_columns(power=3 * pl.col("heat") + pl.col("noise") + 40 * pl.col("label"))
    assert assess(driven, "label", **settings).value("event_recall") == 0
    assert assess(driven, "label", given="heat", **settings).value("event_recall") == 1
    hourly = assess(table.with_columns(power=pl.col("noise") + 40 * pl.col("label")), "label", step="1h", **settings)
    assert hourly.value("recall") >= 0.5
    assert hourly.value("pr_auc") > 0.9
